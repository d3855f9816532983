// SPDX-License-Identifier: GPL-2.0-only
/* Caps on what a user, a group or a cgroup borrows, and on what a peer is lent. */
#include <grp.h>

#include "../lib/donors.h"
#include "../lib/harness.h"

FIXTURE(caps) {
	struct cgroup job;
};

FIXTURE_SETUP(caps)
{
	donors_up("--lend 16M");
	self->job = cgroup_new(NULL, 0);
}

FIXTURE_TEARDOWN_PARENT(caps)
{
	cgroup_remove(&self->job);
	pool_unload();
}

/* The device is root's to open; the cap is of whoever creates the region. */
static int error_as(uid_t uid, size_t length, unsigned int copies)
{
	uint64_t before = status_number(OCM_A_BORROWED);
	int err = wait_child(spawn(int fd = device_open();

				   become_user(uid);
				   _exit(region_create(fd, length, copies, -1))));

	must(eventually(status_number(OCM_A_BORROWED) <= before));
	return err;
}

static int error_in(const struct cgroup *cg, size_t length)
{
	return wait_child(spawn(cgroup_enter(cg); _exit(create_error(length, 1, -1))));
}

static uint64_t cap_used(void)
{
	const struct genl_reply *reply = genl_ask(OCM_CMD_CAP_GET, NLM_F_DUMP);

	must(!reply->error && reply->count == 1);
	return genl_number(&reply->msgs[0], OCM_A_USED);
}

TEST_F(caps, user)
{
	int held = device_open();

	/* What it had before the cap was set counts too. */
	ASSERT_EQ(0, wait_child(spawn(become_user(NOBODY); must(!region_create(held, MiB, 1, -1)))));
	ASSERT_EQ(0, node_run(0, "ocmctl cap --runtime --user %d 3M >/dev/null", NOBODY));
	ASSERT_EQ(MiB, cap_used());

	ASSERT_EQ(EDQUOT, error_as(NOBODY, 2 * MiB + PAGE, 1));
	ASSERT_EQ(EDQUOT, error_as(NOBODY, MiB + PAGE, 2));
	ASSERT_EQ(0, error_as(NOBODY, MiB, 2));
	ASSERT_EQ(0, error_as(NOBODY - 1, 4 * MiB, 1));

	close(held);
	ASSERT_TRUE(eventually(!cap_used()));
	ASSERT_EQ(0, error_as(NOBODY, 3 * MiB, 1));
	ASSERT_EQ(0, node_run(0, "ocmctl cap --runtime --user %d none >/dev/null", NOBODY));
	ASSERT_EQ(0, error_as(NOBODY, 4 * MiB, 1));
}

#define PROJECT	4711

static int create_as_member(int fd, uid_t uid, size_t length)
{
	static const gid_t groups[] = { PROJECT + 9, 7, PROJECT, 12, PROJECT + 1 };

	return wait_child(spawn(must(!setgroups(ARRAY_SIZE(groups), groups) && !setresuid(uid, uid, uid));
				_exit(region_create(fd, length, 1, -1))));
}

TEST_F(caps, group_is_shared_by_its_members)
{
	int first = device_open(), second = device_open();

	ASSERT_EQ(0, create_as_member(first, NOBODY, MiB));
	ASSERT_EQ(0, node_run(0, "ocmctl cap --runtime --group %d 3M >/dev/null", PROJECT));
	ASSERT_EQ(MiB, cap_used());
	ASSERT_EQ(EDQUOT, create_as_member(second, NOBODY - 1, 2 * MiB + PAGE));

	/* Here it is the effective group, and no supplementary one. */
	ASSERT_EQ(EDQUOT, error_as(PROJECT, 2 * MiB + PAGE, 1));
	ASSERT_EQ(0, error_as(PROJECT, 2 * MiB, 1));
	ASSERT_EQ(0, error_as(NOBODY, 4 * MiB, 1));

	ASSERT_TRUE(eventually(cap_used() == MiB));
	ASSERT_EQ(0, create_as_member(second, NOBODY - 1, 2 * MiB));
	ASSERT_EQ(3 * MiB, cap_used());
	close(first);
	close(second);
	ASSERT_TRUE(eventually(!cap_used()));
}

TEST_F(caps, cgroup_and_its_children)
{
	struct cgroup step, other;
	int held = device_open();

	step = cgroup_new(&self->job, 0);
	other = cgroup_new(&self->job, 0);
	ASSERT_EQ(0, node_run(0, "ocmctl cap --cgroup %s 3M >/dev/null", self->job.path));
	ASSERT_EQ(0, wait_child(spawn(cgroup_enter(&step); must(!region_create(held, MiB, 1, -1)))));
	ASSERT_EQ(MiB, cap_used());

	ASSERT_EQ(EDQUOT, error_in(&other, 2 * MiB + PAGE));
	ASSERT_EQ(0, error_in(&other, 2 * MiB));
	ASSERT_EQ(0, create_error(4 * MiB, 1, -1));

	/* The charge outlives the cgroup that made it, and is still given back. */
	cgroup_remove(&step);
	ASSERT_TRUE(eventually(cap_used() == MiB));
	close(held);
	ASSERT_TRUE(eventually(!cap_used()));
	ASSERT_EQ(0, error_in(&other, 3 * MiB));
}

TEST_F(caps, peer)
{
	struct region r;

	ASSERT_EQ(0, node_run(1, "ocmctl cap --peer %s 2M >/dev/null", node_name(0)));
	ASSERT_EQ(EDQUOT, create_error(2 * MiB + PAGE, 1, 1));
	ASSERT_EQ(0, node_run(2, "exec %s/borrow %zu 1", helper_dir(), 3 * MiB));

	/* A region goes round the cap while it can. */
	ASSERT_EQ(EDQUOT, create_error(18 * MiB + PAGE, 1, -1));
	ASSERT_TRUE(eventually(!node_counter(1, "lent")));
	r = region_with(18 * MiB, 1, -1);
	ASSERT_EQ(2 * MiB, node_counter(1, "lent"));
	region_free(&r);
	ASSERT_TRUE(eventually(!status_number(OCM_A_BORROWED)));

	/* A peer's own cap comes before the one for all. */
	ASSERT_EQ(0, node_run(1, "ocmctl cap --peer all 1M >/dev/null"));
	ASSERT_EQ(0, create_error(2 * MiB, 1, 1));
	ASSERT_EQ(EDQUOT, node_run(2, "exec %s/borrow %zu 1", helper_dir(), 2 * MiB));
	ASSERT_EQ(0, node_run(1, "ocmctl cap --peer %s none >/dev/null", node_name(0)));
	ASSERT_EQ(EDQUOT, create_error(2 * MiB, 1, 1));
}

TEST_MAIN(require_donors(2))
