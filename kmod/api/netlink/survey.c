// SPDX-License-Identifier: GPL-2.0-only
/* The netlink commands that put a question to one node, and pass its answer on. */
#include <linux/pid_namespace.h>
#include <linux/slab.h>

#include "api/monitor/serve.h"
#include "api/netlink/netlink.h"
#include "cluster/ask.h"
#include "cluster/node_list.h"

#define DEFAULT_TIMEOUT_MS	3000

static_assert(sizeof(union ocm_survey_text) == OCM_ASK_MAX);

/**
 * struct inquiry - one request, from its first page to its last
 * @node: whom to ask; NULL for this node, which needs no link
 * @user_ns: in which the answer gives uids
 * @timeout: for the pages of one system call, in jiffies
 * @question: for the next page
 * @text: the page at hand
 * @size: its bytes, or 0 before the first
 * @offset: of its next record
 */
struct inquiry {
	struct ocm_node *node;
	struct user_namespace *user_ns;
	unsigned long timeout;
	struct ocm_survey_question question;
	union ocm_survey_text text;
	unsigned int size;
	unsigned int offset;
};

/* The core has checked the attributes, but kernels differ in how a dump gets them. */
static u32 get_u32(const struct nlmsghdr *request, int type, u32 fallback)
{
	const struct nlattr *attr = nlmsg_find_attr(request, GENL_HDRLEN, type);

	return attr ? nla_get_u32(attr) : fallback;
}

static struct inquiry *inquiry_create(const struct sk_buff *skb, const struct nlmsghdr *request,
				      u8 topic, struct netlink_ext_ack *extack)
{
	struct ocm_node *node = NULL;
	struct inquiry *inquiry;
	u32 size, self, rank;

	size = ocm_node_list_size(&self);
	if (!size) {
		NL_SET_ERR_MSG(extack, "this node is not up");
		return ERR_PTR(-ENETDOWN);
	}
	rank = get_u32(request, OCM_A_RANK, self);
	if (rank != self) {
		node = rank < size ? ocm_node_list_at(rank) : NULL;
		if (!node) {
			NL_SET_ERR_MSG(extack, "no node has that rank");
			return ERR_PTR(-ENXIO);
		}
	}

	inquiry = kzalloc(sizeof(*inquiry), GFP_KERNEL_ACCOUNT);
	if (!inquiry) {
		if (node)
			ocm_node_put(node);
		return ERR_PTR(-ENOMEM);
	}
	inquiry->node = node;
	inquiry->user_ns = opener_of(skb)->user_ns;
	inquiry->timeout = msecs_to_jiffies(get_u32(request, OCM_A_TIMEOUT_MS, DEFAULT_TIMEOUT_MS));
	inquiry->question.topic = topic;
	return inquiry;
}

static void inquiry_free(struct inquiry *inquiry)
{
	if (inquiry && inquiry->node)
		ocm_node_put(inquiry->node);
	kfree(inquiry);
}

static int next_page(struct inquiry *inquiry, unsigned long start, struct netlink_ext_ack *extack)
{
	const struct ocm_survey_page *page = &inquiry->text.page;
	long left = start + inquiry->timeout - jiffies;
	int size = sizeof(inquiry->question);

	if (fatal_signal_pending(current))
		return -EINTR;
	inquiry->text.question = inquiry->question;
	if (inquiry->node)
		size = left > 0 ? ocm_ask(inquiry->node, &inquiry->text, size, left) : -ETIMEDOUT;
	else
		size = ocm_survey_serve(&inquiry->text, size);
	if (size < 0) {
		NL_SET_ERR_MSG(extack, "the node does not answer");
		return size == -ENOTCONN ? READ_ONCE(inquiry->node->error) ?: size : size;
	}
	if (size && ocm_survey_check_page(page, size, &inquiry->question)) {
		NL_SET_ERR_MSG(extack, "the node's answer is malformed");
		return -EPROTO;
	}
	if (!size || page->status == OCM_SURVEY_UNKNOWN) {
		NL_SET_ERR_MSG(extack, "the node does not know this question");
		return -EOPNOTSUPP;
	}
	inquiry->question.cursor = page->cursor;
	inquiry->size = size;
	inquiry->offset = OCM_SURVEY_HEADER;
	return 0;
}

/* Returns false at the end of the record. A pid that the caller cannot see becomes 0. */
static bool next_field(const struct inquiry *inquiry, unsigned int *offset,
		       struct ocm_survey_field *field)
{
	if (ocm_survey_next(&inquiry->text.page, inquiry->size, offset, field) <= 0)
		return false;

	if (field->attr == OCM_A_UID) {
		field->number = from_kuid_munged(inquiry->user_ns,
						 make_kuid(&init_user_ns, field->number));
	} else if ((field->attr == OCM_A_PID || field->attr == OCM_A_TID) && !inquiry->node) {
		rcu_read_lock();
		field->number = pid_vnr(find_pid_ns(field->number, &init_pid_ns));
		rcu_read_unlock();
	}
	return true;
}

/* Returns where the record at hand ends. */
static unsigned int scan_record(const struct inquiry *inquiry, bool *visible)
{
	unsigned int offset = inquiry->offset;
	struct ocm_survey_field field;

	*visible = true;
	while (next_field(inquiry, &offset, &field))
		if (field.attr == OCM_A_PID && !field.number)
			*visible = false;
	return offset;
}

