// SPDX-License-Identifier: GPL-2.0-only
/* A peer without the cluster key gets nothing from a donor, and disturbs no other peer. */
#include "../lib/peer/served.h"

#define MAX_GREETING	128	/* unfinished handshakes that a donor keeps */
#define MAX_ACCOUNTS	32	/* from one address */
#define FLOOD		12	/* more than the lines that it logs in a row */

static unsigned long logged(const char *why)
{
	return strtoul(node_output(1, "dmesg | grep 'oncilla: refused .*: %s' | wc -l", why), NULL, 10);
}

static bool rejected(const struct ocm_wire_connect *request, size_t size)
{
	struct conn *conn = peer_dial(request, size);

	if (conn)
		conn_close(conn);
	return !conn;
}

static bool wrong_key_is_refused(void)
{
	struct peer peer = peer_new();
	struct ocm_wire_msg proof;
	bool refused;

	peer.key[OCM_KEY_SIZE - 1] ^= 1;
	peer_connect(&peer);
	must(peer_hello(&peer) == OCM_WIRE_CHALLENGE);
	proof = peer_proof(&peer);
	refused = peer_prove(&peer, &proof) == OCM_WIRE_REFUSED;

	/* There is no second guess, not even a right one. */
	read_pool_key(peer.key);
	proof = peer_proof(&peer);
	refused &= !peer_prove(&peer, &proof);
	peer_close(&peer);
	return refused;
}

TEST_F(served, a_good_handshake)
{
	struct peer peer = peer_new();
	const struct ocm_wire_greeting *challenge = &peer.transcript.challenge;

	/* As a later release would greet it. */
	peer.transcript.hello.greeting.version_max = htole16(0xffff);
	peer.transcript.hello.greeting.features = htole64(1ULL << 63);
	peer_join(&peer);
	ASSERT_EQ(1, le16toh(challenge->version_min));
	ASSERT_EQ(OCM_DEFAULT_PORT, le16toh(challenge->port));
	ASSERT_EQ(0, peer.welcome.flags);
	ASSERT_EQ(OFFER, le64toh(peer.welcome.offer.lend));
	ASSERT_EQ(OCM_WIRE_OK, peer_ping(&peer).status);
}

TEST_F(served, a_wrong_key_is_refused_and_logged)
{
	unsigned long before = logged("wrong cluster key");

	/* Earlier refusals may have used up the log's allowance for the moment. */
	ASSERT_TRUE(eventually(({ must(wrong_key_is_refused());
				  logged("wrong cluster key") > before; })));
}

/* All at once: one by one, a slow machine would stay within the log's allowance. */
static void reject_together(const struct ocm_wire_connect *request)
{
	struct sockaddr_storage donor = node_address(1);
	struct conn *conns[FLOOD];

	for (int i = 0; i < FLOOD; i++)
		conns[i] = conn_prepare((struct sockaddr *)&donor);
	for (int i = 0; i < FLOOD; i++)
		conn_request(conns[i], request, sizeof(*request));
	for (int i = 0; i < FLOOD; i++) {
		must(!conn_accepted(conns[i]));
		conn_close(conns[i]);
	}
}

TEST_F(served, strangers_are_rejected_and_cannot_flood_the_log)
{
	unsigned long before = logged("not our protocol"), tries = 3;
	struct ocm_wire_connect request;

	ASSERT_TRUE(rejected(NULL, 0));
	request = (struct ocm_wire_connect){ .magic = htole32(OCM_WIRE_MAGIC), .lane = 4 };
	ASSERT_TRUE(rejected(&request, sizeof(request)));
	request = (struct ocm_wire_connect){ .magic = htole32(OCM_WIRE_MAGIC), .reserved[1] = 1 };
	ASSERT_TRUE(rejected(&request, sizeof(request)));

	memset(&request, 'x', sizeof(request));
	ASSERT_TRUE(eventually(({
		unsigned long lines;

		reject_together(&request);
		tries += FLOOD;
		lines = logged("not our protocol") - before;
		lines && lines < tries;
	})));
}

TEST_F(served, a_replayed_handshake_is_refused)
{
	struct peer first = peer_new(), again;
	struct ocm_wire_connect lane;
	struct ocm_wire_msg proof;

	peer_authenticate(&first);
	proof = peer_proof(&first);
	lane = peer_lane_request(&first, 1);
	/* Its tokens are good until the donor has seen it go, and answers. */
	ASSERT_EQ(0, rdma_disconnect(first.control->id));
	ASSERT_TRUE(eventually(conn_hung_up(first.control)));
	peer_close(&first);

	again = first;
	peer_connect(&again);
	ASSERT_EQ(OCM_WIRE_CHALLENGE, peer_hello(&again));
	ASSERT_EQ(OCM_WIRE_REFUSED, peer_prove(&again, &proof));
	ASSERT_TRUE(rejected(&lane, sizeof(lane)));
}

