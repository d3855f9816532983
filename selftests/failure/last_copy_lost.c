// SPDX-License-Identifier: GPL-2.0-only
/* What a program sees when the last copy of some of its region goes. */
#include <poll.h>

#include "../lib/donors.h"
#include "../lib/harness.h"

#define STRIPES	4
#define SIZE	(STRIPES * STRIPE)

static int poll_now(const struct region *r, int ms)
{
	struct pollfd fd = { .fd = r->fd, .events = POLLPRI };

	must(poll(&fd, 1, ms) >= 0);
	return fd.revents;
}

/* The first lost range at or after @offset; its length is 0 if there is none. */
static struct ocm_ioc_span next_lost(const struct region *r, uint64_t offset)
{
	struct ocm_ioc_span span = {};
	struct ocm_ioc_lost args = {
		.size = sizeof(args),
		.offset = offset,
		.spans = (uintptr_t)&span,
		.max = 1,
	};

	must(!ioctl(r->fd, OCM_IOC_LOST, &args));
	must(args.out_count == !!span.length);
	return span;
}

static int transfer(const struct region *r, enum ocm_xfer_op op, uint64_t offset)
{
	uint64_t word = pattern_word(offset, 1);
	struct ocm_ioc_xfer xfer = {
		.op = op,
		.offset = offset,
		.addr = (uintptr_t)&word,
		.length = sizeof(word),
	};
	struct ocm_ioc_batch batch = {
		.size = sizeof(batch),
		.xfers = (uintptr_t)&xfer,
		.count = 1,
		.xfer_size = sizeof(xfer),
	};

	return errno_of(ioctl(r->fd, OCM_IOC_TRANSFER, &batch));
}

/* Half on each donor. */
static struct region start(const char *options)
{
	struct region r;

	donors_up("--lend 8M %s", options);
	r = region_filled(SIZE, 1, -1, 1);
	must(node_number(1, OCM_A_BORROWED) == SIZE / 2);
	must(!poll_now(&r, 0) && !next_lost(&r, 0).length);
	return r;
}

static void await_loss(const struct region *r)
{
	must(poll_now(r, scaled(20000, 60000)) == (POLLERR | POLLPRI));
	must(eventually(region_query(r->fd).out_lost == SIZE / 2));
	must(region_health(r) == OCM_LOST);
}

TEST(only_the_donors_ranges_are_lost)
{
	struct region r = start("");
	size_t lost = 0;

	donor_restart(1, "");
	await_loss(&r);
	ASSERT_EQ(0, node_run(0, "ocmctl regions -no health | grep -q lost"));

	for (size_t at = 0; at < SIZE; at += STRIPE) {
		struct ocm_ioc_span span = next_lost(&r, at);

		if (!span.length || span.offset > at) {
			ASSERT_TRUE(pattern_ok(r.p, at, STRIPE, 1));
			ASSERT_EQ(0, transfer(&r, OCM_XFER_PUT, at));
			ASSERT_EQ(0, msync(r.p + at, STRIPE, MS_SYNC));
			continue;
		}
		lost += STRIPE;
		ASSERT_GE(span.offset + span.length, at + STRIPE);
		ASSERT_EQ(SIGBUS, try_load(r.p + at, NULL));
		ASSERT_EQ(SIGBUS, try_store(r.p + at + STRIPE - 8, 1));
		ASSERT_EQ(EIO, transfer(&r, OCM_XFER_GET, at));
		ASSERT_EQ(EIO, transfer(&r, OCM_XFER_PUT, at));
	}
	ASSERT_EQ(SIZE / 2, lost);
}

