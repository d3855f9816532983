// SPDX-License-Identifier: GPL-2.0-only
/*
 * Preloaded by replay. Serves large allocations from an arena in which only the pages that
 * faulted last are accessible, and reports each fault. A touch that is missed is thus of a page
 * that any policy would have kept.
 */
#include <dlfcn.h>
#include <err.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../preload/contract.h"
#include "trace.h"

#define PAGE_BYTES	4096L
#define HUGE_BYTES	(HUGE_PAGES * PAGE_BYTES)
#define ARENA_BYTES	(TRACE_MAX_PAGES * PAGE_BYTES)
#define SLOTS		(TRACE_MAX_PAGES / HUGE_PAGES)
#define WINDOW_PAGES	128
#define BUFFERED	4096

#define NEXT(name)	((typeof(&(name)))dlsym(RTLD_NEXT, #name))

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nr, size_t size);
void *__libc_realloc(void *old, size_t size);
void __libc_free(void *block);

static char *arena;
static size_t sizes[SLOTS];	/* of the allocation that starts at each huge folio */
static char *window[WINDOW_PAGES];
static struct trace_event events[BUFFERED];
static unsigned int nr_faults, nr_events;
static pid_t recorded;

static bool in_arena(const void *address)
{
	return arena && (size_t)((const char *)address - arena) < ARENA_BYTES;
}

static size_t *size_of(const void *block)
{
	return &sizes[((const char *)block - arena) / HUGE_BYTES];
}

__attribute__((destructor)) static void flush_events(void)
{
	long bytes = nr_events * sizeof(*events);

	if (getpid() == recorded && syscall(SYS_write, TRACE_FD, events, bytes) != bytes)
		err(1, "replay: writing the trace");
	nr_events = 0;
}

static void report(const char *address, long freed)
{
	events[nr_events++] = (struct trace_event){ (address - arena) / PAGE_BYTES, freed };
	if (nr_events == BUFFERED)
		flush_events();
}

static void on_fault(int number, siginfo_t *info, __attribute__((unused)) void *context)
{
	char **slot = &window[nr_faults++ % WINDOW_PAGES], *page = info->si_addr;

	if (!in_arena(page)) {
		signal(number, SIG_DFL);
		raise(number);
		return;
	}
	page -= (page - arena) % PAGE_BYTES;
	if ((*slot && mprotect(*slot, PAGE_BYTES, PROT_NONE)) ||
	    mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE))
		err(1, "replay: mprotect");
	*slot = page;
	report(page, 0);
}

__attribute__((constructor)) static void start_recording(void)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };

	if (getpagesize() != PAGE_BYTES)
		errx(1, "replay: recording needs pages of 4 KiB");
	unsetenv("LD_PRELOAD");
	recorded = getpid();
	arena = mmap(NULL, ARENA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
		     -1, 0);
	if (arena == MAP_FAILED || sigaction(SIGSEGV, &action, NULL))
		err(1, "replay: making the arena");
}

/* First fit. The memory is zeros. */
static void *arena_alloc(size_t size)
{
	for (size_t first = 0, slot = 0; slot < SLOTS;) {
		if (sizes[slot]) {
			slot += howmany(sizes[slot], HUGE_BYTES);
			first = slot;
		} else if ((++slot - first) * HUGE_BYTES >= size) {
			sizes[first] = size;
			return arena + first * HUGE_BYTES;
		}
	}
	errx(1, "replay: the program needs more than %ld GiB", ARENA_BYTES >> 30);
}

static bool is_large(size_t size)
{
	return arena && size >= RUN_DEFAULT_THRESHOLD;
}

void *malloc(size_t size)
{
	return is_large(size) ? arena_alloc(size) : __libc_malloc(size);
}

void *calloc(size_t nr, size_t size)
{
	size_t bytes;

	if (!__builtin_mul_overflow(nr, size, &bytes) && is_large(bytes))
		return arena_alloc(bytes);
	return __libc_calloc(nr, size);
}

void free(void *block)
{
	size_t bytes;

	if (!in_arena(block)) {
		__libc_free(block);
		return;
	}
	bytes = roundup(*size_of(block), HUGE_BYTES);
	*size_of(block) = 0;
	if (madvise(block, bytes, MADV_DONTNEED) || mprotect(block, bytes, PROT_NONE))
		err(1, "replay: freeing");
	report(block, bytes / PAGE_BYTES);
}

size_t malloc_usable_size(void *block)
{
	static size_t (*next)(void *block);

	if (!next)
		next = NEXT(malloc_usable_size);
	return in_arena(block) ? *size_of(block) : next(block);
}

void *realloc(void *old, size_t size)
{
	void *block;

	if (!in_arena(old) && !is_large(size))
		return __libc_realloc(old, size);
	block = malloc(size);
	if (block && old) {
		memcpy(block, old, MIN(size, malloc_usable_size(old)));
		free(old);
	}
	return block;
}

int pthread_create(__attribute__((unused)) pthread_t *thread,
		   __attribute__((unused)) const pthread_attr_t *attr,
		   __attribute__((unused)) void *(*start)(void *),
		   __attribute__((unused)) void *arg)
{
	errx(1, "replay: the program must have only one thread");
}

/* A system call fails on a page that is not accessible, so I/O goes through a copy. */

static void *bounce_in(void *buffer, size_t size)
{
	void *copy = in_arena(buffer) ? __libc_malloc(size) : buffer;

	if (copy != buffer && !copy)
		err(1, "replay: malloc");
	return copy;
}

static void *bounce_out(const void *buffer, size_t size)
{
	void *copy = bounce_in((void *)buffer, size);

	return copy == buffer ? copy : memcpy(copy, buffer, size);
}

static void bounce_end(const void *buffer, void *copy, ssize_t received)
{
	if (copy == buffer)
		return;
	memcpy((void *)buffer, copy, MAX(received, 0));
	__libc_free(copy);
}

ssize_t read(int fd, void *buffer, size_t size)
{
	void *copy = bounce_in(buffer, size);
	ssize_t done = syscall(SYS_read, fd, copy, size);

	bounce_end(buffer, copy, done);
	return done;
}

ssize_t write(int fd, const void *buffer, size_t size)
{
	void *copy = bounce_out(buffer, size);
	ssize_t done = syscall(SYS_write, fd, copy, size);

	bounce_end(buffer, copy, 0);
	return done;
}

size_t fread(void *buffer, size_t size, size_t nr, FILE *file)
{
	void *copy = bounce_in(buffer, size * nr);
	size_t done = NEXT(fread)(copy, size, nr, file);

	bounce_end(buffer, copy, size * done);
	return done;
}

size_t fwrite(const void *buffer, size_t size, size_t nr, FILE *file)
{
	void *copy = bounce_out(buffer, size * nr);
	size_t done = NEXT(fwrite)(copy, size, nr, file);

	bounce_end(buffer, copy, 0);
	return done;
}

size_t (fread_unlocked)(void *buffer, size_t size, size_t nr, FILE *file)
{
	return fread(buffer, size, nr, file);
}

size_t (fwrite_unlocked)(const void *buffer, size_t size, size_t nr, FILE *file)
{
	return fwrite(buffer, size, nr, file);
}
