// SPDX-License-Identifier: GPL-2.0-only
/* The arithmetic of ps, jobs and top. */
#include "../../tools/ocmctl/live/rates.h"
#include "../../tools/ocmctl/live/sums.h"

#undef ARRAY_SIZE
#undef __printf
#include <kselftest_harness.h>

#define SECOND	1000000000ULL

void usage_error(const char *format, ...)
{
	errx(EXIT_USAGE, "%s", format);
}

static struct record *add(struct survey *survey, int topic, int rank, uint64_t seconds)
{
	struct record *record = records_add(&survey->found[topic]);

	set_number(record, OCM_A_RANK, rank);
	set_number(record, FIELD_TAKEN_NS, seconds * SECOND);
	return record;
}

static struct record *add_use(struct survey *survey, int rank, uint64_t seconds, int pid, int id,
			      uint64_t faults)
{
	struct record *use = add(survey, OCM_TOPIC_USES, rank, seconds);

	set_text(use, OCM_A_JOB, "7");
	set_number(use, OCM_A_UID, 1000);
	set_number(use, OCM_A_PID, pid);
	set_number(use, OCM_A_ID, id);
	set_number(use, OCM_A_REMOTE, 100);
	set_number(use, OCM_A_RESIDENT, 10);
	set_number(use, OCM_A_FAULTS, faults);
	return use;
}

TEST(shared_regions_count_once)
{
	struct survey survey = {};
	struct records sums = {};

	/* Two processes share region 1; the same numbers on another node are others. */
	add_use(&survey, 0, 0, 50, 1, 1);
	add_use(&survey, 0, 0, 51, 1, 1);
	add_use(&survey, 1, 0, 50, 1, 1);
	/* A named one has other numbers on each node. */
	set_number(add_use(&survey, 0, 0, 51, 2, 1), OCM_A_SHARED_ID, 99);
	set_number(add_use(&survey, 1, 0, 50, 3, 1), OCM_A_SHARED_ID, 99);
	set_number(add_use(&survey, 1, 0, 60, 4, 1), OCM_A_UID, 1001);

	sum_uses(&survey.found[OCM_TOPIC_USES], BY_JOB, &sums);
	ASSERT_EQ(2, sums.count);
	EXPECT_EQ(2, number_of(sums.at, OCM_A_NODES));
	EXPECT_EQ(3, number_of(sums.at, OCM_A_PROCESSES));
	EXPECT_EQ(3, number_of(sums.at, OCM_A_REGIONS));
	EXPECT_EQ(300, number_of(sums.at, OCM_A_REMOTE));
	EXPECT_EQ(40, number_of(sums.at, OCM_A_RESIDENT));
	EXPECT_EQ(4, number_of(sums.at, OCM_A_FAULTS));

	sum_uses(&survey.found[OCM_TOPIC_USES], BY_PROCESS, &sums);
	ASSERT_EQ(4, sums.count);
	EXPECT_EQ(100, number_of(&sums.at[0], OCM_A_REMOTE));
	EXPECT_EQ(200, number_of(&sums.at[1], OCM_A_REMOTE));
}

TEST(rates_cover_only_the_interval)
{
	struct survey none = {}, before = {}, after = {};
	struct rates rates = {};

	add(&before, OCM_TOPIC_TOTALS, 0, 10);
	add_use(&before, 0, 10, 50, 9, 1000);
	add_use(&before, 0, 10, 51, 2, 5000);
	add_use(&before, 0, 10, 52, 1, 7000);
	rates_between(&none, &before, &rates);

	/* Two regions have gone, one is new, and node 1 was silent before. */
	add(&after, OCM_TOPIC_TOTALS, 0, 12);
	set_number(add(&after, OCM_TOPIC_TOTALS, 1, 12), OCM_A_FAULTS, 9000);
	add_use(&after, 0, 12, 50, 9, 1200);
	add_use(&after, 0, 12, 50, 10, 40);
	add_use(&after, 1, 12, 50, 1, 9000);
	rates_between(&before, &after, &rates);
	ASSERT_EQ(2, rates.processes.count);
	EXPECT_EQ(120, number_of(&rates.processes.at[0], FIELD_FAULT_RATE));
	EXPECT_FALSE(rates.processes.at[1].has[FIELD_FAULT_RATE]);
	EXPECT_EQ(120, number_of(rates.jobs.at, FIELD_FAULT_RATE));
	EXPECT_EQ(0, number_of(rates.nodes.at, FIELD_FAULT_RATE));
	EXPECT_FALSE(rates.nodes.at->has[FIELD_HIT_PCT]);
}

