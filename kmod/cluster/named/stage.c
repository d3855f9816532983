// SPDX-License-Identifier: GPL-2.0-only
/* The donor's half of a patch (patch.h). The stage is allocated at the session's first STAGE. */
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "cluster/session_internal.h"

#define STAGE_SIZE	(OCM_WIRE_STAGE_SLOTS * OCM_WIRE_SLOT_SIZE)
#define STAGE_PAGES	DIV_ROUND_UP(STAGE_SIZE, PAGE_SIZE)

static_assert(STAGE_SIZE <= 1 << OCM_WIRE_KEY_SHIFT);

const struct ocm_mr_set *ocm_stage_open(struct ocm_session *session)
{
	struct page *pages[STAGE_PAGES];
	struct ocm_mr_set *mr_set;
	unsigned int i;

	if (session->stage_mr_set)
		return session->stage_mr_set;
	if (!session->stage)
		session->stage = __vmalloc(STAGE_SIZE, GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN);
	if (!session->stage)
		return ERR_PTR(-ENOMEM);

	for (i = 0; i < STAGE_PAGES; i++)
		pages[i] = vmalloc_to_page(session->stage + i * PAGE_SIZE);
	mr_set = ocm_session_register_mr(session, pages, STAGE_PAGES, OCM_MR_WRITE);
	if (!IS_ERR(mr_set))
		session->stage_mr_set = mr_set;
	return mr_set;
}

int ocm_stage_apply(struct ocm_session *session, const struct ocm_wire_patch *patch)
{
	u32 length = le32_to_cpu(patch->length);
	u64 id = le64_to_cpu(patch->id);
	const u8 *bytes;

	if (!session->stage_mr_set)
		return -ENOENT;
	bytes = session->stage + le32_to_cpu(patch->slot) * OCM_WIRE_SLOT_SIZE;
	return ocm_donor->patch(session->account, ocm_wire_view_handle(id), ocm_wire_view_index(id),
				le32_to_cpu(patch->offset), length, bytes, bytes + length);
}

void ocm_stage_close(struct ocm_session *session)
{
	if (session->stage_mr_set)
		ocm_mr_set_deregister(session->stage_mr_set);
	vfree(session->stage);
}
