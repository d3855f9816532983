// SPDX-License-Identifier: GPL-2.0-only
/* The system calls on files of the mount, and what another node sees of them. */
#include <dirent.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#include "mount.h"

/* Several stripes, and no whole number of pages. */
#define SIZE	(MiB + 4104)
#define LEND	(48 * MiB)

static struct agent other;

static int64_t do_mount(__attribute__((unused)) const struct agent_args *args)
{
	enter_mount("");
	return 0;
}

static int64_t do_size(const struct agent_args *args)
{
	return size_of(args->text);
}

static int64_t do_holds(const struct agent_args *args)
{
	return file_holds(args->text, args->a, args->b);
}

static int64_t do_make(const struct agent_args *args)
{
	make_file(args->text, args->a, args->b);
	return 0;
}

static int64_t do_overwrite(const struct agent_args *args)
{
	int fd = open(args->text, O_WRONLY);

	return write_pattern(fd, args->a, args->b, args->c) ?: errno_of(close(fd));
}

static int64_t ask_other(agent_fn *fn, const char *name, size_t length, unsigned int seed)
{
	struct agent_args args = { .a = length, .b = seed };

	snprintf(args.text, sizeof(args.text), "%s", name);
	agent_send(&other, fn, &args);
	return agent_result(&other);
}

#define size_there(name)		ask_other(do_size, name, 0, 0)
#define holds_there(name, length, seed)	ask_other(do_holds, name, length, seed)

static unsigned int times_listed(const char *name)
{
	DIR *dir = opendir(".");
	unsigned int count = 0;
	struct dirent *entry;

	must(dir);
	while ((entry = readdir(dir)))
		count += !strcmp(entry->d_name, name);
	closedir(dir);
	return count;
}

static uint64_t free_bytes(void)
{
	struct statvfs status;

	must(!statvfs(".", &status) && status.f_blocks * status.f_frsize == 2 * LEND);
	return status.f_bavail * status.f_frsize;
}

FIXTURE(pool) {};

FIXTURE_SETUP(pool)
{
}

/* Each case uses the name "f", and must leak nothing. */
FIXTURE_TEARDOWN_PARENT(pool)
{
	unlink("f");
	EXPECT_TRUE(eventually(free_bytes() == 2 * LEND));
}

TEST_F(pool, a_file_appears_elsewhere_with_its_last_close)
{
	int fd = open("f", NEW, 0644), second;

	/* As a shell does before its command writes. */
	ASSERT_EQ(0, close(dup(fd)));
	ASSERT_EQ(0, write_pattern(fd, 0, SIZE / 16 * 8, 1));
	ASSERT_EQ(0, fsync(fd));
	second = open("f", O_WRONLY);
	ASSERT_EQ(0, close(fd));
	ASSERT_EQ(0, write_pattern(second, SIZE / 16 * 8, SIZE - SIZE / 16 * 8, 1));

	EXPECT_TRUE(file_holds("f", SIZE, 1));
	EXPECT_EQ(1, times_listed("f"));
	EXPECT_EQ(-ENOENT, size_there("f"));
	ASSERT_EQ(0, close(second));
	EXPECT_TRUE(holds_there("f", SIZE, 1));
	EXPECT_LE(free_bytes(), 2 * LEND - SIZE);
}

