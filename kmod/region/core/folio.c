// SPDX-License-Identifier: GPL-2.0-only

#include <linux/interval_tree_generic.h>
#include <linux/rmap.h>

#include "compat.h"
#include "region/core/folio.h"

#define VMA_FIRST(vma)	((vma)->vm_pgoff)
#define VMA_LAST(vma)	((vma)->vm_pgoff + vma_pages(vma) - 1)

/* The kernel's own functions for searching i_mmap are not exported. */
INTERVAL_TREE_DEFINE(struct vm_area_struct, shared.rb, pgoff_t, shared.rb_subtree_last,
		     VMA_FIRST, VMA_LAST, static __maybe_unused, folio_vmas)

#define for_each_vma_of(vma, mapping, first, last)					\
	for (vma = folio_vmas_iter_first(&(mapping)->i_mmap, first, last); vma;		\
	     vma = folio_vmas_iter_next(vma, first, last))

bool ocm_range_next_mapped(struct address_space *mapping, struct mm_struct *mm, pgoff_t *first,
			   pgoff_t *end)
{
	struct vm_area_struct *vma;

	i_mmap_lock_read(mapping);
	for_each_vma_of(vma, mapping, *first, *end - 1) {
		if (vma->vm_mm == mm) {
			*first = max(*first, VMA_FIRST(vma));
			*end = min(*end, VMA_LAST(vma) + 1);
			break;
		}
	}
	i_mmap_unlock_read(mapping);
	return vma;
}

bool ocm_range_is_mlocked(struct address_space *mapping, pgoff_t first, unsigned long nr)
{
	struct vm_area_struct *vma;

	i_mmap_lock_read(mapping);
	for_each_vma_of(vma, mapping, first, first + nr - 1)
		if (vma->vm_flags & VM_LOCKED)
			break;
	i_mmap_unlock_read(mapping);
	return vma;
}

/* mlock() does not flag every large folio, so for those ask the VMAs. */
bool ocm_folio_is_mlocked(struct folio *folio)
{
	return folio_test_mlocked(folio) ||
	       (folio_test_large(folio) && folio_mapped(folio) &&
		ocm_range_is_mlocked(folio->mapping, folio->index, folio_nr_pages(folio)));
}

void ocm_folio_unmap(struct folio *folio)
{
	if (folio_mapped(folio))
		unmap_mapping_pages(folio->mapping, folio->index, folio_nr_pages(folio), false);
}

/* folio_mkclean() interrupts the process's other CPUs for each PTE, and unmapping only once. */
void ocm_folio_write_protect(struct folio *folio)
{
	if (folio_test_large(folio) && ocm_folio_expected_refs(folio) > folio_nr_pages(folio) + 1 &&
	    !ocm_folio_is_mlocked(folio))
		ocm_folio_unmap(folio);
	folio_mkclean(folio);
}

static bool folio_has_extra_refs(struct folio *folio)
{
	/* A folio that is being added to an LRU list, or is isolated, has one more reference. */
	bool listed = folio_test_lru(folio);
	int expected = ocm_folio_expected_refs(folio), refs;

	smp_rmb();	/* A mapping is added after its reference, and removed before it. */
	refs = folio_ref_count(folio);
	smp_rmb();	/* Likewise. */
	expected = min(expected, ocm_folio_expected_refs(folio));

	/*
	 * Discount the LRU reference only for a single page of a private region. If it was
	 * really a writer's, the writer dirties the page afterwards and ocm_dirty_folio() sees
	 * that. A large folio may by then be dirty because of another page, which hides the
	 * call, and in a named region the twin would be gone.
	 */
	if (!listed && !folio_test_lru(folio) && !folio_test_large(folio) &&
	    !ocm_region_of(folio->mapping)->named)
		refs--;
	return refs > expected + 1;
}

/* Direct I/O may hold plain references rather than pins. */
bool ocm_folio_is_pinned(struct folio *folio)
{
	/* After the PTEs changed. Pairs with the recheck in fast GUP. */
	smp_mb();
	if (folio_maybe_dma_pinned(folio))
		return true;
	if (!folio_has_extra_refs(folio))
		return false;
	ocm_lru_drain();
	return folio_has_extra_refs(folio);
}
