// SPDX-License-Identifier: GPL-2.0-only
#include <linux/workqueue.h>

#ifdef OCM_HAVE_SYSTEM_DFL_WQ
HAS(system_dfl_wq);
#else
LACKS(system_dfl_wq);
HAS(system_unbound_wq);
#endif
