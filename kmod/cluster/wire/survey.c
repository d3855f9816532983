// SPDX-License-Identifier: GPL-2.0-only
/* Writing, checking and reading the pages of a survey. */
#include <linux/errno.h>
#include <asm/byteorder.h>
#ifdef __KERNEL__
#include <linux/string.h>
#else
#include <string.h>
#endif

#include "survey.h"

_Static_assert(sizeof(struct ocm_survey_question) == 152, "wire format");
_Static_assert(sizeof(struct ocm_survey_page) == OCM_SURVEY_SIZE, "wire format");
_Static_assert(OCM_A_MAX <= 0xff, "an attribute takes one byte");

/* The type of each attribute and, for text, its greatest length. */
static const struct {
	enum ocm_survey_type type;
	unsigned int longest;
} known[0x100] = {
	[OCM_A_NAME]		= { OCM_SURVEY_TEXT, OCM_MAX_NAME },
	[OCM_A_EXECUTABLE]	= { OCM_SURVEY_TEXT, OCM_MAX_EXECUTABLE },
	[OCM_A_JOB]		= { OCM_SURVEY_TEXT, OCM_MAX_JOB },
	[OCM_A_MODULE_VERSION]	= { OCM_SURVEY_TEXT, OCM_MAX_MODULE_VERSION },
	[OCM_A_FAULT_TIMES]	= { OCM_SURVEY_HISTOGRAM, 0 },
	[OCM_A_COPIES]		= { OCM_SURVEY_U32, 0 },
	[OCM_A_ENCRYPT]		= { OCM_SURVEY_U32, 0 },
	[OCM_A_HEALTH]		= { OCM_SURVEY_U32, 0 },
	[OCM_A_IN_FLIGHT]	= { OCM_SURVEY_U32, 0 },
	[OCM_A_LANE]		= { OCM_SURVEY_U32, 0 },
	[OCM_A_LEASE_MS]	= { OCM_SURVEY_U32, 0 },
	[OCM_A_LIST_HASH]	= { OCM_SURVEY_U32, 0 },
	[OCM_A_NODES]		= { OCM_SURVEY_U32, 0 },
	[OCM_A_PID]		= { OCM_SURVEY_U32, 0 },
	[OCM_A_PROCESSES]	= { OCM_SURVEY_U32, 0 },
	[OCM_A_QUEUED]		= { OCM_SURVEY_U32, 0 },
	[OCM_A_REGIONS]		= { OCM_SURVEY_U32, 0 },
	[OCM_A_STATE]		= { OCM_SURVEY_U32, 0 },
	[OCM_A_SUSPICION_MS]	= { OCM_SURVEY_U32, 0 },
	[OCM_A_TASK_RANK]	= { OCM_SURVEY_U32, 0 },
	[OCM_A_TID]		= { OCM_SURVEY_U32, 0 },
	[OCM_A_TIMEOUT_MS]	= { OCM_SURVEY_U32, 0 },
	[OCM_A_UID]		= { OCM_SURVEY_U32, 0 },
	[OCM_A_VERSION_MAX]	= { OCM_SURVEY_U32, 0 },
	[OCM_A_WAIT]		= { OCM_SURVEY_U32, 0 },
	[OCM_A_AGE_NS]		= { OCM_SURVEY_U64, 0 },
	[OCM_A_AUTH_FAILURES]	= { OCM_SURVEY_U64, 0 },
	[OCM_A_BORROWED]	= { OCM_SURVEY_U64, 0 },
	[OCM_A_DEGRADED]	= { OCM_SURVEY_U64, 0 },
	[OCM_A_DIRTY]		= { OCM_SURVEY_U64, 0 },
	[OCM_A_FAULTS]		= { OCM_SURVEY_U64, 0 },
	[OCM_A_FREE]		= { OCM_SURVEY_U64, 0 },
	[OCM_A_HITS]		= { OCM_SURVEY_U64, 0 },
	[OCM_A_ID]		= { OCM_SURVEY_U64, 0 },
	[OCM_A_LEND]		= { OCM_SURVEY_U64, 0 },
	[OCM_A_LENGTH]		= { OCM_SURVEY_U64, 0 },
	[OCM_A_LENT]		= { OCM_SURVEY_U64, 0 },
	[OCM_A_LOSSES]		= { OCM_SURVEY_U64, 0 },
	[OCM_A_LOST]		= { OCM_SURVEY_U64, 0 },
	[OCM_A_WAITS]		= { OCM_SURVEY_U64, 0 },
	[OCM_A_OFFSET]		= { OCM_SURVEY_U64, 0 },
	[OCM_A_PREFETCHED]	= { OCM_SURVEY_U64, 0 },
	[OCM_A_PREFETCH_USED]	= { OCM_SURVEY_U64, 0 },
	[OCM_A_READ]		= { OCM_SURVEY_U64, 0 },
	[OCM_A_REMOTE]		= { OCM_SURVEY_U64, 0 },
	[OCM_A_RESIDENT]	= { OCM_SURVEY_U64, 0 },
	[OCM_A_SHARED_ID]	= { OCM_SURVEY_U64, 0 },
	[OCM_A_SILENT_MS]	= { OCM_SURVEY_U64, 0 },
	[OCM_A_STALL_NS]	= { OCM_SURVEY_U64, 0 },
	[OCM_A_SWAPPED]		= { OCM_SURVEY_U64, 0 },
	[OCM_A_SWAP_LENGTH]	= { OCM_SURVEY_U64, 0 },
	[OCM_A_SWAP_READ]	= { OCM_SURVEY_U64, 0 },
	[OCM_A_SWAP_USED]	= { OCM_SURVEY_U64, 0 },
	[OCM_A_SWAP_WRITTEN]	= { OCM_SURVEY_U64, 0 },
	[OCM_A_WRITTEN]		= { OCM_SURVEY_U64, 0 },
};

