// SPDX-License-Identifier: GPL-2.0-only
/* The mutex and the barrier over a mock device, with deaths and failures at every step. */
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <kselftest_harness.h>

#include "device_mock.h"

#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 120

#define PARTIES	4

static int region;

static struct ocm_mutex *new_mutex(void)
{
	struct ocm_mutex *mutex = ocm_mutex_open(region, AT_OBJECT, NULL);

	must(mutex);
	return mutex;
}

static struct ocm_barrier *new_barrier(unsigned int parties)
{
	struct ocm_barrier *barrier = ocm_barrier_open(region, AT_OBJECT, parties, NULL);

	must(barrier);
	return barrier;
}

/* Outside the region, so it tells the truth. */
struct witness {
	bool inside;
	uint64_t begun, finished, repairs;
};

/* The only failures that the mock causes. */
static bool was_injected(void)
{
	return errno == ECONNRESET || errno == EIO;
}

/* Keeps two words equal, until something goes wrong or it has done @rounds. */
static void count_up(struct ocm_mutex *mutex, volatile struct witness *witness, int rounds)
{
	for (int round = 0; round < rounds; round++) {
		int err = errno_of(ocm_mutex_lock(mutex, round % 8 ? -1 : 0));

		if (err == ETIMEDOUT)
			err = errno_of(ocm_mutex_lock(mutex, -1));
		if (err == EOWNERDEAD) {
			mock_cache[1] = mock_cache[0];
			witness->repairs++;
		} else if (err) {
			must(was_injected());
			break;
		} else {
			must(!witness->inside);
		}
		witness->inside = true;
		must(mock_cache[0] == mock_cache[1]);
		must(mock_cache[0] >= witness->finished && mock_cache[0] <= witness->begun);
		witness->finished = mock_cache[0];
		witness->begun = ++mock_cache[0];
		sched_yield();
		mock_cache[1]++;
		witness->inside = false;
		if (ocm_mutex_unlock(mutex)) {
			must(was_injected());
			break;
		}
	}
}

static struct {
	struct ocm_mutex *mutex;
	struct witness *witness;
} job;

static void *count_in_thread(void *unused)
{
	count_up(job.mutex, job.witness, 300);
	return unused;
}

TEST(mutex_counts_exactly_among_processes_and_threads)
{
	pid_t pids[PARTIES];
	pthread_t thread;

	region = mock_region();
	job.witness = shared_memory(sizeof(*job.witness));
	for (int i = 0; i < PARTIES; i++)
		pids[i] = spawn(job.mutex = new_mutex();
				must(!pthread_create(&thread, NULL, count_in_thread, NULL));
				count_in_thread(NULL);
				must(!pthread_join(thread, NULL)));
	for (int i = 0; i < PARTIES; i++)
		ASSERT_EQ(0, wait_child(pids[i]));
	ASSERT_EQ(0, ocm_acquire(region, 0, AT_OBJECT));
	EXPECT_EQ(PARTIES * 600, mock_cache[0]);
	EXPECT_EQ(0, job.witness->repairs);
}

/* One whose step failed lingers, since its process's end must not be what frees the others. */
static void count_in_peril(struct witness *witness, uint64_t seed, int done)
{
	struct ocm_mutex *mutex = new_mutex();

	mock_peril(seed, 150);
	count_up(mutex, witness, 200);
	mock_peril(0, 0);
	must(write(done, "", 1) == 1);
	pause();
}

TEST(mutex_excludes_whenever_its_users_die)
{
	struct witness *witness = shared_memory(sizeof(*witness));
	uint64_t seed = test_seed();

	region = mock_region();
	for (int trial = 0; trial < 40; trial++) {
		pid_t pids[PARTIES];
		int pipes[PARTIES][2];
		char byte;

		for (int i = 0; i < PARTIES; i++) {
			uint64_t own = random_next(&seed);

			ASSERT_EQ(0, pipe(pipes[i]));
			pids[i] = spawn(count_in_peril(witness, own, pipes[i][1]));
			close(pipes[i][1]);
		}
		usleep(random_below(&seed, 3000));
		kill(pids[0], SIGKILL);
		for (int i = 0; i < PARTIES; i++) {
			ASSERT_LE(0, read(pipes[i][0], &byte, 1));
			close(pipes[i][0]);
		}
		for (int i = 0; i < PARTIES; i++) {
			kill(pids[i], SIGKILL);
			ASSERT_EQ(KILLED, wait_child(pids[i]));
		}
	}
	TH_LOG("%ju turns, %ju repairs", witness->finished, witness->repairs);
	EXPECT_LT(10, witness->repairs);
}

static void *lock_and_end(void *mutex)
{
	must(!ocm_mutex_lock(mutex, -1));
	return NULL;
}

