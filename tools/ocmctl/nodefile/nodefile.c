// SPDX-License-Identifier: GPL-2.0-only
/*
 * The node file parser. It looks nothing up and reads no file.
 *
 * The text is first made plain: ASCII blanks, "\n" line ends, no comments. A
 * line is then some words followed by any key=value options, the words being
 *
 *	HOSTS [COUNT]			most files
 *	HOSTS HOSTS...			LSF
 *	HOSTS COUNT HOSTS COUNT...	LSF
 *	HOSTS COUNT QUEUE [BINDING]	Grid Engine
 *	RANK HOST [ADDRESS [PORT [N]]]	with ranks
 *
 * HOSTS is a comma-separated list of [^][USER@]PATTERN[:COUNT|*COUNT], and a
 * PATTERN is an address, or a name that may hold [1,3-5] ranges. Whatever does
 * not fit is an error, since skipping it could drop a node. Unknown options
 * and #include only get a warning, since other programs may share the file.
 */
#include <iconv.h>
#include <search.h>
#include <stdarg.h>
#include <string.h>
#include <strings.h>

#include <linux/oncilla_netlink.h>

#include "../lib/util.h"
#include "nodefile.h"

#define MAX_DIGITS	18	/* any such number fits in 64 bits */
#define MAX_HOST	253	/* as in the DNS */
#define LETTERS		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_CHARS	LETTERS DIGITS "-_."

struct host {
	struct node node;
	uint64_t order;		/* the rank column, or else the position */
	bool listed;
	bool excluded;
};

struct parser {
	struct nodefile *file;
	void *by_name;		/* a search tree that owns the hosts */
	struct host **listed;
	size_t count, excluded, expanded;
	unsigned int line, ranked_line, unranked_line;

	/* What the current line says of its hosts. */
	const char *address, *domain;
	uint16_t port;
	uint64_t rank;
	bool exclude;
};

static __printf(2, 3) bool fail(struct parser *p, const char *format, ...)
{
	char cause[400], line[16] = "";
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	if (p->line)
		snprintf(line, sizeof(line), ":%u", p->line);
	snprintf(p->file->error, sizeof(p->file->error), "%.300s%s: %s", p->file->source, line,
		 make_printable(cause));
	return false;
}

static __printf(2, 3) void add_warning(struct parser *p, const char *format, ...)
{
	struct nodefile_warning warning = { .line = p->line };
	struct nodefile *file = p->file;
	va_list args;

	va_start(args, format);
	vsnprintf(warning.cause, sizeof(warning.cause), format, args);
	va_end(args);
	make_printable(warning.cause);
	for (size_t i = 0; i < file->nr_warnings; i++)
		if (!strcmp(file->warnings[i].cause, warning.cause))
			return;
	if (file->nr_warnings < NODEFILE_MAX_WARNINGS)
		file->warnings[file->nr_warnings++] = warning;
	else
		file->more_warnings = true;
}

/* Checks a host's name or address, and writes the form in which repeats are equal. */
static bool canonical_host(struct parser *p, const char *text, char host[MAX_HOST + 1])
{
	size_t len = strlen(text), valid = strspn(text, NAME_CHARS);
	const char *dot;
	struct addr addr;

	if (addr_parse(&addr, text)) {
		snprintf(host, MAX_HOST + 1, "%s", addr_label(&addr).text);
		return true;
	}
	if (strchr(text, ':'))
		return fail(p, "'%.80s' is neither an IPv6 address (without a %%zone) nor HOST:COUNT",
			    text);
	if (valid < len && (text[valid] & 0x80))
		return fail(p, "'%.80s' is not a host name: it is not ASCII", text);
	if (valid < len)
		return fail(p, "'%.80s' is not a host name: it holds '%c'", text, text[valid]);
	if (!len || *text == '-' || *text == '.' || strstr(text, ".."))
		return fail(p, "'%.80s' is not a host name", text);
	len -= text[len - 1] == '.';
	if (len > MAX_HOST)
		return fail(p, "'%.40s...' is longer than %d characters", text, MAX_HOST);
	for (size_t i = 0; i < len; i++)
		host[i] = text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i];
	host[len] = '\0';
	dot = strrchr(host, '.');
	if (is_number(dot ? dot + 1 : host))
		return fail(p, "'%.80s' is neither a host name nor an IPv4 address", text);
	return true;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct host *)a)->node.name, ((const struct host *)b)->node.name);
}

