// SPDX-License-Identifier: GPL-2.0-only
/*
 * A seeded random sequence of ioctls and mapping calls on two regions, checked
 * against plain memory. OCM_TEST_SEED picks the sequence, OCM_TEST_STEPS its length.
 */
#include "../lib/harness.h"
#include "../lib/thin.h"

#define SMALL_PAGES	160
/* A run reaches huge folios after the first 2 MiB. */
#define HUGE_START	(4 * MiB / PAGE)
#define MAX_PAGES	(1024 + SMALL_PAGES)
#define RW		(PROT_READ | PROT_WRITE)

struct subject {
	struct region r;
	size_t pages;
	char *model;
	char *copy;		/* a MAP_PRIVATE view */
	char *copy_model;	/* of the pages that it has copied */
	bool copied[MAX_PAGES];
};

struct range {
	size_t offset;
	size_t length;
};

static struct subject subjects[2];
static uint64_t state, bytes_read;
static char *buffer;
static bool huge;	/* the first subject has a huge folio */

static size_t below(size_t end)
{
	return random_below(&state, end);
}

/* Short ranges are as likely as long ones. */
static struct range any_bytes(const struct subject *s)
{
	size_t offset = below(s->r.length);
	size_t most = (s->r.length - offset) >> below(s->pages > SMALL_PAGES ? 16 : 8);

	return (struct range){ offset, 1 + below(most ?: 1) };
}

static struct range any_pages(const struct subject *s)
{
	struct range b = any_bytes(s);
	size_t first = b.offset / PAGE, last = (b.offset + b.length - 1) / PAGE;

	return (struct range){ first * PAGE, (last - first + 1) * PAGE };
}

static void scribble(char *p, size_t length)
{
	uint64_t word = random_next(&state);

	for (size_t i = 0; i < length; i += 8, word += 0x0101010101010103)
		memcpy(p + i, &word, length - i < 8 ? length - i : 8);
}

static void compare(const char *seen, const char *model, struct range b)
{
	if (!memcmp(seen + b.offset, model + b.offset, b.length))
		return;
	while (seen[b.offset] == model[b.offset] && --b.length)
		b.offset++;
	die("offset %#zx holds %#hhx, not %#hhx", b.offset, seen[b.offset], model[b.offset]);
}

static void create(struct subject *s)
{
	s->pages = 1 + below(SMALL_PAGES);
	if (huge && s == subjects) {
		s->pages += HUGE_START;
		s->r = region_thin(s->pages * PAGE, 0);
	} else {
		s->r = region_new(s->pages * PAGE);
	}
	s->copy = mmap(NULL, s->r.length, RW, MAP_PRIVATE, s->r.fd, 0);
	must(s->copy != MAP_FAILED);
	memset(s->model, 0, s->r.length);
	memset(s->copied, 0, sizeof(s->copied));
}

static void destroy(struct subject *s)
{
	must(!munlock(s->r.p, s->r.length));
	region_evict(&s->r);
	compare(s->r.p, s->model, (struct range){ 0, s->r.length });
	bytes_read += region_query(s->r.fd).out_read;
	must(!munmap(s->copy, s->r.length));
	region_free(&s->r);
}

static void replace(struct subject *s)
{
	destroy(s);
	create(s);
}

static void load(struct subject *s)
{
	compare(s->r.p, s->model, any_bytes(s));
}

static void load_strided(struct subject *s)
{
	size_t stride = below(9) - 4 ?: 7;

	for (size_t page = below(s->pages); page < s->pages; page += stride)
		compare(s->r.p, s->model, (struct range){ page * PAGE, PAGE });
}

static void store(struct subject *s)
{
	struct range b = any_bytes(s);

	scribble(s->model + b.offset, b.length);
	memcpy(s->r.p + b.offset, s->model + b.offset, b.length);
}

static void store_in_child(struct subject *s)
{
	struct range b = any_bytes(s);

	scribble(s->model + b.offset, b.length);
	must(!wait_child(spawn(memcpy(s->r.p + b.offset, s->model + b.offset, b.length))));
}

