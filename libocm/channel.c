// SPDX-License-Identifier: MIT
/* A channel's layout and its ends. See channel.h. */
#include <sys/param.h>

#include "channel.h"

#define SLOTS_ALIGNMENT	4096

static uint64_t at_lengths(const struct ocm_channel_shape *shape)
{
	return AT_REGISTRY + (MAX(shape->senders, 1) + MAX(shape->receivers, 1)) * OCM_WORD;
}

static uint64_t at_slots(const struct ocm_channel_shape *shape)
{
	return roundup(at_lengths(shape) + shape->slots * sizeof(uint32_t), SLOTS_ALIGNMENT);
}

static int64_t channel_size(const char *fn, const struct ocm_channel_shape *shape)
{
	if (!shape)
		return ocm__fail(fn, EFAULT, "shape is NULL");
	if (!shape->slots || !shape->message_size)
		return ocm__fail(fn, EINVAL, "slots and message_size must not be 0");
	if (shape->slots > OCM_SLOTS_MAX || shape->message_size > OCM_MESSAGE_MAX ||
	    shape->senders > OCM_PARTIES_MAX || shape->receivers > OCM_PARTIES_MAX)
		return ocm__fail(fn, E2BIG,
				 "a channel has at most %d slots of %u bytes, %d senders and as many receivers",
				 OCM_SLOTS_MAX, OCM_MESSAGE_MAX, OCM_PARTIES_MAX);
	return at_slots(shape) + roundup((uint64_t)shape->slots * shape->message_size, OCM_WORD);
}

int64_t ocm_channel_size(const struct ocm_channel_shape *shape)
{
	return channel_size(__func__, shape);
}

/* A 4-bit tag, then each count minus one, in as many bits as its limit needs. */
static uint64_t encode_header(const struct ocm_channel_shape *shape)
{
	return 0xcULL << 60 | (shape->senders - 1ULL) << 50 | (shape->receivers - 1ULL) << 40 |
	       (shape->slots - 1ULL) << 24 | (shape->message_size - 1);
}

static int register_end(struct ocm_channel *channel)
{
	const struct ocm_channel_shape *shape = &channel->shape;
	uint64_t at_receivers = AT_REGISTRY + shape->senders * OCM_WORD;
	bool sender = channel->end == OCM_SENDER;

	channel->at_peers = sender ? at_receivers : AT_REGISTRY;
	channel->peers = sender ? shape->receivers : shape->senders;
	return ocm__registry_add(&channel->handle, sender ? AT_REGISTRY : at_receivers,
				 sender ? shape->senders : shape->receivers, &channel->at_entry);
}

struct ocm_channel *ocm_channel_open(int region, uint64_t offset,
				     const struct ocm_channel_shape *shape, enum ocm_end end)
{
	int64_t size = channel_size(__func__, shape);
	struct ocm_channel *channel;

	if (size < 0)
		return NULL;
	if (end != OCM_SENDER && end != OCM_RECEIVER) {
		ocm__fail(__func__, EINVAL, "end must be OCM_SENDER or OCM_RECEIVER");
		return NULL;
	}
	channel = calloc(1, sizeof(*channel) + shape->slots * sizeof(*channel->lengths));
	if (!channel) {
		ocm__fail(__func__, ENOMEM, "out of local memory");
		return NULL;
	}
	channel->end = end;
	channel->shape = *shape;
	channel->shape.senders = MAX(shape->senders, 1);
	channel->shape.receivers = MAX(shape->receivers, 1);
	channel->at_lengths = at_lengths(shape);
	channel->at_slots = at_slots(shape);

	if (ocm__handle_open(&channel->handle, __func__, region, offset, size, NULL))
		goto free;
	if (!ocm__handle_check_header(&channel->handle, encode_header(&channel->shape)) &&
	    !register_end(channel))
		return channel;
	ocm__handle_close(&channel->handle);
free:
	free(channel);
	return NULL;
}

int ocm_channel_close(struct ocm_channel *channel)
{
	int ret = 0;

	if (!channel)
		return 0;
	if (ocm__handle_check_idle(&channel->handle, __func__))
		return -1;
	if (channel->handle.fd >= 0)
		ret = ocm__registry_close(&channel->handle, channel->at_entry);
	ocm__handle_close(&channel->handle);
	free(channel);
	return ret;
}

int ocm__channel_check_peers(struct ocm_channel *channel)
{
	for (uint32_t i = 0, present = 0; i < channel->peers && present < OCM_LIVENESS_CHECKS; i++) {
		uint32_t peer = channel->next_peer;
		int state;

		channel->next_peer = (peer + 1) % channel->peers;
		if (channel->gone[peer])
			continue;
		state = ocm__registry_state(&channel->handle, channel->at_peers + peer * OCM_WORD);
		if (state < 0)
			return -1;
		if (state == ENTRY_EMPTY || state == ENTRY_OPEN) {
			present++;
			continue;
		}
		channel->gone[peer] = true;
		channel->peers_gone++;
		channel->deaths += state == ENTRY_DEAD;
	}
	return 0;
}
