// SPDX-License-Identifier: GPL-2.0-only

#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/user.h>
#include <linux/slab.h>

#include "region/cache/inode.h"
#include "region/xfer/buffer.h"

#define PIN_STEP	512UL

bool ocm_is_user_range(u64 addr, u64 length)
{
	/* access_ok() lets a range run into the hole above user space. */
	return length <= TASK_SIZE_MAX && addr <= TASK_SIZE_MAX - length;
}

bool ocm_buffer_contains(const struct ocm_buffer *buffer, u64 addr, u64 length)
{
	return addr >= buffer->addr && length <= buffer->length &&
	       addr - buffer->addr <= buffer->length - length;
}

static int buffer_pin_pages(struct ocm_buffer *buffer)
{
	unsigned long addr = buffer->addr & PAGE_MASK, done = 0;
	int got, err = 0;

	while (!err && done < buffer->nr_pages) {
		got = pin_user_pages_fast(addr + (done << PAGE_SHIFT),
					  min(buffer->nr_pages - done, PIN_STEP),
					  FOLL_WRITE | FOLL_LONGTERM, buffer->pages + done);
		if (got <= 0)
			err = got == -ENOMEM ? -ENOMEM : -EFAULT;

		/* Refuse a region's own pages: not every kernel does so for FOLL_LONGTERM. */
		for (; got > 0; got--)
			if (ocm_inode_owns(page_folio(buffer->pages[done++])))
				err = -EFAULT;
		if (fatal_signal_pending(current))
			err = -EINTR;
		cond_resched();
	}
	if (err)
		unpin_user_pages(buffer->pages, done);
	return err;
}

/* Charge the user, not the process: a buffer can outlive the process that pinned it. */
static int buffer_charge(struct ocm_buffer *buffer)
{
	struct user_struct *user = current_user();

	buffer->user = NULL;
	if (!capable(CAP_IPC_LOCK)) {
		if (atomic_long_add_return(buffer->nr_pages, &user->locked_vm) >
		    rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT) {
			atomic_long_sub(buffer->nr_pages, &user->locked_vm);
			return -ENOMEM;
		}
		buffer->user = get_uid(user);
	}
	buffer->mm = current->mm;
	mmgrab(buffer->mm);
	atomic64_add(buffer->nr_pages, &buffer->mm->pinned_vm);
	return 0;
}

static void buffer_uncharge(struct ocm_buffer *buffer)
{
	atomic64_sub(buffer->nr_pages, &buffer->mm->pinned_vm);
	mmdrop(buffer->mm);
	if (buffer->user) {
		atomic_long_sub(buffer->nr_pages, &buffer->user->locked_vm);
		free_uid(buffer->user);
	}
}

struct ocm_buffer *ocm_buffer_pin(u64 addr, u64 length)
{
	struct ocm_buffer *buffer;
	unsigned long nr_pages;
	int err;

	if (!ocm_is_user_range(addr, length))
		return ERR_PTR(-EFAULT);

	nr_pages = DIV_ROUND_UP(offset_in_page(addr) + (unsigned long)length, PAGE_SIZE);
	if (nr_pages > totalram_pages())
		return ERR_PTR(-ENOMEM);

	buffer = kmalloc(sizeof(*buffer), GFP_KERNEL_ACCOUNT);
	if (!buffer)
		return ERR_PTR(-ENOMEM);
	kref_init(&buffer->refs);
	buffer->addr = addr;
	buffer->length = length;
	buffer->nr_pages = nr_pages;

	err = buffer_charge(buffer);
	if (err)
		goto err_buffer;

	buffer->pages = kvmalloc_array(nr_pages, sizeof(*buffer->pages),
				       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	err = buffer->pages ? buffer_pin_pages(buffer) : -ENOMEM;
	if (err)
		goto err_charge;
	return buffer;

err_charge:
	kvfree(buffer->pages);
	buffer_uncharge(buffer);
err_buffer:
	kfree(buffer);
	return ERR_PTR(err);
}

static void buffer_release(struct kref *refs)
{
	struct ocm_buffer *buffer = container_of(refs, struct ocm_buffer, refs);
	unsigned long done;

	for (done = 0; done < buffer->nr_pages; done += PIN_STEP) {
		unpin_user_pages_dirty_lock(buffer->pages + done,
					    min(buffer->nr_pages - done, PIN_STEP), true);
		cond_resched();
	}
	buffer_uncharge(buffer);
	kvfree(buffer->pages);
	kfree(buffer);
}

void ocm_buffer_put(struct ocm_buffer *buffer)
{
	kref_put(&buffer->refs, buffer_release);
}
