// SPDX-License-Identifier: GPL-2.0-only
/* The netlink commands that configure this node. Each validates its whole request first. */
#include <linux/slab.h>

#include "api/netlink/netlink.h"
#include "cluster/caps.h"
#include "cluster/cluster.h"
#include "cluster/discover.h"
#include "donor/donor.h"
#include "named/named.h"

#define DEFAULT_GRACE_MS	(3600 * MSEC_PER_SEC)

/* Serialises UP, SET and DOWN, and keeps the configuration stable for STATUS_GET. */
static DEFINE_MUTEX(admin_lock);

/* GENL_ADMIN_PERM would ask only for CAP_NET_ADMIN. */
int ocm_nl_require_admin(struct sk_buff *skb, struct genl_info *info)
{
	if (!netlink_capable(skb, CAP_SYS_ADMIN))
		return refuse(info, -EPERM, "changing the configuration takes CAP_SYS_ADMIN");
	return 0;
}

static int admin_run_locked(struct sk_buff *skb, struct genl_info *info,
			    int (*command)(struct genl_info *info))
{
	int err = ocm_nl_require_admin(skb, info) ?: mutex_lock_killable(&admin_lock);

	if (err)
		return err;
	err = command(info);
	mutex_unlock(&admin_lock);
	return err;
}

static int admin_parse_ip(struct genl_info *info, const struct nlattr *attr, struct in6_addr *ip)
{
	if (nla_len(attr) == sizeof(struct in_addr))
		ipv6_addr_set_v4mapped(nla_get_in_addr(attr), ip);
	else if (nla_len(attr) == sizeof(struct in6_addr))
		*ip = nla_get_in6_addr(attr);
	else
		return refuse(info, -EINVAL, "an address has 4 or 16 bytes");
	return 0;
}

static int admin_parse_node(struct genl_info *info, const struct nlattr *nest,
			    struct ocm_node_spec *spec)
{
	struct nlattr *attrs[ARRAY_SIZE(ocm_node_policy)];
	struct in6_addr ip;
	int err;

	err = nla_parse_nested(attrs, ARRAY_SIZE(attrs) - 1, nest, ocm_node_policy, info->extack);
	if (err)
		return err;
	if (!attrs[OCM_A_NAME] || !attrs[OCM_A_ADDR] || !attrs[OCM_A_PORT])
		return refuse(info, -EINVAL, "a node needs a name, an address and a port");
	err = admin_parse_ip(info, attrs[OCM_A_ADDR], &ip);
	if (err)
		return err;

	ocm_addr_set(&spec->addr, &ip, nla_get_u16(attrs[OCM_A_PORT]));
	spec->name = nla_data(attrs[OCM_A_NAME]);
	spec->domain = attrs[OCM_A_DOMAIN] ? nla_data(attrs[OCM_A_DOMAIN]) : "";
	return 0;
}

/* Returns the number of nodes. The names point into the request. */
static int admin_parse_nodes(struct genl_info *info, struct ocm_node_spec **specs)
{
	int count = 0, left, err = 0;
	struct nlattr *attr;

	nlmsg_for_each_attr(attr, info->nlhdr, GENL_HDRLEN, left)
		count += nla_type(attr) == OCM_A_NODE;
	if (!count)
		return refuse(info, -EINVAL, "no nodes were given");
	if (count > OCM_MAX_NODES)
		return refuse(info, -E2BIG, "more than " __stringify(OCM_MAX_NODES) " nodes");

	*specs = kvcalloc(count, sizeof(**specs), GFP_KERNEL);
	if (!*specs)
		return -ENOMEM;
	count = 0;
	nlmsg_for_each_attr(attr, info->nlhdr, GENL_HDRLEN, left)
		if (!err && nla_type(attr) == OCM_A_NODE)
			err = admin_parse_node(info, attr, &(*specs)[count++]);
	return err ?: count;
}

/* Returns NULL if the request has no key. */
static struct ocm_key *admin_parse_key(struct genl_info *info)
{
	struct nlattr *attr = info->attrs[OCM_A_KEY];
	struct ocm_key *key;

	if (!attr)
		return NULL;
	key = ocm_key_create(nla_data(attr));
	if (key == ERR_PTR(-ENOENT))
		GENL_SET_ERR_MSG(info, "this kernel has no hmac(sha256)");
	return key;
}

static u32 admin_u32(struct genl_info *info, int type, u32 fallback)
{
	return info->attrs[type] ? nla_get_u32(info->attrs[type]) : fallback;
}

