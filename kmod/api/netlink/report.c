// SPDX-License-Identifier: GPL-2.0-only
/* What the netlink family tells: status, dumps and events. */
#include "api/netlink/netlink.h"
#include "cluster/cluster.h"
#include "donor/donor.h"
#include "store/quota.h"

/* These all return true if the message is full, so that they chain with ||. */
static bool put_ip(struct sk_buff *skb, struct in6_addr ip)
{
	if (ipv6_addr_v4mapped(&ip))
		return nla_put_in_addr(skb, OCM_A_ADDR, ip.s6_addr32[3]);
	return nla_put_in6_addr(skb, OCM_A_ADDR, &ip);
}

static bool put_addr(struct sk_buff *skb, const union ocm_addr *addr)
{
	return put_ip(skb, ocm_addr_ip(addr)) || nla_put_u16(skb, OCM_A_PORT, ocm_addr_port(addr));
}

static bool put_heard(struct sk_buff *skb, const struct ocm_node_info *node)
{
	return put_u64(skb, OCM_A_LEND, node->offer.lend) ||
	       put_u64(skb, OCM_A_FREE, node->offer.free) ||
	       put_u64(skb, OCM_A_RTT_NS, node->rtt_ns) ||
	       put_u64(skb, OCM_A_SILENT_MS, jiffies64_to_msecs(node->silent));
}

static bool put_greeting(struct sk_buff *skb, const struct ocm_node_info *node)
{
	return nla_put_u32(skb, OCM_A_VERSION_MIN, node->version_min) ||
	       nla_put_u32(skb, OCM_A_VERSION_MAX, node->version_max) ||
	       nla_put_u32(skb, OCM_A_MTU, node->mtu);
}

static bool put_node(struct sk_buff *skb, const void *item)
{
	const struct ocm_node_info *node = item;
	struct in6_addr ip = ocm_addr_ip(&node->addr);

	return (node->rank != OCM_NO_RANK && nla_put_u32(skb, OCM_A_RANK, node->rank)) ||
	       nla_put_string(skb, OCM_A_NAME, node->name) ||
	       put_addr(skb, &node->addr) ||
	       (!ocm_addr_cmp(&node->addr, &ocm_self) && nla_put_flag(skb, OCM_A_SELF)) ||
	       (node->domain[0] && nla_put_string(skb, OCM_A_DOMAIN, node->domain)) ||
	       nla_put_u32(skb, OCM_A_STATE, node->state) ||
	       nla_put_u32(skb, OCM_A_ERROR, -node->error) ||
	       put_u64(skb, OCM_A_BORROWED, node->borrowed) ||
	       put_u64(skb, OCM_A_LENT, ocm_donor_lent_to(&ip, ocm_addr_port(&node->addr))) ||
	       put_u64(skb, OCM_A_READ, node->read) ||
	       put_u64(skb, OCM_A_WRITTEN, node->written) ||
	       put_u64(skb, OCM_A_CONNECTS, node->connects) ||
	       (node->mtu && put_greeting(skb, node)) ||
	       (node->connects && put_heard(skb, node));
}

static bool put_region(struct sk_buff *skb, const void *item)
{
	const struct ocm_region_info *region = item;

	return put_u64(skb, OCM_A_ID, region->id) ||
	       nla_put_u32(skb, OCM_A_UID, from_kuid_munged(&init_user_ns, region->uid)) ||
	       nla_put_u32(skb, OCM_A_PID, region->pid) ||
	       nla_put_string(skb, OCM_A_NAME, region->comm) ||
	       put_u64(skb, OCM_A_LENGTH, region->length) ||
	       nla_put_u32(skb, OCM_A_COPIES, region->store.copies) ||
	       nla_put_u32(skb, OCM_A_HEALTH, region->store.health) ||
	       put_u64(skb, OCM_A_REMOTE, region->store.placed) ||
	       put_u64(skb, OCM_A_RESIDENT, region->resident) ||
	       put_u64(skb, OCM_A_DIRTY, region->dirty) ||
	       put_u64(skb, OCM_A_DEGRADED, min(region->store.degraded, region->length)) ||
	       put_u64(skb, OCM_A_LOST, min(region->store.lost, region->length)) ||
	       put_u64(skb, OCM_A_FAULTS, region->counters.faults) ||
	       put_u64(skb, OCM_A_READ, region->counters.read) ||
	       put_u64(skb, OCM_A_WRITTEN, region->counters.written);
}

