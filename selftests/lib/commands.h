/* SPDX-License-Identifier: GPL-2.0-only */
/* A good call of every ioctl, for the tests that must cover them all. */
#ifndef SELFTESTS_COMMANDS_H
#define SELFTESTS_COMMANDS_H

#include "named.h"

/* The region of a call holds this many pages of this pattern, none of them local. */
#define CALL_PAGES	8
#define CALL_SEED	7

union call_args {
	struct {
		uint32_t size;
		uint32_t flags;
	};
	struct ocm_ioc_create create;
	struct ocm_ioc_query query;
	struct ocm_ioc_range range;
	struct ocm_ioc_lost lost;
	struct ocm_ioc_pin pin;
	struct ocm_ioc_unpin unpin;
	struct ocm_ioc_batch batch;
	struct ocm_ioc_reap reap;
	struct ocm_ioc_snapshot snapshot;
	struct ocm_ioc_open open;
	struct ocm_ioc_join join;
	struct ocm_ioc_unlink unlink;
	struct ocm_ioc_list list;
	struct ocm_ioc_atomic atomic;
	struct ocm_ioc_wait wait;
	struct ocm_ioc_member member;
	struct ocm_ioc_group group;
	struct ocm_ioc_group_query group_query;
	struct ocm_ioc_reopen reopen;
	struct ocm_ioc_expire expire;
	struct ocm_ioc_silent silent;
	unsigned char bytes[256];
};

struct call {
	const struct command *command;
	struct region region;	/* only an open file, for CALL_NO_REGION */
	struct region source;	/* of a snapshot, a second member or a name */
	union call_args args;
	/* What the arguments point to. */
	char *buffer;
	struct ocm_ioc_xfer xfers[3];
	struct ocm_ioc_completion completions[3];
	struct ocm_ioc_span span;
	char name[64];
	bool persistent;	/* the name is to be unlinked afterwards */
	uint32_t member;
};

enum call_region {
	CALL_PLAIN,
	CALL_THIN,
	CALL_NAMED,
	CALL_DRAFT,
	CALL_NO_REGION,
};

struct command {
	const char *name;
	unsigned long request;
	uint32_t size;
	bool has_output;
	uint32_t known_flags;	/* all ones if the structure has no flags */
	void (*prepare)(struct call *call);
	/* Whether the call, having succeeded, did its job. */
	bool (*done)(struct call *call);
	enum call_region region;
	uint32_t first_size;	/* if the structure has grown since */
};

/* From commands_named.c. An entry without a name is not one of them. */
extern const struct command named_commands[OCM_NR_COUNT];
struct region call_open_named(struct call *call, uint32_t flags);

/* The other arguments are the remaining fields of struct command, in order. */
#define COMMAND(nr, type, ...) [OCM_NR_##nr] = { \
	.name = #nr, .request = OCM_IOC_##nr, .size = sizeof(struct ocm_ioc_##type), __VA_ARGS__ }

/* Dies if the ioctl numbered @nr has no entry here. */
void call_prepare(struct call *call, unsigned int nr);
/* Returns 0 or an errno. */
int call_with(const struct call *call, const void *args);
void call_free(struct call *call);

#endif
