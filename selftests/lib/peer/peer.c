// SPDX-License-Identifier: GPL-2.0-only
#include <openssl/hmac.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "../donors.h"
#include "../genl.h"
#include "../pattern.h"
#include "peer.h"

struct sockaddr_storage node_address(int node)
{
	const struct genl_msg *msg = &genl_ask(OCM_CMD_NODE_GET, NLM_F_DUMP)->msgs[node];
	const struct nlattr *addr = genl_find(msg, OCM_A_ADDR);
	uint16_t port = htons(genl_number(msg, OCM_A_PORT));
	union {
		struct sockaddr_storage any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} out = {};

	if (addr->nla_len == NLA_HDRLEN + sizeof(out.v4.sin_addr)) {
		out.v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = port };
		memcpy(&out.v4.sin_addr, genl_data(addr), sizeof(out.v4.sin_addr));
	} else {
		out.v6 = (struct sockaddr_in6){ .sin6_family = AF_INET6, .sin6_port = port };
		memcpy(&out.v6.sin6_addr, genl_data(addr), sizeof(out.v6.sin6_addr));
	}
	return out.any;
}

void read_pool_key(uint8_t *key)
{
	FILE *file = fopen(POOL_KEY, "re");

	must(file);
	for (int i = 0; i < OCM_KEY_SIZE; i++) {
		char digits[3] = {};

		must(fread(digits, 2, 1, file) == 1);
		key[i] = strtoul(digits, NULL, 16);
	}
	fclose(file);
}

void fill_random(void *data, size_t size)
{
	must(getrandom(data, size, 0) == (ssize_t)size);
}

struct ocm_wire_greeting good_greeting(uint16_t port)
{
	struct ocm_wire_greeting greeting = {
		.version_min = htole16(1),
		.version_max = htole16(1),
		.port = htole16(port),
		.mtu = htole16(status_number(OCM_A_MTU)),
	};

	fill_random(greeting.nonce, sizeof(greeting.nonce));
	return greeting;
}

void wire_address(uint8_t *out, const struct sockaddr *addr)
{
	static const uint8_t mapped[12] = { [10] = 0xff, 0xff };

	if (addr->sa_family == AF_INET6) {
		memcpy(out, &((const struct sockaddr_in6 *)addr)->sin6_addr, 16);
	} else {
		memcpy(out, mapped, sizeof(mapped));
		memcpy(out + sizeof(mapped), &((const struct sockaddr_in *)addr)->sin_addr, 4);
	}
}

void wire_mac(const struct peer *peer, uint8_t purpose, const struct ocm_wire_welcome *welcome,
	      uint8_t *mac)
{
	uint8_t text[1 + sizeof(peer->transcript) + sizeof(*welcome)] = { purpose };
	uint8_t *end = mempcpy(text + 1, &peer->transcript, sizeof(peer->transcript));

	if (welcome)
		end = mempcpy(end, welcome, offsetof(struct ocm_wire_welcome, mac));
	must(HMAC(EVP_sha256(), peer->key, sizeof(peer->key), text, end - text, mac, NULL));
}

struct ocm_wire_msg wire_new(enum ocm_wire_type type, unsigned int count)
{
	struct ocm_wire_msg msg;

	memset(&msg, 0, sizeof(msg));
	ocm_wire_init(&msg, type, count);
	return msg;
}

bool wire_send(struct conn *conn, const struct ocm_wire_msg *msg)
{
	return conn_send(conn, msg, le16toh(msg->header.length));
}

int wire_receive(struct conn *conn, struct ocm_wire_msg *msg)
{
	size_t size = conn_receive(conn, msg, sizeof(*msg));
	int type = size ? ocm_wire_check(msg, size) : 0;

	if (type < 0)
		die("the module sent %zu bytes of nonsense", size);
	return type;
}

struct peer peer_new(void)
{
	/* Avoid the module's port, or the donor would think that this node had restarted. */
	static uint16_t port = OCM_DEFAULT_PORT;
	struct peer peer = { .transcript.hello.greeting = good_greeting(++port) };

	read_pool_key(peer.key);
	fill_random(peer.transcript.hello.account, OCM_WIRE_ACCOUNT_SIZE);
	return peer;
}

struct conn *peer_dial(const struct ocm_wire_connect *request, size_t size)
{
	struct sockaddr_storage donor = node_address(1);

	return conn_open((struct sockaddr *)&donor, request, size);
}

void peer_connect(struct peer *peer)
{
	struct ocm_wire_connect request = { .magic = htole32(OCM_WIRE_MAGIC) };

	peer->control = peer_dial(&request, sizeof(request));
	must(peer->control);
	wire_address(peer->transcript.borrower, rdma_get_local_addr(peer->control->id));
	wire_address(peer->transcript.donor, rdma_get_peer_addr(peer->control->id));
}

int peer_hello(struct peer *peer)
{
	struct ocm_wire_msg msg = wire_new(OCM_WIRE_HELLO, 0);
	int type;

	msg.hello = peer->transcript.hello;
	wire_send(peer->control, &msg);
	type = wire_receive(peer->control, &msg);
	peer->transcript.challenge = msg.challenge;
	return type;
}

