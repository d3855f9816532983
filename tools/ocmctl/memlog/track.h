/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_TRACK_H
#define OCMCTL_MEMLOG_TRACK_H

#include "format.h"

struct point {
	uint64_t ms;
	uint64_t kib;
};

/* One task's samples of one key, in order of time. Starts out zeroed. */
struct track {
	uint8_t *bytes;
	size_t length, room;
	size_t count;
	struct point last;
	uint64_t max_kib;
};

/* Iterates over a track. Initialise it to zeros, except for @track. */
struct cursor {
	const struct track *track;
	size_t offset;
	struct point point;
};

void track_add(struct track *track, struct point point);
/* Frees the unused capacity. */
void track_trim(struct track *track);
/* Moves to the next sample; false after the last. */
bool cursor_next(struct cursor *cursor);

#endif
