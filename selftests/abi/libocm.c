// SPDX-License-Identifier: GPL-2.0-only
/* libocm's mappings and regions. The module's side of transfers has tests of its own. */
#include <oncillamem.h>
#include <pthread.h>

#include "../lib/transfer.h"

#define SIZE		(MiB + 77)
#define ATTR(...)	(&(struct ocm_attr){ .size = sizeof(struct ocm_attr), __VA_ARGS__ })

static int ocm_mmap_errno(size_t size, const struct ocm_attr *attr)
{
	void *p = ocm_mmap(size, attr);

	if (!p)
		return errno;
	must(!ocm_munmap(p));
	return 0;
}

static struct ocm_info info_of(int region)
{
	struct ocm_info info;

	must(!ocm_query(region, &info, sizeof(info)));
	return info;
}

static int create(uint64_t size)
{
	int region = ocm_create(size, NULL);

	must(region >= 0);
	return region;
}

static char *map(int region)
{
	char *p = ocm_map(region);

	must(p);
	return p;
}

TEST(mapping_keeps_no_descriptor_and_gives_its_memory_back)
{
	int descriptors = count_descriptors();
	char *p = ocm_mmap(SIZE, NULL), *data = noise(SIZE);
	uint64_t value;

	must(p);
	ASSERT_EQ(descriptors, count_descriptors());
	ASSERT_GE(status_number(OCM_A_BORROWED), SIZE);
	ASSERT_TRUE(same(p, buffer(SIZE), SIZE));
	ASSERT_EQ(0, wait_child(spawn(memcpy(p, data, SIZE); must(!ocm_munmap(p)))));
	ASSERT_TRUE(same(p, data, SIZE));

	ASSERT_EQ(0, ocm_munmap(p));
	ASSERT_EQ(SIGSEGV, try_load(p + MiB, &value));
	ASSERT_TRUE(nothing_borrowed());
}

TEST(munmap_refuses_other_pointers)
{
	char *p = ocm_mmap(SIZE, NULL), *other = buffer(PAGE);

	must(p);
	EXPECT_EQ(EINVAL, errno_of(ocm_munmap(NULL)));
	EXPECT_EQ(EINVAL, errno_of(ocm_munmap(MAP_FAILED)));
	EXPECT_EQ(EINVAL, errno_of(ocm_munmap(p + 1)));
	EXPECT_EQ(EINVAL, errno_of(ocm_munmap(p + PAGE)));
	EXPECT_EQ(EINVAL, errno_of(ocm_munmap(other)));
	EXPECT_EQ(0, try_store(other, 1));
	EXPECT_EQ(0, try_store(p + PAGE, 1));
	EXPECT_EQ(0, ocm_munmap(p));
	EXPECT_EQ(EINVAL, errno_of(ocm_munmap(p)));
}

TEST(address_is_reused_after_a_plain_munmap)
{
	int region = create(SIZE);
	char *p = map(region);

	ASSERT_EQ(0, munmap(p, SIZE));
	ASSERT_EQ(p, map(region));
	ASSERT_EQ(0, ocm_munmap(p));
	ASSERT_EQ(EINVAL, errno_of(ocm_munmap(p)));
}

TEST(bad_requests_leak_nothing)
{
	struct { struct ocm_attr attr; uint32_t newer; } grown = { .attr.size = sizeof(grown) };
	int descriptors = count_descriptors();

	EXPECT_EQ(EINVAL, ocm_mmap_errno(0, NULL));
	EXPECT_EQ(EOVERFLOW, ocm_mmap_errno(SIZE_MAX, NULL));
	EXPECT_EQ(EFBIG, ocm_mmap_errno(OCM_MAX_LENGTH + 1, NULL));
	EXPECT_EQ(ENOMEM, ocm_mmap_errno(OCM_MAX_LENGTH, NULL));
	EXPECT_EQ(EINVAL, ocm_mmap_errno(1, &(struct ocm_attr){}));
	EXPECT_EQ(E2BIG, ocm_mmap_errno(1, &(struct ocm_attr){ .size = UINT32_MAX }));
	EXPECT_EQ(EOPNOTSUPP, ocm_mmap_errno(1, ATTR(.flags = 1U << 31)));
	EXPECT_EQ(EINVAL, ocm_mmap_errno(1, ATTR(.copies = 4)));
	EXPECT_EQ(EINVAL, ocm_mmap_errno(1, ATTR(.node = 1)));
	EXPECT_EQ(ENXIO, ocm_mmap_errno(1, ATTR(.flags = OCM_ATTR_NODE, .node = node_count())));
	EXPECT_EQ(0, ocm_mmap_errno(1, &grown.attr));
	grown.newer = 1;
	EXPECT_EQ(E2BIG, ocm_mmap_errno(1, &grown.attr));

	ASSERT_EQ(0, setrlimit(RLIMIT_AS, &(struct rlimit){ 32 * MiB, 32 * MiB }));
	EXPECT_EQ(ENOMEM, ocm_mmap_errno(64 * MiB, NULL));
	ASSERT_EQ(descriptors, count_descriptors());
	ASSERT_TRUE(nothing_borrowed());
}

