/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_SELFTEST_H
#define OCMCTL_SELFTEST_H

#include "../cmd/settings.h"
#include "../lib/findings.h"

/* checks.c: each check runs in a process of its own, and returns only if it passed */
#define CHECK_MEMORY_MAX	(4U << 20)

struct check {
	const char *name;
	const char *claim;
	void (*run)(void);
	bool limited;	/* it needs a cgroup whose memory.max is CHECK_MEMORY_MAX */
};

/* Ends with an empty one. */
extern const struct check checks[];

/* process.c: running a check */
/* From now on, a signal that would end the program only ends the checks. */
void defer_signals(void);
/* The signal that has come since, or 0. */
int deferred_signal(void);
/* Notes the result, unless a signal came. Returns whether further checks are worth running. */
bool check_run(const struct check *check, uint64_t limit_ms, struct findings *findings);
/* For a check's process. */
void check_fail(const char *format, ...) __printf(1, 2) __attribute__((noreturn));

/* pool.c: a pool of this node alone. It is also undone if the program ends early. */
void own_pool_up(struct settings *settings);
void own_pool_down(struct findings *findings);

/* kmsg.c: what the kernel logs during the test */
void kmsg_start(void);
/* Besides errors, warnings count if they name the module, @device or @driver. */
void kmsg_check(struct findings *findings, const char *device, const char *driver);

#endif
