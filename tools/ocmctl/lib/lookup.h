/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_LOOKUP_H
#define OCMCTL_LOOKUP_H

#include "addr.h"

#define LOOKUP_MAX_ADDRS	8

struct lookup {
	char *name;		/* in lower case, or an address */
	struct addr addrs[LOOKUP_MAX_ADDRS];
	size_t count;
	int error;		/* from getaddrinfo() */
};

/* Whether two names are the same, or one is the short form of the other. */
bool same_host(const char *a, const char *b);

/* Resolves all @lookups and returns NULL, or stops early and returns the first that failed. */
const struct lookup *lookup_all(struct lookup *lookups, size_t count);

#endif
