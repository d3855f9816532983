/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_COMMAND_H
#define OCMCTL_COMMAND_H

#include <getopt.h>
#include <stdbool.h>

#include "util.h"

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
	/* It runs another program, so its options end at the first other word. */
	bool wraps;
	int (*run)(int argc, char **argv);
};

/* Values of the long options that several commands share. */
enum {
	OPT_OWN = 0x100,	/* a command's own start here */
	OPT_NAMING = 0x200,
	OPT_SETTINGS = 0x300,
};

/*
 * As getopt_long(), but deals with --help, mistakes and the options of the
 * command's table. @options may be NULL.
 */
int next_option(int argc, char **argv, const struct option *options);
/* The one argument left after the options, or NULL. */
const char *optional_argument_of(int argc, char **argv);
void expect_no_arguments(int argc, char **argv);

void usage_error(const char *format, ...) __printf(1, 2) __attribute__((noreturn));

extern const struct command borrowers_command, cap_command, doctor_command, down_command,
	drain_command, keygen_command, launch_command, lend_command, monitor_command,
	nodefile_command, nodes_command, regions_command, status_command, up_command,
	wait_command;
/* SCAFFOLD */
extern const struct command run_command __attribute__((weak));
extern const struct command swapon_command __attribute__((weak));
extern const struct command swapoff_command __attribute__((weak));
extern const struct command put_command __attribute__((weak));
extern const struct command get_command __attribute__((weak));
extern const struct command ls_command __attribute__((weak));
extern const struct command rm_command __attribute__((weak));
extern const struct command ps_command __attribute__((weak));
extern const struct command jobs_command __attribute__((weak));
extern const struct command release_command __attribute__((weak));
extern const struct command queues_command __attribute__((weak));
extern const struct command top_command __attribute__((weak));
extern const struct command metrics_command __attribute__((weak));
extern const struct command memlog_command __attribute__((weak));
extern const struct command memplot_command __attribute__((weak));

#endif
