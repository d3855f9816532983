// SPDX-License-Identifier: GPL-2.0-only
/* Which rank of which run this process is. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../../../../kmod/region/monitor/job_variables.h"
#include "identity.h"

#define FNV_BASIS	0xcbf29ce484222325ULL
#define FNV_PRIME	0x100000001b3ULL

/* Slurm is last, since mpirun inside a Slurm job leaves a wrong rank there. */
static const struct launcher {
	const char *rank;
	const char *size;
	const char *launch[2];	/* these differ from one launch to the next */
} launchers[] = {
	{ "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
	  { "PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports" } },
	{ "PMIX_RANK", NULL, { "PMIX_NAMESPACE" } },
	{ "PMI_RANK", "PMI_SIZE", { "PMI_JOBID", "PMI_KVSNAME" } },
	{ "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", { "MPIRUN_ID" } },
	{ "FLUX_TASK_RANK", "FLUX_JOB_SIZE", { "FLUX_JOB_ID" } },
	{ "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", {} },
	{ "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", {} },
};

static const char *const job_variables[] = { OCM_JOB_VARIABLES };

static const char *variable(const char *name)
{
	return (name ? getenv(name) : NULL) ?: "";
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
	do {
		hash = (hash ^ (unsigned char)*text) * FNV_PRIME;
	} while (*text++);
	return hash;
}

/*
 * MPICH sets no variable that identifies a launch. But its proxy on each node, the peer
 * of our PMI socket, has mpiexec's host and port on its command line.
 */
static const char *hydra_address(void)
{
	static char words[4096];
	struct ucred proxy;
	socklen_t size = sizeof(proxy);
	const char *fd = variable("PMI_FD");

	if (!is_number(fd) ||
	    getsockopt(strtol(fd, NULL, 10), SOL_SOCKET, SO_PEERCRED, &proxy, &size) ||
	    !read_text(words, sizeof(words) - 1, "/proc/%d/cmdline", proxy.pid))
		return "";
	for (const char *word = words; *word; word += strlen(word) + 1)
		if (!strcmp(word, "--control-port"))
			return word + strlen(word) + 1;
	return "";
}

/*
 * Derives the run's id from the launcher's variables. The job id is only a fallback,
 * since ranks that were started through ssh lack the scheduler's variables.
 */
static void name_run(struct identity *identity, const struct launcher *launcher)
{
	const char *parts[] = { variable(launcher->launch[0]), variable(launcher->launch[1]),
				hydra_address() };
	uint64_t hash = hash_text(FNV_BASIS, variable(launcher->size));

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		hash = hash_text(hash, parts[i]);
		identity->run_is_unique |= !!*parts[i];
	}
	if (!identity->run_is_unique) {
		const char *step = variable("SLURM_STEP_ID");

		/*
		 * Use the step only if srun is the launcher: another launcher may use
		 * srun on only some nodes.
		 */
		if (strcmp(variable("SLURM_PROCID"), variable(launcher->rank)) != 0 ||
		    strcmp(variable("SLURM_STEP_NUM_TASKS"), variable(launcher->size)) != 0)
			step = "";
		hash = hash_text(hash_text(hash, identity->job), step);
		identity->run_is_unique = *step;
	}
	snprintf(identity->run, sizeof(identity->run), "%016" PRIx64, hash);
}

static void name_lone_run(struct identity *identity)
{
	snprintf(identity->run, sizeof(identity->run), "%016" PRIx64,
		 (uint64_t)((now_ns() ^ getpid()) * FNV_PRIME));
}

bool identity_find(struct identity *identity)
{
	*identity = (struct identity){ .job = "" };
	for (size_t i = 0; i < ARRAY_SIZE(job_variables) && !*identity->job; i++)
		identity->job = variable(job_variables[i]);

	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++) {
		const char *rank = variable(launchers[i].rank);
		unsigned long size = strtoul(variable(launchers[i].size), NULL, 10);

		if (!*rank)
			continue;
		if (!is_number(rank) || strtoul(rank, NULL, 10) > LOG_MAX_RANK) {
			warnx("memlog: %s is not a rank from 0 to %u; the program runs without a log",
			      launchers[i].rank, LOG_MAX_RANK);
			return false;
		}
		identity->rank = strtoul(rank, NULL, 10);
		identity->size = size > identity->rank && size <= LOG_MAX_RANK + 1 ? size : 0;
		name_run(identity, &launchers[i]);
		return true;
	}
	name_lone_run(identity);
	return true;
}
