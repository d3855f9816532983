// SPDX-License-Identifier: GPL-2.0-only
/* Talking to the module over generic netlink. */
#include <errno.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include "kernel.h"
#include "util.h"

#define DUMP_TRIES	5
#define RECEIVE_SIZE	(64 << 10)
#define EVENT_BACKLOG	(8 << 20)

static __thread struct nl_sock *sock;
static __thread int family;
static __thread ino_t instance;	/* of the module that @family belongs to */
static __thread char ack_message[256];

bool module_is_loaded(void)
{
	char state[16];

	return read_text(state, sizeof(state), "/sys/module/oncilla/initstate") &&
	       !strcmp(state, "live");
}

/* Differs each time that the module is loaded, and is 0 while it is not. */
static ino_t module_instance(void)
{
	struct stat directory;

	return stat("/sys/module/oncilla", &directory) ? 0 : directory.st_ino;
}

void module_load(void)
{
	char *argv[] = { "modprobe", "oncilla", NULL };
	struct utsname system;
	int status, error;
	pid_t pid;

	if (module_is_loaded())
		return;
	if (geteuid())
		die("the oncilla module is not loaded, and only root can load it");
	error = posix_spawnp(&pid, argv[0], NULL, NULL, argv, environ);
	if (error == ENOENT)
		error = posix_spawn(&pid, "/sbin/modprobe", NULL, NULL, argv, environ);
	if (error)
		die("cannot run modprobe to load the oncilla module: %s", strerror(error));
	waitpid(pid, &status, 0);
	if (module_is_loaded())
		return;
	uname(&system);
	die("%s: cannot load the oncilla module: build it for kernel %s with 'make && make install'; if it is installed, see dmesg",
	    system.nodename, system.release);
}

/* Tries the privileged option, which can exceed the system's limit, then the plain one. */
static void raise_buffer(int forced, int plain, int size)
{
	if (setsockopt(nl_socket_get_fd(sock), SOL_SOCKET, forced, &size, sizeof(size)))
		setsockopt(nl_socket_get_fd(sock), SOL_SOCKET, plain, &size, sizeof(size));
}

void kernel_close(void)
{
	nl_socket_free(sock);
	sock = NULL;
}

static int fail_to_open(int error, const char *message, const char *detail)
{
	snprintf(ack_message, sizeof(ack_message), "%s%s", message, detail);
	kernel_close();
	return error;
}

/* Returns 0 or an errno, which kernel_error() explains. */
static int try_open(void)
{
	int on = 1, error;

	/* Looking the family up would load the module. */
	if (!module_is_loaded())
		return fail_to_open(ENODEV, NOT_LOADED_MESSAGE, "");
	if (sock && instance == module_instance())
		return 0;
	instance = module_instance();
	kernel_close();
	sock = must(nl_socket_alloc());
	error = genl_connect(sock);
	if (error)
		return fail_to_open(EIO, "cannot open a netlink socket: ", nl_geterror(error));
	family = genl_ctrl_resolve(sock, OCM_GENL_NAME);
	if (family < 0)
		return fail_to_open(ENOENT, "the oncilla module cannot be reached from this network namespace",
				    ": run ocmctl on the host");
	setsockopt(nl_socket_get_fd(sock), SOL_NETLINK, NETLINK_EXT_ACK, &on, sizeof(on));
	setsockopt(nl_socket_get_fd(sock), SOL_NETLINK, NETLINK_CAP_ACK, &on, sizeof(on));
	raise_buffer(SO_RCVBUFFORCE, SO_RCVBUF, EVENT_BACKLOG);
	return 0;
}

static void kernel_open(void)
{
	if (try_open())
		die("%s", ack_message);
}

static void decode_attribute(struct record *record, const struct nlattr *attr)
{
	int field = nla_type(attr), len = nla_len(attr);
	struct addr addr = { .len = len };
	char text[OCM_MAX_NAME + 1];

	if (field > OCM_A_MAX || fields[field].kind == KIND_NONE)
		return;
	if (fields[field].kind == KIND_TEXT) {
		nla_strlcpy(text, attr, sizeof(text));
		set_text(record, field, text);
	} else if (fields[field].kind == KIND_ADDR) {
		nla_memcpy(addr.bytes, attr, sizeof(addr.bytes));
		if (len == 4 || len == 16)
			set_addr(record, &addr);
	} else if (fields[field].kind == KIND_HISTOGRAM) {
		nla_memcpy(buckets_of(record, field), attr, OCM_HISTOGRAM_BUCKETS * sizeof(uint64_t));
	} else {
		set_number(record, field, len == 8 ? nla_get_u64(attr) :
					  len == 4 ? nla_get_u32(attr) :
					  len == 2 ? nla_get_u16(attr) :
					  len == 1 ? nla_get_u8(attr) : 1);
	}
}

static void decode(struct record *record, struct nlmsghdr *header)
{
	struct nlattr *attr;
	int left;

	nlmsg_for_each_attr(attr, header, GENL_HDRLEN, left)
		decode_attribute(record, attr);
}

/* The errno in the message that ends a reply. */
static int decode_end(struct nlmsghdr *header)
{
	int fixed = header->nlmsg_type == NLMSG_ERROR ? sizeof(struct nlmsgerr) : sizeof(int);
	struct nlattr *text = NULL;

	if (header->nlmsg_flags & NLM_F_ACK_TLVS)
		text = nlmsg_find_attr(header, fixed, NLMSGERR_ATTR_MSG);
	if (text)
		nla_strlcpy(ack_message, text, sizeof(ack_message));
	return -*(int *)nlmsg_data(header);
}

