// SPDX-License-Identifier: GPL-2.0-only
/* The mutex, barrier and channel on three nodes. selftests/host has them over a mock. */
#include <oncillasync.h>

#include "../lib/agent.h"
#include "../lib/donors.h"
#include "../lib/harness.h"

#define NAME		"selftest-sync"
#define NODES		3
#define PATIENCE	60000	/* ms */

/* The data shares its page with the mutex and the barrier. */
#define AT_MUTEX	0
#define AT_BARRIER	8
#define AT_DATA		128
#define AT_CHANNEL	(64 * KiB)
#define SIZE		MiB

#define TURNS		40	/* at the mutex, for each node */
#define ROUNDS		20
#define MESSAGES	60	/* from each sender */
#define LONGEST		(70 * KiB + 3)

struct data {
	uint64_t count;
	uint64_t turns[NODES];
	unsigned char marks[2][NODES];
	unsigned char log[NODES * TURNS][50];	/* crosses a page */
};

/* Each agent has its own. */
static struct data *data;
static struct ocm_mutex *mutex;
static struct ocm_barrier *barrier;
static struct ocm_channel *channel;
static int region;

static struct agent others[NODES];	/* by node; the test itself is node 0 */

#define ARGS	const struct agent_args *args __attribute__((unused))

static int64_t attach(ARGS)
{
	struct ocm_attr attr = { .size = sizeof(attr), .flags = OCM_ATTR_NODE, .copies = 1, .node = 1 };
	struct ocm_span span = { AT_DATA, sizeof(*data) };
	char *map;

	region = ocm_open(NAME, O_RDWR | O_CREAT, 0600, SIZE, &attr);
	must(region >= 0);
	map = ocm_map(region);
	mutex = ocm_mutex_open(region, AT_MUTEX, &span);
	barrier = ocm_barrier_open(region, AT_BARRIER, NODES, NULL);
	must(map && mutex && barrier);
	data = (struct data *)(map + AT_DATA);
	return 0;
}

static int64_t lock(ARGS)
{
	return errno_of(ocm_mutex_lock(mutex, args->a));
}

static int64_t unlock(ARGS)
{
	return errno_of(ocm_mutex_unlock(mutex));
}

static int64_t meet(ARGS)
{
	return errno_of(ocm_barrier_wait(barrier, args->a));
}

/* As the end .a, of a channel with .b senders. */
static int64_t open_end(ARGS)
{
	struct ocm_channel_shape shape = { .slots = 5, .message_size = LONGEST, .senders = args->b };

	channel = ocm_channel_open(region, AT_CHANNEL, &shape, args->a);
	return channel ? 0 : errno;
}

static int64_t send_text(ARGS)
{
	return errno_of(ocm_channel_send(channel, args->text, strlen(args->text) + 1, args->a));
}

#define here(fn, ...)	fn(&(struct agent_args){ __VA_ARGS__ })

static void gather(void)
{
	for (int node = 1; node < NODES; node++)
		others[node] = agent_start(node);
	here(attach);
	for (int node = 1; node < NODES; node++)
		agent_call(&others[node], attach);
	must(!ocm_unlink(NAME));
}

/* Runs @fn on all nodes at once, with the node in .a. */
static void everywhere(agent_fn *fn)
{
	for (int node = 1; node < NODES; node++)
		agent_begin(&others[node], fn, .a = node);
	must(!here(fn, .a = 0));
	for (int node = 1; node < NODES; node++)
		must(!agent_result(&others[node]));
}

static void disperse(void)
{
	for (int node = 1; node < NODES; node++)
		must(!others[node].pid || !agent_stop(&others[node]));
}

static int64_t take_turns(ARGS)
{
	must(!ocm_barrier_wait(barrier, PATIENCE));
	for (int i = 0; i < TURNS; i++) {
		must(!ocm_mutex_lock(mutex, PATIENCE));
		must(data->count == data->turns[0] + data->turns[1] + data->turns[2]);
		memset(data->log[data->count++], args->a + 1, sizeof(data->log[0]));
		data->turns[args->a]++;
		must(!ocm_mutex_unlock(mutex));
	}
	return 0;
}

static int64_t mark_rounds(ARGS)
{
	for (int round = 1; round <= ROUNDS; round++) {
		data->marks[round % 2][args->a] = round;
		must(!ocm_barrier_wait(barrier, PATIENCE));
		for (int node = 0; node < NODES; node++)
			must(data->marks[round % 2][node] == round);
	}
	return 0;
}

