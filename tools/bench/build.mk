# SPDX-License-Identifier: GPL-2.0-only

BENCH_PROGRAMS := $(patsubst tools/%.c,$(BUILD)/%,$(filter-out %/common.c,$(wildcard tools/bench/*.c)))

$(BENCH_PROGRAMS): $(BUILD)/bench/%: tools/bench/%.c tools/bench/common.c tools/bench/common.h \
		$(BUILD)/lib/libocm.a
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter-out %.h,$^) -pthread

$(BUILD)/bench/inputs/arrays.py: tools/bench/program-inputs
	$< $(@D)

bench-programs: $(BENCH_PROGRAMS) $(BUILD)/bench/inputs/arrays.py
.PHONY: bench-programs

TEST_TARGETS += $(BENCH_PROGRAMS)
HOST_TESTS += tools/bench/test-report
