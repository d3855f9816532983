# SPDX-License-Identifier: GPL-2.0-only
#
# The preload library's tests, over a mock of the module.

MOCK_PRELOAD := $(BUILD)/host/libocm-preload-mock.so
PRELOAD_HOST_TESTS := $(addprefix $(BUILD)/host/preload_,malloc fork thin)

$(MOCK_PRELOAD): $(filter-out %/device.o,$(PRELOAD_OBJS)) selftests/host/mock_device.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(PRELOAD_CFLAGS) $(LDFLAGS) $(PRELOAD_LDFLAGS) -o $@ $^

$(PRELOAD_HOST_TESTS): $(BUILD)/host/%: selftests/%.c selftests/host/mock_device.c \
		selftests/common/util.c selftests/common/pattern.c selftests/preload.h \
		| $(MOCK_PRELOAD) $(KSFT_DIR)/lib.mk
	$(CC) $(CFLAGS) $(CPPFLAGS) -isystem $(KSFT_DIR) -fno-builtin -Wno-use-after-free -pthread \
		-DMOCK_LIBRARY='"$(MOCK_PRELOAD)"' $(LDFLAGS) $(filter %.c,$^) -lstdc++ -o $@

HOST_TESTS += $(PRELOAD_HOST_TESTS)
TIDY_FLAGS += $(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags ompi-c))
