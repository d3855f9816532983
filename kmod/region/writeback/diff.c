// SPDX-License-Identifier: GPL-2.0-only
/*
 * A run of unsent bytes is one plain write, also where it crosses pages. A page
 * with many runs is *scattered*, as most are when numbers replace other numbers.
 * It goes whole with its mask, for the donor to pick the bytes out.
 */

#include <linux/mm.h>
#include <linux/slab.h>

#include "region/writeback/diff.h"
#include "region/writeback/twin.h"
#include "trace.h"

#define MAX_RUNS	4

struct ocm_diff_part {
	struct ocm_io io;
	struct ocm_diff *diff;
};

/**
 * struct ocm_diff - the writes for one block
 * @region: the region
 * @done: called when the last has ended
 * @owner: for @done
 * @error: from any of them
 * @pending: those in flight, and one for the submitter
 * @nr_parts: entries used in @parts
 * @masked: for each run of scattered pages, those pages and then their masks
 * @parts: the writes
 */
struct ocm_diff {
	struct ocm_region *region;
	void (*done)(void *owner, int error);
	void *owner;
	int error;
	atomic_t pending;
	unsigned int nr_parts;
	struct bio_vec masked[2 * OCM_BLOCK_PAGES];
	struct ocm_diff_part parts[];
};

/* Stops counting past MAX_RUNS. */
static unsigned int count_runs(const u8 *unsent)
{
	unsigned int runs = 0, at = 0;

	while (runs <= MAX_RUNS && (at = find_next_bit_le(unsent, PAGE_SIZE, at)) < PAGE_SIZE) {
		at = find_next_zero_bit_le(unsent, PAGE_SIZE, at);
		runs++;
	}
	return runs;
}

static void diff_put(struct ocm_diff *diff)
{
	if (!atomic_dec_and_test(&diff->pending))
		return;
	diff->done(diff->owner, diff->error);
	kfree(diff);
}

static void part_done(struct ocm_io *io)
{
	struct ocm_diff *diff = container_of(io, struct ocm_diff_part, io)->diff;
	struct ocm_region *region = diff->region;

	trace_ocm_writeback(region->id, io->offset, io->length, io->error);
	if (!io->error) {
		ocm_count(region, written, io->length);
		ocm_region_progress(region);
	} else if (io->error != -EACCES || atomic_read(&region->writers)) {
		/* What a device stores after the last writer has left can never be written. */
		WRITE_ONCE(diff->error, io->error);
	}
	diff_put(diff);
}

static struct ocm_io *diff_add(struct ocm_diff *diff, u64 offset, u32 length,
			       const struct bio_vec *vec)
{
	struct ocm_diff_part *part = &diff->parts[diff->nr_parts++];

	part->diff = diff;
	part->io = (struct ocm_io){
		.kind = OCM_IO_WRITE,
		.offset = offset,
		.length = length,
		.skip = offset_in_page(offset),
		.vec = vec,
		.done = part_done,
	};
	return &part->io;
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

void ocm_diff_write(struct ocm_region *region, unsigned long nr, unsigned long pages,
		    const struct bio_vec *vec, void (*done)(void *owner, int error), void *owner)
{
	u64 base = (u64)nr << OCM_BLOCK_SHIFT;
	unsigned int i, runs, parts = 0;
	unsigned long scattered = 0;
	struct ocm_diff *diff;

	for_each_set_bit(i, &pages, OCM_BLOCK_PAGES) {
		runs = count_runs(ocm_twin_unsent(vec[i].bv_page));
		if (runs > MAX_RUNS)
			scattered |= BIT(i);
		parts += runs > MAX_RUNS ? 1 : runs;
	}

	diff = kzalloc(struct_size(diff, parts, parts), GFP_NOIO | __GFP_NORETRY | __GFP_NOWARN);
	if (!diff) {
		done(owner, -ENOMEM);
		return;
	}
	diff->region = region;
	diff->done = done;
	diff->owner = owner;
	diff_add_runs(diff, base, pages & ~scattered, vec);
	diff_add_masked(diff, base, scattered, vec);

	atomic_set(&diff->pending, diff->nr_parts + 1);
	for (i = 0; i < diff->nr_parts; i++)
		ocm_store_submit(region->store, &diff->parts[i].io);
	diff_put(diff);
}
