// SPDX-License-Identifier: GPL-2.0-only
/*
 * /dev/oncilla. An open file starts empty. CREATE, SNAPSHOT, OPEN or JOIN gives it a handle on
 * one region, which it keeps until it is closed. The other file operations use that handle.
 * A file can be in a group of heaps instead. Its mappings are then control pages.
 *
 * fstat() describes the device. So REOPEN makes a second file, on an inode of the region's size,
 * that shares the first one's &struct ocm_file.
 */
#include <linux/file.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "api/ioctl/ioctl.h"
#include "compat.h"
#include "region/cache/inode.h"
#include "region/fault.h"
#include "region/heap/heap.h"
#include "region/rw.h"

struct ocm_file {
	refcount_t refs;		/* one for each struct file */
	struct mutex create_lock;	/* held while @handle is made and set */
	struct ocm_handle *handle;	/* set once, and read without the lock */
	struct ocm_group *group;	/* likewise, in place of @handle */
	wait_queue_head_t poll_wait;	/* here, since poll() may begin before there is a handle */
};

struct ocm_ioctl_op {
	u32 size;			/* of the ioctl's structure */
	u32 min_size;			/* of the structure's first version */
	int (*run)(struct ocm_ioctl *call);
};

#define OCM_IOCTL(nr, fn, type, last)						\
	[nr] = {								\
		.size = sizeof(struct type),					\
		.min_size = offsetofend(struct type, last),			\
		.run = fn,							\
	}

static const struct ocm_ioctl_op ioctls[OCM_NR_COUNT] = {
	OCM_IOCTL(OCM_NR_CREATE, ocm_ioctl_create, ocm_ioc_create, out_id),
	OCM_IOCTL(OCM_NR_QUERY, ocm_ioctl_query, ocm_ioc_query, out_stall_ns),
	OCM_IOCTL(OCM_NR_DISCARD, ocm_ioctl_discard, ocm_ioc_range, length),
	OCM_IOCTL(OCM_NR_PREFETCH, ocm_ioctl_prefetch, ocm_ioc_range, length),
	OCM_IOCTL(OCM_NR_EVICT, ocm_ioctl_evict, ocm_ioc_range, length),
	OCM_IOCTL(OCM_NR_FLUSH, ocm_ioctl_flush, ocm_ioc_range, length),
	OCM_IOCTL(OCM_NR_LOST, ocm_ioctl_lost, ocm_ioc_lost, out_count),
	OCM_IOCTL(OCM_NR_PIN, ocm_ioctl_pin, ocm_ioc_pin, reserved),
	OCM_IOCTL(OCM_NR_UNPIN, ocm_ioctl_unpin, ocm_ioc_unpin, buffer),
	OCM_IOCTL(OCM_NR_TRANSFER, ocm_ioctl_transfer, ocm_ioc_batch, out_done),
	OCM_IOCTL(OCM_NR_SUBMIT, ocm_ioctl_submit, ocm_ioc_batch, out_done),
	OCM_IOCTL(OCM_NR_REAP, ocm_ioctl_reap, ocm_ioc_reap, out_count),
	OCM_IOCTL(OCM_NR_RESERVE, ocm_ioctl_reserve, ocm_ioc_range, length),
	OCM_IOCTL(OCM_NR_UNRESERVE, ocm_ioctl_unreserve, ocm_ioc_range, length),
	OCM_IOCTL(OCM_NR_SNAPSHOT, ocm_ioctl_snapshot, ocm_ioc_snapshot, out_id),
	OCM_IOCTL(OCM_NR_OPEN, ocm_ioctl_open, ocm_ioc_open, out_created),
	OCM_IOCTL(OCM_NR_JOIN, ocm_ioctl_join, ocm_ioc_join, out_member),
	OCM_IOCTL(OCM_NR_COMMIT, ocm_ioctl_commit, ocm_ioc_commit, flags),
	OCM_IOCTL(OCM_NR_UNLINK, ocm_ioctl_unlink, ocm_ioc_unlink, reserved),
	OCM_IOCTL(OCM_NR_LIST, ocm_ioctl_list, ocm_ioc_list, out_silent),
	OCM_IOCTL(OCM_NR_ACQUIRE, ocm_ioctl_acquire, ocm_ioc_range, length),
	OCM_IOCTL(OCM_NR_ATOMIC, ocm_ioctl_atomic, ocm_ioc_atomic, out_old),
	OCM_IOCTL(OCM_NR_WAIT, ocm_ioctl_wait, ocm_ioc_wait, out_value),
	OCM_IOCTL(OCM_NR_MEMBER, ocm_ioctl_member, ocm_ioc_member, out_alive),
	OCM_IOCTL(OCM_NR_GROUP, ocm_ioctl_group, ocm_ioc_group, reserved),
	OCM_IOCTL(OCM_NR_GROUP_QUERY, ocm_ioctl_group_query, ocm_ioc_group_query, out_refusal),
	OCM_IOCTL(OCM_NR_REOPEN, ocm_ioctl_reopen, ocm_ioc_reopen, reserved),
	OCM_IOCTL(OCM_NR_EXPIRE, ocm_ioctl_expire, ocm_ioc_expire, expire_ms),
	OCM_IOCTL(OCM_NR_SILENT, ocm_ioctl_silent, ocm_ioc_silent, out_count),
};

