/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_CAP_FILE_H
#define OCMCTL_CAP_FILE_H

#include "../lib/record.h"

#define CAP_FILE_DIRECTORY	"/etc/oncilla"
#define CAP_FILE_PATH		CAP_FILE_DIRECTORY "/caps"

struct cap_line {
	struct record cap;	/* with FIELD_KIND and FIELD_TARGET, and no id if that is unknown */
	unsigned int number;
	const char *start, *size, *size_end, *next;
	bool has_comment;
};

struct cap_file {
	const char *path;
	char *text;		/* NULL if there is no such file */
	struct cap_line *lines;	/* those that name a user or a group */
	size_t count;
};

/* Returns NULL, or what is wrong with the file, to be freed. */
char *cap_file_read(struct cap_file *file, const char *path);
/* As cap_file_read(), but a problem ends the program. */
void cap_file_load(struct cap_file *file, const char *path);
void cap_file_free(struct cap_file *file);

const struct cap_line *cap_file_find(const struct cap_file *file, const struct record *cap);
/* Warns of each user or group that this machine does not know, and returns how many. */
size_t cap_file_warn_of_unknown(const struct cap_file *file);
/* Gives the module the file's caps for users and groups, and no others. It warns of failures. */
void cap_file_apply(const struct cap_file *file);

/* Keeps other writers of CAP_FILE_PATH out until the program ends. */
void cap_file_lock(void);
/* Writes the file again, with @cap's limit spelled as @size. Returns 0 or an errno. */
int cap_file_update(const struct cap_file *file, const struct record *cap, const char *size);

#endif
