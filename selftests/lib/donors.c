// SPDX-License-Identifier: GPL-2.0-only
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "donors.h"
#include "genl.h"
#include "pattern.h"
#include "pool.h"

#define MAX_NODES	8
/* Donor N has band FIRST_BAND + N of our prio qdisc. Lower bands carry all other traffic. */
#define FIRST_BAND	3

/* Shared, since the test case that disturbed a node may die before it can undo that. */
static struct {
	char options[256];
	struct {
		bool off, frozen, unlinked;
		enum direction shaped;
	} node[MAX_NODES];
} *state;

static int donors;
static bool shapers;

static const char *interface(void)
{
	const char *name = getenv("OCM_TEST_IFACE");

	if (!name)
		die("OCM_TEST_IFACE is not set");
	return name;
}

/*
 * While a root qdisc is being replaced, the interface refuses packets, and Soft-RoCE
 * stops for good the queue pair that sent one, even the connection manager's own. So
 * the qdiscs are put in once, under a new device, and afterwards only changed.
 */
static void set_qdiscs(int node, const char *commands)
{
	must(!node_run(node, "dev=%s; %s", interface(), commands));
	if (getenv("OCM_TEST_PROVIDER")) {
		rdma_link(node, false);
		rdma_link(node, true);
	}
}

static void add_shapers(int node)
{
	char commands[4000];
	int len;

	if (node) {
		set_qdiscs(node, "tc qdisc replace dev $dev root handle 1: netem limit 10000");
		return;
	}
	len = snprintf(commands, sizeof(commands),
		       "{ echo qdisc replace dev $dev root handle 1: prio bands %d",
		       FIRST_BAND + donors);
	for (node = 1; node <= donors; node++)
		len += snprintf(commands + len, sizeof(commands) - len,
				"; echo qdisc add dev $dev parent 1:%1$d handle %2$d: netem limit 10000"
				"; set -- $(getent ahostsv4 %3$.255s)"
				"; echo filter add dev $dev parent 1: u32 match ip dst $1 flowid 1:%1$d",
				FIRST_BAND + node, 10 + node, node_name(node));
	snprintf(commands + len, sizeof(commands) - len, "; } | tc -batch -");
	set_qdiscs(0, commands);
}

static void remove_shapers(int node)
{
	set_qdiscs(node, "tc qdisc del dev $dev root");
}

static void on_all_nodes(void (*action)(int node))
{
	pid_t children[MAX_NODES];
	int count = donors + 1;

	for (int node = 0; node < count; node++)
		children[node] = spawn(action(node));
	for (int node = 0; node < count; node++)
		must(!wait_child(children[node]));
}

static void boot(int node)
{
	node_power(node, "boot");
	state->node[node].off = false;
	if (shapers)
		add_shapers(node);
}

static void undo_all(void)
{
	for (int node = 0; node <= donors; node++) {
		if (state->node[node].off)
			boot(node);
		if (state->node[node].frozen)
			donor_freeze(node, false);
		if (state->node[node].unlinked)
			rdma_link(node, true);
		path_restore(node);
	}
}

static void clean_up(void)
{
	undo_all();
	if (shapers)
		on_all_nodes(remove_shapers);
}

void require_donors(int count)
{
	require_disturb();
	use_nodes(count + 1);
	must(count < MAX_NODES);
	donors = count;
	state = shared_memory(sizeof(*state));
	must(!atexit(clean_up));
}

void require_shaping(void)
{
	on_all_nodes(add_shapers);
	shapers = true;
}

void donors_up(const char *options, ...)
{
	struct genl_msg msg;
	va_list args;

	va_start(args, options);
	vsnprintf(state->options, sizeof(state->options), options, args);
	va_end(args);
	undo_all();
	pool_up("%s", state->options);

	genl_start(&msg, OCM_CMD_SET, 0);
	genl_put_u64(&msg, OCM_A_LEND, 0);
	must(!genl_call(&msg)->error);
}

void donor_restart(int node, const char *more)
{
	node_up(node, "%s %s", state->options, more);
}

void donor_lend(int node, uint64_t bytes)
{
	must(!node_run(node, "exec ocmctl lend %ju >/dev/null", (uintmax_t)bytes));
}

void set_timeout(uint32_t ms)
{
	struct genl_msg msg;

	genl_start(&msg, OCM_CMD_SET, 0);
	genl_put_u32(&msg, OCM_A_TIMEOUT_MS, ms);
	must(!genl_call(&msg)->error);
}

static void forget_disturbances(int node)
{
	state->node[node].frozen = false;
	state->node[node].unlinked = false;
	state->node[node].shaped &= ~FROM_DONOR;
}

