// SPDX-License-Identifier: GPL-2.0-only
/* Writes a log, a line at a time and unbuffered, so that a kill loses nothing. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "writer.h"

#define MAX_TEXT	4096
#define SECONDS		"%" PRIu64 ".%03u"
#define seconds(ms)	(uint64_t)((ms) / 1000), (unsigned int)((ms) % 1000)

static void put_text(FILE *out, const char *name, const char *text)
{
	size_t i;

	fprintf(out, "# %s:%s", name, *text ? " " : "");
	for (i = 0; text[i] && i < MAX_TEXT; i++) {
		unsigned char c = text[i];

		if (c < ' ' || c == 0x7f)
			fprintf(out, "\\x%02x", c);
		else
			putc(c, out);
	}
	fputs(text[i] ? "...\n" : "\n", out);
}

void writer_init(struct writer *writer, const struct log_request *request)
{
	const struct identity *identity = &request->identity;
	struct utsname system;
	struct timespec now;
	size_t size;
	FILE *out;

	*writer = (struct writer){ .fd = -1 };
	out = must(open_memstream(&writer->header, &size));
	clock_gettime(CLOCK_REALTIME, &now);
	uname(&system);
	fprintf(out, "# " LOG_MAGIC " %d\n# run: %s\n", LOG_VERSION, identity->run);
	put_text(out, "job", identity->job);
	fprintf(out, "# rank: %u\n", identity->rank);
	if (identity->size)
		fprintf(out, "# ranks: %u\n", identity->size);
	put_text(out, "host", system.nodename);
	fprintf(out, "# pid: %d\n", request->pid);
	put_text(out, "command", request->command);
	fprintf(out, "# start: " SECONDS "\n# interval: " SECONDS "\n",
		seconds(now.tv_sec * 1000ULL + now.tv_nsec / 1000000), seconds(request->interval_ms));
	fputs("# unit: " LOG_UNIT "\n# columns: time", out);
	for (int key = 0; key < KEY_COUNT; key++)
		fprintf(out, " %s", keys[key].name);
	putc('\n', out);
	if (fclose(out))
		die("out of memory");
}

static void complain(struct writer *writer)
{
	if (!writer->warned)
		warn("memlog: the program goes on, but samples are lost: cannot write %s",
		     writer->path);
	writer->warned = true;
}

static bool append(struct writer *writer, const char *text)
{
	size_t len = strlen(text), done = 0;

	while (done < len) {
		ssize_t count = pwrite(writer->fd, text + done, len - done, writer->length + done);

		if (count <= 0) {
			complain(writer);
			/* Remove the partial line: there may be room again later. */
			if (done && ftruncate(writer->fd, writer->length))
				writer_close(writer);
			return false;
		}
		done += count;
	}
	writer->length += len;
	return true;
}

bool writer_put_header(struct writer *writer)
{
	if (writer->header && append(writer, writer->header)) {
		free(writer->header);
		writer->header = NULL;
	}
	return !writer->header;
}

static bool put_line(struct writer *writer, const char *line)
{
	return writer_put_header(writer) && append(writer, line);
}

static uint64_t bounded(uint64_t kib)
{
	return kib < LOG_MAX_KIB ? kib : LOG_MAX_KIB;
}

bool writer_put_sample(struct writer *writer, uint64_t ms, const uint64_t kib[KEY_COUNT])
{
	char line[24 * (KEY_COUNT + 1)];
	int len = sprintf(line, SECONDS, seconds(ms));

	for (int key = 0; key < KEY_COUNT; key++)
		len += sprintf(line + len, " %" PRIu64 "%s", bounded(kib[key]),
			       key == KEY_COUNT - 1 ? "\n" : "");
	return put_line(writer, line);
}

bool writer_put_peak(struct writer *writer, uint64_t ms, enum key key, uint64_t kib)
{
	char line[96];

	snprintf(line, sizeof(line), "# peak: " SECONDS " %s %" PRIu64 "\n", seconds(ms),
		 keys[key].name, bounded(kib));
	return put_line(writer, line);
}

bool writer_put_end(struct writer *writer, uint64_t ms, int wait_status)
{
	bool exited = WIFEXITED(wait_status);
	char line[64];

	snprintf(line, sizeof(line), "# end: " SECONDS " %s %d\n", seconds(ms),
		 exited ? "exit" : "signal",
		 exited ? WEXITSTATUS(wait_status) : WTERMSIG(wait_status));
	return put_line(writer, line);
}

void writer_close(struct writer *writer)
{
	/* A network file system may report a full disk only at close(). */
	if (writer->fd >= 0 && close(writer->fd))
		complain(writer);
	writer->fd = -1;
}
