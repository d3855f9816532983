// SPDX-License-Identifier: GPL-2.0-only
/*
 * Measures the Oncilla regions of a set of processes. An open region's figures are in
 * fdinfo. /proc/PID/maps gives only a region's id, so the module is asked about regions
 * that are mapped but not open.
 */
#include <dirent.h>
#include <search.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <linux/oncilla.h>

#include "../../lib/kernel.h"
#include "regions.h"

#define MAPPING_NAME	"/oncilla:"

struct region {
	uint64_t id;
	bool counted;
};

struct region_scan {
	void *regions;		/* a tsearch() tree */
	size_t uncounted;
	struct usage *usage;
};

static int compare_regions(const void *a, const void *b)
{
	uint64_t x = ((const struct region *)a)->id, y = ((const struct region *)b)->id;

	return (x > y) - (x < y);
}

static struct region *find_region(struct region_scan *scan, uint64_t id)
{
	struct region **slot = tfind(&(struct region){ .id = id }, &scan->regions,
				     compare_regions);

	return slot ? *slot : NULL;
}

static struct region *add_region(struct region_scan *scan, uint64_t id)
{
	struct region *region = find_region(scan, id);

	if (!region) {
		region = xcalloc(1, sizeof(*region));
		region->id = id;
		must(tsearch(region, &scan->regions, compare_regions));
		scan->uncounted++;
	}
	return region;
}

static void count_region(struct region_scan *scan, struct region *region, uint64_t remote,
			 uint64_t resident)
{
	if (!region || region->counted)
		return;
	region->counted = true;
	scan->uncounted--;
	scan->usage->kib[KEY_REMOTE] += remote >> 10;
	scan->usage->kib[KEY_RESIDENT] += resident >> 10;
}

static uint64_t number_after(const char *text, const char *label)
{
	const char *at = strstr(text, label);

	return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

static bool names_region(const char *path)
{
	return !strncmp(path, MAPPING_NAME, strlen(MAPPING_NAME));
}

static void add_descriptors(struct region_scan *scan, pid_t pid)
{
	char path[32], info[4096];
	const struct dirent *entry;
	DIR *descriptors;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	descriptors = opendir(path);
	if (!descriptors)
		return;
	while ((entry = readdir(descriptors))) {
		char target[sizeof(OCM_DEVICE_PATH) + 1] = "";

		/* By name, since stat() would wait for the server of a remote file. */
		if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof(target) - 1) < 0 ||
		    (strcmp(target, OCM_DEVICE_PATH) != 0 && !names_region(target)) ||
		    !read_text(info, sizeof(info), "/proc/%d/fdinfo/%s", pid, entry->d_name) ||
		    !strstr(info, "\nocm-id:"))
			continue;
		count_region(scan, add_region(scan, number_after(info, "\nocm-id:")),
			     number_after(info, "\nocm-remote:"),
			     number_after(info, "\nocm-resident:"));
	}
	closedir(descriptors);
}

static void add_mappings(struct region_scan *scan, pid_t pid)
{
	char path[32], *line = NULL;
	size_t size = 0;
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	maps = fopen(path, "re");
	if (!maps)
		return;
	while (getline(&line, &size, maps) > 0) {
		const char *name = strchr(line, '/');

		if (name && names_region(name))
			add_region(scan, number_after(name, MAPPING_NAME));
	}
	free(line);
	fclose(maps);
}

static void ask_module(struct region_scan *scan)
{
	struct records all = {};
	static bool warned;
	int error = kernel_try_dump(OCM_CMD_REGION_GET, &all);

	if (error && !warned)
		warnx("memlog: regions that are mapped but not open are left out: cannot ask the module: %s",
		      strerror(error));
	warned |= !!error;
	for_each_record(record, &all)
		count_region(scan, find_region(scan, number_of(record, OCM_A_ID)),
			     number_of(record, OCM_A_REMOTE), number_of(record, OCM_A_RESIDENT));
	records_free(&all);
}

void regions_measure(const struct pids *pids, struct usage *usage)
{
	struct region_scan scan = { .usage = usage };

	if (!module_is_loaded())
		return;
	for (size_t i = 0; i < pids->count; i++) {
		add_descriptors(&scan, pids->at[i]);
		add_mappings(&scan, pids->at[i]);
	}
	if (scan.uncounted)
		ask_module(&scan);
	tdestroy(scan.regions, free);
}
