/* SPDX-License-Identifier: GPL-2.0-only */
/* Regions through the bare device, without libocm. */
#ifndef SELFTESTS_REGION_H
#define SELFTESTS_REGION_H

#include <linux/oncilla.h>

#include "util.h"

struct region {
	int fd;
	char *p;	/* a shared mapping of all of it */
	size_t length;
};

int device_open(void);

/* These return 0 or an errno. A @rank of -1 names no node. */
int region_create(int fd, uint64_t length, unsigned int copies, int rank);
int region_range(int fd, unsigned long cmd, uint64_t offset, uint64_t length);

struct ocm_ioc_query region_query(int fd);

struct region region_map(int fd, size_t length);
/* Opens, creates with the site's defaults, and maps. */
struct region region_new(size_t length);
/* As region_new(), holding the pattern @seed, with nothing left in local memory. */
struct region region_new_remote(size_t length, unsigned int seed);
/* Moves all of it to the donors, and dies if anything stays behind. */
void region_evict(const struct region *r);
/* Evicts, then checks the pattern, and that it came over the network. */
bool donors_hold(const struct region *r, size_t offset, size_t length, unsigned int seed);
void region_free(struct region *r);

#endif
