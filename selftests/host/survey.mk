# SPDX-License-Identifier: GPL-2.0-only

$(BUILD)/host/survey: selftests/host/survey.c selftests/common/util.c kmod/cluster/survey.c \
		kmod/cluster/survey.h uapi/linux/oncilla_netlink.h | $(KSFT_DIR)/lib.mk
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -isystem $(KSFT_DIR) -fsanitize=address,undefined \
		-fno-sanitize-recover=all $(LDFLAGS) $(filter %.c,$^) -o $@

HOST_TESTS += $(BUILD)/host/survey

$(BUILD)/host/rates: selftests/host/rates.c $(wildcard tools/ocmctl/*.h tools/ocmctl/live/*.h) \
		$(addprefix tools/ocmctl/,live/rates.c live/sums.c record.c units.c addr.c util.c) \
		uapi/linux/oncilla_netlink.h | $(KSFT_DIR)/lib.mk
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -isystem $(KSFT_DIR) -fsanitize=address,undefined \
		-fno-sanitize-recover=all $(LDFLAGS) $(filter %.c,$^) -o $@

HOST_TESTS += $(BUILD)/host/rates
