// SPDX-License-Identifier: GPL-2.0-only
/* A borrower with the key reaches what was granted to it, and nothing else. */
#include "../lib/peer/served.h"

static struct peer joined(void)
{
	struct peer peer = peer_new();

	peer_join(&peer);
	return peer;
}

/* Not connected. Other peers set no feature, like release 1.0.0. */
static struct peer with_features(uint64_t features)
{
	struct peer peer = peer_new();

	peer.transcript.hello.greeting.features = htole64(features);
	return peer;
}

static void rejoin(struct peer *peer)
{
	peer_close(peer);
	peer_join(peer);
}

static void leave(struct peer *peer)
{
	must(!peer_call(peer, wire_new(OCM_WIRE_BYE, 0)).status);
	peer_close(peer);
}

TEST_F(served, alloc_write_read_free)
{
	const uint32_t length = 4 * MiB + PAGE;
	struct peer peer = joined();
	struct ocm_wire_reply extent = peer_alloc(&peer, UINT64_MAX, length);
	uint64_t free = le64toh(extent.offer.free);

	ASSERT_EQ(OCM_WIRE_OK, extent.status);
	ASSERT_EQ(OFFER - BYSTANDER - length, free);
	for (uint64_t at = 0; at < length; at += STRIPE)
		ASSERT_TRUE(page_write(peer.lane[1 + at / STRIPE % 3], &extent, at, 1));
	for (uint64_t at = 0; at < length; at += STRIPE)
		ASSERT_TRUE(page_read(peer.lane[1 + at / STRIPE % 2], &extent, at, 1));

	ASSERT_EQ(OCM_WIRE_EXISTS, le32toh(peer_alloc(&peer, UINT64_MAX, PAGE).status));
	ASSERT_EQ(OCM_WIRE_NO_MEMORY, le32toh(peer_alloc(&peer, 0, free + PAGE).status));
	ASSERT_EQ(OCM_WIRE_NO_EXTENT, le32toh(peer_grant(&peer, 0).status));
	ASSERT_TRUE(page_read(peer.lane[1], &extent, 0, 1));

	/* Twice, as after a lost reply. */
	for (int i = 0; i < 2; i++)
		ASSERT_EQ(free + length, le64toh(peer_free(&peer, UINT64_MAX).offer.free));
	leave(&peer);
}

TEST_F(served, every_lane_of_the_widest_link_reaches_an_extent)
{
	struct peer peer = peer_new();
	struct ocm_wire_reply extent;

	peer.extra_lanes = OCM_WIRE_MAX_LANES - OCM_WIRE_LANES;
	peer_join(&peer);
	extent = peer_alloc(&peer, 1, PAGE);
	ASSERT_EQ(OCM_WIRE_OK, extent.status);
	for (int lane = 1; lane <= OCM_WIRE_MAX_LANES; lane++) {
		ASSERT_TRUE(page_read(peer.lane[lane], &extent, 0, lane - 1));
		ASSERT_TRUE(page_write(peer.lane[lane], &extent, 0, lane));
	}
	peer_free(&peer, 1);
}

TEST_F(served, new_memory_reads_as_zeros)
{
	struct peer peer = joined();

	/* Each is likely to get the pages of the one before. */
	for (unsigned int round = 1; round <= 4; round++) {
		struct ocm_wire_reply extent = peer_alloc(&peer, round, 17 * PAGE);

		for (uint64_t at = 0; at < 17 * PAGE; at += PAGE) {
			ASSERT_TRUE(page_read(peer.lane[1], &extent, at, 0));
			ASSERT_TRUE(page_write(peer.lane[1], &extent, at, round));
		}
		peer_free(&peer, round);
	}
	leave(&peer);
}

TEST_F(served, a_freed_extent_cannot_be_read)
{
	struct peer peer = joined();
	struct ocm_wire_reply extent = peer_alloc(&peer, 1, PAGE);

	ASSERT_TRUE(page_write(peer.lane[1], &extent, 0, 1));
	peer_free(&peer, 1);
	ASSERT_EQ(OCM_WIRE_NO_EXTENT, le32toh(peer_grant(&peer, 1).status));
	ASSERT_FALSE(page_read(peer.lane[1], &extent, 0, 1));
}

TEST_F(served, another_accounts_extent_is_out_of_reach)
{
	struct peer owner = joined(), other = peer_new();
	struct ocm_wire_reply extent = peer_alloc(&owner, 1, PAGE);

	ASSERT_TRUE(page_write(owner.lane[1], &extent, 0, 1));

	/* From the same address and port: only the account's name differs. */
	other.transcript.hello.greeting.port = owner.transcript.hello.greeting.port;
	peer_join(&other);
	ASSERT_EQ(0, other.welcome.flags);
	ASSERT_EQ(OCM_WIRE_NO_EXTENT, le32toh(peer_grant(&other, 1).status));
	peer_free(&other, 1);
	peer_call(&other, wire_new(OCM_WIRE_BYE, 0));
	ASSERT_FALSE(page_read(other.lane[1], &extent, 0, 1));
	rejoin(&other);
	ASSERT_FALSE(page_write(other.lane[1], &extent, 0, 2));

	ASSERT_TRUE(page_read(owner.lane[1], &extent, 0, 1));
	leave(&owner);
}

