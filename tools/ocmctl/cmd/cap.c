// SPDX-License-Identifier: GPL-2.0-only
/* Caps on what a user, a group or a cgroup borrows, and on what a peer is lent. */
#include <errno.h>
#include <fts.h>
#include <mntent.h>
#include <netdb.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <linux/magic.h>

#include "../lib/caps.h"
#include "../lib/kernel.h"
#include "../lib/lookup.h"
#include "../lib/peers.h"
#include "cap_file.h"
#include "swap_limit.h"
#include "targets.h"

enum {
	OPT_USER = OPT_OWN,
	OPT_GROUP,
	OPT_CGROUP,
	OPT_PEER,
	OPT_RUNTIME,
	OPT_CHECK,
};

static const struct option options[] = {
	{ "user", required_argument, NULL, OPT_USER },
	{ "group", required_argument, NULL, OPT_GROUP },
	{ "cgroup", required_argument, NULL, OPT_CGROUP },
	{ "peer", required_argument, NULL, OPT_PEER },
	{ "runtime", no_argument, NULL, OPT_RUNTIME },
	{ "check", no_argument, NULL, OPT_CHECK },
	TARGET_OPTIONS,
	{}
};

/* What the command line asks for. */
struct cap_request {
	int option;		/* the one that says whom the cap is for, or 0 */
	const char *name, *size;
	bool runtime;
	struct record cap;
};

#define CAP_COLUMNS	FIELD_KIND, FIELD_TARGET, OCM_A_LIMIT, OCM_A_USED, OCM_A_SWAPPED, \
			FIELD_SWAP_LIMIT, OCM_A_UID, OCM_A_CGROUP, OCM_A_ADDR, OCM_A_ANY_PEER, OCM_A_GID

static const struct table cap_table = {
	.name = "cap",
	.columns = (const int[]){ CAP_COLUMNS, 0 },
	.shown = 6,
	.optional = (const int[]){ OCM_A_SWAPPED, FIELD_SWAP_LIMIT, 0 },
};

static const struct table pool_table = {
	.name = "cap",
	.columns = (const int[]){ FIELD_NODE, FIELD_KIND, FIELD_TARGET, OCM_A_LIMIT, OCM_A_USED, 0 },
	.shown = 5,
};

static const struct table result_table = RESULT_TABLE("cap");
static const struct table failed_table = RESULT_TABLE("failed");

/* For -o and --help. */
static const struct table every_column = {
	.name = "cap",
	.columns = (const int[]){ CAP_COLUMNS, FIELD_NODE, OCM_A_NAME, FIELD_RESULT, FIELD_MESSAGE, 0 },
};

static const char *option_name(int id)
{
	return options[id - OPT_USER].name;
}

/* Where cgroup v2 is mounted, to be freed; or NULL. */
static char *cgroup_root(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;
	char *root = NULL;

	if (!mounts)
		return NULL;
	while (!root && (mount = getmntent(mounts)))
		if (!strcmp(mount->mnt_type, "cgroup2"))
			root = xstrdup(mount->mnt_dir);
	endmntent(mounts);
	return root;
}

static uint64_t cgroup_id(const char *path)
{
	struct statfs system;
	struct stat file;

	if (statfs(path, &system) || system.f_type != CGROUP2_SUPER_MAGIC || stat(path, &file) ||
	    !S_ISDIR(file.st_mode))
		return 0;
	return file.st_ino;
}

/* Takes a directory, a path as in /proc/PID/cgroup, or the id of a cgroup that is gone. */
static uint64_t find_cgroup(const char *path)
{
	char *root = cgroup_root(), *below;
	uint64_t id;

	if (!root)
		die("cgroup v2 is not mounted, and only its cgroups can be capped");
	below = xasprintf("%s/%s", root, path);
	id = cgroup_id(path) ?: *path ? cgroup_id(below) : 0;
	if (!id && is_number(path))
		id = parse_count("--cgroup", path, 1, UINT64_MAX);
	if (!id)
		die("'%s' is not a cgroup: name a directory under %s", path, root);
	free(below);
	free(root);
	return id;
}

