// SPDX-License-Identifier: GPL-2.0-only
/*
 * Functions here stand in for those of the same names in kmod/region/cache, which need the kernel:
 * prefetch.c, drop_behind.c and fetch.c. Change them together.
 */
#include <stdlib.h>
#include <sys/param.h>

#define PAGE_SHIFT	12

#include "../../../kmod/region/cache/drop_policy.h"
#include "../../../kmod/region/writeback/budget_size.h"
#include "model.h"

struct page {
	/* These are the folio's, and valid in its first page. */
	int prev, next;
	bool mapped, marked, dirty;

	short folio_pages;	/* or 0 if it is not cached */
	bool written;		/* a donor has data for it */
	bool shadow;		/* reclaim evicted it */
	bool unused;
};

struct model {
	struct ocm_reader reader;
	struct page *page;	/* one more, at reader.pages, heads the LRU list: oldest first */
	long limit, resident, next_split;
	struct model_counts counts;
	struct ocm_stride_detector *detectors;	/* by thread */

	/* The fault in progress */
	long fault, read_before, added;
	bool refault;

	enum model_eviction eviction;
	bool thrashed;		/* a run has fetched what reclaim evicted */
	struct ocm_drop_policy policy;
	struct ocm_span queue[OCM_DROP_QUEUE];
	unsigned int queue_in, queue_out;
	long pending;
	long samples[OCM_DROP_SAMPLES];
	int nr_samples;
	unsigned int seed;
};

static void list_add_before(struct model *model, long page, long next)
{
	long prev = model->page[next].prev;

	model->page[page].prev = prev;
	model->page[page].next = next;
	model->page[prev].next = page;
	model->page[next].prev = page;
}

static void list_del(struct model *model, long page)
{
	long prev = model->page[page].prev, next = model->page[page].next;

	model->page[prev].next = next;
	model->page[next].prev = prev;
}

static long list_oldest(const struct model *model)
{
	return model->page[model->reader.pages].next;
}

static struct page *folio_of(const struct model *model, long page)
{
	long nr = model->page[page].folio_pages;

	return nr ? &model->page[page & -nr] : NULL;
}

static void folio_evict(struct model *model, long first, bool shadow)
{
	struct page *folio = &model->page[first];
	long nr = folio->folio_pages;

	list_del(model, first);
	model->resident -= nr;
	for (long i = 0; i < nr; i++) {
		folio[i].folio_pages = 0;
		folio[i].written |= folio->dirty;
		folio[i].shadow = shadow;
	}
}

static void evict_span(struct model *model, struct ocm_span span)
{
	for (long page = span.first, end = page + span.nr; page < end; page++)
		if (folio_of(model, page) == &model->page[page] &&
		    page + model->page[page].folio_pages <= end)
			folio_evict(model, page, false);
}

static void split_next_huge(struct model *model)
{
	for (long tried = 0; tried < model->reader.pages; tried += HUGE_PAGES) {
		long first = model->next_split;
		struct page *folio = &model->page[first];

		model->next_split = (first + HUGE_PAGES) % model->reader.pages;
		if (folio->folio_pages != HUGE_PAGES)
			continue;
		folio->folio_pages = 1;
		for (long i = 1; i < HUGE_PAGES; i++) {
			folio[i].folio_pages = 1;
			folio[i].mapped = false;
			folio[i].marked = false;
			folio[i].dirty = folio->dirty;
			list_add_before(model, first + i, first);
		}
		return;
	}
}

static bool range_has_page(const struct model *model, long first, long nr)
{
	while (nr && !model->page[first + nr - 1].folio_pages)
		nr--;
	return nr;
}

static bool store_is_zero(const struct model *model, long first, long nr)
{
	while (nr && !model->page[first + nr - 1].written)
		nr--;
	return !nr;
}

static long budget_spare(const struct model *model)
{
	return ocm_spare_size(model->limit, ocm_reserve_size(model->limit),
			      model->limit - model->resident);
}

static void fetch_folio(struct model *model, long first, long nr, bool mark)
{
	struct page *folio = &model->page[first];
	bool zero = store_is_zero(model, first, nr);

	while (model->resident + nr > model->limit)
		folio_evict(model, list_oldest(model), true);

	model->refault |= folio->shadow;
	for (long i = 0; i < nr; i++) {
		folio[i].folio_pages = nr;
		folio[i].unused = !zero;
	}
	folio->mapped = false;
	folio->marked = mark;
	folio->dirty = false;
	list_add_before(model, first, model->reader.pages);
	model->resident += nr;
	model->counts.read += zero ? 0 : nr;
	model->counts.unused += zero ? 0 : nr;
	model->counts.huge += nr == HUGE_PAGES;
}

static long prefetch_fetch(struct ocm_reader *reader, long first, long nr, bool mark)
{
	struct model *model = (struct model *)reader;
	bool readable = nr <= ocm_reading_size(model->limit) -
			      (model->counts.read - model->read_before);
	bool whole = nr >= BLOCK_PAGES && !range_has_page(model, first, nr);
	long added = 0;

	if (nr == HUGE_PAGES) {
		bool needed = (model->fault & -HUGE_PAGES) == first;
		bool zero = store_is_zero(model, first, nr);

		if (!whole || (!zero && (needed || !readable)))
			return OCM_FETCH_SMALLER;
		if (zero && !needed)
			return OCM_FETCH_STOP;
	} else if (!readable) {
		return OCM_FETCH_STOP;
	}

	for (long page = first, step = whole ? nr : 1; page < first + nr; page += step) {
		if (model->page[page].folio_pages)
			continue;
		fetch_folio(model, page, step, mark && !added);
		added += step;
	}
	model->added += added;
	return added;
}