TEST_F(served, a_key_ends_with_its_extent)
{
	struct peer peer = joined();
	struct ocm_wire_reply extent = peer_alloc(&peer, 1, PAGE);

	ASSERT_FALSE(conn_rdma(peer.lane[1], IBV_WR_RDMA_READ, key_for(&extent, 0), 1, PAGE));
	rejoin(&peer);
	leave(&peer);
}

TEST_F(served, the_control_connection_reaches_no_memory)
{
	struct peer peer = joined();
	struct ocm_wire_reply extent = peer_alloc(&peer, 1, PAGE);

	ASSERT_FALSE(page_write(peer.control, &extent, 0, 1));
	rejoin(&peer);
	extent = peer_grant(&peer, 1);
	ASSERT_TRUE(page_read(peer.lane[1], &extent, 0, 0));
	ASSERT_FALSE(page_read(peer.control, &extent, 0, 0));
	rejoin(&peer);
	leave(&peer);
}

TEST_F(served, a_new_link_keeps_the_data_and_ends_the_old_one)
{
	struct peer old = joined(), new = old;
	struct ocm_wire_reply extent = peer_alloc(&old, 1, PAGE);

	ASSERT_TRUE(page_write(old.lane[1], &extent, 0, 1));
	peer_join(&new);
	ASSERT_EQ(OCM_WIRE_RESUMED, le32toh(new.welcome.flags));
	ASSERT_FALSE(page_write(old.lane[2], &extent, 0, 2));
	ASSERT_TRUE(dropped(old.control));

	/* Release 1.0.0 refuses a WELCOME with a key serial. */
	ASSERT_EQ(0, new.welcome.key_serial);
	extent = peer_grant(&new, 1);
	ASSERT_TRUE(page_read(new.lane[1], &extent, 0, 1));
	leave(&new);
}

TEST_F(served, keys_outlast_a_link_but_not_the_account)
{
	struct peer peer = with_features(OCM_WIRE_KEPT_KEYS);
	struct ocm_wire_reply extent;
	uint32_t serial;

	peer_join(&peer);
	serial = peer.welcome.key_serial;
	ASSERT_NE(0, serial);
	extent = peer_alloc(&peer, 1, PAGE);
	ASSERT_TRUE(page_write(peer.lane[1], &extent, 0, 1));

	rejoin(&peer);
	ASSERT_EQ(serial, peer.welcome.key_serial);
	ASSERT_TRUE(page_read(peer.lane[1], &extent, 0, 1));
	ASSERT_EQ(extent.key[0], peer_grant(&peer, 1).key[0]);

	leave(&peer);
	peer_join(&peer);
	ASSERT_NE(serial, peer.welcome.key_serial);
	ASSERT_FALSE(page_read(peer.lane[1], &extent, 0, 1));
}

/* Soft-RoCE lets any peer invalidate a key, so a borrower must be able to get new ones. */
TEST_F(served, a_link_without_kept_keys_is_granted_new_ones)
{
	struct peer peer = with_features(OCM_WIRE_KEPT_KEYS);
	struct ocm_wire_reply old, new;
	uint32_t serial;

	peer_join(&peer);
	serial = peer.welcome.key_serial;
	old = peer_alloc(&peer, 1, PAGE);
	ASSERT_TRUE(page_write(peer.lane[1], &old, 0, 1));

	peer.transcript.hello.greeting.features = 0;
	rejoin(&peer);
	new = peer_grant(&peer, 1);
	ASSERT_TRUE(page_read(peer.lane[1], &new, 0, 1));
	ASSERT_FALSE(page_read(peer.lane[1], &old, 0, 1));

	peer.transcript.hello.greeting.features = htole64(OCM_WIRE_KEPT_KEYS);
	rejoin(&peer);
	ASSERT_NE(serial, peer.welcome.key_serial);
	leave(&peer);
}

TEST_F(served, lanes_may_join_after_the_first_requests)
{
	struct peer peer = with_features(OCM_WIRE_LATE_LANES);
	struct ocm_wire_reply extent;

	peer.extra_lanes = OCM_WIRE_MAX_LATE_LANES - OCM_WIRE_LANES;
	peer_authenticate(&peer);
	ASSERT_EQ(OCM_WIRE_OK, peer_free(&peer, 1).status);
	peer_open_lanes(&peer);
	extent = peer_alloc(&peer, 1, PAGE);
	ASSERT_TRUE(page_write(peer.lane[OCM_WIRE_MAX_LATE_LANES], &extent, 0, 1));
	ASSERT_TRUE(page_read(peer.lane[1], &extent, 0, 1));
	leave(&peer);
}

