// SPDX-License-Identifier: MIT
/*
 * An array in other machines' memory.
 *
 *	cc array.c -locm -o array && ./array [MiB]
 */
#include <inttypes.h>
#include <oncillamem.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	size_t size = (argc > 1 ? strtoul(argv[1], NULL, 10) : 64) << 20;
	size_t count = size / sizeof(uint64_t);
	uint64_t *array = ocm_mmap(size, NULL);
	uint64_t sum = 0;

	if (!array) {
		perror("ocm_mmap (OCM_VERBOSE=1 says more)");
		return 1;
	}
	for (size_t i = 0; i < count; i++)
		array[i] = i;
	for (size_t i = 0; i < count; i++)
		sum += array[i];

	printf("%zu numbers sum to %" PRIu64 "\n", count, sum);
	return ocm_munmap(array) ? 1 : 0;
}
