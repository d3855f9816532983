// SPDX-License-Identifier: MIT
/* Sending and receiving. See channel.h. */
#include <sys/param.h>

#include "channel.h"

/* Moves up to @count messages and returns how many: 0 if the ring is full, or empty, just now. */
typedef int attempt_fn(struct ocm_channel *channel, struct ocm_message *messages, unsigned int count,
		       struct ocm__timer *timer);

static int overwritten(struct ocm_channel *channel)
{
	return ocm__fail(channel->handle.fn, EPROTO, "something else has written to the channel");
}

/* Describes the one or two transfers that move the lengths of @count messages from @first on. */
static unsigned int describe_lengths(struct ocm_channel *channel, struct ocm_xfer *xfers,
				     enum ocm_op op, uint64_t first, uint32_t count)
{
	uint32_t slot = first % channel->shape.slots;
	unsigned int used = 0;

	for (; count; slot = 0) {
		uint32_t run = MIN(count, channel->shape.slots - slot);

		xfers[used++] = (struct ocm_xfer){
			.op = op,
			.offset = channel->handle.base + channel->at_lengths +
				  slot * sizeof(uint32_t),
			.buf = &channel->lengths[slot],
			.length = run * sizeof(uint32_t),
		};
		count -= run;
	}
	return used;
}

static struct ocm_xfer describe_slot(struct ocm_channel *channel, enum ocm_op op, uint64_t number,
				     void *buf)
{
	uint64_t slot = number % channel->shape.slots;

	return (struct ocm_xfer){
		.op = op,
		.offset = channel->handle.base + channel->at_slots +
			  slot * channel->shape.message_size,
		.buf = buf,
		.length = channel->lengths[slot],
	};
}

static int transfer(struct ocm_channel *channel, unsigned int count)
{
	return ocm__transfer(channel->handle.fn, channel->handle.fd, channel->xfers, count, NULL);
}

static uint32_t room(const struct ocm_channel *channel)
{
	uint64_t limit = channel->taken + channel->shape.slots;

	return limit > channel->sent ? MIN(limit - channel->sent, channel->shape.slots) : 0;
}

/* Returns the number of free slots. Reloads "taken" only if fewer than @wanted are known. */
static int find_room(struct ocm_channel *channel, unsigned int wanted)
{
	if (room(channel) < MIN(wanted, channel->shape.slots) &&
	    ocm__handle_load(&channel->handle, AT_TAKEN, &channel->taken))
		return -1;
	return room(channel);
}

/* The caller is the only sender or holds the word lock, so channel->sent is exact. */
static int send_exclusive(struct ocm_channel *channel, struct ocm_message *messages,
			  unsigned int count, struct ocm__timer *timer __attribute__((unused)))
{
	int vacant = find_room(channel, count), fit, ret;

	if (vacant <= 0)
		return vacant;
	for (fit = 0; fit < vacant && fit < (int)count; fit++) {
		uint64_t number = channel->sent + fit;

		channel->lengths[number % channel->shape.slots] = messages[fit].length;
		channel->xfers[fit] = describe_slot(channel, OCM_PUT, number, messages[fit].buf);
	}
	if (transfer(channel, fit + describe_lengths(channel, channel->xfers + fit, OCM_PUT,
						     channel->sent, fit)))
		return -1;

	ret = ocm__handle_cas(&channel->handle, AT_SENT, &channel->sent, channel->sent + fit);
	if (!ret)
		return overwritten(channel);
	return ret < 0 ? -1 : fit;
}

static int send_with_lock(struct ocm_channel *channel, struct ocm_message *messages,
			  unsigned int count, struct ocm__timer *timer)
{
	struct ocm__handle *handle = &channel->handle;
	int ret = find_room(channel, 1), err;

	if (ret <= 0)
		return ret;
	/* A sender that died with the lock left nothing to repair. */
	if (ocm__word_lock(handle, AT_LOCK, timer) < 0)
		return -1;
	ret = ocm__handle_load(handle, AT_SENT, &channel->sent) ?:
	      send_exclusive(channel, messages, count, timer);
	err = errno;

	/* A failed unlock must not hide a successful send. The next call fails with ENOTCONN. */
	if (handle->fd >= 0 && ocm__word_unlock(handle, AT_LOCK, false) && !ret)
		return -1;
	errno = err;
	return ret;
}

/* Returns how many messages are ready, as far as this end knows, and fetches their lengths. */
static int find_messages(struct ocm_channel *channel, unsigned int wanted)
{
	struct ocm__handle *handle = &channel->handle;
	uint64_t first, end;

	if (channel->shape.receivers > 1 && ocm__handle_load(handle, AT_TAKEN, &channel->taken))
		return -1;
	if (channel->sent < channel->taken + MIN(wanted, channel->shape.slots) &&
	    ocm__handle_load(handle, AT_SENT, &channel->sent))
		return -1;
	if (channel->sent < channel->taken)
		return overwritten(channel);

	/* With several receivers, "sent" can be more than a ring ahead of our stale "taken". */
	first = MAX(channel->lengths_end, channel->taken);
	end = MIN(channel->sent, channel->taken + channel->shape.slots);
	if (first < end) {
		if (transfer(channel, describe_lengths(channel, channel->xfers, OCM_GET, first,
						       end - first)))
			return -1;
		channel->lengths_end = end;
	}
	return end - channel->taken;
}

