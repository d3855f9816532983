// SPDX-License-Identifier: GPL-2.0-only
/* What the nodes of a named region see of each other's stores. */
#include <pthread.h>
#include <sys/time.h>

#include "../lib/donors.h"
#include "../lib/harness.h"
#include "../lib/named.h"

#define BLOCK		(64 * KiB)
#define LENGTH		(4 * BLOCK)
#define NODES		3
#define SUSPICION	scaled(1, 4)

/* The agents call this node's region agent_region too. */
static struct region *const r = &agent_region;
static struct agent peers[NODES - 1];
static struct agent *const one = &peers[0], *const two = &peers[1];

/* All of it is on node 1, so that node 2 can fall silent on its own. */
static void open_everywhere(size_t length)
{
	struct agent_args args = { .a = OCM_OPEN_WRITE };
	struct ocm_ioc_open how;

	snprintf(args.text, sizeof(args.text), "coherence-%d-%zu", getpid(), length);
	how = named_args(args.text, NAMED_NEW | OCM_OPEN_NODE, length);
	how.node = 1;
	*r = named_open_with(&how);
	agent_send(one, do_open, &args);
	agent_send(two, do_open, &args);
	must(agent_result(one) > 0 && agent_result(two) > 0);
}

static int64_t do_tidy(const struct agent_args *args)
{
	return r->p ? do_close(args) : 0;
}

/* Runs @fn on all nodes at once, with the node's number in .d. Returns the sum. */
static int64_t on_all(agent_fn *fn, struct agent_args args)
{
	for (args.d = 1; args.d < NODES; args.d++)
		agent_send(&peers[args.d - 1], fn, &args);
	args.d = 0;
	return fn(&args) + agent_result(one) + agent_result(two);
}

#define everywhere(fn, ...)	on_all(fn, AGENT_ARGS(__VA_ARGS__))

FIXTURE(cached) {
};

FIXTURE_VARIANT(cached) {
	bool large;
	bool locked;
};

FIXTURE_VARIANT_ADD(cached, small) { false, false };
FIXTURE_VARIANT_ADD(cached, large) { true, false };
FIXTURE_VARIANT_ADD(cached, small_locked) { false, true };
FIXTURE_VARIANT_ADD(cached, large_locked) { true, true };

FIXTURE_SETUP(cached)
{
	open_everywhere(LENGTH);
	agent_call(one, do_fill, 0, LENGTH, 1);
	if (variant->large) {
		ASSERT_EQ(0, region_range(r->fd, OCM_IOC_PREFETCH, 0, LENGTH));
	} else {
		ASSERT_EQ(0, madvise(r->p, LENGTH, MADV_RANDOM));
	}
	ASSERT_TRUE(pattern_ok(r->p, 0, LENGTH, 1));
	if (variant->locked) {
		ASSERT_EQ(0, mlock(r->p, LENGTH));
	}
}

FIXTURE_TEARDOWN_PARENT(cached)
{
	agent_call(one, do_tidy);
	agent_call(two, do_tidy);
}

TEST_F(cached, acquire_takes_in_their_stores_and_keeps_ours)
{
	const size_t ours = BLOCK + PAGE + 8;
	uint64_t faults;

	pattern_fill(r->p, ours, 8, 3);
	agent_call(two, do_fill, 0, ours, 2);
	agent_call(two, do_fill, ours + 8, LENGTH - ours - 8, 2);

	faults = region_query(r->fd).out_faults;
	named_acquire(r);
	EXPECT_EQ(variant->locked ? LENGTH : variant->large ? BLOCK : PAGE,
		  region_query(r->fd).out_resident);
	EXPECT_TRUE(pattern_ok(r->p, 0, ours, 2) && pattern_ok(r->p, ours, 8, 3) &&
		    pattern_ok(r->p, ours + 8, LENGTH - ours - 8, 2));
	EXPECT_EQ(variant->locked, faults == region_query(r->fd).out_faults);

	/* What was taken in is not ours to write. */
	agent_call(two, do_fill, 0, ours, 4);
	named_release(r);
	EXPECT_TRUE(agent_call(one, do_check, 0, ours, 4));
	EXPECT_TRUE(agent_call(one, do_check, ours, 8, 3));

	/* A range that ends inside a folio. */
	ASSERT_EQ(0, region_range(r->fd, OCM_IOC_ACQUIRE, PAGE + 8, PAGE));
	EXPECT_TRUE(pattern_ok(r->p, PAGE + 8, PAGE, 4));
}

