// SPDX-License-Identifier: GPL-2.0-only
#include <crypto/algapi.h>
#include <crypto/hash.h>
#include <linux/oncilla_netlink.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "cluster/auth.h"
#include "cluster/config.h"

#define WELCOME_SIGNED	offsetof(struct ocm_wire_welcome, mac)

struct ocm_key {
	struct crypto_shash *hmac;
	u8 secret[OCM_KEY_SIZE];
	u64 id;
};

enum { NEWEST, PREVIOUS };

static DEFINE_MUTEX(keys_lock);
static struct ocm_key *keys[OCM_WIRE_PROOFS];
static unsigned long previous_until;
static u64 last_id;

struct ocm_key *ocm_key_create(const u8 *secret)
{
	struct ocm_key *key;
	int err;

	key = kzalloc(sizeof(*key), GFP_KERNEL);
	if (!key)
		return ERR_PTR(-ENOMEM);
	key->hmac = crypto_alloc_shash("hmac(sha256)", 0, 0);
	if (IS_ERR(key->hmac)) {
		err = PTR_ERR(key->hmac);
		kfree(key);
		return ERR_PTR(err);
	}
	memcpy(key->secret, secret, OCM_KEY_SIZE);
	err = crypto_shash_setkey(key->hmac, secret, OCM_KEY_SIZE);
	if (err) {
		ocm_key_free(key);
		return ERR_PTR(err);
	}
	return key;
}

void ocm_key_free(struct ocm_key *key)
{
	if (!key)
		return;
	crypto_free_shash(key->hmac);
	kfree_sensitive(key);
}

static void auth_drop_key(unsigned int which)
{
	ocm_key_free(keys[which]);
	keys[which] = NULL;
}

/* Also expires the previous key, so that the caller sees only valid keys. */
static void auth_lock_keys(void)
{
	mutex_lock(&keys_lock);
	if (time_after_eq(jiffies, previous_until))
		auth_drop_key(PREVIOUS);
}

static bool auth_same_key(const struct ocm_key *held, const u8 *secret)
{
	return held && !crypto_memneq(held->secret, secret, OCM_KEY_SIZE);
}

void ocm_auth_install(struct ocm_key *key, unsigned long grace)
{
	auth_lock_keys();
	if (auth_same_key(keys[NEWEST], key->secret)) {
		ocm_key_free(key);
	} else {
		/* Going back to the old key keeps the connections made with it. */
		key->id = auth_same_key(keys[PREVIOUS], key->secret) ? keys[PREVIOUS]->id : ++last_id;
		auth_drop_key(PREVIOUS);
		keys[PREVIOUS] = keys[NEWEST];
		keys[NEWEST] = key;
		previous_until = jiffies + grace;
	}
	mutex_unlock(&keys_lock);
}

bool ocm_auth_is_newest(const u8 *secret)
{
	bool same;

	auth_lock_keys();
	same = auth_same_key(keys[NEWEST], secret);
	mutex_unlock(&keys_lock);
	return same;
}

void ocm_auth_set_grace(unsigned long grace)
{
	auth_lock_keys();
	previous_until = jiffies + grace;
	mutex_unlock(&keys_lock);
}

unsigned long ocm_auth_grace(void)
{
	long left;

	auth_lock_keys();
	left = keys[PREVIOUS] ? previous_until - jiffies : 0;
	mutex_unlock(&keys_lock);
	return max(left, 0L);
}

void ocm_auth_clear(void)
{
	auth_lock_keys();
	auth_drop_key(NEWEST);
	auth_drop_key(PREVIOUS);
	mutex_unlock(&keys_lock);
}

static struct ocm_key *auth_key_by_id(u64 id)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i] && keys[i]->id == id)
			return keys[i];
	return NULL;
}

bool ocm_auth_valid(u64 key_id)
{
	bool valid;

	auth_lock_keys();
	valid = auth_key_by_id(key_id);
	mutex_unlock(&keys_lock);
	return valid;
}

