// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl doctor: checks this node, its path to each peer and the pool, and suggests fixes. */
#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <linux/oncilla.h>

#include <oncillamem.h>

#include "../cmd/key.h"
#include "../command.h"
#include "../lib/findings.h"
#include "../lib/kernel.h"
#include "../lib/lookup.h"
#include "../lib/measure.h"
#include "../lib/modules.h"
#include "../lib/peers.h"
#include "../lib/rdma.h"
#include "../lib/table.h"
#include "../live/survey.h"
#include "verdict.h"

#define GROUP		"oncilla"
#define PROBE_MS	8000
/* Extra time for each node, since the module connects to a long list in batches. */
#define PROBE_EACH_MS	20
#define FULL_MTU	4096

struct doctor {
	struct findings findings;
	struct record status;
	struct utsname system;
	const char *key_path;
	bool only_pool, only_borrow;
};

static const struct table doctor_table = {
	.name = "doctor",
	.columns = (const int[]){ FIELD_RESULT, FIELD_CHECK, FIELD_MESSAGE, FIELD_FIX,
				  OCM_A_RANK, OCM_A_NAME, FIELD_LATENCY_NS, FIELD_BANDWIDTH, 0 },
	.shown = 4,
};

static void check_module(struct doctor *doctor)
{
	char *path = module_path("oncilla");

	if (module_is_loaded()) {
		kernel_status(&doctor->status);
		note(&doctor->findings, OK, "module", NULL, "loaded, with protocol versions %" PRIu64 " to %" PRIu64,
		     number_of(&doctor->status, OCM_A_VERSION_MIN),
		     number_of(&doctor->status, OCM_A_VERSION_MAX));
	} else if (path) {
		note(&doctor->findings, FAIL, "module", "run 'ocmctl up NODEFILE' as root, which loads it",
		     "installed, but not loaded");
	} else {
		note(&doctor->findings, FAIL, "module", "run 'make && make install' in Oncilla's source",
		     "not installed for kernel %s", doctor->system.release);
	}
	free(path);
}

/*
 * A vendor's stack, such as MLNX_OFED or DOCA-OFED, replaces ib_core. The module works only with
 * the ib_core that it was built against, and the kernel refuses to load it with another.
 */
static void check_stack(struct doctor *doctor)
{
	char *core = module_path("ib_core"), *ours = module_path("oncilla");
	int mismatches = core && ours ? module_mismatches(ours, core) : -1;
	bool vendors = core && !strstr(core, "/kernel/");
	const char *whose = vendors ? "a vendor's" : "the kernel's own";

	if (mismatches > 0)
		note(&doctor->findings, module_is_loaded() ? WARN : FAIL, "stack",
		     "rebuild the module: remove and install it in dkms, or run 'make && make install' in Oncilla's source",
		     "%s was built against another RDMA stack than %s, and will not load", ours, core);
	else if (core && !access("/sys/module/ib_core", F_OK) && vendors != rdma_stack_is_vendors())
		note(&doctor->findings, WARN, "stack", "reboot, or restart the RDMA stack",
		     "the loaded RDMA stack is not the installed one, %s", core);
	else
		note(&doctor->findings, OK, "stack", NULL, "%s RDMA stack%s", whose,
		     mismatches ? "" : ", which the module was built against");
	free(ours);
	free(core);
}

static void check_charging(struct doctor *doctor)
{
	char line[4096], *rest = line, *word;

	read_text(line, sizeof(line), "/proc/cmdline");
	while ((word = strsep(&rest, " ")))
		if (strstr(word, "cgroup.memory=") == word && strstr(word, "nokmem"))
			note(&doctor->findings, WARN, "cgroups", "boot without nokmem, unless you trust every user",
			     "with %s, a job's limit covers its regions' pages, but not the kernel memory that tracks them",
			     word);
}

