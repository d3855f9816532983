// SPDX-License-Identifier: GPL-2.0-only
/*
 * A child gets a snapshot of the region, at the same addresses. The work is done in
 * atfork handlers, which daemon() and forkpty() run too. Our handlers are registered
 * before all others. The snapshot is therefore taken after the other prepare handlers
 * have stored, and is mapped before any other handler runs in the child.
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
	/*
	 * fork() takes the stdio list lock after the handlers. Take it before our own
	 * lock, because its holder may be waiting for a thread that is in malloc().
	 */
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
	process_set_owner();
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

/* An atfork handler cannot make fork() fail, so the child exits at once and is reaped here. */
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

/*
 * glibc keeps each thread's descriptor in the thread's stack, and a child walks those
 * before our handler has mapped the snapshot. So such a stack must be in local memory.
 */
EXPORT int pthread_attr_setstack(pthread_attr_t *attr, void *stack, size_t size)
{
	return NEXT(pthread_attr_setstack)(attr, stack, size) ?: heap_make_local(stack, size);
}
