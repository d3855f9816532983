// SPDX-License-Identifier: GPL-2.0-only
/*
 * Version 1 of the wire protocol, byte for byte. See compat.h.
 *
 * Bytes are in hexadecimal, in the order in which they are sent. "@N" stands for
 * zeros up to the decimal offset N. No two fields of a message hold the same
 * value, so that none can take another's place unnoticed.
 */
#include <endian.h>

#include "../../kmod/cluster/wire/survey.h"
#include "../../kmod/cluster/wire/wire.h"
#include "../lib/util.h"
#include "compat.h"

#define TAG		0x0807060504030201
#define HEADER(type, length) "4f4e434c " type " " length " 0102030405060708 "

#define GREETING_BYTES	"0100 0302 a848 0010 1112131415161718 "				\
			"6e6f6e63 652d3031 32333435 36373839 61626364 65666768 696a6b6c 6d6e6f70 "
#define ACCOUNT_BYTES	"6163636f 756e742d 30313233 34353637 "
#define OFFER_BYTES	"2122232425262728 3132333435363738 4142434445464748 5152535455565758 "	\
			"6162636465666768 "
#define MAC_BYTES	"6d61632d 30313233 34353637 38396162 63646566 6768696a 6b6c6d6e 6f707172 "
#define MAC_TEXT	"mac-0123456789abcdefghijklmnopqr"

/* Of a PART, from its flags to its last member. */
#define PART_BYTES	"05100000 75756964 2d303132 33343536 37383961 "			\
			"1112131415161718 2122232425262728 3132333435363738 "		\
			"41424300 48494a4b 51525354 55565758 "				\
			"6162636465666768 7172737475767778 "				\
			"81828384 85868788 91929394 95969798 a1a2a3a4 a5a6a7a8 b1b2b3b4 "
#define LABEL_BYTES	"00000000 c1c2c3c4c5060000 00000000 00000000 0000ffff c0000201 "	\
			"d1d2d3d4 d5d6d7d8 a948 a001 0200 0100 6e616d65 @424 6a6f62 @640"
#define LIST_BYTES	"80000000 e1e2e3e4 e5e6e7e8 @636 f1f2f3f4"

struct bytes {
	size_t size;
	_Alignas(8) uint8_t at[1024];
};

static struct bytes parse(const char *text)
{
	struct bytes bytes = {};
	char *end;

	while (*(text += strspn(text, " "))) {
		if (*text == '@') {
			size_t offset = strtoul(text + 1, &end, 10);

			must(offset >= bytes.size);
			bytes.size = offset;
			text = end;
		} else {
			const char digits[] = { text[0], text[1], 0 };

			bytes.at[bytes.size++] = strtoul(digits, &end, 16);
			must(end == digits + 2);
			text += 2;
		}
	}
	return bytes;
}

static void expect_bytes(struct __test_metadata *_metadata, const void *made, size_t size,
			 const char *text)
{
	struct bytes wanted = parse(text);
	size_t same = 0;

	while (same < size && ((const uint8_t *)made)[same] == wanted.at[same])
		same++;
	EXPECT_TRUE(size == wanted.size && same == size)
		TH_LOG("%zu bytes, which differ from byte %zu on from %s", size, same, text);
}

/* @msg, given a header, must be those bytes, and the decoder must take them for a @type. */
static void expect_message(struct __test_metadata *_metadata, enum ocm_wire_type type,
			   unsigned int count, struct ocm_wire_msg *msg, const char *text)
{
	struct bytes received = parse(text);

	ocm_wire_init(msg, type, count);
	msg->header.tag = htole64(TAG);
	expect_bytes(_metadata, msg, le16toh(msg->header.length), text);
	EXPECT_EQ((int)type, ocm_wire_check((const void *)received.at, received.size))
		TH_LOG("%s", text);
}

/* The last arguments initialise a struct ocm_wire_msg. */
#define EXPECT_MESSAGE(type, count, text, ...) \
	expect_message(_metadata, type, count, &(struct ocm_wire_msg){ __VA_ARGS__ }, text)

static struct ocm_wire_greeting greeting(void)
{
	return (struct ocm_wire_greeting){
		.version_min = htole16(1),
		.version_max = htole16(0x0203),
		.port = htole16(18600),
		.mtu = htole16(4096),
		.features = htole64(0x1817161514131211),
		.nonce = "nonce-0123456789abcdefghijklmnop",
	};
}

