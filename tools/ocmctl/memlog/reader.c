// SPDX-License-Identifier: GPL-2.0-only
/* Reads one log. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader.h"
#include "text.h"
#include "words.h"

#define MAX_LINE	65536
#define MAX_NAME_CHARS	64
#define MAX_TEXT_CHARS	200
#define BLANKS		" \t"
#define BOM		"\xef\xbb\xbf"

struct reader {
	struct task *task;
	const char *path;
	size_t line;
	bool has_magic;
	enum key key;
	size_t columns, column;	/* after the time: how many, and which is the key's */

	int fd;
	size_t next, end;
	char buffer[MAX_LINE + 1];
};

static bool __printf(2, 3) fail(struct reader *reader, const char *format, ...)
{
	char why[256];
	va_list args;

	va_start(args, format);
	vsnprintf(why, sizeof(why), format, args);
	va_end(args);
	free(reader->task->error);
	reader->task->error = reader->line ? xasprintf("%s:%zu: %s", reader->path, reader->line, why) :
					     xasprintf("%s: %s", reader->path, why);
	return false;
}

/* Reports that the word at @at is not @what. */
static bool expected(struct reader *reader, const char *what, const char *at)
{
	char *word = must(strndup(at, strcspn(at, BLANKS))), *shown = text_clean(word, 24);

	fail(reader, *at ? "expected %s, found '%s'" : "expected %s, found the end of the line%s",
	     what, shown);
	free(shown);
	free(word);
	return false;
}

/* Returns the newline that ends the next line, or NULL. */
static char *fill_line(struct reader *reader)
{
	char *buffer = reader->buffer, *newline;

	while (!(newline = memchr(buffer + reader->next, '\n', reader->end - reader->next))) {
		ssize_t count;

		reader->end -= reader->next;
		memmove(buffer, buffer + reader->next, reader->end);
		reader->next = 0;
		if (reader->end == MAX_LINE) {
			fail(reader, "the line is longer than %d bytes", MAX_LINE - 1);
			break;
		}
		count = read(reader->fd, buffer + reader->end, MAX_LINE - reader->end);
		if (count < 0)
			fail(reader, "%s", strerror(errno));
		if (count <= 0)
			break;
		reader->end += count;
	}
	return newline;
}

/* Without blanks at either end. NULL after an error, or after the last whole line. */
static const char *next_line(struct reader *reader)
{
	char *line, *end;

	reader->line++;
	end = fill_line(reader);
	if (!end)
		return NULL;
	line = reader->buffer + reader->next;
	reader->next = end + 1 - reader->buffer;
	if (memchr(line, '\0', end - line)) {
		fail(reader, "the line holds a zero byte: the file is damaged, or is not in UTF-8");
		return NULL;
	}
	while (end > line && (is_blank(end[-1]) || end[-1] == '\r'))
		end--;
	*end = '\0';
	if (reader->line == 1 && !strncmp(line, BOM, strlen(BOM)))
		line += strlen(BOM);
	return skip_blanks(line);
}

static bool parse_magic(struct reader *reader, const char *at)
{
	uint64_t version;

	if (!take_word(&at, "#") || !take_word(&at, "ocmctl") || !take_word(&at, "memlog") ||
	    !take_number(&at, UINT32_MAX, &version))
		return fail(reader, "not a memory log: it does not begin with '# " LOG_MAGIC " %d'",
			    LOG_VERSION);
	if (version != LOG_VERSION)
		return fail(reader, "the log is in format %u, and this ocmctl reads format %d",
			    (unsigned int)version, LOG_VERSION);
	reader->has_magic = true;
	return true;
}

static bool parse_columns(struct reader *reader, const char *at)
{
	const struct task *task = reader->task;

	if (!task->start_ms || !task->interval_ms)
		return fail(reader, "the header has no '# %s:' line",
			    task->start_ms ? "interval" : "start");
	if (!take_word(&at, "time"))
		return expected(reader, "'time'", at);
	for (; *at; reader->columns++) {
		if (take_word(&at, keys[reader->key].name))
			reader->column = reader->columns + 1;
		else
			at = skip_blanks(at + strcspn(at, BLANKS));
	}
	return reader->column || fail(reader, "there is no column %s", keys[reader->key].name);
}

static bool set_text(char **field, const char *text, size_t limit)
{
	free(*field);
	*field = text_clean(text, limit);
	return true;
}

static bool parse_field(struct reader *reader, const char *at)
{
	struct task *task = reader->task;
	uint64_t number;

	if (take_word(&at, "run:"))
		return set_text(&task->run, at, MAX_NAME_CHARS);
	if (take_word(&at, "job:"))
		return set_text(&task->job, at, MAX_NAME_CHARS);
	if (take_word(&at, "host:"))
		return set_text(&task->host, at, MAX_NAME_CHARS);
	if (take_word(&at, "command:"))
		return set_text(&task->command, at, MAX_TEXT_CHARS);
	if (take_word(&at, "columns:"))
		return parse_columns(reader, at);
	if (take_word(&at, "unit:"))
		return !strcmp(at, LOG_UNIT) || expected(reader, LOG_UNIT, at);
	if (take_word(&at, "start:"))
		return take_time(&at, &task->start_ms) || expected(reader, "seconds since 1970", at);
	if (take_word(&at, "interval:"))
		return take_time(&at, &task->interval_ms) || expected(reader, "seconds", at);
	if (take_word(&at, "ranks:")) {
		if (!take_number(&at, LOG_MAX_RANK + 1, &number))
			return expected(reader, "a number of ranks", at);
		task->size = number;
	} else if (take_word(&at, "rank:")) {
		if (!take_number(&at, LOG_MAX_RANK, &number))
			return expected(reader, "a rank", at);
		if (number != task->rank)
			return fail(reader, "this is the log of task %u", (unsigned int)number);
	}
	return true;
}

