// SPDX-License-Identifier: GPL-2.0-only
/* The generic netlink family: which requests it refuses, its messages, and permissions. */
#include <sched.h>

#include "../lib/harness.h"
#include "../lib/survey.h"

#define DAY_MS	(24 * 3600 * 1000U)

static const char key[OCM_KEY_SIZE] = "a key for the netlink tests only";
static struct genl_msg msg;
static char own_addr[16];
static size_t own_addr_len;

/* Every refusal has words. */
#define EXPECT_REFUSED(wanted, reply) do {					\
	const struct genl_reply *reply_ = (reply);				\
										\
	EXPECT_EQ(wanted, reply_->error)					\
		TH_LOG("it said \"%s\"", reply_->text);				\
	EXPECT_STRNE("", reply_->text);						\
} while (0)

static void put_node(const char *name, const void *addr, size_t addr_len, uint16_t port)
{
	struct nlattr *nest = genl_put(&msg, OCM_A_NODE | NLA_F_NESTED, NULL, 0);

	if (name)
		genl_put(&msg, OCM_A_NAME, name, strlen(name) + 1);
	if (addr)
		genl_put(&msg, OCM_A_ADDR, addr, addr_len);
	genl_put(&msg, OCM_A_PORT, &port, sizeof(port));
	genl_end_nest(&msg, nest);
}

/* This node alone, and nothing set. */
static void start_up(void)
{
	genl_start(&msg, OCM_CMD_UP, 0);
	genl_put_u32(&msg, OCM_A_RANK, 0);
	genl_put(&msg, OCM_A_KEY, key, sizeof(key));
	put_node("self", own_addr, own_addr_len, OCM_DEFAULT_PORT);
}

static void force_down(void)
{
	genl_start(&msg, OCM_CMD_DOWN, 0);
	genl_put(&msg, OCM_A_FORCE, NULL, 0);
	must(!genl_call(&msg)->error);
}

static bool is_up(void)
{
	return genl_find(&genl_ask(OCM_CMD_STATUS_GET, 0)->msgs[0], OCM_A_RANK);
}

static const struct genl_reply *set(int type, const void *data, size_t len)
{
	genl_start(&msg, OCM_CMD_SET, 0);
	genl_put(&msg, type, data, len);
	return genl_call(&msg);
}

static const struct genl_reply *set_u32(int type, uint32_t value)
{
	return set(type, &value, sizeof(value));
}

static const struct genl_reply *swap_add(uint64_t length)
{
	genl_start(&msg, OCM_CMD_SWAP_ADD, 0);
	genl_put_u64(&msg, OCM_A_LENGTH, length);
	return genl_call(&msg);
}

FIXTURE(down) {};

FIXTURE_SETUP(down)
{
	force_down();
}

FIXTURE_TEARDOWN(down)
{
	EXPECT_FALSE(is_up());
}

TEST_F(down, is_inert)
{
	EXPECT_GE(status_number(OCM_A_VERSION_MAX), status_number(OCM_A_VERSION_MIN));
	EXPECT_EQ(0, genl_ask(OCM_CMD_DOWN, 0)->error);
	EXPECT_EQ(0, genl_ask(OCM_CMD_NODE_GET, NLM_F_DUMP)->count);
	EXPECT_REFUSED(ENETDOWN, set_u32(OCM_A_COPIES, 1));
	EXPECT_EQ(ENETDOWN, region_create(device_open(), PAGE, 0, -1));
	EXPECT_REFUSED(ENETDOWN, survey(OCM_TOPIC_TOTALS, 0));
	EXPECT_REFUSED(ENETDOWN, release("1", 0));
	EXPECT_REFUSED(ENETDOWN, swap_add(MiB));
}

TEST_F(down, up_needs_nodes_a_rank_and_a_key)
{
	for (int missing = 0; missing < 3; missing++) {
		genl_start(&msg, OCM_CMD_UP, 0);
		if (missing != 0)
			put_node("self", own_addr, own_addr_len, OCM_DEFAULT_PORT);
		if (missing != 1)
			genl_put_u32(&msg, OCM_A_RANK, 0);
		if (missing != 2)
			genl_put(&msg, OCM_A_KEY, key, sizeof(key));
		EXPECT_REFUSED(EINVAL, genl_call(&msg));
	}

	start_up();
	genl_put_u32(&msg, OCM_A_RANK, 1);
	EXPECT_REFUSED(EINVAL, genl_call(&msg));
}