static struct ocm_wire_hello hello(void)
{
	return (struct ocm_wire_hello){ .greeting = greeting(), .account = "account-01234567" };
}

static struct ocm_wire_offer offer(void)
{
	return (struct ocm_wire_offer){
		.lend = htole64(0x2827262524232221),
		.free = htole64(0x3837363534333231),
		.allowance = htole64(0x4847464544434241),
		.excess = htole64(0x5857565554535251),
		.notices = htole64(0x6867666564636261),
	};
}

static struct ocm_wire_part part(enum ocm_part_op op, enum ocm_part_status status)
{
	struct ocm_wire_part body = {
		.op = htole16(op),
		.status = htole16(status),
		.flags = htole32(OCM_PART_FROZEN | OCM_PART_DRAFT | OCM_PART_STUCK),
		.uuid = "uuid-0123456789a",
		.handle = htole64(0x1817161514131211),
		.value = htole64(0x2827262524232221),
		.extra = htole64(0x3837363534333231),
		.index = htole32(0x434241),
		.offset = htole32(0x4b4a4948),
		.uid = htole32(0x54535251),
		.gid = htole32(0x58575655),
		.epoch = htole64(0x6867666564636261),
		.floor = htole64(0x7877767574737271),
		.nr_parts = htole32(0x84838281),
		.place = htole32(0x88878685),
		.nr_lost = htole32(0x94939291),
		.nr_held = htole32(0x98979695),
		.nr_users = htole32(0xa4a3a2a1),
		.nr_active = htole32(0xa8a7a6a5),
		.last_member = htole32(0xb4b3b2b1),
		.list = {},
	};

	if (ocm_part_has_label(op)) {
		body.label = (struct ocm_wire_label){
			.size = htole64(0x06c5c4c3c2c1),
			.creator = { [10] = 0xff, 0xff, 192, 0, 2, 1 },
			.uid = htole32(0xd4d3d2d1),
			.gid = htole32(0xd8d7d6d5),
			.port = htole16(18601),
			.mode = htole16(0640),
			.copies = htole16(2),
			.flags = htole16(OCM_WIRE_PERSISTENT),
			.name = "name",
			.job = "job",
		};
	} else {
		body.count = htole32(128);
		body.list[0] = htole32(0xe4e3e2e1);
		body.list[1] = htole32(0xe8e7e6e5);
		body.list[127] = htole32(0xf4f3f2f1);
	}
	return body;
}

TEST(connect_request)
{
	const char *text = "4f4e434c 05 02 0000 746f6b65 6e2d3031 32333435 36373839";
	const struct ocm_wire_connect request = {
		.magic = htole32(OCM_WIRE_MAGIC),
		.lane = 5,
		.extra_lanes = 2,
		.token = "token-0123456789",
	};
	struct bytes received = parse(text);

	expect_bytes(_metadata, &request, sizeof(request), text);
	EXPECT_EQ(5, ocm_wire_check_connect((const void *)received.at, received.size));
}

TEST(handshake)
{
	EXPECT_MESSAGE(OCM_WIRE_HELLO, 0, HEADER("0100", "5000") GREETING_BYTES ACCOUNT_BYTES,
		       .hello = hello());
	EXPECT_MESSAGE(OCM_WIRE_CHALLENGE, 0, HEADER("0200", "4000") GREETING_BYTES,
		       .challenge = greeting());
	EXPECT_MESSAGE(OCM_WIRE_PROOF, 0, HEADER("0300", "5000") MAC_BYTES "6f6c64 @80",
		       .proof.mac = { MAC_TEXT, "old" });
	EXPECT_MESSAGE(OCM_WIRE_WELCOME, 0,
		       HEADER("0400", "6000") OFFER_BYTES "01000000 00000000 " MAC_BYTES,
		       .welcome = { .offer = offer(), .flags = htole32(OCM_WIRE_RESUMED),
				    .mac = MAC_TEXT });
	EXPECT_MESSAGE(OCM_WIRE_REFUSED, 0, HEADER("0500", "1000"));
}

/* The release speaks only version 1, and sets no feature bit. */
TEST(the_greeting_of_the_release_is_answered_in_version_1)
{
	struct bytes received = parse(HEADER("0100", "5000") "0100 0100 a848 0004 @80");
	const struct ocm_wire_msg *msg = (const void *)received.at;

	ASSERT_EQ(OCM_WIRE_HELLO, ocm_wire_check(msg, received.size));
	EXPECT_EQ(1, ocm_wire_version(&msg->hello.greeting));
}