static void *meddle(void *mutex)
{
	must(errno_of(ocm_mutex_unlock(mutex)) == EPERM);
	must(errno_of(ocm_mutex_lock(mutex, 5)) == ETIMEDOUT);
	must(errno_of(ocm_mutex_close(mutex)) == EBUSY);
	return NULL;
}

static void in_thread(void *(*fn)(void *), void *argument)
{
	pthread_t thread;

	must(!pthread_create(&thread, NULL, fn, argument) && !pthread_join(thread, NULL));
}

TEST(mutex_belongs_to_a_thread)
{
	struct ocm_mutex *mutex, *other;

	region = mock_region();
	mutex = new_mutex();
	other = new_mutex();
	in_thread(lock_and_end, mutex);
	ASSERT_EQ(EOWNERDEAD, errno_of(ocm_mutex_lock(other, 0)));
	EXPECT_EQ(EDEADLK, errno_of(ocm_mutex_lock(other, -1)));
	EXPECT_EQ(ETIMEDOUT, errno_of(ocm_mutex_lock(mutex, 0)));
	EXPECT_EQ(ETIMEDOUT, errno_of(ocm_mutex_lock(mutex, 30)));
	EXPECT_EQ(EINVAL, errno_of(ocm_mutex_lock(mutex, -2)));
	in_thread(meddle, other);

	/* Closing passes the news on, and unlocking ends it. */
	ASSERT_EQ(0, ocm_mutex_close(other));
	ASSERT_EQ(EOWNERDEAD, errno_of(ocm_mutex_lock(mutex, 0)));
	ASSERT_EQ(0, ocm_mutex_unlock(mutex));
	EXPECT_EQ(EPERM, errno_of(ocm_mutex_unlock(mutex)));
	EXPECT_EQ(0, ocm_mutex_lock(mutex, 0));
	EXPECT_EQ(0, ocm_mutex_close(mutex));
}

static void outlive(struct ocm_mutex *inherited, int ready, int until)
{
	char byte;

	prctl(PR_SET_PDEATHSIG, 0);
	must(errno_of(ocm_mutex_unlock(inherited)) == EBADF);
	must(errno_of(ocm_mutex_lock(inherited, 0)) == EBADF);
	must(write(ready, "", 1) == 1 && read(until, &byte, 1) == 0);
}

TEST(a_child_does_not_keep_a_dead_holder_alive)
{
	int ready[2], until[2];
	struct ocm_mutex *mutex;
	pid_t holder;
	char byte;

	region = mock_region();
	ASSERT_EQ(0, pipe(ready) || pipe(until));
	holder = spawn(close(until[1]);
		       mutex = new_mutex();
		       must(!ocm_mutex_lock(mutex, 0));
		       (void)spawn(outlive(mutex, ready[1], until[0]));
		       close(ready[1]);
		       pause());
	close(ready[1]);
	ASSERT_EQ(1, read(ready[0], &byte, 1));
	mutex = new_mutex();
	EXPECT_EQ(ETIMEDOUT, errno_of(ocm_mutex_lock(mutex, 0)));
	kill(holder, SIGKILL);
	EXPECT_EQ(EOWNERDEAD, errno_of(ocm_mutex_lock(mutex, -1)));
	ocm_mutex_close(mutex);
}

TEST(the_mutex_is_kept_for_a_waiter_but_not_for_ever)
{
	uint64_t alone, word, start;
	struct ocm_mutex *mutex;
	pid_t waiter;

	region = mock_region();
	mutex = new_mutex();
	ASSERT_EQ(0, ocm_mutex_lock(mutex, 0) || ocm_atomic_load(region, AT_OBJECT, &alone));
	waiter = spawn(must(!ocm_mutex_lock(new_mutex(), -1)));
	ASSERT_TRUE(eventually(!ocm_atomic_load(region, AT_OBJECT, &word) && word != alone));
	kill(waiter, SIGSTOP);
	ASSERT_EQ(waiter, waitpid(waiter, NULL, WUNTRACED));

	start = now_ms();
	ASSERT_EQ(0, ocm_mutex_unlock(mutex) || ocm_mutex_lock(mutex, -1));
	EXPECT_LE(start + 10, now_ms());
	kill(waiter, SIGCONT);
	ASSERT_EQ(0, ocm_mutex_unlock(mutex));
	EXPECT_EQ(0, wait_child(waiter));
	ocm_mutex_close(mutex);
}

#define ROUNDS	50

