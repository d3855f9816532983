/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_KEY_H
#define OCMCTL_KEY_H

#include <stdint.h>

#include <linux/oncilla_netlink.h>

#define DEFAULT_KEY_PATH	"/etc/oncilla/key"
/* A key file holds two hexadecimal digits for each byte, and a newline. */
#define KEY_TEXT_SIZE		(2 * OCM_KEY_SIZE + 1)

struct key {
	uint8_t bytes[OCM_KEY_SIZE];
};

/*
 * Reads the key in @path, or for "-" on the first line of standard input.
 * Returns NULL, or what is wrong and what to do about it, to be freed.
 */
char *key_read(struct key *key, const char *path);
/* As key_read(), but a problem ends the program. */
void key_load(struct key *key, const char *path);
void key_format(const struct key *key, char text[KEY_TEXT_SIZE + 1]);

#endif
