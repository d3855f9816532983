// SPDX-License-Identifier: GPL-2.0-only
/* The netlink family's reports: status, dumps and notifications. */
#include "api/netlink/netlink.h"
#include "cluster/cluster.h"
#include "donor/donor.h"
#include "named/named.h"
#include "store/quota.h"

static bool nl_put_ip(struct sk_buff *skb, struct in6_addr ip)
{
	if (ipv6_addr_v4mapped(&ip))
		return nla_put_in_addr(skb, OCM_A_ADDR, ip.s6_addr32[3]);
	return nla_put_in6_addr(skb, OCM_A_ADDR, &ip);
}

static bool nl_put_addr(struct sk_buff *skb, const union ocm_addr *addr)
{
	return nl_put_ip(skb, ocm_addr_ip(addr)) ||
	       nla_put_u16(skb, OCM_A_PORT, ocm_addr_port(addr));
}

static bool nl_put_heartbeat(struct sk_buff *skb, const struct ocm_node_info *node)
{
	return nl_put_u64(skb, OCM_A_LEND, node->offer.lend) ||
	       nl_put_u64(skb, OCM_A_FREE, node->offer.free) ||
	       nl_put_u64(skb, OCM_A_RTT_NS, node->rtt_ns) ||
	       nl_put_u64(skb, OCM_A_SILENT_MS, jiffies64_to_msecs(node->silent));
}

static bool nl_put_handshake(struct sk_buff *skb, const struct ocm_node_info *node)
{
	return nla_put_u32(skb, OCM_A_VERSION_MIN, node->version_min) ||
	       nla_put_u32(skb, OCM_A_VERSION_MAX, node->version_max) ||
	       nla_put_u32(skb, OCM_A_MTU, node->mtu);
}

static bool nl_put_node(struct sk_buff *skb, const void *item)
{
	const struct ocm_node_info *node = item;
	struct in6_addr ip = ocm_addr_ip(&node->addr);

	return (node->rank != OCM_NO_RANK && nla_put_u32(skb, OCM_A_RANK, node->rank)) ||
	       nla_put_string(skb, OCM_A_NAME, node->name) ||
	       nl_put_addr(skb, &node->addr) ||
	       (!ocm_addr_cmp(&node->addr, &ocm_self) && nla_put_flag(skb, OCM_A_SELF)) ||
	       (node->domain[0] && nla_put_string(skb, OCM_A_DOMAIN, node->domain)) ||
	       nla_put_u32(skb, OCM_A_STATE, node->state) ||
	       nla_put_u32(skb, OCM_A_ERROR, -node->error) ||
	       nl_put_u64(skb, OCM_A_BORROWED, node->borrowed) ||
	       nl_put_u64(skb, OCM_A_LENT, ocm_donor_lent_to(&ip, ocm_addr_port(&node->addr))) ||
	       nl_put_u64(skb, OCM_A_READ, node->read) ||
	       nl_put_u64(skb, OCM_A_WRITTEN, node->written) ||
	       nl_put_u64(skb, OCM_A_CONNECTS, node->connects) ||
	       (node->mtu && nl_put_handshake(skb, node)) ||
	       (node->connects && nl_put_heartbeat(skb, node));
}

static bool nl_put_region(struct sk_buff *skb, const void *item)
{
	const struct ocm_region_info *region = item;

	return nl_put_u64(skb, OCM_A_ID, region->id) ||
	       nla_put_u32(skb, OCM_A_UID, from_kuid_munged(&init_user_ns, region->uid)) ||
	       nla_put_u32(skb, OCM_A_PID, region->pid) ||
	       nla_put_string(skb, OCM_A_NAME, region->comm) ||
	       nl_put_u64(skb, OCM_A_LENGTH, region->length) ||
	       nla_put_u32(skb, OCM_A_COPIES, region->store.copies) ||
	       nla_put_u32(skb, OCM_A_ENCRYPT, region->store.encrypted) ||
	       nla_put_u32(skb, OCM_A_HEALTH, region->store.health) ||
	       nl_put_u64(skb, OCM_A_REMOTE, region->store.placed) ||
	       nl_put_u64(skb, OCM_A_RESIDENT, region->resident) ||
	       nl_put_u64(skb, OCM_A_DIRTY, region->dirty) ||
	       nl_put_u64(skb, OCM_A_DEGRADED, min(region->store.degraded, region->length)) ||
	       nl_put_u64(skb, OCM_A_LOST, min(region->store.lost, region->length)) ||
	       nl_put_u64(skb, OCM_A_FAULTS, region->counters.faults) ||
	       nl_put_u64(skb, OCM_A_READ, region->counters.read) ||
	       nl_put_u64(skb, OCM_A_WRITTEN, region->counters.written);
}

