/* SPDX-License-Identifier: GPL-2.0-only */
/* The processes that have a region open or mapped, found when somebody asks. */
#ifndef OCM_API_MONITOR_TASKS_H
#define OCM_API_MONITOR_TASKS_H

#include "region/lifecycle.h"

struct ocm_task_info {
	pid_t pid;			/* in the initial namespace */
	u64 region;
	kuid_t uid;
	u64 start_time;			/* tells it from a later process with that pid */
	struct ocm_job_tag tag;
};

/* Goes by process, and then by region. */
struct ocm_task_search {
	pid_t pid;
	u64 region;
	kuid_t uid;			/* invalid for everybody's processes */
	unsigned long deadline;		/* it stops at the next process after this */
	bool ended;
};

/*
 * Moves to the first use at or after where @search stands, and describes it. Returns false at
 * the end or the deadline. It takes no lock that is held while waiting for a donor.
 */
bool ocm_task_seek(struct ocm_task_search *search, struct ocm_task_info *info);

/* Sends SIGKILL, if that process still exists. */
void ocm_task_kill(const struct ocm_task_info *info);

#endif
