/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_RECORD_H
#define OCMCTL_RECORD_H

#include <linux/oncilla_netlink.h>

#include "addr.h"

/* A field is a netlink attribute, or one of these, which ocmctl works out. */
enum {
	FIELD_BANDWIDTH = OCM_A_MAX + 1,
	FIELD_AGE_MS,
	FIELD_CHECK,
	FIELD_DONOR,
	FIELD_DONOR_NAMES,
	FIELD_DRAFT,
	FIELD_EXPIRES_MS,
	FIELD_FAULT_RATE,
	FIELD_FIX,
	FIELD_GROUP,
	FIELD_HIT_PCT,
	FIELD_KIND,
	FIELD_LATENCY_NS,
	FIELD_LENDING,
	FIELD_MEAN_NS,
	FIELD_MEDIAN_NS,
	FIELD_MESSAGE,
	FIELD_MODE,
	FIELD_NODE,
	FIELD_OFFERED,
	FIELD_P99_NS,
	FIELD_PERSISTENT,
	FIELD_PREFETCH_PCT,
	FIELD_PROGRESS,
	FIELD_READ_RATE,
	FIELD_REASON,
	FIELD_REGION,
	FIELD_RESULT,
	FIELD_STALL_PCT,
	FIELD_STALL_RATE,
	FIELD_SWAP_LIMIT,
	FIELD_TAKEN_NS,
	FIELD_TARGET,
	FIELD_TIME,
	FIELD_USED_BY_US,
	FIELD_UNREACHABLE,
	FIELD_USER,
	FIELD_WAIT_MS,
	FIELD_WRITE_RATE,
	FIELD_COUNT
};

enum field_kind {
	KIND_NONE,
	KIND_NUMBER,
	KIND_SIZE,
	KIND_MS,
	KIND_NS,
	KIND_PERCENT,
	KIND_FLAG,
	KIND_WORD,	/* a number that is shown by its name */
	KIND_ERRNO,
	KIND_TEXT,
	KIND_ADDR,
	KIND_HISTOGRAM,	/* never shown */
};

struct field {
	const char *key;
	enum field_kind kind;
	const char *const *words;	/* ends with NULL */
};

extern const struct field fields[FIELD_COUNT];

/* One netlink message, or one row of a table. Absent numbers are 0. */
struct record {
	bool has[FIELD_COUNT];
	union {
		uint64_t number;
		char *text;
		uint64_t *buckets;
	} value[FIELD_COUNT];
	struct addr addr;
};

struct records {
	struct record *at;
	size_t count;
};

#define for_each_record(pos, list) \
	for (struct record *(pos) = (list)->at; (pos) && (pos) < (list)->at + (list)->count; (pos)++)

static inline uint64_t number_of(const struct record *record, int field)
{
	return record->value[field].number;
}

static inline const char *text_of(const struct record *record, int field)
{
	return record->has[field] ? record->value[field].text : "";
}

void set_number(struct record *record, int field, uint64_t number);
void set_text(struct record *record, int field, const char *text);
void set_addr(struct record *record, const struct addr *addr);
/* Returns the buckets of a histogram field, after adding an empty one if it was absent. */
uint64_t *buckets_of(struct record *record, int field);
/* If @from lacks @field, so will @to. */
void copy_field(struct record *to, const struct record *from, int field);
void record_free(struct record *record);

struct record *records_add(struct records *records);
/* Moves the contents of @record to a new entry of @records, and leaves @record empty. */
struct record *records_move(struct records *records, struct record *record);
void records_free(struct records *records);

/* A field as text, to be freed; NULL if absent. @raw leaves units out. */
char *field_format(const struct record *record, int field, bool raw);

#endif
