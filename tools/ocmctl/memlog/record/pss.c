// SPDX-License-Identifier: GPL-2.0-only
/* Pss charges each process a share of the pages that it shares, so that sums count a page once. */
#include <string.h>
#include <unistd.h>

#include "pss.h"

#define UNKNOWN	UINT64_MAX

/* The kernel walks the page tables for this, and only if we could trace the process. */
static uint64_t read_pss(pid_t thread)
{
	static const char label[] = "\nPss:";
	char text[1024];
	const char *found;

	read_text(text, sizeof(text), "/proc/%d/smaps_rollup", thread);
	found = strstr(text, label);
	return found ? strtoull(found + strlen(label), NULL, 10) : UNKNOWN;
}

static uint64_t read_rss(pid_t thread)
{
	char text[128];

	read_text(text, sizeof(text), "/proc/%d/statm", thread);
	return strtoull(text + strcspn(text, " "), NULL, 10) * (sysconf(_SC_PAGESIZE) >> 10);
}

uint64_t pss_measure(const struct pids *threads)
{
	uint64_t *kib = xcalloc(threads->count, sizeof(*kib)), sum = 0;

	for (size_t i = 0; i < threads->count; i++)
		kib[i] = read_pss(threads->at[i]);
	/* A process that has ended since left its share to those read later. Its RSS is 0 now. */
	for (size_t i = 0; i < threads->count; i++) {
		uint64_t rss = read_rss(threads->at[i]);

		sum += kib[i] < rss ? kib[i] : rss;
	}
	free(kib);
	return sum;
}
