// SPDX-License-Identifier: GPL-2.0-only
/* From "this process uses that region" to totals for processes and jobs. */
#include <search.h>
#include <string.h>

#include "../command.h"
#include "sums.h"

const int counters[] = {
	OCM_A_FAULTS, OCM_A_HITS, OCM_A_WAITS, OCM_A_PREFETCHED, OCM_A_PREFETCH_USED, OCM_A_READ,
	OCM_A_WRITTEN, OCM_A_STALL_NS, 0
};

/* Of a named region, these differ on each node and are summed. shared_parts count once. */
static const int local_parts[] = {
	OCM_A_RESIDENT, OCM_A_DIRTY, OCM_A_SWAPPED, FIELD_FAULT_RATE, FIELD_READ_RATE,
	FIELD_WRITE_RATE, FIELD_STALL_RATE, 0
};

static const int shared_parts[] = { OCM_A_LENGTH, OCM_A_REMOTE, 0 };

static const struct {
	int keys[6];
	int labels[6];		/* taken from a group's first region, if it has one */
} groupings[] = {
	[BY_PROCESS] = {
		{ OCM_A_RANK, OCM_A_PID, OCM_A_UID, OCM_A_JOB },
		{ FIELD_NODE, FIELD_USER, OCM_A_EXECUTABLE, OCM_A_TASK_RANK },
	},
	[BY_JOB] = { { OCM_A_JOB, OCM_A_UID }, { FIELD_USER } },
	[BY_JOB_AND_NAMED_REGION] = { { OCM_A_JOB, OCM_A_UID, OCM_A_SHARED_ID }, { FIELD_USER } },
};

/* A record without @field sorts last. */
int compare_field(const struct record *a, const struct record *b, int field)
{
	if (!a->has[field] || !b->has[field])
		return b->has[field] - a->has[field];
	if (fields[field].kind == KIND_TEXT)
		return strverscmp(text_of(a, field), text_of(b, field));
	return (number_of(a, field) > number_of(b, field)) -
	       (number_of(a, field) < number_of(b, field));
}

static int compare_uses(const void *a, const void *b, void *keys)
{
	int order = 0;

	for (const int *key = keys; *key && !order; key++)
		order = compare_field(*(const struct record *const *)a,
				      *(const struct record *const *)b, *key);
	return order;
}

void add_fields(struct record *sum, const struct record *part, const int *list)
{
	for (; *list; list++)
		if (part->has[*list])
			set_number(sum, *list, number_of(sum, *list) + number_of(part, *list));
}

struct seen_key {
	uint64_t field, rank, value;
};

static int compare_seen_keys(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct seen_key));
}

/* Whether @use's value of @field is new. Values are per node, except for OCM_A_SHARED_ID. */
static bool is_new(void **seen, const struct record *use, int field)
{
	struct seen_key *seen_key = xcalloc(1, sizeof(*seen_key));

	seen_key->field = field;
	seen_key->rank = field == OCM_A_SHARED_ID ? 0 : number_of(use, OCM_A_RANK);
	seen_key->value = number_of(use, field);
	if (*(struct seen_key **)must(tsearch(seen_key, seen, compare_seen_keys)) == seen_key)
		return true;
	free(seen_key);
	return false;
}

static void count(struct record *sum, int field, bool more)
{
	set_number(sum, field, number_of(sum, field) + more);
}

static void add_use(struct record *sum, const struct record *use, void **seen)
{
	count(sum, OCM_A_NODES, is_new(seen, use, OCM_A_RANK));
	count(sum, OCM_A_PROCESSES, is_new(seen, use, OCM_A_PID));
	if (use->has[OCM_A_ID] && !is_new(seen, use, OCM_A_ID))
		return;
	add_fields(sum, use, counters);
	add_fields(sum, use, local_parts);
	if (!use->has[OCM_A_ID])
		return;
	if (number_of(use, OCM_A_HEALTH) >= number_of(sum, OCM_A_HEALTH))
		copy_field(sum, use, OCM_A_HEALTH);
	if (use->has[OCM_A_SHARED_ID] && !is_new(seen, use, OCM_A_SHARED_ID))
		return;
	add_fields(sum, use, shared_parts);
	count(sum, OCM_A_REGIONS, true);
}

void sum_uses(const struct records *uses, enum grouping grouping, struct records *sums)
{
	const struct record **order = xcalloc(uses->count, sizeof(const struct record *));
	int *keys = (int *)groupings[grouping].keys;
	struct record *sum = NULL;
	void *seen = NULL;

	records_free(sums);
	for (size_t i = 0; i < uses->count; i++)
		order[i] = &uses->at[i];
	qsort_r(order, uses->count, sizeof(const struct record *), compare_uses, keys);
	for (size_t i = 0; i < uses->count; i++) {
		if (!sum || compare_uses(&order[i - 1], &order[i], keys)) {
			tdestroy(seen, free);
			seen = NULL;
			sum = records_add(sums);
			for (const int *key = keys; *key; key++)
				copy_field(sum, order[i], *key);
		}
		/* A use of swap has only the first 15 bytes of the executable's name. */
		if (!sum->has[OCM_A_REGIONS])
			for (const int *label = groupings[grouping].labels; *label; label++)
				copy_field(sum, order[i], *label);
		add_use(sum, order[i], &seen);
	}
	tdestroy(seen, free);
	free(order);
}

const char *parse_job(const char *text)
{
	if (!*text)
		usage_error("the job id is empty");
	if (strlen(text) > OCM_MAX_JOB)
		usage_error("a job id has at most %d bytes", OCM_MAX_JOB);
	return text;
}

void keep_job(struct records *records, const char *job)
{
	struct records kept = {};

	for_each_record(record, records)
		if (!strcmp(text_of(record, OCM_A_JOB), job))
			records_move(&kept, record);
	records_free(records);
	*records = kept;
}
