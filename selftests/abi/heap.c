// SPDX-License-Identifier: GPL-2.0-only
/* Groups, and the calls of a heap's control page, without the library of "ocmctl run". */
#include <pthread.h>
#include <sys/syscall.h>

#include "../lib/harness.h"

#define RW	(PROT_READ | PROT_WRITE)
#define SIZE	(4 * MiB)

static struct ocm_heap_call *control;

static int open_group(uint64_t limit)
{
	struct ocm_ioc_group args = { .size = sizeof(args), .key = getpid(), .limit = limit };
	int fd = device_open();

	must(!ioctl(fd, OCM_IOC_GROUP, &args));
	return fd;
}

static int attach(uint64_t limit)
{
	int fd = open_group(limit);

	control = mmap(NULL, PAGE, RW, MAP_SHARED, fd, 0);
	must(control != MAP_FAILED);
	return fd;
}

static int call(uint32_t op, const void *address, uint64_t length)
{
	control->op = op;
	control->addr = (uintptr_t)address;
	control->length = length;
	return errno_of(msync(control, PAGE, MS_SYNC));
}

static char *heap_memory(size_t size, unsigned int seed)
{
	char *p = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	control->prot = RW;
	must(p != MAP_FAILED && !call(OCM_HEAP_MAP, p, size));
	pattern_fill(p, 0, size, seed);
	return p;
}

static struct ocm_ioc_group_query totals(int fd)
{
	struct ocm_ioc_group_query query = { .size = sizeof(query) };

	must(!ioctl(fd, OCM_IOC_GROUP_QUERY, &query));
	return query;
}

FIXTURE(heap) {
};

FIXTURE_SETUP(heap)
{
}

FIXTURE_TEARDOWN_PARENT(heap)
{
	EXPECT_TRUE(pool_settles());
}

TEST_F(heap, a_file_has_one_group_and_a_process_one_heap)
{
	struct ocm_ioc_group args = { .size = sizeof(args), .copies = OCM_MAX_COPIES + 1 };
	int fd = open_group(0);

	EXPECT_EQ(EINVAL, errno_of(ioctl(device_open(), OCM_IOC_GROUP, &args)));
	args.copies = 0;
	EXPECT_EQ(EEXIST, errno_of(ioctl(fd, OCM_IOC_GROUP, &args)));
	EXPECT_EQ(EEXIST, errno_of(ioctl(region_new(PAGE).fd, OCM_IOC_GROUP, &args)));
	EXPECT_EQ(EEXIST, region_create(fd, PAGE, 0, -1));
	EXPECT_EQ(ENODATA, errno_of(fsync(fd)));
	EXPECT_EQ(EINVAL, mmap_errno(fd, 2 * PAGE, RW, MAP_SHARED, 0));
	EXPECT_EQ(EINVAL, mmap_errno(fd, PAGE, RW, MAP_SHARED, PAGE));
	EXPECT_EQ(EINVAL, mmap_errno(fd, PAGE, RW, MAP_PRIVATE, 0));
	attach(0);
	EXPECT_EQ(EEXIST, mmap_errno(fd, PAGE, RW, MAP_SHARED, 0));
}

TEST_F(heap, bad_calls_change_nothing)
{
	char *p;

	attach(0);
	p = heap_memory(SIZE, 1);
	EXPECT_EQ(EOPNOTSUPP, call(OCM_HEAP_FREEZE + 1, p, SIZE));
	for (uint32_t op = OCM_HEAP_FIND; op <= OCM_HEAP_FREEZE; op++) {
		EXPECT_EQ(EINVAL, call(op, p + 1, SIZE));
		EXPECT_EQ(EINVAL, call(op, p, SIZE - 1));
		EXPECT_EQ(ERANGE, call(op, p, -PAGE));
		control->flags = 1U << 31;
		EXPECT_EQ(EOPNOTSUPP, call(op, p, SIZE));
		control->flags = 0;
	}
	EXPECT_EQ(EINVAL, call(OCM_HEAP_FREEZE, p, SIZE + PAGE));
	EXPECT_EQ(EINVAL, call(OCM_HEAP_FREEZE, control, PAGE));
	control->prot = PROT_EXEC;
	EXPECT_EQ(EINVAL, call(OCM_HEAP_MAP, p, SIZE));
	EXPECT_EQ(0, call(OCM_HEAP_RELEASE, p, SIZE));
	EXPECT_TRUE(pattern_ok(p, 0, SIZE, 1));
}

TEST_F(heap, a_heap_that_fits_takes_nothing_from_donors_even_to_fork)
{
	int fd = attach(0);
	char *p = heap_memory(4 * SIZE, 1);
	pid_t child = spawn(must(pattern_ok(p, 0, 4 * SIZE, 1));
			    pattern_fill(p, 0, SIZE, 3));

	pattern_fill(p, 0, SIZE, 2);
	EXPECT_EQ(0, wait_child(child));
	EXPECT_EQ(0, totals(fd).out_peak_placed + totals(fd).out_written);

	/* The child's copy is as good as any other once it pages. */
	EXPECT_EQ(0, wait_child(spawn(must(!msync(p, 4 * SIZE, MS_SYNC) && !madvise(p, 4 * SIZE, MADV_PAGEOUT));
				      must(pattern_ok(p, 0, SIZE, 2) && pattern_ok(p, SIZE, 3 * SIZE, 1)))));
	EXPECT_EQ(4 * SIZE, totals(fd).out_written);
}

