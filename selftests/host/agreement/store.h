/* SPDX-License-Identifier: GPL-2.0-only */
/* I/O on a named region, through the replicas that the module's code has installed. */
#ifndef AGREEMENT_STORE_H
#define AGREEMENT_STORE_H

#include "machine.h"

struct ocm_named;

/*
 * One try at reading or writing the @slot of extent @index. A read goes to one replica, and
 * a write succeeds when all replicas have it. Sets @epoch to the one that the node is
 * attached at, and puts that in what it writes. -EAGAIN: try again. Or -EIO, -EACCES.
 */
int store_access(struct ocm_named *named, unsigned int index, unsigned int slot, bool write,
		 struct version *version, u64 *epoch);

#endif
