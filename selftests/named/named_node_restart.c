// SPDX-License-Identifier: GPL-2.0-only
/* Named regions that are opened and closed while their nodes go down and restart. */
#include "../lib/donors.h"
#include "../lib/harness.h"
#include "../lib/sharing.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 600

#define NODES	3
#define USERS	2	/* on each of two nodes */
#define SIZE	(2 * STRIPE)
#define PIECE	(16 * KiB)
#define SEED	7
/* The first piece has the word that is counted in, and the others zeros or the pattern. */
#define COUNTER	0

TEST(the_last_user_leaves_while_the_loss_is_being_confirmed)
{
	struct region r;

	donors_up("--lend 16M --suspicion 20 --timeout 60");
	r = shared_create("lost", NAMED_NEW, SIZE, 1, 1, SEED);
	ASSERT_EQ(0, node_probe(2));

	/* The search for the region now waits for node 2, and ends only after the close. */
	donor_freeze(2, true);
	donor_restart(1, "--no-probe");
	sleep_ms(500);
	region_free(&r);
	sleep_ms(500);
	donor_freeze(2, false);

	ASSERT_TRUE(pool_settles());
	ASSERT_EQ(ENOENT, named_error("lost", 0, 0));
}

/* Each agent has its own. */
static pid_t users[USERS];
static uint64_t *checked;

/* A part that is lost or discarded reads as zeros, and a read can meet a write half way. */
static void check(const uint64_t *words, size_t offset, size_t length)
{
	for (size_t i = 0; i < length / 8; i++)
		if (words[i] & ~pattern_word(offset + 8 * i, SEED))
			die("%#jx at offset %zu", (uintmax_t)words[i], offset + 8 * i);
	__atomic_add_fetch(checked, 1, __ATOMIC_RELAXED);
}

/* Anything may fail, but nothing may give a wrong byte. */
static void use(const struct region *r, uint64_t *rng)
{
	size_t at = PIECE * (1 + random_below(rng, SIZE / PIECE - 1));
	static uint64_t words[PIECE / 8];

	switch (random_below(rng, 7)) {
	case 0:
		word_try(r->fd, OCM_ATOMIC_ADD, COUNTER, 1, 0, words);
		word_wait(r->fd, COUNTER, words[0] + 1, (int)random_below(rng, 50), NULL);
		break;
	case 1:
		for (size_t i = 0; i < PIECE / 8; i++)
			words[i] = pattern_word(at + 8 * i, SEED);
		named_transfer(r->fd, OCM_XFER_PUT, at, words, PIECE);
		break;
	case 2:
		if (!named_transfer(r->fd, OCM_XFER_GET, at, words, PIECE))
			check(words, at, PIECE);
		break;
	case 3:
		try_store(r->p + at, pattern_word(at, SEED));
		break;
	case 4:
		if (!try_load(r->p + at, words))
			check(words, at, 8);
		break;
	case 5:
		region_range(r->fd, random_below(rng, 2) ? OCM_IOC_FLUSH : OCM_IOC_ACQUIRE, 0, SIZE);
		break;
	default:
		region_range(r->fd, OCM_IOC_DISCARD, at, PIECE);
	}
}

static void visit(uint64_t *rng)
{
	unsigned int copies = 1 + random_below(rng, 2);
	const char *name = copies == 1 ? "one copy" : "two copies";
	struct ocm_ioc_open args = named_args(name, OCM_OPEN_WRITE | OCM_OPEN_CREATE, SIZE);
	int fd = device_open();
	struct region r;

	args.copies = copies;
	if (named_try(fd, &args)) {
		close(fd);
		sleep_ms(20);
		return;
	}
	r = region_map(fd, SIZE);
	for (uint64_t n = random_below(rng, 12); n; n--)
		use(&r, rng);
	if (!random_below(rng, 8))
		named_unlink(name);
	region_free(&r);
}

static int64_t start_user(const struct agent_args *args)
{
	uint64_t rng = args->b;

	checked = checked ?: shared_memory(sizeof(*checked));
	users[args->a] = spawn(for (;;) visit(&rng));
	return 0;
}

/* Returns the status, which tells whether it had failed. */
static int64_t kill_user(const struct agent_args *args)
{
	kill(users[args->a], SIGKILL);
	return wait_child(users[args->a]);
}

static int64_t users_advance(const struct agent_args *args)
{
	uint64_t before = __atomic_load_n(checked, __ATOMIC_RELAXED);

	(void)args;
	return eventually(__atomic_load_n(checked, __ATOMIC_RELAXED) > before);
}

TEST(users_come_and_go_while_nodes_restart)
{
	struct agent agents[2];
	uint64_t rng = test_seed();

	donors_up("--lend 16M --suspicion %zu --timeout %zu --lease %zu", scaled(2, 6), scaled(4, 12),
		  scaled(6, 18));
	for (int i = 0; i < 2; i++) {
		agents[i] = agent_start(2 * i);
		for (int user = 0; user < USERS; user++)
			agent_call(&agents[i], start_user, .a = user, .b = random_next(&rng));
	}

	for (int round = 0; round < (soaking() ? 20 : 2) * NODES; round++) {
		struct agent *agent = &agents[random_below(&rng, 2)];
		int node = round % NODES, user = random_below(&rng, USERS);

		ASSERT_TRUE(agent_call(agent, users_advance));
		sleep_ms(random_below(&rng, 300));
		donor_restart(node, node ? "--no-probe" : "--no-probe --lend 0");
		sleep_ms(random_below(&rng, 100));
		ASSERT_EQ(128 + SIGKILL, agent_call(agent, kill_user, .a = user));
		agent_call(agent, start_user, .a = user, .b = random_next(&rng));
	}

	for (int i = 0; i < 2; i++) {
		ASSERT_TRUE(agent_call(&agents[i], users_advance));
		for (int user = 0; user < USERS; user++)
			ASSERT_EQ(128 + SIGKILL, agent_call(&agents[i], kill_user, .a = user));
		ASSERT_EQ(0, agent_stop(&agents[i]));
	}
	ASSERT_TRUE(pool_settles());
}

TEST_MAIN(agent_main(); require_donors(NODES - 1); require_power())
