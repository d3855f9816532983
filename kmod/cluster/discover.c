// SPDX-License-Identifier: GPL-2.0-only
/*
 * The node list can name thousands of nodes, most of them never needed, and many switched off. So
 * a scan probes untried nodes in growing batches, nearest to our rank first, until enough are up.
 * A node that failed is retried when it connects to us, an administrator asks, memory is short,
 * or, one in each RETRY_INTERVAL, while few links are up.
 */
#include <linux/slab.h>

#include "cluster/config.h"
#include "cluster/discover.h"
#include "cluster/link.h"
#include "cluster/node_list.h"

/* To spread a region over. */
#define ENOUGH_LINKS	8
/* Probes at once. Each dead node takes a place in the neighbour table for a while. */
#define MAX_BATCH	128
/* Failed nodes tried again when memory is short. */
#define MAX_RETRIED	32
/* With few links up, one failed node is tried again this often, without waiting for it. */
#define RETRY_INTERVAL	(10 * HZ)

static DEFINE_MUTEX(discover_lock);
static unsigned int goal;		/* links wanted; 0 while no scan is running */
static unsigned long batches;		/* ended so far */
static unsigned int scanned_seq;	/* discover_untried_seq() when none was left untried */
static bool probing_all;		/* ocm_discover_all() is under way */
static unsigned int retry_cursor;
static unsigned long last_retry;

bool ocm_node_may_lend(const struct ocm_node *node)
{
	return ocm_addr_cmp(&node->addr, &ocm_self) || ocm_node_list_size(NULL) == 1;
}

static bool node_is_untried(const struct ocm_node *node)
{
	enum ocm_node_state state = ocm_node_state(node);

	return (state == OCM_NODE_UNKNOWN || state == OCM_NODE_IDLE) && ocm_node_may_lend(node);
}

/* Rises whenever there may be a new untried node. */
static unsigned int discover_untried_seq(void)
{
	return ocm_node_list_version() + ocm_nodes_nr_idled();
}

static bool node_is_queued(const struct ocm_node *node)
{
	return READ_ONCE(node->probe_queued);
}

/* Probes up to @max nodes that pass @test, nearest first, and adds them to @batch. */
static unsigned int discover_probe_nearest(bool (*test)(const struct ocm_node *node),
					   struct ocm_node **batch, unsigned int max)
{
	unsigned int count = 0, size, i;
	u32 self;

	size = ocm_node_list_size(&self);
	for (i = 0; i < size && count < max; i++) {
		unsigned int offset = i % 2 ? (i + 1) / 2 : size - i / 2;
		struct ocm_node *node = ocm_node_list_at((self + offset) % size);

		if (!node)
			break;
		if (test(node)) {
			ocm_node_probe(node);
			batch[count++] = node;
		} else {
			ocm_node_put(node);
		}
	}
	return count;
}

/* Also drops the references in @batch. */
static void discover_wait_probes(struct ocm_node **batch, unsigned int count)
{
	unsigned long deadline = jiffies + ocm_request_timeout();

	while (count--) {
		wait_event_killable_timeout(ocm_node_wait, !ocm_node_probing(batch[count]),
					    max_t(long, deadline - jiffies, 0));
		ocm_node_put(batch[count]);
	}
}

static void discover_scan_work(struct work_struct *work)
{
	static struct ocm_node *batch[MAX_BATCH];
	unsigned int width = ENOUGH_LINKS, count;

	do {
		mutex_lock(&discover_lock);
		count = probing_all ? discover_probe_nearest(node_is_queued, batch, MAX_BATCH) : 0;
		probing_all = count;
		if (!count && ocm_nodes_nr_up() < goal) {
			unsigned int seq = discover_untried_seq();

			count = discover_probe_nearest(node_is_untried, batch, width);
			if (!count)
				WRITE_ONCE(scanned_seq, seq);
			width = min(2 * width, (unsigned int)MAX_BATCH);
		}
		if (!count)
			WRITE_ONCE(goal, 0);
		mutex_unlock(&discover_lock);

		discover_wait_probes(batch, count);
		WRITE_ONCE(batches, batches + 1);
		wake_up_all(&ocm_node_wait);
	} while (count);
}

static DECLARE_WORK(scan_work, discover_scan_work);

/* Returns false if a scan was running already. */
static bool discover_start_scan(unsigned int links)
{
	bool started;

	mutex_lock(&discover_lock);
	started = !goal;
	WRITE_ONCE(goal, max(goal, links));
	queue_work(ocm_cluster_wq, &scan_work);
	mutex_unlock(&discover_lock);
	return started;
}

static void discover_wait_batch(unsigned long seen)
{
	wait_event_killable_timeout(ocm_node_wait, READ_ONCE(batches) != seen,
				    ocm_request_timeout());
}

static bool discover_all_tried(void)
{
	return READ_ONCE(scanned_seq) == discover_untried_seq();
}

