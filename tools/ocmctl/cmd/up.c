// SPDX-License-Identifier: GPL-2.0-only
/* Joining the cluster. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include <linux/oncilla.h>

#include "../lib/kernel.h"
#include "../lib/peers.h"
#include "../lib/rdma.h"
#include "../nodefile/source.h"
#include "cap_file.h"
#include "key.h"
#include "lend.h"
#include "up.h"

#define DEFAULT_OFFER	"50%"
/* Trying every node from every node would make a full mesh of a large cluster. */
#define MAX_TRIED	32
#define TRY_MS		2000

static struct nl_msg *up_request(const struct nodefile *file, long self, uint16_t port)
{
	struct nl_msg *request;
	size_t size = 0;

	for (const struct node *node = file->nodes; node < file->nodes + file->count; node++)
		size += 64 + strlen(node->name) + strlen(node->domain ?: "");
	request = request_new(OCM_CMD_UP, size);
	nla_put_u32(request, OCM_A_RANK, self);
	for (const struct node *node = file->nodes; node < file->nodes + file->count; node++) {
		struct nlattr *nest = must(nla_nest_start(request, OCM_A_NODE | NLA_F_NESTED));

		nla_put_string(request, OCM_A_NAME, node->name);
		nla_put(request, OCM_A_ADDR, node->addr.len, node->addr.bytes);
		nla_put_u16(request, OCM_A_PORT, node->port ?: port);
		if (node->domain)
			nla_put_string(request, OCM_A_DOMAIN, node->domain);
		nla_nest_end(request, nest);
	}
	return request;
}

static const char *interface_of(const struct addr *addr)
{
	const struct local_addr *local = local_addr_find(addr);

	return local ? local->interface : "no interface";
}

/* Its key is a throw-away, and it will take the node down. */
void up_refuse_selftest(const struct record *status)
{
	if (!strcmp(text_of(status, OCM_A_NAME), SELFTEST_NODE))
		die("'ocmctl selftest' is using this node: wait for it, or if it was killed, run 'ocmctl down'");
}

/* The port that the nodes whose lines have none were given so far, or 0. */
static uint16_t port_in_use(const struct nodefile *file, long self, const struct record *status)
{
	struct records listed = {};
	uint16_t port = 0;

	if (!is_up(status) || !file->nodes[self].port)
		return number_of(status, OCM_A_PORT);
	kernel_dump(OCM_CMD_NODE_GET, &listed);
	for (const struct node *node = file->nodes; !port && node < file->nodes + file->count; node++)
		for (size_t i = 0; !node->port && i < listed.count; i++)
			if (!addr_compare(&listed.at[i].addr, &node->addr))
				port = number_of(&listed.at[i], OCM_A_PORT);
	records_free(&listed);
	return port;
}

void up_join(const struct nodefile *file, long self, const struct settings *settings,
	     const struct record *status, const struct key *key)
{
	uint16_t port = number_of(&settings->numbers, OCM_A_PORT) ?:
			port_in_use(file, self, status) ?: OCM_DEFAULT_PORT;
	const struct node *node = &file->nodes[self];
	const char *interface = interface_of(&node->addr);
	struct nl_msg *request;
	int error;

	if (is_up(status) && (addr_compare(&node->addr, &status->addr) ||
			      (node->port ?: port) != number_of(status, OCM_A_PORT)))
		die("%s is up at %s port %" PRIu64 ", and cannot move to %s port %u: repeat any --interface or --suffix, or run 'ocmctl down' first",
		    node->name, addr_label(&status->addr).text, number_of(status, OCM_A_PORT),
		    addr_label(&node->addr).text, node->port ?: port);
	if (settings->soft_roce)
		soft_roce_ensure(interface);
	request = up_request(file, self, port);
	settings_put(request, &settings->numbers, key);
	error = request_send(request);
	if (error == ENODEV)
		die("%s: no RDMA device has the address %s (on %s): %s", node->name,
		    addr_label(&node->addr).text, interface, rdma_missing_advice(interface));
	if (error == EADDRINUSE)
		die("%s: port %u is taken: see 'rdma resource show cm_id', or give every node another --port",
		    node->name, node->port ?: port);
	if (error)
		die("%s: cannot come up: %s", node->name, kernel_error(error));
}

