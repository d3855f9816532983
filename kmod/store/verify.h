/* SPDX-License-Identifier: GPL-2.0-only */
/* Authenticates a page of an encrypted extent, and finds a replica that has it unchanged. */
#ifndef OCM_STORE_VERIFY_H
#define OCM_STORE_VERIFY_H

#include "store/cipher.h"

struct ocm_extent;
struct ocm_loan;

struct ocm_verify {
	struct ocm_cipher_request *req;
	u32 offset;			/* of the page, in its extent */
	struct ocm_tag tag;
	struct page *ciphertext;
	struct page *plaintext;		/* meaningless after a failure */
};

/* Fails with -EBADMSG, or with -EAGAIN if the cipher's driver could not tell. */
static inline int ocm_verify_page(struct ocm_verify *verify)
{
	int err = ocm_decrypt_page(verify->req, verify->ciphertext, verify->plaintext, &verify->tag);

	return err && err != -EBADMSG ? -EAGAIN : err;
}

/*
 * For a page from @bad that failed, while writes were kept out of it, as they still are. Reads
 * it from other replicas until one passes, and marks those that failed as corrupt. -EBADMSG:
 * every replica failed, and this call marks none. Another error may pass.
 */
int ocm_verify_other_replicas(struct ocm_extent *extent, struct ocm_loan *bad,
			      struct ocm_verify *verify);

#endif
