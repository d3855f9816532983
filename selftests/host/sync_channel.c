// SPDX-License-Identifier: GPL-2.0-only
/* The channel over a mock device, with deaths and failures at every step. */
#include <kselftest_harness.h>

#include "device_mock.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 120

#define MOST_ENDS	3
#define MESSAGES	200	/* from each sender */
#define BATCH		5
#define LONGEST		100

static struct ocm_channel_shape shape;
static int region;

/* Outside the region, so it tells the truth. */
static struct {
	unsigned int confirmed[MOST_ENDS];
	unsigned char arrivals[MOST_ENDS][MESSAGES];
	unsigned int deaths_heard;	/* by receiver 0 */
} *witness;

static struct ocm_channel *new_end(enum ocm_end end)
{
	struct ocm_channel *channel = ocm_channel_open(region, AT_OBJECT, &shape, end);

	must(channel);
	return channel;
}

static size_t compose(unsigned char *buf, int sender, int number)
{
	size_t length = 2 + (number * 37 + sender) % (LONGEST - 1);

	buf[0] = sender;
	buf[1] = number;
	for (size_t i = 2; i < length; i++)
		buf[i] = i * 7 + number * 3 + sender;
	return length;
}

/* After a failure of the mock's, the caller dies too. */
static void expect_only(int err)
{
	if (errno == ECONNRESET || errno == EIO || errno == ENOTCONN)
		raise(SIGKILL);
	must(errno == err || errno == ETIMEDOUT);
}

static void send_all(int self, uint64_t seed, unsigned int odds)
{
	struct ocm_channel *channel = new_end(OCM_SENDER);
	unsigned char bufs[BATCH][LONGEST];
	struct ocm_message messages[BATCH];

	mock_peril(seed, odds);
	for (unsigned int *sent = &witness->confirmed[self]; *sent < MESSAGES;) {
		unsigned int count = 0, wanted = 1 + random_below(&seed, BATCH);
		int moved;

		for (; count < wanted && *sent + count < MESSAGES; count++)
			messages[count] = (struct ocm_message){
				bufs[count], compose(bufs[count], self, *sent + count), 0
			};
		moved = ocm_channel_send_many(channel, messages, count, wanted % 2 ? -1 : 0);
		if (moved < 0)
			expect_only(EOWNERDEAD);
		else
			*sent += moved;
	}
	mock_peril(0, 0);
	must(!ocm_channel_close(channel));
}

static void receive_all(int self, uint64_t seed, unsigned int odds)
{
	struct ocm_channel *channel = new_end(OCM_RECEIVER);
	unsigned char bufs[BATCH][LONGEST], wanted[LONGEST];
	struct ocm_message messages[BATCH];
	int next[MOST_ENDS] = {};

	for (int i = 0; i < BATCH; i++)
		messages[i] = (struct ocm_message){ bufs[i], 0, LONGEST };
	mock_peril(seed, odds);
	for (;;) {
		unsigned int count = 1 + random_below(&seed, BATCH);
		int moved = ocm_channel_receive_many(channel, messages, count, count % 2 ? -1 : 0);

		if (moved < 0 && errno == EPIPE)
			return;
		if (moved < 0)
			expect_only(EOWNERDEAD);
		if (moved < 0 && errno == EOWNERDEAD && !self)
			witness->deaths_heard++;
		for (int i = 0; i < moved; i++) {
			int sender = bufs[i][0], number = bufs[i][1];

			must(sender < MOST_ENDS && number >= next[sender] && number < MESSAGES);
			must(messages[i].length == compose(wanted, sender, number));
			must(!memcmp(bufs[i], wanted, messages[i].length));
			next[sender] = number + 1;
			__atomic_add_fetch(&witness->arrivals[sender][number], 1, __ATOMIC_SEQ_CST);
		}
	}
}

static unsigned int count_killed(const pid_t *pids, unsigned int count)
{
	unsigned int killed = 0;

	for (unsigned int i = 0; i < count; i++) {
		int status = wait_child(pids[i]);

		must(!status || status == KILLED);
		killed += status == KILLED;
	}
	return killed;
}

/* Receiver 0 is never in peril. Returns how many died. */
static unsigned int trial(uint64_t *seed, unsigned int sender_odds, unsigned int receiver_odds)
{
	unsigned int dead_senders, dead_receivers, missing = 0;
	pid_t senders[MOST_ENDS] = {}, receivers[MOST_ENDS] = {};

	region = mock_region();
	witness = shared_memory(sizeof(*witness));
	for (unsigned int i = 0; i < MOST_ENDS; i++) {
		uint64_t own = random_next(seed);

		if (i < shape.senders)
			senders[i] = spawn(send_all(i, own, sender_odds));
		if (i < shape.receivers)
			receivers[i] = spawn(receive_all(i, ~own, i ? receiver_odds : 0));
	}
	dead_senders = count_killed(senders, shape.senders);
	dead_receivers = count_killed(receivers, shape.receivers);

	must(witness->deaths_heard == dead_senders);
	for (unsigned int i = 0; i < shape.senders; i++) {
		for (unsigned int number = 0; number < MESSAGES; number++) {
			must(witness->arrivals[i][number] <= (number < witness->confirmed[i] + BATCH));
			missing += number < witness->confirmed[i] && !witness->arrivals[i][number];
		}
	}
	/* A receiver can die with one batch in hand. */
	must(missing <= dead_receivers * BATCH);
	return dead_senders + dead_receivers;
}

