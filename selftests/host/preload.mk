# SPDX-License-Identifier: GPL-2.0-only
#
# The preload library's tests, over a mock of the module.

MOCK_PRELOAD := $(BUILD)/host/libocm-preload-mock.so
MOCK_DRIVER := $(BUILD)/host/libmock-rdmav34.so
MOCK_ALLOCATOR := $(BUILD)/host/libmock-allocator.so
PRELOAD_HOST_TESTS := $(addprefix $(BUILD)/host/preload_,malloc fork thin)

$(MOCK_PRELOAD): $(filter-out %/device.o,$(PRELOAD_OBJS)) selftests/host/mock_device.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(PRELOAD_CFLAGS) $(LDFLAGS) $(PRELOAD_LDFLAGS) -o $@ $^

$(MOCK_DRIVER): selftests/host/mock_driver.c
$(MOCK_ALLOCATOR): selftests/host/mock_allocator.c
$(MOCK_DRIVER) $(MOCK_ALLOCATOR):
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -fPIC -shared -o $@ $^

$(PRELOAD_HOST_TESTS): $(BUILD)/host/%: selftests/%.c selftests/host/mock_device.c \
		selftests/common/util.c selftests/common/pattern.c selftests/preload.h \
		| $(MOCK_PRELOAD) $(MOCK_DRIVER) $(MOCK_ALLOCATOR) $(KSFT_DIR)/lib.mk
	$(CC) $(CFLAGS) $(CPPFLAGS) -isystem $(KSFT_DIR) -fno-builtin -Wno-use-after-free -pthread \
		-DMOCK_LIBRARY='"$(MOCK_PRELOAD)"' -DMOCK_DRIVER='"$(MOCK_DRIVER)"' \
		-DMOCK_ALLOCATOR='"$(MOCK_ALLOCATOR)"' $(LDFLAGS) $(filter %.c,$^) -lstdc++ -o $@

HOST_TESTS += $(PRELOAD_HOST_TESTS)
TIDY_FLAGS += $(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags ompi-c))