/* These return true if the message is full. */
static bool put_field(struct sk_buff *skb, const struct ocm_survey_field *field)
{
	struct nlattr *attr;

	switch (field->type) {
	case OCM_SURVEY_U32:
		return nla_put_u32(skb, field->attr, field->number);
	case OCM_SURVEY_U64:
		return put_u64(skb, field->attr, field->number);
	case OCM_SURVEY_TEXT:
		attr = nla_reserve(skb, field->attr, field->length + 1);
		if (attr)
			memcpy_and_pad(nla_data(attr), nla_len(attr), field->body, field->length, 0);
		return !attr;
	case OCM_SURVEY_HISTOGRAM:
		attr = nla_reserve_64bit(skb, field->attr, OCM_HISTOGRAM_BUCKETS * sizeof(u64),
					 OCM_A_PAD);
		if (attr)
			ocm_survey_get_histogram(field, nla_data(attr));
		return !attr;
	default:
		return false;
	}
}

static bool put_record(struct sk_buff *skb, const void *item)
{
	const struct inquiry *inquiry = item;
	unsigned int offset = inquiry->offset;
	struct ocm_survey_field field;

	while (next_field(inquiry, &offset, &field))
		if (put_field(skb, &field))
			return true;
	return false;
}

static struct inquiry *start_survey(struct netlink_callback *cb)
{
	u32 topic = get_u32(cb->nlh, OCM_A_TOPIC, U32_MAX);
	struct inquiry *inquiry;

	if (topic >= __OCM_TOPIC_COUNT) {
		NL_SET_ERR_MSG(cb->extack, "a survey needs a topic");
		return ERR_PTR(-EINVAL);
	}
	inquiry = inquiry_create(cb->skb, cb->nlh, topic, cb->extack);
	if (IS_ERR(inquiry))
		return inquiry;

	inquiry->question.uid = cpu_to_le32(from_kuid(&init_user_ns, opener_of(cb->skb)->euid));
	if (may_see_all(cb->skb))
		inquiry->question.flags = OCM_SURVEY_ADMIN;
	cb->args[0] = (long)inquiry;
	return inquiry;
}

int ocm_nl_dump_survey(struct sk_buff *skb, struct netlink_callback *cb)
{
	bool first = !cb->args[0];
	struct inquiry *inquiry = first ? start_survey(cb) : (struct inquiry *)cb->args[0];
	unsigned long start = jiffies;
	unsigned int end;
	bool visible;
	int err;

	if (IS_ERR(inquiry))
		return PTR_ERR(inquiry);

	/* The first call holds a lock that all of generic netlink needs, so it must not wait. */
	if (first && inquiry->node) {
		nlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq, NLMSG_NOOP, 0,
			  NLM_F_MULTI);
		return skb->len ?: -EMSGSIZE;
	}

	for (;;) {
		for (; inquiry->offset < inquiry->size; inquiry->offset = end) {
			end = scan_record(inquiry, &visible);
			if (visible &&
			    !ocm_nl_dump_one(skb, cb, OCM_CMD_SURVEY_GET, put_record, inquiry))
				return skb->len ?: -EMSGSIZE;
		}
		/* What there is goes out before the next wait. */
		if (skb->len || (inquiry->size && inquiry->text.page.status == OCM_SURVEY_LAST))
			return skb->len;
		err = next_page(inquiry, start, cb->extack);
		if (err)
			return err;
	}
}

int ocm_nl_survey_done(struct netlink_callback *cb)
{
	inquiry_free((struct inquiry *)cb->args[0]);
	return 0;
}

/* Returns how many processes the node killed. */
static long release_all(struct inquiry *inquiry, struct netlink_ext_ack *extack)
{
	unsigned long start = jiffies;
	struct ocm_survey_field field;
	u32 killed = 0;
	int err;

	do {
		err = next_page(inquiry, start, extack);
		if (err)
			return err;
		while (next_field(inquiry, &inquiry->offset, &field))
			if (field.attr == OCM_A_PROCESSES)
				killed += field.number;
	} while (inquiry->text.page.status == OCM_SURVEY_MORE);
	return killed;
}

static int reply_killed(struct genl_info *info, u32 killed)
{
	struct sk_buff *skb = genlmsg_new(nla_total_size(sizeof(killed)), GFP_KERNEL);
	void *header;

	if (!skb)
		return -ENOMEM;
	header = genlmsg_put_reply(skb, info, &ocm_family, 0, OCM_CMD_RELEASE);
	if (!header || nla_put_u32(skb, OCM_A_PROCESSES, killed)) {
		nlmsg_free(skb);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return genlmsg_reply(skb, info);
}

int ocm_nl_release(struct sk_buff *skb, struct genl_info *info)
{
	const struct nlattr *job = info->attrs[OCM_A_JOB];
	int err = ocm_nl_require_admin(skb, info);
	struct inquiry *inquiry;
	long killed;

	if (err)
		return err;
	if (!job || !*(const char *)nla_data(job))
		return refuse(info, -EINVAL, "a release needs a job");
	inquiry = inquiry_create(skb, info->nlhdr, OCM_SURVEY_RELEASE, info->extack);
	if (IS_ERR(inquiry))
		return PTR_ERR(inquiry);

	inquiry->question.flags = OCM_SURVEY_ADMIN;
	strscpy(inquiry->question.job, nla_data(job), sizeof(inquiry->question.job));
	killed = release_all(inquiry, info->extack);
	inquiry_free(inquiry);
	return killed < 0 ? killed : reply_killed(info, killed);
}
