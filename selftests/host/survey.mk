# SPDX-License-Identifier: GPL-2.0-only

$(BUILD)/host/survey: selftests/host/survey.c selftests/common/util.c kmod/cluster/wire/survey.c \
		kmod/cluster/wire/survey.h uapi/linux/oncilla_netlink.h | $(KSFT_DIR)/lib.mk
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -isystem $(KSFT_DIR) -fsanitize=address,undefined \
		-fno-sanitize-recover=all $(LDFLAGS) $(filter %.c,$^) -o $@

HOST_TESTS += $(BUILD)/host/survey

$(BUILD)/host/rates: selftests/host/rates.c $(OCMCTL_HEADERS) \
		$(addprefix tools/ocmctl/,live/rates.c live/sums.c lib/record.c lib/units.c lib/addr.c lib/util.c) \
		uapi/linux/oncilla_netlink.h | $(KSFT_DIR)/lib.mk
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -isystem $(KSFT_DIR) -fsanitize=address,undefined \
		-fno-sanitize-recover=all $(LDFLAGS) $(filter %.c,$^) -o $@

HOST_TESTS += $(BUILD)/host/rates
