/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reliable connections, as RDMA has them. Each lane, and the control connection, delivers
 * in order and independently of the others. A partition holds packets back for as long as the
 * sender's end is open. Nothing is lost without the connection breaking.
 */
#ifndef AGREEMENT_NETWORK_H
#define AGREEMENT_NETWORK_H

#include "machine.h"

#include "cluster/wire/wire.h"

#define CONTROL		OCM_WIRE_LANES

enum end { BORROWER, DONOR };

enum packet_kind {
	CONNECT,			/* with msg.hello */
	ACCEPT,				/* with msg.welcome */
	REFUSE,
	DISCONNECT,
	MESSAGE,
	RDMA_READ,
	RDMA_WRITE,
	RDMA_DONE,
};

struct packet {
	struct list_head entry;
	enum packet_kind kind;
	unsigned int lane;		/* or CONTROL */
	struct attempt *attempt;	/* of the task that sent a request */
	s64 sent;
	bool delayed;			/* on the wire, beyond the reach of a partition */
	u32 size;
	u32 key;
	u32 offset;
	union {
		struct ocm_wire_msg msg;
		u8 data[sizeof(struct page)];
	};
};

struct channel {
	struct connection *connection;
	enum end to;
	struct list_head packets;
};

struct connection {
	int machine[2];			/* by end, as are the next three */
	void *owner[2];			/* the link or the session; NULL while that end is closed */
	unsigned int crashes[2];	/* of the machine, when that end was opened */
	struct channel channel[2][CONTROL + 1];
	bool broken;			/* delivers only DISCONNECT, and what was delayed */
};

/* Packets from the first machine do not reach the second. */
extern bool cut[MAX_MACHINES][MAX_MACHINES];

void network_reset(void);

struct connection *connection_create(int donor, void *link);
void connection_open(struct connection *connection, enum end end, void *owner);
void connection_close(struct connection *connection, enum end end);

/* Returns a packet that is on its way, for the caller to fill in. */
struct packet *packet_send(struct connection *connection, enum end to, unsigned int lane,
			   enum packet_kind kind);
void message_send(struct connection *connection, enum end to, const void *msg, unsigned int size);

/* link.c and session.c: each runs on the receiving machine, outside any task. */
void link_receive(struct connection *connection, const struct packet *packet);
void session_receive(struct connection *connection, const struct packet *packet);

/* For a machine that boots. */
void sessions_reset(void);

#endif
