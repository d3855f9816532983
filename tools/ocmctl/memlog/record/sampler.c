// SPDX-License-Identifier: GPL-2.0-only
/*
 * Decides when to measure the program and what to log. One measurement in each interval
 * is logged as a sample. Those in between only catch peaks, because the kernel keeps
 * high-water marks for just two keys, per process, and drops them at exit.
 */
#include <poll.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "logdir.h"
#include "pss.h"
#include "sampler.h"
#include "tree.h"

#define MIN_GAP_MS	5
#define MAX_GAP_MS	100
/* Measurements between samples use at most 1 / COST_FACTOR of a CPU. */
#define COST_FACTOR	100
/* Pss takes time in proportion to the memory, so it has that share again, or this for samples. */
#define PSS_COST_FACTOR	10
#define PEAK_MARGIN_KIB	1024

struct sampler {
	struct writer writer;
	uint64_t origin;
	struct usage last;	/* the latest measurement that found a process */
	uint64_t last_ms;
	bool last_is_logged;
	uint64_t cost_ns;	/* of the latest measurement, without Pss */
	uint64_t pss_ms, pss_cost_ns;
	struct {
		uint64_t kib;
		uint64_t ms;
		uint64_t logged_kib;	/* the most that the log shows */
	} peak[KEY_COUNT];
};

static uint64_t elapsed_ms(const struct sampler *sampler)
{
	return now_ms() - sampler->origin;
}

static uint64_t cpu_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void note_peak(struct sampler *sampler, enum key key, uint64_t kib, uint64_t ms)
{
	if (kib > sampler->peak[key].kib) {
		sampler->peak[key].kib = kib;
		sampler->peak[key].ms = ms;
	}
}

/* Repeats the last value, as far as the RSS allows, if a new one would cost too much. */
static uint64_t measure_pss(struct sampler *sampler, const struct pids *spaces, uint64_t rss,
			    uint64_t ms, bool is_sample)
{
	uint64_t factor = is_sample ? PSS_COST_FACTOR : COST_FACTOR, cpu = cpu_ns(), kib = 0;

	if (ms >= sampler->pss_ms + sampler->pss_cost_ns * factor / 1000000) {
		kib = pss_measure(spaces);
		sampler->pss_ms = ms;
		sampler->pss_cost_ns = cpu_ns() - cpu;
	}
	kib = kib ?: sampler->last.kib[KEY_PSS];
	return kib < rss ? kib : rss;
}

static bool measure(struct sampler *sampler, pid_t root, uint64_t ms, bool is_sample)
{
	uint64_t cpu = cpu_ns();
	struct usage usage;
	struct pids spaces;
	bool found = tree_measure(root, &usage, &spaces);

	sampler->cost_ns = cpu_ns() - cpu;
	if (found) {
		usage.kib[KEY_PSS] = measure_pss(sampler, &spaces, usage.kib[KEY_RSS], ms, is_sample);
		usage.peak_kib[KEY_PSS] = usage.kib[KEY_PSS];
	}
	free(spaces.at);
	if (!found)
		return false;
	sampler->last = usage;
	sampler->last_ms = ms;
	sampler->last_is_logged = false;
	for (int key = 0; key < KEY_COUNT; key++)
		note_peak(sampler, key, usage.peak_kib[key], ms);
	return true;
}

/* A large rise is logged at once (@only_large), since the job may be OOM-killed for it. */
static void log_peaks(struct sampler *sampler, bool only_large)
{
	for (int key = 0; key < KEY_COUNT; key++) {
		typeof(&sampler->peak[0]) peak = &sampler->peak[key];
		uint64_t margin = only_large ? peak->logged_kib / 8 + PEAK_MARGIN_KIB : 0;

		if (peak->kib > peak->logged_kib + margin &&
		    writer_put_peak(&sampler->writer, peak->ms, key, peak->kib))
			peak->logged_kib = peak->kib;
	}
}

static void log_sample(struct sampler *sampler)
{
	if (!sampler->last_is_logged &&
	    writer_put_sample(&sampler->writer, sampler->last_ms, sampler->last.kib)) {
		sampler->last_is_logged = true;
		for (int key = 0; key < KEY_COUNT; key++)
			raise_to(sampler->peak[key].logged_kib, sampler->last.kib[key]);
	}
	log_peaks(sampler, false);
}

/* The time until the next measurement. It is short at first, for short-lived programs. */
static uint64_t gap_ms(uint64_t ms, uint64_t cost_ns)
{
	uint64_t gap = ms / 8 < MAX_GAP_MS ? ms / 8 : MAX_GAP_MS;

	raise_to(gap, MIN_GAP_MS);
	raise_to(gap, cost_ns * COST_FACTOR / 1000000);
	return gap;
}

static void poll_until_exit(struct sampler *sampler, uint32_t interval_ms, pid_t root, int fd)
{
	uint64_t due = 0, next, ms;

	do {
		bool found;

		ms = elapsed_ms(sampler);
		found = measure(sampler, root, ms, ms >= due);
		next = ms + gap_ms(ms, sampler->cost_ns);
		if (found && ms >= due) {
			log_sample(sampler);
			due = (ms / interval_ms + 1) * interval_ms;
		} else {
			log_peaks(sampler, true);
		}
		if (due > ms && due < next)
			next = due;
		ms = elapsed_ms(sampler);
	} while (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1,
		      next > ms ? next - ms : 0) <= 0);
}

void sampler_run(const struct log_request *request, pid_t root, int fd)
{
	struct sampler sampler = { .origin = now_ms() };
	struct outcome outcome;
	bool ended;
	int error;

	if (!tree_is_visible()) {
		warnx("memlog: /proc does not show this process; the program runs without a log");
		return;
	}
	writer_init(&sampler.writer, request);
	error = logdir_create_log(&sampler.writer, request);
	if (error) {
		warnx("memlog: cannot create task%u.log in %s: %s; the program runs without a log",
		      request->identity.rank, request->directory, strerror(error));
		return;
	}
	poll_until_exit(&sampler, request->interval_ms, root, fd);

	ended = read(fd, &outcome, sizeof(outcome)) == sizeof(outcome);
	if (ended) {
		note_peak(&sampler, KEY_RSS, outcome.max_rss_kib, elapsed_ms(&sampler));
		/* The address space was at least as large as the RSS. */
		note_peak(&sampler, KEY_SIZE, outcome.max_rss_kib, elapsed_ms(&sampler));
	}
	log_sample(&sampler);
	if (ended)
		writer_put_end(&sampler.writer, elapsed_ms(&sampler), outcome.status);
	writer_close(&sampler.writer);
}
