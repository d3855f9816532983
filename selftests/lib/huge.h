/* SPDX-License-Identifier: GPL-2.0-only */
/* Huge folios, as far as a process can see them. */
#ifndef SELFTESTS_HUGE_H
#define SELFTESTS_HUGE_H

#include "harness.h"

#define HUGE		(2 * MiB)
#define NO_HUGE_PMD	"this kernel does not map 2 MiB with one PMD"

static inline bool has_huge_pmd(void)
{
	const char *path = "/sys/kernel/mm/transparent_hugepage/hpage_pmd_size";

	return !access(path, R_OK) && read_number(path, "") == HUGE;
}

static inline void require_huge_pmd(void)
{
	if (!has_huge_pmd())
		ksft_exit_skip(NO_HUGE_PMD "\n");
}

/* How many bytes of files this process has mapped by PMDs. */
static inline size_t pmd_mapped(void)
{
	return read_number("/proc/self/smaps_rollup", "FilePmdMapped:") * KiB;
}

#endif
