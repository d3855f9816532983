// SPDX-License-Identifier: GPL-2.0-only
/*
 * SURVEY_GET and RELEASE. Both request pages from one node (see monitor/serve.c) until the last.
 * SURVEY_GET turns each record of a page into a netlink message.
 */
#include <linux/pid_namespace.h>
#include <linux/slab.h>

#include "api/monitor/monitor.h"
#include "api/netlink/netlink.h"
#include "cluster/ask.h"
#include "cluster/node_list.h"

#define DEFAULT_TIMEOUT_MS	3000

static_assert(sizeof(union ocm_survey_buf) == OCM_ASK_MAX);

/**
 * struct survey - one SURVEY_GET or RELEASE, from its first page to its last
 * @node: the node to ask; NULL for this node, which needs no link
 * @user_ns: the namespace in which to report uids
 * @timeout: for the pages of one system call, in jiffies
 * @request: for the next page
 * @buf: the current page
 * @size: bytes in the current page, or 0 before the first
 * @offset: of the next record in the current page
 */
struct survey {
	struct ocm_node *node;
	struct user_namespace *user_ns;
	unsigned long timeout;
	struct ocm_survey_question request;
	union ocm_survey_buf buf;
	unsigned int size;
	unsigned int offset;
};

/* The core has checked the attributes, but kernels differ in how a dump gets them. */
static u32 survey_get_u32(const struct nlmsghdr *nlh, int type, u32 fallback)
{
	const struct nlattr *attr = nlmsg_find_attr(nlh, GENL_HDRLEN, type);

	return attr ? nla_get_u32(attr) : fallback;
}

static struct survey *survey_create(const struct sk_buff *skb, const struct nlmsghdr *nlh,
				    u8 topic, struct netlink_ext_ack *extack)
{
	struct ocm_node *node = NULL;
	struct survey *survey;
	u32 size, self, rank;

	size = ocm_node_list_size(&self);
	if (!size) {
		NL_SET_ERR_MSG(extack, "this node is not up");
		return ERR_PTR(-ENETDOWN);
	}
	rank = survey_get_u32(nlh, OCM_A_RANK, self);
	if (rank != self) {
		node = rank < size ? ocm_node_list_at(rank) : NULL;
		if (!node) {
			NL_SET_ERR_MSG(extack, "no node has that rank");
			return ERR_PTR(-ENXIO);
		}
	}

	survey = kzalloc(sizeof(*survey), GFP_KERNEL_ACCOUNT);
	if (!survey) {
		if (node)
			ocm_node_put(node);
		return ERR_PTR(-ENOMEM);
	}
	survey->node = node;
	survey->user_ns = nl_opener_cred(skb)->user_ns;
	survey->timeout = msecs_to_jiffies(survey_get_u32(nlh, OCM_A_TIMEOUT_MS, DEFAULT_TIMEOUT_MS));
	survey->request.topic = topic;
	return survey;
}

static void survey_free(struct survey *survey)
{
	if (survey && survey->node)
		ocm_node_put(survey->node);
	kfree(survey);
}

static int survey_next_page(struct survey *survey, unsigned long start,
			    struct netlink_ext_ack *extack)
{
	const struct ocm_survey_page *page = &survey->buf.page;
	long left = start + survey->timeout - jiffies;
	int size = sizeof(survey->request);

	if (fatal_signal_pending(current))
		return -EINTR;
	survey->buf.request = survey->request;
	if (survey->node)
		size = left > 0 ? ocm_ask(survey->node, &survey->buf, size, left) : -ETIMEDOUT;
	else
		size = ocm_survey_serve(&survey->buf, size);
	if (size < 0) {
		NL_SET_ERR_MSG(extack, "the node does not answer");
		return size == -ENOTCONN ? READ_ONCE(survey->node->error) ?: size : size;
	}
	if (size && ocm_survey_check_page(page, size, &survey->request)) {
		NL_SET_ERR_MSG(extack, "the node's answer is malformed");
		return -EPROTO;
	}
	if (!size || page->status == OCM_SURVEY_UNKNOWN) {
		NL_SET_ERR_MSG(extack, "the node does not know this question");
		return -EOPNOTSUPP;
	}
	survey->request.cursor = page->cursor;
	survey->size = size;
	survey->offset = OCM_SURVEY_HEADER;
	return 0;
}

/* Returns false at the end of the record. A pid that the caller cannot see becomes 0. */
static bool survey_next_field(const struct survey *survey, unsigned int *offset,
			      struct ocm_survey_field *field)
{
	if (ocm_survey_next(&survey->buf.page, survey->size, offset, field) <= 0)
		return false;

	if (field->attr == OCM_A_UID) {
		field->number = from_kuid_munged(survey->user_ns,
						 make_kuid(&init_user_ns, field->number));
	} else if ((field->attr == OCM_A_PID || field->attr == OCM_A_TID) && !survey->node) {
		rcu_read_lock();
		field->number = pid_vnr(find_pid_ns(field->number, &init_pid_ns));
		rcu_read_unlock();
	}
	return true;
}