static bool nl_put_borrower(struct sk_buff *skb, const void *item)
{
	const struct ocm_borrower_info *borrower = item;

	return nl_put_addr(skb, &borrower->addr) ||
	       nla_put_u32(skb, OCM_A_STATE, borrower->connected ? OCM_NODE_UP : OCM_NODE_DOWN) ||
	       nl_put_u64(skb, OCM_A_LENT, borrower->lent) ||
	       nl_put_u64(skb, OCM_A_EXCESS, borrower->excess) ||
	       nl_put_u64(skb, OCM_A_STUCK, borrower->stuck) ||
	       nl_put_u64(skb, OCM_A_SILENT_MS, jiffies64_to_msecs(borrower->silent));
}

struct cap_info {
	struct ocm_cap_key key;
	u64 limit;
};

static bool nl_put_cap(struct sk_buff *skb, const void *item)
{
	const struct cap_info *cap = item;
	const struct ocm_cap_key *key = &cap->key;

	if (nl_put_u64(skb, OCM_A_LIMIT, cap->limit))
		return true;
	switch (key->kind) {
	case OCM_CAP_USER:
		return nla_put_u32(skb, OCM_A_UID, key->id) ||
		       nl_put_u64(skb, OCM_A_USED, ocm_quota_used(key));
	case OCM_CAP_GROUP:
		return nla_put_u32(skb, OCM_A_GID, key->id) ||
		       nl_put_u64(skb, OCM_A_USED, ocm_quota_used(key));
	case OCM_CAP_CGROUP:
		return nl_put_u64(skb, OCM_A_CGROUP, key->id) ||
		       nl_put_u64(skb, OCM_A_USED, ocm_quota_used(key));
	case OCM_CAP_PEER:
		return nl_put_ip(skb, key->peer) ||
		       nl_put_u64(skb, OCM_A_USED, ocm_donor_lent_to(&key->peer, 0));
	default:
		return nla_put_flag(skb, OCM_A_ANY_PEER);
	}
}

static bool nl_put_self(struct sk_buff *skb)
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
	       nl_put_addr(skb, &self.addr) ||
	       nla_put_u32(skb, OCM_A_NODES, size) ||
	       (ocm_cluster_port(&port) && (nla_put_string(skb, OCM_A_DEVICE, port.device) ||
					    nla_put_u32(skb, OCM_A_DEVICE_PORT, port.port) ||
					    nla_put_u32(skb, OCM_A_MTU, port.mtu) ||
					    nl_put_u64(skb, OCM_A_KEY_ROOM, port.key_room)));
}

static bool nl_put_settings(struct sk_buff *skb)
{
	unsigned long grace = ocm_auth_grace();

	return nla_put_u32(skb, OCM_A_TIMEOUT_MS, ocm_settings.timeout_ms) ||
	       nla_put_u32(skb, OCM_A_LEASE_MS, ocm_settings.lease_ms) ||
	       nla_put_u32(skb, OCM_A_SUSPICION_MS, ocm_settings.suspicion_ms) ||
	       nla_put_u32(skb, OCM_A_COPIES, ocm_settings.copies) ||
	       nla_put_u8(skb, OCM_A_TOS, ocm_settings.tos) ||
	       nla_put_u32(skb, OCM_A_ACK_TIMEOUT, ocm_settings.ack_timeout) ||
	       nla_put_u32(skb, OCM_A_CONFIRM_WRITES, ocm_settings.confirm_writes) ||
	       nla_put_u32(skb, OCM_A_ENCRYPT, ocm_settings.encrypt) ||
	       (grace && nla_put_u32(skb, OCM_A_KEY_GRACE_MS, jiffies_to_msecs(grace)));
}