TEST(a_guarded_structure_ends_exact)
{
	size_t bytes[NODES + 1] = {};

	gather();
	everywhere(take_turns);
	ASSERT_EQ(0, ocm_mutex_lock(mutex, 0));
	EXPECT_EQ(NODES * TURNS, data->count);
	for (size_t i = 0; i < sizeof(data->log); i++)
		bytes[((unsigned char *)data->log)[i] % (NODES + 1)]++;
	for (int node = 0; node < NODES; node++) {
		EXPECT_EQ(TURNS, data->turns[node]);
		EXPECT_EQ(TURNS * sizeof(data->log[0]), bytes[node + 1]);
	}
	disperse();
}

TEST(a_barrier_passes_stores_on_and_outlasts_a_timeout)
{
	uint64_t start;

	gather();
	start = now_ms();
	EXPECT_EQ(ETIMEDOUT, here(meet, .a = 200));
	EXPECT_LE(start + 200, now_ms());
	EXPECT_EQ(ETIMEDOUT, agent_call(&others[1], meet, .a = 0));
	EXPECT_EQ(0, agent_call(&others[2], meet, .a = 0));
	EXPECT_EQ(0, agent_call(&others[1], meet, .a = 0));
	EXPECT_EQ(0, here(meet, .a = 0));
	everywhere(mark_rounds);
	disperse();
}

static size_t compose(unsigned char *buf, int sender, int number)
{
	size_t length = number % 4 ? 1 + number * 1237 % LONGEST : LONGEST;

	buf[0] = sender;
	for (size_t i = 1; i < length; i++)
		buf[i] = i * 7 + (i >> 8) + number;
	return length;
}

static int64_t send_all(ARGS)
{
	static unsigned char bufs[MESSAGES][LONGEST];
	struct ocm_message messages[MESSAGES];

	for (int i = 0; i < MESSAGES; i++)
		messages[i] = (struct ocm_message){ bufs[i], compose(bufs[i], args->a, i), 0 };
	for (int sent = 0, moved; sent < MESSAGES; sent += moved) {
		moved = ocm_channel_send_many(channel, messages + sent, MESSAGES - sent, PATIENCE);
		must(moved > 0);
	}
	return errno_of(ocm_channel_close(channel));
}

TEST(a_channel_keeps_order_and_content)
{
	static unsigned char got[LONGEST], wanted[LONGEST];
	int next[NODES] = {};
	ssize_t length;

	gather();
	ASSERT_EQ(0, here(open_end, .a = OCM_RECEIVER, .b = 2));
	EXPECT_EQ(ETIMEDOUT, errno_of(ocm_channel_receive(channel, got, sizeof(got), 50)));
	for (int node = 1; node < NODES; node++) {
		ASSERT_EQ(0, agent_call(&others[node], open_end, .a = OCM_SENDER, .b = 2));
		agent_begin(&others[node], send_all, .a = node);
	}
	while ((length = ocm_channel_receive(channel, got, sizeof(got), PATIENCE)) > 0) {
		ASSERT_TRUE(got[0] == 1 || got[0] == 2);
		ASSERT_EQ(compose(wanted, got[0], next[got[0]]++), (size_t)length);
		ASSERT_EQ(0, memcmp(got, wanted, length));
	}
	EXPECT_EQ(EPIPE, errno_of(length));
	for (int node = 1; node < NODES; node++) {
		EXPECT_EQ(MESSAGES, next[node]);
		EXPECT_EQ(0, agent_result(&others[node]));
	}
	disperse();
}

static int64_t store_and_release(ARGS)
{
	data->count = args->a;
	return errno_of(ocm_release(region, 0, SIZE));
}

/* The child has the region's descriptor and mapping, and lasts until the test's word. */
static int64_t leave_child(ARGS)
{
	pid_t pid = fork();

	if (pid)
		return pid < 0;
	for (int fd = 0; fd < region; fd++)
		close(fd);
	_exit(ocm_wait(region, SIZE - 8, 0, PATIENCE, NULL));
}

