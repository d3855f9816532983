// SPDX-License-Identifier: GPL-2.0-only
#include <linux/fs.h>

#ifdef OCM_HAVE_COPY_SPLICE_READ
HAS(copy_splice_read);
#else
LACKS(copy_splice_read);
HAS(generic_file_splice_read);
#endif
