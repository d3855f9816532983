// SPDX-License-Identifier: GPL-2.0-only
/*
 * OCM_LOCAL_GPU over the mock device. The fixture "gpu" runs on the driver that OCM_TEST_CUDA
 * names, or else on the stand-in. The fixture "stand_in" looks inside that.
 */
#include <pthread.h>

#include "../lib/original.h"
#include "device_mock.h"

#define GiB	(1024 * MiB)
#define SMALL	(200 * KiB + 1)
#define LONG	(2 * GPU_CHUNK + 70001)		/* three chunks */

static void *current_context(void)
{
	void *context;

	CUDA(cuCtxGetCurrent, &context);
	return context;
}

static struct pair small(enum ocm_kind kind)
{
	return pair_sized(kind, SMALL, 2 * SMALL);
}

/* A device other than the first, if there are several. */
static int last_device(void)
{
	int count, device;

	CUDA(cuInit, 0);
	CUDA(cuDeviceGetCount, &count);
	CUDA(cuDeviceGet, &device, count - 1);
	return device;
}

static struct pair on_last_device(size_t size)
{
	int device = last_device();
	struct pair p;
	void *context;

	CUDA(cuDevicePrimaryCtxRetain, &context, device);
	CUDA(cuCtxPushCurrent_v2, context);
	p = pair_sized(OCM_LOCAL_GPU, size, 0);
	CUDA(cuCtxPopCurrent_v2, &context);
	CUDA(cuDevicePrimaryCtxRelease_v2, device);
	return p;
}

/* Stands for a kernel that the program has launched, and not waited for. */
static void launch(const struct pair *gpu, int value)
{
	CUDA_AT(gpu->local, cuMemsetD8Async, gpu->local, value, gpu->local_bytes, NULL);
	memset(gpu->local_model, value, gpu->local_bytes);
}

FIXTURE(gpu) {};

FIXTURE_SETUP(gpu)
{
	const char *driver = getenv("OCM_TEST_CUDA");

	if (driver)
		load_driver(driver);
	else
		load_stand_in();
}

FIXTURE_TEARDOWN(gpu)
{
	EXPECT_EQ(NULL, current_context());
}

TEST_F(gpu, allocation)
{
	ocm_alloc_t alloc = ocm_alloc(&(struct ocm_alloc_params){ SMALL, 5000, OCM_LOCAL_GPU });
	char *seen = noise(SMALL);
	void *memory, *primary;
	size_t len;
	int first;

	ASSERT_NE(NULL, alloc);
	EXPECT_EQ(OCM_LOCAL_GPU, ocm_alloc_kind(alloc));
	EXPECT_FALSE(ocm_is_remote(alloc));
	EXPECT_EQ(EINVAL, errno_of(ocm_remote_sz(alloc, &len)));
	EXPECT_EQ(EINVAL, errno_of(ocm_copy_onesided(alloc, PARAMS(.bytes = 1))));
	ASSERT_EQ(0, ocm_localbuf(alloc, &memory, &len));
	EXPECT_EQ(SMALL, len);
	gpu_read(seen, memory, SMALL);
	EXPECT_TRUE(same(seen, buffer(SMALL), SMALL));

	CUDA(cuDeviceGet, &first, 0);
	CUDA(cuDevicePrimaryCtxRetain, &primary, first);
	EXPECT_EQ(primary, context_of(memory));

	EXPECT_EQ(0, alloc_errno(0, 0, OCM_LOCAL_GPU));
	EXPECT_EQ(ENOMEM, alloc_errno(4096 * GiB, 0, OCM_LOCAL_GPU));
	EXPECT_EQ(ENOTSUP, alloc_errno(1, 1, OCM_REMOTE_GPU));
}

