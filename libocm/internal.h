/* SPDX-License-Identifier: MIT */
#ifndef OCM_INTERNAL_H
#define OCM_INTERNAL_H

#include <errno.h>
#include <linux/oncilla.h>
#include <oncillamem.h>

/* These names start with ocm__ because the static library cannot hide them. */

/* The operation that failed. The same errno has different causes in different operations. */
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
	STEP_NAME,
	STEP_UNLINK,
	STEP_EXPIRE,
	STEP_LIST,
	STEP_COMMIT,
	STEP_ATOMIC,
	STEP_WAIT,
	STEP_MEMBER,
	STEP_OTHER,
};

/*
 * @fn is the public function that the program called. All three print only with
 * OCM_VERBOSE. ocm__fail() sets errno, ocm__explain() looks errno up, and both return
 * -1.
 */
int ocm__fail(const char *fn, int err, const char *fmt, ...) __attribute__((format(printf, 3, 4)));
int ocm__explain(const char *fn, enum ocm__step step);
void ocm__log(const char *fn, const char *fmt, ...) __attribute__((format(printf, 2, 3)));
bool ocm__verbose(void);

int ocm__open(const char *fn);
/* Makes fstat() of @region show its size, and returns @region. */
int ocm__reopen(int region);
/* Fills in @wanted from @attr, which may be NULL, and from the environment. */
int ocm__read_attr(const char *fn, const struct ocm_attr *attr, struct ocm_attr *wanted);
int ocm__create(const char *fn, uint64_t size, const struct ocm_attr *attr);
int ocm__length(const char *fn, int region, uint64_t *length);
void ocm__close(int fd);
int ocm__transfer(const char *fn, int region, const struct ocm_xfer *xfers, unsigned int count,
		  uint64_t *done);
int ocm__range_ioctl(const char *fn, unsigned long request, enum ocm__step step, int region,
		     uint64_t offset, uint64_t length);
int ocm__atomic(const char *fn, int region, enum ocm_atomic_op op, uint64_t offset, uint64_t value,
		uint64_t expected, uint64_t *old);
/* Makes @fd, a newly opened /dev/oncilla, a member of @region. */
int ocm__join(const char *fn, int fd, int region, uint32_t *member);

/* One lock for the library's tables. It is held across fork(), and never across a wait. */
void ocm__lock(void);
void ocm__unlock(void);

#endif /* OCM_INTERNAL_H */
