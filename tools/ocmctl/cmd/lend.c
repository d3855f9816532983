// SPDX-License-Identifier: GPL-2.0-only
/* Changing what this node offers. */
#include <stdio.h>

#include "../command.h"
#include "../lib/kernel.h"
#include "../lib/units.h"
#include "lend.h"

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

static int run_lend(int argc, char **argv)
{
	struct record status = {};
	const char *offer;

	next_option(argc, argv, NULL);
	offer = optional_argument_of(argc, argv);
	if (!offer)
		usage_error("lend needs a size or a percentage");
	set_offer(parse_offer("lend", offer));
	kernel_status_up(&status);
	printf("%s now offers %s.\n", text_of(&status, OCM_A_NAME),
	       size_label(number_of(&status, OCM_A_LEND)).text);
	report_offer(&status);
	record_free(&status);
	return EXIT_SUCCESS;
}

const struct command lend_command = {
	.name = "lend",
	.summary = "Change how much memory this node offers",
	.arguments = "SIZE|N%",
	.help = "N% is a share of this machine's memory. If more is lent than the new offer,\n"
		"borrowers move the excess to other nodes in the background.\n",
	.example = "ocmctl lend 1.5G",
	.run = run_lend,
};
