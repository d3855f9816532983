/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_DRAIN_H
#define OCMCTL_DRAIN_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#define NO_TIMEOUT	UINT64_MAX

struct drain_options {
	uint64_t timeout_ms, stall_timeout_ms;
	bool quiet;				/* show no progress */
	const volatile sig_atomic_t *stop;	/* ends the wait once it is set; may be NULL */
};

/* Offers nothing, and waits until nothing is lent. If that fails, it says why and returns false. */
bool drain_node(const struct drain_options *options);

#endif
