// SPDX-License-Identifier: GPL-2.0-only
#include <arpa/inet.h>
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

#define MAX_NODES 8

/* Shared, since the test case that disturbed a node may die before it can undo that. */
static struct {
	char options[256];
	struct {
		bool off, frozen, unlinked;
		enum direction shaped;
	} node[MAX_NODES];
} *state;

static int donors;

static const char *interface(void)
{
	const char *name = getenv("OCM_TEST_IFACE");

	if (!name)
		die("OCM_TEST_IFACE is not set");
	return name;
}

static void undo_all(void)
{
	for (int node = 0; node <= donors; node++) {
		if (state->node[node].off) {
			node_power(node, "boot");
			state->node[node].off = false;
		}
		if (state->node[node].frozen)
			donor_freeze(node, false);
		if (state->node[node].unlinked)
			rdma_link(node, true);
		path_restore(node);
	}
}

void require_donors(int count)
{
	static char list[MAX_NODES * 256];
	size_t len = 0;

	require_disturb();
	require_nodes(count + 1);
	must(count < MAX_NODES);
	donors = count;
	for (int node = 0; node <= count; node++)
		len += snprintf(list + len, sizeof(list) - len, "%.255s ", node_name(node));
	must(!setenv("OCM_TEST_NODES", list, 1));
	state = shared_memory(sizeof(*state));
	must(!atexit(undo_all));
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
	node_power(node, "boot");
	state->node[node].off = false;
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

static void shape_outgoing(int node, const char *options)
{
	const struct nlattr *attr = genl_find(node_message(node), OCM_A_ADDR);
	bool v4 = attr->nla_len == NLA_HDRLEN + 4;
	char addr[INET6_ADDRSTRLEN];

	must(inet_ntop(v4 ? AF_INET : AF_INET6, genl_data(attr), addr, sizeof(addr)));
	must(!node_run(0, "exec tc -batch - <<.\n"
		       "qdisc add dev %1$s root handle 1: prio bands 4\n"
		       "qdisc add dev %1$s parent 1:4 netem limit 10000 %2$s\n"
		       "filter add dev %1$s parent 1: u32 match %3$s dst %4$s flowid 1:4\n.",
		       interface(), options, v4 ? "ip" : "ip6", addr));
}

void path_shape(int node, enum direction direction, const char *options)
{
	if (direction & FROM_DONOR) {
		must(!node_run(node, "exec tc qdisc replace dev %s root netem limit 10000 %s",
			       interface(), options));
		state->node[node].shaped |= FROM_DONOR;
	}
	if (direction & TO_DONOR) {
		shape_outgoing(node, options);
		state->node[node].shaped |= TO_DONOR;
	}
}

void path_restore(int node)
{
	enum direction shaped = state->node[node].shaped;

	state->node[node].shaped = 0;
	if (shaped & TO_DONOR)
		node_silence(0, false);
	if (shaped & FROM_DONOR)
		node_silence(node, false);
}

void rdma_link(int node, bool present)
{
	const char *provider = getenv("OCM_TEST_PROVIDER") ?: "rxe";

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
