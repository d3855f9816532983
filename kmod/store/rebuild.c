// SPDX-License-Identifier: GPL-2.0-only
/*
 * Copies an extent to a new replica through local memory, in a sliding window of segments: each
 * is read, then written, and then used for the next part of the extent. Writes already go to the
 * new replica too. The repair barrier moves with the window and keeps them out of it, where one
 * that came between our read and our write would be undone. Encrypted pages are copied as they
 * are, but authenticated, so that a changed one does not take the place of a good one.
 */
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "store/internal.h"
#include "store/verify.h"

#define SEGMENT_PAGES	32
#define SEGMENT_SIZE	min_t(u32, SEGMENT_PAGES * PAGE_SIZE, OCM_RDMA_MAX_BYTES)
#define WINDOW_SEGMENTS	16

struct rebuild_segment {
	struct ocm_access access;	/* holds a reference to its loan while it reads */
	struct rebuild *rebuild;
	int result;			/* -EINPROGRESS until the access ends */
	struct page *page[SEGMENT_PAGES];
	struct scatterlist sg[SEGMENT_PAGES];
};

/* @seg is a ring. Segments [@oldest, @unread) are being written, and [@unread, @end) read. */
struct rebuild {
	const bool *aborted;
	struct ocm_extent *extent;
	struct ocm_loan *target;
	u32 next;			/* the first byte of the extent that is not yet planned */
	int error;
	unsigned int oldest;
	unsigned int unread;
	unsigned int end;
	unsigned int nr_awaited;	/* accesses that @ended has yet to report */
	struct completion ended;	/* counts accesses */
	struct ocm_verify verify;	/* only if it is encrypted */
	struct rebuild_segment seg[WINDOW_SEGMENTS];
};

static struct rebuild_segment *rebuild_segment(struct rebuild *rebuild, unsigned int number)
{
	return &rebuild->seg[number % WINDOW_SEGMENTS];
}

static void rebuild_segment_done(struct ocm_rdma *rdma, int error)
{
	struct rebuild_segment *seg = container_of(rdma, struct rebuild_segment, access.rdma);
	struct rebuild *rebuild = seg->rebuild;

	/* Pairs with rebuild_segment_ended(). */
	smp_store_release(&seg->result, error);
	complete(&rebuild->ended);
}

static bool rebuild_segment_ended(struct rebuild_segment *seg)
{
	/* Pairs with rebuild_segment_done(). */
	int result = smp_load_acquire(&seg->result);

	if (result == -EINPROGRESS)
		return false;
	seg->rebuild->error = seg->rebuild->error ?: result;
	return true;
}

static void rebuild_segment_submit(struct rebuild_segment *seg, struct ocm_loan *loan, bool write)
{
	struct ocm_rdma *rdma = &seg->access.rdma;
	unsigned int i;

	rdma->sg = seg->sg;
	rdma->nents = PFN_DOWN(rdma->length);
	rdma->dir = write ? DMA_TO_DEVICE : DMA_FROM_DEVICE;
	rdma->done = rebuild_segment_done;
	sg_init_table(seg->sg, rdma->nents);
	for (i = 0; i < rdma->nents; i++)
		sg_set_page(&seg->sg[i], seg->page[i], PAGE_SIZE, 0);
	seg->access.loan = loan;
	seg->access.lane = write ? OCM_LANE_WRITE : OCM_LANE_READ;
	seg->result = -EINPROGRESS;
	seg->rebuild->nr_awaited++;
	ocm_loan_submit(&seg->access);
}

/* A page that fails on every replica is copied too. The next read of it reports the loss. */
static int rebuild_verify_page(struct rebuild *rebuild, struct ocm_loan *source)
{
	struct ocm_verify *verify = &rebuild->verify;
	u32 start = verify->offset, end = start + PAGE_SIZE;
	struct ocm_extent *extent = rebuild->extent;
	bool has_tag;
	int err;

	spin_lock_bh(&extent->lock);
	has_tag = ocm_tags_get(extent, start, &verify->tag);
	spin_unlock_bh(&extent->lock);

	err = has_tag ? ocm_verify_page(verify) : 0;
	/* A discarded page keeps its old tag. */
	if (err == -EBADMSG && ocm_extent_written_span(extent, &start, &end))
		err = ocm_verify_other_replicas(extent, source, verify);
	return err && err != -EBADMSG ? -ENOTCONN : 0;
}

static int rebuild_verify(struct rebuild *rebuild, struct rebuild_segment *seg)
{
	unsigned int i;
	int err = 0;

	for (i = 0; !err && i < PFN_DOWN(seg->access.rdma.length); i++) {
		rebuild->verify.offset = seg->access.rdma.addr + PFN_PHYS(i);
		rebuild->verify.ciphertext = seg->page[i];
		err = rebuild_verify_page(rebuild, seg->access.loan);
		cond_resched();
	}
	return err;
}

