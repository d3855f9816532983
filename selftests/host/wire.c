// SPDX-License-Identifier: GPL-2.0-only
/*
 * The message decoder. Layouts are spelt out here as numbers, apart from
 * wire.h, so that a change to version 1 of the protocol fails a test.
 */
#include <kselftest_harness.h>

#include "../../kmod/cluster/wire/wire.h"
#include "../lib/util.h"

#define FUZZ_ROUNDS	1000000
#define ROOM		1100

struct bytes {
	size_t size;
	uint8_t at[ROOM];
};

enum {
	HELLO = 1, CHALLENGE, PROOF, WELCOME, REFUSED, PING, ALLOC, GRANT, FREE, BYE, REPLY,
	CLONE, ASK, ANSWER, PART, PART_ANSWER, STAGE, PATCH, CATALOG, CATALOG_ANSWER,
	LAST = CATALOG_ANSWER
};

/* The requests about parts that have a label end with FREEZE; the others have a list. */
enum { FIND = 1, FREEZE = 5, MAP, COMMIT = 20 };

static const size_t least_size[] = {
	[HELLO] = 80, [CHALLENGE] = 64, [PROOF] = 80, [WELCOME] = 96, [REFUSED] = 16, [PING] = 24,
	[ALLOC] = 32, [GRANT] = 24, [FREE] = 24, [BYE] = 16, [REPLY] = 64, [CLONE] = 32, [ASK] = 16,
	[ANSWER] = 16, [PART] = 640, [PART_ANSWER] = 640, [STAGE] = 16, [PATCH] = 40,
	[CATALOG] = 800, [CATALOG_ANSWER] = 800,
};

static void put(struct bytes *b, size_t offset, size_t width, uint64_t value)
{
	for (size_t i = 0; i < width; i++)
		b->at[offset + i] = value >> 8 * i;
}

static uint64_t get(const struct bytes *b, size_t offset, size_t width)
{
	uint64_t value = 0;

	for (size_t i = 0; i < width; i++)
		value |= (uint64_t)b->at[offset + i] << 8 * i;
	return value;
}

static void resize(struct bytes *b, size_t size)
{
	b->size = size;
	put(b, 6, 2, size);
}

/*
 * A good message. @count is of a FREE's ids after the first, or of a REPLY's keys. A PART
 * has a list if it is not 0, else a label.
 */
static struct bytes good(int type, size_t count)
{
	struct bytes b = { .at = "ONCL" };

	put(&b, 4, 2, type);
	resize(&b, least_size[type] + count * (type == FREE ? 8 : type == REPLY ? 4 : 0));
	if (type == PART || type == PART_ANSWER) {
		put(&b, 16, 2, count ? MAP : FIND);
	} else if (type == HELLO || type == CHALLENGE) {
		put(&b, 16, 2, 1);
		put(&b, 18, 2, 1);
		put(&b, 20, 2, 18600);
		put(&b, 22, 2, 1024);
	} else if (type == CATALOG || type == CATALOG_ANSWER) {
		put(&b, 16, 2, FIND);
	} else if (type == PATCH) {
		put(&b, 16, 8, 1ULL << 63);
		put(&b, 28, 4, 4096);
	} else if (type == ALLOC) {
		put(&b, 24, 4, 4096);
	} else if (type == REPLY && count) {
		put(&b, 60, 2, 19);
		put(&b, 62, 2, count);
	}
	return b;
}

/* From a buffer of exactly its size, so that reading past the end is caught. */
static int decode(const struct bytes *b, bool connect)
{
	void *copy = malloc(b->size ?: 1);
	int result;

	must(copy);
	memcpy(copy, b->at, b->size);
	result = connect ? ocm_wire_check_connect(copy, b->size) : ocm_wire_check(copy, b->size);
	free(copy);
	return result;
}