TEST_F(gpu, uses_the_primary_context_and_keeps_the_current_one)
{
	int device = last_device();
	struct pair gpu, remote = small(OCM_REMOTE_RDMA);
	void *own, *primary;

	CUDA(cuCtxCreate_v2, &own, 0, device);
	gpu = small(OCM_LOCAL_GPU);
	CUDA(cuDevicePrimaryCtxRetain, &primary, device);
	EXPECT_EQ(primary, context_of(gpu.local));
	EXPECT_EQ(0, gpu_copy(&remote, &gpu, PARAMS(.bytes = SMALL, .op_flag = 1)));
	EXPECT_TRUE(pair_ok(&remote));
	EXPECT_EQ(0, ocm_free(gpu.alloc));
	EXPECT_EQ(0, ocm_free(remote.alloc));
	EXPECT_EQ(own, current_context());
	CUDA(cuCtxPopCurrent_v2, &own);
}

TEST_F(gpu, small_copies_between_all_kinds)
{
	struct pair gpu = small(OCM_LOCAL_GPU);
	struct pair others[] = { small(OCM_LOCAL_HOST), small(OCM_LOCAL_GPU), on_last_device(SMALL),
				 small(OCM_REMOTE_RDMA), small(OCM_REMOTE_RMA) };
	static const size_t lengths[] = { 0, 1, 4097, 70001 };

	for (size_t i = 0; i < ARRAY_SIZE(others) * ARRAY_SIZE(lengths) * 2; i++) {
		struct pair *other = &others[i % ARRAY_SIZE(others)];
		size_t bytes = lengths[i / ARRAY_SIZE(others) / 2];
		int flag = i % 2;

		ASSERT_EQ(0, gpu_copy(other, &gpu, PARAMS(1001 + i, 20003, 17, 30007, bytes, flag)));
		ASSERT_EQ(0, gpu_copy(&gpu, other, PARAMS(5, 909, 6007, 333 * i, bytes, flag)));
		ASSERT_TRUE(pair_ok(&gpu) && pair_ok(other));
	}
}

TEST_F(gpu, within_one_buffer)
{
	struct pair gpu = small(OCM_LOCAL_GPU);

	EXPECT_EQ(0, gpu_copy(&gpu, &gpu, PARAMS(1, 1001, 0, 0, 1000, 1)));
	EXPECT_EQ(0, gpu_copy(&gpu, &gpu, PARAMS(9000, 8000, 0, 0, 1000, 1)));
	EXPECT_EQ(EINVAL, gpu_copy(&gpu, &gpu, PARAMS(1, 1000, 0, 0, 1000, 1)));
	EXPECT_EQ(EINVAL, gpu_copy(&gpu, &gpu, PARAMS(1000, 1, 0, 0, 1000, 1)));
	EXPECT_TRUE(pair_ok(&gpu));
}

TEST_F(gpu, legs_at_any_distance_in_the_staging_buffer)
{
	const size_t bytes = GPU_CHUNK + 70001, size = bytes + 8192;
	static const size_t distances[] = { 0, 1, GPU_CHUNK + 1, GPU_CHUNK + 70000, GPU_CHUNK + 70001 };
	struct pair gpu = pair_sized(OCM_LOCAL_GPU, size, 0);
	struct pair remote = pair_sized(OCM_REMOTE_RDMA, 2 * size, size);

	for (size_t i = 1; i < 2 * ARRAY_SIZE(distances); i++) {
		size_t fill = 3 + (i % 2 ? distances[i / 2] : 0), drain = 6 + distances[i / 2] - fill;

		/* The other offsets vary, so that no copy finds its bytes already in place. */
		ASSERT_EQ(0, gpu_copy(&remote, &gpu, PARAMS(11 * i, fill, drain, 701 * i, bytes, 1)));
		ASSERT_TRUE(pair_ok(&remote));
		ASSERT_EQ(0, gpu_copy(&gpu, &remote, PARAMS(fill, 97 * i, drain, 303 * i, bytes, 1)));
		ASSERT_TRUE(pair_ok(&gpu) && pair_ok(&remote));
	}
}

TEST_F(gpu, copy_in_and_out)
{
	struct pair gpu = small(OCM_LOCAL_GPU);
	char *out = buffer(SMALL + 1);

	gpu.local_model = noise(SMALL);
	ASSERT_EQ(0, ocm_copy_in(gpu.alloc, gpu.local_model));
	ASSERT_TRUE(pair_ok(&gpu));
	ASSERT_EQ(0, ocm_copy_out(out, gpu.alloc));
	ASSERT_TRUE(same(out, gpu.local_model, SMALL));
	ASSERT_EQ(0, out[SMALL]);
	ASSERT_EQ(EFAULT, errno_of(ocm_copy_in(gpu.alloc, NULL)));
}

