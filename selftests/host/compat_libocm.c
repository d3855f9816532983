// SPDX-License-Identifier: GPL-2.0-only
/* What a 64-bit program that was built against libocm relies on. See compat.h. */
#include <dlfcn.h>
#include <oncillasync.h>

#include "compat.h"

TEST(flags_and_values)
{
	static const struct released numbers[] = {
		VALUE(OCM_ATTR_NODE, 0x1),
		VALUE(OCM_ATTR_THIN, 0x2),
		VALUE(OCM_ATTR_PERSISTENT, 0x4),
		VALUE(OCM_ATTR_DRAFT, 0x8),

		VALUE(OCM_STATE_HEALTHY, 0),
		VALUE(OCM_STATE_DEGRADED, 1),
		VALUE(OCM_STATE_LOST, 2),

		VALUE(OCM_GET, 1),
		VALUE(OCM_PUT, 2),
		VALUE(OCM_COPY, 3),

		VALUE(OCM_LOCAL_HOST, 1),
		VALUE(OCM_LOCAL_RMA, 2),
		VALUE(OCM_REMOTE_RMA, 3),
		VALUE(OCM_LOCAL_RDMA, 4),
		VALUE(OCM_REMOTE_RDMA, 5),
		VALUE(OCM_LOCAL_GPU, 6),
		VALUE(OCM_REMOTE_GPU, 7),

		VALUE(OCM_SENDER, 1),
		VALUE(OCM_RECEIVER, 2),

		VALUE(OCM_MUTEX_SIZE, 8),
		VALUE(OCM_BARRIER_SIZE(3), 40),
		AT_LEAST(OCM_BATCH_MAX, 1024),
		AT_LEAST(OCM_PENDING_MAX, 4096),
		AT_LEAST(OCM_NAME_MAX, 255),
		AT_LEAST(OCM_PARTIES_MAX, 1024),
		AT_LEAST(OCM_SLOTS_MAX, 65536),
		AT_LEAST(OCM_MESSAGE_MAX, 16777216),
	};

	EXPECT_RELEASED(numbers);
}

TEST(structures)
{
	static const struct released numbers[] = {
		AT_LEAST(sizeof(struct ocm_attr), 16),
		FIELD(ocm_attr, size, 0, 4),
		FIELD(ocm_attr, flags, 4, 4),
		FIELD(ocm_attr, copies, 8, 4),
		FIELD(ocm_attr, node, 12, 4),

		AT_LEAST(sizeof(struct ocm_info), 96),
		FIELD(ocm_info, id, 0, 8),
		FIELD(ocm_info, length, 8, 8),
		FIELD(ocm_info, copies, 16, 4),
		FIELD(ocm_info, state, 20, 4),
		FIELD(ocm_info, resident, 24, 8),
		FIELD(ocm_info, dirty, 32, 8),
		FIELD(ocm_info, degraded, 40, 8),
		FIELD(ocm_info, lost, 48, 8),
		FIELD(ocm_info, faults, 56, 8),
		FIELD(ocm_info, read, 64, 8),
		FIELD(ocm_info, prefetched, 72, 8),
		FIELD(ocm_info, written, 80, 8),
		FIELD(ocm_info, stall_ns, 88, 8),

		VALUE(sizeof(struct ocm_span), 16),
		FIELD(ocm_span, offset, 0, 8),
		FIELD(ocm_span, length, 8, 8),

		VALUE(sizeof(struct ocm_stride), 32),
		FIELD(ocm_stride, length, 0, 8),
		FIELD(ocm_stride, count, 8, 8),
		FIELD(ocm_stride, buf_stride, 16, 8),
		FIELD(ocm_stride, region_stride, 24, 8),

		VALUE(sizeof(struct ocm_xfer), 56),
		FIELD(ocm_xfer, op, 0, 4),
		FIELD(ocm_xfer, offset, 8, 8),
		FIELD(ocm_xfer, buf, 16, 8),
		FIELD(ocm_xfer, length, 24, 8),
		FIELD(ocm_xfer, pin, 32, 4),
		FIELD(ocm_xfer, src, 36, 4),
		FIELD(ocm_xfer, src_offset, 40, 8),
		FIELD(ocm_xfer, user_data, 48, 8),

		VALUE(sizeof(struct ocm_completion), 24),
		FIELD(ocm_completion, user_data, 0, 8),
		FIELD(ocm_completion, done, 8, 8),
		FIELD(ocm_completion, error, 16, 4),
		FIELD(ocm_completion, reserved, 20, 4),

		AT_LEAST(sizeof(struct ocm_name), 416),
		FIELD(ocm_name, length, 0, 8),
		FIELD(ocm_name, copies, 8, 4),
		FIELD(ocm_name, flags, 12, 4),
		FIELD(ocm_name, uid, 16, 4),
		FIELD(ocm_name, gid, 20, 4),
		FIELD(ocm_name, mode, 24, 4),
		FIELD(ocm_name, reserved, 28, 4),
		FIELD(ocm_name, name, 32, 256),
		FIELD(ocm_name, job, 288, 128),

		VALUE(sizeof(struct ocm_alloc_params), 24),
		FIELD(ocm_alloc_params, local_alloc_bytes, 0, 8),
		FIELD(ocm_alloc_params, rem_alloc_bytes, 8, 8),
		FIELD(ocm_alloc_params, kind, 16, 4),

		VALUE(sizeof(struct ocm_params), 48),
		FIELD(ocm_params, src_offset, 0, 8),
		FIELD(ocm_params, dest_offset, 8, 8),
		FIELD(ocm_params, src_offset_2, 16, 8),
		FIELD(ocm_params, dest_offset_2, 24, 8),
		FIELD(ocm_params, bytes, 32, 8),
		FIELD(ocm_params, op_flag, 40, 4),

		VALUE(sizeof(struct ocm_channel_shape), 16),
		FIELD(ocm_channel_shape, slots, 0, 4),
		FIELD(ocm_channel_shape, message_size, 4, 4),
		FIELD(ocm_channel_shape, senders, 8, 4),
		FIELD(ocm_channel_shape, receivers, 12, 4),

		VALUE(sizeof(struct ocm_message), 24),
		FIELD(ocm_message, buf, 0, 8),
		FIELD(ocm_message, length, 8, 8),
		FIELD(ocm_message, capacity, 16, 8),
	};

	EXPECT_RELEASED(numbers);
}