TEST_F(down, up_refuses_bad_nodes)
{
	char long_name[OCM_MAX_NAME + 2] = "";
	const struct {
		const char *name;
		const void *addr;
		size_t addr_len;
		uint16_t port;
		int error;
	} cases[] = {
		{ NULL, own_addr, own_addr_len, 1, EINVAL },
		{ long_name, own_addr, own_addr_len, 1, EINVAL },
		{ "no address", NULL, 0, 1, EINVAL },
		{ "odd address", own_addr, 5, 1, EINVAL },
		{ "port 0", own_addr, own_addr_len, 0, ERANGE },
		{ "twice", own_addr, own_addr_len, OCM_DEFAULT_PORT, EINVAL },
	};

	memset(long_name, 'x', OCM_MAX_NAME + 1);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start_up();
		put_node(cases[i].name, cases[i].addr, cases[i].addr_len, cases[i].port);
		EXPECT_REFUSED(cases[i].error, genl_call(&msg));
	}
}

FIXTURE(up) {};

FIXTURE_SETUP(up)
{
	force_down();
	start_up();
	ASSERT_EQ(0, genl_call(&msg)->error);
}

FIXTURE_TEARDOWN_PARENT(up)
{
	EXPECT_TRUE(node_settles());
}

static void lend(uint64_t bytes)
{
	must(!set(OCM_A_LEND, &bytes, sizeof(bytes))->error);
}

TEST_F(up, defaults)
{
	EXPECT_EQ(0, status_number(OCM_A_LEND));
	EXPECT_EQ(30000, status_number(OCM_A_TIMEOUT_MS));
	EXPECT_EQ(120000, status_number(OCM_A_LEASE_MS));
	EXPECT_EQ(3000, status_number(OCM_A_SUSPICION_MS));
	EXPECT_EQ(1, status_number(OCM_A_COPIES));
	EXPECT_EQ(1, status_number(OCM_A_NODES));
	EXPECT_EQ(ENOMEM, region_create(device_open(), PAGE, 0, -1));
}

TEST_F(up, settings_have_limits)
{
	static const struct {
		int type;
		uint32_t min, max;
	} limits[] = {
		{ OCM_A_TIMEOUT_MS, 1000, DAY_MS },
		{ OCM_A_LEASE_MS, 1000, DAY_MS },
		{ OCM_A_SUSPICION_MS, 200, DAY_MS },
		{ OCM_A_COPIES, 1, OCM_MAX_COPIES },
	};

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		const int type = limits[i].type;

		EXPECT_EQ(0, set_u32(type, limits[i].min)->error);
		EXPECT_EQ(limits[i].min, status_number(type));
		EXPECT_EQ(0, set_u32(type, limits[i].max)->error);
		EXPECT_REFUSED(ERANGE, set_u32(type, limits[i].min - 1));
		EXPECT_REFUSED(ERANGE, set_u32(type, limits[i].max + 1));
		EXPECT_EQ(limits[i].max, status_number(type));
	}
	EXPECT_REFUSED(ERANGE, set_u32(OCM_A_KEY_GRACE_MS, 7 * DAY_MS + 1));
}

