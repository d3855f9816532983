/* SPDX-License-Identifier: MIT */
/*
 * The part that a mutex, barrier or channel handle (oncillasync.h) has in common.
 *
 * Each handle joins the named region as a new member, through a descriptor that is
 * never mapped and that a child of fork() closes. The member is therefore alive exactly
 * as long as the handle and its process. Shared words identify a handle by its member
 * number, and any node can ask whether that member is dead.
 *
 * Each step of a protocol is a single atomic operation, and a process may die between
 * any two steps. A handle that cannot tell whether a step took effect aborts: it closes
 * its descriptor, so that the other handles see it as dead.
 *
 * Nothing wakes a waiter when a member dies. Waiters therefore sleep in short time
 * slices, and check for dead members between slices.
 */
#ifndef OCM_HANDLE_H
#define OCM_HANDLE_H

#include <oncillasync.h>
#include <pthread.h>
#include <sys/queue.h>

#include "internal.h"

#define OCM_WORD	sizeof(uint64_t)
#define OCM_NO_MEMBER	UINT32_MAX	/* no handle has this member number */
/* Registry entries to check between two slices. More could overload the donor. */
#define OCM_LIVENESS_CHECKS	8

struct ocm__handle {
	/* Protects the fields below. Held during each call, and while an ocm_mutex is locked. */
	pthread_mutex_t lock;
	const char *fn;			/* the public function that holds @lock */
	int fd;				/* -1 after ocm__handle_abort() */
	bool inherited;
	uint32_t member;
	uint64_t base;			/* the object's offset; each @at is relative to it */
	struct ocm_span data;		/* the span to release and acquire */
	LIST_ENTRY(ocm__handle) entry;
};

/* The timeout of one call. */
struct ocm__timer {
	uint64_t deadline;	/* CLOCK_MONOTONIC ns, or UINT64_MAX */
	int slice_ms;		/* the length of the next time slice */
};

bool ocm__timer_expired(const struct ocm__timer *timer);

/* Opens the object of @size bytes at @offset. A NULL @data means all of the region. */
int ocm__handle_open(struct ocm__handle *handle, const char *fn, int region, uint64_t offset,
		     uint64_t size, const struct ocm_span *data);
/* Both preserve errno. ocm__handle_abort() returns -1. */
int ocm__handle_abort(struct ocm__handle *handle);
void ocm__handle_close(struct ocm__handle *handle);

/* Starts @timer and takes handle->lock, which ocm__handle_leave() drops. */
int ocm__handle_enter(struct ocm__handle *handle, const char *fn, struct ocm__timer *timer,
		      int timeout_ms);
void ocm__handle_leave(struct ocm__handle *handle);
/* Fails with EBUSY while a thread holds handle->lock. */
int ocm__handle_check_idle(struct ocm__handle *handle, const char *fn);

int ocm__handle_load(struct ocm__handle *handle, uint64_t at, uint64_t *value);
/*
 * Compare-and-swap, which expects *@value and returns 1 if it stored @desired or 0 if
 * not, and atomic add. Both set *@value to the word's new contents, and abort the
 * handle if they fail.
 */
int ocm__handle_cas(struct ocm__handle *handle, uint64_t at, uint64_t *value, uint64_t desired);
int ocm__handle_add(struct ocm__handle *handle, uint64_t at, uint64_t addend, uint64_t *value);

/*
 * Sleeps while the word equals *@value, for one slice at most. Returns 1 and updates
 * *@value if the word changed, or 0 if the slice ran out.
 */
int ocm__handle_sleep(struct ocm__handle *handle, uint64_t at, uint64_t *value,
		      struct ocm__timer *timer);
/* Returns 1 if @member is dead, or 0 if it is alive or the donors cannot tell yet. */
int ocm__member_is_dead(struct ocm__handle *handle, uint32_t member);

int ocm__handle_release(struct ocm__handle *handle);
int ocm__handle_acquire(struct ocm__handle *handle);

/*
 * The first word of a barrier or channel is a header that encodes its parameters. The
 * first handle to open the object writes @header, and later ones fail unless theirs
 * matches.
 */
int ocm__handle_check_header(struct ocm__handle *handle, uint64_t header);

/* A registry is an array of words that lists an object's handles. Entries are never reused. */
enum ocm__entry_state {
	ENTRY_EMPTY,
	ENTRY_OPEN,
	ENTRY_CLOSED,
	ENTRY_DEAD,
};

/* Claims an empty entry among the @count that start at @first, and stores its offset in *@at. */
int ocm__registry_add(struct ocm__handle *handle, uint64_t first, uint32_t count, uint64_t *at);
int ocm__registry_close(struct ocm__handle *handle, uint64_t at);
/* Returns an &enum ocm__entry_state. */
int ocm__registry_state(struct ocm__handle *handle, uint64_t at);

/* A lock in one shared word. Returns 1 if the previous holder died holding it, else 0. */
int ocm__word_lock(struct ocm__handle *handle, uint64_t at, struct ocm__timer *timer);
/* With @abandoned, the next ocm__word_lock() reports that the holder died. */
int ocm__word_unlock(struct ocm__handle *handle, uint64_t at, bool abandoned);

#endif /* OCM_HANDLE_H */