TEST(mac_input)
{
	static const struct released numbers[] = {
		VALUE(OCM_WIRE_FOR_PROOF, 0x01),
		VALUE(OCM_WIRE_FOR_WELCOME, 0x02),
		VALUE(OCM_WIRE_FOR_LANE, 0x10),
		/* What comes before it is signed. */
		FIELD(ocm_wire_welcome, mac, 48, 32),
	};
	const struct ocm_wire_transcript transcript = {
		.hello = hello(),
		.challenge = { .port = htole16(18601) },
		.borrower = { [10] = 0xff, 0xff, 192, 0, 2, 1 },
		.donor = { 0x20, 0x01, 0x0d, 0xb8, [15] = 2 },
	};

	EXPECT_RELEASED(numbers);
	expect_bytes(_metadata, &transcript, sizeof(transcript),
		     GREETING_BYTES ACCOUNT_BYTES "@68 a948 @122 ffff c0000201 20010db8 @143 02");
}

TEST(requests)
{
	const __le64 id = htole64(0x1817161514131211), other = htole64(0x2827262524232221);

	EXPECT_MESSAGE(OCM_WIRE_PING, 0, HEADER("0600", "1800") "01000000 00000000",
		       .ping.flags = htole32(OCM_WIRE_STUCK));
	EXPECT_MESSAGE(OCM_WIRE_ALLOC, 0, HEADER("0700", "2000") "1112131415161718 00102103 00000000",
		       .alloc = { .id = id, .length = htole32(0x3211000) });
	EXPECT_MESSAGE(OCM_WIRE_GRANT, 0, HEADER("0800", "1800") "1112131415161718", .grant.id = id);
	EXPECT_MESSAGE(OCM_WIRE_FREE, 2, HEADER("0900", "2000") "1112131415161718 2122232425262728",
		       .free.id = { id, other });
	EXPECT_MESSAGE(OCM_WIRE_BYE, 0, HEADER("0a00", "1000"));
	EXPECT_MESSAGE(OCM_WIRE_CLONE, 0, HEADER("0c00", "2000") "1112131415161718 2122232425262728",
		       .clone = { .id = id, .source = other });
	EXPECT_MESSAGE(OCM_WIRE_ASK, 3, HEADER("0d00", "1300") "616263", .text.byte = "abc");
	EXPECT_MESSAGE(OCM_WIRE_STAGE, 0, HEADER("1100", "1000"));
	EXPECT_MESSAGE(OCM_WIRE_PATCH, 0,
		       HEADER("1200", "2800") "1112131415161798 00102103 00000100 03000000 00000000",
		       .patch = { .id = htole64(OCM_WIRE_VIEW) | id, .offset = htole32(0x3211000),
				  .length = htole32(65536), .slot = htole32(3) });
}

TEST(replies)
{
	EXPECT_MESSAGE(OCM_WIRE_REPLY, 2,
		       HEADER("0b00", "4800") OFFER_BYTES "00000000 1700 0200 71727374 75767778",
		       .reply = { .offer = offer(), .key_shift = htole16(23), .nr_keys = htole16(2),
				  .key = { htole32(0x74737271), htole32(0x78777675) } });
	EXPECT_MESSAGE(OCM_WIRE_REPLY, 0, HEADER("0b00", "4000") OFFER_BYTES "02000000 0000 0000",
		       .reply = { .offer = offer(), .status = htole32(OCM_WIRE_OVER_CAP) });
	EXPECT_MESSAGE(OCM_WIRE_ANSWER, 2, HEADER("0e00", "1200") "6465", .text.byte = "de");
}

#define EXPECT_PART(op, number, rest) do {						\
	EXPECT_MESSAGE(OCM_WIRE_PART, 0,						\
		       HEADER("0f00", "8002") number " 0000 " PART_BYTES rest,		\
		       .part = part(op, OCM_PART_OK));					\
	EXPECT_MESSAGE(OCM_WIRE_PART_ANSWER, 0,						\
		       HEADER("1000", "8002") number " 0800 " PART_BYTES rest,		\
		       .part = part(op, OCM_PART_INVALID));				\
} while (0)