static void check_key(struct doctor *doctor)
{
	const char *path = doctor->key_path ?: DEFAULT_KEY_PATH;
	char *problem, *fix;
	struct key key;

	if (!doctor->key_path && is_up(&doctor->status) && access(path, F_OK) && errno == ENOENT) {
		note(&doctor->findings, OK, "key", NULL, "in the module; there is no %s, so name its file with --key to check that",
		     path);
		return;
	}
	if (geteuid() && access(path, R_OK) && errno == EACCES) {
		note(&doctor->findings, OK, "key", NULL, "%s is closed to this user; root can check more", path);
		return;
	}
	problem = key_read(&key, path);
	explicit_bzero(&key, sizeof(key));
	if (!problem) {
		note(&doctor->findings, OK, "key", NULL, "%s holds a key that only its owner can read", path);
		return;
	}
	/* The advice follows the last colon. */
	fix = strrchr(problem, ':');
	if (fix)
		*fix = '\0';
	note(&doctor->findings, FAIL, "key", fix ? fix + 2 : NULL, "%s", problem);
	free(problem);
}

static void check_permissions(struct doctor *doctor)
{
	const char *fix = "run 'groupadd -rf " GROUP "; chgrp " GROUP " " OCM_DEVICE_PATH "; chmod 660 "
			  OCM_DEVICE_PATH "'; the udev rule from 'make install' does so at each load";
	const struct group *group = getgrnam(GROUP);
	struct stat device;

	if (stat(OCM_DEVICE_PATH, &device) || !S_ISCHR(device.st_mode))
		note(&doctor->findings, FAIL, "permissions", "mount devtmpfs on /dev, or pass the device to the container",
		     "there is no device " OCM_DEVICE_PATH);
	else if (device.st_mode & S_IWOTH)
		note(&doctor->findings, WARN, "permissions", fix, "every user can borrow through " OCM_DEVICE_PATH);
	else if (!group || device.st_gid != group->gr_gid || (device.st_mode & 0060) != 0060)
		note(&doctor->findings, access(OCM_DEVICE_PATH, W_OK) ? FAIL : WARN, "permissions", fix,
		     OCM_DEVICE_PATH " is not open to the group " GROUP);
	else if (access(OCM_DEVICE_PATH, R_OK | W_OK))
		note(&doctor->findings, FAIL, "permissions", "as root, run 'usermod -aG " GROUP " USER'; then log in again",
		     "%s is not in the group " GROUP, user_name(getuid()));
	else
		note(&doctor->findings, OK, "permissions", NULL, OCM_DEVICE_PATH " is open to the group " GROUP);
}

static bool check_port(struct doctor *doctor, const struct rdma_port *port, const char *interface)
{
	char state[32], *fix;
	const char *name;

	read_text(state, sizeof(state), RDMA_CLASS "/%s/ports/%u/state", port->device, port->number);
	name = strchr(state, ' ') ? strchr(state, ' ') + 1 : "in an unknown state";
	if (!strcmp(name, "ACTIVE")) {
		note(&doctor->findings, OK, "port", NULL, "%s port %u is active", port->device, port->number);
		return true;
	}
	if (!strcmp(name, "INIT"))
		fix = xstrdup("start a subnet manager, such as opensm");
	else
		fix = xasprintf("run 'ip link set %s up', and check the cable and the switch", interface);
	note(&doctor->findings, FAIL, "port", fix, "%s port %u is %s", port->device, port->number, name);
	free(fix);
	return false;
}

static void check_mtu(struct doctor *doctor, const struct rdma_port *port, const char *interface)
{
	uint64_t mtu = number_of(&doctor->status, OCM_A_MTU);
	char link[32], frame[16], *cause, *fix;

	read_text(link, sizeof(link), RDMA_CLASS "/%s/ports/%u/link_layer", port->device, port->number);
	read_text(frame, sizeof(frame), "/sys/class/net/%s/mtu", interface);
	/* An IPoIB interface's own MTU has no effect on RDMA. */
	if (!strcmp(link, "InfiniBand")) {
		cause = xasprintf("the subnet sets the MTU of %s", port->device);
		fix = xstrdup("if the switches allow it, have the subnet manager use an MTU of 4096 (mtu=5 in OpenSM's partitions.conf)");
	} else {
		cause = xasprintf("%s has MTU %s", interface, frame);
		fix = xasprintf("if the switches allow it, run 'ip link set %s mtu 9000' on every node",
				interface);
	}
	note(&doctor->findings, mtu < FULL_MTU ? WARN : OK, "mtu", mtu < FULL_MTU ? fix : NULL,
	     "%s, so RDMA packets carry %" PRIu64 " bytes%s", cause, mtu,
	     mtu < FULL_MTU ? " and a page takes several" : "");
	free(fix);
	free(cause);
}

