// SPDX-License-Identifier: GPL-2.0-only
/*
 * Turns a spool into a persistent named region. A name cannot pass from one region to another, so
 * an older region must be unlinked first. That waits until the new one is known to fit,
 * and every node answers, as creating a name needs.
 */

#include <linux/file.h>
#include <linux/module.h>
#include <linux/sched/mm.h>

#include "region/lifecycle.h"
#include "region/named/named_region.h"
#include "region/named/spool.h"
#include "region/xfer/batch.h"

/* Long enough for another node to commit a small file of the same name. */
#define DRAFT_WAIT	(2 * HZ)
#define RETRY_PAUSE	(HZ / 10)

/* Holes are looked for in pieces of this size. */
#define HOLE_SIZE	SZ_2M

static int commit_errno(int err)
{
	return err == -ENOMEM || err == -ENFILE ? -ENOSPC : ocm_uapi_errno(err);
}

int ocm_spool_check_room(struct ocm_spool *spool, u64 size)
{
	struct ocm_store *store = spool->region->store;
	u64 length = ocm_named_length(size);

	lockdep_assert_held(&spool->lock);
	if (ocm_store_lost_bytes(store))
		return -EIO;
	return commit_errno(ocm_retry_after_closing(ocm_store_check_room(store, length)));
}

/* Somebody else's draft is not replaced: its writer would never hear of it. */
static int commit_free_name(const char *name)
{
	unsigned long until = jiffies + DRAFT_WAIT;
	struct ocm_named_info old;
	int err;

	while (!(err = ocm_named_stat(name, &old)) && old.draft) {
		if (time_after(jiffies, until))
			return -EBUSY;
		schedule_timeout_idle(RETRY_PAUSE);
	}
	err = err ?: ocm_named_check_nodes() ?: ocm_named_unlink(name);
	return err == -ENOENT ? 0 : err;
}

static struct ocm_handle *commit_create_draft(struct ocm_spool *spool)
{
	const struct ocm_named_info *info = &spool->info;
	struct ocm_named_params params = {
		.name = info->name,
		.flags = OCM_NAMED_CREATE | OCM_NAMED_EXCL | OCM_NAMED_WRITE | OCM_NAMED_PERSISTENT |
			 OCM_NAMED_DRAFT,
		.size = info->size,
		.copies = info->copies,
		.node = OCM_ANY_NODE,
		.mode = info->mode,
		.mtime_ms = info->mtime_ms,
		.job = info->job,
		.payer = ocm_store_payer(spool->region->store),
	};
	unsigned long until = jiffies + ocm_store_lease();
	bool created, unlinked = false;
	struct ocm_handle *draft;
	int err;

	do {
		draft = ocm_handle_open_named(&params, &created, NULL);
		if (draft == ERR_PTR(-EEXIST) && spool->flags & OCM_SPOOL_TRUNC) {
			err = commit_free_name(info->name);
			if (err)
				return ERR_PTR(err);
			unlinked = true;
		} else if (draft == ERR_PTR(-EHOSTUNREACH) && unlinked) {
			/* Giving up now would lose both files. */
			schedule_timeout_idle(RETRY_PAUSE);
		} else {
			break;
		}
	} while (time_before(jiffies, until));
	return draft;
}

/* In this order, since a page leaves the cache only after it is written. */
static bool commit_is_hole(struct ocm_region *source, u64 start)
{
	return !filemap_range_has_page(source->mapping, start, start + HOLE_SIZE - 1) &&
	       ocm_store_is_zero(source->store, start, HOLE_SIZE);
}

static int commit_copy_range(struct ocm_region *draft, struct ocm_region *source, u64 start, u64 end)
{
	struct ocm_batch *batch = ocm_batch_alloc(draft, 1);
	u64 done = 0;

	if (!batch)
		return -ENOMEM;
	ocm_region_get(source);
	batch->reqs[0] = (struct ocm_request){
		.op = OCM_XFER_COPY,
		.offset = start,
		.addr = start,
		.length = end - start,
		.source = source,
		.source_is_stable = true,
		.wb = ocm_wb_of_current(draft),
	};
	if (batch->reqs[0].wb)
		return ocm_batch_run(batch, &done);
	ocm_batch_free(batch);
	return -ENOMEM;
}

static int commit_copy(struct ocm_region *draft, struct ocm_region *source)
{
	u64 start, end;
	int err = 0;

	for (start = 0; !err && start < draft->length; start = end + HOLE_SIZE) {
		for (end = start; end < draft->length && !commit_is_hole(source, end);) {
			end += HOLE_SIZE;
			cond_resched();
		}
		if (end > start)
			err = commit_copy_range(draft, source, start, min(end, draft->length));
		cond_resched();
	}
	/* Lost pages must not pass for a hole. */
	return err ?: ocm_store_lost_bytes(source->store) ? -EIO : 0;
}

static int commit_spool(struct ocm_spool *spool)
{
	int err = ocm_spool_check_room(spool, spool->info.size);
	struct ocm_handle *draft = err ? ERR_PTR(err) : commit_create_draft(spool);
	struct file *inner;

	/* As when several nodes touch one name. */
	if (draft == ERR_PTR(-EEXIST) && !spool->info.size &&
	    !(spool->flags & (OCM_SPOOL_EXCL | OCM_SPOOL_TRUNC)))
		return 0;
	if (IS_ERR(draft))
		return commit_errno(PTR_ERR(draft));

	ocm_region_publish(draft->region);
	err = commit_copy(draft->region, spool->region) ?: ocm_region_commit(draft->region);
	/* In a work item fput() is put off, and rmmod or a new file could come first. */
	inner = get_file(draft->file);
	ocm_handle_close(draft);
	__fput_sync(inner);
	return ocm_uapi_errno(err);
}

static int commit_as_creator(struct ocm_spool *spool)
{
	struct mem_cgroup *memcg = set_active_memcg(spool->memcg);
	const struct cred *cred;
	int err;

	/* The owner may have been changed since. */
	spool->cred->fsuid = make_kuid(&init_user_ns, spool->info.uid);
	spool->cred->fsgid = make_kgid(&init_user_ns, spool->info.gid);
	cred = override_creds(spool->cred);
	err = commit_spool(spool);
	revert_creds(cred);
	set_active_memcg(memcg);
	return err;
}

/* Puts a reference to the spool, and one to the module. Readers of the spool keep its region. */
void ocm_spool_end_work(struct work_struct *work)
{
	struct ocm_spool *spool = container_of(work, struct ocm_spool, end_work);
	struct ocm_region *region = spool->region;
	int err = 0;

	mutex_lock(&spool->lock);
	if (!(spool->flags & OCM_SPOOL_UNLINKED))
		err = READ_ONCE(spool->error) ?: commit_as_creator(spool);
	/* Of the calls that close a file, only close() can return an error. */
	if (err)
		pr_info_ratelimited("the file \"%*pE\" was not written: %pe\n",
				    (int)strlen(spool->info.name), spool->info.name, ERR_PTR(err));
	WRITE_ONCE(spool->error, err);
	ocm_spool_unlist(spool);
	WRITE_ONCE(spool->region, NULL);
	mutex_unlock(&spool->lock);

	ocm_region_put(region);
	/* Before the wakeup, so that rmmod can follow. It waits for this workqueue. */
	module_put(THIS_MODULE);
	complete_all(&spool->ended);
	ocm_spool_put(spool);
}
