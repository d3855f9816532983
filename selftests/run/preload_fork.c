// SPDX-License-Identifier: GPL-2.0-only
/* Processes and descriptors under "ocmctl run". */
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "preload.h"

#define SIZE	(512 * KiB)

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): each case is a process, and its end frees all */
static void step(int fd)
{
	must(write(fd, "", 1) == 1);
}

static void await(int fd)
{
	char byte;

	must(read(fd, &byte, 1) == 1);
}

/* @block holds the seed 1, and is left with 2. */
static bool forks_apart(char *block, size_t size)
{
	int stored[2];
	pid_t child;

	must(!pipe(stored));
	child = spawn(await(stored[0]);
		      must(pattern_ok(block, 0, size, 1));
		      pattern_fill(block, 0, size, 3);
		      must(!wait_child(spawn(must(pattern_ok(block, 0, size, 3));
					     pattern_fill(block, 0, size, 4))));
		      must(pattern_ok(block, 0, size, 3));
		      free(block);
		      must(is_remote(filled(size, 5))));
	pattern_fill(block, 0, size, 2);
	step(stored[1]);
	return !wait_child(child) && pattern_ok(block, 0, size, 2);
}

TEST(three_generations_see_only_their_own_stores)
{
	EXPECT_TRUE(forks_apart(filled(SIZE, 1), SIZE));
}

TEST(a_moved_block_forks)
{
	char *block = filled(SIZE, 1), *after = filled(SIZE, 6), *moved = realloc(block, 2 * SIZE);

	EXPECT_NE(block, moved);
	pattern_fill(moved, SIZE, SIZE, 1);
	EXPECT_TRUE(forks_apart(moved, 2 * SIZE));
	EXPECT_TRUE(pattern_ok(after, 0, SIZE, 6));
}

TEST(a_daemon_keeps_the_blocks_of_its_parent)
{
	int gone[2], done[2];

	ASSERT_EQ(0, pipe(gone) || pipe(done));
	EXPECT_EQ(0, wait_child(spawn(
		char *block = filled(SIZE, 1);

		/* daemon() does not call fork() by that name. */
		must(!daemon(1, 1));
		await(gone[0]);
		must(pattern_ok(block, 0, SIZE, 1) && is_remote(block));
		step(done[1]))));
	close(done[1]);
	step(gone[1]);
	await(done[0]);
}

TEST(a_child_without_blocks_gets_a_region_of_its_own)
{
	uint64_t id;

	free(filled(SIZE, 1));
	id = own_counters().out_id;
	EXPECT_EQ(0, wait_child(spawn(must(is_remote(filled(SIZE, 2)));
				      must(own_counters().out_id != id))));
	EXPECT_TRUE(pattern_ok(calloc(1, SIZE), 0, SIZE, 0));
}

TEST(protection_is_inherited)
{
	char *block = filled(SIZE, 1);

	ASSERT_EQ(0, mprotect(block + PAGE, PAGE, PROT_READ));
	EXPECT_EQ(0, wait_child(spawn(must(pattern_ok(block, 0, SIZE, 1));
				      must(try_store(block + PAGE, 0) == SIGSEGV);
				      must(!try_store(block, 0) && !try_store(block + 2 * PAGE, 0)))));
}

static char *handled;

static void store_before_fork(void)
{
	if (handled)
		pattern_fill(handled, 0, SIZE, 2);
	free(malloc(handled ? SIZE : 1));
}

static void check_in_child(void)
{
	must(!handled || pattern_ok(handled, 0, SIZE, 2));
}

/* This runs before any library's constructor. */
static void register_early(void)
{
	pthread_atfork(store_before_fork, NULL, check_in_child);
}

__attribute__((section(".preinit_array"), used)) static void (*early)(void) = register_early;

TEST(the_earliest_fork_handlers_can_use_blocks)
{
	handled = filled(SIZE, 1);
	EXPECT_EQ(0, wait_child(spawn(must(is_remote(handled)))));
}

static void *fork_here(void *result)
{
	*(bool *)result = forks_apart(filled(SIZE, 1), SIZE);
	return NULL;
}

