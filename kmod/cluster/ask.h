/* SPDX-License-Identifier: GPL-2.0-only */
/* ASK carries a survey's question (wire/survey.h) to another node, as opaque bytes. */
#ifndef OCM_CLUSTER_ASK_H
#define OCM_CLUSTER_ASK_H

#include "cluster/node.h"

#define OCM_ASK_MAX	OCM_WIRE_MAX_TEXT

/*
 * Overwrites the question, @size bytes at @text, with an answer of up to OCM_ASK_MAX bytes,
 * and returns its size. An error ends the link. May sleep, which delays that peer's other requests.
 */
typedef int ocm_answer_fn(void *text, unsigned int size);

/* Call before this node goes up. Without a handler every answer is empty. */
void ocm_ask_set_handler(ocm_answer_fn *handler);

/*
 * Connects if need be, sends @size bytes of @text and overwrites them with the answer, so
 * @text needs room for OCM_ASK_MAX. Returns the answer's size, or -ETIMEDOUT, -ENOTCONN, -EINTR.
 */
int ocm_ask(struct ocm_node *node, void *text, unsigned int size, unsigned long timeout);

/* For serve.c: overwrites an ASK with its ANSWER. */
int ocm_ask_serve(struct ocm_wire_msg *msg);

#endif
