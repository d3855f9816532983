// SPDX-License-Identifier: GPL-2.0-only
/*
 * access CGROUP.PROCS anon|COPIES MIB fill [TRIAL...]
 *
 * Prints a figure for each trial, in a cgroup of a quarter of MIB, or for "synced"
 * one that holds it all. Unlike in "paging", a trial starts with nothing local and
 * ends with nothing unwritten, so that every page counted has crossed the wire.
 */
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "common.h"

#define STREAMS		4
#define THREADS		8
#define MISSES		2048
#define TOUCHES		4096
#define BURSTS		8
#define BURST_STORES	256

static volatile uint64_t *words;
static size_t pages;
static char memory_stat[PATH_MAX];
static int region = -1;
static size_t kernel_before, kernel_filled;
static uint64_t seed = 1;
static atomic_bool stop;

static uint64_t load(size_t page)
{
	uint64_t word = words[page * PAGE_WORDS];

	check(page * PAGE_WORDS, word, value(page));
	return word;
}

static void flush(void)
{
	if (region >= 0 && ocm_flush(region, 0, pages * PAGE))
		err(1, "ocm_flush");
}

static void evict(void)
{
	if (region >= 0 ? ocm_evict(region, 0, pages * PAGE) :
			  madvise((void *)words, pages * PAGE, MADV_PAGEOUT))
		err(1, "cannot evict");
}

static struct ocm_info counters(void)
{
	struct ocm_info info;

	if (ocm_query(region, &info, sizeof(info)))
		err(1, "ocm_query");
	return info;
}

static double micros_each(double start, size_t count)
{
	return (now() - start) * 1e6 / (double)count;
}

static size_t kernel_memory(void)
{
	return meminfo("SUnreclaim") + meminfo("VmallocUsed") + meminfo("Percpu");
}

static double fill(void)
{
	double start = now();

	for (size_t page = 0; page < pages; page++)
		words[page * PAGE_WORDS] = value(page);
	kernel_filled = kernel_memory();
	flush();
	return micros_each(start, pages);
}

static double interleaved(size_t count)
{
	size_t length = pages / count;
	double start = now();

	for (size_t step = 0; step < length; step++)
		for (size_t i = 0; i < count; i++)
			load(i * length + step);
	return micros_each(start, count * length);
}

static double seq(void)
{
	return interleaved(1);
}

static double streams(void)
{
	return interleaved(STREAMS);
}

static double back(void)
{
	double start = now();

	for (size_t page = pages; page--;)
		load(page);
	return micros_each(start, pages);
}

/* Each step fetches three pages and writes one back. */
static double triad(void)
{
	size_t length = pages / 3;
	double start = now(), result;

	for (size_t i = 0; i < length; i++)
		words[i * PAGE_WORDS + 1] = load(length + i) + load(2 * length + i);
	flush();
	result = micros_each(start, 4 * length);

	for (size_t i = 0; i < length; i++)
		check(i * PAGE_WORDS + 1, words[i * PAGE_WORDS + 1],
		      value(length + i) + value(2 * length + i));
	return result;
}

/* Fills the cgroup from the lower half, so that each miss has to make room. */
static void crowd(void)
{
	for (size_t page = 0; page < pages * 9 / 32; page++)
		load(page);
}

/* Picks distinct pages from the upper half of the region. */
static void choose(size_t *chosen, size_t count)
{
	for (size_t n = 0; n < count;) {
		size_t i = 0;

		chosen[n] = pages / 2 + next_random(&seed, pages / 2);
		while (chosen[i] != chosen[n])
			i++;
		n += i == n;
	}
}

static double miss_time(size_t percentile)
{
	static size_t chosen[MISSES];
	static double times[MISSES];

	choose(chosen, MISSES);
	for (size_t n = 0; n < MISSES; n++) {
		double start = now();

		load(chosen[n]);
		times[n] = micros_each(start, 1);
	}
	return quantile(times, MISSES, percentile);
}

static double miss(void)
{
	crowd();
	return miss_time(50);
}

static void *write_on(void *unused __attribute__((unused)))
{
	for (size_t n = 0; !stop; n++)
		words[n % (pages / 2) * PAGE_WORDS + 2] = n;
	return NULL;
}

static pthread_t spawn(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument))
		errx(1, "cannot start a thread");
	return thread;
}

static double tail(void)
{
	pthread_t writer;
	double result;

	/* So that the writer is at its limit of dirty pages from the start. */
	for (size_t page = pages / 8; page < pages / 2; page++)
		words[page * PAGE_WORDS + 2] = page;
	stop = false;
	writer = spawn(write_on, NULL);
	result = miss_time(99);
	stop = true;
	pthread_join(writer, NULL);
	return result;
}

static void *miss_on(void *chosen)
{
	for (size_t n = 0; n < TOUCHES / THREADS; n++)
		load(((size_t *)chosen)[n]);
	return NULL;
}

