// SPDX-License-Identifier: GPL-2.0-only
/* Reads what the kernel logged during the test. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "selftest.h"

#define KMSG_PATH	"/dev/kmsg"
#define RECORD_SIZE	8192	/* the kernel's largest */

static int kmsg = -1;
static int open_error;

void kmsg_start(void)
{
	kmsg = open(KMSG_PATH, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (kmsg < 0 || lseek(kmsg, 0, SEEK_END) < 0)
		open_error = errno;
}

/* Firewalls and the like log warnings all day, so a warning has to concern us. */
static bool is_complaint(int level, const char *text, const char *device, const char *driver)
{
	const char *const words[] = { "WARNING", "BUG", "Call Trace", "Call trace", "oncilla",
				      "infiniband", device, driver };

	if (level != LOG_WARNING)
		return level < LOG_WARNING;
	/* Loading the first module from outside the kernel's tree says so. */
	if (strstr(text, "taints kernel"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (*words[i] && strstr(text, words[i]))
			return true;
	return false;
}

void kmsg_check(struct findings *findings, const char *device, const char *driver)
{
	char record[RECORD_SIZE + 1], *first = NULL, *text;
	bool overrun = false;
	size_t count = 0;
	ssize_t len;

	if (open_error) {
		note(findings, SKIP, "log", NULL, "cannot read " KMSG_PATH ": %s", strerror(open_error));
		return;
	}
	/* Each read gives one record: "priority,sequence,time,flags;text\n", then its properties. */
	while ((len = read(kmsg, record, RECORD_SIZE)) > 0 || (len < 0 && errno == EPIPE)) {
		overrun |= len < 0;
		record[len < 0 ? 0 : len] = '\0';
		record[strcspn(record, "\n")] = '\0';
		text = strchr(record, ';');
		if (text && is_complaint(LOG_PRI(strtol(record, NULL, 10)), text, device, driver) &&
		    !count++)
			first = xstrdup(text + 1);
	}
	if (count)
		note(findings, FAIL, "log", NULL, "the kernel logged %zu warning%s, first: %s", count,
		     plural(count), first);
	else if (overrun)
		note(findings, SKIP, "log", NULL, "the kernel logged more than it could keep");
	else
		note(findings, OK, "log", NULL, "the kernel logged no warning");
	free(first);
	close(kmsg);
}
