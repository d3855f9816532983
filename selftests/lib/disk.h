/* SPDX-License-Identifier: GPL-2.0-only */
/* The block devices of "ocmctl swapon", and memory that is swapped to them. */
#ifndef SELFTESTS_DISK_H
#define SELFTESTS_DISK_H

#include "genl.h"

/* A device takes memory in pieces of this size. */
#define PIECE	(4 * MiB)

struct disk {
	uint64_t id;
	size_t length;
	char path[32];
	int fd;		/* with O_DIRECT */
};

/* A @copies of 0 is left out. */
const struct genl_reply *disk_add(uint64_t length, unsigned int copies, bool reserve);
const struct genl_reply *disk_del(uint64_t id);

struct disk disk_new(size_t length, unsigned int copies, bool reserve);
/* Through ocmctl, at the highest priority. It is not left open. */
struct disk disk_swapped_to(size_t length, unsigned int copies);
/* Removes every device. None may be open, except for swap. */
void disks_remove(void);

/* An attribute, such as OCM_A_USED. */
uint64_t disk_number(const struct disk *d, int type);

/* These return 0 or an errno. The data is that of pattern.h. */
int disk_write(const struct disk *d, size_t offset, size_t length, unsigned int seed);
int disk_discard(const struct disk *d, size_t offset, size_t length);
/* EILSEQ if the read succeeds with other data. */
int disk_check(const struct disk *d, size_t offset, size_t length, unsigned int seed);

/* Private memory in small pages, holding the pattern @seed. */
char *anon_filled(size_t length, unsigned int seed);
/*
 * Whether all of it leaves local memory in the end. Swap must stay under half full, with
 * 128 slots for each CPU: past that the kernel frees a page's slot when it is mapped.
 */
bool anon_swap_out(char *p, size_t length);

#endif
