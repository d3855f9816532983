// SPDX-License-Identifier: GPL-2.0-only
/* What can be known to stop an upgrade before the node is drained, and the health of the pool. */
#include <errno.h>
#include <mntent.h>
#include <string.h>

#include <linux/oncilla.h>
#include <oncillamem.h>

#include "../cmd/down.h"
#include "../lib/kernel.h"
#include "../lib/modules.h"
#include "../lib/peers.h"
#include "../live/survey.h"
#include "upgrade.h"

#define POLL_MS		200
/* A changed offer arrives with the next heartbeat, of which there is at least one a second. */
#define OFFER_MS	2000
#define MAX_GRACE_MS	(7 * MS_PER_DAY)
#define ONE_KEY_ADVICE	"give the pool's key to 'ocmctl up --key FILE --key-grace 0' on this node, and to the others first if they lack it"

static bool module_is_held(void)
{
	char count[16];

	return read_text(count, sizeof(count), "/sys/module/oncilla/refcnt") && strcmp(count, "0") != 0;
}

static bool warn_of_mounts(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;
	bool found = false;

	while (mounts && (mount = getmntent(mounts))) {
		if (strcmp(mount->mnt_type, "oncilla") != 0)
			continue;
		warnx("the pool is mounted on %s: unmount it", make_printable(mount->mnt_dir));
		found = true;
	}
	if (mounts)
		endmntent(mounts);
	return found;
}

void check_not_borrowing(void)
{
	uint64_t deadline = now_ms() + SETTLE_MS;
	struct record status = {};
	bool named;

	do {
		kernel_status(&status);
		if (!number_of(&status, OCM_A_REGIONS) && !module_is_held()) {
			record_free(&status);
			return;
		}
		sleep_ms(POLL_MS);
	} while (now_ms() < deadline);

	named = warn_of_borrowing(&status);
	if (!warn_of_mounts() && !named)
		warnx("a program has /dev/oncilla open, or a container has the pool mounted");
	die("the module is in use, and cannot be reloaded");
}

/* A build that failed leaves the older module installed. Release 1.0.0 names no version. */
void check_installed_release(void)
{
	char *ours = module_path("oncilla"), *version = module_info("oncilla", "version");

	if (!ours)
		die("no oncilla module is installed for the running kernel: see 'dkms status'");
	if (strverscmp(version, OCM_RELEASE) < 0)
		die("the installed module, %s, is older than this ocmctl: see 'dkms status'", ours);
	free(version);
	free(ours);
}

void check_installed_module(void)
{
	char *ours = module_path("oncilla"), *core = module_path("ib_core"), *refusal;

	check_installed_release();
	if (core && module_mismatches(ours, core) > 0)
		die("%s was built against another RDMA stack than %s, and will not load: rebuild it",
		    ours, core);
	refusal = module_refusal(ours);
	if (refusal)
		die("the kernel will not load the installed module; see dmesg: %s", refusal);
	free(core);
	free(ours);
}

static uint64_t room_elsewhere(const struct records *nodes)
{
	uint64_t room = 0;

	for_each_record(node, nodes)
		if (is_up(node) && node->has[OCM_A_RANK] && !node->has[OCM_A_SELF])
			room += number_of(node, OCM_A_FREE);
	return room;
}

/* Enough room is not always usable, since the copies of a region need different donors. */
void check_room(struct saved *saved)
{
	uint64_t lent = number_of(&saved->status, OCM_A_LENT), room;
	uint64_t deadline = now_ms() + OFFER_MS;

	while ((room = room_elsewhere(&saved->nodes)) < lent && now_ms() < deadline) {
		sleep_ms(POLL_MS);
		kernel_dump(OCM_CMD_NODE_GET, &saved->nodes);
	}
	if (room >= lent)
		return;
	peers_report(&saved->nodes, &saved->status, false);
	die("this node lends %s, and the others have room for only %s: raise 'ocmctl lend' on them, or end a program",
	    size_label(lent).text, size_label(room).text);
}

