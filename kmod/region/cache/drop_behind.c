// SPDX-License-Identifier: GPL-2.0-only

#include <linux/kfifo.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "compat.h"
#include "region/cache/cache.h"
#include "region/cache/drop_behind.h"
#include "region/cache/drop_policy.h"
#include "region/monitor/group.h"
#include "region/writeback/budget.h"

#define BATCH_SPANS	16

struct ocm_drop_behind {
	struct work_struct work;
	spinlock_t lock;		/* guards the rest */
	struct ocm_wb *wb;		/* while @work runs: a reference, and a hold on the region */
	long pending;			/* pages that are queued or being evicted */
	bool lagging;			/* runs are fetching faster than @work evicts */
	struct ocm_drop_policy policy;
	unsigned int nr_samples;
	pgoff_t samples[OCM_DROP_SAMPLES];	/* pages that were unmapped as the period began */
	DECLARE_KFIFO(queue, struct ocm_span, OCM_DROP_QUEUE);
};

/* Picks resident pages at even distances. A region's offsets can be too sparse to guess at. */
static unsigned int drop_pick_samples(struct address_space *mapping, pgoff_t *samples)
{
	long step = READ_ONCE(mapping->nrpages) / OCM_DROP_SAMPLES + 1;
	long skip = get_random_long() % step;
	struct folio_batch batch;
	unsigned int i, nr = 0;
	pgoff_t index = 0;

	folio_batch_init(&batch);
	while (nr < OCM_DROP_SAMPLES && filemap_get_folios(mapping, &index, ULONG_MAX, &batch)) {
		for (i = 0; i < folio_batch_count(&batch); i++) {
			struct folio *folio = batch.folios[i];

			for (; skip < folio_nr_pages(folio) && nr < OCM_DROP_SAMPLES; skip += step)
				samples[nr++] = folio->index + skip;
			skip -= folio_nr_pages(folio);
		}
		folio_batch_release(&batch);
		cond_resched();
	}
	return nr;
}

/* Modules cannot read accessed bits. But a page that is touched after this is mapped again. */
static void drop_take_samples(struct ocm_region *region, struct ocm_drop_behind *drop)
{
	pgoff_t samples[OCM_DROP_SAMPLES];
	unsigned int i, nr = drop_pick_samples(region->mapping, samples);

	for (i = 0; i < nr; i++) {
		struct folio *folio = filemap_get_folio(region->mapping, samples[i]);

		if (IS_ERR_OR_NULL(folio))
			continue;
		/* An mlocked folio stays mapped, and so counts as in use. */
		ocm_cache_unmap(region, folio_pos(folio), folio_pos(folio) + folio_size(folio));
		folio_put(folio);
	}

	spin_lock(&drop->lock);
	memcpy(drop->samples, samples, nr * sizeof(*samples));
	drop->nr_samples = nr;
	spin_unlock(&drop->lock);
}

static void drop_end_period(struct ocm_wb *wb, struct ocm_drop_behind *drop)
{
	struct address_space *mapping = wb->region->mapping;
	struct ocm_drop_usage usage = { .resident = READ_ONCE(mapping->nrpages) };
	unsigned int i;

	usage.other = ocm_budget_cached(ocm_budget_tightest(wb->budget)) - usage.resident;
	for (i = 0; i < drop->nr_samples; i++) {
		struct folio *folio = filemap_get_folio(mapping, drop->samples[i]);

		if (IS_ERR_OR_NULL(folio))
			continue;
		usage.samples++;
		usage.idle += !folio_mapped(folio);
		folio_put(folio);
	}
	drop->nr_samples = 0;
	ocm_drop_policy_end_period(&drop->policy, &usage);
}

/* Takes spans for about @need pages. */
static unsigned int drop_take_batch(struct ocm_drop_behind *drop, long need,
				    struct ocm_span *batch, bool *new_period)
{
	unsigned int nr;

	for (nr = 0; need > 0 && nr < BATCH_SPANS && kfifo_get(&drop->queue, &batch[nr]); nr++) {
		*new_period |= ocm_drop_policy_dropped(&drop->policy, batch[nr]);
		need -= batch[nr].nr;
	}
	return nr;
}

/* Until then the runs use up the free pages, and reclaim need not start. */
static void drop_update_lagging(struct ocm_drop_behind *drop, long spare)
{
	long window = ocm_budget_window(ocm_budget_tightest(drop->wb->budget));

	WRITE_ONCE(drop->lagging, spare < -window && drop->pending > window);
}

