// SPDX-License-Identifier: GPL-2.0-only
/* While one donor is silent, the other donors, process exit and module unload still work. */
#include "../lib/donors.h"
#include "../lib/transfer.h"

#define LIMIT	(8 * MiB)
#define TIMEOUT	((int)scaled(4, 10))

FIXTURE(silence) {
	struct cgroup cg;
};

FIXTURE_SETUP(silence)
{
	donors_up("--timeout %d --suspicion %d", TIMEOUT, TIMEOUT / 4);
	self->cg = cgroup_new(NULL, LIMIT);
}

FIXTURE_TEARDOWN_PARENT(silence)
{
	cgroup_remove(&self->cg);
}

TEST_F(silence, loads_do_not_change_after_a_failed_put)
{
	struct region r = region_filled(MiB, 1, 1, 1);
	char *seen;

	ASSERT_TRUE(pattern_ok(r.p, 0, MiB, 1));
	path_cut(1, BOTH_WAYS);
	ASSERT_EQ(EIO, transfer(r.fd, PUT(5000, noise(MiB), MiB / 2)));
	seen = copy_of(r.p, MiB);
	path_restore(1);
	ASSERT_TRUE(eventually(!msync(r.p, MiB, MS_SYNC)));
	region_evict(&r);
	EXPECT_TRUE(same(r.p, seen, MiB));
}

/* With node 1 cut off, finds the stripes that can still be read. */
static void find_answering(const struct region *r, bool *answers, size_t stripes)
{
	struct ocm_ioc_completion end;
	char *sink = buffer(PAGE);

	/* Last first: the dirty ones hold up those behind them. */
	for (size_t i = stripes; i--;) {
		struct ocm_ioc_xfer get = GET(i * STRIPE, sink, 1);

		get.user_data = i;
		submit_all(r->fd, &get, 1);
	}
	while (reap(r->fd, &end, 1, 1, -1) == 1)
		answers[end.user_data] = !end.error;
}

static void fill_stripes(const struct region *r, const bool *answers, unsigned int seed)
{
	for (size_t at = 0; at < r->length; at += STRIPE)
		if (answers[at / STRIPE])
			pattern_fill(r->p, at, STRIPE, seed);
	for (size_t at = 0; at < r->length; at += STRIPE)
		if (answers[at / STRIPE])
			must(!msync(r->p + at, STRIPE, MS_SYNC));
}

TEST_F(silence, other_donors_of_the_region_still_take_writes)
{
	struct region r = region_filled(4 * LIMIT, 1, -1, 1);
	bool answers[4 * LIMIT / STRIPE] = {};
	size_t good = 0;

	/* The silent donor's part of these stays dirty, and is the oldest in the cgroup. */
	ASSERT_EQ(0, wait_child(spawn(cgroup_enter(&self->cg); pattern_fill(r.p, 0, LIMIT / 2, 2))));
	path_cut(1, BOTH_WAYS);
	find_answering(&r, answers, ARRAY_SIZE(answers));
	for (size_t i = 0; i < ARRAY_SIZE(answers); i++)
		good += answers[i];
	ASSERT_GE(good, ARRAY_SIZE(answers) / 4);
	ASSERT_LT(good, ARRAY_SIZE(answers));

	EXPECT_EQ(0, wait_child(spawn(cgroup_enter(&self->cg); fill_stripes(&r, answers, 3))));
	path_restore(1);
	ASSERT_TRUE(eventually(!msync(r.p, r.length, MS_SYNC)));
	region_evict(&r);
	for (size_t at = 0; at < r.length; at += STRIPE)
		EXPECT_TRUE(pattern_ok(r.p, at, STRIPE,
				       answers[at / STRIPE] ? 3 : at < LIMIT / 2 ? 2 : 1));
}

static void exit_while_copying(void)
{
	struct region a = region_with(64 * MiB, 1, 2), b = region_filled(MiB, 1, 2, 1);

	for (size_t at = 0; at < a.length; at += MiB) {
		submit_all(a.fd, &COPY(at, b.fd, 0, MiB), 1);
		submit_all(b.fd, &COPY(0, a.fd, at, PAGE), 1);
	}
}

TEST_F(silence, module_unloads_after_exit_with_copies_in_flight)
{
	ASSERT_EQ(0, wait_child(spawn(exit_while_copying())));
	EXPECT_EQ(0, module_remove());
	EXPECT_TRUE(eventually(node_counter(2, "lent") == 0));
}

static void exit_while_the_worker_faults(void)
{
	struct region from = region_filled(MiB, 1, 1, 1), to = region_with(MiB, 1, 2);

	path_cut(1, BOTH_WAYS);
	submit_all(to.fd, &PUT(0, from.p, MiB), 1);
	sleep_ms(200);
}

TEST_F(silence, exit_does_not_wait_for_the_buffer_of_a_submitted_transfer)
{
	/* So long that only giving up early passes. */
	donors_up("--timeout 100 --lease 200");
	ASSERT_EQ(0, wait_child(spawn(exit_while_the_worker_faults())));
	EXPECT_TRUE(eventually(!module_remove()));
}

TEST_MAIN(require_donors(2); require_shaping())
