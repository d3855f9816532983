/* SPDX-License-Identifier: GPL-2.0-only */
/* Who else uses a folio of a region: page tables, mlock() and devices. */
#ifndef OCM_REGION_CORE_FOLIO_H
#define OCM_REGION_CORE_FOLIO_H

#include "region/core/region.h"

/* Finds the first pages in [*@first, *@end) that one VMA of @mm maps, and narrows the range. */
bool ocm_range_next_mapped(struct address_space *mapping, struct mm_struct *mm, pgoff_t *first,
			   pgoff_t *end);

/* Whether a locked mapping has any of the @nr pages from @first. */
bool ocm_range_is_mlocked(struct address_space *mapping, pgoff_t first, unsigned long nr);

/* These take a locked folio. */
bool ocm_folio_is_mlocked(struct folio *folio);
void ocm_folio_unmap(struct folio *folio);

/* Leaves no writable mapping, with one TLB flush where it can. */
void ocm_folio_write_protect(struct folio *folio);

/* Whether a device or the kernel may write to it without a fault. The caller has one reference. */
bool ocm_folio_is_pinned(struct folio *folio);

#endif