/* Node 2 dies with the mutex, as a party of the barrier, and with a full channel. */
static void survive(struct __test_metadata *_metadata, void (*die_now)(void))
{
	struct agent *victim = &others[2];
	char text[8];

	gather();
	ASSERT_EQ(0, here(open_end, .a = OCM_RECEIVER));
	ASSERT_EQ(0, agent_call(victim, open_end, .a = OCM_SENDER));
	for (int i = 0; i < 5; i++)
		ASSERT_EQ(0, agent_call(victim, send_text, .text = "last"));
	EXPECT_EQ(ETIMEDOUT, agent_call(victim, send_text, .a = 50, .text = "more"));
	ASSERT_EQ(0, agent_call(victim, lock));
	ASSERT_EQ(0, agent_call(victim, store_and_release, .a = 42));
	ASSERT_EQ(0, agent_call(victim, leave_child));
	EXPECT_EQ(ETIMEDOUT, here(lock, .a = 0));
	EXPECT_EQ(ETIMEDOUT, here(lock, .a = 100));

	agent_begin(&others[1], meet, .a = PATIENCE);
	die_now();
	ASSERT_EQ(EOWNERDEAD, here(lock, .a = PATIENCE / 2));
	EXPECT_EQ(42, data->count);
	EXPECT_EQ(0, here(unlock));
	EXPECT_EQ(EOWNERDEAD, agent_result(&others[1]));
	EXPECT_EQ(EOWNERDEAD, here(meet, .a = PATIENCE));
	EXPECT_EQ(0, agent_call(&others[1], lock));

	for (int i = 0; i < 5; i++) {
		ASSERT_EQ(5, ocm_channel_receive(channel, text, sizeof(text), 0));
		EXPECT_STREQ("last", text);
	}
	EXPECT_EQ(EOWNERDEAD, errno_of(ocm_channel_receive(channel, text, sizeof(text), PATIENCE)));
	EXPECT_EQ(EPIPE, errno_of(ocm_channel_receive(channel, text, sizeof(text), PATIENCE)));
	EXPECT_EQ(0, ocm_fetch_add(region, SIZE - 8, 1, NULL));
	disperse();
}

static void kill_process(void)
{
	agent_kill(&others[2]);
}

TEST(a_dead_process_gives_errors)
{
	survive(_metadata, kill_process);
}

static void keep_equal(void)
{
	struct ocm_mutex *own = ocm_mutex_open(region, AT_MUTEX, NULL);

	for (;;) {
		int err = errno_of(ocm_mutex_lock(own, PATIENCE));

		must(err == EOWNERDEAD || (!err && data->count == data->log[NODES * TURNS - 1][0]));
		data->count = (data->count + 1) % 256;
		must(!ocm_release(region, AT_DATA, sizeof(data->count)));
		data->log[NODES * TURNS - 1][0] = data->count;
		must(!ocm_mutex_unlock(own));
	}
}

static int64_t kill_users(ARGS)
{
	uint64_t seed = args->a;

	for (int i = 0; i < (soaking() ? 100 : 8); i++) {
		pid_t pid = spawn(keep_equal());

		sleep_ms(random_below(&seed, 400));
		kill(pid, SIGKILL);
		must(wait_child(pid) == 128 + SIGKILL);
	}
	return 0;
}

TEST(users_of_a_mutex_are_killed_at_any_time)
{
	int err;

	gather();
	everywhere(kill_users);
	err = here(lock, .a = PATIENCE);
	EXPECT_TRUE(!err || err == EOWNERDEAD);
	disperse();
}

static void kill_node(void)
{
	donor_kill(2);
	kill(others[2].pid, SIGKILL);
	wait_child(others[2].pid);
	others[2].pid = 0;
}

TEST(a_dead_node_gives_errors)
{
	donors_up("--lease %zu", scaled(8, 20));
	survive(_metadata, kill_node);
}

static bool blames_the_donor(int err)
{
	fprintf(stderr, "# %s\n", strerror(err));
	return err == EIO || err == ECONNRESET;
}

TEST(a_dead_donor_ends_waits_that_have_no_timeout)
{
	pid_t waiters[2];
	char byte;

	donors_up("--lease %zu --timeout %zu", scaled(8, 20), scaled(5, 18));
	others[2] = agent_start(2);
	here(attach);
	agent_call(&others[2], attach);
	ASSERT_EQ(0, agent_call(&others[2], lock));
	waiters[0] = spawn(mutex = ocm_mutex_open(region, AT_MUTEX, NULL);
			   must(mutex && !ocm_fetch_add(region, SIZE - 8, 1, NULL));
			   must(blames_the_donor(here(lock, .a = -1))));
	ASSERT_EQ(0, ocm_wait(region, SIZE - 8, 0, PATIENCE, NULL));
	waiters[1] = spawn(must(!here(open_end, .a = OCM_RECEIVER));
			   must(!ocm_fetch_add(region, SIZE - 8, 1, NULL));
			   must(blames_the_donor(errno_of(ocm_channel_receive(channel, &byte, 1, -1)))));
	ASSERT_EQ(0, ocm_wait(region, SIZE - 8, 1, PATIENCE, NULL));
	agent_begin(&others[2], meet, .a = -1);

	donor_kill(1);
	EXPECT_TRUE(blames_the_donor(agent_result(&others[2])));
	EXPECT_EQ(0, wait_child(waiters[0]));
	EXPECT_EQ(0, wait_child(waiters[1]));
	disperse();
}

TEST_MAIN(agent_main(); require_power(); require_donors(NODES - 1); donors_up("%s", ""))
