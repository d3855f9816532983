// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl get: copies a named region to a file, which is replaced atomically once complete. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../command.h"
#include "../lib/progress.h"
#include "named.h"

struct get {
	const char *name;
	char *shown_name, *shown_file;
	struct progress progress;

	int fd;
	char *target;		/* the file to replace; NULL if @fd is written directly */
	char *partial;		/* the temporary file, in @target's directory */
	bool partial_exists;	/* false while @fd is an unnamed O_TMPFILE */
};

static __attribute__((noreturn)) void refuse(struct get *get, const char *why)
{
	if (get->partial_exists)
		unlink(get->partial);
	progress_end(&get->progress);
	die("cannot get %s into %s: %s", get->shown_name, get->shown_file, why);
}

static void check(struct get *get, bool succeeded)
{
	if (!succeeded)
		refuse(get, strerror(errno));
}

/* An O_TMPFILE goes away even if we are killed. NFS lacks it, so fall back to a named file. */
static void open_partial(struct get *get, mode_t mode)
{
	char *copy = xstrdup(get->target);
	const char *directory = dirname(copy);
	unsigned long long unique;

	check(get, getrandom(&unique, sizeof(unique), 0) == sizeof(unique));
	get->partial = xasprintf("%s/.ocmctl-%016llx.partial", directory, unique);
	get->fd = -1;
	if (!access("/proc/self/fd", X_OK))
		get->fd = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	if (get->fd < 0) {
		get->fd = open(get->partial, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
		get->partial_exists = get->fd >= 0;
	}
	check(get, get->fd >= 0);
	free(copy);
}

/* True for /dev/stdout when the shell has redirected standard output to a file. */
static bool is_standard_output(const char *path, const struct stat *file)
{
	struct stat link, out;

	return !lstat(path, &link) && S_ISLNK(link.st_mode) && !fstat(STDOUT_FILENO, &out) &&
	       out.st_dev == file->st_dev && out.st_ino == file->st_ino;
}

static void open_replacement(struct get *get, const char *path, const struct stat *old)
{
	mode_t mode = old->st_mode & 0777;

	check(get, !access(path, W_OK));
	get->target = realpath(path, NULL);
	check(get, get->target);
	open_partial(get, mode & 0700);
	/*
	 * Only root may change the owner. If the group cannot be kept either, drop its
	 * permissions.
	 */
	if (fchown(get->fd, old->st_uid, old->st_gid) && fchown(get->fd, -1, old->st_gid))
		mode &= ~070;
	/* Some file systems have no modes. */
	fchmod(get->fd, mode);
}

static void open_output(struct get *get, const char *path)
{
	struct stat old;

	get->fd = STDOUT_FILENO;
	if (!strcmp(path, "-"))
		return;
	if (stat(path, &old)) {
		check(get, errno == ENOENT && *path && path[strlen(path) - 1] != '/');
		if (!lstat(path, &old))
			refuse(get, "it is a symbolic link to nothing");
		get->target = xstrdup(path);
		open_partial(get, 0666);
	} else if (is_standard_output(path, &old)) {
		return;
	} else if (S_ISREG(old.st_mode)) {
		open_replacement(get, path, &old);
	} else {
		get->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
		check(get, get->fd >= 0);
	}
}

static void finish_output(struct get *get)
{
	char self[32];

	if (!get->target) {
		check(get, get->fd == STDOUT_FILENO || !close(get->fd));
		return;
	}
	check(get, !fsync(get->fd));
	if (!get->partial_exists) {
		snprintf(self, sizeof(self), "/proc/self/fd/%d", get->fd);
		check(get, !linkat(AT_FDCWD, self, AT_FDCWD, get->partial, AT_SYMLINK_FOLLOW));
		get->partial_exists = true;
	}
	check(get, !close(get->fd) && !rename(get->partial, get->target));
}

static void copy(struct get *get, int region, uint64_t size)
{
	char *chunk = xcalloc(COPY_CHUNK, 1);

	for (uint64_t done = 0; done < size; done += COPY_CHUNK) {
		size_t length = MIN(size - done, COPY_CHUNK);

		progress_show(&get->progress, done, size);
		if (ocm_get(region, done, chunk, length, NULL))
			refuse(get, named_error_of(get->name, errno));
		check(get, write_all(get->fd, chunk, length));
	}
	free(chunk);
}

static int run_get(int argc, char **argv)
{
	static const struct option options[] = {
		{ "progress", no_argument, NULL, OPT_OWN },
		{ "quiet", no_argument, NULL, 'q' },
		{}
	};
	FILE *bar = isatty(STDERR_FILENO) ? stderr : NULL;
	const char *name, *path;
	struct ocm_info info;
	struct get get = {};
	int option, region;

	while ((option = next_option(argc, argv, options)) != -1)
		bar = option == 'q' ? NULL : stderr;
	if (argc - optind != 2)
		usage_error("get needs a name and a file");
	name = argv[optind];
	path = argv[optind + 1];
	check_region_name(name);
	get.name = name;
	get.shown_name = quoted(name);
	get.shown_file = strcmp(path, "-") != 0 ? quoted(path) : xstrdup("standard output");

	check_device();
	region = ocm_open(name, O_RDONLY, 0, 0, NULL);
	if (region < 0 || ocm_query(region, &info, sizeof(info)))
		refuse(&get, named_error_of(name, errno));
	open_output(&get, path);
	/* The bar would be drawn over the data. */
	get.progress = progress_start(isatty(get.fd) ? NULL : bar, "copied");
	copy(&get, region, info.length);
	finish_output(&get);
	progress_show(&get.progress, info.length, info.length);
	progress_end(&get.progress);

	close(region);
	free(get.target);
	free(get.partial);
	free(get.shown_file);
	free(get.shown_name);
	return EXIT_SUCCESS;
}

const struct command get_command = {
	.name = "get",
	.summary = "Copy a named region into a file",
	.arguments = "[OPTION...] NAME FILE",
	.help = "FILE appears, or is replaced, only once it is whole. A FILE of - is standard\n"
		"output; that, a pipe or a device is written directly.\n\n"
		PROGRESS_HELP,
	.example = "ocmctl get genome - | sha256sum",
	.letters = "q",
	.run = run_get,
};