static bool put_borrower(struct sk_buff *skb, const void *item)
{
	const struct ocm_borrower_info *borrower = item;

	return put_addr(skb, &borrower->addr) ||
	       nla_put_u32(skb, OCM_A_STATE, borrower->connected ? OCM_NODE_UP : OCM_NODE_DOWN) ||
	       put_u64(skb, OCM_A_LENT, borrower->lent) ||
	       put_u64(skb, OCM_A_EXCESS, borrower->excess) ||
	       put_u64(skb, OCM_A_STUCK, borrower->stuck) ||
	       put_u64(skb, OCM_A_SILENT_MS, jiffies64_to_msecs(borrower->silent));
}

struct cap_info {
	struct ocm_cap_key key;
	u64 limit;
};

static bool put_cap(struct sk_buff *skb, const void *item)
{
	const struct cap_info *cap = item;
	const struct ocm_cap_key *key = &cap->key;

	if (put_u64(skb, OCM_A_LIMIT, cap->limit))
		return true;
	switch (key->kind) {
	case OCM_CAP_USER:
		return nla_put_u32(skb, OCM_A_UID, key->id) ||
		       put_u64(skb, OCM_A_USED, ocm_quota_used(key));
	case OCM_CAP_CGROUP:
		return put_u64(skb, OCM_A_CGROUP, key->id) ||
		       put_u64(skb, OCM_A_USED, ocm_quota_used(key));
	case OCM_CAP_PEER:
		return put_ip(skb, key->peer) ||
		       put_u64(skb, OCM_A_USED, ocm_donor_lent_to(&key->peer, 0));
	default:
		return nla_put_flag(skb, OCM_A_ANY_PEER);
	}
}

static bool put_self(struct sk_buff *skb)
{
	struct ocm_node_info self;
	struct ocm_port_info port;
	struct ocm_node *node;
	u32 rank, size;

	size = ocm_node_list_size(&rank);
	node = ocm_node_list_at(rank);
	ocm_node_describe(node, &self);
	ocm_node_put(node);

	return nla_put_u32(skb, OCM_A_RANK, rank) ||
	       nla_put_string(skb, OCM_A_NAME, self.name) ||
	       put_addr(skb, &self.addr) ||
	       nla_put_u32(skb, OCM_A_NODES, size) ||
	       (ocm_cluster_port(&port) && (nla_put_string(skb, OCM_A_DEVICE, port.device) ||
					    nla_put_u32(skb, OCM_A_DEVICE_PORT, port.port) ||
					    nla_put_u32(skb, OCM_A_MTU, port.mtu)));
}

static bool put_settings(struct sk_buff *skb)
{
	unsigned long grace = ocm_auth_grace();

	return nla_put_u32(skb, OCM_A_TIMEOUT_MS, ocm_settings.timeout_ms) ||
	       nla_put_u32(skb, OCM_A_LEASE_MS, ocm_settings.lease_ms) ||
	       nla_put_u32(skb, OCM_A_SUSPICION_MS, ocm_settings.suspicion_ms) ||
	       nla_put_u32(skb, OCM_A_COPIES, ocm_settings.copies) ||
	       nla_put_u8(skb, OCM_A_TOS, ocm_settings.tos) ||
	       (grace && nla_put_u32(skb, OCM_A_KEY_GRACE_MS, jiffies_to_msecs(grace)));
}

static bool put_totals(struct sk_buff *skb)
{
	struct ocm_donor_status donor;

	ocm_donor_status(&donor);
	return put_u64(skb, OCM_A_LEND, donor.lend) ||
	       put_u64(skb, OCM_A_LENT, donor.lent) ||
	       put_u64(skb, OCM_A_FREE, donor.free) ||
	       put_u64(skb, OCM_A_EXCESS, donor.excess) ||
	       put_u64(skb, OCM_A_STUCK, donor.stuck) ||
	       put_u64(skb, OCM_A_BORROWED, ocm_node_list_borrowed()) ||
	       nla_put_u32(skb, OCM_A_REGIONS, ocm_store_count());
}

