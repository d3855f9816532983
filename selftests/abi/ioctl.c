// SPDX-License-Identifier: GPL-2.0-only
/* The device's interface and its errors. Also built as a 32-bit program. */
#include "../lib/commands.h"
#include "../lib/harness.h"

_Static_assert(sizeof(struct ocm_ioc_create) == 32, "ABI");
_Static_assert(sizeof(struct ocm_ioc_query) == 112, "ABI");
_Static_assert(sizeof(struct ocm_ioc_range) == 24, "ABI");
_Static_assert(sizeof(struct ocm_ioc_span) == 16, "ABI");
_Static_assert(sizeof(struct ocm_ioc_lost) == 32, "ABI");
_Static_assert(sizeof(struct ocm_ioc_pin) == 32, "ABI");
_Static_assert(sizeof(struct ocm_ioc_unpin) == 8, "ABI");
_Static_assert(sizeof(struct ocm_ioc_xfer) == 40, "ABI");
_Static_assert(sizeof(struct ocm_ioc_batch) == 32, "ABI");
_Static_assert(sizeof(struct ocm_ioc_completion) == 24, "ABI");
_Static_assert(sizeof(struct ocm_ioc_reap) == 32, "ABI");
_Static_assert(sizeof(struct ocm_ioc_snapshot) == 24, "ABI");
_Static_assert(sizeof(struct ocm_ioc_open) == 72, "ABI");
_Static_assert(sizeof(struct ocm_ioc_join) == 16, "ABI");
_Static_assert(sizeof(struct ocm_ioc_commit) == 8, "ABI");
_Static_assert(sizeof(struct ocm_ioc_unlink) == 24, "ABI");
_Static_assert(sizeof(struct ocm_ioc_name) == 720, "ABI");
_Static_assert(sizeof(struct ocm_ioc_expire) == 32, "ABI");
_Static_assert(sizeof(struct ocm_ioc_silent_node) == 280, "ABI");
_Static_assert(sizeof(struct ocm_ioc_silent) == 24, "ABI");
_Static_assert(sizeof(struct ocm_ioc_list) == 32, "ABI");
_Static_assert(sizeof(struct ocm_ioc_atomic) == 40, "ABI");
_Static_assert(sizeof(struct ocm_ioc_wait) == 40, "ABI");
_Static_assert(sizeof(struct ocm_ioc_member) == 16, "ABI");

#define RW	(PROT_READ | PROT_WRITE)

static const unsigned long range_requests[] = {
	OCM_IOC_DISCARD, OCM_IOC_PREFETCH, OCM_IOC_EVICT, OCM_IOC_FLUSH, OCM_IOC_RESERVE,
	OCM_IOC_ACQUIRE,
};

FIXTURE(device) {
	int fd;
};

FIXTURE_SETUP(device)
{
	self->fd = device_open();
}

FIXTURE_TEARDOWN_PARENT(device)
{
	EXPECT_TRUE(node_settles());
}

#define for_each_call(call)							\
	for (unsigned int nr = 0;						\
	     nr < OCM_NR_COUNT && (call_prepare(call, nr), true);		\
	     call_free(call), nr++)

#define EXPECT_CALL(error, call, args) \
	EXPECT_EQ(error, call_with(call, args)) TH_LOG("in %s", (call)->command->name)

#define EXPECT_WORKS(call) do {							\
	ASSERT_EQ(0, call_with(call, &(call)->args))				\
		TH_LOG("in %s", (call)->command->name);				\
	EXPECT_TRUE((call)->command->done(call))				\
		TH_LOG("in %s", (call)->command->name);				\
} while (0)

