// SPDX-License-Identifier: MIT
/*
 * A lock in one word: the holder's number in the low half, the heir's in the high.
 *
 * Numbers are never used again, so replacing a dead holder's by compare-and-swap
 * takes the lock only if that holder died with it.
 *
 * Waiters poll, and would never beat a holder that unlocks and locks again. So a
 * waiter names itself heir, and others leave the free lock to it. They do so for
 * one slice only, which makes a dead or stopped heir a delay and no more.
 */
#include "party.h"

#define HOLDER(word)		((uint32_t)(word))
#define HEIR(word)		((uint32_t)((word) >> 32))
#define WORD(holder, heir)	((uint64_t)(heir) << 32 | (holder))
#define ABANDONED		OCM_NO_MEMBER

/* Whether the caller should take the lock now. @stale: the word outlasted a sleep. */
static int is_available(struct ocm__party *party, uint64_t word, bool stale)
{
	if (HOLDER(word) == ABANDONED)
		return 1;
	if (!HOLDER(word))
		return !HEIR(word) || HEIR(word) == party->member || stale;
	return stale ? ocm__party_is_dead(party, HOLDER(word)) : 0;
}

static int give_up(struct ocm__party *party, uint64_t at, uint64_t word)
{
	if (HEIR(word) == party->member && ocm__party_swap(party, at, &word, HOLDER(word)) < 0)
		return -1;
	return ocm__fail(party->fn, ETIMEDOUT, "another handle holds the lock");
}

/* Returns 1 if the word has changed, or 0 if it outlasted a sleep. */
static int await_change(struct ocm__party *party, uint64_t at, uint64_t *word,
			struct ocm__timer *timer)
{
	/* One that only tries has no use for a place in line. */
	if (!HEIR(*word) && !ocm__timer_expired(timer)) {
		int named = ocm__party_swap(party, at, word, WORD(HOLDER(*word), party->member));

		if (named <= 0)
			return named ? -1 : 1;
	}
	return ocm__party_sleep(party, at, word, timer);
}

int ocm__word_lock(struct ocm__party *party, uint64_t at, struct ocm__timer *timer)
{
	bool stale = false, last_try = false;
	uint64_t word = 0;	/* a guess, which the first swap corrects */

	for (;;) {
		bool held = HOLDER(word);
		int ret = is_available(party, word, stale);

		if (ret > 0) {
			ret = ocm__party_swap(party, at, &word, party->member);
			if (ret)
				return ret < 0 ? -1 : held;
		}
		if (ret < 0)
			return -1;
		if (last_try)
			return give_up(party, at, word);

		stale = false;
		if (is_available(party, word, false))
			continue;
		ret = await_change(party, at, &word, timer);
		if (ret < 0)
			return -1;
		stale = !ret;
		last_try = ocm__timer_expired(timer);
	}
}

int ocm__word_unlock(struct ocm__party *party, uint64_t at, bool abandoned)
{
	uint32_t successor = abandoned ? ABANDONED : 0;
	uint64_t word = party->member;

	while (HOLDER(word) == party->member) {
		int ret = ocm__party_swap(party, at, &word, WORD(successor, HEIR(word)));

		if (ret)
			return ret < 0 ? -1 : 0;
	}
	ocm__fail(party->fn, EPROTO, "something else has written to the lock while it was held");
	return ocm__party_quit(party);
}
