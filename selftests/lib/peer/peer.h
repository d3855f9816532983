/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A borrower in user space, a step at a time, so that tests can get any step
 * wrong. It talks to the module on node 1, from node 0.
 */
#ifndef SELFTESTS_PEER_PEER_H
#define SELFTESTS_PEER_PEER_H

#include <linux/oncilla_netlink.h>

#include "../../../kmod/cluster/wire/wire.h"
#include "conn.h"

struct peer {
	uint8_t key[OCM_KEY_SIZE];
	struct ocm_wire_transcript transcript;
	struct ocm_wire_welcome welcome;
	struct conn *control;
	struct conn *lane[OCM_WIRE_MAX_LATE_LANES + 1];	/* from 1 */
	int extra_lanes;
	uint64_t tag;
};

/* Where @node listens. */
struct sockaddr_storage node_address(int node);
void read_pool_key(uint8_t *key);
void fill_random(void *data, size_t size);
struct ocm_wire_greeting good_greeting(uint16_t port);
void wire_address(uint8_t *out, const struct sockaddr *addr);

/* The MAC for @purpose. @welcome is NULL except for a welcome's. */
void wire_mac(const struct peer *peer, uint8_t purpose, const struct ocm_wire_welcome *welcome,
	      uint8_t *mac);
struct ocm_wire_msg wire_new(enum ocm_wire_type type, unsigned int count);
bool wire_send(struct conn *conn, const struct ocm_wire_msg *msg);
/* Returns the type of the next message, or 0 if the far end hangs up instead. */
int wire_receive(struct conn *conn, struct ocm_wire_msg *msg);

/* With the pool's key and an account of its own, not connected. */
struct peer peer_new(void);
/* The steps. Those that return an int return as wire_receive(). */
void peer_connect(struct peer *peer);
int peer_hello(struct peer *peer);
struct ocm_wire_msg peer_proof(const struct peer *peer);
int peer_prove(struct peer *peer, const struct ocm_wire_msg *proof);
struct ocm_wire_connect peer_lane_request(const struct peer *peer, int lane);
struct conn *peer_dial(const struct ocm_wire_connect *request, size_t size);
/* All the steps of the handshake: without lanes, and with them. */
void peer_authenticate(struct peer *peer);
void peer_join(struct peer *peer);
void peer_open_lanes(struct peer *peer);
/* Hangs up, and keeps the account. */
void peer_close(struct peer *peer);

/* Sends a request, and returns its reply. */
struct ocm_wire_reply peer_call(struct peer *peer, struct ocm_wire_msg msg);
struct ocm_wire_reply peer_ping(struct peer *peer);
struct ocm_wire_reply peer_alloc(struct peer *peer, uint64_t id, uint32_t length);
struct ocm_wire_reply peer_grant(struct peer *peer, uint64_t id);
struct ocm_wire_reply peer_free(struct peer *peer, uint64_t id);

/* The key that @reply gives for byte @offset of its extent. */
uint32_t key_for(const struct ocm_wire_reply *reply, uint64_t offset);
/* A page of the extent, holding the pattern @seed. Reading dies if it differs. */
bool page_write(struct conn *lane, const struct ocm_wire_reply *reply, uint64_t offset,
		unsigned int seed);
bool page_read(struct conn *lane, const struct ocm_wire_reply *reply, uint64_t offset,
	       unsigned int seed);

#endif