TEST_F(up, malformed_attributes_change_nothing)
{
	static const char zeros[OCM_KEY_SIZE + 1];
	static const struct {
		int type;
		int len;
		int error;
	} cases[] = {
		{ OCM_A_LEND, 4, EINVAL },
		{ OCM_A_LEASE_MS, 2, EINVAL },
		{ OCM_A_KEY, OCM_KEY_SIZE - 1, ERANGE },
		{ OCM_A_KEY, OCM_KEY_SIZE + 1, ERANGE },
		{ OCM_A_UNSPEC, 4, EINVAL },
		{ OCM_A_MAX + 1, 4, EINVAL },
		{ OCM_A_LENT, 8, EINVAL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		genl_start(&msg, OCM_CMD_SET, 0);
		genl_put_u32(&msg, OCM_A_TIMEOUT_MS, 5000);
		genl_put(&msg, cases[i].type, zeros, cases[i].len);
		EXPECT_REFUSED(cases[i].error, genl_call(&msg));
	}

	genl_start(&msg, OCM_CMD_SET, 0);
	genl_put_u32(&msg, OCM_A_TIMEOUT_MS, 5000);
	genl_put(&msg, OCM_A_LEND, zeros, 8)->nla_len = 200;
	EXPECT_REFUSED(EINVAL, genl_call(&msg));
	EXPECT_EQ(30000, status_number(OCM_A_TIMEOUT_MS));
}

TEST_F(up, unknown_commands)
{
	EXPECT_EQ(EOPNOTSUPP, genl_ask(255, 0)->error);
	EXPECT_EQ(EOPNOTSUPP, genl_ask(OCM_CMD_SURVEY_GET, 0)->error);
	EXPECT_EQ(EOPNOTSUPP, genl_ask(OCM_CMD_DOWN, NLM_F_DUMP)->error);
	EXPECT_TRUE(is_up());
}

TEST_F(up, the_node_cannot_move)
{
	genl_start(&msg, OCM_CMD_UP, 0);
	genl_put_u32(&msg, OCM_A_RANK, 0);
	put_node("self", own_addr, own_addr_len, OCM_DEFAULT_PORT + 1);
	EXPECT_REFUSED(EBUSY, genl_call(&msg));
	EXPECT_EQ(OCM_DEFAULT_PORT, status_number(OCM_A_PORT));
}

static const struct genl_reply *check_key(const char *secret)
{
	genl_start(&msg, OCM_CMD_KEY_CHECK, 0);
	genl_put(&msg, OCM_A_KEY, secret, OCM_KEY_SIZE);
	return genl_call(&msg);
}

TEST_F(up, checking_a_key_does_not_install_it)
{
	static const char other[OCM_KEY_SIZE] = "a key for the netlink tests onlY";

	EXPECT_REFUSED(EINVAL, genl_ask(OCM_CMD_KEY_CHECK, 0));
	EXPECT_REFUSED(EKEYREJECTED, check_key(other));
	EXPECT_REFUSED(EKEYREJECTED, check_key(other));
	EXPECT_EQ(0, check_key(key)->error);
}

TEST_F(up, probe_and_cap_refuse_bad_subjects)
{
	genl_start(&msg, OCM_CMD_NODE_PROBE, 0);
	genl_put_u32(&msg, OCM_A_RANK, 1);
	EXPECT_REFUSED(ENXIO, genl_call(&msg));

	genl_start(&msg, OCM_CMD_CAP_SET, 0);
	genl_put_u64(&msg, OCM_A_LIMIT, MiB);
	EXPECT_REFUSED(EINVAL, genl_call(&msg));
	genl_put_u32(&msg, OCM_A_UID, NOBODY);
	genl_put(&msg, OCM_A_ANY_PEER, NULL, 0);
	EXPECT_REFUSED(EINVAL, genl_call(&msg));
	EXPECT_EQ(0, genl_ask(OCM_CMD_CAP_GET, NLM_F_DUMP)->count);
}

TEST_F(up, surveys_and_releases_refuse_bad_questions)
{
	char job[OCM_MAX_JOB + 2] = "";

	EXPECT_REFUSED(EINVAL, genl_ask(OCM_CMD_SURVEY_GET, NLM_F_DUMP));
	EXPECT_REFUSED(ERANGE, survey(__OCM_TOPIC_COUNT, 0));
	EXPECT_REFUSED(ENXIO, survey(OCM_TOPIC_TOTALS, 1));
	EXPECT_REFUSED(ERANGE, survey_within(OCM_TOPIC_TOTALS, 0, 0));
	EXPECT_REFUSED(ERANGE, survey_within(OCM_TOPIC_TOTALS, 0, OCM_MAX_SURVEY_MS + 1));

	EXPECT_REFUSED(EINVAL, genl_ask(OCM_CMD_RELEASE, 0));
	EXPECT_REFUSED(EINVAL, release("", 0));
	EXPECT_REFUSED(ENXIO, release("1", 1));
	memset(job, 'x', OCM_MAX_JOB);
	EXPECT_EQ(0, release(job, 0)->error);
	job[OCM_MAX_JOB] = 'x';
	EXPECT_REFUSED(EINVAL, release(job, 0));
}

TEST_F(up, swap_refuses_bad_devices)
{
	EXPECT_REFUSED(EINVAL, genl_ask(OCM_CMD_SWAP_ADD, 0));
	EXPECT_REFUSED(EINVAL, swap_add(0));
	genl_start(&msg, OCM_CMD_SWAP_ADD, 0);
	genl_put_u64(&msg, OCM_A_LENGTH, MiB);
	genl_put_u32(&msg, OCM_A_COPIES, OCM_MAX_COPIES + 1);
	EXPECT_REFUSED(ERANGE, genl_call(&msg));

	EXPECT_REFUSED(EINVAL, genl_ask(OCM_CMD_SWAP_DEL, 0));
	genl_start(&msg, OCM_CMD_SWAP_DEL, 0);
	genl_put_u64(&msg, OCM_A_ID, 4711);
	EXPECT_REFUSED(ENOENT, genl_call(&msg));
	EXPECT_EQ(0, genl_ask(OCM_CMD_SWAP_GET, NLM_F_DUMP)->count);
}

TEST_F(up, down_is_refused_while_memory_is_in_use)
{
	struct region r;

	lend(4 * MiB);
	r = region_new_remote(4 * PAGE, 1);
	EXPECT_REFUSED(EBUSY, genl_ask(OCM_CMD_DOWN, 0));
	EXPECT_TRUE(donors_hold(&r, 0, r.length, 1));
	region_evict(&r);
	force_down();
	EXPECT_EQ(SIGBUS, try_load(r.p, NULL));
	region_free(&r);
	start_up();
	EXPECT_EQ(0, genl_call(&msg)->error);
}

static const int listings[] = {
	OCM_CMD_STATUS_GET, OCM_CMD_NODE_GET, OCM_CMD_REGION_GET, OCM_CMD_BORROWER_GET,
	OCM_CMD_CAP_GET, OCM_CMD_SWAP_GET,
};

static const int changes[] = {
	OCM_CMD_UP, OCM_CMD_SET, OCM_CMD_DOWN, OCM_CMD_CAP_SET, OCM_CMD_SWAP_ADD, OCM_CMD_SWAP_DEL,
	OCM_CMD_RELEASE, OCM_CMD_KEY_CHECK,
};

/* A new command fails this until look_but_do_not_touch() tries it. */
TEST_F(up, every_command_is_covered)
{
	bool covered[256] = { [OCM_CMD_NODE_PROBE] = true, [OCM_CMD_SURVEY_GET] = true };

	for (size_t i = 0; i < ARRAY_SIZE(listings); i++)
		covered[listings[i]] = true;
	for (size_t i = 0; i < ARRAY_SIZE(changes); i++)
		covered[changes[i]] = true;
	for (int cmd = 0; cmd < 2 * OCM_CMD_RELEASE; cmd++) {
		if (covered[cmd])
			continue;
		EXPECT_EQ(EOPNOTSUPP, genl_ask(cmd, 0)->error);
		EXPECT_EQ(EOPNOTSUPP, genl_ask(cmd, NLM_F_DUMP)->error);
	}
}

static const struct genl_reply *list(int cmd)
{
	return genl_ask(cmd, cmd == OCM_CMD_STATUS_GET ? 0 : NLM_F_DUMP);
}

TEST_F(up, no_reply_holds_the_key)
{
	const struct genl_reply *reply;

	lend(4 * MiB);
	region_new(PAGE);
	start_up();
	reply = genl_call(&msg);
	/* Those after the borrowers are empty here. */
	for (size_t i = 0; listings[i] != OCM_CMD_SWAP_GET; i++) {
		ASSERT_EQ(0, reply->error);
		ASSERT_EQ(1, reply->count);
		EXPECT_EQ(NULL, memmem(&reply->msgs[0], reply->msgs[0].nl.nlmsg_len, key, 8));
		reply = list(listings[i]);
	}
}

static void look_but_do_not_touch(struct __test_metadata *_metadata)
{
	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		if (changes[i] == OCM_CMD_UP)
			start_up();
		else
			genl_start(&msg, changes[i], 0);
		EXPECT_EQ(EPERM, genl_call(&msg)->error);
	}
	for (size_t i = 0; i < ARRAY_SIZE(listings); i++)
		EXPECT_EQ(0, list(listings[i])->error);
	EXPECT_EQ(0, genl_ask(OCM_CMD_NODE_PROBE, 0)->error);
	for (int topic = 0; topic < __OCM_TOPIC_COUNT; topic++)
		EXPECT_EQ(0, survey(topic, 0)->error);
	EXPECT_TRUE(is_up());
}

