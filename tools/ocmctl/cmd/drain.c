// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl drain: waits until this node lends nothing, and reports what delays that. */
#include <stdio.h>

#include "../lib/kernel.h"
#include "../lib/peers.h"
#include "../lib/progress.h"
#include "drain.h"
#include "lend.h"
#include "targets.h"

#define POLL_MS		200
/* Borrowers keep looking for room, so fail only once they have found none for this long. */
#define STUCK_MS	5000

static const struct table drain_table = RESULT_TABLE("drain");

struct drain {
	const struct drain_options *options;
	struct record status;
	struct records borrowers;
	uint64_t total, left;
	struct progress progress;
	uint64_t moved_at, stuck_since;
	bool silent_named;
};

static void show_progress(struct drain *drain)
{
	if (!drain->options->quiet)
		progress_show(&drain->progress, drain->total - drain->left, drain->total);
}

static bool is_silent(const struct drain *drain, const struct record *borrower)
{
	return number_of(borrower, OCM_A_LENT) &&
	       (!is_up(borrower) ||
		number_of(borrower, OCM_A_SILENT_MS) > number_of(&drain->status, OCM_A_SUSPICION_MS));
}

/* Warns of each borrower that still has memory here, or only of the silent ones. */
static bool name_borrowers(struct drain *drain, bool only_silent)
{
	bool named = false;

	kernel_dump(OCM_CMD_BORROWER_GET, &drain->borrowers);
	peers_name(&drain->borrowers);
	for_each_record(borrower, &drain->borrowers) {
		struct label lent = size_label(number_of(borrower, OCM_A_LENT));
		const char *name = text_of(borrower, OCM_A_NAME);

		if (only_silent ? !is_silent(drain, borrower) : !number_of(borrower, OCM_A_LENT))
			continue;
		progress_end(&drain->progress);
		named = true;
		if (is_silent(drain, borrower))
			warnx("%s holds %s but has been silent for %s; its lease ends after %s", name,
			      lent.text, ms_label(number_of(borrower, OCM_A_SILENT_MS)).text,
			      ms_label(number_of(&drain->status, OCM_A_LEASE_MS)).text);
		else if (number_of(borrower, OCM_A_STUCK))
			warnx("%s holds %s, and finds no room for %s of it", name, lent.text,
			      size_label(number_of(borrower, OCM_A_STUCK)).text);
		else
			warnx("%s still holds %s", name, lent.text);
	}
	return named;
}

static const char *reason_to_give_up(const struct drain *drain)
{
	const struct drain_options *options = drain->options;

	if (now_ms() - drain->stuck_since >= STUCK_MS)
		return "there is no room on other nodes: raise 'ocmctl lend' on one, add a node, or end a program";
	if (now_ms() - drain->progress.start >= options->timeout_ms)
		return "timed out before everything had moved";
	if (now_ms() - drain->moved_at >= options->stall_timeout_ms)
		return "timed out, since nothing moves";
	return options->stop && *options->stop ? "interrupted" : NULL;
}

static void poll_status(struct drain *drain)
{
	uint64_t left;

	kernel_status_up(&drain->status);
	if (number_of(&drain->status, OCM_A_LEND)) {
		progress_end(&drain->progress);
		die("the drain was ended: this node offers %s again",
		    size_label(number_of(&drain->status, OCM_A_LEND)).text);
	}
	left = number_of(&drain->status, OCM_A_LENT);
	if (left != drain->left)
		drain->moved_at = now_ms();
	if (left != drain->left || number_of(&drain->status, OCM_A_STUCK) < left)
		drain->stuck_since = now_ms();
	drain->left = left;
	if (drain->total < left)
		drain->total = left;
}

bool drain_node(const struct drain_options *options)
{
	struct drain drain = { .options = options, .progress = progress_start(stdout, "moved") };
	const char *why = NULL;

	kernel_status_up(&drain.status);
	drain.total = number_of(&drain.status, OCM_A_LENT);
	set_offer(0);
	for (poll_status(&drain); drain.left; poll_status(&drain)) {
		show_progress(&drain);
		why = reason_to_give_up(&drain);
		if (why)
			break;
		if (!drain.silent_named && now_ms() - drain.moved_at >= 1000)
			drain.silent_named = name_borrowers(&drain, true);
		sleep_ms(POLL_MS);
	}
	if (drain.total && !why)
		show_progress(&drain);
	progress_end(&drain.progress);
	if (why) {
		name_borrowers(&drain, false);
		warnx("%s", why);
	}
	records_free(&drain.borrowers);
	record_free(&drain.status);
	return !why;
}