static void change_settings(const struct settings *settings, const struct record *status,
			    const struct key *key)
{
	struct nl_msg *request;

	if (settings->naming.interface || settings->naming.suffix)
		usage_error("--interface and --suffix need a node file");
	if (settings->numbers.has[OCM_A_PORT] &&
	    number_of(&settings->numbers, OCM_A_PORT) != number_of(status, OCM_A_PORT))
		die("the port cannot change while this node is up: run 'ocmctl down' first");
	if (settings->soft_roce)
		soft_roce_ensure(interface_of(&status->addr));
	request = request_new(OCM_CMD_SET, 0);
	settings_put(request, &settings->numbers, key);
	request_run(request, "change the settings");
}

static void report_self(const struct record *status, const char *source)
{
	uint64_t nodes = number_of(status, OCM_A_NODES), lend = number_of(status, OCM_A_LEND);

	printf("%s is up as rank %" PRIu64 " of %" PRIu64 " node%s%s%s, at %s port %" PRIu64 " on %s (%s), lending %s.\n",
	       text_of(status, OCM_A_NAME), number_of(status, OCM_A_RANK), nodes, plural(nodes),
	       source ? " from " : "", source ?: "", addr_label(&status->addr).text,
	       number_of(status, OCM_A_PORT),
	       status->has[OCM_A_DEVICE] ? text_of(status, OCM_A_DEVICE) : "no RDMA device",
	       interface_of(&status->addr), size_label(lend).text);
	if (number_of(status, OCM_A_KEY_GRACE_MS))
		printf("The key before stays valid for %s.\n",
		       ms_label(number_of(status, OCM_A_KEY_GRACE_MS)).text);
	report_offer(status);
}

static void report_peers(const struct record *status, bool quiet)
{
	uint64_t count = number_of(status, OCM_A_NODES), self = number_of(status, OCM_A_RANK);
	uint64_t tried = count - 1 < MAX_TRIED ? count - 1 : MAX_TRIED, answered = 0;
	struct records nodes = {};

	if (count < 2)
		return;
	/* The neighbours in rank, on both sides. */
	for (uint64_t i = 0; i < tried; i++)
		peers_probe((i % 2 ? self + count - 1 - i / 2 : self + 1 + i / 2) % count);
	peers_wait(&nodes, ALL_RANKS, TRY_MS);
	for_each_record(node, &nodes)
		answered += is_up(node) && node->has[OCM_A_RANK] && !has_rank(node, self);
	if (!quiet && tried < count - 1)
		printf("%" PRIu64 " other node%s answered, of %" PRIu64 " tried; 'ocmctl nodes' tries them all.\n",
		       answered, plural(answered), tried);
	else if (!quiet)
		printf("%" PRIu64 " of %" PRIu64 " other node%s answered%s.\n", answered, tried,
		       plural(tried), answered < tried ? "; nodes may join in any order" : "");
	peers_report(&nodes, status, quiet);
	records_free(&nodes);
}

/* Absent nodes may yet join. With @only_list, what the others offer may be about to change too. */
static void report_shortage(const struct record *status, bool only_list)
{
	struct shortage shortage;

	if (peers_fall_short(0, &shortage) &&
	    (shortage.lacking == LISTED || (shortage.lacking != ANSWERS && !only_list)))
		warnx("programs here cannot borrow with the defaults: %s; %s", shortage.problem,
		      shortage.fix);
	else if (number_of(status, OCM_A_NODES) == 1)
		puts("It is alone, so it lends to itself: that adds no memory until more nodes are listed.");
}