TEST(each_type_has_only_its_own_sizes)
{
	for (int type = HELLO; type <= LAST; type++) {
		for (size_t size = 0; size <= ROOM; size++) {
			struct bytes b = good(type, 0);
			bool fits = size == b.size;

			if (type == FREE)
				fits = size >= 24 && size <= 16 + 64 * 8 && size % 8 == 0;
			if (type == ASK || type == ANSWER)
				fits = size >= 16 && size <= 16 + 896;
			resize(&b, size);
			ASSERT_EQ(fits ? type : -EPROTO, decode(&b, false))
				TH_LOG("type %d, size %zu", type, size);
		}
	}
}

TEST(the_length_must_be_what_arrived)
{
	for (int type = HELLO; type <= LAST; type++) {
		for (size_t size = 0; size <= ROOM; size++) {
			struct bytes b = good(type, 0);

			b.size = size;
			ASSERT_EQ(size == least_size[type] ? type : -EPROTO, decode(&b, false));
		}
	}
}

TEST(a_reply_has_as_many_keys_as_it_says)
{
	for (size_t keys = 1; keys <= 200; keys++) {
		struct bytes b = good(REPLY, keys);

		ASSERT_EQ(keys <= 128 ? REPLY : -EPROTO, decode(&b, false));
		put(&b, 62, 2, keys + 1);
		ASSERT_EQ(-EPROTO, decode(&b, false));
		put(&b, 62, 2, keys - 1);
		ASSERT_EQ(-EPROTO, decode(&b, false));
	}
}

