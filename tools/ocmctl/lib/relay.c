// SPDX-License-Identifier: GPL-2.0-only
/*
 * Passes signals to a program that we run, each once. Terminals and launchers
 * signal the whole process group or job, so that the program has its own already,
 * and a second SIGINT or SIGUSR1 may mean "abort" or "checkpoint again". Nothing in
 * a signal says whom else it went to. So another child, under a name that is not
 * ours, is asked as a witness. In doubt, twice is better than never.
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

/* For senders that go through a job's processes one by one. */
#define WITNESS_WAIT_MS	50
#define ANSWER_WAIT_MS	5000

struct question {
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

static void let_through(int signal)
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

static bool reached_program(const struct question *question)
{
	siginfo_t info;

	if (take_signal(question->signal, &info, WITNESS_WAIT_MS) <= 0 ||
	    info.si_pid != question->sender || getpgid(question->program) != getpgrp())
		return false;
	/* A terminal goes by the process group, but a service manager by the cgroup. */
	return info.si_code == SI_KERNEL || shares_cgroups(question->program);
}

void relay_witness(int fd)
{
	struct question question;

	while (recv(fd, &question, sizeof(question), 0) == sizeof(question)) {
		question.seen = reached_program(&question);
		send(fd, &question, sizeof(question), MSG_NOSIGNAL);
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
	struct question question = { ++serial, info->si_signo, info->si_pid, relay->program, false };
	int fd = relay->witness;
	struct pollfd answer = { .fd = fd, .events = POLLIN };

	if (send(fd, &question, sizeof(question), MSG_NOSIGNAL | MSG_DONTWAIT) > 0)
		while (poll(&answer, 1, ANSWER_WAIT_MS) > 0 &&
		       recv(fd, &question, sizeof(question), 0) > 0)
			if (question.serial == serial)
				return question.seen;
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

/* A shell knows that its job has stopped only when we do. */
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
	let_through(signal);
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

	/* Only if asked: whoever stopped the program alone would not wake us. */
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
	/* Our core must not replace the program's. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(fatal, SIG_DFL);
	raise(fatal);
	let_through(fatal);
	_exit(128 + fatal);
}
