// SPDX-License-Identifier: GPL-2.0-only
/* The VMAs of heap memory. They are a region's (fault.c), unless they are inherited or frozen. */

#include <linux/mman.h>
#include <linux/module.h>

#include "compat.h"
#include "region/cache/cache.h"
#include "region/core/closing.h"
#include "region/fault.h"
#include "region/handle.h"
#include "region/heap/heap.h"

static struct ocm_region *vma_region(const struct vm_area_struct *vma)
{
	return ocm_region_of(vma->vm_file->f_mapping);
}

static bool vma_is_inherited(const struct vm_area_struct *vma)
{
	return vma_region(vma)->member.mm != vma->vm_mm;
}

unsigned int ocm_vma_prot(const struct vm_area_struct *vma)
{
	return (vma->vm_flags & VM_READ ? PROT_READ : 0) |
	       (vma->vm_flags & VM_WRITE ? PROT_WRITE : 0) |
	       (vma->vm_flags & VM_EXEC ? PROT_EXEC : 0);
}

int ocm_heap_map_at(struct ocm_heap *heap, unsigned long addr, unsigned long length,
		    unsigned int prot, unsigned int flags, u64 offset)
{
	addr = vm_mmap(heap->file, addr, length, prot, MAP_SHARED | MAP_FIXED | flags, offset);
	return IS_ERR_VALUE(addr) ? addr : 0;
}

/* Maps the snapshot over the first inherited VMA above *@end, and moves *@end past it. */
static int vma_remap_next(struct ocm_heap *heap, unsigned long *end)
{
	VMA_ITERATOR(vmi, heap->mm, *end);
	struct vm_area_struct *vma;
	unsigned int prot, flags;
	unsigned long start;
	u64 offset;

	if (mmap_read_lock_killable(heap->mm))
		return -EINTR;
	for_each_vma(vmi, vma)
		if (ocm_vma_is_heap(vma) && vma_is_inherited(vma))
			break;
	if (!vma) {
		mmap_read_unlock(heap->mm);
		heap->inherited = false;
		return 0;
	}
	start = vma->vm_start;
	*end = vma->vm_end;
	offset = PFN_PHYS(vma->vm_pgoff);
	prot = ocm_vma_prot(vma);
	flags = (vma->vm_flags & VM_NORESERVE ? MAP_NORESERVE : 0) |
		(vma->vm_flags & VM_LOCKED ? MAP_LOCKED : 0);
	mmap_read_unlock(heap->mm);
	return ocm_heap_map_at(heap, start, *end - start, prot, flags, offset);
}

int ocm_heap_remap_inherited(struct ocm_heap *heap)
{
	unsigned long end = 0;

	lockdep_assert_held(&heap->lock);
	if (!heap->inherited)
		return 0;
	while (heap->inherited && !heap->error)
		WRITE_ONCE(heap->error, vma_remap_next(heap, &end));
	if (!heap->error)
		ocm_heap_publish(heap);
	return heap->error;
}

/* Whether the fault's lock may be dropped, with VM_FAULT_RETRY. */
static bool vma_fault_may_retry(struct vm_fault *vmf)
{
	return vmf->flags & FAULT_FLAG_ALLOW_RETRY && ocm_can_release_fault_lock(vmf);
}

/* A child's first touch can come before any code of its own, inside the C library's fork(). */
static vm_fault_t vma_fault_inherited(struct vm_fault *vmf)
{
	struct ocm_heap *heap;

	if (vmf->vma->vm_mm != current->mm || !vma_fault_may_retry(vmf))
		return VM_FAULT_SIGBUS;
	if (vmf->flags & FAULT_FLAG_RETRY_NOWAIT)
		return VM_FAULT_RETRY;
	heap = ocm_heap_find(current->mm);
	if (!heap || READ_ONCE(heap->error) || !READ_ONCE(heap->inherited)) {
		ocm_heap_put(heap);
		return VM_FAULT_SIGBUS;
	}

	ocm_release_fault_lock(vmf);
	if (!mutex_lock_killable(&heap->lock)) {
		ocm_heap_remap_inherited(heap);
		mutex_unlock(&heap->lock);
	}
	ocm_heap_put(heap);
	return VM_FAULT_RETRY;
}

void ocm_heap_freeze(struct ocm_region *region, u64 start, u64 end)
{
	/* A store to any page of a folio can make all of it writable. */
	WRITE_ONCE(region->frozen_at, jiffies);
	WRITE_ONCE(region->frozen_first, round_down(PFN_DOWN(start), OCM_HUGE_PAGES));
	/* Pairs with vma_page_is_frozen(). */
	smp_store_release(&region->frozen_end, round_up(PFN_DOWN(end), OCM_HUGE_PAGES));
	/* A fault that added a folio too late for the walk must see the range. */
	smp_mb();
	ocm_cache_write_protect(region, start, end);
}

