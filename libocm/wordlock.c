// SPDX-License-Identifier: MIT
/*
 * A lock in one shared word. The low half is the holder's member number, and the high
 * half is that of the waiter that is next in line. Either may be 0.
 *
 * Member numbers are never reused, so a compare-and-swap that replaces a dead holder's
 * number succeeds only if that member died holding the lock.
 *
 * Waiters poll, and would starve behind a holder that unlocks and locks again at once.
 * So one waiter records itself in the word, and other handles leave the free lock to
 * that waiter. They do so for one time slice only, so a dead or stopped waiter causes
 * no more than a delay.
 */
#include "handle.h"

#define HOLDER(word)		((uint32_t)(word))
#define WAITER(word)		((uint32_t)((word) >> 32))
#define WORD(holder, waiter)	((uint64_t)(waiter) << 32 | (holder))
#define ABANDONED		OCM_NO_MEMBER

/* Whether to take the lock now. @unchanged: the word stayed the same for a whole slice. */
static int is_available(struct ocm__handle *handle, uint64_t word, bool unchanged)
{
	if (HOLDER(word) == ABANDONED)
		return 1;
	if (!HOLDER(word))
		return !WAITER(word) || WAITER(word) == handle->member || unchanged;
	return unchanged ? ocm__member_is_dead(handle, HOLDER(word)) : 0;
}

static int give_up(struct ocm__handle *handle, uint64_t at, uint64_t word)
{
	if (WAITER(word) == handle->member && ocm__handle_cas(handle, at, &word, HOLDER(word)) < 0)
		return -1;
	return ocm__fail(handle->fn, ETIMEDOUT, "another handle holds the lock");
}

/* Returns 1 if the word has changed, or 0 if it stayed the same for a whole slice. */
static int await_change(struct ocm__handle *handle, uint64_t at, uint64_t *word,
			struct ocm__timer *timer)
{
	/* Do not queue once the time is up, as it is from the start with a timeout of 0. */
	if (!WAITER(*word) && !ocm__timer_expired(timer)) {
		int queued = ocm__handle_cas(handle, at, word, WORD(HOLDER(*word), handle->member));

		if (queued <= 0)
			return queued ? -1 : 1;
	}
	return ocm__handle_sleep(handle, at, word, timer);
}

int ocm__word_lock(struct ocm__handle *handle, uint64_t at, struct ocm__timer *timer)
{
	bool unchanged = false, last_try = false;
	uint64_t word = 0;	/* guess that it is free; a failed CAS loads the real value */

	for (;;) {
		bool held = HOLDER(word);
		int ret = is_available(handle, word, unchanged);

		if (ret > 0) {
			ret = ocm__handle_cas(handle, at, &word, handle->member);
			if (ret)
				return ret < 0 ? -1 : held;
		}
		if (ret < 0)
			return -1;
		if (last_try)
			return give_up(handle, at, word);

		unchanged = false;
		if (is_available(handle, word, false))
			continue;
		ret = await_change(handle, at, &word, timer);
		if (ret < 0)
			return -1;
		unchanged = !ret;
		last_try = ocm__timer_expired(timer);
	}
}

int ocm__word_unlock(struct ocm__handle *handle, uint64_t at, bool abandoned)
{
	uint32_t holder = abandoned ? ABANDONED : 0;
	uint64_t word = handle->member;

	while (HOLDER(word) == handle->member) {
		int ret = ocm__handle_cas(handle, at, &word, WORD(holder, WAITER(word)));

		if (ret)
			return ret < 0 ? -1 : 0;
	}
	ocm__fail(handle->fn, EPROTO, "something else has written to the lock while it was held");
	return ocm__handle_abort(handle);
}
