// SPDX-License-Identifier: GPL-2.0-only
/*
 * What libocm's mutex, barrier and channel keep in a region, where other nodes
 * read it with the release's library. See compat.h. The mock numbers handles from 1.
 */
#include "compat.h"
#include "device_mock.h"

static int region;

static uint64_t word(uint64_t offset)
{
	uint64_t value;

	must(!ocm_atomic_load(region, AT_OBJECT + offset, &value));
	return value;
}

TEST(mutex)
{
	struct ocm_mutex *mutex;

	region = mock_region();
	mutex = ocm_mutex_open(region, AT_OBJECT, NULL);
	ASSERT_NE(NULL, mutex);
	ASSERT_EQ(0, ocm_mutex_lock(mutex, 0));
	EXPECT_EQ(1, word(0));

	/* Handle 7 is next in line. */
	ASSERT_EQ(1, ocm_compare_swap(region, AT_OBJECT, 1, 0x700000001, NULL));
	ASSERT_EQ(0, ocm_mutex_unlock(mutex));
	EXPECT_EQ(0x700000000, word(0));

	/* A thread has ended while it held the mutex. */
	ASSERT_EQ(1, ocm_compare_swap(region, AT_OBJECT, 0x700000000, 0xffffffff, NULL));
	EXPECT_EQ(EOWNERDEAD, errno_of(ocm_mutex_lock(mutex, 0)));
}

TEST(barrier)
{
	struct ocm_barrier *first, *second;

	region = mock_region();
	first = ocm_barrier_open(region, AT_OBJECT, 2, NULL);
	second = ocm_barrier_open(region, AT_OBJECT, 2, NULL);
	ASSERT_TRUE(first && second);
	ASSERT_EQ(ETIMEDOUT, errno_of(ocm_barrier_wait(first, 0)));
	ASSERT_EQ(0, ocm_barrier_close(second));
	EXPECT_EQ(0x4241525200000002, word(0));
	EXPECT_EQ(1, word(8));
	EXPECT_EQ(2, word(16));
	EXPECT_EQ(1, word(24));

	ASSERT_EQ(-1, ocm_barrier_wait(first, -1));
	EXPECT_EQ(0x8000000000000000, word(8));
}

TEST(channel)
{
	const struct ocm_channel_shape shape = {
		.slots = 4, .message_size = 24, .senders = 2, .receivers = 3
	};
	const uint64_t head[] = { 0xc004020003000017, 2, 1, 0, 0, 1, 0, 0, 2 };
	struct ocm_channel *sender, *receiver;
	uint32_t lengths[2];
	char buf[32];

	region = mock_region();
	sender = ocm_channel_open(region, AT_OBJECT, &shape, OCM_SENDER);
	receiver = ocm_channel_open(region, AT_OBJECT, &shape, OCM_RECEIVER);
	ASSERT_TRUE(sender && receiver);
	ASSERT_EQ(0, ocm_channel_send(sender, "abc", 4, 0));
	ASSERT_EQ(0, ocm_channel_send(sender, "defgh", 6, 0));
	ASSERT_EQ(4, ocm_channel_receive(receiver, buf, sizeof(buf), 0));

	EXPECT_EQ(4192, ocm_channel_size(&shape));
	for (size_t i = 0; i < ARRAY_SIZE(head); i++)
		EXPECT_EQ(head[i], word(8 * i));
	ASSERT_EQ(0, ocm_get(region, AT_OBJECT + 72, lengths, sizeof(lengths), NULL));
	EXPECT_TRUE(lengths[0] == 4 && lengths[1] == 6);
	ASSERT_EQ(0, ocm_get(region, AT_OBJECT + 4096, buf, sizeof(buf), NULL));
	EXPECT_STREQ("abc", buf);
	EXPECT_STREQ("defgh", buf + 24);

	ASSERT_EQ(0, ocm_channel_close(sender));
	EXPECT_EQ(0x100000001, word(40));
}

TEST_HARNESS_MAIN
