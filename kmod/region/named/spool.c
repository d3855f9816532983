// SPDX-License-Identifier: GPL-2.0-only

#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "region/cache/cache.h"
#include "region/cache/inode.h"
#include "region/handle.h"
#include "region/lifecycle.h"
#include "region/named/spool.h"
#include "region/rw.h"

/* A growing spool asks for room once in this many bytes. */
#define CHECK_STEP	SZ_1M

static LIST_HEAD(spools);
static DEFINE_SPINLOCK(spools_lock);

static void spool_release(struct kref *ref)
{
	struct ocm_spool *spool = container_of(ref, struct ocm_spool, ref);

	put_task_struct(spool->writer);
	put_cred(spool->cred);
	mutex_destroy(&spool->lock);
	kfree(spool);
}

struct ocm_spool *ocm_spool_get(struct ocm_spool *spool)
{
	if (spool)
		kref_get(&spool->ref);
	return spool;
}

void ocm_spool_put(struct ocm_spool *spool)
{
	if (spool)
		kref_put(&spool->ref, spool_release);
}

static struct ocm_spool *spool_lookup(const char *name)
{
	struct ocm_spool *spool;

	lockdep_assert_held(&spools_lock);
	list_for_each_entry(spool, &spools, link)
		if (!strcmp(spool->info.name, name))
			return spool;
	return NULL;
}

struct ocm_spool *ocm_spool_find(const char *name)
{
	struct ocm_spool *spool;

	spin_lock(&spools_lock);
	spool = ocm_spool_get(spool_lookup(name));
	spin_unlock(&spools_lock);
	return spool;
}

unsigned int ocm_spool_list(struct ocm_named_info *infos, unsigned int max)
{
	struct ocm_spool *spool;
	unsigned int count = 0;

	spin_lock(&spools_lock);
	list_for_each_entry(spool, &spools, link)
		if (count++ < max)
			infos[count - 1] = spool->info;
	spin_unlock(&spools_lock);
	return count;
}

bool ocm_spool_describe(struct ocm_spool *spool, struct ocm_named_info *info)
{
	if (!READ_ONCE(spool->region) && READ_ONCE(spool->flags) & OCM_SPOOL_REPLACES)
		return false;
	spin_lock(&spools_lock);
	*info = spool->info;
	spin_unlock(&spools_lock);
	return true;
}

/* Returns @err. */
static int spool_fail(struct ocm_spool *spool, int err)
{
	cmpxchg(&spool->error, 0, err);
	return err;
}

/* It may be long gone: the last reference to its mappings or files need not have been its own. */
static void spool_check_writer(struct ocm_spool *spool)
{
	struct signal_struct *signal = spool->writer->signal;

	lockdep_assert_held(&spools_lock);
	if (READ_ONCE(signal->flags) & SIGNAL_GROUP_EXIT && READ_ONCE(signal->group_exit_code) & 0x7f)
		spool_fail(spool, -ECANCELED);
}

void ocm_spool_note_writer(struct ocm_spool *spool)
{
	struct task_struct *task;

	if (READ_ONCE(spool->writer) == current)
		return;
	spin_lock(&spools_lock);
	spool_check_writer(spool);
	task = spool->writer;
	WRITE_ONCE(spool->writer, get_task_struct(current));
	spin_unlock(&spools_lock);
	put_task_struct(task);
}

static int spool_error(struct ocm_spool *spool)
{
	spin_lock(&spools_lock);
	spool_check_writer(spool);
	spin_unlock(&spools_lock);
	return READ_ONCE(spool->error);
}

static int spool_lock(struct ocm_spool *spool)
{
	if (mutex_lock_killable(&spool->lock))
		return -EINTR;
	if (spool->region)
		return 0;
	mutex_unlock(&spool->lock);
	return -ESTALE;
}

static void spool_unlist(struct ocm_spool *spool)
{
	spin_lock(&spools_lock);
	list_del_init(&spool->link);
	spin_unlock(&spools_lock);
}

/* Commits the spool or drops it. Readers that have it open keep its region. */
static int spool_end(struct ocm_spool *spool)
{
	struct ocm_region *region = spool->region;
	int err = 0;

	lockdep_assert_held(&spool->lock);
	if (!(spool->flags & OCM_SPOOL_UNLINKED))
		err = ocm_caller_was_killed() ? -EINTR : spool_error(spool) ?: ocm_spool_commit(spool);
	spool_unlist(spool);
	WRITE_ONCE(spool->region, NULL);
	ocm_region_put(region);
	return err;
}

/* Nobody may hear of the error otherwise: exit() and munmap() cannot return it. */
static void spool_report(struct ocm_spool *spool, int err)
{
	if (err && err != -EINTR && err != -ECANCELED)
		pr_warn_ratelimited("the file \"%*pE\" was not created: %pe\n",
				    (int)strlen(spool->info.name), spool->info.name, ERR_PTR(err));
}

