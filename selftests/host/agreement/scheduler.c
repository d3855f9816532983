// SPDX-License-Identifier: GPL-2.0-only
#include <malloc.h>
#include <sanitizer/asan_interface.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "scheduler.h"

#define STACK_SIZE	(128 << 10)
#define MAX_TIMERS	4096
#define MAX_GLOBALS	8192

struct timer {
	s64 when;
	unsigned int index;		/* in the queue */
	int machine;
	void (*fn)(void *data);
	void *data;
};

struct machine {
	struct list_head tasks;
	struct list_head heap;
	char globals[MAX_GLOBALS];
};

/* From globals.ld. */
extern char module_globals[], module_globals_end[];

s64 sim_now;
int this_machine = NO_MACHINE;
struct task *current;
bool tracing;

static u64 random_state;
static struct machine machines[MAX_MACHINES + 1];
static LIST_HEAD(idle_tasks);

/* The first nr_timers are a binary heap, with the earliest on top. The rest are free. */
static struct timer *queue[MAX_TIMERS];
static unsigned int nr_timers;

static void *scheduler_resume[5];
static const void *scheduler_stack;
static size_t scheduler_stack_size;

/* SplitMix64. */
u64 random_below(u64 limit)
{
	u64 bits = random_state += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return (bits ^ bits >> 31) % limit;
}

s64 random_between(s64 low, s64 high)
{
	return low + random_below(high - low + 1);
}

bool one_in(unsigned int times)
{
	return times && !random_below(times);
}

s64 wakeup_latency(void)
{
	return random_between(1, one_in(200) ? 20 * MILLISECOND : 50);
}

void trace_line(const char *format, ...)
{
	va_list args;

	printf("# %4lld.%06lld %c  ", sim_now / SECOND, sim_now % SECOND,
	       this_machine == NO_MACHINE ? '-' : 'A' + this_machine);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

void *heap_alloc(int machine, size_t size)
{
	struct list_head *block = malloc(sizeof(*block) + size);

	assert(block);
	list_add(block, &machines[machine].heap);
	return block + 1;
}

void heap_free(void *ptr)
{
	struct list_head *block = (struct list_head *)ptr - 1;

	if (current && (uintptr_t)current->work - (uintptr_t)block < malloc_usable_size(block))
		current->work = NULL;
	list_del(block);
	free(block);
}

static void queue_set(unsigned int index, struct timer *timer)
{
	queue[index] = timer;
	timer->index = index;
}

/* Moves @timer from the gap at @index to its place in the heap. */
static void queue_sift(unsigned int index, struct timer *timer)
{
	unsigned int child;

	for (; index && timer->when < queue[(index - 1) / 2]->when; index = (index - 1) / 2)
		queue_set(index, queue[(index - 1) / 2]);
	for (; (child = 2 * index + 1) < nr_timers; index = child) {
		child += child + 1 < nr_timers && queue[child + 1]->when < queue[child]->when;
		if (timer->when <= queue[child]->when)
			break;
		queue_set(index, queue[child]);
	}
	queue_set(index, timer);
}

struct timer *timer_start(int machine, s64 delay, void (*fn)(void *data), void *data)
{
	struct timer *timer;

	assert(nr_timers < MAX_TIMERS);
	timer = queue[nr_timers];
	*timer = (struct timer){ .when = sim_now + delay, .machine = machine, .fn = fn, .data = data };
	queue_sift(nr_timers++, timer);
	return timer;
}

void timer_cancel(struct timer *timer)
{
	struct timer *last = queue[--nr_timers];

	queue[nr_timers] = timer;
	if (last != timer)
		queue_sift(timer->index, last);
}

/* The globals of NO_MACHINE are the module's initial ones, since no code of the module runs there. */
void machine_enter(int machine)
{
	size_t size = module_globals_end - module_globals;

	if (machine == this_machine)
		return;
	memcpy(machines[this_machine].globals, module_globals, size);
	memcpy(module_globals, machines[machine].globals, size);
	this_machine = machine;
}

void machine_erase(int machine)
{
	struct machine *erased = &machines[machine];
	struct task *task, *next;

	assert(!current);
	machine_enter(NO_MACHINE);
	memcpy(erased->globals, module_globals, module_globals_end - module_globals);

	for (unsigned int i = 0; i < nr_timers;) {
		if (queue[i]->machine == machine) {
			timer_cancel(queue[i]);
			i = 0;
		} else {
			i++;
		}
	}
	list_for_each_entry_safe(task, next, &erased->tasks, entry) {
		ASAN_UNPOISON_MEMORY_REGION(task->stack, STACK_SIZE);
		list_move(&task->entry, &idle_tasks);
	}
	for (struct list_head *block = erased->heap.next, *after; block != &erased->heap; block = after) {
		after = block->next;
		free(block);
	}
	INIT_LIST_HEAD(&erased->heap);
}

/* swapcontext() would cost a system call, and AddressSanitizer intercepts longjmp(). */
static __attribute__((noinline, no_sanitize_address)) void context_load(void **context)
{
	__builtin_longjmp(context, 1);
}

static __attribute__((noinline, no_sanitize_address)) void context_switch(void **from, void **to)
{
	if (!__builtin_setjmp(from))
		context_load(to);
}

static void task_enter(struct task *task, void **context)
{
	current = task;
	__sanitizer_start_switch_fiber(NULL, task->stack, STACK_SIZE);
	context_switch(scheduler_resume, context);
	__sanitizer_finish_switch_fiber(NULL, NULL, NULL);
	current = NULL;
}

static void task_leave(void)
{
	__sanitizer_start_switch_fiber(NULL, scheduler_stack, scheduler_stack_size);
	context_switch(current->resume, scheduler_resume);
	__sanitizer_finish_switch_fiber(NULL, NULL, NULL);
}

/* The bottom of each stack. Every task that uses the stack starts from the one saved context. */
static __attribute__((no_sanitize_address)) void stack_main(void)
{
	if (!__builtin_setjmp(current->start))
		context_load(scheduler_resume);
	__sanitizer_finish_switch_fiber(NULL, &scheduler_stack, &scheduler_stack_size);
	current->fn(current->data);
	list_move(&current->entry, &idle_tasks);
	task_leave();
}

static __attribute__((noinline, no_sanitize_address)) void stack_create(void)
{
	static ucontext_t context;

	current = calloc(1, sizeof(*current));
	assert(current);
	current->stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert(current->stack != MAP_FAILED);
	list_add(&current->entry, &idle_tasks);

	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = current->stack, .ss_size = STACK_SIZE };
	makecontext(&context, stack_main, 0);
	if (!__builtin_setjmp(scheduler_resume))
		setcontext(&context);
	current = NULL;
}