static bool coroutine_result;

static void coroutine(void)
{
	fork_here(&coroutine_result);
}

TEST(a_stack_in_a_block_survives_fork)
{
	ucontext_t caller, callee;
	bool result = false;
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	ASSERT_EQ(0, pthread_attr_setstack(&attr, malloc(SIZE), SIZE));
	ASSERT_EQ(0, pthread_create(&thread, &attr, fork_here, &result));
	ASSERT_EQ(0, pthread_join(thread, NULL));
	EXPECT_TRUE(result);

	ASSERT_EQ(0, getcontext(&callee));
	callee.uc_stack = (stack_t){ .ss_sp = malloc(SIZE), .ss_size = SIZE };
	callee.uc_link = &caller;
	makecontext(&callee, coroutine, 0);
	ASSERT_EQ(0, swapcontext(&caller, &callee));
	EXPECT_TRUE(coroutine_result);
}

TEST(a_child_of_raw_clone_cannot_harm_its_parent)
{
	char *block = filled(SIZE, 1);
	pid_t child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (!child) {
		must(try_store(block, 0) == SIGSEGV);
		free(block);
		_exit(is_remote(filled(SIZE, 2)));
	}
	EXPECT_EQ(0, wait_child(child));
	EXPECT_TRUE(pattern_ok(block, 0, SIZE, 1));
}

TEST(fork_fails_when_there_can_be_no_snapshot)
{
	char *block = filled(SIZE, 1);
	struct rlimit limit, none;

	ASSERT_EQ(0, getrlimit(RLIMIT_NOFILE, &limit));
	none = (struct rlimit){ 0, limit.rlim_max };
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &none));
	EXPECT_EQ(ENOMEM, errno_of(fork()));
	EXPECT_EQ(ECHILD, errno_of(wait(NULL)));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &limit));
	EXPECT_TRUE(forks_apart(block, SIZE));
}

/* The child shares our memory, but not our descriptors. */
static __attribute__((noinline)) int dup2_after_vfork(int fd)
{
	pid_t child = vfork(); /* NOLINT(*vfork,cert-pos33-c) */

	if (!child)
		_exit(dup2(STDERR_FILENO, fd) != fd); /* NOLINT(clang-analyzer-unix.Vfork) */
	return wait_child(child);
}

TEST(the_region_outlasts_a_sweep_of_descriptors)
{
	char *block = filled(SIZE, 1);
	struct ocm_ioc_query query;
	int fd = own_region(&query);

	ASSERT_EQ(1000, dup2(STDERR_FILENO, 1000));
	EXPECT_EQ(EBADF, errno_of(close(fd)));
	EXPECT_EQ(0, close_range(3, ~0U, 0));
	EXPECT_EQ(EBADF, errno_of(fcntl(1000, F_GETFD)));
	closefrom(3);
	EXPECT_EQ(fd, own_region(&query));

	EXPECT_EQ(0, dup2_after_vfork(fd));
	EXPECT_EQ(fd, dup2(STDERR_FILENO, fd));
	EXPECT_EQ(0, close(fd));
	EXPECT_TRUE(is_remote(filled(SIZE, 2)));
	EXPECT_TRUE(forks_apart(block, SIZE));
}

TEST(blocks_stay_right_after_a_raw_close)
{
	char *block = filled(SIZE, 1), *other = filled(SIZE, 2);
	struct ocm_ioc_query query;
	int fd = own_region(&query);

	ASSERT_EQ(fd, syscall(SYS_dup3, STDERR_FILENO, fd, 0));
	free(other);
	other = calloc(1, SIZE);
	EXPECT_TRUE(!is_remote(other) && pattern_ok(other, 0, SIZE, 0));
	EXPECT_EQ(ENOMEM, errno_of(fork()));
	EXPECT_TRUE(pattern_ok(realloc(block, 2 * SIZE), 0, SIZE, 1));
	EXPECT_EQ(0, close(fd));
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

TEST_MAIN(preload(argv, false))
