// SPDX-License-Identifier: GPL-2.0-only
/*
 * A library to preload, which makes the module seem faulty:
 *
 * - an eviction loses the region's second page;
 * - a process's 21st transfer, and its 21st atomic operation, succeed but have no effect;
 * - creating a region of more than 4 MiB logs a warning and raises SIGBUS.
 *
 * With LOSSY_HANGS in the environment, an eviction says "hangs" and never returns.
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

#define VICTIM	21

static void before_eviction(int fd)
{
	struct ocm_ioc_range page = {
		.size = sizeof(page),
		.offset = getpagesize(),
		.length = getpagesize(),
	};

	while (getenv("LOSSY_HANGS")) {
		fputs("hangs\n", stderr);
		pause();
	}
	syscall(SYS_ioctl, fd, OCM_IOC_DISCARD, &page);
}

static void before_creation(const struct ocm_ioc_create *create)
{
	static const char warning[] = "<4>oncilla: a test's own message\n";

	if (create->length > 4 << 20 && write(open("/dev/kmsg", O_WRONLY), warning, strlen(warning)) > 0)
		raise(SIGBUS);
}

static bool is_dropped(unsigned long request)
{
	static unsigned int transfers, atomics;
	unsigned int *count = request == OCM_IOC_TRANSFER ? &transfers :
			      request == OCM_IOC_ATOMIC ? &atomics : NULL;

	return count && __atomic_add_fetch(count, 1, __ATOMIC_RELAXED) == VICTIM;
}

int ioctl(int fd, unsigned long request, ...)
{
	void *argument;
	va_list args;

	va_start(args, request);
	argument = va_arg(args, void *);
	va_end(args);

	if (request == OCM_IOC_EVICT)
		before_eviction(fd);
	if (request == OCM_IOC_CREATE)
		before_creation(argument);
	return is_dropped(request) ? 0 : syscall(SYS_ioctl, fd, request, argument);
}
