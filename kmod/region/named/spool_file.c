// SPDX-License-Identifier: GPL-2.0-only
/* The opens of a spool. They tell when its last writer has gone, and whether one was killed. */

#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "region/cache/inode.h"
#include "region/handle.h"
#include "region/lifecycle.h"
#include "region/named/spool.h"

/* No signal can end the wait of an exiting task. It allows a commit this, and time for its size. */
#define EXIT_WAIT		(5 * HZ)
#define EXIT_BYTES_A_SECOND	SZ_4M

struct ocm_spool_file {
	struct ocm_spool *spool;
	bool counted;			/* in spool->nr_writers */
	spinlock_t lock;		/* guards @writer */
	struct task_struct *writer;	/* the last to use this file for a change, with a reference */
};

struct ocm_spool *ocm_spool_of(struct file *file)
{
	struct ocm_spool_file *sfile = file->private_data;

	return sfile->spool;
}

/* It may be long gone: the last reference to its mappings or files need not have been its own. */
static void spool_file_check_writer(struct ocm_spool_file *sfile)
{
	struct signal_struct *signal = sfile->writer->signal;

	lockdep_assert_held(&sfile->lock);
	if (READ_ONCE(signal->flags) & SIGNAL_GROUP_EXIT && READ_ONCE(signal->group_exit_code) & 0x7f)
		ocm_spool_fail(sfile->spool, -ECANCELED);
}

void ocm_spool_note_writer(struct file *file)
{
	struct ocm_spool_file *sfile = file->private_data;
	struct task_struct *task;

	if (!(file->f_mode & FMODE_WRITE) || READ_ONCE(sfile->writer) == current)
		return;
	spin_lock(&sfile->lock);
	spool_file_check_writer(sfile);
	task = sfile->writer;
	WRITE_ONCE(sfile->writer, get_task_struct(current));
	spin_unlock(&sfile->lock);
	put_task_struct(task);
}

/* A killed process that only inherited the file does no harm, unless it is the @last to have it. */
static int spool_file_error(struct ocm_spool_file *sfile, bool last)
{
	spin_lock(&sfile->lock);
	spool_file_check_writer(sfile);
	spin_unlock(&sfile->lock);
	if (last && ocm_caller_was_killed())
		ocm_spool_fail(sfile->spool, -ECANCELED);
	return READ_ONCE(sfile->spool->error);
}

/* Waits, so that other nodes can open the file after close() or exit(). */
static int spool_end(struct ocm_spool *spool)
{
	unsigned long limit = EXIT_WAIT + READ_ONCE(spool->info.size) / EXIT_BYTES_A_SECOND * HZ;

	ocm_spool_get(spool);
	__module_get(THIS_MODULE);
	queue_work(ocm_teardown_wq, &spool->end_work);

	if (current->flags & PF_KTHREAD)
		return 0;
	if (current->flags & PF_EXITING) {
		/* In slices, or it could pass for a hung task. */
		for (limit += jiffies; time_before(jiffies, limit);)
			if (wait_for_completion_timeout(&spool->ended, HZ))
				break;
		return 0;
	}
	return wait_for_completion_killable(&spool->ended) ? -EINTR : READ_ONCE(spool->error);
}

int ocm_spool_put_writer(struct ocm_spool *spool)
{
	return atomic_dec_and_test(&spool->nr_writers) ? spool_end(spool) : READ_ONCE(spool->error);
}

/* Only the file's last user calls this. */
static int spool_file_stop_writing(struct ocm_spool_file *sfile)
{
	if (!sfile->counted)
		return 0;
	sfile->counted = false;
	spool_file_error(sfile, true);
	return ocm_spool_put_writer(sfile->spool);
}

int ocm_spool_close(struct file *file, bool last)
{
	struct ocm_spool_file *sfile = file->private_data;

	if (last && file_count(file) == 1)
		return spool_file_stop_writing(sfile);
	return spool_file_error(sfile, false);
}

static int spool_file_release(struct inode *inode, struct file *file)
{
	struct ocm_spool_file *sfile = file->private_data;
	struct ocm_spool *spool = sfile->spool;

	/* First, so that the spool's memory is free once the spool has ended. */
	ocm_region_put(ocm_region_of(file->f_mapping));
	spool_file_stop_writing(sfile);
	put_task_struct(sfile->writer);
	ocm_spool_put(spool);
	kfree(sfile);
	return 0;
}

/* There is nothing to release before the commit, so this only tells whether that would fail. */
static int spool_file_fsync(struct file *file, loff_t start, loff_t last, int datasync)
{
	struct ocm_spool *spool = ocm_spool_of(file);
	int err;

	if (!(file->f_mode & FMODE_WRITE))
		return 0;
	err = spool_file_error(file->private_data, false) ?: ocm_spool_lock(spool);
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

struct file *ocm_spool_open_file(struct ocm_spool *spool, bool write)
{
	struct ocm_spool_file *sfile = kzalloc(sizeof(*sfile), GFP_KERNEL_ACCOUNT);
	struct file *file;

	lockdep_assert_held(&spool->lock);
	if (!sfile)
		return ERR_PTR(-ENOMEM);
	file = ocm_inode_open(spool->region, write ? O_RDWR : O_RDONLY, &spool_fops);
	if (IS_ERR(file)) {
		kfree(sfile);
		return file;
	}
	sfile->spool = ocm_spool_get(spool);
	sfile->counted = write;
	spin_lock_init(&sfile->lock);
	sfile->writer = get_task_struct(current);
	file->private_data = sfile;
	ocm_region_get(spool->region);
	ocm_job_tag_add(spool->region);
	return file;
}

struct file *ocm_spool_open(struct ocm_spool *spool, bool write)
{
	bool counted = write && atomic_inc_not_zero(&spool->nr_writers);
	int err = ocm_spool_lock(spool);
	struct file *file = ERR_PTR(err);

	if (!err) {
		file = ocm_spool_open_file(spool, write);
		mutex_unlock(&spool->lock);
	}
	if (counted && IS_ERR(file))
		ocm_spool_put_writer(spool);
	return file;
}
