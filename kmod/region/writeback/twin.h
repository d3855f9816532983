/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Other nodes store to a named region's pages too, so we may write only the
 * bytes that changed here. Before a page becomes writable it gets a *twin*, a
 * copy to compare it with. A page without a twin has no stores to write.
 *
 * Writeback *seals* a twin: the bytes that differ are copied into it and flagged
 * as *unsent*, and are written from there. They stay unsent until a write of them
 * succeeds, whatever is stored meanwhile. Then the twin goes, unless it is *open*:
 * its page can be stored to again.
 *
 * A twin exists only while its folio is dirty or under writeback. It belongs to
 * the write while there is one, and else to whoever has the folio locked.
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

/* Of @pages in a locked folio that is marked dirty, also during a write. -ENOMEM. */
int ocm_twin_prepare(struct ocm_wb *wb, struct folio *folio, u16 pages);

/*
 * Of a write-protected folio. Puts the twins in @vec, by page in the block, and
 * returns which pages have one.
 */
u16 ocm_twin_seal(struct ocm_region *region, struct folio *folio, bool pinned, struct bio_vec *vec);

/* The store has the unsent bytes of @pages in block @nr. Also from a softirq. */
void ocm_twin_written(struct ocm_region *region, unsigned long nr, unsigned long pages);

/* Under a fence: the cache gets the bytes of a put, which are unsent until it has succeeded. */
void ocm_twin_replace(struct ocm_region *region, u64 start, size_t length,
		      const struct iov_iter *from);

/* Under the same fence, also from a softirq: the put has succeeded. */
void ocm_twin_sent(struct ocm_region *region, u64 start, size_t length);

/* Gives a page what the store holds, @fresh, except for the bytes that we have to write. */
void ocm_twin_merge(struct ocm_region *region, struct folio *folio, pgoff_t index,
		    struct page *fresh);

void ocm_twin_forget(struct ocm_region *region, pgoff_t first, pgoff_t last);

#endif
