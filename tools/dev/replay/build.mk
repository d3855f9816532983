# SPDX-License-Identifier: GPL-2.0-only

REPLAY_DIR := $(BUILD)/replay
CACHE_MODEL := $(foreach name,tools/dev/replay/model tools/dev/replay/trace \
	kmod/region/cache/stride kmod/region/cache/drop_policy,$(name).c $(name).h) \
	kmod/region/writeback/budget_size.h

$(REPLAY_DIR)/replay: tools/dev/replay/replay.c $(CACHE_MODEL)
$(REPLAY_DIR)/librecord.so: tools/dev/replay/record.c tools/dev/replay/trace.h tools/preload/contract.h
$(REPLAY_DIR)/librecord.so: private REPLAY_CFLAGS := -fPIC -shared -fno-builtin -U_FORTIFY_SOURCE
$(REPLAY_DIR)/replay $(REPLAY_DIR)/librecord.so:
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(REPLAY_CFLAGS) $(LDFLAGS) -o $@ $(filter %.c,$^)

replay: $(REPLAY_DIR)/replay $(REPLAY_DIR)/librecord.so bench-programs
	@tools/dev/vm/setup bench
	@tools/dev/replay/programs $(REPLAY)
.PHONY: replay

TEST_TARGETS += $(REPLAY_DIR)/replay $(REPLAY_DIR)/librecord.so
HOST_TESTS += tools/dev/replay/test-replay