TEST_F(served, a_proof_covers_the_whole_transcript)
{
	static const size_t changed[] = {
		offsetof(struct ocm_wire_transcript, hello.greeting.version_max),
		offsetof(struct ocm_wire_transcript, hello.account),
		offsetof(struct ocm_wire_transcript, challenge.nonce),
		offsetof(struct ocm_wire_transcript, borrower[15]),
		offsetof(struct ocm_wire_transcript, donor[15]),
	};

	for (size_t i = 0; i < ARRAY_SIZE(changed); i++) {
		struct peer peer = peer_new();
		struct ocm_wire_msg proof;

		peer_connect(&peer);
		ASSERT_EQ(OCM_WIRE_CHALLENGE, peer_hello(&peer));
		((uint8_t *)&peer.transcript)[changed[i]] ^= 2;
		proof = peer_proof(&peer);
		EXPECT_EQ(OCM_WIRE_REFUSED, peer_prove(&peer, &proof));
		peer_close(&peer);
	}
}

TEST_F(served, a_token_opens_one_lane_once)
{
	struct peer peer = peer_new();
	struct ocm_wire_connect request;
	struct ocm_wire_msg proof;

	peer_connect(&peer);
	ASSERT_EQ(OCM_WIRE_CHALLENGE, peer_hello(&peer));
	request = peer_lane_request(&peer, 1);
	ASSERT_TRUE(rejected(&request, sizeof(request)));
	memset(request.token, 0, sizeof(request.token));
	ASSERT_TRUE(rejected(&request, sizeof(request)));
	proof = peer_proof(&peer);
	ASSERT_EQ(OCM_WIRE_WELCOME, peer_prove(&peer, &proof));

	request = peer_lane_request(&peer, 1);
	request.lane = 2;
	ASSERT_TRUE(rejected(&request, sizeof(request)));
	request.lane = 1;
	request.token[OCM_WIRE_TOKEN_SIZE - 1] ^= 1;
	ASSERT_TRUE(rejected(&request, sizeof(request)));

	for (int lane = 1; lane <= OCM_WIRE_LANES; lane++) {
		request = peer_lane_request(&peer, lane);
		ASSERT_NE(NULL, peer_dial(&request, sizeof(request)));
		ASSERT_TRUE(rejected(&request, sizeof(request)));
	}
	ASSERT_EQ(OCM_WIRE_OK, peer_alloc(&peer, 1, PAGE).status);
	peer_free(&peer, 1);
}

TEST_F(served, the_first_lane_says_how_many_there_are)
{
	struct ocm_wire_connect request;
	struct peer peer = peer_new();

	peer_authenticate(&peer);
	peer.extra_lanes = 1;
	request = peer_lane_request(&peer, 4);
	ASSERT_NE(NULL, peer_dial(&request, sizeof(request)));

	peer.extra_lanes = 2;
	request = peer_lane_request(&peer, 5);
	ASSERT_TRUE(rejected(&request, sizeof(request)));
	request = peer_lane_request(&peer, 1);
	ASSERT_TRUE(rejected(&request, sizeof(request)));

	peer.extra_lanes = 1;
	for (int lane = 1; lane <= OCM_WIRE_LANES; lane++) {
		request = peer_lane_request(&peer, lane);
		ASSERT_NE(NULL, peer_dial(&request, sizeof(request)));
	}
	ASSERT_EQ(OCM_WIRE_OK, peer_alloc(&peer, 1, PAGE).status);
	peer_free(&peer, 1);
}

TEST_F(served, a_version_out_of_range_is_told_ours)
{
	static const uint16_t ranges[][2] = { { 0, 0 }, { OCM_WIRE_VERSION_MAX + 1, 0xffff } };

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		struct peer peer = peer_new();
		struct ocm_wire_msg proof;

		peer.transcript.hello.greeting.version_min = htole16(ranges[i][0]);
		peer.transcript.hello.greeting.version_max = htole16(ranges[i][1]);
		peer_connect(&peer);
		ASSERT_EQ(OCM_WIRE_CHALLENGE, peer_hello(&peer));
		ASSERT_EQ(OCM_WIRE_VERSION_MAX, le16toh(peer.transcript.challenge.version_max));
		proof = peer_proof(&peer);
		ASSERT_EQ(0, peer_prove(&peer, &proof));
	}
}

