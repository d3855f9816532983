// SPDX-License-Identifier: GPL-2.0-only
/* A region's descriptor as a file: its size, read() and write(). */
#include <oncillamem.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "../lib/harness.h"

#define SIZE		(MiB + 4104)
#define REFERENCES	"/sys/module/oncilla/refcnt"

static char buffer[SIZE];

static off_t size_of(int fd)
{
	struct stat status;

	must(!fstat(fd, &status));
	return S_ISREG(status.st_mode) ? status.st_size : -1;
}

TEST(the_device_has_no_bytes_without_a_region)
{
	int fd = device_open();

	EXPECT_EQ(ENODATA, errno_of(read(fd, buffer, 1)));
	EXPECT_EQ(ENODATA, errno_of(write(fd, buffer, 1)));
	EXPECT_EQ(ENODATA, errno_of(lseek(fd, 0, SEEK_END)));
}

TEST(reads_and_writes_agree_with_the_mapping)
{
	struct region r = region_new_remote(SIZE, 1);
	int copy = memfd_create("copy", 0);

	EXPECT_EQ(SIZE, lseek(r.fd, 0, SEEK_END));
	ASSERT_EQ(SIZE, pread(r.fd, buffer, SIZE, 0));
	EXPECT_TRUE(pattern_ok(buffer, 0, SIZE, 1));
	EXPECT_EQ(0, read(r.fd, buffer, 1));

	region_evict(&r);
	pattern_fill(buffer, 0, SIZE, 2);
	ASSERT_EQ(SIZE - 24, pwrite(r.fd, buffer + 24, SIZE - 24, 24));
	EXPECT_TRUE(pattern_ok(r.p, 0, 24, 1) && pattern_ok(r.p, 24, SIZE - 24, 2));
	EXPECT_TRUE(donors_hold(&r, 24, SIZE - 24, 2));
	EXPECT_EQ(8, pwrite(r.fd, buffer, 16, SIZE - 8));
	EXPECT_EQ(EFBIG, errno_of(pwrite(r.fd, buffer, 1, SIZE)));

	pattern_fill(r.p, 0, SIZE, 3);
	for (off_t at = 0; at < (off_t)SIZE;)
		ASSERT_LT(0, sendfile(copy, r.fd, &at, SIZE));
	ASSERT_EQ(SIZE, pread(copy, buffer, SIZE, 0));
	EXPECT_TRUE(pattern_ok(buffer, 0, SIZE, 3));
}

TEST(a_read_after_a_seek_fetches_only_its_own_pages)
{
	struct region r = region_new_remote(SIZE, 1);
	struct ocm_ioc_query before = region_query(r.fd), after;

	ASSERT_EQ(8 * PAGE, pread(r.fd, buffer, 8 * PAGE, 3 * PAGE));
	after = region_query(r.fd);
	EXPECT_EQ(8 * PAGE, after.out_read - before.out_read);
	EXPECT_EQ(0, after.out_faults - before.out_faults);
}

TEST(libocm_gives_descriptors_that_have_a_size)
{
	int private = ocm_create(SIZE, NULL), reader;
	int named = ocm_open("descriptor", O_RDWR | O_CREAT | O_EXCL, 0600, 5, NULL);
	uint32_t member;

	EXPECT_EQ(SIZE, size_of(private));
	EXPECT_EQ(SIZE, size_of(ocm_snapshot(private)));
	EXPECT_EQ(5, size_of(ocm_join(named, &member)));
	EXPECT_EQ(FD_CLOEXEC, fcntl(private, F_GETFD));
	EXPECT_EQ(EPERM, errno_of(ftruncate(private, 0)));
	EXPECT_EQ(0, mmap_errno(private, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, 0));

	/* What io_uring tries first. If that were not refused, it would poll for ever. */
	EXPECT_EQ(EINVAL, errno_of(preadv2(named, &(struct iovec){ buffer, 1 }, 1, 0, RWF_NOWAIT)));

	ASSERT_EQ(5, write(named, "hello", 5));
	reader = ocm_open("descriptor", O_RDONLY, 0, 0, NULL);
	EXPECT_EQ(5, size_of(reader));
	EXPECT_EQ(5, read(reader, buffer, SIZE));
	EXPECT_EQ(0, memcmp(buffer, "hello", 5));
	EXPECT_EQ(EBADF, errno_of(pwrite(reader, "x", 1, 0)));
}

TEST(a_path_to_a_descriptor_keeps_the_module)
{
	uint64_t before = read_number(REFERENCES, "");
	int region = ocm_create(PAGE, NULL), path;
	char name[32];

	snprintf(name, sizeof(name), "/proc/self/fd/%d", region);
	path = open(name, O_PATH);
	ASSERT_EQ(0, close(region));
	EXPECT_EQ(before + 1, read_number(REFERENCES, ""));
	ASSERT_EQ(0, close(path));
	EXPECT_EQ(before, read_number(REFERENCES, ""));
}

TEST_MAIN(pool_default())
