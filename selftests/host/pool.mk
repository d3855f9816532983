# SPDX-License-Identifier: GPL-2.0-only
#
# The parts of the module that are plain C, under the sanitizers.

KMOD_HOST_TESTS := $(addprefix $(BUILD)/host/,wire geometry placement)

$(BUILD)/host/wire: kmod/cluster/wire/wire.c kmod/cluster/wire/wire.h
$(BUILD)/host/geometry: kmod/cluster/wire/geometry.h
$(BUILD)/host/placement: kmod/store/placement.c kmod/store/placement.h

$(KMOD_HOST_TESTS): $(BUILD)/host/%: selftests/host/%.c selftests/common/util.c | $(KSFT_DIR)/lib.mk
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -isystem $(KSFT_DIR) -fsanitize=address,undefined \
		-fno-sanitize-recover=all $(LDFLAGS) $(filter %.c,$^) -o $@

HOST_TESTS += $(KMOD_HOST_TESTS)
