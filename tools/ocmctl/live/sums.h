/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_LIVE_SUMS_H
#define OCMCTL_LIVE_SUMS_H

#include "../lib/record.h"

/* The fields that only grow, ending with 0. */
extern const int counters[];

enum grouping { BY_PROCESS, BY_JOB, BY_JOB_AND_NAMED_REGION };

/*
 * Sums up the records of OCM_TOPIC_USES into @sums, in which no region counts
 * twice. A job is an id and a user.
 */
void sum_uses(const struct records *uses, enum grouping grouping, struct records *sums);

/* Adds to @sum those fields in the zero-terminated @list that @part has. */
void add_fields(struct record *sum, const struct record *part, const int *list);

int compare_field(const struct record *a, const struct record *b, int field);

/* Returns @text, or ends the program with a usage error. */
const char *parse_job(const char *text);
/* Drops the records of other jobs. */
void keep_job(struct records *records, const char *job);

#endif
