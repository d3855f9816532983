/* SPDX-License-Identifier: GPL-2.0-only */
/* The environment variables that name a job. "ocmctl memlog" includes this too. */
#ifndef OCM_REGION_MONITOR_JOB_VARIABLES_H
#define OCM_REGION_MONITOR_JOB_VARIABLES_H

/*
 * The first that is set and not empty wins. The innermost scheduler comes first:
 * Flux is started inside the others' allocations. A launcher's id comes last.
 */
#define OCM_JOB_VARIABLES								\
	"FLUX_JOB_ID", "LSB_JOBID", "PBS_JOBID", "PBS_ID", "SLURM_JOB_ID", "JOB_ID",	\
	"PMIX_NAMESPACE"

#endif
