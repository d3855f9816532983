// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "store/internal.h"
#include "store/verify.h"

static atomic64_t nr_failures;

struct verify_read {
	struct ocm_access access;
	struct scatterlist sg;
	struct completion done;
	int error;
};

u64 ocm_store_auth_failures(void)
{
	return atomic64_read(&nr_failures);
}

static void verify_read_done(struct ocm_rdma *rdma, int error)
{
	struct verify_read *read = container_of(rdma, struct verify_read, access.rdma);

	read->error = error;
	complete(&read->done);
}

static int verify_replica(struct ocm_loan *loan, struct ocm_verify *verify)
{
	struct verify_read *read = kzalloc(sizeof(*read), GFP_NOIO | __GFP_NOWARN);
	int err;

	if (!read)
		return -ENOMEM;
	init_completion(&read->done);
	sg_init_table(&read->sg, 1);
	sg_set_page(&read->sg, verify->ciphertext, PAGE_SIZE, 0);
	read->access = (struct ocm_access){
		.rdma = {
			.sg = &read->sg,
			.nents = 1,
			.length = PAGE_SIZE,
			.dir = DMA_FROM_DEVICE,
			.addr = verify->offset,
			.done = verify_read_done,
		},
		.loan = loan,
		.lane = OCM_LANE_DEMAND,
	};
	ocm_loan_submit(&read->access);
	/* Not killable: the device owns the page. The link's watchdog bounds it. */
	wait_for_completion_state(&read->done, TASK_IDLE);
	err = read->error;
	kfree(read);
	return err ? -ENOTCONN : ocm_verify_page(verify);
}

/* Returns a good replica that is not among @failed, with a reference; or an error. */
static struct ocm_loan *verify_next_replica(struct ocm_extent *extent, struct ocm_loan **failed,
					    unsigned int nr_failed)
{
	struct ocm_loan *next = ERR_PTR(-EBADMSG);
	unsigned long tried = 0;
	unsigned int i;

	lockdep_assert_held(&extent->lock);

	for (i = 0; i < nr_failed; i++) {
		struct ocm_replica *replica = ocm_extent_find(extent, failed[i]);

		/* A snapshot may have written to a replica that this extent has given up. */
		if (!replica)
			return ERR_PTR(-ESTALE);
		__set_bit(replica - extent->replica, &tried);
	}
	for_each_clear_bit(i, &tried, extent->nr_replicas) {
		if (!extent->replica[i].good)
			continue;
		if (ocm_loan_reachable(extent->replica[i].loan))
			return ocm_loan_get(extent->replica[i].loan);
		next = ERR_PTR(-ENOTCONN);
	}
	return next;
}

static void verify_report(struct ocm_loan *loan)
{
	atomic64_inc(&nr_failures);
	pr_err_ratelimited("an encrypted page from %pISc failed authentication: that donor or the network changed it\n",
			   &loan->node->addr);
}

int ocm_verify_other_replicas(struct ocm_extent *extent, struct ocm_loan *bad,
			      struct ocm_verify *verify)
{
	struct ocm_loan *failed[OCM_REPLICA_SLOTS + 1], *loan = ocm_loan_get(bad);
	unsigned int nr_failed = 0;
	int err;

	do {
		failed[nr_failed++] = loan;
		/* Now, so that no write drops another replica for not answering meanwhile. */
		atomic64_inc(&loan->auth_failures);
		spin_lock_bh(&extent->lock);
		loan = verify_next_replica(extent, failed, nr_failed);
		spin_unlock_bh(&extent->lock);
		if (loan != ERR_PTR(-ESTALE))
			verify_report(failed[nr_failed - 1]);
		err = IS_ERR(loan) ? PTR_ERR(loan) : verify_replica(loan, verify);
	} while (err == -EBADMSG && !IS_ERR(loan));
	if (!IS_ERR(loan))
		ocm_loan_put(loan);

	while (nr_failed--) {
		if (err == -EBADMSG || err == -ESTALE)
			atomic64_dec(&failed[nr_failed]->auth_failures);
		ocm_loan_put(failed[nr_failed]);
	}
	return err;
}
