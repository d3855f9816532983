// SPDX-License-Identifier: GPL-2.0-only
/* demo MIB COMMAND...: write and check a region, then run COMMAND while it is mapped. */
#include <err.h>
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <oncillamem.h>

#define WORDS_PER_MIB	((1UL << 20) / sizeof(uint64_t))
#define STEPS		32

static uint64_t value(size_t index)
{
	return (index + 1) * 0x9e3779b97f4a7c15ULL;
}

static void pass(uint64_t *words, size_t mib, bool writing)
{
	size_t count = mib * WORDS_PER_MIB;

	printf("  %-8s ", writing ? "writing" : "checking");
	for (size_t step = 0; step < STEPS; step++) {
		for (size_t i = count / STEPS * step; i < count / STEPS * (step + 1); i++) {
			if (writing)
				words[i] = value(i);
			else if (words[i] != value(i))
				errx(1, "wrong data at byte %zu", i * sizeof(*words));
		}
		putchar('#');
		fflush(stdout);
	}
	printf(" %zu MiB%s\n", mib, writing ? "" : ", every byte right");
	fflush(stdout);
}

int main(int argc, char **argv)
{
	size_t mib = argc > 2 ? strtoul(argv[1], NULL, 10) : 0;
	uint64_t *words;
	int status;
	pid_t pid;

	if (!mib)
		errx(2, "usage: demo MIB COMMAND...");
	words = ocm_mmap(mib << 20, NULL);
	if (!words)
		err(1, "ocm_mmap");
	pass(words, mib, true);
	pass(words, mib, false);

	errno = posix_spawnp(&pid, argv[2], NULL, NULL, argv + 2, environ);
	if (errno || waitpid(pid, &status, 0) < 0)
		err(1, "%s", argv[2]);
	if (ocm_munmap(words))
		err(1, "ocm_munmap");
	return status != 0;
}
