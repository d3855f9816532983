// SPDX-License-Identifier: GPL-2.0-only
/* A donor that stops answering causes SIGBUS in time, and no loss. */
#include <pthread.h>
#include <sys/wait.h>

#include "../lib/donors.h"
#include "../lib/huge.h"
#include "../lib/named.h"
#include "../lib/thin.h"
#include "../lib/transfer.h"

#define LENGTH		(64 * PAGE)
#define HALF		(LENGTH / 2)
#define TIMEOUT_MS	scaled(2000, 5000)
/* A timeout that is long beside the delays of a busy machine. */
#define MEASURED_MS	5000
#define LONG_TIMEOUT_MS	50000

FIXTURE(silent) {
	struct cgroup cg;
	struct region r;
};

FIXTURE_SETUP(silent)
{
	node_up(0, "--no-probe --suspicion %zu", scaled(1, 4));
	/* The donor stays up, so a named region of the last case may still be writing to it. */
	ASSERT_TRUE(eventually(!status_number(OCM_A_REGIONS)));
	self->cg = cgroup_new(NULL, 4 * MiB);
	self->r = region_with(LENGTH, 1, 1);
	pattern_fill(self->r.p, 0, LENGTH, 1);
	region_evict(&self->r);
	ASSERT_EQ(0, madvise(self->r.p, LENGTH, MADV_RANDOM));
}

FIXTURE_TEARDOWN_PARENT(silent)
{
	path_restore(1);
	EXPECT_EQ(0, cgroup_get(&self->cg, "memory.events", "oom_kill"));
	cgroup_remove(&self->cg);
}

TEST_F(silent, sigbus_after_the_timeout_and_data_after_the_return)
{
	char *p = self->r.p;
	uint64_t start, waited;
	pid_t syncer, writer;
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	pattern_fill(p, 0, HALF, 2);
	path_cut(1, FROM_DONOR);
	set_timeout(MEASURED_MS);

	syncer = spawn(_exit(errno_of(msync(p, LENGTH, MS_SYNC))));
	writer = spawn(_exit(errno_of(write(ends[1], p + HALF + PAGE, 8))));
	start = now_ms();
	EXPECT_EQ(SIGBUS, try_load(p + HALF, NULL));
	waited = now_ms() - start;
	EXPECT_GE(waited, MEASURED_MS * 9 / 10);
	/* The kernel retries a failed read, which must not double the wait. */
	EXPECT_LT(waited, 2 * MEASURED_MS);
	EXPECT_EQ(EIO, wait_child(syncer));
	EXPECT_EQ(EFAULT, wait_child(writer));

	EXPECT_TRUE(pattern_ok(p, 0, HALF, 2));
	EXPECT_EQ(HALF, region_query(self->r.fd).out_dirty);
	EXPECT_EQ(OCM_DEGRADED, region_query(self->r.fd).out_health);

	set_timeout(LONG_TIMEOUT_MS);
	path_restore(1);
	EXPECT_TRUE(donors_hold(&self->r, HALF, HALF, 1));
	EXPECT_TRUE(donors_hold(&self->r, 0, HALF, 2));
	EXPECT_TRUE(eventually(region_query(self->r.fd).out_health == OCM_HEALTHY));
	region_free(&self->r);
	EXPECT_TRUE(pool_settles());
}

/* Makes the second half of a thin region a huge folio, dirty up to @end. Evicts the first. */
static void begin_huge_folio(const struct region *r, size_t end)
{
	pattern_fill(r->p, 0, HUGE, 1);
	must(!msync(r->p, HUGE, MS_SYNC));
	pattern_fill(r->p, HUGE, end - HUGE, 1);
	must(!region_range(r->fd, OCM_IOC_EVICT, 0, HUGE));
	must(region_query(r->fd).out_resident == HUGE);
}

/* A thin region's extents may be on any donor. */
static void fail_to_write(const struct region *r)
{
	for (int node = 1; node < node_count(); node++)
		path_cut(node, FROM_DONOR);
	set_timeout(1000);
	must(errno_of(msync(r->p, r->length, MS_SYNC)) == EIO);
	/* The write itself may time out just after the flush. */
	must(eventually(node_number(1, OCM_A_STATE) != OCM_NODE_UP));
	sleep_ms(500);
}

static void restore_paths(void)
{
	set_timeout(LONG_TIMEOUT_MS);
	for (int node = 1; node < node_count(); node++)
		path_restore(node);
}

/* The write of a huge folio leaves out its zeros. */
TEST_F(silent, a_store_to_zeros_after_a_failed_write_is_not_lost)
{
	const size_t hole = HUGE + HUGE / 4;
	struct region r = region_thin(2 * HUGE, 1);

	begin_huge_folio(&r, hole);
	pattern_fill(r.p, hole + PAGE, r.length - hole - PAGE, 1);
	fail_to_write(&r);
	pattern_fill(r.p, hole, PAGE, 1);

	restore_paths();
	ASSERT_EQ(0, msync(r.p, r.length, MS_SYNC));
	ASSERT_EQ(0, region_range(r.fd, OCM_IOC_EVICT, HUGE, HUGE));
	EXPECT_TRUE(pattern_ok(r.p, 0, r.length, 1));
}