static void use_private_view(struct subject *s)
{
	const size_t page = below(s->pages), at = page * PAGE, byte = at + below(PAGE);

	switch (below(4)) {
	case 0:
		if (!s->copied[page])
			memcpy(s->copy_model + at, s->model + at, PAGE);
		s->copied[page] = true;
		s->copy[byte] = s->copy_model[byte] = (char)below(256);
		break;
	case 1:
		must(!madvise(s->copy + at, PAGE, MADV_DONTNEED));
		s->copied[page] = false;
		break;
	default:
		break;
	}
	compare(s->copy, s->copied[page] ? s->copy_model : s->model, (struct range){ at, PAGE });
}

static void discard(struct subject *s)
{
	struct range b = any_pages(s);

	must(!region_range(s->r.fd, OCM_IOC_DISCARD, b.offset, b.length));
	memset(s->model + b.offset, 0, b.length);
}

static void move(struct subject *s)
{
	static const unsigned long requests[] = {
		OCM_IOC_EVICT, OCM_IOC_EVICT, OCM_IOC_FLUSH, OCM_IOC_PREFETCH,
	};
	struct range b = below(3) ? any_bytes(s) : (struct range){ 0, s->r.length };
	unsigned long request = requests[below(ARRAY_SIZE(requests))];

	must(!region_range(s->r.fd, request, b.offset, b.length));
	must(region_range(s->r.fd, request, b.offset + 1, s->r.length) == ERANGE);
}

static void sync_all(struct subject *s)
{
	struct ocm_ioc_query info;

	must(!msync(s->r.p, s->r.length, MS_SYNC));
	info = region_query(s->r.fd);
	must(!info.out_dirty && !info.out_lost && info.out_resident <= s->r.length);
}

static void advise(struct subject *s)
{
	static const int advice[] = {
		MADV_NORMAL, MADV_NORMAL, MADV_RANDOM, MADV_SEQUENTIAL, MADV_WILLNEED,
		MADV_DONTNEED, MADV_COLD, MADV_PAGEOUT, MADV_HUGEPAGE, MADV_POPULATE_READ,
		MADV_POPULATE_WRITE,
	};
	struct range b = any_pages(s);

	/* Some advice is refused for locked pages. */
	must(!munlock(s->r.p + b.offset, b.length));
	must(!madvise(s->r.p + b.offset, b.length, advice[below(ARRAY_SIZE(advice))]));
}

static void lock(struct subject *s)
{
	struct range b = any_pages(s);

	must(!munlock(s->r.p, s->r.length));
	must(!mlock(s->r.p + b.offset, b.length));
}

static void protect(struct subject *s)
{
	struct range b = any_pages(s);

	must(!mprotect(s->r.p + b.offset, b.length, PROT_READ));
	must(try_store(s->r.p + b.offset, 0) == SIGSEGV);
	compare(s->r.p, s->model, b);
	must(!mprotect(s->r.p + b.offset, b.length, RW));
}

static void map_again(struct subject *s)
{
	struct range b = any_pages(s);
	char *p = s->r.p + b.offset;

	must(mmap(p, b.length, RW, MAP_SHARED | MAP_FIXED, s->r.fd, b.offset) == p);
}

/* Without locks, advice or page tables in the way, a pass in order leaves the largest folios. */
static void pass_in_order(struct subject *s)
{
	must(mmap(s->r.p, s->r.length, RW, MAP_SHARED | MAP_FIXED, s->r.fd, 0) == s->r.p);
	region_evict(&s->r);
	for (size_t at = 0; at < s->r.length; at += PAGE)
		compare(s->r.p, s->model, (struct range){ at, PAGE });
}

static void submit_and_reap(int fd, struct ocm_ioc_batch *batch, size_t length)
{
	struct ocm_ioc_completion end;
	struct ocm_ioc_reap reap = {
		.size = sizeof(reap), .completions = (uintptr_t)&end,
		.max = 1, .min = 1, .timeout_ms = -1,
	};

	must(!ioctl(fd, OCM_IOC_SUBMIT, batch) && batch->out_done == 1);
	must(!ioctl(fd, OCM_IOC_REAP, &reap) && reap.out_count == 1);
	must(!end.error && end.done == length);
}

static void run_xfer(const struct subject *s, const struct ocm_ioc_xfer *xfer)
{
	struct ocm_ioc_batch batch = {
		.size = sizeof(batch), .xfers = (uintptr_t)xfer,
		.count = 1, .xfer_size = sizeof(*xfer),
	};

	if (below(2))
		submit_and_reap(s->r.fd, &batch, xfer->length);
	else
		must(!ioctl(s->r.fd, OCM_IOC_TRANSFER, &batch) && batch.out_done == xfer->length);
}

