// SPDX-License-Identifier: GPL-2.0-only
/* The checks of a message that do not depend on its sender or on the state of the link. */
#include <linux/errno.h>
#include <asm/byteorder.h>

#include "wire.h"

_Static_assert(sizeof(struct ocm_wire_connect) == 24, "wire format");
_Static_assert(sizeof(struct ocm_wire_header) == 16, "wire format");
_Static_assert(sizeof(struct ocm_wire_greeting) == 48, "wire format");
_Static_assert(sizeof(struct ocm_wire_hello) == 64, "wire format");
_Static_assert(sizeof(struct ocm_wire_welcome) == 80, "wire format");
_Static_assert(sizeof(struct ocm_wire_alloc) == 16, "wire format");
_Static_assert(sizeof(struct ocm_wire_reply) == 560, "wire format");
_Static_assert(sizeof(struct ocm_wire_label) == 424, "wire format");
_Static_assert(sizeof(struct ocm_wire_part) == 624, "wire format");
_Static_assert(sizeof(struct ocm_wire_patch) == 24, "wire format");
_Static_assert(sizeof(struct ocm_wire_catalog) == 784, "wire format");
_Static_assert(sizeof(struct ocm_wire_transcript) == 144, "wire format");
_Static_assert(sizeof(struct ocm_wire_msg) <= OCM_WIRE_MSG_SIZE, "wire format");

/* The bytes in each type's body: a fixed part, and then any number of items. */
static const struct {
	unsigned short fixed;
	unsigned short item;
} sizes[OCM_WIRE_TYPES] = {
	[OCM_WIRE_HELLO]	= { sizeof(struct ocm_wire_hello), 0 },
	[OCM_WIRE_CHALLENGE]	= { sizeof(struct ocm_wire_greeting), 0 },
	[OCM_WIRE_PROOF]	= { sizeof(struct ocm_wire_proof), 0 },
	[OCM_WIRE_WELCOME]	= { sizeof(struct ocm_wire_welcome), 0 },
	[OCM_WIRE_PING]		= { sizeof(struct ocm_wire_ping), 0 },
	[OCM_WIRE_ALLOC]	= { sizeof(struct ocm_wire_alloc), 0 },
	[OCM_WIRE_GRANT]	= { sizeof(struct ocm_wire_grant), 0 },
	[OCM_WIRE_FREE]		= { 0, sizeof(__le64) },
	[OCM_WIRE_REPLY]	= { __builtin_offsetof(struct ocm_wire_reply, key),
				    sizeof(__le32) },
	[OCM_WIRE_CLONE]	= { sizeof(struct ocm_wire_clone), 0 },
	[OCM_WIRE_ASK]		= { 0, 1 },
	[OCM_WIRE_ANSWER]	= { 0, 1 },
	[OCM_WIRE_PART]		= { sizeof(struct ocm_wire_part), 0 },
	[OCM_WIRE_PART_ANSWER]	= { sizeof(struct ocm_wire_part), 0 },
	[OCM_WIRE_PATCH]	= { sizeof(struct ocm_wire_patch), 0 },
	[OCM_WIRE_CATALOG]	= { sizeof(struct ocm_wire_catalog), 0 },
	[OCM_WIRE_CATALOG_ANSWER] = { sizeof(struct ocm_wire_catalog), 0 },
};

static unsigned int wire_size_of(unsigned int type, unsigned int count)
{
	return sizeof(struct ocm_wire_header) + sizes[type].fixed + count * sizes[type].item;
}

void ocm_wire_init(struct ocm_wire_msg *msg, enum ocm_wire_type type, unsigned int count)
{
	msg->header.magic = __cpu_to_le32(OCM_WIRE_MAGIC);
	msg->header.type = __cpu_to_le16(type);
	msg->header.length = __cpu_to_le16(wire_size_of(type, count));
	msg->header.tag = 0;
}

unsigned int ocm_wire_free_count(const struct ocm_wire_msg *msg)
{
	return (__le16_to_cpu(msg->header.length) - sizeof(msg->header)) / sizeof(__le64);
}

