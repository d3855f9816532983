// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

#include "mock.h"

struct ocm_wire_msg mock_answer(const struct ocm_wire_msg *request, enum ocm_wire_type type,
				unsigned int keys)
{
	struct ocm_wire_msg answer = wire_new(type, keys);

	answer.header.tag = request->header.tag;
	if (type == OCM_WIRE_WELCOME || type == OCM_WIRE_REPLY)
		answer.reply.offer = (struct ocm_wire_offer){
			.lend = htole64(1ULL << 40), .free = htole64(1ULL << 40), .allowance = UINT64_MAX,
		};
	return answer;
}

struct peer mock_accept(struct rdma_cm_id *listener)
{
	struct ocm_wire_connect request;
	struct peer mock = peer_new();

	for (;;) {
		mock.control = conn_accept(listener, &request, sizeof(request), 1000);
		if (mock.control && !request.lane)
			return mock;
		/* A lane of a link that has failed. */
		if (mock.control)
			conn_close(mock.control);
	}
}

struct ocm_wire_msg mock_challenge(struct peer *mock, const struct ocm_wire_msg *hello,
				   struct ocm_wire_greeting greeting)
{
	struct ocm_wire_msg msg = mock_answer(hello, OCM_WIRE_CHALLENGE, 0);

	mock->transcript.hello = hello->hello;
	mock->transcript.challenge = greeting;
	wire_address(mock->transcript.borrower, rdma_get_peer_addr(mock->control->id));
	wire_address(mock->transcript.donor, rdma_get_local_addr(mock->control->id));
	msg.challenge = greeting;
	return msg;
}

bool mock_accept_lanes(struct peer *mock, struct rdma_cm_id *listener)
{
	/* One for each further CPU. */
	mock->extra_lanes = MIN(get_nprocs() - 1, OCM_WIRE_MAX_LANES - OCM_WIRE_LANES);
	for (int lane = 1; lane <= OCM_WIRE_LANES + mock->extra_lanes; lane++) {
		struct ocm_wire_connect request, wanted = peer_lane_request(mock, lane);

		while (!(mock->lane[lane] = conn_accept(listener, &request, sizeof(request), 10)))
			if (conn_hung_up(mock->control))
				return false;
		must(!memcmp(&request, &wanted, sizeof(request)));
	}
	return true;
}
