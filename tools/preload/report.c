// SPDX-License-Identifier: GPL-2.0-only
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "fds.h"
#include "process.h"
#include "report.h"

/* How long to wait for an answer, since ocmctl may be stopped. */
#define RECLAIM_MS	2000

static uint64_t listener_uid, listener_number, token;

/* The program may clear its environment later. */
void report_setup(void)
{
	uint64_t *fields[] = { &listener_uid, &listener_number, &token };
	char *text = secure_getenv(RUN_ENV_REPORT);

	for (size_t i = 0; text && i < ARRAY_SIZE(fields); i++)
		*fields[i] = strtoull(text + (*text == ':'), &text, 10);
}

static int connect_to_ocmctl(void)
{
	struct sockaddr_un address;
	socklen_t length = run_address(&address, listener_number), size = sizeof(struct ucred);
	struct ucred peer;
	int fd;

	if (!token)
		return -1;
	fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	/* Check the uid: a daemon can outlive ocmctl, and then any user can bind the name. */
	if (fd >= 0 && !connect(fd, (struct sockaddr *)&address, length) &&
	    !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == listener_uid)
		return fd;
	fds_close(fd);
	return -1;
}

static bool transmit(enum run_event event, uint64_t value, int region)
{
	struct run_message message = { .token = token, .event = event, .value = value };
	struct iovec data = { &message, sizeof(message) };
	struct msghdr header = { .msg_iov = &data, .msg_iovlen = 1 };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(region))];
	} control = {};
	int fd = fds_get(KEPT_REPORT);

	if (region >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(region));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &region, sizeof(region));
		header.msg_control = &control;
		header.msg_controllen = sizeof(control);
	}
	return fd >= 0 && sendmsg(fd, &header, MSG_NOSIGNAL) > 0;
}

void report_region(enum run_event event, int region, uint64_t shared)
{
	fds_keep(KEPT_REPORT, connect_to_ocmctl());
	transmit(event, shared, region);
}

void report(enum run_event event, uint64_t value)
{
	transmit(event, value, -1);
}

bool report_reclaim(void)
{
	struct pollfd answer = { .fd = fds_get(KEPT_REPORT), .events = POLLIN };
	char byte;
	int ready;

	/* Discard late answers to earlier requests. */
	while (answer.fd >= 0 && recv(answer.fd, &byte, 1, 0) > 0)
		;
	if (!transmit(RUN_RECLAIM, 0, -1))
		return false;
	do
		ready = poll(&answer, 1, RECLAIM_MS);
	while (ready < 0 && errno == EINTR);
	return ready > 0 && recv(answer.fd, &byte, 1, 0) > 0;
}