TEST_F(cached, gets_puts_and_discards_go_to_the_donors)
{
	char *buffer = shared_memory(LENGTH);

	agent_call(two, do_fill, 0, LENGTH, 2);
	ASSERT_EQ(0, named_transfer(r->fd, OCM_XFER_GET, 0, buffer, LENGTH));
	EXPECT_TRUE(pattern_ok(buffer, 0, LENGTH, 2));

	/* The put and the discard replace unreleased stores, and are not written again. */
	named_acquire(r);
	pattern_fill(r->p, 0, 16, 3);
	pattern_fill(r->p, PAGE, 8, 3);
	pattern_fill(buffer, 8, 16, 4);
	ASSERT_EQ(0, named_transfer(r->fd, OCM_XFER_PUT, 8, buffer + 8, 16));
	ASSERT_EQ(0, region_range(r->fd, OCM_IOC_DISCARD, PAGE, PAGE));
	EXPECT_TRUE(pattern_ok(r->p, 8, 16, 4) && pattern_ok(r->p, PAGE, PAGE, 0));
	EXPECT_TRUE(agent_call(two, do_check, 8, 16, 4));
	EXPECT_TRUE(agent_call(two, do_check, 24, PAGE - 24, 2));
	EXPECT_TRUE(agent_call(two, do_check, PAGE, PAGE, 0));

	agent_call(two, do_fill, 8, 2 * PAGE, 5);
	named_release(r);
	EXPECT_TRUE(agent_call(one, do_check, 0, 8, 3));
	EXPECT_TRUE(agent_call(one, do_check, 8, 2 * PAGE, 5));
}

FIXTURE(shared) {
};

FIXTURE_SETUP(shared)
{
}

FIXTURE_TEARDOWN_PARENT(shared)
{
	path_restore(1);
	path_restore(2);
	agent_call(one, do_tidy);
	agent_call(two, do_tidy);
	EXPECT_TRUE(eventually(!status_number(OCM_A_REGIONS)));
}

/* Differs from the last round's in every byte. */
static char byte_at(size_t offset, unsigned int round)
{
	return round ? (char)(1 + (offset + round) % 255) : 0;
}

/* Stores round .a to every third run of .b bytes, as far as .c. */
static int64_t do_interleave(const struct agent_args *args)
{
	for (size_t at = 0; at < args->c; at++)
		if (at / args->b % NODES == args->d)
			r->p[at] = byte_at(at, args->a);
	return 0;
}

static int64_t do_release(const struct agent_args *args)
{
	(void)args;
	return errno_of(msync(r->p, r->length, MS_SYNC));
}

/* Acquires, and counts the bytes up to .c that are not of round .a. */
static int64_t do_count_wrong(const struct agent_args *args)
{
	int64_t wrong = 0;

	named_acquire(r);
	for (size_t at = 0; at < args->c; at++)
		if (r->p[at] != byte_at(at, args->a) && !wrong++)
			printf("# node %d: byte %zu is %#x\n", (int)args->d, at, r->p[at] & 0xff);
	return wrong;
}

TEST_F(shared, interleaved_bytes_from_three_nodes_all_survive)
{
	const size_t runs[] = { 1, 3, 8, 61, PAGE / 3, PAGE + 5 };

	open_everywhere(LENGTH);
	for (size_t i = 0; i < ARRAY_SIZE(runs); i++) {
		/* Read-ahead makes large folios of some of it. */
		if (i % 2) {
			named_acquire(r);
			ASSERT_EQ(0, region_range(r->fd, OCM_IOC_PREFETCH, 0, LENGTH));
		}
		everywhere(do_interleave, i + 1, runs[i], LENGTH);
		ASSERT_EQ(0, everywhere(do_release));
		ASSERT_EQ(0, everywhere(do_count_wrong, i + 1, 0, LENGTH)) TH_LOG("runs of %zu", runs[i]);
	}
}

TEST_F(shared, only_what_changed_is_written)
{
	open_everywhere(LENGTH);
	r->p[5] = 1;
	r->p[PAGE] = 0;
	memset(r->p + BLOCK + 1, 1, 2 * PAGE);
	named_release(r);
	EXPECT_EQ(1 + 2 * PAGE, region_query(r->fd).out_written);
}