struct ocm_wire_msg peer_proof(const struct peer *peer)
{
	struct ocm_wire_msg msg = wire_new(OCM_WIRE_PROOF, 0);

	wire_mac(peer, OCM_WIRE_FOR_PROOF, NULL, msg.proof.mac[0]);
	return msg;
}

int peer_prove(struct peer *peer, const struct ocm_wire_msg *proof)
{
	uint8_t mac[OCM_WIRE_MAC_SIZE];
	struct ocm_wire_msg msg;
	int type;

	wire_send(peer->control, proof);
	type = wire_receive(peer->control, &msg);
	if (type == OCM_WIRE_WELCOME) {
		peer->welcome = msg.welcome;
		wire_mac(peer, OCM_WIRE_FOR_WELCOME, &msg.welcome, mac);
		must(!memcmp(mac, msg.welcome.mac, sizeof(mac)));
	}
	return type;
}

struct ocm_wire_connect peer_lane_request(const struct peer *peer, int lane)
{
	struct ocm_wire_connect request = {
		.magic = htole32(OCM_WIRE_MAGIC),
		.lane = lane,
		.extra_lanes = peer->extra_lanes,
	};
	uint8_t mac[OCM_WIRE_MAC_SIZE];

	wire_mac(peer, OCM_WIRE_FOR_LANE + lane, NULL, mac);
	memcpy(request.token, mac, sizeof(request.token));
	return request;
}

void peer_authenticate(struct peer *peer)
{
	struct ocm_wire_msg proof;

	peer_connect(peer);
	must(peer_hello(peer) == OCM_WIRE_CHALLENGE);
	proof = peer_proof(peer);
	must(peer_prove(peer, &proof) == OCM_WIRE_WELCOME);
}

void peer_join(struct peer *peer)
{
	peer_authenticate(peer);
	peer_open_lanes(peer);
}

void peer_open_lanes(struct peer *peer)
{
	for (int lane = 1; lane <= OCM_WIRE_LANES + peer->extra_lanes; lane++) {
		struct ocm_wire_connect request = peer_lane_request(peer, lane);

		peer->lane[lane] = peer_dial(&request, sizeof(request));
		must(peer->lane[lane]);
	}
}

void peer_close(struct peer *peer)
{
	for (int lane = 1; lane <= OCM_WIRE_MAX_LATE_LANES; lane++) {
		if (peer->lane[lane])
			conn_close(peer->lane[lane]);
		peer->lane[lane] = NULL;
	}
	conn_close(peer->control);
	peer->control = NULL;
}

struct ocm_wire_reply peer_call(struct peer *peer, struct ocm_wire_msg msg)
{
	msg.header.tag = htole64(++peer->tag);
	wire_send(peer->control, &msg);
	must(wire_receive(peer->control, &msg) == OCM_WIRE_REPLY);
	must(le64toh(msg.header.tag) == peer->tag);
	return msg.reply;
}

struct ocm_wire_reply peer_ping(struct peer *peer)
{
	return peer_call(peer, wire_new(OCM_WIRE_PING, 0));
}

struct ocm_wire_reply peer_alloc(struct peer *peer, uint64_t id, uint32_t length)
{
	struct ocm_wire_msg msg = wire_new(OCM_WIRE_ALLOC, 0);

	msg.alloc.id = htole64(id);
	msg.alloc.length = htole32(length);
	return peer_call(peer, msg);
}

struct ocm_wire_reply peer_grant(struct peer *peer, uint64_t id)
{
	struct ocm_wire_msg msg = wire_new(OCM_WIRE_GRANT, 0);

	msg.grant.id = htole64(id);
	return peer_call(peer, msg);
}

struct ocm_wire_reply peer_free(struct peer *peer, uint64_t id)
{
	struct ocm_wire_msg msg = wire_new(OCM_WIRE_FREE, 1);

	msg.free.id[0] = htole64(id);
	return peer_call(peer, msg);
}

uint32_t key_for(const struct ocm_wire_reply *reply, uint64_t offset)
{
	uint64_t index = offset >> le16toh(reply->key_shift);

	must(!reply->status && index < le16toh(reply->nr_keys));
	return le32toh(reply->key[index]);
}

bool page_write(struct conn *lane, const struct ocm_wire_reply *reply, uint64_t offset,
		unsigned int seed)
{
	pattern_fill(lane->data - offset, offset, PAGE, seed);
	/* On iWARP, only a READ behind a WRITE tells that it was accepted. */
	return conn_rdma(lane, IBV_WR_RDMA_WRITE, key_for(reply, offset), offset, PAGE) &&
	       conn_rdma(lane, IBV_WR_RDMA_READ, key_for(reply, offset), offset, 8);
}

bool page_read(struct conn *lane, const struct ocm_wire_reply *reply, uint64_t offset,
	       unsigned int seed)
{
	memset(lane->data, 0x5a, PAGE);
	if (!conn_rdma(lane, IBV_WR_RDMA_READ, key_for(reply, offset), offset, PAGE))
		return false;
	must(pattern_ok(lane->data - offset, offset, PAGE, seed));
	return true;
}
