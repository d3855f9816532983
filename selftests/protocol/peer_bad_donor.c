// SPDX-License-Identifier: GPL-2.0-only
/* This node's module borrows from a mock donor, in user space, that gets things wrong. */
#include <pthread.h>

#include "../lib/peer/mock.h"
#include "../lib/peer/served.h"

#define MOCK_RANK	2
#define MOCK_PORT	(OCM_DEFAULT_PORT + 100)

enum mistake {
	NONE,
	TOO_NEW, TOO_OLD, WRONG_PORT, BAD_MTU, SKIPS_PROOF, REFUSES, WRONG_KEY, FORGED_WELCOME,
	/* In the reply to ALLOC. */
	WRONG_TAG, WRONG_TYPE, TRUNCATED, OVERSIZED, NO_KEYS, TOO_FEW_KEYS, TOO_MANY_KEYS,
	BAD_SHIFT, UNKNOWN_STATUS, NEEDLESS_EXISTS,
	MISTAKES
};

static _Atomic enum mistake mistake;
static _Atomic unsigned int made;	/* a bit for each mistake that went out */
static struct rdma_cm_id *listener;

static bool making(enum mistake which)
{
	if (mistake != which)
		return false;
	made |= 1U << which;
	return true;
}

static bool challenge(struct peer *mock)
{
	struct ocm_wire_greeting greeting = good_greeting(MOCK_PORT + making(WRONG_PORT));
	struct ocm_wire_msg msg;

	if (wire_receive(mock->control, &msg) != OCM_WIRE_HELLO)
		return false;
	if (making(TOO_NEW))
		greeting.version_min = greeting.version_max = htole16(OCM_WIRE_VERSION_MAX + 1);
	if (making(TOO_OLD))
		greeting.version_min = greeting.version_max = 0;
	if (making(BAD_MTU))
		greeting.mtu = 0;
	msg = mock_challenge(mock, &msg, greeting);
	if (making(SKIPS_PROOF))
		msg = mock_answer(&msg, OCM_WIRE_WELCOME, 0);
	return wire_send(mock->control, &msg);
}

static bool welcome(struct peer *mock)
{
	struct ocm_wire_msg msg, proof = peer_proof(mock);

	if (wire_receive(mock->control, &msg) != OCM_WIRE_PROOF)
		return false;
	must(!memcmp(msg.proof.mac[0], proof.proof.mac[0], OCM_WIRE_MAC_SIZE));

	msg = mock_answer(&msg, making(REFUSES) ? OCM_WIRE_REFUSED : OCM_WIRE_WELCOME, 0);
	mock->key[0] ^= making(WRONG_KEY);
	wire_mac(mock, OCM_WIRE_FOR_WELCOME, &msg.welcome, msg.welcome.mac);
	if (making(FORGED_WELCOME))
		msg.welcome.flags = htole32(OCM_WIRE_RESUMED);
	wire_send(mock->control, &msg);
	return mistake == NONE || mistake >= WRONG_TAG;
}

/* The keys are well formed, but there is no memory behind them. */
static void grant(struct peer *mock, const struct ocm_wire_msg *request, unsigned int keys)
{
	uint8_t bytes[2 * OCM_WIRE_MSG_SIZE] = {};
	struct ocm_wire_msg msg;
	size_t size;

	keys += making(TOO_MANY_KEYS) - making(TOO_FEW_KEYS);
	if (making(NO_KEYS) || making(UNKNOWN_STATUS) || making(NEEDLESS_EXISTS))
		keys = 0;
	msg = mock_answer(request, OCM_WIRE_REPLY, keys);
	msg.reply.nr_keys = htole16(keys);
	msg.reply.key_shift = htole16(making(BAD_SHIFT) ? 64 : keys ? OCM_WIRE_KEY_SHIFT : 0);
	msg.reply.status = htole32(mistake == UNKNOWN_STATUS ? OCM_WIRE_STATUSES :
				   mistake == NEEDLESS_EXISTS ? OCM_WIRE_EXISTS : OCM_WIRE_OK);
	if (making(WRONG_TYPE))
		msg = mock_answer(request, OCM_WIRE_WELCOME, 0);
	if (making(WRONG_TAG))
		msg.header.tag = UINT64_MAX;

	size = le16toh(msg.header.length) - making(TRUNCATED);
	memcpy(bytes, &msg, size);
	conn_send(mock->control, bytes, making(OVERSIZED) ? sizeof(bytes) : size);
}

static void serve(struct peer *mock)
{
	struct ocm_wire_msg msg;
	int type;

	while ((type = wire_receive(mock->control, &msg))) {
		if (type == OCM_WIRE_ALLOC) {
			grant(mock, &msg, 1 + (le32toh(msg.alloc.length) - 1) / STRIPE);
		} else {
			msg = mock_answer(&msg, OCM_WIRE_REPLY, 0);
			wire_send(mock->control, &msg);
		}
	}
}