TEST(attribute_names_the_node)
{
	ASSERT_TRUE(eventually(!pool_lent()));
	for (int node = 0; node < node_count(); node++) {
		ASSERT_EQ(0, node_counter(node, "lent"));
		ASSERT_LE(0, ocm_create(SIZE, ATTR(.flags = OCM_ATTR_NODE, .node = node, .copies = 1)));
		ASSERT_GE(node_counter(node, "lent"), SIZE);
	}
}

TEST(copies_come_from_the_attribute_then_the_environment)
{
	static const char *const bad[] = { "0", "4", "-1", "two", "2x", "1.5", "11", "4294967297" };

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		setenv("OCM_COPIES", bad[i], 1);
		EXPECT_EQ(EINVAL, ocm_mmap_errno(1, NULL));
		EXPECT_EQ(0, ocm_mmap_errno(1, ATTR(.copies = 1)));
	}
	setenv("OCM_COPIES", "", 1);
	EXPECT_EQ(0, ocm_mmap_errno(1, NULL));

	setenv("OCM_COPIES", " 2\r\n", 1);
	EXPECT_EQ(1, info_of(ocm_create(1, ATTR(.copies = 1))).copies);
	/* The borrower's own node is no place for a copy. */
	if (node_count() < 3) {
		EXPECT_EQ(ENOSPC, ocm_mmap_errno(1, NULL));
	} else {
		EXPECT_EQ(2, info_of(ocm_create(1, ATTR())).copies);
	}
}

TEST(environment_overrides_the_site)
{
	if (!may_disturb())
		SKIP(return, "needs a node that may be disturbed");
	ASSERT_TRUE(eventually(!pool_lent()));
	node_up(0, "--copies 3");
	EXPECT_EQ(node_count() < 4 ? ENOSPC : 0, ocm_mmap_errno(1, NULL));
	setenv("OCM_COPIES", "1", 1);
	EXPECT_EQ(0, ocm_mmap_errno(1, NULL));
	node_up(0, "%s", "");
}

static void *map_often(void *arg)
{
	for (size_t i = 0; i < scaled(40, 8); i++) {
		uintptr_t *p = ocm_mmap(PAGE, NULL);

		must(p && !*p);
		*p = (uintptr_t)arg;
		sched_yield();
		must(*p == (uintptr_t)arg && !ocm_munmap(p));
	}
	return NULL;
}

TEST(threads_map_at_once)
{
	pthread_t threads[4];

	for (uintptr_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, map_often, (void *)(i + 1)));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_join(threads[i], NULL));
	ASSERT_TRUE(nothing_borrowed());
}

static void *hog_the_lock(void *unused)
{
	while (ocm_munmap(NULL))
		;
	return unused;
}

TEST(fork_while_another_thread_is_in_the_library)
{
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, hog_the_lock, NULL));
	for (size_t i = 0; i < scaled(50, 10); i++)
		ASSERT_EQ(EINVAL, wait_child(spawn(alarm(20); _exit(errno_of(ocm_munmap(NULL))))));
}

TEST(query_describes_the_region)
{
	struct { struct ocm_info info; uint64_t newer; } grown = { .newer = 1 };
	int region = create(SIZE), null = open("/dev/null", O_RDWR);
	struct ocm_span span;

	EXPECT_EQ(FD_CLOEXEC, fcntl(region, F_GETFD));
	ASSERT_EQ(0, ocm_query(region, &grown.info, sizeof(grown)));
	EXPECT_EQ(region_query(region).out_id, grown.info.id);
	EXPECT_EQ(SIZE, grown.info.length);
	EXPECT_EQ(OCM_STATE_HEALTHY, grown.info.state);
	EXPECT_EQ(0, grown.newer);
	EXPECT_EQ(0, ocm_lost(region, 0, &span, 1));

	EXPECT_EQ(EINVAL, errno_of(ocm_query(region, &grown.info, 8)));
	EXPECT_EQ(EFAULT, errno_of(ocm_query(region, NULL, sizeof(grown.info))));
	EXPECT_EQ(EBADF, errno_of(ocm_query(-1, &grown.info, sizeof(grown.info))));
	EXPECT_EQ(ENOTTY, errno_of(ocm_put(null, 0, &span, 1, NULL)));
	EXPECT_EQ(ENOTTY, ocm_map(null) ? 0 : errno);
}

