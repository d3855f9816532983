// SPDX-License-Identifier: GPL-2.0-only
/* Rates, ratios and percentiles, from the counters of two surveys. */
#include "../lib/units.h"
#include "rates.h"
#include "sums.h"

static const struct {
	int rate, counter;
} rate_fields[] = {
	{ FIELD_FAULT_RATE, OCM_A_FAULTS },
	{ FIELD_READ_RATE, OCM_A_READ },
	{ FIELD_WRITE_RATE, OCM_A_WRITTEN },
	{ FIELD_STALL_RATE, OCM_A_STALL_NS },
};

static int compare_nodes(const void *a, const void *b)
{
	return compare_field(a, b, OCM_A_RANK);
}

/* A region's counters are the same for all its users. Those of swap belong to the process. */
static int compare_regions(const void *a, const void *b)
{
	const struct record *use = a;

	return compare_nodes(a, b) ?: compare_field(a, b, OCM_A_ID) ?:
	       use->has[OCM_A_ID] ? 0 : compare_field(a, b, OCM_A_PID);
}

static struct record *find(const struct records *records, const struct record *key,
			   int (*compare)(const void *a, const void *b))
{
	return records->count ? bsearch(key, records->at, records->count, sizeof(*key), compare) :
				NULL;
}

/* A counter that has decreased was reset. */
static uint64_t growth(uint64_t before, uint64_t after)
{
	return after >= before ? after - before : after;
}

/* Turns the counters of @row into their growth since @old, which was taken at @since_ns. */
static void subtract(struct record *row, const struct record *old, uint64_t since_ns)
{
	const uint64_t *old_times = old->value[OCM_A_FAULT_TIMES].buckets;
	uint64_t *times = row->value[OCM_A_FAULT_TIMES].buckets;
	double seconds = (double)(number_of(row, FIELD_TAKEN_NS) - since_ns) / NS_PER_S;

	for (const int *field = counters; *field; field++)
		if (row->has[*field])
			set_number(row, *field, growth(number_of(old, *field), number_of(row, *field)));
	for (int i = 0; old_times && times && i < OCM_HISTOGRAM_BUCKETS; i++)
		times[i] = growth(old_times[i], times[i]);
	for (size_t i = 0; i < ARRAY_SIZE(rate_fields); i++)
		if (row->has[rate_fields[i].counter])
			set_number(row, rate_fields[i].rate,
				   (uint64_t)(number_of(row, rate_fields[i].counter) / seconds));
}

static void add_changes(struct records *rows, const struct survey *before,
			const struct survey *after, enum ocm_topic topic)
{
	static const struct record nothing;

	for_each_record(record, &after->found[topic]) {
		const struct record *old = find(&before->found[topic], record, compare_regions);
		const struct record *node = find(&before->found[OCM_TOPIC_TOTALS], record,
						 compare_nodes);
		struct record *row = records_add(rows);

		for (int field = 0; field < FIELD_COUNT; field++)
			copy_field(row, record, field);
		if (node) {
			subtract(row, old ?: &nothing, number_of(node, FIELD_TAKEN_NS));
			continue;
		}
		for (const int *field = counters; *field; field++)
			copy_field(row, &nothing, *field);
		copy_field(row, &nothing, OCM_A_FAULT_TIMES);
	}
}

/* Interpolates linearly within a bucket. */
static void set_percentile(struct record *row, int field, double share)
{
	const uint64_t *buckets = row->value[OCM_A_FAULT_TIMES].buckets;
	double left = 0;

	if (!buckets)
		return;
	for (int i = 0; i < OCM_HISTOGRAM_BUCKETS; i++)
		left += buckets[i];
	left *= share;
	for (int i = 0; left > 0 && i < OCM_HISTOGRAM_BUCKETS; i++) {
		uint64_t start = i ? OCM_HISTOGRAM_END(i - 1) : 0;

		if (left <= buckets[i])
			set_number(row, field, start + (uint64_t)((OCM_HISTOGRAM_END(i) - start) *
								  left / buckets[i]));
		left -= buckets[i];
	}
}

/* Clamped to 100%, since pages used in this interval may have been prefetched in an earlier one. */
static void set_share(struct record *row, int field, uint64_t part, uint64_t whole)
{
	if (part || whole)
		set_number(row, field, part < whole ? (uint64_t)(100.0 * part / whole) : 100);
}