/* Takes over @key. */
static void admin_apply_settings(struct genl_info *info, struct ocm_key *key)
{
	u32 grace_ms = admin_u32(info, OCM_A_KEY_GRACE_MS, DEFAULT_GRACE_MS);
	struct nlattr *tos = info->attrs[OCM_A_TOS];
	struct ocm_settings settings = {
		.timeout_ms = admin_u32(info, OCM_A_TIMEOUT_MS, ocm_settings.timeout_ms),
		.lease_ms = admin_u32(info, OCM_A_LEASE_MS, ocm_settings.lease_ms),
		.suspicion_ms = admin_u32(info, OCM_A_SUSPICION_MS, ocm_settings.suspicion_ms),
		.copies = admin_u32(info, OCM_A_COPIES, ocm_settings.copies),
		.tos = tos ? nla_get_u8(tos) : ocm_settings.tos,
		.ack_timeout = admin_u32(info, OCM_A_ACK_TIMEOUT, ocm_settings.ack_timeout),
		.confirm_writes = admin_u32(info, OCM_A_CONFIRM_WRITES, ocm_settings.confirm_writes),
		.encrypt = admin_u32(info, OCM_A_ENCRYPT, ocm_settings.encrypt),
	};

	ocm_settings_apply(&settings);
	if (key)
		ocm_auth_install(key, msecs_to_jiffies(grace_ms));
	if (info->attrs[OCM_A_KEY_GRACE_MS])
		ocm_auth_set_grace(msecs_to_jiffies(grace_ms));
	if (info->attrs[OCM_A_LEND])
		ocm_donor_set_lend(nla_get_u64(info->attrs[OCM_A_LEND]));
}

void ocm_admin_leave(void)
{
	ocm_cluster_down();
	ocm_donor_reset();
	ocm_auth_clear();
	ocm_settings_apply(&ocm_default_settings);
}

static int admin_up_error(struct genl_info *info, int err)
{
	switch (err) {
	case -EEXIST:
		return refuse(info, -EINVAL, "two nodes have the same address and port");
	case -EBUSY:
		return refuse(info, err, "this node's address and port cannot change while it is up");
	case -ENODEV:
	case -EADDRNOTAVAIL:
		return refuse(info, -ENODEV, "no RDMA device has this node's address");
	case -EADDRINUSE:
		return refuse(info, err, "something else listens on this node's RDMA port");
	default:
		return err;
	}
}

static int admin_join(struct genl_info *info, const struct ocm_node_spec *specs, unsigned int count)
{
	u32 rank = admin_u32(info, OCM_A_RANK, U32_MAX);
	bool first = !ocm_cluster_is_up();
	struct ocm_key *key;
	int err;

	if (rank >= count)
		return refuse(info, -EINVAL, "this node's rank is missing, or not in the list");
	key = admin_parse_key(info);
	if (IS_ERR(key))
		return PTR_ERR(key);
	if (first && !key)
		return refuse(info, -EINVAL, "the cluster key is missing");

	/* A peer can connect as soon as we listen, so the key and settings must come first. */
	if (first)
		admin_apply_settings(info, key);
	err = ocm_cluster_up(specs, count, rank);
	if (first && err)
		ocm_admin_leave();
	else if (err)
		ocm_key_free(key);
	else if (!first)
		admin_apply_settings(info, key);
	return err ? admin_up_error(info, err) : ocm_nl_reply_status(info);
}

static int admin_up_locked(struct genl_info *info)
{
	struct ocm_node_spec *specs = NULL;
	int result = admin_parse_nodes(info, &specs);

	if (result > 0)
		result = admin_join(info, specs, result);
	kvfree(specs);
	return result;
}

int ocm_nl_up(struct sk_buff *skb, struct genl_info *info)
{
	return admin_run_locked(skb, info, admin_up_locked);
}

static int admin_set_locked(struct genl_info *info)
{
	struct ocm_key *key;

	if (!ocm_cluster_is_up())
		return refuse(info, -ENETDOWN, "this node is not up");
	key = admin_parse_key(info);
	if (IS_ERR(key))
		return PTR_ERR(key);
	admin_apply_settings(info, key);
	return 0;
}

int ocm_nl_set(struct sk_buff *skb, struct genl_info *info)
{
	return admin_run_locked(skb, info, admin_set_locked);
}

static int admin_key_check_locked(struct genl_info *info)
{
	if (!ocm_cluster_is_up())
		return refuse(info, -ENETDOWN, "this node is not up");
	if (!info->attrs[OCM_A_KEY])
		return refuse(info, -EINVAL, "the key is missing");
	if (!ocm_auth_is_newest(nla_data(info->attrs[OCM_A_KEY])))
		return refuse(info, -EKEYREJECTED, "this node has another key");
	return 0;
}

