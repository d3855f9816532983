// SPDX-License-Identifier: GPL-2.0-only
/* Mounting, the mount's options, and statfs(). */

#include <linux/fs_context.h>
#include <linux/fs_parser.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/statfs.h>

#include "api/fs/fs.h"
#include "cluster/config.h"
#include "compat.h"

#define DEFAULT_MODE	01777

struct ocm_fs_options {
	u32 copies;
	kgid_t gid;		/* of the directory */
	umode_t mode;		/* likewise */
};

enum { OPT_COPIES, OPT_GID, OPT_MODE };

static const struct fs_parameter_spec super_parameters[] = {
	fsparam_u32("copies", OPT_COPIES),
	fsparam_u32("gid", OPT_GID),
	fsparam_u32oct("mode", OPT_MODE),
	{}
};

u32 ocm_fs_copies(const struct super_block *sb)
{
	const struct ocm_fs_options *options = sb->s_fs_info;

	return READ_ONCE(options->copies);
}

/* In bytes of files, each of which takes its copies. */
static int super_statfs(struct dentry *dentry, struct kstatfs *stat)
{
	u32 copies = ocm_fs_copies(dentry->d_sb) ?: READ_ONCE(ocm_settings.copies) ?: 1;
	u64 total, free, available, block = (u64)PAGE_SIZE * copies;

	ocm_store_pool_space(&total, &free, &available);
	stat->f_type = OCM_SUPER_MAGIC;
	stat->f_bsize = PAGE_SIZE;
	stat->f_namelen = OCM_NAMED_NAME_MAX;
	stat->f_blocks = total / block;
	stat->f_bfree = free / block;
	stat->f_bavail = available / block;
	return 0;
}

static int super_show_options(struct seq_file *out, struct dentry *root)
{
	const struct ocm_fs_options *options = root->d_sb->s_fs_info;

	if (ocm_fs_copies(root->d_sb))
		seq_printf(out, ",copies=%u", ocm_fs_copies(root->d_sb));
	if (!gid_eq(options->gid, GLOBAL_ROOT_GID))
		seq_printf(out, ",gid=%u", from_kgid_munged(&init_user_ns, options->gid));
	if (options->mode != DEFAULT_MODE)
		seq_printf(out, ",mode=%o", options->mode);
	return 0;
}

static const struct super_operations super_ops = {
	.evict_inode = ocm_fs_inode_evict,
	.statfs = super_statfs,
	.show_options = super_show_options,
};

static int super_fill(struct super_block *sb, struct fs_context *fc)
{
	const struct ocm_fs_options *options = sb->s_fs_info;
	struct inode *root;

	sb->s_magic = OCM_SUPER_MAGIC;
	sb->s_op = &super_ops;
	sb->s_flags |= SB_NOATIME;
	sb->s_maxbytes = OCM_MAX_LENGTH;
	sb->s_blocksize = PAGE_SIZE;
	sb->s_blocksize_bits = PAGE_SHIFT;
	sb->s_time_gran = NSEC_PER_MSEC;
	sb->s_time_min = 0;
	sb->s_time_max = BIT_ULL(OCM_NAMED_MTIME_BITS) / MSEC_PER_SEC - 1;
	ocm_set_default_d_op(sb, &ocm_fs_dentry_ops);

	root = new_inode(sb);
	if (!root)
		return -ENOMEM;
	root->i_ino = 1;
	root->i_mode = S_IFDIR | options->mode;
	root->i_gid = options->gid;
	root->i_op = &ocm_fs_dir_iops;
	root->i_fop = &ocm_fs_dir_fops;
	set_nlink(root, 2);
	sb->s_root = d_make_root(root);
	return sb->s_root ? 0 : -ENOMEM;
}

static int super_parse_param(struct fs_context *fc, struct fs_parameter *param)
{
	struct ocm_fs_options *options = fc->s_fs_info;
	struct fs_parse_result result;
	int option = fs_parse(fc, super_parameters, param, &result);

	switch (option) {
	case OPT_COPIES:
		if (!result.uint_32 || result.uint_32 > OCM_MAX_COPIES)
			return invalfc(fc, "copies must be 1 to %d", OCM_MAX_COPIES);
		options->copies = result.uint_32;
		return 0;
	case OPT_GID:
		options->gid = make_kgid(current_user_ns(), result.uint_32);
		return gid_valid(options->gid) ? 0 : invalfc(fc, "gid is no group");
	case OPT_MODE:
		if (result.uint_32 & ~DEFAULT_MODE)
			return invalfc(fc, "mode must be octal, and at most %o", DEFAULT_MODE);
		/* A region is always its owner's to unlink. */
		options->mode = result.uint_32 | S_ISVTX;
		return 0;
	default:
		return option;
	}
}

static int super_get_tree(struct fs_context *fc)
{
	return get_tree_nodev(fc, super_fill);
}

/* Only copies changes. The directory's group and mode are for chgrp and chmod then. */
static int super_reconfigure(struct fs_context *fc)
{
	struct ocm_fs_options *options = fc->root->d_sb->s_fs_info, *wanted = fc->s_fs_info;

	if (wanted->copies)
		WRITE_ONCE(options->copies, wanted->copies);
	return 0;
}

static void super_free_context(struct fs_context *fc)
{
	kfree(fc->s_fs_info);
}

static const struct fs_context_operations super_context_ops = {
	.parse_param = super_parse_param,
	.get_tree = super_get_tree,
	.reconfigure = super_reconfigure,
	.free = super_free_context,
};

static int super_init_context(struct fs_context *fc)
{
	struct ocm_fs_options *options = kzalloc(sizeof(*options), GFP_KERNEL);

	if (!options)
		return -ENOMEM;
	options->gid = GLOBAL_ROOT_GID;
	options->mode = DEFAULT_MODE;
	fc->s_fs_info = options;
	fc->ops = &super_context_ops;
	return 0;
}

static void super_kill(struct super_block *sb)
{
	struct ocm_fs_options *options = sb->s_fs_info;

	kill_anon_super(sb);
	kfree(options);
}

static struct file_system_type super_type = {
	.owner = THIS_MODULE,
	.name = "oncilla",
	.init_fs_context = super_init_context,
	.parameters = super_parameters,
	.kill_sb = super_kill,
};
MODULE_ALIAS_FS("oncilla");

int ocm_fs_init(void)
{
	return register_filesystem(&super_type);
}

void ocm_fs_exit(void)
{
	unregister_filesystem(&super_type);
}
