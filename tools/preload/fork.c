// SPDX-License-Identifier: GPL-2.0-only
/* Processes, threads and users. The module itself gives each child a snapshot of the heap. */
#include <signal.h>
#include <string.h>

#include "control.h"
#include "local.h"

#define EXIT_NO_MEMORY	127

/* The module cannot make fork() fail, so a child without a snapshot is ended here. */
EXPORT pid_t fork(void)
{
	pid_t pid;
	int error;

	if (heap_is_used())
		heap_fork_error();
	pid = NEXT(fork)();
	if (pid < 0 || !heap_is_used())
		return pid;
	/* Any call maps the snapshot, which a debugger's access could not do. */
	if (!pid && heap_call(OCM_HEAP_NONE, 0, NULL, 0))
		_exit(EXIT_NO_MEMORY);
	error = pid ? heap_fork_error() : 0;
	if (!error)
		return pid;

	complain("fork: cannot take a snapshot of cluster memory: %s", strerrordesc_np(error));
	kill(pid, SIGKILL);
	while (RAW(wait4, pid, NULL, 0, NULL) == -EINTR)
		;
	errno = ENOMEM;
	return -1;
}

/* Stacks stay local, and this one also holds its thread's errno. */
EXPORT int pthread_attr_setstack(pthread_attr_t *attr, void *stack, size_t size)
{
	return NEXT(pthread_attr_setstack)(attr, stack, size) ?: make_local(stack, size);
}

/* A daemon may lose its way to the device before it has grown. */
static void attach_while_possible(void)
{
	if (!geteuid() && (READ_ONCE(settings.mappings) || READ_ONCE(settings.threshold) != SIZE_MAX))
		heap_attach();
}

EXPORT int chroot(const char *path)
{
	attach_while_possible();
	return NEXT(chroot)(path);
}

EXPORT int setuid(uid_t uid)
{
	attach_while_possible();
	return NEXT(setuid)(uid);
}

EXPORT int seteuid(uid_t uid)
{
	attach_while_possible();
	return NEXT(seteuid)(uid);
}

EXPORT int setreuid(uid_t real, uid_t effective)
{
	attach_while_possible();
	return NEXT(setreuid)(real, effective);
}

EXPORT int setresuid(uid_t real, uid_t effective, uid_t saved)
{
	attach_while_possible();
	return NEXT(setresuid)(real, effective, saved);
}