static void survey_put_byte(struct ocm_survey_writer *writer, __u8 byte)
{
	unsigned int at = writer->used + writer->pending++;

	if (at < sizeof(writer->page->data))
		writer->page->data[at] = byte;
}

static void survey_put_varint(struct ocm_survey_writer *writer, __u64 number)
{
	for (; number > 0x7f; number >>= 7)
		survey_put_byte(writer, 0x80 | (number & 0x7f));
	survey_put_byte(writer, number);
}

static unsigned int survey_varint_size(__u64 number)
{
	unsigned int size = 1;

	while (number >>= 7)
		size++;
	return size;
}

static void survey_put_numbers(struct ocm_survey_writer *writer, __u8 attr, const __u64 *numbers,
			       unsigned int count)
{
	unsigned int length = 0, i;

	for (i = 0; i < count; i++)
		length += survey_varint_size(numbers[i]);
	survey_put_byte(writer, attr);
	survey_put_varint(writer, length);
	for (i = 0; i < count; i++)
		survey_put_varint(writer, numbers[i]);
}

void ocm_survey_put(struct ocm_survey_writer *writer, __u8 attr, __u64 number)
{
	survey_put_numbers(writer, attr, &number, 1);
}

void ocm_survey_put_histogram(struct ocm_survey_writer *writer, __u8 attr, const __u64 *buckets)
{
	unsigned int count = OCM_HISTOGRAM_BUCKETS;

	while (count && !buckets[count - 1])
		count--;
	survey_put_numbers(writer, attr, buckets, count);
}

void ocm_survey_put_text(struct ocm_survey_writer *writer, __u8 attr, const char *text)
{
	unsigned int length = strnlen(text, known[attr].longest), i;

	if (!length)
		return;
	survey_put_byte(writer, attr);
	survey_put_varint(writer, length);
	for (i = 0; i < length; i++)
		survey_put_byte(writer, text[i]);
}

bool ocm_survey_end(struct ocm_survey_writer *writer)
{
	bool fits;

	survey_put_byte(writer, 0);
	fits = writer->used + writer->pending <= sizeof(writer->page->data);
	if (fits)
		writer->used += writer->pending;
	writer->pending = 0;
	return fits;
}