unsigned int ocm_wire_text_size(const struct ocm_wire_msg *msg)
{
	return __le16_to_cpu(msg->header.length) - sizeof(msg->header);
}

static int wire_valid_greeting(const struct ocm_wire_greeting *greeting)
{
	unsigned int mtu = __le16_to_cpu(greeting->mtu);

	return greeting->port && mtu >= 256 && !(mtu & (mtu - 1)) &&
	       __le16_to_cpu(greeting->version_min) <= __le16_to_cpu(greeting->version_max);
}

static int wire_valid_alloc(const struct ocm_wire_alloc *alloc)
{
	__u32 length = __le32_to_cpu(alloc->length);

	return length && length <= 1U << OCM_WIRE_EXTENT_SHIFT &&
	       !(length % OCM_WIRE_BLOCK) && !alloc->reserved;
}

static int wire_valid_reply(const struct ocm_wire_reply *reply)
{
	unsigned int shift = __le16_to_cpu(reply->key_shift);
	__u32 status = __le32_to_cpu(reply->status);

	if (!reply->nr_keys)
		return status < OCM_WIRE_STATUSES && !shift;
	return status == OCM_WIRE_OK && __le16_to_cpu(reply->nr_keys) <= OCM_WIRE_MAX_KEYS &&
	       shift >= OCM_WIRE_KEY_SHIFT && shift <= OCM_WIRE_EXTENT_SHIFT;
}

static int wire_valid_label(const struct ocm_wire_label *label)
{
	return __le64_to_cpu(label->size) <= OCM_WIRE_MAX_SIZE &&
	       __le16_to_cpu(label->mode) <= 0777 &&
	       __le16_to_cpu(label->copies) <= OCM_WIRE_MAX_COPIES &&
	       !(__le16_to_cpu(label->flags) & ~(OCM_WIRE_PERSISTENT | OCM_WIRE_DRAFTED)) &&
	       !label->name[OCM_WIRE_NAME_SIZE - 1] && !label->job[OCM_WIRE_JOB_SIZE - 1];
}

static int wire_valid_part(const struct ocm_wire_part *part, unsigned int statuses)
{
	unsigned int op = __le16_to_cpu(part->op);

	if (!op || op >= OCM_PART_OPS || __le16_to_cpu(part->status) >= statuses ||
	    __le32_to_cpu(part->flags) & ~(__u32)OCM_PART_FLAGS ||
	    __le32_to_cpu(part->index) >> OCM_WIRE_INDEX_BITS || __le32_to_cpu(part->offset) % 8)
		return 0;
	if (ocm_part_has_label(op))
		return !part->count && wire_valid_label(&part->label);
	return __le32_to_cpu(part->count) <= OCM_WIRE_LIST;
}

static int wire_valid_patch(const struct ocm_wire_patch *patch)
{
	unsigned int length = __le32_to_cpu(patch->length);

	return __le64_to_cpu(patch->id) & OCM_WIRE_VIEW && length && length <= OCM_WIRE_MAX_PATCH &&
	       (__le32_to_cpu(patch->offset) | length) % OCM_WIRE_BLOCK == 0 &&
	       __le32_to_cpu(patch->slot) < OCM_WIRE_STAGE_SLOTS && !patch->reserved;
}

static int wire_valid_catalog(const struct ocm_wire_catalog *catalog, unsigned int statuses)
{
	unsigned int op = __le16_to_cpu(catalog->op);

	return op && op < OCM_CATALOG_OPS && __le16_to_cpu(catalog->status) < statuses &&
	       !(__le16_to_cpu(catalog->flags) & ~OCM_CATALOG_FLAGS) &&
	       __le16_to_cpu(catalog->nr_donors) <= OCM_WIRE_DONORS &&
	       __le64_to_cpu(catalog->age_ms) <= OCM_WIRE_MAX_MS &&
	       __le64_to_cpu(catalog->left_ms) <= OCM_WIRE_MAX_MS && !catalog->reserved &&
	       wire_valid_label(&catalog->label);
}