TEST_F(pool, a_mapping_delays_the_commit)
{
	int fd = open("f", NEW, 0644);
	char *p = mmap(NULL, 2 * SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	ASSERT_NE(MAP_FAILED, p);
	EXPECT_EQ(SIGBUS, try_store(p, 1));
	ASSERT_EQ(0, ftruncate(fd, SIZE));
	ASSERT_EQ(0, close(fd));
	pattern_fill(p, 0, SIZE, 2);
	ASSERT_EQ(0, msync(p, SIZE, MS_SYNC));
	EXPECT_EQ(-ENOENT, size_there("f"));
	ASSERT_EQ(0, munmap(p, 2 * SIZE));
	EXPECT_TRUE(holds_there("f", SIZE, 2));
}

TEST_F(pool, exit_commits)
{
	ASSERT_EQ(0, wait_child(spawn(must(!write_pattern(open("f", NEW, 0644), 0, SIZE, 1)))));
	EXPECT_TRUE(holds_there("f", SIZE, 1));
	ASSERT_EQ(0, wait_child(spawn({
		int fd = open("f", NEW, 0644);

		must(!ftruncate(fd, SIZE));
		pattern_fill(region_map(fd, SIZE).p, 0, SIZE, 2);
	})));
	EXPECT_TRUE(holds_there("f", SIZE, 2));
}

TEST_F(pool, a_killed_writer_changes_nothing)
{
	int fd;

	ASSERT_EQ(128 + SIGKILL, wait_child(spawn({
		must(!write_pattern(open("f", NEW, 0644), 0, SIZE, 1));
		raise(SIGKILL);
	})));
	EXPECT_EQ(-ENOENT, size_of("f"));

	make_file("f", PAGE, 1);
	ASSERT_EQ(128 + SIGTERM, wait_child(spawn({
		fd = open("f", NEW, 0644);
		must(!ftruncate(fd, SIZE));
		pattern_fill(region_map(fd, SIZE).p, 0, SIZE, 2);
		close(fd);
		raise(SIGTERM);
	})));
	EXPECT_TRUE(file_holds("f", PAGE, 1));

	/* Nor if its parent closes the file last. */
	fd = open("f", NEW, 0644);
	ASSERT_EQ(128 + SIGKILL, wait_child(spawn({
		must(!write_pattern(fd, 0, SIZE, 3));
		raise(SIGKILL);
	})));
	EXPECT_EQ(ECANCELED, errno_of(close(fd)));
	EXPECT_TRUE(holds_there("f", PAGE, 1));
}

TEST_F(pool, any_killed_writer_counts)
{
	int fd = open("f", NEW, 0644), *step = shared_memory(sizeof(*step));
	pid_t pid = spawn({
		must(!write_pattern(open("f", O_WRONLY), 0, PAGE, 1));
		*step = 1;
		pause();
	});

	ASSERT_TRUE(eventually(*step));
	ASSERT_EQ(0, write_pattern(fd, PAGE, PAGE, 1));
	kill(pid, SIGKILL);
	wait_child(pid);
	EXPECT_EQ(ECANCELED, errno_of(close(fd)));
	EXPECT_EQ(-ENOENT, size_of("f"));
}

TEST_F(pool, a_kill_during_the_commit_does_not_lose_both_files)
{
	size_t size = scaled(16, 4) * MiB;
	struct ocm_ioc_name entry;
	pid_t pid;

	make_file("f", PAGE, 1);
	pid = spawn(make_file("f", size, 2));
	ASSERT_TRUE(eventually(!named_find("f", &entry) || entry.length == size));
	kill(pid, SIGKILL);
	wait_child(pid);
	EXPECT_TRUE(file_holds("f", size, 2));
}

TEST_F(pool, a_killed_bystander_does_no_harm)
{
	int fd = open("f", NEW, 0644);

	ASSERT_EQ(0, write_pattern(fd, 0, PAGE, 1));
	ASSERT_EQ(128 + SIGKILL, wait_child(spawn(raise(SIGKILL))));
	/* Nor does a writer that had finished, as a pool's workers have when it ends them. */
	ASSERT_EQ(128 + SIGTERM, wait_child(spawn({
		struct region r = region_map(open("f", O_RDWR), PAGE);

		pattern_fill(r.p, 0, PAGE, 1);
		region_free(&r);
		raise(SIGTERM);
	})));
	ASSERT_EQ(0, close(fd));
	EXPECT_TRUE(holds_there("f", PAGE, 1));
}

TEST_F(pool, writing_afresh_replaces_a_file_but_not_for_its_readers)
{
	struct stat status;
	int old, fd;

	make_file("f", SIZE, 1);
	old = open("f", O_RDONLY);
	fd = open("f", O_WRONLY | O_TRUNC);
	ASSERT_EQ(0, write_pattern(fd, 0, 2 * SIZE, 2));
	EXPECT_EQ(1, times_listed("f"));
	EXPECT_TRUE(holds_there("f", SIZE, 1));
	ASSERT_EQ(0, close(fd));
	EXPECT_TRUE(holds_there("f", 2 * SIZE, 2));
	EXPECT_TRUE(file_holds("f", 2 * SIZE, 2));
	EXPECT_TRUE(reads_pattern(old, 0, SIZE, 1));
	ASSERT_EQ(0, fstat(old, &status));
	EXPECT_EQ(SIZE, status.st_size);

	/* As sort -o does it. */
	fd = open("f", O_WRONLY);
	ASSERT_EQ(0, ftruncate(fd, 0) || write_pattern(fd, 0, 8, 3) || close(fd));
	EXPECT_TRUE(holds_there("f", 8, 3));

	/* Also while this node has the old one open. */
	fd = open("f", O_RDONLY);
	agent_call(&other, do_make, .text = "f", .a = PAGE, .b = 4);
	EXPECT_TRUE(file_holds("f", PAGE, 4));
	EXPECT_TRUE(reads_pattern(fd, 0, 8, 3));
}

TEST_F(pool, of_two_nodes_the_later_close_wins_only_if_it_truncates)
{
	int fd = open("f", NEW, 0644);

	agent_call(&other, do_make, .text = "f", .a = PAGE, .b = 1);
	ASSERT_EQ(0, write_pattern(fd, 0, 8, 2) || close(fd));
	EXPECT_TRUE(holds_there("f", 8, 2));
	EXPECT_EQ(EEXIST, errno_of(open("f", NEW | O_EXCL, 0644)));

	ASSERT_EQ(0, unlink("f"));
	fd = open("f", NEW | O_EXCL, 0644);
	agent_call(&other, do_make, .text = "f", .a = PAGE, .b = 3);
	EXPECT_EQ(EEXIST, errno_of(close(fd)));
	EXPECT_TRUE(file_holds("f", PAGE, 3));

	for (size_t length = 0; length <= 8; length += 8) {
		ASSERT_EQ(0, unlink("f"));
		fd = open("f", O_WRONLY | O_CREAT, 0644);
		ASSERT_EQ(0, write_pattern(fd, 0, length, 1));
		agent_call(&other, do_make, .text = "f", .a = 16, .b = 4);
		EXPECT_EQ(length ? EEXIST : 0, errno_of(close(fd)));
		EXPECT_TRUE(file_holds("f", 16, 4));
	}
}

TEST_F(pool, nodes_that_write_one_name_at_once_all_succeed)
{
	for (int round = 0; round < 4; round++) {
		agent_begin(&other, do_make, .text = "f", .a = PAGE, .b = 1);
		make_file("f", PAGE, 1);
		agent_result(&other);
		EXPECT_TRUE(file_holds("f", PAGE, 1));
	}
}

TEST_F(pool, close_and_fsync_release_and_open_acquires)
{
	int reader, writer;

	make_file("f", SIZE, 1);
	reader = open("f", O_RDONLY);
	ASSERT_TRUE(reads_pattern(reader, 0, SIZE, 1));
	ASSERT_EQ(0, agent_call(&other, do_overwrite, .text = "f", .b = SIZE, .c = 2));
	EXPECT_TRUE(file_holds("f", SIZE, 2));

	/* Two nodes write different bytes of one page. */
	writer = open("f", O_WRONLY);
	ASSERT_EQ(0, write_pattern(writer, 0, 16, 3));
	ASSERT_EQ(0, agent_call(&other, do_overwrite, .text = "f", .a = 16, .b = SIZE - 16, .c = 3));
	ASSERT_EQ(0, fsync(writer));
	EXPECT_TRUE(holds_there("f", SIZE, 3));
}

TEST_F(pool, a_file_is_the_region_of_that_name)
{
	struct region r = named_open("a/b", NAMED_NEW, SIZE), draft;
	int fd = open("a%2Fb", O_RDWR);
	struct ocm_ioc_name entry;
	char name[3 * 255 + 2] = "";

	/* Nothing is released: the pages are the same. */
	pattern_fill(r.p, 0, SIZE, 1);
	EXPECT_TRUE(reads_pattern(fd, 0, SIZE, 1));
	ASSERT_EQ(0, write_pattern(fd, 0, SIZE, 2));
	EXPECT_TRUE(pattern_ok(r.p, 0, SIZE, 2));
	EXPECT_EQ(1, times_listed("a%2Fb"));
	ASSERT_EQ(0, unlink("a%2Fb"));
	EXPECT_FALSE(named_find("a/b", NULL));

	for (size_t at = 0; at < sizeof(name) - 2; at++)
		name[at] = "%2F"[at % 3];
	make_file(name, 8, 1);
	EXPECT_EQ(1, times_listed(name));
	ASSERT_EQ(0, unlink(name));
	name[sizeof(name) - 2] = 'a';
	EXPECT_EQ(ENAMETOOLONG, errno_of(open(name, NEW, 0644)));

	draft = named_open("f", NAMED_NEW | OCM_OPEN_DRAFT, PAGE);
	EXPECT_EQ(-ENOENT, size_of("f"));
	EXPECT_EQ(0, times_listed("f"));
	EXPECT_EQ(EBUSY, errno_of(close(open("f", NEW, 0644))));
	ASSERT_EQ(0, named_commit(draft.fd));
	EXPECT_EQ(PAGE, size_of("f"));

	ASSERT_EQ(0, mount(NULL, POOL, NULL, MS_REMOUNT, "copies=2"));
	make_file("f", 8, 1);
	ASSERT_EQ(0, mount(NULL, POOL, NULL, MS_REMOUNT, "copies=1"));
	ASSERT_TRUE(named_find("f", &entry));
	EXPECT_EQ(2, entry.copies);
	EXPECT_EQ(OCM_OPEN_PERSISTENT, entry.flags);
	EXPECT_EQ(EINVAL, errno_of(mount("none", POOL, "oncilla", 0, "copies=4")));
	EXPECT_EQ(EINVAL, errno_of(mount("none", POOL, "oncilla", 0, "size=1")));
}

TEST_F(pool, holes_and_what_was_cut_off_are_zeros)
{
	int fd = open("f", NEW, 0644);

	ASSERT_EQ(0, write_pattern(fd, 0, SIZE, 1));
	ASSERT_EQ(0, ftruncate(fd, 24));
	ASSERT_EQ(0, write_pattern(fd, 7 * MiB, 8, 1));
	ASSERT_EQ(0, fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 20 * MiB));
	ASSERT_EQ(0, fallocate(fd, 0, 0, 9 * MiB));
	ASSERT_EQ(0, close(fd));

	fd = open("f", O_RDONLY);
	EXPECT_EQ(9 * MiB, lseek(fd, 0, SEEK_END));
	EXPECT_TRUE(reads_pattern(fd, 0, 24, 1) && reads_pattern(fd, 24, 7 * MiB - 24, 0));
	EXPECT_TRUE(reads_pattern(fd, 7 * MiB, 8, 1) && reads_pattern(fd, 7 * MiB + 8, MiB, 0));
}