static void derive(const struct records *rows)
{
	for_each_record(row, rows) {
		uint64_t hits = number_of(row, OCM_A_HITS), waits = number_of(row, OCM_A_WAITS);

		set_share(row, FIELD_HIT_PCT, hits, hits + waits);
		set_share(row, FIELD_PREFETCH_PCT, number_of(row, OCM_A_PREFETCH_USED),
			  number_of(row, OCM_A_PREFETCHED));
		set_percentile(row, FIELD_MEDIAN_NS, 0.5);
		set_percentile(row, FIELD_P99_NS, 0.99);
		if (waits)
			set_number(row, FIELD_MEAN_NS, number_of(row, OCM_A_STALL_NS) / waits);
		if (row->has[FIELD_STALL_RATE])
			set_number(row, FIELD_STALL_PCT,
				   number_of(row, FIELD_STALL_RATE) / (NS_PER_S / 100));
	}
}

static void add_fault_times(struct record *sum, const struct record *part)
{
	const uint64_t *buckets = part->value[OCM_A_FAULT_TIMES].buckets;

	for (int i = 0; buckets && i < OCM_HISTOGRAM_BUCKETS; i++)
		buckets_of(sum, OCM_A_FAULT_TIMES)[i] += buckets[i];
}

static void add_to(struct record *record, int field, uint64_t more)
{
	set_number(record, field, number_of(record, field) + more);
}

/* A node's rates are those of its regions and its swap devices together. */
static void add_swap_traffic(const struct records *nodes)
{
	for_each_record(node, nodes) {
		add_to(node, OCM_A_READ, number_of(node, OCM_A_SWAP_READ));
		add_to(node, OCM_A_WRITTEN, number_of(node, OCM_A_SWAP_WRITTEN));
	}
}

/* A swap device cannot tell a fault from read-ahead, so the processes have to. */
static void add_swap_faults(const struct records *nodes, const struct records *uses)
{
	for_each_record(use, uses) {
		struct record *node = use->has[OCM_A_ID] ? NULL : find(nodes, use, compare_nodes);

		if (node)
			add_fields(node, use, (const int[]){ FIELD_FAULT_RATE, 0 });
	}
}

static void rates_free(struct rates *rates)
{
	records_free(&rates->nodes);
	records_free(&rates->processes);
	records_free(&rates->jobs);
}

void rates_between(const struct survey *before, struct survey *after, struct rates *rates)
{
	static const int amounts[] = {
		OCM_A_REGIONS, OCM_A_BORROWED, OCM_A_LEND, OCM_A_LENT, OCM_A_RESIDENT, OCM_A_DIRTY,
		OCM_A_SWAP_USED, FIELD_FAULT_RATE, FIELD_READ_RATE, FIELD_WRITE_RATE,
		FIELD_STALL_RATE, 0
	};
	struct records *found = &after->found[OCM_TOPIC_USES], uses = {};
	struct record *all;

	rates_free(rates);
	if (found->count)
		qsort(found->at, found->count, sizeof(*found->at), compare_regions);
	add_changes(&uses, before, after, OCM_TOPIC_USES);

	set_text(records_add(&rates->nodes), FIELD_NODE, "(all)");
	add_swap_traffic(&after->found[OCM_TOPIC_TOTALS]);
	add_changes(&rates->nodes, before, after, OCM_TOPIC_TOTALS);
	all = rates->nodes.at;
	add_swap_faults(&(struct records){ all + 1, rates->nodes.count - 1 }, &uses);
	for (size_t i = 1; i < rates->nodes.count; i++) {
		add_fields(all, &all[i], amounts);
		add_fields(all, &all[i], counters);
		add_fault_times(all, &all[i]);
	}

	sum_uses(&uses, BY_PROCESS, &rates->processes);
	sum_uses(&uses, BY_JOB, &rates->jobs);
	records_free(&uses);
	derive(&rates->nodes);
	derive(&rates->processes);
	derive(&rates->jobs);
}

static uint64_t sort_key(const struct record *row, int field)
{
	if (field != OCM_A_REMOTE)
		return number_of(row, field);
	if (row->has[OCM_A_BORROWED])
		return number_of(row, OCM_A_BORROWED);
	return number_of(row, OCM_A_REMOTE) + number_of(row, OCM_A_SWAPPED);
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct record *x = a, *y = b;
	int field = *(int *)context;

	if (sort_key(x, field) != sort_key(y, field))
		return sort_key(x, field) < sort_key(y, field) ? 1 : -1;
	return compare_nodes(x, y) ?: compare_field(x, y, OCM_A_PID) ?:
	       compare_field(x, y, OCM_A_JOB) ?: compare_field(x, y, OCM_A_UID);
}

static void sort_from(struct records *rows, size_t first, int field)
{
	if (rows->count > first)
		qsort_r(rows->at + first, rows->count - first, sizeof(*rows->at), compare_rows,
			&field);
}

void rates_sort(struct rates *rates, int field)
{
	sort_from(&rates->nodes, 1, field);
	sort_from(&rates->processes, 0, field);
	sort_from(&rates->jobs, 0, field);
}
