// SPDX-License-Identifier: GPL-2.0-only
/* The format of surveys. Bytes are spelt out here, so that a change to it fails a test. */
#include <endian.h>

#include <kselftest_harness.h>

#include "../../kmod/cluster/wire/survey.h"
#include "../lib/util.h"

#define FUZZ_ROUNDS	100000
#define HEADER		24

static const struct ocm_survey_question first;

/* On the heap and with no byte to spare, for the sanitizer. */
static int check_page(const void *bytes, size_t size)
{
	void *copy = malloc(size ?: 1);
	int result = ocm_survey_check_page(memcpy(copy, bytes, size), size, &first);

	free(copy);
	return result;
}

static int check_data(const uint8_t *data, size_t size)
{
	struct ocm_survey_page page = {};

	memcpy(page.data, data, size);
	return check_page(&page, HEADER + size);
}

#define CHECK(...) check_data((const uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

TEST(layout)
{
	static const uint8_t wanted[] = { 38, 2, 0xac, 0x02, 4, 2, 'n', '1', 0 };
	struct ocm_survey_page page = {};
	struct ocm_survey_writer writer = { .page = &page };

	ocm_survey_put(&writer, OCM_A_PID, 300);
	ocm_survey_put_text(&writer, OCM_A_NAME, "n1");
	ocm_survey_put_text(&writer, OCM_A_JOB, "");
	ASSERT_TRUE(ocm_survey_end(&writer));
	ASSERT_EQ(sizeof(wanted), writer.used);
	EXPECT_EQ(0, memcmp((char *)&page + HEADER, wanted, sizeof(wanted)));
}

TEST(numbers_of_every_width_come_back)
{
	for (int bits = 0; bits <= 64; bits++) {
		__u64 number = bits ? UINT64_MAX >> (64 - bits) : 0;
		__u64 sent[OCM_HISTOGRAM_BUCKETS] = {}, got[OCM_HISTOGRAM_BUCKETS];
		struct ocm_survey_page page = {};
		struct ocm_survey_writer writer = { .page = &page };
		struct ocm_survey_field field;
		unsigned int offset = HEADER, size;

		sent[(OCM_HISTOGRAM_BUCKETS - 1) * bits / 64] = number;
		ocm_survey_put(&writer, OCM_A_FAULTS, number);
		ocm_survey_put_histogram(&writer, OCM_A_FAULT_TIMES, sent);
		ASSERT_TRUE(ocm_survey_end(&writer));
		size = HEADER + writer.used;
		ASSERT_EQ(0, check_page(&page, size));
		ASSERT_EQ(1, ocm_survey_next(&page, size, &offset, &field));
		EXPECT_EQ(number, field.number);
		ASSERT_EQ(1, ocm_survey_next(&page, size, &offset, &field));
		ocm_survey_get_histogram(&field, got);
		EXPECT_EQ(0, memcmp(sent, got, sizeof(sent)));
		EXPECT_EQ(0, ocm_survey_next(&page, size, &offset, &field));
		EXPECT_EQ(size, offset);
	}
}

TEST(a_record_that_does_not_fit_leaves_the_page_whole)
{
	struct ocm_survey_page page = {};
	struct ocm_survey_writer writer = { .page = &page };
	char text[2 * OCM_MAX_NAME] = "";
	int count = -1;

	memset(text, 'x', sizeof(text) - 1);
	do {
		ocm_survey_put_text(&writer, OCM_A_NAME, text);
		count++;
	} while (ocm_survey_end(&writer));
	EXPECT_EQ(3, count);
	EXPECT_EQ(3 * (3 + OCM_MAX_NAME + 1), writer.used);
	EXPECT_EQ(0, check_page(&page, HEADER + writer.used));
}

TEST(malformed_records_are_refused)
{
	uint8_t data[400] = { OCM_A_FAULT_TIMES, 0x80 | ((OCM_HISTOGRAM_BUCKETS + 1) & 0x7f),
			      (OCM_HISTOGRAM_BUCKETS + 1) >> 7 };

	EXPECT_EQ(0, CHECK(OCM_A_PID, 1, 7, 0));
	EXPECT_EQ(-EPROTO, CHECK(OCM_A_PID, 1, 7));
	EXPECT_EQ(-EPROTO, CHECK(OCM_A_PID, 3, 7, 0));
	EXPECT_EQ(-EPROTO, CHECK(OCM_A_PID, 0, 0));
	EXPECT_EQ(-EPROTO, CHECK(OCM_A_PID, 2, 7, 7, 0));
	EXPECT_EQ(-EPROTO, CHECK(OCM_A_PID, 1, 0x80, 0));
	EXPECT_EQ(-EPROTO, CHECK(OCM_A_PID, 5, 0x80, 0x80, 0x80, 0x80, 0x10, 0));
	EXPECT_EQ(-EPROTO, CHECK(OCM_A_PID, 1, 7, OCM_A_PID, 1, 7, 0));
	EXPECT_EQ(-EPROTO, CHECK(OCM_A_ID, 10, 255, 255, 255, 255, 255, 255, 255, 255, 255, 2, 0));
	EXPECT_EQ(-EPROTO, CHECK(OCM_A_JOB, 2, 'a', 0, 0));
	EXPECT_EQ(-EPROTO, check_data(data, 3 + OCM_HISTOGRAM_BUCKETS + 2));

	memcpy(data, (uint8_t[]){ OCM_A_JOB, 0x80, 1 }, 3);
	memset(data + 3, 'x', 128);
	EXPECT_EQ(-EPROTO, check_data(data, 3 + 128 + 1));
}

