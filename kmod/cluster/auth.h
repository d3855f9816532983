/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The cluster key, and the MACs of the handshake. A node holds the newest key and, for a grace
 * time, the previous one, so that a cluster can change its key one node at a time.
 */
#ifndef OCM_CLUSTER_AUTH_H
#define OCM_CLUSTER_AUTH_H

#include "cluster/wire/wire.h"
#include "fabric/conn.h"

struct ocm_key;

/* A new key, for ocm_auth_install() or ocm_key_free(). */
struct ocm_key *ocm_key_create(const u8 *secret);
void ocm_key_free(struct ocm_key *key);

/* Takes over @key as the newest. If that is a change, the old key stays for @grace jiffies. */
void ocm_auth_install(struct ocm_key *key, unsigned long grace);
bool ocm_auth_is_newest(const u8 *secret);
void ocm_auth_set_grace(unsigned long grace);
unsigned long ocm_auth_grace(void);
void ocm_auth_clear(void);

/* A link or session must end once the key that authenticated it is no longer valid. */
bool ocm_auth_valid(u64 key_id);

struct ocm_handshake {
	struct ocm_wire_transcript transcript;
	u64 key_id;			/* once a MAC has matched */
};

void ocm_auth_fill_greeting(struct ocm_wire_greeting *greeting, struct ocm_conn *conn);
void ocm_auth_set_addrs(struct ocm_handshake *hs, struct in6_addr borrower, struct in6_addr donor);

/* All fail with -EKEYREJECTED if no valid key fits. */
int ocm_auth_make_proof(const struct ocm_handshake *hs, struct ocm_wire_proof *proof);
int ocm_auth_check_proof(struct ocm_handshake *hs, const struct ocm_wire_proof *proof);
int ocm_auth_sign_welcome(const struct ocm_handshake *hs, struct ocm_wire_welcome *welcome);
int ocm_auth_check_welcome(struct ocm_handshake *hs, const struct ocm_wire_welcome *welcome);
int ocm_auth_token(const struct ocm_handshake *hs, unsigned int lane, u8 *token);

#endif