static void drain_here(const struct drain_options *options)
{
	struct record status = {};
	uint64_t offer_before;
	bool drained;

	targets_refuse_table_options();
	kernel_status_up(&status);
	offer_before = number_of(&status, OCM_A_LEND);
	drained = drain_node(options);
	kernel_status_up(&status);
	if (!drained)
		die("nothing is lost: %s is still served from here, and moves when it can; 'ocmctl lend %s' ends the drain",
		    size_label(number_of(&status, OCM_A_LENT)).text,
		    offer_before ? size_label(offer_before).text : "SIZE");
	printf("%s is drained: it lends nothing, and offers nothing until 'ocmctl lend'.\n",
	       text_of(&status, OCM_A_NAME));
	if (number_of(&status, OCM_A_REGIONS))
		warnx("programs on this node still have regions, which a reboot would end: see 'ocmctl regions'");
	record_free(&status);
}

static size_t drain_on_nodes(struct targets *targets, const struct words *args)
{
	struct outcomes outcomes;
	size_t failed;

	/* Or else data would move to the nodes that still wait for their turn. */
	if (targets->file.count > (targets->remote.parallel ?: DEFAULT_PARALLEL)) {
		outcomes = targets_run(targets, WORDS("lend", "0"));
		outcomes_free(&outcomes);
	}
	targets->remote.deadline_ms = targets->remote.deadline_ms ?: MS_PER_DAY;
	failed = targets_report(targets, words_list(args), &drain_table, "drained");
	if (failed)
		warnx("every node that was reached offers nothing now, until 'ocmctl lend' on the same nodes");
	return failed;
}

static int run_drain(int argc, char **argv)
{
	enum { OPT_TIMEOUT = OPT_OWN, OPT_STALL_TIMEOUT, OPT_QUIET };
	static const struct option options[] = {
		{ "timeout", required_argument, NULL, OPT_TIMEOUT },
		{ "stall-timeout", required_argument, NULL, OPT_STALL_TIMEOUT },
		{ "quiet", no_argument, NULL, OPT_QUIET },
		TARGET_OPTIONS,
		{}
	};
	struct drain_options drain = { .timeout_ms = NO_TIMEOUT, .stall_timeout_ms = NO_TIMEOUT };
	struct targets targets = {};
	struct words args = {};
	size_t failed = 0;
	int option;

	words_add_list(&args, WORDS("drain", "--quiet"));
	while ((option = targets_next_option(&targets, argc, argv, options)) != -1) {
		if (option == OPT_TIMEOUT) {
			drain.timeout_ms = parse_seconds("--timeout", optarg, 0, 7 * MS_PER_DAY);
			words_add_option(&args, "timeout", optarg);
		} else if (option == OPT_STALL_TIMEOUT) {
			drain.stall_timeout_ms = parse_seconds("--stall-timeout", optarg, 0, 7 * MS_PER_DAY);
			words_add_option(&args, "stall-timeout", optarg);
		} else {
			drain.quiet = true;
		}
	}
	targets_expect_no_arguments(argc, argv);
	if (targets_load(&targets))
		failed = drain_on_nodes(&targets, &args);
	else
		drain_here(&drain);
	words_free(&args);
	targets_free(&targets);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command drain_command = {
	.name = "drain",
	.summary = "Move everything that a node lends to other nodes",
	.arguments = "[--nodes LIST | --all] [OPTION...]",
	.help = "Offers nothing from now on, and waits until borrowers have moved their data,\n"
		"which they do while their programs run. Fails if there is no room elsewhere.\n"
		"Nothing is lost if it fails or is interrupted; 'ocmctl lend' ends the drain.\n"
		"Several nodes drain together, to the nodes that are not named.\n\n"
		"  --timeout SECONDS    fail after this long (no limit)\n"
		"  --stall-timeout SECONDS\n"
		"                       fail once nothing has moved for this long (no limit)\n"
		"  --quiet              show no progress\n"
		TARGET_HELP("a day"),
	.example = "ocmctl drain && ocmctl down && reboot",
	.table = &drain_table,
	.run = run_drain,
};
