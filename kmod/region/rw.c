// SPDX-License-Identifier: GPL-2.0-only
/*
 * These copy from and to the folios that faults would map, and get them as faults do. The kernel's
 * filemap_read() would wait for a folio without a deadline, and read ahead outside the budgets.
 */

#include <linux/sched/signal.h>
#include <linux/swap.h>
#include <linux/uaccess.h>

#include "region/cache/prefetch.h"
#include "region/fault.h"
#include "region/rw.h"

/* The most that is fetched for a read after a seek. Read-ahead takes over from there. */
#define MAX_SEEK_FETCH	SZ_2M

/* The most that is copied with a folio locked. */
#define MAX_STORE	SZ_256K

loff_t ocm_region_llseek(struct ocm_region *region, struct file *file, loff_t offset, int whence)
{
	return generic_file_llseek_size(file, offset, whence, MAX_LFS_FILESIZE,
					ocm_region_size(region));
}

/* Copies from the folio at *@pos, but not past @end. */
static int rw_read_folio(struct ocm_region *region, loff_t *pos, loff_t end, bool continues,
			 struct iov_iter *to)
{
	struct folio *folio = ocm_fault_for_read(region, PFN_DOWN(*pos));
	size_t offset, length, copied;

	if (IS_ERR(folio))
		return ocm_uapi_errno(PTR_ERR(folio));
	offset = offset_in_folio(folio, *pos);
	length = min_t(u64, end - *pos, folio_size(folio) - offset);
	/* One pass over a folio is one use of it, however many calls it takes. */
	if (!continues || !offset)
		folio_mark_accessed(folio);
	flush_dcache_folio(folio);
	copied = copy_to_iter(folio_address(folio) + offset, length, to);
	folio_put(folio);
	*pos += copied;
	return copied < length ? -EFAULT : 0;
}

ssize_t ocm_region_read(struct ocm_region *region, struct kiocb *iocb, struct iov_iter *to)
{
	loff_t start = iocb->ki_pos, *last_end = &iocb->ki_filp->f_ra.prev_pos;
	loff_t end = min_t(u64, start + iov_iter_count(to), ocm_region_size(region));
	bool continues = start == READ_ONCE(*last_end);
	int err = 0;

	if (start >= end)
		return 0;
	/* Read-ahead would take three misses to see that these pages belong together. */
	if (!continues && PFN_DOWN(start) != PFN_DOWN(end - 1))
		ocm_prefetch_range(region, start, min_t(u64, end, start + MAX_SEEK_FETCH));

	while (!err && iocb->ki_pos < end) {
		err = fatal_signal_pending(current) ? -EINTR :
		      rw_read_folio(region, &iocb->ki_pos, end, continues, to);
		cond_resched();
	}
	WRITE_ONCE(*last_end, iocb->ki_pos);
	return iocb->ki_pos - start ?: err;
}

static int rw_store_folio(struct ocm_region *region, loff_t *pos, struct iov_iter *from)
{
	size_t offset, length = min_t(size_t, iov_iter_count(from), MAX_STORE);
	size_t first = min_t(size_t, length, OCM_BLOCK_SIZE);
	struct folio *folio;

	/* The source may map this very folio, so its faults must come before the lock. */
	if (fault_in_iov_iter_readable(from, first) == first)
		return -EFAULT;
	folio = ocm_fault_for_write(region, PFN_DOWN(*pos));
	if (IS_ERR(folio))
		return ocm_uapi_errno(PTR_ERR(folio));

	offset = offset_in_folio(folio, *pos);
	length = min(length, folio_size(folio) - offset);
	pagefault_disable();
	*pos += copy_from_iter(folio_address(folio) + offset, length, from);
	pagefault_enable();
	flush_dcache_folio(folio);
	folio_unlock(folio);
	folio_put(folio);
	return 0;
}

int ocm_region_store(struct ocm_region *region, loff_t *pos, struct iov_iter *from)
{
	int err = 0;

	while (!err && iov_iter_count(from)) {
		err = fatal_signal_pending(current) ? -EINTR : rw_store_folio(region, pos, from);
		cond_resched();
	}
	return err;
}

ssize_t ocm_region_write(struct ocm_region *region, struct kiocb *iocb, struct iov_iter *from)
{
	loff_t start = iocb->ki_pos, size = ocm_region_size(region);
	int err;

	if (!iov_iter_count(from))
		return 0;
	if (start >= size || iocb->ki_flags & IOCB_APPEND)
		return -EFBIG;
	iov_iter_truncate(from, size - start);
	err = ocm_region_store(region, &iocb->ki_pos, from);
	return iocb->ki_pos > start ? generic_write_sync(iocb, iocb->ki_pos - start) : err;
}
