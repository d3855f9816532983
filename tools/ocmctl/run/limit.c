// SPDX-License-Identifier: GPL-2.0-only
/*
 * The cgroup for --local. The command is never moved out of a cgroup that limits its
 * memory, nor out of a scheduler's job: that cgroup also holds the job's CPUs, devices,
 * accounting and cap. Where no cgroup can be made, the module applies the limit.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../../kmod/region/monitor/job_variables.h"
#include "../lib/units.h"
#include "run.h"

#define CGROUP_ROOT	"/sys/fs/cgroup"
#define NAME_PREFIX	"oncilla-run-"
#define SLURM_SCOPE	"slurmstepd.scope/"

/* Some versions of systemd-run expand $NAME in a command, so it is passed in these variables. */
#define ENV_WORD	"OCM_RUN_SCOPE_WORD_"

static uint64_t wanted_bytes;
static bool through_systemd;
static char *created;

/* NULL without cgroup v2. */
static char *own_cgroup(void)
{
	char text[2 * PATH_MAX] = "\n", *path;

	read_text(text + 1, sizeof(text) - 1, "/proc/self/cgroup");
	path = strstr(text, "\n0::/");
	if (!path || access(CGROUP_ROOT "/cgroup.controllers", F_OK))
		return NULL;
	path += strlen("\n0::");
	path[strcspn(path, "\n")] = '\0';
	return xasprintf(CGROUP_ROOT "%s", path[1] ? path : "");
}

static bool go_up(char *path)
{
	if (!strcmp(path, CGROUP_ROOT))
		return false;
	*strrchr(path, '/') = '\0';
	return true;
}

static uint64_t limit_of(const char *path, const char *file)
{
	char text[32];

	read_text(text, sizeof(text), "%s/%s", path, file);
	return is_number(text) ? strtoull(text, NULL, 10) : NO_LIMIT;
}

/* Our cgroups' limit. Sets *@confined if a new systemd scope would escape one of theirs. */
static struct limit current_limit(bool *confined)
{
	struct limit limit = { .bytes = NO_LIMIT, .may_swap = true };
	char *path = own_cgroup();

	*confined = false;
	for (bool more = path; more; more = go_up(path)) {
		uint64_t bytes = limit_of(path, "memory.max");

		if (bytes < limit.bytes) {
			free(limit.cgroup);
			limit.cgroup = xstrdup(path);
			limit.bytes = bytes;
			limit.by_cgroup = true;
		}
		if (!limit_of(path, "memory.swap.max"))
			limit.may_swap = false;
		if (bytes != NO_LIMIT && strcmp(strrchr(path, '.') ?: "", ".slice") != 0)
			*confined = true;
	}
	free(path);
	return limit;
}

static bool is_named(const char *path, const char *prefix)
{
	return !strncmp(strrchr(path, '/') + 1, prefix, strlen(prefix));
}

/*
 * Other schedulers than Slurm name their cgroups as each site likes, so the environment
 * has to tell. A login session, such as the one that ran salloc, is no job's cgroup.
 */
