// SPDX-License-Identifier: GPL-2.0-only
/* What a link asks of a card: queue pairs, read depth, keys, atomics, DMA mappings and polls. */
#include <limits.h>
#include <sched.h>

#include "../lib/load.h"
#include "../lib/sharing.h"
#include "card.h"

#define IS_CONTROL	"max_recv_wr > 1"

TEST(atomics_need_nothing_of_the_card)
{
	struct region r;

	cards_up("", "", "");
	r = shared_create("counter", NAMED_NEW, MiB, 1, DONOR, 0);
	EXPECT_EQ(0, word_add(r.fd, 8, 5));
	EXPECT_EQ(5, word_cas(r.fd, 8, 5, 9));
	EXPECT_EQ(9, word_load(r.fd, 8));

	EXPECT_EQ(1, node_number(DONOR, OCM_A_CONNECTS));
	EXPECT_EQ(0, card_count(BORROWER, "atomics"));
	EXPECT_GT(card_count(DONOR, "registrations"), 0);
	EXPECT_EQ(0, card_count(DONOR, "atomic_registrations"));
}

TEST(lanes_open_on_first_use)
{
	struct region r;

	cards_up("", "", "");
	EXPECT_EQ(ENOENT, named_error("absent", 0, 0));
	EXPECT_FALSE(named_find("absent", NULL));
	ASSERT_EQ(0, node_run(BORROWER, "exec ocmctl ps >/dev/null"));
	ASSERT_EQ(OCM_NODE_UP, node_number(DONOR, OCM_A_STATE));
	EXPECT_EQ(1, card_count(DONOR, "queue_pairs_made"));

	r = region_filled(MiB, 1, DONOR, 1);
	EXPECT_TRUE(region_holds(&r, 1));
	EXPECT_GT(card_count(DONOR, "queue_pairs"), 1);
	EXPECT_EQ(1, node_number(DONOR, OCM_A_CONNECTS));
}

TEST(the_control_queue_pair_takes_little_read_depth)
{
	cards_up("profile=cxgb4", "profile=cxgb4", "");
	ASSERT_EQ(0, node_probe(DONOR));
	ASSERT_GT(card_queue_pairs(DONOR, IS_CONTROL), 0);
	EXPECT_EQ(0, card_queue_pairs(BORROWER, IS_CONTROL " && initiator_depth > 1"));
	EXPECT_EQ(0, card_queue_pairs(DONOR, IS_CONTROL " && responder_depth > 1"));
}

/* Puts and gets all of @r on each CPU in turn. Transfers never use the lanes of page faults. */
static void transfer_on_each_cpu(const struct region *r)
{
	int cpus = sysconf(_SC_NPROCESSORS_ONLN);

	for (int cpu = 0; cpu < cpus; cpu++) {
		cpu_set_t set;

		CPU_ZERO(&set);
		CPU_SET(cpu, &set);
		must(!sched_setaffinity(0, sizeof(set), &set));
		shared_put(r, 1 + cpu);
		must(shared_holds(r, 1 + cpu));
	}
}

TEST(bulk_data_spreads_over_queue_pairs_and_takes_no_keys)
{
	struct region r;

	if (sysconf(_SC_NPROCESSORS_ONLN) < 2)
		SKIP(return, "this needs two CPUs");
	cards_up("", "", "");
	r = region_with(8 * MiB, 1, DONOR);
	transfer_on_each_cpu(&r);

	EXPECT_GE(card_queue_pairs(BORROWER, "writes >= 8"), 2);
	EXPECT_GE(card_queue_pairs(BORROWER, "reads >= 8"), 2);
	/* Although mlx5 has a max_sgl_rd, and those buffers were scattered. */
	EXPECT_EQ(0, card_count(BORROWER, "keys_made"));
	/* The card's dma_opt_mapping_size(). */
	EXPECT_LE(card_count(BORROWER, "largest_dma_list"), 128 * KiB);
}

TEST(writes_are_confirmed_by_a_read_only_on_request)
{
	for (int confirm = 0; confirm <= 1; confirm++) {
		struct region r;

		card_insert(BORROWER, "");
		ASSERT_EQ(0, wait_child(spawn(donor_up("", ""))));
		node_up(BORROWER, "--no-probe --lend 0 --confirm-writes %d", confirm);
		r = region_with(MiB, 1, DONOR);
		shared_put(&r, 1);
		EXPECT_TRUE(shared_holds(&r, 1));
		EXPECT_GT(card_queue_pairs(BORROWER, "writes"), 0);
		EXPECT_EQ(0, card_queue_pairs(BORROWER, confirm ? "writes && !reads" : "writes && reads"));
		region_free(&r);
	}
}

