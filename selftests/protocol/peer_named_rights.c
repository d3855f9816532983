// SPDX-License-Identifier: GPL-2.0-only
/* The donor itself enforces the access rights of a named region's users. */
#include <sys/stat.h>

#include "../lib/sharing.h"
#include "../lib/peer/served.h"

#define HANDLE	1
#define VIEW	(OCM_WIRE_VIEW | (uint64_t)HANDLE << OCM_WIRE_INDEX_BITS)
#define OWNER	0
#define OTHER	4242

#define MAX_GRANTS	16		/* of an extent, to one borrower */
#define MAX_MEMBERS	(1 << 20)	/* on the largest donor */

/* The answer to FIND, from which the later requests start. */
static struct ocm_wire_part found;

static struct ocm_wire_part call(struct peer *peer, const struct ocm_wire_part *request)
{
	struct ocm_wire_msg msg = wire_new(OCM_WIRE_PART, 0);

	msg.header.tag = htole64(++peer->tag);
	msg.part = *request;
	wire_send(peer->control, &msg);
	must(wire_receive(peer->control, &msg) == OCM_WIRE_PART_ANSWER);
	return msg.part;
}

static int ask(struct peer *peer, enum ocm_part_op op, uint32_t flags, uint32_t uid, uint32_t gid)
{
	struct ocm_wire_part request = found;

	request.op = htole16(op);
	request.flags = htole32(flags);
	request.handle = htole64(HANDLE);
	request.value = htole64(1);
	request.uid = htole32(uid);
	request.gid = htole32(gid);
	return le16toh(call(peer, &request).status);
}

/* A page of the pattern 1 on node 1, which its group may read; and a peer that has found it. */
static struct region start(const char *name, struct peer *peer)
{
	struct ocm_ioc_open args = named_args(name, NAMED_NEW | OCM_OPEN_NODE, PAGE);
	struct ocm_wire_part request = { .op = htole16(OCM_PART_FIND) };
	struct region r;

	umask(0);
	args.mode = 0640;
	args.node = 1;
	r = named_open_with(&args);
	shared_put(&r, 1);

	*peer = peer_new();
	peer_join(peer);
	snprintf(request.label.name, sizeof(request.label.name), "%s", name);
	found = call(peer, &request);
	must(!found.status);
	return r;
}

static void finish(struct region *r, struct peer *peer)
{
	must(shared_holds(r, 1));
	region_free(r);
	peer_close(peer);
	peer_join(peer);
	must(!peer_call(peer, wire_new(OCM_WIRE_BYE, 0)).status);
	peer_close(peer);
}

TEST_F(served, the_mode_decides_who_joins_and_unlinks)
{
	struct peer peer;
	struct region r = start("mode", &peer);

	ASSERT_EQ(OCM_PART_DENIED, ask(&peer, OCM_PART_JOIN, 0, OTHER, OTHER));
	ASSERT_EQ(OCM_PART_DENIED, ask(&peer, OCM_PART_JOIN, OCM_PART_WRITE, OTHER, getegid()));
	ASSERT_EQ(OCM_PART_DENIED, ask(&peer, OCM_PART_MARK, 0, OTHER, getegid()));
	ASSERT_EQ(OCM_WIRE_NO_EXTENT, le32toh(peer_grant(&peer, VIEW).status));
	ASSERT_EQ(OCM_PART_OK, ask(&peer, OCM_PART_JOIN, 0, OTHER, getegid()));
	ASSERT_EQ(OCM_PART_AGAIN, ask(&peer, OCM_PART_DROP, 0, OWNER, 0));
	ASSERT_EQ(OCM_WIRE_NO_EXTENT, le32toh(peer_grant(&peer, VIEW + 1).status));
	finish(&r, &peer);
}

TEST_F(served, a_readers_keys_do_not_write)
{
	struct peer peer;
	struct region r = start("reader", &peer);
	struct ocm_wire_reply keys;

	ASSERT_EQ(OCM_PART_OK, ask(&peer, OCM_PART_JOIN, 0, OWNER, 0));
	ASSERT_EQ(OCM_PART_DENIED, ask(&peer, OCM_PART_FETCH_ADD, 0, OWNER, 0));
	keys = peer_grant(&peer, VIEW);
	ASSERT_TRUE(page_read(peer.lane[1], &keys, 0, 1));
	ASSERT_FALSE(page_write(peer.lane[3], &keys, 0, 2));
	finish(&r, &peer);
}

