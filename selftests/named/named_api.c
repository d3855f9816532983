// SPDX-License-Identifier: GPL-2.0-only
/* Opening, unlinking, permissions and members of named regions, as three nodes see them. */
#include <sys/stat.h>

#include "../lib/harness.h"
#include "../lib/named.h"

#define RW	(PROT_READ | PROT_WRITE)
#define LENGTH	(3 * PAGE)
#define SHARED	(OCM_OPEN_WRITE | OCM_OPEN_CREATE)

/* Starting one is slow, so all cases use these. */
static struct agent peers[2];
static struct agent *const one = &peers[0], *const two = &peers[1];

static int64_t call_with_name(const struct agent *agent, agent_fn *fn, const char *name,
			      uint32_t flags, uint64_t length)
{
	struct agent_args args = { .a = flags, .b = length };

	snprintf(args.text, sizeof(args.text), "%s", name);
	agent_send(agent, fn, &args);
	return agent_result(agent);
}

static int64_t do_try(const struct agent_args *args)
{
	return named_error(args->text, args->a, args->b);
}

#define open_on(agent, name, flags, length)	call_with_name(agent, do_open, name, flags, length)
#define error_on(agent, name, flags)		call_with_name(agent, do_try, name, flags, LENGTH)
#define unlink_on(agent, name)			call_with_name(agent, do_unlink, name, 0, 0)

static int64_t do_tidy(const struct agent_args *args)
{
	return agent_region.p ? do_close(args) : 0;
}

FIXTURE(names) {
	char name[64];
};

FIXTURE_SETUP(names)
{
	snprintf(self->name, sizeof(self->name), "named-%d", getpid());
}

FIXTURE_TEARDOWN_PARENT(names)
{
	agent_call(one, do_tidy);
	agent_call(two, do_tidy);
	named_unlink(self->name);
	EXPECT_TRUE(node_settles());
}

TEST_F(names, create_open_and_exclude)
{
	struct ocm_ioc_open first = named_args(self->name, SHARED, LENGTH - 8);
	struct ocm_ioc_open second = named_args(self->name, SHARED, MiB);
	struct region a, b;

	EXPECT_EQ(ENOENT, named_error(self->name, 0, 0));
	EXPECT_EQ(ENOENT, named_unlink(self->name));
	a = named_open_with(&first);
	b = named_open_with(&second);
	EXPECT_EQ(1, first.out_created);
	EXPECT_EQ(0, second.out_created);
	EXPECT_EQ(LENGTH - 8, second.out_length);
	EXPECT_EQ(first.out_id, second.out_id);
	EXPECT_NE(first.out_member, second.out_member);
	EXPECT_EQ(EEXIST, named_error(self->name, NAMED_NEW, LENGTH));
	EXPECT_EQ(EEXIST, error_on(one, self->name, NAMED_NEW));

	/* The same pages, with no release. */
	EXPECT_TRUE(pattern_ok(b.p, 0, b.length, 0));
	pattern_fill(a.p, 0, a.length, 1);
	EXPECT_TRUE(pattern_ok(b.p, 0, b.length, 1));
	EXPECT_EQ(0, region_query(a.fd).out_written);
}

TEST_F(names, close_releases_and_open_acquires)
{
	struct region old = named_open(self->name, NAMED_NEW, LENGTH), r;

	EXPECT_TRUE(pattern_ok(old.p, 0, LENGTH, 0));
	ASSERT_GT(open_on(one, self->name, OCM_OPEN_WRITE, 0), 0);
	agent_call(one, do_fill, 0, LENGTH, 1);
	r = named_open(self->name, OCM_OPEN_WRITE, 0);
	EXPECT_TRUE(pattern_ok(r.p, 0, LENGTH, 1));

	pattern_fill(r.p, 0, LENGTH, 2);
	region_free(&r);
	EXPECT_TRUE(agent_call(one, do_check, 0, LENGTH, 2));

	region_free(&old);
	ASSERT_EQ(0, wait_child(spawn(r = named_open(self->name, OCM_OPEN_WRITE, 0);
				      pattern_fill(r.p, 0, LENGTH, 3))));
	EXPECT_TRUE(eventually(agent_call(one, do_check, 0, LENGTH, 3)));
}