static void drop_take_samples(struct model *model)
{
	long step = model->resident / OCM_DROP_SAMPLES + 1, skip = rand_r(&model->seed) % step;

	model->nr_samples = 0;
	for (long page = 0; page < model->reader.pages; page++) {
		struct page *folio = folio_of(model, page);

		if (!folio || skip--)
			continue;
		skip = step - 1;
		folio->mapped = false;
		model->samples[model->nr_samples++] = page;
	}
}

static void drop_end_period(struct model *model)
{
	struct ocm_drop_usage usage = { .resident = model->resident };

	while (model->nr_samples) {
		struct page *folio = folio_of(model, model->samples[--model->nr_samples]);

		usage.samples += !!folio;
		usage.idle += folio && !folio->mapped;
	}
	ocm_drop_policy_end_period(&model->policy, &usage);
}

static void drop_work(struct model *model)
{
	if (!ocm_drop_policy_due(-budget_spare(model), model->pending,
				 model->queue_in - model->queue_out))
		return;
	while (budget_spare(model) < 0 && model->pending) {
		struct ocm_span span = model->queue[model->queue_out++ % OCM_DROP_QUEUE];

		if (ocm_drop_policy_dropped(&model->policy, span))
			drop_take_samples(model);
		evict_span(model, span);
		model->pending -= span.nr;
	}
}

static void drop_behind_queue(struct model *model, struct ocm_span span)
{
	if (!span.nr || model->queue_in - model->queue_out == OCM_DROP_QUEUE)
		return;
	model->queue[model->queue_in++ % OCM_DROP_QUEUE] = span;
	model->pending += span.nr;
}

/* With ocm_drop_behind_fetched(). */
static void prefetch_drop_behind(struct model *model, struct ocm_stride_detector *detector,
				 struct ocm_stream *stream, struct ocm_span fresh)
{
	struct ocm_span span;

	model->thrashed |= model->refault;
	if (!model->thrashed)
		return;

	if (ocm_drop_policy_fetched(&model->policy, fresh, model->refault))
		drop_end_period(model);
	if (!ocm_drop_policy_admit(&model->policy, fresh.nr, budget_spare(model),
				   ocm_window_size(model->limit))) {
		ocm_stream_advance(stream, OCM_NO_SPAN);
		return;
	}
	while ((span = ocm_stride_leftover(detector)).nr)
		drop_behind_queue(model, span);
	drop_behind_queue(model, ocm_stream_advance(stream, fresh));
	drop_work(model);
}

static void prefetch_fault(struct model *model, struct ocm_stride_detector *detector, long page,
			   bool miss)
{
	struct ocm_stream *stream = ocm_stride_fault(detector, page, miss);
	struct ocm_span fresh;

	if (!stream) {
		if (miss && ocm_stride_lone_miss(detector) && budget_spare(model) < 0)
			split_next_huge(model);
		return;
	}
	model->fault = page;
	model->read_before = model->counts.read;
	model->added = 0;
	model->refault = false;
	model->reader.budget = ocm_batch_size(model->limit, budget_spare(model),
					      model->page[page].written);
	fresh = ocm_stream_read(stream, miss, &model->reader);
	model->reader.fetched += model->added;
	if (fresh.nr && model->counts.read > model->read_before &&
	    model->eviction == MODEL_DROP_BEHIND)
		prefetch_drop_behind(model, detector, stream, fresh);
}

void model_touch(struct model *model, int thread, long page)
{
	struct page *folio = folio_of(model, page);
	long first;

	/* Reading ahead can evict the page again. */
	for (; !folio || folio->marked; folio = folio_of(model, page)) {
		if (folio)
			folio->marked = false;
		else
			model->counts.misses += model->page[page].written;
		prefetch_fault(model, &model->detectors[thread], page, !folio);
		if (!folio && !folio_of(model, page))
			fetch_folio(model, page, 1, false);
	}

	first = folio - model->page;
	folio->mapped = true;
	list_del(model, first);
	list_add_before(model, first, model->reader.pages);
	folio->dirty |= !model->page[page].written;
	model->counts.unused -= model->page[page].unused;
	model->page[page].unused = false;
}

static void model_discard(struct model *model, struct ocm_span span)
{
	evict_span(model, span);
	for (long page = span.first; page < span.first + span.nr; page++)
		model->page[page] = (struct page){};
}

struct model *model_create(long pages, long limit, int threads, enum model_eviction eviction)
{
	struct model *model = zalloc(1, sizeof(*model));

	model->reader = (struct ocm_reader){
		.pages = pages,
		.block = BLOCK_PAGES,
		.huge = HUGE_PAGES,
		.fetch = prefetch_fetch,
	};
	model->page = zalloc(pages + 1, sizeof(*model->page));
	model->page[pages].prev = pages;
	model->page[pages].next = pages;
	model->limit = limit;
	model->detectors = zalloc(threads, sizeof(*model->detectors));
	model->eviction = eviction;
	return model;
}

void model_destroy(struct model *model)
{
	free(model->detectors);
	free(model->page);
	free(model);
}

void model_fill_remote(struct model *model)
{
	for (long page = 0; page < model->reader.pages; page++)
		model->page[page].written = true;
}

struct model_counts model_counts(const struct model *model)
{
	return model->counts;
}

struct model_counts model_replay(const struct trace *trace, long limit,
				 enum model_eviction eviction)
{
	struct model *model = model_create(trace->pages, limit, 1, eviction);
	struct model_counts counts;

	for (long i = 0; i < trace->nr; i++) {
		struct trace_event event = trace->events[i];

		if (event.freed)
			model_discard(model, (struct ocm_span){ event.page, event.freed });
		else
			model_touch(model, 0, event.page);
	}
	counts = model->counts;
	model_destroy(model);
	return counts;
}
