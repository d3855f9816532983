/* SPDX-License-Identifier: GPL-2.0-only */
/* Tasks on every machine that create, open, read, write, close and unlink a few names. */
#ifndef AGREEMENT_CLIENTS_H
#define AGREEMENT_CLIENTS_H

#include <stdbool.h>

/* Chooses this run's mix of operations. If @scripted, no client starts by itself. */
void clients_reset(bool scripted);

/* For scripts. The first opens or creates a region with two replicas, and keeps using it. */
void clients_open_one(int machine);
void clients_unlink_one(int machine);

/* For the running machine, as it boots and as it crashes. */
void clients_start(void);
void clients_forget(void);

/* Sends a fatal signal. Another task takes the client's place. */
void clients_kill_one(int machine);

/* Each client reads all that it has open, closes it, and ends. */
void clients_stop(void);

/* Afterwards: one client reads and unlinks what is left, and uses each name again. */
void clients_clean_up(void);

/* Returns NULL once all have ended. */
const char *clients_unfinished(void);

#endif
