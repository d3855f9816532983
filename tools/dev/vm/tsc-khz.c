// SPDX-License-Identifier: GPL-2.0-only
/*
 * Prints the rate of the time-stamp counter, which emulated guests share. On a
 * busy host they measure it wrongly, and their clocks then run several times too fast.
 */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

struct moment {
	unsigned long long ticks;
	double ms;
};

/* Reads both clocks many times, and keeps the reading that was interrupted least. */
static struct moment now(void)
{
	unsigned long long least = ~0ULL;
	struct moment best = { 0, 0 };

	for (int i = 0; i < 100; i++) {
		unsigned long long before = __builtin_ia32_rdtsc(), took;
		struct timespec time;

		clock_gettime(CLOCK_MONOTONIC, &time);
		took = __builtin_ia32_rdtsc() - before;
		if (took < least) {
			least = took;
			best.ticks = before;
			best.ms = (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
		}
	}
	return best;
}

int main(void)
{
	struct moment start = now(), end;

	usleep(20000);
	end = now();
	return printf("%.0f\n", (double)(end.ticks - start.ticks) / (end.ms - start.ms)) < 0;
}
