// SPDX-License-Identifier: GPL-2.0-only
/* The generic netlink family's tables. Documentation/netlink/oncilla.yaml must agree with them. */
#include "api/monitor/monitor.h"
#include "api/netlink/netlink.h"
#include "cluster/ask.h"
#include "compat.h"

#define DAY_MS		(24 * 3600 * MSEC_PER_SEC)

/* Not const: older kernels do not allow it. */
static struct netlink_range_validation wait_range = { MSEC_PER_SEC, DAY_MS };
static struct netlink_range_validation suspicion_range = { 200, DAY_MS };
static struct netlink_range_validation grace_range = { 0, 7 * DAY_MS };

#define SETTINGS_POLICY									\
	[OCM_A_KEY]		= NLA_POLICY_EXACT_LEN(OCM_KEY_SIZE),			\
	[OCM_A_KEY_GRACE_MS]	= NLA_POLICY_FULL_RANGE(NLA_U32, &grace_range),		\
	[OCM_A_LEND]		= { .type = NLA_U64 },					\
	[OCM_A_TIMEOUT_MS]	= NLA_POLICY_FULL_RANGE(NLA_U32, &wait_range),		\
	[OCM_A_LEASE_MS]	= NLA_POLICY_FULL_RANGE(NLA_U32, &wait_range),		\
	[OCM_A_SUSPICION_MS]	= NLA_POLICY_FULL_RANGE(NLA_U32, &suspicion_range),	\
	[OCM_A_COPIES]		= NLA_POLICY_RANGE(NLA_U32, 1, OCM_MAX_COPIES),		\
	[OCM_A_TOS]		= { .type = NLA_U8 },					\
	[OCM_A_ACK_TIMEOUT]	= NLA_POLICY_MAX(NLA_U32, 31),				\
	[OCM_A_CONFIRM_WRITES]	= NLA_POLICY_MAX(NLA_U32, 1),				\
	[OCM_A_ENCRYPT]		= NLA_POLICY_MAX(NLA_U32, 1)

const struct nla_policy ocm_node_policy[OCM_A_DOMAIN + 1] = {
	[OCM_A_NAME]		= { .type = NLA_NUL_STRING, .len = OCM_MAX_NAME },
	[OCM_A_ADDR]		= { .type = NLA_BINARY },
	[OCM_A_PORT]		= NLA_POLICY_MIN(NLA_U16, 1),
	[OCM_A_DOMAIN]		= { .type = NLA_NUL_STRING, .len = OCM_MAX_NAME },
};

static const struct nla_policy up_policy[] = {
	[OCM_A_NODE]		= NLA_POLICY_NESTED(ocm_node_policy),
	[OCM_A_RANK]		= { .type = NLA_U32 },
	SETTINGS_POLICY,
};

static const struct nla_policy set_policy[] = {
	SETTINGS_POLICY,
};

static const struct nla_policy down_policy[] = {
	[OCM_A_FORCE]		= { .type = NLA_FLAG },
};

static const struct nla_policy probe_policy[] = {
	[OCM_A_RANK]		= { .type = NLA_U32 },
};

static const struct nla_policy cap_policy[] = {
	[OCM_A_ADDR]		= { .type = NLA_BINARY },
	[OCM_A_UID]		= { .type = NLA_U32 },
	[OCM_A_CGROUP]		= { .type = NLA_U64 },
	[OCM_A_ANY_PEER]	= { .type = NLA_FLAG },
	[OCM_A_LIMIT]		= { .type = NLA_U64 },
	[OCM_A_GID]		= { .type = NLA_U32 },
};

static const struct nla_policy key_check_policy[] = {
	[OCM_A_KEY]		= NLA_POLICY_EXACT_LEN(OCM_KEY_SIZE),
};

static const struct nla_policy swap_add_policy[] = {
	[OCM_A_COPIES]		= NLA_POLICY_RANGE(NLA_U32, 1, OCM_MAX_COPIES),
	[OCM_A_LENGTH]		= { .type = NLA_U64 },
	[OCM_A_RESERVE]		= { .type = NLA_FLAG },
	[OCM_A_ENCRYPT]		= NLA_POLICY_MAX(NLA_U32, 1),
};

static const struct nla_policy swap_del_policy[] = {
	[OCM_A_ID]		= { .type = NLA_U64 },
};