static int wire_valid_fields(const struct ocm_wire_msg *msg, unsigned int type)
{
	switch (type) {
	case OCM_WIRE_HELLO:
		return wire_valid_greeting(&msg->hello.greeting);
	case OCM_WIRE_CHALLENGE:
		return wire_valid_greeting(&msg->challenge);
	case OCM_WIRE_WELCOME:
		return !(__le32_to_cpu(msg->welcome.flags) & ~OCM_WIRE_RESUMED);
	case OCM_WIRE_PING:
		return !(__le32_to_cpu(msg->ping.flags) & ~OCM_WIRE_STUCK) && !msg->ping.reserved;
	case OCM_WIRE_ALLOC:
		return wire_valid_alloc(&msg->alloc);
	case OCM_WIRE_FREE:
		return ocm_wire_free_count(msg) && ocm_wire_free_count(msg) <= OCM_WIRE_MAX_FREE;
	case OCM_WIRE_REPLY:
		return wire_valid_reply(&msg->reply);
	case OCM_WIRE_ASK:
	case OCM_WIRE_ANSWER:
		return ocm_wire_text_size(msg) <= OCM_WIRE_MAX_TEXT;
	case OCM_WIRE_PART:
		return wire_valid_part(&msg->part, 1);
	case OCM_WIRE_PART_ANSWER:
		return wire_valid_part(&msg->part, OCM_PART_STATUSES);
	case OCM_WIRE_PATCH:
		return wire_valid_patch(&msg->patch);
	case OCM_WIRE_CATALOG:
		return wire_valid_catalog(&msg->catalog, 1);
	case OCM_WIRE_CATALOG_ANSWER:
		return wire_valid_catalog(&msg->catalog, OCM_PART_STATUSES);
	default:
		return 1;
	}
}

int ocm_wire_check(const struct ocm_wire_msg *msg, unsigned long size)
{
	unsigned int type, count = 0;

	if (size < sizeof(msg->header) || __le32_to_cpu(msg->header.magic) != OCM_WIRE_MAGIC ||
	    __le16_to_cpu(msg->header.length) != size)
		return -EPROTO;

	type = __le16_to_cpu(msg->header.type);
	if (!type || type >= OCM_WIRE_TYPES || size < wire_size_of(type, 0))
		return -EPROTO;

	if (type == OCM_WIRE_FREE)
		count = ocm_wire_free_count(msg);
	else if (type == OCM_WIRE_REPLY)
		count = __le16_to_cpu(msg->reply.nr_keys);
	else if (type == OCM_WIRE_ASK || type == OCM_WIRE_ANSWER)
		count = ocm_wire_text_size(msg);

	if (size != wire_size_of(type, count) || !wire_valid_fields(msg, type))
		return -EPROTO;
	return (int)type;
}

int ocm_wire_check_connect(const struct ocm_wire_connect *request, unsigned long size)
{
	/* InfiniBand pads private data, so only a lower bound holds. */
	if (size < sizeof(*request) || __le32_to_cpu(request->magic) != OCM_WIRE_MAGIC ||
	    request->extra_lanes > (request->lane ? OCM_WIRE_MAX_LATE_LANES - OCM_WIRE_LANES : 0) ||
	    request->lane > OCM_WIRE_LANES + request->extra_lanes ||
	    request->reserved[0] || request->reserved[1])
		return -EPROTO;
	return request->lane;
}

int ocm_wire_version(const struct ocm_wire_greeting *greeting)
{
	int min = __le16_to_cpu(greeting->version_min);
	int max = __le16_to_cpu(greeting->version_max);

	if (min > OCM_WIRE_VERSION_MAX || max < OCM_WIRE_VERSION_MIN)
		return -EPROTONOSUPPORT;
	return max < OCM_WIRE_VERSION_MAX ? max : OCM_WIRE_VERSION_MAX;
}

int ocm_wire_agreed(const struct ocm_wire_transcript *transcript, __u64 feature)
{
	return !!(__le64_to_cpu(transcript->hello.greeting.features) &
		  __le64_to_cpu(transcript->challenge.features) & feature);
}
