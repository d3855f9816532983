// SPDX-License-Identifier: GPL-2.0-only
/* Prints the seconds that it takes to create and map a thin region of 1 TiB. */
#include "common.h"

#define SIZE	(1UL << 40)

int main(void)
{
	struct ocm_attr attr = { .size = sizeof(attr), .flags = OCM_ATTR_THIN };
	size_t last = SIZE / sizeof(uint64_t) - 1;
	double start = now(), seconds;
	volatile uint64_t *words;

	words = ocm_mmap(SIZE, &attr);
	if (!words)
		err(1, "ocm_mmap");
	seconds = now() - start;

	check(last, words[last], 0);
	words[last] = value(last);
	check(last, words[last], value(last));
	printf("thin %.6f\n", seconds);
	return 0;
}
