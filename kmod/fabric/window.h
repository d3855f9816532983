/* SPDX-License-Identifier: GPL-2.0-only */
/* The passive end of a lane, and the memory that it opens to the peer. */
#ifndef OCM_FABRIC_WINDOW_H
#define OCM_FABRIC_WINDOW_H

#include "conn.h"

enum ocm_window_access {
	OCM_WINDOW_READ,
	OCM_WINDOW_WRITE,		/* and read */
	OCM_WINDOW_ATOMIC,		/* all three, if the device has atomics */
};

struct ocm_pane {
	struct sg_table table;
	bool mapped;
	struct ib_mr *mr;
};

/* Byte n is at address n of pane n >> shift. One registration may not hold it all. */
struct ocm_window {
	struct ib_device *ib;
	unsigned int shift;
	unsigned int nr_panes;
	struct ocm_pane pane[];
};

static inline u32 ocm_window_key(const struct ocm_window *window, unsigned int pane)
{
	return window->pane[pane].mr->rkey;
}

/* Gives an adopted @conn a queue pair that serves the windows of @domain. */
int ocm_window_serve(struct ocm_conn *conn, struct ocm_domain *domain);

/*
 * Opens @pages to every connection in the domain of @conn, in panes of at least
 * 1 << @min_shift bytes. A failure may stop @conn.
 */
struct ocm_window *ocm_window_open(struct ocm_conn *conn, struct page **pages,
				   unsigned int nr_pages, unsigned int min_shift,
				   enum ocm_window_access access, unsigned long timeout);

/* Revokes the keys. The domain must still exist. */
void ocm_window_close(struct ocm_window *window);

/* Hands the pages to the CPU, or back. The peer must not write to them in between. */
void ocm_window_sync(struct ocm_window *window, bool for_cpu);

#endif
