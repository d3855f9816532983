// SPDX-License-Identifier: GPL-2.0-only

#include "region/monitor/stats.h"

/* Read ahead, and not mapped yet. Only file systems with buffer heads use this bit otherwise. */
#define PG_prefetched	PG_mappedtodisk

/* After the first bucket there are four to each doubling. */
#define FIRST_SHIFT	10
static_assert(OCM_HISTOGRAM_END(0) == 1 << FIRST_SHIFT && OCM_HISTOGRAM_END(4) == 2 << FIRST_SHIFT);

struct ocm_node_stats __percpu *ocm_node_stats;

void ocm_count_io(struct ocm_region *region, const struct ocm_io *io)
{
	if (READ_ONCE(region->unpaged))
		WRITE_ONCE(region->unpaged, false);
	if (io->error)
		return;
	if (io->kind == OCM_IO_WRITE)
		ocm_count(region, written, io->length);
	else
		ocm_count(region, read, io->length);
	if (time_after(jiffies, READ_ONCE(region->last_progress)))
		WRITE_ONCE(region->last_progress, jiffies);
}

void ocm_count_wait(struct ocm_region *region, u64 ns)
{
	unsigned int bucket = 0, shift;

	if (ns >> FIRST_SHIFT) {
		shift = ilog2(ns);
		bucket = (shift - FIRST_SHIFT) * 4 + (ns >> (shift - 2)) % 4 + 1;
	}
	this_cpu_inc(ocm_node_stats->wait_time[min(bucket, OCM_HISTOGRAM_BUCKETS - 1U)]);
	ocm_count(region, waits, 1);
	ocm_count(region, stall_ns, ns);
}

void ocm_stats_mark_prefetched(struct folio *folio)
{
	set_bit(PG_prefetched, folio_flags(folio, 0));
}

void ocm_count_prefetch_used(struct ocm_region *region, struct folio *folio)
{
	unsigned long *flags = folio_flags(folio, 0);

	if (test_bit(PG_prefetched, flags) && test_and_clear_bit(PG_prefetched, flags))
		ocm_count(region, prefetch_used, folio_size(folio));
}

void ocm_count_mapped(struct ocm_region *region, pgoff_t first, pgoff_t last)
{
	XA_STATE(xas, &region->mapping->i_pages, first);
	struct folio *folio;

	rcu_read_lock();
	xas_for_each(&xas, folio, last) {
		if (xas_retry(&xas, folio) || xa_is_value(folio) || !folio_try_get(folio))
			continue;
		if (folio == xas_reload(&xas) && folio_mapped(folio))
			ocm_count_prefetch_used(region, folio);
		folio_put(folio);
	}
	rcu_read_unlock();
}

static void stats_sum_cpus(void *sum, const void __percpu *parts, size_t size)
{
	unsigned int cpu, i;
	u64 *to = sum;

	memset(sum, 0, size);
	for_each_possible_cpu(cpu) {
		const u64 *from = per_cpu_ptr(parts, cpu);

		for (i = 0; i < size / sizeof(u64); i++)
			to[i] += READ_ONCE(from[i]);
	}
}

void ocm_stats_of_region(struct ocm_region *region, struct ocm_counters *sum)
{
	stats_sum_cpus(sum, region->counters, sizeof(*sum));
}

void ocm_stats_of_node(struct ocm_node_stats *sum)
{
	stats_sum_cpus(sum, ocm_node_stats, sizeof(*sum));
}
