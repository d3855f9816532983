// SPDX-License-Identifier: GPL-2.0-only
/* The donor's half of a patch. */
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "admit.h"

#define STAGE_SIZE	(OCM_WIRE_STAGE_SLOTS * OCM_WIRE_SLOT_SIZE)
#define STAGE_PAGES	DIV_ROUND_UP(STAGE_SIZE, PAGE_SIZE)

static_assert(STAGE_SIZE <= 1 << OCM_WIRE_KEY_SHIFT);

const struct ocm_window *ocm_stage_open(struct ocm_session *session)
{
	struct ocm_stage *stage = &session->stage_area;
	struct page *pages[STAGE_PAGES];
	struct ocm_window *window;
	unsigned int i;

	if (stage->window)
		return stage->window;
	if (!stage->memory)
		stage->memory = __vmalloc(STAGE_SIZE, GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN);
	if (!stage->memory)
		return ERR_PTR(-ENOMEM);

	for (i = 0; i < STAGE_PAGES; i++)
		pages[i] = vmalloc_to_page(stage->memory + i * PAGE_SIZE);
	window = ocm_session_open_window(session, pages, STAGE_PAGES, OCM_WINDOW_WRITE);
	if (!IS_ERR(window))
		stage->window = window;
	return window;
}

int ocm_stage_apply(struct ocm_session *session, const struct ocm_wire_patch *patch)
{
	u32 length = le32_to_cpu(patch->length);
	u64 id = le64_to_cpu(patch->id);
	const u8 *bytes;

	if (!session->stage_area.window)
		return -ENOENT;
	bytes = session->stage_area.memory + le32_to_cpu(patch->slot) * OCM_WIRE_SLOT_SIZE;
	return ocm_donor->patch(session->account, ocm_wire_view_handle(id), ocm_wire_view_index(id),
				le32_to_cpu(patch->offset), length, bytes, bytes + length);
}

void ocm_stage_close(struct ocm_session *session)
{
	if (session->stage_area.window)
		ocm_window_close(session->stage_area.window);
	vfree(session->stage_area.memory);
}