TEST_F(device, every_ioctl_refuses_bad_structures_and_then_works)
{
	char *edge = (char *)shared_memory(2 * PAGE) + PAGE;
	union call_args args;
	struct call call;

	ASSERT_EQ(0, mprotect(edge, PAGE, PROT_NONE));
	for_each_call(&call) {
		const uint32_t size = call.command->size;
		const uint32_t least = call.command->first_size ?: size;
		const uint32_t too_short[] = { 0, sizeof(args.size), least - 1 };
		const uint32_t too_long[] = { size + 1, sizeof(args), UINT32_MAX };

		for (size_t i = 0; i < ARRAY_SIZE(too_short); i++) {
			args = call.args;
			args.size = too_short[i];
			EXPECT_CALL(EINVAL, &call, &args);
		}
		for (size_t i = 0; i < ARRAY_SIZE(too_long); i++) {
			args = call.args;
			args.size = too_long[i];
			args.bytes[args.size < sizeof(args) ? size : sizeof(args) - 1] = 1;
			EXPECT_CALL(E2BIG, &call, &args);
		}
		for (uint32_t flag = 1; flag; flag <<= 1) {
			if (flag & call.command->known_flags)
				continue;
			args = call.args;
			args.flags |= flag;
			EXPECT_CALL(EOPNOTSUPP, &call, &args);
		}

		EXPECT_CALL(EFAULT, &call, NULL);
		EXPECT_CALL(EFAULT, &call, edge);
		EXPECT_CALL(EFAULT, &call, (void *)-PAGE);
		EXPECT_CALL(EFAULT, &call, memcpy(edge - size + 4, &call.args, size - 4));

		EXPECT_WORKS(&call);
	}
}

TEST_F(device, every_ioctl_takes_a_longer_structure)
{
	struct call call;

	for_each_call(&call) {
		const size_t size = call.command->size + 16;
		unsigned char *past = &call.args.bytes[size];

		call.args.size = size;
		*past = 0xa5;
		EXPECT_WORKS(&call);
		EXPECT_EQ(size, call.args.size);
		EXPECT_TRUE(pattern_ok(call.args.bytes, call.command->size, 16, 0));
		EXPECT_EQ(0xa5, *past);
	}
}

TEST_F(device, every_ioctl_writes_only_if_it_has_output)
{
	union call_args *args = shared_memory(PAGE);
	struct call call;

	for_each_call(&call) {
		ASSERT_EQ(0, mprotect(args, PAGE, RW));
		*args = call.args;
		ASSERT_EQ(0, mprotect(args, PAGE, PROT_READ));
		EXPECT_CALL(call.command->has_output ? EFAULT : 0, &call, args);
	}
}

/* Copying the structure faults on the very region that the ioctl works on. */
TEST_F(device, every_ioctl_takes_a_structure_inside_the_region)
{
	struct call call;

	for_each_call(&call) {
		char *args;

		if (call.command->region == CALL_NO_REGION)
			continue;
		args = call.region.p + call.region.length - sizeof(call.args);
		memcpy(args, &call.args, sizeof(call.args));
		region_evict(&call.region);
		EXPECT_CALL(0, &call, args);
	}
}

TEST_F(device, nothing_works_before_create)
{
	struct call call;

	EXPECT_EQ(ENODATA, mmap_errno(self->fd, PAGE, RW, MAP_SHARED, 0));
	EXPECT_EQ(ENODATA, mmap_errno(self->fd, PAGE, PROT_READ, MAP_PRIVATE, 0));
	for_each_call(&call) {
		if (call.command->region == CALL_NO_REGION)
			continue;
		EXPECT_EQ(ENODATA, errno_of(ioctl(self->fd, call.command->request, &call.args)))
			TH_LOG("in %s", call.command->name);
	}
}

/* So the module has no ioctl that the tests above miss. */
TEST_F(device, unknown_ioctls)
{
	struct ocm_ioc_query args = { .size = sizeof(args) };

	ASSERT_EQ(0, region_create(self->fd, PAGE, 0, -1));
	for (unsigned int nr = OCM_NR_COUNT; nr <= _IOC_NRMASK; nr++)
		EXPECT_EQ(ENOTTY, errno_of(ioctl(self->fd, _IO(OCM_IOC_TYPE, nr), &args)));
	EXPECT_EQ(ENOTTY, errno_of(ioctl(self->fd, _IO(OCM_IOC_TYPE + 1, OCM_NR_QUERY), &args)));
	EXPECT_EQ(ENOTTY, errno_of(ioctl(self->fd, _IOWR(OCM_IOC_TYPE, OCM_NR_QUERY, args), &args)));
}

