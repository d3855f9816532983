// SPDX-License-Identifier: GPL-2.0-only
/* The donor itself holds the users of a named region to their rights. */
#include <sys/stat.h>

#include "common/sharing.h"
#include "peer/served.h"

#define HANDLE	1
#define VIEW	(OCM_WIRE_VIEW | (uint64_t)HANDLE << OCM_WIRE_INDEX_BITS)
#define OWNER	0
#define OTHER	4242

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
	/* Where the device does atomics, the donor's would not exclude them. */
	if (le32toh(found.flags) & OCM_PART_NIC_ATOMICS)
		ASSERT_EQ(OCM_PART_INVALID, ask(&peer, OCM_PART_FETCH_ADD, 0, OWNER, 0));
	keys = peer_grant(&peer, VIEW);
	ASSERT_TRUE(page_write(peer.lane[3], &keys, 0, 1));
	ASSERT_EQ(OCM_PART_OK, ask(&peer, OCM_PART_JOIN, 0, OWNER, 0));
	ASSERT_FALSE(page_write(peer.lane[3], &keys, 0, 2));
	finish(&r, &peer);
}

TEST_MAIN(served_init())
