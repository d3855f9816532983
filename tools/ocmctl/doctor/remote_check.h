/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_DOCTOR_REMOTE_CHECK_H
#define OCMCTL_DOCTOR_REMOTE_CHECK_H

#include "../cmd/remote.h"

/* Prints what the nodes of @file find, and returns whether all can borrow with their defaults. */
bool check_remote_pool(const struct remote *remote, const struct nodefile *file);

#endif