static struct addr find_peer(const char *host)
{
	struct lookup lookup = { .name = (char *)host };
	struct records nodes = {};
	struct addr addr = {};

	if (addr_parse(&addr, host))
		return addr;
	/* A node's name need not resolve to its RDMA address. */
	kernel_dump(OCM_CMD_NODE_GET, &nodes);
	for_each_record(node, &nodes)
		if (!strcasecmp(text_of(node, OCM_A_NAME), host) ||
		    (!addr.len && same_host(text_of(node, OCM_A_NAME), host)))
			addr = node->addr;
	records_free(&nodes);
	if (addr.len)
		return addr;
	if (is_number(host) || lookup_all(&lookup, 1))
		die("'%s' is neither a listed node nor a host: name one in 'ocmctl nodes', or its RDMA address",
		    host);
	warnx("%s is not a listed node; taking it for %s", host, addr_label(lookup.addrs).text);
	return lookup.addrs[0];
}

static void find_subject(struct record *subject, int option, const char *value)
{
	struct addr addr;

	if (option == OPT_USER || option == OPT_GROUP) {
		if (!cap_find_account(subject, option == OPT_USER ? OCM_A_UID : OCM_A_GID, value))
			die("there is no %s '%s'", option_name(option), value);
		set_text(subject, FIELD_KIND, option_name(option));
		set_text(subject, FIELD_TARGET, value);
	} else if (option == OPT_CGROUP) {
		set_number(subject, OCM_A_CGROUP, find_cgroup(value));
	} else if (!strcmp(value, "all")) {
		set_number(subject, OCM_A_ANY_PEER, true);
	} else {
		addr = find_peer(value);
		set_addr(subject, &addr);
	}
}

static void name_cgroups(struct records *caps)
{
	char *roots[] = { cgroup_root(), NULL };
	FTS *tree = roots[0] ? fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL) : NULL;

	for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
		if (entry->fts_info != FTS_D)
			continue;
		for_each_record(cap, caps)
			if (number_of(cap, OCM_A_CGROUP) == entry->fts_statp->st_ino)
				set_text(cap, FIELD_TARGET, entry->fts_path);
	}
	if (tree)
		fts_close(tree);
	free(roots[0]);
}

/* Sets each cap's FIELD_KIND and FIELD_TARGET, in the form that the command line takes. */
static void name_caps(struct records *caps)
{
	bool cgroups = false;

	peers_name(caps);
	for_each_record(cap, caps) {
		char *id = field_format(cap, OCM_A_CGROUP, true);

		if (cap_is_for_account(cap)) {
			cap_name_account(cap);
		} else if (id) {
			set_text(cap, FIELD_KIND, "cgroup");
			set_text(cap, FIELD_TARGET, id);
			cgroups = true;
		} else {
			set_text(cap, FIELD_KIND, "peer");
			set_text(cap, FIELD_TARGET,
				 cap->has[OCM_A_ANY_PEER] ? "all" : text_of(cap, OCM_A_NAME));
		}
		free(id);
	}
	if (cgroups)
		name_cgroups(caps);
}

/* Lists the caps, or only that of @subject. */
static void get_caps(struct records *caps, const struct record *subject)
{
	size_t kept = 0;

	kernel_dump(OCM_CMD_CAP_GET, caps);
	for_each_record(cap, caps) {
		if (!subject || cap_same_subject(cap, subject))
			caps->at[kept++] = *cap;
		else
			record_free(cap);
	}
	caps->count = kept;
}

static size_t count_differences(const struct records *caps, const struct cap_file *file)
{
	size_t in_force = 0, in_file = 0, same = 0;

	for_each_record(cap, caps) {
		const struct cap_line *line = cap_file_find(file, cap);

		in_force += cap_is_for_account(cap);
		same += line && line->cap.has[OCM_A_LIMIT] &&
			number_of(&line->cap, OCM_A_LIMIT) == number_of(cap, OCM_A_LIMIT);
	}
	for (size_t i = 0; i < file->count; i++)
		in_file += file->lines[i].cap.has[OCM_A_LIMIT];
	return in_force + in_file - 2 * same;
}