/* The child comes from a raw clone(), and forks again. */
TEST_F(heap, any_child_has_a_snapshot)
{
	pid_t child;
	int pipes[2];
	char *p;

	close(attach(0));
	p = heap_memory(SIZE, 1);
	ASSERT_EQ(0, msync(p, SIZE / 2, MS_SYNC));
	ASSERT_EQ(0, pipe(pipes));
	child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (!child) {
		must(!wait_child(spawn(pattern_fill(p, 0, SIZE, 3))));
		must(read(pipes[0], p, 1) == 1);
		_exit(*p != 'x' || !pattern_ok(p, PAGE, SIZE - PAGE, 1));
	}
	pattern_fill(p, 0, SIZE, 2);
	ASSERT_EQ(1, write(pipes[1], "x", 1));
	EXPECT_EQ(0, wait_child(child));
	EXPECT_TRUE(pattern_ok(p, 0, SIZE, 2));
}

TEST_F(heap, a_child_without_the_control_page_cannot_reach_its_parent)
{
	char *p;

	attach(0);
	p = heap_memory(SIZE, 1);
	ASSERT_EQ(0, madvise(control, PAGE, MADV_DONTFORK));
	EXPECT_EQ(0, wait_child(spawn(must(try_store(p, 0) == SIGBUS);
				      must(madvise(p, SIZE, MADV_REMOVE)))));
	ASSERT_EQ(0, munmap(control, PAGE));
	EXPECT_TRUE(pattern_ok(p, 0, SIZE, 1));
}

TEST_F(heap, a_group_keeps_its_processes_within_its_limit)
{
	struct cgroup cg = cgroup_new(NULL, 64 * SIZE);

	EXPECT_EQ(0, wait_child(spawn(
		cgroup_enter(&cg);
		attach(3 * SIZE);
		char *p = heap_memory(4 * SIZE, 1);
		pid_t child = spawn(must(pattern_ok(p, 0, 4 * SIZE, 1)));

		pattern_fill(p, 0, 4 * SIZE, 2);
		must(!wait_child(child) && pattern_ok(p, 0, 4 * SIZE, 2)))));
	EXPECT_LE(cgroup_get(&cg, "memory.peak", ""), 5 * SIZE);
	cgroup_remove(&cg);
}

TEST_F(heap, the_pages_of_unmapped_memory_go_without_a_write)
{
	struct ocm_ioc_group_query after;
	int fd = attach(0);
	char *p = heap_memory(SIZE, 1), *other = heap_memory(SIZE, 2);

	ASSERT_EQ(0, munmap(p, SIZE));
	ASSERT_EQ(0, call(OCM_HEAP_RELEASE, NULL, 0));
	EXPECT_TRUE(eventually(genl_number(genl_ask(OCM_CMD_REGION_GET, NLM_F_DUMP)->msgs,
					   OCM_A_RESIDENT) < 2 * SIZE));
	after = totals(fd);
	EXPECT_EQ(0, after.out_written);
	EXPECT_TRUE(pattern_ok(other, 0, SIZE, 2));
}

/* As it exits, the kernel loads from the mutex and then stores to it, in an extent that is shared. */
TEST_F(heap, a_child_can_exit_with_a_robust_mutex)
{
	pthread_mutexattr_t attr;
	pthread_mutex_t *mutex;

	attach(0);
	mutex = (void *)heap_memory(SIZE, 0);
	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	ASSERT_EQ(0, pthread_mutex_init(mutex, &attr));
	EXPECT_EQ(0, wait_child(spawn(
		must(!pthread_mutex_lock(mutex) && !msync(mutex, PAGE, MS_SYNC));
		pid_t self = getpid();

		if (!fork())
			_exit(!eventually(kill(self, 0))))));
}

#ifdef __x86_64__
static _Atomic pid_t copier;

/* Each time that the instruction is tried, it takes a read fault before its write fault. */
static void *copy_first_word(void *page)
{
	char *from = page, *to = from + 8;

	copier = gettid();
	__asm__ volatile("movsq" : "+S"(from), "+D"(to) : : "memory");
	return NULL;
}

TEST_F(heap, an_instruction_that_loads_and_stores_sleeps_while_its_page_is_frozen)
{
	pthread_t thread;
	char status[64];
	uint64_t *words;

	attach(0);
	words = (void *)heap_memory(SIZE, 1);
	ASSERT_EQ(0, call(OCM_HEAP_FREEZE, words, SIZE));
	ASSERT_EQ(0, pthread_create(&thread, NULL, copy_first_word, words));
	ASSERT_TRUE(eventually(copier));
	snprintf(status, sizeof(status), "/proc/self/task/%d/status", copier);
	EXPECT_TRUE(eventually(read_number(status, "voluntary_ctxt_switches") > 20));
	ASSERT_EQ(0, call(OCM_HEAP_FIND, words, SIZE));
	ASSERT_EQ(0, pthread_join(thread, NULL));
	EXPECT_EQ(pattern_word(0, 1), words[1]);
}
#endif

TEST_F(heap, locked_memory_may_exceed_the_limit)
{
	char *locked, *other;

	attach(SIZE);
	locked = heap_memory(2 * SIZE, 1);
	ASSERT_EQ(0, mlock(locked, 2 * SIZE));
	other = heap_memory(SIZE, 2);
	EXPECT_TRUE(pattern_ok(locked, 0, 2 * SIZE, 1) && pattern_ok(other, 0, SIZE, 2));
}

TEST_MAIN(pool_default())
