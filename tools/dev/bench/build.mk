# SPDX-License-Identifier: GPL-2.0-only

BENCH_PROGRAMS := $(patsubst tools/dev/%.c,$(BUILD)/%, \
	$(filter-out %/common.c,$(wildcard tools/dev/bench/*.c)))

$(BENCH_PROGRAMS): $(BUILD)/bench/%: tools/dev/bench/%.c tools/dev/bench/common.c tools/dev/bench/common.h \
		$(BUILD)/lib/libocm.a
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter-out %.h,$^) -pthread

$(BUILD)/bench/inputs/arrays.py: tools/dev/bench/program-inputs
	$< $(@D)

bench-programs: $(BENCH_PROGRAMS) $(BUILD)/bench/inputs/arrays.py
.PHONY: bench-programs

TEST_TARGETS += $(BENCH_PROGRAMS)
HOST_TESTS += tools/dev/bench/test-report
