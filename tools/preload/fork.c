// SPDX-License-Identifier: GPL-2.0-only
/*
 * A child gets a snapshot of the region, at the same addresses. That is done in
 * fork handlers, which daemon() and forkpty() run too. Ours are registered first:
 * the snapshot then follows every other handler's stores, and is mapped before any
 * other runs in the child.
 */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fork.h"
#include "heap.h"
#include "next.h"

#define EXIT_NO_MEMORY	127

/* The C library exports these, but declares them only for itself. */
void _IO_list_lock(void);
void _IO_list_unlock(void);
void _IO_list_resetlock(void);

static bool registered;
static __thread bool locked;
static __thread int failure;

static void before_fork(void)
{
	/* fork() takes it next, but its holder may be waiting for a thread that allocates. */
	_IO_list_lock();
	locked = process_lock();
	failure = locked ? heap_fork_prepare(__builtin_frame_address(0)) : 0;
	if (failure)
		complain("fork: cannot take a snapshot of cluster memory: %s", strerrordesc_np(failure));
}

static void in_parent(void)
{
	_IO_list_unlock();
	if (!locked)
		return;
	heap_fork_parent();
	process_unlock();
}

static void in_child(void)
{
	_IO_list_resetlock();
	if (!locked)
		return;
	if (failure)
		_exit(EXIT_NO_MEMORY);
	process_adopt();
	if (!heap_fork_child()) {
		complain("fork: cannot map the snapshot: %s", strerrordesc_np(errno));
		_exit(EXIT_NO_MEMORY);
	}
	process_unlock();
}

static void register_handlers(void)
{
	registered = !NEXT(__register_atfork)(before_fork, in_parent, in_child, NULL);
}

bool fork_setup(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_handlers);
	return registered;
}

EXPORT int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
			     void *dso)
{
	fork_setup();
	return NEXT(__register_atfork)(prepare, parent, child, dso);
}

/* A handler cannot make fork() fail, so the child ends at once and is collected here. */
EXPORT pid_t fork(void)
{
	pid_t pid = NEXT(fork)();
	int state;

	if (pid <= 0 || !failure)
		return pid;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
		;
	pthread_setcancelstate(state, NULL);
	errno = ENOMEM;
	return -1;
}

/* The C library keeps a thread's record in its stack, and a child visits those before we run. */
EXPORT int pthread_attr_setstack(pthread_attr_t *attr, void *stack, size_t size)
{
	return NEXT(pthread_attr_setstack)(attr, stack, size) ?: heap_make_local(stack, size);
}