static void list_caps(const struct record *subject)
{
	struct records caps = {};
	struct cap_file file;
	char *problem;

	get_caps(&caps, subject);
	name_caps(&caps);
	swap_limits_describe(&caps);
	table_print(&cap_table, &caps);
	if (!subject && table_is_plain()) {
		problem = cap_file_read(&file, CAP_FILE_PATH);
		if (problem)
			warnx("%s", problem);
		else if (count_differences(&caps, &file))
			warnx("after a reboot, users and groups will have other caps: see 'ocmctl cap --check'");
		free(problem);
		cap_file_free(&file);
	}
	records_free(&caps);
}

static void change_cap(const struct cap_request *request)
{
	bool saves = cap_is_for_account(&request->cap) && !request->runtime;
	struct cap_file file = {};
	struct records caps = {};
	const char *refusal;
	int error = 0;

	if (saves) {
		cap_file_lock();
		cap_file_load(&file, CAP_FILE_PATH);
	}
	refusal = cap_set(&request->cap);
	if (refusal)
		die("cannot change the cap: %s", refusal);
	if (saves)
		error = cap_file_update(&file, &request->cap, request->size);
	if (error)
		warnx("the change holds now, but not after a reboot: cannot write %s: %s", file.path,
		      strerror(error));
	/* Where /etc is read-only, caps are set from a script at each boot. */
	if (error && error != EROFS)
		exit(EXIT_FAILURE);

	if (request->cap.has[OCM_A_CGROUP])
		swap_limits_update();
	get_caps(&caps, &request->cap);
	swap_limits_describe(&caps);
	if (caps.count && number_of(caps.at, OCM_A_USED) > number_of(caps.at, OCM_A_LIMIT))
		warnx("%s already holds %s, which it keeps; the cap refuses more", request->name,
		      size_label(number_of(caps.at, OCM_A_USED)).text);
	records_free(&caps);
	cap_file_free(&file);
}

