// SPDX-License-Identifier: GPL-2.0-only
/* What libocm adds to the ioctls of named regions, thin regions and snapshots. */
#include <oncillasync.h>
#include <sys/stat.h>

#include "../lib/harness.h"

#define NAME		"selftest-libocm"
#define NEW		(O_RDWR | O_CREAT | O_EXCL)
#define ATTR(...)	(&(struct ocm_attr){ .size = sizeof(struct ocm_attr), __VA_ARGS__ })

static int open_error(const char *name, int oflag, unsigned int mode, const struct ocm_attr *attr)
{
	int region = ocm_open(name, oflag, mode, PAGE, attr);

	return region < 0 ? errno : close(region);
}

static bool find(struct ocm_name *entry)
{
	struct ocm_name *names;
	unsigned int silent;
	int count = ocm_list(&names, sizeof(*names), &silent), i;

	must(count >= 0 && !silent);
	for (i = 0; i < count && strcmp(names[i].name, NAME) != 0; i++)
		;
	if (i < count)
		*entry = names[i];
	free(names);
	return i < count;
}

TEST(bad_arguments_are_refused)
{
	char name[OCM_NAME_MAX + 2] = "";
	struct ocm_name *names;

	memset(name, 'n', OCM_NAME_MAX + 1);
	EXPECT_EQ(ENAMETOOLONG, open_error(name, NEW, 0600, NULL));
	EXPECT_EQ(ENAMETOOLONG, errno_of(ocm_unlink(name)));
	EXPECT_EQ(EINVAL, open_error("", NEW, 0600, NULL));
	EXPECT_EQ(EFAULT, open_error(NULL, NEW, 0600, NULL));
	EXPECT_EQ(EINVAL, open_error(NAME, O_WRONLY, 0, NULL));
	EXPECT_EQ(EINVAL, open_error(NAME, O_RDWR | O_TRUNC, 0, NULL));
	EXPECT_EQ(EINVAL, open_error(NAME, O_RDWR | O_EXCL, 0, NULL));
	EXPECT_EQ(EINVAL, open_error(NAME, NEW, 04600, NULL));
	EXPECT_EQ(EINVAL, open_error(NAME, NEW, 0600, ATTR(.flags = OCM_ATTR_THIN)));
	EXPECT_EQ(EINVAL, open_error(NAME, O_RDWR | O_CREAT, 0600, ATTR(.flags = OCM_ATTR_DRAFT)));
	EXPECT_EQ(ENOENT, open_error(NAME, O_RDWR, 0, NULL));
	EXPECT_EQ(EINVAL, errno_of(ocm_create(PAGE, ATTR(.flags = OCM_ATTR_PERSISTENT))));
	EXPECT_EQ(EINVAL, errno_of(ocm_list(&names, 8, NULL)));
	EXPECT_EQ(NULL, ocm_mutex_open(ocm_create(PAGE, NULL), 0, NULL));
	EXPECT_EQ(EINVAL, errno);
}

TEST(a_draft_becomes_persistent_and_maps_read_only)
{
	struct ocm_name entry = {};
	uint64_t *words;
	int region;

	umask(027);
	region = ocm_open(NAME, NEW, 0666, 12345, ATTR(.flags = OCM_ATTR_PERSISTENT | OCM_ATTR_DRAFT));
	words = ocm_map(region);
	ASSERT_NE(NULL, words);
	words[1000] = 7;
	EXPECT_EQ(EINPROGRESS, open_error(NAME, O_RDONLY, 0, NULL));
	EXPECT_TRUE(find(&entry) && (entry.flags & OCM_ATTR_DRAFT));
	EXPECT_EQ(0, ocm_commit(region));
	ASSERT_EQ(0, ocm_munmap(words) || close(region));

	EXPECT_TRUE(find(&entry));
	EXPECT_EQ(OCM_ATTR_PERSISTENT, entry.flags);
	EXPECT_EQ(12345, entry.length);
	EXPECT_EQ(0640, entry.mode);
	EXPECT_EQ(EEXIST, open_error(NAME, NEW, 0600, NULL));
	region = ocm_open(NAME, O_RDONLY, 0, 0, NULL);
	EXPECT_EQ(0, ocm_unlink(NAME));
	EXPECT_FALSE(find(&entry));
	words = ocm_map(region);
	ASSERT_NE(NULL, words);
	EXPECT_EQ(7, words[1000]);
	EXPECT_EQ(SIGSEGV, try_store(words, 1));
	EXPECT_EQ(NULL, ocm_barrier_open(region, 0, 1, NULL));
	EXPECT_EQ(EBADF, errno);
}

