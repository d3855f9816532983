// SPDX-License-Identifier: GPL-2.0-only
/* Creates, forks and destroys heaps. A heap lives as long as its control page is mapped. */

#include <linux/file.h>
#include <linux/hashtable.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "compat.h"
#include "region/cache/cache.h"
#include "region/cache/inode.h"
#include "region/heap/heap.h"
#include "region/lifecycle.h"

static DEFINE_HASHTABLE(heaps, 8);
static DEFINE_SPINLOCK(heaps_lock);

struct ocm_heap *ocm_heap_find(struct mm_struct *mm)
{
	struct ocm_heap *heap;

	spin_lock(&heaps_lock);
	hash_for_each_possible(heaps, heap, node, (unsigned long)mm)
		if (heap->mm == mm && refcount_inc_not_zero(&heap->refs))
			break;
	spin_unlock(&heaps_lock);
	return heap;
}

/* The caller has @mm's mmap_lock for writing, so no other heap can be made for it. */
static struct ocm_heap *heap_create(struct ocm_group *group, struct mm_struct *mm)
{
	struct ocm_heap *heap = kzalloc(sizeof(*heap), GFP_KERNEL_ACCOUNT);

	if (!heap)
		return NULL;
	heap->call = (void *)get_zeroed_page(GFP_KERNEL_ACCOUNT);
	if (!heap->call) {
		kfree(heap);
		return NULL;
	}

	refcount_set(&heap->refs, 1);
	mmgrab(mm);
	heap->mm = mm;
	kref_get(&group->refs);
	heap->group = group;
	mutex_init(&heap->lock);
	heap->closing.recurs = true;
	INIT_DELAYED_WORK(&heap->trim_work, ocm_heap_trim_work);
	spin_lock(&heaps_lock);
	hash_add(heaps, &heap->node, (unsigned long)mm);
	spin_unlock(&heaps_lock);
	return heap;
}

static void heap_close_region(struct ocm_heap *heap)
{
	struct ocm_region *region = ocm_heap_region(heap);

	ocm_group_note_peak(region);
	/* Then an exit does not wait for a trim that waits for a silent donor. */
	if (!atomic_read(&heap->mm->mm_users))
		ocm_region_abort(region);
	cancel_delayed_work_sync(&heap->trim_work);
	if (heap->trimming)
		ocm_closing_end(&heap->closing);
	ocm_heap_thaw(region);
	fput(heap->file);
}

void ocm_heap_put(struct ocm_heap *heap)
{
	if (!heap || !refcount_dec_and_test(&heap->refs))
		return;
	spin_lock(&heaps_lock);
	hash_del(&heap->node);
	spin_unlock(&heaps_lock);

	if (heap->file)
		heap_close_region(heap);
	ocm_group_put(heap->group);
	mmdrop(heap->mm);
	free_page((unsigned long)heap->call);
	mutex_destroy(&heap->lock);
	kfree(heap);
}

/* Takes over @region, which may be an error. Returns the file that then owns it. */
static struct file *heap_open_region(struct ocm_heap *heap, struct ocm_region *region, bool unpaged)
{
	struct file *file;

	if (IS_ERR(region))
		return ERR_CAST(region);
	file = ocm_inode_open(region, O_RDWR, &ocm_heap_fops);
	if (IS_ERR(file)) {
		ocm_region_put(region);
		return file;
	}
	region->unpaged = unpaged;
	/* It has had no I/O, so it is not paging. */
	region->last_progress -= HZ;
	ocm_group_add(heap->group, region, heap->mm);
	return file;
}

static int heap_set_file(struct ocm_heap *heap, struct file *file)
{
	if (!IS_ERR(file))
		WRITE_ONCE(heap->file, file);
	return PTR_ERR_OR_ZERO(file);
}

void ocm_heap_publish(struct ocm_heap *heap)
{
	struct ocm_region *region = ocm_heap_region(heap);

	/* A snapshot was made by the parent. */
	region->pid = task_tgid_nr(current);
	ocm_job_tag_add(region);
	ocm_region_publish(region);
	ocm_heap_release(heap, 0, 0);
}