static struct host *host_for(struct parser *p, char *name)
{
	struct host key = { .node.name = name }, *host, **found;

	found = tfind(&key, &p->by_name, compare_names);
	if (found)
		return *found;
	host = xcalloc(1, sizeof(*host));
	host->node.name = xstrdup(name);
	must(tsearch(host, &p->by_name, compare_names));
	return host;
}

static bool add_host(struct parser *p, const char *text)
{
	char name[MAX_HOST + 1];
	struct host *host;
	struct node *node;

	if (!canonical_host(p, text, name))
		return false;
	host = host_for(p, name);
	node = &host->node;
	if (p->exclude) {
		p->excluded += !host->excluded;
		host->excluded = true;
		return p->excluded <= OCM_MAX_NODES ||
		       fail(p, "more than %d nodes are excluded", OCM_MAX_NODES);
	}
	if (!host->listed) {
		if (p->count == OCM_MAX_NODES)
			return fail(p, "more than %d nodes", OCM_MAX_NODES);
		host->listed = true;
		host->order = p->ranked_line ? p->rank : p->count;
		node->line = p->line;
		p->listed = grow(p->listed, p->count, sizeof(void *));
		p->listed[p->count++] = host;
	} else if (p->ranked_line && p->rank < host->order) {
		host->order = p->rank;
	}

	/* A repeat may add what the first mention left out. */
	if (p->domain && node->domain && strcasecmp(p->domain, node->domain) != 0)
		return fail(p, "%.80s is already in domain '%.80s'", name, node->domain);
	if (p->domain && !node->domain)
		node->domain = xstrdup(p->domain);
	if ((p->address && node->address && strcmp(p->address, node->address) != 0) ||
	    (p->port && node->port && p->port != node->port))
		add_warning(p, "%.80s already has another address or port, so this one is ignored", name);
	if (p->address && !node->address)
		node->address = xstrdup(p->address);
	node->port = node->port ?: p->port;
	return true;
}

struct range {
	uint64_t first, last;
	int width;
};

/* Reads "N" or "N-M", and stops at the ',' or ']' that must follow. */
static bool read_range(const char **text, struct range *range)
{
	size_t len = strspn(*text, DIGITS);
	char *end;

	range->width = len;
	range->first = strtoull(*text, &end, 10);
	range->last = range->first;
	if (!len || len > MAX_DIGITS)
		return false;
	if (*end == '-') {
		len = strspn(end + 1, DIGITS);
		range->last = strtoull(end + 1, &end, 10);
	}
	*text = end;
	return len && len <= MAX_DIGITS && (*end == ',' || *end == ']');
}

/* Checks the brackets of @pattern and the limits, without expanding it. */
static bool measure_pattern(struct parser *p, const char *pattern, size_t *names)
{
	size_t len = strcspn(pattern, "[");
	struct range range;

	*names = 1;
	for (const char *at = strchr(pattern, '['); at; at = strchr(at, '[')) {
		uint64_t choices = 0;
		int widest = 0, width;

		while (*at++ != ']') {
			if (!read_range(&at, &range))
				return fail(p, "'%.80s' has a bad range; write it like [1,3-5]",
					    pattern);
			if (range.last < range.first)
				return fail(p, "'%.80s' has a range that runs backwards", pattern);
			choices += range.last - range.first + 1;
			if (choices > OCM_MAX_NODES || choices * *names > OCM_MAX_NODES)
				return fail(p, "'%.80s' names more than %d nodes", pattern,
					    OCM_MAX_NODES);
			width = snprintf(NULL, 0, "%0*ju", range.width, (uintmax_t)range.last);
			widest = width > widest ? width : widest;
		}
		*names *= choices;
		len += widest + strcspn(at, "[");
	}
	if (len > MAX_HOST + 1)
		return fail(p, "'%.40s...' is longer than %d characters", pattern, MAX_HOST);
	p->expanded += strchr(pattern, '[') ? *names : 0;
	return p->expanded <= NODEFILE_MAX_EXPANDED ||
	       fail(p, "the ranges yield more than %d names, repeats included",
		    NODEFILE_MAX_EXPANDED);
}

