/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Other nodes write to a named region's pages too, so writeback may send only the bytes that
 * changed on this node. Before a page becomes writable it gets a *twin*, a copy to compare it
 * with. A page without a twin has nothing to write.
 *
 * Writeback *collects* a page's changes: the bytes that differ are copied into the twin, flagged
 * as *unsent*, and written from there. They stay unsent until a write of them succeeds, even if
 * the page changes meanwhile. The twin is then freed, unless its page is writable again.
 *
 * A twin exists only while its folio is dirty or under writeback. The write in flight owns it if
 * there is one, and otherwise the holder of the folio's lock.
 */
#ifndef OCM_REGION_WRITEBACK_TWIN_H
#define OCM_REGION_WRITEBACK_TWIN_H

#include <linux/uio.h>

#include "region/writeback/wb.h"

#define OCM_TWIN_MASK_SIZE	(PAGE_SIZE / BITS_PER_BYTE)

/* A little-endian bitmap, with a bit for each byte. */
static inline u8 *ocm_twin_unsent(struct page *twin)
{
	return (u8 *)page_private(twin);
}

/* Gives @pages of a locked, marked folio writable twins, even under writeback. Or -ENOMEM. */
int ocm_twin_prepare(struct ocm_wb *wb, struct folio *folio, u16 pages);

/*
 * Collects the changes of a write-protected folio; if it is @pinned, its twins stay writable.
 * Puts the twins in @vec, by page in the block, and returns the mask of pages that have one.
 */
u16 ocm_twin_collect(struct ocm_region *region, struct folio *folio, bool pinned,
		     struct bio_vec *vec);

/* Call once the unsent bytes of @pages in block @nr are written. Also from a softirq. */
void ocm_twin_written(struct ocm_region *region, unsigned long nr, unsigned long pages);

/* Under an exclusive range lock: copies a put's bytes into the twins, as unsent. */
void ocm_twin_replace(struct ocm_region *region, u64 start, size_t length,
		      const struct iov_iter *from);

/* Under the same lock, also from a softirq: the put has succeeded, so its bytes are sent. */
void ocm_twin_sent(struct ocm_region *region, u64 start, size_t length);

/* Updates a page from @fresh, the store's contents, except for modified or unsent bytes. */
void ocm_twin_merge(struct ocm_region *region, struct folio *folio, pgoff_t index,
		    struct page *fresh);

void ocm_twin_forget(struct ocm_region *region, pgoff_t first, pgoff_t last);

#endif
