/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * As much of Linux as the simulated files of the module use. The build includes this before
 * each of them, and makes the kernel's own headers empty.
 */
#ifndef AGREEMENT_KERNEL_H
#define AGREEMENT_KERNEL_H

#include "base.h"
#include "containers.h"
#include "devices.h"
#include "tasks.h"

/* No simulated file uses this header, which needs the internals of the kernel's wait macros. */
#define OCM_STORE_IO_GROUP_H

#endif
