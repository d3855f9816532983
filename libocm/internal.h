/* SPDX-License-Identifier: MIT */
#ifndef OCM_INTERNAL_H
#define OCM_INTERNAL_H

#include <errno.h>
#include <linux/oncilla.h>
#include <oncillamem.h>

/* These names start with ocm__ because the static library cannot hide them. */

/* What was being tried, since that changes the meaning of an errno. */
enum ocm__step {
	STEP_OPEN,
	STEP_CREATE,
	STEP_MAP,
	STEP_SNAPSHOT,
	STEP_DISCARD,
	STEP_RESERVE,
	STEP_UNRESERVE,
	STEP_TRANSFER,
	STEP_REAP,
	STEP_PIN,
	STEP_OTHER,
};

/* @fn is the public function that the program called. The first two return -1. */
int ocm__fail(const char *fn, int err, const char *fmt, ...) __attribute__((format(printf, 3, 4)));
int ocm__explain(const char *fn, enum ocm__step step);
void ocm__say(const char *fn, const char *fmt, ...) __attribute__((format(printf, 2, 3)));

int ocm__open(const char *fn);
int ocm__create(const char *fn, uint64_t size, const struct ocm_attr *attr);
int ocm__length(const char *fn, int region, uint64_t *length);
void ocm__close(int fd);
int ocm__transfer(const char *fn, int region, const struct ocm_xfer *xfers, unsigned int count,
		  uint64_t *done);

/* One lock for the library's tables. It is held across fork(), and never across a wait. */
void ocm__lock(void);
void ocm__unlock(void);

#endif /* OCM_INTERNAL_H */
