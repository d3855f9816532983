/* SPDX-License-Identifier: GPL-2.0-only */
/* What the logs' writer and reader agree on. Documentation/memlog.rst has the format. */
#ifndef OCMCTL_MEMLOG_FORMAT_H
#define OCMCTL_MEMLOG_FORMAT_H

#include "../lib/util.h"

#define LOG_MAGIC	"ocmctl memlog"
#define LOG_VERSION	1
#define LOG_UNIT	"KiB"
#define LOG_MAX_RANK	((1U << 20) - 1)
/* Small enough that the sum over all ranks fits in 64 bits. */
#define LOG_MAX_KIB	9999999999999ULL

#define DIRECTORY_HELP \
	"  -w, --workdir DIR    the logs' directory; default .memlog in $PBS_O_WORKDIR,\n" \
	"                       or else in the current directory\n"

enum key {
	KEY_SIZE,
	KEY_DATA,
	KEY_STACK,
	KEY_RSS,
	KEY_REMOTE,
	KEY_RESIDENT,
	KEY_PSS,
	KEY_COUNT
};

extern const struct key_info {
	const char *name;
	const char *alias;
	const char *meaning;
} keys[KEY_COUNT];

struct ranks {
	uint32_t *at;
	size_t count;
};

/* Both to be freed. */
char *log_directory(const char *option);
char *log_path(const char *directory, uint32_t rank);
/* The ranks that have a log there, in order. Returns 0 or an errno. */
int log_list(const char *directory, struct ranks *ranks);

#define raise_to(variable, value) do {		\
	typeof(variable) value_ = (value);	\
						\
	if (value_ > (variable))		\
		(variable) = value_;		\
} while (0)

#endif
