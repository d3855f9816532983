/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * AES-256-GCM for single pages. A store and all its snapshots share one cipher: a random key that
 * never leaves it, and the counter that nonces come from. So no nonce is used twice with a key.
 */
#ifndef OCM_STORE_CIPHER_H
#define OCM_STORE_CIPHER_H

#include <linux/mm_types.h>

struct ocm_cipher;
struct ocm_cipher_request;

/* Matches one version of one page. It stays on this node, so no other page can pass for that. */
struct ocm_tag {
	u64 nonce;			/* never 0 */
	u8 mac[16];
};

/* Fails with -ENOMEM, or -ENOPKG if the kernel lacks the algorithm. */
struct ocm_cipher *ocm_cipher_create(void);
struct ocm_cipher *ocm_cipher_get(struct ocm_cipher *cipher);
void ocm_cipher_put(struct ocm_cipher *cipher);

/* For one page after another. Does no I/O to get memory, and returns NULL without. */
struct ocm_cipher_request *ocm_cipher_request_alloc(struct ocm_cipher *cipher);
void ocm_cipher_request_free(struct ocm_cipher_request *req);

/* These sleep, and the source must not change meanwhile. Only -EBADMSG says that @tag differs. */
int ocm_encrypt_page(struct ocm_cipher_request *req, struct page *plaintext,
		     struct page *ciphertext, struct ocm_tag *tag);
int ocm_decrypt_page(struct ocm_cipher_request *req, struct page *ciphertext,
		     struct page *plaintext, const struct ocm_tag *tag);

#endif