static bool nl_put_totals(struct sk_buff *skb)
{
	struct ocm_donor_status donor;

	ocm_donor_status(&donor);
	return nl_put_u64(skb, OCM_A_LEND, donor.lend) ||
	       nl_put_u64(skb, OCM_A_LENT, donor.lent) ||
	       nl_put_u64(skb, OCM_A_FREE, donor.free) ||
	       nl_put_u64(skb, OCM_A_EXCESS, donor.excess) ||
	       nl_put_u64(skb, OCM_A_STUCK, donor.stuck) ||
	       nl_put_u64(skb, OCM_A_BORROWED, ocm_node_list_borrowed()) ||
	       nla_put_u32(skb, OCM_A_REGIONS, ocm_store_count());
}

static bool nl_put_status(struct sk_buff *skb, const void *unused)
{
	if (nla_put_u32(skb, OCM_A_VERSION_MIN, OCM_WIRE_VERSION_MIN) ||
	    nla_put_u32(skb, OCM_A_VERSION_MAX, OCM_WIRE_VERSION_MAX))
		return true;
	return ocm_cluster_is_up() &&
	       (nl_put_self(skb) || nl_put_settings(skb) || nl_put_totals(skb));
}

int ocm_nl_reply(struct genl_info *info, size_t size, ocm_nl_put_fn *put, const void *item)
{
	struct sk_buff *skb = genlmsg_new(size, GFP_KERNEL);
	void *header;

	if (!skb)
		return -ENOMEM;
	header = genlmsg_put_reply(skb, info, &ocm_family, 0, info->genlhdr->cmd);
	if (!header || put(skb, item)) {
		nlmsg_free(skb);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return genlmsg_reply(skb, info);
}

int ocm_nl_reply_status(struct genl_info *info)
{
	return ocm_nl_reply(info, GENLMSG_DEFAULT_SIZE, nl_put_status, NULL);
}

bool ocm_nl_dump_one(struct sk_buff *skb, struct netlink_callback *cb, u8 cmd, ocm_nl_put_fn *put,
		     const void *item)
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
		if (!ocm_nl_dump_one(skb, cb, OCM_CMD_NODE_GET, nl_put_node, &info))
			break;
	}
	return skb->len;
}

int ocm_nl_dump_regions(struct sk_buff *skb, struct netlink_callback *cb)
{
	kuid_t own = nl_opener_cred(cb->skb)->euid;
	bool all = nl_may_see_all(cb->skb);
	struct ocm_region_info info;

	for (; ocm_region_info_next(cb->args[0], &info); cb->args[0] = info.id + 1) {
		cond_resched();
		if (!all && !uid_eq(info.uid, own))
			continue;
		if (!ocm_nl_dump_one(skb, cb, OCM_CMD_REGION_GET, nl_put_region, &info))
			break;
	}
	return skb->len;
}

int ocm_nl_dump_borrowers(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct ocm_borrower_info info;

	while (ocm_borrower_next(cb->args[0], &info) &&
	       ocm_nl_dump_one(skb, cb, OCM_CMD_BORROWER_GET, nl_put_borrower, &info))
		cb->args[0] = info.serial + 1;
	return skb->len;
}

int ocm_nl_dump_caps(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct cap_info cap;

	for (; ocm_cap_at(cb->args[0], &cap.key, &cap.limit); cb->args[0]++) {
		if (!cb->args[1] && (cap.key.kind == OCM_CAP_USER || cap.key.kind == OCM_CAP_GROUP)) {
			ocm_named_count_owned();
			cb->args[1] = true;
		}
		if (!ocm_nl_dump_one(skb, cb, OCM_CMD_CAP_GET, nl_put_cap, &cap))
			break;
	}
	return skb->len;
}

static void nl_multicast(unsigned int group, u8 cmd, ocm_nl_put_fn *put, const void *item)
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
	/* Report the attempt's outcome, not "connecting" for an attempt that is already queued. */
	info.state = ocm_node_state(node);
	nl_multicast(OCM_GROUP_NODES, OCM_CMD_NODE_NTF, nl_put_node, &info);
}

struct region_event {
	enum ocm_region_event event;
	const struct ocm_region_info *info;
};

static bool nl_put_region_event(struct sk_buff *skb, const void *item)
{
	const struct region_event *ntf = item;

	return nla_put_u32(skb, OCM_A_EVENT, ntf->event) || nl_put_region(skb, ntf->info);
}

void ocm_netlink_region_event(enum ocm_region_event event, const struct ocm_region_info *info)
{
	struct region_event ntf = { event, info };

	nl_multicast(OCM_GROUP_REGIONS, OCM_CMD_REGION_NTF, nl_put_region_event, &ntf);
}
