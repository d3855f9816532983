/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_RELAY_H
#define OCMCTL_RELAY_H

#include <sys/types.h>

/* Every signal must be blocked, in the program's parent and in the witness. */
struct relay {
	pid_t program;
	int witness;	/* our end of a socket to the witness (see relay.c), or -1 */
	int stop;	/* the signal by which we were asked to stop */
};

/* Waits for one signal, and passes it on unless the program has it. */
void relay_next(struct relay *relay);
/* Exits with the program's status, or dies by the signal that killed the program. */
void relay_end_as(int wait_status) __attribute__((noreturn));

/* Runs the witness: answers whether each signal reached this process too, until @fd is closed. */
void relay_witness(int fd);
/* Runs relay_witness() in a new thread. */
void relay_start_witness(int fd);

#endif