TEST_F(names, a_region_ends_with_its_last_member)
{
	struct region r = named_open(self->name, NAMED_NEW, LENGTH);

	pattern_fill(r.p, 0, LENGTH, 1);
	ASSERT_GT(open_on(one, self->name, 0, 0), 0);
	region_free(&r);
	ASSERT_GT(open_on(two, self->name, 0, 0), 0);
	agent_call(one, do_close);
	EXPECT_TRUE(agent_call(two, do_check, 0, LENGTH, 1));
	agent_call(two, do_close);
	EXPECT_TRUE(eventually(!named_find(self->name, NULL)));
	EXPECT_EQ(ENOENT, named_error(self->name, 0, 0));
}

TEST_F(names, an_unlinked_region_lives_on_beside_its_successor)
{
	struct region old = named_open(self->name, NAMED_NEW | OCM_OPEN_PERSISTENT, LENGTH), new;

	ASSERT_GT(open_on(one, self->name, 0, 0), 0);
	ASSERT_EQ(0, unlink_on(two, self->name));
	EXPECT_FALSE(named_find(self->name, NULL));
	EXPECT_EQ(ENOENT, named_error(self->name, 0, 0));

	new = named_open(self->name, NAMED_NEW, LENGTH);
	pattern_fill(old.p, 0, LENGTH, 1);
	named_release(&old);
	EXPECT_TRUE(pattern_ok(new.p, 0, LENGTH, 0));
	EXPECT_TRUE(agent_call(one, do_check, 0, LENGTH, 1));
	region_free(&old);
	EXPECT_TRUE(agent_call(one, do_check, 0, LENGTH, 1));
	EXPECT_EQ(0, error_on(two, self->name, 0));
}

TEST_F(names, a_persistent_region_outlives_its_members)
{
	struct ocm_ioc_open args = named_args(self->name, NAMED_NEW | OCM_OPEN_PERSISTENT, LENGTH - 3);
	struct ocm_ioc_name entry;
	struct region r;

	umask(027);
	args.mode = 0666;
	r = named_open_with(&args);
	pattern_fill(r.p, 0, LENGTH - 8, 1);
	region_free(&r);
	ASSERT_TRUE(eventually(!status_number(OCM_A_REGIONS)));

	ASSERT_TRUE(named_find(self->name, &entry));
	EXPECT_EQ(LENGTH - 3, entry.length);
	EXPECT_EQ(1, entry.copies);
	EXPECT_EQ(OCM_OPEN_PERSISTENT, entry.flags);
	EXPECT_EQ(0640, entry.mode);
	EXPECT_EQ(geteuid(), entry.uid);
	EXPECT_EQ(getegid(), entry.gid);
	ASSERT_GT(open_on(two, self->name, 0, 0), 0);
	EXPECT_TRUE(agent_call(two, do_check, 0, LENGTH - 8, 1));
}

TEST_F(names, a_draft_is_never_seen_half_written)
{
	const uint32_t flags = NAMED_NEW | OCM_OPEN_PERSISTENT | OCM_OPEN_DRAFT;
	struct ocm_ioc_name entry;
	struct region r;

	ASSERT_EQ(128 + SIGKILL, wait_child(spawn(named_open(self->name, flags, LENGTH);
						  raise(SIGKILL))));
	ASSERT_TRUE(eventually(!named_find(self->name, NULL)));

	r = named_open(self->name, flags, LENGTH);
	pattern_fill(r.p, 0, LENGTH, 1);
	EXPECT_EQ(EINPROGRESS, named_error(self->name, 0, 0));
	EXPECT_EQ(EINPROGRESS, error_on(one, self->name, 0));
	ASSERT_TRUE(named_find(self->name, &entry));
	EXPECT_TRUE(entry.flags & OCM_OPEN_DRAFT);

	ASSERT_EQ(0, named_commit(r.fd));
	EXPECT_EQ(EINVAL, named_commit(r.fd));
	ASSERT_GT(open_on(one, self->name, 0, 0), 0);
	EXPECT_TRUE(agent_call(one, do_check, 0, LENGTH, 1));
	agent_call(one, do_close);
	region_free(&r);
	EXPECT_EQ(0, error_on(two, self->name, 0));
}

