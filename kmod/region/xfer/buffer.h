/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_XFER_BUFFER_H
#define OCM_REGION_XFER_BUFFER_H

#include <linux/kref.h>
#include <linux/mm_types.h>

/* User memory that stays pinned between transfers. */
struct ocm_buffer {
	struct kref refs;		/* its handle, and the requests that use it */
	struct mm_struct *mm;		/* the address space of @addr */
	struct user_struct *user;	/* whose RLIMIT_MEMLOCK it counts against, or NULL */
	unsigned long addr;
	unsigned long length;		/* in bytes */
	unsigned long nr_pages;
	struct page **pages;		/* starting with the page that contains @addr */
};

struct ocm_buffer *ocm_buffer_pin(u64 addr, u64 length);

/* May sleep. */
void ocm_buffer_put(struct ocm_buffer *buffer);

/* Whether a range of user addresses lies in the buffer. */
bool ocm_buffer_contains(const struct ocm_buffer *buffer, u64 addr, u64 length);

/* Whether a range lies in user space, mapped or not. */
bool ocm_is_user_range(u64 addr, u64 length);

#endif
