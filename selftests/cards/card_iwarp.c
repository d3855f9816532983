// SPDX-License-Identifier: GPL-2.0-only
/* On iWARP a borrower registers what it reads into, so the length of a page list matters to it. */
#include "../lib/sharing.h"
#include "card.h"

TEST(long_reads_fit_a_key)
{
	struct region r;

	cards_up("profile=cxgb4", "profile=cxgb4", "");
	r = region_with(MiB, 1, DONOR);
	shared_put(&r, 1);
	EXPECT_TRUE(shared_holds(&r, 1));
	EXPECT_TRUE(region_holds(&r, 1));
	EXPECT_GT(card_count(BORROWER, "registrations"), 0);
}

TEST(a_card_with_short_page_lists_does_not_borrow)
{
	cards_up("profile=cxgb4_no_dsgl", "profile=cxgb4", "");
	EXPECT_NE(0, create_error(MiB, 1, DONOR));
	EXPECT_TRUE(logged(BORROWER, "cannot borrow"));
}

TEST_MAIN(require_cards())