/* Returns where the current record ends. Clears *@visible if the caller cannot see its pid. */
static unsigned int survey_scan_record(const struct survey *survey, bool *visible)
{
	unsigned int offset = survey->offset;
	struct ocm_survey_field field;

	*visible = true;
	while (survey_next_field(survey, &offset, &field))
		if (field.attr == OCM_A_PID && !field.number)
			*visible = false;
	return offset;
}

static bool nl_put_field(struct sk_buff *skb, const struct ocm_survey_field *field)
{
	struct nlattr *attr;

	switch (field->type) {
	case OCM_SURVEY_U32:
		return nla_put_u32(skb, field->attr, field->number);
	case OCM_SURVEY_U64:
		return nl_put_u64(skb, field->attr, field->number);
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

static bool nl_put_record(struct sk_buff *skb, const void *item)
{
	const struct survey *survey = item;
	unsigned int offset = survey->offset;
	struct ocm_survey_field field;

	while (survey_next_field(survey, &offset, &field))
		if (nl_put_field(skb, &field))
			return true;
	return false;
}

static struct survey *survey_start_dump(struct netlink_callback *cb)
{
	u32 topic = survey_get_u32(cb->nlh, OCM_A_TOPIC, U32_MAX);
	struct survey *survey;

	if (topic >= __OCM_TOPIC_COUNT) {
		NL_SET_ERR_MSG(cb->extack, "a survey needs a topic");
		return ERR_PTR(-EINVAL);
	}
	survey = survey_create(cb->skb, cb->nlh, topic, cb->extack);
	if (IS_ERR(survey))
		return survey;

	survey->request.uid = cpu_to_le32(from_kuid(&init_user_ns, nl_opener_cred(cb->skb)->euid));
	if (nl_may_see_all(cb->skb))
		survey->request.flags = OCM_SURVEY_ADMIN;
	cb->args[0] = (long)survey;
	return survey;
}

int ocm_nl_dump_survey(struct sk_buff *skb, struct netlink_callback *cb)
{
	bool first = !cb->args[0];
	struct survey *survey = first ? survey_start_dump(cb) : (struct survey *)cb->args[0];
	unsigned long start = jiffies;
	unsigned int end;
	bool visible;
	int err;

	if (IS_ERR(survey))
		return PTR_ERR(survey);

	/* The first call runs under generic netlink's global cb_lock, so it must not wait. */
	if (first && (survey->node || survey->request.topic == OCM_TOPIC_SWAPPERS)) {
		nlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq, NLMSG_NOOP, 0,
			  NLM_F_MULTI);
		return skb->len ?: -EMSGSIZE;
	}

	for (;;) {
		for (; survey->offset < survey->size; survey->offset = end) {
			end = survey_scan_record(survey, &visible);
			if (visible &&
			    !ocm_nl_dump_one(skb, cb, OCM_CMD_SURVEY_GET, nl_put_record, survey))
				return skb->len ?: -EMSGSIZE;
		}
		/* Return the messages so far before waiting for the next page. */
		if (skb->len || (survey->size && survey->buf.page.status == OCM_SURVEY_LAST))
			return skb->len;
		err = survey_next_page(survey, start, cb->extack);
		if (err)
			return err;
	}
}

int ocm_nl_survey_done(struct netlink_callback *cb)
{
	survey_free((struct survey *)cb->args[0]);
	return 0;
}

/* Returns how many processes the node killed. */
static long survey_run_release(struct survey *survey, struct netlink_ext_ack *extack)
{
	unsigned long start = jiffies;
	struct ocm_survey_field field;
	u32 killed = 0;
	int err;

	do {
		err = survey_next_page(survey, start, extack);
		if (err)
			return err;
		while (survey_next_field(survey, &survey->offset, &field))
			if (field.attr == OCM_A_PROCESSES)
				killed += field.number;
	} while (survey->buf.page.status == OCM_SURVEY_MORE);
	return killed;
}

static bool nl_put_killed(struct sk_buff *skb, const void *killed)
{
	return nla_put_u32(skb, OCM_A_PROCESSES, *(const long *)killed);
}

int ocm_nl_release(struct sk_buff *skb, struct genl_info *info)
{
	const struct nlattr *job = info->attrs[OCM_A_JOB];
	int err = ocm_nl_require_admin(skb, info);
	struct survey *survey;
	long killed;

	if (err)
		return err;
	if (!job || !*(const char *)nla_data(job))
		return refuse(info, -EINVAL, "a release needs a job");
	survey = survey_create(skb, info->nlhdr, OCM_SURVEY_RELEASE, info->extack);
	if (IS_ERR(survey))
		return PTR_ERR(survey);

	survey->request.flags = OCM_SURVEY_ADMIN;
	strscpy(survey->request.job, nla_data(job), sizeof(survey->request.job));
	killed = survey_run_release(survey, info->extack);
	survey_free(survey);
	if (killed < 0)
		return killed;
	return ocm_nl_reply(info, nla_total_size(sizeof(u32)), nl_put_killed, &killed);
}
