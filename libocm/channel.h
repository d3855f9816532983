/* SPDX-License-Identifier: MIT */
/*
 * A channel is a ring of slots, and a table of their messages' lengths. The words
 * "sent" and "taken" count messages, and message n is in slot n % slots.
 *
 * A sender fills free slots in one batch of puts, then raises "sent". A receiver
 * copies full ones in one batch of gets, then raises "taken". A batch so costs one
 * atomic, and an end that dies before that atomic has changed nothing.
 *
 * Several senders take turns under a word lock. Receivers need none: one whose
 * swap of "taken" fails may have copied anything, and starts again.
 */
#ifndef OCM_CHANNEL_H
#define OCM_CHANNEL_H

#include "party.h"

#define AT_SENT		8
#define AT_TAKEN	16
#define AT_LOCK		24
#define AT_SEATS	32	/* the senders', then the receivers' */

#define OCM_CHANNEL_BATCH	256	/* messages */

struct ocm_channel {
	struct ocm__party party;
	struct ocm_channel_shape shape;
	enum ocm_end end;
	uint64_t at_seat, at_lengths, at_slots;

	/* As last seen, so never too high. An end without rivals knows its own count. */
	uint64_t sent, taken;
	uint64_t measured;	/* a receiver has the lengths of the messages before this */
	struct ocm_xfer xfers[OCM_CHANNEL_BATCH + 2];

	/* The ends on the other side. */
	uint64_t at_peers;
	uint32_t peers;
	uint32_t next_peer;	/* to ask about */
	uint32_t peers_gone;
	uint32_t deaths;	/* not yet reported */
	bool gone[OCM_PARTIES_MAX];

	uint32_t lengths[];	/* laid out like the table */
};

/* Asks about the next few peers. */
int ocm__channel_survey(struct ocm_channel *channel);

#endif /* OCM_CHANNEL_H */
