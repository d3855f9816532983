// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl rm and expire, and the helpers that they share with ls, put and get. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#include <linux/oncilla.h>

#include "../command.h"
#include "../lib/kernel.h"
#include "../lib/units.h"
#include "named.h"

#define MAX_NODES	4096	/* with which named regions work */
#define MAX_NAMED	8	/* nodes, in one message */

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
		return "a long partition left two regions with that name; 'ocmctl rm' removes one";
	case ENOMEM:
		return "the donors have too little memory; see 'ocmctl nodes'";
	case ENOSPC:
		return "there are fewer donors, or failure domains, than copies";
	case EDQUOT:
		return "that would pass a cap; see 'ocmctl cap'";
	case ENFILE:
		return "a node has too many named regions, or too many users of them";
	case EFBIG:
		return "a region holds at most 64 TiB";
	case EIO:
		return "a part of it is lost, or its donors do not answer; see 'ocmctl nodes'";
	case EOPNOTSUPP:
		return "its donors run a release that cannot keep an expiry; upgrade them first";
	case EINVAL:
		return "invalid argument; OCM_VERBOSE=1 says which";
	default:
		return strerror(error);
	}
}

/* Frees @list, which may be NULL. */
static char *list_append(char *list, const char *comma, const char *item)
{
	char *longer = xasprintf("%s%s%s", list ?: "", list ? comma : "", item);

	free(list);
	return longer;
}

struct silence find_silence(void)
{
	struct silence silence = { .nodes = xcalloc(MAX_NODES, sizeof(*silence.nodes)) };
	int count = ocm_silent_nodes(silence.nodes, MAX_NODES);

	for (; silence.count < MIN(count, MAX_NODES); silence.count++)
		if (!silence.count || silence.nodes[silence.count].wait_ms > silence.wait_ms)
			silence.wait_ms = silence.nodes[silence.count].wait_ms;
	return silence;
}

char *describe_silence(const struct silence *silence)
{
	const char *them = silence->count == 1 ? "it" : "them";
	char *names = NULL, *who, *text;

	for (int i = 0; i < MIN(silence->count, MAX_NAMED); i++)
		names = list_append(names, ", ", make_printable(silence->nodes[i].name));
	if (silence->count > MAX_NAMED)
		who = xasprintf("%s and %d more do", names, silence->count - MAX_NAMED);
	else
		who = xasprintf("%s do%s", names, silence->count == 1 ? "es" : "");

	if (silence->wait_ms < 0)
		text = xasprintf("%s not answer, and too few nodes do to go on without %s", who, them);
	else if (silence->wait_ms)
		text = xasprintf("%s not answer, and can be ignored in %s, when the lease ends", who,
				 ms_label(roundup(silence->wait_ms, 1000)).text);
	else
		text = xasprintf("%s not answer, and the lease has ended", who);
	free(names);
	free(who);
	return text;
}

char *name_donors(const struct ocm_name *name, const struct records *nodes)
{
	char *list = NULL;

	for (uint32_t i = 0; i < name->nr_donors; i++) {
		char rank[16];
		const char *text = rank;

		snprintf(rank, sizeof(rank), "%u", name->donors[i]);
		for_each_record(node, nodes)
			if (node->has[OCM_A_RANK] && number_of(node, OCM_A_RANK) == name->donors[i])
				text = text_of(node, OCM_A_NAME);
		list = list_append(list, ",", text);
	}
	return list;
}

/* NULL unless the region is lost. */
static char *describe_loss(const char *name)
{
	struct ocm_name *names = NULL;
	int count = ocm_list(&names, sizeof(*names), NULL);
	struct records nodes = {};
	char *text = NULL, *donors;

	for (int i = 0; i < count && !text; i++) {
		if (strcmp(names[i].name, name) != 0 || names[i].state != OCM_STATE_LOST)
			continue;
		kernel_try_dump(OCM_CMD_NODE_GET, &nodes);
		donors = name_donors(&names[i], &nodes);
		text = xasprintf("it is lost: %s of %s has no copy left (its donors were %s); 'ocmctl rm' frees the name",
				 size_label(names[i].lost).text, size_label(names[i].length).text,
				 donors ? make_printable(donors) : "taken off the node list");
		free(donors);
	}
	records_free(&nodes);
	free(names);
	return text;
}

const char *named_error_of(const char *name, int error)
{
	static char *text;
	struct silence silence;

	if (error != EIO && error != EHOSTUNREACH)
		return named_error(error);
	free(text);
	text = name ? describe_loss(name) : NULL;
	if (!text) {
		silence = find_silence();
		text = silence.count ? describe_silence(&silence) : NULL;
		free(silence.nodes);
	}
	return text ?: named_error(error);
}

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
		      errno == EACCES ? "only its owner and root may" : named_error_of(NULL, errno));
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

static int run_expire(int argc, char **argv)
{
	int status = EXIT_SUCCESS;
	uint64_t expire_ms;

	next_option(argc, argv, NULL);
	if (argc - optind < 2)
		usage_error("expire needs a time and a name");
	expire_ms = parse_expiry("expire", argv[optind++]);
	for (int i = optind; i < argc; i++)
		check_region_name(argv[i]);
	check_device();

	for (int i = optind; i < argc; i++) {
		char *name;

		if (!ocm_expire(argv[i], expire_ms))
			continue;
		name = quoted(argv[i]);
		warnx("cannot change the expiry of %s: %s", name,
		      errno == EACCES ? "only its owner and root may" :
		      errno == EINVAL ? "it is not persistent, and ends with its last user" :
					named_error_of(argv[i], errno));
		free(name);
		status = EXIT_FAILURE;
	}
	return status;
}

const struct command expire_command = {
	.name = "expire",
	.summary = "Set when persistent regions are removed",
	.arguments = "TIME|never NAME...",
	.help = "TIME counts from now, and is in s, min, h, d or w. The region is then removed\n"
		"as by 'ocmctl rm'. 'ocmctl ls' shows the time that is left.\n\n",
	.example = "ocmctl expire 30d genome",
	.run = run_expire,
};
