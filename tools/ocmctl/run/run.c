// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl run: a command with its large allocations in cluster memory. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/oncilla.h>
#include <oncillamem.h>

#include "../../preload/contract.h"
#include "../command.h"
#include "../lib/relay.h"
#include "../lib/units.h"
#include "run.h"

#define BUILD_LIB	"../lib"
#ifndef BIN_TO_LIB
#define BIN_TO_LIB	BUILD_LIB
#endif
#define LIBRARY		"libocm-preload.so"
#define MIN_LOCAL	(4 << 20)

struct request {
	uint64_t local;
	uint64_t threshold;
	uint32_t copies;
	bool thin;
	bool quiet;
};

static uint64_t size_at_least(const char *what, const char *text, uint64_t min)
{
	uint64_t size = parse_size(what, text);

	if (size < min)
		usage_error("%s: '%s' is under the least, %s", what, text, size_label(min).text);
	return size;
}

static struct request parse(int argc, char **argv)
{
	enum { OPT_LOCAL = OPT_OWN, OPT_COPIES, OPT_THRESHOLD, OPT_THIN, OPT_QUIET };
	static const struct option options[] = {
		{ "local", required_argument, NULL, OPT_LOCAL },
		{ "copies", required_argument, NULL, OPT_COPIES },
		{ "threshold", required_argument, NULL, OPT_THRESHOLD },
		{ "thin", no_argument, NULL, OPT_THIN },
		{ "quiet", no_argument, NULL, OPT_QUIET },
		{}
	};
	struct request request = { .threshold = RUN_DEFAULT_THRESHOLD };
	const char *copies = getenv(RUN_ENV_COPIES);
	int option;

	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == OPT_LOCAL)
			request.local = size_at_least("--local", optarg, MIN_LOCAL);
		else if (option == OPT_COPIES)
			request.copies = parse_count("--copies", optarg, 1, OCM_MAX_COPIES);
		else if (option == OPT_THRESHOLD)
			request.threshold = size_at_least("--threshold", optarg, RUN_MIN_THRESHOLD);
		else if (option == OPT_THIN)
			request.thin = true;
		else
			request.quiet = true;
	}
	if (optind == argc)
		usage_error("name a command to run");
	if (!request.copies && copies && *copies)
		request.copies = parse_count(RUN_ENV_COPIES, copies, 1, OCM_MAX_COPIES);
	return request;
}

static const char *cause_of(int error)
{
	switch (error) {
	case ENOENT:
		return "the oncilla module is not loaded: run 'modprobe oncilla' as root";
	case EACCES:
	case EPERM:
		return "no permission to open " OCM_DEVICE_PATH ": ask to join the group oncilla";
	case ENETDOWN:
		return "this node is not up: run 'ocmctl up' as root";
	case EHOSTUNREACH:
	case EIO:
		return "the donors do not answer: see 'ocmctl nodes'";
	case EKEYREJECTED:
		return "the donors have another cluster key";
	case ENOSPC:
		return "there are fewer donors than copies: see 'ocmctl nodes'";
	case ENOMEM:
		return "the pool is full: see 'ocmctl nodes'";
	case EDQUOT:
		return "a cap on the user, cgroup or node is reached: see 'ocmctl cap'";
	case EFBIG:
		return "the address space is too small: see 'ulimit -v'";
	default:
		return strerror(error);
	}
}

/*
 * Fails early if the pool is unusable, which the command would see only as ENOMEM. A
 * full pool is no error here, since memory may come free.
 */
static void check_pool(const struct request *request)
{
	struct ocm_attr attr = { .size = sizeof(attr), .copies = request->copies };
	int region = ocm_create(1, &attr);

	if (region >= 0)
		close(region);
	else if (errno != ENOMEM && errno != EDQUOT)
		refuse("%s", cause_of(errno));
}

static void add_to_list(const char *name, const char *item)
{
	const char *old = getenv(name);
	char *list = old && *old ? xasprintf("%s:%s", old, item) : xstrdup(item);

	setenv(name, list, 1);
	free(list);
}

