/* SPDX-License-Identifier: GPL-2.0-only */
/* What the tests of the file system share. They work in the mount, and so do their agents. */
#ifndef SELFTESTS_MOUNT_H
#define SELFTESTS_MOUNT_H

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "../lib/donors.h"
#include "../lib/harness.h"
#include "../lib/named.h"

#define POOL	"/run/oncilla-test.pool"
#define NEW	(O_RDWR | O_CREAT | O_TRUNC)

static inline void enter_mount(const char *options)
{
	must(!mkdir(POOL, 0755) || errno == EEXIST);
	must(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	must(!mount("none", POOL, "oncilla", 0, options) && !chdir(POOL));
}

/* Writes the pattern @seed to a range. Returns 0 or an errno. */
static inline int write_pattern(int fd, size_t offset, size_t length, unsigned int seed)
{
	static char chunk[100 * 1000];
	size_t end = offset + length;

	while (offset < end) {
		size_t count = end - offset < sizeof(chunk) ? end - offset : sizeof(chunk);
		ssize_t done;

		pattern_fill(chunk - offset, offset, count, seed);
		done = pwrite(fd, chunk, count, (off_t)offset);
		if (done < 0)
			return errno;
		offset += done;
	}
	return 0;
}

static inline bool reads_pattern(int fd, size_t offset, size_t length, unsigned int seed)
{
	static char chunk[100 * 1000];

	for (size_t end = offset + length, count; offset < end; offset += count) {
		count = end - offset < sizeof(chunk) ? end - offset : sizeof(chunk);
		if (pread(fd, chunk, count, (off_t)offset) != (ssize_t)count ||
		    !pattern_ok(chunk - offset, offset, count, seed))
			return false;
	}
	return true;
}

static inline void make_file(const char *name, size_t length, unsigned int seed)
{
	int fd = open(name, NEW, 0644);

	must(fd >= 0 && !write_pattern(fd, 0, length, seed) && !close(fd));
}

/* Its size, or minus the errno. */
static inline off_t size_of(const char *name)
{
	struct stat status;

	return stat(name, &status) ? -errno : status.st_size;
}

static inline bool file_holds(const char *name, size_t length, unsigned int seed)
{
	int fd = open(name, O_RDONLY);
	bool good = fd >= 0 && lseek(fd, 0, SEEK_END) == (off_t)length &&
		    reads_pattern(fd, 0, length, seed);

	close(fd);
	return good;
}

#endif
