// SPDX-License-Identifier: GPL-2.0-only
/*
 * Upgrades this node: check, save the settings, drain, leave, reload, rejoin, and wait for the
 * pool. A failure before the unload puts the node back as it was. After a later one, the saved
 * settings let the next run go on.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../cmd/cap_file.h"
#include "../cmd/down.h"
#include "../cmd/drain.h"
#include "../cmd/lend.h"
#include "../cmd/up.h"
#include "../lib/caps.h"
#include "../lib/modules.h"
#include "../lib/peers.h"
#include "../lib/rdma.h"
#include "../nodefile/source.h"
#include "upgrade.h"

#define POLL_MS		50

#define STATE_UNTOUCHED	"the node was not drained"
#define STATE_RESTORED	"the node is left as it was, on the old module"
#define STATE_DRAINED	"the node is left up on the old module, and offers nothing"
#define STATE_DOWN	"the node is left down, with nobody's data on it and its settings in " SAVED_PATH
#define STATE_JOINED	"the node is left up on the new module"

static volatile sig_atomic_t interrupted;
/* What to say if the program ends now. */
static const char *state;

static void report_state(void)
{
	if (state)
		warnx("%s", state);
}

static void interrupt(int number __attribute__((unused)))
{
	interrupted = true;
}

/* Only the waits can be interrupted. Losing the ssh connection does not stop the upgrade. */
static void defer_signals(void)
{
	signal(SIGINT, interrupt);
	signal(SIGTERM, interrupt);
	signal(SIGHUP, interrupt);
	signal(SIGPIPE, SIG_IGN);
}

