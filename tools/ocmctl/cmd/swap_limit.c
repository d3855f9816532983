// SPDX-License-Identifier: GPL-2.0-only
/*
 * The module cannot hold swap to a cap. A swapped page has no user, and the kernel answers a
 * refused write by trying again. Only a cgroup's memory.swap.max acts before a page gets its
 * place in swap. So while the node swaps to the pool, ocmctl lowers that to the cgroup's cap.
 *
 * An extended attribute of the cgroup holds the limit that it had, and the one that we set.
 */
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "../lib/caps.h"
#include "../lib/kernel.h"
#include "../lib/pool_swap.h"
#include "../lib/util.h"
#include "swap_limit.h"

#define CGROUP_ROOT	"/sys/fs/cgroup"
#define LIMIT_FILE	"memory.swap.max"
#define SAVED_XATTR	"trusted.oncilla.swap_max"
#define LOCK_PATH	"/run/oncilla-swap.lock"
#define NO_LIMIT	UINT64_MAX

struct context {
	struct pool_swap swap;
	struct records *caps;
};

/* Passes each cgroup but the root, which has no limits, with its cap or NULL. */
static void each_cgroup(const struct context *context,
			void (*visit)(const struct context *, const char *path, struct record *cap))
{
	FTS *tree = must(fts_open((char *[]){ CGROUP_ROOT, NULL },
				  FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL));

	for (const FTSENT *entry; (entry = fts_read(tree));) {
		struct record *found = NULL;

		if (entry->fts_info != FTS_D || entry->fts_level == FTS_ROOTLEVEL)
			continue;
		for_each_record(cap, context->caps)
			if (number_of(cap, OCM_A_CGROUP) == entry->fts_statp->st_ino)
				found = cap;
		visit(context, entry->fts_path, found);
	}
	fts_close(tree);
}

static bool read_bytes(const char *path, const char *file, uint64_t *bytes)
{
	char text[32];
	bool exists = read_text(text, sizeof(text), "%s/%s", path, file);

	*bytes = is_number(text) ? strtoull(text, NULL, 10) : NO_LIMIT;
	return exists;
}

/* A cap counts every copy. The kernel keeps whole pages. */
static uint64_t limit_for(const struct context *context, const struct record *cap)
{
	uint64_t page = getpagesize();

	if (!cap || !context->swap.copies)
		return NO_LIMIT;
	return number_of(cap, OCM_A_LIMIT) / context->swap.copies / page * page;
}

static bool set_limit(const char *path, uint64_t own, uint64_t limit)
{
	char text[64];

	if (limit < own) {
		snprintf(text, sizeof(text), "%" PRIu64 " %" PRIu64, own, limit);
		if (setxattr(path, SAVED_XATTR, text, strlen(text), 0))
			return false;
	}
	snprintf(text, sizeof(text), "%" PRIu64, limit);
	if (!write_text(path, LIMIT_FILE, limit == NO_LIMIT ? "max" : text))
		return false;
	return limit < own || !removexattr(path, SAVED_XATTR);
}

static void update_cgroup(const struct context *context, const char *path, struct record *cap)
{
	uint64_t wanted = limit_for(context, cap), now, own;
	char saved[64] = "", *ours;
	bool lowered = getxattr(path, SAVED_XATTR, saved, sizeof(saved) - 1) > 0;

	if ((!lowered && wanted == NO_LIMIT) || !read_bytes(path, LIMIT_FILE, &now))
		return;
	own = strtoull(saved, &ours, 10);
	/* A limit that somebody else has set since is the cgroup's own. */
	if (!lowered || strtoull(ours, NULL, 10) != now)
		own = now;
	if (wanted > own)
		wanted = own;
	/* Writing the same again could undo what Slurm or systemd is writing just now. */
	if (wanted == now) {
		if (own == now)
			removexattr(path, SAVED_XATTR);
		return;
	}
	if (!set_limit(path, own, wanted) && errno != ENOENT) {
		char *name = make_printable(xstrdup(path));

		warn("cannot set the swap limit of %s", name);
		free(name);
	}
}

void swap_limits_update(void)
{
	/* Two prologs may run at once, and one would take the other's limit for a stale one. */
	int lock = open(LOCK_PATH, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
	struct records caps = {};

	if (lock < 0 || flock(lock, LOCK_EX)) {
		warn("cannot hold swap to the caps: " LOCK_PATH);
	} else {
		kernel_dump(OCM_CMD_CAP_GET, &caps);
		each_cgroup(&(struct context){ pool_swap_now(), &caps }, update_cgroup);
	}
	if (lock >= 0)
		close(lock);
	records_free(&caps);
}

static void describe_cgroup(const struct context *context, const char *path, struct record *cap)
{
	uint64_t swapped, limit;
	char *name;

	if (!cap)
		return;
	name = make_printable(xstrdup(path));
	if (read_bytes(path, "memory.swap.current", &swapped) && read_bytes(path, LIMIT_FILE, &limit)) {
		set_number(cap, OCM_A_SWAPPED, swapped);
		if (limit != NO_LIMIT)
			set_number(cap, FIELD_SWAP_LIMIT, limit);
		if (limit > limit_for(context, cap))
			warnx("%s may swap past its cap: set the cap again, to lower " LIMIT_FILE, name);
	} else {
		warnx("%s may swap past its cap, since it has no memory controller", name);
	}
	free(name);
}

void swap_limits_describe(struct records *caps)
{
	struct context context = { pool_swap_now(), caps };
	bool cgroups = false, owners = false;

	if (!context.swap.copies)
		return;
	for_each_record(cap, caps) {
		cgroups |= cap->has[OCM_A_CGROUP];
		owners |= cap_is_for_account(cap);
	}
	if (cgroups)
		each_cgroup(&context, describe_cgroup);
	if (cgroups && context.swap.other_areas)
		warnx("a cgroup's swap, and its limit, include this node's other swap areas");
	if (owners)
		warnx("only a cap on a cgroup covers swap to the pool, since a swapped page has no user");
}
