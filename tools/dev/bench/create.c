// SPDX-License-Identifier: GPL-2.0-only
/*
 * create private|named|thin MIB: prints the milliseconds that it takes to get the memory for
 * such a region. A thin one is reserved, as malloc() does under "ocmctl run".
 */
#include <fcntl.h>

#include "common.h"

#define NAME	"oncilla-bench-create"

static int create(const char *kind, size_t size)
{
	struct ocm_attr attr = { .size = sizeof(attr), .copies = 1 };
	int region;

	if (!strcmp(kind, "private"))
		return ocm_create(size, &attr);
	if (!strcmp(kind, "named"))
		return ocm_open(NAME, O_RDWR | O_CREAT | O_EXCL, 0600, size, &attr);
	if (strcmp(kind, "thin") != 0)
		errx(2, "\"%s\" is not private, named or thin", kind);
	attr.flags = OCM_ATTR_THIN;
	region = ocm_create(size, &attr);
	return region < 0 || ocm_reserve(region, 0, size) ? -1 : region;
}

int main(int argc, char **argv)
{
	uint64_t word = value(0);
	double start, seconds;
	size_t size;
	int region;

	if (argc != 3)
		errx(2, "usage: create private|named|thin MIB");
	size = number(argv[2]) * MIB;
	start = now();
	region = create(argv[1], size);
	if (region < 0)
		err(1, "cannot create a %s region", argv[1]);
	seconds = now() - start;

	if (ocm_put(region, size - sizeof(word), &word, sizeof(word), NULL))
		err(1, "ocm_put");
	word = 0;
	if (ocm_get(region, size - sizeof(word), &word, sizeof(word), NULL))
		err(1, "ocm_get");
	check(0, word, value(0));
	printf("%s %.1f\n", argv[1], seconds * 1e3);
	return 0;
}