TEST_F(device, create_refuses_bad_values)
{
	const int nodes = status_number(OCM_A_NODES);
	struct ocm_ioc_create unflagged = { .size = sizeof(unflagged), .length = PAGE, .node = 1 };

	EXPECT_EQ(EINVAL, region_create(self->fd, 0, 0, -1));
	EXPECT_EQ(EFBIG, region_create(self->fd, OCM_MAX_LENGTH + 1, 0, -1));
	EXPECT_EQ(EOVERFLOW, region_create(self->fd, 1ULL << 63, 0, -1));
	EXPECT_EQ(EOVERFLOW, region_create(self->fd, UINT64_MAX, 0, -1));
	EXPECT_EQ(EINVAL, region_create(self->fd, PAGE, OCM_MAX_COPIES + 1, -1));
	EXPECT_EQ(EINVAL, region_create(self->fd, PAGE, UINT32_MAX, -1));
	EXPECT_EQ(ENXIO, region_create(self->fd, PAGE, 0, nodes));
	EXPECT_EQ(ENXIO, region_create(self->fd, PAGE, 0, INT32_MAX));
	EXPECT_EQ(EINVAL, errno_of(ioctl(self->fd, OCM_IOC_CREATE, &unflagged)));
	unflagged.flags = OCM_CREATE_NODE;
	unflagged.node = UINT32_MAX;
	EXPECT_EQ(ENXIO, errno_of(ioctl(self->fd, OCM_IOC_CREATE, &unflagged)));
	if (nodes < OCM_MAX_COPIES) {
		EXPECT_EQ(ENOSPC, region_create(self->fd, PAGE, OCM_MAX_COPIES, -1));
	}

	EXPECT_EQ(0, region_create(self->fd, PAGE, 0, -1));
	EXPECT_EQ(EEXIST, region_create(self->fd, 2 * PAGE, 0, -1));
	EXPECT_EQ(PAGE, region_query(self->fd).out_length);
}

TEST_F(device, open_refuses_bad_values)
{
	const struct ocm_ioc_open good = named_args("ioctl-open", NAMED_NEW, PAGE);
	struct ocm_ioc_open args;

#define EXPECT_OPEN(error, change) do {				\
	args = good;						\
	args.change;						\
	EXPECT_EQ(error, named_try(self->fd, &args));		\
} while (0)

	EXPECT_OPEN(EINVAL, name_length = 0);
	EXPECT_OPEN(EINVAL, name_length++);
	EXPECT_OPEN(ENAMETOOLONG, name_length = OCM_MAX_REGION_NAME + 1);
	EXPECT_OPEN(ENAMETOOLONG, name_length = UINT32_MAX);
	EXPECT_OPEN(EFAULT, name = 0);
	EXPECT_OPEN(EINVAL, mode = 01600);
	EXPECT_OPEN(EINVAL, copies = OCM_MAX_COPIES + 1);
	EXPECT_OPEN(EINVAL, node = 1);
	EXPECT_OPEN(EINVAL, flags = OCM_OPEN_EXCL);
	EXPECT_OPEN(EINVAL, flags = OCM_OPEN_PERSISTENT);
	EXPECT_OPEN(EINVAL, flags = OCM_OPEN_CREATE | OCM_OPEN_WRITE | OCM_OPEN_DRAFT);
	EXPECT_OPEN(EINVAL, flags = OCM_OPEN_CREATE | OCM_OPEN_EXCL | OCM_OPEN_DRAFT);
	EXPECT_OPEN(EFBIG, length = OCM_MAX_LENGTH + 1);
	EXPECT_OPEN(EOVERFLOW, length = UINT64_MAX);
	EXPECT_OPEN(ENOMEM, length = OCM_MAX_LENGTH);
	EXPECT_OPEN(ENOENT, flags = 0);

	args = good;
	EXPECT_EQ(EBADF, named_try(open(OCM_DEVICE_PATH, O_RDONLY), &args));
	EXPECT_EQ(0, named_try(self->fd, &args));
	EXPECT_EQ(EISCONN, named_try(self->fd, &args));
	EXPECT_EQ(EEXIST, region_create(self->fd, PAGE, 0, -1));
}

