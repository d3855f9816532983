// SPDX-License-Identifier: GPL-2.0-only
/* The inode whose page cache holds a region's local pages, on a private mount. */

#include <linux/file.h>
#include <linux/module.h>
#include <linux/mount.h>
#include <linux/pseudo_fs.h>

#include "compat.h"
#include "region/cache/inode.h"
#include "region/writeback/dirty.h"

#define OCM_FS_MAGIC	0x4f434d52	/* "OCMR" */

static struct vfsmount *region_mount;

static const struct address_space_operations region_aops = {
	.dirty_folio = ocm_dirty_folio,
	.migrate_folio = filemap_migrate_folio,
};

bool ocm_inode_owns(struct folio *folio)
{
	struct address_space *mapping;
	bool ours;

	if (folio_test_anon(folio))
		return false;

	/* The folio can be truncated, but inodes are freed after a grace period. */
	rcu_read_lock();
	mapping = folio_mapping(folio);
	ours = mapping && mapping->a_ops == &region_aops;
	rcu_read_unlock();
	return ours;
}

/* The inode can be named through /proc/PID/map_files, and must not be truncated. */
static int region_inode_setattr(struct ocm_idmap *idmap, struct dentry *dentry, struct iattr *attr)
{
	return -EPERM;
}

static const struct inode_operations region_iops = {
	.setattr = region_inode_setattr,
};

static struct inode *region_inode_alloc(struct ocm_region *region)
{
	struct inode *inode = alloc_anon_inode(region_mount->mnt_sb);

	if (IS_ERR(inode))
		return inode;

	/*
	 * The mode grants nothing, since the inode cannot be opened. mincore() and MADV_PAGEOUT
	 * need it writable, also for a process that changed its uid after it mapped the region.
	 */
	inode->i_mode = S_IFREG | 0666;
	/* Not S_ANON_INODE, which newer kernels allow only where nothing is executable. */
	inode->i_flags = S_PRIVATE;
	inode->i_ino = region->id;
	inode->i_op = &region_iops;
	i_size_write(inode, region->length);
	return inode;
}

int ocm_inode_create(struct ocm_region *region)
{
	struct inode *inode = region_inode_alloc(region);

	if (IS_ERR(inode))
		return PTR_ERR(inode);
	inode->i_private = region;
	/*
	 * Only read-ahead may make huge folios. khugepaged leaves alone a file that has a writer
	 * on older kernels, and on newer ones a file whose folios are declared to be smaller.
	 */
	atomic_inc(&inode->i_writecount);
	ocm_mapping_set_large_folios(inode->i_mapping, OCM_BLOCK_ORDER);
	inode->i_mapping->a_ops = &region_aops;
	mapping_set_gfp_mask(inode->i_mapping, GFP_HIGHUSER_MOVABLE);
	mapping_set_no_writeback_tags(inode->i_mapping);
	region->mapping = inode->i_mapping;
	return 0;
}

/* Takes over the reference to @inode. */
static struct file *region_inode_open(struct inode *inode, int flags,
				      const struct file_operations *fops)
{
	struct file *file;
	char name[32];

	snprintf(name, sizeof(name), "oncilla:%llu", (u64)inode->i_ino);
	file = alloc_file_pseudo(inode, region_mount, name, flags | O_LARGEFILE, fops);
	if (IS_ERR(file))
		iput(inode);
	else	/* fput() drops a module reference that alloc_file_pseudo() did not take. */
		__module_get(THIS_MODULE);
	return file;
}

struct file *ocm_inode_open(struct ocm_region *region, int flags,
			    const struct file_operations *fops)
{
	ihold(region->mapping->host);
	return region_inode_open(region->mapping->host, flags, fops);
}

struct file *ocm_inode_open_empty(struct ocm_region *region, int flags,
				  const struct file_operations *fops)
{
	struct inode *inode = region_inode_alloc(region);

	if (IS_ERR(inode))
		return ERR_CAST(inode);
	/* An O_PATH open of /proc/PID/fd keeps the mount, which rmmod would wait for. */
	__module_get(THIS_MODULE);
	return region_inode_open(inode, flags, fops);
}

static void region_inode_evict(struct inode *inode)
{
	truncate_inode_pages_final(inode->i_mapping);
	clear_inode(inode);
	if (S_ISREG(inode->i_mode) && !inode->i_private)
		module_put(THIS_MODULE);
}

static const struct super_operations region_super_ops = {
	.statfs = simple_statfs,
	.evict_inode = region_inode_evict,
};

static int region_init_fs_context(struct fs_context *fc)
{
	struct pseudo_fs_context *ctx = init_pseudo(fc, OCM_FS_MAGIC);

	if (!ctx)
		return -ENOMEM;
	ctx->ops = &region_super_ops;
	/* Newer kernels set this, but a region's descriptor can be mapped executable. */
	fc->s_iflags &= ~SB_I_NOEXEC;
	return 0;
}

/* No owner: the mount would pin the module for good. */
static struct file_system_type region_fs_type = {
	.name = "oncilla",
	.init_fs_context = region_init_fs_context,
	.kill_sb = kill_anon_super,
};

int ocm_inode_init(void)
{
	region_mount = kern_mount(&region_fs_type);
	return PTR_ERR_OR_ZERO(region_mount);
}

void ocm_inode_exit(void)
{
	/*
	 * A closing file lets go of the module before it lets go of the mount,
	 * and the superblock must not outlive our file system type.
	 * may_umount_tree() allows for two references.
	 */
	mntget(region_mount);
	while (!may_umount_tree(region_mount))
		schedule_timeout_uninterruptible(1);
	mntput(region_mount);
	kern_unmount(region_mount);
	rcu_barrier();
}
