/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Allocations of the original interface beside a model of their contents, and the CUDA driver
 * as a program calls it. The tests reach GPU memory through that, not through libocm.
 */
#ifndef SELFTESTS_ORIGINAL_H
#define SELFTESTS_ORIGINAL_H

#include <dlfcn.h>
#include <oncillamem.h>

#include "cuda_mock.h"
#include "transfer.h"

#define GPU_CHUNK	(4 * MiB)	/* as ocm_copy(3) says */
#define PARAMS(...)	(&(struct ocm_params){ __VA_ARGS__ })

static void *cuda_driver;
static struct cuda_mock *cuda_mock;	/* NULL with a real driver */

/* Calls the driver, which must succeed. The arguments must have the types that it expects. */
#define CUDA(name, ...) do {								\
	unsigned int (*call_)() = dlsym(cuda_driver, #name), result_;			\
											\
	must(call_);									\
	result_ = call_(__VA_ARGS__);							\
	if (result_)									\
		die("%s:%d: %s gave %u", __FILE__, __LINE__, #name, result_);		\
} while (0)

static inline void load_driver(const char *file)
{
	cuda_driver = dlopen(file, RTLD_NOW);
	if (!cuda_driver)
		die("%s", dlerror());
	cuda_mock = dlsym(cuda_driver, "cuda_mock_state");
}

/* Its soname is libcuda.so.1, so libocm gets it too, even where a real driver is installed. */
static inline void load_stand_in(void)
{
	load_driver("$ORIGIN/cuda_mock");
	must(cuda_mock);
}

static inline void *context_of(const void *device_pointer)
{
	void *context;

	CUDA(cuPointerGetAttribute, &context, 1 /* CU_POINTER_ATTRIBUTE_CONTEXT */, device_pointer);
	return context;
}

/* Makes a call, which may queue work, in the context that a device pointer belongs to. */
#define CUDA_AT(device_pointer, ...) do {				\
	void *context_ = context_of(device_pointer);			\
									\
	CUDA(cuCtxPushCurrent_v2, context_);				\
	CUDA(__VA_ARGS__);						\
	CUDA(cuCtxPopCurrent_v2, &context_);				\
} while (0)

static inline void gpu_read(void *to, const void *from, size_t bytes)
{
	CUDA_AT(from, cuMemcpyDtoHAsync_v2, to, from, bytes, NULL);
	CUDA_AT(from, cuStreamSynchronize, NULL);
}

static inline void gpu_write(void *to, const void *from, size_t bytes)
{
	CUDA_AT(to, cuMemcpyHtoDAsync_v2, to, from, bytes, NULL);
	CUDA_AT(to, cuStreamSynchronize, NULL);
}

static inline int alloc_errno(uint64_t local, uint64_t remote, enum ocm_kind kind)
{
	ocm_alloc_t alloc = ocm_alloc(&(struct ocm_alloc_params){ local, remote, kind });

	if (!alloc)
		return errno;
	must(!ocm_free(alloc));
	return 0;
}

/* An allocation full of noise, and what its buffers should hold. */
struct pair {
	ocm_alloc_t alloc;
	bool gpu;
	char *local;
	char *local_model, *remote_model;
	size_t local_bytes, remote_bytes;
	char *seen;		/* room to read either buffer into */
};

static inline struct pair pair_sized(enum ocm_kind kind, size_t local, size_t remote)
{
	struct pair p = { .gpu = kind == OCM_LOCAL_GPU, .local_model = noise(local) };

	p.alloc = ocm_alloc(&(struct ocm_alloc_params){ local, remote, kind });
	must(p.alloc && !ocm_localbuf(p.alloc, (void **)&p.local, &p.local_bytes));
	must(p.local_bytes == local);
	if (p.gpu)
		gpu_write(p.local, p.local_model, local);
	else
		memcpy(p.local, p.local_model, local);
	if (ocm_is_remote(p.alloc)) {
		p.remote_bytes = remote;
		p.remote_model = noise(remote);
		must(!ocm_copy_in(p.alloc, p.remote_model));
	}
	p.seen = buffer(local + remote);
	return p;
}

static inline bool pair_ok(const struct pair *p)
{
	if (p->remote_model &&
	    (ocm_copy_out(p->seen, p->alloc) || !same(p->seen, p->remote_model, p->remote_bytes)))
		return false;
	if (p->gpu)
		gpu_read(p->seen, p->local, p->local_bytes);
	return same(p->gpu ? p->seen : p->local, p->local_model, p->local_bytes);
}

/* ocm_copy(), with the handles in the order that op_flag asks for. Returns 0 or an errno. */
static inline int copy(const struct pair *to, const struct pair *from, struct ocm_params *p)
{
	return errno_of(p->op_flag ? ocm_copy(to->alloc, from->alloc, p) :
				     ocm_copy(from->alloc, to->alloc, p));
}

/* As copy(), where one end is a GPU, and takes the same steps in the models, one after another. */
static inline int gpu_copy(const struct pair *to, const struct pair *from, struct ocm_params *p)
{
	int err = copy(to, from, p);

	if (err)
		return err;
	if (from->remote_model) {
		memcpy(from->local_model + p->src_offset, from->remote_model + p->dest_offset, p->bytes);
		memcpy(to->local_model + p->dest_offset_2, from->local_model + p->src_offset_2, p->bytes);
		return 0;
	}
	memcpy(to->local_model + p->dest_offset, from->local_model + p->src_offset, p->bytes);
	if (to->remote_model)
		memcpy(to->remote_model + p->dest_offset_2, to->local_model + p->src_offset_2, p->bytes);
	return 0;
}

#endif