void ocm_heap_thaw(struct ocm_region *region)
{
	WRITE_ONCE(region->frozen_end, 0);
}

static bool vma_page_is_frozen(struct vm_fault *vmf)
{
	struct ocm_region *region = vma_region(vmf->vma);

	/* Pairs with ocm_heap_freeze(). */
	return vmf->pgoff < smp_load_acquire(&region->frozen_end) &&
	       vmf->pgoff >= READ_ONCE(region->frozen_first);
}

/* The process replaces the range, and needs mmap_lock for that. So fault again and again. */
static vm_fault_t vma_fault_frozen(struct vm_fault *vmf)
{
	unsigned long since = READ_ONCE(vma_region(vmf->vma)->frozen_at);
	bool retry = vma_fault_may_retry(vmf);

	/* In user mode the thread takes its signals in between, and holds nothing up. */
	if (!(vmf->flags & FAULT_FLAG_USER) && time_after(jiffies, since + ocm_store_timeout()))
		return VM_FAULT_SIGBUS;
	if (retry && vmf->flags & FAULT_FLAG_RETRY_NOWAIT)
		return VM_FAULT_RETRY;
	if (retry)
		ocm_release_fault_lock(vmf);
	schedule_timeout_killable(1);
	return retry ? VM_FAULT_RETRY : VM_FAULT_NOPAGE;
}

static vm_fault_t vma_fault(struct vm_fault *vmf)
{
	if (unlikely(vma_is_inherited(vmf->vma)))
		return vma_fault_inherited(vmf);
	if (unlikely(vmf->flags & FAULT_FLAG_WRITE && vma_page_is_frozen(vmf)))
		return vma_fault_frozen(vmf);
	return ocm_region_vm_ops.fault(vmf);
}

static vm_fault_t vma_map_pages(struct vm_fault *vmf, pgoff_t first, pgoff_t last)
{
	return vma_is_inherited(vmf->vma) ? 0 : ocm_region_vm_ops.map_pages(vmf, first, last);
}

static vm_fault_t vma_page_mkwrite(struct vm_fault *vmf)
{
	vm_fault_t ret;

	/* fork() copies the page tables of a VMA that has guard pages or a userfaultfd. */
	if (unlikely(vma_is_inherited(vmf->vma)))
		goto fault_again;
	ret = ocm_region_vm_ops.page_mkwrite(vmf);
	/* Under the folio's lock, which ocm_heap_freeze() takes too. */
	if (!(ret & VM_FAULT_LOCKED) || likely(!vma_page_is_frozen(vmf)))
		return ret;
	folio_unlock(page_folio(vmf->page));
	/* An instruction that loads before it stores comes back here, and not as a write fault. */
	if (!(vmf->flags & FAULT_FLAG_RETRY_NOWAIT))
		schedule_timeout_killable(1);
fault_again:
	unmap_mapping_pages(vmf->vma->vm_file->f_mapping, vmf->pgoff, 1, false);
	return VM_FAULT_NOPAGE;
}

/* A caller that takes this for anonymous memory may be growing it, over offsets that are in use. */
static int vma_mremap(struct vm_area_struct *vma)
{
	struct ocm_heap *heap = ocm_heap_find(vma->vm_mm);
	bool moving = heap && READ_ONCE(heap->call->moving);

	ocm_heap_put(heap);
	return moving ? 0 : -EINVAL;
}

static const struct vm_operations_struct heap_vm_ops = {
	.fault = vma_fault,
	.map_pages = vma_map_pages,
	.page_mkwrite = vma_page_mkwrite,
	.mremap = vma_mremap,
};

bool ocm_vma_is_heap(const struct vm_area_struct *vma)
{
	return vma->vm_ops == &heap_vm_ops;
}

/* It sets no flags, so that the VMA merges with its neighbours. */
static int heap_file_mmap(struct file *file, struct vm_area_struct *vma)
{
	vma->vm_ops = &heap_vm_ops;
	return 0;
}

static int heap_file_release(struct inode *inode, struct file *file)
{
	ocm_region_put(ocm_region_of(file->f_mapping));
	return 0;
}

const struct file_operations ocm_heap_fops = {
	.owner = THIS_MODULE,
	.mmap = heap_file_mmap,
	.release = heap_file_release,
	.fsync = ocm_inner_file_fsync,
	.fadvise = ocm_inner_file_fadvise,
};
