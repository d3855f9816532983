# SPDX-License-Identifier: GPL-2.0-only

BENCH_PROGRAMS := $(patsubst tools/dev/%.c,$(BUILD)/%, \
	$(filter-out %/common.c,$(wildcard tools/dev/bench/*.c)))

$(BENCH_PROGRAMS): $(BUILD)/bench/%: tools/dev/bench/%.c tools/dev/bench/common.c tools/dev/bench/common.h \
		$(BUILD)/lib/libocm.a
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter-out %.h,$^) -pthread

# Ordinary programs, which know nothing of Oncilla.
BENCH_WORKLOADS := $(patsubst tools/dev/%.c,$(BUILD)/%,$(wildcard tools/dev/bench/programs/*.c))

$(BENCH_WORKLOADS): $(BUILD)/%: tools/dev/%.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $<

JOBS_OUT := $(BUILD)/bench/jobs
include tools/dev/bench/jobs/rules.mk

bench-programs: $(BENCH_PROGRAMS) $(BENCH_WORKLOADS)
# Apart, since these need more compilers.
bench-jobs: $(addprefix $(JOBS_OUT)/,$(JOBS_FILES))
.PHONY: bench-programs bench-jobs

TEST_TARGETS += $(BENCH_PROGRAMS) $(BENCH_WORKLOADS)
HOST_TESTS += tools/dev/bench/test-report