TEST(fields_are_checked)
{
	static const struct {
		const char *name;
		int type, count, offset, width;
		uint64_t value;
		bool good;
	} rows[] = {
		{ "magic",		BYE, 0,		0, 4, 0x4f4e434c, false },
		{ "type 0",		BYE, 0,		4, 2, 0, false },
		{ "unknown type",	BYE, 0,		4, 2, LAST + 1, false },
		{ "type's high byte",	BYE, 0,		5, 1, 1, false },
		{ "any tag",		BYE, 0,		8, 8, UINT64_MAX, true },
		{ "versions reversed",	HELLO, 0,	16, 2, 2, false },
		{ "later versions",	HELLO, 0,	18, 2, 0xffff, true },
		{ "port 0",		HELLO, 0,	20, 2, 0, false },
		{ "MTU 0",		HELLO, 0,	22, 2, 0, false },
		{ "MTU 128",		HELLO, 0,	22, 2, 128, false },
		{ "MTU 256",		HELLO, 0,	22, 2, 256, true },
		{ "MTU 1500",		HELLO, 0,	22, 2, 1500, false },
		{ "MTU 4096",		HELLO, 0,	22, 2, 4096, true },
		{ "unknown features",	HELLO, 0,	24, 8, UINT64_MAX, true },
		{ "versions reversed",	CHALLENGE, 0,	18, 2, 0, false },
		{ "port 0",		CHALLENGE, 0,	20, 2, 0, false },
		{ "MTU 257",		CHALLENGE, 0,	22, 2, 257, false },
		{ "resumed",		WELCOME, 0,	56, 4, 1, true },
		{ "unknown flag",	WELCOME, 0,	56, 4, 2, false },
		{ "key serial",		WELCOME, 0,	60, 4, UINT32_MAX, true },
		{ "stuck",		PING, 0,	16, 4, 1, true },
		{ "unknown flag",	PING, 0,	16, 4, 1U << 31, false },
		{ "reserved",		PING, 0,	20, 4, 1, false },
		{ "length 0",		ALLOC, 0,	24, 4, 0, false },
		{ "part of a block",	ALLOC, 0,	24, 4, 4097, false },
		{ "64 MiB",		ALLOC, 0,	24, 4, 64 * MiB, true },
		{ "past 64 MiB",	ALLOC, 0,	24, 4, 64 * MiB + 4096, false },
		{ "negative length",	ALLOC, 0,	24, 4, 0xfffff000, false },
		{ "reserved",		ALLOC, 0,	28, 4, 1, false },
		{ "last status",	REPLY, 0,	56, 4, 4, true },
		{ "unknown status",	REPLY, 0,	56, 4, 5, false },
		{ "negative status",	REPLY, 0,	56, 4, UINT32_MAX, false },
		{ "shift without keys",	REPLY, 0,	60, 2, 19, false },
		{ "error with keys",	REPLY, 1,	56, 4, 1, false },
		{ "shift 18",		REPLY, 1,	60, 2, 18, false },
		{ "shift 26",		REPLY, 1,	60, 2, 26, true },
		{ "shift 27",		REPLY, 1,	60, 2, 27, false },
		{ "65535 keys",		REPLY, 1,	62, 2, 0xffff, false },
		{ "op 0",		PART, 0,	16, 2, 0, false },
		{ "last op",		PART, 0,	16, 2, COMMIT, true },
		{ "unknown op",		PART, 0,	16, 2, COMMIT + 1, false },
		{ "request's status",	PART, 0,	18, 2, 1, false },
		{ "last status",	PART_ANSWER, 0,	18, 2, 8, true },
		{ "unknown status",	PART_ANSWER, 0,	18, 2, 9, false },
		{ "all flags",		PART, 0,	20, 4, 0x1fff, true },
		{ "unknown flag",	PART, 0,	20, 4, 0x2000, false },
		{ "last index",		PART, 1,	64, 4, 0xffffff, true },
		{ "index too high",	PART, 1,	64, 4, 0x1000000, false },
		{ "unaligned word",	PART, 1,	68, 4, 4, false },
		{ "full list",		PART, 1,	124, 4, 128, true },
		{ "list too long",	PART_ANSWER, 1,	124, 4, 129, false },
		{ "list and label",	PART, 0,	124, 4, 1, false },
		{ "largest size",	PART, 0,	128, 8, 1ULL << 46, true },
		{ "size too large",	PART_ANSWER, 0,	128, 8, (1ULL << 46) + 1, false },
		{ "sticky mode",	PART, 0,	162, 2, 01000, false },
		{ "four copies",	PART_ANSWER, 0,	164, 2, 4, false },
		{ "label's flag",	PART, 0,	166, 2, 4, false },
		{ "longest name",	PART, 0,	422, 1, 'x', true },
		{ "endless name",	PART, 0,	423, 1, 'x', false },
		{ "endless job",	PART_ANSWER, 0,	551, 1, 'x', false },
		{ "not a view",		PATCH, 0,	23, 1, 0x7f, false },
		{ "part of a block",	PATCH, 0,	24, 4, 512, false },
		{ "length 0",		PATCH, 0,	28, 4, 0, false },
		{ "64 KiB",		PATCH, 0,	28, 4, 65536, true },
		{ "past 64 KiB",	PATCH, 0,	28, 4, 69632, false },
		{ "last slot",		PATCH, 0,	32, 4, 3, true },
		{ "unknown slot",	PATCH, 0,	32, 4, 4, false },
		{ "reserved",		PATCH, 0,	36, 4, 1, false },
		{ "last op",		CATALOG, 0,	16, 2, 4, true },
		{ "unknown op",		CATALOG, 0,	16, 2, 5, false },
		{ "request's status",	CATALOG, 0,	18, 2, 1, false },
		{ "last flag",		CATALOG, 0,	20, 2, 16, true },
		{ "unknown flag",	CATALOG, 0,	20, 2, 32, false },
		{ "all donors",		CATALOG, 0,	22, 2, 16, true },
		{ "too many donors",	CATALOG_ANSWER, 0, 22, 2, 17, false },
		{ "latest expiry",	CATALOG, 0,	72, 8, 1ULL << 42, true },
		{ "expiry too late",	CATALOG, 0,	72, 8, (1ULL << 42) + 1, false },
		{ "endless name",	CATALOG, 0,	383, 1, 'x', false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct bytes b = good(rows[i].type, rows[i].count);

		put(&b, rows[i].offset, rows[i].width, rows[i].value);
		EXPECT_EQ(rows[i].good ? rows[i].type : -EPROTO, decode(&b, false))
			TH_LOG("type %d: %s", rows[i].type, rows[i].name);
	}
}

TEST(init_writes_the_header)
{
	for (int type = HELLO; type <= LAST; type++) {
		struct bytes b = good(type, type == FREE || type == REPLY ? 2 : 0);
		struct ocm_wire_msg msg;

		memset(&msg, 0xff, sizeof(msg));
		ocm_wire_init(&msg, type, type == FREE ? 3 : type == REPLY ? 2 : 0);
		ASSERT_EQ(0, memcmp(&msg, b.at, 16));
		if (type == FREE)
			ASSERT_EQ(3, ocm_wire_free_count(&msg));
	}
}

TEST(connect_requests_are_checked)
{
	struct bytes b = { .at = "ONCL" };

	for (b.size = 0; b.size <= 196; b.size++)
		ASSERT_EQ(b.size < 24 ? -EPROTO : 0, decode(&b, true));

	for (size_t at = 0; at < 24; at++) {
		for (int value = 0; value < 256; value++) {
			struct bytes changed = { .size = 24, .at = "ONCL" };
			int wanted = at >= 8 || changed.at[at] == value ? 0 : -EPROTO;

			if (at == 4 && value <= 3)
				wanted = value;
			changed.at[at] = value;
			ASSERT_EQ(wanted, decode(&changed, true));
		}
	}

	b.size = 24;
	for (int lane = 1; lane < 256; lane++) {
		for (int extra = 0; extra < 256; extra++) {
			b.at[4] = lane;
			b.at[5] = extra;
			ASSERT_EQ(extra <= 13 && lane <= 3 + extra ? lane : -EPROTO, decode(&b, true));
		}
	}
}

TEST(the_highest_common_version_is_spoken)
{
	for (int min = 0; min <= OCM_WIRE_VERSION_MAX + 2; min++) {
		for (int max = min; max <= OCM_WIRE_VERSION_MAX + 2; max++) {
			struct ocm_wire_greeting greeting = {
				.version_min = htole16(min),
				.version_max = htole16(max),
			};
			int wanted = -EPROTONOSUPPORT;

			for (int v = OCM_WIRE_VERSION_MIN; v <= OCM_WIRE_VERSION_MAX; v++)
				if (v >= min && v <= max)
					wanted = v;
			ASSERT_EQ(wanted, ocm_wire_version(&greeting));
		}
	}
}

static bool label_allowed(const struct bytes *b, size_t at)
{
	return get(b, at, 8) <= 1ULL << 46 && get(b, at + 34, 2) <= 0777 && get(b, at + 36, 2) <= 3 &&
	       get(b, at + 38, 2) <= 3 && !b->at[at + 295] && !b->at[at + 423];
}

static bool catalog_allowed(const struct bytes *b, uint64_t last_status)
{
	return get(b, 16, 2) - 1 < 4 && get(b, 18, 2) <= last_status && get(b, 20, 2) <= 31 &&
	       get(b, 22, 2) <= 16 && get(b, 56, 8) <= 1ULL << 42 && get(b, 72, 8) <= 1ULL << 42 &&
	       !get(b, 84, 4) && label_allowed(b, 88);
}

static bool part_allowed(const struct bytes *b, uint64_t last_status)
{
	uint64_t op = get(b, 16, 2), count = get(b, 124, 4);

	if (op < FIND || op > COMMIT || get(b, 18, 2) > last_status || get(b, 20, 4) > 0x1fff ||
	    b->at[67] || b->at[68] & 7)
		return false;
	if (op > FREEZE)
		return count <= 128;
	return !count && label_allowed(b, 128);
}

/* The protocol's rules a second time, over bytes. */
static bool allowed(const struct bytes *b)
{
	uint64_t type = get(b, 4, 2), length = get(b, 24, 4), keys = get(b, 62, 2);

	if (memcmp(b->at, "ONCL", 4) != 0 || get(b, 6, 2) != b->size || type < HELLO || type > LAST)
		return false;
	if (type == FREE)
		return b->size >= 24 && b->size <= 528 && b->size % 8 == 0;
	if (type == ASK || type == ANSWER)
		return b->size >= 16 && b->size <= 912;
	if (b->size != least_size[type] + (type == REPLY ? 4 * keys : 0))
		return false;

	switch (type) {
	case HELLO:
	case CHALLENGE:
		return get(b, 16, 2) <= get(b, 18, 2) && get(b, 20, 2) && !b->at[22] &&
		       __builtin_popcount(b->at[23]) == 1;
	case WELCOME:
		return get(b, 56, 4) <= 1;
	case PING:
		return get(b, 16, 8) <= 1;
	case ALLOC:
		return length && length % 4096 == 0 && get(b, 24, 8) <= 64 * MiB;
	case REPLY:
		if (!keys)
			return get(b, 56, 8) <= 4;
		return !get(b, 56, 4) && keys <= 128 && get(b, 60, 2) >= 19 && get(b, 60, 2) <= 26;
	case PART:
		return part_allowed(b, 0);
	case PART_ANSWER:
		return part_allowed(b, 8);
	case CATALOG:
		return catalog_allowed(b, 0);
	case CATALOG_ANSWER:
		return catalog_allowed(b, 8);
	case PATCH:
		return b->at[23] >> 7 && length % 4096 == 0 && get(b, 28, 4) % 4096 == 0 &&
		       get(b, 28, 4) - 1 < 65536 && get(b, 32, 8) <= 3;
	default:
		return true;
	}
}

static void mutate(struct bytes *b, uint64_t *rng)
{
	size_t width = 1 << random_below(rng, 4);
	size_t offset = random_below(rng, 176 / width) * width;

	switch (random_below(rng, 6)) {
	case 0:
		b->at[random_below(rng, 176)] ^= 1 << random_below(rng, 8);
		break;
	case 1:
		put(b, offset, width, random_next(rng));
		break;
	case 2:
		put(b, offset, width, (1ULL << random_below(rng, 8 * width)) - random_below(rng, 2));
		break;
	case 3:
		put(b, offset, width, random_below(rng, 32));
		break;
	case 4:
		resize(b, (b->size + ROOM - 8 + random_below(rng, 17)) % ROOM);
		break;
	default:
		put(b, 4, 2, random_below(rng, LAST + 3));
		break;
	}
}

TEST(fuzz)
{
	size_t taken[LAST + 1] = {}, refused = 0;
	uint64_t rng = test_seed();

	for (int round = 0; round < FUZZ_ROUNDS; round++) {
		int type = HELLO + random_below(&rng, LAST), result;
		struct bytes b = good(type, type == FREE ? random_below(&rng, 70) :
				      type == REPLY ? random_below(&rng, 3) * random_below(&rng, 70) :
				      random_below(&rng, 2));

		for (int n = 1 + random_below(&rng, 3); n; n--)
			mutate(&b, &rng);
		result = decode(&b, false);
		ASSERT_EQ(allowed(&b) ? (int)get(&b, 4, 2) : -EPROTO, result)
			TH_LOG("round %d", round);
		if (result < 0)
			refused++;
		else
			taken[result]++;
	}

	/* A fuzzer that never gets past the header proves little. */
	ASSERT_GT(refused, FUZZ_ROUNDS / 10);
	for (int type = HELLO; type <= LAST; type++)
		ASSERT_GT(taken[type], FUZZ_ROUNDS / 200);
}

TEST_HARNESS_MAIN
