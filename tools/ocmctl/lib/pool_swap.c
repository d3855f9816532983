// SPDX-License-Identifier: GPL-2.0-only
#include "kernel.h"
#include "pool_swap.h"
#include "swap_area.h"

struct pool_swap pool_swap_now(void)
{
	unsigned int areas = swap_area_count();
	struct records devices = {};
	struct pool_swap swap = {};

	if (areas)
		kernel_try_dump(OCM_CMD_SWAP_GET, &devices);
	for_each_record(device, &devices) {
		if (!swap_area_usage(text_of(device, OCM_A_NAME)).active)
			continue;
		if (number_of(device, OCM_A_COPIES) > swap.copies)
			swap.copies = number_of(device, OCM_A_COPIES);
		swap.read += number_of(device, OCM_A_READ);
		swap.written += number_of(device, OCM_A_WRITTEN);
		areas--;
	}
	swap.other_areas = areas;
	records_free(&devices);
	return swap;
}
