// SPDX-License-Identifier: GPL-2.0-only

#include "compat.h"
#include "region/cache/cache.h"
#include "region/cache/clock.h"
#include "region/monitor/group.h"
#include "region/writeback/budget_size.h"

#define BATCH_SPANS	32

/* After this many turns without an eviction, all that is left is locked, pinned or unwritable. */
#define FUTILE_TURNS	4
#define FUTILE_PAUSE	(HZ / 4)

/* Pages of one region that are to be evicted. */
struct ocm_victims {
	struct ocm_wb *wb;
	long pages;
	unsigned int nr;
	struct ocm_span spans[BATCH_SPANS];
};

static long clock_window(struct ocm_group *group)
{
	return ocm_window_size(ocm_group_headroom(group));
}

/* Returns false if the folio has to wait for the next batch. */
static bool clock_add_victim(struct ocm_region *region, struct ocm_victims *victims,
			     struct folio *folio)
{
	struct ocm_wb *wb = ocm_wb_of_folio(region, folio);
	struct ocm_span *span = victims->spans + victims->nr;

	if (!wb)
		return true;
	if (!victims->wb)
		victims->wb = wb;
	else
		ocm_wb_put(wb);
	if (wb != victims->wb)
		return false;

	if (victims->nr && span[-1].first + span[-1].nr == folio->index)
		span[-1].nr += folio_nr_pages(folio);
	else if (victims->nr < BATCH_SPANS)
		victims->spans[victims->nr++] = (struct ocm_span){
			.first = folio->index,
			.nr = folio_nr_pages(folio),
		};
	else
		return false;
	victims->pages += folio_nr_pages(folio);
	return true;
}

/* With one TLB flush, unless some of the folios are mlocked. */
static void clock_unmap(struct ocm_region *region, struct folio **folios, unsigned int nr)
{
	struct folio *last = folios[nr - 1];
	bool done = ocm_cache_unmap(region, folio_pos(folios[0]), folio_pos(last) + folio_size(last));
	unsigned int i;

	for (i = 0; i < nr; i++) {
		if (!done)
			ocm_cache_unmap(region, folio_pos(folios[i]),
					folio_pos(folios[i]) + folio_size(folios[i]));
		/* Unmapping sets this, and would give the folio one more turn. */
		folio_clear_referenced(folios[i]);
	}
}

/* Moves the hand until it has found @need pages. Returns false at the region's end. */
static bool clock_scan(struct ocm_clock *clock, struct ocm_region *region,
		       struct ocm_victims *victims, long need)
{
	pgoff_t index = clock->index;
	struct folio_batch batch;
	bool full = false;
	unsigned int i;

	folio_batch_init(&batch);
	while (!full && filemap_get_folios(region->mapping, &index, region->pages - 1, &batch)) {
		for (i = 0; i < folio_batch_count(&batch); i++) {
			struct folio *folio = batch.folios[i];
			bool used = folio_mapped(folio) || folio_test_referenced(folio) ||
				    folio_test_locked(folio);

			full = victims->pages >= need ||
			       (!used && !clock_add_victim(region, victims, folio));
			if (full)
				break;
			clock->index = folio_next_index(folio);
		}
		if (i)
			clock_unmap(region, batch.folios, i);
		folio_batch_release(&batch);
		cond_resched();
	}
	return full;
}

/* Returns whether any page went. */
static bool clock_evict(struct ocm_victims *victims)
{
	const struct ocm_span *span;
	bool any = false;

	if (!victims->wb)
		return false;
	ocm_cache_evict_spans(victims->wb, victims->spans, victims->nr);
	for (span = victims->spans; span < victims->spans + victims->nr && !any; span++)
		any = !filemap_range_has_page(victims->wb->region->mapping, PFN_PHYS(span->first),
					      PFN_PHYS(span->first + 1) - 1);
	ocm_wb_put(victims->wb);
	return any;
}

/* Evicts one batch from the region under the hand. Returns whether any page went. */
static bool clock_step(struct ocm_group *group, struct ocm_region *region)
{
	struct ocm_clock *clock = &group->clock;
	struct ocm_victims victims = {};
	bool any;

	if (region->id != clock->region)
		clock->index = 0;
	clock->region = region->id;
	if (!clock_scan(clock, region, &victims, clock_window(group))) {
		clock->region++;
		clock->index = 0;
	}
	any = clock_evict(&victims);
	ocm_group_count_local(region);
	return any;
}

/* The counts of a process that has not faulted for a while may be too high. */
static void clock_count_all(struct ocm_group *group)
{
	struct ocm_region *region;
	u64 id = 0;

	while ((region = ocm_group_hold_next(group, id))) {
		id = region->id + 1;
		ocm_group_count_local(region);
		ocm_region_unhold(region);
	}
}

void ocm_clock_work(struct work_struct *work)
{
	struct ocm_group *group = container_of(work, struct ocm_group, clock.work);
	struct ocm_clock *clock = &group->clock;
	unsigned int turns = 0;

	clock_count_all(group);
	while (ocm_group_free(group) < clock_window(group) && turns < FUTILE_TURNS) {
		struct ocm_region *region = ocm_group_hold_next(group, clock->region);

		if (!region) {
			clock->region = 0;
			turns++;
			continue;
		}
		if (clock_step(group, region))
			turns = 0;
		ocm_region_unhold(region);
		ocm_wake(&clock->wait);
	}
	if (turns == FUTILE_TURNS)
		WRITE_ONCE(clock->resume_at, get_jiffies_64() + FUTILE_PAUSE);
	atomic_set_release(&clock->running, 0);
	wake_up_all(&clock->wait);
	ocm_group_put(group);
}

bool ocm_clock_start(struct ocm_region *region)
{
	struct ocm_group *group = region->member.group;
	struct ocm_clock *clock;
	long free;

	if (!group)
		return false;
	ocm_group_count_local(region);
	clock = &group->clock;
	free = ocm_group_free(group);
	/* Later than drop-behind, which knows better what to evict. */
	if (!group->limit || free >= clock_window(group) / 2 ||
	    time_before64(get_jiffies_64(), READ_ONCE(clock->resume_at)))
		return false;
	if (!atomic_xchg(&clock->running, 1)) {
		kref_get(&group->refs);
		queue_work(ocm_region_wq, &clock->work);
	}
	return free < 0;
}

int ocm_clock_wait(struct ocm_region *region, const struct ocm_deadline *deadline)
{
	struct ocm_group *group = ocm_limited_group(region);

	if (!group)
		return 0;
	return ocm_region_wait(region, &group->clock.wait,
			       ocm_group_free(group) >= 0 || !atomic_read(&group->clock.running),
			       deadline);
}