static bool has_two_keys(void)
{
	struct record status = {};
	bool two;

	kernel_status_up(&status);
	two = status.has[OCM_A_KEY_GRACE_MS];
	record_free(&status);
	return two;
}

/* Release 1.0.0 has no KEY_CHECK. Installing its own key changes nothing; another starts a grace time. */
static void check_key_by_installing(const struct key *key)
{
	struct nl_msg *request = request_new(OCM_CMD_SET, 0);

	nla_put(request, OCM_A_KEY, sizeof(key->bytes), key->bytes);
	nla_put_u32(request, OCM_A_KEY_GRACE_MS, MAX_GRACE_MS);
	request_run(request, "compare the key");
	if (has_two_keys())
		die("the key is not the one that this node uses. Its module had to take the key to tell, and keeps the right one for only %s more: " ONE_KEY_ADVICE,
		    ms_label(MAX_GRACE_MS).text);
}

void check_key(const struct key *key, bool dry_run)
{
	struct nl_msg *request;
	int error;

	/* It would come back with one, and some peer may have only the other. */
	if (has_two_keys())
		die("this node still accepts its previous key: " ONE_KEY_ADVICE);
	request = request_new(OCM_CMD_KEY_CHECK, 0);
	nla_put(request, OCM_A_KEY, sizeof(key->bytes), key->bytes);
	error = request_send(request);
	if (error == EKEYREJECTED)
		die("the key is not the one that this node uses: name that one with --key or --send-key");
	if (error && error != EOPNOTSUPP)
		die("cannot compare the key: %s", kernel_error(error));
	if (error && !dry_run)
		check_key_by_installing(key);
}

/* A survey misses those that nobody has open. Release 1.0.0 lists them all as healthy. */
static char *data_set_problem(void)
{
	struct ocm_name *names = NULL;
	int count = ocm_list(&names, sizeof(*names), NULL);
	char *problem = NULL;

	for (int i = 0; i < count && !problem; i++)
		if (names[i].state == OCM_STATE_DEGRADED)
			problem = xasprintf("the data set '%s' is short of a copy", names[i].name);
	free(names);
	return problem;
}

static char *health_problem(const struct survey *survey, const struct records *nodes)
{
	for_each_record(silent, &survey->silent) {
		uint64_t rank = number_of(silent, OCM_A_RANK);

		if (rank < nodes->count && is_up(&nodes->at[rank]))
			return xasprintf("%s %s", text_of(silent, FIELD_NODE), text_of(silent, FIELD_REASON));
	}
	for_each_record(use, &survey->found[OCM_TOPIC_USES])
		if (number_of(use, OCM_A_HEALTH) == OCM_DEGRADED)
			return xasprintf("a region of %s on %s is short of a copy",
					 text_of(use, OCM_A_EXECUTABLE), text_of(use, FIELD_NODE));
	/* No process uses a swap device. */
	for_each_record(node, &survey->found[OCM_TOPIC_TOTALS])
		if (number_of(node, OCM_A_DEGRADED))
			return xasprintf("%s of what %s borrows is short of a copy",
					 size_label(number_of(node, OCM_A_DEGRADED)).text,
					 text_of(node, FIELD_NODE));
	return data_set_problem();
}

char *await_health(const struct records *nodes, uint32_t timeout_ms,
		   const volatile sig_atomic_t *stop)
{
	const struct scope everyone = { .timeout_ms = SURVEY_TIMEOUT_MS };
	uint64_t deadline = now_ms() + timeout_ms;
	struct survey survey = {};
	char *problem;

	for (;;) {
		survey_take(&survey, &everyone, TOPIC(OCM_TOPIC_USES) | TOPIC(OCM_TOPIC_TOTALS));
		problem = health_problem(&survey, nodes);
		if (!problem || *stop || now_ms() >= deadline)
			break;
		free(problem);
		sleep_ms(POLL_MS);
	}
	survey_free(&survey);
	return problem ? make_printable(problem) : NULL;
}
