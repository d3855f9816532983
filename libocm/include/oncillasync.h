/* SPDX-License-Identifier: MIT */
/*
 * Mutexes, barriers and channels in a named region. See oncillasync(7).
 *
 * Each object lives at an offset that is a multiple of 8, in bytes that start as zeros
 * and that nothing else writes. Each process opens a handle of its own, which holds the
 * region open. Timeouts are in milliseconds: 0 does not sleep, and -1 waits without
 * limit.
 */
#ifndef ONCILLASYNC_H
#define ONCILLASYNC_H

#include <oncillamem.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OCM_PARTIES_MAX		1024	/* of a barrier; senders, or receivers, of a channel */

#define OCM_MUTEX_SIZE		8

struct ocm_mutex;

/* Locking acquires the span guarded and unlocking releases it. NULL is all of the region. */
struct ocm_mutex *ocm_mutex_open(int region, uint64_t offset, const struct ocm_span *guarded);
/* After EOWNERDEAD the caller holds the mutex, and should repair what it guards. */
int ocm_mutex_lock(struct ocm_mutex *mutex, int timeout_ms);
int ocm_mutex_unlock(struct ocm_mutex *mutex);
int ocm_mutex_close(struct ocm_mutex *mutex);

#define OCM_BARRIER_SIZE(parties)	(16 + 8 * (uint64_t)(parties))

struct ocm_barrier;

/*
 * Each party (participant) opens one handle. Waiting releases the span shared, and then
 * acquires it. NULL is all of the region.
 */
struct ocm_barrier *ocm_barrier_open(int region, uint64_t offset, unsigned int parties,
				     const struct ocm_span *shared);
/* After ETIMEDOUT the party has still arrived, and its next call waits for the same round. */
int ocm_barrier_wait(struct ocm_barrier *barrier, int timeout_ms);
int ocm_barrier_close(struct ocm_barrier *barrier);

#define OCM_SLOTS_MAX		65536
#define OCM_MESSAGE_MAX		(16U << 20)	/* bytes */

/* Every end of a channel gives the same shape. */
struct ocm_channel_shape {
	uint32_t slots;		/* messages that the channel can hold */
	uint32_t message_size;	/* the longest message, in bytes */
	uint32_t senders;	/* ends that will be opened; 0 stands for 1 */
	uint32_t receivers;	/* likewise */
};

enum ocm_end {
	OCM_SENDER = 1,
	OCM_RECEIVER
};

struct ocm_message {
	void *buf;
	size_t length;		/* of the message */
	size_t capacity;	/* of buf, when receiving */
};

struct ocm_channel;

/* Returns how many bytes of a region the channel takes. */
int64_t ocm_channel_size(const struct ocm_channel_shape *shape);
struct ocm_channel *ocm_channel_open(int region, uint64_t offset,
				     const struct ocm_channel_shape *shape, enum ocm_end end);
int ocm_channel_close(struct ocm_channel *channel);

/*
 * A call that would have to wait fails with EOWNERDEAD, once for each end on the other
 * side that has died, and with EPIPE when no such end is left.
 */
int ocm_channel_send(struct ocm_channel *channel, const void *buf, size_t length, int timeout_ms);
ssize_t ocm_channel_receive(struct ocm_channel *channel, void *buf, size_t capacity,
			    int timeout_ms);
/* These wait until one message can be moved, move all that can at once, and return how many. */
int ocm_channel_send_many(struct ocm_channel *channel, const struct ocm_message *messages,
			  unsigned int count, int timeout_ms);
int ocm_channel_receive_many(struct ocm_channel *channel, struct ocm_message *messages,
			     unsigned int count, int timeout_ms);

#ifdef __cplusplus
}
#endif

#endif /* ONCILLASYNC_H */
