// SPDX-License-Identifier: GPL-2.0-only

#include <linux/memcontrol.h>
#include <linux/slab.h>

#include "region/cache/cache.h"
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

	mem_cgroup_put(spool->memcg);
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

int ocm_spool_lock(struct ocm_spool *spool)
{
	if (mutex_lock_killable(&spool->lock))
		return -EINTR;
	if (atomic_read(&spool->nr_writers))
		return 0;
	mutex_unlock(&spool->lock);
	/* So that the caller's next lookup finds what the commit has made. */
	return wait_for_completion_killable(&spool->ended) ? -EINTR : -ESTALE;
}

void ocm_spool_unlist(struct ocm_spool *spool)
{
	spin_lock(&spools_lock);
	list_del_init(&spool->link);
	spin_unlock(&spools_lock);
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

static struct ocm_spool *spool_alloc(const struct ocm_named_info *info, u32 flags)
{
	struct ocm_spool *spool = kzalloc(sizeof(*spool), GFP_KERNEL_ACCOUNT);
	struct ocm_job_tag tag;

	if (!spool)
		return NULL;
	spool->cred = prepare_creds();
	if (!spool->cred) {
		kfree(spool);
		return NULL;
	}
	kref_init(&spool->ref);
	mutex_init(&spool->lock);
	atomic_set(&spool->nr_writers, 1);
	INIT_WORK(&spool->end_work, ocm_spool_end_work);
	init_completion(&spool->ended);
	INIT_LIST_HEAD(&spool->link);
	spool->memcg = get_mem_cgroup_from_mm(current->mm);
	spool->flags = flags;
	spool->info = *info;
	ocm_job_tag_read(&tag);
	strscpy(spool->info.job, tag.job, sizeof(spool->info.job));
	return spool;
}

static int spool_add_to_list(struct ocm_spool *spool)
{
	bool taken;

	spin_lock(&spools_lock);
	taken = spool_lookup(spool->info.name);
	if (!taken)
		list_add_tail(&spool->link, &spools);
	spin_unlock(&spools_lock);
	return taken ? -EEXIST : 0;
}

/* Takes over @region. */
static struct file *spool_start(struct ocm_spool *spool, struct ocm_region *region)
{
	struct file *file;
	int err;

	mutex_lock(&spool->lock);
	/* A file that fits in local memory goes to the donors only once, at the commit. */
	region->unpaged = true;
	spool->region = region;
	spool_modified(spool, 0);
	err = ocm_spool_check_room(spool, 0) ?: spool_add_to_list(spool);
	file = err ? ERR_PTR(err) : ocm_spool_open_file(spool, true);
	if (IS_ERR(file))
		WRITE_ONCE(spool->flags, spool->flags | OCM_SPOOL_UNLINKED);
	else
		ocm_region_publish(region);
	mutex_unlock(&spool->lock);
	if (IS_ERR(file))
		ocm_spool_put_writer(spool);
	return file;
}

struct file *ocm_spool_create(const struct ocm_named_info *info, u32 flags)
{
	struct ocm_spool *spool = spool_alloc(info, flags);
	struct ocm_region *region;
	struct file *file;

	if (!spool)
		return ERR_PTR(-ENOMEM);
	/* Encrypting would hide nothing: the same bytes become a named region. */
	ocm_named_count_for_caller();
	region = ocm_region_create(OCM_MAX_LENGTH, OCM_STORE_THIN | OCM_STORE_LAZY | OCM_STORE_PLAIN,
				   info->copies, OCM_ANY_NODE);
	file = IS_ERR(region) ? ERR_CAST(region) : spool_start(spool, region);
	ocm_spool_put(spool);
	return file;
}

/* So that a full pool fails an early write, and not only the commit. */
static int spool_make_room(struct ocm_spool *spool, u64 size)
{
	int err = size > spool->checked ? ocm_spool_check_room(spool, size) : 0;

	if (!err)
		spool->checked = max(spool->checked, round_up(size, CHECK_STEP));
	return ocm_spool_fail(spool, err);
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
		return ocm_spool_fail(spool, ret);

	start = iocb->ki_pos;
	ret = spool_make_room(spool, start + ret) ?: ocm_region_store(spool->region, &iocb->ki_pos, from);
	if (ret != -EFAULT)
		ocm_spool_fail(spool, ret);
	if (iocb->ki_pos == start)
		return ret;
	spool_modified(spool, max_t(u64, spool->info.size, iocb->ki_pos));
	return iocb->ki_pos - start;
}

ssize_t ocm_spool_write(struct ocm_spool *spool, struct kiocb *iocb, struct iov_iter *from)
{
	ssize_t ret;

	ret = READ_ONCE(spool->error) ?: ocm_spool_lock(spool);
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
	int err = spool_make_room(spool, size);

	if (err)
		return err;
	spool_modified(spool, size);
	return size < old_size ? ocm_spool_fail(spool, spool_cut(spool->region, size, old_size)) : 0;
}

int ocm_spool_setattr(struct ocm_spool *spool, const struct iattr *attr)
{
	struct ocm_named_info *info = &spool->info;
	int err = ocm_spool_lock(spool);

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
	int err = ocm_spool_lock(spool);

	if (err)
		return err;
	err = grow && size > spool->info.size ? spool_resize(spool, size) :
						spool_make_room(spool, size);
	mutex_unlock(&spool->lock);
	return err;
}

int ocm_spool_unlink(struct ocm_spool *spool)
{
	int err = ocm_spool_lock(spool);

	if (err)
		return err;
	if (spool->flags & OCM_SPOOL_UNLINKED)
		err = -ESTALE;
	else if (spool->flags & OCM_SPOOL_REPLACES)
		err = ocm_named_unlink(spool->info.name);
	if (!err || err == -ENOENT) {
		WRITE_ONCE(spool->flags, spool->flags | OCM_SPOOL_UNLINKED);
		ocm_spool_unlist(spool);
		err = 0;
	}
	mutex_unlock(&spool->lock);
	return err;
}
