/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_RELAY_H
#define OCMCTL_MEMLOG_RELAY_H

#include "sampler.h"

/* For both, every signal must be blocked, and @fd is an end of one packet socket. */

/* In the logger: starts a thread that says which signals came here too. */
void relay_start_witness(int fd);
/* In @program's parent: passes signals on, and reaps children, until it ends. */
struct outcome relay_run(pid_t program, int fd);

#endif
