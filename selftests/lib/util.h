/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Small helpers for every C test. Those that return no error call die() instead, which
 * fails the test case.
 */
#ifndef SELFTESTS_UTIL_H
#define SELFTESTS_UTIL_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <unistd.h>

#define KiB	((size_t)1 << 10)
#define MiB	((size_t)1 << 20)
#define PAGE	((size_t)getpagesize())
#define NOBODY	65534

#define PRINTF(n) __attribute__((format(printf, n, (n) + 1)))

_Noreturn PRINTF(1) void die(const char *fmt, ...);

#define must(cond) do {							\
	if (!(cond))							\
		die("%s:%d: %s (errno: %m)", __FILE__, __LINE__, #cond);\
} while (0)

/* The errno of a call that returns -1 on failure, or 0 if it succeeds. */
#define errno_of(call)	((long)(call) == -1 ? errno : 0)

/* @small on a slow kernel, where OCM_TEST_SMALL is set. */
size_t scaled(size_t normal, size_t small);

/* Whether OCM_TEST_SOAK asks for long runs. */
bool soaking(void);

uint64_t now_ms(void);
void sleep_ms(unsigned int ms);

/* Whether @cond comes true before a generous deadline. */
#define eventually(cond) ({						\
	uint64_t deadline_ = now_ms() + scaled(20000, 60000);		\
	bool true_;							\
									\
	while (!(true_ = (cond)) && now_ms() < deadline_)		\
		sleep_ms(10);						\
	true_;								\
})

/* OCM_TEST_SEED, or a fixed one. It is printed. */
uint64_t test_seed(void);
uint64_t random_next(uint64_t *state);
uint64_t random_below(uint64_t *state, uint64_t end);

/* Returns 0 or an errno. */
PRINTF(2) int write_file(const char *path, const char *fmt, ...);
/* The number after @key at the start of a line; "" gives the first. */
uint64_t read_number(const char *path, const char *key);

/* Runs the statements in a child, which exits with 0 after them. */
#define spawn(...) ({							\
	pid_t pid_ = fork_child();					\
									\
	if (!pid_) {							\
		__VA_ARGS__;						\
		_exit(0);						\
	}								\
	pid_;								\
})

/* A child that dies with its parent. */
pid_t fork_child(void);
/* Its exit status, or 128 plus the signal that killed it. */
int wait_child(pid_t pid);
/* Gives up root, and with it all capabilities. */
void become_user(uid_t uid);
/* Zeroed memory that children share. */
void *shared_memory(size_t size);
/* Returns 0 or an errno, and leaves nothing mapped. */
int mmap_errno(int fd, size_t length, int prot, int flags, off_t offset);

/* The signal, SIGBUS or SIGSEGV, that the access raised, or 0. */
int try_load(const void *addr, uint64_t *value);
int try_store(void *addr, uint64_t value);

#endif
