// SPDX-License-Identifier: GPL-2.0-only
/* What a donor registers on each card, and what it does when keys are short or cannot be made. */
#include "../lib/peer/peer.h"
#include "card.h"

#define EXTENT		(64 * MiB)
#define HUGE_PAGE	(2 * MiB)
#define FEW_KEYS	32

FIXTURE(extent) {
};

FIXTURE_VARIANT(extent) {
	const char *card;
	uint64_t keys;
	const char *page_size;
};

FIXTURE_VARIANT_ADD(extent, mlx5) { "profile=mlx5", 1, "registrations_2048k" };
FIXTURE_VARIANT_ADD(extent, bnxt_re) { "profile=bnxt_re", 1, "registrations_2048k" };
FIXTURE_VARIANT_ADD(extent, cxgb4) { "profile=cxgb4", 1, "registrations_2048k" };
/* The card itself objects to longer lists, and to large pages. */
FIXTURE_VARIANT_ADD(extent, irdma) { "profile=irdma", EXTENT / (512 * 4096), "registrations_4k" };

FIXTURE_SETUP(extent)
{
	cards_up("", variant->card, "");
}

FIXTURE_TEARDOWN(extent)
{
}

/* The module asks for so large an extent only in a region of gigabytes. */
TEST_F(extent, takes_the_fewest_keys)
{
	struct peer peer = peer_new();
	struct ocm_wire_reply extent;

	peer_join(&peer);
	extent = peer_alloc(&peer, 1, EXTENT);
	ASSERT_EQ(OCM_WIRE_OK, extent.status);
	EXPECT_EQ(variant->keys, card_count(DONOR, "keys"));
	EXPECT_EQ(variant->keys, card_count(DONOR, variant->page_size));

	/* The first and last page of each large one. Each has a seed of its own. */
	for (uint64_t at = 0; at < EXTENT; at += at % HUGE_PAGE ? PAGE : HUGE_PAGE - PAGE)
		ASSERT_TRUE(page_write(peer.lane[1], &extent, at, 1 + at / PAGE));
	for (uint64_t at = 0; at < EXTENT; at += at % HUGE_PAGE ? PAGE : HUGE_PAGE - PAGE)
		ASSERT_TRUE(page_read(peer.lane[1], &extent, at, 1 + at / PAGE));

	peer_free(&peer, 1);
	EXPECT_TRUE(eventually(!card_count(DONOR, "keys")));
}

TEST(a_card_without_small_pages_does_not_lend)
{
	cards_up("", "page_size_cap=0x200000", "");
	EXPECT_NE(0, create_error(MiB, 1, DONOR));
	EXPECT_EQ(0, card_count(DONOR, "registrations"));
	EXPECT_TRUE(logged(DONOR, "page sizes"));
}

TEST(a_donor_that_bounces_does_not_lend)
{
	cards_up("", "bounce=1", "");
	/* One that fits a bounce buffer, and one that does not. */
	for (size_t length = PAGE; length <= 256 * PAGE; length *= 256) {
		ASSERT_EQ(0, node_run(DONOR, "exec dmesg -C"));
		EXPECT_NE(0, create_error(length, 1, DONOR));
		EXPECT_TRUE(logged(DONOR, "bounce"));
	}
	EXPECT_EQ(0, card_count(DONOR, "registrations"));
}

TEST(keys_bound_the_offer_and_some_are_left_to_others)
{
	int fd[FEW_KEYS + 1], count = 0, err = 0;
	char card[64];

	snprintf(card, sizeof(card), "profile=irdma max_mr=%d", FEW_KEYS);
	cards_up("", card, "--lend 128M");
	ASSERT_EQ(0, node_probe(DONOR));
	EXPECT_GT(node_number(DONOR, OCM_A_FREE), 0);
	EXPECT_LT(node_number(DONOR, OCM_A_FREE), FEW_KEYS * 512 * PAGE);

	for (; !err && count <= FEW_KEYS; count++) {
		fd[count] = device_open();
		err = region_create(fd[count], PAGE, 1, -1);
	}
	EXPECT_EQ(ENOMEM, err);
	EXPECT_GE(card_count(DONOR, "keys"), FEW_KEYS / 2);
	EXPECT_LT(card_count(DONOR, "keys"), FEW_KEYS);
	EXPECT_TRUE(logged(DONOR, "keys"));

	while (count)
		close(fd[--count]);
	EXPECT_TRUE(eventually(!create_error(PAGE, 1, DONOR)));
	EXPECT_EQ(0, node_run(DONOR, "ocmctl doctor 0 | grep 'keys .* limit lending' >/dev/null"));
}

TEST(a_key_that_cannot_be_made_costs_nothing)
{
	struct region r;

	cards_up("", "fail_alloc_mr=-1", "");
	EXPECT_EQ(ENOMEM, create_error(4 * MiB, 1, DONOR));
	EXPECT_TRUE(logged(DONOR, "key"));
	EXPECT_TRUE(eventually(!node_counter(DONOR, "lent")));

	card_set(DONOR, "fail_alloc_mr=0");
	ASSERT_TRUE(eventually(!create_error(PAGE, 1, DONOR)));
	r = region_filled(MiB, 1, DONOR, 1);
	EXPECT_TRUE(region_holds(&r, 1));
}

TEST(a_reconnect_keeps_the_keys)
{
	uint64_t commands, connects;
	struct region r;

	cards_up("", "", "");
	r = region_filled(2 * MiB, 1, DONOR, 1);
	connects = node_number(DONOR, OCM_A_CONNECTS);
	commands = card_count(DONOR, "key_commands");
	ASSERT_GT(commands, 0);

	rdma_link(BORROWER, false);
	rdma_link(BORROWER, true);
	EXPECT_TRUE(region_holds(&r, 1));
	EXPECT_GT(node_number(DONOR, OCM_A_CONNECTS), connects);
	EXPECT_EQ(commands, card_count(DONOR, "key_commands"));
}

TEST(the_device_can_go_while_an_account_has_keys_and_no_session)
{
	struct region r;

	cards_up("", "", "");
	r = region_filled(2 * MiB, 1, DONOR, 1);
	rdma_link(BORROWER, false);
	ASSERT_TRUE(eventually(!card_count(DONOR, "queue_pairs")));
	EXPECT_GT(card_count(DONOR, "keys"), 0);

	/* The card objects to any key or mapping that is left. */
	rdma_link(DONOR, false);
	rdma_link(DONOR, true);
	rdma_link(BORROWER, true);
	EXPECT_TRUE(region_holds(&r, 1));
}

TEST_MAIN(require_cards())
