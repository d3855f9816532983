// SPDX-License-Identifier: GPL-2.0-only
/* Pinned and locked pages under a limit on local memory, and transfers that overlap. */
#include <pthread.h>

#include "../lib/transfer.h"

#define LIMIT	(8 * MiB)
#define THREADS	8
#define PART	scaled(4 * MiB, 2 * MiB)

FIXTURE(crowd) {
	struct cgroup cg;
};

FIXTURE_SETUP(crowd)
{
	self->cg = cgroup_new(NULL, LIMIT);
}

FIXTURE_TEARDOWN_PARENT(crowd)
{
	cgroup_remove(&self->cg);
	EXPECT_TRUE(node_settles());
}

static struct region source, target;

static void *get_a_part(void *nr)
{
	size_t at = (uintptr_t)nr * PART;

	must(!transfer(source.fd, GET(at, target.p + at, PART)));
	return NULL;
}

static void get_from_threads(void)
{
	pthread_t threads[THREADS];

	for (uintptr_t i = 0; i < THREADS; i++)
		must(!pthread_create(&threads[i], NULL, get_a_part, (void *)i));
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

TEST_F(crowd, gets_into_a_mapping_leave_room_for_each_other)
{
	source = region_new_remote(THREADS * PART, 1);
	target = region_new(THREADS * PART);
	ASSERT_EQ(0, wait_child(spawn(cgroup_enter(&self->cg); get_from_threads())));
	EXPECT_TRUE(donors_hold(&target, 0, target.length, 1));
}

static void store_to_locked_pages(const struct region *r)
{
	must(!mlock(r->p, r->length));
	for (unsigned int seed = 1; seed <= 4; seed++)
		pattern_fill(r->p, 0, r->length, seed);
}

TEST_F(crowd, locked_working_set_is_not_written_again_and_again)
{
	struct region r = region_new(LIMIT * 6 / 10 / PAGE * PAGE);

	ASSERT_EQ(0, wait_child(spawn(cgroup_enter(&self->cg); store_to_locked_pages(&r))));
	EXPECT_EQ(0, region_query(r.fd).out_written);
	EXPECT_TRUE(donors_hold(&r, 0, r.length, 4));
}

TEST(overlapping_puts_leave_mapping_and_donors_alike)
{
	struct region r = region_new(MiB);
	struct ocm_ioc_xfer puts[8];
	uint64_t done;
	char *seen;

	for (size_t i = 0; i < ARRAY_SIZE(puts); i++)
		puts[i] = PUT(i * 1001, noise(MiB), MiB >> (1 + i % 4));
	ASSERT_TRUE(pattern_ok(r.p, 0, MiB, 0));
	ASSERT_EQ(0, batch(r.fd, OCM_IOC_TRANSFER, puts, ARRAY_SIZE(puts), &done));
	seen = copy_of(r.p, MiB);
	region_evict(&r);
	EXPECT_TRUE(same(r.p, seen, MiB));
}

static int pin_as_user(int fd, size_t size)
{
	uint32_t handle;

	limit_memlock(MiB);
	become_user(NOBODY);
	return pin(fd, buffer(size), size, &handle);
}

TEST(pins_count_against_the_user_after_their_process_is_gone)
{
	struct region r = region_new(PAGE);

	EXPECT_EQ(0, wait_child(spawn(_exit(pin_as_user(r.fd, MiB)))));
	EXPECT_EQ(ENOMEM, wait_child(spawn(_exit(pin_as_user(r.fd, PAGE)))));
	region_free(&r);
	r = region_new(PAGE);
	EXPECT_EQ(0, wait_child(spawn(_exit(pin_as_user(r.fd, MiB)))));
}

TEST_MAIN(pool_default())