#define TARGET_POLICY									\
	[OCM_A_RANK]		= { .type = NLA_U32 },					\
	[OCM_A_TIMEOUT_MS]	= NLA_POLICY_RANGE(NLA_U32, 1, OCM_MAX_SURVEY_MS)

static const struct nla_policy survey_policy[] = {
	TARGET_POLICY,
	[OCM_A_TOPIC]		= NLA_POLICY_MAX(NLA_U32, __OCM_TOPIC_COUNT - 1),
};

static const struct nla_policy release_policy[] = {
	TARGET_POLICY,
	[OCM_A_JOB]		= { .type = NLA_NUL_STRING, .len = OCM_MAX_JOB },
};

#define TAKES(attributes)	.policy = (attributes), .maxattr = ARRAY_SIZE(attributes) - 1

static const struct genl_ops ops[] = {
	{ .cmd = OCM_CMD_UP, .doit = ocm_nl_up, TAKES(up_policy) },
	{ .cmd = OCM_CMD_SET, .doit = ocm_nl_set, TAKES(set_policy) },
	{ .cmd = OCM_CMD_DOWN, .doit = ocm_nl_down, TAKES(down_policy) },
	{ .cmd = OCM_CMD_STATUS_GET, .doit = ocm_nl_status },
	{ .cmd = OCM_CMD_NODE_GET, .dumpit = ocm_nl_dump_nodes },
	{ .cmd = OCM_CMD_NODE_PROBE, .doit = ocm_nl_probe, TAKES(probe_policy) },
	{ .cmd = OCM_CMD_REGION_GET, .dumpit = ocm_nl_dump_regions },
	{ .cmd = OCM_CMD_BORROWER_GET, .dumpit = ocm_nl_dump_borrowers },
	{ .cmd = OCM_CMD_CAP_SET, .doit = ocm_nl_cap_set, TAKES(cap_policy) },
	{ .cmd = OCM_CMD_CAP_GET, .dumpit = ocm_nl_dump_caps },
	{ .cmd = OCM_CMD_SWAP_ADD, .doit = ocm_nl_swap_add, TAKES(swap_add_policy) },
	{ .cmd = OCM_CMD_SWAP_DEL, .doit = ocm_nl_swap_del, TAKES(swap_del_policy) },
	{ .cmd = OCM_CMD_SWAP_GET, .dumpit = ocm_nl_dump_swaps },
	{ .cmd = OCM_CMD_SURVEY_GET, .dumpit = ocm_nl_dump_survey, .done = ocm_nl_survey_done,
	  TAKES(survey_policy) },
	{ .cmd = OCM_CMD_RELEASE, .doit = ocm_nl_release, TAKES(release_policy) },
	{ .cmd = OCM_CMD_KEY_CHECK, .doit = ocm_nl_key_check, TAKES(key_check_policy) },
};

static const struct genl_multicast_group groups[] = {
	[OCM_GROUP_NODES] = { .name = OCM_GENL_GROUP_NODES },
	[OCM_GROUP_REGIONS] = { .name = OCM_GENL_GROUP_REGIONS, .flags = OCM_MCAST_ADMIN },
};

struct genl_family ocm_family __ro_after_init = {
	.name = OCM_GENL_NAME,
	.version = OCM_GENL_VERSION,
	.module = THIS_MODULE,
	/* Leaving can take seconds, and must not hold up other families. */
	.parallel_ops = true,
	.ops = ops,
	.n_ops = ARRAY_SIZE(ops),
	.mcgrps = groups,
	.n_mcgrps = ARRAY_SIZE(groups),
};

static int nl_node_notify(struct notifier_block *block, unsigned long event, void *node)
{
	if (event == OCM_NODE_STATE_CHANGED)
		ocm_netlink_node_event(node);
	return NOTIFY_DONE;
}

static struct notifier_block nl_node_notifier = { .notifier_call = nl_node_notify };

int __init ocm_netlink_init(void)
{
	int err;

	ocm_ask_set_handler(ocm_survey_serve);
	err = genl_register_family(&ocm_family);
	if (!err)
		blocking_notifier_chain_register(&ocm_node_notifier, &nl_node_notifier);
	return err;
}

void ocm_netlink_exit(void)
{
	blocking_notifier_chain_unregister(&ocm_node_notifier, &nl_node_notifier);
	genl_unregister_family(&ocm_family);
}
