// SPDX-License-Identifier: GPL-2.0-only
/* A link that is unused for a minute is closed, and no program notices. */
#include "../lib/harness.h"

#define PATIENCE_MS	100000

static bool any_link_is_idle(void)
{
	const struct genl_reply *reply = genl_ask(OCM_CMD_NODE_GET, NLM_F_DUMP);

	must(!reply->error);
	for (unsigned int i = 0; i < reply->count; i++)
		if (genl_number(&reply->msgs[i], OCM_A_STATE) == OCM_NODE_IDLE)
			return true;
	return false;
}

TEST(a_region_is_created_while_the_only_link_is_being_hung_up)
{
	struct region r = region_new_remote(PAGE, 1);
	const uint64_t start = now_ms();
	int fd = device_open();

	region_free(&r);
	/* Closing its queue pairs takes only milliseconds. */
	while (!any_link_is_idle()) {
		ASSERT_LT(now_ms() - start, PATIENCE_MS);
		sleep_ms(now_ms() - start < 58000 ? 500 : 0);
	}
	ASSERT_EQ(0, region_create(fd, PAGE, 1, -1));

	r = region_map(fd, PAGE);
	pattern_fill(r.p, 0, PAGE, 2);
	EXPECT_TRUE(donors_hold(&r, 0, PAGE, 2));
}

TEST_MAIN(require_disturb(); pool_default())
