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
	char *block = filled(SIZE, 1);
	uint64_t id = region_at(block);

	free(block);
	EXPECT_EQ(0, wait_child(spawn(must(!own_counter(OCM_A_ID));
				      block = filled(SIZE, 2);
				      must(is_remote(block) && region_at(block) != id))));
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
	char *frame = __builtin_frame_address(0);
	struct ocm_ioc_pin pin = { .addr = (uintptr_t)frame - 4 * PAGE, .length = 4 * PAGE };

	fork_here(&coroutine_result);
	/* It fails, but only once the very pages that it runs on have moved to local memory. */
	must(is_remote(frame) && ioctl(-1, OCM_IOC_PIN, &pin) && !is_remote(frame - 1));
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

TEST(a_child_of_raw_clone_has_its_own_blocks)
{
	char *block = filled(SIZE, 1);
	pid_t child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (!child) {
		must(pattern_ok(block, 0, SIZE, 1));
		pattern_fill(block, 0, SIZE, 2);
		free(block);
		_exit(!is_remote(filled(SIZE, 2)));
	}
	EXPECT_EQ(0, wait_child(child));
	EXPECT_TRUE(pattern_ok(block, 0, SIZE, 1));
}

TEST(fork_fails_when_the_child_could_not_map_its_snapshot)
{
	char *block = filled(SIZE, 1);
	struct rlimit limit, none;

	ASSERT_EQ(0, getrlimit(RLIMIT_AS, &limit));
	none = (struct rlimit){ 0, limit.rlim_max };
	ASSERT_EQ(0, setrlimit(RLIMIT_AS, &none));
	EXPECT_EQ(ENOMEM, errno_of(fork()));
	EXPECT_EQ(ECHILD, errno_of(wait(NULL)));
	ASSERT_EQ(0, setrlimit(RLIMIT_AS, &limit));
	EXPECT_TRUE(forks_apart(block, SIZE));
}

TEST(a_daemon_needs_no_descriptor_no_root_and_no_device)
{
	char *block = filled(SIZE, 1);
	struct rlimit none = {};

	ASSERT_EQ(0, syscall(SYS_close_range, 3, ~0U, 0));
	become_user(NOBODY);
	EXPECT_TRUE(forks_apart(block, SIZE));

	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &none));
	block = realloc(block, 4 * SIZE);
	EXPECT_EQ(0, wait_child(spawn(must(pattern_ok(block, 0, SIZE, 2));
				      pattern_fill(block, 0, SIZE, 3))));
	EXPECT_TRUE(pattern_ok(block, 0, SIZE, 2));
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

TEST_MAIN(preload(argv, THRESHOLD_OPTION, NULL))