TEST(part_operations)
{
	EXPECT_PART(OCM_PART_FIND, "0100", LABEL_BYTES);
	EXPECT_PART(OCM_PART_PEEK, "0200", LABEL_BYTES);
	EXPECT_PART(OCM_PART_NEXT, "0300", LABEL_BYTES);
	EXPECT_PART(OCM_PART_MARK, "0400", LABEL_BYTES);
	EXPECT_PART(OCM_PART_FREEZE, "0500", LABEL_BYTES);
	EXPECT_PART(OCM_PART_MAP, "0600", LIST_BYTES);
	EXPECT_PART(OCM_PART_FORGET, "0700", LIST_BYTES);
	EXPECT_PART(OCM_PART_JOIN, "0800", LIST_BYTES);
	EXPECT_PART(OCM_PART_PAUSE, "0900", LIST_BYTES);
	EXPECT_PART(OCM_PART_CHECK, "0a00", LIST_BYTES);
	EXPECT_PART(OCM_PART_ENROL, "0b00", LIST_BYTES);
	EXPECT_PART(OCM_PART_ADD, "0c00", LIST_BYTES);
	EXPECT_PART(OCM_PART_REMOVE, "0d00", LIST_BYTES);
	EXPECT_PART(OCM_PART_MEMBERS, "0e00", LIST_BYTES);
	EXPECT_PART(OCM_PART_FETCH_ADD, "0f00", LIST_BYTES);
	EXPECT_PART(OCM_PART_COMPARE_SWAP, "1000", LIST_BYTES);
	EXPECT_PART(OCM_PART_STAMP, "1100", LIST_BYTES);
	EXPECT_PART(OCM_PART_ADOPT, "1200", LIST_BYTES);
	EXPECT_PART(OCM_PART_DROP, "1300", LIST_BYTES);
	EXPECT_PART(OCM_PART_COMMIT, "1400", LIST_BYTES);
}

TEST(statuses_and_flags)
{
	static const struct released numbers[] = {
		VALUE(OCM_WIRE_OK, 0),
		VALUE(OCM_WIRE_NO_MEMORY, 1),
		VALUE(OCM_WIRE_OVER_CAP, 2),
		VALUE(OCM_WIRE_NO_EXTENT, 3),
		VALUE(OCM_WIRE_EXISTS, 4),

		VALUE(OCM_PART_OK, 0),
		VALUE(OCM_PART_UNKNOWN, 1),
		VALUE(OCM_PART_AGAIN, 2),
		VALUE(OCM_PART_TAKEN, 3),
		VALUE(OCM_PART_DENIED, 4),
		VALUE(OCM_PART_HAS_WRITER, 5),
		VALUE(OCM_PART_TOO_MANY, 6),
		VALUE(OCM_PART_NO_MEMORY, 7),
		VALUE(OCM_PART_INVALID, 8),

		VALUE(OCM_PART_FROZEN, 0x1),
		VALUE(OCM_PART_NEW, 0x2),
		VALUE(OCM_PART_DRAFT, 0x4),
		VALUE(OCM_PART_UNLINKED, 0x8),
		VALUE(OCM_PART_WITNESS, 0x10),
		VALUE(OCM_PART_NIC_ATOMICS, 0x20),
		VALUE(OCM_PART_WRITE, 0x40),
		VALUE(OCM_PART_OVERRIDE, 0x80),
		VALUE(OCM_PART_STALE, 0x100),
		VALUE(OCM_PART_PUBLISH, 0x200),
		VALUE(OCM_PART_EXISTING, 0x400),
		VALUE(OCM_PART_KEEPER, 0x800),
		VALUE(OCM_PART_STUCK, 0x1000),
		VALUE(OCM_PART_FLAGS & 0x1fff, 0x1fff),

		VALUE(OCM_WIRE_PERSISTENT, 1),
		VALUE(OCM_WIRE_DRAFTED, 2),
	};

	EXPECT_RELEASED(numbers);
}

/* A peer ends the link over what exceeds these, and may itself go up to them. */
TEST(limits)
{
	static const struct released numbers[] = {
		VALUE(OCM_WIRE_MSG_SIZE, 1024),
		VALUE(OCM_WIRE_REQUESTS, 8),
		VALUE(OCM_WIRE_LANES, 3),
		VALUE(OCM_WIRE_MAX_LANES, 10),
		VALUE(OCM_WIRE_BLOCK, 4096),
		VALUE(OCM_WIRE_EXTENT_SHIFT, 26),
		VALUE(OCM_WIRE_KEY_SHIFT, 19),
		VALUE(OCM_WIRE_MAX_KEYS, 128),
		VALUE(OCM_WIRE_MAX_FREE, 64),
		VALUE(OCM_WIRE_MAX_TEXT, 896),
		VALUE(OCM_WIRE_MAX_PATCH, 65536),
		VALUE(OCM_WIRE_STAGE_SLOTS, 4),
		VALUE(OCM_WIRE_SLOT_SIZE, 73728),
		VALUE(OCM_WIRE_LIST, 128),
		VALUE(OCM_WIRE_MAX_COPIES, 3),
		VALUE(OCM_WIRE_MAX_SIZE, 0x400000000000),
		FIELD(ocm_wire_label, name, 40, 256),
		FIELD(ocm_wire_label, job, 296, 128),
	};

	EXPECT_RELEASED(numbers);
}