TEST(every_message_arrives_once_in_order_whoever_dies)
{
	static const uint32_t slots[] = { 1, 3, 16 };
	uint64_t seed = test_seed();
	unsigned int deaths = 0;

	for (unsigned int i = 0; i < 48; i++) {
		shape = (struct ocm_channel_shape){
			slots[i % 3], LONGEST, i & 1 ? MOST_ENDS : 1, i & 2 ? MOST_ENDS : 1
		};
		deaths += trial(&seed, i < 12 ? 0 : 600, i >= 12 && (i & 4) ? 600 : 0);
		ASSERT_TRUE(i >= 12 || !deaths);
	}
	EXPECT_LT(20, deaths);
}

TEST(it_is_bounded_and_ends_in_good_order)
{
	struct ocm_channel *sender, *receiver;
	char buf[8] = "";

	region = mock_region();
	shape = (struct ocm_channel_shape){ .slots = 2, .message_size = 5 };
	receiver = new_end(OCM_RECEIVER);
	EXPECT_EQ(ETIMEDOUT, errno_of(ocm_channel_receive(receiver, buf, 8, 30)));
	sender = new_end(OCM_SENDER);
	EXPECT_EQ(EMSGSIZE, errno_of(ocm_channel_send(sender, "longer", 6, 0)));
	EXPECT_EQ(EFAULT, errno_of(ocm_channel_send(sender, NULL, 5, 0)));
	EXPECT_EQ(EBADF, errno_of(ocm_channel_send(receiver, "hello", 5, 0)));
	EXPECT_EQ(0, ocm_channel_send(sender, "hello", 5, 0));
	EXPECT_EQ(0, ocm_channel_send(sender, NULL, 0, 0));
	EXPECT_EQ(ETIMEDOUT, errno_of(ocm_channel_send(sender, "full", 4, 30)));
	EXPECT_EQ(0, ocm_channel_close(sender));

	EXPECT_EQ(EMSGSIZE, errno_of(ocm_channel_receive(receiver, buf, 4, 0)));
	EXPECT_EQ(EFAULT, errno_of(ocm_channel_receive(receiver, NULL, 8, 0)));
	EXPECT_EQ(5, ocm_channel_receive(receiver, buf, 8, 0));
	EXPECT_STREQ("hello", buf);
	EXPECT_EQ(0, ocm_channel_receive(receiver, NULL, 0, 0));
	EXPECT_EQ(EPIPE, errno_of(ocm_channel_receive(receiver, buf, 8, -1)));
	EXPECT_EQ(0, ocm_channel_close(receiver));
}

TEST(a_sender_does_not_wait_for_a_dead_receiver)
{
	struct ocm_channel *sender;

	region = mock_region();
	shape = (struct ocm_channel_shape){ .slots = 1, .message_size = 1 };
	sender = new_end(OCM_SENDER);
	ASSERT_EQ(0, wait_child(spawn(new_end(OCM_RECEIVER))));
	EXPECT_EQ(0, ocm_channel_send(sender, "a", 1, -1));
	EXPECT_EQ(EOWNERDEAD, errno_of(ocm_channel_send(sender, "b", 1, -1)));
	EXPECT_EQ(EPIPE, errno_of(ocm_channel_send(sender, "b", 1, -1)));
	ocm_channel_close(sender);
}

static int open_error(uint32_t slots, uint32_t size, uint32_t senders, enum ocm_end end)
{
	struct ocm_channel *channel =
		ocm_channel_open(region, 0, &(struct ocm_channel_shape){ slots, size, senders, 0 }, end);

	return channel ? ocm_channel_close(channel) : errno;
}

TEST(bad_shapes_are_refused)
{
	region = mock_region();
	EXPECT_EQ(EINVAL, open_error(0, 8, 1, OCM_SENDER));
	EXPECT_EQ(EINVAL, open_error(8, 0, 1, OCM_SENDER));
	EXPECT_EQ(EINVAL, open_error(8, 8, 1, 0));
	EXPECT_EQ(E2BIG, open_error(OCM_SLOTS_MAX + 1, 8, 1, OCM_SENDER));
	EXPECT_EQ(E2BIG, open_error(8, OCM_MESSAGE_MAX + 1, 1, OCM_SENDER));
	EXPECT_EQ(E2BIG, open_error(8, 8, OCM_PARTIES_MAX + 1, OCM_SENDER));
	EXPECT_EQ(ERANGE, open_error(OCM_SLOTS_MAX, OCM_MESSAGE_MAX, 1, OCM_SENDER));
	EXPECT_EQ(0, open_error(8, 8, 0, OCM_SENDER));
	EXPECT_EQ(EUSERS, open_error(8, 8, 1, OCM_SENDER));
	EXPECT_EQ(EINVAL, open_error(9, 8, 1, OCM_RECEIVER));
	EXPECT_EQ(EINVAL, open_error(8, 9, 1, OCM_RECEIVER));
	EXPECT_EQ(EINVAL, open_error(8, 8, 2, OCM_RECEIVER));
	EXPECT_EQ(0, open_error(8, 8, 1, OCM_RECEIVER));
}

TEST_HARNESS_MAIN
