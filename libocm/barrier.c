// SPDX-License-Identifier: MIT
/*
 * The barrier: its description, a count of all arrivals so far, and a seat for
 * each party. Round n is over when the count reaches n times the parties.
 *
 * A waiter that finds a party gone sets BROKEN, and in the same step takes the
 * count back to the start of the round. It never arrives again, so the round
 * cannot end afterwards: either all parties pass it, or none.
 */
#include <sys/param.h>

#include "party.h"

#define AT_COUNT	8
#define AT_SEATS	16

#define DESCRIPTION	0x4241525200000000ULL	/* and the parties */
#define BROKEN		(1ULL << 63)

struct ocm_barrier {
	struct ocm__party party;
	uint32_t parties;
	uint32_t next_seat;	/* to ask about */
	uint64_t passed;	/* the count at the start of this round */
	uint64_t word;		/* as last seen */
	bool arrived;
};

struct ocm_barrier *ocm_barrier_open(int region, uint64_t offset, unsigned int parties,
				     const struct ocm_span *shared)
{
	struct ocm_barrier *barrier;
	uint64_t seat;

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
	if (ocm__party_open(&barrier->party, __func__, region, offset, OCM_BARRIER_SIZE(parties),
			    shared))
		goto free;
	if (ocm__party_agree(&barrier->party, DESCRIPTION | parties) ||
	    ocm__seat_take(&barrier->party, AT_SEATS, parties, &seat))
		goto close;

	barrier->parties = parties;
	barrier->next_seat = (seat - AT_SEATS) / OCM_WORD;
	return barrier;
close:
	ocm__party_close(&barrier->party);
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

/* Asks about the next few parties, and breaks the barrier if one of them is gone. */
static int survey(struct ocm_barrier *barrier)
{
	int state = SEAT_EMPTY;

	for (uint32_t i = 0; i < MIN(barrier->parties, OCM_SURVEY) && state != SEAT_DEAD; i++) {
		barrier->next_seat = (barrier->next_seat + 1) % barrier->parties;
		state = ocm__seat_state(&barrier->party, AT_SEATS + barrier->next_seat * OCM_WORD);
		if (state < 0)
			return -1;
	}
	while (state == SEAT_DEAD && must_wait(barrier))
		if (ocm__party_swap(&barrier->party, AT_COUNT, &barrier->word,
				    BROKEN | barrier->passed) < 0)
			return -1;
	return 0;
}

static int pass(struct ocm_barrier *barrier, struct ocm__timer *timer)
{
	struct ocm__party *party = &barrier->party;

	if (!barrier->arrived) {
		if (ocm__party_release(party) || ocm__party_add(party, AT_COUNT, 1, &barrier->word))
			return -1;
		barrier->arrived = true;
	}
	while (must_wait(barrier)) {
		int changed = ocm__party_sleep(party, AT_COUNT, &barrier->word, timer);

		if (changed < 0 || (!changed && survey(barrier)))
			return -1;
		if (must_wait(barrier) && ocm__timer_expired(timer))
			return ocm__fail(party->fn, ETIMEDOUT, "%u of %u parties have arrived",
					 (unsigned int)(barrier->word - barrier->passed),
					 barrier->parties);
	}
	if (!round_is_over(barrier))
		return ocm__fail(party->fn, EOWNERDEAD,
				 "a party has died or closed the barrier, which is broken for good");
	if (ocm__party_acquire(party))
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
	if (ocm__party_enter(&barrier->party, __func__, &timer, timeout_ms))
		return -1;
	ret = pass(barrier, &timer);
	ocm__party_leave(&barrier->party);
	return ret;
}

int ocm_barrier_close(struct ocm_barrier *barrier)
{
	if (!barrier)
		return 0;
	if (ocm__party_check_idle(&barrier->party, __func__))
		return -1;
	ocm__party_close(&barrier->party);
	free(barrier);
	return 0;
}