void task_run(void (*fn)(void *data), void *data)
{
	struct task *task;

	assert(!current);
	if (list_empty(&idle_tasks))
		stack_create();
	task = container_of(idle_tasks.next, struct task, entry);
	list_move_tail(&task->entry, &machines[this_machine].tasks);
	task->machine = this_machine;
	task->fn = fn;
	task->data = data;
	task->killed = false;
	task->attempt = NULL;
	task->work = NULL;
	task->address = NULL;
	task_enter(task, task->start);
}

static void task_resume(void *data)
{
	struct task *task = data;

	task->address = NULL;
	task_enter(task, task->resume);
}

void task_sleep(const void *address, s64 timeout)
{
	assert(current);
	current->address = address;
	current->timer = timer_start(this_machine, timeout, task_resume, current);
	task_leave();
}

void task_maybe_yield(void)
{
	if (one_in(32))
		task_sleep(NULL, wakeup_latency());
}

static void task_wake(struct task *task)
{
	timer_cancel(task->timer);
	task->timer = timer_start(task->machine, wakeup_latency(), task_resume, task);
	task->address = NULL;
}

void task_kill(struct task *task)
{
	task->killed = true;
	task_wake(task);
}

void tasks_wake(const void *address)
{
	struct task *task;

	list_for_each_entry(task, &machines[this_machine].tasks, entry)
		if (task->address == address)
			task_wake(task);
}

bool scheduler_step(s64 deadline)
{
	struct timer timer;

	if (!nr_timers || queue[0]->when > deadline) {
		sim_now = deadline;
		return false;
	}
	timer = *queue[0];
	timer_cancel(queue[0]);
	sim_now = timer.when;
	if (timer.machine != NO_MACHINE)
		machine_enter(timer.machine);
	timer.fn(timer.data);
	return true;
}

static __attribute__((constructor)) void scheduler_init(void)
{
	static struct timer timers[MAX_TIMERS];

	assert(module_globals_end - module_globals <= MAX_GLOBALS);
	for (int i = 0; i < MAX_TIMERS; i++)
		queue[i] = &timers[i];
	for (int machine = 0; machine <= NO_MACHINE; machine++) {
		INIT_LIST_HEAD(&machines[machine].tasks);
		INIT_LIST_HEAD(&machines[machine].heap);
	}
}

void scheduler_reset(u64 seed)
{
	nr_timers = 0;
	for (int machine = 0; machine <= NO_MACHINE; machine++)
		machine_erase(machine);
	sim_now = 0;
	random_state = seed * 0xd1342543de82ef95;
}