TEST_F(served, asking_for_keys_without_lanes_ends_the_link)
{
	struct peer peer = with_features(OCM_WIRE_LATE_LANES);
	struct ocm_wire_msg msg = wire_new(OCM_WIRE_ALLOC, 0);

	peer_authenticate(&peer);
	msg.header.tag = htole64(1);
	msg.alloc.length = htole32(PAGE);
	wire_send(peer.control, &msg);
	ASSERT_TRUE(dropped(peer.control));
}

TEST_F(served, more_than_ten_lanes_need_the_feature)
{
	struct ocm_wire_connect request;
	struct peer peer = peer_new();

	peer_authenticate(&peer);
	peer.extra_lanes = OCM_WIRE_MAX_LANES - OCM_WIRE_LANES + 1;
	request = peer_lane_request(&peer, 1);
	ASSERT_EQ(NULL, peer_dial(&request, sizeof(request)));
}

TEST_F(served, a_bad_message_ends_the_link_and_loses_nothing)
{
	static const struct {
		const char *name;
		enum ocm_wire_type type;
		int sent;		/* bytes, or -1 for the type's own */
		int offset;		/* of a byte to spoil, or -1 */
		uint8_t value;
	} rows[] = {
		{ "empty", OCM_WIRE_PING, 0, -1, 0 },
		{ "half a header", OCM_WIRE_PING, 8, -1, 0 },
		{ "truncated", OCM_WIRE_ALLOC, 28, -1, 0 },
		{ "truncated, and says so", OCM_WIRE_ALLOC, 28, 6, 28 },
		{ "padded", OCM_WIRE_PING, OCM_WIRE_MSG_SIZE, -1, 0 },
		{ "larger than a buffer", OCM_WIRE_PING, 8 * OCM_WIRE_MSG_SIZE, -1, 0 },
		{ "too many ids", OCM_WIRE_FREE, 0x310, 7, 3 },
		{ "magic", OCM_WIRE_PING, -1, 0, 0 },
		{ "unknown type", OCM_WIRE_BYE, -1, 4, OCM_WIRE_TYPES },
		{ "unknown flag", OCM_WIRE_PING, -1, 16, 2 },
		{ "part of a block", OCM_WIRE_ALLOC, -1, 24, 1 },
		{ "longer than an extent", OCM_WIRE_ALLOC, -1, 27, 0xff },
		{ "a donor's message", OCM_WIRE_REPLY, -1, -1, 0 },
		{ "a second proof", OCM_WIRE_PROOF, -1, -1, 0 },
	};
	struct peer peer = joined();
	struct ocm_wire_reply extent = peer_alloc(&peer, 1, PAGE);

	ASSERT_TRUE(page_write(peer.lane[1], &extent, 0, 1));
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct ocm_wire_msg msg = wire_new(rows[i].type, 0);
		uint8_t bytes[8 * OCM_WIRE_MSG_SIZE] = {};

		if (rows[i].type == OCM_WIRE_ALLOC)
			msg.alloc.length = htole32(PAGE);
		memcpy(bytes, &msg, sizeof(msg));
		if (rows[i].offset >= 0)
			bytes[rows[i].offset] = rows[i].value;
		conn_send(peer.control, bytes,
			  rows[i].sent < 0 ? le16toh(msg.header.length) : rows[i].sent);
		ASSERT_TRUE(dropped(peer.control))
			TH_LOG("%s", rows[i].name);
		rejoin(&peer);
	}
	extent = peer_grant(&peer, 1);
	ASSERT_EQ(OFFER - BYSTANDER - PAGE, le64toh(extent.offer.free));
	ASSERT_TRUE(page_read(peer.lane[1], &extent, 0, 1));
	leave(&peer);
}

/* Sends requests that allocate and free @length bytes by turns, so that all of them take time. */
static void burst(struct peer *peer, uint32_t length, unsigned int count)
{
	struct ocm_wire_msg msg[] = { wire_new(OCM_WIRE_ALLOC, 0), wire_new(OCM_WIRE_FREE, 2) };
	size_t size = le16toh(msg[0].header.length);
	uint8_t bytes[CONN_DATA_SIZE];

	must(size == le16toh(msg[1].header.length));
	msg[0].alloc.length = htole32(length);
	for (unsigned int i = 0; i < count; i++)
		memcpy(bytes + i * size, &msg[i % 2], size);
	conn_burst(peer->control, bytes, size, count);
}

TEST_F(served, too_many_requests_end_the_link)
{
	struct peer peer = joined();
	struct ocm_wire_msg reply;

	burst(&peer, PAGE, OCM_WIRE_REQUESTS);
	for (int i = 0; i < OCM_WIRE_REQUESTS; i++)
		ASSERT_EQ(OCM_WIRE_REPLY, wire_receive(peer.control, &reply));
	rejoin(&peer);

	burst(&peer, OFFER - MiB, 60);
	ASSERT_TRUE(eventually(conn_hung_up(peer.control)));
	rejoin(&peer);
	leave(&peer);
}

TEST_MAIN(served_init())
