# SPDX-License-Identifier: GPL-2.0-only

COMPAT_TESTS := $(addprefix $(BUILD)/host/compat_,wire striping uapi libocm sync)

$(BUILD)/host/compat_wire: selftests/common/util.c $(wildcard uapi/linux/*.h) \
	$(addprefix kmod/cluster/wire/,wire.c wire.h wire_part.h survey.c survey.h)
$(BUILD)/host/compat_striping: kmod/cluster/wire/geometry.h
$(BUILD)/host/compat_uapi: $(wildcard uapi/linux/*.h)
$(BUILD)/host/compat_libocm: $(LIBOCM_SO)
$(BUILD)/host/compat_libocm: private COMPAT_LIBS := -Wl,-rpath,'$$ORIGIN/../lib' -ldl
$(BUILD)/host/compat_sync: selftests/common/util.c $(addprefix selftests/host/sync_mock.,c h) $(LIBOCM_A)
$(BUILD)/host/compat_sync: private COMPAT_LIBS := -Wl,--wrap=open,--wrap=ioctl $(LIBOCM_A) -pthread

$(COMPAT_TESTS): $(BUILD)/host/%: selftests/host/%.c selftests/host/compat.h | $(KSFT_DIR)/lib.mk
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -O0 $(CPPFLAGS) -isystem $(KSFT_DIR) $(LDFLAGS) $(filter %.c,$^) \
		$(COMPAT_LIBS) -o $@

HOST_TESTS += $(COMPAT_TESTS)
