/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_REMOTE_H
#define OCMCTL_REMOTE_H

#include "../command.h"
#include "../lib/record.h"
#include "../lib/words.h"
#include "../nodefile/nodefile.h"

#define DEFAULT_PARALLEL	64
#define DEFAULT_DEADLINE_MS	120000

/* How to reach other nodes. All zero is ssh, with the defaults. */
struct remote {
	const char *ssh;
	bool srun, sudo;
	size_t parallel;
	uint32_t deadline_ms;
};

enum {
	OPT_SSH = OPT_REMOTE,
	OPT_SRUN,
	OPT_SUDO,
	OPT_PARALLEL,
	OPT_DEADLINE,
};

#define REMOTE_OPTIONS \
	{ "ssh", required_argument, NULL, OPT_SSH }, \
	{ "srun", no_argument, NULL, OPT_SRUN }, \
	{ "sudo", no_argument, NULL, OPT_SUDO }, \
	{ "parallel", required_argument, NULL, OPT_PARALLEL }, \
	{ "deadline", required_argument, NULL, OPT_DEADLINE }

/* @deadline is the default of --deadline, as text. */
#define REMOTE_HELP(deadline) \
	"  --ssh COMMAND        reach a node as COMMAND HOST ... (ssh, in batch mode)\n" \
	"  --srun               reach the nodes through Slurm\n" \
	"  --sudo               run 'sudo -n ocmctl' there\n" \
	"  --parallel N         nodes at a time, up to 512 (64)\n" \
	"  --deadline SECONDS   give up on a node after this long (" deadline ")\n"

/* What a command did on one node. */
struct outcome {
	const char *name;	/* the node's */
	char *output;		/* the end of its standard output and error */
	int status;		/* as from waitpid() */
	uint32_t timeout_ms;	/* the deadline that it missed, or 0 */
};

struct outcomes {
	struct outcome *at;
	size_t count;
	size_t failed;
};

static inline bool outcome_failed(const struct outcome *outcome)
{
	return outcome->status || outcome->timeout_ms;
}

/* Returns whether @option is one of REMOTE_OPTIONS. */
bool remote_set_option(struct remote *remote, int option, const char *value);
/* Runs "ocmctl @args" on each of @nodes. Each reads @input, which may be NULL. */
struct outcomes remote_run(const struct remote *remote, const struct node *nodes, size_t count,
			   const char *const *args, const char *input);
void outcomes_free(struct outcomes *outcomes);

/* What the command printed, or else how it ended, as one line to be freed. */
char *outcome_message(const struct outcome *outcome);
/* Sets the name, the message and the result: "timeout", "failed" or else @success. */
void outcome_describe(const struct outcome *outcome, const char *success, struct record *row);

#endif
