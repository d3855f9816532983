/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Maps the names of regions to those of files, one to one. Plain C, also built by the tests.
 *
 * A slash becomes %2F, and the first dot of "." and ".." becomes %2E. Where a name itself has such
 * a code, or one that was escaped in turn, its % becomes %25. Any other % stays as it is, so nearly
 * all names are the same on both sides, and every file name means some region name.
 */
#ifndef OCM_API_FS_ESCAPE_H
#define OCM_API_FS_ESCAPE_H

/* Each byte can become three. */
#define OCM_ESCAPE_GROWTH	3

/* Returns the length of @file, which needs no NUL and gets none. */
unsigned int ocm_escape_name(char *file, const char *name);

/* Both end with a NUL. Returns 0, or -1 if @name would need more than @size bytes. */
int ocm_unescape_name(char *name, unsigned int size, const char *file);

#endif
