// SPDX-License-Identifier: GPL-2.0-only
/* Local memory is only a cache: region pages never call the OOM killer. */
#include <pthread.h>

#include "../lib/named.h"
#include "../lib/transfer.h"

#define LIMIT	scaled(8 * MiB, 4 * MiB)
#define THREADS	4

FIXTURE(pressure) {
	struct cgroup cg;
};

FIXTURE_SETUP(pressure)
{
	self->cg = cgroup_new(NULL, LIMIT);
}

FIXTURE_TEARDOWN_PARENT(pressure)
{
	EXPECT_EQ(0, cgroup_get(&self->cg, "memory.events", "oom_kill"));
	cgroup_remove(&self->cg);
	EXPECT_TRUE(node_settles());
}

#define job_in(cg, ...)	spawn(cgroup_enter(cg); __VA_ARGS__)

/* What could not stay local must have made the round trip. */
static void check_traffic(const struct region *r, size_t local)
{
	struct ocm_ioc_query info = region_query(r->fd);

	must(info.out_written >= r->length - local);
	must(info.out_read >= r->length - local);
}

static void fill_and_verify(size_t length, unsigned int seed, size_t local)
{
	struct region r = region_new(length);

	pattern_fill(r.p, 0, length, seed);
	must(pattern_ok(r.p, 0, length, seed));
	check_traffic(&r, local);
}

struct team {
	struct region r;
	pthread_barrier_t barrier;
	unsigned int next;
};

static void *fill_one_part_and_verify_another(void *arg)
{
	struct team *team = arg;
	const size_t part = team->r.length / THREADS;
	unsigned int me = __atomic_fetch_add(&team->next, 1, __ATOMIC_RELAXED);
	unsigned int other = (me + 1) % THREADS;

	pattern_fill(team->r.p, me * part, part, me + 1);
	pthread_barrier_wait(&team->barrier);
	must(pattern_ok(team->r.p, other * part, part, other + 1));
	return NULL;
}