static void add_swapper(struct survey *survey, uint64_t seconds, int pid, uint64_t faults)
{
	struct record *use = add(survey, OCM_TOPIC_USES, 0, seconds);

	set_text(use, OCM_A_JOB, "7");
	set_number(use, OCM_A_UID, 1000);
	set_number(use, OCM_A_PID, pid);
	set_number(use, OCM_A_SWAPPED, 30);
	set_number(use, OCM_A_FAULTS, faults);
}

TEST(swap_counts_beside_regions)
{
	struct survey none = {}, before = {}, after = {};
	struct rates rates = {};
	struct record *node;

	set_number(add(&before, OCM_TOPIC_TOTALS, 0, 10), OCM_A_SWAP_READ, 1000);
	add_swapper(&before, 10, 60, 500);
	add_swapper(&before, 10, 61, 9000);
	add_use(&before, 0, 10, 50, 1, 0);
	rates_between(&none, &before, &rates);

	node = add(&after, OCM_TOPIC_TOTALS, 0, 12);
	set_number(node, OCM_A_SWAP_READ, 3000);
	set_number(node, OCM_A_READ, 200);
	set_number(node, OCM_A_FAULTS, 8);
	add_swapper(&after, 12, 61, 9020);
	add_swapper(&after, 12, 60, 700);
	add_swapper(&after, 12, 50, 0);
	add_use(&after, 0, 12, 50, 1, 8);
	rates_between(&before, &after, &rates);

	ASSERT_EQ(3, rates.processes.count);
	EXPECT_EQ(100, number_of(&rates.processes.at[1], FIELD_FAULT_RATE));
	EXPECT_FALSE(rates.processes.at[1].has[FIELD_READ_RATE]);
	ASSERT_EQ(1, rates.jobs.count);
	EXPECT_EQ(90, number_of(rates.jobs.at, OCM_A_SWAPPED));
	EXPECT_EQ(100, number_of(rates.jobs.at, OCM_A_REMOTE));
	EXPECT_EQ(1, number_of(rates.jobs.at, OCM_A_REGIONS));
	EXPECT_EQ(3, number_of(rates.jobs.at, OCM_A_PROCESSES));
	EXPECT_EQ(114, number_of(rates.nodes.at, FIELD_FAULT_RATE));
	EXPECT_EQ(1100, number_of(rates.nodes.at, FIELD_READ_RATE));
}

TEST(the_cluster_has_the_percentiles_of_all_faults)
{
	struct survey before = {}, after = {};
	struct rates rates = {};
	struct record *node;

	buckets_of(add(&before, OCM_TOPIC_TOTALS, 0, 1), OCM_A_FAULT_TIMES)[80] = 5000;
	add(&before, OCM_TOPIC_TOTALS, 1, 1);

	node = add(&after, OCM_TOPIC_TOTALS, 0, 2);
	buckets_of(node, OCM_A_FAULT_TIMES)[80] = 5000;
	buckets_of(node, OCM_A_FAULT_TIMES)[1] = 98;
	set_number(node, OCM_A_WAITS, 98);
	set_number(node, OCM_A_HITS, 300);
	set_number(node, OCM_A_PREFETCHED, 1000);
	set_number(node, OCM_A_PREFETCH_USED, 250);
	node = add(&after, OCM_TOPIC_TOTALS, 1, 2);
	buckets_of(node, OCM_A_FAULT_TIMES)[41] = 2;
	set_number(node, OCM_A_WAITS, 2);
	set_number(node, OCM_A_STALL_NS, SECOND / 2);

	rates_between(&before, &after, &rates);
	/* The 50th of 98 between 1024 and 1280 ns, and the first of two above 2^20. */
	EXPECT_EQ(1154, number_of(rates.nodes.at, FIELD_MEDIAN_NS));
	EXPECT_EQ((1 << 20) + (1 << 17), number_of(rates.nodes.at, FIELD_P99_NS));
	EXPECT_EQ(75, number_of(rates.nodes.at, FIELD_HIT_PCT));
	EXPECT_EQ(25, number_of(rates.nodes.at, FIELD_PREFETCH_PCT));
	EXPECT_EQ(50, number_of(rates.nodes.at, FIELD_STALL_PCT));
}

TEST_HARNESS_MAIN
