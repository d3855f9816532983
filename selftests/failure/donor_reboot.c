// SPDX-License-Identifier: GPL-2.0-only
/* What a dead donor held gives SIGBUS, also once it is back with empty memory. */
#include "../lib/donors.h"
#include "../lib/harness.h"

#define LENGTH		(64 * PAGE)
#define TIMEOUT_S	scaled(2, 10)

FIXTURE(dead) {
	bool off;
};

FIXTURE_VARIANT(dead) {
	bool power;
};

FIXTURE_VARIANT_ADD(dead, forced_down) { false };
FIXTURE_VARIANT_ADD(dead, power_cut) { true };

FIXTURE_SETUP(dead)
{
	pool_default();
}

FIXTURE_TEARDOWN_PARENT(dead)
{
	if (self->off)
		node_power(1, "boot");
}

TEST_F(dead, never_gives_wrong_data)
{
	int fd = device_open(), next_fd = device_open();
	struct region r, next;

	ASSERT_EQ(0, region_create(fd, LENGTH, 1, 1));
	r = region_map(fd, LENGTH);
	pattern_fill(r.p, 0, LENGTH, 1);
	ASSERT_TRUE(donors_hold(&r, 0, LENGTH, 1));
	region_evict(&r);

	self->off = variant->power;
	if (self->off)
		node_power(1, "kill");
	else
		ASSERT_EQ(0, node_run(1, "ocmctl down --force >/dev/null"));
	set_timeout(TIMEOUT_S * 1000);
	EXPECT_EQ(128 + SIGBUS, wait_child(spawn(pattern_ok(r.p, 0, LENGTH, 1))));
	set_timeout(30000);

	if (self->off)
		node_power(1, "boot");
	self->off = false;
	node_up(1, "--no-probe");

	/* It may well get the same memory and keys. */
	ASSERT_TRUE(eventually(!region_create(next_fd, LENGTH, 1, 1)));
	next = region_map(next_fd, LENGTH);
	pattern_fill(next.p, 0, LENGTH, 2);
	region_evict(&next);

	EXPECT_TRUE(eventually(region_query(fd).out_health == OCM_LOST));
	for (size_t at = 0; at < LENGTH; at += 9 * PAGE) {
		EXPECT_EQ(SIGBUS, try_load(r.p + at, NULL));
		EXPECT_EQ(SIGBUS, try_store(r.p + at, 0));
	}
	EXPECT_TRUE(donors_hold(&next, 0, LENGTH, 2));

	region_free(&r);
	region_free(&next);
	EXPECT_TRUE(pool_settles());
}

TEST_MAIN(require_power(); require_nodes(2))