static bool parse_header(struct reader *reader)
{
	const char *at;
	bool good = true;

	while (good && !reader->columns && (at = next_line(reader))) {
		if (!*at)
			continue;
		if (!reader->has_magic)
			good = parse_magic(reader, at);
		else if (*at == '#')
			good = parse_field(reader, skip_blanks(at + 1));
		else
			good = fail(reader, "the header has no '# columns:' line");
	}
	return good && reader->columns;
}

static void note_peak(struct task *task, struct point point)
{
	if (point.kib > task->peak.kib)
		task->peak = point;
}

static bool parse_sample(struct reader *reader, const char *at)
{
	struct track *track = &reader->task->track;
	struct point point = {};
	uint64_t kib;

	if (!take_time(&at, &point.ms))
		return expected(reader, "a time in seconds", at);
	if (point.ms < track->last.ms)
		return fail(reader, "the time runs backwards");
	for (size_t column = 1; column <= reader->columns; column++) {
		if (!take_number(&at, LOG_MAX_KIB, &kib))
			return expected(reader, "a size in KiB, of up to 13 digits", at);
		if (column == reader->column)
			point.kib = kib;
	}
	if (*at)
		return expected(reader, "the end of the line", at);
	track_add(track, point);
	note_peak(reader->task, point);
	return true;
}

static bool parse_end(struct task *task, const char *at)
{
	enum ending ending;
	uint64_t number;

	if (!take_time(&at, &number))
		return false;
	ending = take_word(&at, "exit") ? END_EXIT :
		 take_word(&at, "signal") ? END_SIGNAL : END_UNKNOWN;
	if (!ending || !take_number(&at, 255, &number))
		return false;
	task->ending = ending;
	task->end_code = number;
	return true;
}

static bool parse_note(struct reader *reader, const char *at)
{
	struct point point;

	if (take_word(&at, LOG_MAGIC))
		return fail(reader, "a second log begins here");
	if (take_word(&at, "end:"))
		return parse_end(reader->task, at) ||
		       fail(reader, "expected a time, 'exit' or 'signal', and a number");
	if (!take_word(&at, "peak:"))
		return true;
	if (!take_time(&at, &point.ms))
		return expected(reader, "a time in seconds", at);
	if (!take_word(&at, keys[reader->key].name))
		return true;
	if (!take_number(&at, LOG_MAX_KIB, &point.kib))
		return expected(reader, "a size in KiB, of up to 13 digits", at);
	note_peak(reader->task, point);
	return true;
}

static void parse_body(struct reader *reader)
{
	const char *at;

	while ((at = next_line(reader)))
		if (*at && !(*at == '#' ? parse_note(reader, skip_blanks(at + 1)) :
					  parse_sample(reader, at)))
			return;
}

/* Text after the last newline may be cut off, so it is used only if it is a whole "# end:" line. */
static void parse_rest(struct reader *reader)
{
	static const char magic[] = "# " LOG_MAGIC " ";
	const char *rest = reader->buffer;
	struct task *task = reader->task;

	reader->buffer[reader->end] = '\0';
	if (strspn(rest, BLANKS "\r") == reader->end)
		return;
	if (!reader->has_magic && strchr(rest, '\r'))
		fail(reader, "lines must end in LF or CR LF");
	else if (!reader->has_magic && strncmp(rest, magic, strlen(rest)) != 0)
		parse_magic(reader, rest);
	else if (take_word(&rest, "# end:") && parse_end(task, rest))
		return;
	task->cut_line = reader->line;
}

static bool read_log(struct task *task, const char *path, uint32_t rank, enum key key, bool all)
{
	struct reader *reader = xcalloc(1, sizeof(*reader));
	struct stat file;

	*task = (struct task){ .rank = rank, .run = xstrdup(""), .job = xstrdup(""),
			       .host = xstrdup(""), .command = xstrdup("") };
	reader->task = task;
	reader->path = path;
	reader->key = key;
	reader->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (reader->fd < 0 || fstat(reader->fd, &file))
		fail(reader, "%s", strerror(errno));
	else if (!S_ISREG(file.st_mode))
		fail(reader, "not a regular file");
	else if (parse_header(reader) && all)
		parse_body(reader);

	if (!task->error && all)
		parse_rest(reader);
	else if (!task->error && !reader->columns)
		fail(reader, "the header is cut off");
	track_trim(&task->track);
	if (reader->fd >= 0)
		close(reader->fd);
	free(reader);
	return !task->error;
}

bool task_read(struct task *task, const char *path, uint32_t rank, enum key key)
{
	return read_log(task, path, rank, key, true);
}

bool task_read_header(struct task *task, const char *path, uint32_t rank)
{
	return read_log(task, path, rank, KEY_SIZE, false);
}

void task_free(struct task *task)
{
	free(task->run);
	free(task->job);
	free(task->host);
	free(task->command);
	free(task->track.bytes);
	free(task->error);
}
