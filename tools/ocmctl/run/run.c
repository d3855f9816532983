// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl run: a command with its memory in the cluster. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <oncillamem.h>

#include "../../preload/contract.h"
#include "../command.h"
#include "../lib/kernel.h"
#include "../lib/peers.h"
#include "../lib/relay.h"
#include "../lib/swap_area.h"
#include "../lib/units.h"
#include "run.h"

#define BUILD_LIB	"../lib"
#ifndef BIN_TO_LIB
#define BIN_TO_LIB	BUILD_LIB
#endif
#define LIBRARY		"libocm-preload.so"
#define MIN_LOCAL	(4 << 20)

/* What each process keeps local is a share of the limit, since a command can have many. */
#define ALLOWANCE_SHARE	16
#define MIN_ALLOWANCE	(512 << 10)
#define MAX_ALLOWANCE	(16 << 20)

static uint64_t size_at_least(const char *what, const char *text, uint64_t min)
{
	uint64_t size = parse_size(what, text);

	if (size < min)
		usage_error("%s: '%s' is under the least, %s", what, text, size_label(min).text);
	return size;
}

static struct request parse(int argc, char **argv)
{
	enum { OPT_LOCAL = OPT_OWN, OPT_COPIES, OPT_THRESHOLD, OPT_THIN, OPT_ENCRYPT, OPT_QUIET };
	static const struct option options[] = {
		{ "local", required_argument, NULL, OPT_LOCAL },
		{ "copies", required_argument, NULL, OPT_COPIES },
		{ "threshold", required_argument, NULL, OPT_THRESHOLD },
		{ "thin", no_argument, NULL, OPT_THIN },
		{ "encrypt", no_argument, NULL, OPT_ENCRYPT },
		{ "quiet", no_argument, NULL, OPT_QUIET },
		{}
	};
	struct request request = { .local = NO_LIMIT };
	const char *copies = getenv(RUN_ENV_COPIES), *outer = getenv(RUN_ENV_LIMIT);
	const char *encrypt = getenv(RUN_ENV_ENCRYPT);
	uint64_t outer_limit = outer ? strtoull(outer, NULL, 10) : 0;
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
		else if (option == OPT_ENCRYPT)
			request.encrypt = true;
		else
			request.quiet = true;
	}
	if (optind == argc)
		usage_error("name a command to run");
	if (!request.copies && copies && *copies)
		request.copies = parse_count(RUN_ENV_COPIES, copies, 1, OCM_MAX_COPIES);
	if (encrypt && *encrypt)
		request.encrypt |= parse_count(RUN_ENV_ENCRYPT, encrypt, 0, 1);
	/* An outer "ocmctl run" that could make no cgroup does not see our group. */
	if (outer_limit && outer_limit < request.local)
		request.local = outer_limit;
	return request;
}

/*
 * Fails early if the pool is unusable, which the command would see only as ENOMEM. A
 * full pool is no error here, since memory may come free.
 */
static void check_pool(const struct request *request)
{
	struct ocm_attr attr = {
		.size = sizeof(attr),
		.flags = OCM_ATTR_THIN | (request->encrypt ? OCM_ATTR_ENCRYPT : 0),
		.copies = request->copies,
	};
	int region = ocm_create(1, &attr), error = errno;

	if (region >= 0)
		close(region);
	else if (error != ENOMEM && error != EDQUOT)
		refuse("%s", peers_explain(error, request->copies) ?: summary_cause(error));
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
	/* Otherwise a program that is built with AddressSanitizer refuses to start. */
	add_to_list("ASAN_OPTIONS", "verify_asan_link_order=0");
	free(path);
	free(dir);
	free(self);
}

static void set_variable(const char *name, uint64_t value)
{
	char text[32];

	snprintf(text, sizeof(text), "%" PRIu64, value);
	setenv(name, text, 1);
}

