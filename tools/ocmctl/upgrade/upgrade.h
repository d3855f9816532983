/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_UPGRADE_H
#define OCMCTL_UPGRADE_H

#include <signal.h>

#include "../cmd/key.h"
#include "../lib/record.h"

/* What "upgrade --local" prints if it has no work. The node that started it looks for this. */
#define CURRENT_MESSAGE	"Nothing to upgrade"

struct upgrade_options {
	const char *key_path;
	uint32_t timeout_ms, stall_timeout_ms;
	bool always, dry_run;
};

/* node.c: upgrades this node, or ends the program. */
void upgrade_node(const struct upgrade_options *options);

/* saved.c: all that the module forgets when it is unloaded, except the key. */
#define SAVED_DIRECTORY	"/run/oncilla"
#define SAVED_PATH	SAVED_DIRECTORY "/upgrade"

struct saved {
	struct record status;
	struct records nodes, caps;
};

/* Returns false if no upgrade of this node has been left unfinished. */
bool saved_read(struct saved *saved);
void saved_write(const struct saved *saved);
void saved_free(struct saved *saved);

/* checks.c: each ends the program if the upgrade could not be finished. */
void check_not_borrowing(void);
void check_installed_release(void);
void check_installed_module(void);
void check_room(struct saved *saved);
/* With @dry_run it passes any key, if the module cannot compare keys without installing them. */
void check_key(const struct key *key, bool dry_run);
/*
 * Waits until no region is short of a copy, and the nodes that are up in @nodes answer. Returns
 * NULL, or what is still wrong when the time is over or @stop is set, to be freed.
 */
char *await_health(const struct records *nodes, uint32_t timeout_ms,
		   const volatile sig_atomic_t *stop);

#endif
