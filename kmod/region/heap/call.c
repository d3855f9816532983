// SPDX-License-Identifier: GPL-2.0-only
/* The calls that a process makes through its heap's control page. */

#include <linux/mman.h>

#include "region/cache/cache.h"
#include "region/core/closing.h"
#include "region/heap/heap.h"

/* The part of a range of addresses that lies in one VMA of heap memory. */
struct ocm_heap_piece {
	u64 addr;
	u64 length;
	u64 offset;
	bool thin;
};

static int call_find(struct ocm_heap *heap, const struct ocm_heap_call *call)
{
	struct ocm_heap_call *out = heap->call;
	struct vm_area_struct *vma;
	u32 flags = 0;

	if (heap->file &&
	    time_before(jiffies, READ_ONCE(ocm_heap_region(heap)->last_progress) + HZ))
		flags = OCM_HEAP_IS_PAGING;
	if (mmap_read_lock_killable(heap->mm))
		return -EINTR;
	vma = find_vma(heap->mm, call->addr);
	if (vma) {
		if (ocm_vma_is_heap(vma))
			flags |= OCM_HEAP_IS_HEAP;
		else if (vma_is_anonymous(vma) && !(vma->vm_flags & VM_GROWSDOWN))
			flags |= OCM_HEAP_IS_ANONYMOUS;
		out->out_flags = flags | (vma->vm_flags & VM_LOCKED ? OCM_HEAP_IS_LOCKED : 0) |
				 (vma->vm_flags & VM_DONTCOPY ? OCM_HEAP_IS_DONTFORK : 0) |
				 (vma->vm_flags & VM_WIPEONFORK ? OCM_HEAP_IS_WIPEONFORK : 0);
		out->out_prot = ocm_vma_prot(vma);
		out->out_start = vma->vm_start;
		out->out_end = vma->vm_end;
	}
	mmap_read_unlock(heap->mm);
	return vma ? 0 : -ENOENT;
}

static int call_map(struct ocm_heap *heap, const struct ocm_heap_call *call)
{
	bool thin = call->flags & OCM_HEAP_THIN;
	struct ocm_region *region;
	u64 offset;
	int err;

	if (call->prot & ~(PROT_READ | PROT_WRITE) || !call->length)
		return -EINVAL;
	err = (heap->file ? 0 : ocm_heap_create_region(heap)) ?:
	      ocm_heap_choose_offset(heap, call->addr, call->length, &offset);
	if (err)
		return err;

	/* Memory that is about to be used takes over a reservation that was just released. */
	region = ocm_heap_region(heap);
	if (call->prot & PROT_WRITE && !ocm_store_lost_bytes(region->store))
		err = ocm_cache_discard(region, offset, offset + call->length);
	else
		err = ocm_cache_unreserve(region, offset, offset + call->length);
	return err ?: ocm_heap_map_at(heap, call->addr, call->length, call->prot,
				      thin ? MAP_NORESERVE : 0, offset);
}

/* Moves on to the next piece before @end. Start with a length of 0. Fails with -ENOENT. */
static int call_next_piece(struct ocm_heap *heap, struct ocm_heap_piece *piece, u64 end)
{
	VMA_ITERATOR(vmi, heap->mm, piece->addr + piece->length);
	u64 at = piece->addr + piece->length;
	struct vm_area_struct *vma;

	if (at >= end || !heap->file)
		return -ENOENT;
	if (mmap_read_lock_killable(heap->mm))
		return -EINTR;
	for_each_vma_range(vmi, vma, end)
		if (vma->vm_file == heap->file)
			break;
	if (vma) {
		piece->addr = max_t(u64, at, vma->vm_start);
		piece->length = min_t(u64, end, vma->vm_end) - piece->addr;
		piece->offset = PFN_PHYS(vma->vm_pgoff) + piece->addr - vma->vm_start;
		piece->thin = vma->vm_flags & VM_NORESERVE;
	}
	mmap_read_unlock(heap->mm);
	if (!vma)
		return -ENOENT;
	/* mremap() and remap_file_pages() can take a VMA past the region's end. */
	return piece->offset + piece->length > OCM_HEAP_LENGTH ? -ERANGE : 0;
}

