// SPDX-License-Identifier: GPL-2.0-only
/* The original Oncilla's interface, byte for byte. */
#include <linux/capability.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "../lib/original.h"

#define LOCAL	(200 * KiB + 1)
#define REMOTE	(600 * KiB + 3)

static struct pair pair_new(enum ocm_kind kind)
{
	return pair_sized(kind, LOCAL, REMOTE);
}

static void drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[2] = {};

	must(!syscall(SYS_capset, &header, none));
}

TEST(kinds)
{
	ASSERT_EQ(0, ocm_init());
	for (enum ocm_kind kind = OCM_LOCAL_HOST; kind <= OCM_REMOTE_RDMA; kind++) {
		bool remote = kind == OCM_REMOTE_RMA || kind == OCM_REMOTE_RDMA;
		struct ocm_alloc_params params = { 100, 5000, kind };
		ocm_alloc_t alloc = ocm_alloc(&params);
		size_t len = 0;
		void *buf;

		ASSERT_NE(NULL, alloc);
		memset(&params, 0xff, sizeof(params));
		EXPECT_EQ(kind, ocm_alloc_kind(alloc));
		EXPECT_EQ(remote, ocm_is_remote(alloc));
		EXPECT_EQ(remote ? 0 : EINVAL, errno_of(ocm_remote_sz(alloc, &len)));
		EXPECT_EQ(remote ? 5000 : 0, len);
		EXPECT_EQ(remote ? 0 : EINVAL, errno_of(ocm_copy_onesided(alloc, PARAMS(.bytes = 1))));
		EXPECT_EQ(0, ocm_localbuf(alloc, &buf, &len));
		EXPECT_EQ(100, len);
		EXPECT_EQ(0, ocm_free(alloc));
	}
	ASSERT_TRUE(nothing_borrowed());
	ASSERT_EQ(0, ocm_tini());
}

TEST(bad_allocations_and_handles)
{
	int descriptors = count_descriptors();
	struct pair p = pair_new(OCM_REMOTE_RDMA), host = pair_new(OCM_LOCAL_HOST);
	size_t len;
	void *buf;

	EXPECT_EQ(EINVAL, errno_of(ocm_localbuf(p.alloc, NULL, &len)));
	EXPECT_EQ(EINVAL, errno_of(ocm_remote_sz(p.alloc, NULL)));
	EXPECT_EQ(EINVAL, errno_of(ocm_copy_onesided(p.alloc, NULL)));
	EXPECT_EQ(EINVAL, errno_of(ocm_copy(p.alloc, host.alloc, NULL)));
	EXPECT_EQ(EFAULT, errno_of(ocm_copy_in(host.alloc, NULL)));
	EXPECT_EQ(EFAULT, errno_of(ocm_copy_out((void *)8, p.alloc)));

	ASSERT_EQ(0, ocm_free(p.alloc));
	EXPECT_EQ(EINVAL, errno_of(ocm_free(p.alloc)));
	EXPECT_EQ(EINVAL, errno_of(ocm_free(NULL)));
	EXPECT_EQ(EINVAL, errno_of(ocm_localbuf(p.alloc, &buf, &len)));
	EXPECT_EQ(EINVAL, errno_of(ocm_copy(host.alloc, p.alloc, PARAMS(.bytes = 1))));
	EXPECT_FALSE(ocm_is_remote(NULL));
	EXPECT_EQ(0, ocm_alloc_kind(NULL));

	EXPECT_EQ(EINVAL, ocm_alloc(NULL) ? 0 : errno);
	EXPECT_EQ(ENOTSUP, alloc_errno(1, 1, OCM_REMOTE_GPU));
	EXPECT_EQ(EINVAL, alloc_errno(1, 1, 0));
	EXPECT_EQ(EINVAL, alloc_errno(1, 1, 8));
	EXPECT_EQ(EINVAL, alloc_errno(1, 0, OCM_REMOTE_RDMA));
	EXPECT_EQ(ENOMEM, alloc_errno(1, OCM_MAX_LENGTH, OCM_REMOTE_RDMA));
	EXPECT_EQ(ENOMEM, alloc_errno(UINT64_MAX, 1, OCM_REMOTE_RDMA));
	EXPECT_EQ(0, alloc_errno(0, 1, OCM_REMOTE_RDMA));
	ASSERT_EQ(descriptors, count_descriptors());
	ASSERT_TRUE(nothing_borrowed());
}