TEST(the_id_of_a_shared_extent)
{
	EXPECT_EQ(0x8000000000000000, OCM_WIRE_VIEW);
	EXPECT_EQ(0x0123456789, ocm_wire_view_handle(0x8123456789abcdef));
	EXPECT_EQ(0xabcdef, ocm_wire_view_index(0x8123456789abcdef));
}

/* The text of an ASK. compat_uapi.c has the numbers of the other topics, and of the fields. */
TEST(survey_question)
{
	const char *text = "80 01 0000 11121314 2122232425262728 3132333435363738 6a6f62 @152";
	const struct ocm_survey_question question = {
		.topic = OCM_SURVEY_RELEASE,
		.flags = OCM_SURVEY_ADMIN,
		.uid = htole32(0x14131211),
		.cursor = { .major = htole64(0x2827262524232221), .minor = htole64(0x3837363534333231) },
		.job = "job",
	};
	struct bytes received = parse(text);

	expect_bytes(_metadata, &question, sizeof(question), text);
	EXPECT_EQ(0, ocm_survey_check_question((const void *)received.at, received.size));
}

/* The text of an ANSWER. */
TEST(survey_page)
{
	static const struct released numbers[] = {
		VALUE(OCM_SURVEY_LAST, 0),
		VALUE(OCM_SURVEY_MORE, 1),
		VALUE(OCM_SURVEY_UNKNOWN, 2),
		VALUE(OCM_SURVEY_SIZE, 896),
	};
	const char *text = "2122232425262728 3132333435363738 01 @24 "
			   "26 02 ac02  04 02 6e31  00  42 04 00 8001 07  00";
	const __u64 buckets[OCM_HISTOGRAM_BUCKETS] = { 0, 128, 7 };
	struct ocm_survey_page page = {
		.cursor = { .major = htole64(0x2827262524232221), .minor = htole64(0x3837363534333231) },
		.status = OCM_SURVEY_MORE,
	};
	struct ocm_survey_writer writer = { .page = &page };
	struct bytes received = parse(text);

	EXPECT_RELEASED(numbers);
	ocm_survey_put(&writer, OCM_A_PID, 300);
	ocm_survey_put_text(&writer, OCM_A_NAME, "n1");
	ASSERT_TRUE(ocm_survey_end(&writer));
	ocm_survey_put_histogram(&writer, OCM_A_FAULT_TIMES, buckets);
	ASSERT_TRUE(ocm_survey_end(&writer));
	expect_bytes(_metadata, &page, OCM_SURVEY_HEADER + writer.used, text);
	EXPECT_EQ(0, ocm_survey_check_page((const void *)received.at, received.size,
					   &(struct ocm_survey_question){}));
}

/* A field does not say what type it has: the reader knows that by its number. */
TEST(survey_field_types)
{
	static const struct {
		enum ocm_survey_type type;
		uint8_t numbers[24];
	} rows[] = {
		{ OCM_SURVEY_TEXT, { 4, 54, 56 } },
		{ OCM_SURVEY_HISTOGRAM, { 66 } },
		{ OCM_SURVEY_U32, { 14, 28, 29, 37, 38, 40, 55, 57, 58, 67, 68, 69, 71 } },
		{ OCM_SURVEY_U64, { 10, 23, 24, 27, 31, 32, 35, 36, 39, 41, 42, 45, 59, 60,
				    61, 62, 63, 64, 65, 70, 72 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		for (const uint8_t *number = rows[i].numbers; *number; number++) {
			const struct ocm_survey_page page = { .data = { *number, 1, 'x' } };
			struct ocm_survey_field field;
			unsigned int offset = 24;

			ASSERT_EQ(1, ocm_survey_next(&page, 27, &offset, &field));
			EXPECT_EQ(rows[i].type, field.type)
				TH_LOG("field %u", *number);
		}
	}
}

TEST_HARNESS_MAIN