/* Probes up to @max failed nodes, going round the list from call to call. */
static unsigned int discover_probe_failed(struct ocm_node **batch, unsigned int max)
{
	unsigned int size = ocm_node_list_size(NULL), count = 0, i;

	mutex_lock(&discover_lock);
	WRITE_ONCE(last_retry, jiffies);
	for (i = 0; i < size && count < max; i++) {
		struct ocm_node *node = ocm_node_list_at(retry_cursor++ % size);

		if (!node)
			break;
		if (ocm_node_state(node) == OCM_NODE_DOWN && ocm_node_may_lend(node)) {
			ocm_node_probe(node);
			batch[count++] = node;
		} else {
			ocm_node_put(node);
		}
	}
	mutex_unlock(&discover_lock);
	return count;
}

void ocm_discover_some(void)
{
	unsigned long seen = READ_ONCE(batches);
	struct ocm_node *node;

	if (ocm_nodes_nr_up() >= ENOUGH_LINKS)
		return;
	if (!discover_all_tried()) {
		if (discover_start_scan(ENOUGH_LINKS))
			discover_wait_batch(seen);
	} else if (time_after(jiffies, READ_ONCE(last_retry) + RETRY_INTERVAL) &&
		   discover_probe_failed(&node, 1)) {
		ocm_node_put(node);
	}
}

void ocm_node_refresh(struct ocm_node *node)
{
	struct ocm_wire_msg msg;
	struct ocm_link *link;

	if (wait_event_killable_timeout(ocm_node_wait, list_empty(&node->returning) ||
					!ocm_node_is_up(node), ocm_suspicion()) < 0)
		return;
	link = ocm_node_link(node);
	if (!link)
		return;
	ocm_node_make_ping(node, &msg);
	ocm_link_request(link, &msg, ocm_request_timeout());
	ocm_link_put(link);
}

void ocm_discover_refresh(void)
{
	unsigned int max = ocm_nodes_nr_up(), count, i;
	struct ocm_node **nodes;

	nodes = kvmalloc_array(max, sizeof(*nodes),
			       GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);
	if (!nodes)
		return;
	count = ocm_nodes_up(nodes, max);
	for (i = 0; i < count; i++) {
		ocm_node_refresh(nodes[i]);
		ocm_node_put(nodes[i]);
	}
	kvfree(nodes);
}

bool ocm_discover_more(unsigned int round)
{
	unsigned long seen = READ_ONCE(batches);
	struct ocm_node *batch[MAX_RETRIED];

	/* Cheapest first. */
	if (round == 0) {
		ocm_discover_refresh();
	} else if (round == 1) {
		discover_wait_probes(batch, discover_probe_failed(batch, MAX_RETRIED));
	} else {
		/* Every batch tries at least one node. */
		if (discover_all_tried() || round > ocm_node_list_size(NULL) + 2)
			return false;
		discover_start_scan(2 * ocm_nodes_nr_up() + ENOUGH_LINKS);
		discover_wait_batch(seen);
	}
	return true;
}

/* Why nodes cannot be reached, the most useful to report first. The last is the default. */
static const int causes[] = { -EKEYREJECTED, -EPROTONOSUPPORT, -ENODEV, -EHOSTUNREACH };

static unsigned int discover_cause_of(const struct ocm_node *node)
{
	unsigned int i = 0;

	while (i < ARRAY_SIZE(causes) - 1 && causes[i] != READ_ONCE(node->error))
		i++;
	return i;
}

int ocm_discover_node(struct ocm_node *node)
{
	ocm_node_probe(node);
	if (wait_event_killable_timeout(ocm_node_wait, !ocm_node_probing(node),
					ocm_request_timeout()) < 0)
		return -EINTR;
	return ocm_node_is_up(node) ? 0 : causes[discover_cause_of(node)];
}

int ocm_discover_error(void)
{
	unsigned int size = ocm_node_list_size(NULL), cause = ARRAY_SIZE(causes) - 1, i;
	struct ocm_node *node;

	for (i = 0; i < size && (node = ocm_node_list_at(i)); i++) {
		if (ocm_node_may_lend(node))
			cause = min(cause, discover_cause_of(node));
		ocm_node_put(node);
	}
	return size ? causes[cause] : -ENETDOWN;
}

void ocm_discover_all(void)
{
	unsigned int size = ocm_node_list_size(NULL), i;
	struct ocm_node *node;

	mutex_lock(&discover_lock);
	for (i = 0; i < size && (node = ocm_node_list_at(i)); i++) {
		if (size <= MAX_BATCH)
			ocm_node_probe(node);
		/* Do not restart a pass that is under way, or distant ranks would starve. */
		else if (!probing_all && !ocm_node_is_up(node))
			WRITE_ONCE(node->probe_queued, true);
		ocm_node_put(node);
	}
	if (size > MAX_BATCH) {
		probing_all = true;
		queue_work(ocm_cluster_wq, &scan_work);
	}
	mutex_unlock(&discover_lock);
}

void ocm_discover_saw_peer(const union ocm_addr *addr)
{
	struct ocm_node *node = ocm_node_list_find(addr);

	if (!node)
		return;
	if (ocm_node_state(node) == OCM_NODE_DOWN || ocm_nodes_nr_up() < ENOUGH_LINKS)
		ocm_node_probe(node);
	ocm_node_put(node);
}

void ocm_discover_init(void)
{
	last_retry = jiffies;
}

void ocm_discover_exit(void)
{
	cancel_work_sync(&scan_work);
}
