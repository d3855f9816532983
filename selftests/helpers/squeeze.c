// SPDX-License-Identifier: GPL-2.0-only
/*
 * squeeze BYTES: on a donor, takes memory a little at a time, as a local job
 * would, until the module has stopped lending BYTES of what it lent at the start.
 * It ends in the OOM killer if the module gives nothing back.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "../lib/genl.h"

int main(int argc, char **argv)
{
	uint64_t goal;

	if (argc != 2)
		die("usage: squeeze BYTES");
	goal = status_number(OCM_A_LENT) - strtoull(argv[1], NULL, 0);
	must(!write_file("/proc/self/oom_score_adj", "1000"));

	while (status_number(OCM_A_LENT) > goal) {
		size_t spare = read_number("/proc/meminfo", "MemAvailable") * KiB;

		if (!status_number(OCM_A_EXCESS))
			must(mmap(NULL, spare / 16 + 256 * KiB, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
		sleep_ms(50);
	}
	return 0;
}
