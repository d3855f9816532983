// SPDX-License-Identifier: GPL-2.0-only
/* The keys of a memory log, and where logs are kept. */
#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "../command.h"
#include "format.h"

const struct key_info keys[KEY_COUNT] = {
	[KEY_SIZE] = { "VmSize", "Size", "address space, whether used or not" },
	[KEY_DATA] = { "VmData", "Data", "heap and other private data" },
	[KEY_STACK] = { "VmStk", "Stk", "the main thread's stack" },
	[KEY_RSS] = { "VmRSS", "RSS", "mapped and in local memory" },
	[KEY_REMOTE] = { "OcmRemote", "Remote", "Oncilla regions: held by donors" },
	[KEY_RESIDENT] = { "OcmResident", "Resident", "Oncilla regions: cached in local memory" },
	[KEY_PSS] = { "Pss", "VmPss", "as VmRSS, but a shared page counts once" },
};

char *log_directory(const char *option)
{
	const char *base = getenv("PBS_O_WORKDIR");

	if (option && !*option)
		usage_error("-w: the directory's name is empty");
	if (option)
		return xstrdup(option);
	return base && *base ? xasprintf("%s/.memlog", base) : xstrdup(".memlog");
}

char *log_path(const char *directory, uint32_t rank)
{
	return xasprintf("%s/task%u.log", directory, rank);
}

/* Only a name that log_path() would give. */
static bool rank_of_name(const char *name, uint32_t *rank)
{
	unsigned long number;
	size_t digits;

	if (strncmp(name, "task", 4) != 0)
		return false;
	name += 4;
	digits = strspn(name, DIGITS);
	number = strtoul(name, NULL, 10);
	*rank = number;
	return digits && (digits == 1 || *name != '0') && number <= LOG_MAX_RANK &&
	       !strcmp(name + digits, ".log");
}

static int compare_ranks(const void *a, const void *b)
{
	return *(const int32_t *)a - *(const int32_t *)b;
}

int log_list(const char *directory, struct ranks *ranks)
{
	DIR *stream = opendir(directory);
	const struct dirent *entry;
	uint32_t rank;
	int error;

	*ranks = (struct ranks){};
	if (!stream)
		return errno;
	for (errno = 0; (entry = readdir(stream)); errno = 0) {
		if (!rank_of_name(entry->d_name, &rank))
			continue;
		ranks->at = grow(ranks->at, ranks->count, sizeof(*ranks->at));
		ranks->at[ranks->count++] = rank;
	}
	error = errno;
	closedir(stream);
	if (ranks->count)
		qsort(ranks->at, ranks->count, sizeof(*ranks->at), compare_ranks);
	return error;
}
