/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An agent is the test program run again on some node, where it calls the
 * functions that it is asked to. Its static variables last between calls.
 */
#ifndef SELFTESTS_AGENT_H
#define SELFTESTS_AGENT_H

#include "util.h"

struct agent_args {
	char start;	/* lets the macros take the rest by position */
	uint64_t a, b, c, d;
	char text[264];
};

typedef int64_t agent_fn(const struct agent_args *args);

struct agent {
	pid_t pid;
	int to;
	int from;
};

/* Call it first in TEST_MAIN(). In an agent it does not return. */
void agent_main(void);

/* Does not wait for the agent to be ready. @node may be 0, this machine. */
struct agent agent_start(int node);
/* Lets it exit, and returns its status as wait_child() does. */
int agent_stop(struct agent *agent);
/* Has an idle agent die of SIGKILL, and waits for that. */
void agent_kill(struct agent *agent);

void agent_send(const struct agent *agent, agent_fn *fn, const struct agent_args *args);
/* The result of the oldest call that was begun. Dies if the agent has. */
int64_t agent_result(const struct agent *agent);

/* These end with initialisers of struct agent_args. */
#define AGENT_ARGS(...)			((struct agent_args){ .start = 0, __VA_ARGS__ })
#define agent_begin(agent, fn, ...)	agent_send(agent, fn, &AGENT_ARGS(__VA_ARGS__))
#define agent_call(agent, fn, ...)	(agent_begin(agent, fn, __VA_ARGS__), agent_result(agent))

#endif
