// SPDX-License-Identifier: GPL-2.0-only

#include <linux/hash.h>
#include <linux/math64.h>

#include "region/monitor/refault.h"

#define FIRST_SHIFT	4
/* Nothing reports an eviction, so each sampled fetch checks this many samples. */
#define CHECKS		(OCM_REFAULT_SAMPLES / 8)

void ocm_refaults_init(struct ocm_refaults *refaults)
{
	spin_lock_init(&refaults->lock);
	refaults->shift = FIRST_SHIFT;
}

static bool refault_is_sampled(struct ocm_refaults *refaults, struct ocm_region *region,
			       pgoff_t index)
{
	return !hash_64(index + (region->id << 32), READ_ONCE(refaults->shift));
}

static void refault_remove(struct ocm_refaults *refaults, unsigned int i)
{
	refaults->samples[i] = refaults->samples[--refaults->nr_samples];
}

static void refault_find_evictions(struct ocm_refaults *refaults)
{
	unsigned int left = min_t(unsigned int, refaults->nr_samples, CHECKS);

	for (; left; left--) {
		unsigned int i = refaults->next++ % refaults->nr_samples;
		struct ocm_refault_sample *sample = &refaults->samples[i];
		void *entry = xa_load(&sample->region->mapping->i_pages, sample->index);

		if (entry && !xa_is_value(entry))
			continue;
		/* A page that was freed takes no room. */
		if (ocm_store_is_zero(sample->region->store, PFN_PHYS(sample->index), PAGE_SIZE))
			refault_remove(refaults, i);
		else if (!sample->evicted)
			sample->evicted = ++refaults->evictions;
	}
}

static void refault_halve_samples(struct ocm_refaults *refaults)
{
	unsigned int i = refaults->nr_samples;

	WRITE_ONCE(refaults->shift, min(refaults->shift + 1, 32U));
	while (i--)
		if (!refault_is_sampled(refaults, refaults->samples[i].region,
					refaults->samples[i].index))
			refault_remove(refaults, i);
}

/* The least distance of a bucket. */
static u64 refault_bucket_start(unsigned int bucket)
{
	return (4ULL + bucket % 4) << bucket / 4;
}

/* For the number of pages that are out, and were evicted no earlier than @evicted. */
static unsigned int refault_bucket(struct ocm_refaults *refaults, u64 evicted)
{
	unsigned int i, order;
	u64 distance = 0;

	for (i = 0; evicted && i < refaults->nr_samples; i++)
		distance += refaults->samples[i].evicted >= evicted;
	distance = max(distance, 1ULL) << refaults->shift;
	order = ilog2(distance) - 2;
	return min_t(u64, order * 4 + (distance >> order) % 4, OCM_REFAULT_BUCKETS - 1);
}

static void refault_note(struct ocm_refaults *refaults, struct ocm_region *region, pgoff_t index,
			 bool zero)
{
	struct ocm_refault_sample *sample, *end;
	u64 pages = BIT_ULL(refaults->shift);

	refault_find_evictions(refaults);
	end = refaults->samples + refaults->nr_samples;
	for (sample = refaults->samples; sample < end; sample++)
		if (sample->index == index && sample->region == region)
			break;

	if (!zero) {
		refaults->reads += pages;
		if (sample < end && sample->dropped)
			refaults->dropped[refault_bucket(refaults, 1)] += pages;
		else if (sample < end)
			refaults->reclaimed[refault_bucket(refaults, sample->evicted)] += pages;
	}
	if (sample == end && refaults->nr_samples < OCM_REFAULT_SAMPLES)
		refaults->nr_samples++;
	if (sample < refaults->samples + refaults->nr_samples)
		*sample = (struct ocm_refault_sample){ .region = region, .index = index };
	if (refaults->nr_samples == OCM_REFAULT_SAMPLES)
		refault_halve_samples(refaults);
}

void ocm_refaults_fetched(struct ocm_refaults *refaults, struct ocm_region *region, pgoff_t first,
			  unsigned long nr, bool zero)
{
	pgoff_t index;

	for (index = first; index < first + nr; index++) {
		if (!refault_is_sampled(refaults, region, index))
			continue;
		spin_lock(&refaults->lock);
		refault_note(refaults, region, index, zero);
		spin_unlock(&refaults->lock);
	}
}

void ocm_refaults_dropped(struct ocm_refaults *refaults, struct ocm_region *region, pgoff_t first,
			  unsigned long nr)
{
	struct ocm_refault_sample *sample;

	spin_lock(&refaults->lock);
	for (sample = refaults->samples; sample < refaults->samples + refaults->nr_samples; sample++)
		sample->dropped |= sample->region == region && sample->index - first < nr;
	spin_unlock(&refaults->lock);
}

void ocm_refaults_forget(struct ocm_refaults *refaults, struct ocm_region *region)
{
	unsigned int i;

	spin_lock(&refaults->lock);
	for (i = refaults->nr_samples; i--;)
		if (refaults->samples[i].region == region)
			refault_remove(refaults, i);
	spin_unlock(&refaults->lock);
}

static u64 refault_share(u64 pages, u64 part, u64 whole)
{
	return mul_u64_u64_div_u64(pages, min(part, whole), whole);
}

u64 ocm_refaults_estimate(struct ocm_refaults *refaults, u64 read, u64 more)
{
	u64 reads, saved = 0;
	unsigned int i;

	spin_lock(&refaults->lock);
	reads = refaults->reads;
	for (i = 0; i < OCM_REFAULT_BUCKETS; i++) {
		u64 start = refault_bucket_start(i), end = refault_bucket_start(i + 1);

		saved += refault_share(refaults->reclaimed[i], more - min(more, start), end - start) +
			 refault_share(refaults->dropped[i], more, (start + end) / 2);
	}
	spin_unlock(&refaults->lock);
	return reads ? refault_share(read, reads - saved, reads) : read;
}