static uint64_t bytes_sent(void)
{
	return node_number(1, OCM_A_WRITTEN) + node_number(2, OCM_A_WRITTEN);
}

TEST_F(pool, a_file_that_fits_locally_is_sent_once)
{
	uint64_t before = bytes_sent();
	int fd = open("f", NEW, 0644);

	ASSERT_EQ(0, ftruncate(fd, 2 * MiB));
	for (size_t at = 64 * KiB; at < 2 * MiB; at += 768 * KiB)
		ASSERT_EQ(0, write_pattern(fd, at, 8, 1));
	ASSERT_EQ(0, close(fd));
	EXPECT_EQ(2 * MiB, bytes_sent() - before);
}

TEST_F(pool, reading_stops_at_the_end)
{
	int fd, copy = memfd_create("copy", 0);
	uint64_t words[2];
	char *p;

	make_file("f", SIZE, 1);
	fd = open("f", O_RDONLY);
	EXPECT_EQ(SIZE - 8, lseek(fd, -8, SEEK_END));
	EXPECT_EQ(8, read(fd, words, sizeof(words)));
	EXPECT_EQ(pattern_word(SIZE - 8, 1), words[0]);
	EXPECT_EQ(0, read(fd, words, sizeof(words)));
	EXPECT_EQ(SIZE, lseek(fd, 0, SEEK_HOLE));
	EXPECT_EQ(EFAULT, errno_of(pread(fd, mmap(NULL, 8, PROT_NONE, MAP_PRIVATE, fd, 0), 8, 0)));

	for (off_t at = 0; at < (off_t)SIZE;)
		ASSERT_LT(0, sendfile(copy, fd, &at, 2 * SIZE));
	EXPECT_TRUE(reads_pattern(copy, 0, SIZE, 1));

	p = mmap(NULL, 2 * SIZE, PROT_READ, MAP_SHARED, fd, 0);
	ASSERT_NE(MAP_FAILED, p);
	EXPECT_TRUE(pattern_ok(p, 0, SIZE, 1) && pattern_ok(p, SIZE, PAGE - SIZE % PAGE, 0));
	EXPECT_EQ(SIGBUS, try_load(p + SIZE + PAGE - SIZE % PAGE, words));
	EXPECT_EQ(EACCES, errno_of(mprotect(p, PAGE, PROT_READ | PROT_WRITE)));

	/* Into the mount by sendfile(), and then from the file's own mapping. */
	fd = open("f", NEW, 0644);
	for (off_t at = 0; at < (off_t)SIZE;)
		ASSERT_LT(0, sendfile(fd, copy, &at, SIZE));
	p = region_map(fd, SIZE).p;
	EXPECT_EQ(SIZE, pwrite(fd, p, SIZE, 0));
	ASSERT_EQ(0, munmap(p, SIZE) || close(fd));
	EXPECT_TRUE(holds_there("f", SIZE, 1));
}

