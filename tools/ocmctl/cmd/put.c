// SPDX-License-Identifier: GPL-2.0-only
/*
 * ocmctl put: copies a file into a persistent region. The region stays a draft until
 * its last byte has arrived, so a put that fails or is killed leaves nothing behind.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <linux/oncilla.h>

#include "../command.h"
#include "../lib/peers.h"
#include "../lib/progress.h"
#include "../lib/units.h"
#include "named.h"

#define POLL_MS	500

struct put {
	const char *name;
	char *shown_name, *shown_file;
	FILE *bar;
	bool quiet;
	struct progress progress;

	int fd;
	struct stat before;
	char *chunk;
	size_t filled;		/* bytes in @chunk */
	uint64_t size;
	bool may_change;	/* @size is from lseek(), not from reading to the end */
};

static __attribute__((noreturn)) void refuse(struct put *put, const char *why)
{
	progress_end(&put->progress);
	die("cannot put %s as %s: %s", put->shown_file, put->shown_name, why);
}

/* Fills the chunk, unless the input ends first. */
static void read_chunk(struct put *put)
{
	ssize_t got = 1;

	for (put->filled = 0; got && put->filled < COPY_CHUNK; put->filled += got) {
		got = TEMP_FAILURE_RETRY(read(put->fd, put->chunk + put->filled, COPY_CHUNK - put->filled));
		if (got < 0)
			refuse(put, strerror(errno));
	}
}

static void open_input(struct put *put, const char *path)
{
	bool standard = !strcmp(path, "-");

	put->shown_file = standard ? xstrdup("standard input") : quoted(path);
	put->fd = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (put->fd < 0 || fstat(put->fd, &put->before))
		refuse(put, strerror(errno));
}

/* The module would find the same, but only after its attempts to connect have run out. */
static void check_nodes(struct put *put, bool wait)
{
	for (bool first = true;; first = false) {
		struct silence silence = find_silence();
		char *why = silence.wait_ms ? describe_silence(&silence) : NULL;
		bool failed = false;

		for (int i = 0; i < silence.count; i++)
			failed |= silence.nodes[i].silent_ms && silence.nodes[i].wait_ms;
		free(silence.nodes);
		if (!failed) {
			free(why);
			return;
		}
		if (silence.wait_ms < 0)
			refuse(put, why);
		if (!wait)
			refuse(put, xasprintf("%s; until then it may hold the name, and --wait waits", why));
		if (first && !put->quiet)
			warnx("waiting: %s", why);
		free(why);
		sleep_ms(POLL_MS);
	}
}

/* A pipe cannot be read twice, so check the name before consuming any input. */
static void check_name_is_free(struct put *put, bool wait)
{
	if (ocm_open(put->name, O_RDONLY, 0, 0, NULL) >= 0 || errno == EACCES ||
	    errno == EINPROGRESS || errno == EIO)
		refuse(put, named_error(EEXIST));
	if (errno != ENOENT && !(wait && errno == EHOSTUNREACH))
		refuse(put, named_error_of(NULL, errno));
}

static __attribute__((noreturn)) void spool_failed(struct put *put, const char *directory)
{
	const char *why = strerror(errno);

	refuse(put, xasprintf("cannot keep the input in %s: %s; set TMPDIR to a place with room",
			      quoted(directory), why));
}

/* A region's size is fixed when it is created, so a stream goes to a file first. */
static void spool(struct put *put)
{
	const char *wanted = getenv("TMPDIR"), *directory = wanted && *wanted ? wanted : "/var/tmp";
	char *path = xasprintf("%s/ocmctl.XXXXXX", directory);
	int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0 || unlink(path))
		spool_failed(put, directory);
	free(path);

	put->progress = progress_start(put->bar, "read");
	for (put->size = 0;; read_chunk(put)) {
		if (!write_all(fd, put->chunk, put->filled))
			spool_failed(put, directory);
		put->size += put->filled;
		progress_show(&put->progress, put->size, TOTAL_UNKNOWN);
		if (put->filled < COPY_CHUNK)
			break;
	}
	progress_end(&put->progress);

	if (lseek(fd, 0, SEEK_SET))
		spool_failed(put, directory);
	close(put->fd);
	put->fd = fd;
	read_chunk(put);
}

/* Finds the size. Reads a chunk first, since files in /proc and /sys report a wrong size. */
static void measure(struct put *put)
{
	off_t at, end;

	read_chunk(put);
	put->size = put->filled;
	if (put->filled < COPY_CHUNK)
		return;

	at = lseek(put->fd, 0, SEEK_CUR);
	if (!S_ISBLK(put->before.st_mode) && !(S_ISREG(put->before.st_mode) && put->before.st_size >= at)) {
		spool(put);
		return;
	}
	end = lseek(put->fd, 0, SEEK_END);
	if (at < 0 || end < 0 || lseek(put->fd, at, SEEK_SET) < 0)
		refuse(put, strerror(errno));
	put->size += end > at ? end - at : 0;
	put->may_change = true;
}

