/* SPDX-License-Identifier: GPL-2.0-only */
/* Faults come at random times, and more often just as a reconfiguration's message arrives. */
#ifndef AGREEMENT_FAULTS_H
#define AGREEMENT_FAULTS_H

#include "network.h"
#include "simulation.h"

void faults_reset(void);

/* Each run has its own rates. */
void faults_start(enum profile profile);

/* For scripts: all of @machine's writes take nearly a lease. */
void faults_delay_writes(int machine);

/*
 * Likewise: calls @fn when the next request with @op and @flags is about to arrive,
 * and delays each such request a little.
 */
void faults_hold_request(enum ocm_part_op op, u32 flags, void (*fn)(void *data), void *data);

/* Also ends the partitions and drains, and boots the machines that are down. */
void faults_stop(void);

/* Called as @packet is about to arrive. Returns how much longer it is to take. */
s64 faults_strike(struct connection *connection, enum end to, const struct packet *packet);

#endif
