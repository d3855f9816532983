/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Several machines in one thread, in virtual time. A run is a sequence of timers, and every
 * choice comes from one seeded generator, so a seed decides the whole run.
 *
 * A machine has tasks, timers, a heap, and its own values of the module's global variables.
 * The linker gathers those variables in one section, and machine_enter() swaps its contents.
 * A task is a coroutine, which runs until it sleeps and takes no time to do so.
 */
#ifndef AGREEMENT_SCHEDULER_H
#define AGREEMENT_SCHEDULER_H

#include "kernel/containers.h"

#define MAX_MACHINES	5
/* Owns the timers and the memory that no restart affects. */
#define NO_MACHINE	MAX_MACHINES

/* Times are in microseconds. */
#define MILLISECOND	1000LL
#define SECOND		(1000 * MILLISECOND)
#define FOREVER		(1000000 * SECOND)

struct attempt;
struct timer;

struct task {
	bool killed;
	struct blk_plug *plug;		/* always NULL */
	struct attempt *attempt;	/* see history.h */
	const void *work;		/* the item that it runs, until it frees that */

	/* The scheduler's own. */
	struct list_head entry;
	int machine;
	void (*fn)(void *data);
	void *data;
	const void *address;		/* that it sleeps on */
	struct timer *timer;
	void *stack;
	void *start[5];			/* for __builtin_setjmp() */
	void *resume[5];
};

extern s64 sim_now;
extern int this_machine;
extern struct task *current;		/* NULL in a timer's function */
extern bool tracing;

/* Discards all machines, and starts again at time 0. */
void scheduler_reset(u64 seed);

/* Runs the next timer, unless that is after @deadline. Then the time is @deadline. */
bool scheduler_step(s64 deadline);

u64 random_below(u64 limit);
s64 random_between(s64 low, s64 high);
s64 wakeup_latency(void);

/* True once in @times, and never for 0. */
bool one_in(unsigned int times);

/* A timer is freed when it expires or is cancelled. */
struct timer *timer_start(int machine, s64 delay, void (*fn)(void *data), void *data);
void timer_cancel(struct timer *timer);

/* These are for a timer's function. task_run() returns when the new task first sleeps. */
void machine_enter(int machine);
void machine_erase(int machine);
void task_run(void (*fn)(void *data), void *data);

/* Can return early, so callers check their condition again. */
void task_sleep(const void *address, s64 timeout);
void task_maybe_yield(void);
void task_kill(struct task *task);
void tasks_wake(const void *address);

void *heap_alloc(int machine, size_t size) __attribute__((returns_nonnull));
void heap_free(void *ptr);

void trace_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define trace(...)	(tracing ? trace_line(__VA_ARGS__) : (void)0)

#endif
