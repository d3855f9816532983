# SPDX-License-Identifier: GPL-2.0-only

NODEFILE_TESTS := $(addprefix $(BUILD)/host/,nodefile_forms nodefile_random)
NODEFILE_SOURCES := $(addprefix tools/ocmctl/,nodefile/nodefile.c lib/addr.c lib/util.c)

$(NODEFILE_TESTS): $(BUILD)/host/%: selftests/host/%.c $(NODEFILE_SOURCES) \
		$(OCMCTL_HEADERS) | $(KSFT_DIR)/lib.mk
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -isystem $(KSFT_DIR) -fsanitize=address,undefined \
		-fno-sanitize-recover=all $(LDFLAGS) $(filter %.c,$^) -o $@

HOST_TESTS += $(NODEFILE_TESTS) selftests/host/ocmctl.sh
