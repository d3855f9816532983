/* SPDX-License-Identifier: MIT */
/*
 * What the handles of oncillasync.h share.
 *
 * A party is a member of the region with a descriptor of its own, which is never
 * mapped and which a child of fork() closes. So the member lives as long as the
 * handle and its process, and its number can stand for them in shared words.
 *
 * Each step of a protocol is one atomic, so a party may die between any two. One
 * that cannot tell whether a step took effect quits: to the others, it has died.
 */
#ifndef OCM_PARTY_H
#define OCM_PARTY_H

#include <oncillasync.h>
#include <pthread.h>
#include <sys/queue.h>

#include "internal.h"

#define OCM_WORD	sizeof(uint64_t)
#define OCM_NO_MEMBER	UINT32_MAX	/* no party has this number */
/* Seats to ask about between two sleeps, so that many waiters do not swamp the donor. */
#define OCM_SURVEY	8

struct ocm__party {
	/* Held through each call, or from lock to unlock. It protects the rest of the handle. */
	pthread_mutex_t turn;
	const char *fn;			/* the call that has the turn */
	int fd;				/* -1 once it has quit */
	bool inherited;
	uint32_t member;
	uint64_t base;			/* offsets below count from here */
	struct ocm_span data;		/* what it releases and acquires */
	LIST_ENTRY(ocm__party) entry;
};

/* One call's patience. */
struct ocm__timer {
	uint64_t deadline;	/* CLOCK_MONOTONIC ns, or UINT64_MAX */
	int slice_ms;		/* the next sleep, after which the caller looks for the dead */
};

bool ocm__timer_expired(const struct ocm__timer *timer);

/* For an object of @size bytes at @offset. A NULL @data is all of the region. */
int ocm__party_open(struct ocm__party *party, const char *fn, int region, uint64_t offset,
		    uint64_t size, const struct ocm_span *data);
/* Both keep errno. The first returns -1. */
int ocm__party_quit(struct ocm__party *party);
void ocm__party_close(struct ocm__party *party);

/* Starts @timer, and takes the turn. */
int ocm__party_enter(struct ocm__party *party, const char *fn, struct ocm__timer *timer,
		     int timeout_ms);
void ocm__party_leave(struct ocm__party *party);
/* Fails while a thread has the turn. */
int ocm__party_check_idle(struct ocm__party *party, const char *fn);

int ocm__party_load(struct ocm__party *party, uint64_t at, uint64_t *value);
/* The party quits if these fail. The first returns 1 or 0; *@value becomes what the word holds. */
int ocm__party_swap(struct ocm__party *party, uint64_t at, uint64_t *value, uint64_t desired);
int ocm__party_add(struct ocm__party *party, uint64_t at, uint64_t addend, uint64_t *value);

/* Sleeps for a slice at most while the word is *@value. Returns 1 with a new *@value, or 0. */
int ocm__party_sleep(struct ocm__party *party, uint64_t at, uint64_t *value,
		     struct ocm__timer *timer);
/* Returns 1 or 0. */
int ocm__party_is_dead(struct ocm__party *party, uint32_t member);

int ocm__party_release(struct ocm__party *party);
int ocm__party_acquire(struct ocm__party *party);

/* The first word of an object describes it. The first party writes it, and others must agree. */
int ocm__party_agree(struct ocm__party *party, uint64_t description);

/* A seat is a word that one party takes for good. */
enum ocm__seat {
	SEAT_EMPTY,
	SEAT_TAKEN,
	SEAT_CLOSED,
	SEAT_DEAD,
};

/* Takes one of the @count seats from @first on, and gives its offset in @at. */
int ocm__seat_take(struct ocm__party *party, uint64_t first, uint32_t count, uint64_t *at);
int ocm__seat_close(struct ocm__party *party, uint64_t at);
/* Returns an &enum ocm__seat. */
int ocm__seat_state(struct ocm__party *party, uint64_t at);

/* A lock in one word. Taking it returns 1 if its last holder died with it, else 0. */
int ocm__word_lock(struct ocm__party *party, uint64_t at, struct ocm__timer *timer);
/* If it is @abandoned, the next holder hears that this one died. */
int ocm__word_unlock(struct ocm__party *party, uint64_t at, bool abandoned);

#endif /* OCM_PARTY_H */