static bool survey_get_varint(const __u8 **at, const __u8 *end, __u64 *number)
{
	unsigned int shift;

	*number = 0;
	for (shift = 0; *at < end; shift += 7) {
		__u8 byte = *(*at)++;

		if (shift == 63 && byte > 1)
			return false;
		*number |= (__u64)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

static bool survey_read_body(struct ocm_survey_field *field)
{
	const __u8 *at = field->body, *end = at + field->length;
	unsigned int count;

	switch (field->type) {
	case OCM_SURVEY_U32:
	case OCM_SURVEY_U64:
		return survey_get_varint(&at, end, &field->number) && at == end &&
		       (field->type == OCM_SURVEY_U64 || !(field->number >> 32));
	case OCM_SURVEY_TEXT:
		return field->length <= known[field->attr].longest && !memchr(at, 0, field->length);
	case OCM_SURVEY_HISTOGRAM:
		for (count = 0; at < end; count++)
			if (count == OCM_HISTOGRAM_BUCKETS ||
			    !survey_get_varint(&at, end, &field->number))
				return false;
		return true;
	default:
		return true;
	}
}

int ocm_survey_next(const struct ocm_survey_page *page, unsigned int size, unsigned int *offset,
		    struct ocm_survey_field *field)
{
	const __u8 *start = (const __u8 *)page, *at = start + *offset, *end = start + size;
	__u64 length;

	if (at >= end)
		return -EPROTO;
	field->attr = *at++;
	if (!field->attr) {
		++*offset;
		return 0;
	}
	if (!survey_get_varint(&at, end, &length) || length > (__u64)(end - at))
		return -EPROTO;
	field->type = known[field->attr].type;
	field->body = at;
	field->length = length;
	*offset = at + length - start;
	return survey_read_body(field) ? 1 : -EPROTO;
}

void ocm_survey_get_histogram(const struct ocm_survey_field *field, void *buckets)
{
	const __u8 *at = field->body;
	unsigned int i;
	__u64 number;

	/* Buckets past the end of the field read as zero. */
	for (i = 0; i < OCM_HISTOGRAM_BUCKETS; i++) {
		survey_get_varint(&at, field->body + field->length, &number);
		memcpy((__u8 *)buckets + i * sizeof(number), &number, sizeof(number));
	}
}

int ocm_survey_check_question(const struct ocm_survey_question *question, unsigned long size)
{
	if (size != sizeof(*question) || question->flags & ~OCM_SURVEY_ADMIN ||
	    question->reserved || question->job[OCM_MAX_JOB])
		return -EPROTO;
	if (question->uid == __cpu_to_le32(~0U))
		return -EPROTO;
	/* An empty job name would match every process that is in no job. */
	if (question->topic == OCM_SURVEY_RELEASE &&
	    (!(question->flags & OCM_SURVEY_ADMIN) || !question->job[0]))
		return -EPROTO;
	return 0;
}

static bool cursor_is_after(const struct ocm_survey_cursor *a, const struct ocm_survey_cursor *b)
{
	if (a->major != b->major)
		return __le64_to_cpu(a->major) > __le64_to_cpu(b->major);
	return __le64_to_cpu(a->minor) > __le64_to_cpu(b->minor);
}

/* A repeated field would let a short record grow past any netlink message. */
static int survey_check_record(const struct ocm_survey_page *page, unsigned int size,
			       unsigned int *offset)
{
	struct ocm_survey_field field;
	__u8 seen[0x100 / 8] = {};
	int result;

	while ((result = ocm_survey_next(page, size, offset, &field)) > 0) {
		if (seen[field.attr / 8] & 1 << field.attr % 8)
			return -EPROTO;
		seen[field.attr / 8] |= 1 << field.attr % 8;
	}
	return result;
}

int ocm_survey_check_page(const struct ocm_survey_page *page, unsigned long size,
			  const struct ocm_survey_question *question)
{
	unsigned int offset = OCM_SURVEY_HEADER, i;

	if (size < offset || size > sizeof(*page) || page->status >= OCM_SURVEY_STATUSES)
		return -EPROTO;
	for (i = 0; i < sizeof(page->reserved); i++)
		if (page->reserved[i])
			return -EPROTO;
	if (page->status == OCM_SURVEY_MORE && !cursor_is_after(&page->cursor, &question->cursor))
		return -EPROTO;
	if (page->status == OCM_SURVEY_UNKNOWN && size != offset)
		return -EPROTO;
	while (offset < size)
		if (survey_check_record(page, size, &offset))
			return -EPROTO;
	return 0;
}
