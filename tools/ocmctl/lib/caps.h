/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_CAPS_H
#define OCMCTL_CAPS_H

#include "record.h"

/* A cap is a record as the module lists it: whom it is for, and OCM_A_LIMIT unless it is none. */

bool cap_same_subject(const struct record *a, const struct record *b);
/* Whether it is for a user or a group. Only those are kept in the caps file. */
bool cap_is_for_account(const struct record *cap);
/* Sets @field, which is OCM_A_UID or OCM_A_GID, from a name or a number. False if it is unknown. */
bool cap_find_account(struct record *cap, int field, const char *name);
/* Sets FIELD_KIND and FIELD_TARGET of a cap for a user or a group. */
void cap_name_account(struct record *cap);

/* Sets or removes the cap in the module. Returns NULL, or why it refuses. */
const char *cap_set(const struct record *cap);

#endif
