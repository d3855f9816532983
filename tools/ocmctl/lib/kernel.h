/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_KERNEL_H
#define OCMCTL_KERNEL_H

#include <netlink/attr.h>
#include <netlink/msg.h>

#include "record.h"

#define NOT_LOADED_MESSAGE \
	"the oncilla module is not loaded: run 'ocmctl up' as root, which loads it"
#define NOT_UP_MESSAGE	"this node is not up: run 'ocmctl up NODEFILE' as root"

bool module_is_loaded(void);
/* Runs modprobe if need be. */
void module_load(void);

/* A request with room for @extra bytes of attributes beyond a page's worth. */
struct nl_msg *request_new(enum ocm_cmd cmd, size_t extra);
/* Sends and frees @request. Returns 0 or an errno, which kernel_error() explains. */
int request_send(struct nl_msg *request);
/* As request_send(), and adds the module's replies to @replies. */
int request_ask(struct nl_msg *request, struct records *replies);
const char *kernel_error(int error);
/* As request_send(), but a refusal ends the program: "cannot @action: why". */
void request_run(struct nl_msg *request, const char *action);

/*
 * These replace the contents of @status or @records, and exit on failure. OCM_A_STATE
 * is up or down, and kernel_status_up() exits if it is down.
 */
void kernel_status(struct record *status);
void kernel_status_up(struct record *status);
/* A node that is down has empty lists. */
void kernel_dump(enum ocm_cmd cmd, struct records *records);
/* As kernel_dump(), but returns 0 or an errno, also if the module cannot be reached. */
int kernel_try_dump(enum ocm_cmd cmd, struct records *records);

/* Each thread gets a socket of its own. This closes the caller's. */
void kernel_close(void);

static inline bool is_up(const struct record *record)
{
	return number_of(record, OCM_A_STATE) == OCM_NODE_UP;
}

/* Returns 0 or an errno. */
int kernel_subscribe(const char *group);
/*
 * Waits for events, and adds them to @events. Returns 0, ENOBUFS if some were
 * lost, or ENODEV once the module is gone.
 */
int kernel_next_events(struct records *events);

#endif
