// SPDX-License-Identifier: GPL-2.0-only
/* Stands between the command and its caller, who should notice no difference. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run.h"

void child_exec(char **command)
{
	int error;

	execvp(command[0], command);
	error = errno;
	warn("cannot run '%s'", make_printable(command[0]));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
}

static bool is_stop(unsigned int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* A terminal signals the whole group, but hangs up on a session's leader alone. */
static bool child_has_it(const struct signalfd_siginfo *info, pid_t child)
{
	unsigned int number = info->ssi_signo;

	if (info->ssi_code != SI_KERNEL)
		return (pid_t)info->ssi_pid == child || (number == SIGCHLD && info->ssi_code > 0);
	if (number == SIGHUP || number == SIGCONT)
		return getsid(0) != getpid();
	return number == SIGINT || number == SIGQUIT || number == SIGWINCH || is_stop(number);
}

static void forward(const struct signalfd_siginfo *info, pid_t child)
{
	if (info->ssi_code == SI_QUEUE)
		sigqueue(child, (int)info->ssi_signo,
			 (union sigval){ .sival_ptr = (void *)(uintptr_t)info->ssi_ptr });
	else
		kill(child, (int)info->ssi_signo);
}

/* Has the signal's default effect on this process. */
static void suffer(int number)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, number);
	signal(number, SIG_DFL);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &one, NULL);
	sigprocmask(SIG_BLOCK, &one, NULL);
}

static int supervise(pid_t child, int signals)
{
	bool asked_to_stop = false;
	int stopped_by = 0, status;

	for (;;) {
		struct signalfd_siginfo info;

		tally_serve(signals);
		while (read(signals, &info, sizeof(info)) == sizeof(info)) {
			if (!child_has_it(&info, child))
				forward(&info, child);
			if (is_stop(info.ssi_signo) || info.ssi_signo == SIGCONT)
				asked_to_stop = info.ssi_signo != SIGCONT;
		}
		while (waitpid(child, &status, WNOHANG | WUNTRACED | WCONTINUED) == child) {
			if (WIFEXITED(status) || WIFSIGNALED(status))
				return status;
			stopped_by = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
		}
		/* Whoever stopped the child alone will also continue it alone. */
		if (asked_to_stop && stopped_by) {
			suffer(stopped_by);
			asked_to_stop = false;
		}
	}
}

/* The other end of a pipe must see it close when the command closes it. */
static void leave_streams(void)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null < 0)
		return;
	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	close(null);
}

/* Each process with a region takes two. */
static void allow_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

int child_run(char **command)
{
	/* Ignored, as our caller may have left it, it would leave nothing to wait for. */
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	pid_t self = getpid(), child;
	sigset_t all, before;
	int signals;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
	child = signals < 0 ? -1 : fork();
	if (child < 0) {
		warn("cannot start a process");
		return W_EXITCODE(EXIT_NOT_STARTED, 0);
	}
	if (!child) {
		/* SIGKILL cannot be passed on in any other way. */
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (getppid() != self)
			_exit(EXIT_NOT_STARTED);
		signal(SIGCHLD, on_child);
		sigprocmask(SIG_SETMASK, &before, NULL);
		limit_enter(command);
		child_exec(command);
	}
	leave_streams();
	allow_descriptors();
	return supervise(child, signals);
}

void child_mimic(int status)
{
	if (WIFEXITED(status))
		exit(WEXITSTATUS(status));
	/* Our core would replace the command's. */
	prctl(PR_SET_DUMPABLE, 0);
	suffer(WTERMSIG(status));
	exit(128 + WTERMSIG(status));
}
