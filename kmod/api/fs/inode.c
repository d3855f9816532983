// SPDX-License-Identifier: GPL-2.0-only
/* The attributes of a file: those of its region, or of the spool that is to take its name. */

#include <linux/file.h>
#include <linux/slab.h>

#include "api/fs/fs.h"
#include "compat.h"

/* What stat() recommends to read and write at a time. */
#define IO_SIZE		SZ_256K

/* Guarded by the inode's i_lock, except for the name and the UUID, which never change. */
struct ocm_fs_inode {
	struct ocm_named_info info;
	struct ocm_spool *spool;	/* the latest, which may have ended; or NULL */
};

u64 ocm_fs_ino(const struct ocm_named_info *info)
{
	__le64 bytes;

	memcpy(&bytes, &info->uuid, sizeof(bytes));
	return le64_to_cpu(bytes);
}

const struct ocm_named_info *ocm_fs_inode_info(const struct inode *inode)
{
	const struct ocm_fs_inode *oinode = inode->i_private;

	return &oinode->info;
}

void ocm_fs_inode_refresh(struct inode *inode, struct ocm_named_info *info)
{
	struct ocm_fs_inode *oinode = inode->i_private;

	spin_lock(&inode->i_lock);
	if (!oinode->spool || !ocm_spool_describe(oinode->spool, info))
		*info = oinode->info;
	inode->i_mode = S_IFREG | info->mode;
	inode->i_uid = make_kuid(&init_user_ns, info->uid);
	inode->i_gid = make_kgid(&init_user_ns, info->gid);
	i_size_write(inode, info->size);
	spin_unlock(&inode->i_lock);
}

void ocm_fs_inode_update(struct inode *inode, const struct ocm_named_info *info,
			 struct ocm_spool *spool)
{
	struct ocm_fs_inode *oinode = inode->i_private;
	struct ocm_named_info now;

	spin_lock(&inode->i_lock);
	if (spool) {
		ocm_spool_get(spool);
		/* A slow lookup must not put back a spool that has ended since. */
		if (!oinode->spool || READ_ONCE(spool->region))
			swap(spool, oinode->spool);
	} else {
		oinode->info.size = info->size;
		oinode->info.mtime_ms = info->mtime_ms;
		oinode->info.uid = info->uid;
		oinode->info.gid = info->gid;
		oinode->info.mode = info->mode;
	}
	spin_unlock(&inode->i_lock);
	ocm_spool_put(spool);
	ocm_fs_inode_refresh(inode, &now);
}

struct ocm_spool *ocm_fs_inode_spool(struct inode *inode)
{
	struct ocm_fs_inode *oinode = inode->i_private;
	struct ocm_spool *spool;

	spin_lock(&inode->i_lock);
	spool = oinode->spool && READ_ONCE(oinode->spool->region) ? oinode->spool : NULL;
	ocm_spool_get(spool);
	spin_unlock(&inode->i_lock);
	return spool;
}

static int fs_inode_getattr(struct ocm_idmap *idmap, const struct path *path, struct kstat *stat,
			    u32 mask, unsigned int flags)
{
	struct inode *inode = d_inode(path->dentry);
	struct ocm_named_info info;

	ocm_fs_inode_refresh(inode, &info);
	ocm_fillattr(idmap, mask, inode, stat);
	stat->blksize = IO_SIZE;
	stat->blocks = ocm_named_length(info.size) >> SECTOR_SHIFT;
	stat->mtime.tv_sec = info.mtime_ms / MSEC_PER_SEC;
	stat->mtime.tv_nsec = info.mtime_ms % MSEC_PER_SEC * NSEC_PER_MSEC;
	stat->atime = stat->mtime;
	stat->ctime = stat->mtime;
	return 0;
}

/* Truncating to nothing through a writable file starts the file afresh. */
static bool fs_inode_starts_afresh(const struct iattr *attr)
{
	return attr->ia_valid & ATTR_SIZE && !attr->ia_size && attr->ia_valid & ATTR_FILE &&
	       attr->ia_file->f_mode & FMODE_WRITE && !ocm_fs_file_spooled(attr->ia_file);
}

static struct file *fs_inode_replace(struct dentry *dentry, struct ocm_named_info *info)
{
	struct inode *inode = d_inode(dentry);
	struct file *inner;

