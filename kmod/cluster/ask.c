// SPDX-License-Identifier: GPL-2.0-only
#include "cluster/ask.h"
#include "cluster/link.h"

static int (*ask_handler)(void *text, unsigned int size);

void ocm_ask_set_handler(ocm_answer_fn *handler)
{
	WRITE_ONCE(ask_handler, handler);
}

int ocm_ask_serve(struct ocm_wire_msg *msg)
{
	ocm_answer_fn *handler = READ_ONCE(ask_handler);
	__le64 tag = msg->header.tag;
	int size = handler ? handler(msg->text.byte, ocm_wire_text_size(msg)) : 0;

	if (size < 0)
		return size;
	ocm_wire_init(msg, OCM_WIRE_ANSWER, size);
	msg->header.tag = tag;
	return 0;
}

int ocm_ask(struct ocm_node *node, void *text, unsigned int size, unsigned long timeout)
{
	struct ocm_wire_msg msg;
	struct ocm_link *link;
	long left;
	int type;

	ocm_node_probe(node);
	left = wait_event_killable_timeout(ocm_node_wait, ocm_node_is_up(node) ||
					   !ocm_node_probing(node), timeout);
	if (left <= 0)
		return left ? -EINTR : -ETIMEDOUT;

	link = ocm_node_use_link(node);
	if (!link)
		return -ENOTCONN;

	ocm_wire_init(&msg, OCM_WIRE_ASK, size);
	memcpy(msg.text.byte, text, size);
	type = ocm_link_try(link, &msg, left);
	if (type > 0 && type != OCM_WIRE_ANSWER) {
		ocm_link_fail(link, -EPROTO);
		type = -ENOTCONN;
	}
	ocm_link_put(link);
	if (type < 0)
		return type;

	size = ocm_wire_text_size(&msg);
	memcpy(text, msg.text.byte, size);
	return size;
}
