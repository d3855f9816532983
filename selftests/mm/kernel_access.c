// SPDX-License-Identifier: GPL-2.0-only
/* The kernel reaches a mapping for its user: system calls, direct I/O, ptrace. */
#include <linux/loop.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "../lib/harness.h"

#define LENGTH	(64 * PAGE)

FIXTURE(access) {
	struct region r;	/* pattern 1, on the donors */
	int file;		/* pattern 2 */
	int disk;		/* the same file as a block device, with O_DIRECT */
	int uffd;
	char *file_data;
};

FIXTURE_VARIANT(access) {
	uid_t uid;
};

FIXTURE_VARIANT_ADD(access, root) { 0 };
FIXTURE_VARIANT_ADD(access, user) { NOBODY };

/* File systems may fake O_DIRECT with a copy. A block device pins the pages. */
static int open_disk(int file)
{
	struct loop_config config = { .fd = file, .info.lo_flags = LO_FLAGS_AUTOCLEAR };
	int control = open("/dev/loop-control", O_RDWR);
	char path[32];
	int disk;

	must(control >= 0);
	snprintf(path, sizeof(path), "/dev/loop%d", ioctl(control, LOOP_CTL_GET_FREE));
	disk = open(path, O_RDWR | O_DIRECT);
	must(disk >= 0 && !ioctl(disk, LOOP_CONFIGURE, &config));
	close(control);
	return disk;
}

FIXTURE_SETUP(access)
{
	int fd = device_open();

	self->file = memfd_create("disk", 0);
	ASSERT_EQ(0, ftruncate(self->file, 2 * LENGTH));
	self->file_data = region_map(self->file, 2 * LENGTH).p;
	pattern_fill(self->file_data, 0, 2 * LENGTH, 2);
	self->disk = open_disk(self->file);
	self->uffd = syscall(SYS_userfaultfd, 0);

	become_user(variant->uid);
	ASSERT_EQ(0, region_create(fd, LENGTH, 0, -1));
	self->r = region_map(fd, LENGTH);
	pattern_fill(self->r.p, 0, LENGTH, 1);
	region_evict(&self->r);
}

FIXTURE_TEARDOWN_PARENT(access)
{
	EXPECT_TRUE(node_settles());
}

TEST_F(access, write_from_it)
{
	ASSERT_EQ(LENGTH, pwrite(self->file, self->r.p, LENGTH, 0));
	EXPECT_TRUE(pattern_ok(self->file_data, 0, LENGTH, 1));
	EXPECT_EQ(LENGTH, region_query(self->r.fd).out_read);
}

TEST_F(access, read_into_it)
{
	ASSERT_EQ(LENGTH - 16, pread(self->file, self->r.p + 8, LENGTH - 16, 8));
	EXPECT_TRUE(donors_hold(&self->r, 0, 8, 1));
	EXPECT_TRUE(donors_hold(&self->r, 8, LENGTH - 16, 2));
	EXPECT_TRUE(donors_hold(&self->r, LENGTH - 8, 8, 1));
}

TEST_F(access, direct_write_from_it)
{
	ASSERT_EQ(LENGTH, pwrite(self->disk, self->r.p, LENGTH, 0));
	EXPECT_TRUE(pattern_ok(self->file_data, 0, LENGTH, 1));
	EXPECT_EQ(LENGTH, region_query(self->r.fd).out_read);
}

TEST_F(access, direct_read_into_it)
{
	ASSERT_EQ(LENGTH - 1024, pread(self->disk, self->r.p + 512, LENGTH - 1024, 512));
	EXPECT_TRUE(donors_hold(&self->r, 0, 512, 1));
	EXPECT_TRUE(donors_hold(&self->r, 512, LENGTH - 1024, 2));
	EXPECT_TRUE(donors_hold(&self->r, LENGTH - 512, 512, 1));
}

struct stalled_read {
	int disk;
	struct iovec iov[2];
};

static void *read_disk(void *arg)
{
	const struct stalled_read *job = arg;

	must(preadv(job->disk, job->iov, 2, 0) == (ssize_t)(LENGTH + PAGE));
	return NULL;
}

/*
 * The read pins the region's pages and then stalls on its last buffer, so that
 * the disk fills them after they were written back, and without a fault.
 */
