/* SPDX-License-Identifier: GPL-2.0-only */
/* What "ocmctl run" tells the library that it preloads, as decimal numbers in the environment. */
#ifndef PRELOAD_CONTRACT_H
#define PRELOAD_CONTRACT_H

/* If not 0, only malloc() blocks of at least this many bytes go remote. */
#define RUN_ENV_THRESHOLD	"OCM_RUN_THRESHOLD"
/* Otherwise all memory does, once a process has this many bytes. */
#define RUN_ENV_ALLOWANCE	"OCM_RUN_ALLOWANCE"
#define RUN_ENV_THIN		"OCM_RUN_THIN"

/* For OCM_IOC_GROUP. A daemon's children may start after the group has ended. */
#define RUN_ENV_KEY		"OCM_RUN_KEY"
#define RUN_ENV_LIMIT		"OCM_RUN_LIMIT"
#define RUN_ENV_COPIES		"OCM_COPIES"
#define RUN_ENV_ENCRYPT		"OCM_ENCRYPT"

#define RUN_MIN_THRESHOLD	4096
#define RUN_DEFAULT_THRESHOLD	(1 << 20)

#endif