/* Copies up to @count of the @found messages, as far as they fit, and returns how many. */
static int copy_out(struct ocm_channel *channel, struct ocm_message *messages, int count, int found)
{
	int fit;

	for (fit = 0; fit < count && fit < found; fit++) {
		channel->xfers[fit] = describe_slot(channel, OCM_GET, channel->taken + fit,
						    messages[fit].buf);
		messages[fit].length = channel->xfers[fit].length;
		if (messages[fit].length > MIN(messages[fit].capacity, channel->shape.message_size))
			break;
	}
	return fit && transfer(channel, fit) ? -1 : fit;
}

static int receive(struct ocm_channel *channel, struct ocm_message *messages, unsigned int count,
		   struct ocm__timer *timer __attribute__((unused)))
{
	int fit, won;

	/* A failed compare-and-swap means that another receiver took the messages. */
	do {
		int found = find_messages(channel, count);

		if (found <= 0)
			return found;
		fit = copy_out(channel, messages, count, found);
		if (fit < 0)
			return -1;
		/* Even with fit == 0, success proves that the length we fetched was not stale. */
		won = ocm__handle_cas(&channel->handle, AT_TAKEN, &channel->taken,
				      channel->taken + fit);
	} while (!won);

	if (won < 0)
		return -1;
	if (fit)
		return fit;
	if (messages->length > channel->shape.message_size)
		return overwritten(channel);
	return ocm__fail(channel->handle.fn, EMSGSIZE,
			 "the next message has %zu bytes, and the buffer %zu", messages->length,
			 messages->capacity);
}

/*
 * Repeats @attempt until it moves a message. One more attempt follows each check of the
 * peers, so that a peer's last messages are delivered before its end is reported.
 */
static int retry(struct ocm_channel *channel, attempt_fn *attempt, struct ocm_message *messages,
		 unsigned int count, struct ocm__timer *timer)
{
	bool sender = channel->end == OCM_SENDER, last_try = false;
	const char *peer = sender ? "receiver" : "sender", *fn = channel->handle.fn;

	for (;;) {
		int ret = attempt(channel, messages, count, timer);

		if (ret)
			return ret;
		if (channel->deaths) {
			channel->deaths--;
			return ocm__fail(fn, EOWNERDEAD, "a %s ended without closing the channel", peer);
		}
		if (channel->peers_gone == channel->peers)
			return ocm__fail(fn, EPIPE, "no %s is left", peer);
		if (last_try)
			return ocm__fail(fn, ETIMEDOUT, "the channel is %s", sender ? "full" : "empty");

		ret = ocm__handle_sleep(&channel->handle, sender ? AT_TAKEN : AT_SENT,
					sender ? &channel->taken : &channel->sent, timer);
		if (ret < 0 || (!ret && ocm__channel_check_peers(channel)))
			return -1;
		last_try = ocm__timer_expired(timer);
	}
}

static int move(const char *fn, struct ocm_channel *channel, enum ocm_end end,
		struct ocm_message *messages, unsigned int count, int timeout_ms)
{
	attempt_fn *attempt = receive;
	struct ocm__timer timer;
	int ret;

	if (!channel || !messages)
		return ocm__fail(fn, EFAULT, "a pointer is NULL");
	if (channel->end != end)
		return ocm__fail(fn, EBADF, "the handle is the channel's other end");
	count = MIN(count, OCM_CHANNEL_BATCH);
	if (!count)
		return 0;
	if (end == OCM_SENDER) {
		for (unsigned int i = 0; i < count; i++)
			if (messages[i].length > channel->shape.message_size)
				return ocm__fail(fn, EMSGSIZE,
						 "a message has %zu bytes, and the channel takes %u",
						 messages[i].length, channel->shape.message_size);
		attempt = channel->shape.senders > 1 ? send_with_lock : send_exclusive;
	}

	if (ocm__handle_enter(&channel->handle, fn, &timer, timeout_ms))
		return -1;
	ret = retry(channel, attempt, messages, count, &timer);
	ocm__handle_leave(&channel->handle);
	return ret;
}

int ocm_channel_send_many(struct ocm_channel *channel, const struct ocm_message *messages,
			  unsigned int count, int timeout_ms)
{
	return move(__func__, channel, OCM_SENDER, (struct ocm_message *)messages, count, timeout_ms);
}

int ocm_channel_receive_many(struct ocm_channel *channel, struct ocm_message *messages,
			     unsigned int count, int timeout_ms)
{
	return move(__func__, channel, OCM_RECEIVER, messages, count, timeout_ms);
}

int ocm_channel_send(struct ocm_channel *channel, const void *buf, size_t length, int timeout_ms)
{
	struct ocm_message message = { .buf = (void *)buf, .length = length };

	return move(__func__, channel, OCM_SENDER, &message, 1, timeout_ms) < 0 ? -1 : 0;
}

ssize_t ocm_channel_receive(struct ocm_channel *channel, void *buf, size_t capacity, int timeout_ms)
{
	struct ocm_message message = { .buf = buf, .capacity = capacity };

	if (move(__func__, channel, OCM_RECEIVER, &message, 1, timeout_ms) < 0)
		return -1;
	return (ssize_t)message.length;
}
