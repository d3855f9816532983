// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/sort.h>

#include "cluster/cluster.h"
#include "cluster/discover.h"
#include "store/pool.h"
#include "store/store.h"

#define MAX_BATCH_EXTENTS	64

/* Borrows one replica, in a work item. */
struct pool_request {
	struct work_struct work;
	struct pool_extent *extent;
	struct ocm_node *node;
	struct completion done;
	struct ocm_loan *loan;		/* or an error; NULL once that has been dealt with */
};

/* The requests for one extent. Each holds a reference, so that a killed caller need not wait. */
struct pool_extent {
	struct kref ref;
	struct list_head entry;
	u32 index;
	u32 length;
	bool cancelled;
	unsigned int nr_requests;
	struct pool_request request[OCM_MAX_COPIES];
};

/* The extents that one call has asked for and not yet passed on, oldest first. */
struct pool_batch {
	struct ocm_pool *pool;
	unsigned int copies;
	struct list_head extents;
};

static struct workqueue_struct *borrow_wq;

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

void ocm_store_pool_space(u64 *total, u64 *free, u64 *available)
{
	struct ocm_offer offer;
	struct ocm_pool pool;
	unsigned int i;
	u64 domain;

	*total = *free = *available = 0;
	/* The offers are as of the last heartbeat, since umount must not wait for a silent donor. */
	ocm_discover_all();
	ocm_pool_open(&pool, 0, NULL);
	for (i = 0; i < pool.nr_donors; i++) {
		if (!ocm_node_offer(pool.donors[i].node, &offer, &domain))
			continue;
		*total += offer.lend;
		*free += offer.free;
		*available += min(offer.free, offer.allowance);
	}
	ocm_pool_close(&pool);
}

/* The donor's offer was out of date. Skip it until the next pool_list_donors(). */
static void candidate_refused(struct ocm_candidate *donor, int error)
{
	if (error == -EDQUOT)
		donor->allowance = 0;
	else
		donor->free = 0;
}

struct ocm_loan *ocm_pool_borrow(struct ocm_pool *pool, u32 length,
				 const struct ocm_neighbour *avoid, unsigned int nr_avoid)
{
	struct ocm_loan *loan;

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
		candidate_refused(donor, PTR_ERR(loan));
	}
}

static void pool_extent_release(struct kref *ref)
{
	struct pool_extent *extent = container_of(ref, struct pool_extent, ref);
	unsigned int i;

	for (i = 0; i < extent->nr_requests; i++) {
		if (!IS_ERR_OR_NULL(extent->request[i].loan))
			ocm_loan_put(extent->request[i].loan);
		ocm_node_put(extent->request[i].node);
	}
	kfree(extent);
}

static void pool_request_work(struct work_struct *work)
{
	struct pool_request *request = container_of(work, struct pool_request, work);
	struct pool_extent *extent = request->extent;
	/* Swap may be waiting for the link that the request holds. */
	unsigned int flags = memalloc_noio_save();

	/* A worker gets no signal, but the wait may be long, and must not pass for a hung task. */
	if (!down_interruptible(&request->node->bulk_requests)) {
		if (!READ_ONCE(extent->cancelled))
			request->loan = ocm_loan_create(request->node, extent->length);
		up(&request->node->bulk_requests);
	}
	memalloc_noio_restore(flags);
	complete_all(&request->done);
	kref_put(&extent->ref, pool_extent_release);
}

static void pool_request_start(struct pool_extent *extent, struct ocm_node *node)
{
	struct pool_request *request = &extent->request[extent->nr_requests++];

	request->extent = extent;
	request->node = ocm_node_get(node);
	init_completion(&request->done);
	INIT_WORK(&request->work, pool_request_work);
	kref_get(&extent->ref);
	queue_work(borrow_wq, &request->work);
}

/* Starts a request for each replica that the donors' offers have room for. */
static struct pool_extent *pool_batch_add(struct pool_batch *batch, u32 index, u32 length)
{
	struct pool_extent *extent = kzalloc(sizeof(*extent), GFP_KERNEL);
	struct ocm_neighbour avoid[OCM_MAX_COPIES];
	struct ocm_pool *pool = batch->pool;
	unsigned int i;

	if (!extent)
		return NULL;
	kref_init(&extent->ref);
	extent->index = index;
	extent->length = length;
	list_add_tail(&extent->entry, &batch->extents);

	for (i = 0; i < batch->copies; i++) {
		struct ocm_node *node = i ? NULL : pool->first_donor;

		if (!node) {
			int pick = ocm_placement_pick(pool->donors, pool->nr_donors, length, avoid, i);

			if (pick < 0)
				break;
			pool->donors[pick].planned += length;
			node = pool->donors[pick].node;
		}
		avoid[i] = (struct ocm_neighbour){ node, READ_ONCE(node->domain) };
		pool_request_start(extent, node);
	}
	return extent;
}