TEST_F(gpu, copies_follow_earlier_work)
{
	struct pair gpu = small(OCM_LOCAL_GPU), remote = small(OCM_REMOTE_RDMA);
	struct pair host = small(OCM_LOCAL_HOST), peer = on_last_device(SMALL);
	struct pair *others[] = { &host, &peer, &remote };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		launch(&gpu, 1 + i);
		ASSERT_EQ(0, gpu_copy(others[i], &gpu, PARAMS(.bytes = 5000, .op_flag = 1)));
		launch(&gpu, 11 + i);
		ASSERT_EQ(0, gpu_copy(&gpu, others[i], PARAMS(.bytes = 9000, .op_flag = 1)));
		ASSERT_TRUE(pair_ok(others[i]) && pair_ok(&gpu));
	}

	/* The program's own copy into the part of the staging buffer that goes out. */
	CUDA_AT(gpu.local, cuMemcpyDtoHAsync_v2, remote.local + 50000, gpu.local, (size_t)100, NULL);
	memcpy(remote.local_model + 50000, gpu.local_model, 100);
	ASSERT_EQ(0, gpu_copy(&remote, &gpu, PARAMS(0, 0, 50000, 70000, 100, 1)));
	ASSERT_TRUE(pair_ok(&remote));
}

TEST_F(gpu, out_of_bounds_changes_nothing)
{
	struct pair gpu = small(OCM_LOCAL_GPU), gpu2 = pair_sized(OCM_LOCAL_GPU, SMALL + 10, 0);
	struct pair host = pair_sized(OCM_LOCAL_HOST, SMALL + 20, 0);
	struct pair remote = pair_sized(OCM_REMOTE_RDMA, SMALL + 30, SMALL + 40);
	struct ocm_params p = { 1001, 20003, 17, 30007, 70001, 1 };
	const struct { struct pair *to, *from; uint64_t *field; uint64_t size; } cases[] = {
		{ &gpu, &host, &p.src_offset, SMALL + 20 },
		{ &gpu, &host, &p.dest_offset, SMALL },
		{ &host, &gpu, &p.src_offset, SMALL },
		{ &host, &gpu, &p.dest_offset, SMALL + 20 },
		{ &gpu2, &gpu, &p.src_offset, SMALL },
		{ &gpu2, &gpu, &p.dest_offset, SMALL + 10 },
		{ &remote, &gpu, &p.src_offset, SMALL },
		{ &remote, &gpu, &p.dest_offset, SMALL + 30 },
		{ &remote, &gpu, &p.src_offset_2, SMALL + 30 },
		{ &remote, &gpu, &p.dest_offset_2, SMALL + 40 },
		{ &gpu, &remote, &p.src_offset, SMALL + 30 },
		{ &gpu, &remote, &p.dest_offset, SMALL + 40 },
		{ &gpu, &remote, &p.src_offset_2, SMALL + 30 },
		{ &gpu, &remote, &p.dest_offset_2, SMALL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t good = *cases[i].field;

		*cases[i].field = cases[i].size - p.bytes + 1;
		EXPECT_EQ(ERANGE, gpu_copy(cases[i].to, cases[i].from, &p));
		*cases[i].field = -p.bytes;
		EXPECT_EQ(EOVERFLOW, gpu_copy(cases[i].to, cases[i].from, &p));
		ASSERT_TRUE(pair_ok(cases[i].to) && pair_ok(cases[i].from));
		*cases[i].field = cases[i].size - p.bytes;
		EXPECT_EQ(0, gpu_copy(cases[i].to, cases[i].from, &p));
		*cases[i].field = good;
	}
}

/* Only the offsets are that large, unless OCM_TEST_SOAK allows 12 GiB of memory. */
TEST_F(gpu, past_4_gib)
{
	const size_t at = 4 * GiB + 4099, size = at + 2 * SMALL, more = soaking() ? at : 0;
	const size_t bytes = more + SMALL;
	ocm_alloc_t gpu = ocm_alloc(&(struct ocm_alloc_params){ size, 0, OCM_LOCAL_GPU });
	ocm_alloc_t remote = ocm_alloc(&(struct ocm_alloc_params){ bytes, size, OCM_REMOTE_RDMA });
	char *data = noise(SMALL), *seen = buffer(SMALL), *memory, *staging;
	size_t len, start = at - more;

	ASSERT_TRUE(gpu && remote);
	ASSERT_EQ(0, ocm_localbuf(remote, (void **)&staging, &len));
	ASSERT_EQ(0, ocm_localbuf(gpu, (void **)&memory, &len));
	ASSERT_EQ(size, len);
	gpu_write(memory + at, data, SMALL);

	ASSERT_EQ(0, ocm_copy(remote, gpu, PARAMS(start, 0, 0, start + 7, bytes, 1)));
	memset(staging + more, 0, SMALL);
	ASSERT_EQ(0, ocm_copy_onesided(remote, PARAMS(more, at + 7, 0, 0, SMALL, 0)));
	ASSERT_TRUE(same(staging + more, data, SMALL));

	memset(staging + more, 0, SMALL);
	ASSERT_EQ(0, ocm_copy(gpu, remote, PARAMS(0, start + 7, 0, start + SMALL, bytes, 1)));
	gpu_read(seen, memory + at + SMALL, SMALL);
	ASSERT_TRUE(same(seen, data, SMALL));
}

TEST_F(gpu, staging_buffer_that_the_program_has_pinned)
{
	struct pair gpu = small(OCM_LOCAL_GPU), remote = small(OCM_REMOTE_RDMA);

	CUDA_AT(gpu.local, cuMemHostRegister_v2, remote.local, SMALL, 0);
	ASSERT_EQ(0, gpu_copy(&remote, &gpu, PARAMS(.bytes = SMALL, .op_flag = 1)));
	ASSERT_TRUE(pair_ok(&remote));
	CUDA_AT(gpu.local, cuMemHostUnregister, remote.local);
	ASSERT_EQ(0, ocm_free(remote.alloc));
}

#define THREADS	4
#define SLICE	(SMALL / THREADS)

static struct pair shared_gpu, shared_remote;

static void *copy_slice(void *index)
{
	size_t at = (uintptr_t)index * SLICE;

	for (size_t i = 1; i <= 20; i++) {
		must(!gpu_copy(&shared_remote, &shared_gpu, PARAMS(at + i, at, at, at, SLICE - i, 1)));
		must(!gpu_copy(&shared_gpu, &shared_remote, PARAMS(at, at + i, at, at, SLICE - i, 1)));
		must(!alloc_errno(i, 0, OCM_LOCAL_GPU) && !current_context());
	}
	return NULL;
}

TEST_F(gpu, threads_without_a_context)
{
	pthread_t threads[THREADS];

	shared_gpu = on_last_device(SMALL);
	shared_remote = small(OCM_REMOTE_RDMA);
	for (size_t i = 0; i < THREADS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, copy_slice, (void *)i));
	for (size_t i = 0; i < THREADS; i++)
		ASSERT_EQ(0, pthread_join(threads[i], NULL));
	ASSERT_TRUE(pair_ok(&shared_gpu) && pair_ok(&shared_remote));
}

