// SPDX-License-Identifier: GPL-2.0-only
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "cgroup.h"

static const struct cgroup root = { "/sys/fs/cgroup" };

static const char *path_of(const struct cgroup *cg, const char *file)
{
	static __thread char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", cg->path, file);
	return path;
}

struct cgroup cgroup_new(const struct cgroup *parent, size_t limit)
{
	struct cgroup cg;

	parent = parent ?: &root;
	must(!write_file(path_of(parent, "cgroup.subtree_control"), "+memory"));
	snprintf(cg.path, sizeof(cg.path), "%.100s/oncilla-XXXXXX", parent->path);
	must(mkdtemp(cg.path));
	if (!access(path_of(&cg, "memory.swap.max"), F_OK))
		cgroup_set(&cg, "memory.swap.max", 0);
	if (limit)
		cgroup_set(&cg, "memory.max", limit);
	return cg;
}

void cgroup_enter(const struct cgroup *cg)
{
	cgroup_set(cg, "cgroup.procs", 0);
}

void cgroup_set(const struct cgroup *cg, const char *file, uint64_t value)
{
	errno = write_file(path_of(cg, file), "%" PRIu64, value);
	if (errno)
		die("%s/%s: %m", cg->path, file);
}

uint64_t cgroup_get(const struct cgroup *cg, const char *file, const char *key)
{
	return read_number(path_of(cg, file), key);
}

static int remove_dir(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	(void)st;
	(void)ftw;
	return type == FTW_DP && !eventually(!rmdir(path));
}

void cgroup_remove(const struct cgroup *cg)
{
	cgroup_set(cg, "cgroup.kill", 1);
	must(!nftw(cg->path, remove_dir, 8, FTW_DEPTH | FTW_PHYS));
}
