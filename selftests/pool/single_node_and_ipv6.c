// SPDX-License-Identifier: GPL-2.0-only
/* A pool works with a single node, and over IPv6, where NODE-v6 names a node's address. */
#include <netdb.h>

#include "../lib/harness.h"

#define LIMIT	(4 * MiB)
#define LENGTH	(scaled(4, 2) * LIMIT)

FIXTURE(topology) {
	struct cgroup cg;
};

FIXTURE_VARIANT(topology) {
	int nodes;
	int named;
	int donor;
	bool ipv6;
};

FIXTURE_VARIANT_ADD(topology, alone) { .nodes = 1, .named = -1, .donor = 0 };
FIXTURE_VARIANT_ADD(topology, naming_itself) { .nodes = 2, .named = 0, .donor = 0 };
FIXTURE_VARIANT_ADD(topology, ipv6) { .nodes = 2, .named = -1, .donor = 1, .ipv6 = true };
FIXTURE_VARIANT_ADD(topology, alone_on_ipv6) { .nodes = 1, .named = -1, .ipv6 = true };

FIXTURE_SETUP(topology)
{
	char lines[1024] = "", name[300];
	struct addrinfo *address;

	for (int node = 0; node < variant->nodes; node++) {
		snprintf(name, sizeof(name), "%s%s", node_name(node), variant->ipv6 ? "-v6" : "");
		if (getaddrinfo(name, NULL, NULL, &address))
			SKIP(return, "%s does not resolve", name);
		freeaddrinfo(address);
		snprintf(lines + strlen(lines), sizeof(lines) - strlen(lines), "%s\n", name);
	}
	setenv("POOL_LINES", lines, 1);
	for (int node = 0; node < variant->nodes; node++)
		node_up(node, "--no-probe");
	self->cg = cgroup_new(NULL, LIMIT);
}

FIXTURE_TEARDOWN_PARENT(topology)
{
	cgroup_remove(&self->cg);
}

static void work(int fd, int named)
{
	struct region r;

	must(!region_create(fd, LENGTH, 0, named));
	r = region_map(fd, LENGTH);
	pattern_fill(r.p, 0, LENGTH, 1);
	must(pattern_ok(r.p, 0, LENGTH, 1));
}

/* The region exceeds the cgroup, so what a node lends itself must not be charged there. */
TEST_F(topology, lends_and_takes_back)
{
	const struct genl_msg *donor;
	int fd = device_open();

	ASSERT_EQ(0, wait_child(spawn(cgroup_enter(&self->cg); work(fd, variant->named))));

	donor = &genl_ask(OCM_CMD_NODE_GET, NLM_F_DUMP)->msgs[variant->donor];
	EXPECT_EQ(variant->ipv6 ? 16 : 4, genl_find(donor, OCM_A_ADDR)->nla_len - NLA_HDRLEN);
	EXPECT_GE(genl_number(donor, OCM_A_WRITTEN), LENGTH - LIMIT);
	EXPECT_GE(genl_number(donor, OCM_A_READ), LENGTH - LIMIT);
	EXPECT_EQ(LENGTH, node_counter(variant->donor, "lent"));

	close(fd);
	EXPECT_TRUE(eventually(node_counter(variant->donor, "lent") == 0));
}

TEST_MAIN(require_disturb(); require_nodes(2))
