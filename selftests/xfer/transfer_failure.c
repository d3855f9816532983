// SPDX-License-Identifier: GPL-2.0-only
/* Transfers whose donor is full, goes silent, or goes away. */
#include "../lib/donors.h"
#include "../lib/named.h"
#include "../lib/transfer.h"

#define SIZE		MiB
#define SHORT_MS	scaled(1500, 4000)
#define LONG_MS		100000

FIXTURE(donor) {
	struct region r;	/* on node 1 */
	char *data, *buf;
};

FIXTURE_SETUP(donor)
{
	int fd;

	donors_up("--timeout %d --lease %d --suspicion %zu", LONG_MS / 1000, 2 * LONG_MS / 1000,
		  scaled(1, 3));
	fd = device_open();
	ASSERT_EQ(0, region_create(fd, SIZE, 1, 1));
	self->r = region_map(fd, SIZE);
	self->data = noise(SIZE);
	self->buf = buffer(SIZE);
	ASSERT_EQ(0, transfer(fd, PUT(0, self->data, SIZE)));
}

FIXTURE_TEARDOWN(donor)
{
	path_restore(1);
}

/* With every other page discarded, each page that is read takes a record of over 128 bytes. */
TEST_F(donor, waiting_gets_are_charged_to_their_cgroup)
{
	const struct ocm_ioc_xfer get = GET(0, self->buf, SIZE), gets[] = { get, get, get, get };
	pid_t pids[8];
	const size_t records = ARRAY_SIZE(pids) * ARRAY_SIZE(gets) * SIZE / PAGE / 2;
	struct cgroup job = cgroup_new(NULL, 0);
	uint64_t before, done;

	for (size_t at = 0; at < SIZE; at += 2 * PAGE)
		ASSERT_EQ(0, region_range(self->r.fd, OCM_IOC_DISCARD, at, PAGE));
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
		pids[i] = spawn(memset(self->buf, 0, SIZE);
				cgroup_enter(&job);
				raise(SIGSTOP);
				_exit(batch(self->r.fd, OCM_IOC_TRANSFER, gets, ARRAY_SIZE(gets),
					    &done)));
		ASSERT_EQ(pids[i], waitpid(pids[i], NULL, WUNTRACED));
	}
	before = cgroup_get(&job, "memory.stat", "slab");

	path_cut(1, FROM_DONOR);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		kill(pids[i], SIGCONT);
	EXPECT_TRUE(eventually(cgroup_get(&job, "memory.stat", "slab") > before + 128 * records));
	path_restore(1);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		ASSERT_EQ(0, wait_child(pids[i]));
	cgroup_remove(&job);
}

static void on_signal(int sig)
{
	(void)sig;
}

TEST_F(donor, silence_gives_eio_and_loses_nothing)
{
	struct ocm_ioc_xfer get = GET(0, self->buf, SIZE / 2);
	struct sigaction action = { .sa_handler = on_signal };
	struct ocm_ioc_completion ends[2];
	int fd = self->r.fd;
	uint64_t done;
	pid_t pid;

	path_cut(1, FROM_DONOR);
	submit_all(fd, &GET(SIZE / 2, self->buf + SIZE / 2, SIZE / 2), 1);
	ASSERT_EQ(0, reap(fd, ends, 2, 1, 50));
	ASSERT_EQ(0, sigaction(SIGUSR1, &action, NULL));
	/* Again and again, since one may come before the wait begins. */
	pid = spawn(while (!kill(getppid(), SIGUSR1)) sleep_ms(100));
	ASSERT_EQ(-EINTR, reap(fd, ends, 2, 1, -1));
	kill(pid, SIGKILL);
	wait_child(pid);

	set_timeout(SHORT_MS);
	ASSERT_EQ(EIO, batch(fd, OCM_IOC_TRANSFER, &get, 1, &done));
	ASSERT_EQ(0, done);
	ASSERT_EQ(1, reap(fd, ends, 2, 1, -1));
	ASSERT_EQ(EIO, ends[0].error);
	ASSERT_EQ(0, ends[0].done);

	/* The buffer is the program's again: no late answer may land in it. */
	memset(self->buf, 0, SIZE);
	set_timeout(LONG_MS);
	path_restore(1);
	ASSERT_TRUE(holds(fd, 0, self->data, SIZE));
	ASSERT_TRUE(same(self->buf, buffer(SIZE), SIZE));
}

TEST_F(donor, failed_put_changes_nothing_outside_its_range)
{
	const size_t first = 5000, end = SIZE - 5000;
	int fd = self->r.fd;

	path_cut(1, FROM_DONOR);
	set_timeout(SHORT_MS);
	ASSERT_EQ(EIO, transfer(fd, PUT(first, self->buf, end - first)));
	set_timeout(LONG_MS);
	path_restore(1);
	ASSERT_TRUE(holds(fd, 0, self->data, first));
	ASSERT_TRUE(holds(fd, end, self->data + end, SIZE - end));

	ASSERT_EQ(0, transfer(fd, PUT(0, self->data, SIZE)));
	ASSERT_TRUE(same(self->r.p, self->data, SIZE));
}

