// SPDX-License-Identifier: GPL-2.0-only
#include "faults.h"
#include "history.h"
#include "network.h"

#define RETRANSMIT	(130 * MILLISECOND)

bool cut[MAX_MACHINES][MAX_MACHINES];

static LIST_HEAD(free_packets);

void network_reset(void)
{
	memset(cut, 0, sizeof(cut));
	INIT_LIST_HEAD(&free_packets);
}

void connection_open(struct connection *connection, enum end end, void *owner)
{
	connection->owner[end] = owner;
	connection->crashes[end] = machine_state[this_machine].crashes;
}

void connection_close(struct connection *connection, enum end end)
{
	packet_send(connection, !end, CONTROL, DISCONNECT);
	connection->owner[end] = NULL;
}

static bool connection_is_open(const struct connection *connection, enum end end)
{
	return connection->owner[end] &&
	       connection->crashes[end] == machine_state[connection->machine[end]].crashes;
}

struct connection *connection_create(int donor, void *link)
{
	struct connection *connection = heap_alloc(NO_MACHINE, sizeof(*connection));

	*connection = (struct connection){ .machine = { this_machine, donor } };
	for (enum end to = BORROWER; to <= DONOR; to++) {
		for (int lane = 0; lane <= CONTROL; lane++) {
			connection->channel[to][lane] = (struct channel){ connection, to };
			INIT_LIST_HEAD(&connection->channel[to][lane].packets);
		}
	}
	connection_open(connection, BORROWER, link);
	return connection;
}

static void packet_deliver(struct connection *connection, enum end to, const struct packet *packet)
{
	int from = connection->machine[!to];

	if (connection->broken && !packet->delayed && packet->kind != DISCONNECT)
		return;
	/* No packet takes longer than its sender does to restart. */
	if (machine_state[from].booted > packet->sent)
		return;
	/* A handshake takes several round trips, so it fails if the borrower has given up. */
	if (!connection_is_open(connection, packet->kind == CONNECT ? BORROWER : to))
		return;
	machine_enter(connection->machine[to]);
	if (to == DONOR)
		session_receive(connection, packet);
	else
		link_receive(connection, packet);
}

/* Runs while the channel has packets. */
static void channel_advance(void *data)
{
	struct channel *channel = data;
	struct connection *connection = channel->connection;
	struct packet *packet = container_of(channel->packets.next, struct packet, entry);
	int from = connection->machine[!channel->to], to = connection->machine[channel->to];
	s64 delay = packet->delayed ? 0 : faults_strike(connection, channel->to, packet);

	if (delay)
		packet->delayed = true;
	else if ((!cut[from][to] || packet->delayed) && machine_state[to].power != OFF)
		packet_deliver(connection, channel->to, packet);
	else if (connection_is_open(connection, !channel->to))
		delay = RETRANSMIT;
	else
		connection->broken = true;

	if (!delay)
		list_move(&packet->entry, &free_packets);
	if (!list_empty(&channel->packets))
		timer_start(NO_MACHINE, delay ?: random_between(1, 20), channel_advance, channel);
}

struct packet *packet_send(struct connection *connection, enum end to, unsigned int lane,
			   enum packet_kind kind)
{
	struct channel *channel = &connection->channel[to][lane];
	struct packet *packet = list_first_entry_or_null(&free_packets, struct packet, entry);

	if (packet)
		list_del(&packet->entry);
	else
		packet = heap_alloc(NO_MACHINE, sizeof(*packet));
	packet->sent = sim_now;
	packet->delayed = false;
	packet->kind = kind;
	packet->lane = lane;
	packet->attempt = NULL;
	if (list_empty(&channel->packets))
		timer_start(NO_MACHINE, random_between(20, 300), channel_advance, channel);
	list_add_tail(&packet->entry, &channel->packets);
	return packet;
}

void message_send(struct connection *connection, enum end to, const void *msg, unsigned int size)
{
	struct packet *packet = packet_send(connection, to, CONTROL, MESSAGE);

	packet->size = size;
	memcpy(&packet->msg, msg, size);
	if (le16_to_cpu(packet->msg.header.type) == OCM_WIRE_PART)
		packet->attempt = history_attempt(le16_to_cpu(packet->msg.part.op));
}
