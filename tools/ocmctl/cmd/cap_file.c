// SPDX-License-Identifier: GPL-2.0-only
/*
 * The file that keeps the caps of users and groups. Each line is
 *
 *	user|group NAME SIZE|none	# comment
 *
 * NAME is a name or a number. It may hold blanks, as those from Active Directory do.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "../lib/caps.h"
#include "../lib/kernel.h"
#include "../lib/units.h"
#include "../lib/util.h"
#include "cap_file.h"

#define LOCK_PATH	"/run/oncilla-caps.lock"
#define MAX_BYTES	(1 << 20)
#define BLANKS		" \t"
#define BOM		"\xef\xbb\xbf"
#define NO_BREAK_SPACE	"\xc2\xa0"
#define HEADING		"# Caps on what users and groups borrow on this node. 'ocmctl up' applies them.\n"

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static const char *trim_end(const char *start, const char *end)
{
	while (end > start && is_blank(end[-1]))
		end--;
	return end;
}

static const char *last_word(const char *start, const char *end)
{
	while (end > start && !is_blank(end[-1]))
		end--;
	return end;
}

static const char *find_comment(const char *start, const char *end)
{
	for (const char *at = start; at < end; at++)
		if (*at == '#' && (at == start || is_blank(at[-1]) || at + 1 == end || is_blank(at[1])))
			return at;
	return end;
}

static char *parse_limit(struct record *cap, const char *size)
{
	const char *problem;
	uint64_t bytes;

	if (!strcasecmp(size, "none"))
		return NULL;
	problem = read_size(size, &bytes);
	if (problem)
		return xasprintf("'%.80s' %s", size, problem);
	set_number(cap, OCM_A_LIMIT, bytes);
	return NULL;
}

/* The text from @kind to @end has no comment, and no blank at either end. */
static char *parse_line(struct cap_line *line, const char *kind, const char *end)
{
	size_t kind_len = strcspn(kind, BLANKS "\r\n");
	const char *name = kind + kind_len + strspn(kind + kind_len, BLANKS);
	bool user = kind_len == strlen("user") && !strncasecmp(kind, "user", kind_len);
	bool group = kind_len == strlen("group") && !strncasecmp(kind, "group", kind_len);
	char *text, *problem;

	line->size_end = end;
	line->size = last_word(kind, end);
	/* As in "200 G". */
	if (line->size > name && strchr("KMGTPEBkmgtpeb", *line->size) && end - line->size <= 3)
		line->size = last_word(kind, trim_end(kind, line->size));
	if ((!user && !group) || line->size <= name)
		return xstrdup("expected 'user NAME SIZE' or 'group NAME SIZE'");

	text = must(strndup(name, trim_end(name, line->size) - name));
	set_text(&line->cap, FIELD_KIND, user ? "user" : "group");
	cap_find_account(&line->cap, user ? OCM_A_UID : OCM_A_GID, text);
	set_text(&line->cap, FIELD_TARGET, make_printable(text));
	free(text);

	text = must(strndup(line->size, end - line->size));
	problem = parse_limit(&line->cap, make_printable(text));
	free(text);
	return problem;
}

static char *add_line(struct cap_file *file, struct cap_line *line, const char *kind, const char *end)
{
	char *problem = parse_line(line, kind, end);
	const struct cap_line *earlier = cap_file_find(file, &line->cap);

	if (!problem && earlier)
		problem = xasprintf("%s %s already has a cap on line %u", text_of(&line->cap, FIELD_KIND),
				    text_of(&line->cap, FIELD_TARGET), earlier->number);
	if (!problem && file->count == OCM_MAX_CAPS)
		problem = xasprintf("more than %d caps", OCM_MAX_CAPS);
	file->lines = grow(file->lines, file->count, sizeof(*file->lines));
	file->lines[file->count++] = *line;
	return problem;
}

static char *parse_text(struct cap_file *file)
{
	const char *at = file->text + (strncmp(file->text, BOM, strlen(BOM)) ? 0 : strlen(BOM));

	for (unsigned int number = 1; *at; number++) {
		const char *end = at + strcspn(at, "\r\n"), *comment = find_comment(at, end);
		const char *kind = at + strspn(at, BLANKS);
		struct cap_line line = { .number = number, .start = at, .has_comment = comment < end };
		char *cause, *problem;

		at = end + (!strncmp(end, "\r\n", 2) ? 2 : !!*end);
		line.next = at;
		cause = kind < comment ? add_line(file, &line, kind, trim_end(kind, comment)) : NULL;
		if (cause) {
			problem = xasprintf("%s:%u: %s", file->path, number, cause);
			free(cause);
			return problem;
		}
	}
	return NULL;
}

