// SPDX-License-Identifier: GPL-2.0-only
/*
 * Encrypts an operation's memory into its bounce buffer, or decrypts it from there. Each attempt
 * at a write has new nonces, and the extent gets the tags of the one that succeeds.
 *
 * A write has its pages to itself, so that all replicas end up with what the tags describe. A read
 * takes nothing, and so can fail to authenticate by racing with a write. It then takes its pages
 * as a write does, and tries again. Only a failure after that is the donor's.
 */
#include <linux/highmem.h>

#include "store/bounce.h"
#include "store/op.h"
#include "store/verify.h"

/* Copies between the memory at @at and @page, and moves @at on. */
static void crypt_copy(struct ocm_cursor *at, struct page *page, u32 offset, u32 length, bool in)
{
	char *bytes = page_address(page) + offset;

	while (length) {
		u32 to_page_end = PAGE_SIZE - ocm_cursor_take(at, 0).bv_offset;
		struct bio_vec piece = ocm_cursor_take(at, min(length, to_page_end));

		if (in)
			memcpy_from_bvec(bytes, &piece);
		else
			memcpy_to_bvec(&piece, bytes);
		bytes += piece.bv_len;
		length -= piece.bv_len;
	}
}

int ocm_op_encrypt(struct ocm_op *op)
{
	struct ocm_bounce *bounce = op->bounce;
	struct ocm_cursor at = op->memory;
	struct ocm_cipher_request *req;
	unsigned int i;
	int err;

	req = ocm_cipher_request_alloc(op->store->cipher);
	if (!req)
		return -ENOMEM;
	err = ocm_tags_prepare(op->extent, op->range.start, op->range.end, op->store->memcg);
	for (i = 0; !err && i < op->nr_segments; i++) {
		/* A copy, since the page can be stored to at any time. */
		crypt_copy(&at, bounce->plaintext, 0, PAGE_SIZE, true);
		err = ocm_encrypt_page(req, bounce->plaintext, bounce->vec[i].bv_page,
				       &bounce->tags[i]);
	}
	ocm_cipher_request_free(req);
	return err;
}

static int crypt_recover_page(struct ocm_op *op, struct ocm_verify *verify)
{
	struct ocm_extent *extent = op->extent;
	struct ocm_store *store = op->store;
	bool known = ocm_loan_corrupt(op->bounce->source);
	int err = ocm_verify_other_replicas(extent, op->bounce->source, verify);

	if (err == -EBADMSG) {
		spin_lock_bh(&extent->lock);
		/* Unless it has been discarded meanwhile. */
		if (test_bit(PFN_DOWN(verify->offset), extent->written)) {
			ocm_extent_lose_page(extent, verify->offset, &store->lost_bytes);
			atomic_set_release(&store->unreported_loss, 1);
			err = -EIO;
		}
		spin_unlock_bh(&extent->lock);
	}
	/* Not at every retry of a read that waits for another replica. */
	if (!known || !err || err == -EIO)
		ocm_store_check_health(store);
	return err == -EBADMSG ? -EAGAIN : err;
}

/* -EIO is final. -EBADMSG says that the read may have raced with a write. */
static int crypt_read_page(struct ocm_op *op, struct ocm_verify *verify)
{
	struct ocm_extent *extent = op->extent;
	bool written, lost, has_tag;
	int err;

	spin_lock_bh(&extent->lock);
	lost = ocm_extent_any_lost(extent, verify->offset, verify->offset + PAGE_SIZE);
	written = test_bit(PFN_DOWN(verify->offset), extent->written);
	has_tag = ocm_tags_get(extent, verify->offset, &verify->tag);
	spin_unlock_bh(&extent->lock);
	if (lost || (written && !has_tag))
		return -EIO;
	if (!written) {
		clear_highpage(verify->plaintext);
		return 0;
	}

	err = ocm_verify_page(verify);
	return err == -EBADMSG && op->range.exclusive ? crypt_recover_page(op, verify) : err;
}

static int crypt_read_pages(struct ocm_op *op)
{
	struct ocm_verify verify = { .plaintext = op->bounce->plaintext };
	u32 head = op->head, left = op->length, length;
	struct ocm_cursor at = op->memory;
	unsigned int i;
	int err = 0;

	verify.req = ocm_cipher_request_alloc(op->store->cipher);
	if (!verify.req)
		return -ENOMEM;
	for (i = 0; left; i++, left -= length, head = 0) {
		verify.offset = op->range.start + PFN_PHYS(i);
		verify.ciphertext = op->bounce->vec[i].bv_page;
		err = crypt_read_page(op, &verify);
		if (err)
			break;
		length = min_t(u32, left, PAGE_SIZE - head);
		crypt_copy(&at, verify.plaintext, head, length, false);
	}
	ocm_cipher_request_free(verify.req);
	return err;
}

void ocm_op_decrypt(struct ocm_op *op)
{
	struct ocm_extent *extent = op->extent;
	int err = crypt_read_pages(op);

	ocm_loan_put(op->bounce->source);
	/* Others may need it to end the writes that this read is about to wait for. */
	ocm_bounce_put(op);
	if (likely(!err) || err == -EIO) {
		ocm_op_free(op, err);
	} else if (err == -EBADMSG) {
		op->range.exclusive = true;
		spin_lock_bh(&extent->lock);
		if (ocm_extent_write_begin(extent, &op->range))
			ocm_op_unblock(&op->range);
		spin_unlock_bh(&extent->lock);
	} else {
		ocm_op_park(op);
	}
}