/* Exits with 2 plus the rounds that it passed. */
static void run_rounds(int self, uint64_t seed, unsigned int odds)
{
	struct ocm_barrier *barrier = new_barrier(PARTIES);

	mock_peril(seed, odds);
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t *row = &mock_cache[round % 2 * PARTIES];
		int err;

		row[self] = round + 1;
		do
			err = errno_of(ocm_barrier_wait(barrier, self ? -1 : 0));
		while (err == ETIMEDOUT);
		if (err == EOWNERDEAD) {
			mock_peril(0, 0);
			must(errno_of(ocm_barrier_wait(barrier, -1)) == EOWNERDEAD);
			_exit(2 + round);
		}
		if (err) {
			must(was_injected());
			raise(SIGKILL);
		}
		for (int i = 0; i < PARTIES; i++)
			must(row[i] == round + 1U);
	}
	_exit(2 + ROUNDS);
}

TEST(all_pass_a_round_or_none_does)
{
	uint64_t seed = test_seed();
	int broken = 0;

	for (int trial = 0; trial < 60; trial++) {
		int agreed = 0, deaths = 0;
		pid_t pids[PARTIES];

		region = mock_region();
		for (int i = 0; i < PARTIES; i++) {
			uint64_t own = random_next(&seed);

			pids[i] = spawn(run_rounds(i, own, trial && i ? 300 : 0));
		}
		for (int i = 0; i < PARTIES; i++) {
			int status = wait_child(pids[i]);

			deaths += status == KILLED;
			if (status == KILLED)
				continue;
			agreed = agreed ?: status;
			ASSERT_LE(2, status);
			ASSERT_EQ(agreed, status);
		}
		ASSERT_TRUE(deaths || agreed == 2 + ROUNDS);
		broken += agreed < 2 + ROUNDS;
	}
	EXPECT_LT(10, broken);
}

TEST(a_party_that_timed_out_has_still_arrived)
{
	struct ocm_barrier *first, *second;

	region = mock_region();
	first = new_barrier(2);
	EXPECT_EQ(ETIMEDOUT, errno_of(ocm_barrier_wait(first, 30)));
	EXPECT_EQ(ETIMEDOUT, errno_of(ocm_barrier_wait(first, 0)));
	second = new_barrier(2);
	EXPECT_EQ(0, ocm_barrier_wait(second, 0));
	EXPECT_EQ(ETIMEDOUT, errno_of(ocm_barrier_wait(second, 0)));
	EXPECT_EQ(0, ocm_barrier_wait(first, 0));
	EXPECT_EQ(0, ocm_barrier_wait(first, 0));
	EXPECT_EQ(0, ocm_barrier_close(first));
	EXPECT_EQ(0, ocm_barrier_wait(second, 0));
	EXPECT_EQ(EOWNERDEAD, errno_of(ocm_barrier_wait(second, -1)));
	EXPECT_EQ(0, ocm_barrier_close(second));
}

TEST(one_waiter_finds_one_dead_party_among_many)
{
	struct ocm_barrier *parties[30];

	region = mock_region();
	for (size_t i = 0; i < ARRAY_SIZE(parties); i++)
		parties[i] = new_barrier(ARRAY_SIZE(parties));
	ocm_barrier_close(parties[29]);
	EXPECT_EQ(EOWNERDEAD, errno_of(ocm_barrier_wait(parties[0], -1)));
	for (size_t i = 0; i < 29; i++) {
		EXPECT_EQ(EOWNERDEAD, errno_of(ocm_barrier_wait(parties[i], 0)));
		ocm_barrier_close(parties[i]);
	}
}

#define error_of(call)	((call) ? 0 : errno)

TEST(bad_arguments_are_refused)
{
	struct ocm_barrier *only;

	region = mock_region();
	EXPECT_EQ(EINVAL, error_of(ocm_mutex_open(region, 4, NULL)));
	EXPECT_EQ(ERANGE, error_of(ocm_mutex_open(region, MOCK_SIZE, NULL)));
	EXPECT_EQ(ERANGE, error_of(ocm_mutex_open(region, -8, NULL)));
	EXPECT_EQ(ERANGE, error_of(ocm_mutex_open(region, 0, &(struct ocm_span){ 8, -1 })));
	EXPECT_EQ(EBADF, error_of(ocm_mutex_open(-1, 0, NULL)));
	EXPECT_EQ(EINVAL, error_of(ocm_barrier_open(region, 0, 0, NULL)));
	EXPECT_EQ(E2BIG, error_of(ocm_barrier_open(region, 0, OCM_PARTIES_MAX + 1, NULL)));
	EXPECT_EQ(ERANGE, error_of(ocm_barrier_open(region, MOCK_SIZE - 16, 1, NULL)));
	only = new_barrier(1);
	EXPECT_EQ(EINVAL, error_of(ocm_barrier_open(region, AT_OBJECT, 2, NULL)));
	EXPECT_EQ(EUSERS, error_of(ocm_barrier_open(region, AT_OBJECT, 1, NULL)));
	EXPECT_EQ(0, ocm_barrier_wait(only, 0));
	ocm_barrier_close(only);
}

TEST_HARNESS_MAIN
