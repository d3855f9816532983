# SPDX-License-Identifier: GPL-2.0-only
#
# The compiler must not reason about malloc() in tests of it.

PRELOAD_TESTS := $(addprefix $(OUTPUT)/,$(basename $(wildcard preload*.c)))

$(PRELOAD_TESTS): ../tools/preload/device.c
$(PRELOAD_TESTS): private CFLAGS += -fno-builtin -Wno-use-after-free
$(OUTPUT)/preload_verbs: private LDLIBS += -libverbs
$(OUTPUT)/preload_malloc: private LDLIBS += -lstdc++
