// SPDX-License-Identifier: GPL-2.0-only
/* What the command and its descendants did with cluster memory, and why one was killed. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/wait.h>

#include "../lib/peers.h"
#include "../lib/pool_swap.h"
#include "../lib/units.h"
#include "run.h"

#define SAMPLE_MS	500

static int group;
static uint64_t kills_before, overflows_before;
static struct pool_swap swap_before;

const char *summary_cause(int error)
{
	switch (error) {
	case ENOENT:
		return "the oncilla module is not loaded: run 'modprobe oncilla' as root";
	case ENOTTY:
	case EOPNOTSUPP:
		return "the loaded oncilla module is older than this ocmctl: reload it";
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
		return "a cap on the user, group, cgroup or node is reached: see 'ocmctl cap'";
	case ENOPKG:
		return "this kernel has no gcm(aes) to encrypt with";
	default:
		return strerror(error);
	}
}

/* The number on the line "@key NUMBER" of a file, or 0. */
static uint64_t number_in(const char *directory, const char *file, const char *key)
{
	char text[16384] = "\n", *pattern = xasprintf("\n%s ", key);
	const char *found;

	read_text(text + 1, sizeof(text) - 1, "%s/%s", directory, file);
	found = strstr(text, pattern);
	free(pattern);
	return found ? strtoull(found + strlen(key) + 2, NULL, 10) : 0;
}

static uint64_t oom_kills(const struct limit *limit)
{
	return limit->cgroup ? number_in(limit->cgroup, "memory.events", "oom_kill") :
			       number_in("/proc", "vmstat", "oom_kill");
}

static uint64_t overflows(const struct limit *limit)
{
	return limit->cgroup ? number_in(limit->cgroup, "memory.events", "oom") : 0;
}

uint64_t summary_begin(const struct request *request, const struct limit *limit)
{
	struct ocm_ioc_group args = {
		.size = sizeof(args),
		.flags = request->encrypt ? OCM_GROUP_ENCRYPT : 0,
		.limit = limit->by_module ? limit->bytes : 0,
		.copies = request->copies,
	};

	if (getrandom(&args.key, sizeof(args.key), 0) != sizeof(args.key))
		refuse_errno("cannot get random numbers");
	args.key |= 1;
	group = open(OCM_DEVICE_PATH, O_RDWR | O_CLOEXEC);
	if (group < 0 || ioctl(group, OCM_IOC_GROUP, &args))
		refuse("%s", summary_cause(errno));
	kills_before = oom_kills(limit);
	overflows_before = overflows(limit);
	swap_before = pool_swap_now();
	return args.key;
}

static struct ocm_ioc_group_query query(uint64_t more)
{
	struct ocm_ioc_group_query args = { .size = sizeof(args), .more = more };

	if (ioctl(group, OCM_IOC_GROUP_QUERY, &args))
		warn("cannot read the command's counters");
	return args;
}

void summary_sample_until(int fd)
{
	while (!poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, SAMPLE_MS))
		query(0);
}

/* The killed process's memory is gone. But all that could be evicted had been, so it is the rest. */
static void explain_oom(const struct request *request, const struct limit *limit)
{
	const char *who = "the kernel killed a process for lack of memory";
	uint64_t files = limit->cgroup ? number_in(limit->cgroup, "memory.stat", "shmem") : 0;
	uint64_t bytes = limit->bytes;
	char text[32], *what;

	if (limit->cgroup && read_text(text, sizeof(text), "%s/memory.max", limit->cgroup))
		bytes = strtoull(text, NULL, 10);
	if (limit->cgroup ? overflows(limit) == overflows_before : !limit->by_cgroup) {
		warnx("%s: the node itself ran out", who);
		return;
	}
	if (files > bytes / 2)
		what = xasprintf("%s of files in tmpfs", size_label(files).text);
	else if (request->unserved)
		what = xasprintf("its own memory, since it is %s", request->unserved);
	else if (request->threshold)
		what = xasprintf("memory other than allocations of %s or more: leave --threshold out",
				 size_label(request->threshold).text);
	else
		what = xasprintf("%s that cannot leave: stacks, and shared, locked or registered memory",
				 size_label(bytes - files).text);
	warnx("%s: the limit of %s was filled by %s", who, size_label(bytes).text, what);
	free(what);
}