TEST_F(device, words_must_be_aligned_and_inside_a_named_region)
{
	const struct region r = named_open("ioctl-words", NAMED_NEW, 20);
	const int plain = region_new(PAGE).fd;
	const struct {
		uint64_t offset;
		int fd;
		int error;
	} cases[] = {
		{ 8, r.fd, 0 },
		{ 4, r.fd, EINVAL },
		{ 16, r.fd, ERANGE },
		{ 1ULL << 32, r.fd, ERANGE },
		{ -8ULL, r.fd, EOVERFLOW },
		{ 0, plain, EINVAL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for (uint32_t op = OCM_ATOMIC_LOAD; op <= OCM_ATOMIC_CAS; op++)
			EXPECT_EQ(cases[i].error, word_try(cases[i].fd, op, cases[i].offset, 0, 0, NULL));
		EXPECT_EQ(cases[i].error, word_wait(cases[i].fd, cases[i].offset, 1, 0, NULL));
	}
	EXPECT_EQ(EOPNOTSUPP, word_try(r.fd, 0, 0, 0, 0, NULL));
	EXPECT_EQ(EINVAL, word_try(r.fd, OCM_ATOMIC_LOAD, 0, 1, 0, NULL));
	EXPECT_EQ(EINVAL, word_try(r.fd, OCM_ATOMIC_ADD, 0, 1, 1, NULL));
	EXPECT_EQ(EINVAL, word_wait(r.fd, 0, 1, -2, NULL));
	EXPECT_EQ(0, word_load(r.fd, 0));
}

TEST_F(device, named_and_unnamed_regions_do_not_mix)
{
	const int named = named_open("ioctl-mix", NAMED_NEW, PAGE).fd, plain = region_new(PAGE).fd;
	struct ocm_ioc_snapshot snapshot = { .size = sizeof(snapshot), .source = named };
	struct ocm_ioc_member member = { .size = sizeof(member), .member = 1 };
	struct ocm_ioc_join join = { .size = sizeof(join), .source = plain };

	EXPECT_EQ(EINVAL, errno_of(ioctl(self->fd, OCM_IOC_SNAPSHOT, &snapshot)));
	EXPECT_EQ(EINVAL, errno_of(ioctl(self->fd, OCM_IOC_JOIN, &join)));
	join.source = STDIN_FILENO;
	EXPECT_EQ(EBADF, errno_of(ioctl(self->fd, OCM_IOC_JOIN, &join)));
	EXPECT_EQ(EINVAL, errno_of(ioctl(plain, OCM_IOC_MEMBER, &member)));
	EXPECT_EQ(EINVAL, named_commit(plain));
	EXPECT_EQ(EINVAL, named_commit(named));
	EXPECT_EQ(EINVAL, region_range(named, OCM_IOC_UNRESERVE, 0, PAGE));
	EXPECT_EQ(0, region_range(named, OCM_IOC_RESERVE, 0, PAGE));
}

TEST_F(device, create_needs_a_file_open_both_ways)
{
	EXPECT_EQ(EBADF, region_create(open(OCM_DEVICE_PATH, O_RDONLY), PAGE, 0, -1));
	EXPECT_EQ(EBADF, region_create(open(OCM_DEVICE_PATH, O_WRONLY), PAGE, 0, -1));
}

TEST_F(device, create_refuses_more_than_the_donors_have)
{
	uint64_t offered = 0;

	EXPECT_EQ(ENOMEM, region_create(self->fd, OCM_MAX_LENGTH, 1, -1));
	if (may_disturb()) {
		for (int node = node_count() > 1; node < node_count(); node++)
			offered += node_counter(node, "lend");
		EXPECT_EQ(ENOMEM, region_create(self->fd, offered + PAGE, 1, -1));
	}
	EXPECT_TRUE(pool_settles());
	EXPECT_EQ(0, region_create(self->fd, PAGE, 1, -1));
}

TEST_F(device, one_of_racing_creates_wins)
{
	int won = 0, lost = 0;
	pid_t racers[4];

	for (size_t i = 0; i < ARRAY_SIZE(racers); i++)
		racers[i] = spawn(_exit(region_create(self->fd, MiB, 0, -1)));
	for (size_t i = 0; i < ARRAY_SIZE(racers); i++) {
		int err = wait_child(racers[i]);

		won += !err;
		lost += err == EEXIST;
	}
	EXPECT_EQ(1, won);
	EXPECT_EQ(3, lost);
}

TEST_F(device, query_describes_a_new_region)
{
	struct ocm_ioc_query info;

	ASSERT_EQ(0, region_create(self->fd, PAGE + 1, 1, -1));
	memset(&info, 0xff, sizeof(info));
	info.size = sizeof(info);
	info.flags = 0;
	ASSERT_EQ(0, ioctl(self->fd, OCM_IOC_QUERY, &info));
	EXPECT_EQ(PAGE + 1, info.out_length);
	EXPECT_EQ(1, info.out_copies);
	EXPECT_EQ(OCM_HEALTHY, info.out_health);
	EXPECT_EQ(0, info.out_resident | info.out_dirty | info.out_degraded | info.out_lost);
	EXPECT_EQ(0, info.out_faults | info.out_read | info.out_prefetched | info.out_written);
	EXPECT_EQ(0, info.out_stall_ns);
	EXPECT_NE(info.out_id, region_query(region_new(PAGE).fd).out_id);
}

TEST_F(device, bad_ranges_change_nothing)
{
	const struct region r = region_new_remote(4 * PAGE, 1);
	const uint64_t page = PAGE, end = r.length;
	const struct {
		uint64_t offset, length;
		int error;
	} cases[] = {
		{ 0, 0, 0 },
		{ end, 0, 0 },
		{ 0, end + page, ERANGE },
		{ end, page, ERANGE },
		{ 1ULL << 32, page, ERANGE },
		{ 0, (1ULL << 32) + page, ERANGE },
		{ 1ULL << 63, page, EOVERFLOW },
		{ 0, 1ULL << 63, EOVERFLOW },
		{ 1ULL << 62, 1ULL << 62, EOVERFLOW },
		{ page, -page, EOVERFLOW },
		{ -page, 2 * page, EOVERFLOW },
	};

	for (size_t i = 0; i < ARRAY_SIZE(range_requests); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(cases); j++) {
			EXPECT_EQ(cases[j].error, region_range(r.fd, range_requests[i],
							       cases[j].offset, cases[j].length))
				TH_LOG("request %zu, case %zu", i, j);
		}
	}
	EXPECT_EQ(EINVAL, region_range(r.fd, OCM_IOC_DISCARD, 1, page));
	EXPECT_EQ(EINVAL, region_range(r.fd, OCM_IOC_DISCARD, 0, page + 1));
	EXPECT_EQ(0, region_query(r.fd).out_read);
	EXPECT_TRUE(pattern_ok(r.p, 0, end, 1));
}