TEST_F(pool, what_is_not_supported)
{
	int fd;

	make_file("f", 16, 1);
	fd = open("f", O_RDWR);
	EXPECT_EQ(8, pwrite(fd, "0123456789", 10, 8));
	EXPECT_EQ(EFBIG, errno_of(pwrite(fd, "x", 1, 16)));
	EXPECT_EQ(EFBIG, errno_of(write(open("f", O_WRONLY | O_APPEND), "x", 1)));
	EXPECT_EQ(EFBIG, errno_of(fallocate(fd, 0, 0, 17)));
	EXPECT_EQ(EPERM, errno_of(ftruncate(fd, 17)));
	EXPECT_EQ(EPERM, errno_of(truncate("f", 0)));
	EXPECT_EQ(0, ftruncate(fd, 16));
	EXPECT_EQ(EPERM, errno_of(fchmod(fd, 0600)));
	EXPECT_EQ(EPERM, errno_of(fchown(fd, NOBODY, -1)));
	EXPECT_EQ(0, futimens(fd, NULL));
	EXPECT_EQ(EOPNOTSUPP, errno_of(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 8)));
	EXPECT_EQ(EOPNOTSUPP, errno_of(fsetxattr(fd, "user.a", "", 0, 0)));
	EXPECT_EQ(EOPNOTSUPP, errno_of(open(".", O_RDWR | O_TMPFILE, 0644)));
	EXPECT_EQ(EINVAL, errno_of(open("f", NEW | O_DIRECT, 0644)));
	EXPECT_EQ(EINVAL, errno_of(open("g", NEW | O_DIRECT, 0644)));
	EXPECT_EQ(EXDEV, errno_of(rename("f", "g")));
	EXPECT_EQ(EPERM, errno_of(link("f", "g")));
	EXPECT_EQ(EPERM, errno_of(symlink("f", "g")));
	EXPECT_EQ(EPERM, errno_of(mkdir("g", 0755)));
	EXPECT_EQ(EPERM, errno_of(mkfifo("g", 0644)));
	EXPECT_EQ(-ENOENT, size_of("g"));
	EXPECT_EQ(16, size_there("f"));

	ASSERT_EQ(0, flock(fd, LOCK_EX));
	EXPECT_EQ(EWOULDBLOCK, errno_of(flock(open("f", O_RDONLY), LOCK_SH | LOCK_NB)));
}

