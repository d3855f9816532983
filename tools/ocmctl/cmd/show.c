// SPDX-License-Identifier: GPL-2.0-only
/* The commands that only list things. */
#include <stdio.h>

#include <linux/oncilla.h>

#include "../command.h"
#include "../lib/kernel.h"
#include "../lib/peers.h"
#include "../live/survey.h"
#include "show.h"

#define PROBE_MS	3000

static const struct table status_table = {
	.name = "status",
	.columns = (const int[]){
		OCM_A_STATE, OCM_A_RANK, OCM_A_NAME, OCM_A_NODES, OCM_A_LEND, OCM_A_LENT,
		OCM_A_FREE, OCM_A_BORROWED, OCM_A_REGIONS,
		OCM_A_EXCESS, OCM_A_STUCK, OCM_A_ADDR, OCM_A_PORT, OCM_A_DEVICE,
		OCM_A_DEVICE_PORT, OCM_A_MTU, OCM_A_TOS, OCM_A_COPIES, OCM_A_SUSPICION_MS,
		OCM_A_TIMEOUT_MS, OCM_A_LEASE_MS, OCM_A_KEY_GRACE_MS, OCM_A_VERSION_MIN,
		OCM_A_VERSION_MAX, OCM_A_ACK_TIMEOUT, OCM_A_CONFIRM_WRITES, OCM_A_KEY_ROOM,
		OCM_A_ENCRYPT, 0
	},
	.shown = 9,
};

/* Prints one line: @heading, then each field that @status has, after its phrase. */
static void describe(const struct record *status, const char *heading, const int *columns,
		     const char *const *phrases)
{
	printf("%-11s", heading);
	for (size_t i = 0; columns[i]; i++) {
		char *text = field_format(status, columns[i], table_format.raw);

		if (text)
			printf("%s%s", phrases[i], make_printable(text));
		free(text);
	}
	putchar('\n');
}

#define FIELDS(...)	((const int[]){ __VA_ARGS__, 0 })
#define PHRASES(...)	((const char *const[]){ __VA_ARGS__ })

static void describe_status(const struct record *status)
{
	if (!is_up(status)) {
		puts("This node is down. Run 'ocmctl up NODEFILE' as root to join a cluster.");
		return;
	}
	describe(status, "Node", FIELDS(OCM_A_NAME, OCM_A_STATE, OCM_A_RANK, OCM_A_NODES),
		 PHRASES("", ", ", ", rank ", " of "));
	describe(status, "Address", FIELDS(OCM_A_ADDR, OCM_A_PORT, OCM_A_TOS),
		 PHRASES("", " port ", ", traffic class "));
	if (status->has[OCM_A_DEVICE])
		describe(status, "Device", FIELDS(OCM_A_DEVICE, OCM_A_DEVICE_PORT, OCM_A_MTU),
			 PHRASES("", " port ", ", MTU "));
	else
		puts("Device     none, so nothing can be lent or borrowed: see 'ocmctl doctor'");
	describe(status, "Lends", FIELDS(OCM_A_LENT, OCM_A_LEND, OCM_A_FREE),
		 PHRASES("", " of ", ", free "));
	if (number_of(status, OCM_A_EXCESS))
		describe(status, "Moving", FIELDS(OCM_A_EXCESS, OCM_A_STUCK),
			 PHRASES("", ", with no room elsewhere for "));
	describe(status, "Borrows", FIELDS(OCM_A_BORROWED, OCM_A_REGIONS),
		 PHRASES("", ", regions "));
	describe(status, "Settings",
		 FIELDS(OCM_A_COPIES, OCM_A_SUSPICION_MS, OCM_A_TIMEOUT_MS, OCM_A_LEASE_MS),
		 PHRASES("copies ", ", suspicion ", ", timeout ", ", lease "));
	if (number_of(status, OCM_A_ENCRYPT))
		puts("Encrypts   all that it borrows, except named regions");
	if (number_of(status, OCM_A_KEY_GRACE_MS))
		describe(status, "Old key", FIELDS(OCM_A_KEY_GRACE_MS), PHRASES("valid for "));
}