TEST_F(gpu, child_is_refused_and_leaves_the_parent_alone)
{
	struct pair gpu = small(OCM_LOCAL_GPU), remote = small(OCM_REMOTE_RDMA);

	ASSERT_EQ(0, gpu_copy(&remote, &gpu, PARAMS(.bytes = 5000, .op_flag = 1)));
	ASSERT_EQ(0, wait_child(spawn(must(alloc_errno(1, 0, OCM_LOCAL_GPU) == ENODEV);
				      must(copy(&gpu, &remote, PARAMS(.bytes = 1)) == ENODEV);
				      must(errno_of(ocm_copy_out(gpu.seen, gpu.alloc)) == ENODEV);
				      must(pair_ok(&remote));
				      must(!ocm_free(gpu.alloc) && !ocm_free(remote.alloc)))));
	memset(remote.local, 1, SMALL);
	memset(remote.local_model, 1, SMALL);
	ASSERT_EQ(0, gpu_copy(&remote, &gpu, PARAMS(.bytes = 9000, .op_flag = 1)));
	ASSERT_TRUE(pair_ok(&gpu) && pair_ok(&remote));
}

static void finish_without_freeing(void)
{
	struct pair gpu = small(OCM_LOCAL_GPU), remote = small(OCM_REMOTE_RDMA);
	struct pair host = small(OCM_LOCAL_HOST);

	must(!ocm_init() && !gpu_copy(&gpu, &remote, PARAMS(.bytes = 5000, .op_flag = 1)));
	must(!ocm_tini() && copy(&gpu, &remote, PARAMS(.bytes = 1)) == EBADF);
	must(!gpu_copy(&host, &gpu, PARAMS(.bytes = SMALL, .op_flag = 1)) && pair_ok(&host));
	exit(0);
}