/* The group's type is DMA or DMA-FQ if it translates, and identity if it passes through. */
static void check_iommu(struct doctor *doctor, const struct rdma_port *port)
{
	char type[16];

	read_text(type, sizeof(type), RDMA_CLASS "/%s/device/iommu_group/type", port->device);
	if (!strncmp(type, "DMA", strlen("DMA")))
		note(&doctor->findings, WARN, "iommu",
		     "if you trust this machine's devices, boot with iommu=pt (on arm64, iommu.passthrough=1)",
		     "%s is behind an IOMMU that translates, so each read and write also pays for a mapping",
		     port->device);
}

/* Returns whether the port is active. */
static bool check_device(struct doctor *doctor, const struct rdma_port *port, const char *interface)
{
	char parent[IF_NAMESIZE], wanted[IF_NAMESIZE], *fix;
	bool soft = rdma_is_soft_roce(port, parent);

	soft_roce_parent(interface, wanted);
	fix = xasprintf("run 'rdma link delete %s', then 'ocmctl up --soft-roce'", port->device);
	if (soft && strcmp(parent, wanted) != 0)
		note(&doctor->findings, FAIL, "device", fix, "%s is Soft-RoCE on %s, where it misses the packets of %s",
		     port->device, parent, interface);
	else
		note(&doctor->findings, OK, "device", NULL, "%s serves %s%s", port->device, interface,
		     soft ? ", in software (Soft-RoCE)" : "");
	free(fix);
	if (!soft)
		check_iommu(doctor, port);
	return check_port(doctor, port, interface);
}

/* For a node that is down, and so has no address: checks any interface with an RDMA device. */
static void check_any_device(struct doctor *doctor)
{
	struct rdma_port port;
	char *fix;

	for (const struct local_addr *local = local_addrs(); local->addr.len; local++) {
		if (rdma_find_port(local->interface, &port)) {
			check_device(doctor, &port, local->interface);
			return;
		}
	}
	fix = rdma_missing_advice("this node's interface");
	note(&doctor->findings, FAIL, "device", fix, "no interface with an address has an RDMA device");
	free(fix);
}

/* Some kernels' rxe stops for good when its interface goes down, yet shows an active port. */
static void check_soft_roce_works(struct doctor *doctor, const struct rdma_port *port)
{
	uint64_t rank = number_of(&doctor->status, OCM_A_RANK);
	char parent[IF_NAMESIZE], *fix;
	struct records nodes = {};

	if (!rdma_is_soft_roce(port, parent))
		return;
	fix = xasprintf("run 'rdma link delete %s && rdma link add %s type rxe netdev %s'",
			port->device, port->device, parent);
	peers_probe(rank);
	peers_wait(&nodes, rank, PROBE_MS);
	for_each_record(node, &nodes)
		if (has_rank(node, rank) && peer_reason(node))
			note(&doctor->findings, FAIL, "device", fix,
			     "%s cannot even connect this node to itself, as happens once %s has been down",
			     port->device, parent);
	records_free(&nodes);
	free(fix);
}

static void check_key_room(struct doctor *doctor)
{
	const struct record *status = &doctor->status;
	uint64_t most = number_of(status, OCM_A_LENT) + number_of(status, OCM_A_KEY_ROOM);
	uint64_t lend = number_of(status, OCM_A_LEND);

	if (status->has[OCM_A_KEY_ROOM] && most < lend && most < total_memory())
		note(&doctor->findings, WARN, "keys",
		     "raise max_mr in the card's driver or firmware (see 'ibv_devinfo -v'), or lower --lend",
		     "the remote keys of %s limit lending to %s, of the %s that this node offers",
		     text_of(status, OCM_A_DEVICE), size_label(most).text, size_label(lend).text);
}

