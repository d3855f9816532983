// SPDX-License-Identifier: GPL-2.0-only
/* An open file passes each operation on to an inner file, of a spool or of a region's handle. */

#include <linux/file.h>
#include <linux/falloc.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "api/fs/fs.h"
#include "compat.h"
#include "region/fault.h"
#include "region/lifecycle.h"
#include "region/named/named_region.h"
#include "region/rw.h"

/* Has both if it was opened on a region and then truncated, and neither until O_TRUNC is done. */
struct ocm_fs_file {
	struct ocm_handle *handle;
	struct file *spooled;		/* set once, and read without a lock */
};

struct file *ocm_fs_file_spooled(struct file *file)
{
	struct ocm_fs_file *ofile = file->private_data;

	/* Pairs with ocm_fs_file_set_spool(). */
	return smp_load_acquire(&ofile->spooled);
}

void ocm_fs_file_set_spool(struct file *file, struct file *inner)
{
	struct ocm_fs_file *ofile = file->private_data;

	/* Pairs with ocm_fs_file_spooled(). */
	smp_store_release(&ofile->spooled, inner);
}

static struct file *fs_file_inner(struct file *file)
{
	struct ocm_fs_file *ofile = file->private_data;

	return ocm_fs_file_spooled(file) ?: ofile->handle ? ofile->handle->file : NULL;
}

struct ocm_region *ocm_fs_file_region(struct file *file)
{
	struct file *inner = file->f_op == &ocm_fs_file_fops ? fs_file_inner(file) : NULL;

	return inner ? ocm_region_of(inner->f_mapping) : NULL;
}

/* -ESTALE has the kernel look the name up again. */
static int fs_file_open_region(struct ocm_fs_file *ofile, struct inode *inode, bool write)
{
	const struct ocm_named_info *info = ocm_fs_inode_info(inode);
	struct ocm_named_params params = { .name = info->name, .flags = write ? OCM_NAMED_WRITE : 0 };
	struct ocm_handle *handle;
	bool created;

	handle = ocm_handle_open_named(&params, &created, NULL);
	if (handle == ERR_PTR(-ENOENT) || handle == ERR_PTR(-EINPROGRESS))
		return -ESTALE;
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	if (!uuid_equal(&ocm_named_info(handle->region->named)->uuid, &info->uuid)) {
		ocm_handle_close(handle);
		return -ESTALE;
	}
	ocm_region_publish(handle->region);
	ofile->handle = handle;
	return 0;
}

static int fs_file_attach(struct ocm_fs_file *ofile, struct inode *inode, bool write)
{
	struct ocm_spool *spool = ocm_fs_inode_spool(inode);
	struct file *inner;

	if (!spool)
		return fs_file_open_region(ofile, inode, write);
	inner = ocm_spool_open(spool, write);
	ocm_spool_put(spool);
	if (!IS_ERR(inner))
		ofile->spooled = inner;
	return PTR_ERR_OR_ZERO(inner);
}

static int fs_file_open(struct inode *inode, struct file *file)
{
	struct ocm_fs_file *ofile = kzalloc(sizeof(*ofile), GFP_KERNEL_ACCOUNT);
	bool write = file->f_mode & FMODE_WRITE;
	int err = 0;

	if (!ofile)
		return -ENOMEM;
	/* setattr() comes next. The old region may be lost, or busy with another node's writes. */
	if (!write || !(file->f_flags & O_TRUNC) || file->f_mode & FMODE_CREATED)
		err = fs_file_attach(ofile, inode, write);
	if (err)
		kfree(ofile);
	else
		file->private_data = ofile;
	return err;
}

static int fs_file_fsync(struct file *file, loff_t start, loff_t last, int datasync)
{
	struct file *inner = fs_file_inner(file);

	return inner ? vfs_fsync_range(inner, start, last, datasync) : -EBADF;
}