TEST(an_expiry_is_set_changed_and_carried_out)
{
	const uint64_t hour = 3600000;
	struct ocm_name entry = {};
	uint64_t word = 7;
	int region;

	EXPECT_EQ(EINVAL, open_error(NAME, NEW, 0600, ATTR(.expire_ms = hour)));
	EXPECT_EQ(EINVAL, open_error(NAME, NEW, 0600,
				     ATTR(.flags = OCM_ATTR_PERSISTENT, .expire_ms = UINT64_MAX)));
	EXPECT_EQ(ENOENT, errno_of(ocm_expire(NAME, hour)));

	/* A program of release 1.0.0 has a shorter structure, and anything may follow it. */
	region = ocm_open(NAME, NEW, 0600, PAGE, &(struct ocm_attr){
		.size = offsetof(struct ocm_attr, expire_ms), .expire_ms = 1 });
	ASSERT_LE(0, region);
	EXPECT_EQ(EINVAL, errno_of(ocm_expire(NAME, hour)));
	ASSERT_EQ(0, ocm_unlink(NAME) || close(region));

	region = ocm_open(NAME, NEW, 0600, PAGE, ATTR(.flags = OCM_ATTR_PERSISTENT, .expire_ms = hour));
	ASSERT_EQ(0, ocm_put(region, 0, &word, sizeof(word), NULL));
	ASSERT_TRUE(find(&entry));
	EXPECT_TRUE(entry.expire_ms > hour / 2 && entry.expire_ms <= hour);
	EXPECT_TRUE(entry.age_ms && entry.age_ms < hour / 2);
	EXPECT_EQ(OCM_STATE_HEALTHY, entry.state);
	EXPECT_EQ(1, entry.nr_donors);
	EXPECT_EQ(0, ocm_expire(NAME, 0));
	EXPECT_TRUE(find(&entry) && !entry.expire_ms);

	EXPECT_EQ(0, ocm_expire(NAME, 1));
	EXPECT_TRUE(eventually(!find(&entry)));
	EXPECT_EQ(0, ocm_atomic_load(region, 0, &word));
	EXPECT_EQ(7, word);
	EXPECT_EQ(0, ocm_silent_nodes(NULL, 0));
}

TEST(words_and_members)
{
	int region = ocm_open(NAME, NEW, 0600, PAGE, NULL), joined;
	volatile uint64_t *words = ocm_map(region);
	uint32_t member;
	uint64_t old;

	ASSERT_TRUE(words && !ocm_unlink(NAME));
	words[1] = 5;
	EXPECT_EQ(0, ocm_release(region, 8, 8));
	EXPECT_TRUE(!ocm_fetch_add(region, 8, -2, &old) && old == 5);
	EXPECT_TRUE(ocm_compare_swap(region, 8, 5, 9, &old) == 0 && old == 3);
	EXPECT_EQ(1, ocm_compare_swap(region, 8, 3, 9, NULL));
	EXPECT_TRUE(!ocm_atomic_load(region, 8, &old) && old == 9);
	EXPECT_EQ(ETIMEDOUT, errno_of(ocm_wait(region, 8, 9, 10, NULL)));
	old = 0;
	EXPECT_TRUE(!ocm_wait(region, 8, 3, -1, &old) && old == 9);
	EXPECT_EQ(EINVAL, errno_of(ocm_fetch_add(region, 4, 1, NULL)));
	EXPECT_EQ(0, ocm_acquire(region, 8, 8));
	EXPECT_EQ(9, words[1]);

	joined = ocm_join(region, &member);
	ASSERT_LE(0, joined);
	EXPECT_EQ(1, ocm_alive(region, member));
	close(joined);
	EXPECT_TRUE(eventually(ocm_alive(region, member) == 0));
	EXPECT_EQ(EBADF, errno_of(ocm_join(joined, &member)));
}

TEST(thin_regions_and_snapshots)
{
	int region = ocm_create(1ULL << 36, ATTR(.flags = OCM_ATTR_THIN)), snapshot;
	char text[4];

	ASSERT_LE(0, region);
	EXPECT_EQ(0, ocm_reserve(region, 0, PAGE));
	EXPECT_EQ(0, ocm_put(region, 0, "old", 4, NULL));
	snapshot = ocm_snapshot(region);
	EXPECT_EQ(0, ocm_unreserve(region, 0, PAGE));
	ASSERT_EQ(0, ocm_get(region, 0, text, 4, NULL));
	EXPECT_STREQ("", text);
	ASSERT_EQ(0, ocm_get(snapshot, 0, text, 4, NULL));
	EXPECT_STREQ("old", text);
	close(snapshot);
	EXPECT_EQ(EBADF, errno_of(ocm_snapshot(snapshot)));
	EXPECT_EQ(EINVAL, errno_of(ocm_create(PAGE, ATTR(.flags = OCM_ATTR_THIN | OCM_ATTR_NODE))));
}

TEST_MAIN(pool_default())
