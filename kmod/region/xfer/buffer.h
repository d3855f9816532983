/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_XFER_BUFFER_H
#define OCM_REGION_XFER_BUFFER_H

#include <linux/kref.h>
#include <linux/mm_types.h>

/**
 * struct ocm_buffer - user memory that stays pinned between transfers
 * @refs: its handle, and the transfers that use it
 * @mm: whose memory it is
 * @user: who is charged for it, or NULL
 * @addr: first byte
 * @length: bytes
 * @nr_pages: entries in @pages
 * @pages: from the one that holds @addr
 */
struct ocm_buffer {
	struct kref refs;
	struct mm_struct *mm;
	struct user_struct *user;
	unsigned long addr;
	unsigned long length;
	unsigned long nr_pages;
	struct page **pages;
};

struct ocm_buffer *ocm_buffer_pin(u64 addr, u64 length);

/* May sleep. */
void ocm_buffer_put(struct ocm_buffer *buffer);

/* Whether the caller's range lies in the buffer. */
bool ocm_buffer_contains(const struct ocm_buffer *buffer, u64 addr, u64 length);

/* Whether the range could be the caller's memory at all. */
bool ocm_is_user_range(u64 addr, u64 length);

#endif
