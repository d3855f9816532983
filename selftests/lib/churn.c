// SPDX-License-Identifier: GPL-2.0-only
#include "churn.h"
#include "pattern.h"
#include "region.h"

void churn(uint64_t random)
{
	static const unsigned long requests[] = { OCM_IOC_EVICT, OCM_IOC_FLUSH, OCM_IOC_PREFETCH };

	for (unsigned int seed = 1;; seed++) {
		const size_t length = 2 * CHURN_LIMIT >> random_below(&random, 8);
		struct region r = region_new(length);

		pattern_fill(r.p, 0, length, seed);
		must(!region_range(r.fd, requests[random_below(&random, 3)], 0, length));
		for (int i = 0; i < 16; i++)
			must(pattern_ok(r.p, random_below(&random, length / 8) * 8, 8, seed));
		must(pattern_ok(r.p, 0, length, seed));
		pattern_fill(r.p, 0, length / 2, seed + 1);
		must(!region_range(r.fd, OCM_IOC_DISCARD, length / 4, length / 2));
		region_free(&r);
	}
}

void churn_wait(uint64_t *random)
{
	usleep(random_below(random, scaled(600000, 2000000) >> random_below(random, 7)));
}