static int check_file(const char *path)
{
	struct records caps = {};
	struct cap_file file;
	size_t unknown;

	cap_file_load(&file, path ?: CAP_FILE_PATH);
	if (!file.text && path)
		die("cannot read %s: %s", path, strerror(ENOENT));
	unknown = cap_file_warn_of_unknown(&file);
	for (size_t i = 0; i < file.count; i++)
		if (cap_is_for_account(&file.lines[i].cap) && file.lines[i].cap.has[OCM_A_LIMIT])
			records_move(&caps, &file.lines[i].cap);
	table_print(&cap_table, &caps);
	records_free(&caps);
	cap_file_free(&file);
	return unknown ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Adds the "KIND LIMIT USED TARGET" lines of one node. ssh may have put a banner among them. */
static void add_listed(struct records *caps, const struct outcome *outcome)
{
	char *rest = outcome->output, *line;

	while ((line = strtok_r(NULL, "\r\n", &rest))) {
		char *kind = strtok_r(line, " ", &line), *limit = strtok_r(NULL, " ", &line);
		char *used = strtok_r(NULL, " ", &line);
		struct record *cap;

		if (!used || !is_number(limit) || !(is_number(used) || !strcmp(used, "-")))
			continue;
		cap = records_add(caps);
		set_text(cap, FIELD_NODE, outcome->name);
		set_text(cap, FIELD_KIND, kind);
		set_text(cap, FIELD_TARGET, line + strspn(line, " "));
		set_number(cap, OCM_A_LIMIT, strtoull(limit, NULL, 10));
		if (is_number(used))
			set_number(cap, OCM_A_USED, strtoull(used, NULL, 10));
	}
}

static size_t list_on_nodes(const struct targets *targets, const struct words *args)
{
	struct outcomes outcomes = targets_run(targets, words_list(args));
	struct records caps = {}, failures = {};
	size_t failed = outcomes.failed;

	for (size_t i = 0; i < outcomes.count; i++) {
		if (outcome_failed(&outcomes.at[i]))
			outcome_describe(&outcomes.at[i], NULL, records_add(&failures));
		else
			add_listed(&caps, &outcomes.at[i]);
	}
	table_print_several((struct listing[]){ { &pool_table, &caps }, { &failed_table, &failures } },
			    table_format.json ? 2 : 1);
	for_each_record(node, &failures)
		warnx("%s: %s", text_of(node, OCM_A_NAME), text_of(node, FIELD_MESSAGE));
	records_free(&failures);
	records_free(&caps);
	outcomes_free(&outcomes);
	return failed;
}

/* Each node looks the name up for itself. */
static size_t cap_on_nodes(const struct targets *targets, const struct cap_request *request)
{
	struct words args = {};
	size_t failed;

	words_add(&args, "cap");
	if (request->name)
		words_add_option(&args, option_name(request->option), request->name);
	if (request->runtime)
		words_add(&args, "--runtime");
	words_add(&args, request->size ?: "-nbokind,limit,used,target");
	if (request->size)
		failed = targets_report(targets, words_list(&args), &result_table, "set");
	else
		failed = list_on_nodes(targets, &args);
	words_free(&args);
	return failed;
}

static void cap_here(struct cap_request *request)
{
	if (request->name)
		find_subject(&request->cap, request->option, request->name);
	if (request->size)
		change_cap(request);
	else
		list_caps(request->name ? &request->cap : NULL);
}

static int run_cap(int argc, char **argv)
{
	struct cap_request request = {};
	struct targets targets = {};
	bool check = false;
	size_t failed = 0;
	int option;

	while ((option = targets_next_option(&targets, argc, argv, options)) != -1) {
		if (option == OPT_RUNTIME) {
			request.runtime = true;
		} else if (option == OPT_CHECK) {
			check = true;
		} else if (request.name) {
			usage_error("a cap is for one user, group, cgroup or peer at a time");
		} else {
			request.option = option;
			request.name = optarg;
		}
	}
	if (check && (request.name || targets.chosen_by))
		usage_error("--check reads a file on this machine, and takes nothing else");
	if (check)
		return check_file(optional_argument_of(argc, argv));
	request.size = optind < argc ? argv[optind++] : NULL;
	targets_expect_no_arguments(argc, argv);
	if (request.size && !request.name)
		usage_error("say whom to cap, with --user, --group, --cgroup or --peer");
	if (request.size && strcasecmp(request.size, "none") != 0)
		set_number(&request.cap, OCM_A_LIMIT, parse_size("cap", request.size));

	if (targets_load(&targets))
		failed = cap_on_nodes(&targets, &request);
	else
		cap_here(&request);
	record_free(&request.cap);
	targets_free(&targets);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command cap_command = {
	.name = "cap",
	.summary = "List or set limits on borrowing and lending",
	.arguments = "[--user|--group|--cgroup|--peer NAME] [SIZE|none] [OPTION...]",
	.help = "Without SIZE, lists the caps. A cap counts every copy, and a region that would\n"
		"pass it fails with EDQUOT. Caps of users and groups are kept in\n"
		CAP_FILE_PATH "; the others last until the module is unloaded.\n"
		"Swap to the pool is not in USED. A cgroup's cap is its swap limit too; one on a\n"
		"user or group cannot cover swap. See ocmctl-swapon(8).\n\n"
		"  --user USER          what a user's programs on the node borrow\n"
		"  --group GROUP        what all members of a group borrow there, together\n"
		"  --cgroup PATH        what a cgroup and those below it borrow\n"
		"  --peer HOST          what that node is lent; 'all' is each with no cap of its own\n"
		"  --runtime            leave the file alone; the next 'ocmctl up' goes back to it\n"
		"  --check [FILE]       list the caps that the file sets; needs no module\n"
		TARGET_HELP("120"),
	.example = "ocmctl cap --user alice 200G --all",
	.table = &every_column,
	.run = run_cap,
};
