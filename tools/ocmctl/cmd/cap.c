// SPDX-License-Identifier: GPL-2.0-only
/* Caps on what a user or a cgroup borrows, and on what a peer is lent. */
#include <errno.h>
#include <fts.h>
#include <mntent.h>
#include <netdb.h>
#include <pwd.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <linux/magic.h>

#include "../command.h"
#include "../lib/kernel.h"
#include "../lib/lookup.h"
#include "../lib/peers.h"
#include "../lib/table.h"

enum {
	OPT_USER = OPT_OWN,
	OPT_CGROUP,
	OPT_PEER,
};

static const struct table cap_table = {
	.name = "cap",
	.columns = (const int[]){ FIELD_KIND, FIELD_TARGET, OCM_A_LIMIT, OCM_A_USED,
				  OCM_A_UID, OCM_A_CGROUP, OCM_A_ADDR, OCM_A_ANY_PEER, 0 },
	.shown = 4,
};

static uid_t find_user(const char *name)
{
	const struct passwd *user;

	if (is_number(name))
		return parse_count("--user", name, 0, UINT32_MAX - 1);
	user = getpwnam(name);
	if (!user)
		die("there is no user '%s'", name);
	return user->pw_uid;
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

	if (option == OPT_USER) {
		set_number(subject, OCM_A_UID, find_user(value));
	} else if (option == OPT_CGROUP) {
		set_number(subject, OCM_A_CGROUP, find_cgroup(value));
	} else if (!strcmp(value, "all")) {
		set_number(subject, OCM_A_ANY_PEER, true);
	} else {
		addr = find_peer(value);
		set_addr(subject, &addr);
	}
}

static bool same_subject(const struct record *a, const struct record *b)
{
	static const int numbers[] = { OCM_A_UID, OCM_A_CGROUP, OCM_A_ANY_PEER };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (a->has[numbers[i]] != b->has[numbers[i]] ||
		    number_of(a, numbers[i]) != number_of(b, numbers[i]))
			return false;
	return !addr_compare(&a->addr, &b->addr);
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

		if (cap->has[OCM_A_UID]) {
			set_text(cap, FIELD_KIND, "user");
			set_text(cap, FIELD_TARGET, user_name(number_of(cap, OCM_A_UID)));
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
		if (!subject || same_subject(cap, subject))
			caps->at[kept++] = *cap;
		else
			record_free(cap);
	}
	caps->count = kept;
}

static void set_cap(const struct record *subject)
{
	struct nl_msg *request = request_new(OCM_CMD_CAP_SET, 0);

	if (subject->has[OCM_A_UID])
		nla_put_u32(request, OCM_A_UID, number_of(subject, OCM_A_UID));
	else if (subject->has[OCM_A_CGROUP])
		nla_put_u64(request, OCM_A_CGROUP, number_of(subject, OCM_A_CGROUP));
	else if (subject->has[OCM_A_ADDR])
		nla_put(request, OCM_A_ADDR, subject->addr.len, subject->addr.bytes);
	else
		nla_put_flag(request, OCM_A_ANY_PEER);
	if (subject->has[OCM_A_LIMIT])
		nla_put_u64(request, OCM_A_LIMIT, number_of(subject, OCM_A_LIMIT));
	request_run(request, "change the cap");
}

static int run_cap(int argc, char **argv)
{
	static const struct option options[] = {
		{ "user", required_argument, NULL, OPT_USER },
		{ "cgroup", required_argument, NULL, OPT_CGROUP },
		{ "peer", required_argument, NULL, OPT_PEER },
		{}
	};
	const char *name = NULL, *size;
	struct record subject = {};
	struct records caps = {};
	int option, kind = 0;

	while ((option = next_option(argc, argv, options)) != -1) {
		if (name)
			usage_error("a cap is for one user, cgroup or peer at a time");
		kind = option;
		name = optarg;
	}
	size = optional_argument_of(argc, argv);
	if (size && !name)
		usage_error("say whom to cap, with --user, --cgroup or --peer");
	if (size && strcasecmp(size, "none") != 0)
		set_number(&subject, OCM_A_LIMIT, parse_size("cap", size));
	if (name)
		find_subject(&subject, kind, name);
	if (size)
		set_cap(&subject);

	get_caps(&caps, name ? &subject : NULL);
	if (!size) {
		name_caps(&caps);
		table_print(&cap_table, &caps);
	} else if (caps.count && number_of(caps.at, OCM_A_USED) > number_of(caps.at, OCM_A_LIMIT)) {
		warnx("%s already holds %s, which it keeps; the cap refuses more", name,
		      size_label(number_of(caps.at, OCM_A_USED)).text);
	}
	records_free(&caps);
	return EXIT_SUCCESS;
}

const struct command cap_command = {
	.name = "cap",
	.summary = "List or set limits on borrowing and lending",
	.arguments = "[--user USER | --cgroup PATH | --peer HOST|all] [SIZE|none]",
	.help = "Without SIZE, lists the caps. A cap counts every copy, and a region that would\n"
		"pass it fails with EDQUOT. Caps last until the module is unloaded.\n\n"
		"  --user USER          what a user's programs on this node borrow\n"
		"  --cgroup PATH        what a cgroup and those below it borrow\n"
		"  --peer HOST          what that node is lent; 'all' is each with no cap of its own\n",
	.example = "ocmctl cap --user alice 200G",
	.table = &cap_table,
	.run = run_cap,
};