TEST_F(gpu, memory_outlives_tini_and_exit_needs_no_free)
{
	EXPECT_EQ(0, wait_child(spawn(finish_without_freeing())));
	/* For the teardown. */
	CUDA(cuInit, 0);
}

FIXTURE(stand_in) {};

FIXTURE_SETUP(stand_in)
{
	load_stand_in();
}

FIXTURE_TEARDOWN(stand_in)
{
	EXPECT_EQ(0, cuda_mock->held);
	EXPECT_EQ(0, cuda_mock->queued);
}

static void free_both(const struct pair *a, const struct pair *b)
{
	must(!ocm_free(a->alloc) && !ocm_free(b->alloc));
}

/* For each transfer in turn: 'b' if both legs were under way, or 'n' if only the network's. */
static char events[16];
static size_t failing_transfer;

static int note_transfer(const struct ocm_ioc_xfer *xfer)
{
	size_t count = strlen(events);

	must(xfer->length <= GPU_CHUNK && count < sizeof(events) - 1);
	events[count] = cuda_mock->queued ? 'b' : 'n';
	return count + 1 == failing_transfer ? ENOSPC : 0;
}

static int watched_copy(const struct pair *to, const struct pair *from, struct ocm_params *p)
{
	int err;

	memset(events, 0, sizeof(events));
	mock_on_transfer = note_transfer;
	err = gpu_copy(to, from, p);
	mock_on_transfer = NULL;
	must(!cuda_mock->queued);
	return err;
}

TEST_F(stand_in, legs_overlap)
{
	struct pair gpu = pair_sized(OCM_LOCAL_GPU, LONG, 0), peer = on_last_device(LONG);
	struct pair remote = pair_sized(OCM_REMOTE_RDMA, LONG + 1, LONG);

	EXPECT_EQ(SIGSEGV, try_load(gpu.local, NULL));
	EXPECT_EQ(0, cuda_mock->pinned);
	EXPECT_EQ(0, watched_copy(&remote, &gpu, PARAMS(0, 0, 0, 0, LONG, 1)));
	EXPECT_STREQ("bbn", events);
	EXPECT_EQ(LONG + 1, cuda_mock->pinned);

	/* The pin outlives the allocation that caused it, and serves another device. */
	ASSERT_EQ(0, ocm_free(gpu.alloc));
	EXPECT_EQ(0, watched_copy(&peer, &remote, PARAMS(0, 0, 0, 0, LONG, 1)));
	EXPECT_STREQ("nbb", events);
	EXPECT_EQ(0, watched_copy(&peer, &remote, PARAMS(0, 0, 1, 0, LONG, 1)));
	EXPECT_STREQ("nbb", events);
	EXPECT_EQ(0, watched_copy(&peer, &remote, PARAMS(1, 0, 0, 0, LONG, 1)));
	EXPECT_STREQ("bbb", events);
	EXPECT_TRUE(pair_ok(&peer) && pair_ok(&remote));

	/* A failure stops the copy, keeps its errno, and leaves the GPU idle. */
	failing_transfer = 2;
	EXPECT_EQ(ENOSPC, watched_copy(&peer, &remote, PARAMS(0, 0, 0, 0, LONG, 1)));
	EXPECT_STREQ("nb", events);
	EXPECT_EQ(ENOSPC, watched_copy(&remote, &peer, PARAMS(0, 0, 0, 0, LONG, 1)));
	EXPECT_STREQ("bb", events);
	free_both(&peer, &remote);
}

