// SPDX-License-Identifier: GPL-2.0-only
/*
 * Page faults. fault_resolve() gets a folio that is locked and up to date, and runs up to twice.
 *
 * A read takes microseconds, so the first run waits for at most BRIEF_WAIT, with the fault's lock
 * (mmap_lock or the VMA's) held. If that is not enough, the second run is the long wait, for up to
 * the timeout. Where the kernel allows a retry, the long wait drops the fault's lock first, and
 * the retried fault finds the folio, or else a record of the timeout (fault_timeout.c).
 */

#include <linux/file.h>
#include <linux/ktime.h>
#include <linux/pagemap.h>

#include "compat.h"
#include "region/cache/clock.h"
#include "region/cache/drop_behind.h"
#include "region/cache/fetch.h"
#include "region/cache/prefetch.h"
#include "region/cache/split.h"
#include "region/core/closing.h"
#include "region/core/range_lock.h"
#include "region/fault.h"
#include "region/fault_timeout.h"
#include "region/monitor/blocked_tasks.h"
#include "region/monitor/stats.h"
#include "region/writeback/dirty.h"
#include "region/writeback/throttle.h"
#include "region/writeback/twin.h"
#include "trace.h"

#define BRIEF_WAIT	(HZ / 25)
#define REREAD_PAUSE	(HZ / 25)
#define EVICTION_WAIT	HZ

struct ocm_fault {
	struct ocm_region *region;
	struct vm_fault *vmf;		/* NULL unless the fault's lock is held */
	pgoff_t index;
	vm_flags_t vm_flags;
	bool dirties;			/* it is for a store to a shared mapping */
	bool long_wait;			/* the brief wait is over */
	bool missed;			/* the page was not in the cache */
	bool read_failed;		/* a read of the page has failed */
	bool timed_out;			/* an earlier fault on the page has just timed out */
	bool outran_eviction;		/* pages come in faster than room is made */
	u64 stall_start;		/* when the first wait began, in ns, or 0 */
	struct ocm_deadline deadline;	/* for all of its waits */
};

/*
 * The page that fault_dirty() last unmapped for this thread, plus 1. An instruction that loads from
 * the page before it stores comes back as a read fault. That must wait as the store would, or the
 * two faults would take turns for ever.
 */
static pgoff_t *fault_retried_store(struct ocm_region *region)
{
	return &region->retried_stores[current->pid % ARRAY_SIZE(region->retried_stores)];
}

static bool fault_is_for_store(struct ocm_region *region, struct vm_fault *vmf)
{
	return vmf->vma->vm_flags & VM_SHARED &&
	       (vmf->flags & FAULT_FLAG_WRITE ||
		READ_ONCE(*fault_retried_store(region)) == vmf->pgoff + 1);
}

static void fault_note_stall(struct ocm_fault *fault)
{
	if (!fault->stall_start)
		fault->stall_start = ktime_get_ns();
}

static void fault_prefetch(struct ocm_fault *fault, bool miss)
{
	if (ocm_prefetch_fault(fault->region, fault->index, fault->vm_flags, miss))
		fault->outran_eviction = true;
}

static int fault_fetch(struct ocm_fault *fault)
{
	struct ocm_region *region = fault->region;
	u64 start = (u64)fault->index << PAGE_SHIFT;
	struct ocm_fetch_control ctl = { .urgent = true };
	struct ocm_range_lock range_lock;
	int err;

	if (!fault->missed) {
		fault->missed = true;
		if (!ocm_store_is_zero(region->store, start, PAGE_SIZE)) {
			fault_note_stall(fault);
			ocm_count(region, faults, 1);
		}
		fault_prefetch(fault, true);
	}

	err = ocm_fetch(region, fault->index, 1, &ctl);
	if (err == -EBUSY) {
		fault_note_stall(fault);
		err = ocm_lock_range(region, &range_lock, OCM_RANGE_SHARED, start,
				     start + PAGE_SIZE, &fault->deadline);
		if (err)
			return err;
		ctl.range_locked = true;
		err = ocm_fetch(region, fault->index, 1, &ctl);
		ocm_unlock_range(region, &range_lock);
	}
	if (err == -ENOMEM) {
		fault_note_stall(fault);
		err = ocm_throttle_nomem(region, &fault->deadline);
	}
	return err;
}