int ocm_spool_close(struct file *file, bool last)
{
	struct ocm_spool *spool = ocm_spool_of(file);
	int err;

	if (!last || file_count(file) > 1 || atomic_read(&spool->nr_writers) > 1)
		return spool_error(spool);
	err = spool_lock(spool);
	if (err)
		return err;
	if (atomic_read(&spool->nr_writers) == 1)
		err = spool_end(spool);
	mutex_unlock(&spool->lock);
	if (current->flags & PF_EXITING)
		spool_report(spool, err);
	return err;
}

static int spool_file_release(struct inode *inode, struct file *file)
{
	struct ocm_spool *spool = ocm_spool_of(file);

	if (file->f_mode & FMODE_WRITE && atomic_dec_and_test(&spool->nr_writers)) {
		mutex_lock(&spool->lock);
		if (spool->region && !atomic_read(&spool->nr_writers))
			spool_report(spool, spool_end(spool));
		mutex_unlock(&spool->lock);
	}
	ocm_region_put(ocm_region_of(file->f_mapping));
	ocm_spool_put(spool);
	return 0;
}

/* There is nothing to release before the commit, so this only tells whether that would fail. */
static int spool_file_fsync(struct file *file, loff_t start, loff_t last, int datasync)
{
	struct ocm_spool *spool = ocm_spool_of(file);
	int err;

	if (!(file->f_mode & FMODE_WRITE))
		return 0;
	err = spool_error(spool) ?: spool_lock(spool);
	if (err)
		return err;
	err = ocm_spool_check_room(spool, spool->info.size);
	mutex_unlock(&spool->lock);
	return err;
}

static const struct file_operations spool_fops = {
	.owner = THIS_MODULE,
	.release = spool_file_release,
	.fsync = spool_file_fsync,
	.fadvise = ocm_inner_file_fadvise,
};

static struct file *spool_open_file(struct ocm_spool *spool, bool write)
{
	struct file *file = ocm_inode_open(spool->region, write ? O_RDWR : O_RDONLY, &spool_fops);

	if (IS_ERR(file))
		return file;
	file->private_data = ocm_spool_get(spool);
	ocm_region_get(spool->region);
	atomic_add(write, &spool->nr_writers);
	ocm_job_tag_add(spool->region);
	return file;
}

struct file *ocm_spool_open(struct ocm_spool *spool, bool write)
{
	int err = spool_lock(spool);
	struct file *file;

	if (err)
		return ERR_PTR(err);
	file = spool_open_file(spool, write);
	mutex_unlock(&spool->lock);
	return file;
}

/* Records a change of the contents, which now have @size. */
static void spool_modified(struct ocm_spool *spool, u64 size)
{
	u64 now = ktime_to_ms(ktime_get_real());

	i_size_write(spool->region->mapping->host, size);
	spin_lock(&spools_lock);
	spool->info.size = size;
	spool->info.mtime_ms = now;
	spin_unlock(&spools_lock);
}

static int spool_start(struct ocm_spool *spool)
{
	struct ocm_region *region = ocm_region_create(OCM_MAX_LENGTH, OCM_STORE_THIN | OCM_STORE_LAZY,
						      spool->info.copies, OCM_ANY_NODE);
	int err;

	if (IS_ERR(region))
		return PTR_ERR(region);
	/* A file that fits in local memory goes to the donors only once, at the commit. */
	region->unpaged = true;
	spool->region = region;
	spool_modified(spool, 0);

	err = ocm_spool_check_room(spool, 0);
	spin_lock(&spools_lock);
	if (!err && spool_lookup(spool->info.name))
		err = -EEXIST;
	if (!err)
		list_add_tail(&spool->link, &spools);
	spin_unlock(&spools_lock);
	return err;
}

struct file *ocm_spool_create(const struct ocm_named_info *info, u32 flags)
{
	struct ocm_spool *spool = kzalloc(sizeof(*spool), GFP_KERNEL_ACCOUNT);
	struct ocm_job_tag tag;
	struct file *file;
	int err;

	if (!spool)
		return ERR_PTR(-ENOMEM);
	kref_init(&spool->ref);
	mutex_init(&spool->lock);
	INIT_LIST_HEAD(&spool->link);
	spool->info = *info;
	spool->flags = flags;
	spool->writer = get_task_struct(current);
	spool->cred = prepare_creds();
	ocm_job_tag_read(&tag);
	strscpy(spool->info.job, tag.job, sizeof(spool->info.job));

	mutex_lock(&spool->lock);
	err = spool->cred ? spool_start(spool) : -ENOMEM;
	file = err ? ERR_PTR(err) : spool_open_file(spool, true);
	if (!IS_ERR(file)) {
		ocm_region_publish(spool->region);
	} else if (spool->region) {
		spool_fail(spool, PTR_ERR(file));
		spool_end(spool);
	}
	mutex_unlock(&spool->lock);
	ocm_spool_put(spool);
	return file;
}