TEST(flush_evict_prefetch_and_discard)
{
	int region = create(MiB);
	char *p = map(region), *data = noise(MiB);

	memcpy(p, data, MiB);
	ASSERT_EQ(0, ocm_flush(region, 0, MiB));
	EXPECT_EQ(0, info_of(region).dirty);
	EXPECT_LE(MiB, info_of(region).written);
	EXPECT_EQ(MiB, info_of(region).resident);
	ASSERT_TRUE(eventually(!ocm_evict(region, 0, MiB) && !info_of(region).resident));
	ASSERT_EQ(0, ocm_prefetch(region, 0, MiB / 2));
	ASSERT_TRUE(eventually(info_of(region).read >= MiB / 2));
	EXPECT_EQ(MiB / 2, info_of(region).resident);

	ASSERT_EQ(0, ocm_discard(region, PAGE, 2 * PAGE));
	memset(data + PAGE, 0, 2 * PAGE);
	EXPECT_EQ(EINVAL, errno_of(ocm_discard(region, 1, PAGE)));
	EXPECT_EQ(ERANGE, errno_of(ocm_flush(region, 1, MiB)));
	EXPECT_EQ(EOVERFLOW, errno_of(ocm_evict(region, 1, UINT64_MAX)));
	ASSERT_EQ(0, close(region));
	ASSERT_TRUE(same(p, data, MiB));
}

TEST(put_get_and_copy)
{
	int a = create(SIZE), b = create(SIZE);
	char *data = noise(SIZE), *back = buffer(SIZE);
	uint64_t done;

	ASSERT_EQ(0, ocm_put(a, 3, data, SIZE - 3, &done));
	ASSERT_EQ(SIZE - 3, done);
	ASSERT_EQ(0, ocm_copy_range(b, 100, a, 13, 70001, &done));
	ASSERT_EQ(70001, done);
	ASSERT_EQ(0, ocm_get(b, 100, back, 70001, NULL));
	ASSERT_TRUE(same(back, data + 10, 70001));

	EXPECT_EQ(ERANGE, errno_of(ocm_get(a, 1, back, SIZE, &done)));
	EXPECT_EQ(0, done);
	EXPECT_EQ(EFAULT, errno_of(ocm_put(a, 0, NULL, 1, &done)));
	EXPECT_EQ(EBADF, errno_of(ocm_copy_range(a, 0, -1, 0, 1, &done)));
}

TEST(batches_pins_and_completions)
{
	static struct ocm_xfer xfers[OCM_BATCH_MAX + 1];
	char *data = noise(SIZE), *back = buffer(SIZE);
	struct ocm_completion ends[100];
	int region = create(SIZE);
	uint32_t handle;
	uint64_t done;

	for (size_t i = 0; i < 100; i++)
		xfers[i] = (struct ocm_xfer){ .op = OCM_PUT, .offset = (99 - i) * 5001,
					      .buf = data + i * 999, .length = 999, .user_data = i };
	ASSERT_EQ(0, ocm_transfer(region, xfers, 100, &done));
	ASSERT_EQ(100 * 999, done);
	ASSERT_TRUE(holds(region, 99 * 5001, data, 999));

	ASSERT_EQ(0, ocm_pin(region, back, SIZE, &handle));
	for (size_t i = 0; i < 100; i++) {
		xfers[i].op = OCM_GET;
		xfers[i].buf = back + i * 999;
		xfers[i].pin = handle;
	}
	xfers[99].pin = ~handle;
	ASSERT_EQ(100, ocm_submit(region, xfers, 100));
	ASSERT_EQ(POLLIN, poll_events(region, -1));
	ASSERT_EQ(100, ocm_reap(region, ends, 100, 100, -1));
	for (size_t i = 0; i < 100; i++) {
		EXPECT_EQ(ends[i].user_data == 99 ? ENOENT : 0, ends[i].error);
		EXPECT_EQ(ends[i].user_data == 99 ? 0 : 999, ends[i].done);
	}
	ASSERT_TRUE(same(back, data, 99 * 999));
	ASSERT_EQ(0, ocm_unpin(region, handle));
	EXPECT_EQ(ENOENT, errno_of(ocm_unpin(region, handle)));

	xfers[0].pin = 0;
	xfers[1] = (struct ocm_xfer){ .op = OCM_GET, .length = 1 };
	EXPECT_EQ(EFAULT, errno_of(ocm_transfer(region, xfers, 2, &done)));
	EXPECT_EQ(999, done);
	EXPECT_EQ(E2BIG, errno_of(ocm_transfer(region, xfers, OCM_BATCH_MAX + 1, &done)));
	EXPECT_EQ(0, done);
	EXPECT_EQ(EFAULT, errno_of(ocm_submit(region, NULL, 1)));
}