TEST_F(pool, owner_and_mode)
{
	const struct timespec times[2] = { { 0, UTIME_OMIT }, { 1234567890, 123000000 } };
	int fd = open("f", NEW, 0600);
	struct stat status;

	ASSERT_EQ(0, write_pattern(fd, 0, 8, 1));
	ASSERT_EQ(0, fchown(fd, 1000, 1001) || fchmod(fd, 0646) || futimens(fd, times) || close(fd));
	ASSERT_EQ(0, stat("f", &status));
	EXPECT_TRUE(status.st_uid == 1000 && status.st_gid == 1001);
	EXPECT_EQ(S_IFREG | 0646, status.st_mode);
	EXPECT_EQ(0, memcmp(&times[1], &status.st_mtim, sizeof(times[1])));

	EXPECT_EQ(0, wait_child(spawn({
		become_user(NOBODY);
		must(!close(open("f", O_RDWR)));
		must(errno_of(open("f", O_WRONLY | O_TRUNC)) == EACCES);
		must(errno_of(unlink("f")) == EPERM);
	})));
	EXPECT_EQ(0, wait_child(spawn({
		become_user(1001);
		must(file_holds("f", 8, 1) && errno_of(open("f", O_RDWR)) == EACCES);
	})));

	/* Root's rewriting keeps the owner. */
	ASSERT_EQ(0, close(open("f", O_WRONLY | O_TRUNC)));
	EXPECT_EQ(0, wait_child(spawn({
		become_user(1000);
		must(!unlink("f"));
		fd = open("f", NEW, 0);
		must(!write_pattern(fd, 0, 8, 1) && !close(fd));
		must(errno_of(open("f", O_RDONLY)) == EACCES);
	})));
	EXPECT_TRUE(holds_there("f", 8, 1));
}

