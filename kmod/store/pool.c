// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/sort.h>

#include "cluster/cluster.h"
#include "cluster/discover.h"
#include "store/pool.h"
#include "store/store.h"

static void pool_put_donors(struct ocm_pool *pool)
{
	while (pool->nr_donors)
		ocm_node_put(pool->donors[--pool->nr_donors].node);
	kvfree(pool->donors);
	pool->donors = NULL;
}

void ocm_pool_close(struct ocm_pool *pool)
{
	pool_put_donors(pool);
	if (pool->first_donor)
		ocm_node_put(pool->first_donor);
}

static int candidate_cmp_domain(const void *a, const void *b)
{
	const struct ocm_candidate *x = a, *y = b;

	return (x->domain > y->domain) - (x->domain < y->domain);
}

/* Returns false if @node takes no loans. */
static bool candidate_init(struct ocm_node *node, struct ocm_candidate *donor)
{
	struct ocm_offer offer;

	if (!ocm_node_offer(node, &offer, &donor->domain))
		return false;
	donor->node = node;
	donor->free = offer.free;
	donor->allowance = offer.allowance;
	donor->planned = 0;
	return true;
}

static bool pool_accepts(const struct ocm_pool *pool, const struct ocm_node *node)
{
	if (pool->flags & OCM_POOL_NO_SELF)
		return ocm_addr_cmp(&node->addr, &ocm_self);
	return ocm_node_may_lend(node);
}

static int pool_list_donors(struct ocm_pool *pool)
{
	unsigned int max = ocm_nodes_nr_up(), count, i;
	struct ocm_node **nodes;

	pool_put_donors(pool);
	pool->donors = kvmalloc_array(max, sizeof(*pool->donors), GFP_KERNEL);
	nodes = kvmalloc_array(max, sizeof(*nodes), GFP_KERNEL);
	if (!pool->donors || !nodes) {
		kvfree(nodes);
		return -ENOMEM;
	}

	count = ocm_nodes_up(nodes, max);
	for (i = 0; i < count; i++) {
		if (pool_accepts(pool, nodes[i]) &&
		    candidate_init(nodes[i], &pool->donors[pool->nr_donors]))
			pool->nr_donors++;
		else
			ocm_node_put(nodes[i]);
	}
	kvfree(nodes);
	sort(pool->donors, pool->nr_donors, sizeof(*pool->donors), candidate_cmp_domain, NULL);
	return 0;
}

int ocm_pool_open(struct ocm_pool *pool, unsigned int flags, const bool *aborted)
{
	*pool = (struct ocm_pool){ .flags = flags, .aborted = aborted };
	if (!ocm_cluster_is_up())
		return -ENETDOWN;
	if (!(flags & OCM_POOL_NO_SEARCH))
		ocm_discover_some();
	return pool_list_donors(pool);
}

/* Returns 0 if there is something new to try; else @error, or a better reason. */
static int pool_search(struct ocm_pool *pool, int error)
{
	if (fatal_signal_pending(current) || (pool->aborted && READ_ONCE(*pool->aborted)))
		return -EINTR;
	if (!(pool->flags & OCM_POOL_NO_SEARCH) && ocm_discover_more(pool->round++))
		return pool_list_donors(pool);
	return pool->nr_donors ? error : ocm_discover_error();
}

static int pool_check(struct ocm_pool *pool, u64 length, unsigned int copies)
{
	int err;

	while ((err = ocm_placement_check(pool->donors, pool->nr_donors, length, copies))) {
		err = pool_search(pool, err);
		if (err)
			break;
	}
	return err;
}

int ocm_pool_check_room(unsigned int flags, u64 length, unsigned int copies, const bool *aborted)
{
	struct ocm_pool pool;
	int err = ocm_pool_open(&pool, flags, aborted) ?: pool_check(&pool, length, copies);

	ocm_pool_close(&pool);
	return err;
}

struct ocm_loan *ocm_pool_borrow(struct ocm_pool *pool, u32 length,
				 const struct ocm_neighbour *avoid, unsigned int nr_avoid)
{
	struct ocm_loan *loan;

	if (pool->first_donor && !nr_avoid) {
		loan = ocm_loan_create(pool->first_donor, length);
		return loan == ERR_PTR(-ENOTCONN) ? ERR_PTR(-EHOSTUNREACH) : loan;
	}

	for (;;) {
		int index = ocm_placement_pick(pool->donors, pool->nr_donors, length, avoid,
					       nr_avoid);
		struct ocm_candidate *donor;

		if (index < 0) {
			index = pool_search(pool, index);
			if (index)
				return ERR_PTR(index);
			continue;
		}

		donor = &pool->donors[index];
		loan = ocm_loan_create(donor->node, length);
		if (!IS_ERR(loan))
			donor->planned += length;
		if (!IS_ERR(loan) || PTR_ERR(loan) == -EINTR)
			return loan;

		/* The donor's offer was out of date. Skip it until the next pool_list_donors(). */
		if (PTR_ERR(loan) == -EDQUOT)
			donor->allowance = 0;
		else
			donor->free = 0;
	}
}

static int pool_check_first_donor(struct ocm_node *node, u64 length)
{
	struct ocm_candidate donor;

	return candidate_init(node, &donor) ? ocm_placement_check(&donor, 1, length, 1) :
					      -EHOSTUNREACH;
}

/* Connects to the node @rank, and checks that it has @length to lend. */
static struct ocm_node *pool_find_first_donor(u32 rank, u64 length)
{
	struct ocm_node *node = rank < ocm_node_list_size(NULL) ? ocm_node_list_at(rank) : NULL;
	int err;

	if (!node)
		return ERR_PTR(ocm_cluster_is_up() ? -ENXIO : -ENETDOWN);

	err = ocm_discover_node(node);
	if (!err && pool_check_first_donor(node, length)) {
		ocm_node_refresh(node);
		err = pool_check_first_donor(node, length);
	}
	if (err) {
		ocm_node_put(node);
		return ERR_PTR(err);
	}
	return node;
}

static int pool_open_for(struct ocm_pool *pool, u64 length, unsigned int copies, u32 rank)
{
	struct ocm_node *first_donor;
	int err;

	if (rank == OCM_ANY_NODE)
		return ocm_pool_open(pool, 0, NULL) ?: pool_check(pool, length, copies);

	*pool = (struct ocm_pool){};
	first_donor = pool_find_first_donor(rank, length);
	if (IS_ERR(first_donor))
		return PTR_ERR(first_donor);
	err = copies > 1 ? ocm_pool_open(pool, 0, NULL) : 0;
	pool->first_donor = first_donor;
	return err;
}

int ocm_pool_place(const struct ocm_geometry *geo, unsigned int copies, u32 rank,
		   int (*add)(void *data, u32 index, struct ocm_loan *loan), void *data)
{
	struct ocm_neighbour avoid[OCM_MAX_COPIES];
	struct ocm_loan *loan;
	struct ocm_pool pool;
	u32 index, i;
	int err;

	err = pool_open_for(&pool, geo->length, copies, rank);
	for (index = 0; !err && index < geo->nr_extents; index++) {
		for (i = 0; !err && i < copies; i++) {
			loan = ocm_pool_borrow(&pool, ocm_geometry_extent_length(geo, index),
					       avoid, i);
			err = PTR_ERR_OR_ZERO(loan);
			if (err)
				break;
			avoid[i] = ocm_neighbour_of(loan);
			err = add(data, index, loan);
			ocm_loan_put(loan);
		}
		if (fatal_signal_pending(current))
			err = -EINTR;
	}
	ocm_pool_close(&pool);
	return err;
}
