// SPDX-License-Identifier: GPL-2.0-only
/*
 * Passes signals to the program, each once. Terminals and launchers signal the
 * whole process group or job, so that the program has its own already, and a
 * second SIGINT or SIGUSR1 may mean "abort" or "checkpoint again". Nothing in a
 * signal says whom else it went to. But the logger is in the group too, and
 * nobody signals it alone: it is asked, as a witness.
 */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "relay.h"

/* For senders that go through a job's processes one by one. */
#define WITNESS_WAIT_MS	50
#define ANSWER_WAIT_MS	5000

struct question {
	uint32_t serial;
	int signal;
	pid_t sender;
	int seen;	/* the answer */
};

static int take_signal(int signal, siginfo_t *info, long ms)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	return sigtimedwait(&set, info, &(struct timespec){ .tv_nsec = ms * 1000000 });
}

static void *witness(void *argument)
{
	int fd = (intptr_t)argument;
	struct question question;
	siginfo_t info;

	while (recv(fd, &question, sizeof(question), 0) == sizeof(question)) {
		question.seen = take_signal(question.signal, &info, WITNESS_WAIT_MS) > 0 &&
				info.si_pid == question.sender;
		send(fd, &question, sizeof(question), MSG_NOSIGNAL);
	}
	return NULL;
}

void relay_start_witness(int fd)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, witness, (void *)(intptr_t)fd))
		close(fd);
}

static bool went_to_all(int fd, const siginfo_t *info)
{
	static uint32_t serial;
	struct question question = { ++serial, info->si_signo, info->si_pid, false };
	struct pollfd answer = { .fd = fd, .events = POLLIN };

	if (send(fd, &question, sizeof(question), MSG_NOSIGNAL | MSG_DONTWAIT) > 0)
		while (poll(&answer, 1, ANSWER_WAIT_MS) > 0 &&
		       recv(fd, &question, sizeof(question), 0) > 0)
			if (question.serial == serial)
				return question.seen;
	return false;
}

static void pass_on(pid_t program, int fd, const siginfo_t *info)
{
	/* SIGCONT does no harm twice, and must follow any stop that we passed on. */
	if (info->si_signo != SIGCONT && went_to_all(fd, info) && getpgid(program) == getpgrp())
		return;
	if (info->si_pid == program)
		return;
	if (info->si_code == SI_QUEUE)
		sigqueue(program, info->si_signo, info->si_value);
	else
		kill(program, info->si_signo);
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
	sigemptyset(&set);
	sigaddset(&set, signal);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

/* Returns whether @program has ended. The others are orphans, or the logger. */
static bool reap(pid_t program, struct outcome *outcome)
{
	struct rusage usage;
	bool ended = false;
	int status;
	pid_t pid;

	while ((pid = wait4(-1, &status, WNOHANG, &usage)) > 0) {
		raise_to(outcome->max_rss_kib, usage.ru_maxrss);
		if (pid == program) {
			outcome->status = status;
			ended = true;
		}
	}
	return ended;
}

struct outcome relay_run(pid_t program, int fd)
{
	struct outcome outcome = {};
	siginfo_t info;
	sigset_t all;
	int stop = 0;

	sigfillset(&all);
	while (!reap(program, &outcome)) {
		int signal;

		/* Only if asked: whoever stopped the program alone would not wake us. */
		if (stop && is_stopped(program)) {
			stop_too(program, stop);
			stop = 0;
		}
		signal = sigwaitinfo(&all, &info);
		if (signal < 0 || signal == SIGCHLD)
			continue;
		pass_on(program, fd, &info);
		if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
			stop = signal;
		if (signal == SIGCONT)
			stop = 0;
	}
	return outcome;
}