static int fault_throttle(struct ocm_fault *fault, struct folio *folio)
{
	struct ocm_wb *wb = ocm_wb_of_folio(fault->region, folio);
	int err = wb ? ocm_throttle_writer(wb, fault->index, &fault->deadline) : 0;

	ocm_wb_put(wb);
	return err;
}

/* This wait only spares other pages from reclaim, so it never fails the fault. */
static int fault_wait_for_eviction(struct ocm_fault *fault)
{
	struct ocm_deadline longer = { .start = jiffies, .limit = EVICTION_WAIT, .strict = true };
	struct ocm_deadline *deadline = fault->long_wait ? &longer : &fault->deadline;
	int err;

	fault_note_stall(fault);
	err = ocm_drop_behind_wait(fault->region, deadline) ?:
	      ocm_clock_wait(fault->region, deadline) ?:
	      ocm_throttle_prefetch(fault->region, deadline);
	if (err && !fault->long_wait)
		return err;
	fault->outran_eviction = false;
	return 0;
}

/* Returns 0 with the folio locked and up to date, or -EAGAIN to look again. */
static int fault_lock_folio(struct ocm_fault *fault, struct folio *folio)
{
	struct ocm_region *region = fault->region;
	int err = 0;

	/* During writeback the same flag is PG_reclaim. */
	if (folio_test_readahead(folio) && !folio_test_writeback(folio)) {
		folio_clear_readahead(folio);
		fault_prefetch(fault, false);
	}

	/* Throttle before waiting, so that writeback overlaps with the read. */
	if (fault->outran_eviction && !fault->timed_out)
		err = fault_wait_for_eviction(fault);
	if (!err && fault->dirties)
		err = fault_throttle(fault, folio);
	if (!err && folio_test_checked(folio)) {
		fault_note_stall(fault);
		err = ocm_fetch_wait(region, folio, &fault->deadline);
	}
	if (err)
		return err;

	if (folio_lock_killable(folio))
		return -EINTR;
	if (folio->mapping != region->mapping) {
		folio_unlock(folio);
		return -EAGAIN;
	}
	if (folio_test_uptodate(folio))
		return 0;

	/* The read failed. The donor may yet come back before this fault's deadline. */
	ocm_folio_remove(folio);
	folio_unlock(folio);
	if (ocm_store_is_unreadable(region->store, (u64)fault->index << PAGE_SHIFT))
		return -EIO;
	fault->deadline.strict = true;
	err = ocm_deadline_pause(region, &fault->deadline, fault->read_failed ? REREAD_PAUSE : 0);
	fault->read_failed = true;
	return err ?: -EAGAIN;
}

/* Returns 0 if a store to the page need not wait for memory on the donors. */
static int fault_try_prepare(struct ocm_region *region, pgoff_t index)
{
	/*
	 * Writeback can get it too. A heap that fits never needs any, and no signal could end an
	 * exiting task's wait.
	 */
	if (READ_ONCE(region->unpaged) || current->flags & PF_EXITING)
		return 0;
	return ocm_store_prepare(region->store, (u64)index << PAGE_SHIFT, false);
}

/* Gets the page's memory on the donors, so that a full pool fails this fault and not writeback. */
static int fault_prepare_store(struct ocm_fault *fault)
{
	struct ocm_region *region = fault->region;

	if (likely(!fault_try_prepare(region, fault->index)))
		return 0;
	if (!fault->long_wait)
		return -ETIMEDOUT;
	return ocm_region_prepare(region, (u64)fault->index << PAGE_SHIFT, &fault->deadline);
}

