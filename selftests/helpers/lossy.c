// SPDX-License-Identifier: GPL-2.0-only
/*
 * A library to preload, which makes the module seem to have the faults that LOSSY lists:
 *
 *   stores   an eviction loses the second page of the region's third 64 KiB
 *   writes   the 41st write completes, and never arrives
 *   atomics  the 41st atomic operation does the same
 *   sigbus   a flush raises SIGBUS, and the kernel logs a warning
 *   hang     an eviction says "hangs" on stderr, and never returns
 */
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/oncilla.h>

#define VICTIM	41

static bool has_fault(const char *name)
{
	return strstr(getenv("LOSSY") ?: "", name);
}

static void before_eviction(int fd)
{
	struct ocm_ioc_range page = {
		.size = sizeof(page),
		.offset = (128 << 10) + getpagesize(),
		.length = getpagesize(),
	};

	if (has_fault("stores"))
		syscall(SYS_ioctl, fd, OCM_IOC_DISCARD, &page);
	while (has_fault("hang")) {
		fputs("hangs\n", stderr);
		pause();
	}
}

static void fail_loudly(void)
{
	dprintf(open("/dev/kmsg", O_WRONLY), "<4>oncilla: a test's own message\n");
	raise(SIGBUS);
}

int ioctl(int fd, unsigned long request, ...)
{
	static unsigned int counts[2];
	void *argument;
	va_list args;

	va_start(args, request);
	argument = va_arg(args, void *);
	va_end(args);

	if (request == OCM_IOC_EVICT)
		before_eviction(fd);
	if (request == OCM_IOC_FLUSH && has_fault("sigbus"))
		fail_loudly();
	if (((request == OCM_IOC_TRANSFER && has_fault("writes")) ||
	     (request == OCM_IOC_ATOMIC && has_fault("atomics"))) &&
	    __atomic_add_fetch(&counts[request == OCM_IOC_ATOMIC], 1, __ATOMIC_RELAXED) == VICTIM)
		return 0;
	return syscall(SYS_ioctl, fd, request, argument);
}
