/* SPDX-License-Identifier: GPL-2.0-only */
/* Serving surveys, and the search for the processes that use regions or swap. */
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

/* One process's use of one region, or of swap. */
struct ocm_task_info {
	pid_t pid;			/* in the initial namespace */
	u64 region;
	kuid_t uid;
	u64 start_time;			/* detects the reuse of the pid */
	struct ocm_job_tag tag;

	/* Only for swap. */
	u64 swapped;			/* bytes, in any swap area */
	u64 faults;			/* major ones; 0 if it has regions, which count their own */
	bool tag_pending;		/* @tag lacks the job and rank, which are being read */
};

/* A cursor over all uses, in order of pid and then of region id. */
struct ocm_task_search {
	pid_t pid;
	u64 region;
	kuid_t uid;			/* invalid for everybody's processes */
	bool swap;			/* finds the uses of swap, and not those of regions */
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

/* Returns the process with the lowest pid at or above @nr, for put_task_struct(); or NULL. */
struct task_struct *ocm_task_next_process(pid_t nr);

/* Bytes of its private memory, as VmSwap gives them. */
u64 ocm_task_swapped(struct task_struct *process);

/* Never waits. Returns false if the job and rank of @process have yet to be read. */
bool ocm_swapper_tag(struct task_struct *process, struct ocm_job_tag *tag);
/* Once no survey can be served. */
void ocm_swapper_tags_exit(void);

#endif
