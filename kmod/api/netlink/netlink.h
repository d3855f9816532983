/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_API_NETLINK_NETLINK_H
#define OCM_API_NETLINK_NETLINK_H

#include <net/genetlink.h>
#include <net/sock.h>

#include "region/lifecycle.h"

int ocm_netlink_init(void);
void ocm_netlink_exit(void);

void ocm_netlink_region_event(enum ocm_region_event event, const struct ocm_region_info *info);

/* Leaves the cluster, whatever that loses. */
void ocm_admin_leave(void);

/* Between the netlink files. */
extern struct genl_family ocm_family;
extern const struct nla_policy ocm_node_policy[OCM_A_DOMAIN + 1];

enum { OCM_GROUP_NODES, OCM_GROUP_REGIONS };

struct ocm_node;

#define refuse(info, error, text) ({ GENL_SET_ERR_MSG(info, text); (error); })

/*
 * A request is answered for whoever opened its socket, since a setuid program can be
 * made to write to one. This lasts as long as the socket.
 */
static inline const struct cred *opener_of(const struct sk_buff *request)
{
	return NETLINK_CB(request).sk->sk_socket->file->f_cred;
}

/* Both the opener and the caller must have the capability. */
static inline bool may_see_all(const struct sk_buff *request)
{
	return sk_capable(NETLINK_CB(request).sk, CAP_SYS_ADMIN);
}

/* Returns true if the message is full. */
static inline bool put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, OCM_A_PAD);
}

int ocm_nl_up(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_set(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_down(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_status(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_probe(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_cap_set(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_release(struct sk_buff *skb, struct genl_info *info);

int ocm_nl_dump_nodes(struct sk_buff *skb, struct netlink_callback *cb);
int ocm_nl_dump_regions(struct sk_buff *skb, struct netlink_callback *cb);
int ocm_nl_dump_borrowers(struct sk_buff *skb, struct netlink_callback *cb);
int ocm_nl_dump_caps(struct sk_buff *skb, struct netlink_callback *cb);
int ocm_nl_dump_survey(struct sk_buff *skb, struct netlink_callback *cb);
int ocm_nl_survey_done(struct netlink_callback *cb);

int ocm_nl_require_admin(struct sk_buff *skb, struct genl_info *info);

/* Returns false if @item has to wait for the next part of the dump. */
bool ocm_nl_dump_one(struct sk_buff *skb, struct netlink_callback *cb, u8 cmd,
		     bool (*put)(struct sk_buff *skb, const void *item), const void *item);

/* With the configuration held still. */
int ocm_nl_reply_status(struct genl_info *info);

void ocm_netlink_node_event(struct ocm_node *node);

#endif
