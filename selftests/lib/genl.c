// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "genl.h"

static char *end_of(const struct nlmsghdr *nl)
{
	return (char *)nl + nl->nlmsg_len;
}

void genl_start(struct genl_msg *msg, int cmd, int flags)
{
	memset(msg, 0, sizeof(*msg));
	msg->nl.nlmsg_len = offsetof(struct genl_msg, attrs);
	msg->nl.nlmsg_flags = NLM_F_REQUEST | (flags ?: NLM_F_ACK);
	msg->genl.cmd = cmd;
	msg->genl.version = OCM_GENL_VERSION;
}

struct nlattr *genl_put(struct genl_msg *msg, int type, const void *data, size_t len)
{
	struct nlattr *attr = (struct nlattr *)end_of(&msg->nl);

	msg->nl.nlmsg_len += NLA_ALIGN(NLA_HDRLEN + len);
	must(msg->nl.nlmsg_len <= sizeof(*msg));
	attr->nla_type = type;
	attr->nla_len = NLA_HDRLEN + len;
	if (len)
		memcpy(attr + 1, data, len);
	return attr;
}

void genl_put_u32(struct genl_msg *msg, int type, uint32_t value)
{
	genl_put(msg, type, &value, sizeof(value));
}

void genl_put_u64(struct genl_msg *msg, int type, uint64_t value)
{
	genl_put(msg, type, &value, sizeof(value));
}

void genl_end_nest(struct genl_msg *msg, struct nlattr *nest)
{
	nest->nla_len = end_of(&msg->nl) - (char *)nest;
}

static const struct nlattr *find(const char *at, const char *end, int type)
{
	while (at + NLA_HDRLEN <= end) {
		const struct nlattr *attr = (const struct nlattr *)at;

		if ((attr->nla_type & NLA_TYPE_MASK) == type)
			return attr;
		at += NLA_ALIGN(attr->nla_len);
	}
	return NULL;
}

const struct nlattr *genl_find(const struct genl_msg *msg, int type)
{
	return find(msg->attrs, end_of(&msg->nl), type);
}

uint64_t genl_number(const struct genl_msg *msg, int type)
{
	const struct nlattr *attr = genl_find(msg, type);
	uint64_t value;

	if (!attr)
		die("the reply has no attribute %d", type);
	switch (attr->nla_len - NLA_HDRLEN) {
	case 1:
		return *(const uint8_t *)genl_data(attr);
	case 2:
		return *(const uint16_t *)genl_data(attr);
	case 4:
		return *(const uint32_t *)genl_data(attr);
	case 8:
		memcpy(&value, genl_data(attr), sizeof(value));
		return value;
	default:
		die("attribute %d is no number", type);
	}
}

/* Returns whether @nl ends the reply. */
static bool take(struct genl_reply *reply, const struct nlmsghdr *nl)
{
	const char *body = NLMSG_DATA(nl);
	const struct nlattr *text;

	if (nl->nlmsg_type != NLMSG_ERROR && nl->nlmsg_type != NLMSG_DONE) {
		must(nl->nlmsg_len <= sizeof(reply->msgs[0]));
		if (reply->count < sizeof(reply->msgs) / sizeof(reply->msgs[0]))
			memcpy(&reply->msgs[reply->count], nl, nl->nlmsg_len);
		reply->count++;
		return false;
	}
	reply->error = -*(const int *)body;
	body += nl->nlmsg_type == NLMSG_ERROR ? sizeof(struct nlmsgerr) : sizeof(int);
	text = find(body, end_of(nl), NLMSGERR_ATTR_MSG);
	snprintf(reply->text, sizeof(reply->text), "%s", text ? (const char *)genl_data(text) : "");
	return true;
}

static void exchange(int sock, const struct genl_msg *msg, struct genl_reply *reply)
{
	static __thread uint32_t buf[8192];

	reply->count = 0;
	must(send(sock, msg, msg->nl.nlmsg_len, 0) == (ssize_t)msg->nl.nlmsg_len);
	for (;;) {
		ssize_t len = TEMP_FAILURE_RETRY(recv(sock, buf, sizeof(buf), 0));

		must(len > 0);
		for (char *at = (char *)buf; at < (char *)buf + len;) {
			const struct nlmsghdr *nl = (const struct nlmsghdr *)at;

			if (take(reply, nl))
				return;
			at += NLMSG_ALIGN(nl->nlmsg_len);
		}
	}
}

int genl_open(void)
{
	int sock = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_GENERIC);
	const int on = 1;

	must(sock >= 0);
	must(!setsockopt(sock, SOL_NETLINK, NETLINK_EXT_ACK, &on, sizeof(on)));
	must(!setsockopt(sock, SOL_NETLINK, NETLINK_CAP_ACK, &on, sizeof(on)));
	return sock;
}

const struct genl_reply *genl_call_on(int sock, struct genl_msg *msg)
{
	static __thread struct genl_reply reply;
	struct genl_msg lookup;

	/* The family's number changes when the module is reloaded. */
	genl_start(&lookup, CTRL_CMD_GETFAMILY, 0);
	lookup.nl.nlmsg_type = GENL_ID_CTRL;
	genl_put(&lookup, CTRL_ATTR_FAMILY_NAME, OCM_GENL_NAME, sizeof(OCM_GENL_NAME));
	exchange(sock, &lookup, &reply);
	if (reply.error)
		die("the module is not loaded");

	msg->nl.nlmsg_type = genl_number(&reply.msgs[0], CTRL_ATTR_FAMILY_ID);
	exchange(sock, msg, &reply);
	return &reply;
}

const struct genl_reply *genl_call(struct genl_msg *msg)
{
	int sock = genl_open();
	const struct genl_reply *reply = genl_call_on(sock, msg);

	close(sock);
	return reply;
}

const struct genl_reply *genl_ask(int cmd, int flags)
{
	struct genl_msg msg;

	genl_start(&msg, cmd, flags);
	return genl_call(&msg);
}

uint64_t status_number(int type)
{
	const struct genl_reply *reply = genl_ask(OCM_CMD_STATUS_GET, 0);

	must(!reply->error && reply->count == 1);
	return genl_number(&reply->msgs[0], type);
}
