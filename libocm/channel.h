/* SPDX-License-Identifier: MIT */
/*
 * A channel is a ring of slots, and a table with the length of each slot's message. The
 * shared words "sent" and "taken" count messages, and message n is in slot n % slots.
 *
 * A sender fills free slots with one batch of puts, then advances "sent". A receiver
 * copies full slots with one batch of gets, then advances "taken". A batch therefore
 * costs one atomic operation, and an end that dies before that operation has no visible
 * effect.
 *
 * Several senders are serialised by a word lock. Receivers need no lock: if the
 * compare-and-swap of "taken" fails, the receiver discards what it copied and tries
 * again.
 */
#ifndef OCM_CHANNEL_H
#define OCM_CHANNEL_H

#include "handle.h"

#define AT_SENT		8
#define AT_TAKEN	16
#define AT_LOCK		24
#define AT_REGISTRY	32	/* the senders' entries, then the receivers' */

#define OCM_CHANNEL_BATCH	256	/* messages */

struct ocm_channel {
	struct ocm__handle handle;
	struct ocm_channel_shape shape;
	enum ocm_end end;
	uint64_t at_entry, at_lengths, at_slots;

	/*
	 * The shared words as last seen, so never too high. "sent" is exact in a sole
	 * sender, and "taken" in a sole receiver.
	 */
	uint64_t sent, taken;
	uint64_t lengths_end;	/* receiver: @lengths is valid for messages before this */
	struct ocm_xfer xfers[OCM_CHANNEL_BATCH + 2];

	/* The ends on the other side. */
	uint64_t at_peers;
	uint32_t peers;
	uint32_t next_peer;	/* where ocm__channel_check_peers() goes on */
	uint32_t peers_gone;
	uint32_t deaths;	/* not yet reported as EOWNERDEAD */
	bool gone[OCM_PARTIES_MAX];

	uint32_t lengths[];	/* a local copy of the table of lengths */
};

/* Checks the next few peers, and counts those that have closed or died. */
int ocm__channel_check_peers(struct ocm_channel *channel);

#endif /* OCM_CHANNEL_H */