static bool was_modified(const struct put *put)
{
	struct stat after;

	if (!put->may_change)
		return false;
	return fstat(put->fd, &after) || after.st_mtim.tv_sec != put->before.st_mtim.tv_sec ||
	       after.st_mtim.tv_nsec != put->before.st_mtim.tv_nsec;
}

static void copy(struct put *put, int region)
{
	uint64_t done = 0;

	put->progress = progress_start(put->bar, "copied");
	while (put->filled <= put->size - done) {
		if (put->filled && ocm_put(region, done, put->chunk, put->filled, NULL))
			refuse(put, named_error_of(NULL, errno));
		done += put->filled;
		if (put->filled < COPY_CHUNK) {
			put->filled = 0;
			break;
		}
		if (done < put->size)
			progress_show(&put->progress, done, put->size);
		read_chunk(put);
	}
	if (put->filled || done != put->size || was_modified(put))
		refuse(put, "it changed while it was being read");
	if (ocm_commit(region))
		refuse(put, named_error_of(NULL, errno));
	progress_show(&put->progress, done, put->size);
	progress_end(&put->progress);
}

static int parse_mode(const char *text)
{
	if (!*text || text[strspn(text, "01234567")] || strtoul(text, NULL, 8) > 0777)
		usage_error("--mode takes an octal number up to 777, not %s", quoted(text));
	return strtoul(text, NULL, 8);
}

static const char *creation_error(int error, unsigned int copies)
{
	/* As libocm, which has checked the variable. */
	copies = copies ?: strtoul(getenv("OCM_COPIES") ?: "", NULL, 10);
	return peers_explain(error, copies) ?: named_error_of(NULL, error);
}

static int run_put(int argc, char **argv)
{
	enum { OPT_COPIES = OPT_OWN, OPT_EXPIRE, OPT_MODE, OPT_PROGRESS, OPT_WAIT };
	static const struct option options[] = {
		{ "copies", required_argument, NULL, OPT_COPIES },
		{ "expire", required_argument, NULL, OPT_EXPIRE },
		{ "mode", required_argument, NULL, OPT_MODE },
		{ "progress", no_argument, NULL, OPT_PROGRESS },
		{ "quiet", no_argument, NULL, 'q' },
		{ "wait", no_argument, NULL, OPT_WAIT },
		{}
	};
	struct ocm_attr attr = { .size = sizeof(attr), .flags = OCM_ATTR_PERSISTENT | OCM_ATTR_DRAFT };
	struct put put = { .bar = isatty(STDERR_FILENO) ? stderr : NULL };
	int option, region, mode = -1;

	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == OPT_COPIES) {
			attr.copies = parse_count("--copies", optarg, 1, OCM_MAX_COPIES);
		} else if (option == OPT_EXPIRE) {
			attr.expire_ms = parse_expiry("--expire", optarg);
		} else if (option == OPT_MODE) {
			mode = parse_mode(optarg);
		} else if (option == OPT_WAIT) {
			attr.flags |= OCM_ATTR_WAIT;
		} else {
			put.quiet = option == 'q';
			put.bar = put.quiet ? NULL : stderr;
		}
	}
	if (argc - optind != 2)
		usage_error("put needs a file and a name");
	put.name = argv[optind + 1];
	check_region_name(put.name);
	put.shown_name = quoted(put.name);

	open_input(&put, argv[optind]);
	check_device();
	check_nodes(&put, attr.flags & OCM_ATTR_WAIT);
	if (!S_ISREG(put.before.st_mode))
		check_name_is_free(&put, attr.flags & OCM_ATTR_WAIT);
	if (mode >= 0)
		umask(0);
	else
		mode = S_ISREG(put.before.st_mode) ? put.before.st_mode & 0666 : 0666;
	put.chunk = xcalloc(COPY_CHUNK, 1);
	measure(&put);

	region = ocm_open(put.name, O_RDWR | O_CREAT | O_EXCL, mode, put.size, &attr);
	if (region < 0)
		refuse(&put, creation_error(errno, attr.copies));
	copy(&put, region);
	close(region);
	free(put.chunk);
	free(put.shown_file);
	free(put.shown_name);
	return EXIT_SUCCESS;
}

const struct command put_command = {
	.name = "put",
	.summary = "Copy a file into a new persistent region",
	.arguments = "[OPTION...] FILE NAME",
	.help = "Any node can then open NAME, until 'ocmctl rm'. It must be free. A FILE of - is\n"
		"standard input; a long pipe passes through a file in $TMPDIR or /var/tmp.\n\n"
		"      --copies N       keep 1 to 3 copies (OCM_COPIES, else the site's default)\n"
		"      --expire TIME    remove it after TIME, such as 12h or 7d (never)\n"
		"      --mode OCTAL     permissions (the file's, less the umask)\n"
		"      --wait           if a node has just died, wait until its lease has ended\n"
		PROGRESS_HELP,
	.example = "ocmctl put --copies 2 genome.fa genome",
	.letters = "q",
	.run = run_put,
};
