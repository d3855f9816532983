/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The file system "oncilla": one directory, in which each named region is a file. It has no data
 * of its own. An open file is a handle on a region (region/handle.h), or on a spool
 * (region/named/spool.h) while the file is being written for the first time.
 *
 * No name is cached: each lookup asks the cluster, and a dentry and its inode last only while they
 * are in use.
 */
#ifndef OCM_API_FS_FS_H
#define OCM_API_FS_FS_H

#include <linux/fs.h>

#include "region/named/spool.h"

/* super.c */
int ocm_fs_init(void);
void ocm_fs_exit(void);
/* Of new files; 0 for the site's default. */
u32 ocm_fs_copies(const struct super_block *sb);

/* dir.c */
extern const struct inode_operations ocm_fs_dir_iops;
extern const struct file_operations ocm_fs_dir_fops;
extern const struct dentry_operations ocm_fs_dentry_ops;

/* inode.c. @spool, where there is one, may be NULL. */
struct inode *ocm_fs_inode_create(struct super_block *sb, const struct ocm_named_info *info,
				  struct ocm_spool *spool);
void ocm_fs_inode_evict(struct inode *inode);
/* Of what was found under its name: either a spool, or else the region in @info. */
void ocm_fs_inode_update(struct inode *inode, const struct ocm_named_info *info,
			 struct ocm_spool *spool);
/* Only the name and the UUID are up to date. */
const struct ocm_named_info *ocm_fs_inode_info(const struct inode *inode);
/* Returns a reference to the spool that stands for the file now, or NULL. */
struct ocm_spool *ocm_fs_inode_spool(struct inode *inode);
/* Copies the size, owner and mode to @inode, and gives all attributes in @info. */
void ocm_fs_inode_refresh(struct inode *inode, struct ocm_named_info *info);
u64 ocm_fs_ino(const struct ocm_named_info *info);

/* file.c */
extern const struct file_operations ocm_fs_file_fops;
/* Turns an open @file to a spool's inner file. Takes over the reference to @inner. */
void ocm_fs_file_set_spool(struct file *file, struct file *inner);
/* The inner file of its spool, or NULL. */
struct file *ocm_fs_file_spooled(struct file *file);
/* The region of @file, which may be any file, or NULL. Valid as long as @file is. */
struct ocm_region *ocm_fs_file_region(struct file *file);

#endif