static double miss_in_parts(bool at_once)
{
	static size_t chosen[TOUCHES];
	pthread_t threads[THREADS];
	double start;

	crowd();
	choose(chosen, TOUCHES);
	start = now();
	for (size_t i = 0; i < THREADS; i++) {
		if (at_once)
			threads[i] = spawn(miss_on, chosen + i * TOUCHES / THREADS);
		else
			miss_on(chosen + i * TOUCHES / THREADS);
	}
	for (size_t i = 0; at_once && i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return micros_each(start, TOUCHES);
}

static double one_thread(void)
{
	return miss_in_parts(false);
}

static double threads(void)
{
	return miss_in_parts(true);
}

static size_t uniform(void)
{
	return next_random(&seed, pages);
}

/* Page n in proportion to 1 / (n + 1). Adjacent hot pages are the worst case for read-ahead. */
static size_t zipf(void)
{
	unsigned int doublings = 64 - __builtin_clzll(pages);

	for (;;) {
		size_t low = 1UL << next_random(&seed, doublings);
		size_t rank = low + next_random(&seed, low);

		if (rank <= pages && next_random(&seed, rank) < low)
			return rank - 1;
	}
}

/* Returns how many different pages it touched. */
static size_t scatter(size_t (*pick)(void), size_t touches, bool storing)
{
	bool *seen = calloc(pages, sizeof(*seen));
	size_t count = 0;

	if (!seen)
		err(1, "calloc");
	for (size_t n = 0; n < touches; n++) {
		size_t page = pick();

		if (storing)
			words[page * PAGE_WORDS + 3] = n;
		load(page);
		count += !seen[page];
		seen[page] = true;
	}
	free(seen);
	return count;
}

/*
 * Percent of fetched pages that were never touched. The module cannot tell, since it
 * counts every mapped page as used.
 */
static double waste(size_t (*pick)(void))
{
	uint64_t before = counters().read;
	size_t needed = scatter(pick, TOUCHES, false) * PAGE;

	evict();	/* Waits for what is being read ahead. */
	return 100 - 100 * (double)needed / (double)(counters().read - before);
}

static double waste_random(void)
{
	return waste(uniform);
}

static double waste_zipf(void)
{
	return waste(zipf);
}

/* Bytes written over 4 KiB for each page stored to, with msync() after each burst. */
static double amplification(size_t bursts, size_t stores)
{
	uint64_t before = counters().written;
	size_t needed = 0;

	while (bursts--) {
		needed += scatter(uniform, stores, true) * PAGE;
		if (msync((void *)words, pages * PAGE, MS_SYNC))
			err(1, "msync");
	}
	return (double)(counters().written - before) / (double)needed;
}

/* After a sequential pass, and as many stores again for the module to notice the change. */
static double settled(size_t bursts, size_t stores)
{
	seq();
	amplification(bursts, stores);
	return amplification(bursts, stores);
}

static double scattered(void)
{
	return settled(1, TOUCHES);
}

static double synced(void)
{
	return settled(BURSTS, BURST_STORES);
}

/* Kernel memory as a percent of the region, after the fill, with dirty pages at their limit. */
static double metadata(void)
{
	size_t growth = kernel_filled > kernel_before ? kernel_filled - kernel_before : 0;

	return 100 * (double)growth / (double)(pages * PAGE);
}

/* The cgroup's unreclaimable slab, likewise, with nothing cached. This process has a little too. */
static double charged(void)
{
	return 100 * (double)read_field(memory_stat, "slab_unreclaimable") / (double)(pages * PAGE);
}

static const struct trial {
	const char *name;
	double (*run)(void);
} trials[] = {
	{ "fill", fill },
	{ "seq", seq },
	{ "back", back },
	{ "streams", streams },
	{ "triad", triad },
	{ "miss", miss },
	{ "tail", tail },
	{ "thread", one_thread },
	{ "threads", threads },
	{ "uniform", waste_random },
	{ "zipf", waste_zipf },
	{ "scattered", scattered },
	{ "synced", synced },
	{ "metadata", metadata },
	{ "charged", charged },
	{ 0 }
};

static void run(const char *name)
{
	const struct trial *trial = trials;

	while (strcmp(trial->name, name) != 0)
		if (!(++trial)->name)
			errx(2, "unknown trial \"%s\"", name);
	evict();
	printf("%s %.4f\n", name, trial->run());
	fflush(stdout);
}

int main(int argc, char **argv)
{
	if (argc < 5 || strcmp(argv[4], "fill") != 0)
		errx(2, "usage: access CGROUP.PROCS anon|COPIES MIB fill [TRIAL...]");
	pages = number(argv[3]) * MIB / PAGE;
	if (pages < 4UL * TOUCHES || pages > UINT32_MAX)
		errx(2, "MIB must be at least 64, and under 16 TiB");
	enter_cgroup(argv[1]);
	snprintf(memory_stat, sizeof(memory_stat), "%s/memory.stat", dirname(argv[1]));
	kernel_before = kernel_memory();
	words = map_memory(argv[2], pages * PAGE, &region);

	for (int i = 4; i < argc; i++)
		run(argv[i]);
	return 0;
}
