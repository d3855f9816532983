/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_API_SWAP_H
#define OCM_API_SWAP_H

#include <net/genetlink.h>

/* SCAFFOLD */
static inline int ocm_nl_swap_add(struct sk_buff *skb, struct genl_info *info) { return -EOPNOTSUPP; }
static inline int ocm_nl_swap_del(struct sk_buff *skb, struct genl_info *info) { return -EOPNOTSUPP; }
static inline int ocm_nl_dump_swaps(struct sk_buff *skb, struct netlink_callback *cb) { return 0; }

#endif