/* Takes @steps of the handshake: connecting, HELLO, PROOF. */
static struct peer partway(int steps)
{
	struct peer peer = peer_new();

	if (steps == 3) {
		peer_authenticate(&peer);
		return peer;
	}
	peer_connect(&peer);
	if (steps == 2)
		must(peer_hello(&peer) == OCM_WIRE_CHALLENGE);
	return peer;
}

TEST_F(served, steps_cannot_be_skipped)
{
	static const struct {
		int steps;
		enum ocm_wire_type type;
	} rows[] = {
		{ 1, OCM_WIRE_PING }, { 1, OCM_WIRE_PROOF }, { 1, OCM_WIRE_ALLOC },
		{ 2, OCM_WIRE_PING }, { 2, OCM_WIRE_HELLO }, { 2, OCM_WIRE_ALLOC },
		{ 3, OCM_WIRE_PROOF }, { 3, OCM_WIRE_ALLOC },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct ocm_wire_msg msg = wire_new(rows[i].type, 0);
		struct peer peer = partway(rows[i].steps);

		if (rows[i].type == OCM_WIRE_ALLOC)
			msg.alloc.length = htole32(PAGE);
		else if (rows[i].type == OCM_WIRE_HELLO)
			msg.hello = peer.transcript.hello;
		wire_send(peer.control, &msg);
		EXPECT_TRUE(dropped(peer.control))
			TH_LOG("row %zu", i);
		peer_close(&peer);
	}
}

static void set_donors_suspicion(int seconds)
{
	must(!node_run(1, "exec ocmctl up " POOL_NODEFILE " --no-probe --suspicion %d >/dev/null",
		       seconds));
}

TEST_F(served, unfinished_handshakes_time_out)
{
	struct peer idle[] = { partway(1), partway(2), partway(3) };

	for (size_t i = 0; i < ARRAY_SIZE(idle); i++)
		ASSERT_FALSE(conn_hung_up(idle[i].control));
	set_donors_suspicion(1);
	for (size_t i = 0; i < ARRAY_SIZE(idle); i++)
		EXPECT_TRUE(dropped(idle[i].control));
	set_donors_suspicion(SUSPICION);
}

static bool welcomed(struct peer *peer)
{
	struct ocm_wire_msg proof;

	peer_connect(peer);
	must(peer_hello(peer) == OCM_WIRE_CHALLENGE);
	proof = peer_proof(peer);
	if (peer_prove(peer, &proof) == OCM_WIRE_WELCOME)
		return true;
	peer_close(peer);
	return false;
}

TEST_F(served, a_machine_has_a_limited_number_of_accounts)
{
	/* This node's module has one too. */
	struct peer peers[MAX_ACCOUNTS - 1], extra = peer_new(), again;

	/* Those of earlier cases may still be closing. */
	for (size_t i = 0; i < ARRAY_SIZE(peers); i++) {
		peers[i] = peer_new();
		ASSERT_TRUE(eventually(welcomed(&peers[i])));
	}
	ASSERT_FALSE(welcomed(&extra));

	/* One that holds memory can always come back. */
	for (int lane = 1; lane <= OCM_WIRE_LANES; lane++) {
		struct ocm_wire_connect request = peer_lane_request(&peers[0], lane);

		ASSERT_NE(NULL, peer_dial(&request, sizeof(request)));
	}
	ASSERT_EQ(OCM_WIRE_OK, peer_alloc(&peers[0], 1, PAGE).status);
	again = peers[0];
	peer_join(&again);
	EXPECT_EQ(OCM_WIRE_RESUMED, le32toh(again.welcome.flags));
	peer_free(&again, 1);

	for (size_t i = 1; i < ARRAY_SIZE(peers); i++)
		peer_close(&peers[i]);
	EXPECT_TRUE(eventually(welcomed(&extra)));
}

TEST_F(served, idlers_lock_nobody_out)
{
	struct ocm_wire_connect request = { .magic = htole32(OCM_WIRE_MAGIC) };
	struct conn *idle[MAX_GREETING + 2];
	struct peer peer = peer_new();

	for (size_t i = 0; i < ARRAY_SIZE(idle); i++) {
		idle[i] = peer_dial(&request, sizeof(request));
		ASSERT_NE(NULL, idle[i]);
	}
	EXPECT_TRUE(dropped(idle[0]));
	peer_join(&peer);
	EXPECT_EQ(OCM_WIRE_OK, peer_ping(&peer).status);
	EXPECT_FALSE(conn_hung_up(idle[MAX_GREETING]));
}

TEST_MAIN(served_init())