/* Each node reads a piece from a copy of its own choice. */
TEST_F(shared, scattered_bytes_reach_every_copy)
{
	struct ocm_ioc_open how = named_args("coherence-copies", NAMED_NEW, STRIPE);

	how.copies = 2;
	*r = named_open_with(&how);
	EXPECT_EQ(-EBUSY, agent_call(one, do_open, OCM_OPEN_WRITE, .text = "coherence-copies"));
	ASSERT_GT(agent_call(one, do_open, .text = "coherence-copies"), 0);
	ASSERT_GT(agent_call(two, do_open, .text = "coherence-copies"), 0);
	pattern_fill(r->p, 0, STRIPE, 1);
	named_release(r);
	EXPECT_EQ(NODES, everywhere(do_check, 0, STRIPE, 1));
}

static bool stopping;

static void *keep_syncing(void *request)
{
	while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED))
		must(!region_range(r->fd, (uintptr_t)request, 0, r->length));
	return NULL;
}

/* Counts up its own byte in .b words for .a rounds, while other threads release and acquire. */
static int64_t do_race(const struct agent_args *args)
{
	volatile unsigned char *p = (unsigned char *)r->p + args->d;
	pthread_t threads[2];
	int64_t wrong = 0;

	stopping = false;
	must(!pthread_create(&threads[0], NULL, keep_syncing, (void *)OCM_IOC_FLUSH));
	must(!pthread_create(&threads[1], NULL, keep_syncing, (void *)OCM_IOC_ACQUIRE));
	for (unsigned int round = 0; round < args->a; round++) {
		for (size_t word = 0; word < args->b; word++)
			wrong += p[word * 8]++ != round;
		sleep_ms(round % 3);
	}
	__atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
	named_release(r);
	return wrong;
}

TEST_F(shared, stores_survive_concurrent_releases_and_acquires)
{
	const size_t rounds = scaled(100, 25), words = 3 * PAGE / 8;

	open_everywhere(3 * PAGE);
	ASSERT_EQ(0, everywhere(do_race, rounds, words));
	named_acquire(r);
	for (size_t at = 0; at < r->length; at++) {
		ASSERT_EQ(at % 8 < NODES ? rounds : 0, r->p[at]) TH_LOG("byte %zu", at);
	}
}

TEST_F(shared, twins_fit_in_the_cgroup)
{
	const size_t limit = scaled(8 * MiB, 4 * MiB), length = limit * 3 / 2;
	const struct cgroup cg = cgroup_new(NULL, limit);
	uint64_t *charged = shared_memory(PAGE);
	pid_t pid;

	open_everywhere(length);
	pid = fork_child();
	if (!pid) {
		cgroup_enter(&cg);
		*charged = cgroup_get(&cg, "memory.current", "");
		for (size_t at = 0; at < length; at += PAGE) {
			r->p[at] = byte_at(at, 1);
			if (at == MiB - PAGE)
				*charged = cgroup_get(&cg, "memory.current", "") - *charged;
		}
		/* Mostly evicted by now, and dirtied again. */
		for (size_t at = 0; at < length; at += 2 * PAGE)
			r->p[at + 2] = byte_at(at, 2);
		_exit(0);
	}
	agent_call(two, do_fill, length - 8, 8, 2);
	EXPECT_EQ(0, wait_child(pid));
	EXPECT_EQ(0, cgroup_get(&cg, "memory.events", "oom"));
	EXPECT_GT(*charged, 3 * MiB / 2);

	region_evict(r);
	for (size_t at = 0; at < length; at += PAGE)
		ASSERT_TRUE(r->p[at] == byte_at(at, 1) && !r->p[at + 1] &&
			    r->p[at + 2] == byte_at(at, at / PAGE % 2 ? 0 : 2));
	EXPECT_TRUE(pattern_ok(r->p, length - 8, 8, 2));
	cgroup_remove(&cg);
}

/* Counts .a times in word 0 by adding and in word 1 by swapping, and stores beside them. */
static int64_t do_count(const struct agent_args *args)
{
	uint64_t *own = (uint64_t *)r->p + 2 + args->d, guess = 0, old;
	int64_t tickets = 0;

	for (uint64_t i = 0; i < args->a; i++) {
		tickets += word_add(r->fd, 0, 1);
		while ((old = word_cas(r->fd, 8, guess, guess + 1)) != guess)
			guess = old;
		guess++;
		++*own;
		if (i % 8 == 0)
			named_release(r);
	}
	named_release(r);
	return tickets;
}

TEST_F(shared, contended_counters_end_exact)
{
	const uint64_t each = scaled(150, 30), total = NODES * each;
	const uint64_t *words;

	open_everywhere(PAGE);
	words = (uint64_t *)r->p;
	EXPECT_EQ(total * (total - 1) / 2, everywhere(do_count, each));
	EXPECT_EQ(total, word_load(r->fd, 0));
	EXPECT_EQ(total, word_load(r->fd, 8));
	named_acquire(r);
	for (int i = 0; i < 2 + NODES; i++)
		EXPECT_EQ(i < 2 ? total : each, words[i]);
}