/* Adds what @rest yields after the @len bytes in @name. MAX_HOST bounds the depth. */
static bool expand(struct parser *p, char *name, size_t len, const char *rest) // NOLINT(misc-no-recursion)
{
	size_t fixed = strcspn(rest, "[");
	const char *after;
	struct range range;

	memcpy(name + len, rest, fixed);
	len += fixed;
	name[len] = '\0';
	rest += fixed;
	if (!*rest)
		return add_host(p, name);

	after = strchr(rest, ']') + 1;
	while (*rest++ != ']' && read_range(&rest, &range)) {
		for (uintmax_t n = range.first; n <= range.last; n++) {
			int digits = sprintf(name + len, "%0*ju", range.width, n);

			if (!expand(p, name, len + digits, after))
				return false;
		}
	}
	return true;
}

/* Strips what surrounds the pattern in one item of a host list. */
static char *bare_pattern(char *item)
{
	char *mark = strchr(item, '@');
	struct addr addr;

	if (mark && mark > item && item + strspn(item, NAME_CHARS) == mark)
		item = mark + 1;
	mark = strrchr(item, '*');
	if (mark && is_number(mark + 1))
		*mark = '\0';
	if (addr_parse(&addr, item))
		return item;
	mark = strrchr(item, ':');
	if (mark && mark > item && is_number(mark + 1) &&
	    (mark == strchr(item, ':') || mark[-1] == ']'))
		*mark = '\0';
	mark = strchr(item, ']');
	if (*item == '[' && mark && !mark[1] && strchr(item, ':')) {
		*mark = '\0';
		item++;
	}
	return item;
}

static bool add_hosts(struct parser *p, char *list, bool only_one)
{
	char name[MAX_HOST + 2];
	size_t total = 0, names;

	while (*list) {
		char *item = list;

		for (bool inside = false; *list && (inside || *list != ','); list++)
			inside = *list == '[' || (inside && *list != ']');
		if (*list)
			*list++ = '\0';
		if (!*item)
			continue;
		p->exclude = *item == '^';
		item = bare_pattern(item + p->exclude);
		if (!measure_pattern(p, item, &names))
			return false;
		total += names;
		if (only_one && (total > 1 || p->exclude))
			return fail(p, "a rank or an address belongs to exactly one host");
		if (!expand(p, name, 0, item))
			return false;
	}
	return total || !only_one || fail(p, "the host is missing");
}

static bool read_port(struct parser *p, const char *text)
{
	unsigned long port = strtoul(text, NULL, 10);

	if (!is_number(text) || !port || port > UINT16_MAX)
		return fail(p, "'%.80s' is not a port from 1 to %d", text, UINT16_MAX);
	p->port = port;
	return true;
}

static bool read_address(struct parser *p, const char *text, char address[MAX_HOST + 1])
{
	p->address = address;
	return canonical_host(p, text, address);
}

/* Whether a launcher or scheduler uses @key for something that does not concern us. */
static bool is_foreign_option(const char *key)
{
	static const char *const words[] = {
		"binding", "boards", "cores", "count", "cpu", "gpus", "max", "mics", "ncpus", "np",
		"slots", "sockets", "user", "username",
	};
	size_t len = strcspn(key, "-_");

	/* The first word is enough, as in max_slots or cores-per-socket. */
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (len == strlen(words[i]) && !strncasecmp(key, words[i], len))
			return true;
	/* Open MPI's port for ssh. */
	return !strcasecmp(key, "port");
}