TEST_F(served, a_writers_keys_end_when_it_becomes_a_reader)
{
	struct peer peer;
	struct region r = start("writer", &peer);
	struct ocm_wire_reply keys;

	ASSERT_EQ(OCM_PART_OK, ask(&peer, OCM_PART_JOIN, OCM_PART_WRITE, OWNER, 0));
	/* Whatever the device advertises, atomics are for the donor's CPU. */
	ASSERT_EQ(0, le32toh(found.flags) & OCM_PART_NIC_ATOMICS);
	ASSERT_EQ(OCM_PART_OK, ask(&peer, OCM_PART_FETCH_ADD, 0, OWNER, 0));
	keys = peer_grant(&peer, VIEW);
	ASSERT_TRUE(page_write(peer.lane[3], &keys, 0, 1));
	ASSERT_EQ(OCM_PART_OK, ask(&peer, OCM_PART_JOIN, 0, OWNER, 0));
	ASSERT_FALSE(page_write(peer.lane[3], &keys, 0, 2));
	finish(&r, &peer);
}

static enum ocm_wire_status join_and_grant(struct peer *peer, uint64_t handle)
{
	struct ocm_wire_part request = found;

	request.op = htole16(OCM_PART_JOIN);
	request.flags = 0;
	request.handle = htole64(handle);
	must(!call(peer, &request).status);
	return le32toh(peer_grant(peer, OCM_WIRE_VIEW | handle << OCM_WIRE_INDEX_BITS).status);
}

TEST_F(served, a_borrower_has_a_limited_number_of_keys_to_an_extent)
{
	struct peer peer;
	struct region r = start("keys", &peer);

	for (int handle = 1; handle <= MAX_GRANTS; handle++)
		ASSERT_EQ(OCM_WIRE_OK, join_and_grant(&peer, handle));
	EXPECT_EQ(OCM_WIRE_NO_MEMORY, join_and_grant(&peer, MAX_GRANTS + 1));
	EXPECT_EQ(OCM_WIRE_OK, join_and_grant(&peer, 1));
	peer_free(&peer, 1);
	EXPECT_EQ(OCM_WIRE_OK, join_and_grant(&peer, MAX_GRANTS + 1));
	finish(&r, &peer);
}

/* Adds members to a new part under @handle, up to @wanted. Returns how many, in whole lists. */
static uint64_t fill_part(struct peer *peer, uint64_t handle, uint64_t wanted)
{
	struct ocm_wire_part request = {
		.op = htole16(OCM_PART_FREEZE),
		.handle = htole64(handle),
		.label = { .name = "members", .size = htole64(PAGE), .copies = htole16(1) },
	};
	uint64_t count;
	int status;

	fill_random(request.uuid, sizeof(request.uuid));
	must(!call(peer, &request).status);
	request.op = htole16(OCM_PART_ADD);
	request.count = htole32(OCM_WIRE_LIST);
	for (count = 0; count < wanted; count += OCM_WIRE_LIST) {
		for (int i = 0; i < OCM_WIRE_LIST; i++)
			request.list[i] = htole32(count + i + 1);
		status = le16toh(call(peer, &request).status);
		if (status == OCM_PART_TOO_MANY)
			break;
		must(!status);
	}
	return count;
}

TEST_F(served, the_members_of_all_parts_are_limited_by_the_donors_memory)
{
	uint64_t kib = strtoull(node_output(1, "awk '/^MemTotal/ { print $2 }' /proc/meminfo"), NULL, 10);
	uint64_t limit = kib / 16 < MAX_MEMBERS ? kib / 16 : MAX_MEMBERS, total = 0;
	const uint64_t each = 32 * OCM_WIRE_LIST;
	struct peer peer = peer_new();
	uint64_t handle = 0, added;

	peer_join(&peer);
	do {
		added = fill_part(&peer, ++handle, each);
		total += added;
	} while (added == each && total <= limit);
	EXPECT_EQ(limit - limit % OCM_WIRE_LIST, total);

	peer_free(&peer, 1);
	EXPECT_EQ(OCM_WIRE_LIST, fill_part(&peer, ++handle, OCM_WIRE_LIST));
	ASSERT_EQ(OCM_WIRE_OK, peer_call(&peer, wire_new(OCM_WIRE_BYE, 0)).status);
}

TEST_MAIN(served_init())
