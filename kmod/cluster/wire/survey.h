/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A survey asks other nodes what they are doing, in the text of ASK and ANSWER. A question names a
 * topic and a cursor; the answer is one page of records, and the next cursor.
 *
 *	record:	field... 0
 *	field:	u8 attribute (of enum ocm_nlattr), varint length, body
 *	body:	a varint, one varint for each bucket of a histogram, or text with no NUL
 *
 * A varint has seven bits to a byte, lowest first, and the top bit set in all bytes but its last.
 * Other numbers are little-endian. Unknown fields are skipped, so that newer nodes can tell more.
 */
#ifndef OCM_CLUSTER_WIRE_SURVEY_H
#define OCM_CLUSTER_WIRE_SURVEY_H

#include <linux/oncilla_netlink.h>
#include <linux/types.h>

#ifndef __KERNEL__
#include <stdbool.h>
#endif

#define OCM_SURVEY_SIZE		896

/* Not in enum ocm_topic: kills a job's processes. Needs OCM_SURVEY_ADMIN; one record a page. */
#define OCM_SURVEY_RELEASE	0x80

#define OCM_SURVEY_ADMIN	1U	/* the caller is not confined to its own processes */

/* A position, opaque to the node that asks. It starts at zero, and grows. */
struct ocm_survey_cursor {
	__le64 major;
	__le64 minor;
};

struct ocm_survey_question {
	__u8 topic;
	__u8 flags;
	__le16 reserved;
	__le32 uid;			/* the caller, in the initial namespace */
	struct ocm_survey_cursor cursor;
	char job[OCM_MAX_JOB + 1];	/* for a release; padded with NULs */
};

enum ocm_survey_status {
	OCM_SURVEY_LAST = 0,
	OCM_SURVEY_MORE = 1,		/* has a later cursor, but maybe no record */
	OCM_SURVEY_UNKNOWN = 2,		/* unknown topic; has no records */
	OCM_SURVEY_STATUSES
};

/* Sent only up to the end of its last record. */
struct ocm_survey_page {
	struct ocm_survey_cursor cursor;
	__u8 status;
	__u8 reserved[7];
	__u8 data[OCM_SURVEY_SIZE - 24];
};

#define OCM_SURVEY_HEADER	__builtin_offsetof(struct ocm_survey_page, data)

enum ocm_survey_type {
	OCM_SURVEY_SKIPPED,
	OCM_SURVEY_U32,
	OCM_SURVEY_U64,
	OCM_SURVEY_TEXT,
	OCM_SURVEY_HISTOGRAM,
};

/* Initialise @page, and zero the rest. */
struct ocm_survey_writer {
	struct ocm_survey_page *page;
	unsigned int used;		/* bytes of data in finished records */
	unsigned int pending;		/* bytes of the open record, even if they do not fit */
};

void ocm_survey_put(struct ocm_survey_writer *writer, __u8 attr, __u64 number);
/* Leaves out empty text, and cuts text that is too long for @attr. */
void ocm_survey_put_text(struct ocm_survey_writer *writer, __u8 attr, const char *text);
void ocm_survey_put_histogram(struct ocm_survey_writer *writer, __u8 attr, const __u64 *buckets);
/* Ends a record. If that does not fit, drops it and returns false. */
bool ocm_survey_end(struct ocm_survey_writer *writer);

struct ocm_survey_field {
	__u8 attr;
	enum ocm_survey_type type;
	__u64 number;
	const __u8 *body;
	unsigned int length;
};

/*
 * Reads the field at *@offset of a page of @size bytes, and moves on. The first
 * is at OCM_SURVEY_HEADER. Returns 1, 0 at the end of a record, or -EPROTO.
 */
int ocm_survey_next(const struct ocm_survey_page *page, unsigned int size, unsigned int *offset,
		    struct ocm_survey_field *field);
/* Stores OCM_HISTOGRAM_BUCKETS numbers in host order at @buckets, which need not be aligned. */
void ocm_survey_get_histogram(const struct ocm_survey_field *field, void *buckets);

/* These return 0 if the @size bytes are well formed, else -EPROTO. */
int ocm_survey_check_question(const struct ocm_survey_question *question, unsigned long size);
int ocm_survey_check_page(const struct ocm_survey_page *page, unsigned long size,
			  const struct ocm_survey_question *question);

#endif
