// SPDX-License-Identifier: GPL-2.0-only
/*
 * memplot OCMCTL DIR: times "ocmctl memplot" on 1,024 logs of 10,000 samples. They
 * take 500 MB in the new directory DIR, which is left with the plot and the summary.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define RANKS		1024
#define SAMPLES		10000
#define SPIKE_RANK	777
#define SPIKE_KIB	9000000
#define TARGET_SECONDS	10
#define TARGET_MIB	200

static const char *log_name(int rank)
{
	static char name[32];

	snprintf(name, sizeof(name), "task%d.log", rank);
	return name;
}

/* Noise in every sample, ranks that grow apart, some that start late, and one spike. */
static void write_log(int rank)
{
	FILE *log = fopen(log_name(rank), "wx");
	uint64_t random = rank;

	if (!log)
		err(1, "%s", log_name(rank));
	fprintf(log, "# ocmctl memlog 1\n# run: 1\n# job: 1\n# rank: %d\n# host: node%d\n"
		"# command: ./solver\n# start: %d.%03d\n# interval: 10\n"
		"# columns: time VmSize VmData VmStk VmRSS OcmRemote OcmResident\n",
		rank, rank / 32, 1700000000 + (rank / 32 == 9) * 9000, rank % 1000);
	for (int i = 0; i < SAMPLES; i++) {
		size_t kib = 1500000 + i * (rank % 256 + 50) + next_random(&random, 100000);

		if (rank == SPIKE_RANK && i == SAMPLES / 2)
			kib = SPIKE_KIB;
		fprintf(log, "%d.%03zu %zu %zu 132 %zu 4194304 %zu\n", 10 * i, next_random(&random, 3),
			kib, kib - 200000, kib - 300000, kib / 4);
	}
	if (ferror(log) || fclose(log))
		err(1, "%s", log_name(rank));
}

static void remove_logs(void)
{
	for (int rank = 0; rank < RANKS; rank++)
		unlink(log_name(rank));
}

static void check_summary(int fd)
{
	char text[4096] = "", wanted[64];

	snprintf(wanted, sizeof(wanted), "(%d KiB) in task %d ", SPIKE_KIB, SPIKE_RANK);
	if (pread(fd, text, sizeof(text) - 1, 0) < 0 || !strstr(text, wanted))
		errx(1, "WRONG SUMMARY: it lacks \"%s\"", wanted);
}

static double seconds(struct timeval time)
{
	return time.tv_sec + time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
	struct rusage usage;
	double start, wall, mib;
	int status, summary;
	char *ocmctl;
	pid_t pid;

	if (argc != 3)
		errx(2, "usage: memplot OCMCTL DIR");
	ocmctl = realpath(argv[1], NULL);
	if (!ocmctl || mkdir(argv[2], 0777) || chdir(argv[2]))
		err(1, "%s", argv[ocmctl ? 2 : 1]);
	atexit(remove_logs);
	for (int rank = 0; rank < RANKS; rank++)
		write_log(rank);
	summary = open("summary.txt", O_RDWR | O_CREAT | O_CLOEXEC, 0666);

	start = now();
	pid = fork();
	if (!pid) {
		if (dup2(summary, STDOUT_FILENO) >= 0)
			execl(ocmctl, "ocmctl", "memplot", "-w", ".", "-o", "plot.png", NULL);
		_exit(127);
	}
	if (pid < 0 || wait4(pid, &status, 0, &usage) < 0 || status)
		errx(1, "ocmctl memplot failed");
	wall = now() - start;
	check_summary(summary);
	free(ocmctl);

	/* ru_maxrss is the larger of ocmctl and gnuplot, so twice that bounds their sum. */
	mib = 2 * usage.ru_maxrss / 1024.0;
	printf("memplot, %d ranks by %d samples, to PNG, on the host\n", RANKS, SAMPLES);
	printf("  %.1f s, with %.1f s of CPU time; target %d s: %s\n", wall,
	       seconds(usage.ru_utime) + seconds(usage.ru_stime), TARGET_SECONDS,
	       wall < TARGET_SECONDS ? "met" : "MISSED");
	printf("  %.0f MiB in the larger of two processes, so at most %.0f MiB; target %d MiB: %s\n",
	       mib / 2, mib, TARGET_MIB, mib < TARGET_MIB ? "met" : "MISSED");
	return 0;
}
