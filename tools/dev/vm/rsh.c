// SPDX-License-Identifier: GPL-2.0-only
/*
 * The test cluster's remote shell. It has no authentication: it is for the
 * cluster's private management network only, where ssh would spend seconds of
 * emulated time on each key exchange.
 *
 *   rsh [-t] HOST COMMAND...     as ssh; -t gives the command a terminal
 *   rsh --serve PROGRAM ARG...   run "PROGRAM ARG... COMMAND" for each client
 *
 * The client sends one frame with the command, then its standard input as it
 * is. The server sends frames of output, and last the exit status.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PORT		514
#define MGMT_NET	0x0a4e0000	/* 10.78.0.0; keep in step with lib.sh */
#define HOST_INDEX	253
#define CONNECT_SECONDS	20
#define FAILED		255
#define MAX_DATA	65536

enum frame_type { RUN, OUT, ERR, RUN_TTY, STATUS };

struct frame {
	struct {
		uint32_t type;
		uint32_t len;
		struct winsize window;	/* for RUN_TTY */
	} head;
	char data[MAX_DATA + 1];
};

static struct frame frame;
static struct termios saved_tty;

static bool write_all(int fd, const char *buf, size_t len)
{
	while (len) {
		ssize_t n = write(fd, buf, len);

		if (n < 0)
			return false;
		buf += n;
		len -= n;
	}
	return true;
}

static bool send_frame(int sock, enum frame_type type, size_t len)
{
	frame.head.type = type;
	frame.head.len = len;
	return write_all(sock, (char *)&frame, sizeof(frame.head) + len);
}

static bool recv_all(int sock, void *buf, size_t len)
{
	while (len) {
		ssize_t n = read(sock, buf, len);

		if (n <= 0)
			return false;
		buf = (char *)buf + n;
		len -= n;
	}
	return true;
}

static bool recv_frame(int sock)
{
	if (!recv_all(sock, &frame.head, sizeof(frame.head)) || frame.head.len > MAX_DATA)
		return false;
	frame.data[frame.head.len] = 0;
	return recv_all(sock, frame.data, frame.head.len);
}

/* Input has a thread of its own, so that it can block while output flows. */
static void *pump(void *arg)
{
	static char buf[MAX_DATA];
	const int *fds = arg;
	bool wanted = true;
	sigset_t all;
	ssize_t n;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	/* Read to the end regardless: closing on unread data resets a connection. */
	while ((n = read(fds[0], buf, sizeof(buf))) > 0)
		wanted = wanted && write_all(fds[1], buf, n);
	if (shutdown(fds[1], SHUT_WR) && errno == ENOTSOCK)
		close(fds[1]);
	return NULL;
}

static pthread_t start_pump(int from, int to)
{
	static int fds[2];
	pthread_t thread;

	fds[0] = from;
	fds[1] = to;
	errno = pthread_create(&thread, NULL, pump, fds);
	if (errno)
		err(FAILED, "pthread_create");
	return thread;
}

static void set_option(int sock, int level, int name, int value)
{
	if (setsockopt(sock, level, name, &value, sizeof(value)))
		err(FAILED, "setsockopt");
}

/* Fork, leaving in @fds the parent's ends of the child's three streams. */
static pid_t fork_streams(int fds[3])
{
	int pipes[3][2];
	pid_t pid;

	if (frame.head.type == RUN_TTY) {
		pid = forkpty(&fds[1], NULL, NULL, &frame.head.window);
		if (pid > 0)
			fds[0] = dup(fds[1]);
		return pid;
	}

	for (int i = 0; i < 3; i++)
		if (pipe2(pipes[i], O_CLOEXEC))
			return -1;
	pid = fork();
	for (int i = 0; i < 3; i++) {
		int child_end = pipes[i][i != 0];

		fds[i] = pipes[i][i == 0];
		if (!pid)
			dup2(child_end, i);
		close(child_end);
	}
	if (!pid)
		setsid();
	return pid;
}

static void relay_output(int sock, const int fds[3])
{
	struct pollfd streams[] = { { fds[1], POLLIN, 0 }, { fds[2], POLLIN, 0 } };

	while (streams[0].fd >= 0 || streams[1].fd >= 0) {
		if (poll(streams, 2, -1) < 0)
			err(FAILED, "poll");
		for (int i = 0; i < 2; i++) {
			ssize_t n;

			if (!streams[i].revents)
				continue;
			n = read(streams[i].fd, frame.data, MAX_DATA);
			if (n <= 0)
				streams[i].fd = -1;
			else if (!send_frame(sock, i ? ERR : OUT, n))
				exit(FAILED);
		}
	}
}