int ocm_nl_key_check(struct sk_buff *skb, struct genl_info *info)
{
	return admin_run_locked(skb, info, admin_key_check_locked);
}

#define STILL_LENDING	"this node still holds memory for others"

static int admin_check_unused(struct genl_info *info)
{
	struct ocm_donor_status donor;

	if (ocm_region_count() || ocm_store_count())
		return refuse(info, -EBUSY, "regions on this node are still in use");
	ocm_donor_status(&donor);
	if (donor.lent) {
		/* This node may be its own donor, and not yet have seen its own frees. */
		ocm_discover_refresh();
		ocm_donor_status(&donor);
	}
	return donor.lent ? refuse(info, -EBUSY, STILL_LENDING) : 0;
}

static int admin_down_locked(struct genl_info *info)
{
	int err = 0;

	if (!nla_get_flag(info->attrs[OCM_A_FORCE])) {
		/* Check before suspending too, so that a refused DOWN fails no CREATE. */
		err = admin_check_unused(info);
		ocm_store_suspend_creation(!err);
		err = err ?: admin_check_unused(info);
		if (!err && ocm_donor_try_close())
			err = refuse(info, -EBUSY, STILL_LENDING);
	}
	if (!err)
		ocm_admin_leave();
	ocm_store_suspend_creation(false);
	return err;
}

int ocm_nl_down(struct sk_buff *skb, struct genl_info *info)
{
	int err = ocm_nl_require_admin(skb, info);

	if (err)
		return err;
	/* Wait before taking admin_lock, so as not to block STATUS_GET. */
	if (!nla_get_flag(info->attrs[OCM_A_FORCE]))
		ocm_region_wait_for_closing();
	return admin_run_locked(skb, info, admin_down_locked);
}

int ocm_nl_status(struct sk_buff *skb, struct genl_info *info)
{
	int err = mutex_lock_killable(&admin_lock);

	if (err)
		return err;
	err = ocm_nl_reply_status(info);
	mutex_unlock(&admin_lock);
	return err;
}

int ocm_nl_probe(struct sk_buff *skb, struct genl_info *info)
{
	u32 rank = admin_u32(info, OCM_A_RANK, 0);
	struct ocm_node *node;

	if (!ocm_cluster_is_up())
		return refuse(info, -ENETDOWN, "this node is not up");
	if (!info->attrs[OCM_A_RANK]) {
		ocm_discover_all();
		return 0;
	}

	node = rank < ocm_node_list_size(NULL) ? ocm_node_list_at(rank) : NULL;
	if (!node)
		return refuse(info, -ENXIO, "no node has that rank");
	ocm_node_probe(node);
	ocm_node_put(node);
	return 0;
}

int ocm_nl_cap_set(struct sk_buff *skb, struct genl_info *info)
{
	struct ocm_cap_key key = { .kind = OCM_CAP_ANY_PEER };
	struct nlattr **attrs = info->attrs;
	int err = ocm_nl_require_admin(skb, info);

	if (err)
		return err;
	if (!!attrs[OCM_A_UID] + !!attrs[OCM_A_GID] + !!attrs[OCM_A_CGROUP] +
	    !!attrs[OCM_A_ADDR] + !!attrs[OCM_A_ANY_PEER] != 1)
		return refuse(info, -EINVAL, "a cap is on one user, group, cgroup or peer, or on any peer");

	if (attrs[OCM_A_UID]) {
		key.kind = OCM_CAP_USER;
		key.id = nla_get_u32(attrs[OCM_A_UID]);
	} else if (attrs[OCM_A_GID]) {
		key.kind = OCM_CAP_GROUP;
		key.id = nla_get_u32(attrs[OCM_A_GID]);
	} else if (attrs[OCM_A_CGROUP]) {
		key.kind = OCM_CAP_CGROUP;
		key.id = nla_get_u64(attrs[OCM_A_CGROUP]);
	} else if (attrs[OCM_A_ADDR]) {
		key.kind = OCM_CAP_PEER;
		err = admin_parse_ip(info, attrs[OCM_A_ADDR], &key.peer);
		if (err)
			return err;
	}

	err = ocm_cap_set(&key, attrs[OCM_A_LIMIT] ? nla_get_u64(attrs[OCM_A_LIMIT]) : OCM_NO_CAP);
	if (err == -ENOSPC)
		GENL_SET_ERR_MSG(info, "more than " __stringify(OCM_MAX_CAPS) " caps");
	else if (!err)
		ocm_named_count_later();
	return err;
}
