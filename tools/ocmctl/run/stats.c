// SPDX-License-Identifier: GPL-2.0-only
/* Adds up the regions of the command and its descendants: see contract.h. */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <unistd.h>

#include <linux/oncilla.h>

#include "../../preload/contract.h"
#include "run.h"

#define SAMPLE_MS	500

struct process {
	int connection;
	int region;		/* or -1 */
	uint64_t shared;	/* bytes shared with its parent at fork() */
	uint64_t placed;
	uint64_t read;
	uint64_t written;
	uint64_t stall_ns;
	bool waits;		/* for the answer to RUN_RECLAIM */
};

static struct process *processes;
static size_t count;
static struct run_stats stats;
static uint64_t token;
static int listener;
static bool out_of_descriptors;

void stats_listen(void)
{
	struct sockaddr_un address;
	uint64_t random[2];
	char *text;

	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		refuse_errno("cannot get random numbers");
	token = random[0] | 1;
	listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (listener < 0 ||
	    bind(listener, (struct sockaddr *)&address, run_address(&address, random[1])) ||
	    listen(listener, SOMAXCONN))
		refuse_errno("cannot listen for the command's reports");
	text = xasprintf("%u:%" PRIu64 ":%" PRIu64, geteuid(), random[1], token);
	setenv(RUN_ENV_REPORT, text, 1);
	free(text);
}

static void sample(struct process *process)
{
	struct ocm_ioc_query query = { .size = sizeof(query) };

	if (process->region < 0 || ioctl(process->region, OCM_IOC_QUERY, &query))
		return;
	process->placed = query.out_placed;
	process->read = query.out_read;
	process->written = query.out_written;
	process->stall_ns = query.out_stall_ns;
}

static uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* Memory that a child shares with its parent counts twice only up to what the child has written. */
static void note_peak(void)
{
	uint64_t sum = 0;

	for (const struct process *p = processes; p < processes + count; p++) {
		sum += p->placed - least(p->placed, p->shared - least(p->shared, p->written));
		if (p->placed > stats.peak)
			stats.peak = p->placed;
	}
	if (sum > stats.peak)
		stats.peak = sum;
}

static void sample_all(void)
{
	for (size_t i = 0; i < count; i++)
		sample(&processes[i]);
	note_peak();
}

static void retire(struct process *process)
{
	sample(process);
	note_peak();
	stats.read += process->read;
	stats.written += process->written;
	stats.stall_ns += process->stall_ns;
	if (process->region >= 0)
		close(process->region);
	close(process->connection);
	*process = processes[--count];
	out_of_descriptors = false;
}

static void handle(struct process *process, const struct run_message *message, int *fd)
{
	switch (message->event) {
	case RUN_CREATED:
	case RUN_FORKED:
		stats.regions++;
		if (process->region >= 0)
			break;
		process->region = *fd;
		process->shared = message->value;
		*fd = -1;
		break;
	case RUN_PEAK:
		process->placed = message->value;
		note_peak();
		sample(process);
		break;
	case RUN_RECLAIM:
		process->waits = true;
		break;
	case RUN_REFUSED:
		stats.refusals++;
		stats.refusal = (int)message->value;
		break;
	}
}

/* Returns whether the connection is still open. */
static bool receive(struct process *process)
{
	for (;;) {
		struct run_message message;
		struct iovec data = { &message, sizeof(message) };
		union {
			struct cmsghdr header;
			char bytes[CMSG_SPACE(sizeof(int))];
		} control = {};
		struct msghdr header = {
			.msg_iov = &data,
			.msg_iovlen = 1,
			.msg_control = &control,
			.msg_controllen = CMSG_LEN(sizeof(int)),
		};
		ssize_t length = recvmsg(process->connection, &header, MSG_CMSG_CLOEXEC);
		bool good = length == sizeof(message) && message.token == token;
		int fd = -1;

		/* The process exited with an answer unread, but its messages are still queued. */
		if (length < 0 && errno == ECONNRESET)
			continue;
		if (length < 0)
			return errno == EAGAIN;
		if (control.header.cmsg_type == SCM_RIGHTS && control.header.cmsg_len > CMSG_LEN(0))
			memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
		if (good)
			handle(process, &message, &fd);
		if (fd >= 0)
			close(fd);
		if (!good)
			return false;
	}
}

static void accept_all(void)
{
	int fd;

	while ((fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0) {
		processes = must(reallocarray(processes, count + 1, sizeof(*processes)));
		processes[count++] = (struct process){ .connection = fd, .region = -1 };
	}
	out_of_descriptors = errno == EMFILE || errno == ENFILE;
}

static void receive_all(void)
{
	accept_all();
	for (size_t i = count; i--;)
		if (!receive(&processes[i]))
			retire(&processes[i]);
}

/*
 * Answers RUN_RECLAIM. Receives once more first, since a process may have exited after
 * its socket was last read but before the request was sent.
 */
static void answer_all(void)
{
	bool asked = false;

	for (size_t i = 0; i < count; i++)
		asked |= processes[i].waits;
	if (!asked)
		return;
	receive_all();
	for (size_t i = 0; i < count; i++) {
		if (processes[i].waits)
			send(processes[i].connection, "", 1, MSG_NOSIGNAL);
		processes[i].waits = false;
	}
}

void stats_serve(int fd)
{
	static uint64_t sampled;
	bool readable = false;

	while (!readable) {
		struct pollfd *fds = xcalloc(count + 2, sizeof(*fds));

		fds[0].fd = fd;
		fds[1].fd = out_of_descriptors ? -1 : listener;
		for (size_t i = 0; i < count; i++)
			fds[i + 2].fd = processes[i].connection;
		for (size_t i = 0; i < count + 2; i++)
			fds[i].events = POLLIN;
		poll(fds, count + 2, count ? SAMPLE_MS : -1);
		readable = fds[0].revents;
		free(fds);

		receive_all();
		answer_all();
		if (now_ms() - sampled >= SAMPLE_MS) {
			sample_all();
			sampled = now_ms();
		}
	}
}

const struct run_stats *stats_finish(void)
{
	receive_all();
	close(listener);
	sample_all();
	stats.running = count;
	while (count)
		retire(&processes[0]);
	return &stats;
}
