/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_WRITER_H
#define OCMCTL_MEMLOG_WRITER_H

#include "identity.h"

/* What to log, and where. */
struct log_request {
	struct identity identity;
	const char *directory;
	const char *command;
	uint32_t interval_ms;
	pid_t pid;
};

struct writer {
	int fd;
	char *path;
	char *header;	/* until it has been written */
	off_t length;	/* of the whole lines in the file */
	bool warned;
};

/* Makes the header of a log that starts now. */
void writer_init(struct writer *writer, const struct log_request *request);
/* Each writes all or nothing, and warns of the first failure. */
bool writer_put_header(struct writer *writer);
bool writer_put_sample(struct writer *writer, uint64_t ms, const uint64_t kib[KEY_COUNT]);
bool writer_put_peak(struct writer *writer, uint64_t ms, enum key key, uint64_t kib);
bool writer_put_end(struct writer *writer, uint64_t ms, int wait_status);
void writer_close(struct writer *writer);

#endif
