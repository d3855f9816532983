// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs many commands in parallel. Their input and output are memfds rather than pipes,
 * so that neither a command nor ocmctl can block on the other.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "parallel.h"
#include "util.h"

#define OUTPUT_KEPT	(1 << 20)
#define POLL_MS		20
/* The time between SIGTERM, which lets srun cancel its step, and SIGKILL. */
#define GRACE_MS	2000

static int memory_file(const char *text, size_t len)
{
	int fd = memfd_create("ocmctl", MFD_CLOEXEC);

	if (fd < 0 || pwrite(fd, text, len, 0) != (ssize_t)len)
		die_errno("cannot make a file in memory");
	return fd;
}

static void job_start(const struct job_batch *batch, size_t index)
{
	char *const *argv = batch->argv_of(index, batch->context);
	int input = memory_file(batch->input, batch->input_len), error;
	struct job *job = &batch->jobs[index];
	posix_spawn_file_actions_t actions;

	job->output_fd = memory_file("", 0);
	job->deadline = now_ms() + batch->limit_ms;
	fcntl(job->output_fd, F_SETFL, O_APPEND);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, job->output_fd, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, job->output_fd, STDERR_FILENO);
	error = posix_spawnp(&job->pid, argv[0], &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(input);
	if (!error)
		return;
	close(job->output_fd);
	job->pid = 0;
	job->status = W_EXITCODE(127, 0);
	job->output = xasprintf("cannot run %s: %s", argv[0], strerror(error));
}

/* Returns whether the job has ended. */
static bool job_poll(struct job *job)
{
	off_t size, kept;

	if (!job->pid)
		return true;
	if (waitpid(job->pid, &job->status, WNOHANG) != job->pid) {
		if (now_ms() >= job->deadline) {
			kill(job->pid, job->timed_out ? SIGKILL : SIGTERM);
			job->timed_out = true;
			job->deadline = now_ms() + GRACE_MS;
		}
		return false;
	}
	size = lseek(job->output_fd, 0, SEEK_END);
	kept = size < OUTPUT_KEPT ? size : OUTPUT_KEPT;
	job->output = xcalloc(kept + 1, 1);
	if (pread(job->output_fd, job->output, kept, size - kept) < 0)
		job->output[0] = '\0';
	close(job->output_fd);
	return true;
}

void jobs_run(const struct job_batch *batch)
{
	size_t *running = xcalloc(batch->parallel, sizeof(*running));
	size_t next = 0, active = 0;

	/* If our parent left SIGCHLD ignored, waitpid() would find no children. */
	signal(SIGCHLD, SIG_DFL);
	while (next < batch->count || active) {
		size_t before;

		while (next < batch->count && active < batch->parallel) {
			job_start(batch, next);
			running[active++] = next++;
		}
		before = active;
		for (size_t i = active; i--;)
			if (job_poll(&batch->jobs[running[i]]))
				running[i] = running[--active];
		if (active == before)
			sleep_ms(POLL_MS);
	}
	free(running);
}