TEST_F(up, a_user_may_only_look)
{
	become_user(NOBODY);
	look_but_do_not_touch(_metadata);
}

TEST_F(up, so_may_the_root_of_a_user_namespace)
{
	ASSERT_EQ(0, unshare(CLONE_NEWUSER));
	look_but_do_not_touch(_metadata);
}

TEST_F(up, users_see_only_their_own_regions)
{
	const struct genl_reply *reply;
	int fd = device_open();

	lend(4 * MiB);
	region_new(PAGE);
	ASSERT_EQ(0, seteuid(NOBODY));
	ASSERT_EQ(0, region_create(fd, 2 * PAGE, 0, -1));

	reply = list(OCM_CMD_REGION_GET);
	ASSERT_EQ(1, reply->count);
	EXPECT_EQ(NOBODY, genl_number(&reply->msgs[0], OCM_A_UID));
	EXPECT_EQ(getpid(), genl_number(&reply->msgs[0], OCM_A_PID));
	EXPECT_EQ(2 * PAGE, genl_number(&reply->msgs[0], OCM_A_LENGTH));
	EXPECT_EQ(region_query(fd).out_id, genl_number(&reply->msgs[0], OCM_A_ID));

	ASSERT_EQ(0, seteuid(0));
	EXPECT_EQ(2, list(OCM_CMD_REGION_GET)->count);
}

