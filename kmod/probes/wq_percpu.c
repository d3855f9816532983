// SPDX-License-Identifier: GPL-2.0-only
#include <linux/workqueue.h>

#ifdef OCM_HAVE_WQ_PERCPU
HAS(WQ_PERCPU);
#else
LACKS(WQ_PERCPU);
#endif
