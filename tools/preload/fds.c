// SPDX-License-Identifier: GPL-2.0-only
/*
 * Protects the library's descriptors from the program. Daemons close every descriptor,
 * and shells dup2() onto any number. close() of one of ours fails with EBADF, as if it
 * were not open, and dup2() onto one first moves it to another number.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fds.h"
#include "next.h"

/* Above the numbers that programs choose, but low enough to keep the descriptor table small. */
#define HIGH_FD	700

/*
 * Our files are tagged with F_SETSIG, to tell them from files that later reuse their
 * numbers. Without O_ASYNC the signal is never sent.
 */
#define MARK(which)	(SIGRTMAX - (int)(which))

static int kept[KEPT_COUNT] = { [0 ... KEPT_COUNT - 1] = -1 };

void fds_close(int fd)
{
	if (fd >= 0)
		syscall(SYS_close, fd);
}

int fds_peek(enum kept which)
{
	return READ_ONCE(kept[which]);
}

int fds_get(enum kept which)
{
	int fd = fds_peek(which), saved = errno;

	if (fd >= 0 && fcntl(fd, F_GETSIG) != MARK(which))
		fd = -1;
	errno = saved;
	return fd;
}

int fds_take(enum kept which)
{
	int fd = fds_get(which);

	WRITE_ONCE(kept[which], -1);
	return fd;
}

static int duplicate_high(int fd)
{
	struct rlimit limit = {};
	int high;

	getrlimit(RLIMIT_NOFILE, &limit);
	high = fcntl(fd, F_DUPFD_CLOEXEC, (int)min_size(HIGH_FD, limit.rlim_cur * 3 / 4));
	return high >= 0 ? high : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

void fds_keep(enum kept which, int fd)
{
	int high;

	fds_close(fds_take(which));
	if (fd < 0)
		return;
	high = duplicate_high(fd);
	if (high >= 0) {
		fds_close(fd);
		fd = high;
	}
	fcntl(fd, F_SETSIG, MARK(which));
	WRITE_ONCE(kept[which], fd);
}

/* Which of ours has the lowest number in the range, or KEPT_COUNT. */
static enum kept lowest_in(unsigned int first, unsigned int last)
{
	enum kept found = KEPT_COUNT;

	for (enum kept which = 0; which < KEPT_COUNT; which++) {
		int fd = fds_peek(which);

		if (fd >= 0 && (unsigned int)fd >= first && (unsigned int)fd <= last &&
		    fds_get(which) == fd) {
			found = which;
			last = fd;
		}
	}
	return found;
}

static void vacate_fd(int fd)
{
	enum kept which;

	if (lowest_in(fd, fd) == KEPT_COUNT || !process_is_owner() || !process_lock())
		return;
	which = lowest_in(fd, fd);
	if (which != KEPT_COUNT) {
		WRITE_ONCE(kept[which], duplicate_high(fd));
		fds_close(fd);
	}
	process_unlock();
}

EXPORT int close(int fd)
{
	if (lowest_in(fd, fd) == KEPT_COUNT)
		return NEXT(close)(fd);
	errno = EBADF;
	return -1;
}

EXPORT int close_range(unsigned int first, unsigned int last, int flags)
{
	enum kept which;

	while ((which = lowest_in(first, last)) != KEPT_COUNT) {
		unsigned int ours = fds_peek(which);

		if (ours > first && NEXT(close_range)(first, ours - 1, flags))
			return -1;
		if (ours >= last)
			return 0;
		first = ours + 1;
	}
	return NEXT(close_range)(first, last, flags);
}

EXPORT void closefrom(int first)
{
	if (first < 0)
		first = 0;
	if (!close_range(first, ~0U, 0))
		return;
	/* A container's seccomp filter may forbid close_range(). */
	while (lowest_in(first, ~0U) != KEPT_COUNT)
		close(first++);
	NEXT(closefrom)(first);
}

EXPORT int dup3(int from, int to, int flags)
{
	vacate_fd(to);
	return NEXT(dup3)(from, to, flags);
}

EXPORT int dup2(int from, int to)
{
	vacate_fd(to);
	return NEXT(dup2)(from, to);
}
