// SPDX-License-Identifier: GPL-2.0-only
#include <linux/fs.h>

#ifdef OCM_HAVE_MNT_IDMAP
HAS_METHOD(inode_operations, setattr, struct mnt_idmap *, struct dentry *, struct iattr *);
#else
HAS_METHOD(inode_operations, setattr, struct user_namespace *, struct dentry *, struct iattr *);
#endif
