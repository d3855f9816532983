/* SPDX-License-Identifier: GPL-2.0-only */
/* Bare generic netlink: unlike a library, it also sends what is malformed. */
#ifndef SELFTESTS_GENL_H
#define SELFTESTS_GENL_H

#include <linux/genetlink.h>
#include <linux/oncilla_netlink.h>

#include "util.h"

struct genl_msg {
	struct nlmsghdr nl;
	struct genlmsghdr genl;
	char attrs[8192];
};

struct genl_reply {
	int error;		/* a positive errno, or 0 */
	char text[256];		/* the extended ack's message */
	unsigned int count;	/* messages, of which the first few are kept */
	struct genl_msg msgs[8];
};

/* @flags is 0 or NLM_F_DUMP. */
void genl_start(struct genl_msg *msg, int cmd, int flags);
struct nlattr *genl_put(struct genl_msg *msg, int type, const void *data, size_t len);
void genl_put_u32(struct genl_msg *msg, int type, uint32_t value);
void genl_put_u64(struct genl_msg *msg, int type, uint64_t value);
/* Makes @nest, put with NLA_F_NESTED and no data, hold all that was put since. */
void genl_end_nest(struct genl_msg *msg, struct nlattr *nest);

/* The reply lasts until the thread's next call. */
const struct genl_reply *genl_call(struct genl_msg *msg);
/* On a socket from genl_open(), not one of its own. */
int genl_open(void);
const struct genl_reply *genl_call_on(int sock, struct genl_msg *msg);
/* A request with no attributes. */
const struct genl_reply *genl_ask(int cmd, int flags);

const struct nlattr *genl_find(const struct genl_msg *msg, int type);
/* Of any width. Dies if it is absent. */
uint64_t genl_number(const struct genl_msg *msg, int type);

static inline const void *genl_data(const struct nlattr *attr)
{
	return attr + 1;
}

/* An attribute of this node's status, such as OCM_A_BORROWED. */
uint64_t status_number(int type);

#endif