static int run_status(int argc, char **argv)
{
	static const int totals[] = { OCM_A_LEND, OCM_A_LENT, OCM_A_FREE, OCM_A_EXCESS,
				      OCM_A_STUCK, OCM_A_BORROWED, OCM_A_REGIONS, OCM_A_NODES };
	struct record status = {};

	next_option(argc, argv, NULL);
	expect_no_arguments(argc, argv);
	kernel_status(&status);
	/* A node that is down omits these totals. Show them as 0. */
	for (size_t i = 0; i < ARRAY_SIZE(totals); i++)
		status.has[totals[i]] = true;
	if (table_is_plain())
		describe_status(&status);
	else
		table_print_one(&status_table, &status);
	record_free(&status);
	return EXIT_SUCCESS;
}

const struct command status_command = {
	.name = "status",
	.summary = "Show this node's state, settings and totals",
	.arguments = "[OPTION...]",
	.help = "",
	.example = "ocmctl status -nbo lent",
	.table = &status_table,
	.run = run_status,
};

const struct table nodes_table = {
	.name = "nodes",
	.columns = (const int[]){
		OCM_A_RANK, OCM_A_NAME, OCM_A_ADDR, OCM_A_STATE, FIELD_LENDING, FIELD_OFFERED,
		OCM_A_USED, OCM_A_FREE, FIELD_USED_BY_US, OCM_A_READ, OCM_A_WRITTEN, FIELD_REASON,
		OCM_A_LEND, OCM_A_BORROWED, OCM_A_LENT, OCM_A_ERROR, OCM_A_PORT, OCM_A_DOMAIN,
		OCM_A_CONNECTS, OCM_A_MTU, OCM_A_RTT_NS, OCM_A_SILENT_MS, OCM_A_VERSION_MIN,
		OCM_A_VERSION_MAX, 0
	},
	.shown = 12,
};

/* The module knows a drain only as an offer of nothing. */
static const char *lending_of(const struct record *node)
{
	if (!node->has[OCM_A_LEND] || peer_reason(node))
		return NULL;
	if (number_of(node, OCM_A_LEND))
		return number_of(node, OCM_A_FREE) < POOL_MIN_FREE ? "full" : "yes";
	if (number_of(node, OCM_A_USED) || number_of(node, OCM_A_BORROWED))
		return "draining";
	return node->has[OCM_A_USED] ? "drained" : "no";
}

void complete_node(struct record *node)
{
	set_text(node, FIELD_LENDING, lending_of(node));
	set_number(node, FIELD_USED_BY_US, number_of(node, OCM_A_BORROWED));
	if (node->has[OCM_A_LEND])
		set_number(node, FIELD_OFFERED, number_of(node, OCM_A_LEND));
	if (peer_reason(node))
		set_text(node, FIELD_REASON, peer_reason(node));
	else if (!node->has[OCM_A_RANK])
		set_text(node, FIELD_REASON, "was removed, but still holds our memory");
}

static int run_nodes(int argc, char **argv)
{
	enum { OPT_NO_PROBE = OPT_OWN, OPT_WAIT };
	static const struct option options[] = {
		{ "no-probe", no_argument, NULL, OPT_NO_PROBE },
		{ "timeout", required_argument, NULL, OPT_WAIT },
		{}
	};
	struct records nodes = {};
	struct record status = {};
	struct survey survey = {};
	uint32_t wait = PROBE_MS;
	bool probe = true;
	int option;

	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == OPT_WAIT)
			wait = parse_seconds("--timeout", optarg, 0, MS_PER_DAY);
		else
			probe = false;
	}
	expect_no_arguments(argc, argv);
	kernel_status_up(&status);
	if (probe)
		peers_probe(ALL_RANKS);
	peers_wait(&nodes, ALL_RANKS, probe ? wait : 0);
	if (probe && wait)
		survey_nodes(&survey, &nodes, wait < PROBE_MS ? wait : PROBE_MS);
	survey_free(&survey);
	for_each_record(node, &nodes)
		complete_node(node);
	table_print(&nodes_table, &nodes);
	if (table_is_plain())
		peers_report(&nodes, &status, true);
	records_free(&nodes);
	record_free(&status);
	return EXIT_SUCCESS;
}

