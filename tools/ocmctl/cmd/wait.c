// SPDX-License-Identifier: GPL-2.0-only
/* Blocking until enough nodes are up, or down. */
#include <inttypes.h>

#include "../command.h"
#include "../lib/kernel.h"
#include "../lib/peers.h"

#define DEFAULT_TIMEOUT_MS	60000
#define ROUND_MS		250
#define SHORT_LIST		64
#define MAX_NAMED		8

struct waiter {
	bool down;
	uint64_t wanted;	/* or 0 for all */
	uint64_t goal, reached;
	struct record status;
	struct records nodes;
};

/*
 * Whether @node counts towards the goal. With --down this node does not: it is up as
 * long as it can be asked.
 */
static bool counts(const struct waiter *waiter, const struct record *node)
{
	return node->has[OCM_A_RANK] &&
	       !(waiter->down && has_rank(node, number_of(&waiter->status, OCM_A_RANK)));
}

static bool has_reached_state(const struct waiter *waiter, const struct record *node)
{
	return in_state(node, waiter->down ? OCM_NODE_DOWN : OCM_NODE_UP);
}

static bool should_try_all(const struct waiter *waiter)
{
	if (!waiter->nodes.count)
		return true;
	/* While a node is probed its state is "connecting", which would hide that it is down. */
	if (waiter->down)
		return false;
	/*
	 * The module probes a long list from the nearest rank outwards; a new probe
	 * would restart it.
	 */
	for_each_record(node, &waiter->nodes)
		if (waiter->nodes.count > SHORT_LIST && in_state(node, OCM_NODE_CONNECTING))
			return false;
	return true;
}

static bool poll_nodes(struct waiter *waiter)
{
	if (module_is_loaded())
		kernel_status(&waiter->status);
	else
		record_free(&waiter->status);
	if (!is_up(&waiter->status)) {
		records_free(&waiter->nodes);
		if (waiter->down && waiter->wanted)
			die("this node is down, so it cannot count the others");
		return waiter->down;
	}
	waiter->goal = waiter->wanted ?: number_of(&waiter->status, OCM_A_NODES) - waiter->down;
	if (waiter->goal > number_of(&waiter->status, OCM_A_NODES) - waiter->down)
		die("cannot wait for %" PRIu64 " nodes: the node file lists only %" PRIu64 "%s",
		    waiter->goal, number_of(&waiter->status, OCM_A_NODES) - waiter->down,
		    waiter->down ? " besides this one" : "");

	if (should_try_all(waiter))
		peers_probe(ALL_RANKS);
	peers_wait(&waiter->nodes, ALL_RANKS, ROUND_MS);
	waiter->reached = 0;
	for_each_record(node, &waiter->nodes) {
		if (!counts(waiter, node))
			continue;
		waiter->reached += has_reached_state(waiter, node);
		if (waiter->down && (in_state(node, OCM_NODE_IDLE) || in_state(node, OCM_NODE_UNKNOWN)))
			peers_probe(number_of(node, OCM_A_RANK));
	}
	return waiter->reached >= waiter->goal;
}

static void explain_timeout(const struct waiter *waiter, uint32_t timeout)
{
	size_t named = 0;

	if (!is_up(&waiter->status))
		die("timed out after %s: " NOT_UP_MESSAGE, ms_label(timeout).text);
	if (!waiter->down)
		peers_report(&waiter->nodes, &waiter->status, false);
	for_each_record(node, &waiter->nodes)
		if (waiter->down && counts(waiter, node) && !has_reached_state(waiter, node) &&
		    named++ < MAX_NAMED)
			warnx("%s is %s", text_of(node, OCM_A_NAME),
			      is_up(node) ? "still up" : "not yet known to be down");
	die("timed out after %s with %" PRIu64 " of %" PRIu64 " nodes %s", ms_label(timeout).text,
	    waiter->reached, waiter->goal, waiter->down ? "down" : "up");
}

static int run_wait(int argc, char **argv)
{
	enum { OPT_DOWN = OPT_OWN, OPT_WAIT };
	static const struct option options[] = {
		{ "down", no_argument, NULL, OPT_DOWN },
		{ "timeout", required_argument, NULL, OPT_WAIT },
		{}
	};
	uint32_t timeout = DEFAULT_TIMEOUT_MS;
	uint64_t start = now_ms();
	struct waiter waiter = {};
	const char *count;
	int option;

	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == OPT_DOWN)
			waiter.down = true;
		else
			timeout = parse_seconds("--timeout", optarg, 0, 7 * MS_PER_DAY);
	}
	count = optional_argument_of(argc, argv);
	if (count)
		waiter.wanted = parse_count("wait", count, 1, OCM_MAX_NODES);

	while (!poll_nodes(&waiter)) {
		if (now_ms() - start >= timeout)
			explain_timeout(&waiter, timeout);
		sleep_ms(ROUND_MS);
	}
	records_free(&waiter.nodes);
	record_free(&waiter.status);
	return EXIT_SUCCESS;
}

const struct command wait_command = {
	.name = "wait",
	.summary = "Wait until N nodes, or all, are up or down",
	.arguments = "[N] [--down] [--timeout SECONDS]",
	.help = "This node counts among those that are up, and need not be up yet.\n\n"
		"  --down               wait for other nodes to be down; without N, this node\n"
		"                       going down ends the wait too\n"
		"  --timeout SECONDS    fail after this long, and say who is missing (60)\n",
	.example = "ocmctl wait 12 --timeout 300 && sbatch job.sh",
	.run = run_wait,
};