void ocm_auth_fill_greeting(struct ocm_wire_greeting *greeting, struct ocm_conn *conn)
{
	greeting->version_min = cpu_to_le16(OCM_WIRE_VERSION_MIN);
	greeting->version_max = cpu_to_le16(OCM_WIRE_VERSION_MAX);
	greeting->port = cpu_to_le16(ocm_addr_port(&ocm_self));
	greeting->mtu = cpu_to_le16(ocm_port_mtu(conn->id));
	greeting->features = cpu_to_le64(OCM_WIRE_FEATURES);
	get_random_bytes(greeting->nonce, sizeof(greeting->nonce));
}

void ocm_auth_set_addrs(struct ocm_handshake *hs, struct in6_addr borrower, struct in6_addr donor)
{
	memcpy(hs->transcript.borrower, &borrower, sizeof(borrower));
	memcpy(hs->transcript.donor, &donor, sizeof(donor));
}

static int auth_compute_mac(const struct ocm_key *key, const struct ocm_handshake *hs, u8 purpose,
			    const struct ocm_wire_welcome *welcome, u8 *mac)
{
	u8 input[1 + sizeof(hs->transcript) + WELCOME_SIGNED];
	unsigned int size = 1 + sizeof(hs->transcript);

	lockdep_assert_held(&keys_lock);

	if (!key)
		return -EKEYREJECTED;
	input[0] = purpose;
	memcpy(input + 1, &hs->transcript, sizeof(hs->transcript));
	if (welcome) {
		memcpy(input + size, welcome, WELCOME_SIGNED);
		size += WELCOME_SIGNED;
	}
	return crypto_shash_tfm_digest(key->hmac, input, size, mac);
}

/* Sets hs->key_id to the newest key that gives one of the @count @macs. */
static int auth_match_mac(struct ocm_handshake *hs, u8 purpose,
			  const struct ocm_wire_welcome *welcome,
			  const u8 (*macs)[OCM_WIRE_MAC_SIZE], unsigned int count)
{
	u8 expected[OCM_WIRE_MAC_SIZE];
	unsigned int i, j;

	hs->key_id = 0;
	auth_lock_keys();
	for (i = 0; i < ARRAY_SIZE(keys) && !hs->key_id; i++) {
		if (auth_compute_mac(keys[i], hs, purpose, welcome, expected))
			continue;
		for (j = 0; j < count; j++)
			if (!crypto_memneq(expected, macs[j], sizeof(expected)))
				hs->key_id = keys[i]->id;
	}
	mutex_unlock(&keys_lock);
	memzero_explicit(expected, sizeof(expected));
	return hs->key_id ? 0 : -EKEYREJECTED;
}

int ocm_auth_make_proof(const struct ocm_handshake *hs, struct ocm_wire_proof *proof)
{
	unsigned int i;
	int err = 0;

	auth_lock_keys();
	for (i = 0; !err && i < ARRAY_SIZE(keys); i++)
		err = auth_compute_mac(keys[i] ?: keys[NEWEST], hs, OCM_WIRE_FOR_PROOF, NULL,
				       proof->mac[i]);
	mutex_unlock(&keys_lock);
	return err;
}

int ocm_auth_check_proof(struct ocm_handshake *hs, const struct ocm_wire_proof *proof)
{
	return auth_match_mac(hs, OCM_WIRE_FOR_PROOF, NULL, proof->mac, ARRAY_SIZE(proof->mac));
}

int ocm_auth_sign_welcome(const struct ocm_handshake *hs, struct ocm_wire_welcome *welcome)
{
	int err;

	auth_lock_keys();
	err = auth_compute_mac(auth_key_by_id(hs->key_id), hs, OCM_WIRE_FOR_WELCOME, welcome,
			       welcome->mac);
	mutex_unlock(&keys_lock);
	return err;
}

int ocm_auth_check_welcome(struct ocm_handshake *hs, const struct ocm_wire_welcome *welcome)
{
	return auth_match_mac(hs, OCM_WIRE_FOR_WELCOME, welcome, &welcome->mac, 1);
}

int ocm_auth_token(const struct ocm_handshake *hs, unsigned int lane, u8 *token)
{
	u8 mac[OCM_WIRE_MAC_SIZE];
	int err;

	auth_lock_keys();
	err = auth_compute_mac(auth_key_by_id(hs->key_id), hs, OCM_WIRE_FOR_LANE + lane, NULL, mac);
	mutex_unlock(&keys_lock);
	if (!err)
		memcpy(token, mac, OCM_WIRE_TOKEN_SIZE);
	return err;
}