const struct command nodes_command = {
	.name = "nodes",
	.summary = "List the nodes, and whether they answer",
	.arguments = "[OPTION...]",
	.help = "Each row is about that node as a donor: what it has OFFERED to the pool, how much\n"
		"of that is USED by all borrowers, what is FREE, and what is USED_BY_US, this node.\n"
		"LENDING is yes, full, draining or drained. READ and WRITTEN are this node's traffic\n"
		"with it. The column 'lent' is the other way round: what that node has borrowed here.\n\n"
		"  --no-probe           show what is known, without trying the nodes\n"
		"  --timeout SECONDS    how long to wait for their answers (3)\n",
	.example = "ocmctl nodes -o name,state,free",
	.table = &nodes_table,
	.run = run_nodes,
};

const struct table regions_table = {
	.name = "regions",
	.columns = (const int[]){
		OCM_A_ID, FIELD_USER, OCM_A_PID, OCM_A_LENGTH, OCM_A_COPIES, OCM_A_HEALTH,
		FIELD_PROGRESS, OCM_A_RESIDENT, OCM_A_DIRTY, OCM_A_READ, OCM_A_WRITTEN, OCM_A_NAME,
		OCM_A_UID, OCM_A_DEGRADED, OCM_A_LOST, OCM_A_FAULTS, OCM_A_REMOTE, OCM_A_ENCRYPT, 0
	},
	.shown = 12,
};

void complete_region(struct record *region)
{
	uint64_t length = number_of(region, OCM_A_LENGTH);
	uint64_t degraded = number_of(region, OCM_A_DEGRADED);

	set_text(region, FIELD_USER, user_name(number_of(region, OCM_A_UID)));
	if (number_of(region, OCM_A_HEALTH) == OCM_DEGRADED)
		set_number(region, FIELD_PROGRESS,
			   degraded < length ? 100 * (length - degraded) / length : 0);
}

static int run_regions(int argc, char **argv)
{
	struct records regions = {};

	next_option(argc, argv, NULL);
	expect_no_arguments(argc, argv);
	kernel_dump(OCM_CMD_REGION_GET, &regions);
	for_each_record(region, &regions)
		complete_region(region);
	table_print(&regions_table, &regions);
	records_free(&regions);
	return EXIT_SUCCESS;
}

const struct command regions_command = {
	.name = "regions",
	.summary = "List the regions of this node's programs",
	.arguments = "[OPTION...]",
	.help = "Root sees all, and others their own. HEALTH is healthy, degraded or lost.\n"
		"PROGRESS is the share of a degraded region that has all its copies.\n\n",
	.example = "ocmctl regions -o +lost,faults",
	.table = &regions_table,
	.run = run_regions,
};

static const struct table borrowers_table = {
	.name = "borrowers",
	.columns = (const int[]){
		OCM_A_RANK, OCM_A_NAME, OCM_A_ADDR, OCM_A_STATE, OCM_A_LENT, OCM_A_EXCESS,
		OCM_A_STUCK, OCM_A_SILENT_MS, OCM_A_PORT, 0
	},
	.shown = 8,
};

/* Borrowers that are not in the node file have no rank, and come last. */
static int compare_ranks(const void *a, const void *b)
{
	const struct record *x = a, *y = b;

	if (x->has[OCM_A_RANK] != y->has[OCM_A_RANK])
		return y->has[OCM_A_RANK] - x->has[OCM_A_RANK];
	return (int)number_of(x, OCM_A_RANK) - (int)number_of(y, OCM_A_RANK);
}

static int run_borrowers(int argc, char **argv)
{
	struct records borrowers = {};

	next_option(argc, argv, NULL);
	expect_no_arguments(argc, argv);
	kernel_dump(OCM_CMD_BORROWER_GET, &borrowers);
	peers_name(&borrowers);
	if (borrowers.count)
		qsort(borrowers.at, borrowers.count, sizeof(*borrowers.at), compare_ranks);
	table_print(&borrowers_table, &borrowers);
	records_free(&borrowers);
	return EXIT_SUCCESS;
}

const struct command borrowers_command = {
	.name = "borrowers",
	.summary = "List the nodes that borrow from this one, or are ready to",
	.arguments = "[OPTION...]",
	.help = "EXCESS is what a borrower was asked to move away, and STUCK what it finds no\n"
		"room for. One that is down keeps its memory until its lease ends.\n\n",
	.example = "ocmctl borrowers --json",
	.table = &borrowers_table,
	.run = run_borrowers,
};
