// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl selftest: proves the module on this machine's kernel and card. */
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "../cmd/up.h"
#include "../lib/rdma.h"
#include "../lib/table.h"
#include "selftest.h"

/* As for a kernel selftest. */
#define EXIT_SKIPPED	4
/* How long a check may take, beyond the node's timeout. */
#define CHECK_MS	60000

static const struct table selftest_table = {
	.name = "selftest",
	.columns = (const int[]){ FIELD_RESULT, FIELD_CHECK, FIELD_MESSAGE, FIELD_FIX, 0 },
	.shown = 3,
};

static void describe_kernel(struct findings *findings)
{
	struct utsname system;

	uname(&system);
	note(findings, INFO, "kernel", NULL, "%s %s, %s, with pages of %s", system.release,
	     system.version, system.machine, size_label(getpagesize()).text);
}

/* Soft-RoCE and Soft-iWARP have no driver in sysfs, but describe themselves as rxe and siw. */
static void find_driver(const char *device, char *driver, size_t size)
{
	char *link = xasprintf(RDMA_CLASS "/%s/device/driver", device), *path = realpath(link, NULL);

	read_text(driver, size, RDMA_CLASS "/%s/node_desc", device);
	if (path && strcmp(driver, "rxe") != 0)
		snprintf(driver, size, "%s", basename(path));
	free(path);
	free(link);
}

static void describe_card(struct findings *findings, const struct record *status, const char *driver)
{
	const char *device = text_of(status, OCM_A_DEVICE);
	uint64_t port = number_of(status, OCM_A_DEVICE_PORT);
	char link[32], vendor[16], model[16], firmware[64], version[64], iommu[16];

	read_text(link, sizeof(link), RDMA_CLASS "/%s/ports/%" PRIu64 "/link_layer", device, port);
	read_text(vendor, sizeof(vendor), RDMA_CLASS "/%s/device/vendor", device);
	read_text(model, sizeof(model), RDMA_CLASS "/%s/device/device", device);
	read_text(firmware, sizeof(firmware), RDMA_CLASS "/%s/fw_ver", device);
	read_text(iommu, sizeof(iommu), RDMA_CLASS "/%s/device/iommu_group/type", device);
	read_text(version, sizeof(version), "/sys/module/%s/version", driver);
	note(findings, INFO, "card", NULL, "%s port %" PRIu64 ", %s, MTU %" PRIu64 "%s%s%s%s%s%s%s%s",
	     device, port, link, number_of(status, OCM_A_MTU), *vendor ? ", PCI " : "", vendor,
	     *vendor ? ":" : "", model, *firmware ? ", firmware " : "", firmware,
	     *iommu ? ", IOMMU " : "", iommu);
	note(findings, INFO, "driver", NULL, "%s%s%s, in %s RDMA stack", driver, *version ? " " : "",
	     version, rdma_stack_is_vendors() ? "a vendor's" : "the kernel's own");
}

static void describe_pool(struct findings *findings, const struct record *status, bool own)
{
	uint64_t nodes = number_of(status, OCM_A_NODES);

	note(findings, INFO, "pool", NULL, "ocmctl " OCM_RELEASE ", protocol %" PRIu64 ", %s of %" PRIu64 " node%s%s",
	     number_of(status, OCM_A_VERSION_MAX), own ? "a temporary pool" : "the running pool",
	     nodes, plural(nodes), number_of(status, OCM_A_CONFIRM_WRITES) ? ", confirming writes" : "");
}

static int conclude(const struct findings *findings)
{
	size_t failed = findings->totals[FAIL], skipped = findings->totals[SKIP];

	if (!table_is_plain())
		table_print(&selftest_table, &findings->rows);
	else if (failed)
		printf("\nFAILED: %zu check%s. A bug report needs these lines and dmesg.\n",
		       failed, plural(failed));
	else if (skipped)
		printf("\nINCOMPLETE: nothing failed, but %zu check%s could not run.\n", skipped,
		       plural(skipped));
	else
		printf("\nPASSED: all %zu checks.\n", findings->totals[OK]);
	return failed ? EXIT_FAILURE : skipped ? EXIT_SKIPPED : EXIT_SUCCESS;
}

/* Ends as the signal would have, so that a shell's loop stops too. */
static void end_by_signal(int number)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, number);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &one, NULL);
	exit(EXIT_FAILURE);
}

static int run_selftest(int argc, char **argv)
{
	static const struct option options[] = {
		{ "soft-roce", no_argument, NULL, OPT_SOFT_ROCE },
		{ "interface", required_argument, NULL, OPT_INTERFACE },
		{ "port", required_argument, NULL, OPT_PORT },
		{ "confirm-writes", required_argument, NULL, OPT_CONFIRM_WRITES },
		{}
	};
	struct findings findings = {};
	struct settings settings = {};
	struct record status = {};
	bool own, go_on = true;
	char driver[NAME_MAX + 1];
	int option, result;

	while ((option = next_option(argc, argv, options)) != -1)
		settings_set_option(&settings, option, optarg);
	expect_no_arguments(argc, argv);
	if (module_is_loaded())
		kernel_status(&status);
	up_refuse_selftest(&status);
	own = !is_up(&status);
	if (!own && (settings.naming.interface || settings.numbers.has[OCM_A_PORT] ||
		     settings.numbers.has[OCM_A_CONFIRM_WRITES]))
		die("this node is up, so the test uses its pool as it is: leave the options out");

	defer_signals();
	describe_kernel(&findings);
	kmsg_start();
	if (own)
		own_pool_up(&settings);
	kernel_status_up(&status);
	if (!status.has[OCM_A_DEVICE])
		die("this node has lost its RDMA device: see 'ocmctl doctor'");
	find_driver(text_of(&status, OCM_A_DEVICE), driver, sizeof(driver));
	describe_card(&findings, &status, driver);
	describe_pool(&findings, &status, own);

	for (const struct check *check = checks; check->name && !deferred_signal(); check++) {
		if (go_on)
			go_on = check_run(check, number_of(&status, OCM_A_TIMEOUT_MS) + CHECK_MS, &findings);
		else
			note(&findings, SKIP, check->name, NULL, "not run, after a failure that slow");
	}
	own_pool_down(&findings);
	if (deferred_signal())
		end_by_signal(deferred_signal());
	kmsg_check(&findings, text_of(&status, OCM_A_DEVICE), driver);

	result = conclude(&findings);
	records_free(&findings.rows);
	record_free(&status);
	return result;
}

const struct command selftest_command = {
	.name = "selftest",
	.summary = "Prove that data survives on this machine's kernel and card",
	.arguments = "[OPTION...]",
	.help = "On a node that is up, it borrows up to 8M at a time from the pool. Otherwise it\n"
		"needs root: it loads the module, lends to itself, and then undoes both.\n"
		"The status is 0 if all checks pass, 1 if any fails, and 4 if some cannot run.\n\n"
		"  --interface NAME     test the card of this interface\n"
		"  --soft-roce          set up RDMA in software if the interface has no card\n"
		"  --port PORT          the RDMA port to listen on (18600)\n"
		"  --confirm-writes 0|1 as for 'ocmctl up'; try 1 if write-read or write-twice fails\n",
	.example = "ocmctl selftest --interface ib0",
	.table = &selftest_table,
	.run = run_selftest,
};
