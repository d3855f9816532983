// SPDX-License-Identifier: GPL-2.0-only
/*
 * tenant [OPTION...] KIB: a program for the monitors to find. It fills a region
 * of that size, prints its pid, and keeps the region until it is killed.
 *
 *   -b        keep reading it from the donors
 *   -c        have a child that keeps only the mapping
 *   -d        leave all this to an orphaned child, and return
 *   -k RANK   keep it on this donor
 *   -n NAME   open or create this named region; -p makes it persistent
 *   -r COUNT  have this many regions
 *   -u UID    become this user
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "../lib/pattern.h"
#include "../lib/region.h"

static struct region open_named(int fd, const char *name, size_t length, bool persistent)
{
	struct ocm_ioc_open args = {
		.size = sizeof(args),
		.flags = OCM_OPEN_WRITE | OCM_OPEN_CREATE | (persistent ? OCM_OPEN_PERSISTENT : 0),
		.name = (uintptr_t)name,
		.name_length = strlen(name),
		.mode = 0600,
		.length = length,
	};

	must(!ioctl(fd, OCM_IOC_OPEN, &args));
	return region_map(fd, length);
}

static pid_t fork_quietly(void)
{
	pid_t pid = fork();

	must(pid >= 0);
	for (int fd = STDIN_FILENO; !pid && fd <= STDERR_FILENO; fd++)
		must(dup2(open("/dev/null", O_RDWR), fd) == fd);
	return pid;
}

static void keep_reading(const struct region *r)
{
	for (;;) {
		must(!madvise(r->p, r->length, MADV_PAGEOUT));
		for (size_t at = 0; at < r->length; at += PAGE)
			must(!try_load(r->p + at, NULL));
		sleep_ms(100);
	}
}

int main(int argc, char **argv)
{
	bool busy = false, child = false, detach = false, persistent = false;
	unsigned long count = 1, uid = 0;
	const char *name = NULL;
	struct region r;
	size_t length;
	int option, fd, rank = -1;
	pid_t pid;

	while ((option = getopt(argc, argv, "bcdk:n:pr:u:")) != -1) {
		busy |= option == 'b';
		child |= option == 'c';
		detach |= option == 'd';
		persistent |= option == 'p';
		rank = option == 'k' ? (int)strtol(optarg, NULL, 0) : rank;
		name = option == 'n' ? optarg : name;
		count = option == 'r' ? strtoul(optarg, NULL, 0) : count;
		uid = option == 'u' ? strtoul(optarg, NULL, 0) : uid;
	}
	if (optind != argc - 1)
		die("usage: tenant [OPTION...] KIB");
	length = strtoul(argv[optind], NULL, 0) * KiB;

	while (--count)
		must(!region_create(device_open(), length, 1, -1));
	fd = device_open();
	if (uid)
		become_user(uid);
	if (name) {
		r = open_named(fd, name, length, persistent);
	} else {
		must(!region_create(fd, length, 1, rank));
		r = region_map(fd, length);
		pattern_fill(r.p, 0, length, 1);
		region_evict(&r);
	}

	pid = detach ? fork_quietly() : getpid();
	if (pid)
		dprintf(STDOUT_FILENO, "%d\n", pid);
	if (pid && detach)
		return 0;
	if (child && !fork_quietly())
		close(fd);
	else if (busy)
		keep_reading(&r);
	for (;;)
		pause();
}
