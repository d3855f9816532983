// SPDX-License-Identifier: GPL-2.0-only
/* Leaving the cluster. */
#include <errno.h>
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../lib/kernel.h"
#include "../upgrade/upgrade.h"
#include "down.h"
#include "swap.h"
#include "targets.h"

/* Of --dry-run, so that a node in use differs from one that cannot be reached. */
#define EXIT_IN_USE	3
#define POLL_MS		100

static const struct table down_table = RESULT_TABLE("down");

bool warn_of_borrowing(const struct record *status)
{
	uint64_t regions = number_of(status, OCM_A_REGIONS), devices = swap_warn_of_devices();
	uint64_t borrowed = number_of(status, OCM_A_BORROWED);

	/* The module counts each swap device as a region. */
	regions -= devices < regions ? devices : regions;
	if (regions || (!devices && borrowed))
		warnx("this node borrows %s for %" PRIu64 " region%s: end the programs in 'ocmctl regions'",
		      size_label(borrowed).text, regions, plural(regions));
	return regions || devices || borrowed;
}

static void warn_of_use(const struct record *status)
{
	if (number_of(status, OCM_A_LENT))
		warnx("this node lends %s: move it away with 'ocmctl drain'",
		      size_label(number_of(status, OCM_A_LENT)).text);
	warn_of_borrowing(status);
}

static int check_unused(void)
{
	uint64_t deadline = now_ms() + SETTLE_MS;
	struct record status = {};
	bool used;

	for (;;) {
		kernel_status(&status);
		used = number_of(&status, OCM_A_LENT) || number_of(&status, OCM_A_REGIONS);
		if (!used || now_ms() >= deadline)
			break;
		sleep_ms(POLL_MS);
	}
	if (used)
		warn_of_use(&status);
	record_free(&status);
	return used ? EXIT_IN_USE : EXIT_SUCCESS;
}

static void down_here(bool force)
{
	struct nl_msg *request = request_new(OCM_CMD_DOWN, 0);
	struct record status = {};
	int error;

	if (force)
		nla_put_flag(request, OCM_A_FORCE);
	error = request_send(request);
	if (error == EBUSY && !force) {
		kernel_status(&status);
		warn_of_use(&status);
		die("still up, since memory is in use and leaving would lose data; --force leaves anyway");
	}
	if (error)
		die("cannot leave the cluster: %s", kernel_error(error));
}

static bool is_in_use(const struct outcome *outcome)
{
	return WIFEXITED(outcome->status) && WEXITSTATUS(outcome->status) == EXIT_IN_USE;
}

/*
 * If only the idle nodes left, the programs that keep the others up would have nowhere to grow
 * or to repair. A node that cannot be reached holds nobody back.
 */
static bool refuse_if_any_in_use(const struct targets *targets)
{
	struct outcomes outcomes = targets_run(targets, WORDS("down", "--dry-run"));
	struct records rows = {};
	size_t used = 0;

	for (size_t i = 0; i < outcomes.count; i++) {
		outcome_describe(&outcomes.at[i], "skipped", records_add(&rows));
		used += is_in_use(&outcomes.at[i]);
	}
	if (used) {
		table_print(&down_table, &rows);
		warnx("no node was taken down, since memory is in use on %zu of %zu: end the programs and remove what 'ocmctl ls' lists, or drain these nodes; --force loses the data",
		      used, outcomes.count);
	}
	records_free(&rows);
	outcomes_free(&outcomes);
	return used;
}

static bool down_on_nodes(const struct targets *targets, bool force, bool dry_run)
{
	if (dry_run)
		return !targets_report(targets, WORDS("down", "--dry-run"), &down_table, "ready");
	if (force)
		return !targets_report(targets, WORDS("down", "--force"), &down_table, "down");
	return !refuse_if_any_in_use(targets) &&
	       !targets_report(targets, WORDS("down"), &down_table, "down");
}

static int run_down(int argc, char **argv)
{
	enum { OPT_FORCE = OPT_OWN, OPT_DRY_RUN };
	static const struct option options[] = {
		{ "force", no_argument, NULL, OPT_FORCE },
		{ "dry-run", no_argument, NULL, OPT_DRY_RUN },
		TARGET_OPTIONS,
		{}
	};
	bool force = false, dry_run = false, done;
	struct targets targets = {};
	int option;

	while ((option = targets_next_option(&targets, argc, argv, options)) != -1) {
		force |= option == OPT_FORCE;
		dry_run |= option == OPT_DRY_RUN;
	}
	targets_expect_no_arguments(argc, argv);
	if (targets_load(&targets)) {
		done = down_on_nodes(&targets, force, dry_run);
		targets_free(&targets);
		return done ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	targets_refuse_table_options();
	if (dry_run)
		return module_is_loaded() ? check_unused() : EXIT_SUCCESS;
	if (module_is_loaded())
		down_here(force);
	/* Or the next upgrade would finish one that failed, by bringing the node up again. */
	unlink(SAVED_PATH);
	return EXIT_SUCCESS;
}

const struct command down_command = {
	.name = "down",
	.summary = "Leave the cluster",
	.arguments = "[--force] [--nodes LIST | --all] [OPTION...]",
	.help = "Refuses while the node lends or borrows anything. Of several nodes, none leaves\n"
		"while one of them refuses. The module stays loaded.\n\n"
		"  --force              leave anyway; data with no other copy is lost\n"
		"  --dry-run            only say what is in use, with status 3 if anything is\n"
		TARGET_HELP("120"),
	.example = "ocmctl drain && ocmctl down",
	.table = &down_table,
	.run = run_down,
};
