// SPDX-License-Identifier: GPL-2.0-only

#include <linux/highmem.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "region/writeback/budget.h"
#include "region/writeback/twin.h"

#define TWIN_GFP	(GFP_NOFS | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)
#define TWIN_WRITABLE	XA_MARK_1
#define PAGE_WORDS	(PAGE_SIZE / sizeof(u64))
#define LOW_BITS	0x7f7f7f7f7f7f7f7fULL

/* Sets the top bit of each byte that is not zero, and clears the rest. */
static u64 twin_nonzero_bytes(u64 word)
{
	return (((word & LOW_BITS) + LOW_BITS) | word) & ~LOW_BITS;
}

/* Sets bit N if the byte at offset N is not zero. */
static u8 twin_bytes_to_bits(u64 word)
{
	return twin_nonzero_bytes(le64_to_cpu((__force __le64)word)) * 0x0002040810204081ULL >> 56;
}

/* Sets the byte at offset N to 0xff if bit N is set. */
static u64 twin_bits_to_bytes(u8 bits)
{
	u64 spread = bits * 0x0101010101010101ULL & 0x8040201008040201ULL;

	return (__force u64)cpu_to_le64((twin_nonzero_bytes(spread) >> 7) * 0xff);
}

/*
 * Charge the twin to its page's cgroup, so that it lowers that budget's headroom. Fall back to
 * an uncharged page: a cgroup that is full of mlocked pages must be able to write to them.
 */
static struct page *twin_alloc(struct mem_cgroup *memcg)
{
	u8 *unsent = kzalloc(OCM_TWIN_MASK_SIZE, TWIN_GFP);
	struct page *twin = NULL;

	if (!unsent)
		return NULL;
	if (memcg) {
		struct mem_cgroup *old = set_active_memcg(memcg);

		twin = alloc_page(TWIN_GFP | __GFP_ACCOUNT);
		set_active_memcg(old);
	}
	twin = twin ?: alloc_page(TWIN_GFP);
	if (twin)
		set_page_private(twin, (unsigned long)unsent);
	else
		kfree(unsent);
	return twin;
}

static void twin_free(struct page *twin)
{
	kfree(ocm_twin_unsent(twin));
	set_page_private(twin, 0);
	__free_page(twin);
}

static int twin_prepare_page(struct ocm_wb *wb, struct folio *folio, pgoff_t index)
{
	struct xarray *twins = &wb->region->twins;
	struct page *twin;
	int err;

	/* A racing ocm_twin_written() either sees TWIN_WRITABLE or has freed the twin. */
	xa_lock_bh(twins);
	twin = xa_load(twins, index);
	__xa_set_mark(twins, index, TWIN_WRITABLE);
	xa_unlock_bh(twins);
	if (twin)
		return 0;

	twin = twin_alloc(wb->budget->memcg);
	if (!twin)
		return -ENOMEM;
	copy_highpage(twin, folio_file_page(folio, index));

	xa_lock_bh(twins);
	err = __xa_insert(twins, index, twin, TWIN_GFP);
	__xa_set_mark(twins, index, TWIN_WRITABLE);
	xa_unlock_bh(twins);
	if (err)
		twin_free(twin);
	return err;
}

int ocm_twin_prepare(struct ocm_wb *wb, struct folio *folio, u16 pages)
{
	pgoff_t base = round_down(folio->index, OCM_BLOCK_PAGES);
	int err = 0;

	for (; pages && !err; pages &= pages - 1)
		err = twin_prepare_page(wb, folio, base + __ffs(pages));
	return err;
}

static void twin_collect_page(struct page *twin, struct page *page)
{
	u64 *base = page_address(twin), *data = page_address(page);
	u8 *unsent = ocm_twin_unsent(twin);
	unsigned int i;

	for (i = 0; i < PAGE_WORDS; i++) {
		/* A device may be writing to the page. */
		u64 word = READ_ONCE(data[i]);

		if (word == base[i])
			continue;
		unsent[i] |= twin_bytes_to_bits(word ^ base[i]);
		base[i] = word;
	}
}

u16 ocm_twin_collect(struct ocm_region *region, struct folio *folio, bool pinned,
		     struct bio_vec *vec)
{
	unsigned long index;
	struct page *twin;
	u16 pages = 0;