TEST_F(shared, atomics_meet_mappings_by_release_and_acquire)
{
	volatile uint64_t *word;

	open_everywhere(PAGE);
	word = (uint64_t *)r->p;
	*word = UINT64_MAX;
	named_release(r);
	EXPECT_EQ(UINT64_MAX, word_add(r->fd, 0, 3));
	EXPECT_EQ(2, word_cas(r->fd, 0, 3, 9));
	EXPECT_EQ(2, word_cas(r->fd, 0, 2, 7));
	named_acquire(r);
	EXPECT_EQ(7, *word);
}

TEST_F(shared, a_load_does_not_undo_a_put)
{
	struct ocm_ioc_open how = named_args("coherence-loads", NAMED_NEW, PAGE);
	pid_t loader;

	how.copies = 2;
	*r = named_open_with(&how);
	loader = spawn(for (;;) word_load(r->fd, 0));
	for (uint64_t value = 1; value <= scaled(100, 30); value++) {
		ASSERT_EQ(0, named_transfer(r->fd, OCM_XFER_PUT, 0, &value, sizeof(value)));
		ASSERT_EQ(value, word_load(r->fd, 0));
	}
	kill(loader, SIGKILL);
	EXPECT_EQ(128 + SIGKILL, wait_child(loader));
}

/* Waits for word 0 to leave .a, through a member with the flags .b. */
static int64_t do_wait(const struct agent_args *args)
{
	struct region own = named_open(args->text, args->b, 0);
	uint64_t now;

	word_add(r->fd, 8, 1);
	must(!word_wait(own.fd, 0, args->a, -1, &now));
	region_free(&own);
	return now;
}

static void ignore(int sig)
{
	(void)sig;
}

TEST_F(shared, wait_ends_by_a_change_a_timeout_or_a_signal)
{
	const struct itimerval often = { { 0, 50000 }, { 0, 50000 } }, never = {};
	struct agent_args args = {};
	uint64_t start, now;
	pid_t pid;

	open_everywhere(PAGE);
	snprintf(args.text, sizeof(args.text), "coherence-%d-%zu", getpid(), PAGE);
	agent_send(one, do_wait, &args);
	args.b = OCM_OPEN_WRITE;
	agent_send(two, do_wait, &args);
	pid = spawn(_exit(do_wait(&args)));
	ASSERT_TRUE(eventually(word_load(r->fd, 8) == NODES));

	EXPECT_EQ(ETIMEDOUT, word_wait(r->fd, 0, 0, 0, NULL));
	start = now_ms();
	EXPECT_EQ(ETIMEDOUT, word_wait(r->fd, 0, 0, 100, NULL));
	EXPECT_GE(now_ms() - start, 100);
	signal(SIGALRM, ignore);
	setitimer(ITIMER_REAL, &often, NULL);
	EXPECT_EQ(EINTR, word_wait(r->fd, 0, 0, -1, NULL));
	setitimer(ITIMER_REAL, &never, NULL);

	word_add(r->fd, 0, 42);
	EXPECT_EQ(42, agent_result(one));
	EXPECT_EQ(42, agent_result(two));
	EXPECT_EQ(42, wait_child(pid));
	EXPECT_EQ(0, word_wait(r->fd, 0, 0, 0, &now));
	EXPECT_EQ(42, now);
}

TEST_F(shared, a_read_in_flight_does_not_defeat_an_acquire)
{
	open_everywhere(LENGTH);
	agent_call(one, do_fill, 0, LENGTH, 1);
	ASSERT_TRUE(donors_hold(r, 0, 8, 1));
	region_evict(r);

	/* The old bytes have left the donor when it stores the new ones itself. */
	path_shape(1, FROM_DONOR, "delay 200ms");
	ASSERT_EQ(0, region_range(r->fd, OCM_IOC_PREFETCH, 0, PAGE));
	agent_call(one, do_fill, 0, PAGE, 2);
	named_acquire(r);
	EXPECT_TRUE(pattern_ok(r->p, 0, PAGE, 2));
	path_restore(1);
}

