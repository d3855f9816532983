// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>
#include <sys/ioctl.h>

#include "commands.h"
#include "pattern.h"

#define LENGTH		(CALL_PAGES * PAGE)
#define FIRST_WORD	pattern_word(0, CALL_SEED)
#define HOUR_MS		3600000
#define OPEN_FLAGS	(NAMED_NEW | OCM_OPEN_PERSISTENT | OCM_OPEN_DRAFT | OCM_OPEN_NODE)

struct region call_open_named(struct call *call, uint32_t flags)
{
	struct ocm_ioc_open args = named_args(call->name, flags, LENGTH);
	struct region r = named_open_with(&args);

	call->member = args.out_member;
	pattern_fill(call->buffer, 0, LENGTH, CALL_SEED);
	must(!named_transfer(r.fd, OCM_XFER_PUT, 0, call->buffer, LENGTH));
	return r;
}

static void prepare_open(struct call *call)
{
	call->args.open = named_args(call->name, OCM_OPEN_WRITE | OCM_OPEN_CREATE, LENGTH);
}

static bool opened(struct call *call)
{
	const struct ocm_ioc_open *args = &call->args.open;

	call->region = region_map(call->region.fd, LENGTH);
	pattern_fill(call->region.p, 0, LENGTH, 1);
	return donors_hold(&call->region, 0, LENGTH, 1) && args->out_length == LENGTH &&
	       args->out_id == region_query(call->region.fd).out_id &&
	       member_alive(call->region.fd, args->out_member);
}

static void prepare_join(struct call *call)
{
	call->source = call_open_named(call, NAMED_NEW);
	call->args.join.source = call->source.fd;
}

static bool joined(struct call *call)
{
	uint32_t member = call->args.join.out_member;

	return member != call->member && member_alive(call->source.fd, member) &&
	       word_load(call->region.fd, 0) == FIRST_WORD;
}

static bool committed(struct call *call)
{
	return !named_error(call->name, 0, 0);
}

static void prepare_unlink(struct call *call)
{
	call->source = call_open_named(call, NAMED_NEW);
	call->args.unlink.name = (uintptr_t)call->name;
	call->args.unlink.name_length = strlen(call->name);
}

static bool unlinked(struct call *call)
{
	return named_error(call->name, 0, 0) == ENOENT;
}

static void prepare_list(struct call *call)
{
	call->source = call_open_named(call, NAMED_NEW);
	call->args.list.names = (uintptr_t)call->buffer;
	call->args.list.name_size = sizeof(struct ocm_ioc_name);
	call->args.list.max = LENGTH / sizeof(struct ocm_ioc_name);
}

static bool listed(struct call *call)
{
	const struct ocm_ioc_name *names = (void *)call->buffer;
	const struct ocm_ioc_list *args = &call->args.list;

	for (uint32_t i = 0; i < args->out_count && i < args->max; i++)
		if (!strcmp(names[i].name, call->name))
			return names[i].length == LENGTH;
	/* An injected failure makes a node look silent. */
	return args->out_silent;
}

static void prepare_expire(struct call *call)
{
	call->source = call_open_named(call, NAMED_NEW | OCM_OPEN_PERSISTENT);
	call->persistent = true;
	call->args.expire.name = (uintptr_t)call->name;
	call->args.expire.name_length = strlen(call->name);
	call->args.expire.expire_ms = HOUR_MS;
}

static bool expires(struct call *call)
{
	struct ocm_ioc_name name;

	return named_find(call->name, &name) && name.expire_ms > HOUR_MS / 2 &&
	       name.expire_ms <= HOUR_MS;
}

static void prepare_silent(struct call *call)
{
	call->args.silent.nodes = (uintptr_t)call->buffer;
	call->args.silent.max = 1;
	call->args.silent.out_count = UINT32_MAX;
}

/* An injected failure makes a node look silent. */
static bool counted_silent(struct call *call)
{
	return call->args.silent.out_count <= 1;
}

/* An atomic makes the cached page stale. The page is dirty, so ACQUIRE has to merge it. */
static void prepare_acquire(struct call *call)
{
	pattern_fill(call->region.p, 8, 8, 1);
	word_add(call->region.fd, 0, 1);
	call->args.range.length = LENGTH;
}

static bool acquired(struct call *call)
{
	return *(uint64_t *)call->region.p == FIRST_WORD + 1 && pattern_ok(call->region.p, 8, 8, 1);
}

static void prepare_atomic(struct call *call)
{
	call->args.atomic.op = OCM_ATOMIC_CAS;
	call->args.atomic.expected = FIRST_WORD;
	call->args.atomic.value = 1;
}

static bool swapped(struct call *call)
{
	return call->args.atomic.out_old == FIRST_WORD && word_load(call->region.fd, 0) == 1;
}

static bool waited(struct call *call)
{
	return call->args.wait.out_value == FIRST_WORD;
}

static void prepare_member(struct call *call)
{
	call->args.member.member = call->member;
}

static bool is_member(struct call *call)
{
	return call->args.member.out_alive == 1;
}

const struct command named_commands[OCM_NR_COUNT] = {
	COMMAND(OPEN, open, true, OPEN_FLAGS, prepare_open, opened, CALL_NO_REGION,
		offsetof(struct ocm_ioc_open, expire_ms)),
	COMMAND(JOIN, join, true, 0, prepare_join, joined, CALL_NO_REGION),
	COMMAND(COMMIT, commit, false, 0, NULL, committed, CALL_DRAFT),
	COMMAND(UNLINK, unlink, false, 0, prepare_unlink, unlinked, CALL_NO_REGION),
	COMMAND(LIST, list, true, 0, prepare_list, listed, CALL_NO_REGION),
	COMMAND(EXPIRE, expire, false, 0, prepare_expire, expires, CALL_NO_REGION),
	COMMAND(SILENT, silent, true, 0, prepare_silent, counted_silent, CALL_NO_REGION),
	COMMAND(ACQUIRE, range, false, 0, prepare_acquire, acquired, CALL_NAMED),
	COMMAND(ATOMIC, atomic, true, OCM_ATOMIC_CAS, prepare_atomic, swapped, CALL_NAMED),
	COMMAND(WAIT, wait, true, 0, NULL, waited, CALL_NAMED),
	COMMAND(MEMBER, member, true, 0, prepare_member, is_member, CALL_NAMED),
};
