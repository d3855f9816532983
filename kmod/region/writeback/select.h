/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_WRITEBACK_SELECT_H
#define OCM_REGION_WRITEBACK_SELECT_H

#include "region/writeback/budget.h"
#include "region/writeback/wb.h"

/* Returns a wb at or below @level with old dirty pages, or NULL. Holds it and its region. */
struct ocm_wb *ocm_select_wb(struct ocm_budget *level);
void ocm_select_put_wb(struct ocm_wb *wb);

/* Whether any wb at or below @level has writes in flight, or to retry within a donor's lease. */
bool ocm_select_expects_writes(struct ocm_budget *level);

#endif
