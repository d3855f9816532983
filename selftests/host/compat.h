/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The compat_* tests hold the numbers and bytes of release 1.0.0, on which
 * installed nodes and programs rely. Follow a rename in them, and add what a later
 * release brings, but never change a number.
 */
#ifndef SELFTESTS_COMPAT_H
#define SELFTESTS_COMPAT_H

#include <stddef.h>
#include <stdint.h>

#include <kselftest_harness.h>

struct released {
	const char *name;
	uint64_t now, then;
	bool may_grow;
};

#define VALUE(name, then)	{ #name, name, then, false }
/* A limit, or the size of a structure whose user says how large it is. */
#define AT_LEAST(name, then)	{ #name, name, then, true }
#define FIELD(type, field, offset, size)						\
	{ "the offset of " #type "." #field, offsetof(struct type, field), offset, false },	\
	{ "the size of " #type "." #field, sizeof(((struct type *)0)->field), size, false }

static inline void expect_released(struct __test_metadata *_metadata, const struct released *row,
				   size_t count)
{
	for (; count--; row++)
		EXPECT_TRUE(row->may_grow ? row->now >= row->then : row->now == row->then)
			TH_LOG("%s is %ju, and was %ju", row->name, row->now, row->then);
}

#define EXPECT_RELEASED(rows)	expect_released(_metadata, rows, ARRAY_SIZE(rows))

#endif