TEST_F(pool, unlinking_a_file_that_is_being_written)
{
	struct stat status;
	int fd;

	make_file("f", 8, 1);
	fd = open("f", NEW, 0644);
	ASSERT_EQ(0, unlink("f"));
	ASSERT_EQ(0, write_pattern(fd, 0, SIZE, 2));
	EXPECT_TRUE(reads_pattern(fd, 0, SIZE, 2));
	ASSERT_EQ(0, fstat(fd, &status));
	EXPECT_EQ(SIZE, status.st_size);
	ASSERT_EQ(0, close(fd));
	EXPECT_EQ(-ENOENT, size_of("f"));

	ASSERT_EQ(0, close(open("f", O_RDONLY | O_CREAT, 0644)));
	EXPECT_EQ(0, size_there("f"));
}

TEST_F(pool, appends_do_not_overlap)
{
	int fd = open("f", NEW | O_APPEND, 0644);
	pid_t pids[2];

	for (int i = 0; i < 2; i++)
		pids[i] = spawn({
			int own = open("f", O_WRONLY | O_APPEND);

			for (int n = 0; n < 500; n++)
				must(write(own, "abc", 3) == 3);
		});
	ASSERT_EQ(0, wait_child(pids[0]) | wait_child(pids[1]));
	ASSERT_EQ(0, close(fd));
	EXPECT_EQ(3000, size_there("f"));
}

TEST_F(pool, a_file_larger_than_the_cgroup)
{
	size_t size = scaled(24, 12) * MiB;
	struct cgroup cg = cgroup_new(NULL, size / 3 + 2 * MiB);

	EXPECT_EQ(0, wait_child(spawn({
		cgroup_enter(&cg);
		make_file("f", size, 1);
		must(file_holds("f", size, 1));
	})));
	EXPECT_EQ(0, cgroup_get(&cg, "memory.events", "oom_kill"));
	cgroup_remove(&cg);
}

TEST_F(pool, files_count_against_their_creators_cap)
{
	struct cgroup cg = cgroup_new(NULL, 0);

	ASSERT_EQ(0, node_run(0, "ocmctl cap --cgroup %s 3M", cg.path));
	EXPECT_EQ(0, wait_child(spawn({
		cgroup_enter(&cg);
		make_file("f", 2 * MiB, 1);
		must(write_pattern(open("g", NEW, 0644), 0, 2 * MiB, 1) == EDQUOT);
	})));
	EXPECT_EQ(-ENOENT, size_of("g"));
	ASSERT_EQ(0, node_run(0, "ocmctl cap --cgroup %s none", cg.path));
	cgroup_remove(&cg);
}

TEST_F(pool, a_full_pool_keeps_the_old_file)
{
	int hog, fd;

	make_file("f", PAGE, 1);
	hog = device_open();
	ASSERT_EQ(0, region_create(hog, 2 * LEND - 8 * MiB, 1, -1));
	fd = open("f", NEW, 0644);
	EXPECT_EQ(ENOSPC, write_pattern(fd, 0, 16 * MiB, 2));
	EXPECT_EQ(ENOSPC, errno_of(fsync(fd)));
	EXPECT_EQ(ENOSPC, errno_of(close(fd)));

	/* The room goes only after the last write. */
	fd = open("f", NEW, 0644);
	ASSERT_EQ(0, write_pattern(fd, 0, 6 * MiB, 2));
	ASSERT_EQ(0, region_create(device_open(), 4 * MiB, 1, -1));
	EXPECT_EQ(ENOSPC, errno_of(close(fd)));
	EXPECT_TRUE(holds_there("f", PAGE, 1));
}

TEST_MAIN({
	agent_main();
	require_donors(2);
	donors_up("--lend %zu", LEND);
	other = agent_start(1);
	agent_call(&other, do_mount);
	enter_mount("");
})