static bool read_option(struct parser *p, char *key, char address[MAX_HOST + 1])
{
	char *value = strchr(key, '=');

	if (!value)
		return fail(p, "'%.80s' follows the options; give each host its own line", key);
	if (!strspn(key, LETTERS) || key + strspn(key, NAME_CHARS) != value || !value[1])
		return fail(p, "'%.80s' is not KEY=VALUE", key);
	*value++ = '\0';

	if (!strcasecmp(key, "rdma_port"))
		return read_port(p, value);
	if (!strcasecmp(key, "addr") || !strcasecmp(key, "address"))
		return read_address(p, value, address);
	if (!strcasecmp(key, "domain")) {
		if (strlen(value) > OCM_MAX_NAME || value[strspn(value, NAME_CHARS ":/")])
			return fail(p, "domain '%.80s' is not up to %d letters, digits and -_.:/",
				    value, OCM_MAX_NAME);
		for (char *c = value; *c; c++)
			*c += *c >= 'A' && *c <= 'Z' ? 'a' - 'A' : 0;
		p->domain = value;
	} else if (!strcasecmp(key, "ifhn")) {
		add_warning(p, "ifhn= is ignored; if RDMA is to use that address, give it as addr= too");
	} else if (!is_foreign_option(key)) {
		add_warning(p, "%.80s= is ignored; the options are addr=, rdma_port= and domain=", key);
	}
	/* Otherwise "slots=4,beta" would silently drop the host beta. */
	if (strcasestr(key, "slots") && strchr(value, ','))
		return fail(p, "'%.80s' is not a number of slots", value);
	return true;
}

static char *next_word(char **rest)
{
	return strtok_r(NULL, " ", rest);
}

static bool parse_ranked(struct parser *p, char *rank, char *rest, char address[MAX_HOST + 1])
{
	char *host = next_word(&rest), *word;

	if (!host || strlen(rank) > MAX_DIGITS)
		return fail(p, "'%.80s' is neither a host name nor a rank followed by one", rank);
	p->rank = strtoull(rank, NULL, 10);
	word = next_word(&rest);
	if (word && !read_address(p, word, address))
		return false;
	word = next_word(&rest);
	if (word && !read_port(p, word))
		return false;
	word = next_word(&rest);
	if (word && is_number(word))
		word = next_word(&rest);
	if (word)
		return fail(p, "unexpected '%.80s' after RANK HOST ADDRESS PORT", word);
	return add_hosts(p, host, true);
}

static bool is_binding(const char *word)
{
	return !strcasecmp(word, "UNDEFINED") || !strcasecmp(word, "<NULL>") ||
	       (!word[strspn(word, DIGITS ",:-")] && !is_number(word));
}

static bool looks_like_address(const char *hosts)
{
	return !hosts[strspn(hosts, DIGITS ".[],-^:*")] || strchr(hosts, ':') != strrchr(hosts, ':');
}

/* A name beside an address is more likely one host, as in /etc/hosts, than two. */
static bool parse_list(struct parser *p, char *first, char *next, char *rest)
{
	bool addresses = looks_like_address(first);

	if (p->address)
		return fail(p, "a rank or an address belongs to exactly one host");
	if (!add_hosts(p, first, false))
		return false;
	for (; next; next = next_word(&rest)) {
		if (is_number(next))
			return fail(p, "unexpected '%.80s'; give each host of a line a count, or none", next);
		if (looks_like_address(next) != addresses)
			return fail(p, "'%.80s' after '%.80s' is not a count; separate hosts with commas or lines, and write an address as addr=ADDRESS",
				    next, first);
		if (!add_hosts(p, next, false))
			return false;
	}
	return true;
}