/* The fault's own reference keeps the folio from being written, and nothing else is dirty. */
TEST_F(silent, a_store_to_the_only_dirty_folio_goes_on_once_the_donor_is_back)
{
	struct region r = region_thin(2 * HUGE, 1);
	pid_t pid;

	cgroup_set(&self->cg, "memory.max", 64 * MiB);
	pid = spawn(cgroup_enter(&self->cg);
		    begin_huge_folio(&r, r.length);
		    raise(SIGSTOP);
		    pattern_fill(r.p, HUGE, HUGE, 2));
	ASSERT_EQ(pid, waitpid(pid, NULL, WUNTRACED));
	fail_to_write(&r);
	restore_paths();
	ASSERT_EQ(0, node_probe(1));

	cgroup_set(&self->cg, "memory.max", cgroup_get(&self->cg, "memory.current", "") + HUGE / 8);
	set_timeout(MEASURED_MS);
	kill(pid, SIGCONT);
	ASSERT_EQ(0, wait_child(pid));
	EXPECT_TRUE(donors_hold(&r, HUGE, HUGE, 2));
}

TEST_F(silent, a_writer_out_of_room_gets_sigbus_and_loses_nothing)
{
	struct region r = region_with(16 * MiB, 1, 1);
	volatile size_t *stored = shared_memory(PAGE);

	path_cut(1, FROM_DONOR);
	set_timeout(TIMEOUT_MS);
	EXPECT_EQ(128 + SIGBUS, wait_child(spawn(
		cgroup_enter(&self->cg);
		for (; *stored < r.length; *stored += PAGE)
			pattern_fill(r.p, *stored, PAGE, 2))));
	EXPECT_GT(*stored, 0);

	set_timeout(LONG_TIMEOUT_MS);
	path_restore(1);
	EXPECT_TRUE(donors_hold(&r, 0, *stored, 2));
}

static uint64_t machine_has_free(void)
{
	must(!write_file("/proc/sys/vm/stat_refresh", "1"));
	return read_number("/proc/meminfo", "MemAvailable") * KiB;
}

static void start_copies(const struct region *r, const int *fds, size_t count)
{
	become_user(NOBODY);
	for (size_t i = 0; i < count; i++)
		submit_all(fds[i], &COPY(r->length / 2, r->fd, 0, r->length / 2), 1);
}

TEST_F(silent, waiting_copies_take_no_more_than_their_cgroup_has)
{
	struct region r = named_open("copies", NAMED_NEW, 4 * MiB);
	uint64_t before;
	int fds[64];

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = named_join(r.fd);
	before = machine_has_free();
	path_cut(1, BOTH_WAYS);
	ASSERT_EQ(0, wait_child(spawn(cgroup_enter(&self->cg);
				      start_copies(&r, fds, ARRAY_SIZE(fds)))));
	sleep_ms(scaled(500, 2000));
	/* Each would like 2 MiB. */
	EXPECT_GT(machine_has_free() + 32 * MiB, before);
}

/* Dirties most of its cgroup, stops, and then needs that room for ordinary memory. */
static void dirty_then_grow(const struct region *r)
{
	pattern_fill(r->p, 0, r->length, 2);
	raise(SIGSTOP);
	memset(buffer(r->length), 1, r->length);
}

static pid_t start_grower(const struct cgroup *parent, const struct region *r)
{
	struct cgroup cg = cgroup_new(parent, r->length * 7 / 4);
	pid_t pid = spawn(cgroup_enter(&cg); dirty_then_grow(r));

	must(waitpid(pid, NULL, WUNTRACED) == pid);
	return pid;
}

TEST_F(silent, a_job_that_needs_the_room_of_dirty_pages_waits_for_the_donor)
{
	struct region a = region_with(4 * MiB, 1, 1), b = region_with(4 * MiB, 1, 1);
	pid_t patient, killed;

	cgroup_set(&self->cg, "memory.max", 64 * MiB);
	patient = start_grower(&self->cg, &a);
	killed = start_grower(&self->cg, &b);
	path_cut(1, BOTH_WAYS);
	set_timeout(1000);
	kill(patient, SIGCONT);
	kill(killed, SIGCONT);
	/* Several writes time out, each of which gives reclaim a chance to give up. */
	sleep_ms(scaled(8000, 15000));
	EXPECT_EQ(0, waitpid(-1, NULL, WNOHANG));
	kill(killed, SIGKILL);
	EXPECT_EQ(128 + SIGKILL, wait_child(killed));

	set_timeout(LONG_TIMEOUT_MS);
	path_restore(1);
	EXPECT_EQ(0, wait_child(patient));
	EXPECT_TRUE(donors_hold(&a, 0, a.length, 2));
}

/* Returns a process that holds a robust mutex at the start of @r, which is not local. */
static pid_t start_mutex_owner(const struct region *r)
{
	pthread_mutexattr_t attr;
	pid_t pid;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init((void *)r->p, &attr);
	pid = spawn(pthread_mutex_lock((void *)r->p); raise(SIGSTOP));
	must(waitpid(pid, NULL, WUNTRACED) == pid);
	region_evict(r);
	return pid;
}