#define FUNCTION(version, result, name, ...) \
	{ "LIBOCM_" version, #name, __builtin_types_compatible_p(typeof(name), result (__VA_ARGS__)) }

TEST(functions)
{
	static const struct {
		const char *version, *name;
		bool same_type;
	} functions[] = {
		FUNCTION("1.0", ocm_alloc_t, ocm_alloc, struct ocm_alloc_params *),
		FUNCTION("1.0", enum ocm_kind, ocm_alloc_kind, ocm_alloc_t),
		FUNCTION("1.0", int, ocm_copy, ocm_alloc_t, ocm_alloc_t,
			 struct ocm_params *),
		FUNCTION("1.0", int, ocm_copy_in, ocm_alloc_t, void *),
		FUNCTION("1.0", int, ocm_copy_onesided, ocm_alloc_t, struct ocm_params *),
		FUNCTION("1.0", int, ocm_copy_out, void *, ocm_alloc_t),
		FUNCTION("1.0", int, ocm_copy_range, int, uint64_t, int, uint64_t, uint64_t,
			 uint64_t *),
		FUNCTION("1.0", int, ocm_create, uint64_t, const struct ocm_attr *),
		FUNCTION("1.0", int, ocm_discard, int, uint64_t, uint64_t),
		FUNCTION("1.0", int, ocm_evict, int, uint64_t, uint64_t),
		FUNCTION("1.0", int, ocm_flush, int, uint64_t, uint64_t),
		FUNCTION("1.0", int, ocm_free, ocm_alloc_t),
		FUNCTION("1.0", int, ocm_get, int, uint64_t, void *, size_t, uint64_t *),
		FUNCTION("1.0", int, ocm_get_strided, int, uint64_t, void *,
			 const struct ocm_stride *, uint64_t *),
		FUNCTION("1.0", int, ocm_init, void),
		FUNCTION("1.0", bool, ocm_is_remote, ocm_alloc_t),
		FUNCTION("1.0", int, ocm_localbuf, ocm_alloc_t, void **, size_t *),
		FUNCTION("1.0", int, ocm_lost, int, uint64_t, struct ocm_span *,
			 unsigned int),
		FUNCTION("1.0", void *, ocm_map, int),
		FUNCTION("1.0", void *, ocm_mmap, size_t, const struct ocm_attr *),
		FUNCTION("1.0", int, ocm_munmap, void *),
		FUNCTION("1.0", int, ocm_pin, int, void *, size_t, uint32_t *),
		FUNCTION("1.0", int, ocm_prefetch, int, uint64_t, uint64_t),
		FUNCTION("1.0", int, ocm_put, int, uint64_t, const void *, size_t,
			 uint64_t *),
		FUNCTION("1.0", int, ocm_put_strided, int, uint64_t, const void *,
			 const struct ocm_stride *, uint64_t *),
		FUNCTION("1.0", int, ocm_query, int, struct ocm_info *, size_t),
		FUNCTION("1.0", int, ocm_reap, int, struct ocm_completion *, unsigned int,
			 unsigned int, int),
		FUNCTION("1.0", int, ocm_remote_sz, ocm_alloc_t, size_t *),
		FUNCTION("1.0", int, ocm_submit, int, const struct ocm_xfer *,
			 unsigned int),
		FUNCTION("1.0", int, ocm_tini, void),
		FUNCTION("1.0", int, ocm_transfer, int, const struct ocm_xfer *,
			 unsigned int, uint64_t *),
		FUNCTION("1.0", int, ocm_unpin, int, uint32_t),

		FUNCTION("1.1", int, ocm_acquire, int, uint64_t, uint64_t),
		FUNCTION("1.1", int, ocm_alive, int, uint32_t),
		FUNCTION("1.1", int, ocm_atomic_load, int, uint64_t, uint64_t *),
		FUNCTION("1.1", int, ocm_barrier_close, struct ocm_barrier *),
		FUNCTION("1.1", struct ocm_barrier *, ocm_barrier_open, int, uint64_t,
			 unsigned int, const struct ocm_span *),
		FUNCTION("1.1", int, ocm_barrier_wait, struct ocm_barrier *, int),
		FUNCTION("1.1", int, ocm_channel_close, struct ocm_channel *),
		FUNCTION("1.1", struct ocm_channel *, ocm_channel_open, int, uint64_t,
			 const struct ocm_channel_shape *, enum ocm_end),
		FUNCTION("1.1", ssize_t, ocm_channel_receive, struct ocm_channel *, void *,
			 size_t, int),
		FUNCTION("1.1", int, ocm_channel_receive_many, struct ocm_channel *,
			 struct ocm_message *, unsigned int, int),
		FUNCTION("1.1", int, ocm_channel_send, struct ocm_channel *, const void *,
			 size_t, int),
		FUNCTION("1.1", int, ocm_channel_send_many, struct ocm_channel *,
			 const struct ocm_message *, unsigned int, int),
		FUNCTION("1.1", int64_t, ocm_channel_size,
			 const struct ocm_channel_shape *),
		FUNCTION("1.1", int, ocm_commit, int),
		FUNCTION("1.1", int, ocm_compare_swap, int, uint64_t, uint64_t, uint64_t,
			 uint64_t *),
		FUNCTION("1.1", int, ocm_fetch_add, int, uint64_t, uint64_t, uint64_t *),
		FUNCTION("1.1", int, ocm_join, int, uint32_t *),
		FUNCTION("1.1", int, ocm_list, struct ocm_name **, size_t, unsigned int *),
		FUNCTION("1.1", int, ocm_mutex_close, struct ocm_mutex *),
		FUNCTION("1.1", int, ocm_mutex_lock, struct ocm_mutex *, int),
		FUNCTION("1.1", struct ocm_mutex *, ocm_mutex_open, int, uint64_t,
			 const struct ocm_span *),
		FUNCTION("1.1", int, ocm_mutex_unlock, struct ocm_mutex *),
		FUNCTION("1.1", int, ocm_open, const char *, int, unsigned int, uint64_t,
			 const struct ocm_attr *),
		FUNCTION("1.1", int, ocm_release, int, uint64_t, uint64_t),
		FUNCTION("1.1", int, ocm_reserve, int, uint64_t, uint64_t),
		FUNCTION("1.1", int, ocm_snapshot, int),
		FUNCTION("1.1", int, ocm_unlink, const char *),
		FUNCTION("1.1", int, ocm_unreserve, int, uint64_t, uint64_t),
		FUNCTION("1.1", int, ocm_wait, int, uint64_t, uint64_t, int, uint64_t *),
	};
	void *library = dlopen("libocm.so.1", RTLD_NOW);

	ASSERT_NE(NULL, library)
		TH_LOG("%s", dlerror());
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		EXPECT_TRUE(functions[i].same_type)
			TH_LOG("%s has another prototype", functions[i].name);
		EXPECT_NE(NULL, dlvsym(library, functions[i].name, functions[i].version))
			TH_LOG("%s", dlerror());
	}
}

TEST_HARNESS_MAIN
