/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_API_NETLINK_SWAP_H
#define OCM_API_NETLINK_SWAP_H

#include <net/genetlink.h>

int ocm_nl_swap_add(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_swap_del(struct sk_buff *skb, struct genl_info *info);
int ocm_nl_dump_swaps(struct sk_buff *skb, struct netlink_callback *cb);

/* Removes the devices that are left. None is open, since that would pin the module. */
void ocm_swap_exit(void);

#endif