	if (d_unlinked(dentry))
		return ERR_PTR(-ESTALE);
	/* The commit will have to unlink the region. */
	if (!uid_eq(current_fsuid(), inode->i_uid) && !capable(CAP_FOWNER))
		return ERR_PTR(-EACCES);
	info->copies = ocm_fs_copies(inode->i_sb);
	inner = ocm_spool_create(info, OCM_SPOOL_TRUNC | OCM_SPOOL_REPLACES);
	return inner == ERR_PTR(-EEXIST) ? ERR_PTR(-ESTALE) : inner;
}

/* Gives @file a spool: the one that is being written, or else a new one. */
static int fs_inode_spool_file(struct dentry *dentry, struct file *file, struct ocm_named_info *info)
{
	struct ocm_spool *spool = ocm_fs_inode_spool(d_inode(dentry));
	struct file *inner = spool ? ocm_spool_open(spool, true) : fs_inode_replace(dentry, info);

	ocm_spool_put(spool);
	if (IS_ERR(inner))
		return PTR_ERR(inner);
	ocm_fs_inode_update(d_inode(dentry), NULL, ocm_spool_of(inner));
	ocm_fs_file_set_spool(file, inner);
	return 0;
}

/* A region's label is fixed. New times are ignored, since copying programs insist on them. */
static bool fs_inode_would_change(const struct inode *inode, const struct iattr *attr)
{
	return (attr->ia_valid & ATTR_SIZE && attr->ia_size != i_size_read(inode)) ||
	       (attr->ia_valid & ATTR_UID && !uid_eq(attr->ia_uid, inode->i_uid)) ||
	       (attr->ia_valid & ATTR_GID && !gid_eq(attr->ia_gid, inode->i_gid)) ||
	       (attr->ia_valid & ATTR_MODE && (attr->ia_mode ^ inode->i_mode) & 0777);
}

/* A file that is open on the old region must not resize the new one. */
static struct ocm_spool *fs_inode_spool_to_set(struct inode *inode, const struct iattr *attr)
{
	struct file *inner;

	if (!(attr->ia_valid & ATTR_FILE))
		return ocm_fs_inode_spool(inode);
	inner = ocm_fs_file_spooled(attr->ia_file);
	if (!inner)
		return NULL;
	ocm_spool_note_writer(inner);
	return ocm_spool_get(ocm_spool_of(inner));
}

static int fs_inode_setattr(struct ocm_idmap *idmap, struct dentry *dentry, struct iattr *attr)
{
	struct inode *inode = d_inode(dentry);
	struct ocm_named_info info;
	struct ocm_spool *spool;
	int err;

	ocm_fs_inode_refresh(inode, &info);
	err = setattr_prepare(idmap, dentry, attr);
	if (!err && fs_inode_starts_afresh(attr))
		err = fs_inode_spool_file(dentry, attr->ia_file, &info);
	if (err)
		return err;

	spool = fs_inode_spool_to_set(inode, attr);
	if (!spool)
		return fs_inode_would_change(inode, attr) ? -EPERM : 0;
	err = ocm_spool_setattr(spool, attr);
	ocm_spool_put(spool);
	ocm_fs_inode_refresh(inode, &info);
	return err;
}

static const struct inode_operations fs_inode_ops = {
	.getattr = fs_inode_getattr,
	.setattr = fs_inode_setattr,
};

struct inode *ocm_fs_inode_create(struct super_block *sb, const struct ocm_named_info *info,
				  struct ocm_spool *spool)
{
	struct ocm_fs_inode *oinode = kzalloc(sizeof(*oinode), GFP_KERNEL_ACCOUNT);
	struct inode *inode = oinode ? new_inode(sb) : NULL;

	if (!inode) {
		kfree(oinode);
		return ERR_PTR(-ENOMEM);
	}
	oinode->info = *info;
	inode->i_private = oinode;
	inode->i_ino = ocm_fs_ino(info);
	inode->i_op = &fs_inode_ops;
	inode->i_fop = &ocm_fs_file_fops;
	ocm_fs_inode_update(inode, info, spool);
	return inode;
}

void ocm_fs_inode_evict(struct inode *inode)
{
	struct ocm_fs_inode *oinode = inode->i_private;

	clear_inode(inode);
	if (oinode)
		ocm_spool_put(oinode->spool);
	kfree(oinode);
}