TEST(onesided_at_odd_sizes_and_offsets)
{
	static const size_t lengths[] = { 0, 1, 7, 4095, 4097, 65537, LOCAL - 100 };
	struct pair p = pair_new(OCM_REMOTE_RDMA);

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		size_t n = lengths[i], near = 11 * i + 1, far = 50021 * i + 3;

		ASSERT_EQ(0, ocm_copy_onesided(p.alloc, PARAMS(near, far, 0, 0, n, 1)));
		memcpy(p.remote_model + far, p.local_model + near, n);
		ASSERT_EQ(0, ocm_copy_onesided(p.alloc, PARAMS(LOCAL - n, REMOTE - n, 0, 0, n, 0)));
		memcpy(p.local_model + LOCAL - n, p.remote_model + REMOTE - n, n);
		ASSERT_TRUE(pair_ok(&p));
	}
}

/* Each kind of ocm_copy(), asked for as a write and as a read. */
FIXTURE(copy) {
	struct pair host, host2, remote, remote2;
	struct ocm_params p;
};

FIXTURE_VARIANT(copy) {
	int op_flag;
};

FIXTURE_VARIANT_ADD(copy, write) { 1 };
FIXTURE_VARIANT_ADD(copy, read) { 0 };

FIXTURE_SETUP(copy)
{
	self->host = pair_new(OCM_LOCAL_HOST);
	self->host2 = pair_new(OCM_LOCAL_RDMA);
	self->remote = pair_new(OCM_REMOTE_RDMA);
	self->remote2 = pair_new(OCM_REMOTE_RMA);
	self->p = (struct ocm_params){ 1001, 20003, 17, 300007, 70001, variant->op_flag };
}

FIXTURE_TEARDOWN(copy)
{
	EXPECT_TRUE(pair_ok(&self->host));
	EXPECT_TRUE(pair_ok(&self->host2));
	EXPECT_TRUE(pair_ok(&self->remote));
	EXPECT_TRUE(pair_ok(&self->remote2));
	EXPECT_EQ(variant->op_flag, self->p.op_flag);
}

TEST_F(copy, host_to_host)
{
	ASSERT_EQ(0, copy(&self->host2, &self->host, &self->p));
	memcpy(self->host2.local_model + 20003, self->host.local_model + 1001, 70001);
	ASSERT_EQ(0, copy(&self->host, &self->host, &self->p));
	memmove(self->host.local_model + 20003, self->host.local_model + 1001, 70001);
}

TEST_F(copy, host_to_remote)
{
	ASSERT_EQ(0, copy(&self->remote, &self->host, &self->p));
	memcpy(self->remote.local_model + 20003, self->host.local_model + 1001, 70001);
	memcpy(self->remote.remote_model + 300007, self->remote.local_model + 17, 70001);
}

TEST_F(copy, remote_to_host)
{
	ASSERT_EQ(0, copy(&self->host, &self->remote, &self->p));
	memcpy(self->remote.local_model + 1001, self->remote.remote_model + 20003, 70001);
	memcpy(self->host.local_model + 20003, self->remote.local_model + 1001, 70001);
}

TEST_F(copy, remote_to_remote)
{
	self->p.bytes = 2 * LOCAL;
	ASSERT_EQ(0, copy(&self->remote2, &self->remote, &self->p));
	memcpy(self->remote2.remote_model + 20003, self->remote.remote_model + 1001, 2 * LOCAL);
	ASSERT_EQ(EINVAL, copy(&self->remote, &self->remote, &self->p));
}

TEST_F(copy, out_of_bounds_changes_nothing)
{
	const struct { struct pair *to, *from; uint64_t *field; uint64_t size; } cases[] = {
		{ &self->host2, &self->host, &self->p.src_offset, LOCAL },
		{ &self->host2, &self->host, &self->p.dest_offset, LOCAL },
		{ &self->remote, &self->host, &self->p.src_offset, LOCAL },
		{ &self->remote, &self->host, &self->p.dest_offset, LOCAL },
		{ &self->remote, &self->host, &self->p.src_offset_2, LOCAL },
		{ &self->remote, &self->host, &self->p.dest_offset_2, REMOTE },
		{ &self->host, &self->remote, &self->p.src_offset, LOCAL },
		{ &self->host, &self->remote, &self->p.dest_offset, LOCAL },
		{ &self->remote2, &self->remote, &self->p.src_offset, REMOTE },
		{ &self->remote2, &self->remote, &self->p.dest_offset, REMOTE },
	};
	ocm_alloc_t alloc = self->remote.alloc;
	int flag = variant->op_flag;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t good = *cases[i].field;

		*cases[i].field = cases[i].size - self->p.bytes + 1;
		EXPECT_EQ(ERANGE, copy(cases[i].to, cases[i].from, &self->p));
		*cases[i].field = -self->p.bytes;
		EXPECT_EQ(EOVERFLOW, copy(cases[i].to, cases[i].from, &self->p));
		*cases[i].field = good;
	}
	EXPECT_EQ(ERANGE, errno_of(ocm_copy_onesided(alloc, PARAMS(LOCAL, 0, 0, 0, 1, flag))));
	EXPECT_EQ(ERANGE, errno_of(ocm_copy_onesided(alloc, PARAMS(0, REMOTE, 0, 0, 1, flag))));
	EXPECT_EQ(EOVERFLOW, errno_of(ocm_copy_onesided(alloc, PARAMS(1, 1, 0, 0, -1, flag))));
}

