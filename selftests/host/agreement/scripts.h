/* SPDX-License-Identifier: GPL-2.0-only */
/* Scripted runs, for sequences that random faults and clients seldom produce. */
#ifndef AGREEMENT_SCRIPTS_H
#define AGREEMENT_SCRIPTS_H

#include "simulation.h"

/* Boots the machines and schedules the steps. The seed moves each step within its interval. */
void script_start(enum profile profile);

#endif
