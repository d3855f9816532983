/* SPDX-License-Identifier: GPL-2.0-only */
/* The processes that have a region open or mapped, found when somebody asks. */
#ifndef OCM_API_USERS_H
#define OCM_API_USERS_H

#include "region/info.h"

struct ocm_user_info {
	pid_t pid;			/* in the initial namespace */
	u64 region;
	kuid_t uid;
	u64 start_time;			/* tells it from a later process with that pid */
	struct ocm_job_tag tag;
};

/*
 * Describes the first use at or after (@pid, @id), by process and then region, if there is
 * one. It takes no lock that is held while waiting for a donor.
 */
bool ocm_user_next(pid_t pid, u64 id, struct ocm_user_info *info);

/* Sends SIGKILL, if that process still exists. */
void ocm_user_kill(const struct ocm_user_info *info);

#endif
