// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs the program and its logger, as two children of this process. This process only
 * relays signals and the exit status, and touches no file, so that a logger that dies
 * or hangs on its disk cannot affect the program.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../command.h"
#include "../../lib/relay.h"
#include "program.h"
#include "sampler.h"

#define LOGGER_WAIT_MS	10000

/* Where keep_only() leaves the channels. */
enum { FD_WITNESS = 3, FD_OUTCOME, FD_END };

/* Of each socket pair, end 1 is the logger's. */
struct channels {
	int start[2];	/* the program execs at EOF, and writes a byte if that fails */
	int witness[2];
	int outcome[2];
};

/* Returns only if it fails, with the status that a shell would give. */
static int execute(const struct program *program)
{
	int error;

	execvp(program->argv[0], program->argv);
	if (errno == ENOENT && program->script)
		execl("/bin/sh", "sh", "-c", program->script, NULL);
	error = errno;
	warn("memlog: cannot run %s", program->argv[0]);
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
}

void program_run(const struct program *program)
{
	_exit(execute(program));
}

static bool open_channel(int ends[2])
{
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return false;
	/* Move them above the standard streams, which may be closed, and keep_only()'s numbers. */
	for (int i = 0; i < 2; i++) {
		int low = ends[i];

		ends[i] = fcntl(low, F_DUPFD_CLOEXEC, FD_END);
		close(low);
	}
	return ends[0] >= 0 && ends[1] >= 0;
}

/* Closes all other descriptors. Otherwise a pipe's other end would not see the program close it. */
static void keep_only(int witness, int outcome, bool keep_stderr)
{
	int null;

	dup2(witness, FD_WITNESS);
	dup2(outcome, FD_OUTCOME);
	closefrom(FD_END);
	keep_stderr = keep_stderr && fcntl(STDERR_FILENO, F_GETFD) >= 0;
	null = open("/dev/null", O_RDWR);
	for (int fd = STDIN_FILENO; fd <= (keep_stderr ? STDOUT_FILENO : STDERR_FILENO); fd++)
		dup2(null, fd);
	if (null >= FD_END)
		close(null);
}

static void __attribute__((noreturn))
run_logger(const struct log_request *request, pid_t parent, const struct channels *channels)
{
	bool failed;
	char byte;

	rename_process("sampler");
	shutdown(channels->start[1], SHUT_WR);
	failed = read(channels->start[1], &byte, 1) > 0;
	keep_only(channels->witness[1], channels->outcome[1], true);
	if (failed)
		_exit(EXIT_SUCCESS);
	relay_start_witness(FD_WITNESS);
	sampler_run(request, parent, FD_OUTCOME);
	/* Even without a log, keep running as the signal witness until the program ends. */
	poll(&(struct pollfd){ .fd = FD_OUTCOME, .events = POLLIN }, 1, -1);
	_exit(EXIT_SUCCESS);
}

/* Reaps all children, including orphans and the logger. Returns whether @program has ended. */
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

/* A logger that hangs on its file system is left to finish alone. */
static void finish_log(pid_t logger, const struct outcome *outcome)
{
	send(FD_OUTCOME, outcome, sizeof(*outcome), MSG_NOSIGNAL);
	shutdown(FD_OUTCOME, SHUT_WR);
	if (poll(&(struct pollfd){ .fd = FD_OUTCOME, .events = POLLIN }, 1, LOGGER_WAIT_MS) > 0 &&
	    logger > 0)
		waitpid(logger, NULL, 0);
}

void program_run_logged(const struct program *program, struct log_request *request)
{
	pid_t self = getpid(), logger;
	struct channels channels;
	struct outcome outcome = {};
	struct relay relay;
	sighandler_t on_child;
	sigset_t all, mask;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &mask);
	on_child = signal(SIGCHLD, SIG_DFL);
	request->pid = open_channel(channels.start) && open_channel(channels.witness) &&
		       open_channel(channels.outcome) ? fork() : -1;
	if (request->pid < 0)
		warn("memlog: the program runs without a log");
	if (!request->pid) {
		/* SIGKILL is the one fatal signal that cannot be forwarded. */
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		close(channels.start[1]);
		if (read(channels.start[0], &byte, 1) || getppid() != self)
			_exit(EXIT_NOT_EXECUTABLE);
	}
	if (request->pid <= 0) {
		int status;

		signal(SIGCHLD, on_child);
		sigprocmask(SIG_SETMASK, &mask, NULL);
		status = execute(program);
		if (!request->pid)
			send(channels.start[0], "", 1, MSG_NOSIGNAL);
		_exit(status);
	}

	/* Adopt orphans, so that they stay in the measured process tree. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	close(channels.start[0]);
	logger = fork();
	if (!logger)
		run_logger(request, self, &channels);
	if (logger < 0)
		warn("memlog: the program runs without a log");
	keep_only(channels.witness[0], channels.outcome[0], false);
	relay = (struct relay){ .program = request->pid, .witness = FD_WITNESS };
	while (!reap(request->pid, &outcome))
		relay_next(&relay);
	finish_log(logger, &outcome);
	relay_end_as(outcome.status);
}