int ocm_nl_reply_status(struct genl_info *info)
{
	struct sk_buff *skb = genlmsg_new(GENLMSG_DEFAULT_SIZE, GFP_KERNEL);
	void *header;

	if (!skb)
		return -ENOMEM;
	header = genlmsg_put_reply(skb, info, &ocm_family, 0, info->genlhdr->cmd);
	if (!header || nla_put_u32(skb, OCM_A_VERSION_MIN, OCM_WIRE_VERSION_MIN) ||
	    nla_put_u32(skb, OCM_A_VERSION_MAX, OCM_WIRE_VERSION_MAX) ||
	    (ocm_cluster_is_up() && (put_self(skb) || put_settings(skb) || put_totals(skb)))) {
		nlmsg_free(skb);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return genlmsg_reply(skb, info);
}

bool ocm_nl_dump_one(struct sk_buff *skb, struct netlink_callback *cb, u8 cmd,
		     bool (*put)(struct sk_buff *skb, const void *item), const void *item)
{
	void *header = genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq,
				   &ocm_family, NLM_F_MULTI, cmd);

	if (!header)
		return false;
	if (put(skb, item)) {
		genlmsg_cancel(skb, header);
		return false;
	}
	genl_dump_check_consistent(cb, header);
	genlmsg_end(skb, header);
	return true;
}

int ocm_nl_dump_nodes(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct ocm_node_info info;
	struct ocm_node *node;

	for (; (node = ocm_node_list_at(cb->args[0])); cb->args[0]++) {
		cb->seq = ocm_node_list_version();
		ocm_node_describe(node, &info);
		ocm_node_put(node);
		if (info.rank == OCM_NO_RANK && !info.borrowed)
			continue;
		if (!ocm_nl_dump_one(skb, cb, OCM_CMD_NODE_GET, put_node, &info))
			break;
	}
	return skb->len;
}

int ocm_nl_dump_regions(struct sk_buff *skb, struct netlink_callback *cb)
{
	kuid_t own = opener_of(cb->skb)->euid;
	bool all = may_see_all(cb->skb);
	struct ocm_region_info info;

	for (; ocm_region_info_next(cb->args[0], &info); cb->args[0] = info.id + 1) {
		cond_resched();
		if (!all && !uid_eq(info.uid, own))
			continue;
		if (!ocm_nl_dump_one(skb, cb, OCM_CMD_REGION_GET, put_region, &info))
			break;
	}
	return skb->len;
}

int ocm_nl_dump_borrowers(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct ocm_borrower_info info;

	while (ocm_borrower_next(cb->args[0], &info) &&
	       ocm_nl_dump_one(skb, cb, OCM_CMD_BORROWER_GET, put_borrower, &info))
		cb->args[0] = info.serial + 1;
	return skb->len;
}

int ocm_nl_dump_caps(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct cap_info cap;

	while (ocm_cap_at(cb->args[0], &cap.key, &cap.limit) &&
	       ocm_nl_dump_one(skb, cb, OCM_CMD_CAP_GET, put_cap, &cap))
		cb->args[0]++;
	return skb->len;
}

static void multicast(unsigned int group, u8 cmd,
		      bool (*put)(struct sk_buff *skb, const void *item), const void *item)
{
	struct sk_buff *skb;
	void *header;

	if (!genl_has_listeners(&ocm_family, &init_net, group))
		return;
	skb = genlmsg_new(GENLMSG_DEFAULT_SIZE, GFP_KERNEL);
	header = skb ? genlmsg_put(skb, 0, 0, &ocm_family, 0, cmd) : NULL;
	if (!header || put(skb, item)) {
		nlmsg_free(skb);
		genl_set_err(&ocm_family, &init_net, 0, group, -ENOBUFS);
		return;
	}
	genlmsg_end(skb, header);
	genlmsg_multicast(&ocm_family, skb, 0, group, GFP_KERNEL);
}

void ocm_netlink_node_event(struct ocm_node *node)
{
	struct ocm_node_info info;

	ocm_node_describe(node, &info);
	/* The news is the outcome, even if the next attempt is already asked for. */
	info.state = ocm_node_state(node);
	multicast(OCM_GROUP_NODES, OCM_CMD_NODE_NTF, put_node, &info);
}

struct region_event {
	enum ocm_region_event event;
	const struct ocm_region_info *info;
};

static bool put_region_event(struct sk_buff *skb, const void *item)
{
	const struct region_event *news = item;

	return nla_put_u32(skb, OCM_A_EVENT, news->event) || put_region(skb, news->info);
}

void ocm_netlink_region_event(enum ocm_region_event event, const struct ocm_region_info *info)
{
	struct region_event news = { event, info };

	multicast(OCM_GROUP_REGIONS, OCM_CMD_REGION_NTF, put_region_event, &news);
}