struct reply {
	struct records *records;
	bool ended;
	bool raced;	/* the list changed under the dump */
};

/* Receives one datagram. libnl's own loop would lose the errno and its extended ack. */
static int receive(struct reply *reply)
{
	struct nlmsghdr buffer[RECEIVE_SIZE / sizeof(struct nlmsghdr)];
	int len = recv(nl_socket_get_fd(sock), buffer, sizeof(buffer), 0);

	if (len < 0)
		return errno == EINTR ? 0 : errno;
	for (struct nlmsghdr *header = buffer; nlmsg_ok(header, len);
	     header = nlmsg_next(header, &len)) {
		reply->raced |= !!(header->nlmsg_flags & NLM_F_DUMP_INTR);
		if (header->nlmsg_type == NLMSG_ERROR || header->nlmsg_type == NLMSG_DONE) {
			reply->ended = true;
			return decode_end(header);
		}
		if (header->nlmsg_type == family && reply->records)
			decode(records_add(reply->records), header);
	}
	return 0;
}

static int exchange(struct nl_msg *request, struct reply *reply)
{
	struct nlmsghdr *header = nlmsg_hdr(request);
	int error = 0;

	ack_message[0] = '\0';
	if (header->nlmsg_len > RECEIVE_SIZE / 4)
		raise_buffer(SO_SNDBUFFORCE, SO_SNDBUF, header->nlmsg_len);
	nl_complete_msg(sock, request);
	if (send(nl_socket_get_fd(sock), header, header->nlmsg_len, 0) < 0)
		error = errno;
	/* The request may hold the cluster key. */
	explicit_bzero(header, header->nlmsg_len);
	nlmsg_free(request);
	while (!error && !reply->ended)
		error = receive(reply);
	return error;
}

static struct nl_msg *message_new(enum ocm_cmd cmd, size_t extra)
{
	struct nl_msg *request = must(nlmsg_alloc_size(4096 + extra));

	must(genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, family, 0, 0, cmd, OCM_GENL_VERSION));
	return request;
}

struct nl_msg *request_new(enum ocm_cmd cmd, size_t extra)
{
	kernel_open();
	return message_new(cmd, extra);
}

int request_send(struct nl_msg *request)
{
	return exchange(request, &(struct reply){});
}

int request_ask(struct nl_msg *request, struct records *replies)
{
	return exchange(request, &(struct reply){ .records = replies });
}

const char *kernel_error(int error)
{
	if (error == EPERM)
		return "this takes CAP_SYS_ADMIN: run it as root";
	if (error == ENETDOWN)
		return NOT_UP_MESSAGE;
	return ack_message[0] ? ack_message : strerror(error);
}

void request_run(struct nl_msg *request, const char *action)
{
	int error = request_send(request);

	if (error)
		die("cannot %s: %s", action, kernel_error(error));
}

void kernel_status(struct record *status)
{
	struct records records = {};
	int error;

	error = exchange(request_new(OCM_CMD_STATUS_GET, 0), &(struct reply){ .records = &records });
	if (error || records.count != 1)
		die("cannot read the status: %s", kernel_error(error ?: EPROTO));
	record_free(status);
	*status = records.at[0];
	free(records.at);
	set_number(status, OCM_A_STATE, status->has[OCM_A_RANK] ? OCM_NODE_UP : OCM_NODE_DOWN);
}

void kernel_status_up(struct record *status)
{
	kernel_status(status);
	if (!is_up(status))
		die(NOT_UP_MESSAGE);
}

int kernel_try_dump(enum ocm_cmd cmd, struct records *records)
{
	int error = try_open();

	/* Retry if the list changed during the dump. After DUMP_TRIES, keep the last result. */
	for (int try = 0; !error && try < DUMP_TRIES; try++) {
		struct nl_msg *request = message_new(cmd, 0);
		struct reply reply = { .records = records };

		records_free(records);
		nlmsg_hdr(request)->nlmsg_flags |= NLM_F_DUMP;
		error = exchange(request, &reply);
		if (!reply.raced)
			break;
	}
	return error == ENETDOWN ? 0 : error;
}

void kernel_dump(enum ocm_cmd cmd, struct records *records)
{
	int error;

	kernel_open();
	error = kernel_try_dump(cmd, records);
	if (error)
		die("cannot read from the module: %s", kernel_error(error));
}

int kernel_subscribe(const char *group)
{
	static struct nl_sock *lookup;
	int id;

	/* Resolve the group on a second socket, so that events do not mix with its replies. */
	kernel_open();
	if (!lookup) {
		lookup = must(nl_socket_alloc());
		if (genl_connect(lookup))
			return errno;
	}
	id = genl_ctrl_resolve_grp(lookup, OCM_GENL_NAME, group);
	if (id < 0)
		return ENOENT;
	if (setsockopt(nl_socket_get_fd(sock), SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, &id, sizeof(id)))
		return errno;
	return 0;
}

int kernel_next_events(struct records *events)
{
	struct pollfd ready = { .fd = nl_socket_get_fd(sock), .events = POLLIN };
	int error;

	/* Unloading the module ends the subscription without any notification. */
	while (poll(&ready, 1, 500) <= 0)
		if (module_instance() != instance)
			return ENODEV;
	error = receive(&(struct reply){ .records = events });
	if (error && error != ENOBUFS)
		die("cannot receive events: %s", strerror(error));
	return error;
}