void donor_kill(int node)
{
	state->node[node].off = true;
	forget_disturbances(node);
	node_power(node, "kill");
}

void donor_boot(int node)
{
	forget_disturbances(node);
	boot(node);
	donor_restart(node, "");
}

void donor_freeze(int node, bool frozen)
{
	state->node[node].frozen = frozen;
	node_power(node, frozen ? "freeze" : "thaw");
}

static const struct genl_msg *node_message(int node)
{
	const struct genl_reply *reply = genl_ask(OCM_CMD_NODE_GET, NLM_F_DUMP);

	must(!reply->error && reply->count <= MAX_NODES);
	for (unsigned int i = 0; i < reply->count; i++)
		if (!strcmp(genl_data(genl_find(&reply->msgs[i], OCM_A_NAME)), node_name(node)))
			return &reply->msgs[i];
	die("%s is not listed", node_name(node));
}

uint64_t node_number(int node, int type)
{
	return genl_number(node_message(node), type);
}

void put_node(struct genl_msg *msg, int node, const char *name, uint16_t port)
{
	const struct genl_msg *known = node_message(node);
	const struct nlattr *addr = genl_find(known, OCM_A_ADDR);
	struct nlattr *nest = genl_put(msg, OCM_A_NODE | NLA_F_NESTED, NULL, 0);

	genl_put(msg, OCM_A_NAME, name, strlen(name) + 1);
	genl_put(msg, OCM_A_ADDR, genl_data(addr), addr->nla_len - NLA_HDRLEN);
	genl_put(msg, OCM_A_PORT, &port, sizeof(port));
	genl_end_nest(msg, nest);
}

int node_probe(int node)
{
	uint32_t rank = node_number(node, OCM_A_RANK);
	struct genl_msg msg;

	genl_start(&msg, OCM_CMD_NODE_PROBE, 0);
	genl_put_u32(&msg, OCM_A_RANK, rank);
	must(!genl_call(&msg)->error);
	must(eventually(node_number(node, OCM_A_STATE) != OCM_NODE_CONNECTING));
	return node_number(node, OCM_A_STATE) == OCM_NODE_UP ? 0 : (int)node_number(node, OCM_A_ERROR);
}

void path_shape(int node, enum direction direction, const char *options)
{
	const char *change = "exec tc qdisc change dev %s handle %d: %s netem limit 10000 rate 0bit %s";
	char parent[32];

	must(shapers);
	state->node[node].shaped |= direction;
	snprintf(parent, sizeof(parent), "parent 1:%d", FIRST_BAND + node);
	if (direction & FROM_DONOR)
		must(!node_run(node, change, interface(), 1, "root", options));
	if (direction & TO_DONOR)
		must(!node_run(0, change, interface(), 10 + node, parent, options));
}

void path_restore(int node)
{
	if (state->node[node].shaped)
		path_shape(node, state->node[node].shaped, "");
	state->node[node].shaped = 0;
}

void rdma_link(int node, bool present)
{
	const char *provider = getenv("OCM_TEST_PROVIDER") ?: "rxe";

	if (state)
		state->node[node].unlinked = !present;
	if (present)
		must(!node_run(node, "exec rdma link add %s0 type %s netdev %s", provider, provider,
			       interface()));
	else
		must(!node_run(node, "exec rdma link delete %s0", provider));
}

static int create(int fd, size_t length, unsigned int copies, int node)
{
	return region_create(fd, length, copies, node < 0 ? -1 : (int)node_number(node, OCM_A_RANK));
}

struct region region_with(size_t length, unsigned int copies, int node)
{
	int fd = device_open(), err = create(fd, length, copies, node);

	if (err)
		die("cannot create %zu bytes, %u copies, node %d: %s", length, copies, node,
		    strerror(err));
	return region_map(fd, length);
}

struct region region_filled(size_t length, unsigned int copies, int node, unsigned int seed)
{
	struct region r = region_with(length, copies, node);

	pattern_fill(r.p, 0, length, seed);
	region_evict(&r);
	return r;
}

bool region_holds(const struct region *r, unsigned int seed)
{
	region_evict(r);
	return pattern_ok(r->p, 0, r->length, seed);
}

int create_error(size_t length, unsigned int copies, int node)
{
	uint64_t before = status_number(OCM_A_BORROWED);
	int fd = device_open(), err = create(fd, length, copies, node);

	close(fd);
	must(eventually(status_number(OCM_A_BORROWED) <= before));
	return err;
}

const char *helper_dir(void)
{
	static char self[PATH_MAX];

	must(realpath("/proc/self/exe", self));
	return dirname(self);
}
