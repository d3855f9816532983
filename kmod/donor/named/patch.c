// SPDX-License-Identifier: GPL-2.0-only
/* Serves PATCH: stores the bytes that a mask selects in an extent of a part. */
#include <linux/mm.h>

#include "donor/named/part.h"

/* Never reads @to or stores outside @mask: devices may be writing the other bytes. */
static void part_patch_block(u8 *to, const u8 *bytes, const u8 *mask)
{
	unsigned int at, bits;

	for (at = 0; at < OCM_WIRE_BLOCK; at += sizeof(u64)) {
		bits = READ_ONCE(mask[at / BITS_PER_BYTE]);
		if (bits == U8_MAX) {
			WRITE_ONCE(*(u64 *)(to + at), *(const u64 *)(bytes + at));
			continue;
		}
		for (; bits; bits &= bits - 1)
			WRITE_ONCE(to[at + __ffs(bits)], bytes[at + __ffs(bits)]);
	}
}

int ocm_parts_patch(struct ocm_account *account, u64 handle, u32 index, u32 offset, u32 length,
		    const u8 *bytes, const u8 *mask)
{
	struct ocm_part_extent *extent = NULL;
	struct ocm_part_user *user;
	int err = -ENOENT;
	u32 done;

	user = ocm_user_lock(account, handle);
	if (!user)
		return err;
	if (user->active && user->write)
		extent = xa_load(&user->part->extents, index);
	if (extent && (u64)offset + length <= (u64)extent->nr_pages << PAGE_SHIFT) {
		for (done = 0; done < length; done += OCM_WIRE_BLOCK, offset += OCM_WIRE_BLOCK)
			part_patch_block(page_address(extent->pages[PFN_DOWN(offset)]) +
					 offset_in_page(offset), bytes + done,
					 mask + done / BITS_PER_BYTE);
		err = 0;
	}
	ocm_part_unlock(user->part);
	return err;
}