static bool parse_unranked(struct parser *p, char *hosts, char *rest)
{
	char *count = next_word(&rest), *word;
	bool first = true;

	if (count && !is_number(count))
		return parse_list(p, hosts, count, rest);
	for (;;) {
		if (count && !is_number(count))
			return fail(p, "'%.80s' after '%.80s' is not a count; give each host of a line one, or none",
				    count, hosts);
		if (!add_hosts(p, hosts, p->address))
			return false;
		hosts = next_word(&rest);
		if (!hosts)
			return true;
		count = next_word(&rest);
		if (first && strchr(hosts, '@') && (!count || is_binding(count))) {
			word = next_word(&rest);
			return !word || fail(p, "unexpected '%.80s' after the queue", word);
		}
		if (!count || p->address)
			return fail(p, "unexpected '%.80s' after the count", hosts);
		first = false;
	}
}

/* Leaves single blanks between words, and none around '=' and ','. */
static void squeeze(char *line)
{
	char *out = line;

	for (const char *in = line; *in; in++)
		if (*in != ' ' || (out > line && !strchr("=,", out[-1]) && !strchr(" =,", in[1])))
			*out++ = *in;
	*out = '\0';
}

static bool parse_line(struct parser *p, char *line)
{
	char address[MAX_HOST + 1], *options, *word, *rest;
	bool ranked, ok = true;

	squeeze(line);
	if (!line[strspn(line, ",")])
		return true;
	options = strchr(line, '=');
	if (options) {
		options = memrchr(line, ' ', options - line);
		if (!options)
			return fail(p, "'%.80s' does not start with a host", line);
		*options++ = '\0';
	}
	while (ok && options && (word = next_word(&options)))
		ok = read_option(p, word, address);

	word = strtok_r(line, " ", &rest);
	ranked = is_number(word);
	if (ranked)
		p->ranked_line = p->line;
	else if (*word != '^' || strchr(word, ',') || *rest)
		p->unranked_line = p->line;
	if (ok && p->ranked_line && p->unranked_line && (!ranked || *rest))
		ok = fail(p, "line %u has a rank and line %u has none", p->ranked_line,
			  p->unranked_line);
	if (ok)
		ok = ranked ? parse_ranked(p, word, rest, address) : parse_unranked(p, word, rest);
	p->address = NULL;
	p->domain = NULL;
	p->port = 0;
	return ok;
}

/* Returns a terminated copy of @text, in UTF-8 if it was in UTF-16, or NULL. */
static char *decode(const char *text, size_t *len)
{
	size_t left = *len, room = 2 * *len;
	char *plain = xcalloc(room + 1, 1), *out = plain, *in = (char *)text;
	iconv_t utf16;

	if (left < 2 || (memcmp(text, "\xff\xfe", 2) != 0 && memcmp(text, "\xfe\xff", 2) != 0))
		return memcpy(plain, text, left);
	utf16 = iconv_open("UTF-8", "UTF-16");
	if (utf16 != (iconv_t)-1) {
		iconv(utf16, &in, &left, &out, &room);
		iconv_close(utf16);
	}
	*len = out - plain;
	if (!left)
		return plain;
	free(plain);
	return NULL;
}

/* How many bytes at @at are one blank, such as those that editors and web pages leave. */
static size_t blank_length(const char *at)
{
	static const char *const blanks[] = {
		"\t", "\v", "\f", "\x1a", "\xc2\xa0", "\xef\xbb\xbf", "\xe2\x80\x8b",
	};

	for (size_t i = 0; (*at < ' ' || *at > '~') && i < ARRAY_SIZE(blanks); i++)
		if (!strncmp(at, blanks[i], strlen(blanks[i])))
			return strlen(blanks[i]);
	return 0;
}

/* To pdsh, this comment stands for the hosts of another file. */
static void check_include(struct parser *p, const char *comment)
{
	static const char word[] = "#include";

	if (!strncmp(comment, word, strlen(word)) && strspn(comment + strlen(word), " \t"))
		add_warning(p, "#include is taken as a comment, so its hosts are left out; list them here");
}