static int session(int sock, int argc, char **argv)
{
	int fds[3] = { -1, -1, -1 };
	pthread_t input;
	int status;
	pid_t pid;

	if (signal(SIGCHLD, SIG_DFL) == SIG_ERR || !recv_frame(sock))
		return FAILED;
	pid = fork_streams(fds);
	if (pid < 0)
		err(FAILED, "cannot start the command");
	if (!pid) {
		/* Shift the arguments over rsh's own, to make room for the command. */
		memmove(argv - 1, argv, argc * sizeof(*argv));
		argv[argc - 1] = frame.data;
		execv(argv[-1], argv - 1);
		err(127, "%s", argv[-1]);
	}

	input = start_pump(sock, fds[0]);
	relay_output(sock, fds);
	if (waitpid(pid, &status, 0) < 0)
		err(FAILED, "waitpid");
	frame.data[0] = (char)(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
	send_frame(sock, STATUS, 1);
	pthread_join(input, NULL);
	return 0;
}

static int serve(int argc, char **argv)
{
	struct sockaddr_in addr = { .sin_family = AF_INET, .sin_port = htons(PORT) };
	int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	/* Listen only on the test cluster's interface, never on a real network. */
	if (setsockopt(listener, SOL_SOCKET, SO_BINDTODEVICE, "mgmt", sizeof("mgmt")))
		err(FAILED, "no management interface");
	set_option(listener, IPPROTO_TCP, TCP_NODELAY, 1);
	if (bind(listener, (struct sockaddr *)&addr, sizeof(addr)) || listen(listener, 256))
		err(FAILED, "cannot listen");
	/* As a guest's init, this reaps the orphans too. */
	if (signal(SIGCHLD, SIG_IGN) == SIG_ERR)
		err(FAILED, "signal");
	warnx("ready");

	for (;;) {
		int sock = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		if (sock < 0)
			continue;
		if (!fork())
			exit(session(sock, argc, argv));
		close(sock);
	}
}

/* "host" is the machine outside; a node is nodeN or nodeN-v6. */
static uint32_t host_index(const char *host)
{
	unsigned long index;
	char *end;

	if (!strcmp(host, "host"))
		return HOST_INDEX;
	if (!strncmp(host, "node", 4)) {
		index = strtoul(host + 4, &end, 10);
		if (end > host + 4 && index < HOST_INDEX && (!*end || !strcmp(end, "-v6")))
			return index;
	}
	errx(FAILED, "%s: no such node", host);
}

static int dial(const char *host)
{
	struct sockaddr_in addr = {
		.sin_family = AF_INET,
		.sin_port = htons(PORT),
		.sin_addr.s_addr = htonl(MGMT_NET + host_index(host) + 1),
	};
	int sock = socket(AF_INET, SOCK_STREAM, 0);

	set_option(sock, IPPROTO_TCP, TCP_NODELAY, 1);
	/* Notice soon that a node has rebooted, but keep waiting for a frozen one. */
	set_option(sock, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_option(sock, IPPROTO_TCP, TCP_KEEPIDLE, 3);
	set_option(sock, IPPROTO_TCP, TCP_KEEPINTVL, 3);
	set_option(sock, IPPROTO_TCP, TCP_KEEPCNT, 100);
	set_option(sock, IPPROTO_TCP, TCP_USER_TIMEOUT, CONNECT_SECONDS * 1000);
	if (connect(sock, (struct sockaddr *)&addr, sizeof(addr)))
		err(FAILED, "%s", host);
	set_option(sock, IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
	return sock;
}

static void restore_tty(void)
{
	tcsetattr(STDIN_FILENO, TCSADRAIN, &saved_tty);
}

static bool make_tty_raw(void)
{
	struct termios raw;

	if (tcgetattr(STDIN_FILENO, &saved_tty) || atexit(restore_tty))
		return false;
	ioctl(STDIN_FILENO, TIOCGWINSZ, &frame.head.window);
	raw = saved_tty;
	cfmakeraw(&raw);
	return !tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
}

static int run(const char *host, char **words, bool tty)
{
	size_t len = 0;
	int sock;

	for (; *words; words++) {
		len += snprintf(frame.data + len, MAX_DATA - len, "%s%s", len ? " " : "", *words);
		if (len >= MAX_DATA)
			errx(FAILED, "the command is longer than %d bytes", MAX_DATA - 1);
	}
	sock = dial(host);
	if (!send_frame(sock, tty && make_tty_raw() ? RUN_TTY : RUN, len))
		err(FAILED, "%s", host);
	start_pump(STDIN_FILENO, sock);

	while (recv_frame(sock)) {
		if (frame.head.type == STATUS)
			return (unsigned char)frame.data[0];
		if (!write_all(frame.head.type == ERR ? STDERR_FILENO : STDOUT_FILENO,
			       frame.data, frame.head.len))
			err(FAILED, "write");
	}
	errx(FAILED, "%s: connection lost", host);
}

int main(int argc, char **argv)
{
	bool tty = argc > 1 && !strcmp(argv[1], "-t");

	if (argc < 3 + tty)
		errx(FAILED, "usage: rsh [-t] HOST COMMAND...");
	/* Fill closed standard streams, so that the socket does not get one of their numbers. */
	for (int fd = 0; fd < 3; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			err(FAILED, "/dev/null");
	if (!strcmp(argv[1], "--serve"))
		return serve(argc - 2, argv + 2);
	return run(argv[1 + tty], argv + 2 + tty, tty);
}
