// SPDX-License-Identifier: GPL-2.0-only
/* Changing what this node offers, and emptying it. */
#include <stdio.h>

#include "command.h"
#include "kernel.h"
#include "lend.h"
#include "peers.h"
#include "progress.h"

#define POLL_MS		200
/* Borrowers look for room again and again, so only a lasting verdict counts. */
#define STUCK_MS	5000

static void set_offer(uint64_t bytes)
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

/* Names those that still hold memory here, or only the silent ones. */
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

static void observe(struct drain *drain)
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
	static const struct option options[] = { { "timeout", required_argument, NULL, OPT_OWN }, {} };
	struct drain drain = {};
	uint64_t timeout = UINT64_MAX;

	while (next_option(argc, argv, options) != -1)
		timeout = parse_seconds("--timeout", optarg, 0, 7 * MS_PER_DAY);
	expect_no_arguments(argc, argv);

	kernel_status_up(&drain.status);
	drain.offer_before = number_of(&drain.status, OCM_A_LEND) ?: total_memory() / 2;
	drain.total = number_of(&drain.status, OCM_A_LENT);
	drain.progress = progress_start(stdout, "moved");
	set_offer(0);
	for (observe(&drain); drain.left; observe(&drain)) {
		show_progress(&drain);
		if (now_ms() - drain.stuck_since >= STUCK_MS)
			give_up(&drain, "there is no room on other nodes: raise 'ocmctl lend' on one, add a node, or end a program");
		if (now_ms() - drain.progress.start >= timeout)
			give_up(&drain, "timed out before everything had moved");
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
	.arguments = "[--timeout SECONDS]",
	.help = "Offers nothing from now on, and waits until borrowers have moved their data,\n"
		"which they do while their programs run. Fails if there is no room elsewhere.\n"
		"Nothing is lost if it fails or is interrupted; 'ocmctl lend' ends the drain.\n\n"
		"  --timeout SECONDS    fail after this long (no limit)\n",
	.example = "ocmctl drain && ocmctl down && reboot",
	.run = run_drain,
};