static void check_own_device(struct doctor *doctor)
{
	const struct record *status = &doctor->status;
	const struct local_addr *local = local_addr_find(&status->addr);
	struct rdma_port port = { .number = number_of(status, OCM_A_DEVICE_PORT) };
	char *fix;

	if (!local) {
		note(&doctor->findings, FAIL, "device", "give the interface its address back, or run 'ocmctl down' and 'ocmctl up'",
		     "no interface has this node's address, %s", addr_label(&status->addr).text);
	} else if (!status->has[OCM_A_DEVICE]) {
		fix = rdma_missing_advice(local->interface);
		note(&doctor->findings, FAIL, "device", fix, "no RDMA device serves %s", local->interface);
		free(fix);
	} else {
		snprintf(port.device, sizeof(port.device), "%s", text_of(status, OCM_A_DEVICE));
		if (check_device(doctor, &port, local->interface))
			check_soft_roce_works(doctor, &port);
		check_mtu(doctor, &port, local->interface);
		check_key_room(doctor);
	}
}

static struct record *measure_peer(struct doctor *doctor, const struct record *node)
{
	const char *name = text_of(node, OCM_A_NAME);
	uint64_t mtu = number_of(node, OCM_A_MTU);
	struct measurement speed = {};
	struct record *finding;
	int error;

	error = measure_node(number_of(node, OCM_A_RANK), &speed);
	if (error == ENOMEM && !number_of(node, OCM_A_LEND))
		return note(&doctor->findings, OK, "peer", NULL, "%s answers; it lends nothing, so it was not measured",
			    name);
	if (error == ENOMEM || error == EDQUOT)
		return note(&doctor->findings, WARN, "peer", error == ENOMEM ? "raise 'ocmctl lend' there" :
			    "see 'ocmctl cap' on both nodes", "%s answers, but %s, so it was not measured",
			    name, error == ENOMEM ? "has no memory free" : "a cap is reached");
	if (error == EACCES || error == ENOENT)
		return note(&doctor->findings, WARN, "peer", "see the permissions above",
			    "%s answers, but measuring it takes " OCM_DEVICE_PATH, name);
	if (error)
		return note(&doctor->findings, FAIL, "peer", "check that every switch on the way carries the full MTU ('ping -M do -s SIZE'), and see dmesg on both nodes",
			    "%s answers, but %s", name,
			    error == EILSEQ ? "returned wrong data" :
			    error == EIO ? "data does not get through" : strerror(error));

	finding = note(&doctor->findings, OK, "peer", NULL, "%s: %s to read 4K, %s/s%s", name,
		       ns_label(speed.latency_ns).text, size_label(speed.bandwidth).text,
		       mtu && mtu < number_of(&doctor->status, OCM_A_MTU) ? ", with a smaller MTU" : "");
	set_number(finding, FIELD_LATENCY_NS, speed.latency_ns);
	set_number(finding, FIELD_BANDWIDTH, speed.bandwidth);
	return finding;
}

static void check_peer(struct doctor *doctor, const struct record *node)
{
	struct record *finding;
	char *problem;

	if (peer_reason(node)) {
		problem = peer_problem(node, &doctor->status);
		finding = note(&doctor->findings, FAIL, "peer", peer_fix(node), "%s", problem);
		free(problem);
	} else if (doctor->only_pool) {
		return;
	} else {
		finding = measure_peer(doctor, node);
	}
	set_number(finding, OCM_A_RANK, number_of(node, OCM_A_RANK));
	set_text(finding, OCM_A_NAME, text_of(node, OCM_A_NAME));
}

static bool is_named(const struct record *node, const char *name)
{
	struct addr addr;

	if (!node->has[OCM_A_RANK])
		return false;
	if (is_number(name))
		return has_rank(node, strtoull(name, NULL, 10));
	if (addr_parse(&addr, name))
		return !addr_compare(&addr, &node->addr);
	return same_host(text_of(node, OCM_A_NAME), name);
}

