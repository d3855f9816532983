// SPDX-License-Identifier: GPL-2.0-only
/* Finding out which nodes answer, and saying why the others do not. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "kernel.h"
#include "peers.h"
#include "util.h"

#define MAX_REPORTED	8	/* nodes for each cause */

static const struct cause {
	int error;
	const char *reason;
	const char *fix;
} causes[] = {
	{ EKEYREJECTED, "has a different cluster key",
	  "copy one key file to both nodes, and run 'ocmctl up --key FILE' on each" },
	{ EPROTONOSUPPORT, "shares no protocol version with this node",
	  "upgrade the older of the two modules" },
	{ ECONNREFUSED, "is not listening",
	  "run 'ocmctl up' there, with the same port" },
	{ EBUSY, "rejected the connection",
	  "see dmesg there: its card may be out of queue pairs, or another program has the port" },
	{ EOPNOTSUPP, "cannot be used with this node's card", "see dmesg on this node" },
	{ EHOSTUNREACH, "does not answer",
	  "check that it is running, that the address is its RDMA address, and that 'rdma link' there shows an active port" },
	{ EINPROGRESS, "does not answer yet",
	  "it is still being tried; 'ocmctl wait' tells how that ends" },
	{ ENODEV, "cannot be reached, since no RDMA device here leads to it",
	  "check 'rdma link' and the route to its address on this node" },
	{ ETIMEDOUT, "went silent",
	  "check that it is running, and that the network between carries packets of the full MTU" },
	{ ECONNRESET, "hung up", "run 'ocmctl up' there; if it is up, see its dmesg" },
	{ EPROTO, "does not speak Oncilla's protocol", "check the address and the port" },
	{ 0, "failed", "see dmesg on both nodes" },
};

void peers_probe(long rank)
{
	struct nl_msg *request = request_new(OCM_CMD_NODE_PROBE, 0);

	if (rank != ALL_RANKS)
		nla_put_u32(request, OCM_A_RANK, rank);
	request_run(request, "try the nodes");
}

void peers_wait(struct records *nodes, long rank, uint32_t wait_ms)
{
	uint64_t deadline = now_ms() + wait_ms;

	for (uint64_t pause = 10;; pause = pause < 200 ? 2 * pause : pause) {
		bool connecting = false;

		kernel_dump(OCM_CMD_NODE_GET, nodes);
		for_each_record(node, nodes)
			if (rank == ALL_RANKS || has_rank(node, rank))
				connecting |= in_state(node, OCM_NODE_CONNECTING);
		if (!connecting || now_ms() >= deadline)
			return;
		sleep_ms(pause);
	}
}

static const struct cause *cause_of(const struct record *node)
{
	int error = number_of(node, OCM_A_ERROR);
	const struct cause *cause = causes;

	if (in_state(node, OCM_NODE_CONNECTING))
		error = error ?: EINPROGRESS;
	else if (!in_state(node, OCM_NODE_DOWN))
		return NULL;
	while (cause->error && cause->error != error)
		cause++;
	return cause;
}

const char *peer_reason(const struct record *node)
{
	const struct cause *cause = cause_of(node);

	if (!cause)
		return NULL;
	return cause->error ? cause->reason : strerror(number_of(node, OCM_A_ERROR));
}

char *peer_problem(const struct record *node, const struct record *status)
{
	const struct cause *cause = cause_of(node);
	char *detail, *problem;

	if (cause->error == EPROTONOSUPPORT && node->has[OCM_A_VERSION_MIN])
		detail = xasprintf(": it speaks %" PRIu64 " to %" PRIu64 ", and this node %" PRIu64 " to %" PRIu64,
				   number_of(node, OCM_A_VERSION_MIN),
				   number_of(node, OCM_A_VERSION_MAX),
				   number_of(status, OCM_A_VERSION_MIN),
				   number_of(status, OCM_A_VERSION_MAX));
	else if (!cause->error)
		detail = xasprintf(": %s", peer_reason(node));
	else
		detail = xstrdup("");
	problem = xasprintf("%s (%s port %" PRIu64 ") %s%s", text_of(node, OCM_A_NAME),
			    addr_label(&node->addr).text, number_of(node, OCM_A_PORT),
			    cause->reason, detail);
	free(detail);
	return problem;
}

const char *peer_fix(const struct record *node)
{
	return cause_of(node)->fix;
}

/* Whether @node answered, but has a different key or no protocol version in common. */
static bool peer_is_mismatched(const struct record *node)
{
	const struct cause *cause = cause_of(node);

	return cause && (cause->error == EKEYREJECTED || cause->error == EPROTONOSUPPORT);
}

void peers_report(const struct records *nodes, const struct record *status, bool only_mismatched)
{
	for (const struct cause *cause = causes; cause < causes + ARRAY_SIZE(causes); cause++) {
		size_t count = 0;

		for_each_record(node, nodes) {
			char *problem;

			if (cause_of(node) != cause ||
			    (only_mismatched && !peer_is_mismatched(node)) || ++count > MAX_REPORTED)
				continue;
			problem = peer_problem(node, status);
			warnx("%s: %s", problem, cause->fix);
			free(problem);
		}
		if (count > MAX_REPORTED)
			warnx("and likewise %zu more: see 'ocmctl nodes'", count - MAX_REPORTED);
	}
}

bool peers_fall_short(unsigned int copies, struct shortage *shortage)
{
	struct records nodes = {};
	struct record status = {};
	bool falls_short = false;
	struct pool pool;

	if (!kernel_try_dump(OCM_CMD_NODE_GET, &nodes) && !copies) {
		kernel_status(&status);
		copies = number_of(&status, OCM_A_COPIES);
	}
	pool_init(&pool, &nodes);
	for_each_member(member, &pool)
		if (member->node->has[OCM_A_SELF])
			falls_short = pool_falls_short(&pool, member, copies, shortage);
	pool_free(&pool);
	record_free(&status);
	records_free(&nodes);
	return falls_short;
}

const char *peers_explain(int error, unsigned int copies)
{
	static char text[sizeof(struct shortage) + 32];
	struct shortage shortage;

	if ((error != ENOSPC && error != ENOMEM) || !peers_fall_short(copies, &shortage) ||
	    shortage.lacking == HAS_ROOM)
		return NULL;
	snprintf(text, sizeof(text), "too few donors: %s; %s", shortage.problem, shortage.fix);
	return text;
}

static int compare_addrs(const void *a, const void *b)
{
	return addr_compare(&((const struct record *)a)->addr, &((const struct record *)b)->addr);
}

void peers_name(struct records *records)
{
	struct records nodes = {};

	if (records->count)
		kernel_dump(OCM_CMD_NODE_GET, &nodes);
	if (nodes.count)
		qsort(nodes.at, nodes.count, sizeof(*nodes.at), compare_addrs);
	for_each_record(record, records) {
		const struct record *node = NULL;

		if (!record->has[OCM_A_ADDR])
			continue;
		if (nodes.count)
			node = bsearch(record, nodes.at, nodes.count, sizeof(*node), compare_addrs);
		set_text(record, OCM_A_NAME,
			 node ? text_of(node, OCM_A_NAME) : addr_label(&record->addr).text);
		if (node && node->has[OCM_A_RANK])
			set_number(record, OCM_A_RANK, number_of(node, OCM_A_RANK));
	}
	records_free(&nodes);
}