TEST(copy_in_and_out_of_a_host_buffer)
{
	struct pair p = pair_new(OCM_LOCAL_HOST);
	char *out = buffer(LOCAL + 1);

	p.local_model = noise(LOCAL);
	ASSERT_EQ(0, ocm_copy_in(p.alloc, p.local_model));
	ASSERT_TRUE(pair_ok(&p));
	ASSERT_EQ(0, ocm_copy_out(out, p.alloc));
	ASSERT_TRUE(same(out, p.local_model, LOCAL));
	ASSERT_EQ(0, out[LOCAL]);
}

/* With the stand-in driver. host/gpu.c has the other cases. */
TEST(gpu_to_remote_and_back)
{
	const size_t bytes = GPU_CHUNK + 300 * KiB + 1, size = bytes + 64 * KiB;
	struct pair gpu, remote;

	load_stand_in();
	limit_memlock(0);
	drop_capabilities();
	gpu = pair_sized(OCM_LOCAL_GPU, size, 0);
	remote = pair_sized(OCM_REMOTE_RDMA, size, size);

	/* The legs share the staging range, and then the second starts inside that of the first. */
	ASSERT_EQ(0, gpu_copy(&remote, &gpu, PARAMS(1001, 17, 17, 20003, bytes, 1)));
	ASSERT_TRUE(pair_ok(&remote));
	ASSERT_EQ(0, gpu_copy(&gpu, &remote, PARAMS(5, 30011, 4099, 333, bytes, 0)));
	ASSERT_TRUE(pair_ok(&gpu));
	ASSERT_TRUE(pair_ok(&remote));

	ASSERT_EQ(0, ocm_free(gpu.alloc));
	ASSERT_EQ(0, ocm_free(remote.alloc));
	ASSERT_EQ(0, cuda_mock->held);
	ASSERT_TRUE(nothing_borrowed());
}

TEST(last_tini_and_exit_give_memory_back)
{
	struct pair p;

	ASSERT_EQ(0, wait_child(spawn(must(!ocm_init()); pair_new(OCM_REMOTE_RDMA))));
	ASSERT_TRUE(nothing_borrowed());

	ASSERT_EQ(0, ocm_init());
	ASSERT_EQ(0, ocm_init());
	p = pair_new(OCM_REMOTE_RDMA);
	ASSERT_EQ(0, ocm_tini());
	ASSERT_TRUE(pair_ok(&p));
	ASSERT_EQ(0, ocm_tini());
	ASSERT_TRUE(nothing_borrowed());

	ASSERT_TRUE(same(p.local, p.local_model, LOCAL));
	ASSERT_EQ(EBADF, errno_of(ocm_copy_onesided(p.alloc, PARAMS(.bytes = 1))));
	ASSERT_EQ(0, ocm_free(p.alloc));
	ASSERT_EQ(0, ocm_init());
	p = pair_new(OCM_REMOTE_RDMA);
	ASSERT_TRUE(pair_ok(&p));
}

TEST(staging_needs_no_memlock)
{
	struct pair p;

	limit_memlock(0);
	drop_capabilities();
	p = pair_new(OCM_REMOTE_RDMA);
	ASSERT_EQ(0, ocm_copy_onesided(p.alloc, PARAMS(.bytes = LOCAL)));
	ASSERT_TRUE(same(p.local, p.remote_model, LOCAL));
}

TEST(child_has_its_own_staging_buffer)
{
	struct pair p = pair_new(OCM_REMOTE_RDMA);

	ASSERT_EQ(0, wait_child(spawn(must(!ocm_copy_onesided(p.alloc, PARAMS(.bytes = LOCAL)));
				      must(same(p.local, p.remote_model, LOCAL));
				      must(!ocm_free(p.alloc) && !ocm_tini()))));
	ASSERT_TRUE(pair_ok(&p));
}

static void *copy_until_refused(void *alloc)
{
	while (!ocm_copy_onesided(alloc, PARAMS(.bytes = LOCAL)))
		;
	return (void *)(intptr_t)errno;
}

TEST(free_waits_for_no_copy_and_breaks_none)
{
	struct pair p = pair_new(OCM_REMOTE_RDMA);
	pthread_t threads[3];
	void *err;

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, copy_until_refused, p.alloc));
	sleep_ms(100);
	ASSERT_EQ(0, ocm_free(p.alloc));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		ASSERT_EQ(0, pthread_join(threads[i], &err));
		EXPECT_EQ(EINVAL, (intptr_t)err);
	}
	ASSERT_TRUE(nothing_borrowed());
}

TEST_MAIN(pool_default())
