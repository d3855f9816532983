/* SPDX-License-Identifier: GPL-2.0-only */
/* A reliable RDMA connection from user space, one operation at a time. */
#ifndef SELFTESTS_PEER_CONN_H
#define SELFTESTS_PEER_CONN_H

#include <rdma/rdma_cma.h>

#include "../util.h"

#define CONN_DATA_SIZE	(16 * KiB)

struct conn {
	struct rdma_event_channel *channel;
	struct rdma_cm_id *id;
	struct ibv_cq *sends, *receives;
	struct ibv_mr *mr;
	char *data;		/* the local side of conn_rdma() */
	bool hung_up;
};

/* Returns NULL if the far end rejects it. @data is the request's private data. */
struct conn *conn_open(const struct sockaddr *to, const void *data, size_t size);
void conn_close(struct conn *conn);

/* The steps of conn_open(). */
struct conn *conn_prepare(const struct sockaddr *to);
void conn_request(struct conn *conn, const void *data, size_t size);
bool conn_accepted(struct conn *conn);

struct rdma_cm_id *conn_listen(const struct sockaddr *addr);
/* Returns NULL unless a request comes within @ms. Copies @size bytes of its private data. */
struct conn *conn_accept(struct rdma_cm_id *listener, void *data, size_t size, unsigned int ms);

/* These return whether the operation succeeded. */
bool conn_send(struct conn *conn, const void *data, size_t size);
bool conn_rdma(struct conn *conn, enum ibv_wr_opcode op, uint32_t key, uint64_t addr, size_t size);
/* Posts @count messages of @size bytes each in one call, and does not wait for the far end. */
void conn_burst(struct conn *conn, const void *data, size_t size, unsigned int count);

/* Returns the size of the next message, or 0 if none has come. */
size_t conn_poll(struct conn *conn, void *data, size_t max);
/* As conn_poll(), but waits until there is one or the far end hangs up. */
size_t conn_receive(struct conn *conn, void *data, size_t max);
bool conn_hung_up(struct conn *conn);

#endif
