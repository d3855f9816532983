// SPDX-License-Identifier: GPL-2.0-only
/* Changing what this node offers. */
#include <stdio.h>

#include "../lib/kernel.h"
#include "../lib/units.h"
#include "lend.h"
#include "targets.h"

static const struct table lend_table = RESULT_TABLE("lend");

void set_offer(uint64_t bytes)
{
	struct nl_msg *request = request_new(OCM_CMD_SET, 0);

	nla_put_u64(request, OCM_A_LEND, bytes);
	request_run(request, "change what this node lends");
}

void report_offer(const struct record *status)
{
	uint64_t lend = number_of(status, OCM_A_LEND), lent = number_of(status, OCM_A_LENT);

	if (lent > lend)
		printf("%s is lent, so borrowers will move %s to other nodes, as they find room; see 'ocmctl borrowers'.\n",
		       size_label(lent).text, size_label(lent - lend).text);
	if (lend > total_memory())
		warnx("this machine has only %s, and lends no more than it can spare",
		      size_label(total_memory()).text);
}

static void lend_here(uint64_t bytes)
{
	struct record status = {};

	targets_refuse_table_options();
	set_offer(bytes);
	kernel_status_up(&status);
	printf("%s now offers %s.\n", text_of(&status, OCM_A_NAME),
	       size_label(number_of(&status, OCM_A_LEND)).text);
	report_offer(&status);
	record_free(&status);
}

static int run_lend(int argc, char **argv)
{
	static const struct option options[] = { TARGET_OPTIONS, {} };
	struct targets targets = {};
	const char *offer;
	size_t failed = 0;
	uint64_t bytes;

	targets_next_option(&targets, argc, argv, options);
	if (optind == argc)
		usage_error("lend needs a size or a percentage");
	offer = argv[optind++];
	targets_expect_no_arguments(argc, argv);
	bytes = parse_offer("lend", offer);
	/* As typed, since "25%" refers to each node's own memory. */
	if (targets_load(&targets))
		failed = targets_report(&targets, WORDS("lend", offer), &lend_table, "set");
	else
		lend_here(bytes);
	targets_free(&targets);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command lend_command = {
	.name = "lend",
	.summary = "Change how much memory a node offers",
	.arguments = "SIZE|N% [--nodes LIST | --all] [OPTION...]",
	.help = "N% is a share of the node's own memory. If more is lent than the new offer,\n"
		"borrowers move the excess to other nodes in the background.\n\n"
		TARGET_HELP("120"),
	.example = "ocmctl lend 1.5G",
	.table = &lend_table,
	.run = run_lend,
};