#define NEED_NO_REGION	(BIT(OCM_NR_CREATE) | BIT(OCM_NR_SNAPSHOT) | BIT(OCM_NR_OPEN) | \
			 BIT(OCM_NR_JOIN) | BIT(OCM_NR_UNLINK) | BIT(OCM_NR_LIST) | \
			 BIT(OCM_NR_EXPIRE) | BIT(OCM_NR_SILENT) | \
			 BIT(OCM_NR_GROUP) | BIT(OCM_NR_GROUP_QUERY))

static struct ocm_handle *chardev_handle(struct file *file)
{
	struct ocm_file *ofile = file->private_data;

	/* Pairs with ocm_ioctl_attach(). */
	return smp_load_acquire(&ofile->handle);
}

static struct ocm_group *chardev_group(struct file *file)
{
	struct ocm_file *ofile = file->private_data;

	/* Pairs with ocm_ioctl_set_group(). */
	return smp_load_acquire(&ofile->group);
}

int ocm_ioctl_set_group(struct ocm_ioctl *call, struct ocm_group *group)
{
	struct ocm_file *ofile = call->file->private_data;
	int err = mutex_lock_killable(&ofile->create_lock);

	if (!err) {
		if (ofile->handle || ofile->group)
			err = -EEXIST;
		else	/* Pairs with chardev_group(). */
			smp_store_release(&ofile->group, group);
		mutex_unlock(&ofile->create_lock);
	}
	if (err)
		ocm_group_put(group);
	return err;
}

int ocm_ioctl_respond(struct ocm_ioctl *call)
{
	return copy_to_user(call->user, &call->arg, call->size) ? -EFAULT : 0;
}

int ocm_ioctl_attach(struct ocm_ioctl *call,
		     struct ocm_handle *(*make)(struct ocm_ioctl *call,
						wait_queue_head_t *poll_queue),
		     int taken)
{
	struct ocm_file *ofile = call->file->private_data;
	struct ocm_handle *handle;
	int err;

	if (mutex_lock_killable(&ofile->create_lock))
		return -EINTR;
	handle = ofile->handle || ofile->group ? ERR_PTR(taken) : make(call, &ofile->poll_wait);
	err = PTR_ERR_OR_ZERO(handle);
	if (err)
		goto unlock;

	err = ocm_ioctl_respond(call);
	if (err) {
		ocm_handle_close(handle);
		goto unlock;
	}

	ocm_region_publish(handle->region);
	/* Pairs with chardev_handle(). */
	smp_store_release(&ofile->handle, handle);
unlock:
	mutex_unlock(&ofile->create_lock);
	return err;
}

int ocm_ioctl_reopen(struct ocm_ioctl *call)
{
	struct ocm_file *ofile = call->file->private_data;
	struct ocm_ioc_reopen *reopen = &call->arg.reopen;
	struct file *file;
	int fd, err;

	if (reopen->flags || reopen->reserved)
		return -EOPNOTSUPP;
	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		return fd;

	file = ocm_inode_open_empty(call->region, call->file->f_flags & O_ACCMODE, call->file->f_op);
	err = PTR_ERR_OR_ZERO(file);
	if (err)
		goto err_fd;
	file->f_mode |= FMODE_LSEEK | FMODE_PREAD | FMODE_PWRITE | FMODE_ATOMIC_POS | FMODE_NOWAIT;
	file->private_data = ofile;
	refcount_inc(&ofile->refs);

	reopen->out_fd = fd;
	err = ocm_ioctl_respond(call);
	if (err)
		goto err_file;
	fd_install(fd, file);
	return 0;

err_file:
	fput(file);
err_fd:
	put_unused_fd(fd);
	return err;
}