/* Returns the folio locked and up to date, with a reference. */
static struct folio *fault_resolve(struct ocm_fault *fault)
{
	int err = fault->dirties ? fault_prepare_store(fault) : 0;

	if (err)
		return ERR_PTR(err);
	for (;;) {
		struct folio *folio = filemap_get_folio(fault->region->mapping, fault->index);

		if (IS_ERR_OR_NULL(folio)) {
			err = fatal_signal_pending(current) ? -EINTR : fault_fetch(fault);
			if (err)
				return ERR_PTR(err);
			continue;
		}

		err = fault_lock_folio(fault, folio);
		if (!err)
			return folio;
		folio_put(folio);
		if (err != -EAGAIN)
			return ERR_PTR(err);
	}
}

/* As fault_resolve(), with the task listed for reports. */
static struct folio *fault_resolve_blocked(struct ocm_fault *fault)
{
	struct ocm_blocked_task blocked;
	struct folio *folio;

	ocm_blocked_task_add(fault->region, &blocked, OCM_WAIT_FAULT,
			     (u64)fault->index << PAGE_SHIFT, fault->deadline.start);
	folio = fault_resolve(fault);
	ocm_blocked_task_remove(fault->region, &blocked);
	return folio;
}

static void fault_count(struct ocm_fault *fault, int err)
{
	u64 stall = fault->stall_start ? ktime_get_ns() - fault->stall_start : 0;

	if (fault->stall_start)
		ocm_count_wait(fault->region, stall);
	else if (!err && !(fault->vmf && fault->vmf->flags & FAULT_FLAG_TRIED))
		ocm_count(fault->region, hits, 1);
	trace_ocm_fault(fault->region->id, (u64)fault->index << PAGE_SHIFT, fault->dirties, stall,
			err);
}

static void fault_begin_long_wait(struct ocm_fault *fault)
{
	fault_note_stall(fault);
	fault->long_wait = true;
	fault->deadline.limit = ocm_store_timeout();
	fault->deadline.strict = fault->read_failed;
}

/* Waits for the page without the fault's lock. The retried fault finds the outcome. */
static vm_fault_t fault_wait_unlocked(struct ocm_fault *fault)
{
	struct file *file = get_file(fault->vmf->vma->vm_file);
	bool user_mode = fault->vmf->flags & FAULT_FLAG_USER;
	struct folio *folio;

	ocm_release_fault_lock(fault->vmf);
	fault->vmf = NULL;

	folio = fault_resolve_blocked(fault);
	if (!IS_ERR(folio)) {
		folio_unlock(folio);
		folio_put(folio);
	} else if (PTR_ERR(folio) == -ETIMEDOUT) {
		ocm_fault_timeout_add(fault->region, fault->index, user_mode);
	}
	fault_count(fault, PTR_ERR_OR_ZERO(folio));
	fput(file);
	return VM_FAULT_RETRY | VM_FAULT_MAJOR;
}