static void fail_call(unsigned int nth, unsigned int failure)
{
	cuda_mock->fail_nth = nth;
	cuda_mock->failure = failure;
}

/* Whether that call was reached. */
static bool call_failed(void)
{
	bool failed = !cuda_mock->fail_nth;

	cuda_mock->fail_nth = 0;
	return failed;
}

TEST_F(stand_in, each_call_of_an_allocation_fails_in_turn)
{
	for (unsigned int nth = 1;; nth++) {
		ocm_alloc_t alloc;

		fail_call(nth, CUDA_ERROR_OUT_OF_MEMORY);
		alloc = ocm_alloc(&(struct ocm_alloc_params){ SMALL, 0, OCM_LOCAL_GPU });
		if (!call_failed()) {
			ASSERT_GT(nth, 5);
			ASSERT_EQ(0, ocm_free(alloc));
			break;
		}
		ASSERT_EQ(nth == 1 ? ENODEV : ENOMEM, alloc ? 0 : errno);
		ASSERT_EQ(0, cuda_mock->held);
	}
}

/* Either the copy fails with EIO, or it is correct though the pin failed. Counts the former. */
static unsigned int fail_each_call(enum ocm_kind kind, bool to_gpu)
{
	for (unsigned int nth = 1, refused = 0;; nth++) {
		struct pair gpu = on_last_device(5000), other = pair_sized(kind, 5000, 5000);
		bool failed;
		int err;

		fail_call(nth, CUDA_ERROR_LAUNCH_FAILED);
		err = gpu_copy(to_gpu ? &gpu : &other, to_gpu ? &other : &gpu,
			       PARAMS(.bytes = 5000, .op_flag = 1));
		failed = call_failed();
		must(!cuda_mock->queued);
		must(err ? failed && err == EIO : pair_ok(&gpu) && pair_ok(&other));
		refused += !!err;
		free_both(&gpu, &other);
		must(!cuda_mock->held);
		if (!failed)
			return refused;
	}
}

TEST_F(stand_in, each_call_of_a_copy_fails_in_turn)
{
	for (int to_gpu = 0; to_gpu <= 1; to_gpu++) {
		EXPECT_EQ(3, fail_each_call(OCM_LOCAL_HOST, to_gpu));
		EXPECT_EQ(5, fail_each_call(OCM_LOCAL_GPU, to_gpu));
		EXPECT_EQ(5, fail_each_call(OCM_REMOTE_RDMA, to_gpu));
	}
}

/* Whether a GPU allocation fails with @err, and OCM_VERBOSE says @text. */
static bool refused_with(int err, const char *text)
{
	char said[512] = "";
	FILE *real = stderr;
	int got;

	must(!setenv("OCM_VERBOSE", "1", 1));
	stderr = fmemopen(said, sizeof(said), "w");
	got = alloc_errno(1, 0, OCM_LOCAL_GPU);
	fclose(stderr);
	stderr = real;
	fprintf(stderr, "# %s", said);
	return got == err && strstr(said, text);
}

TEST_F(stand_in, no_device)
{
	fail_call(1, CUDA_ERROR_NO_DEVICE);
	EXPECT_TRUE(refused_with(ENODEV, "no usable GPU, cuInit gave error 100, CUDA_ERROR_NO_DEVICE"));
}

/* With no descriptor to spare, dlopen() fails even where a driver is installed. */
TEST(no_driver)
{
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){}));
	EXPECT_TRUE(refused_with(ENOTSUP, "needs NVIDIA's CUDA driver: libcuda.so.1: cannot open"));
	EXPECT_EQ(0, alloc_errno(1, 0, OCM_LOCAL_HOST));
}

TEST_MAIN(mock_region())