/* So that a full pool fails an early write, and not only the commit. */
static int spool_make_room(struct ocm_spool *spool, u64 size)
{
	int err = size > spool->checked ? ocm_spool_check_room(spool, size) : 0;

	if (!err)
		spool->checked = max(spool->checked, round_up(size, CHECK_STEP));
	return spool_fail(spool, err);
}

static ssize_t spool_write_locked(struct ocm_spool *spool, struct kiocb *iocb, struct iov_iter *from)
{
	loff_t start;
	ssize_t ret;

	if (iocb->ki_flags & IOCB_APPEND)
		iocb->ki_pos = spool->info.size;
	iocb->ki_flags &= ~IOCB_APPEND;
	ret = generic_write_checks(iocb, from);
	if (ret <= 0)
		return spool_fail(spool, ret);

	start = iocb->ki_pos;
	ret = spool_make_room(spool, start + ret) ?: ocm_region_store(spool->region, &iocb->ki_pos, from);
	if (ret != -EFAULT)
		spool_fail(spool, ret);
	if (iocb->ki_pos == start)
		return ret;
	spool_modified(spool, max_t(u64, spool->info.size, iocb->ki_pos));
	return iocb->ki_pos - start;
}

ssize_t ocm_spool_write(struct ocm_spool *spool, struct kiocb *iocb, struct iov_iter *from)
{
	ssize_t ret;

	ocm_spool_note_writer(spool);
	ret = READ_ONCE(spool->error) ?: spool_lock(spool);
	if (ret)
		return ret;
	ret = spool_write_locked(spool, iocb, from);
	mutex_unlock(&spool->lock);
	return ret > 0 ? generic_write_sync(iocb, ret) : ret;
}

/* What lay between @size and @old_size must read as zeros if the spool grows again. */
static int spool_cut(struct ocm_region *region, loff_t size, loff_t old_size)
{
	u64 start = PAGE_ALIGN(size), end = PAGE_ALIGN(old_size);
	struct kvec zeros = { page_address(ocm_store_zero_page), start - size };
	struct iov_iter from;
	int err = 0;

	if (start < end) {
		unmap_mapping_range(region->mapping, start, 0, true);
		err = ocm_uapi_errno(ocm_cache_unreserve(region, start, end));
	}
	iov_iter_kvec(&from, WRITE, &zeros, 1, zeros.iov_len);
	return err ?: ocm_region_store(region, &size, &from);
}

static int spool_resize(struct ocm_spool *spool, u64 size)
{
	u64 old_size = spool->info.size;
	int err;

	ocm_spool_note_writer(spool);
	err = spool_make_room(spool, size);
	if (err)
		return err;
	spool_modified(spool, size);
	return size < old_size ? spool_fail(spool, spool_cut(spool->region, size, old_size)) : 0;
}

int ocm_spool_setattr(struct ocm_spool *spool, const struct iattr *attr)
{
	struct ocm_named_info *info = &spool->info;
	int err = spool_lock(spool);

	if (err)
		return err;
	if (attr->ia_valid & ATTR_SIZE)
		err = spool_resize(spool, attr->ia_size);
	if (err)
		goto unlock;

	spin_lock(&spools_lock);
	if (attr->ia_valid & ATTR_UID)
		info->uid = from_kuid(&init_user_ns, attr->ia_uid);
	if (attr->ia_valid & ATTR_GID)
		info->gid = from_kgid(&init_user_ns, attr->ia_gid);
	if (attr->ia_valid & ATTR_MODE)
		info->mode = attr->ia_mode & 0777;
	if (attr->ia_valid & ATTR_MTIME)
		info->mtime_ms = attr->ia_mtime.tv_sec * MSEC_PER_SEC +
				 attr->ia_mtime.tv_nsec / NSEC_PER_MSEC;
	spin_unlock(&spools_lock);
unlock:
	mutex_unlock(&spool->lock);
	return err;
}

int ocm_spool_allocate(struct ocm_spool *spool, u64 size, bool grow)
{
	int err = spool_lock(spool);

	if (err)
		return err;
	err = grow && size > spool->info.size ? spool_resize(spool, size) :
						spool_make_room(spool, size);
	mutex_unlock(&spool->lock);
	return err;
}

int ocm_spool_unlink(struct ocm_spool *spool)
{
	int err = spool_lock(spool);

	if (err)
		return err;
	if (spool->flags & OCM_SPOOL_UNLINKED)
		err = -ESTALE;
	else if (spool->flags & OCM_SPOOL_REPLACES)
		err = ocm_named_unlink(spool->info.name);
	if (!err || err == -ENOENT) {
		WRITE_ONCE(spool->flags, spool->flags | OCM_SPOOL_UNLINKED);
		spool_unlist(spool);
		err = 0;
	}
	mutex_unlock(&spool->lock);
	return err;
}