int ocm_heap_create_region(struct ocm_heap *heap)
{
	u32 flags = OCM_STORE_THIN | OCM_STORE_LAZY |
		    (READ_ONCE(heap->group->encrypt) ? OCM_STORE_ENCRYPT : 0);
	struct ocm_region *region = ocm_region_create(OCM_HEAP_LENGTH, flags, heap->group->copies,
						      OCM_ANY_NODE);
	int err = heap_set_file(heap, heap_open_region(heap, region, true));

	if (!err)
		ocm_heap_publish(heap);
	return err;
}

/* Keeps faults out of the heap memory of @mm until fork() unlocks it. Returns whether it has any. */
static bool heap_lock_vmas(struct mm_struct *mm)
{
	VMA_ITERATOR(vmi, mm, 0);
	struct vm_area_struct *vma;
	bool any = false;

	mmap_assert_write_locked(mm);
	for_each_vma(vmi, vma) {
		if (!ocm_vma_is_heap(vma))
			continue;
		/* This takes the VMA's own lock, on kernels that have one. */
		ocm_vm_flags_set(vma, 0);
		any = true;
	}
	return any;
}

static struct file *heap_snapshot(struct ocm_heap *heap, struct ocm_region *source)
{
	if (ocm_heap_may_copy(source)) {
		struct file *file = heap_open_region(heap, ocm_region_share_store(source), true);
		struct ocm_region *region;

		if (IS_ERR(file))
			return file;
		region = ocm_region_of(file->f_mapping);
		if (ocm_heap_copy(region, source))
			return file;
		/* It goes only after fork(), and writes to shared extents need more of the pool. */
		ocm_cache_unreserve(region, 0, region->length);
		ocm_region_abort(region);
		fput(file);
	}
	return heap_open_region(heap, ocm_region_snapshot(source), false);
}

/*
 * Runs inside fork(). The snapshot write-protects every page, and no fault can undo that before
 * fork() has copied the other memory. So the child sees all memory as it was at one moment, with
 * the C library's locks held, whatever other threads are doing.
 */
static struct ocm_heap *heap_fork(struct ocm_heap *parent, struct mm_struct *mm)
{
	struct ocm_heap *heap = heap_create(parent->group, mm);
	int err = heap ? READ_ONCE(parent->error) : -ENOMEM;

	if (!heap_lock_vmas(parent->mm))
		return heap;
	/* The memory may be left from an earlier heap, whose control page was unmapped. */
	if (!err && !READ_ONCE(parent->file))
		err = -EIO;
	/* Past this limit mmap() refuses even to replace a mapping. */
	if (!err && parent->mm->total_vm > PFN_DOWN(rlimit(RLIMIT_AS)))
		err = -ENOMEM;
	if (!err)
		err = ocm_uapi_errno(heap_set_file(heap, heap_snapshot(heap, ocm_heap_region(parent))));
	if (heap) {
		heap->inherited = true;
		heap->error = err;
	}
	if (err) {
		WRITE_ONCE(parent->call->out_fork_error, -err);
		WRITE_ONCE(parent->call->out_fork_thread, task_pid_vnr(current));
	}
	return heap;
}

static void heap_control_open(struct vm_area_struct *vma)
{
	struct ocm_heap *heap = vma->vm_private_data;

	if (heap && heap->mm == vma->vm_mm)
		refcount_inc(&heap->refs);
	else if (heap)
		vma->vm_private_data = heap_fork(heap, vma->vm_mm);
}

static void heap_control_close(struct vm_area_struct *vma)
{
	ocm_heap_put(vma->vm_private_data);
}

static vm_fault_t heap_control_fault(struct vm_fault *vmf)
{
	struct ocm_heap *heap = vmf->vma->vm_private_data;

	if (!heap)
		return VM_FAULT_SIGBUS;
	vmf->page = virt_to_page(heap->call);
	get_page(vmf->page);
	return 0;
}

static const struct vm_operations_struct heap_control_ops = {
	.open = heap_control_open,
	.close = heap_control_close,
	.fault = heap_control_fault,
};

int ocm_heap_mmap(struct ocm_group *group, struct vm_area_struct *vma)
{
	struct ocm_heap *heap;

	if (vma->vm_pgoff || vma_pages(vma) != 1 || !(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	heap = ocm_heap_find(vma->vm_mm);
	ocm_heap_put(heap);
	if (heap)
		return -EEXIST;

	vma->vm_private_data = heap_create(group, vma->vm_mm);
	if (!vma->vm_private_data)
		return -ENOMEM;
	ocm_vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &heap_control_ops;
	return 0;
}