TEST_F(device, mmap_stays_inside_the_region)
{
	ASSERT_EQ(0, region_create(self->fd, PAGE + 1, 0, -1));
	EXPECT_EQ(0, mmap_errno(self->fd, 2 * PAGE, RW, MAP_SHARED, 0));
	EXPECT_EQ(0, mmap_errno(self->fd, PAGE, RW, MAP_SHARED, PAGE));
	EXPECT_EQ(EINVAL, mmap_errno(self->fd, 0, RW, MAP_SHARED, 0));
	EXPECT_EQ(EINVAL, mmap_errno(self->fd, PAGE, RW, MAP_SHARED, 1));
	EXPECT_EQ(ERANGE, mmap_errno(self->fd, 2 * PAGE + 1, RW, MAP_SHARED, 0));
	EXPECT_EQ(ERANGE, mmap_errno(self->fd, PAGE, RW, MAP_SHARED, 2 * PAGE));
	EXPECT_EQ(ERANGE, mmap_errno(self->fd, PAGE, RW, MAP_PRIVATE, 1LL << 32));
	if (sizeof(long) == 8) {
		EXPECT_EQ(EOVERFLOW, mmap_errno(self->fd, 2 * PAGE, RW, MAP_SHARED, -(off_t)PAGE));
	}
}

TEST(donors_got_everything_back)
{
	EXPECT_TRUE(pool_settles());
}

TEST_MAIN(pool_up("--lend 16M"))
