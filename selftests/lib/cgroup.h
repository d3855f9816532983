/* SPDX-License-Identifier: GPL-2.0-only */
/* Memory cgroups (v2), without swap. */
#ifndef SELFTESTS_CGROUP_H
#define SELFTESTS_CGROUP_H

#include "util.h"

struct cgroup {
	char path[128];
};

/* @parent may be NULL, and a @limit of 0 is none. */
struct cgroup cgroup_new(const struct cgroup *parent, size_t limit);
void cgroup_enter(const struct cgroup *cg);
void cgroup_set(const struct cgroup *cg, const char *file, uint64_t value);
uint64_t cgroup_get(const struct cgroup *cg, const char *file, const char *key);
/* Kills whatever is in it, so call it from outside. Removes its children too. */
void cgroup_remove(const struct cgroup *cg);

#endif
