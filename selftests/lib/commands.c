// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "commands.h"
#include "pattern.h"
#include "thin.h"

#define LENGTH	(CALL_PAGES * PAGE)
#define XFERS	3

static struct ocm_ioc_query query(const struct call *call)
{
	return region_query(call->region.fd);
}

static bool holds(const struct call *call, unsigned int seed)
{
	region_evict(&call->region);
	return pattern_ok(call->region.p, 0, LENGTH, seed);
}

static void prepare_create(struct call *call)
{
	call->args.create.length = LENGTH;
}

static bool created(struct call *call)
{
	call->region = region_map(call->region.fd, LENGTH);
	if (!holds(call, 0))
		return false;
	pattern_fill(call->region.p, 0, LENGTH, 1);
	return holds(call, 1) && call->args.create.out_id == query(call).out_id;
}

static bool queried(struct call *call)
{
	return call->args.query.out_length == LENGTH && call->args.query.out_written == LENGTH;
}

static void prepare_range(struct call *call)
{
	call->args.range.length = LENGTH;
}

static void prepare_dirty(struct call *call)
{
	prepare_range(call);
	pattern_fill(call->region.p, 0, LENGTH, 1);
}

static bool discarded(struct call *call)
{
	return holds(call, 0);
}

/* PREFETCH is only a hint: when memory is short, it may fetch nothing. */
static bool prefetched(struct call *call)
{
	return pattern_ok(call->region.p, 0, LENGTH, CALL_SEED);
}

static bool evicted(struct call *call)
{
	return !query(call).out_resident && holds(call, 1);
}

static bool flushed(struct call *call)
{
	return !query(call).out_dirty && query(call).out_resident == LENGTH && holds(call, 1);
}

static void prepare_lost(struct call *call)
{
	call->args.lost.spans = (uintptr_t)&call->span;
	call->args.lost.max = 1;
	call->args.lost.out_count = 1;
}

static bool none_lost(struct call *call)
{
	return !call->args.lost.out_count;
}

static int unpin(const struct call *call, uint32_t buffer)
{
	struct ocm_ioc_unpin args = { .size = sizeof(args), .buffer = buffer };

	return errno_of(ioctl(call->region.fd, OCM_IOC_UNPIN, &args));
}

static void prepare_pin(struct call *call)
{
	call->args.pin.addr = (uintptr_t)call->buffer;
	call->args.pin.length = LENGTH;
}

static bool pinned(struct call *call)
{
	return !unpin(call, call->args.pin.out_buffer);
}

static void prepare_unpin(struct call *call)
{
	struct ocm_ioc_pin pin = {
		.size = sizeof(pin), .addr = (uintptr_t)call->buffer, .length = LENGTH,
	};

	must(!ioctl(call->region.fd, OCM_IOC_PIN, &pin));
	call->args.unpin.buffer = pin.out_buffer;
}

static bool unpinned(struct call *call)
{
	return unpin(call, call->args.unpin.buffer) == ENOENT;
}

/* Gets page 0, puts page 1 and copies page 2 to page 3. */
static struct ocm_ioc_batch make_batch(struct call *call)
{
	const uintptr_t buffer = (uintptr_t)call->buffer;
	const struct ocm_ioc_xfer xfers[XFERS] = {
		{ OCM_XFER_GET, 0, 0, buffer, PAGE, 0 },
		{ OCM_XFER_PUT, 0, PAGE, buffer + PAGE, PAGE, 1 },
		{ OCM_XFER_COPY, call->region.fd, 3 * PAGE, 2 * PAGE, PAGE, 2 },
	};

	memcpy(call->xfers, xfers, sizeof(xfers));
	pattern_fill(call->buffer, 0, LENGTH, 1);
	return (struct ocm_ioc_batch){
		.size = sizeof(struct ocm_ioc_batch),
		.xfers = (uintptr_t)call->xfers,
		.count = XFERS,
		.xfer_size = sizeof(xfers[0]),
	};
}

static bool took_effect(const struct call *call, uint64_t xfer)
{
	const char *p = call->region.p;

	switch (xfer) {
	case 0:
		return pattern_ok(call->buffer, 0, PAGE, CALL_SEED);
	case 1:
		return pattern_ok(p, PAGE, PAGE, 1);
	case 2:
		return pattern_ok(p + PAGE, 2 * PAGE, PAGE, CALL_SEED);
	default:
		return false;
	}
}

static void prepare_batch(struct call *call)
{
	call->args.batch = make_batch(call);
}

static bool transferred(struct call *call)
{
	return call->args.batch.out_done == XFERS * PAGE &&
	       took_effect(call, 0) && took_effect(call, 1) && took_effect(call, 2);
}

static struct ocm_ioc_reap make_reap(struct call *call, unsigned int count)
{
	return (struct ocm_ioc_reap){
		.size = sizeof(struct ocm_ioc_reap),
		.completions = (uintptr_t)call->completions,
		.max = count,
		.min = count,
		.timeout_ms = -1,
	};
}

/* Each transfer must have succeeded, or must report an error that the tests inject. */
static bool completed(const struct call *call, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		const struct ocm_ioc_completion *end = &call->completions[i];

		if (end->error == ENOMEM || end->error == EFAULT)
			continue;
		if (end->error || end->done != PAGE || !took_effect(call, end->user_data))
			return false;
	}
	return count > 0;
}

