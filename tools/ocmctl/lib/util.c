// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "util.h"

void *must(void *allocation)
{
	if (!allocation)
		die("out of memory");
	return allocation;
}

void *xcalloc(size_t count, size_t size)
{
	return must(calloc(count ?: 1, size));
}

char *xstrdup(const char *text)
{
	return must(strdup(text));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;
	int len;

	va_start(args, format);
	len = vasprintf(&text, format, args);
	va_end(args);
	return must(len < 0 ? NULL : text);
}

void *grow(void *array, size_t count, size_t size)
{
	/* The capacity is always the next power of two. */
	if (!(count & (count - 1)))
		array = must(reallocarray(array, count ? 2 * count : 1, size));
	memset((char *)array + count * size, 0, size);
	return array;
}

void free_nothing(void *item __attribute__((unused)))
{
}

bool is_number(const char *text)
{
	return *text && !text[strspn(text, DIGITS)];
}

const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

char *make_printable(char *text)
{
	for (unsigned char *c = (unsigned char *)text; *c; c++)
		if (*c < ' ' || *c == 0x7f)
			*c = '?';
	return text;
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

uint64_t now_ms(void)
{
	return now_ns() / 1000000;
}

void sleep_ms(uint64_t ms)
{
	struct timespec time = { .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000 };

	nanosleep(&time, NULL);
}

bool read_text(char *text, size_t size, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list args;
	ssize_t len;
	int fd;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);

	text[0] = '\0';
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	len = read(fd, text, size - 1);
	close(fd);
	if (len < 0)
		return false;
	if (len && text[len - 1] == '\n')
		len--;
	text[len] = '\0';
	return true;
}

bool write_text(const char *directory, const char *file, const char *text)
{
	char *path = xasprintf("%s/%s", directory, file);
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool done = fd >= 0 && write(fd, text, strlen(text)) > 0;

	if (fd >= 0)
		close(fd);
	free(path);
	return done;
}

bool write_all(int fd, const char *bytes, size_t length)
{
	while (length) {
		ssize_t done = TEMP_FAILURE_RETRY(write(fd, bytes, length));

		if (done < 0)
			return false;
		bytes += done;
		length -= done;
	}
	return true;
}

int write_whole_file(const char *path, const char *text, mode_t mode, bool replace)
{
	char *temporary = xasprintf("%s.XXXXXX", path);
	int fd = mkostemp(temporary, O_CLOEXEC), error = 0;

	if (fd < 0 || fchmod(fd, mode) || !write_all(fd, text, strlen(text)) || fsync(fd) ||
	    (replace ? rename(temporary, path) : link(temporary, path)))
		error = errno;
	if (fd >= 0) {
		close(fd);
		unlink(temporary);
	}
	free(temporary);
	return error;
}

const char *user_name(uid_t uid)
{
	static char name[LOGIN_NAME_MAX];
	static uid_t cached;
	const struct passwd *user;

	if (name[0] && cached == uid)
		return name;
	cached = uid;
	user = getpwuid(uid);
	if (user)
		snprintf(name, sizeof(name), "%s", user->pw_name);
	else
		snprintf(name, sizeof(name), "%u", uid);
	return name;
}
