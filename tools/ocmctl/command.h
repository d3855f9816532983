/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_COMMAND_H
#define OCMCTL_COMMAND_H

#include <getopt.h>
#include <stdbool.h>

#include "lib/util.h"

#define EXIT_USAGE	2

struct command {
	const char *name;
	const char *summary;
	const char *arguments;
	const char *help;
	const char *example;
	/* The columns of its table, if it prints one; see table.h. */
	const struct table *table;
	/* Its own short options, as for getopt(). */
	const char *letters;
	/* The command runs another program, so its options end at the first non-option. */
	bool wraps;
	int (*run)(int argc, char **argv);
};

/* Values of the long options that several commands share. */
enum {
	OPT_OWN = 0x100,	/* a command's own options start here */
	OPT_NAMING = 0x200,
	OPT_SETTINGS = 0x300,
	OPT_REMOTE = 0x400,
	OPT_TARGETS = 0x500,
};

/*
 * As getopt_long(), but deals with --help, mistakes and the options of the
 * command's table. @options may be NULL.
 */
int next_option(int argc, char **argv, const struct option *options);
/* The one argument left after the options, or NULL. */
const char *optional_argument_of(int argc, char **argv);
void expect_no_arguments(int argc, char **argv);

/*
 * Renames a child process, so that a signal sent to every "ocmctl" by name misses it.
 * This overwrites argv.
 */
void rename_process(const char *name);

/* Prints the running command's --help, and ends the program. */
void print_usage(void) __attribute__((noreturn));
void usage_error(const char *format, ...) __printf(1, 2) __attribute__((noreturn));

extern const struct command expire_command;
extern const struct command borrowers_command, cap_command, doctor_command, down_command,
	drain_command, get_command, jobs_command, keygen_command, launch_command, lend_command,
	ls_command, memlog_command, memplot_command, metrics_command, monitor_command,
	nodefile_command, nodes_command, ps_command, put_command, queues_command, regions_command,
	release_command, rm_command, run_command, selftest_command, status_command, swapoff_command,
	swapon_command, top_command, up_command, upgrade_command, wait_command;

#endif
