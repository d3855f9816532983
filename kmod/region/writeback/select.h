/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_REGION_WRITEBACK_SELECT_H
#define OCM_REGION_WRITEBACK_SELECT_H

#include "region/writeback/budget.h"
#include "region/writeback/wb.h"

/* Picks an account below @level with old dirty pages. Holds it and its region. */
struct ocm_wb *ocm_budget_pick(struct ocm_budget *level);
void ocm_budget_unpick(struct ocm_wb *wb);
/* Whether writes below @level are on their way, or wait for a donor that may come back. */
bool ocm_budget_expects_writes(struct ocm_budget *level);

#endif
