// SPDX-License-Identifier: MIT
/*
 * The registry of a barrier or channel, which tells a waiter whose liveness to check.
 * An entry is 0 until a handle stores its member number there. A channel's end adds
 * CLOSED when it closes.
 */
#include "handle.h"

#define CLOSED	(1ULL << 32)

int ocm__registry_add(struct ocm__handle *handle, uint64_t first, uint32_t count, uint64_t *at)
{
	/* Start at the member number, which is unique, so that the first try usually succeeds. */
	for (uint64_t i = 0; i < count; i++) {
		uint64_t word = 0;
		int taken;

		*at = first + (handle->member + i) % count * OCM_WORD;
		taken = ocm__handle_cas(handle, *at, &word, handle->member);
		if (taken)
			return taken < 0 ? -1 : 0;
	}
	return ocm__fail(handle->fn, EUSERS,
			 "it is for %u handles, and that many have been opened already", count);
}

int ocm__registry_close(struct ocm__handle *handle, uint64_t at)
{
	uint64_t word = handle->member;

	return ocm__handle_cas(handle, at, &word, word | CLOSED) < 0 ? -1 : 0;
}

int ocm__registry_state(struct ocm__handle *handle, uint64_t at)
{
	uint64_t word;
	int dead;

	if (ocm__handle_load(handle, at, &word))
		return -1;
	if (!word)
		return ENTRY_EMPTY;
	if (word & CLOSED)
		return ENTRY_CLOSED;
	dead = ocm__member_is_dead(handle, (uint32_t)word);
	if (dead <= 0)
		return dead ? -1 : ENTRY_OPEN;

	/* The member may have set CLOSED and exited normally since the first load. */
	if (ocm__handle_load(handle, at, &word))
		return -1;
	return word & CLOSED ? ENTRY_CLOSED : ENTRY_DEAD;
}
