/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A heap is a thin region that stands in for a process's anonymous memory. The uapi header says
 * how a process uses it, at struct ocm_heap_call.
 *
 * The process's VMAs are the only record of which offsets are in use. So it can split, protect,
 * move and unmap them as it likes, and offsets that none of them maps are garbage (offsets.c).
 *
 * fork() takes a snapshot for the child (heap.c), but a VMA's file cannot be changed there. The
 * child's VMAs are *inherited*: they still map the parent's region, and have no pages. Its first
 * fault or call maps the snapshot over them (vma.c).
 */
#ifndef OCM_REGION_HEAP_HEAP_H
#define OCM_REGION_HEAP_HEAP_H

#include "region/monitor/group.h"

struct ocm_heap {
	refcount_t refs;		/* the control page's VMAs, and calls and faults under way */
	struct hlist_node node;
	struct mm_struct *mm;		/* held by mmgrab() */
	struct ocm_group *group;
	struct ocm_heap_call *call;	/* the control page */

	struct mutex lock;		/* guards the rest; fork() reads the next two without it */
	struct file *file;		/* owns the region; NULL until the first mapping */
	int error;			/* the inherited VMAs cannot be served */
	bool inherited;			/* there are inherited VMAs */
	bool trimming;			/* @closing is listed */
	struct ocm_closing closing;
	struct delayed_work trim_work;
};

static inline struct ocm_region *ocm_heap_region(struct ocm_heap *heap)
{
	return ocm_region_of(heap->file->f_mapping);
}

/* heap.c. Creates the caller's heap, with @vma as its control page. */
int ocm_heap_mmap(struct ocm_group *group, struct vm_area_struct *vma);
/* Returns a reference, or NULL. */
struct ocm_heap *ocm_heap_find(struct mm_struct *mm);
void ocm_heap_put(struct ocm_heap *heap);
/* These need the lock. */
int ocm_heap_create_region(struct ocm_heap *heap);
void ocm_heap_publish(struct ocm_heap *heap);

/* copy.c. Copying returns whether @region, which shares the store of @source, got all its pages. */
bool ocm_heap_may_copy(struct ocm_region *source);
bool ocm_heap_copy(struct ocm_region *region, struct ocm_region *source);

/* call.c. Runs the call that the caller's control page holds. */
int ocm_heap_call(void);

/* vma.c */
extern const struct file_operations ocm_heap_fops;
bool ocm_vma_is_heap(const struct vm_area_struct *vma);
unsigned int ocm_vma_prot(const struct vm_area_struct *vma);
/* These need the lock, and the heap is the caller's. */
int ocm_heap_map_at(struct ocm_heap *heap, unsigned long addr, unsigned long length,
		    unsigned int prot, unsigned int flags, u64 offset);
int ocm_heap_remap_inherited(struct ocm_heap *heap);
void ocm_heap_freeze(struct ocm_region *region, u64 start, u64 end);
void ocm_heap_thaw(struct ocm_region *region);

/* offsets.c */
#define OCM_HEAP_ADDRESS_BITS	48
#define OCM_HEAP_LENGTH		(4ULL << OCM_HEAP_ADDRESS_BITS)
/* These need the lock. Finds offsets that are not in use, for a mapping at @addr. */
int ocm_heap_choose_offset(struct ocm_heap *heap, u64 addr, u64 length, u64 *offset);
/* Drops the pages that were mapped at @addr, and gives their memory back soon. */
void ocm_heap_release(struct ocm_heap *heap, u64 addr, u64 length);
void ocm_heap_trim_work(struct work_struct *work);

#endif
