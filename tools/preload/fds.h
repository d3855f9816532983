/* SPDX-License-Identifier: GPL-2.0-only */
/* The library's own descriptors, which are hidden from the program. */
#ifndef PRELOAD_FDS_H
#define PRELOAD_FDS_H

enum kept {
	KEPT_REGION,
	KEPT_REPORT,
	KEPT_SPARE,
	KEPT_COUNT
};

/* Takes @fd over, and closes what was kept before. -1 keeps nothing. */
void fds_keep(enum kept which, int fd);
/* The descriptor, or -1 if there is none or a raw system call has closed it. */
int fds_get(enum kept which);
/* Like fds_get(), but does not check that the descriptor is still ours. */
int fds_peek(enum kept which);
/* Stops keeping the descriptor, and returns it. */
int fds_take(enum kept which);
void fds_close(int fd);

#endif