/* An earlier run that lost its connection may still be at work. */
static void lock_node(void)
{
	int fd;

	if (geteuid())
		die("only root can reload the module");
	mkdir(SAVED_DIRECTORY, 0755);
	/* Not the directory, which any user could open and lock. */
	fd = open(SAVED_PATH ".lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0 || flock(fd, LOCK_EX))
		die_errno("cannot lock " SAVED_PATH ".lock");
}

static void load_key(struct key *key, const char *path)
{
	if (!path && access(DEFAULT_KEY_PATH, F_OK) && errno == ENOENT)
		die("the new module needs the key, and this node has no " DEFAULT_KEY_PATH ": use --send-key or --key");
	key_load(key, path ?: DEFAULT_KEY_PATH);
}

/* Replaces @saved with what the module says, except for an offer that a killed run took away. */
static void read_module(struct saved *saved)
{
	uint64_t offer = number_of(&saved->status, OCM_A_LEND);

	kernel_status(&saved->status);
	kernel_dump(OCM_CMD_NODE_GET, &saved->nodes);
	kernel_dump(OCM_CMD_CAP_GET, &saved->caps);
	if (is_up(&saved->status) && !number_of(&saved->status, OCM_A_LEND))
		set_number(&saved->status, OCM_A_LEND, offer);
}

static void check_pool(struct saved *saved, const struct upgrade_options *options,
		       const struct key *key)
{
	char *problem = await_health(&(struct records){}, options->timeout_ms, &interrupted);

	if (problem)
		die("the pool is not healthy: %s", problem);
	read_module(saved);
	check_room(saved);
	check_key(key, options->dry_run);
}

static __attribute__((noreturn)) void fail_restored(void)
{
	unlink(SAVED_PATH);
	state = STATE_RESTORED;
	exit(EXIT_FAILURE);
}

static void leave(struct saved *saved, const struct upgrade_options *options)
{
	const struct drain_options drain = {
		.timeout_ms = NO_TIMEOUT,
		.stall_timeout_ms = options->stall_timeout_ms,
		.quiet = !isatty(STDOUT_FILENO),
		.stop = &interrupted,
	};
	int error;

	state = STATE_DRAINED;
	if (drain_node(&drain)) {
		/* A drain can take long, and jobs get their caps meanwhile. */
		read_module(saved);
		saved_write(saved);
		error = request_send(request_new(OCM_CMD_DOWN, 0));
		if (!error)
			return;
		warnx("cannot leave the cluster: %s", kernel_error(error));
	}
	set_offer(number_of(&saved->status, OCM_A_LEND));
	fail_restored();
}

/* Any netlink request holds the module for a moment. "modprobe -r" would take the RDMA stack too. */
static bool unload_module(void)
{
	uint64_t deadline = now_ms() + SETTLE_MS;

	while (syscall(SYS_delete_module, "oncilla", O_NONBLOCK) && errno != ENOENT) {
		if (errno != EWOULDBLOCK || now_ms() >= deadline) {
			warnx("cannot unload the module: %s",
			      errno == EWOULDBLOCK ? "it is in use" : strerror(errno));
			return false;
		}
		sleep_ms(POLL_MS);
	}
	return true;
}

/* The old module may have refused some of the file's, such as those of groups. */
static void set_caps_of_file(void)
{
	struct cap_file file;
	char *problem = cap_file_read(&file, CAP_FILE_PATH);

	if (problem)
		warnx("%s", problem);
	else
		cap_file_apply(&file);
	free(problem);
	cap_file_free(&file);
}

static void restore_caps(const struct saved *saved)
{
	set_caps_of_file();
	for_each_record(cap, &saved->caps) {
		const char *refusal = cap_set(cap);

		if (refusal)
			die("cannot restore a cap: %s", refusal);
	}
}

static void rejoin(const struct saved *saved, const struct key *key)
{
	const struct settings settings = { .numbers = saved->status };
	uint64_t rank = number_of(&saved->status, OCM_A_RANK);
	struct nodefile file;

	if (!is_up(&saved->status))
		return;
	source_from_records(&file, &saved->nodes);
	if (rank >= file.count)
		die(SAVED_PATH " does not list this node: remove the file, and bring the node up yourself");
	up_join(&file, rank, &settings, &(struct record){}, key);
	nodefile_free(&file);
	soft_roce_reserve(text_of(&saved->status, OCM_A_DEVICE), true);
}

/* A run that finds the node down has nothing to compare its key with, until the peers answer. */
static void leave_if_key_is_rejected(uint32_t timeout_ms)
{
	struct records nodes = {};
	bool rejected = false, accepted = false;

	peers_probe(ALL_RANKS);
	peers_wait(&nodes, ALL_RANKS, timeout_ms);
	for_each_record(node, &nodes) {
		rejected |= number_of(node, OCM_A_ERROR) == EKEYREJECTED;
		accepted |= is_up(node) && !node->has[OCM_A_SELF];
	}
	records_free(&nodes);
	if (!rejected || accepted)
		return;
	request_run(request_new(OCM_CMD_DOWN, 0), "leave the cluster");
	state = STATE_DOWN;
	die("the other nodes have another key: name that one with --key or --send-key");
}

static void reload(const struct saved *saved, const struct key *key)
{
	state = STATE_DOWN;
	if (!unload_module()) {
		rejoin(saved, key);
		fail_restored();
	}
	module_load();
	restore_caps(saved);
	rejoin(saved, key);
	state = STATE_JOINED;
}

static void finish(const struct saved *saved, const struct upgrade_options *options)
{
	char *problem = NULL;

	if (is_up(&saved->status))
		problem = await_health(&saved->nodes, options->timeout_ms, &interrupted);
	if (problem)
		die("the pool is not healthy: %s", problem);
	unlink(SAVED_PATH);
	if (is_up(&saved->status))
		printf("%s runs the installed module, and offers %s again.\n",
		       text_of(&saved->status, OCM_A_NAME),
		       size_label(number_of(&saved->status, OCM_A_LEND)).text);
	else
		puts("This node runs the installed module, and is down as it was.");
}

static void upgrade_from_start(struct saved *saved, const struct upgrade_options *options)
{
	struct key key = {};

	state = STATE_UNTOUCHED;
	read_module(saved);
	up_refuse_selftest(&saved->status);
	if (is_up(&saved->status))
		load_key(&key, options->key_path);
	check_not_borrowing();
	check_installed_module();
	if (is_up(&saved->status))
		check_pool(saved, options, &key);
	if (interrupted)
		die("interrupted");
	if (options->dry_run)
		return;
	saved_write(saved);
	if (is_up(&saved->status))
		leave(saved, options);
	reload(saved, &key);
	explicit_bzero(&key, sizeof(key));
}

static void upgrade_from_down(const struct saved *saved, const struct upgrade_options *options)
{
	struct key key = {};

	state = STATE_DOWN;
	if (is_up(&saved->status))
		load_key(&key, options->key_path);
	if (options->dry_run)
		return;
	reload(saved, &key);
	explicit_bzero(&key, sizeof(key));
	if (is_up(&saved->status))
		leave_if_key_is_rejected(options->timeout_ms);
}

void upgrade_node(const struct upgrade_options *options)
{
	bool unfinished, current, drained;
	struct record status = {};
	struct saved saved = {};

	lock_node();
	atexit(report_state);
	defer_signals();
	unfinished = saved_read(&saved);
	if (module_is_loaded())
		kernel_status(&status);
	current = !module_is_loaded() || (!options->always && module_is_installed_one("oncilla"));
	drained = !number_of(&status, OCM_A_LEND) && number_of(&saved.status, OCM_A_LEND);

	if (unfinished && !is_up(&status))
		upgrade_from_down(&saved, options);
	else if (!current || drained)
		upgrade_from_start(&saved, options);
	else if (unfinished)
		state = STATE_JOINED;

	if (!state && module_is_loaded()) {
		check_installed_release();
		puts(CURRENT_MESSAGE ": the loaded module is the installed one.");
	} else if (!state) {
		puts(CURRENT_MESSAGE ": the module is not loaded.");
	} else if (options->dry_run) {
		puts("This node can be upgraded.");
	} else {
		finish(&saved, options);
	}
	state = NULL;
	record_free(&status);
	saved_free(&saved);
}