static long chardev_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct ocm_ioctl call = { .file = file, .user = (void __user *)arg };
	unsigned int nr = _IOC_NR(cmd);
	const struct ocm_ioctl_op *ioctl;
	u32 size;
	int err;

	if (nr >= ARRAY_SIZE(ioctls) || cmd != _IO(OCM_IOC_TYPE, nr))
		return -ENOTTY;
	ioctl = &ioctls[array_index_nospec(nr, ARRAY_SIZE(ioctls))];

	if (get_user(size, (u32 __user *)call.user))
		return -EFAULT;
	if (size < ioctl->min_size)
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;
	err = copy_struct_from_user(&call.arg, ioctl->size, call.user, size);
	if (err)
		return err;
	call.size = min(size, ioctl->size);

	call.group = chardev_group(file);
	call.handle = chardev_handle(file);
	if (call.handle)
		call.region = call.handle->region;
	else if (!(BIT(nr) & NEED_NO_REGION))
		return -ENODATA;

	err = ioctl->run(&call);
	return err == -ERESTARTSYS ? -EINTR : err;
}

static int chardev_open(struct inode *inode, struct file *file)
{
	struct ocm_file *ofile = kzalloc(sizeof(*ofile), GFP_KERNEL_ACCOUNT);

	if (!ofile)
		return -ENOMEM;
	refcount_set(&ofile->refs, 1);
	mutex_init(&ofile->create_lock);
	init_waitqueue_head(&ofile->poll_wait);
	file->private_data = ofile;
	file->f_mode |= FMODE_NOWAIT;
	return 0;
}

static int chardev_release(struct inode *inode, struct file *file)
{
	struct ocm_file *ofile = file->private_data;

	if (!refcount_dec_and_test(&ofile->refs))
		return 0;
	if (ofile->handle)
		ocm_handle_close(ofile->handle);
	ocm_group_put(ofile->group);
	mutex_destroy(&ofile->create_lock);
	kfree(ofile);
	return 0;
}

static int chardev_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct ocm_handle *handle = chardev_handle(file);
	struct ocm_group *group = chardev_group(file);
	pgoff_t pages;

	if (group)
		return ocm_heap_mmap(group, vma);
	if (!handle)
		return -ENODATA;
	pages = handle->region->pages;
	if (vma->vm_pgoff > pages || vma_pages(vma) > pages - vma->vm_pgoff)
		return -ERANGE;
	return ocm_inner_file_mmap(handle->file, vma);
}

static loff_t chardev_llseek(struct file *file, loff_t offset, int whence)
{
	struct ocm_handle *handle = chardev_handle(file);

	return handle ? ocm_region_llseek(handle->region, file, offset, whence) : -ENODATA;
}

/*
 * io_uring would wait for poll() before it reads or writes, but that tells of completions. With
 * FMODE_NOWAIT it tries first, and so gets an error instead of waiting for ever.
 */
static struct ocm_handle *chardev_io_handle(struct kiocb *iocb)
{
	if (iocb->ki_flags & IOCB_NOWAIT)
		return ERR_PTR(-EINVAL);
	return chardev_handle(iocb->ki_filp) ?: ERR_PTR(-ENODATA);
}

static ssize_t chardev_read(struct kiocb *iocb, struct iov_iter *to)
{
	struct ocm_handle *handle = chardev_io_handle(iocb);

	return IS_ERR(handle) ? PTR_ERR(handle) : ocm_region_read(handle->region, iocb, to);
}

static ssize_t chardev_write(struct kiocb *iocb, struct iov_iter *from)
{
	struct ocm_handle *handle = chardev_io_handle(iocb);

	if (IS_ERR(handle))
		return PTR_ERR(handle);
	return handle->writable ? ocm_region_write(handle->region, iocb, from) : -EBADF;
}