TEST_F(names, an_empty_region_is_a_region)
{
	struct ocm_ioc_open args = named_args(self->name, NAMED_NEW | OCM_OPEN_DRAFT, 0);
	int fd = device_open();

	ASSERT_EQ(0, named_try(fd, &args));
	EXPECT_EQ(0, args.out_length);
	EXPECT_EQ(0, named_commit(fd));
	EXPECT_EQ(0, error_on(one, self->name, OCM_OPEN_WRITE));
	EXPECT_EQ(0, fsync(fd));
	EXPECT_EQ(ERANGE, errno_of(mmap(NULL, PAGE, RW, MAP_SHARED, fd, 0)));
}

TEST_F(names, a_name_is_any_bytes)
{
	char longest[OCM_MAX_REGION_NAME + 2] = "", shorter[OCM_MAX_REGION_NAME] = "";
	const char *const odd[] = { "/", "../a/b", " ", "x", "X", "%s%n\n\033[2J\xff", shorter, longest };
	struct ocm_ioc_name entry;

	memset(longest, 0xe9, OCM_MAX_REGION_NAME);
	memset(shorter, 0xe9, OCM_MAX_REGION_NAME - 1);
	for (size_t i = 0; i < ARRAY_SIZE(odd); i++)
		word_add(named_open(odd[i], NAMED_NEW, 8 + i).fd, 0, i);
	for (size_t i = 0; i < ARRAY_SIZE(odd); i++) {
		ASSERT_TRUE(named_find(odd[i], &entry));
		EXPECT_EQ(strlen(odd[i]), entry.name_length);
		EXPECT_EQ(8 + i, entry.length);
		ASSERT_GT(open_on(one, odd[i], OCM_OPEN_WRITE, 0), 0);
		EXPECT_EQ(i, agent_call(one, do_add, 0, 0));
		agent_call(one, do_close);
		EXPECT_EQ(0, named_unlink(odd[i]));
	}
	longest[OCM_MAX_REGION_NAME] = 'x';
	EXPECT_EQ(ENAMETOOLONG, named_unlink(longest));
	EXPECT_EQ(EINVAL, named_unlink(""));
}

static int64_t do_create_or_open(const struct agent_args *args)
{
	struct ocm_ioc_open how = named_args(args->text, SHARED, PAGE);

	agent_region = named_open_with(&how);
	word_add(agent_region.fd, 0, 1);
	return how.out_created;
}

TEST_F(names, racing_nodes_get_one_region)
{
	for (size_t round = 0; round < scaled(5, 2); round++) {
		struct agent_args args = {};
		int64_t created;

		snprintf(args.text, sizeof(args.text), "%s-%zu", self->name, round);
		agent_send(one, do_create_or_open, &args);
		agent_send(two, do_create_or_open, &args);
		created = do_create_or_open(&args) + agent_result(one) + agent_result(two);
		EXPECT_EQ(1, created);
		EXPECT_EQ(3, word_load(agent_region.fd, 0));
		agent_call(one, do_close);
		agent_call(two, do_close);
		region_free(&agent_region);
	}
}