static void check_named_peer(struct doctor *doctor, const char *name)
{
	struct records nodes = {};
	long rank = -1;

	kernel_dump(OCM_CMD_NODE_GET, &nodes);
	for_each_record(node, &nodes)
		if (rank < 0 && is_named(node, name))
			rank = number_of(node, OCM_A_RANK);
	if (rank < 0) {
		note(&doctor->findings, FAIL, "peer", "name a node or a rank in 'ocmctl nodes'",
		     "%s is not listed", name);
	} else {
		peers_probe(rank);
		peers_wait(&nodes, rank, PROBE_MS);
	}
	for_each_record(node, &nodes)
		if (has_rank(node, rank))
			check_peer(doctor, node);
	records_free(&nodes);
}

/* The proof, since the other checks of the pool only reckon. */
static void check_borrowing(struct doctor *doctor)
{
	unsigned int copies = number_of(&doctor->status, OCM_A_COPIES);
	const char *name = text_of(&doctor->status, OCM_A_NAME), *cause, *fix;
	int error = measure_defaults();
	struct shortage shortage;

	if (!error) {
		note(&doctor->findings, OK, "borrow", NULL, "%s wrote, read back and freed a region of %s with %u cop%s",
		     name, size_label(POOL_MIN_FREE).text, copies, copies == 1 ? "y" : "ies");
		return;
	}
	if (error == EACCES || error == ENOENT) {
		note(&doctor->findings, WARN, "borrow", "run this as root, or as a member of the group " GROUP,
		     "no region was tried, since that takes " OCM_DEVICE_PATH);
		return;
	}
	if (error == EDQUOT) {
		cause = "a cap is reached";
		fix = "see 'ocmctl cap', here and on the donors";
	} else if (peers_fall_short(copies, &shortage)) {
		cause = shortage.problem;
		fix = shortage.fix;
	} else {
		cause = error == EILSEQ ? "it returned wrong data" : strerror(error);
		fix = "run 'ocmctl doctor' there, which tries each donor, and see dmesg";
	}
	note(&doctor->findings, FAIL, "borrow", fix, "%s cannot use a region with its defaults: %s", name,
	     cause);
}

/* A node can keep its link and yet not answer. */
static void note_silent(struct doctor *doctor, struct records *nodes, const struct record *silent)
{
	struct record *node = &nodes->at[number_of(silent, OCM_A_RANK)];

	set_number(node, OCM_A_STATE, OCM_NODE_DOWN);
	note(&doctor->findings, FAIL, "peer", "see dmesg there", "%s is connected, but when asked for its settings it %s",
	     text_of(silent, FIELD_NODE), text_of(silent, FIELD_REASON));
}

static void check_named_regions(struct doctor *doctor)
{
	size_t counts[OCM_STATE_UNREACHABLE + 1] = {};
	struct ocm_name *names;
	int count = ocm_list(&names, sizeof(*names), NULL);

	/* Other checks report the causes. */
	if (count < 0)
		return;
	for (int i = 0; i < count; i++)
		if (names[i].state < ARRAY_SIZE(counts))
			counts[names[i].state]++;
	if (counts[OCM_STATE_HEALTHY] < (size_t)count)
		note(&doctor->findings, WARN, "health", "see which with 'ocmctl ls'",
		     "of %d named region%s: %zu lost, %zu unreachable, %zu short of a copy", count,
		     plural(count), counts[OCM_STATE_LOST], counts[OCM_STATE_UNREACHABLE],
		     counts[OCM_STATE_DEGRADED]);
	free(names);
}