static bool submitted(struct call *call)
{
	struct ocm_ioc_reap reap = make_reap(call, call->args.batch.out_done);

	return reap.max <= XFERS && !ioctl(call->region.fd, OCM_IOC_REAP, &reap) &&
	       reap.out_count == reap.max && completed(call, reap.out_count);
}

static void prepare_reap(struct call *call)
{
	struct ocm_ioc_batch batch = make_batch(call);

	must(!ioctl(call->region.fd, OCM_IOC_SUBMIT, &batch) && batch.out_done == XFERS);
	call->args.reap = make_reap(call, XFERS);
}

static bool reaped(struct call *call)
{
	return completed(call, call->args.reap.out_count);
}

static bool reserved(struct call *call)
{
	return query(call).out_placed >= LENGTH && holds(call, 0);
}

static void prepare_snapshot(struct call *call)
{
	call->source = region_new_remote(LENGTH, CALL_SEED);
	call->args.snapshot.source = call->source.fd;
}

static bool snapshot_taken(struct call *call)
{
	call->region = region_map(call->region.fd, LENGTH);
	pattern_fill(call->source.p, 0, LENGTH, 1);
	region_evict(&call->source);
	return holds(call, CALL_SEED) && call->args.snapshot.out_id == query(call).out_id;
}

static bool in_group(struct call *call)
{
	struct ocm_ioc_group_query query = { .size = sizeof(query) };

	return !ioctl(call->region.fd, OCM_IOC_GROUP_QUERY, &query);
}

static void prepare_group_query(struct call *call)
{
	struct ocm_ioc_group group = { .size = sizeof(group) };

	must(!ioctl(call->region.fd, OCM_IOC_GROUP, &group));
	call->args.group_query.out_regions = 1;
}

static bool group_is_empty(struct call *call)
{
	return !call->args.group_query.out_regions;
}

static bool reopened(struct call *call)
{
	int fd = call->args.reopen.out_fd;
	struct stat status;

	return !fstat(fd, &status) && status.st_size == (off_t)LENGTH &&
	       region_query(fd).out_id == query(call).out_id && !close(fd);
}

static const struct command commands[OCM_NR_COUNT] = {
	COMMAND(CREATE, create, true, OCM_CREATE_NODE | OCM_CREATE_THIN | OCM_CREATE_ENCRYPT, prepare_create, created,
		CALL_NO_REGION),
	COMMAND(QUERY, query, true, 0, NULL, queried,
		.first_size = offsetof(struct ocm_ioc_query, out_placed)),
	COMMAND(DISCARD, range, false, 0, prepare_dirty, discarded),
	COMMAND(PREFETCH, range, false, 0, prepare_range, prefetched),
	COMMAND(EVICT, range, false, 0, prepare_dirty, evicted),
	COMMAND(FLUSH, range, false, 0, prepare_dirty, flushed),
	COMMAND(LOST, lost, true, 0, prepare_lost, none_lost),
	COMMAND(PIN, pin, true, 0, prepare_pin, pinned),
	COMMAND(UNPIN, unpin, false, ~0U, prepare_unpin, unpinned),
	COMMAND(TRANSFER, batch, true, 0, prepare_batch, transferred),
	COMMAND(SUBMIT, batch, true, 0, prepare_batch, submitted),
	COMMAND(REAP, reap, true, 0, prepare_reap, reaped),
	COMMAND(RESERVE, range, false, 0, prepare_range, reserved, CALL_THIN),
	COMMAND(UNRESERVE, range, false, 0, prepare_dirty, discarded, CALL_THIN),
	COMMAND(SNAPSHOT, snapshot, true, 0, prepare_snapshot, snapshot_taken, CALL_NO_REGION),
	COMMAND(GROUP, group, false, OCM_GROUP_ENCRYPT, NULL, in_group, CALL_NO_REGION),
	COMMAND(GROUP_QUERY, group_query, true, 0, prepare_group_query, group_is_empty, CALL_NO_REGION),
	COMMAND(REOPEN, reopen, true, 0, NULL, reopened),
};

static struct region new_region(struct call *call)
{
	switch (call->command->region) {
	case CALL_PLAIN:
		return region_new_remote(LENGTH, CALL_SEED);
	case CALL_THIN:
		return region_thin(LENGTH, 0);
	case CALL_NAMED:
		return call_open_named(call, NAMED_NEW);
	case CALL_DRAFT:
		return call_open_named(call, NAMED_NEW | OCM_OPEN_DRAFT);
	default:
		return (struct region){ .fd = device_open() };
	}
}

void call_prepare(struct call *call, unsigned int nr)
{
	static unsigned int calls;

	if (nr >= OCM_NR_COUNT || !(commands[nr].name || named_commands[nr].name))
		die("ioctl %u is missing from %s", nr, __FILE__);

	memset(call, 0, sizeof(*call));
	call->command = commands[nr].name ? &commands[nr] : &named_commands[nr];
	call->args.size = call->command->size;
	call->buffer = shared_memory(LENGTH);
	snprintf(call->name, sizeof(call->name), "call-%d-%u", getpid(), ++calls);
	call->region = new_region(call);
	if (call->command->prepare)
		call->command->prepare(call);
}

int call_with(const struct call *call, const void *args)
{
	return errno_of(ioctl(call->region.fd, call->command->request, args));
}

void call_free(struct call *call)
{
	if (call->persistent)
		must(eventually(!named_unlink(call->name)));
	if (call->region.p)
		region_free(&call->region);
	else
		close(call->region.fd);
	if (call->source.p)
		region_free(&call->source);
	munmap(call->buffer, LENGTH);
}