/* Writes the segments that have been read, and frees those that have been written. */
static void rebuild_advance(struct rebuild *rebuild)
{
	struct rebuild_segment *seg;
	u32 copied = rebuild->next;

	for (; rebuild->unread != rebuild->end; rebuild->unread++) {
		seg = rebuild_segment(rebuild, rebuild->unread);
		if (!rebuild_segment_ended(seg))
			break;
		if (!rebuild->error && rebuild->extent->cipher)
			rebuild->error = rebuild_verify(rebuild, seg);
		ocm_loan_put(seg->access.loan);
		if (!rebuild->error)
			rebuild_segment_submit(seg, rebuild->target, true);
	}
	while (rebuild->oldest != rebuild->unread &&
	       rebuild_segment_ended(rebuild_segment(rebuild, rebuild->oldest)))
		rebuild->oldest++;

	if (rebuild->oldest != rebuild->end)
		copied = rebuild_segment(rebuild, rebuild->oldest)->access.rdma.addr;
	ocm_extent_lower_barrier(rebuild->extent, copied, ocm_op_unblock);
}

/* Moves the window's front by one segment, and starts to read what is written there. */
static int rebuild_read_next(struct rebuild *rebuild)
{
	struct rebuild_segment *seg = rebuild_segment(rebuild, rebuild->end);
	struct ocm_extent *extent = rebuild->extent;
	u32 start = rebuild->next, end = min(start + SEGMENT_SIZE, extent->length);
	struct ocm_loan *source = NULL;

	if (READ_ONCE(*rebuild->aborted) || fatal_signal_pending(current))
		return -ECANCELED;
	rebuild->next = end;
	if (!ocm_extent_raise_barrier(extent, start, end, ocm_suspicion()))
		return -ENOTCONN;
	/* What lies in the gaps between written pages does not matter. */
	if (!ocm_extent_written_span(extent, &start, &end))
		return 0;

	spin_lock_bh(&extent->lock);
	if (ocm_extent_find(extent, rebuild->target))
		source = ocm_extent_source(extent, rebuild->end);
	spin_unlock_bh(&extent->lock);
	if (!source)
		return -ENOTCONN;
	rebuild->end++;
	seg->access.rdma.addr = start;
	seg->access.rdma.length = end - start;
	rebuild_segment_submit(seg, source, false);
	return 0;
}

/* Ends with nothing in flight, and so with the barrier down. */
static int rebuild_copy(struct rebuild *rebuild)
{
	for (;;) {
		rebuild_advance(rebuild);
		if (!rebuild->error && rebuild->next < rebuild->extent->length &&
		    rebuild->end - rebuild->oldest < WINDOW_SEGMENTS) {
			rebuild->error = rebuild_read_next(rebuild);
		} else if (rebuild->nr_awaited) {
			/* Not killable: the device owns the pages. The link's watchdog bounds it. */
			wait_for_completion_state(&rebuild->ended, TASK_IDLE);
			rebuild->nr_awaited--;
		} else {
			return rebuild->error;
		}
		cond_resched();
	}
}

static void rebuild_free(struct rebuild *rebuild)
{
	unsigned int i, j;

	for (i = 0; i < WINDOW_SEGMENTS; i++)
		for (j = 0; j < SEGMENT_PAGES && rebuild->seg[i].page[j]; j++)
			__free_page(rebuild->seg[i].page[j]);
	if (rebuild->verify.plaintext)
		__free_page(rebuild->verify.plaintext);
	ocm_cipher_request_free(rebuild->verify.req);
	kvfree(rebuild);
}

static struct rebuild *rebuild_create(const bool *aborted, struct ocm_extent *extent,
				      struct ocm_loan *target)
{
	const gfp_t gfp = GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	unsigned int pages = PFN_DOWN(SEGMENT_SIZE), i, j;
	struct rebuild *rebuild = kvzalloc(sizeof(*rebuild), gfp);

	if (!rebuild)
		return NULL;
	rebuild->aborted = aborted;
	rebuild->extent = extent;
	rebuild->target = target;
	init_completion(&rebuild->ended);
	for (i = 0; i < WINDOW_SEGMENTS && i * SEGMENT_SIZE < extent->length; i++) {
		rebuild->seg[i].rebuild = rebuild;
		for (j = 0; j < pages; j++) {
			rebuild->seg[i].page[j] = alloc_page(gfp);
			if (!rebuild->seg[i].page[j])
				goto err;
		}
	}
	if (extent->cipher) {
		rebuild->verify.req = ocm_cipher_request_alloc(extent->cipher);
		rebuild->verify.plaintext = alloc_page(gfp);
		if (!rebuild->verify.req || !rebuild->verify.plaintext)
			goto err;
	}
	return rebuild;

err:
	rebuild_free(rebuild);
	return NULL;
}

int ocm_rebuild(const bool *aborted, struct ocm_extent *extent, struct ocm_loan *target)
{
	struct rebuild *rebuild = rebuild_create(aborted, extent, target);
	int err = rebuild ? rebuild_copy(rebuild) : -ENOMEM;
	struct ocm_replica *replica;

	if (rebuild)
		rebuild_free(rebuild);

	/* A replica that is gone was dropped for missing a write. */
	spin_lock_bh(&extent->lock);
	replica = ocm_extent_find(extent, target);
	if (!replica)
		err = -ENOTCONN;
	else if (err)
		ocm_extent_drop(extent, replica);
	else
		replica->good = true;
	spin_unlock_bh(&extent->lock);
	return err;
}