static vm_fault_t region_fault(struct vm_fault *vmf)
{
	struct ocm_region *region = ocm_region_of(vmf->vma->vm_file->f_mapping);
	bool may_retry = fault_flag_allow_retry_first(vmf->flags);
	bool nowait = may_retry && vmf->flags & FAULT_FLAG_RETRY_NOWAIT;
	bool user_mode = vmf->flags & FAULT_FLAG_USER;
	struct ocm_fault fault = {
		.region = region,
		.vmf = vmf,
		.index = vmf->pgoff,
		.vm_flags = vmf->vma->vm_flags,
		.dirties = fault_is_for_store(region, vmf),
		.deadline = { .start = jiffies, .limit = nowait ? 0 : BRIEF_WAIT, .strict = true },
	};
	struct folio *folio;

	if (fault.index >= PFN_UP(i_size_read(region->mapping->host)))
		return VM_FAULT_SIGBUS;

	ocm_throttle_reader(region);
	fault.outran_eviction = ocm_clock_start(region);
	fault.timed_out = ocm_fault_timed_out(region, fault.index, user_mode);
	folio = fault_resolve(&fault);
	if (folio == ERR_PTR(-ETIMEDOUT) && !fault.timed_out) {
		if (nowait)
			return VM_FAULT_RETRY;

		fault_begin_long_wait(&fault);
		if (may_retry && ocm_can_release_fault_lock(vmf))
			return fault_wait_unlocked(&fault);

		folio = fault_resolve_blocked(&fault);
		if (folio == ERR_PTR(-ETIMEDOUT) && !user_mode)
			ocm_fault_timeout_add(region, fault.index, user_mode);
	}
	if (READ_ONCE(*fault_retried_store(region)) == fault.index + 1)
		WRITE_ONCE(*fault_retried_store(region), 0);
	fault_count(&fault, PTR_ERR_OR_ZERO(folio));
	if (IS_ERR(folio))
		return VM_FAULT_SIGBUS;

	ocm_count_prefetch_used(region, folio);
	vmf->page = folio_file_page(folio, fault.index);
	if (!fault.missed || !fault.stall_start)
		return VM_FAULT_LOCKED;

	count_vm_event(PGMAJFAULT);
	return VM_FAULT_LOCKED | VM_FAULT_MAJOR;
}

static vm_fault_t region_map_pages(struct vm_fault *vmf, pgoff_t first, pgoff_t last)
{
	struct ocm_region *region = ocm_region_of(vmf->vma->vm_file->f_mapping);
	vm_fault_t ret;

	if (unlikely(fault_is_for_store(region, vmf)))
		return 0;
	ret = filemap_map_pages(vmf, first, last);
	if (ret & VM_FAULT_NOPAGE && !(vmf->flags & FAULT_FLAG_TRIED))
		ocm_count(region, hits, 1);
	ocm_count_mapped(region, first, last);
	return ret;
}

/* A region that has never had to write loses nothing by dirtying whole folios. */
static bool fault_split(struct ocm_wb *wb, struct folio *folio, pgoff_t index)
{
	return folio_test_large(folio) && !folio_test_dirty(folio) && !wb->region->named &&
	       READ_ONCE(wb->written) && ocm_prefetch_store(wb->region, folio, index) &&
	       ocm_split_folio(wb->region, folio);
}

/* Returns 0 with the folio locked, -EAGAIN to fault again, or -ENOMEM. */
static int fault_dirty_folio(struct ocm_wb *wb, struct folio *folio, pgoff_t index)
{
	struct ocm_region *region = wb->region;
	int err = -EAGAIN;

	/*
	 * If part of the folio is lost, health_work will drop all of it, along with anything
	 * written to it now, so wait for that.
	 */
	if (unlikely(ocm_store_lost_bytes(region->store)) && folio_test_large(folio) &&
	    ocm_store_loses_single_pages(region->store) &&
	    ocm_store_is_lost(region->store, folio_pos(folio), folio_size(folio))) {
		queue_work(ocm_region_wq, &region->health_work);
		schedule_timeout_killable(1);
		return -EAGAIN;
	}

	if (fault_split(wb, folio, index) || folio_lock_killable(folio))
		return -EAGAIN;
	/*
	 * Mark the whole folio. Once one of its PTEs is dirty, the kernel may make the others
	 * writable with no fault: in fork(), in mprotect(), or as it finishes this fault.
	 */
	if (folio->mapping == region->mapping)
		err = ocm_dirty_mark(wb, folio, ocm_folio_mask(folio));
	if (!err && region->named)
		err = ocm_twin_prepare(wb, folio, ocm_folio_mask(folio));
	if (err)
		folio_unlock(folio);
	return err;
}

