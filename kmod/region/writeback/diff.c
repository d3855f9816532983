// SPDX-License-Identifier: GPL-2.0-only
/*
 * A run of unsent bytes is one plain write, even if it crosses pages. A page with many runs is
 * *scattered*, as most are when numbers replace other numbers. It is sent whole with its bitmap,
 * and the donor applies only the flagged bytes.
 */

#include <linux/mm.h>
#include <linux/slab.h>

#include "region/writeback/diff.h"
#include "region/writeback/twin.h"

#define MAX_PAGE_RUNS	4

/* Stops counting past MAX_PAGE_RUNS. */
static unsigned int diff_count_runs(const u8 *unsent)
{
	unsigned int runs = 0, at = 0;

	while (runs <= MAX_PAGE_RUNS &&
	       (at = find_next_bit_le(unsent, PAGE_SIZE, at)) < PAGE_SIZE) {
		at = find_next_zero_bit_le(unsent, PAGE_SIZE, at);
		runs++;
	}
	return runs;
}

static struct ocm_io *diff_add(struct ocm_diff *diff, u64 offset, u32 length,
			       const struct bio_vec *vec)
{
	struct ocm_io *io = &diff->ios[diff->nr_ios++];

	*io = (struct ocm_io){
		.kind = OCM_IO_WRITE,
		.offset = offset,
		.length = length,
		.skip = offset_in_page(offset),
		.vec = vec,
	};
	return io;
}

static void diff_add_runs(struct ocm_diff *diff, u64 base, unsigned long pages,
			  const struct bio_vec *vec)
{
	unsigned int page, start, end;
	struct ocm_io *last = NULL;

	for_each_set_bit(page, &pages, OCM_BLOCK_PAGES) {
		const u8 *unsent = ocm_twin_unsent(vec[page].bv_page);

		for (end = 0; (start = find_next_bit_le(unsent, PAGE_SIZE, end)) < PAGE_SIZE;) {
			u64 offset = base + page * PAGE_SIZE + start;

			end = find_next_zero_bit_le(unsent, PAGE_SIZE, start);
			if (last && last->offset + last->length == offset)
				last->length += end - start;
			else
				last = diff_add(diff, offset, end - start, &vec[page]);
		}
	}
}

static void diff_add_masked(struct ocm_diff *diff, u64 base, unsigned long pages,
			    const struct bio_vec *vec)
{
	unsigned int first, end, i;

	for_each_set_bitrange(first, end, &pages, OCM_BLOCK_PAGES) {
		struct bio_vec *masked = &diff->masked[2 * first];
		unsigned int nr = end - first;

		for (i = 0; i < nr; i++) {
			u8 *unsent = ocm_twin_unsent(vec[first + i].bv_page);

			masked[i] = vec[first + i];
			masked[nr + i] = (struct bio_vec){
				.bv_page = virt_to_page(unsent),
				.bv_offset = offset_in_page(unsent),
				.bv_len = OCM_TWIN_MASK_SIZE,
			};
		}
		diff_add(diff, base + first * PAGE_SIZE, nr * PAGE_SIZE, masked)->masked = true;
	}
}

struct ocm_diff *ocm_diff_create(unsigned long nr, unsigned long pages, const struct bio_vec *vec)
{
	u64 base = (u64)nr << OCM_BLOCK_SHIFT;
	unsigned int i, runs, nr_ios = 0;
	unsigned long scattered = 0;
	struct ocm_diff *diff;

	for_each_set_bit(i, &pages, OCM_BLOCK_PAGES) {
		runs = diff_count_runs(ocm_twin_unsent(vec[i].bv_page));
		if (runs > MAX_PAGE_RUNS)
			scattered |= BIT(i);
		nr_ios += runs > MAX_PAGE_RUNS ? 1 : runs;
	}

	diff = kzalloc(struct_size(diff, ios, nr_ios), GFP_NOIO | __GFP_NORETRY | __GFP_NOWARN);
	if (diff) {
		diff_add_runs(diff, base, pages & ~scattered, vec);
		diff_add_masked(diff, base, scattered, vec);
	}
	return diff;
}