/* Returns a bit for each of reading, writing and unlinking that NOBODY may do. */
static int64_t do_as_nobody(const struct agent_args *args)
{
	struct ocm_ioc_unlink unlink = {
		.size = sizeof(unlink), .name = (uintptr_t)args->text, .name_length = strlen(args->text),
	};
	struct ocm_ioc_open read = named_args(args->text, 0, 0);
	struct ocm_ioc_open write = named_args(args->text, SHARED, PAGE);
	int fds[] = { device_open(), device_open() }, errors[3], may = 0;
	pid_t pid = fork_child();

	if (pid) {
		close(fds[0]);
		close(fds[1]);
		return wait_child(pid);
	}
	become_user(NOBODY);
	errors[0] = named_try(fds[0], &read);
	errors[1] = named_try(fds[1], &write);
	errors[2] = errno_of(ioctl(fds[0], OCM_IOC_UNLINK, &unlink));
	for (int i = 0; i < 3; i++) {
		must(!errors[i] || errors[i] == EACCES);
		may |= !errors[i] << (i + 1);
	}
	_exit(may);
}

TEST_F(names, another_user_gets_what_the_mode_allows)
{
	enum { READS = 2, WRITES = 4, UNLINKS = 8 };
	const struct {
		uid_t uid;
		gid_t gid;
		uint32_t mode;
		int may;
	} cases[] = {
		{ 0, 0, 0660, 0 },
		{ 0, 0, 0604, READS },
		{ 0, 0, 0606, READS | WRITES },
		{ 0, NOBODY, 0646, READS },
		{ NOBODY, 0, 0466, READS | UNLINKS },
	};

	umask(0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct ocm_ioc_open how = named_args(self->name, NAMED_NEW, PAGE);
		struct agent_args args = {};
		int fd = device_open();

		how.mode = cases[i].mode;
		ASSERT_EQ(0, setegid(cases[i].gid) ?: seteuid(cases[i].uid));
		ASSERT_EQ(0, named_try(fd, &how));
		ASSERT_EQ(0, seteuid(0) ?: setegid(0));

		/* Having it open on this node must not let others in. */
		snprintf(args.text, sizeof(args.text), "%s", self->name);
		if (!(cases[i].may & UNLINKS)) {
			EXPECT_EQ(cases[i].may, do_as_nobody(&args)) TH_LOG("case %zu", i);
		}
		EXPECT_EQ(cases[i].may, call_with_name(one, do_as_nobody, self->name, 0, 0))
			TH_LOG("case %zu", i);
		EXPECT_EQ(cases[i].may & UNLINKS ? ENOENT : 0, named_unlink(self->name));
		close(fd);
	}
}

TEST_F(names, a_reader_cannot_write_beside_a_writer)
{
	const struct region w = named_open(self->name, NAMED_NEW, LENGTH);
	const struct region r = named_open(self->name, 0, 0);
	struct ocm_ioc_join join = { .size = sizeof(join), .source = r.fd };
	int memory = open("/proc/self/mem", O_RDWR), joined = device_open();
	uint64_t word = 1;
	char *copy;

	pattern_fill(w.p, 0, LENGTH, 1);
	EXPECT_EQ(EACCES, errno_of(mmap(NULL, PAGE, RW, MAP_SHARED, r.fd, 0)));
	EXPECT_EQ(EACCES, errno_of(mprotect(r.p, PAGE, RW)));
	EXPECT_NE(0, errno_of(madvise(r.p, PAGE, MADV_REMOVE)));
	EXPECT_EQ(EIO, errno_of(pwrite(memory, &word, sizeof(word), (uintptr_t)r.p)));
	EXPECT_EQ(EBADF, region_range(r.fd, OCM_IOC_DISCARD, 0, PAGE));
	EXPECT_EQ(EBADF, named_transfer(r.fd, OCM_XFER_PUT, 0, &word, sizeof(word)));
	EXPECT_EQ(EBADF, named_transfer(r.fd, OCM_XFER_COPY, 0, NULL, sizeof(word)));
	EXPECT_EQ(EBADF, word_try(r.fd, OCM_ATOMIC_ADD, 0, 1, 0, NULL));
	EXPECT_EQ(EBADF, word_try(r.fd, OCM_ATOMIC_CAS, 0, 1, 0, NULL));
	ASSERT_EQ(0, ioctl(joined, OCM_IOC_JOIN, &join));
	EXPECT_EQ(EACCES, errno_of(mmap(NULL, PAGE, RW, MAP_SHARED, joined, 0)));

	copy = mmap(NULL, PAGE, RW, MAP_PRIVATE, r.fd, 0);
	ASSERT_NE(MAP_FAILED, copy);
	pattern_fill(copy, 0, PAGE, 2);

	EXPECT_TRUE(pattern_ok(r.p, 0, LENGTH, 1));
	EXPECT_EQ(0, named_transfer(r.fd, OCM_XFER_GET, 8, &word, sizeof(word)));
	EXPECT_EQ(pattern_word(8, 1), word);
	EXPECT_EQ(pattern_word(0, 1), word_load(r.fd, 0));
}

