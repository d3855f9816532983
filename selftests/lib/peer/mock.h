/* SPDX-License-Identifier: GPL-2.0-only */
/* A donor in user space, on node 0, a step at a time. */
#ifndef SELFTESTS_PEER_MOCK_H
#define SELFTESTS_PEER_MOCK_H

#include "peer.h"

/* A WELCOME or REPLY offers all the memory that anybody could want. */
struct ocm_wire_msg mock_answer(const struct ocm_wire_msg *request, enum ocm_wire_type type,
				unsigned int keys);

/* Waits for a borrower's control connection. */
struct peer mock_accept(struct rdma_cm_id *listener);
/* Notes what the MACs cover, and returns the CHALLENGE. */
struct ocm_wire_msg mock_challenge(struct peer *mock, const struct ocm_wire_msg *hello,
				   struct ocm_wire_greeting greeting);
/* Returns false if the borrower hangs up first. */
bool mock_accept_lanes(struct peer *mock, struct rdma_cm_id *listener);

#endif
