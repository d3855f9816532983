// SPDX-License-Identifier: GPL-2.0-only
/* A card whose firmware fails commands. Best run with KASAN. */
#include "../lib/load.h"
#include "../lib/sharing.h"
#include "card.h"

#define NEVER	"3600000"

/* The held completions come as each queue pair is destroyed. */
static void stop_link_without_drain(int node, const char *more)
{
	struct load *load;
	struct region r;

	cards_up("", "", "");
	r = region_filled(MiB, 1, DONOR, 1);
	load = load_start(&r, 1, 1);
	load_advance(load);

	card_set(node, more);
	card_set(node, "fail_modify_qp=-1 completion_delay_ms=" NEVER);
	must(eventually(card_queue_pairs(node, node == DONOR ? "sends" : "in_flight && reads + writes")));
	rdma_link(!node, false);
	must(eventually(card_count(node, "failed_commands") &&
			!card_queue_pairs(node, node == DONOR ? "1" : "reads + writes")));
	must(node == DONOR || card_count(node, "late_completions"));

	card_set(node, "fail_modify_qp=0 completion_delay_ms=0");
	rdma_link(!node, true);
	load_advance(load);
	load_stop(load);
}

TEST(a_borrower_cannot_stop_its_queue_pairs)
{
	stop_link_without_drain(BORROWER, "");
}

TEST(a_borrower_cannot_at_first_destroy_them_either)
{
	stop_link_without_drain(BORROWER, "fail_destroy_qp=3");
}

TEST(a_donor_cannot_stop_its_queue_pairs)
{
	stop_link_without_drain(DONOR, "");
}

/* The card objects if the pages are freed or unmapped while a queue pair can reach them. */
static void free_with_failing_card(const char *settings)
{
	struct region kept, freed;

	cards_up("", "", "");
	kept = region_filled(MiB, 1, DONOR, 1);
	freed = region_filled(MiB, 1, DONOR, 2);
	card_set(DONOR, settings);
	region_free(&freed);
	must(eventually(node_number(DONOR, OCM_A_CONNECTS) > 1));
	must(region_holds(&kept, 1));
	must(logged(DONOR, "key"));

	card_set(DONOR, "fail_dereg_mr=0");
	region_free(&kept);
	must(eventually(!node_counter(DONOR, "lent")));
}

TEST(a_key_is_destroyed_at_the_second_try)
{
	free_with_failing_card("fail_dereg_mr=1");
	EXPECT_TRUE(eventually(!card_count(DONOR, "keys")));
}

TEST(no_key_can_be_destroyed)
{
	free_with_failing_card("fail_dereg_mr=-1");
}

TEST(a_donor_without_queue_pairs_keeps_its_names)
{
	struct region r;

	cards_up("", "", "");
	r = shared_create("held", KEPT, MiB, 1, DONOR, 1);
	region_free(&r);

	/* The borrower could hold a second region of that name itself. */
	card_set(DONOR, "fail_create_qp=-1");
	node_up(BORROWER, "--no-probe --lend 8M");
	EXPECT_EQ(EHOSTUNREACH, named_error("held", NAMED_NEW, MiB));
	EXPECT_GT(card_count(DONOR, "failed_commands"), 0);

	card_set(DONOR, "fail_create_qp=0");
	ASSERT_TRUE(eventually(!node_probe(DONOR)));
	EXPECT_EQ(EEXIST, named_error("held", NAMED_NEW, MiB));
	EXPECT_TRUE(name_holds("held", 1));
}

TEST_MAIN(require_cards())
