/* SPDX-License-Identifier: GPL-2.0-only */
/* What "ocmctl run" and the library that it preloads tell each other. */
#ifndef PRELOAD_CONTRACT_H
#define PRELOAD_CONTRACT_H

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#define RUN_ENV_THRESHOLD	"OCM_RUN_THRESHOLD"	/* in bytes */
#define RUN_ENV_THIN		"OCM_RUN_THIN"
#define RUN_ENV_COPIES		"OCM_COPIES"
#define RUN_ENV_REPORT		"OCM_RUN_REPORT"	/* UID:SOCKET:TOKEN, in decimal */

#define RUN_MIN_THRESHOLD	4096
#define RUN_DEFAULT_THRESHOLD	(1 << 20)

/*
 * A process sends its region's descriptor to ocmctl, which keeps the region open until
 * the connection closes. ocmctl can therefore read the counters however the process
 * ends.
 */
enum run_event {
	RUN_CREATED,	/* carries the region's descriptor */
	RUN_FORKED,	/* likewise; @value is the bytes shared with the parent */
	RUN_PEAK,	/* @value bytes are on donors, and some are about to be freed */
	RUN_RECLAIM,	/* ocmctl closes the regions of ended processes, then answers */
	RUN_REFUSED,	/* an allocation failed, with the errno in @value */
};

struct run_message {
	uint64_t token;
	uint64_t event;
	uint64_t value;
};

/*
 * Any user can see an abstract socket's name. So messages carry a token, and the
 * library checks the listener's uid.
 */
static inline socklen_t run_address(struct sockaddr_un *address, uint64_t number)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return offsetof(struct sockaddr_un, sun_path) + 1 +
	       snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
			"oncilla-run-%" PRIx64, number);
}

#endif