/* Our library comes last in LD_PRELOAD, so that a tool that wraps malloc() wraps ours. */
static void preload_library(void)
{
	char *self = realpath("/proc/self/exe", NULL), *dir, *path;

	if (!self)
		refuse_errno("cannot find this program");
	*strrchr(self, '/') = '\0';
	dir = xasprintf("%s/" BIN_TO_LIB "/oncilla", self);
	if (access(dir, F_OK)) {
		free(dir);
		dir = xasprintf("%s/" BUILD_LIB "/oncilla", self);
	}
	path = xasprintf("%s/" LIBRARY, dir);
	if (access(path, R_OK))
		refuse_errno("cannot read %s", make_printable(path));
	if (strpbrk(path, ":;$"))
		refuse("cannot preload %s: the loader takes no path with ':', ';' or '$'",
		       make_printable(path));

	/* A blank separates entries in LD_PRELOAD, but not in LD_LIBRARY_PATH. */
	if (strchr(path, ' '))
		add_to_list("LD_LIBRARY_PATH", dir);
	add_to_list("LD_PRELOAD", strchr(path, ' ') ? LIBRARY : path);
	free(path);
	free(dir);
	free(self);
}

static void set_number(const char *name, uint64_t value)
{
	char text[32];

	snprintf(text, sizeof(text), "%" PRIu64, value);
	setenv(name, text, 1);
}

static void summarize(const struct request *request, const struct run_stats *stats, int status)
{
	int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;

	if (stats->refusals)
		warnx("%" PRIu64 " allocation%s failed: %s", stats->refusals, plural(stats->refusals),
		      cause_of(stats->refusal));
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGBUS)
		warnx("SIGBUS can mean that a donor was lost, or that the pool filled %s",
		      request->thin ? "under --thin" : "after a fork");
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && request->local && !request->quiet)
		warnx("if the kernel killed it, --local was too small for its allocations under %s and its files in tmpfs",
		      size_label(request->threshold).text);

	if (!stats->regions) {
		if (code < EXIT_NOT_STARTED || code > EXIT_NOT_FOUND)
			warnx("nothing went remote: the command made no allocation of %s or more, or it is static, is set-user-ID or has its own allocator; see ocmctl-run(8)",
			      size_label(request->threshold).text);
		return;
	}
	if (request->quiet)
		return;
	warnx("peak remote %s, written %s, read %s, stalled %s", size_label(stats->peak).text,
	      size_label(stats->written).text, size_label(stats->read).text,
	      ns_label(stats->stall_ns).text);
	if (!stats->written && !stats->refusals && !status)
		warnx("nothing went remote: all that it stored fitted in local memory");
	if (stats->running)
		warnx("%" PRIu64 " of its processes still run%s, with cluster memory", stats->running,
		      stats->running == 1 ? "s" : "");
}

/* Otherwise one of our own descriptors would get the number of a closed standard stream. */
static void hold_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
			refuse_errno("cannot open /dev/null");
}

static int run_run(int argc, char **argv)
{
	char **command = argc == 1 ? limit_resume() : NULL;
	struct request request;
	int status;

	if (command)
		child_exec(command);
	request = parse(argc, argv);
	hold_closed_streams();
	preload_library();
	check_pool(&request);
	set_number(RUN_ENV_THRESHOLD, request.threshold);
	set_number(RUN_ENV_THIN, request.thin);
	if (request.copies)
		set_number(RUN_ENV_COPIES, request.copies);
	stats_listen();
	if (request.local)
		limit_prepare(request.local);

	status = child_run(argv + optind);
	summarize(&request, stats_finish(), status);
	limit_remove();
	relay_end_as(status);
}

const struct command run_command = {
	.name = "run",
	.summary = "Run a program with its large allocations in cluster memory",
	.arguments = "[OPTION...] [--] COMMAND [ARGUMENT...]",
	.help = "Local memory caches them, up to the limit of the command's cgroup. Its children are\n"
		"served too. Signals and the exit status pass through. See ocmctl-run(8).\n\n"
		"  --local SIZE         limit its local memory; not needed under a scheduler\n"
		"  --copies N           keep N copies, 1 to 3 (default: the site's)\n"
		"  --threshold SIZE     the least allocation that goes remote (default 1M)\n"
		"  --thin               take memory as it is written, and SIGBUS if there is none\n"
		"  --quiet              print no summary\n",
	.example = "ocmctl run --local 2G -- sort -S 30G -o sorted.txt huge.txt",
	.wraps = true,
	.run = run_run,
};
