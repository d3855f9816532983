// SPDX-License-Identifier: GPL-2.0-only
#include <linux/fs.h>

#ifdef OCM_HAVE_SET_DEFAULT_D_OP
HAS(set_default_d_op);
#else
LACKS(set_default_d_op);
#endif