static void check_pool(struct doctor *doctor)
{
	uint64_t count = number_of(&doctor->status, OCM_A_NODES);
	struct records nodes = {}, *totals;
	struct survey survey = {};

	peers_probe(ALL_RANKS);
	peers_wait(&nodes, ALL_RANKS, PROBE_MS + count * PROBE_EACH_MS);
	/* First, since what the measurements borrow is given back only in the background. */
	survey_nodes(&survey, &nodes, PROBE_MS);
	/* A node lends to itself only when it is alone. */
	for_each_record(node, &nodes)
		if (node->has[OCM_A_RANK] && (count == 1 || !node->has[OCM_A_SELF]))
			check_peer(doctor, node);
	for_each_record(silent, &survey.silent)
		note_silent(doctor, &nodes, silent);

	totals = &survey.found[OCM_TOPIC_TOTALS];
	check_agreement(&doctor->findings, totals);
	/* An older module tells its default only to its own node. */
	if (own_totals(totals))
		copy_field(own_totals(totals), &doctor->status, OCM_A_COPIES);
	check_capacity(&doctor->findings, &nodes, totals);
	check_named_regions(doctor);
	check_borrowing(doctor);
	survey_free(&survey);
	records_free(&nodes);
}

static void check_everything(struct doctor *doctor, char **peers)
{
	check_module(doctor);
	check_stack(doctor);
	check_charging(doctor);
	check_key(doctor);
	if (module_is_loaded())
		check_permissions(doctor);
	if (!is_up(&doctor->status)) {
		check_any_device(doctor);
		note(&doctor->findings, FAIL, "node", "run 'ocmctl up NODEFILE' as root",
		     "this node is not up, so its peers were not checked");
		return;
	}
	check_own_device(doctor);
	if (!*peers)
		check_pool(doctor);
	while (*peers)
		check_named_peer(doctor, *peers++);
}

static int run_doctor(int argc, char **argv)
{
	enum { OPT_KEY_FILE = OPT_OWN, OPT_POOL, OPT_BORROW };
	static const struct option options[] = {
		{ "key", required_argument, NULL, OPT_KEY_FILE },
		{ "pool", no_argument, NULL, OPT_POOL },
		{ "borrow", no_argument, NULL, OPT_BORROW },
		{}
	};
	struct doctor doctor = {};
	int option;

	while ((option = next_option(argc, argv, options)) != -1) {
		doctor.only_pool |= option == OPT_POOL;
		doctor.only_borrow |= option == OPT_BORROW;
		if (option == OPT_KEY_FILE)
			doctor.key_path = optarg;
	}
	uname(&doctor.system);

	if (doctor.only_pool || doctor.only_borrow) {
		expect_no_arguments(argc, argv);
		kernel_status_up(&doctor.status);
	}
	if (doctor.only_pool)
		check_pool(&doctor);
	else if (doctor.only_borrow)
		check_borrowing(&doctor);
	else
		check_everything(&doctor, argv + optind);

	if (!table_is_plain())
		table_print(&doctor_table, &doctor.findings.rows);
	else if (!doctor.only_pool && !doctor.only_borrow)
		printf("\n%zu problem%s, %zu warning%s.\n", doctor.findings.totals[FAIL],
		       plural(doctor.findings.totals[FAIL]), doctor.findings.totals[WARN],
		       plural(doctor.findings.totals[WARN]));
	records_free(&doctor.findings.rows);
	record_free(&doctor.status);
	return doctor.findings.totals[FAIL] ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Check this node, its peers and the whole pool, and suggest fixes",
	.arguments = "[NODE...] [OPTION...]",
	.help = "Checks the module, the RDMA stack, the key, permissions, the device, its port,\n"
		"MTU, IOMMU and supply of remote keys, and each peer, or those named. It borrows\n"
		"4M from one peer at a time to measure latency and bandwidth.\n\n"
		"Unless peers are named, it then judges the pool: whether the nodes agree in\n"
		"release, list and settings, whether each can borrow with its defaults, and what\n"
		"the loss of one would do. Last, it uses a real region. Fails if any check does;\n"
		"warnings do not count.\n\n"
		"  --key FILE           the key file to check (" DEFAULT_KEY_PATH ")\n"
		"  --pool               only judge the pool\n"
		"  --borrow             only use a region with this node's defaults\n",
	.example = "ocmctl doctor beta",
	.table = &doctor_table,
	.run = run_doctor,
};
