// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl ls and rm, and the helpers that they share with put and get. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#include <linux/oncilla.h>

#include "../command.h"
#include "../lib/kernel.h"
#include "../lib/table.h"
#include "named.h"

char *quoted(const char *text)
{
	size_t left = strlen(text);
	int saved = errno;
	char *result = xcalloc(4 * left + 3, 1), *out = result;

	*out++ = '\'';
	while (left) {
		mbstate_t state = {};
		wchar_t wide;
		size_t len = mbrtowc(&wide, text, left, &state);

		if (len > left || !iswprint(wide) || wide == '\\') {
			len = 1;
			out += sprintf(out, "\\x%02x", (unsigned char)*text);
		} else {
			out = mempcpy(out, text, len);
		}
		text += len;
		left -= len;
	}
	*out = '\'';
	errno = saved;
	return result;
}

void check_region_name(const char *name)
{
	if (!*name || strlen(name) > OCM_NAME_MAX)
		usage_error("a name has 1 to %d bytes, not %zu", OCM_NAME_MAX, strlen(name));
}

/* Opens the device once, so that a later ENOENT or EACCES can only be about a region. */
void check_device(void)
{
	int fd = open(OCM_DEVICE_PATH, O_RDWR | O_CLOEXEC);

	if (fd < 0 && errno == ENOENT && !module_is_loaded())
		die(NOT_LOADED_MESSAGE);
	if (fd < 0)
		die_errno("cannot open " OCM_DEVICE_PATH);
	close(fd);
}

const char *named_error(int error)
{
	switch (error) {
	case ENOENT:
		return "no region has that name; see 'ocmctl ls'";
	case EEXIST:
		return "a region has that name already; 'ocmctl rm' removes it";
	case EINPROGRESS:
		return "it is still being written";
	case EACCES:
		return "permission denied; 'ocmctl ls' shows its owner and mode";
	case ENETDOWN:
		return NOT_UP_MESSAGE;
	case EHOSTUNREACH:
		return "a node that is needed does not answer; see 'ocmctl nodes'";
	case ETIMEDOUT:
		return "other nodes kept it busy for the whole timeout";
	case ENOTUNIQ:
		return "a long partition left two regions with that name; 'ocmctl rm' removes both";
	case ENOMEM:
		return "the donors have too little memory; see 'ocmctl nodes'";
	case ENOSPC:
		return "there are fewer donors, or failure domains, than copies";
	case EDQUOT:
		return "that would pass a cap; see 'ocmctl cap'";
	case ENFILE:
		return "a donor has too many named regions, or too many users of them";
	case EFBIG:
		return "a region holds at most 64 TiB";
	case EIO:
		return "a part of it is lost, or its donors do not answer; see 'ocmctl nodes'";
	case EINVAL:
		return "invalid argument; OCM_VERBOSE=1 says which";
	default:
		return strerror(error);
	}
}

static const struct table names_table = {
	.name = "names",
	.columns = (const int[]){
		FIELD_MODE, FIELD_USER, FIELD_GROUP, OCM_A_LENGTH, OCM_A_COPIES, FIELD_PERSISTENT,
		FIELD_DRAFT, OCM_A_NAME, OCM_A_UID, OCM_A_GID, OCM_A_JOB, 0
	},
	.shown = 8,
};

static void describe(struct record *row, const struct ocm_name *name)
{
	const struct group *group = getgrgid(name->gid);
	char text[16];

	set_text(row, OCM_A_NAME, name->name);
	set_text(row, OCM_A_JOB, name->job[0] ? name->job : NULL);
	set_text(row, FIELD_USER, user_name(name->uid));
	snprintf(text, sizeof(text), "%u", name->gid);
	set_text(row, FIELD_GROUP, group ? group->gr_name : text);
	snprintf(text, sizeof(text), "%04o", name->mode);
	set_text(row, FIELD_MODE, text);
	set_number(row, OCM_A_UID, name->uid);
	set_number(row, OCM_A_GID, name->gid);
	set_number(row, OCM_A_LENGTH, name->length);
	set_number(row, OCM_A_COPIES, name->copies);
	set_number(row, FIELD_PERSISTENT, !!(name->flags & OCM_ATTR_PERSISTENT));
	set_number(row, FIELD_DRAFT, !!(name->flags & OCM_ATTR_DRAFT));
}

static int run_ls(int argc, char **argv)
{
	struct records rows = {};
	struct ocm_name *names;
	unsigned int silent;
	int count;

	next_option(argc, argv, NULL);
	expect_no_arguments(argc, argv);
	check_device();
	count = ocm_list(&names, sizeof(*names), &silent);
	if (count < 0)
		die("cannot list the named regions: %s", named_error(errno));
	for (int i = 0; i < count; i++)
		describe(records_add(&rows), &names[i]);
	table_print(&names_table, &rows);
	records_free(&rows);
	free(names);
	if (silent)
		warnx("some nodes do not answer, so names may be missing; see 'ocmctl nodes'");
	return silent ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command ls_command = {
	.name = "ls",
	.summary = "List the cluster's named regions",
	.arguments = "[OPTION...]",
	.help = "A PERSISTENT region stays until 'ocmctl rm'; others end with their last user.\n"
		"A DRAFT is still being written. Fails after the list if a node is silent.\n\n",
	.example = "ocmctl ls -o name,length,job",
	.table = &names_table,
	.run = run_ls,
};

static int run_rm(int argc, char **argv)
{
	static const struct option options[] = { { "force", no_argument, NULL, 'f' }, {} };
	int status = EXIT_SUCCESS;
	bool force = false;

	while (next_option(argc, argv, options) != -1)
		force = true;
	if (optind == argc)
		usage_error("rm needs a name");
	for (int i = optind; i < argc; i++)
		check_region_name(argv[i]);
	check_device();

	for (int i = optind; i < argc; i++) {
		char *name;

		if (!ocm_unlink(argv[i]) || (force && errno == ENOENT))
			continue;
		name = quoted(argv[i]);
		warnx("cannot remove %s: %s", name,
		      errno == EACCES ? "only its owner and root may" : named_error(errno));
		free(name);
		status = EXIT_FAILURE;
	}
	return status;
}

const struct command rm_command = {
	.name = "rm",
	.summary = "Remove named regions",
	.arguments = "[--force] NAME...",
	.help = "The name is free at once. The memory goes back to the donors when the last\n"
		"program that uses the region has closed it.\n\n"
		"  -f, --force          do not fail on a name that no region has\n",
	.example = "ocmctl rm genome",
	.letters = "f",
	.run = run_rm,
};
