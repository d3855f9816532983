/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_API_NETLINK_NETLINK_H
#define OCM_API_NETLINK_NETLINK_H

#include <net/genetlink.h>
#include <net/sock.h>

#include "region/lifecycle.h"

int ocm_netlink_init(void);
void ocm_netlink_exit(void);

void ocm_netlink_region_event(enum ocm_region_event event, const struct ocm_region_info *info);

/* Leaves the cluster, even while memory is lent or borrowed. */
void ocm_admin_leave(void);

/* Removes the swap devices that are left. None is open, since that would pin the module. */
void ocm_swap_exit(void);

/* The rest is private to this folder. */
extern struct genl_family ocm_family;
extern const struct nla_policy ocm_node_policy[OCM_A_DOMAIN + 1];

enum { OCM_GROUP_NODES, OCM_GROUP_REGIONS };

struct ocm_node;

/* Sets the extended-ack message, and evaluates to @error. */
#define refuse(info, error, text) ({ GENL_SET_ERR_MSG(info, text); (error); })

/*
 * Replies are filtered by the credentials of the socket's opener, not the sender's, since a
 * setuid program can be tricked into writing to a socket. Valid as long as the socket is.
 */
static inline const struct cred *nl_opener_cred(const struct sk_buff *request)
{
	return NETLINK_CB(request).sk->sk_socket->file->f_cred;
}

/* Both the opener and the caller must have the capability. */
static inline bool nl_may_see_all(const struct sk_buff *request)
{
	return sk_capable(NETLINK_CB(request).sk, CAP_SYS_ADMIN);
}

/* Adds @item's attributes. Like every nl_put_*(), it returns true if the message is full. */
typedef bool ocm_nl_put_fn(struct sk_buff *skb, const void *item);

static inline bool nl_put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, OCM_A_PAD);
}

int ocm_nl_up(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_set(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_down(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_status(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_probe(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_key_check(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_cap_set(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_swap_add(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_swap_del(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_release(struct sk_buff *skb, struct genl_info *info);

int ocm_nl_dump_nodes(struct sk_buff *skb, struct netlink_callback *cb);
int ocm_nl_dump_regions(struct sk_buff *skb, struct netlink_callback *cb);
int ocm_nl_dump_borrowers(struct sk_buff *skb, struct netlink_callback *cb);
int ocm_nl_dump_caps(struct sk_buff *skb, struct netlink_callback *cb);
int ocm_nl_dump_swaps(struct sk_buff *skb, struct netlink_callback *cb);
int ocm_nl_dump_survey(struct sk_buff *skb, struct netlink_callback *cb);
int ocm_nl_survey_done(struct netlink_callback *cb);

int ocm_nl_require_admin(struct sk_buff *skb, struct genl_info *info);

/* Returns false if @skb is full, so that @item has to wait for the next call of the dump. */
bool ocm_nl_dump_one(struct sk_buff *skb, struct netlink_callback *cb, u8 cmd, ocm_nl_put_fn *put,
		     const void *item);
int ocm_nl_reply(struct genl_info *info, size_t size, ocm_nl_put_fn *put, const void *item);

/* The caller holds admin_lock. */
int ocm_nl_reply_status(struct genl_info *info);

void ocm_netlink_node_event(struct ocm_node *node);

#endif