TEST(a_borrower_may_bounce)
{
	struct region r, named;
	struct load *load;
	uint64_t bounced;

	cards_up("bounce=1", "", "");
	bounced = card_count(BORROWER, "bounced_bytes");
	r = region_filled(2 * MiB, 1, DONOR, 1);
	EXPECT_TRUE(region_holds(&r, 1));
	EXPECT_GE(card_count(BORROWER, "bounced_bytes") - bounced, 2 * r.length);
	load = load_start(&r, 1, 1);
	load_advance(load);
	load_stop(load);

	named = shared_create("bounced", NAMED_NEW, MiB, 1, DONOR, 2);
	EXPECT_TRUE(shared_holds(&named, 2));
	EXPECT_EQ(pattern_word(8, 2), word_add(named.fd, 8, 1));
	/* Scattered bytes go as a patch. */
	for (size_t at = PAGE; at < 2 * PAGE; at += 2)
		named.p[at] = 0x5a;
	named_release(&named);
	region_evict(&named);
	for (size_t at = PAGE; at < 2 * PAGE; at += 2)
		ASSERT_EQ(0x5a, named.p[at]);
}

#define POLL_US		"/sys/module/oncilla/parameters/poll_us"
#define MISSES		16

/* Returns how many completions were polled for while each page of @r missed. */
static uint64_t polled_misses(const struct region *r, unsigned int poll_us)
{
	uint64_t before = card_count(BORROWER, "polled_completions");

	must(!node_run(BORROWER, "echo %u >" POLL_US, poll_us));
	must(!madvise(r->p, r->length, MADV_RANDOM));
	for (size_t at = 0; at < r->length; at += PAGE)
		must(*(uint64_t *)(r->p + at) == pattern_word(at, 1));
	region_evict(r);
	return card_count(BORROWER, "polled_completions") - before;
}

TEST(a_miss_polls_unless_that_is_switched_off)
{
	struct sched_param realtime = { .sched_priority = 1 };
	unsigned int usual;
	pid_t pid;
	struct region r;

	if (sysconf(_SC_NPROCESSORS_ONLN) < 2)
		SKIP(return, "the software device needs a CPU of its own");
	cards_up("", "", "");
	usual = strtoul(node_output(BORROWER, "exec cat " POLL_US), NULL, 10);
	r = region_filled(MISSES * PAGE, 1, DONOR, 1);

	/* Neither the interrupt nor the software device's workers are to end the poll. */
	card_set(BORROWER, "moderate=1 completion_delay_ms=10");
	/* In a child, so that the setting is restored whatever happens. */
	pid = spawn(must(!sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &realtime));
		    must(polled_misses(&r, USHRT_MAX) > 0);
		    must(polled_misses(&r, 0) == 0));
	EXPECT_EQ(0, wait_child(pid));
	EXPECT_EQ(0, node_run(BORROWER, "echo %u >" POLL_US, usual));
}

static uint64_t dropped(void)
{
	return strtoull(node_output(DONOR, "tc -s qdisc show dev $OCM_TEST_IFACE ingress | "
				    "sed -n 's/.*dropped \\([0-9]*\\).*/\\1/p'"), NULL, 10);
}

TEST(a_dial_outlasts_a_lost_packet)
{
	pid_t dial;

	card_insert(BORROWER, "");
	ASSERT_EQ(0, wait_child(spawn(donor_up("", ""))));
	/* The connection manager's packets: to RoCE's UDP port, and there to queue pair 1. */
	ASSERT_EQ(0, node_run(DONOR, "tc qdisc add dev $OCM_TEST_IFACE ingress && "
			      "tc filter add dev $OCM_TEST_IFACE ingress protocol ip u32 "
			      "match ip dport 4791 0xffff match u32 1 0xffffff at 32 action drop"));
	borrower_up();
	dial = spawn(_exit(node_probe(DONOR)));
	EXPECT_TRUE(eventually(dropped()));
	/* The next try comes after four seconds. */
	EXPECT_EQ(0, node_run(DONOR, "exec tc qdisc del dev $OCM_TEST_IFACE ingress"));
	EXPECT_EQ(0, wait_child(dial));
}

TEST_MAIN(require_cards())
