// SPDX-License-Identifier: GPL-2.0-only
/* The mount while a donor is silent, and after it has lost a file. */
#include <dirent.h>

#include "mount.h"

#define SIZE	(2 * STRIPE)

static void call_stat(void)
{
	size_of("absent");
}

static void call_open(void)
{
	open("f", O_RDONLY);
}

static void call_create(void)
{
	open("absent", NEW, 0644);
}

static void call_unlink(void)
{
	unlink("absent");
}

/* Returns 0 or an errno. */
static int list_names(unsigned int *count)
{
	DIR *dir = opendir(".");

	must(dir);
	errno = 0;
	for (*count = 0; readdir(dir); ++*count)
		;
	return errno;
}

static void call_readdir(void)
{
	unsigned int count;

	list_names(&count);
}

static int reader, writer, new_file;

static void call_read(void)
{
	reads_pattern(reader, 0, SIZE, 1);
}

static void call_fsync(void)
{
	fsync(writer);
}

static void call_commit(void)
{
	close(new_file);
}

/* Whether a child still waits in @call after a moment, and a kill then ends that. */
static bool is_killable(void (*call)(void))
{
	pid_t pid = spawn({
		/* Until the parent has closed its own. */
		sleep_ms(100);
		call();
	});

	if (call == call_commit)
		close(new_file);
	sleep_ms(500);
	kill(pid, SIGKILL);
	return wait_child(pid) == 128 + SIGKILL;
}

TEST(every_call_is_killable_and_umount_works)
{
	int *ready = shared_memory(sizeof(*ready));
	pid_t holder;

	/* Nothing but a kill can end a wait within the test's time limit. */
	donors_up("--suspicion 200 --timeout 600 --lease 1200");
	enter_mount("");
	make_file("f", SIZE, 1);
	holder = spawn({
		reader = open("f", O_RDONLY);
		writer = open("f", O_WRONLY);
		must(reads_pattern(reader, 0, 8, 1));
		new_file = open("new", NEW, 0644);
		must(!write_pattern(new_file, 0, SIZE, 1));
		path_cut(1, BOTH_WAYS);
		path_cut(2, BOTH_WAYS);

		must(is_killable(call_commit));
		must(is_killable(call_read));
		must(is_killable(call_stat));
		must(is_killable(call_open));
		must(is_killable(call_create));
		must(is_killable(call_unlink));
		must(is_killable(call_readdir));
		/* Only now, or each child's exit would try to release it. */
		must(!write_pattern(writer, 0, 8, 3));
		must(is_killable(call_fsync));
		*ready = 1;
		raise(SIGKILL);
	});
	EXPECT_EQ(128 + SIGKILL, wait_child(holder));
	EXPECT_TRUE(*ready);
	ASSERT_EQ(0, chdir("/"));
	EXPECT_EQ(0, node_run(0, "df " POOL " >/dev/null && umount " POOL));

	/* The commit outlives its killed caller, and must not outlive this case. */
	donors_up("%s", "");
	EXPECT_TRUE(eventually(!status_number(OCM_A_REGIONS)));
}

/* Returns 0 or an errno: that of open(), if @fd is -1. */
static int read_to_the_end(int fd)
{
	char chunk[4096];
	ssize_t got = fd < 0 ? -1 : 1;

	while (got > 0)
		got = read(fd, chunk, sizeof(chunk));
	return errno_of(got);
}

TEST(failures_are_reported_and_a_lost_file_can_be_replaced)
{
	unsigned int count;

	donors_up("--suspicion 1 --timeout 30 --lease 120");
	enter_mount("");
	make_file("f", SIZE, 1);
	ASSERT_EQ(0, mount(NULL, POOL, NULL, MS_REMOUNT, "copies=2"));
	make_file("twice", SIZE, 2);
	ASSERT_EQ(0, mount(NULL, POOL, NULL, MS_REMOUNT, "copies=1"));
	reader = open("f", O_RDONLY);
	writer = open("f", O_WRONLY);
	/* Each donor has one stripe. */
	ASSERT_TRUE(reads_pattern(reader, 0, 8, 1) && reads_pattern(reader, STRIPE, 8, 1));

	path_cut(1, BOTH_WAYS);
	set_timeout(1000);
	EXPECT_TRUE(eventually(node_number(1, OCM_A_STATE) != OCM_NODE_UP));
	ASSERT_EQ(0, write_pattern(writer, 0, 8, 3) || write_pattern(writer, STRIPE, 8, 3));
	EXPECT_EQ(EIO, read_to_the_end(reader));
	EXPECT_EQ(EIO, errno_of(fsync(writer)));
	EXPECT_EQ(EIO, errno_of(close(writer)));
	EXPECT_EQ(EHOSTUNREACH, errno_of(open("new", NEW, 0644)));
	/* Its name could be unlinked now, but not created again. */
	new_file = open("twice", O_WRONLY | O_TRUNC);
	EXPECT_EQ(EHOSTUNREACH, errno_of(close(new_file)));
	/* The other donor knows both names, but there may be more. */
	EXPECT_EQ(EHOSTUNREACH, list_names(&count));
	EXPECT_EQ(4, count);
	set_timeout(30000);
	path_restore(1);

	close(reader);
	donor_restart(1, "");
	EXPECT_TRUE(file_holds("twice", SIZE, 2));
	EXPECT_TRUE(eventually(size_of("new") == -ENOENT));
	EXPECT_EQ(EIO, read_to_the_end(open("f", O_RDONLY)));
	make_file("f", PAGE, 3);
	EXPECT_TRUE(file_holds("f", PAGE, 3));
}

TEST_MAIN({
	require_donors(2);
	require_shaping();
})