static int chardev_fsync(struct file *file, loff_t start, loff_t last, int datasync)
{
	struct ocm_handle *handle = chardev_handle(file);

	if (chardev_group(file))
		return ocm_heap_call();
	return handle ? vfs_fsync_range(handle->file, start, last, datasync) : -ENODATA;
}

static __poll_t chardev_poll(struct file *file, poll_table *table)
{
	struct ocm_file *ofile = file->private_data;
	struct ocm_handle *handle;

	poll_wait(file, &ofile->poll_wait, table);
	handle = chardev_handle(file);
	return handle ? ocm_handle_poll(handle) : 0;
}

static void chardev_show_fdinfo(struct seq_file *out, struct file *file)
{
	struct ocm_region *region = ocm_file_region(file);
	struct ocm_region_info info;

	if (!region)
		return;
	ocm_region_describe(region, &info);
	seq_printf(out, "ocm-id:\t%llu\n", info.id);
	seq_printf(out, "ocm-length:\t%llu\n", info.length);
	seq_printf(out, "ocm-copies:\t%u\n", info.store.copies);
	seq_printf(out, "ocm-encrypt:\t%d\n", info.store.encrypted);
	seq_printf(out, "ocm-remote:\t%llu\n", info.store.placed);
	seq_printf(out, "ocm-resident:\t%llu\n", info.resident);
	seq_printf(out, "ocm-dirty:\t%llu\n", info.dirty);
	seq_printf(out, "ocm-degraded:\t%llu\n", info.store.degraded);
	seq_printf(out, "ocm-lost:\t%llu\n", info.store.lost);
	seq_printf(out, "ocm-hits:\t%llu\n", info.counters.hits);
	seq_printf(out, "ocm-waits:\t%llu\n", info.counters.waits);
	seq_printf(out, "ocm-faults:\t%llu\n", info.counters.faults);
	seq_printf(out, "ocm-stall-ns:\t%llu\n", info.counters.stall_ns);
	seq_printf(out, "ocm-read:\t%llu\n", info.counters.read);
	seq_printf(out, "ocm-written:\t%llu\n", info.counters.written);
	seq_printf(out, "ocm-prefetched:\t%llu\n", info.counters.prefetched);
	seq_printf(out, "ocm-prefetch-used:\t%llu\n", info.counters.prefetch_used);
}

static const struct file_operations chardev_fops = {
	.owner = THIS_MODULE,
	.open = chardev_open,
	.release = chardev_release,
	.llseek = chardev_llseek,
	.read_iter = chardev_read,
	.write_iter = chardev_write,
	.splice_read = ocm_splice_read,
	.splice_write = iter_file_splice_write,
	.unlocked_ioctl = chardev_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = chardev_mmap,
	/* Aligns the mapping, so that the region's blocks line up with fault-around. */
	.get_unmapped_area = thp_get_unmapped_area,
	.fsync = chardev_fsync,
	.poll = chardev_poll,
	.show_fdinfo = chardev_show_fdinfo,
};

struct ocm_region *ocm_file_region(struct file *file)
{
	struct ocm_handle *handle = file->f_op == &chardev_fops ? chardev_handle(file) : NULL;

	return handle ? handle->region : NULL;
}

struct ocm_handle *ocm_handle_from_fd(unsigned int fd)
{
	struct ocm_handle *handle = ERR_PTR(-EBADF);
	struct file *file = fget(fd);

	if (!file)
		return handle;
	if (file->f_op == &chardev_fops)
		handle = chardev_handle(file) ?: ERR_PTR(-ENODATA);
	if (!IS_ERR(handle))
		get_file(handle->file);
	fput(file);
	return handle;
}

struct ocm_region *ocm_region_from_fd(unsigned int fd)
{
	struct ocm_handle *handle = ocm_handle_from_fd(fd);
	struct ocm_region *region;

	if (IS_ERR(handle))
		return ERR_CAST(handle);
	region = handle->region;
	ocm_region_get(region);
	fput(handle->file);
	return region;
}

static struct miscdevice chardev = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "oncilla",
	.fops = &chardev_fops,
	.mode = 0660,
};

int ocm_chardev_init(void)
{
	return misc_register(&chardev);
}

void ocm_chardev_exit(void)
{
	misc_deregister(&chardev);
}