static void run_team(size_t length)
{
	struct team team = { .r = region_new(length) };
	pthread_t threads[THREADS];

	pthread_barrier_init(&team.barrier, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		must(!pthread_create(&threads[i], NULL, fill_one_part_and_verify_another, &team));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	check_traffic(&team.r, LIMIT);
}

TEST_F(pressure, four_threads_use_many_times_the_limit)
{
	EXPECT_EQ(0, wait_child(job_in(&self->cg, run_team(scaled(10, 3) * LIMIT))));
}

static void fill_two_regions_in_turns(size_t length, unsigned int seed)
{
	struct region a = region_new(length), b = region_new(length);

	for (size_t at = 0; at < length; at += PAGE) {
		pattern_fill(a.p, at, PAGE, seed);
		pattern_fill(b.p, at, PAGE, seed + 1);
	}
	must(pattern_ok(a.p, 0, length, seed));
	must(pattern_ok(b.p, 0, length, seed + 1));
	must(region_query(a.fd).out_read + region_query(b.fd).out_read >= 2 * length - LIMIT);
}

TEST_F(pressure, several_processes_and_regions_share_the_limit)
{
	pid_t jobs[THREADS];

	for (int i = 0; i < THREADS; i++)
		jobs[i] = job_in(&self->cg,
				 fill_two_regions_in_turns(LIMIT * 3 / 4, 2 * i + 1));
	for (int i = 0; i < THREADS; i++)
		EXPECT_EQ(0, wait_child(jobs[i]));
}

static void store_at_random(size_t length, uint64_t random)
{
	const size_t pages = length / PAGE;
	unsigned int *seeds = calloc(pages, sizeof(*seeds));
	struct region r = region_new(length);

	must(seeds);
	for (unsigned int n = 1; n <= pages; n++) {
		size_t page = random_below(&random, pages);

		must(pattern_ok(r.p, page * PAGE, PAGE, seeds[page]));
		pattern_fill(r.p, page * PAGE, PAGE, seeds[page] = n);
	}
	for (size_t page = 0; page < pages; page++)
		must(pattern_ok(r.p, page * PAGE, PAGE, seeds[page]));
	must(region_query(r.fd).out_read >= length / 2 - LIMIT);
	free(seeds);
}

TEST_F(pressure, random_stores)
{
	EXPECT_EQ(0, wait_child(job_in(&self->cg, store_at_random(3 * LIMIT, test_seed()))));
}

TEST_F(pressure, sibling_cgroups_share_their_parents_limit)
{
	struct cgroup a = cgroup_new(&self->cg, 0), b = cgroup_new(&self->cg, 8 * LIMIT);
	pid_t first = job_in(&a, fill_and_verify(2 * LIMIT, 1, LIMIT));
	pid_t second = job_in(&b, fill_and_verify(2 * LIMIT, 2, LIMIT));

	EXPECT_EQ(0, wait_child(first));
	EXPECT_EQ(0, wait_child(second));
}

TEST_F(pressure, the_region_was_made_outside_the_cgroup)
{
	struct region r = region_new(2 * LIMIT);

	pattern_fill(r.p, 0, PAGE, 1);
	EXPECT_EQ(0, wait_child(job_in(&self->cg, pattern_fill(r.p, 0, r.length, 2))));
	EXPECT_TRUE(pattern_ok(r.p, 0, r.length, 2));
	/* The first page is not charged to the cgroup. */
	check_traffic(&r, LIMIT + PAGE);
}

TEST_F(pressure, memory_high_is_a_limit_too)
{
	cgroup_set(&self->cg, "memory.max", 8 * LIMIT);
	cgroup_set(&self->cg, "memory.high", LIMIT);
	EXPECT_EQ(0, wait_child(job_in(&self->cg, fill_and_verify(3 * LIMIT, 1, 3 * LIMIT / 2))));
}

TEST_F(pressure, a_prefetch_larger_than_the_limit)
{
	struct region r = region_new_remote(2 * LIMIT, 1);

	EXPECT_EQ(0, wait_child(job_in(&self->cg,
				       must(!region_range(r.fd, OCM_IOC_PREFETCH, 0, r.length));
				       must(pattern_ok(r.p, 0, r.length, 1)))));
	EXPECT_LE(region_query(r.fd).out_resident, LIMIT);
}

static void copy_on_many_descriptors(void)
{
	const size_t piece = LIMIT / 16;
	int fds[24];
	struct region r = named_open("copies", NAMED_NEW, (ARRAY_SIZE(fds) + 1) * piece);
	struct ocm_ioc_completion end;
	char *data = noise(piece);

	must(!transfer(r.fd, PUT(0, data, piece)));
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = named_join(r.fd);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		submit_all(fds[i], &COPY((i + 1) * piece, r.fd, 0, piece), 1);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		must(reap(fds[i], &end, 1, 1, -1) == 1 && !end.error && end.done == piece);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		must(holds(r.fd, (i + 1) * piece, data, piece));
}

TEST_F(pressure, more_copies_at_once_than_fit)
{
	EXPECT_EQ(0, wait_child(job_in(&self->cg, copy_on_many_descriptors())));
}

TEST_F(pressure, removed_cgroups_go_once_their_pages_have)
{
	struct region r = named_open("read by many", NAMED_NEW, MiB);

	for (unsigned int i = 1; i <= 8; i++) {
		struct cgroup cg = cgroup_new(&self->cg, 0);

		ASSERT_EQ(0, wait_child(job_in(&cg,
					       must(pattern_ok(r.p, 0, r.length, i - 1));
					       pattern_fill(r.p, 0, r.length, i))));
		cgroup_remove(&cg);
		region_evict(&r);
	}
	/* Reclaim also empties the kernel's own caches of charges, which hold cgroups too. */
	cgroup_set(&self->cg, "memory.max", 0);
	EXPECT_TRUE(eventually(cgroup_get(&self->cg, "cgroup.stat", "nr_dying_descendants") <= 2));
	EXPECT_TRUE(pattern_ok(r.p, 0, r.length, 8));
}

/* Newer kernels give a removed cgroup's pages to its parent, also while they are dirty. */
TEST_F(pressure, dirty_pages_outlive_their_cgroup)
{
	struct region regions[] = { region_new(MiB), named_open("outlives", NAMED_NEW, MiB) };

	for (struct region *r = regions; r < regions + ARRAY_SIZE(regions); r++) {
		struct cgroup cg = cgroup_new(&self->cg, 0);

		ASSERT_EQ(0, wait_child(job_in(&cg, pattern_fill(r->p, 0, MiB, 1))));
		cgroup_remove(&cg);
		for (size_t at = 0; at < MiB; at += 2 * PAGE) {
			pattern_fill(r->p, at, PAGE, 2);
			/* The kernel takes a cgroup offline a little after its removal. */
			usleep(1000);
		}
		region_evict(r);
		for (size_t at = 0; at < MiB; at += PAGE)
			ASSERT_TRUE(pattern_ok(r->p, at, PAGE, at / PAGE % 2 ? 1 : 2));
		EXPECT_EQ(0, region_query(r->fd).out_dirty);
	}
}

/* The room shrinks under dirty pages. */
FIXTURE(squeeze) {
	struct cgroup cg;
	volatile int *stage;	/* for a job and the test to take turns */
};

FIXTURE_SETUP(squeeze)
{
	self->cg = cgroup_new(NULL, 4 * LIMIT);
	self->stage = shared_memory(PAGE);
}

FIXTURE_TEARDOWN_PARENT(squeeze)
{
	EXPECT_EQ(0, cgroup_get(&self->cg, "memory.events", "oom_kill"));
	cgroup_remove(&self->cg);
	EXPECT_TRUE(node_settles());
}

static void await(volatile int *stage, int value)
{
	must(eventually(*stage == value));
}

/* Verifies only at stage 1, however late that comes. */
static void fill_then_wait(size_t length, volatile int *stage)
{
	struct region r = region_new(length);

	pattern_fill(r.p, 0, length, 1);
	await(stage, 1);
	must(pattern_ok(r.p, 0, length, 1));
	check_traffic(&r, LIMIT);
}

TEST_F(squeeze, the_limit_falls_under_a_running_writer)
{
	pid_t job = job_in(&self->cg, fill_then_wait(scaled(6, 3) * LIMIT, self->stage));

	ASSERT_TRUE(eventually(cgroup_get(&self->cg, "memory.current", "") > 2 * LIMIT));
	cgroup_set(&self->cg, "memory.max", LIMIT);
	*self->stage = 1;
	EXPECT_EQ(0, wait_child(job));
}

/* Fills a region, sleeps from stage 1 to stage 2, and verifies. */
static void hold_dirty(size_t length, volatile int *stage, size_t local)
{
	struct region r = region_new(length);

	pattern_fill(r.p, 0, length, 1);
	must(region_query(r.fd).out_dirty > local);
	*stage = 1;
	await(stage, 2);
	must(pattern_ok(r.p, 0, length, 1));
	check_traffic(&r, local);
}

TEST_F(squeeze, the_limit_falls_under_a_sleeping_writer)
{
	pid_t job;

	cgroup_set(&self->cg, "memory.max", 8 * LIMIT);
	job = job_in(&self->cg, hold_dirty(scaled(4, 2) * LIMIT, self->stage, LIMIT));
	await(self->stage, 1);
	cgroup_set(&self->cg, "memory.max", LIMIT);
	EXPECT_LE(cgroup_get(&self->cg, "memory.current", ""), LIMIT);
	*self->stage = 2;
	EXPECT_EQ(0, wait_child(job));
}

static char *anonymous(size_t length)
{
	char *p = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(p != MAP_FAILED);
	return p;
}

TEST_F(squeeze, anonymous_memory_grows_beside_a_sleeping_writer)
{
	pid_t job;

	job = job_in(&self->cg, hold_dirty(2 * LIMIT, self->stage, LIMIT));
	await(self->stage, 1);
	EXPECT_EQ(0, wait_child(job_in(&self->cg, memset(anonymous(3 * LIMIT), 1, 3 * LIMIT))));
	*self->stage = 2;
	EXPECT_EQ(0, wait_child(job));
}

static void grow_while_writing(size_t length, size_t heap_length)
{
	struct region r = region_new(length);
	char *heap = anonymous(heap_length);

	for (size_t i = 0; i < 64; i++) {
		pattern_fill(r.p, i * length / 64, length / 64, 1);
		pattern_fill(heap, i * heap_length / 64, heap_length / 64, 2);
	}
	must(pattern_ok(r.p, 0, length, 1));
	must(pattern_ok(heap, 0, heap_length, 2));
	check_traffic(&r, LIMIT);
}

TEST_F(squeeze, anonymous_memory_grows_beside_a_running_writer)
{
	EXPECT_EQ(0, wait_child(job_in(&self->cg,
				       grow_while_writing(scaled(5, 3) * LIMIT, 3 * LIMIT))));
}

TEST(doctor_tells_if_kernel_memory_is_not_charged)
{
	EXPECT_EQ(node_run(0, "grep -q nokmem /proc/cmdline"),
		  node_run(0, "ocmctl doctor none | grep -q '^warn.*nokmem'"));
}

TEST_MAIN(pool_default())