TEST_F(donor, waiter_yields_to_sigkill_and_close_unpins)
{
	volatile int *started = shared_memory(sizeof(*started));
	int64_t pins = pages_pinned();
	uint64_t start;
	pid_t pid;

	path_cut(1, FROM_DONOR);
	submit_all(self->r.fd, &PUT(0, self->data, SIZE), 1);
	pid = spawn(*started = 1; transfer(self->r.fd, GET(0, self->buf, SIZE)));
	ASSERT_TRUE(eventually(*started));
	sleep_ms(200);
	kill(pid, SIGKILL);
	ASSERT_EQ(128 + SIGKILL, wait_child(pid));
	/* The put, which began earlier, has not timed out yet. */
	ASSERT_EQ(0, poll_events(self->r.fd, 0) & POLLIN);
	ASSERT_TRUE(eventually(pages_pinned() >= pins + (int64_t)(SIZE / PAGE)));

	start = now_ms();
	region_free(&self->r);
	ASSERT_TRUE(pins_fall_to(pins));
	ASSERT_LT(now_ms() - start, LONG_MS / 2);
}

TEST_F(donor, loss_gives_eio_and_says_how_much_was_done)
{
	int fd = self->r.fd, safe = device_open();
	struct ocm_ioc_xfer xfers[] = { PUT(0, self->data, 5000), COPY(5000, fd, 0, PAGE) };
	uint64_t done;

	ASSERT_EQ(0, node_run(0, "ocmctl lend 16M >/dev/null"));
	ASSERT_EQ(0, region_create(safe, SIZE, 1, 0));
	donor_restart(1, "");
	ASSERT_TRUE(eventually(region_query(fd).out_lost == SIZE));

	EXPECT_EQ(EIO, transfer(fd, GET(1, self->buf, 100)));
	EXPECT_EQ(EIO, transfer(fd, PUT(1, self->data, 100)));
	EXPECT_EQ(EIO, transfer_async(fd, GET(0, self->buf, SIZE)));
	EXPECT_EQ(EIO, transfer_async(fd, COPY(0, safe, 0, SIZE)));
	EXPECT_EQ(EIO, batch(safe, OCM_IOC_TRANSFER, xfers, 2, &done));
	EXPECT_EQ(5000, done);
	ASSERT_TRUE(holds(safe, 0, self->data, 5000));

	ASSERT_EQ(0, region_range(fd, OCM_IOC_DISCARD, 0, SIZE));
	ASSERT_TRUE(holds(fd, 0, buffer(SIZE), SIZE));
	ASSERT_EQ(0, transfer(fd, PUT(0, self->data, SIZE)));
	ASSERT_TRUE(holds(fd, 0, self->data, SIZE));
}

TEST_F(donor, a_put_that_finds_no_room_changes_nothing)
{
	struct ocm_ioc_snapshot snapshot = { .size = sizeof(snapshot), .source = self->r.fd };
	int fd = self->r.fd;

	ASSERT_EQ(0, ioctl(device_open(), OCM_IOC_SNAPSHOT, &snapshot));
	ASSERT_TRUE(same(self->r.p, self->data, SIZE));
	donor_lend(1, SIZE);
	EXPECT_EQ(ENOSPC, transfer(fd, PUT(8, self->buf, SIZE / 2)));
	EXPECT_EQ(ENOSPC, transfer_async(fd, PUT(8, self->buf, SIZE / 2)));
	EXPECT_EQ(ENOSPC, transfer(fd, COPY(0, fd, SIZE / 2, SIZE / 2)));

	EXPECT_EQ(0, region_query(fd).out_dirty);
	EXPECT_TRUE(same(self->r.p, self->data, SIZE));
	EXPECT_TRUE(holds(fd, 0, self->data, SIZE));
	EXPECT_EQ(0, ioctl(device_open(), OCM_IOC_SNAPSHOT, &snapshot));
}

static struct region named_cached(const char *data)
{
	struct region r = named_open("discarded", NAMED_NEW, SIZE);

	must(!transfer(r.fd, PUT(0, data, SIZE)));
	must(same(r.p, data, SIZE));
	return r;
}

/* Starts a discard of each @piece of @r while the donor is cut off, and kills them. */
static void kill_discards(const struct region *r, size_t piece)
{
	pid_t pids[SIZE / piece];

	path_cut(1, BOTH_WAYS);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++)
		pids[i] = spawn(region_range(r->fd, OCM_IOC_DISCARD, i * piece, piece));
	must(eventually(node_number(1, OCM_A_STATE) != OCM_NODE_UP));
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
		kill(pids[i], SIGKILL);
		must(wait_child(pids[i]) == 128 + SIGKILL);
	}
}

TEST_F(donor, loads_agree_with_the_donor_after_a_killed_discard)
{
	struct region r = named_cached(self->data);
	char *seen;

	kill_discards(&r, SIZE);
	path_restore(1);
	seen = copy_of(r.p, SIZE);
	/* This waits for the donor, and so does whatever the discard has left. */
	word_add(r.fd, SIZE - 8, 0);
	region_evict(&r);
	EXPECT_TRUE(same(r.p, seen, SIZE));
}

TEST_F(donor, a_killed_discard_does_not_undo_a_later_put)
{
	const size_t piece = SIZE / 32;
	struct region r = named_cached(self->data);
	struct ocm_ioc_completion end;
	char *later = noise(SIZE);

	kill_discards(&r, piece);
	for (size_t at = 0; at < SIZE; at += piece)
		submit_all(r.fd, &PUT(at, later + at, piece), 1);
	path_restore(1);
	for (size_t at = 0; at < SIZE; at += piece) {
		ASSERT_EQ(1, reap(r.fd, &end, 1, 1, -1));
		ASSERT_EQ(0, end.error);
	}
	EXPECT_TRUE(holds(r.fd, 0, later, SIZE));
}

TEST_MAIN(require_donors(1); require_shaping())