static int call_discard(struct ocm_heap *heap, const struct ocm_heap_call *call)
{
	struct ocm_heap_piece piece = { .addr = call->addr };
	int err;

	while (!(err = call_next_piece(heap, &piece, call->addr + call->length))) {
		struct ocm_region *region = ocm_heap_region(heap);
		u64 end = piece.offset + piece.length;

		err = piece.thin ? ocm_cache_unreserve(region, piece.offset, end) :
				   ocm_cache_discard(region, piece.offset, end);
		if (err)
			return err;
	}
	return err == -ENOENT ? 0 : err;
}

/* Without the lock: if the pool is full this waits for trims, the heap's own among them. */
static int call_reserve(struct ocm_heap *heap, const struct ocm_heap_call *call)
{
	struct ocm_heap_piece piece = { .addr = call->addr };
	int err;

	while (!(err = call_next_piece(heap, &piece, call->addr + call->length))) {
		struct ocm_region *region = ocm_heap_region(heap);

		err = ocm_region_reserve(region, piece.offset, piece.offset + piece.length);
		if (err && !(call->flags & OCM_HEAP_OPTIONAL))
			ocm_group_note_refusal(heap->group, ocm_uapi_errno(err));
		if (err)
			return err;
	}
	return err == -ENOENT ? 0 : err;
}

static int call_freeze(struct ocm_heap *heap, const struct ocm_heap_call *call)
{
	struct ocm_heap_piece piece = { .addr = call->addr };
	struct ocm_region *region;
	bool zero;

	if (call->length > OCM_HEAP_MAX_FREEZE ||
	    call_next_piece(heap, &piece, call->addr + call->length) ||
	    piece.length != call->length)
		return -EINVAL;
	region = ocm_heap_region(heap);
	ocm_heap_freeze(region, piece.offset, piece.offset + piece.length);
	/* In this order, since a page is written before it is evicted. */
	zero = !filemap_range_has_page(region->mapping, piece.offset,
				       piece.offset + piece.length - 1) &&
	       ocm_store_is_zero(region->store, piece.offset, piece.length);
	heap->call->out_flags = zero ? OCM_HEAP_IS_ZERO : 0;
	return 0;
}

/* Returns -EINPROGRESS to go on with call_reserve(). */
static int call_run(struct ocm_heap *heap, const struct ocm_heap_call *call)
{
	const u64 top = BIT_ULL(OCM_HEAP_ADDRESS_BITS);

	if (heap->file)
		ocm_heap_thaw(ocm_heap_region(heap));
	if (call->flags & ~(OCM_HEAP_THIN | OCM_HEAP_OPTIONAL))
		return -EOPNOTSUPP;
	if (!PAGE_ALIGNED(call->addr | call->length))
		return -EINVAL;
	if (call->addr > top || call->length > top - call->addr)
		return -ERANGE;

	switch (call->op) {
	case OCM_HEAP_FIND:
		return call_find(heap, call);
	case OCM_HEAP_MAP:
		return call_map(heap, call);
	case OCM_HEAP_RESERVE:
		return heap->file ? -EINPROGRESS : 0;
	case OCM_HEAP_DISCARD:
		return call_discard(heap, call);
	case OCM_HEAP_RELEASE:
		if (heap->file)
			ocm_heap_release(heap, call->addr, call->length);
		return 0;
	case OCM_HEAP_FREEZE:
		return call_freeze(heap, call);
	default:
		return -EOPNOTSUPP;
	}
}

int ocm_heap_call(void)
{
	struct ocm_heap *heap = ocm_heap_find(current->mm);
	struct ocm_heap_call call;
	int err;

	if (!heap)
		return -ENODATA;
	err = mutex_lock_killable(&heap->lock);
	if (err)
		goto put;

	/* The process can change the page at any time, so only this copy is checked and used. */
	call = *heap->call;
	barrier();
	WRITE_ONCE(heap->call->op, OCM_HEAP_NONE);
	err = ocm_heap_remap_inherited(heap);
	if (!err && call.op != OCM_HEAP_NONE)
		err = call_run(heap, &call);
	mutex_unlock(&heap->lock);
	if (err == -EINPROGRESS)
		err = call_reserve(heap, &call);
put:
	ocm_heap_put(heap);
	return ocm_uapi_errno(err);
}