TEST(strided_blocks)
{
	const struct ocm_stride shapes[] = {
		{ 13, OCM_BATCH_MAX + 7, 20, 301 },	/* more than one batch */
		{ 5000, 9, 5000, 8191 },
		{ 100, 50, 100, 100 },			/* no gaps */
		{ 70, 1, 0, 0 },
		{ 0, 5, 1, 1 },
		{ 5, 0, 5, 5 },
	};
	char *data = noise(SIZE), *model = buffer(SIZE);
	int region = create(SIZE);
	uint64_t done;

	for (size_t s = 0; s < ARRAY_SIZE(shapes); s++) {
		const struct ocm_stride *shape = &shapes[s];
		char *back = buffer(SIZE), *wanted = buffer(SIZE);

		for (size_t i = 0; i < shape->count; i++) {
			size_t at = i * shape->buf_stride;

			memcpy(model + 7 + i * shape->region_stride, data + s + at, shape->length);
			memcpy(wanted + at, data + s + at, shape->length);
		}
		ASSERT_EQ(0, ocm_put_strided(region, 7, data + s, shape, &done));
		ASSERT_EQ(shape->length * shape->count, done);
		ASSERT_TRUE(holds(region, 0, model, SIZE));
		ASSERT_EQ(0, ocm_get_strided(region, 7, back, shape, NULL));
		ASSERT_TRUE(same(back, wanted, SIZE));
	}
}

TEST(bad_strides_change_nothing)
{
	const struct { struct ocm_stride shape; int err; } cases[] = {
		{ { 8, 2000, 8, 1000 }, ERANGE },	/* only in the second batch */
		{ { 8, 2, 8, SIZE }, ERANGE },
		{ { 8, 3, 8, 1ULL << 63 }, EOVERFLOW },
		{ { 8, 3, SIZE_MAX / 2, 8 }, EOVERFLOW },
		{ { 8, SIZE_MAX, 8, 8 }, EOVERFLOW },
		{ { 8, 2, 8, 7 }, EINVAL },
	};
	const size_t block = 16, good = 17 * PAGE / block;
	char *data = noise(SIZE);
	int region = create(SIZE);
	uint64_t done;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		done = 1;
		EXPECT_EQ(cases[i].err,
			  errno_of(ocm_put_strided(region, 0, data, &cases[i].shape, &done)));
		EXPECT_EQ(0, done);
	}
	EXPECT_EQ(EINVAL, errno_of(ocm_get_strided(region, 0, data,
						   &(struct ocm_stride){ 8, 2, 7, 8 }, NULL)));
	EXPECT_EQ(EFAULT, errno_of(ocm_get_strided(region, 0, data, NULL, NULL)));
	ASSERT_TRUE(holds(region, 0, buffer(SIZE), SIZE));

	/* What was done adds up over batches. */
	ASSERT_EQ(0, mprotect(data + good * block, PAGE, PROT_NONE));
	EXPECT_EQ(EFAULT, errno_of(ocm_get_strided(region, 0, data,
						   &(struct ocm_stride){ 8, good + 9, block, 8 },
						   &done)));
	EXPECT_EQ(good * 8, done);
}

TEST(lost_ranges_are_listed)
{
	struct ocm_span spans[2];
	int region;

	if (!may_disturb() || node_count() < 2)
		SKIP(return, "needs a second node that may be disturbed");
	region = ocm_create(MiB, ATTR(.flags = OCM_ATTR_NODE, .node = 1, .copies = 1));
	ASSERT_EQ(0, ocm_put(region, 0, noise(MiB), MiB, NULL));
	node_up(1, "%s", "");
	ASSERT_TRUE(eventually(info_of(region).lost == MiB));
	EXPECT_EQ(OCM_STATE_LOST, info_of(region).state);
	ASSERT_EQ(1, ocm_lost(region, 0, spans, 2));
	EXPECT_EQ(0, spans[0].offset);
	EXPECT_EQ(MiB, spans[0].length);
	EXPECT_EQ(EIO, errno_of(ocm_get(region, 0, spans, 1, NULL)));
}

TEST_MAIN(unsetenv("OCM_VERBOSE"); unsetenv("OCM_COPIES"); pool_default())
