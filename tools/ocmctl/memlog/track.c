// SPDX-License-Identifier: GPL-2.0-only
/*
 * Samples are stored as varint deltas from the previous sample: about 4 bytes each
 * rather than 16, which matters with ten million of them.
 */
#include "track.h"

#define MAX_POINT_BYTES	20
#define MORE		0x80

static void put_number(struct track *track, uint64_t number)
{
	for (; number >= MORE; number >>= 7)
		track->bytes[track->length++] = number | MORE;
	track->bytes[track->length++] = number;
}

static uint64_t take_number(struct cursor *cursor)
{
	uint64_t number = 0;
	uint8_t byte = MORE;

	for (int shift = 0; byte & MORE; shift += 7) {
		byte = cursor->track->bytes[cursor->offset++];
		number |= (uint64_t)(byte & ~MORE) << shift;
	}
	return number;
}

void track_add(struct track *track, struct point point)
{
	uint64_t before = track->last.kib;

	if (track->length + MAX_POINT_BYTES > track->room) {
		track->room = 2 * track->room + MAX_POINT_BYTES;
		track->bytes = must(realloc(track->bytes, track->room));
	}
	put_number(track, point.ms - track->last.ms);
	/* The lowest bit is the sign. */
	put_number(track, point.kib < before ? 2 * (before - point.kib) + 1 :
					       2 * (point.kib - before));
	track->last = point;
	track->count++;
	raise_to(track->max_kib, point.kib);
}

void track_trim(struct track *track)
{
	track->room = track->length;
	if (track->room)
		track->bytes = must(realloc(track->bytes, track->room));
}

bool cursor_next(struct cursor *cursor)
{
	uint64_t change;

	if (cursor->offset == cursor->track->length)
		return false;
	cursor->point.ms += take_number(cursor);
	change = take_number(cursor);
	cursor->point.kib += change & 1 ? -(change / 2) : change / 2;
	return true;
}
