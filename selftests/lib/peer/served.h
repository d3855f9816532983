/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A fixture: this node's module borrows from node 1 throughout the test case,
 * and must notice nothing of what the case does.
 */
#ifndef SELFTESTS_PEER_SERVED_H
#define SELFTESTS_PEER_SERVED_H

#include "../donors.h"
#include "../harness.h"
#include "../load.h"
#include "peer.h"

#define OFFER		(48 * MiB)
#define BYSTANDER	(128 * KiB)

FIXTURE(served) {
	struct region r;
	struct load *load;
	uint64_t connects;
};

FIXTURE_SETUP(served)
{
	self->r = region_filled(BYSTANDER, 1, 1, 1);
	self->load = load_start(&self->r, 1, 1);
	self->connects = node_number(1, OCM_A_CONNECTS);
}

FIXTURE_TEARDOWN(served)
{
	load_advance(self->load);
	load_stop(self->load);
	EXPECT_EQ(self->connects, node_number(1, OCM_A_CONNECTS));
	region_free(&self->r);
	/* The next case may count what the donor has free. */
	EXPECT_TRUE(node_settles());
}

/* Whether the far end hangs up without sending anything more. */
static inline bool dropped(struct conn *conn)
{
	struct ocm_wire_msg msg;

	return !wire_receive(conn, &msg) && eventually(conn_hung_up(conn));
}

static inline void served_with(size_t suspicion)
{
	struct peer peer = {};
	uint8_t mac[OCM_WIRE_MAC_SIZE];

	require_donors(1);
	donors_up("--lend %zu --suspicion %zu", OFFER, suspicion);
	/* Loading the cipher library must not count against the first handshake. */
	wire_mac(&peer, 0, NULL, mac);
}

/* In seconds: long enough that no handshake or link times out on a slow machine. */
#define SUSPICION	60

static inline void served_init(void)
{
	served_with(SUSPICION);
}

#endif