static int run_up(int argc, char **argv)
{
	enum { OPT_QUIET = OPT_OWN, OPT_NO_PROBE };
	static const struct option options[] = {
		SETTINGS_OPTIONS,
		{ "quiet", no_argument, NULL, OPT_QUIET },
		{ "no-probe", no_argument, NULL, OPT_NO_PROBE },
		{}
	};
	bool quiet = false, probe = true, has_key;
	struct settings settings = {};
	struct nodefile file = {};
	struct record status = {};
	struct cap_file caps;
	const char *path;
	struct key key;
	long self = -1;
	int option;

	while ((option = next_option(argc, argv, options)) != -1) {
		quiet |= option == OPT_QUIET;
		probe &= option != OPT_NO_PROBE;
		settings_set_option(&settings, option, optarg);
	}
	path = optional_argument_of(argc, argv);

	/* Everything that can be wrong with the input is found before anything changes. */
	if (module_is_loaded())
		kernel_status(&status);
	up_refuse_selftest(&status);
	has_key = settings.key_path || !is_up(&status);
	if (has_key)
		key_load(&key, settings.key_path ?: DEFAULT_KEY_PATH);
	if (path || source_has_default() || !is_up(&status)) {
		source_load(&file, path);
		self = resolve_nodes(&file, &settings.naming, true);
	}
	if (!is_up(&status) && !settings.numbers.has[OCM_A_LEND])
		settings_set_option(&settings, OPT_LEND, DEFAULT_OFFER);
	cap_file_load(&caps, CAP_FILE_PATH);

	module_load();
	/* First, so that nobody borrows before the caps hold. */
	cap_file_apply(&caps);
	cap_file_free(&caps);
	if (self >= 0)
		up_join(&file, self, &settings, &status, has_key ? &key : NULL);
	else
		change_settings(&settings, &status, has_key ? &key : NULL);
	explicit_bzero(&key, sizeof(key));

	kernel_status_up(&status);
	report_self(&status, quiet ? NULL : file.source);
	if (status.has[OCM_A_DEVICE])
		soft_roce_reserve(text_of(&status, OCM_A_DEVICE), quiet);
	if (probe)
		report_peers(&status, quiet);
	report_shortage(&status, quiet || !probe);
	record_free(&status);
	nodefile_free(&file);
	return EXIT_SUCCESS;
}

const struct command up_command = {
	.name = "up",
	.summary = "Join the cluster, or change its nodes and this node's settings",
	.arguments = "[NODEFILE] [OPTION...]",
	.help = SOURCE_HELP
		"A node that is up keeps the settings that are not named, and its regions.\n"
		"The caps of users and groups become those in " CAP_FILE_PATH ", if it exists.\n\n"
		"  --lend SIZE|N%       memory to offer to others (" DEFAULT_OFFER ")\n"
		"  --key FILE           the cluster key (" DEFAULT_KEY_PATH "); - is standard input\n"
		"  --key-grace SECONDS  how long the key before stays valid (3600)\n"
		"  --copies N           copies of a region that does not ask, 1 to 3 (1)\n"
		"  --encrypt 0|1        encrypt all that this node borrows, except named regions (0)\n"
		"  --suspicion SECONDS  silence after which another copy is used (3)\n"
		"  --timeout SECONDS    silence after which an access fails (30)\n"
		"  --lease SECONDS      silence after which a node's memory is given up (120)\n"
		"  --port PORT          the RDMA port of nodes whose line has none (18600)\n"
		"  --tos N              the RoCE traffic class, 0 to 255\n"
		"  --ack-timeout N      resend a packet after 4.096 us times 2 to the N (16)\n"
		"  --confirm-writes 0|1 follow writes with a read, as iWARP always does (0)\n"
		"  --soft-roce          set up RDMA in software if the interface has no card\n"
		NAMING_HELP
		"  --quiet              do not list the nodes that are merely absent\n"
		"  --no-probe           do not try the other nodes\n",
	.example = "ocmctl up hosts.txt --lend 64G --copies 2",
	.run = run_up,
};
