/* SPDX-License-Identifier: GPL-2.0-only */
/* A job tag says which scheduler job a process is in. It comes from the process, unverified. */
#ifndef OCM_REGION_MONITOR_JOB_TAG_H
#define OCM_REGION_MONITOR_JOB_TAG_H

#include <linux/sched.h>

#define OCM_TAG_TEXT	128

struct ocm_region;

/* The strings are any bytes that a user chose, cut to fit, and may be empty. */
struct ocm_job_tag {
	char job[OCM_TAG_TEXT];
	char exe[OCM_TAG_TEXT];		/* without its directory */
	s32 rank;			/* -1 if none */
};

/* Returns how many bytes of @mm's environment to read, from the address *@start. */
unsigned long ocm_job_tag_environment(struct mm_struct *mm, unsigned long *start);
/* Sets the job and the rank from a copy of those bytes, which a NUL must follow. */
void ocm_job_tag_parse(const char *env, size_t size, struct ocm_job_tag *tag);

/* Reads the caller's own tag from its memory, so it may fault. */
void ocm_job_tag_read(struct ocm_job_tag *tag);

/* Records the caller's tag in @region, if memory allows. */
void ocm_job_tag_add(struct ocm_region *region);

/*
 * Gives the tag of @task, or else of its nearest ancestor that has one, or else as much of the
 * creator's as is likely to hold for @task. May sleep, unless @task is NULL, which asks for the
 * creator's tag.
 */
void ocm_job_tag_find(struct ocm_region *region, struct task_struct *task, struct ocm_job_tag *tag);

void ocm_job_tag_destroy(struct ocm_region *region);

#endif
