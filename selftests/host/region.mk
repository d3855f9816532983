# SPDX-License-Identifier: GPL-2.0-only

$(BUILD)/host/stride: selftests/host/stride.c kmod/region/cache/stride.c kmod/region/cache/stride.h \
		      selftests/common/util.c | $(KSFT_DIR)/lib.mk
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -isystem $(KSFT_DIR) -fsanitize=address,undefined \
		-fno-sanitize-recover=all $(LDFLAGS) $(filter %.c,$^) -o $@

HOST_TESTS += $(BUILD)/host/stride