/* Each close() comes here, also that of a descriptor that a shell or a child had only in passing. */
static int fs_file_flush(struct file *file, fl_owner_t owner)
{
	struct file *spooled = ocm_fs_file_spooled(file);

	if (!(file->f_mode & FMODE_WRITE))
		return 0;
	if (spooled)
		return ocm_spool_close(spooled, file_count(file) == 1);
	return fs_file_fsync(file, 0, LLONG_MAX, 0);
}

static int fs_file_release(struct inode *inode, struct file *file)
{
	struct ocm_fs_file *ofile = file->private_data;

	if (ofile->handle)
		ocm_handle_close(ofile->handle);
	if (ofile->spooled)
		fput(ofile->spooled);
	kfree(ofile);
	return 0;
}

static loff_t fs_file_llseek(struct file *file, loff_t offset, int whence)
{
	struct ocm_region *region = ocm_fs_file_region(file);

	return region ? ocm_region_llseek(region, file, offset, whence) : -EBADF;
}

static ssize_t fs_file_read(struct kiocb *iocb, struct iov_iter *to)
{
	struct ocm_region *region = ocm_fs_file_region(iocb->ki_filp);

	return region ? ocm_region_read(region, iocb, to) : -EBADF;
}

/* The kernel reads the size from the inode, as for copy_file_range() and locks. */
static void fs_file_update_size(struct file *file)
{
	struct ocm_named_info info;

	ocm_fs_inode_refresh(file_inode(file), &info);
}

static ssize_t fs_file_write(struct kiocb *iocb, struct iov_iter *from)
{
	struct file *file = iocb->ki_filp, *spooled = ocm_fs_file_spooled(file);
	struct ocm_fs_file *ofile = file->private_data;
	ssize_t ret;

	if (!spooled)
		return ofile->handle ? ocm_region_write(ofile->handle->region, iocb, from) : -EBADF;
	ocm_spool_note_writer(spooled);
	ret = ocm_spool_write(ocm_spool_of(spooled), iocb, from);
	fs_file_update_size(file);
	return ret;
}

static int fs_file_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct file *inner = fs_file_inner(file);

	if (!inner)
		return -EBADF;
	if (inner == ocm_fs_file_spooled(file) && vma->vm_flags & VM_SHARED)
		ocm_spool_note_writer(inner);
	return ocm_inner_file_mmap(inner, vma);
}

static long fs_file_fallocate(struct file *file, int mode, loff_t start, loff_t length)
{
	struct ocm_region *region = ocm_fs_file_region(file);
	struct file *spooled = ocm_fs_file_spooled(file);
	int err;

	if (mode & ~FALLOC_FL_KEEP_SIZE)
		return -EOPNOTSUPP;
	if (!spooled)
		return region && start + length <= ocm_region_size(region) ? 0 : -EFBIG;
	ocm_spool_note_writer(spooled);
	err = mode ? 0 : inode_newsize_ok(file_inode(file), start + length);
	err = err ?: ocm_spool_allocate(ocm_spool_of(spooled), start + length, !mode);
	fs_file_update_size(file);
	return err;
}

static int fs_file_fadvise(struct file *file, loff_t start, loff_t length, int advice)
{
	struct ocm_region *region = ocm_fs_file_region(file);
	loff_t left;

	if (!region)
		return -EBADF;
	if (start < 0 || length < 0)
		return -EINVAL;
	left = ocm_region_size(region) - start;
	if (left <= 0)
		return 0;
	return vfs_fadvise(fs_file_inner(file), start, min(length ?: left, left), advice);
}

const struct file_operations ocm_fs_file_fops = {
	.owner = THIS_MODULE,
	.open = fs_file_open,
	.flush = fs_file_flush,
	.release = fs_file_release,
	.llseek = fs_file_llseek,
	.read_iter = fs_file_read,
	.write_iter = fs_file_write,
	.splice_read = ocm_splice_read,
	.splice_write = iter_file_splice_write,
	.mmap = fs_file_mmap,
	.get_unmapped_area = thp_get_unmapped_area,
	.fsync = fs_file_fsync,
	.fallocate = fs_file_fallocate,
	.fadvise = fs_file_fadvise,
};
