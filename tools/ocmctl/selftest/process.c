// SPDX-License-Identifier: GPL-2.0-only
/* Runs a check in a child, since it may get SIGBUS, be killed for lack of memory, or hang. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "selftest.h"

#define CGROUP_ROOT	"/sys/fs/cgroup"
#define REASON_SIZE	512
#define KILL_MS		10000
/* After a failure this slow, such as a timeout, each further check would take as long. */
#define SLOW_MS		20000

static sigset_t deferred;
static int received;
static char *reason;	/* shared with the child */

void defer_signals(void)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM };
	struct sigaction action;
	sigset_t blocked;

	sigemptyset(&deferred);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (!sigaction(endings[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&deferred, endings[i]);
	/* If our caller left SIGCHLD ignored, waitpid() would find no children. */
	signal(SIGCHLD, SIG_DFL);
	blocked = deferred;
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
}

int deferred_signal(void)
{
	int number = received ?: sigtimedwait(&deferred, NULL, &(struct timespec){});

	received = number > 0 ? number : 0;
	return received;
}

void check_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(reason, REASON_SIZE, format, args);
	va_end(args);
	_exit(EXIT_FAILURE);
}

/* Returns false if @child still runs after @ms, or if @interruptible and a signal came. */
static bool reap(pid_t child, int *status, uint64_t ms, bool interruptible)
{
	uint64_t deadline = now_ms() + ms;
	sigset_t ended;

	sigemptyset(&ended);
	sigaddset(&ended, SIGCHLD);
	while (waitpid(child, status, WNOHANG) != child) {
		if (now_ms() >= deadline || (interruptible && deferred_signal()))
			return false;
		sigtimedwait(&ended, NULL, &(struct timespec){ .tv_nsec = NS_PER_S / 10 });
	}
	return true;
}

/* Returns the new cgroup's path, to be freed; or NULL, with errno. Changes no other cgroup. */
static char *make_limited_cgroup(void)
{
	char *path = xasprintf(CGROUP_ROOT "/oncilla-selftest-%d", getpid());
	char *bytes = xasprintf("%u", CHECK_MEMORY_MAX);
	int error = 0;

	if (access(CGROUP_ROOT "/cgroup.controllers", F_OK) || mkdir(path, 0755)) {
		error = errno;
	} else if (!write_text(path, "memory.max", bytes)) {
		error = errno;
		rmdir(path);
	}
	free(bytes);
	if (!error)
		return path;
	free(path);
	errno = error;
	return NULL;
}

static pid_t start_check(const struct check *check, const char *cgroup)
{
	pid_t child = fork();

	if (child < 0)
		snprintf(reason, REASON_SIZE, "cannot start a process: %m");
	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* SIGBUS is to leave no core file. */
	prctl(PR_SET_DUMPABLE, 0);
	if (cgroup && !write_text(cgroup, "cgroup.procs", "0"))
		check_fail("cannot enter %s: %m", cgroup);
	check->run();
	_exit(EXIT_SUCCESS);
}

/* Leaves @reason empty only if the check passed. */
static void finish_check(pid_t child, uint64_t limit_ms)
{
	int status;

	if (!reap(child, &status, limit_ms, true)) {
		kill(child, SIGKILL);
		snprintf(reason, REASON_SIZE, "no result after %s%s", ms_label(limit_ms).text,
			 reap(child, &status, KILL_MS, false) ? "" : ", and it cannot be killed");
	} else if (WIFSIGNALED(status)) {
		snprintf(reason, REASON_SIZE, "ended by SIG%s%s", sigabbrev_np(WTERMSIG(status)) ?: "",
			 WTERMSIG(status) == SIGBUS ? ": a page could not be read or stored" :
			 WTERMSIG(status) == SIGKILL ? ", perhaps for lack of memory" : "");
	} else if (status && !*reason) {
		snprintf(reason, REASON_SIZE, "exit status %d", WEXITSTATUS(status));
	}
}

bool check_run(const struct check *check, uint64_t limit_ms, struct findings *findings)
{
	uint64_t start = now_ms();
	char *cgroup = NULL;
	pid_t child;

	if (!reason)
		reason = mmap(NULL, REASON_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (reason == MAP_FAILED)
		die("out of memory");
	*reason = '\0';

	cgroup = check->limited ? make_limited_cgroup() : NULL;
	if (check->limited && !cgroup) {
		note(findings, SKIP, check->name, NULL,
		     "it takes root, and the memory controller of cgroup v2 in " CGROUP_ROOT ": %m");
		return true;
	}
	child = start_check(check, cgroup);
	if (child > 0)
		finish_check(child, limit_ms);
	if (cgroup && rmdir(cgroup))
		note(findings, FAIL, "cleanup", NULL, "cannot remove %s: %m", cgroup);
	free(cgroup);

	if (deferred_signal())
		return false;
	note(findings, *reason ? FAIL : OK, check->name, NULL, "%s", *reason ? reason : check->claim);
	return !*reason || now_ms() - start < SLOW_MS;
}
