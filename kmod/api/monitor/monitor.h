/* SPDX-License-Identifier: GPL-2.0-only */
/* Serving surveys, and the search for the processes that have a region open or mapped. */
#ifndef OCM_API_MONITOR_MONITOR_H
#define OCM_API_MONITOR_MONITOR_H

#include "cluster/wire/survey.h"
#include "region/lifecycle.h"

/* The reply, one page, overwrites the request. */
union ocm_survey_buf {
	struct ocm_survey_question request;
	struct ocm_survey_page page;
};

/* Serves the request in a union ocm_survey_buf, from a peer or from this node. See ask.h. */
int ocm_survey_serve(void *buf, unsigned int size);

/* One process's use of one region. */
struct ocm_task_info {
	pid_t pid;			/* in the initial namespace */
	u64 region;
	kuid_t uid;
	u64 start_time;			/* detects the reuse of the pid */
	struct ocm_job_tag tag;
};

/* A cursor over all uses, in order of pid and then of region id. */
struct ocm_task_search {
	pid_t pid;
	u64 region;
	kuid_t uid;			/* invalid for everybody's processes */
	unsigned long deadline;		/* in jiffies; checked between processes */
	bool ended;			/* no process is left */
};

/*
 * Advances @search to the first use at or after its position, and fills in @info. Returns false
 * at the end or the deadline. Takes no lock that anyone holds while waiting for a donor.
 */
bool ocm_task_seek(struct ocm_task_search *search, struct ocm_task_info *info);

/* Sends SIGKILL, if that process still exists. */
void ocm_task_kill(const struct ocm_task_info *info);

#endif