static int submit(int fd, uint32_t op, void *memory, size_t length)
{
	struct ocm_ioc_xfer xfer = { .op = op, .addr = (uintptr_t)memory, .length = length };
	struct ocm_ioc_batch batch = {
		.size = sizeof(batch), .xfers = (uintptr_t)&xfer, .count = 1, .xfer_size = sizeof(xfer),
	};

	return errno_of(ioctl(fd, OCM_IOC_SUBMIT, &batch));
}

static int reap(int fd)
{
	struct ocm_ioc_completion end;
	struct ocm_ioc_reap args = {
		.size = sizeof(args), .completions = (uintptr_t)&end, .max = 1, .min = 1, .timeout_ms = -1,
	};

	must(!ioctl(fd, OCM_IOC_REAP, &args) && args.out_count);
	return end.error;
}

static uint64_t pins_taken(void)
{
	must(!write_file("/proc/sys/vm/stat_refresh", "1"));
	return read_number("/proc/vmstat", "nr_foll_pin_acquired");
}

/* A transfer with a silent donor keeps its pages pinned for as long as we like. */
TEST_F(shared, pinned_pages_are_refreshed_and_keep_what_a_device_stores)
{
	const int source = region_filled(PAGE, 1, 2, 1).fd, sink = region_filled(PAGE, 1, 2, 1).fd;
	uint64_t pins;

	open_everywhere(2 * PAGE);
	ASSERT_EQ(0, madvise(r->p, r->length, MADV_RANDOM));
	path_cut(2, TO_DONOR);
	pins = pins_taken();
	ASSERT_EQ(0, submit(sink, OCM_XFER_PUT, r->p + PAGE, PAGE));
	ASSERT_EQ(0, submit(source, OCM_XFER_GET, r->p, 8));
	ASSERT_TRUE(eventually(pins_taken() >= pins + 2));

	named_release(r);
	agent_call(one, do_fill, 8, 2 * PAGE - 8, 2);
	named_acquire(r);
	EXPECT_EQ(2 * PAGE, region_query(r->fd).out_resident);
	EXPECT_TRUE(pattern_ok(r->p, 8, 2 * PAGE - 8, 2));
	agent_call(one, do_fill, 8, PAGE - 8, 3);

	path_restore(2);
	ASSERT_EQ(0, reap(source) | reap(sink));
	named_release(r);
	EXPECT_TRUE(agent_call(one, do_check, 0, 8, 1));
	EXPECT_TRUE(agent_call(one, do_check, 8, PAGE - 8, 3));
}

/* The donor gets the first store, and we never hear that. Undoing it is a change too. */
TEST_F(shared, a_failed_write_is_repeated_in_full)
{
	uint64_t put = pattern_word(32, 4);

	donors_up("--lend 32M --suspicion %zu", SUSPICION);
	open_everywhere(2 * PAGE);
	ASSERT_EQ(0, mlock(r->p, r->length));
	pattern_fill(r->p, 8, 8, 1);
	named_release(r);

	path_cut(1, FROM_DONOR);
	set_timeout(2 * SUSPICION * 1000);
	pattern_fill(r->p, 8, 16, 2);
	pattern_fill(r->p, PAGE, PAGE - 8, 2);
	EXPECT_EQ(EIO, region_range(r->fd, OCM_IOC_FLUSH, 0, r->length));
	EXPECT_EQ(ETIMEDOUT, word_wait(r->fd, 0, 0, 0, NULL));
	pattern_fill(r->p, 8, 8, 1);
	/* Storing what a failed put has left in the page changes nothing there. */
	EXPECT_EQ(EIO, named_transfer(r->fd, OCM_XFER_PUT, 32, &put, sizeof(put)));
	pattern_fill(r->p, 32, 8, 4);
	agent_call(one, do_fill, 2 * PAGE - 8, 8, 3);
	set_timeout(30000);
	path_restore(1);

	ASSERT_TRUE(eventually(!region_range(r->fd, OCM_IOC_FLUSH, 0, r->length)));
	EXPECT_TRUE(agent_call(two, do_check, 8, 8, 1));
	EXPECT_TRUE(agent_call(two, do_check, 16, 8, 2));
	EXPECT_TRUE(agent_call(two, do_check, 32, 8, 4));
	EXPECT_TRUE(agent_call(two, do_check, PAGE, PAGE - 8, 2));
	EXPECT_TRUE(agent_call(two, do_check, 2 * PAGE - 8, 8, 3));
}

static void prepare(void)
{
	agent_main();
	require_donors(2);
	require_shaping();
	*one = agent_start(1);
	*two = agent_start(2);
	donors_up("--lend 32M");
}

TEST_MAIN(prepare())
