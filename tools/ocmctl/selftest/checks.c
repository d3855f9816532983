// SPDX-License-Identifier: GPL-2.0-only
/*
 * The checks. They aim at what differs between kernels and between cards: whether every store
 * is noticed, whether reclaim can free a region's pages, and whether a write that has completed
 * is there for the next read.
 *
 * A check changes a region and a local copy alike, has the region's pages dropped, and compares.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include <oncillamem.h>

#include "selftest.h"

#define KiB		((size_t)1 << 10)
#define MiB		((size_t)1 << 20)
#define PAGE		((size_t)getpagesize())
#define WORD		sizeof(uint64_t)
/* The module's largest folio. */
#define BLOCK		(64 * KiB)
/* arm64 merges the entries of a folio only if its address is aligned too. */
#define MAP_ALIGN	(2 * MiB)

#define AREA		(8 * BLOCK)
#define RANDOM_STORES	256
#define ADDERS		4
#define ADDS		50
/* A card makes many thousands of trials in this time. */
#define TRIALS_MS	500

#define TRY(call)	do { if ((call) < 0) check_fail("%.*s(): %m", (int)strcspn(#call, "("), #call); } while (0)

struct area {
	int region;
	size_t size;
	char *map;
	char *wanted;	/* the local copy */
};

/* Differs in each process, so that what an earlier check left on the donor cannot pass. */
static uint64_t seed(void)
{
	static uint64_t value;

	if (!value)
		TRY(getrandom(&value, sizeof(value), 0));
	return value;
}

static uint64_t word_at(uint64_t index)
{
	uint64_t word = (seed() + index) * 0x9e3779b97f4a7c15ULL;

	return word ^ word >> 29;
}

static uint64_t next_word(void)
{
	static uint64_t count;

	return word_at(count++);
}

static struct ocm_info info_of(int region)
{
	struct ocm_info info;

	TRY(ocm_query(region, &info, sizeof(info)));
	return info;
}

static char *map_anonymous(size_t size)
{
	char *map = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (map == MAP_FAILED)
		check_fail("mmap(): %m");
	return map;
}

static struct area area_of(int region, size_t size)
{
	struct area area = { .region = region, .size = size, .wanted = map_anonymous(size) };
	char *room = map_anonymous(size + MAP_ALIGN);

	area.map = mmap(room + -(uintptr_t)room % MAP_ALIGN, size, PROT_READ | PROT_WRITE,
			MAP_SHARED | MAP_FIXED, region, 0);
	if (area.map == MAP_FAILED)
		check_fail("cannot map a region: %m");
	return area;
}

/* One copy, whatever the site's default, so that a pool of any size will do. */
static const struct ocm_attr one_copy = { .size = sizeof(one_copy), .copies = 1 };

static struct area area_create(size_t size)
{
	int region = ocm_create(size, &one_copy);

	if (region < 0)
		check_fail("cannot create a region of %s: %m", size_label(size).text);
	return area_of(region, size);
}

/* Gives the local copy new words. */
static void invent(const struct area *area, size_t offset, size_t length)
{
	for (size_t at = offset; at < offset + length; at += WORD) {
		uint64_t word = next_word();

		memcpy(area->wanted + at, &word, offset + length - at < WORD ? offset + length - at : WORD);
	}
}

static void store(const struct area *area, size_t offset, size_t length)
{
	invent(area, offset, length);
	memcpy(area->map + offset, area->wanted + offset, length);
}

static void put(const struct area *area, size_t offset, size_t length)
{
	invent(area, offset, length);
	TRY(ocm_put(area->region, offset, area->wanted + offset, length, NULL));
}

/* @seen stands for the whole region. */
static void compare(const struct area *area, const char *seen, size_t offset, size_t length,
		    const char *when)
{
	if (!memcmp(seen + offset, area->wanted + offset, length))
		return;
	for (size_t at = offset; at < offset + length; at++)
		if (seen[at] != area->wanted[at])
			check_fail("wrong data %s: byte %#zx is %#04hhx, not %#04hhx", when, at, seen[at],
				   area->wanted[at]);
	check_fail("wrong data %s, which then changed by itself", when);
}

/* A page that stayed would hide a store that never reached the donor. */
static void evict(const struct area *area)
{
	/* Reclaim or compaction can hold a page for a moment. */
	for (int pass = 0; pass < 20; pass++) {
		TRY(ocm_evict(area->region, 0, area->size));
		if (!info_of(area->region).resident)
			return;
		sleep_ms(50);
	}
	check_fail("%s cannot be evicted", size_label(info_of(area->region).resident).text);
}