/* As when a user makes a setuid program write to it. */
TEST_F(up, a_socket_has_the_rights_of_its_opener)
{
	const struct genl_reply *reply;
	int fd = device_open(), sock;

	lend(4 * MiB);
	region_new(PAGE);
	ASSERT_EQ(0, seteuid(NOBODY));
	ASSERT_EQ(0, region_create(fd, PAGE, 0, -1));
	sock = genl_open();
	ASSERT_EQ(0, seteuid(0));

	genl_start(&msg, OCM_CMD_REGION_GET, NLM_F_DUMP);
	reply = genl_call_on(sock, &msg);
	ASSERT_EQ(1, reply->count);
	EXPECT_EQ(NOBODY, genl_number(&reply->msgs[0], OCM_A_UID));

	/* This process is root's now. */
	genl_start(&msg, OCM_CMD_SURVEY_GET, NLM_F_DUMP);
	genl_put_u32(&msg, OCM_A_TOPIC, OCM_TOPIC_USES);
	reply = genl_call_on(sock, &msg);
	EXPECT_EQ(0, reply->error);
	EXPECT_EQ(0, reply->count);

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		genl_start(&msg, changes[i], 0);
		EXPECT_EQ(EPERM, genl_call_on(sock, &msg)->error);
	}
}

static void prepare(void)
{
	const struct nlattr *addr;

	require_disturb();
	node_up(0, "--no-probe");
	addr = genl_find(&genl_ask(OCM_CMD_STATUS_GET, 0)->msgs[0], OCM_A_ADDR);
	own_addr_len = addr->nla_len - NLA_HDRLEN;
	must(own_addr_len <= sizeof(own_addr));
	memcpy(own_addr, genl_data(addr), own_addr_len);
}

TEST_MAIN(prepare())
