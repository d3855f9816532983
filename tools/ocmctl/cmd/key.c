// SPDX-License-Identifier: GPL-2.0-only
/* Reading and writing the cluster key's file, and ocmctl keygen. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../command.h"
#include "key.h"

static const char hex_digits[] = "0123456789abcdef";

void key_format(const struct key *key, char text[KEY_TEXT_SIZE + 1])
{
	for (size_t i = 0; i < OCM_KEY_SIZE; i++)
		sprintf(text + 2 * i, "%02x", key->bytes[i]);
	text[KEY_TEXT_SIZE - 1] = '\n';
	text[KEY_TEXT_SIZE] = '\0';
}

static bool key_parse(struct key *key, const char *text, size_t len)
{
	const char *end = text + len;

	if (len >= 3 && !memcmp(text, "\xef\xbb\xbf", 3))
		text += 3;
	while (text < end && isspace((unsigned char)*text))
		text++;
	while (text < end && isspace((unsigned char)end[-1]))
		end--;
	if (end - text != 2 * OCM_KEY_SIZE)
		return false;
	memset(key, 0, sizeof(*key));
	for (size_t i = 0; i < 2 * OCM_KEY_SIZE; i++) {
		const char *digit = strchr(hex_digits, tolower((unsigned char)text[i]));

		if (!digit || !*digit)
			return false;
		key->bytes[i / 2] |= (digit - hex_digits) << (i % 2 ? 0 : 4);
	}
	return true;
}

/* Reads byte by byte: on standard input, a node file may follow the line. */
static char *key_read_fd(struct key *key, int fd, const char *path, bool one_line)
{
	char text[256] = {};
	size_t len = 0;
	bool valid;

	while (len < sizeof(text) && read(fd, text + len, 1) == 1)
		if (text[len++] == '\n' && one_line)
			break;
	valid = len < sizeof(text) && key_parse(key, text, len);
	explicit_bzero(text, sizeof(text));
	if (valid)
		return NULL;
	return xasprintf("%s does not hold a key (%d hexadecimal digits): copy it again from another node, or make one with 'ocmctl keygen'",
			 path, 2 * OCM_KEY_SIZE);
}

char *key_read(struct key *key, const char *path)
{
	struct stat file;
	char *problem;
	int fd;

	if (!strcmp(path, "-"))
		return key_read_fd(key, STDIN_FILENO, "the first line of standard input", true);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 && errno == ENOENT)
		return xasprintf("there is no key in %s: run 'ocmctl keygen' on one node, and copy the file to the others",
				 path);
	if (fd < 0)
		return xasprintf("cannot read the key in %s: %s%s", path, strerror(errno),
				 geteuid() ? ": run this as root" : "");
	if (fstat(fd, &file) || S_ISDIR(file.st_mode))
		problem = xasprintf("%s is not a key file", path);
	else if (file.st_mode & (S_IRGRP | S_IWGRP | S_IROTH | S_IWOTH))
		problem = xasprintf("others can read or change the key in %s (mode %04o): run 'chmod 600 %s'",
				    path, file.st_mode & 07777, path);
	else
		problem = key_read_fd(key, fd, path, false);
	close(fd);
	return problem;
}

void key_load(struct key *key, const char *path)
{
	char *problem = key_read(key, path);

	if (problem)
		die("%s", problem);
}

static void key_write(const char *path, const char *text, bool replace)
{
	char *directory = xstrdup(path);
	int error;

	if (mkdir(dirname(directory), 0755) && errno != EEXIST)
		die_errno("cannot make the directory for %s", path);
	error = write_whole_file(path, text, 0600, replace);
	if (error == EEXIST)
		die("%s exists, and other nodes may rely on it: name another file, or use --force",
		    path);
	if (error)
		die("cannot write %s: %s", path, strerror(error));
	free(directory);
}

static int run_keygen(int argc, char **argv)
{
	static const struct option options[] = { { "force", no_argument, NULL, OPT_OWN }, {} };
	char text[KEY_TEXT_SIZE + 1];
	bool force = false;
	const char *path;
	struct stat file;
	struct key key;

	while (next_option(argc, argv, options) != -1)
		force = true;
	path = optional_argument_of(argc, argv) ?: DEFAULT_KEY_PATH;
	if (!strcmp(path, "-") || (!lstat(path, &file) && !S_ISREG(file.st_mode)))
		die("%s is not a regular file; the key is written nowhere else", path);
	if (getrandom(key.bytes, sizeof(key.bytes), 0) != sizeof(key.bytes))
		die_errno("cannot get random bytes");
	key_format(&key, text);
	key_write(path, text, force);
	printf("Wrote a new key to %s. Every node needs this same file.\n", path);
	return EXIT_SUCCESS;
}

const struct command keygen_command = {
	.name = "keygen",
	.summary = "Make a cluster key",
	.arguments = "[FILE] [--force]",
	.help = "FILE is " DEFAULT_KEY_PATH " unless named. Only its owner can read it.\n\n"
		"  --force              replace an existing file\n",
	.example = "ocmctl keygen && scp -p " DEFAULT_KEY_PATH " beta:/etc/oncilla/",
	.run = run_keygen,
};
