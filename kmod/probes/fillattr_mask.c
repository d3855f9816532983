// SPDX-License-Identifier: GPL-2.0-only
#include <linux/fs.h>

#ifdef OCM_HAVE_FILLATTR_MASK
CALLS(generic_fillattr(NULL, 0, NULL, NULL));
#else
CALLS(generic_fillattr(NULL, NULL, NULL));
#endif