static void verify(const struct area *area, const char *when)
{
	evict(area);
	compare(area, area->map, 0, area->size, when);
}

/* Returns a region whose donor has data for every page, and of which nothing is cached. */
static struct area area_filled(size_t size)
{
	struct area area = area_create(size);

	put(&area, 0, size);
	return area;
}

static void check_sequential(void)
{
	struct area area = area_create(2 * AREA);

	compare(&area, area.map, 0, area.size, "in a new region");
	store(&area, 0, area.size);
	verify(&area, "after stores in rising order");
	evict(&area);
	for (size_t end = area.size; end; end -= PAGE)
		store(&area, end - PAGE / 2, PAGE / 2);
	verify(&area, "after stores in falling order");
}

static void check_random(void)
{
	struct area area = area_filled(2 * AREA);

	for (int i = 0; i < RANDOM_STORES; i++) {
		store(&area, next_word() % (area.size - WORD), WORD);
		if (i % 64 == 63)
			TRY(ocm_flush(area.region, 0, area.size));
	}
	verify(&area, "after random stores");
}

/*
 * The kernel may make all of a large folio's entries writable after a store to one page: when
 * it maps the folio for that store, or in mprotect(). Stores to the others then cause no fault.
 */
static void store_to_neighbours(const struct area *area, bool read_first, bool protect)
{
	evict(area);
	TRY(ocm_prefetch(area->region, 0, area->size));
	if (read_first)
		compare(area, area->map, 0, area->size, "after read-ahead");
	for (size_t at = 0; at < area->size; at += BLOCK)
		store(area, at + next_word() % BLOCK / PAGE * PAGE, WORD);
	if (protect) {
		TRY(mprotect(area->map, area->size, PROT_READ));
		TRY(mprotect(area->map, area->size, PROT_READ | PROT_WRITE));
	}
	for (size_t at = 0; at < area->size; at += PAGE)
		store(area, at + PAGE / 2, WORD);
	verify(area, read_first ? "in folios that were read first" : "in folios that were stored to first");
}

static void check_folios(void)
{
	struct area area = area_filled(AREA);

	store_to_neighbours(&area, true, false);
	store_to_neighbours(&area, false, false);
}

static void check_mprotect(void)
{
	struct area area = area_filled(AREA);

	store_to_neighbours(&area, true, true);
	store_to_neighbours(&area, false, true);
}

/* There is no room for a local copy. */
static void check_cgroup(void)
{
	struct area area = area_create(2 * (size_t)CHECK_MEMORY_MAX);
	uint64_t *words = (uint64_t *)area.map, fetched;

	for (size_t i = 0; i < area.size / WORD; i++)
		words[i] = word_at(i);
	for (size_t i = 0; i < area.size / WORD; i++)
		if (words[i] != word_at(i))
			check_fail("wrong data after reclaim: word %#zx is %#" PRIx64 ", not %#" PRIx64,
				   i, words[i], word_at(i));
	fetched = info_of(area.region).read;
	if (fetched < area.size - CHECK_MEMORY_MAX)
		check_fail("the limit did not hold: only %s of %s came from the donor",
			   size_label(fetched).text, size_label(area.size).text);
}

/* The range starts and ends within folios, and has dirty, clean and absent pages. */
static void check_discard(void)
{
	struct area area = area_filled(AREA);
	size_t start = BLOCK + PAGE, length = area.size - 2 * start;

	TRY(ocm_prefetch(area.region, 0, 3 * BLOCK));
	store(&area, 0, 2 * BLOCK);
	store(&area, area.size - 2 * BLOCK, 2 * BLOCK);
	TRY(ocm_discard(area.region, start, length));
	memset(area.wanted + start, 0, length);
	compare(&area, area.map, 0, area.size, "after a discard");
	store(&area, area.size / 2 + WORD, WORD);
	verify(&area, "after a discard and a store");
}

