// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

#ifdef OCM_HAVE_VM_FLAGS_SET
HAS(vm_flags_set);
#else
LACKS(vm_flags_set);
#endif
