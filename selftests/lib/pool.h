/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The nodes under test, by their place in OCM_TEST_NODES: 0 is this machine.
 * sh/lib.sh lists the environment's variables.
 */
#ifndef SELFTESTS_POOL_H
#define SELFTESTS_POOL_H

#include "util.h"

int node_count(void);
const char *node_name(int node);
bool may_disturb(void);

/* Runs a shell command on @node, and returns its exit status. */
PRINTF(2) int node_run(int node, const char *fmt, ...);
/* Its output, until the thread's next call. The command must succeed. */
PRINTF(2) const char *node_output(int node, const char *fmt, ...);
/* A column of "ocmctl status". For node 0, status_number() is far quicker. */
uint64_t node_counter(int node, const char *column);

/* @action is kill, boot, freeze or thaw. */
void node_power(int node, const char *action);

/* These call the functions of the same names in sh/lib.sh. @options are those of "ocmctl up". */
PRINTF(1) void pool_up(const char *options, ...);
PRINTF(2) void node_up(int node, const char *options, ...);
void pool_unload(void);
/* rmmod on this node, with no "ocmctl down" first. Returns 0 or an errno. */
int module_remove(void);

/* The sum of what each node reports as lent. */
uint64_t pool_lent(void);
/* Whether this node's regions and borrowed bytes return to what they were at pool_up(). */
bool node_settles(void);
/* The same, and the donors agree. */
bool pool_settles(void);

/* These end the whole program as skipped. */
void require_nodes(int count);
/* Also leaves any further nodes out of the pool. */
void use_nodes(int count);
void require_disturb(void);
void require_power(void);

#endif