TEST_F(silent, the_owner_of_a_robust_mutex_can_be_killed)
{
	struct region answering = region_with(PAGE, 1, 1);
	pid_t owner = start_mutex_owner(&answering);
	uint64_t start;

	kill(owner, SIGKILL);
	ASSERT_EQ(128 + SIGKILL, wait_child(owner));
	EXPECT_EQ(EOWNERDEAD, pthread_mutex_trylock((void *)answering.p));
	pthread_mutex_unlock((void *)answering.p);

	owner = start_mutex_owner(&self->r);
	set_timeout(LONG_TIMEOUT_MS);
	path_cut(1, BOTH_WAYS);
	start = now_ms();
	kill(owner, SIGKILL);
	EXPECT_EQ(128 + SIGKILL, wait_child(owner));
	EXPECT_LT(now_ms() - start, LONG_TIMEOUT_MS / 5);
}

/*
 * Cuts off the donor, and leaves a named region that has no users and a store to write. Returns the
 * time just before it began to close.
 */
static uint64_t leave_region_closing(const char *name, uint32_t timeout_ms)
{
	struct region r = named_open(name, NAMED_NEW, PAGE);
	pid_t writer = spawn(r.p[0] = 1; raise(SIGSTOP));
	uint64_t start;

	must(waitpid(writer, NULL, WUNTRACED) == writer);
	region_free(&r);
	set_timeout(timeout_ms);
	path_cut(1, BOTH_WAYS);
	start = now_ms();
	kill(writer, SIGKILL);
	must(wait_child(writer) == 128 + SIGKILL);
	return start;
}

TEST_F(silent, a_region_that_cannot_close_holds_up_no_other_user)
{
	int fd = device_open();
	uint64_t start;

	ASSERT_EQ(0, node_run(0, "ocmctl cap --runtime --user %d 4K", NOBODY));
	leave_region_closing("closing", LONG_TIMEOUT_MS);

	start = now_ms();
	EXPECT_EQ(EDQUOT, wait_child(spawn(become_user(NOBODY);
					   _exit(region_create(fd, MiB, 1, -1)))));
	EXPECT_NE(0, node_run(0, "ocmctl down 2>/dev/null"));
	EXPECT_LT(now_ms() - start, LONG_TIMEOUT_MS / 2);
	EXPECT_EQ(0, node_run(0, "ocmctl cap --runtime --user %d none", NOBODY));
}

TEST_F(silent, unloading_waits_for_a_closing_region_but_not_for_its_lease)
{
	uint64_t lease_ms = status_number(OCM_A_LEASE_MS), start;

	region_free(&self->r);
	start = leave_region_closing("unloading", TIMEOUT_MS);
	/* The kernel may drop the writer's mappings a little after its exit. */
	EXPECT_TRUE(eventually(!module_remove()));
	EXPECT_GE(now_ms() - start, TIMEOUT_MS * 9 / 10);
	EXPECT_LT(now_ms() - start, lease_ms / 2);
}

TEST_F(silent, waiters_can_be_killed_and_the_module_unloaded)
{
	struct region r = self->r, large = region_with(16 * MiB, 1, 1);
	pid_t waiters[7];
	uint64_t start;

	pattern_fill(r.p, 0, HALF, 2);
	set_timeout(LONG_TIMEOUT_MS);
	path_cut(1, FROM_DONOR);
	waiters[0] = spawn(try_load(r.p + HALF, NULL));
	waiters[1] = spawn(try_store(r.p + HALF, 0));
	waiters[2] = spawn(msync(r.p, LENGTH, MS_SYNC));
	waiters[3] = spawn(region_range(r.fd, OCM_IOC_EVICT, 0, LENGTH));
	waiters[4] = spawn(mlock(r.p + HALF + PAGE, PAGE));
	waiters[5] = spawn(cgroup_enter(&self->cg); pattern_fill(large.p, 0, large.length, 1));
	sleep_ms(scaled(500, 2000));
	/* It has to wait for the reads and writes above, unless it cancels them. */
	waiters[6] = spawn(region_range(r.fd, OCM_IOC_DISCARD, 0, LENGTH); pause());
	region_free(&r);
	region_free(&large);
	sleep_ms(200);

	/* The latest first, so that none is freed by the end of an earlier one. */
	start = now_ms();
	for (int i = ARRAY_SIZE(waiters) - 1; i >= 0; i--) {
		kill(waiters[i], SIGKILL);
		EXPECT_EQ(128 + SIGKILL, wait_child(waiters[i]))
			TH_LOG("waiter %d", i);
	}
	EXPECT_LT(now_ms() - start, LONG_TIMEOUT_MS / 10);
	EXPECT_EQ(0, module_remove());
	EXPECT_LT(now_ms() - start, LONG_TIMEOUT_MS / 2);
}

TEST_MAIN(require_donors(1); require_shaping(); pool_default())