static void explain_end(const struct request *request, const struct limit *limit, int status)
{
	int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	bool killed = signal == SIGKILL || status == W_EXITCODE(128 + SIGKILL, 0);

	if (signal == SIGBUS)
		warnx("SIGBUS can mean that a donor was lost, or that the pool filled %s",
		      request->thin ? "under --thin" : request->threshold ? "after a fork" :
		      "with memory that is not reserved: see ocmctl-run(8)");
	/* Others may share the counter, and without a cgroup the whole node does. */
	if ((limit->cgroup ? status : killed) && oom_kills(limit) > kills_before)
		explain_oom(request, limit);
	else if (signal == SIGKILL && !request->quiet)
		warnx("it was killed, but not for lack of memory");
}

static void print_estimate(uint64_t local, uint64_t read)
{
	static const unsigned int quarters[] = { 1, 2, 4 };
	struct label room[ARRAY_SIZE(quarters)], reads[ARRAY_SIZE(quarters)];

	/* Such as what a child read of its parent's. */
	if (query(UINT64_MAX).out_would_read >= read - read / 16)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(quarters); i++) {
		uint64_t more = local / 4 * quarters[i];

		room[i] = size_label(local + more);
		reads[i] = size_label(query(more).out_would_read);
	}
	warnx("with %s local it would read about %s, with %s about %s, with %s about %s", room[0].text,
	      reads[0].text, room[1].text, reads[1].text, room[2].text, reads[2].text);
}

static void explain_no_traffic(const struct request *request, const struct ocm_ioc_group_query *sums)
{
	if (!sums->out_regions && request->threshold)
		warnx("nothing went remote: the command made no allocation of %s or more, or has its own allocator",
		      size_label(request->threshold).text);
	else if (request->quiet)
		return;
	else if (!sums->out_regions)
		warnx("nothing went remote: its processes stayed small, or cannot be served; see ocmctl-run(8)");
	else
		warnx("nothing went remote: all that it stored fitted in local memory");
}

/* The kernel counts a swap area's traffic only for the whole node. Returns whether there was any. */
static bool print_swap(const struct request *request, const struct limit *limit)
{
	struct pool_swap now = pool_swap_now();

	if (!limit->may_swap || now.written <= swap_before.written)
		return false;
	if (!request->quiet)
		warnx("swapped to the pool: written %s, read %s, by all of the node's programs meanwhile",
		      size_label(now.written - swap_before.written).text,
		      size_label(now.read > swap_before.read ? now.read - swap_before.read : 0).text);
	return true;
}

void summary_print(const struct request *request, const struct limit *limit, int status)
{
	struct ocm_ioc_group_query sums = query(0);
	int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
	bool swapped;

	if (sums.out_refusals)
		warnx("%u allocation%s failed: %s", sums.out_refusals, plural(sums.out_refusals),
		      peers_explain((int)sums.out_refusal, request->copies) ?:
		      summary_cause((int)sums.out_refusal));
	explain_end(request, limit, status);
	swapped = print_swap(request, limit);

	if (!sums.out_written) {
		if (!swapped && !request->unserved && !sums.out_refusals &&
		    (code < EXIT_NOT_STARTED || code > EXIT_NOT_FOUND))
			explain_no_traffic(request, &sums);
	} else if (!request->quiet) {
		warnx("peak remote %s, written %s, read %s, stalled %s", size_label(sums.out_peak_placed).text,
		      size_label(sums.out_written).text, size_label(sums.out_read).text,
		      ns_label(sums.out_stall_ns).text);
		print_estimate(limit->bytes == NO_LIMIT ? sums.out_peak_local : limit->bytes, sums.out_read);
	}
	if (sums.out_running && !request->quiet)
		warnx("%" PRIu64 " of its processes still run%s, with cluster memory",
		      (uint64_t)sums.out_running, sums.out_running == 1 ? "s" : "");
}