static int fault_dirty(struct vm_fault *vmf, struct ocm_wb *wb, struct ocm_deadline *deadline)
{
	struct ocm_region *region = wb->region;

	/*
	 * A page that was mapped already has not been through region_fault(). The fault's lock
	 * cannot be dropped here, so if a long wait is needed, unmap the page and fault again.
	 */
	if (pte_present(vmf->orig_pte) &&
	    (fault_try_prepare(region, vmf->pgoff) ||
	     ocm_throttle_writer(wb, vmf->pgoff, deadline))) {
		WRITE_ONCE(*fault_retried_store(region), vmf->pgoff + 1);
		unmap_mapping_pages(region->mapping, vmf->pgoff, 1, false);
		return -EAGAIN;
	}
	return fault_dirty_folio(wb, page_folio(vmf->page), vmf->pgoff);
}

static vm_fault_t region_page_mkwrite(struct vm_fault *vmf)
{
	struct ocm_deadline deadline = { .start = jiffies, .limit = BRIEF_WAIT, .strict = true };
	struct ocm_region *region = ocm_region_of(vmf->vma->vm_file->f_mapping);
	struct ocm_wb *wb = ocm_wb_of_folio(region, page_folio(vmf->page));
	int err = wb ? fault_dirty(vmf, wb, &deadline) : -ENOMEM;

	ocm_wb_put(wb);
	if (err == -ENOMEM)
		ocm_throttle_nomem(region, &deadline);
	return err ? VM_FAULT_NOPAGE : VM_FAULT_LOCKED;
}

const struct vm_operations_struct ocm_region_vm_ops = {
	.fault = region_fault,
	.map_pages = region_map_pages,
	.page_mkwrite = region_page_mkwrite,
};

int ocm_inner_file_mmap(struct file *file, struct vm_area_struct *vma)
{
	if (!(file->f_mode & FMODE_WRITE) && vma->vm_flags & VM_SHARED) {
		if (vma->vm_flags & VM_WRITE)
			return -EACCES;
		ocm_vm_flags_clear(vma, VM_MAYWRITE);
	}

	/* A core dump would pull in all of the region, perhaps from a silent donor. */
	ocm_vm_flags_set(vma, VM_DONTDUMP);
	vma_set_file(vma, file);
	vma->vm_ops = &ocm_region_vm_ops;
	return 0;
}

/* A system call holds no lock of the address space, so it makes only the long wait. */
static struct folio *fault_for_syscall(struct ocm_region *region, pgoff_t index, bool dirties,
				       const struct ocm_deadline *deadline)
{
	struct ocm_fault fault = {
		.region = region,
		.index = index,
		.dirties = dirties,
		.long_wait = true,
		.deadline = *deadline,
	};
	struct folio *folio;

	ocm_throttle_reader(region);
	folio = fault_resolve_blocked(&fault);
	fault_count(&fault, PTR_ERR_OR_ZERO(folio));
	if (!IS_ERR(folio)) {
		ocm_count_prefetch_used(region, folio);
		folio_unlock(folio);
	}
	return folio;
}

struct folio *ocm_fault_for_read(struct ocm_region *region, pgoff_t index)
{
	struct ocm_deadline deadline = ocm_deadline();

	return fault_for_syscall(region, index, false, &deadline);
}

struct folio *ocm_fault_for_write(struct ocm_region *region, pgoff_t index)
{
	struct ocm_deadline deadline = ocm_deadline();
	int err;

	do {
		struct folio *folio = fault_for_syscall(region, index, true, &deadline);
		struct ocm_wb *wb;

		if (IS_ERR(folio))
			return folio == ERR_PTR(-ENOMEM) ? ERR_PTR(-ENOSPC) : folio;
		wb = ocm_wb_of_folio(region, folio);
		err = wb ? fault_dirty_folio(wb, folio, index) : -ENOMEM;
		ocm_wb_put(wb);
		if (!err)
			return folio;
		folio_put(folio);
		err = err == -ENOMEM ? ocm_throttle_nomem(region, &deadline) :
				       ocm_deadline_pause(region, &deadline, 0);
	} while (!err);
	return ERR_PTR(err);
}