/* Odd offsets and lengths take the card's scatter lists through their partial pages. */
static void check_transfers(void)
{
	struct area area = area_create(2 * AREA), other = area_create(AREA);
	char *buffer = map_anonymous(area.size);

	put(&area, 3, area.size - 8);
	for (size_t length = 1; length < AREA; length = 5 * length + 2)
		put(&area, next_word() % AREA, length);
	store(&area, AREA - 5, PAGE);
	TRY(ocm_get(area.region, 1, buffer + 1, area.size - 1, NULL));
	compare(&area, buffer, 0, area.size, "from a get");

	TRY(ocm_copy_range(other.region, 7, area.region, AREA / 2 + 1, AREA - 9, NULL));
	memcpy(other.wanted + 7, area.wanted + AREA / 2 + 1, AREA - 9);
	verify(&other, "after a copy");
	verify(&area, "after puts");
}

static struct area area_named(size_t size)
{
	char name[32];
	int region;

	snprintf(name, sizeof(name), "selftest-%016" PRIx64, seed());
	region = ocm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, size, &one_copy);
	if (region < 0)
		check_fail("cannot create a named region: %m");
	return area_of(region, size);
}

/* Only the bytes that changed are written, which the module finds by comparing. */
static void check_named(void)
{
	struct area area = area_named(AREA / 2);

	store(&area, 0, area.size);
	TRY(ocm_release(area.region, 0, area.size));
	for (size_t at = 0; at < PAGE; at += 3)
		store(&area, BLOCK + at, 1);
	verify(&area, "after scattered stores");
	store_to_neighbours(&area, true, true);
	store_to_neighbours(&area, false, false);
}

/* Adds to both halves of the word, so that a wrong byte order shows. */
#define ADDEND		0x100000003ULL

static void *add(void *area)
{
	for (int i = 0; i < ADDS; i++)
		TRY(ocm_fetch_add(((struct area *)area)->region, WORD, ADDEND, NULL));
	return NULL;
}

static void check_atomics(void)
{
	struct area area = area_named(BLOCK);
	uint64_t sum, old, desired = next_word();
	pthread_t adders[ADDERS];

	put(&area, 0, area.size);
	memcpy(&sum, area.wanted + WORD, WORD);
	sum += ADDEND * ADDERS * ADDS;
	for (int i = 0; i < ADDERS; i++)
		if (pthread_create(&adders[i], NULL, add, &area))
			check_fail("cannot start a thread");
	for (int i = 0; i < ADDERS; i++)
		pthread_join(adders[i], NULL);

	TRY(ocm_compare_swap(area.region, WORD, ~sum, 0, &old));
	if (old != sum)
		check_fail("wrong data after additions: %#" PRIx64 ", not %#" PRIx64, old, sum);
	TRY(ocm_compare_swap(area.region, WORD, sum, desired, &old));
	memcpy(area.wanted + WORD, &desired, WORD);
	verify(&area, "after a compare-and-swap");
}

/*
 * A write completes when the donor's card acknowledges it, which may be before it reaches memory.
 * A put uses one queue pair, and a fault another. So read the write's last page at once.
 */
static void write_then_fault(int writes)
{
	struct area area = area_filled(AREA);
	const size_t length = 4 * PAGE;
	uint64_t start = now_ms(), faults;

	TRY(madvise(area.map, area.size, MADV_RANDOM));
	do {
		evict(&area);
		faults = info_of(area.region).faults;
		for (size_t at = 0; at < area.size; at += length) {
			for (int i = 0; i < writes; i++)
				put(&area, at, length);
			compare(&area, area.map, at + length - PAGE, PAGE, "just after a write");
		}
		if (info_of(area.region).faults - faults < area.size / length)
			check_fail("the reads did not go to the donor");
	} while (now_ms() - start < TRIALS_MS);
	verify(&area, "some time after a write");
}

static void check_write_read(void)
{
	write_then_fault(1);
}

static void check_write_twice(void)
{
	write_then_fault(2);
}

const struct check checks[] = {
	{ "sequential", "stores in order survive eviction", check_sequential, false },
	{ "random", "random stores survive eviction", check_random, false },
	{ "folios", "stores to each page of a large folio survive", check_folios, false },
	{ "mprotect", "they also survive after mprotect()", check_mprotect, false },
	{ "cgroup", "a region works in a cgroup of half its size", check_cgroup, true },
	{ "discard", "a discard zeroes its range, and no more", check_discard, false },
	{ "transfers", "puts, gets and copies move the right bytes", check_transfers, false },
	{ "named", "stores to a named region survive eviction", check_named, false },
	{ "atomics", "additions from several threads all count", check_atomics, false },
	{ "write-read", "a read on another queue pair sees a write at once", check_write_read, false },
	{ "write-twice", "it sees the later of two writes", check_write_twice, false },
	{}
};
