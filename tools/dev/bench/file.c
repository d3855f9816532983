// SPDX-License-Identifier: GPL-2.0-only
/*
 * file make PATH MIB
 * file read|mmap|random PATH MIB CGROUP.PROCS
 *
 * Prints MiB/s for reading a file that is not cached. The time includes open(), and one word of
 * each page is checked. "random" reads single pages with pread(), and none twice.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

#define READ_PAGES	32
#define RANDOM_READS	2048

static uint64_t buffer[READ_PAGES * PAGE_WORDS];

static void make(const char *path, size_t pages)
{
	FILE *file = fopen(path, "w");

	for (size_t page = 0; file && page < pages; page++) {
		for (size_t i = 0; i < PAGE_WORDS; i++)
			buffer[i] = value(page * PAGE_WORDS + i);
		fwrite(buffer, PAGE, 1, file);
	}
	if (!file || ferror(file) || fclose(file))
		err(1, "%s", path);
}

static void check_pages(const uint64_t *words, size_t first, size_t count)
{
	for (size_t i = 0, index = first * PAGE_WORDS; i < count; i++, index += PAGE_WORDS)
		check(index, words[i * PAGE_WORDS], value(index));
}

static size_t by_read(int fd, size_t pages)
{
	for (size_t page = 0; page < pages; page += READ_PAGES) {
		if (read(fd, buffer, sizeof(buffer)) != sizeof(buffer))
			err(1, "read");
		check_pages(buffer, page, READ_PAGES);
	}
	return pages;
}

static size_t by_mmap(int fd, size_t pages)
{
	const uint64_t *words = mmap(NULL, pages * PAGE, PROT_READ, MAP_SHARED, fd, 0);

	if (words == MAP_FAILED)
		err(1, "mmap");
	check_pages(words, 0, pages);
	return pages;
}

static size_t at_random(int fd, size_t pages)
{
	bool *seen = map_local(pages);
	uint64_t seed = 1;

	for (size_t done = 0; done < RANDOM_READS;) {
		size_t page = next_random(&seed, pages);

		if (seen[page])
			continue;
		seen[page] = true;
		if (pread(fd, buffer, PAGE, (off_t)(page * PAGE)) != PAGE)
			err(1, "pread");
		check_pages(buffer, page, 1);
		done++;
	}
	return RANDOM_READS;
}

int main(int argc, char **argv)
{
	size_t pages = argc > 3 ? number(argv[3]) * MIB / PAGE : 0;
	double start;
	int fd;

	if (argc == 4 && !strcmp(argv[1], "make")) {
		make(argv[2], pages);
		return 0;
	}
	if (argc != 5)
		errx(2, "usage: file make|read|mmap|random PATH MIB [CGROUP.PROCS]");
	enter_cgroup(argv[4]);

	start = now();
	fd = open(argv[2], O_RDONLY);
	if (fd < 0)
		err(1, "%s", argv[2]);
	if (!strcmp(argv[1], "read"))
		pages = by_read(fd, pages);
	else if (!strcmp(argv[1], "mmap"))
		pages = by_mmap(fd, pages);
	else
		pages = at_random(fd, pages);
	printf("%f\n", (double)(pages * PAGE) / MIB / (now() - start));
	return 0;
}
