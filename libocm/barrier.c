// SPDX-License-Identifier: MIT
/*
 * A barrier's shared words are a header, a count of all arrivals so far, and a registry
 * with an entry for each party (participant). Round n is over when the count reaches
 * n * parties.
 *
 * A waiter that finds a dead party sets BROKEN and resets the count to the start of the
 * round, in one compare-and-swap. That waiter never arrives again, so the round cannot
 * complete afterwards: either all parties pass a round, or none does.
 */
#include <sys/param.h>

#include "handle.h"

#define AT_COUNT	8
#define AT_REGISTRY	16

#define HEADER_TAG	0x4241525200000000ULL	/* ORed with the number of parties */
#define BROKEN		(1ULL << 63)

struct ocm_barrier {
	struct ocm__handle handle;
	uint32_t parties;
	uint32_t next_entry;	/* where check_parties() goes on */
	uint64_t passed;	/* the count at the start of this round */
	uint64_t word;		/* the word at AT_COUNT, as last seen */
	bool arrived;
};

struct ocm_barrier *ocm_barrier_open(int region, uint64_t offset, unsigned int parties,
				     const struct ocm_span *shared)
{
	struct ocm_barrier *barrier;
	uint64_t at_entry;

	if (!parties || parties > OCM_PARTIES_MAX) {
		ocm__fail(__func__, parties ? E2BIG : EINVAL, "a barrier has 1 to %d parties",
			  OCM_PARTIES_MAX);
		return NULL;
	}
	barrier = calloc(1, sizeof(*barrier));
	if (!barrier) {
		ocm__fail(__func__, ENOMEM, "out of local memory");
		return NULL;
	}
	if (ocm__handle_open(&barrier->handle, __func__, region, offset, OCM_BARRIER_SIZE(parties),
			     shared))
		goto free;
	if (ocm__handle_check_header(&barrier->handle, HEADER_TAG | parties) ||
	    ocm__registry_add(&barrier->handle, AT_REGISTRY, parties, &at_entry))
		goto close;

	barrier->parties = parties;
	barrier->next_entry = (at_entry - AT_REGISTRY) / OCM_WORD;
	return barrier;
close:
	ocm__handle_close(&barrier->handle);
free:
	free(barrier);
	return NULL;
}

static bool round_is_over(const struct ocm_barrier *barrier)
{
	return (barrier->word & ~BROKEN) >= barrier->passed + barrier->parties;
}

static bool must_wait(const struct ocm_barrier *barrier)
{
	return !round_is_over(barrier) && !(barrier->word & BROKEN);
}

/* Checks the next few registry entries, and breaks the barrier if a party is dead. */
static int check_parties(struct ocm_barrier *barrier)
{
	uint32_t checks = MIN(barrier->parties, OCM_LIVENESS_CHECKS);
	int state = ENTRY_EMPTY;

	for (uint32_t i = 0; i < checks && state != ENTRY_DEAD; i++) {
		barrier->next_entry = (barrier->next_entry + 1) % barrier->parties;
		state = ocm__registry_state(&barrier->handle,
					    AT_REGISTRY + barrier->next_entry * OCM_WORD);
		if (state < 0)
			return -1;
	}
	while (state == ENTRY_DEAD && must_wait(barrier))
		if (ocm__handle_cas(&barrier->handle, AT_COUNT, &barrier->word,
				    BROKEN | barrier->passed) < 0)
			return -1;
	return 0;
}

static int pass_round(struct ocm_barrier *barrier, struct ocm__timer *timer)
{
	struct ocm__handle *handle = &barrier->handle;

	if (!barrier->arrived) {
		if (ocm__handle_release(handle) ||
		    ocm__handle_add(handle, AT_COUNT, 1, &barrier->word))
			return -1;
		barrier->arrived = true;
	}
	while (must_wait(barrier)) {
		int changed = ocm__handle_sleep(handle, AT_COUNT, &barrier->word, timer);

		if (changed < 0 || (!changed && check_parties(barrier)))
			return -1;
		if (must_wait(barrier) && ocm__timer_expired(timer))
			return ocm__fail(handle->fn, ETIMEDOUT, "%u of %u parties have arrived",
					 (unsigned int)(barrier->word - barrier->passed),
					 barrier->parties);
	}
	if (!round_is_over(barrier))
		return ocm__fail(handle->fn, EOWNERDEAD,
				 "a party has died or closed the barrier, which is broken for good");
	if (ocm__handle_acquire(handle))
		return -1;

	barrier->passed += barrier->parties;
	barrier->arrived = false;
	return 0;
}

int ocm_barrier_wait(struct ocm_barrier *barrier, int timeout_ms)
{
	struct ocm__timer timer;
	int ret;

	if (!barrier)
		return ocm__fail(__func__, EFAULT, "barrier is NULL");
	if (ocm__handle_enter(&barrier->handle, __func__, &timer, timeout_ms))
		return -1;
	ret = pass_round(barrier, &timer);
	ocm__handle_leave(&barrier->handle);
	return ret;
}

int ocm_barrier_close(struct ocm_barrier *barrier)
{
	if (!barrier)
		return 0;
	if (ocm__handle_check_idle(&barrier->handle, __func__))
		return -1;
	ocm__handle_close(&barrier->handle);
	free(barrier);
	return 0;
}