/* Normalises each line in place (blanks and comments), and parses it. */
static bool parse_text(struct parser *p, char *text, size_t len)
{
	unsigned int comment_line = 0;
	char *in = text;

	for (p->line = 1; in < text + len; p->line++) {
		char *line = in, *out = in, *end = in + strcspn(in, "\r\n");

		if (!*end && end < text + len)
			return fail(p, "a zero byte: this is not a text file");
		while (in < end) {
			if (comment_line && !strncmp(in, "*/", 2)) {
				comment_line = 0;
				in += 2;
			} else if (comment_line) {
				in++;
			} else if (*in == '#' || !strncmp(in, "//", 2)) {
				check_include(p, in);
				break;
			} else if (!strncmp(in, "/*", 2)) {
				comment_line = p->line;
				in += 2;
				*out++ = ' ';
			} else if (blank_length(in)) {
				in += blank_length(in);
				*out++ = ' ';
			} else {
				*out++ = *in++;
			}
		}
		in = end + (strncmp(end, "\r\n", 2) ? 1 : 2);
		*out = '\0';
		if (!parse_line(p, line))
			return false;
	}
	p->line = comment_line;
	return !comment_line || fail(p, "this /* comment never ends");
}

static int compare_order(const void *a, const void *b)
{
	const struct host *x = *(struct host *const *)a, *y = *(struct host *const *)b;

	if (x->order != y->order)
		return x->order < y->order ? -1 : 1;
	return x->node.line < y->node.line ? -1 : x->node.line > y->node.line;
}

static bool collect(struct parser *p)
{
	struct nodefile *file = p->file;

	if (!p->count)
		return fail(p, "no nodes are listed");
	qsort(p->listed, p->count, sizeof(void *), compare_order);
	for (size_t i = 1; i < p->count; i++) {
		if (p->listed[i]->order != p->listed[i - 1]->order)
			continue;
		p->line = p->listed[i]->node.line;
		return fail(p, "rank %ju already belongs to %.80s", (uintmax_t)p->listed[i]->order,
			    p->listed[i - 1]->node.name);
	}
	file->nodes = xcalloc(p->count, sizeof(*file->nodes));
	for (size_t i = 0; i < p->count; i++) {
		if (p->listed[i]->excluded)
			continue;
		file->nodes[file->count++] = p->listed[i]->node;
		p->listed[i]->node = (struct node){};
	}
	return file->count || fail(p, "every node is excluded");
}

void node_free(struct node *node)
{
	free(node->name);
	free(node->address);
	free(node->domain);
}

static void host_free(void *host)
{
	node_free(&((struct host *)host)->node);
	free(host);
}

bool nodefile_parse(struct nodefile *file, const char *source, const char *text, size_t len)
{
	struct parser p = { .file = file };
	char *plain;
	bool ok;

	*file = (struct nodefile){ .source = xstrdup(source) };
	if (len > NODEFILE_MAX_BYTES)
		return fail(&p, "larger than %d MiB", NODEFILE_MAX_BYTES >> 20);
	plain = decode(text, &len);
	if (!plain)
		return fail(&p, "starts as UTF-16 but is not; save it as UTF-8");
	ok = parse_text(&p, plain, len) && collect(&p);
	tdestroy(p.by_name, host_free);
	free(p.listed);
	free(plain);
	return ok;
}

void nodefile_print(const struct nodefile *file, FILE *out)
{
	for (size_t rank = 0; rank < file->count; rank++) {
		const struct node *node = &file->nodes[rank];

		fprintf(out, "%zu %s", rank, node->name);
		if (node->address)
			fprintf(out, " %s", node->address);
		if (node->port)
			fprintf(out, node->address ? " %u" : " rdma_port=%u", node->port);
		if (node->domain)
			fprintf(out, " domain=%s", node->domain);
		fputc('\n', out);
	}
}

void nodefile_free(struct nodefile *file)
{
	for (size_t rank = 0; rank < file->count; rank++)
		node_free(&file->nodes[rank]);
	free(file->nodes);
	free(file->source);
	*file = (struct nodefile){};
}
