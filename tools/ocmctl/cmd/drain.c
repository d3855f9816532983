// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl drain: waits until this node lends nothing, and reports what delays that. */
#include <stdio.h>

#include "../command.h"
#include "../lib/kernel.h"
#include "../lib/peers.h"
#include "../lib/progress.h"
#include "lend.h"

#define POLL_MS		200
/* Borrowers keep looking for room, so fail only once they have found none for this long. */
#define STUCK_MS	5000

struct drain {
	struct record status;
	struct records borrowers;
	uint64_t offer_before;
	uint64_t total, left;
	struct progress progress;
	uint64_t moved_at, stuck_since;
	bool silent_named;
};

static void show_progress(struct drain *drain)
{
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

static __attribute__((noreturn)) void give_up(struct drain *drain, const char *why)
{
	progress_end(&drain->progress);
	name_borrowers(drain, false);
	warnx("%s", why);
	die("nothing is lost: %s is still served from here, and moves when it can; 'ocmctl lend %s' ends the drain",
	    size_label(drain->left).text, size_label(drain->offer_before).text);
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

static int run_drain(int argc, char **argv)
{
	enum { OPT_TIMEOUT = OPT_OWN, OPT_STALL_TIMEOUT };
	static const struct option options[] = {
		{ "timeout", required_argument, NULL, OPT_TIMEOUT },
		{ "stall-timeout", required_argument, NULL, OPT_STALL_TIMEOUT },
		{}
	};
	uint64_t timeout = UINT64_MAX, stall_timeout = UINT64_MAX;
	struct drain drain = {};
	int option;

	while ((option = next_option(argc, argv, options)) != -1) {
		if (option == OPT_TIMEOUT)
			timeout = parse_seconds("--timeout", optarg, 0, 7 * MS_PER_DAY);
		else
			stall_timeout = parse_seconds("--stall-timeout", optarg, 0, 7 * MS_PER_DAY);
	}
	expect_no_arguments(argc, argv);

	kernel_status_up(&drain.status);
	drain.offer_before = number_of(&drain.status, OCM_A_LEND) ?: total_memory() / 2;
	drain.total = number_of(&drain.status, OCM_A_LENT);
	drain.progress = progress_start(stdout, "moved");
	set_offer(0);
	for (poll_status(&drain); drain.left; poll_status(&drain)) {
		show_progress(&drain);
		if (now_ms() - drain.stuck_since >= STUCK_MS)
			give_up(&drain, "there is no room on other nodes: raise 'ocmctl lend' on one, add a node, or end a program");
		if (now_ms() - drain.progress.start >= timeout)
			give_up(&drain, "timed out before everything had moved");
		if (now_ms() - drain.moved_at >= stall_timeout)
			give_up(&drain, "timed out, since nothing moves");
		if (!drain.silent_named && now_ms() - drain.moved_at >= 1000)
			drain.silent_named = name_borrowers(&drain, true);
		sleep_ms(POLL_MS);
	}
	if (drain.total)
		show_progress(&drain);
	progress_end(&drain.progress);
	printf("%s is drained: it lends nothing, and offers nothing until 'ocmctl lend'.\n",
	       text_of(&drain.status, OCM_A_NAME));
	if (number_of(&drain.status, OCM_A_REGIONS))
		warnx("programs on this node still have regions, which a reboot would end: see 'ocmctl regions'");
	records_free(&drain.borrowers);
	record_free(&drain.status);
	return EXIT_SUCCESS;
}

const struct command drain_command = {
	.name = "drain",
	.summary = "Move everything that this node lends to other nodes",
	.arguments = "[OPTION...]",
	.help = "Offers nothing from now on, and waits until borrowers have moved their data,\n"
		"which they do while their programs run. Fails if there is no room elsewhere.\n"
		"Nothing is lost if it fails or is interrupted; 'ocmctl lend' ends the drain.\n\n"
		"  --timeout SECONDS    fail after this long (no limit)\n"
		"  --stall-timeout SECONDS\n"
		"                       fail once nothing has moved for this long (no limit)\n",
	.example = "ocmctl drain && ocmctl down && reboot",
	.run = run_drain,
};