static void drop_work(struct work_struct *work)
{
	struct ocm_drop_behind *drop = container_of(work, struct ocm_drop_behind, work);
	struct ocm_wb *wb = drop->wb;
	struct ocm_region *region = wb->region;
	struct ocm_span batch[BATCH_SPANS];
	unsigned int i, nr;

	spin_lock(&drop->lock);
	while (!READ_ONCE(region->dying)) {
		long spare = ocm_budget_spare(wb->budget);
		bool new_period = false;

		drop_update_lagging(drop, spare);
		nr = drop_take_batch(drop, -spare, batch, &new_period);
		if (!nr)
			break;
		spin_unlock(&drop->lock);

		ocm_wake(&region->wait);
		if (new_period)
			drop_take_samples(region, drop);
		for (i = 0; i < nr && region->member.group; i++)
			ocm_refaults_dropped(&region->member.group->refaults, region, batch[i].first,
					     batch[i].nr);
		ocm_cache_evict_spans(wb, batch, nr);
		cond_resched();

		spin_lock(&drop->lock);
		while (nr)
			drop->pending -= batch[--nr].nr;
	}
	WRITE_ONCE(drop->lagging, false);
	drop->wb = NULL;
	spin_unlock(&drop->lock);

	ocm_wake(&region->wait);
	ocm_wb_put(wb);
	ocm_region_unhold(region);
}

static struct ocm_drop_behind *drop_create(struct ocm_region *region)
{
	struct ocm_drop_behind *drop, *other;

	drop = kzalloc(sizeof(*drop), GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
	if (!drop)
		return NULL;
	INIT_WORK(&drop->work, drop_work);
	spin_lock_init(&drop->lock);
	INIT_KFIFO(drop->queue);

	other = cmpxchg(&region->drop_behind, NULL, drop);
	if (other)
		kfree(drop);
	return other ?: drop;
}

bool ocm_drop_behind_fetched(struct ocm_wb *wb, struct ocm_span span, bool refault)
{
	struct ocm_drop_behind *drop = READ_ONCE(wb->region->drop_behind);
	long window;
	bool admit;

	/* The clock leaves no shadow entries, which are the sign of a refault. */
	if (!drop && (refault || ocm_limited_group(wb->region)))
		drop = drop_create(wb->region);
	if (!drop)
		return false;

	window = ocm_budget_window(ocm_budget_tightest(wb->budget));
	spin_lock(&drop->lock);
	if (ocm_drop_policy_fetched(&drop->policy, span, refault))
		drop_end_period(wb, drop);
	admit = ocm_drop_policy_admit(&drop->policy, span.nr, ocm_budget_spare(wb->budget), window);
	spin_unlock(&drop->lock);
	return admit;
}

void ocm_drop_behind_queue(struct ocm_region *region, struct ocm_span span)
{
	struct ocm_drop_behind *drop = READ_ONCE(region->drop_behind);

	if (!span.nr)
		return;
	spin_lock(&drop->lock);
	if (kfifo_put(&drop->queue, span))
		drop->pending += span.nr;
	spin_unlock(&drop->lock);
}

bool ocm_drop_behind_start(struct ocm_wb *wb, long read)
{
	struct ocm_drop_behind *drop = READ_ONCE(wb->region->drop_behind);
	long spare = ocm_budget_spare(wb->budget);

	if (spare >= 0)
		return false;
	spin_lock(&drop->lock);
	if (!drop->wb && ocm_drop_policy_due(-spare, drop->pending, kfifo_len(&drop->queue)) &&
	    ocm_region_try_hold(wb->region)) {
		ocm_wb_get(wb);
		drop->wb = wb;
		queue_work(ocm_region_wq, &drop->work);
	}
	if (drop->wb) {
		drop_update_lagging(drop, spare);
		/* These pages push nothing out, so they are no reason to write older ones. */
		this_cpu_sub(*wb->region->fetched_bytes, read << PAGE_SHIFT);
	}
	spin_unlock(&drop->lock);
	return READ_ONCE(drop->lagging);
}

int ocm_drop_behind_wait(struct ocm_region *region, const struct ocm_deadline *deadline)
{
	struct ocm_drop_behind *drop = READ_ONCE(region->drop_behind);

	if (!drop)
		return 0;
	return ocm_region_wait(region, &region->wait, !READ_ONCE(drop->lagging), deadline);
}