TEST(discarding_makes_a_lost_range_usable)
{
	struct region r = start("");
	struct ocm_ioc_span span;

	donor_restart(1, "--lend 0");
	donor_lend(2, SIZE / 2);
	await_loss(&r);
	span = next_lost(&r, 0);
	ASSERT_EQ(ENOMEM, region_range(r.fd, OCM_IOC_DISCARD, span.offset, span.length));
	ASSERT_EQ(SIGBUS, try_load(r.p + span.offset, NULL));

	/* One page of it: its neighbours must not turn into zeros. */
	donor_lend(2, SIZE);
	ASSERT_EQ(0, region_range(r.fd, OCM_IOC_DISCARD, span.offset + PAGE, PAGE));
	ASSERT_TRUE(pattern_ok(r.p, span.offset + PAGE, PAGE, 0));
	pattern_fill(r.p, span.offset + PAGE, PAGE, 1);
	ASSERT_EQ(SIGBUS, try_load(r.p + span.offset, NULL));
	ASSERT_EQ(SIGBUS, try_load(r.p + span.offset + 2 * PAGE, NULL));
	ASSERT_EQ(PAGE, next_lost(&r, 0).length);
	ASSERT_EQ(SIZE / 2 - PAGE, region_query(r.fd).out_lost);

	while ((span = next_lost(&r, 0)).length) {
		ASSERT_EQ(0, region_range(r.fd, OCM_IOC_DISCARD, span.offset, span.length));
		ASSERT_TRUE(pattern_ok(r.p, span.offset, span.length, 0));
		pattern_fill(r.p, span.offset, span.length, 1);
	}
	ASSERT_EQ(0, poll_now(&r, 0));
	ASSERT_EQ(OCM_HEALTHY, region_health(&r));
	ASSERT_TRUE(region_holds(&r, 1));
}

TEST(dirty_pages_are_not_dropped_silently)
{
	struct region r = start("");

	pattern_fill(r.p, 0, SIZE, 2);
	donor_restart(1, "");
	await_loss(&r);

	/* Every time, not only the first. */
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(EIO, errno_of(msync(r.p, SIZE, MS_SYNC)));
		ASSERT_EQ(EIO, region_range(r.fd, OCM_IOC_EVICT, 0, SIZE));
	}
	madvise(r.p, SIZE, MADV_PAGEOUT);
	for (size_t at = 0; at < SIZE; at += PAGE) {
		struct ocm_ioc_span span = next_lost(&r, at);

		ASSERT_TRUE(try_load(r.p + at, NULL) ? span.length && span.offset <= at :
			    pattern_ok(r.p, at, PAGE, 2));
	}
}

TEST(a_silent_donor_is_given_up_after_the_lease)
{
	struct region r = start(scaled(true, false) ? "--lease 4" : "--lease 15");
	struct ocm_ioc_span span;

	path_cut(1, BOTH_WAYS);
	await_loss(&r);

	/* Both sides have let go, and meeting again changes nothing. */
	ASSERT_TRUE(eventually(!node_counter(1, "lent")));
	path_restore(1);
	ASSERT_TRUE(eventually(!node_probe(1)));
	span = next_lost(&r, 0);
	ASSERT_EQ(SIGBUS, try_load(r.p + span.offset, NULL));
	ASSERT_EQ(SIZE / 2, region_query(r.fd).out_lost);
}

TEST(huge_folios_are_lost_or_kept_whole)
{
	const size_t huge = 2 * MiB, used = 6 * huge;
	size_t lost = 0;
	struct region r;

	donors_up("--lend 16M");
	r = region_with(16 * huge, 1, -1);
	pattern_fill(r.p, 0, used, 1);
	ASSERT_EQ(0, msync(r.p + 3 * huge, 3 * huge, MS_SYNC));
	donor_restart(1, "");
	ASSERT_TRUE(eventually(region_query(r.fd).out_lost == r.length / 2));

	for (size_t at = 0; at < used; at += huge) {
		struct ocm_ioc_span span = next_lost(&r, at);

		if (span.length && span.offset == at) {
			EXPECT_EQ(0, span.length % huge);
			EXPECT_TRUE(eventually(try_load(r.p + at + huge - PAGE, NULL) == SIGBUS));
			lost += huge;
		} else {
			ASSERT_EQ(0, region_range(r.fd, OCM_IOC_EVICT, at, huge));
			EXPECT_TRUE(pattern_ok(r.p, at, huge, 1));
		}
	}
	EXPECT_GT(lost, 0);
	EXPECT_LT(lost, used);
}

TEST_MAIN(require_donors(2); require_shaping())