TEST_F(names, a_writer_can_follow_a_reader)
{
	struct region r, w;

	ASSERT_GT(open_on(one, self->name, NAMED_NEW, LENGTH), 0);
	r = named_open(self->name, 0, 0);
	for (unsigned int seed = 1; seed <= 2; seed++) {
		EXPECT_TRUE(pattern_ok(r.p, 0, LENGTH, seed - 1));
		w = named_open(self->name, OCM_OPEN_WRITE, 0);
		pattern_fill(w.p, 0, LENGTH, seed);
		region_free(&w);
		EXPECT_TRUE(agent_call(one, do_check, 0, LENGTH, seed));
	}
}

TEST_F(names, a_member_lasts_as_long_as_its_file_or_mapping)
{
	struct ocm_ioc_open args = named_args(self->name, NAMED_NEW, LENGTH);
	struct region first = named_open_with(&args);
	struct ocm_ioc_join join = { .size = sizeof(join), .source = first.fd };
	int64_t remote = open_on(one, self->name, 0, 0);
	int fd = device_open();

	ASSERT_EQ(0, named_unlink(self->name));
	ASSERT_EQ(0, ioctl(fd, OCM_IOC_JOIN, &join));
	ASSERT_GT(remote, 0);
	EXPECT_NE(remote, args.out_member);
	EXPECT_NE(remote, join.out_member);

	close(first.fd);
	EXPECT_TRUE(member_alive(fd, remote));
	agent_call(one, do_close);
	EXPECT_TRUE(eventually(!member_alive(fd, remote)));
	EXPECT_TRUE(member_alive(fd, args.out_member));
	munmap(first.p, LENGTH);
	EXPECT_TRUE(eventually(!member_alive(fd, args.out_member)));
	EXPECT_TRUE(member_alive(fd, join.out_member));
}

static int64_t do_store(const struct agent_args *args)
{
	pattern_fill(agent_region.p, args->a, args->b, args->c);
	return 0;
}

TEST_F(names, a_killed_member_is_gone_only_after_its_last_release)
{
	const struct region r = named_open(self->name, NAMED_NEW, 256 * KiB);
	struct agent victim = agent_start(2);
	int64_t member = open_on(&victim, self->name, OCM_OPEN_WRITE, 0);

	ASSERT_GT(member, 0);
	agent_call(&victim, do_store, 0, r.length, 1);
	EXPECT_TRUE(member_alive(r.fd, member));
	agent_kill(&victim);
	ASSERT_TRUE(eventually(!member_alive(r.fd, member)));
	named_acquire(&r);
	EXPECT_TRUE(pattern_ok(r.p, 0, r.length, 1));
}

TEST(donors_got_everything_back)
{
	EXPECT_TRUE(pool_settles());
}

static void prepare(void)
{
	agent_main();
	require_nodes(3);
	*one = agent_start(1);
	*two = agent_start(2);
	pool_up("--lend 16M");
}

TEST_MAIN(prepare())
