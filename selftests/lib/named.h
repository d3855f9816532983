/* SPDX-License-Identifier: GPL-2.0-only */
/* Named regions through the bare device, here and in agents. */
#ifndef SELFTESTS_NAMED_H
#define SELFTESTS_NAMED_H

#include "agent.h"
#include "region.h"

#define NAMED_NEW	(OCM_OPEN_WRITE | OCM_OPEN_CREATE | OCM_OPEN_EXCL)

/* With OCM_OPEN_CREATE the mode is 0600, and there is one copy. */
struct ocm_ioc_open named_args(const char *name, uint32_t flags, uint64_t length);

/* These return 0 or an errno. */
int named_try(int fd, struct ocm_ioc_open *args);
/* Opens and closes again. */
int named_error(const char *name, uint32_t flags, uint64_t length);
int named_unlink(const char *name);
int named_commit(int fd);
int word_try(int fd, uint32_t op, uint64_t offset, uint64_t value, uint64_t expected, uint64_t *old);
int word_wait(int fd, uint64_t offset, uint64_t value, int timeout_ms, uint64_t *now);
/* One get or put. */
int named_transfer(int fd, uint32_t op, uint64_t offset, void *memory, size_t length);

/* Opens and maps, for writing if @args allow it. */
struct region named_open_with(struct ocm_ioc_open *args);
struct region named_open(const char *name, uint32_t flags, uint64_t length);

/* Another descriptor, and so another member, of the region that @fd has open. */
int named_join(int fd);

/* Whether LIST has it. @entry may be NULL. */
bool named_find(const char *name, struct ocm_ioc_name *entry);

/* These cover the whole region. */
void named_acquire(const struct region *r);
void named_release(const struct region *r);

/* These return the old value. */
uint64_t word_load(int fd, uint64_t offset);
uint64_t word_add(int fd, uint64_t offset, uint64_t value);
uint64_t word_cas(int fd, uint64_t offset, uint64_t expected, uint64_t value);

bool member_alive(int fd, uint32_t member);

/* For agent_call(). They share one region in each agent. */
extern struct region agent_region;

/* .text, flags .a, length .b, copies .c. Returns the member's number, or minus the errno. */
agent_fn do_open;
agent_fn do_close;
/* .text. Returns 0 or an errno. */
agent_fn do_unlink;
/* Stores the pattern .c to .b bytes at .a, and releases them. */
agent_fn do_fill;
/* Acquires, and returns whether .b bytes at .a hold the pattern .c. */
agent_fn do_check;
/* Adds .b to the word at .a. Returns the old value. */
agent_fn do_add;

#endif
