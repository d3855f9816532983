// SPDX-License-Identifier: MIT
/* Seats, which tell a waiter whom it is waiting for. One holds 0 or a member, and then CLOSED. */
#include "party.h"

#define CLOSED	(1ULL << 32)

int ocm__seat_take(struct ocm__party *party, uint64_t first, uint32_t count, uint64_t *at)
{
	/* Members' numbers differ, so most parties get the first seat that they try. */
	for (uint64_t i = 0; i < count; i++) {
		uint64_t word = 0;
		int taken;

		*at = first + (party->member + i) % count * OCM_WORD;
		taken = ocm__party_swap(party, *at, &word, party->member);
		if (taken)
			return taken < 0 ? -1 : 0;
	}
	return ocm__fail(party->fn, EUSERS,
			 "it is for %u handles, and that many have been opened already", count);
}

int ocm__seat_close(struct ocm__party *party, uint64_t at)
{
	uint64_t word = party->member;

	return ocm__party_swap(party, at, &word, word | CLOSED) < 0 ? -1 : 0;
}

int ocm__seat_state(struct ocm__party *party, uint64_t at)
{
	uint64_t word;
	int dead;

	if (ocm__party_load(party, at, &word))
		return -1;
	if (!word)
		return SEAT_EMPTY;
	if (word & CLOSED)
		return SEAT_CLOSED;
	dead = ocm__party_is_dead(party, (uint32_t)word);
	if (dead <= 0)
		return dead ? -1 : SEAT_TAKEN;

	/* It may have closed in good order since the load. */
	if (ocm__party_load(party, at, &word))
		return -1;
	return word & CLOSED ? SEAT_CLOSED : SEAT_DEAD;
}
