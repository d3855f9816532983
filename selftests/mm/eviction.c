// SPDX-License-Identifier: GPL-2.0-only
/* Which pages stay local under a limit. Judged by the bytes that are moved, not by time. */
#include "../lib/harness.h"

#define LIMIT	(16 * MiB)

FIXTURE(room) {
	struct cgroup cg;
};

FIXTURE_SETUP(room)
{
	self->cg = cgroup_new(NULL, LIMIT);
}

FIXTURE_TEARDOWN_PARENT(room)
{
	EXPECT_EQ(0, cgroup_get(&self->cg, "memory.events", "oom_kill"));
	cgroup_remove(&self->cg);
	EXPECT_TRUE(node_settles());
}

#define run_in(cg, ...)	wait_child(spawn(cgroup_enter(cg); __VA_ARGS__))

/* Checks one word of each page, and with a new seed stores to it too. */
static void sweep(const struct region *r, size_t start, size_t end, unsigned int old,
		  unsigned int seed)
{
	for (size_t at = start; at < end; at += PAGE) {
		must(pattern_ok(r->p, at, 8, old));
		if (seed != old)
			pattern_fill(r->p, at, 8, seed);
	}
}

static void must_move_at_most(uint64_t bytes, uint64_t most, const char *what)
{
	dprintf(STDOUT_FILENO, "# %s %ju KiB, of at most %ju\n", what, (uintmax_t)(bytes / KiB),
		(uintmax_t)(most / KiB));
	must(bytes <= most);
}

static void rewrite_what_fits(void)
{
	struct region r = region_new(LIMIT * 13 / 16);

	for (unsigned int seed = 1; seed <= 3; seed++)
		sweep(&r, 0, r.length, seed - 1, seed);
	must_move_at_most(region_query(r.fd).out_written, 0, "wrote");
}

TEST_F(room, nearly_all_of_it_may_be_dirty)
{
	EXPECT_EQ(0, run_in(&self->cg, rewrite_what_fits()));
}

/* It all stays cached, but some of it must be clean. That is not to be each page in turn. */
static void rewrite_what_barely_fits(void)
{
	struct region r = region_new(2 * LIMIT - 2 * MiB);
	uint64_t before;

	sweep(&r, 0, r.length, 0, 1);
	before = region_query(r.fd).out_written;
	for (unsigned int seed = 2; seed <= 4; seed++)
		sweep(&r, 0, r.length, seed - 1, seed);
	must_move_at_most(region_query(r.fd).out_written - before, 3 * r.length / 2, "wrote");
}

TEST_F(room, the_reserve_does_not_cost_a_write_of_everything)
{
	cgroup_set(&self->cg, "memory.max", 2 * LIMIT);
	EXPECT_EQ(0, run_in(&self->cg, rewrite_what_barely_fits()));
}

/* An LRU would move all of the region in each of the three passes, and the optimum a fifth. */
static void sweep_too_much(void)
{
	struct region r = region_new(2 * LIMIT * 5 / 4);
	struct ocm_ioc_query before, after;

	sweep(&r, 0, r.length, 0, 1);
	sweep(&r, 0, r.length, 1, 2);
	before = region_query(r.fd);
	for (unsigned int seed = 3; seed <= 5; seed++)
		sweep(&r, 0, r.length, seed - 1, seed);
	after = region_query(r.fd);
	must_move_at_most(after.out_read - before.out_read, 2 * r.length, "read");
	must_move_at_most(after.out_written - before.out_written, 2 * r.length, "wrote");
}

TEST_F(room, most_of_a_sweep_stays_for_the_next_pass)
{
	cgroup_set(&self->cg, "memory.max", 2 * LIMIT);
	EXPECT_EQ(0, run_in(&self->cg, sweep_too_much()));
}

static void move_on(void)
{
	const size_t part = LIMIT / 4;
	struct region r = region_new(part + LIMIT * 5 / 4);
	uint64_t read;

	sweep(&r, 0, r.length, 0, 1);
	for (int pass = 0; pass < 2; pass++)
		sweep(&r, part, r.length, 1, 1);
	for (int pass = 0; pass < 6; pass++)
		sweep(&r, 0, part, 1, 1);
	read = region_query(r.fd).out_read;
	sweep(&r, 0, part, 1, 1);
	must_move_at_most(region_query(r.fd).out_read - read, part / 8, "read");
}

TEST_F(room, what_was_kept_goes_when_the_program_moves_on)
{
	EXPECT_EQ(0, run_in(&self->cg, move_on()));
}

/* Each step touches a few pages of the hot set, in no order. */
static void sweep_beside_a_hot_set(void)
{
	const size_t hot = LIMIT / 8, pages = hot / PAGE;
	struct region r = region_new(hot + LIMIT * 5 / 4);
	uint64_t misses = 0, random = 1;

	sweep(&r, 0, r.length, 0, 1);
	for (int pass = 0; pass < 3; pass++) {
		misses = 0;
		for (size_t at = hot; at < r.length; at += 64 * KiB) {
			uint64_t before;

			sweep(&r, at, at + 64 * KiB, 1, 1);
			before = region_query(r.fd).out_faults;
			for (int i = 0; i < 32; i++)
				must(pattern_ok(r.p, random_below(&random, pages) * PAGE, 8, 1));
			misses += region_query(r.fd).out_faults - before;
		}
	}
	must_move_at_most(misses * PAGE, hot / 4, "missed");
}

TEST_F(room, a_sweep_leaves_a_hot_set_alone)
{
	EXPECT_EQ(0, run_in(&self->cg, sweep_beside_a_hot_set()));
}

/* A large folio that is partly locked stays on the lists of evictable pages. */
static void fill_beside_locked_pages(void)
{
	struct region r = region_new(4 * LIMIT);

	sweep(&r, 0, 8 * MiB, 0, 1);
	must(!msync(r.p, r.length, MS_SYNC));
	for (size_t at = 0; at < 4 * MiB; at += 64 * KiB)
		must(!mlock(r.p + at, PAGE));

	for (size_t at = 8 * MiB; at < 40 * MiB; at += 256 * KiB) {
		char *anonymous = mmap(NULL, 512 * KiB, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

		must(anonymous != MAP_FAILED && !munmap(anonymous, 512 * KiB));
		sweep(&r, at, at + 256 * KiB, 0, 1);
	}
}

TEST_F(room, clean_pages_that_cannot_be_reclaimed_cause_no_oom_kill)
{
	cgroup_set(&self->cg, "memory.max", 2 * LIMIT);
	EXPECT_EQ(0, run_in(&self->cg, fill_beside_locked_pages()));
}

TEST_MAIN(pool_default())
