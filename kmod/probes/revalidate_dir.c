// SPDX-License-Identifier: GPL-2.0-only
#include <linux/fs.h>

#ifdef OCM_HAVE_REVALIDATE_DIR
HAS_METHOD(dentry_operations, d_revalidate, struct inode *, const struct qstr *, struct dentry *,
	   unsigned int);
#else
HAS_METHOD(dentry_operations, d_revalidate, struct dentry *, unsigned int);
#endif