static void *mock_donor(void *unused)
{
	for (;;) {
		struct peer mock = mock_accept(listener);

		if (challenge(&mock) && welcome(&mock) && mock_accept_lanes(&mock, listener))
			serve(&mock);
		/* It is for the module to hang up. */
		must(eventually(conn_hung_up(mock.control)));
		peer_close(&mock);
	}
	return unused;
}

static uint64_t mock_number(int type)
{
	return genl_number(&genl_ask(OCM_CMD_NODE_GET, NLM_F_DUMP)->msgs[MOCK_RANK], type);
}

static void start_mock(enum mistake first)
{
	struct sockaddr_storage addr = node_address(MOCK_RANK);
	pthread_t thread;

	must(eventually(mock_number(OCM_A_STATE) != OCM_NODE_UP));
	mistake = first;
	listener = conn_listen((struct sockaddr *)&addr);
	must(!pthread_create(&thread, NULL, mock_donor, NULL));
}

static int borrow_from_mock(size_t length)
{
	int fd = device_open(), err = region_create(fd, length, 1, MOCK_RANK);

	close(fd);
	return err;
}

/* The same mock, behaving, is good enough: so it was the mistake that failed. */
static void check_recovery(void)
{
	mistake = NONE;
	must(eventually(!borrow_from_mock(PAGE)));
	must(eventually(!mock_number(OCM_A_BORROWED)));
}

TEST_F(served, a_bad_handshake_is_refused_by_name)
{
	static const int errors[] = {
		[TOO_NEW] = EPROTONOSUPPORT, [TOO_OLD] = EPROTONOSUPPORT,
		[WRONG_PORT] = EPROTO, [BAD_MTU] = EPROTO, [SKIPS_PROOF] = EPROTO,
		[REFUSES] = EKEYREJECTED, [WRONG_KEY] = EKEYREJECTED, [FORGED_WELCOME] = EKEYREJECTED,
	};

	start_mock(TOO_NEW);
	ASSERT_EQ(EPROTONOSUPPORT, borrow_from_mock(PAGE));
	ASSERT_EQ(OCM_WIRE_VERSION_MAX + 1, mock_number(OCM_A_VERSION_MIN));
	ASSERT_EQ(0, node_run(0, "ocmctl nodes 2>&1 | grep -i 'mock.*version' >/dev/null"));

	for (enum mistake m = TOO_NEW; m < WRONG_TAG; m++) {
		mistake = m;
		EXPECT_EQ(errors[m] == EPROTO ? EHOSTUNREACH : errors[m], borrow_from_mock(PAGE))
			TH_LOG("mistake %d", m);
		EXPECT_EQ(errors[m], (int)mock_number(OCM_A_ERROR))
			TH_LOG("mistake %d", m);
		EXPECT_TRUE(made & 1U << m);
	}
	check_recovery();
}

TEST_F(served, a_bad_reply_ends_the_link)
{
	start_mock(NONE);
	check_recovery();
	for (enum mistake m = WRONG_TAG; m < MISTAKES; m++) {
		uint64_t connects = mock_number(OCM_A_CONNECTS);

		/* Only extents of more than one key can be short of one. */
		mistake = m;
		EXPECT_EQ(EHOSTUNREACH, borrow_from_mock(m == TOO_FEW_KEYS ? 64 * MiB : PAGE))
			TH_LOG("mistake %d", m);
		EXPECT_TRUE(made & 1U << m);
		check_recovery();
		EXPECT_GT(mock_number(OCM_A_CONNECTS), connects);
	}
}

/* The write breaks the link, and on the next one the mock knows of no extent. */
TEST_F(served, keys_that_open_nothing_give_an_error)
{
	int fd = device_open();
	struct region r;

	start_mock(NONE);
	ASSERT_EQ(0, region_create(fd, PAGE, 1, MOCK_RANK));
	r = region_map(fd, PAGE);
	pattern_fill(r.p, 0, PAGE, 1);
	EXPECT_EQ(EIO, errno_of(msync(r.p, PAGE, MS_SYNC)));
	region_free(&r);
	check_recovery();
}

/* At this machine's address, which a nodefile would take for a repeat. */
static void list_mock(void)
{
	struct genl_msg msg;

	genl_start(&msg, OCM_CMD_UP, 0);
	genl_put_u32(&msg, OCM_A_RANK, 0);
	put_node(&msg, 0, node_name(0), OCM_DEFAULT_PORT);
	put_node(&msg, 1, node_name(1), OCM_DEFAULT_PORT);
	put_node(&msg, 0, "mock", MOCK_PORT);
	must(!genl_call(&msg)->error);
}

TEST_MAIN(served_with(scaled(3, 8)); list_mock())
