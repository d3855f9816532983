// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/swap.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "swap_area.h"
#include "util.h"

#define SIGNATURE	"SWAPSPACE2"	/* ends the first page */
#define SIGNATURE_SIZE	(sizeof(SIGNATURE) - 1)
/* SWAP_FLAG_DISCARD_PAGES, which glibc lacks: discard freed pages, but not all at the start. */
#define DISCARD_PAGES	0x40000

struct swap_header {
	char boot[1024];
	uint32_t version;
	uint32_t last_page;
	uint32_t nr_bad_pages;
	uint8_t uuid[16];
	char label[16];
};

struct path {
	char text[64];
};

static struct path path_of(const char *name)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), "/dev/%s", name);
	return path;
}

static bool is_device(const char *path, const char *name)
{
	char wanted[32], seen[32];
	struct stat file;

	if (stat(path, &file) || !S_ISBLK(file.st_mode))
		return false;
	snprintf(seen, sizeof(seen), "%u:%u", major(file.st_rdev), minor(file.st_rdev));
	return read_text(wanted, sizeof(wanted), "/sys/block/%s/dev", name) && !strcmp(seen, wanted);
}

uint64_t swap_area_max_size(void)
{
	return (uint64_t)UINT32_MAX * getpagesize();
}

int swap_area_check(const char *name)
{
	struct path path = path_of(name);

	if (access(path.text, F_OK))
		return errno;
	return is_device(path.text, name) ? 0 : ENXIO;
}

static int write_page(const char *name, const void *page, size_t size)
{
	int fd = open(path_of(name).text, O_WRONLY | O_EXCL | O_CLOEXEC), error = 0;

	if (fd < 0)
		return errno;
	errno = EIO;
	if (write(fd, page, size) != (ssize_t)size || fsync(fd))
		error = errno;
	close(fd);
	return error;
}

int swap_area_format(const char *name, uint64_t size)
{
	size_t page_size = getpagesize();
	struct swap_header *header = xcalloc(1, page_size);
	int error;

	header->version = 1;
	header->last_page = size / page_size - 1;
	strcpy(header->label, "oncilla");
	if (getrandom(header->uuid, sizeof(header->uuid), GRND_NONBLOCK) > 0) {
		/* Version 4, of the usual variant. */
		header->uuid[6] = (header->uuid[6] & 0x0f) | 0x40;
		header->uuid[8] = (header->uuid[8] & 0x3f) | 0x80;
	}
	memcpy((char *)header + page_size - SIGNATURE_SIZE, SIGNATURE, SIGNATURE_SIZE);
	error = write_page(name, header, page_size);
	free(header);
	return error;
}

int swap_area_start(const char *name, unsigned int priority)
{
	/* The kernel ignores the discard flags on a device that does not support discards. */
	int flags = SWAP_FLAG_PREFER | (int)priority << SWAP_FLAG_PRIO_SHIFT |
		    SWAP_FLAG_DISCARD | DISCARD_PAGES;

	return swapon(path_of(name).text, flags) ? errno : 0;
}

int swap_area_stop(const char *name)
{
	return swap_area_check(name) ?: swapoff(path_of(name).text) ? errno : 0;
}

static uint64_t meminfo(const char *key)
{
	char text[8192];
	const char *line;

	read_text(text, sizeof(text), "/proc/meminfo");
	line = strstr(text, key);
	return line ? strtoull(line + strlen(key), NULL, 10) << 10 : 0;
}

struct swap_usage swap_area_usage(const char *name)
{
	/* What is in the swap cache is in memory already. */
	struct swap_usage usage = { .room = meminfo("MemAvailable:") + meminfo("SwapCached:") };
	FILE *swaps = fopen("/proc/swaps", "re");
	char *line = NULL;
	size_t capacity;

	if (!swaps)
		return usage;
	while (getline(&line, &capacity, swaps) > 0) {
		char *rest = line;
		const char *path = strtok_r(rest, " \t", &rest);
		uint64_t size, used;

		if (!path || path[0] != '/' || !strtok_r(rest, " \t", &rest))
			continue;
		size = strtoull(rest, &rest, 10) << 10;
		used = strtoull(rest, NULL, 10) << 10;
		if (is_device(path, name)) {
			usage.active = true;
			usage.swapped = used;
		} else if (size > used) {
			usage.room += size - used;
		}
	}
	free(line);
	fclose(swaps);
	return usage;
}

unsigned int swap_area_count(void)
{
	unsigned int count = 0;
	char text[16384];

	/* A heading, and then a line for each. */
	read_text(text, sizeof(text), "/proc/swaps");
	for (const char *c = text; (c = strchr(c, '\n')); c++)
		count++;
	return count;
}
