/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A stand-in for /dev/oncilla with one named region, under the real libocm. Each
 * process is a node: it has a cache of its own, which only releases and acquires
 * connect to the donor. Private regions can be created too, for transfers only.
 */
#ifndef SELFTESTS_DEVICE_MOCK_H
#define SELFTESTS_DEVICE_MOCK_H

#include <linux/oncilla.h>
#include <oncillasync.h>
#include <signal.h>

#include "../lib/util.h"

#define MOCK_SIZE	(64 * KiB)
#define MOCK_WORDS	16	/* at its start, which can be mapped */
#define AT_OBJECT	(MOCK_WORDS * sizeof(uint64_t))
#define KILLED		(128 + SIGKILL)

extern uint64_t mock_cache[MOCK_WORDS];
/* If set, called before each transfer of a private region. It returns 0, or an errno to fail with. */
extern int (*mock_on_transfer)(const struct ocm_ioc_xfer *xfer);

/* Starts afresh with zeros, and returns the region. */
int mock_region(void);
/*
 * From now on, at one in @odds of the points before, within and after a step,
 * this process is killed or the step fails. 0 is never.
 */
void mock_peril(uint64_t seed, unsigned int odds);

#endif
