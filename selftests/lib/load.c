// SPDX-License-Identifier: GPL-2.0-only
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "load.h"
#include "pattern.h"

#define WORKERS		2
#define RUN		8	/* pages; each run belongs to one worker */
#define ADVANCE		4

struct worker {
	struct load *load;
	pthread_t thread;
	uint64_t rng;
	char *buffer;
	_Atomic uint64_t done;
};

struct load {
	struct region r;
	unsigned int *model;		/* each page's seed */
	_Atomic unsigned int last_seed;
	_Atomic uint64_t stall;
	_Atomic unsigned int pace;
	_Atomic bool stop;
	struct worker worker[WORKERS];
};

static void note_stall(struct load *load, uint64_t since)
{
	uint64_t took = now_ms() - since, longest = load->stall;

	while (took > longest && !atomic_compare_exchange_weak(&load->stall, &longest, took))
		;
}

static void compare(struct load *load, const char *base, size_t page)
{
	if (!pattern_ok(base, page * PAGE, PAGE, load->model[page]))
		die("page %zu does not hold what was last written, seed %u", page, load->model[page]);
}

static void touch(struct load *load, size_t page, bool store)
{
	char *p = load->r.p + page * PAGE;
	uint64_t since = now_ms();

	if (store ? try_store(p, pattern_word(page * PAGE, load->model[page])) : try_load(p, NULL))
		die("SIGBUS at page %zu, after %ju ms", page, (uintmax_t)(now_ms() - since));
	note_stall(load, since);
	compare(load, load->r.p, page);
}

static void range_call(struct load *load, unsigned long cmd, size_t first, size_t count)
{
	uint64_t since = now_ms();
	int err = region_range(load->r.fd, cmd, first * PAGE, count * PAGE);

	if (err)
		die("ioctl %lu at page %zu: %s", _IOC_NR(cmd), first, strerror(err));
	note_stall(load, since);
}

static void transfer(struct worker *w, enum ocm_xfer_op op, size_t first, size_t count)
{
	struct ocm_ioc_xfer xfer = {
		.op = op,
		.offset = first * PAGE,
		.addr = (uintptr_t)w->buffer,
		.length = count * PAGE,
	};
	struct ocm_ioc_batch batch = {
		.size = sizeof(batch),
		.xfers = (uintptr_t)&xfer,
		.count = 1,
		.xfer_size = sizeof(xfer),
	};
	uint64_t since = now_ms();

	if (ioctl(w->load->r.fd, OCM_IOC_TRANSFER, &batch))
		die("transfer %d at page %zu: %m", op, first);
	note_stall(w->load, since);
}

static void set_model(struct load *load, size_t first, size_t count, unsigned int seed)
{
	for (size_t page = first; page < first + count; page++)
		load->model[page] = seed;
}

static void step(struct worker *w)
{
	struct load *load = w->load;
	size_t run = random_below(&w->rng, load->r.length / PAGE / RUN / WORKERS) * WORKERS +
		     (w - load->worker);
	size_t skip = random_below(&w->rng, RUN), count = 1 + random_below(&w->rng, RUN - skip);
	size_t first = run * RUN + skip, end = first + count;
	unsigned int dice = random_below(&w->rng, 32), seed = ++load->last_seed;
	char *base = w->buffer - first * PAGE;

	if (dice < 12) {
		for (size_t page = first; page < end; page++)
			touch(load, page, false);
	} else if (dice < 24) {
		for (size_t page = first; page < end; page++)
			touch(load, page, true);
		pattern_fill(load->r.p, first * PAGE, count * PAGE, seed);
		set_model(load, first, count, seed);
	} else if (dice < 27) {
		transfer(w, OCM_XFER_GET, first, count);
		for (size_t page = first; page < end; page++)
			compare(load, base, page);
	} else if (dice < 31) {
		pattern_fill(base, first * PAGE, count * PAGE, seed);
		transfer(w, OCM_XFER_PUT, first, count);
		set_model(load, first, count, seed);
	} else {
		range_call(load, OCM_IOC_DISCARD, first, count);
		set_model(load, first, count, 0);
	}
	/* With its neighbours, which read-ahead may have brought in. */
	range_call(load, OCM_IOC_EVICT, run * RUN, RUN);
}

static void *work(void *arg)
{
	struct worker *w = arg;

	while (!w->load->stop) {
		step(w);
		w->done++;
		sleep_ms(w->load->pace);
	}
	return NULL;
}

static void start_workers(struct load *load)
{
	load->stop = false;
	for (struct worker *w = load->worker; w < load->worker + WORKERS; w++)
		must(!pthread_create(&w->thread, NULL, work, w));
}

static void stop_and_compare(struct load *load)
{
	load->stop = true;
	for (struct worker *w = load->worker; w < load->worker + WORKERS; w++)
		must(!pthread_join(w->thread, NULL));

	region_evict(&load->r);
	for (size_t page = 0; page < load->r.length / PAGE; page++)
		touch(load, page, false);
	region_evict(&load->r);
}

struct load *load_start(const struct region *r, unsigned int seed, uint64_t random_seed)
{
	struct load *load = calloc(1, sizeof(*load));

	must(load && r->length >= WORKERS * RUN * PAGE);
	load->r = *r;
	load->last_seed = seed;
	load->pace = scaled(25, 150);
	load->model = calloc(r->length / PAGE, sizeof(*load->model));
	must(load->model);
	set_model(load, 0, r->length / PAGE, seed);

	for (struct worker *w = load->worker; w < load->worker + WORKERS; w++) {
		w->load = load;
		w->rng = random_next(&random_seed);
		w->buffer = shared_memory(RUN * PAGE);
	}
	start_workers(load);
	return load;
}

void load_pace(struct load *load, unsigned int ms)
{
	load->pace = ms;
}

void load_advance(struct load *load)
{
	uint64_t goal[WORKERS];

	for (int i = 0; i < WORKERS; i++)
		goal[i] = load->worker[i].done + ADVANCE;
	for (int i = 0; i < WORKERS; i++)
		if (!eventually(load->worker[i].done >= goal[i]))
			die("the load makes no progress");
}

uint64_t load_stall(struct load *load)
{
	return atomic_exchange(&load->stall, 0);
}

void load_verify(struct load *load)
{
	stop_and_compare(load);
	start_workers(load);
}

uint64_t load_stop(struct load *load)
{
	uint64_t done = 0;

	stop_and_compare(load);
	for (struct worker *w = load->worker; w < load->worker + WORKERS; w++) {
		done += w->done;
		must(!munmap(w->buffer, RUN * PAGE));
	}
	free(load->model);
	free(load);
	return done;
}