	xa_for_each_range(&region->twins, index, twin, folio->index, folio_next_index(folio) - 1) {
		twin_collect_page(twin, folio_file_page(folio, index));
		if (!pinned) {
			xa_lock_bh(&region->twins);
			__xa_clear_mark(&region->twins, index, TWIN_WRITABLE);
			xa_unlock_bh(&region->twins);
		}
		vec[index % OCM_BLOCK_PAGES].bv_page = twin;
		pages |= ocm_block_mask(index, 1);
	}
	return pages;
}

void ocm_twin_written(struct ocm_region *region, unsigned long nr, unsigned long pages)
{
	struct xarray *twins = &region->twins;
	unsigned int i;

	xa_lock_bh(twins);
	for_each_set_bit(i, &pages, OCM_BLOCK_PAGES) {
		pgoff_t index = (nr << OCM_BLOCK_ORDER) + i;

		if (xa_get_mark(twins, index, TWIN_WRITABLE))
			memset(ocm_twin_unsent(xa_load(twins, index)), 0, OCM_TWIN_MASK_SIZE);
		else
			twin_free(__xa_erase(twins, index));
	}
	xa_unlock_bh(twins);
}

/* Use atomic bit operations at the ends, where concurrent puts can share a byte of the bitmap. */
static void twin_set_unsent(struct page *twin, size_t at, size_t end, bool unsent)
{
	u8 *bitmap = ocm_twin_unsent(twin);

	while (at < end) {
		size_t whole = at % BITS_PER_BYTE ? 0 : (end - at) / BITS_PER_BYTE;

		if (whole)
			memset(bitmap + at / BITS_PER_BYTE, unsent ? U8_MAX : 0, whole);
		else if (unsent)
			set_bit_le(at, bitmap);
		else
			clear_bit_le(at, bitmap);
		at += whole * BITS_PER_BYTE ?: 1;
	}
}

void ocm_twin_sent(struct ocm_region *region, u64 start, size_t length)
{
	u64 end = start + length;
	unsigned long index;
	struct page *twin;

	xa_lock_bh(&region->twins);
	xa_for_each_range(&region->twins, index, twin, PFN_DOWN(start), PFN_DOWN(end - 1)) {
		u64 base = (u64)index << PAGE_SHIFT;

		twin_set_unsent(twin, max(start, base) - base, min_t(u64, end - base, PAGE_SIZE),
				false);
	}
	xa_unlock_bh(&region->twins);
}

void ocm_twin_replace(struct ocm_region *region, u64 start, size_t length,
		      const struct iov_iter *from)
{
	u64 end = start + length;
	unsigned long index;
	struct page *twin;

	xa_for_each_range(&region->twins, index, twin, PFN_DOWN(start), PFN_DOWN(end - 1)) {
		u64 at = max_t(u64, start, index << PAGE_SHIFT);
		size_t offset = offset_in_page(at), size = min_t(u64, end - at, PAGE_SIZE - offset);
		struct iov_iter part = *from;

		twin_set_unsent(twin, offset, offset + size, true);
		iov_iter_advance(&part, at - start);
		WARN_ON_ONCE(copy_page_from_iter(twin, offset, size, &part) != size);
	}
}

/* Use cmpxchg, since threads and devices may write to the word's other bytes meanwhile. */
static void twin_merge_word(u64 *word, u64 base, u64 fresh, u8 unsent)
{
	u64 old = READ_ONCE(*word), local;

	do {
		local = twin_bits_to_bytes(twin_bytes_to_bits(old ^ base) | unsent);
	} while (!try_cmpxchg(word, &old, (old & local) | (fresh & ~local)));
}

void ocm_twin_merge(struct ocm_region *region, struct folio *folio, pgoff_t index,
		    struct page *fresh)
{
	struct page *twin = xa_load(&region->twins, index), *page = folio_file_page(folio, index);
	u64 *data = page_address(page), *remote = page_address(fresh);
	u64 *base = twin ? page_address(twin) : data;
	unsigned int i;

	for (i = 0; i < PAGE_WORDS; i++) {
		if (base[i] == remote[i])
			continue;
		if (twin)
			twin_merge_word(&data[i], base[i], remote[i], ocm_twin_unsent(twin)[i]);
		WRITE_ONCE(base[i], remote[i]);
	}
	flush_dcache_page(page);
}

void ocm_twin_forget(struct ocm_region *region, pgoff_t first, pgoff_t last)
{
	unsigned long index;
	struct page *twin;

	xa_for_each_range(&region->twins, index, twin, first, last) {
		xa_erase_bh(&region->twins, index);
		twin_free(twin);
		cond_resched();
	}
}
