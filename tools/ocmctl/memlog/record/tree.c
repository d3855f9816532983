// SPDX-License-Identifier: GPL-2.0-only
/* The memory of a tree of processes, from /proc. Any of them may vanish as we read. */
#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <linux/kcmp.h>

#include "regions.h"
#include "tree.h"

#define PF_FORKNOEXEC	0x40
#define JUST_FORKED_MS	100

/* Fields of /proc/PID/stat, counted as in proc(5). */
enum { STAT_PARENT = 4, STAT_FLAGS = 9, STAT_START = 22 };

bool tree_is_visible(void)
{
	char link[16] = "";

	return readlink("/proc/self", link, sizeof(link) - 1) > 0 &&
	       strtol(link, NULL, 10) == getpid();
}

static void add_pid(struct pids *pids, pid_t pid)
{
	/* An orphan can be met under its old parent and again under its new one. */
	for (size_t i = 0; i < pids->count; i++)
		if (pids->at[i] == pid)
			return;
	if (pid == getpid())
		return;
	pids->at = grow(pids->at, pids->count, sizeof(*pids->at));
	pids->at[pids->count++] = pid;
}

static bool read_stat(pid_t pid, uint64_t field[STAT_START + 1])
{
	char text[1024], *at;

	if (!read_text(text, sizeof(text), "/proc/%d/stat", pid))
		return false;
	/* The command name may hold any byte, and the state after it is one letter. */
	at = strrchr(text, ')');
	if (!at || strlen(at) < 3)
		return false;
	at += 3;
	for (int i = STAT_PARENT; i <= STAT_START; i++)
		field[i] = strtoull(at, &at, 10);
	return true;
}

/* Returns 0 at the end. */
static pid_t next_pid(DIR *directory)
{
	const struct dirent *entry;

	while (directory && (entry = readdir(directory)))
		if (is_number(entry->d_name))
			return strtol(entry->d_name, NULL, 10);
	if (directory)
		closedir(directory);
	return 0;
}

static DIR *open_threads(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return opendir(path);
}

static FILE *open_of_thread(pid_t pid, pid_t thread, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", pid, thread, name);
	return fopen(path, "re");
}

static void add_children(struct pids *pids, pid_t parent)
{
	DIR *threads = open_threads(parent);
	char child[16];
	pid_t thread;

	while ((thread = next_pid(threads))) {
		FILE *file = open_of_thread(parent, thread, "children");

		if (!file)
			continue;
		while (fscanf(file, "%15s", child) == 1)
			add_pid(pids, strtol(child, NULL, 10));
		fclose(file);
	}
}

/* For kernels without CONFIG_PROC_CHILDREN. */
static void add_by_parent(struct pids *pids)
{
	struct { pid_t pid, parent; } *all = NULL;
	uint64_t field[STAT_START + 1];
	DIR *proc = opendir("/proc");
	size_t count = 0;
	pid_t pid;

	while ((pid = next_pid(proc))) {
		if (!read_stat(pid, field))
			continue;
		all = grow(all, count, sizeof(*all));
		all[count].pid = pid;
		all[count++].parent = field[STAT_PARENT];
	}
	for (size_t i = 0; i < pids->count; i++)
		for (size_t j = 0; j < count; j++)
			if (all[j].parent == pids->at[i])
				add_pid(pids, all[j].pid);
	free(all);
}

/*
 * Between fork() and exec() a child reports all of its parent's memory again, so a call
 * of system() could double the peak. Such a child is skipped for JUST_FORKED_MS.
 */
static bool is_just_forked(pid_t pid)
{
	uint64_t field[STAT_START + 1];
	struct timespec now;

	if (!read_stat(pid, field) || !(field[STAT_FLAGS] & PF_FORKNOEXEC))
		return false;
	clock_gettime(CLOCK_BOOTTIME, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000 <
	       field[STAT_START] * 1000 / sysconf(_SC_CLK_TCK) + JUST_FORKED_MS;
}

/* Unlike a child of vfork(), which has its parent's. False if the kernel will not say. */
static bool has_own_space(pid_t pid)
{
	uint64_t field[STAT_START + 1];

	return read_stat(pid, field) && syscall(SYS_kcmp, pid, (pid_t)field[STAT_PARENT], KCMP_VM, 0, 0) > 0;
}

static bool add_status(pid_t pid, pid_t thread, struct usage *usage)
{
	FILE *file = open_of_thread(pid, thread, "status");
	bool found = false;
	char line[256];

	if (!file)
		return false;
	while (fgets(line, sizeof(line), file)) {
		char *value = strchr(line, ':');
		uint64_t kib;

		if (strncmp(line, "Vm", 2) != 0 || !value)
			continue;
		*value = '\0';
		kib = strtoull(value + 1, NULL, 10);
		found = true;
		for (int key = KEY_SIZE; key <= KEY_RSS; key++)
			if (!strcmp(line, keys[key].name))
				usage->kib[key] += kib;
		/* High-water marks are not summed, since they may be from different times. */
		if (!strcmp(line, "VmPeak"))
			raise_to(usage->peak_kib[KEY_SIZE], kib);
		if (!strcmp(line, "VmHWM"))
			raise_to(usage->peak_kib[KEY_RSS], kib);
	}
	fclose(file);
	return found;
}

/* Returns the thread whose status showed the memory, or 0. The main thread may have exited. */
static pid_t add_process(pid_t pid, struct usage *usage)
{
	DIR *threads;
	pid_t thread;

	if (add_status(pid, pid, usage))
		return pid;
	threads = open_threads(pid);
	while ((thread = next_pid(threads))) {
		if (add_status(pid, thread, usage)) {
			closedir(threads);
			break;
		}
	}
	return thread;
}

bool tree_measure(pid_t root, struct usage *usage, struct pids *spaces)
{
	struct pids tree = {}, alive = {};
	char text[2];

	*usage = (struct usage){};
	*spaces = (struct pids){};
	add_pid(&tree, root);
	if (read_text(text, sizeof(text), "/proc/%d/task/%d/children", root, root))
		for (size_t i = 0; i < tree.count; i++)
			add_children(&tree, tree.at[i]);
	else
		add_by_parent(&tree);

	for (size_t i = 1; i < tree.count; i++) {
		bool is_new = is_just_forked(tree.at[i]);
		pid_t thread = is_new ? 0 : add_process(tree.at[i], usage);

		if (thread)
			add_pid(&alive, thread);
		/* A new child has already taken its share of its parent's Pss. */
		if (thread || (is_new && has_own_space(tree.at[i])))
			add_pid(spaces, thread ?: tree.at[i]);
	}
	regions_measure(&alive, usage);
	for (int key = 0; key < KEY_COUNT; key++)
		raise_to(usage->peak_kib[key], usage->kib[key]);
	free(tree.at);
	free(alive.at);
	return alive.count;
}