char *cap_file_read(struct cap_file *file, const char *path)
{
	FILE *in = fopen(path, "re");
	int error = errno;
	size_t len = 0;

	*file = (struct cap_file){ .path = path };
	if (!in && error == ENOENT)
		return NULL;
	if (in) {
		file->text = xcalloc(MAX_BYTES + 2, 1);
		len = fread(file->text, 1, MAX_BYTES + 1, in);
		error = ferror(in) ? errno : 0;
		fclose(in);
	}
	if (!in || error)
		return xasprintf("cannot read %s: %s", path, strerror(error));
	if (len > MAX_BYTES)
		return xasprintf("%s is larger than %d MiB", path, MAX_BYTES >> 20);
	if (strlen(file->text) < len)
		return xasprintf("%s has a zero byte: save it as UTF-8 text", path);
	/* Text that was copied from a web page has these. */
	for (char *at = file->text; (at = strstr(at, NO_BREAK_SPACE));)
		memset(at, ' ', strlen(NO_BREAK_SPACE));
	return parse_text(file);
}

void cap_file_load(struct cap_file *file, const char *path)
{
	char *problem = cap_file_read(file, path);

	if (problem)
		die("%s", problem);
}

void cap_file_free(struct cap_file *file)
{
	for (size_t i = 0; i < file->count; i++)
		record_free(&file->lines[i].cap);
	free(file->lines);
	free(file->text);
}

const struct cap_line *cap_file_find(const struct cap_file *file, const struct record *cap)
{
	for (size_t i = 0; cap_is_for_account(cap) && i < file->count; i++)
		if (cap_same_subject(&file->lines[i].cap, cap))
			return &file->lines[i];
	return NULL;
}

size_t cap_file_warn_of_unknown(const struct cap_file *file)
{
	size_t unknown = 0;

	for (size_t i = 0; i < file->count; i++) {
		const struct cap_line *line = &file->lines[i];

		if (cap_is_for_account(&line->cap))
			continue;
		warnx("%s:%u: there is no %s '%s', so this line sets no cap", file->path, line->number,
		      text_of(&line->cap, FIELD_KIND), text_of(&line->cap, FIELD_TARGET));
		unknown++;
	}
	return unknown;
}

static void remove_unlisted(const struct cap_file *file)
{
	struct records caps = {};

	kernel_dump(OCM_CMD_CAP_GET, &caps);
	for_each_record(cap, &caps) {
		if (!cap_is_for_account(cap) || cap_file_find(file, cap))
			continue;
		cap->has[OCM_A_LIMIT] = false;
		cap_name_account(cap);
		if (!cap_set(cap))
			warnx("removed the cap of %s %s, which is not in %s", text_of(cap, FIELD_KIND),
			      text_of(cap, FIELD_TARGET), file->path);
	}
	records_free(&caps);
}

void cap_file_apply(const struct cap_file *file)
{
	/* While the directory service is away, a cap in force may be that of an unknown name. */
	if (file->text && !cap_file_warn_of_unknown(file))
		remove_unlisted(file);
	for (size_t i = 0; i < file->count; i++) {
		const struct cap_line *line = &file->lines[i];
		const char *refusal = cap_is_for_account(&line->cap) ? cap_set(&line->cap) : NULL;

		if (refusal)
			warnx("%s:%u: cannot set this cap: %s", file->path, line->number, refusal);
	}
}

/* Not the file, which is replaced, nor its directory, which any user could lock. */
void cap_file_lock(void)
{
	int fd = open(LOCK_PATH, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0 || flock(fd, LOCK_EX))
		die("cannot change the cap: %s", errno == EACCES ? kernel_error(EPERM) : LOCK_PATH " cannot be locked");
}

static char *append_line(const char *text, const struct record *cap, const char *size)
{
	const char *newline = strstr(text, "\r\n") ? "\r\n" : "\n";
	bool ended = !*text || strchr("\r\n", text[strlen(text) - 1]);

	return xasprintf("%s%s%s %s %s%s", text, ended ? "" : newline, text_of(cap, FIELD_KIND),
			 text_of(cap, FIELD_TARGET), size, newline);
}

int cap_file_update(const struct cap_file *file, const struct record *cap, const char *size)
{
	const struct cap_line *line = cap_file_find(file, cap);
	struct stat before = { .st_mode = 0644 };
	char *text, *path;
	int error;

	if (!line && !cap->has[OCM_A_LIMIT])
		return 0;
	if (!line)
		text = append_line(file->text ?: HEADING, cap, size);
	else if (cap->has[OCM_A_LIMIT] || line->has_comment)
		text = xasprintf("%.*s%s%s", (int)(line->size - file->text), file->text, size,
				 line->size_end);
	else
		text = xasprintf("%.*s%s", (int)(line->start - file->text), file->text, line->next);

	mkdir(CAP_FILE_DIRECTORY, 0755);
	/* A link to the file, as configuration management makes, stays a link. */
	path = realpath(file->path, NULL) ?: xstrdup(file->path);
	stat(path, &before);
	error = write_whole_file(path, text, before.st_mode & 0777, true);
	free(path);
	free(text);
	return error;
}