static void get_or_put(struct subject *s)
{
	struct range b = below(2) ? any_bytes(s) : any_pages(s);
	char *local = buffer + (below(2) ? below(PAGE) : 0);
	struct ocm_ioc_pin pin = { .size = sizeof(pin), .addr = (uintptr_t)local, .length = b.length };
	struct ocm_ioc_xfer xfer = {
		.op = below(2) ? OCM_XFER_GET : OCM_XFER_PUT,
		.offset = b.offset, .addr = pin.addr, .length = b.length,
	};

	if (below(2)) {
		must(!ioctl(s->r.fd, OCM_IOC_PIN, &pin));
		xfer.handle = pin.out_buffer;
	}
	scribble(local, b.length);
	if (xfer.op == OCM_XFER_PUT)
		memcpy(s->model + b.offset, local, b.length);
	run_xfer(s, &xfer);
	compare(local - b.offset, s->model, b);
	if (xfer.handle) {
		struct ocm_ioc_unpin unpin = { .size = sizeof(unpin), .buffer = xfer.handle };

		must(!ioctl(s->r.fd, OCM_IOC_UNPIN, &unpin));
	}
}

static void copy_from_other(struct subject *s)
{
	const struct subject *other = &subjects[s == subjects];
	struct range to = any_bytes(s), from = any_bytes(other);
	struct ocm_ioc_xfer xfer = {
		.op = OCM_XFER_COPY, .handle = other->r.fd, .offset = to.offset,
		.addr = from.offset, .length = to.length < from.length ? to.length : from.length,
	};

	run_xfer(s, &xfer);
	memcpy(s->model + to.offset, other->model + from.offset, xfer.length);
}

#define STEP(function, weight) { function, #function, weight }

static const struct step {
	void (*run)(struct subject *s);
	const char *name;
	unsigned int weight;
} steps[] = {
	STEP(load, 30), STEP(load_strided, 8), STEP(store, 36), STEP(store_in_child, 2),
	STEP(use_private_view, 12), STEP(discard, 10), STEP(move, 36), STEP(sync_all, 4),
	STEP(advise, 16), STEP(lock, 4), STEP(protect, 4), STEP(map_again, 6),
	STEP(get_or_put, 20), STEP(copy_from_other, 6), STEP(replace, 1),
	STEP(pass_in_order, 4),
};

static const struct step *any_step(void)
{
	for (;;) {
		const struct step *step = &steps[below(ARRAY_SIZE(steps))];

		if (below(36) < step->weight)
			return step;
	}
}

struct progress {
	size_t count;
	const char *name;
};

static void run(size_t count, struct progress *progress)
{
	state = test_seed();
	buffer = shared_memory((MAX_PAGES + 1) * PAGE);
	for (int i = 0; i < 2; i++) {
		subjects[i].model = shared_memory(MAX_PAGES * PAGE);
		subjects[i].copy_model = shared_memory(MAX_PAGES * PAGE);
		create(&subjects[i]);
	}
	for (; progress->count < count; progress->count++) {
		const struct step *step = any_step();

		progress->name = step->name;
		if (huge && progress->count % 16 == 0)
			pass_in_order(subjects);
		step->run(&subjects[huge ? !below(8) : below(2)]);
	}
	destroy(&subjects[0]);
	destroy(&subjects[1]);
	must(bytes_read >= count * PAGE / 10);
}

static bool matches_the_model(size_t count)
{
	struct progress *progress = shared_memory(sizeof(*progress));
	const char *wanted = getenv("OCM_TEST_STEPS");

	if (!wait_child(spawn(run(wanted ? strtoul(wanted, NULL, 0) : count, progress))))
		return pool_settles();
	fprintf(stderr, "# in step %zu, %s\n", progress->count, progress->name ?: "the start");
	return false;
}

TEST(random_calls_match_a_model)
{
	EXPECT_TRUE(matches_the_model(scaled(2000, 700)));
}

TEST(random_calls_on_a_huge_folio_match_a_model)
{
	huge = true;
	EXPECT_TRUE(matches_the_model(soaking() ? 3000 : scaled(200, 100)));
}

TEST_MAIN(pool_default())