static void tell_library(const struct request *request, const struct limit *limit, uint64_t key)
{
	uint64_t allowance = limit->bytes / ALLOWANCE_SHARE;

	set_variable(RUN_ENV_ALLOWANCE, allowance < MIN_ALLOWANCE ? MIN_ALLOWANCE :
				      allowance > MAX_ALLOWANCE ? MAX_ALLOWANCE : allowance);
	set_variable(RUN_ENV_THRESHOLD, request->threshold);
	set_variable(RUN_ENV_THIN, request->thin);
	set_variable(RUN_ENV_KEY, key);
	set_variable(RUN_ENV_LIMIT, limit->by_module ? limit->bytes : 0);
	if (request->copies)
		set_variable(RUN_ENV_COPIES, request->copies);
	if (request->encrypt)
		set_variable(RUN_ENV_ENCRYPT, 1);
}

static bool node_swaps_to_pool(void)
{
	char swaps[4096];

	read_text(swaps, sizeof(swaps), "/proc/swaps");
	return strstr(swaps, "/ocmswap");
}

/* The kernel swaps a program's memory once that fills its cgroup, or the node. */
static void announce_unserved(const char *command, const char *obstacle, const struct limit *limit)
{
	char *name = make_printable(xstrdup(command));
	const char *outlook;

	if (!node_swaps_to_pool())
		outlook = "it stays local, unless root runs 'ocmctl swapon'";
	else if (!limit->may_swap)
		outlook = "it stays local, since this cgroup may not use the node's swap device";
	else
		outlook = "it will use the node's swap device";
	warnx("%s is %s, so 'run' cannot reach its memory: %s", name, obstacle, outlook);
	if (limit->by_module && !limit->by_cgroup)
		warnx("--local does not hold %s, since no cgroup can be made here", name);
	free(name);
}

/* The command's stacks and other local memory may go there. */
static void warn_of_plain_swap(void)
{
	struct records devices = {};

	if (kernel_try_dump(OCM_CMD_SWAP_GET, &devices) && node_swaps_to_pool())
		warnx("cannot tell from here whether the node's swap device is encrypted");
	for_each_record(device, &devices) {
		const char *name = text_of(device, OCM_A_NAME);

		if (!number_of(device, OCM_A_ENCRYPT) && swap_area_usage(name).active)
			warnx("/dev/%s is not encrypted: what the kernel swaps there reaches donors in the clear",
			      name);
	}
	records_free(&devices);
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
	struct limit limit;
	int status;

	if (command)
		child_exec(command);
	request = parse(argc, argv);
	hold_closed_streams();
	preload_library();
	check_pool(&request);
	limit = limit_prepare(request.local);
	if (request.encrypt && limit.may_swap)
		warn_of_plain_swap();
	tell_library(&request, &limit, summary_begin(&request, &limit));
	request.unserved = program_obstacle(argv[optind]);
	if (request.unserved)
		announce_unserved(argv[optind], request.unserved, &limit);

	status = child_run(argv + optind);
	summary_print(&request, &limit, status);
	limit_remove();
	relay_end_as(status);
}

const struct command run_command = {
	.name = "run",
	.summary = "Run a program with its memory in the cluster",
	.arguments = "[OPTION...] [--] COMMAND [ARGUMENT...]",
	.help = "Its heap, anonymous mappings and static arrays go to the pool, and local memory\n"
		"caches them up to --local or the limit of the command's cgroup. Its children are\n"
		"served too. Signals and the exit status pass through. See ocmctl-run(8).\n\n"
		"  --local SIZE         limit its local memory; needs no privilege\n"
		"  --copies N           keep N copies, 1 to 3 (default: the site's)\n"
		"  --encrypt            give the donors only ciphertext\n"
		"  --threshold SIZE     serve only malloc() calls of at least this size\n"
		"  --thin               reserve nothing in malloc(); SIGBUS if the pool is full\n"
		"  --quiet              print no summary\n",
	.example = "ocmctl run --local 2G -- sort -S 30G -o sorted.txt huge.txt",
	.wraps = true,
	.run = run_run,
};