static bool is_in_job(const char *path)
{
	static const char *const variables[] = { OCM_JOB_VARIABLES };

	if (strstr(path, SLURM_SCOPE))
		return true;
	if (is_named(path, "session-"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const char *value = getenv(variables[i]);

		/* Many programs besides Grid Engine set its variable. */
		if (!strcmp(variables[i], "JOB_ID") && !getenv("SGE_ROOT"))
			continue;
		/* Open MPI sets its variable with or without a scheduler. */
		if (value && *value && strcmp(variables[i], "PMIX_NAMESPACE") != 0)
			return true;
	}
	return false;
}

/*
 * Removes the cgroups of earlier runs, which remain if a daemon outlived ocmctl or
 * ocmctl was killed. The kernel refuses to remove one that is still in use.
 */
static void remove_stale(const char *parent)
{
	DIR *dir = opendir(parent);
	const struct dirent *entry;

	if (!dir)
		return;
	while ((entry = readdir(dir))) {
		pid_t pid;

		if (strncmp(entry->d_name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0)
			continue;
		pid = (pid_t)strtol(entry->d_name + strlen(NAME_PREFIX), NULL, 10);
		if (pid == getpid() || (kill(pid, 0) && errno == ESRCH))
			unlinkat(dirfd(dir), entry->d_name, AT_REMOVEDIR);
	}
	closedir(dir);
}

static bool make_under(const char *parent)
{
	char bytes[32];

	/* The kernel refuses this in a cgroup that has processes, except for the root. */
	if (!write_text(parent, "cgroup.subtree_control", "+memory"))
		return false;
	remove_stale(parent);
	created = xasprintf("%s/" NAME_PREFIX "%d", parent, getpid());
	snprintf(bytes, sizeof(bytes), "%" PRIu64, wanted_bytes);
	if (!mkdir(created, 0755) && write_text(created, "memory.max", bytes))
		return true;
	limit_remove();
	return false;
}

static bool systemd_is_usable(void)
{
	char *bus = xasprintf("%s/systemd/private", getenv("XDG_RUNTIME_DIR") ?: "/nonexistent");
	bool serves = !access("/run/systemd/system", F_OK) && (!geteuid() || !access(bus, F_OK));

	free(bus);
	return serves;
}

struct limit limit_prepare(uint64_t bytes)
{
	bool confined;
	struct limit limit = current_limit(&confined);
	char *path;

	if (limit.bytes <= bytes)
		return limit;
	wanted_bytes = bytes;
	path = own_cgroup();
	if (path && !is_in_job(path)) {
		through_systemd = !confined && systemd_is_usable();
		while (!through_systemd && !make_under(path) && limit_of(path, "memory.max") == NO_LIMIT &&
		       go_up(path))
			;
	}
	free(path);
	if (created || through_systemd) {
		free(limit.cgroup);
		limit.cgroup = created ? xstrdup(created) : NULL;
	}
	return (struct limit){
		.bytes = bytes,
		.by_cgroup = created || through_systemd,
		/* systemd accepts MemoryMax even where it cannot apply it. */
		.by_module = !created,
		.may_swap = limit.may_swap,
		.cgroup = limit.cgroup,
	};
}

static char *word_variable(size_t index)
{
	static char name[64];

	snprintf(name, sizeof(name), ENV_WORD "%zu", index);
	return name;
}

static void enter_scope(char **command)
{
	char *self = realpath("/proc/self/exe", NULL);
	char *property = xasprintf("--property=MemoryMax=%" PRIu64, wanted_bytes);

	if (!self)
		refuse_errno("cannot find this program");
	for (size_t i = 0; command[i]; i++)
		setenv(word_variable(i), command[i], 1);
	execlp("systemd-run", "systemd-run", geteuid() ? "--user" : "--system", "--scope", "--quiet",
	       "--collect", "--description=ocmctl run", property, "--", self, "run", NULL);
	refuse_errno("--local: cannot run systemd-run");
}

void limit_enter(char **command)
{
	if (through_systemd)
		enter_scope(command);
	if (created && !write_text(created, "cgroup.procs", "0"))
		refuse_errno("--local: cannot enter %s", make_printable(created));
}

void limit_enter_witness(void)
{
	if (created)
		write_text(created, "cgroup.procs", "0");
}

char **limit_resume(void)
{
	char **command = NULL;
	const char *word;
	size_t count = 0;

	if (!getenv(word_variable(0)))
		return NULL;
	do {
		command = grow(command, count, sizeof(*command));
		word = getenv(word_variable(count));
		command[count] = word ? xstrdup(word) : NULL;
		unsetenv(word_variable(count++));
	} while (word);
	return command;
}

void limit_remove(void)
{
	if (created)
		rmdir(created);
	free(created);
	created = NULL;
}
