// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl: finds the command, and parses the options that commands share. */
#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#include <linux/oncilla_netlink.h>

#include "command.h"
#include "lib/table.h"

#define MAX_OPTIONS	32

static const struct command *const commands[] = {
	&keygen_command,
	&nodefile_command,
	&up_command,
	&launch_command,
	&wait_command,
	&down_command,
	&lend_command,
	&drain_command,
	&cap_command,
	&upgrade_command,
	&status_command,
	&nodes_command,
	&regions_command,
	&borrowers_command,
	&monitor_command,
	&doctor_command,
	&selftest_command,
	&run_command,
	&swapon_command,
	&swapoff_command,
	&put_command,
	&get_command,
	&ls_command,
	&rm_command,
	&expire_command,
	&ps_command,
	&jobs_command,
	&release_command,
	&queues_command,
	&top_command,
	&metrics_command,
	&memlog_command,
	&memplot_command,
};

static const struct command *current;
static char *command_line;
static size_t command_line_size;

void usage_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vwarnx(format, args);
	va_end(args);
	fprintf(stderr, "Try 'ocmctl %s%s--help'.\n", current ? current->name : "",
		current ? " " : "");
	exit(EXIT_USAGE);
}

static void print_overview(void)
{
	puts("Usage: ocmctl [COMMAND] [OPTION...]\n"
	     "Pool the memory of several machines. With no command, show this node's status.\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-10s %s\n", commands[i]->name, commands[i]->summary);
	puts("\nSee 'ocmctl COMMAND --help' and ocmctl(8).\n\n"
	     "Example:\n  ocmctl keygen && ocmctl launch hosts.txt --send-key --lend 25%");
}

static void print_help(const struct command *command)
{
	printf("Usage: ocmctl %s %s\n%s.\n\n%s", command->name, command->arguments,
	       command->summary, command->help);
	if (command->table)
		table_print_help(command->table);
	printf("\nExample:\n  %s\n", command->example);
}

static size_t add_options(struct option *all, size_t count, const struct option *options)
{
	while (options && options->name && count < MAX_OPTIONS)
		all[count++] = *options++;
	return count;
}

int next_option(int argc, char **argv, const struct option *options)
{
	struct option all[MAX_OPTIONS + 1] = { { "help", no_argument, NULL, 'h' } };
	const char *own = current->letters ?: "";
	char letters[2 * MAX_OPTIONS];

	snprintf(letters, sizeof(letters), "%s:h%s%s", current->wraps ? "+" : "", own,
		 current->table ? TABLE_LETTERS : "");
	add_options(all, add_options(all, 1, options), current->table ? table_options : NULL);
	for (;;) {
		int option = getopt_long(argc, argv, letters, all, NULL);

		if (option == -1 || option >= OPT_OWN)
			return option;
		if (option == 'h')
			print_usage();
		if (option == ':')
			usage_error("%s needs a value", argv[optind - 1]);
		if (option == '?' && optopt && strncmp(argv[optind - 1], "--", 2) != 0)
			usage_error("unknown option '-%c'", optopt);
		if (option == '?')
			usage_error("unknown option '%s'", argv[optind - 1]);
		if (strchr(own, option))
			return option;
		table_set_option(current->table, option, optarg);
	}
}

void expect_no_arguments(int argc, char **argv)
{
	if (optind < argc)
		usage_error("unexpected argument '%s'", argv[optind]);
}

void print_usage(void)
{
	print_help(current);
	exit(EXIT_SUCCESS);
}

const char *optional_argument_of(int argc, char **argv)
{
	const char *argument = optind < argc ? argv[optind++] : NULL;

	expect_no_arguments(argc, argv);
	return argument;
}

void rename_process(const char *name)
{
	/* This points into argv, and messages begin with it. */
	program_invocation_short_name = xstrdup(program_invocation_short_name);
	memset(command_line, 0, command_line_size);
	snprintf(command_line, command_line_size, "%s", name);
	prctl(PR_SET_NAME, name);
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i]->name, name))
			return commands[i];
	usage_error("unknown command '%s'", name);
}

static int dispatch(int argc, char **argv)
{
	const char *first = argc > 1 ? argv[1] : "-";

	if (!strcmp(first, "help") || !strcmp(first, "--help") || !strcmp(first, "-h")) {
		if (argc > 2)
			print_help(find_command(argv[2]));
		else
			print_overview();
		return EXIT_SUCCESS;
	}
	if (!strcmp(first, "--version")) {
		printf("ocmctl " OCM_RELEASE ", for version %d of the %s netlink family\n",
		       OCM_GENL_VERSION, OCM_GENL_NAME);
		return EXIT_SUCCESS;
	}
	if (first[0] == '-') {
		current = &status_command;
		return current->run(argc, argv);
	}
	current = find_command(first);
	return current->run(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
	int status;

	command_line = argv[0];
	for (int i = 0; i < argc && argv[i] == command_line + command_line_size; i++)
		command_line_size += strlen(argv[i]) + 1;
	setlocale(LC_CTYPE, "");
	/* Keeps results and warnings in order when both go to one pipe. */
	setvbuf(stdout, NULL, _IOLBF, 0);
	/* A message is one write, so that a program's or another rank's cannot split it. */
	setvbuf(stderr, NULL, _IOLBF, 0);
	status = dispatch(argc, argv);
	if (fflush(stdout) || ferror(stdout))
		die("cannot write the output");
	return status;
}
