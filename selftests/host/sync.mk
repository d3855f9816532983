# SPDX-License-Identifier: GPL-2.0-only

SYNC_TESTS := $(addprefix $(BUILD)/host/,sync_locks sync_channel)

$(SYNC_TESTS): $(BUILD)/host/%: selftests/host/%.c selftests/host/sync_mock.c selftests/host/sync_mock.h \
		selftests/common/util.c $(wildcard libocm/*.c) $(LIBOCM_HEADERS) | $(KSFT_DIR)/lib.mk
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -isystem $(KSFT_DIR) -pthread -fsanitize=address,undefined \
		-fno-sanitize-recover=all -Wl,--wrap=open,--wrap=ioctl $(LDFLAGS) $(filter %.c,$^) -o $@

HOST_TESTS += $(SYNC_TESTS)
