// SPDX-License-Identifier: GPL-2.0-only
/*
 * Forwards signals to the program that ocmctl runs, so that the program gets each one
 * once.
 *
 * Terminals and launchers signal a whole process group or job. The program then has the
 * signal already, and a second SIGINT or SIGUSR1 may mean "abort" or "checkpoint
 * again". A signal does not say who else received it. So ocmctl has another child, the
 * witness, which is not named "ocmctl" and gets only signals that were sent to the
 * whole group or job. A signal is forwarded unless the witness got it too. In doubt it
 * is forwarded, since a duplicate is better than a lost signal.
 */
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "relay.h"
#include "util.h"

/* How long the witness waits for a signal, since some senders signal processes one by one. */
#define WITNESS_WAIT_MS	50
#define ANSWER_WAIT_MS	5000

struct query {
	uint32_t serial;
	int signal;
	pid_t sender;
	pid_t program;
	int seen;	/* the answer */
};

static int take_signal(int signal, siginfo_t *info, long ms)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	return sigtimedwait(&set, info, &(struct timespec){ .tv_nsec = ms * 1000000 });
}

static void deliver_pending(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

static bool shares_cgroups(pid_t program)
{
	char ours[PATH_MAX], theirs[PATH_MAX];

	read_text(ours, sizeof(ours), "/proc/self/cgroup");
	return !read_text(theirs, sizeof(theirs), "/proc/%d/cgroup", program) || !strcmp(ours, theirs);
}

static bool reached_program(const struct query *query)
{
	siginfo_t info;

	if (take_signal(query->signal, &info, WITNESS_WAIT_MS) <= 0 ||
	    info.si_pid != query->sender || getpgid(query->program) != getpgrp())
		return false;
	/* A terminal signals the process group, but a service manager signals the cgroup. */
	return info.si_code == SI_KERNEL || shares_cgroups(query->program);
}

void relay_witness(int fd)
{
	struct query query;

	while (recv(fd, &query, sizeof(query), 0) == sizeof(query)) {
		query.seen = reached_program(&query);
		send(fd, &query, sizeof(query), MSG_NOSIGNAL);
	}
}

static void *witness(void *fd)
{
	relay_witness((int)(intptr_t)fd);
	return NULL;
}

void relay_start_witness(int fd)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, witness, (void *)(intptr_t)fd))
		close(fd);
}

static bool program_has_it(const struct relay *relay, const siginfo_t *info)
{
	static uint32_t serial;
	struct query query = { ++serial, info->si_signo, info->si_pid, relay->program, false };
	int fd = relay->witness;
	struct pollfd answer = { .fd = fd, .events = POLLIN };

	if (send(fd, &query, sizeof(query), MSG_NOSIGNAL | MSG_DONTWAIT) > 0)
		while (poll(&answer, 1, ANSWER_WAIT_MS) > 0 &&
		       recv(fd, &query, sizeof(query), 0) > 0)
			if (query.serial == serial)
				return query.seen;
	return false;
}

static void pass_on(const struct relay *relay, const siginfo_t *info)
{
	/* SIGCONT does no harm twice, and must follow any stop that we passed on. */
	if (info->si_signo != SIGCONT && program_has_it(relay, info))
		return;
	if (info->si_pid == relay->program)
		return;
	if (info->si_code == SI_QUEUE)
		sigqueue(relay->program, info->si_signo, info->si_value);
	else
		kill(relay->program, info->si_signo);
}

static bool is_stopped(pid_t program)
{
	siginfo_t info = {};

	return !waitid(P_PID, program, &info, WSTOPPED | WNOHANG | WNOWAIT) && info.si_pid;
}

/* Stops ocmctl too, since a shell sees its job as stopped only when ocmctl is. */
static void stop_too(pid_t program, int signal)
{
	sigset_t set;

	sigpending(&set);
	if (sigismember(&set, SIGCONT))
		return;
	/* From here on, a SIGCONT cancels the stop. */
	raise(signal);
	if (!is_stopped(program))
		take_signal(signal, NULL, 0);
	deliver_pending(signal);
}

void relay_next(struct relay *relay)
{
	siginfo_t info;
	sigset_t all;
	int signal;

	sigfillset(&all);
	signal = sigwaitinfo(&all, &info);
	if (signal > 0 && (signal != SIGCHLD || info.si_code <= SI_USER))
		pass_on(relay, &info);
	if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
		relay->stop = signal;
	if (signal == SIGCONT)
		relay->stop = 0;

	/* Stop only if we got a stop signal: whoever stopped just the program would not wake us. */
	if (relay->stop && is_stopped(relay->program)) {
		stop_too(relay->program, relay->stop);
		relay->stop = 0;
	}
}

void relay_end_as(int wait_status)
{
	int fatal = WTERMSIG(wait_status);

	if (WIFEXITED(wait_status))
		_exit(WEXITSTATUS(wait_status));
	/* Our core dump must not overwrite the program's. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(fatal, SIG_DFL);
	raise(fatal);
	deliver_pending(fatal);
	_exit(128 + fatal);
}