TEST_F(access, direct_read_that_lands_after_writeback)
{
	char *gate = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct stalled_read job = { self->disk, { { self->r.p, LENGTH }, { gate, PAGE } } };
	struct uffdio_register watch = {
		.range = { (uintptr_t)gate, PAGE }, .mode = UFFDIO_REGISTER_MODE_MISSING,
	};
	struct uffdio_api api = { .api = UFFD_API };
	struct uffd_msg fault;
	pthread_t reader;

	ASSERT_EQ(0, ioctl(self->uffd, UFFDIO_API, &api));
	ASSERT_EQ(0, ioctl(self->uffd, UFFDIO_REGISTER, &watch));
	ASSERT_EQ(0, pthread_create(&reader, NULL, read_disk, &job));
	ASSERT_EQ(sizeof(fault), read(self->uffd, &fault, sizeof(fault)));

	EXPECT_EQ(0, region_range(self->r.fd, OCM_IOC_EVICT, 0, LENGTH));
	EXPECT_EQ(0, madvise(self->r.p, LENGTH, MADV_PAGEOUT));
	EXPECT_EQ(LENGTH, region_query(self->r.fd).out_resident);
	EXPECT_TRUE(pattern_ok(self->r.p, 0, LENGTH, 1));

	close(self->uffd);
	pthread_join(reader, NULL);
	EXPECT_TRUE(pattern_ok(self->r.p, 0, LENGTH, 2));
	EXPECT_TRUE(donors_hold(&self->r, 0, LENGTH, 2));
}

TEST_F(access, direct_reads_race_with_eviction)
{
	pid_t evictor = spawn(for (;;)
		must(!region_range(self->r.fd, OCM_IOC_EVICT, 0, LENGTH)));

	for (unsigned int seed = 3; seed < scaled(11, 5); seed++) {
		pattern_fill(self->file_data, 0, LENGTH, seed);
		ASSERT_EQ(LENGTH, pread(self->disk, self->r.p, LENGTH, 0));
		ASSERT_EQ(0, region_range(self->r.fd, OCM_IOC_EVICT, 0, LENGTH));
		ASSERT_TRUE(pattern_ok(self->r.p, 0, LENGTH, seed));
	}
	kill(evictor, SIGKILL);
	EXPECT_EQ(128 + SIGKILL, wait_child(evictor));
	EXPECT_GT(region_query(self->r.fd).out_read, LENGTH);
}

TEST_F(access, a_pipe_holds_its_pages_past_the_end_of_the_region)
{
	struct iovec iov = { self->r.p, 4 * PAGE };
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(iov.iov_len, vmsplice(ends[1], &iov, 1, 0));
	region_free(&self->r);
	EXPECT_TRUE(node_settles());
	ASSERT_EQ(iov.iov_len, read(ends[0], self->file_data, iov.iov_len));
	EXPECT_TRUE(pattern_ok(self->file_data, 0, iov.iov_len, 1));
}

TEST_F(access, ptrace_peeks_and_pokes)
{
	pid_t pid = spawn(must(!ptrace(PTRACE_TRACEME, 0, NULL, NULL)); raise(SIGSTOP));
	char *p = self->r.p;
	int status;

	ASSERT_EQ(pid, waitpid(pid, &status, 0));
	ASSERT_TRUE(WIFSTOPPED(status));
	EXPECT_EQ(*(long *)&(uint64_t){ pattern_word(9 * PAGE, 1) },
		  ptrace(PTRACE_PEEKDATA, pid, p + 9 * PAGE, NULL));
	for (size_t at = 0; at < 8; at += sizeof(long))
		EXPECT_EQ(0, ptrace(PTRACE_POKEDATA, pid, p + at, *(long *)(self->file_data + at)));
	EXPECT_EQ(0, ptrace(PTRACE_DETACH, pid, NULL, NULL));
	EXPECT_EQ(0, wait_child(pid));
	EXPECT_TRUE(donors_hold(&self->r, 0, 8, 2));
	EXPECT_TRUE(donors_hold(&self->r, 8, LENGTH - 8, 1));
}

TEST_F(access, another_process_reads_and_writes_it)
{
	struct iovec theirs = { self->r.p, LENGTH }, ours = { self->file_data, LENGTH };
	pid_t pid = spawn(pause());

	ASSERT_EQ(LENGTH, process_vm_readv(pid, &ours, 1, &theirs, 1, 0));
	EXPECT_TRUE(pattern_ok(self->file_data, 0, LENGTH, 1));
	pattern_fill(self->file_data, 0, LENGTH, 3);
	ASSERT_EQ(LENGTH, process_vm_writev(pid, &ours, 1, &theirs, 1, 0));
	EXPECT_TRUE(donors_hold(&self->r, 0, LENGTH, 3));
}

TEST_MAIN(pool_default(); must(!node_run(0, "[ -e /dev/loop-control ] || modprobe loop")))
