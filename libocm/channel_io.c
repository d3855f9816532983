// SPDX-License-Identifier: MIT
/* Sending and receiving. See channel.h. */
#include <sys/param.h>

#include "channel.h"

/* Moves up to @count messages and returns how many: 0 if the ring is full, or empty, just now. */
typedef int attempt_fn(struct ocm_channel *channel, struct ocm_message *messages, unsigned int count,
		       struct ocm__timer *timer);

static int overwritten(struct ocm_channel *channel)
{
	return ocm__fail(channel->party.fn, EPROTO, "something else has written to the channel");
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
			.offset = channel->party.base + channel->at_lengths + slot * sizeof(uint32_t),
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
		.offset = channel->party.base + channel->at_slots + slot * channel->shape.message_size,
		.buf = buf,
		.length = channel->lengths[slot],
	};
}

static int transfer(struct ocm_channel *channel, unsigned int count)
{
	return ocm__transfer(channel->party.fn, channel->party.fd, channel->xfers, count, NULL);
}

static uint32_t room(const struct ocm_channel *channel)
{
	uint64_t limit = channel->taken + channel->shape.slots;

	return limit > channel->sent ? MIN(limit - channel->sent, channel->shape.slots) : 0;
}

/* Returns the free slots. It asks the donor only if fewer than @wanted are known. */
static int find_room(struct ocm_channel *channel, unsigned int wanted)
{
	if (room(channel) < MIN(wanted, channel->shape.slots) &&
	    ocm__party_load(&channel->party, AT_TAKEN, &channel->taken))
		return -1;
	return room(channel);
}

/* For the one sender that may write now, which knows "sent". */
static int send_alone(struct ocm_channel *channel, struct ocm_message *messages, unsigned int count,
		      struct ocm__timer *timer __attribute__((unused)))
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

	ret = ocm__party_swap(&channel->party, AT_SENT, &channel->sent, channel->sent + fit);
	if (!ret)
		return overwritten(channel);
	return ret < 0 ? -1 : fit;
}

static int send_in_turn(struct ocm_channel *channel, struct ocm_message *messages,
			unsigned int count, struct ocm__timer *timer)
{
	struct ocm__party *party = &channel->party;
	int ret = find_room(channel, 1), err;

	if (ret <= 0)
		return ret;
	/* A sender that died with the lock left nothing to repair. */
	if (ocm__word_lock(party, AT_LOCK, timer) < 0)
		return -1;
	ret = ocm__party_load(party, AT_SENT, &channel->sent) ?:
	      send_alone(channel, messages, count, timer);
	err = errno;

	/* What was sent stays sent. If unlocking fails, the next call says so. */
	if (party->fd >= 0 && ocm__word_unlock(party, AT_LOCK, false) && !ret)
		return -1;
	errno = err;
	return ret;
}

/* Returns how many messages wait, as far as this end knows, and learns their lengths. */
static int find_messages(struct ocm_channel *channel, unsigned int wanted)
{
	struct ocm__party *party = &channel->party;
	uint64_t first, end;

	if (channel->shape.receivers > 1 && ocm__party_load(party, AT_TAKEN, &channel->taken))
		return -1;
	if (channel->sent < channel->taken + MIN(wanted, channel->shape.slots) &&
	    ocm__party_load(party, AT_SENT, &channel->sent))
		return -1;
	if (channel->sent < channel->taken)
		return overwritten(channel);

	/* With rivals, "sent" can be more than a ring ahead of what this end saw taken. */
	first = MAX(channel->measured, channel->taken);
	end = MIN(channel->sent, channel->taken + channel->shape.slots);
	if (first < end) {
		if (transfer(channel, describe_lengths(channel, channel->xfers, OCM_GET, first,
						       end - first)))
			return -1;
		channel->measured = end;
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

	/* Each lost race is a message that another receiver took. */
	do {
		int found = find_messages(channel, count);

		if (found <= 0)
			return found;
		fit = copy_out(channel, messages, count, found);
		if (fit < 0)
			return -1;
		/* If none fits, this still tells whether the length was a real one. */
		won = ocm__party_swap(&channel->party, AT_TAKEN, &channel->taken, channel->taken + fit);
	} while (!won);

	if (won < 0)
		return -1;
	if (fit)
		return fit;
	if (messages->length > channel->shape.message_size)
		return overwritten(channel);
	return ocm__fail(channel->party.fn, EMSGSIZE,
			 "the next message has %zu bytes, and the buffer %zu", messages->length,
			 messages->capacity);
}

/* Peers are asked about before the last attempt, so that their last messages are not missed. */
static int persist(struct ocm_channel *channel, attempt_fn *attempt, struct ocm_message *messages,
		   unsigned int count, struct ocm__timer *timer)
{
	bool sender = channel->end == OCM_SENDER, last_try = false;
	const char *peer = sender ? "receiver" : "sender", *fn = channel->party.fn;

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

		ret = ocm__party_sleep(&channel->party, sender ? AT_TAKEN : AT_SENT,
				       sender ? &channel->taken : &channel->sent, timer);
		if (ret < 0 || (!ret && ocm__channel_survey(channel)))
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
		attempt = channel->shape.senders > 1 ? send_in_turn : send_alone;
	}

	if (ocm__party_enter(&channel->party, fn, &timer, timeout_ms))
		return -1;
	ret = persist(channel, attempt, messages, count, &timer);
	ocm__party_leave(&channel->party);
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
