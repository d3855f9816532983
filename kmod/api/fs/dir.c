// SPDX-License-Identifier: GPL-2.0-only
/* The directory: looks up, creates, unlinks and lists names. Drafts are not shown. */

#include <linux/file.h>
#include <linux/module.h>
#include <linux/namei.h>
#include <linux/slab.h>
#include <linux/sort.h>

#include "api/fs/escape.h"
#include "api/fs/fs.h"
#include "compat.h"

/* What an open directory has found. */
struct dir_listing {
	struct ocm_named_info *infos;	/* in order of name */
	unsigned int count;
	bool complete;			/* any other name counts as free */
	char file_name[OCM_ESCAPE_GROWTH * OCM_NAMED_NAME_MAX];
};

/* This node's spool hides the region that it will replace. *@spool is NULL or a reference. */
static int dir_find(const char *name, struct ocm_named_info *info, struct ocm_spool **spool)
{
	*spool = ocm_spool_find(name);
	if (*spool && ocm_spool_describe(*spool, info))
		return 0;
	ocm_spool_put(*spool);
	*spool = NULL;
	return ocm_named_stat(name, info) ?: info->draft ? -ENOENT : 0;
}

static int dir_region_name(char name[OCM_NAMED_NAME_MAX + 1], const struct dentry *dentry)
{
	return ocm_unescape_name(name, OCM_NAMED_NAME_MAX + 1, dentry->d_name.name) ?
	       -ENAMETOOLONG : 0;
}

static struct dentry *dir_lookup(struct inode *dir, struct dentry *dentry, unsigned int flags)
{
	char name[OCM_NAMED_NAME_MAX + 1];
	struct ocm_spool *spool = NULL;
	struct ocm_named_info info;
	struct inode *inode;
	int err;

	err = dir_region_name(name, dentry) ?: dir_find(name, &info, &spool);
	if (err)
		inode = err == -ENOENT ? NULL : ERR_PTR(err);
	else
		inode = ocm_fs_inode_create(dir->i_sb, &info, spool);
	ocm_spool_put(spool);
	return d_splice_alias(inode, dentry);
}

static int dir_revalidate(OCM_REVALIDATE_PARENT struct dentry *dentry, unsigned int flags)
{
	const struct ocm_named_info *known;
	struct ocm_named_info info;
	struct ocm_spool *spool;
	int err;

	if (flags & LOOKUP_RCU)
		return -ECHILD;
	if (d_really_is_negative(dentry))
		return 0;

	known = ocm_fs_inode_info(d_inode(dentry));
	err = dir_find(known->name, &info, &spool);
	if (!err && !uuid_equal(&info.uuid, &known->uuid))
		err = -ENOENT;
	if (!err)
		ocm_fs_inode_update(d_inode(dentry), &info, spool);
	ocm_spool_put(spool);
	return !err ? 1 : err == -ENOENT ? 0 : err;
}

const struct dentry_operations ocm_fs_dentry_ops = {
	.d_revalidate = dir_revalidate,
	.d_delete = always_delete_dentry,
};

static int dir_create(struct dentry *dentry, struct file *file, unsigned int flags, umode_t mode)
{
	struct ocm_named_info info = {
		.copies = ocm_fs_copies(dentry->d_sb),
		.uid = from_kuid(&init_user_ns, current_fsuid()),
		.gid = from_kgid(&init_user_ns, current_fsgid()),
		.mode = mode & 0777,
	};
	struct inode *inode;
	struct file *inner;
	int err;

	/* The kernel would refuse it only after the file had been created. */
	if (flags & O_DIRECT)
		return -EINVAL;
	err = dir_region_name(info.name, dentry);
	if (err)
		return err;
	uuid_gen(&info.uuid);
	inner = ocm_spool_create(&info, flags & O_EXCL ? OCM_SPOOL_EXCL :
					flags & O_TRUNC ? OCM_SPOOL_TRUNC : 0);
	/* Another mount has just created it. -ESTALE has the kernel look again. */
	if (IS_ERR(inner))
		return inner == ERR_PTR(-EEXIST) ? -ESTALE : PTR_ERR(inner);

	inode = ocm_fs_inode_create(dentry->d_sb, &info, ocm_spool_of(inner));
	err = PTR_ERR_OR_ZERO(inode);
	if (!err) {
		d_instantiate(dentry, inode);
		file->f_mode |= FMODE_CREATED;
		err = finish_open(file, dentry, NULL);
	}
	if (err)
		ocm_spool_unlink(ocm_spool_of(inner));
	/* A creator that only reads is no writer, so this commits the empty file. */
	else
		err = ocm_spool_close(inner, true);
	fput(inner);
	return err;
}

