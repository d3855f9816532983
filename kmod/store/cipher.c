// SPDX-License-Identifier: GPL-2.0-only
#include <crypto/aead.h>
#include <crypto/aes.h>
#include <crypto/gcm.h>
#include <linux/kref.h>
#include <linux/random.h>
#include <linux/scatterlist.h>
#include <linux/slab.h>

#include "store/cipher.h"

#define MAC_SIZE	sizeof_field(struct ocm_tag, mac)

/*
 * Swap cannot use a driver that allocates. The other flags mark offload engines, which are slow
 * for one page at a time and have room for few keys. CRYPTO_ALG_ASYNC does not: older kernels set
 * it for AES-NI.
 */
#define UNWANTED_DRIVERS \
	(CRYPTO_ALG_ALLOCATES_MEMORY | CRYPTO_ALG_NEED_FALLBACK | CRYPTO_ALG_KERN_DRIVER_ONLY)

struct ocm_cipher {
	struct kref ref;
	struct crypto_aead *aead;
	atomic64_t last_nonce;
};

/* Not on the stack, since a driver may use DMA. */
struct ocm_cipher_request {
	struct ocm_cipher *cipher;
	struct crypto_wait wait;
	struct scatterlist plaintext;
	struct scatterlist ciphertext[2];
	u8 iv[GCM_AES_IV_SIZE] CRYPTO_MINALIGN_ATTR;
	u8 mac[MAC_SIZE] CRYPTO_MINALIGN_ATTR;
	struct aead_request aead CRYPTO_MINALIGN_ATTR;	/* last: the driver's context follows */
};

static int cipher_set_key(struct crypto_aead *aead)
{
	u8 key[AES_KEYSIZE_256];
	int err;

	err = get_random_bytes_wait(key, sizeof(key)) ?:
	      crypto_aead_setkey(aead, key, sizeof(key)) ?:
	      crypto_aead_setauthsize(aead, MAC_SIZE);
	memzero_explicit(key, sizeof(key));
	return err;
}

struct ocm_cipher *ocm_cipher_create(void)
{
	struct ocm_cipher *cipher = kzalloc(sizeof(*cipher), GFP_KERNEL_ACCOUNT);
	int err;

	if (!cipher)
		return ERR_PTR(-ENOMEM);
	kref_init(&cipher->ref);

	cipher->aead = crypto_alloc_aead("gcm(aes)", 0, UNWANTED_DRIVERS);
	err = PTR_ERR_OR_ZERO(cipher->aead);
	if (err)
		goto err_cipher;
	err = cipher_set_key(cipher->aead);
	if (err)
		goto err_aead;
	return cipher;

err_aead:
	crypto_free_aead(cipher->aead);
err_cipher:
	kfree(cipher);
	return ERR_PTR(err == -ENOENT ? -ENOPKG : err);
}

struct ocm_cipher *ocm_cipher_get(struct ocm_cipher *cipher)
{
	kref_get(&cipher->ref);
	return cipher;
}

static void cipher_release(struct kref *ref)
{
	struct ocm_cipher *cipher = container_of(ref, struct ocm_cipher, ref);

	crypto_free_aead(cipher->aead);
	kfree(cipher);
}

void ocm_cipher_put(struct ocm_cipher *cipher)
{
	kref_put(&cipher->ref, cipher_release);
}

struct ocm_cipher_request *ocm_cipher_request_alloc(struct ocm_cipher *cipher)
{
	struct ocm_cipher_request *req;

	req = kzalloc(sizeof(*req) + crypto_aead_reqsize(cipher->aead), GFP_NOIO | __GFP_NOWARN);
	if (!req)
		return NULL;
	req->cipher = cipher;
	crypto_init_wait(&req->wait);
	sg_init_table(&req->plaintext, 1);
	sg_init_table(req->ciphertext, ARRAY_SIZE(req->ciphertext));
	sg_set_buf(&req->ciphertext[1], req->mac, MAC_SIZE);
	aead_request_set_tfm(&req->aead, cipher->aead);
	return req;
}

void ocm_cipher_request_free(struct ocm_cipher_request *req)
{
	kfree_sensitive(req);
}

static void cipher_prepare(struct ocm_cipher_request *req, struct page *plaintext,
			   struct page *ciphertext, u64 nonce)
{
	sg_set_page(&req->plaintext, plaintext, PAGE_SIZE, 0);
	sg_set_page(&req->ciphertext[0], ciphertext, PAGE_SIZE, 0);
	memcpy_and_pad(req->iv, sizeof(req->iv), &nonce, sizeof(nonce), 0);
	aead_request_set_callback(&req->aead, CRYPTO_TFM_REQ_MAY_BACKLOG, crypto_req_done,
				  &req->wait);
	aead_request_set_ad(&req->aead, 0);
}

int ocm_encrypt_page(struct ocm_cipher_request *req, struct page *plaintext,
		     struct page *ciphertext, struct ocm_tag *tag)
{
	int err;

	tag->nonce = atomic64_inc_return_relaxed(&req->cipher->last_nonce);
	cipher_prepare(req, plaintext, ciphertext, tag->nonce);
	aead_request_set_crypt(&req->aead, &req->plaintext, req->ciphertext, PAGE_SIZE, req->iv);
	err = crypto_wait_req(crypto_aead_encrypt(&req->aead), &req->wait);
	memcpy(tag->mac, req->mac, MAC_SIZE);
	return err;
}

int ocm_decrypt_page(struct ocm_cipher_request *req, struct page *ciphertext,
		     struct page *plaintext, const struct ocm_tag *tag)
{
	cipher_prepare(req, plaintext, ciphertext, tag->nonce);
	memcpy(req->mac, tag->mac, MAC_SIZE);
	aead_request_set_crypt(&req->aead, req->ciphertext, &req->plaintext, PAGE_SIZE + MAC_SIZE,
			       req->iv);
	return crypto_wait_req(crypto_aead_decrypt(&req->aead), &req->wait);
}
