// SPDX-License-Identifier: GPL-2.0-only
/*
 * paging CGROUP.PROCS anon|COPIES MIB MAX_MS PATTERN[@PAGE_CLUSTER]...
 *
 * Touches one word a page, in each pattern in turn, and prints the microseconds
 * for each touch. The first pattern must be "fill". The others stop early after
 * MAX_MS, unless that is 0.
 */
#include "common.h"

#define STRIDE		16
#define SPARSE_SHARE	8

static volatile uint64_t *words;
static size_t pages;
static uint64_t seed = 1;
/* For each page, what "store" last put in its second word. */
static uint32_t *stored;

static void load(size_t page)
{
	check(page * PAGE_WORDS, words[page * PAGE_WORDS], value(page));
}

static void touch_fill(size_t n)
{
	words[n * PAGE_WORDS] = value(n);
}

/* Each pass over the region touches different pages from the last. */
static void touch_stride(size_t n)
{
	load((n * STRIDE + n * STRIDE / pages * (STRIDE / 2 + 1)) % pages);
}

static void touch_random(size_t n __attribute__((unused)))
{
	load(next_random(&seed, pages));
}

static void touch_store(size_t n)
{
	size_t page = next_random(&seed, pages);

	stored[page] = n + 1;
	words[page * PAGE_WORDS + 1] = value(n + 1);
}

static const struct pattern {
	const char *name;
	void (*touch)(size_t n);
	bool every_page;
} patterns[] = {
	{ "fill", touch_fill, true },
	{ "seq", load, true },
	{ "stride", touch_stride, false },
	{ "random", touch_random, false },
	{ "store", touch_store, false },
	{ 0 }
};

static void run(char *spec, double max_seconds)
{
	const char *name = strsep(&spec, "@");
	const struct pattern *pattern = patterns;
	size_t n, touches;
	double start;

	while (strcmp(pattern->name, name) != 0)
		if (!(++pattern)->name)
			errx(2, "unknown pattern \"%s\"", name);
	if (spec)
		write_file("/proc/sys/vm/page-cluster", spec);
	touches = pattern->every_page ? pages : pages / SPARSE_SHARE;

	start = now();
	for (n = 0; n < touches; n++) {
		if (max_seconds > 0 && n % 64 == 0 && now() - start > max_seconds)
			break;
		pattern->touch(n);
	}
	printf("%s %.2f\n", name, (now() - start) * 1e6 / (double)n);
	fflush(stdout);
}

static void check_stores(void)
{
	for (size_t page = 0; page < pages; page++) {
		size_t index = page * PAGE_WORDS + 1;

		if (stored[page]) {
			load(page);
			check(index, words[index], value(stored[page]));
		}
	}
}

int main(int argc, char **argv)
{
	if (argc < 6 || strncmp(argv[5], "fill", 4) != 0)
		errx(2, "usage: paging CGROUP.PROCS anon|COPIES MIB MAX_MS fill [PATTERN...]");
	pages = number(argv[3]) * MIB / PAGE;
	if (!pages || pages > UINT32_MAX)
		errx(2, "MIB must be at least 1, and under 16 TiB");
	stored = map_local(pages * sizeof(*stored));
	enter_cgroup(argv[1]);
	words = map_memory(argv[2], pages * PAGE, NULL);

	for (int i = 5; i < argc; i++)
		run(argv[i], i > 5 ? (double)number(argv[4]) / 1e3 : 0);
	check_stores();
	return 0;
}
