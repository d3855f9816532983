/* SPDX-License-Identifier: GPL-2.0-only */
/* Lent pages, and how many this machine can spare. */
#ifndef OCM_DONOR_MEMORY_H
#define OCM_DONOR_MEMORY_H

#include <linux/mm_types.h>

/*
 * Zeroed pages, in aligned runs of 2 MiB where those can be had; or NULL. Never takes a NUMA
 * node's reserve, or invokes the OOM killer.
 */
struct page **ocm_memory_alloc(unsigned int nr_pages);
void ocm_memory_copy(struct page **to, struct page **from, unsigned int nr_pages);
void ocm_memory_free(struct page **pages, unsigned int nr_pages);

/* Bytes that could be lent, and bytes that this machine needs back. One of them is 0. */
void ocm_memory_balance(u64 *spare, u64 *needed);

#endif
