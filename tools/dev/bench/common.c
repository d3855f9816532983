// SPDX-License-Identifier: GPL-2.0-only
#include <sys/mman.h>
#include <time.h>

#include "common.h"

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

size_t number(const char *text)
{
	char *end;
	size_t n = strtoul(text, &end, 10);

	if (end == text || *end)
		errx(2, "\"%s\" is not a number", text);
	return n;
}

void write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	if (!file || fputs(text, file) < 0 || fclose(file))
		err(1, "%s", path);
}

/* The program itself stays outside the limit, so that only its data is paged. */
void enter_cgroup(const char *procs_file)
{
	if (mlockall(MCL_CURRENT))
		err(1, "mlockall");
	write_file(procs_file, "0");
}

void *map_local(size_t size)
{
	void *map = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (map == MAP_FAILED)
		err(1, "mmap");
	return map;
}

/* @kind is "anon", or the number of copies for a region. @region may be NULL. */
void *map_memory(const char *kind, size_t size, int *region)
{
	struct ocm_attr attr = { .size = sizeof(attr) };
	void *map;
	int fd;

	if (!strcmp(kind, "anon")) {
		/* Small pages, as a region has. With huge ones, swap is OOM-killed. */
		map = map_local(size);
		madvise(map, size, MADV_NOHUGEPAGE);
		return map;
	}
	attr.copies = number(kind);
	fd = ocm_create(size, &attr);
	map = fd < 0 ? NULL : ocm_map(fd);
	if (!map)
		err(1, "cannot map a region");
	if (region)
		*region = fd;
	return map;
}

/* From a file with lines of "FIELD: NUMBER". */
size_t read_field(const char *path, const char *field)
{
	FILE *file = fopen(path, "r");
	size_t length = strlen(field);
	char line[128];

	while (file && fgets(line, sizeof(line), file)) {
		if (!strncmp(line, field, length) && (line[length] == ':' || line[length] == ' ')) {
			fclose(file);
			return strtoul(line + length + 1, NULL, 10);
		}
	}
	errx(1, "%s has no %s", path, field);
}

/* In bytes. */
size_t meminfo(const char *field)
{
	return read_field("/proc/meminfo", field) << 10;
}

static int compare(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

double quantile(double *values, size_t count, size_t percent)
{
	qsort(values, count, sizeof(*values), compare);
	return values[count * percent / 100];
}

void fill_words(uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		words[i] = value(i);
}

void check_words(const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		check(i, words[i], value(i));
}