/* Whether the oldest extent must be passed on before another follows @newest. */
static bool pool_batch_is_full(const struct pool_batch *batch, const struct pool_extent *newest)
{
	unsigned int to_donor[OCM_MAX_COPIES] = {}, count = 0, i, j;
	struct pool_extent *extent;

	list_for_each_entry(extent, &batch->extents, entry) {
		if (++count == MAX_BATCH_EXTENTS || extent->nr_requests < batch->copies)
			return true;
		for (i = 0; i < newest->nr_requests; i++)
			for (j = 0; j < extent->nr_requests; j++)
				if (extent->request[j].node == newest->request[i].node &&
				    ++to_donor[i] == OCM_BULK_REQUESTS)
					return true;
	}
	return false;
}

/* Waits for the answers. A refusal is an error only if no other donor may take its place. */
static int pool_extent_wait(struct ocm_pool *pool, struct pool_extent *extent)
{
	unsigned int i, j;

	for (i = 0; i < extent->nr_requests; i++) {
		struct pool_request *request = &extent->request[i];
		int err;

		if (wait_for_completion_killable(&request->done))
			return -EINTR;
		err = PTR_ERR_OR_ZERO(request->loan);
		if (!err)
			continue;
		if (!i && pool->first_donor)
			return err == -ENOTCONN ? -EHOSTUNREACH : err;
		request->loan = NULL;
		for (j = 0; j < pool->nr_donors; j++) {
			if (pool->donors[j].node != request->node)
				continue;
			pool->donors[j].planned -= extent->length;
			candidate_refused(&pool->donors[j], err);
		}
	}
	return 0;
}

/* Passes on the oldest extent, after borrowing one by one the replicas that it lacks. */
static int pool_batch_finish_oldest(struct pool_batch *batch, ocm_pool_add *add, void *data)
{
	struct pool_extent *extent = container_of(batch->extents.next, struct pool_extent, entry);
	struct ocm_neighbour avoid[OCM_MAX_COPIES];
	struct ocm_loan *loans[OCM_MAX_COPIES];
	struct ocm_pool *pool = batch->pool;
	unsigned int count = 0, i;
	struct pool_extent *other;
	int err = pool_extent_wait(pool, extent);

	for (i = 0; !err && i < extent->nr_requests; i++)
		if (extent->request[i].loan)
			loans[count++] = ocm_loan_get(extent->request[i].loan);
	/* A search reads the offers again, and they must count all that was asked for. */
	if (count < batch->copies)
		list_for_each_entry(other, &batch->extents, entry)
			err = err ?: pool_extent_wait(pool, other);
	while (!err && count < batch->copies) {
		for (i = 0; i < count; i++)
			avoid[i] = ocm_neighbour_of(loans[i]);
		loans[count] = ocm_pool_borrow(pool, extent->length, avoid, count);
		err = PTR_ERR_OR_ZERO(loans[count]);
		count += !err;
	}
	err = err ?: add(data, extent->index, loans);
	while (count)
		ocm_loan_put(loans[--count]);
	if (!err) {
		list_del(&extent->entry);
		kref_put(&extent->ref, pool_extent_release);
	}
	return err;
}

/* Unless killed, waits for what was sent, so that the caller's next try finds that memory free. */
static void pool_batch_cancel(struct pool_batch *batch)
{
	struct pool_extent *extent, *next;
	unsigned int i;

	list_for_each_entry(extent, &batch->extents, entry)
		WRITE_ONCE(extent->cancelled, true);
	list_for_each_entry_safe(extent, next, &batch->extents, entry) {
		for (i = 0; i < extent->nr_requests; i++)
			if (wait_for_completion_killable(&extent->request[i].done))
				break;
		kref_put(&extent->ref, pool_extent_release);
	}
}

int ocm_pool_borrow_extents(struct ocm_pool *pool, const struct ocm_geometry *geo, u32 first,
			    u32 end, unsigned int copies, ocm_pool_add *add, void *data)
{
	struct pool_batch batch = { .pool = pool, .copies = copies };
	struct pool_extent *newest;
	int err = 0;
	u32 index;

	INIT_LIST_HEAD(&batch.extents);
	for (index = first; !err && index < end; index++) {
		newest = pool_batch_add(&batch, index, ocm_geometry_extent_length(geo, index));
		err = newest ? 0 : -ENOMEM;
		/* @newest is the last to go, and an empty batch does not look at it. */
		while (!err && pool_batch_is_full(&batch, newest))
			err = pool_batch_finish_oldest(&batch, add, data);
		if (fatal_signal_pending(current))
			err = -EINTR;
	}
	while (!err && !list_empty(&batch.extents))
		err = pool_batch_finish_oldest(&batch, add, data);
	pool_batch_cancel(&batch);
	return err;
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
		   ocm_pool_add *add, void *data)
{
	struct ocm_pool pool;
	int err = pool_open_for(&pool, geo->length, copies, rank) ?:
		  ocm_pool_borrow_extents(&pool, geo, 0, geo->nr_extents, copies, add, data);

	ocm_pool_close(&pool);
	return err;
}

int ocm_pool_init(void)
{
	borrow_wq = alloc_workqueue("ocm_borrow", WQ_UNBOUND, 0);
	return borrow_wq ? 0 : -ENOMEM;
}

void ocm_pool_exit(void)
{
	destroy_workqueue(borrow_wq);
}
