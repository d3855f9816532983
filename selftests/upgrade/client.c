// SPDX-License-Identifier: GPL-2.0-only
/*
 * A program of the last release: it may use only what that libocm has.
 *
 *   borrow RANK      fills a region and its snapshot on that donor, and a thin region
 *                    on any; says "ready", and checks them at the end of its input
 *   share NAME 0|1   one of two processes that work on a named region on rank 1
 */
#include <err.h>
#include <fcntl.h>
#include <oncillasync.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define LENGTH		(5 << 19)	/* more than one stripe on each extent of a band */
#define TIMEOUT_MS	60000
#define ROUNDS		8

/* The named region. */
#define SHARED_BYTES	16384
#define AT_COUNTER	SHARED_BYTES
#define AT_ATOMIC	(AT_COUNTER + 4096)
#define AT_MUTEX	(AT_ATOMIC + 8)
#define AT_BARRIER	(AT_MUTEX + OCM_MUTEX_SIZE)
#define AT_CHANNEL	(AT_ATOMIC + 4096)

#define must(cond) do {						\
	if (!(cond))						\
		err(1, "line %d: %s", __LINE__, #cond);		\
} while (0)

#define expect(cond) do {					\
	if (!(cond))						\
		errx(1, "line %d: not so: %s", __LINE__, #cond);\
} while (0)

/* Differs between any two pages and any two seeds. */
static uint64_t pattern(size_t index, uint64_t seed)
{
	return (index + (seed << 32)) * 0x9e3779b97f4a7c15ULL;
}

static void fill(int region, uint64_t seed)
{
	uint64_t *words = ocm_map(region);

	must(words);
	for (size_t i = 0; i < LENGTH / sizeof(*words); i++)
		words[i] = pattern(i, seed);
	must(!ocm_munmap(words));
	must(!ocm_evict(region, 0, LENGTH));
}

/* Nothing is cached, so both ways of reading go to the donors. */
static void check(int region, uint64_t seed)
{
	static uint64_t copy[LENGTH / sizeof(uint64_t)];
	const uint64_t *words = ocm_map(region);
	struct ocm_info info;

	must(words);
	must(!ocm_query(region, &info, sizeof(info)));
	expect(info.state == OCM_STATE_HEALTHY && info.length == LENGTH && !info.resident);
	must(!ocm_get(region, 0, copy, LENGTH, NULL));
	for (size_t i = 0; i < LENGTH / sizeof(*words); i++)
		expect(copy[i] == pattern(i, seed) && words[i] == copy[i]);
}

static void borrow(uint32_t rank)
{
	struct ocm_attr attr = { sizeof(attr), OCM_ATTR_NODE, 1, rank };
	int region, snapshot, thin;

	region = ocm_create(LENGTH, &attr);
	must(region >= 0);
	fill(region, 1);
	snapshot = ocm_snapshot(region);
	must(snapshot >= 0);
	fill(region, 2);

	attr = (struct ocm_attr){ sizeof(attr), OCM_ATTR_THIN, 1, 0 };
	thin = ocm_create(LENGTH, &attr);
	must(thin >= 0);
	fill(thin, 3);

	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	check(snapshot, 1);
	check(region, 2);
	check(thin, 3);
}

static void count_together(int region, uint64_t *counter)
{
	struct ocm_mutex *mutex = ocm_mutex_open(region, AT_MUTEX, NULL);

	must(mutex);
	for (int i = 0; i < ROUNDS; i++) {
		must(!ocm_mutex_lock(mutex, TIMEOUT_MS));
		++*counter;
		must(!ocm_mutex_unlock(mutex));
		must(!ocm_fetch_add(region, AT_ATOMIC, 1, NULL));
	}
	must(!ocm_mutex_close(mutex));
}

static void pass_messages(int region, const struct ocm_channel_shape *shape, enum ocm_end end)
{
	struct ocm_channel *channel = ocm_channel_open(region, AT_CHANNEL, shape, end);

	must(channel);
	for (int i = 0; i < ROUNDS; i++) {
		uint64_t sent = pattern(i, 4), got;

		if (end == OCM_SENDER) {
			must(!ocm_channel_send(channel, &sent, sizeof(sent), TIMEOUT_MS));
		} else {
			must(ocm_channel_receive(channel, &got, sizeof(got), TIMEOUT_MS) == sizeof(got));
			expect(got == sent);
		}
	}
	must(!ocm_channel_close(channel));
}

static void share(const char *name, unsigned int me)
{
	const struct ocm_channel_shape shape = { .slots = 3, .message_size = 24 };
	const struct ocm_attr attr = { sizeof(attr), OCM_ATTR_NODE, 1, 1 };
	int region = ocm_open(name, O_RDWR | O_CREAT, 0600, AT_CHANNEL + ocm_channel_size(&shape),
			      &attr);
	struct ocm_barrier *barrier;
	uint64_t *counter, total;
	uint8_t *bytes;

	must(region >= 0);
	bytes = ocm_map(region);
	barrier = ocm_barrier_open(region, AT_BARRIER, 2, NULL);
	must(bytes && barrier);
	counter = (uint64_t *)(bytes + AT_COUNTER);

	/* Both store to the same pages, so the donor has to merge their bytes. */
	for (size_t i = me; i < SHARED_BYTES; i += 2)
		bytes[i] = pattern(i, 5) >> 56;
	must(!ocm_barrier_wait(barrier, TIMEOUT_MS));
	count_together(region, counter);
	pass_messages(region, &shape, me ? OCM_RECEIVER : OCM_SENDER);
	must(!ocm_barrier_wait(barrier, TIMEOUT_MS));

	for (size_t i = 0; i < SHARED_BYTES; i++)
		expect(bytes[i] == pattern(i, 5) >> 56);
	must(!ocm_atomic_load(region, AT_ATOMIC, &total));
	expect(*counter == 2 * ROUNDS && total == 2 * ROUNDS);
	must(!ocm_barrier_close(barrier));
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "borrow"))
		borrow(strtoul(argv[2], NULL, 10));
	else if (argc == 4 && !strcmp(argv[1], "share"))
		share(argv[2], strtoul(argv[3], NULL, 10));
	else
		errx(2, "usage: client borrow RANK | client share NAME 0|1");
	return 0;
}