TEST(unknown_fields_are_skipped)
{
	struct ocm_survey_page page = { .data = { 250, 2, 0, 0xff, OCM_A_KEY, 1, 1, 0 } };
	struct ocm_survey_field field;
	unsigned int offset = HEADER;

	ASSERT_EQ(0, check_page(&page, HEADER + 8));
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(1, ocm_survey_next(&page, HEADER + 8, &offset, &field));
		EXPECT_EQ(OCM_SURVEY_SKIPPED, field.type);
	}
}

TEST(a_page_that_promises_more_makes_progress)
{
	struct ocm_survey_page page = { .status = OCM_SURVEY_MORE };

	EXPECT_EQ(-EPROTO, check_page(&page, HEADER + 1));
	page.cursor.minor = htole64(1);
	EXPECT_EQ(0, check_page(&page, HEADER + 1));
	EXPECT_EQ(0, check_page(&page, HEADER));
	EXPECT_EQ(-EPROTO, check_page(&page, HEADER - 1));
	page.status = OCM_SURVEY_STATUSES;
	EXPECT_EQ(-EPROTO, check_page(&page, HEADER + 1));
}

TEST(questions)
{
	struct ocm_survey_question question = { .topic = OCM_SURVEY_RELEASE, .job = "7" };

	EXPECT_EQ(-EPROTO, ocm_survey_check_question(&question, 152));
	question.flags = OCM_SURVEY_ADMIN;
	EXPECT_EQ(0, ocm_survey_check_question(&question, 152));
	EXPECT_EQ(-EPROTO, ocm_survey_check_question(&question, 151));
	question.uid = UINT32_MAX;
	EXPECT_EQ(-EPROTO, ocm_survey_check_question(&question, 152));
	question.uid = 0;
	question.job[0] = 0;
	EXPECT_EQ(-EPROTO, ocm_survey_check_question(&question, 152));
	memset(question.job, 'x', sizeof(question.job));
	EXPECT_EQ(-EPROTO, ocm_survey_check_question(&question, 152));
	EXPECT_EQ(-EPROTO, ocm_survey_check_question(&(struct ocm_survey_question){ .flags = 2 }, 152));
}

/* What passes the check can be read to its end, within its bounds. */
TEST(damaged_pages)
{
	uint64_t seed = test_seed();
	int passed = 0;

	for (int round = 0; round < FUZZ_ROUNDS; round++) {
		__u64 buckets[OCM_HISTOGRAM_BUCKETS] = { 1, random_next(&seed), 3 };
		struct ocm_survey_page page = {};
		struct ocm_survey_writer writer = { .page = &page };
		struct ocm_survey_field field;
		unsigned int offset = HEADER, size;

		for (uint64_t left = 1 + random_below(&seed, 20); left; left--) {
			ocm_survey_put(&writer, OCM_A_ID, random_next(&seed));
			ocm_survey_put_text(&writer, OCM_A_JOB, "1234.server");
			ocm_survey_put_histogram(&writer, OCM_A_FAULT_TIMES, buckets);
			ocm_survey_end(&writer);
		}
		size = HEADER + writer.used - random_below(&seed, 2);
		((uint8_t *)&page)[random_below(&seed, size)] = random_next(&seed);
		if (check_page(&page, size))
			continue;
		for (passed++; offset < size;) {
			int result = ocm_survey_next(&page, size, &offset, &field);

			ASSERT_LE(0, result);
			if (result && field.type == OCM_SURVEY_HISTOGRAM)
				ocm_survey_get_histogram(&field, buckets);
		}
		ASSERT_EQ(size, offset);
	}
	EXPECT_GT(passed, FUZZ_ROUNDS / 10);
	EXPECT_LT(passed, FUZZ_ROUNDS * 9 / 10);
}

TEST_HARNESS_MAIN
