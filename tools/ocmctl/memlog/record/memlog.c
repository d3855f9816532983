// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl memlog: the command line. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <wordexp.h>

#include "../../command.h"
#include "../../lib/units.h"
#include "program.h"

#define DEFAULT_INTERVAL_MS	10000

static uint32_t take_rank(const char *list, const char **at)
{
	unsigned long rank;
	char *end;

	*at += strspn(*at, " ");
	rank = strtoul(*at, &end, 10);
	if (!isdigit((unsigned char)**at) || rank > LOG_MAX_RANK)
		usage_error("--ranks: '%s' is not a list such as 0,8-15 or 0-1023:32, of ranks up to %u",
			    list, LOG_MAX_RANK);
	*at = end + strspn(end, " ");
	return rank;
}

/* Reads all of @list, so that every rank finds a mistake in it. */
static bool is_listed(const char *list, uint32_t rank)
{
	const char *at = list;
	bool listed = false;

	do {
		uint32_t first = take_rank(list, &at), last = first, step = 1;

		if (*at == '-') {
			at++;
			last = strchr(",:", *at) ? LOG_MAX_RANK : take_rank(list, &at);
			if (*at == ':') {
				at++;
				step = take_rank(list, &at);
			}
		}
		if (last < first || !step || (*at && *at != ','))
			usage_error("--ranks: '%s' is not a list such as 0,8-15 or 0-1023:32", list);
		listed |= rank >= first && rank <= last && !((rank - first) % step);
	} while (*at++);
	return listed;
}

/* The words as one would type them. */
static char *join_words(char *const *argv)
{
	char *text;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	for (char *const *word = argv; *word; word++) {
		bool quoted = !**word || strpbrk(*word, " \t\n!\"#$&'()*;<>?[\\]`{|}~");

		fprintf(out, "%s%s", word == argv ? "" : " ", quoted ? "'" : "");
		for (const char *c = *word; *c; c++)
			if (*c == '\'')
				fputs("'\\''", out);
			else
				putc(*c, out);
		fputs(quoted ? "'" : "", out);
	}
	return must(fclose(out) ? NULL : text);
}

/* Plain words are run without a shell, which would receive the signals meant for the program. */
static struct program parse_script(char *script)
{
	static char *shell[] = { "/bin/sh", "-c", NULL, NULL };
	static wordexp_t words;

	if (!script[strspn(script, " \t\n")])
		usage_error("-a: the command is empty");
	if (!strchr(script, '#') && !wordexp(script, &words, WRDE_NOCMD) && words.we_wordc &&
	    !strchr(words.we_wordv[0], '='))
		return (struct program){ words.we_wordv, script };
	shell[2] = script;
	return (struct program){ .argv = shell };
}

static int run_memlog(int argc, char **argv)
{
	static const struct option options[] = {
		{ "application", required_argument, NULL, 'a' },
		{ "delay", required_argument, NULL, 'd' },
		{ "ranks", required_argument, NULL, 'r' },
		{ "usage", no_argument, NULL, 'u' },
		{ "workdir", required_argument, NULL, 'w' },
		{}
	};
	struct log_request request = { .interval_ms = DEFAULT_INTERVAL_MS };
	const char *directory = NULL, *ranks = "0-";
	struct program program;
	char *script = NULL;
	bool known;
	int option;

	while ((option = next_option(argc, argv, options)) != -1) {
		char *value = optarg ?: "";

		if (option == 'a')
			script = value;
		else if (option == 'd')
			request.interval_ms = parse_seconds("-d", value, 1, MS_PER_DAY);
		else if (option == 'r')
			ranks = value;
		else if (option == 'w')
			directory = value;
		else
			print_usage();
	}
	if (script && optind < argc)
		usage_error("unexpected argument '%s': put the whole command in quotes after -a",
			    argv[optind]);
	if (!script && optind == argc)
		usage_error("no program to run: name one after --, or with -a");
	program = script ? parse_script(script) : (struct program){ .argv = argv + optind };
	request.command = script ? xstrdup(script) : join_words(program.argv);
	request.directory = log_directory(directory);

	known = identity_find(&request.identity);
	if (!is_listed(ranks, request.identity.rank) || !known)
		program_run(&program);
	program_run_logged(&program, &request);
}

const struct command memlog_command = {
	.name = "memlog",
	.summary = "Run a program and log its memory over time",
	.arguments = "[OPTION...] -- PROGRAM [ARGUMENT...]",
	.help = "Each rank writes DIR/task<rank>.log, for 'ocmctl memplot'. The figures cover the\n"
		"program and its children. Streams, signals and the exit status pass through.\n"
		"The logs of an earlier run move to DIR/earlier-N. The module is not needed.\n\n"
		"  -a, --application 'PROGRAM ARGUMENT...'\n"
		"                       the command as one word, in the shell's syntax\n"
		"  -d, --delay SECONDS  between samples; default 10, and fractions are allowed\n"
		"  -r, --ranks LIST     log only these, such as 0,8-15 or 0-1023:32\n"
		DIRECTORY_HELP
		"  -u, --usage          print this text\n",
	.example = "mpiexec -n 32 ocmctl memlog -d 0.5 -- ./solver input.dat",
	.letters = "a:d:r:uw:",
	.wraps = true,
	.run = run_memlog,
};