/* There is no create(), since a spool cannot exist without an open file. */
static int dir_atomic_open(struct inode *dir, struct dentry *dentry, struct file *file,
			   unsigned int flags, umode_t mode)
{
	struct dentry *found = d_in_lookup(dentry) ? dir_lookup(dir, dentry, 0) : NULL;

	if (IS_ERR(found))
		return PTR_ERR(found);
	if (found || d_really_is_positive(dentry) || !(flags & O_CREAT))
		return finish_no_open(file, found);
	return dir_create(dentry, file, flags, mode);
}

static int dir_unlink(struct inode *dir, struct dentry *dentry)
{
	struct inode *inode = d_inode(dentry);
	struct ocm_spool *spool = ocm_fs_inode_spool(inode);
	int err = spool ? ocm_spool_unlink(spool) : ocm_named_unlink(ocm_fs_inode_info(inode)->name);

	ocm_spool_put(spool);
	if (!err)
		clear_nlink(inode);
	return err;
}

/* A region keeps its name for life. This error makes mv copy and unlink instead. */
static int dir_rename(struct ocm_idmap *idmap, struct inode *old_dir, struct dentry *old_dentry,
		      struct inode *new_dir, struct dentry *new_dentry, unsigned int flags)
{
	return -EXDEV;
}

/* Any node may just have changed it, so no program should keep a listing by its time. */
static int dir_getattr(struct ocm_idmap *idmap, const struct path *path, struct kstat *stat,
		       u32 mask, unsigned int flags)
{
	struct inode *dir = d_inode(path->dentry);

	ocm_fillattr(idmap, mask, dir, stat);
	stat->mtime = current_time(dir);
	stat->atime = stat->mtime;
	stat->ctime = stat->mtime;
	return 0;
}

const struct inode_operations ocm_fs_dir_iops = {
	.getattr = dir_getattr,
	.lookup = dir_lookup,
	.atomic_open = dir_atomic_open,
	.unlink = dir_unlink,
	.rename = dir_rename,
};

static int dir_compare_names(const void *a, const void *b)
{
	const struct ocm_named_info *x = a, *y = b;

	return strcmp(x->name, y->name) ?: x->draft - y->draft;
}

/* Spools first: one that is committed meanwhile is then among the regions. */
static int dir_list(struct dir_listing *listing)
{
	unsigned int max = ocm_spool_list(NULL, 0), nr_spools, i;
	struct ocm_named_info *spools, *all = NULL;
	struct ocm_name_list regions;
	int err;

	spools = kvmalloc_array(max, sizeof(*spools), GFP_KERNEL_ACCOUNT);
	if (!spools)
		return -ENOMEM;
	nr_spools = min(max, ocm_spool_list(spools, max));
	err = ocm_named_list(&regions, OCM_AWAIT_ALL);
	if (!err)
		all = kvmalloc_array(nr_spools + regions.count, sizeof(*all), GFP_KERNEL_ACCOUNT);
	if (all) {
		memcpy(all, spools, nr_spools * sizeof(*all));
		kvfree(listing->infos);
		listing->infos = all;
		listing->count = nr_spools;
		listing->complete = regions.complete;
		/* A lookup fails while all of a region's donors are only out of reach. */
		for (i = 0; i < regions.count; i++)
			if (regions.regions[i].has_parts || regions.regions[i].health == OCM_LOST)
				all[listing->count++] = regions.regions[i].info;
		sort(all, listing->count, sizeof(*all), dir_compare_names, NULL);
	}
	kvfree(regions.regions);
	kvfree(spools);
	return all ? 0 : err ?: -ENOMEM;
}

static int dir_iterate(struct file *file, struct dir_context *ctx)
{
	struct dir_listing *listing = file->private_data;
	int err = !ctx->pos || !listing->infos ? dir_list(listing) : 0;

	if (err || !dir_emit_dots(file, ctx))
		return err;
	for (; ctx->pos - 2 < listing->count; ctx->pos++) {
		const struct ocm_named_info *info = &listing->infos[ctx->pos - 2];
		unsigned int length;

		if (info->draft || (info > listing->infos && !strcmp(info->name, info[-1].name)))
			continue;
		length = ocm_escape_name(listing->file_name, info->name);
		if (!dir_emit(ctx, listing->file_name, length, ocm_fs_ino(info), DT_REG))
			return 0;
	}
	/* Only a call that has emitted nothing returns this, so it comes after the last name. */
	return listing->complete ? 0 : -EHOSTUNREACH;
}

static int dir_open(struct inode *inode, struct file *file)
{
	file->private_data = kzalloc(sizeof(struct dir_listing), GFP_KERNEL_ACCOUNT);
	return file->private_data ? 0 : -ENOMEM;
}

static int dir_release(struct inode *inode, struct file *file)
{
	struct dir_listing *listing = file->private_data;

	kvfree(listing->infos);
	kfree(listing);
	return 0;
}

const struct file_operations ocm_fs_dir_fops = {
	.owner = THIS_MODULE,
	.open = dir_open,
	.release = dir_release,
	.llseek = generic_file_llseek,
	.read = generic_read_dir,
	.iterate_shared = dir_iterate,
	.fsync = noop_fsync,
};
