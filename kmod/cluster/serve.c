// SPDX-License-Identifier: GPL-2.0-only
/* Turns the requests of an authenticated borrower into calls to the donor. */
#include "cluster/ask.h"
#include "cluster/named/catalog.h"
#include "cluster/named/part.h"
#include "cluster/session.h"

void ocm_serve_offer(struct ocm_account *account, struct ocm_wire_offer *out)
{
	struct ocm_offer offer;

	ocm_donor->offer(account, &offer);
	out->lend = cpu_to_le64(offer.lend);
	out->free = cpu_to_le64(offer.free);
	out->allowance = cpu_to_le64(offer.allowance);
	out->excess = cpu_to_le64(offer.excess);
	out->notices = cpu_to_le64(offer.notices);
}

static enum ocm_wire_status serve_status_of(int err)
{
	switch (err) {
	case 0:
		return OCM_WIRE_OK;
	case -EDQUOT:
		return OCM_WIRE_OVER_CAP;
	case -ENOENT:
		return OCM_WIRE_NO_EXTENT;
	case -EEXIST:
		return OCM_WIRE_EXISTS;
	default:
		return OCM_WIRE_NO_MEMORY;
	}
}

/* Serves ALLOC and CLONE. */
static const struct ocm_mr_set *serve_alloc(struct ocm_session *session,
					    struct ocm_account *account,
					    const struct ocm_wire_msg *msg)
{
	const struct ocm_mr_set *mr_set;
	int err;
	u64 id;

	if (le16_to_cpu(msg->header.type) == OCM_WIRE_CLONE) {
		id = le64_to_cpu(msg->clone.id);
		err = ocm_donor->clone(account, id, le64_to_cpu(msg->clone.source));
	} else {
		id = le64_to_cpu(msg->alloc.id);
		err = ocm_donor->alloc(account, id, le32_to_cpu(msg->alloc.length));
	}
	if (err)
		return ERR_PTR(err);
	mr_set = ocm_donor->grant(account, id, session);
	if (IS_ERR(mr_set))
		ocm_donor->free(account, id);
	return mr_set;
}

void ocm_serve_keys(struct ocm_wire_reply *reply, const struct ocm_mr_set *mr_set)
{
	unsigned int i;

	reply->key_shift = cpu_to_le16(mr_set->shift);
	reply->nr_keys = cpu_to_le16(mr_set->nr_mrs);
	for (i = 0; i < mr_set->nr_mrs; i++)
		reply->key[i] = cpu_to_le32(ocm_mr_set_key(mr_set, i));
}

int ocm_serve(struct ocm_session *session, struct ocm_account *account, struct ocm_wire_msg *msg)
{
	struct ocm_wire_reply *reply = &msg->reply;
	const struct ocm_mr_set *mr_set = NULL;
	__le64 tag = msg->header.tag;
	unsigned int i;
	u64 view = 0;
	int err;

	switch (le16_to_cpu(msg->header.type)) {
	case OCM_WIRE_PING:
		ocm_donor->set_stuck(account, le32_to_cpu(msg->ping.flags) & OCM_WIRE_STUCK);
		break;
	case OCM_WIRE_ASK:
		return ocm_ask_serve(msg);
	case OCM_WIRE_PART:
		ocm_part_serve(account, msg);
		return 0;
	case OCM_WIRE_CATALOG:
		ocm_catalog_serve(msg);
		return 0;
	case OCM_WIRE_ALLOC:
	case OCM_WIRE_CLONE:
		mr_set = serve_alloc(session, account, msg);
		break;
	case OCM_WIRE_GRANT:
		if (le64_to_cpu(msg->grant.id) & OCM_WIRE_VIEW)
			view = le64_to_cpu(msg->grant.id);
		else
			mr_set = ocm_donor->grant(account, le64_to_cpu(msg->grant.id), session);
		break;
	case OCM_WIRE_STAGE:
		mr_set = ocm_stage_open(session);
		break;
	case OCM_WIRE_PATCH:
		mr_set = ERR_PTR(ocm_stage_apply(session, &msg->patch));
		break;
	case OCM_WIRE_FREE:
		for (i = 0; i < ocm_wire_free_count(msg); i++)
			ocm_donor->free(account, le64_to_cpu(msg->free.id[i]));
		break;
	case OCM_WIRE_BYE:
		ocm_donor->free_all(account);
		break;
	default:
		return -EPROTO;
	}

	reply->key_shift = 0;
	reply->nr_keys = 0;
	err = PTR_ERR_OR_ZERO(mr_set);
	if (view)
		err = ocm_donor->grant_view(account, ocm_wire_view_handle(view),
					    ocm_wire_view_index(view), session, reply);
	else if (mr_set && !err)
		ocm_serve_keys(reply, mr_set);
	reply->status = cpu_to_le32(serve_status_of(err));
	ocm_serve_offer(account, &reply->offer);
	ocm_wire_init(msg, OCM_WIRE_REPLY, le16_to_cpu(reply->nr_keys));
	msg->header.tag = tag;
	return 0;
}
