// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs the command as a child, and relays its signals and streams so that callers see
 * no difference.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../command.h"
#include "../lib/relay.h"
#include "run.h"

void child_exec(char **command)
{
	int error;

	execvp(command[0], command);
	error = errno;
	warn("cannot run '%s'", make_printable(command[0]));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
}

/* Returns the witness's pid, or -1. Without a witness, the command gets some signals twice. */
static pid_t start_witness(struct relay *relay)
{
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -1;
	pid = fork();
	if (!pid) {
		dup2(ends[1], STDIN_FILENO);
		closefrom(STDIN_FILENO + 1);
		limit_enter_witness();
		rename_process("witness");
		relay_witness(STDIN_FILENO);
		_exit(EXIT_SUCCESS);
	}
	close(ends[1]);
	relay->witness = ends[0];
	return pid;
}

static int supervise(pid_t child, int signals)
{
	struct relay relay = { .program = child, .witness = -1 };
	pid_t witness = start_witness(&relay);
	int status;

	while (waitpid(child, &status, WNOHANG) != child) {
		summary_sample_until(signals);
		relay_next(&relay);
	}
	if (witness > 0) {
		kill(witness, SIGKILL);
		waitpid(witness, NULL, 0);
	}
	return status;
}

/* The other end of a pipe must see it close when the command closes it. */
static void redirect_streams(void)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null < 0)
		return;
	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	close(null);
}

int child_run(char **command)
{
	/* If our caller left SIGCHLD ignored, waitpid() would find no children. */
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	pid_t self = getpid(), child;
	sigset_t all, before;
	int signals;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	signals = signalfd(-1, &all, SFD_CLOEXEC);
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
	redirect_streams();
	return supervise(child, signals);
}
