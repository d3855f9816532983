// SPDX-License-Identifier: GPL-2.0-only

#include <linux/capability.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "region/buffer.h"
#include "region/inode.h"

#define PIN_STEP	512UL

bool ocm_is_user_range(u64 addr, u64 length)
{
	/* access_ok() lets a range run into the hole above user space. */
	return length <= TASK_SIZE_MAX && addr <= TASK_SIZE_MAX - length;
}

bool ocm_buffer_holds(const struct ocm_buffer *buffer, u64 addr, u64 length)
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

		/* Not every kernel refuses these itself. */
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

struct ocm_buffer *ocm_buffer_pin(u64 addr, u64 length)
{
	struct mm_struct *mm = current->mm;
	struct ocm_buffer *buffer;
	unsigned long nr_pages;
	int err = -ENOMEM;

	if (!ocm_is_user_range(addr, length))
		return ERR_PTR(-EFAULT);

	nr_pages = DIV_ROUND_UP(offset_in_page(addr) + (unsigned long)length, PAGE_SIZE);
	if (nr_pages > totalram_pages())
		return ERR_PTR(-ENOMEM);
	if (atomic64_add_return(nr_pages, &mm->pinned_vm) > rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT &&
	    !capable(CAP_IPC_LOCK))
		goto err_uncharge;

	buffer = kmalloc(sizeof(*buffer), GFP_KERNEL_ACCOUNT);
	if (!buffer)
		goto err_uncharge;
	kref_init(&buffer->refs);
	buffer->mm = mm;
	buffer->addr = addr;
	buffer->length = length;
	buffer->nr_pages = nr_pages;
	buffer->pages = kvmalloc_array(nr_pages, sizeof(*buffer->pages),
				       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!buffer->pages)
		goto err_buffer;

	err = buffer_pin_pages(buffer);
	if (err)
		goto err_pages;
	mmgrab(mm);
	return buffer;

err_pages:
	kvfree(buffer->pages);
err_buffer:
	kfree(buffer);
err_uncharge:
	atomic64_sub(nr_pages, &mm->pinned_vm);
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
	atomic64_sub(buffer->nr_pages, &buffer->mm->pinned_vm);
	mmdrop(buffer->mm);
	kvfree(buffer->pages);
	kfree(buffer);
}

void ocm_buffer_put(struct ocm_buffer *buffer)
{
	kref_put(&buffer->refs, buffer_release);
}
