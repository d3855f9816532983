// SPDX-License-Identifier: MIT
#include "cuda_driver.h"
#include "gpu.h"

/* Calls the driver, and gives 0, or -1 with errno. */
#define CUDA(fn, name, ...)	check_result(fn, #name, ocm__cuda.name(__VA_ARGS__))

static int check_result(const char *fn, const char *call, unsigned int result)
{
	if (!result)
		return 0;
	return ocm__fail(fn, result == CUDA_ERROR_OUT_OF_MEMORY ? ENOMEM : EIO,
			 "the CUDA driver's %s gave error %u, %s", call, result,
			 ocm__cuda_error_name(result));
}

/* As in the CUDA runtime, a thread without a context uses the first device. */
static int retain_current(const char *fn, struct ocm__gpu *gpu)
{
	struct CUctx_st *context;

	if (CUDA(fn, cuCtxGetCurrent, &context) ||
	    (context ? CUDA(fn, cuCtxGetDevice, &gpu->device) :
		       CUDA(fn, cuDeviceGet, &gpu->device, 0)) ||
	    CUDA(fn, cuDevicePrimaryCtxRetain, &context, gpu->device))
		return -1;
	gpu->context = context;
	return 0;
}

int ocm__gpu_enter(const char *fn, const struct ocm__gpu *gpu)
{
	return ocm__cuda_check_fork(fn) ? -1 : CUDA(fn, cuCtxPushCurrent_v2, gpu->context);
}

void ocm__gpu_leave(void)
{
	struct CUctx_st *context;
	int saved = errno;

	ocm__cuda.cuCtxPopCurrent_v2(&context);
	errno = saved;
}

/*
 * Frees @memory and unpins @pinned, where not NULL, then drops the reference. Errors do not
 * count: a program may free after the driver has shut down at exit.
 */
static void release(const struct ocm__gpu *gpu, char *memory, void *pinned)
{
	int saved = errno;

	if (ocm__cuda_forked)
		return;
	if (!ocm__cuda.cuCtxPushCurrent_v2(gpu->context)) {
		if (memory)
			ocm__cuda.cuMemFree_v2((uintptr_t)memory);
		if (pinned)
			ocm__cuda.cuMemHostUnregister(pinned);
		ocm__gpu_leave();
	}
	ocm__cuda.cuDevicePrimaryCtxRelease_v2(gpu->device);
	errno = saved;
}

char *ocm__gpu_alloc(const char *fn, struct ocm__gpu *gpu, size_t bytes)
{
	uintptr_t address = 0;
	bool failed;

	if (ocm__cuda_load(fn) || retain_current(fn, gpu))
		return NULL;
	if (ocm__gpu_enter(fn, gpu))
		goto err_release;
	failed = CUDA(fn, cuMemAlloc_v2, &address, bytes) ||
		 CUDA(fn, cuMemsetD8Async, address, 0, bytes, CU_STREAM_LEGACY) || ocm__gpu_wait(fn);
	ocm__gpu_leave();
	if (!failed)
		return (char *)address;

err_release:
	release(gpu, (char *)address, NULL);
	return NULL;
}

void ocm__gpu_free(const struct ocm__gpu *gpu, char *memory)
{
	release(gpu, memory, NULL);
}

/*
 * Copies are correct whether or not this works. It fails, for one, if the program has pinned
 * the buffer itself.
 */
void ocm__gpu_pin(const char *fn, struct ocm__gpu *owner, void *buf, size_t bytes)
{
	struct ocm__gpu gpu;

	if (retain_current(fn, &gpu))
		return;
	if (CUDA(fn, cuMemHostRegister_v2, buf, bytes, CU_MEMHOSTREGISTER_PORTABLE))
		release(&gpu, NULL, NULL);
	else
		*owner = gpu;
}

void ocm__gpu_unpin(const struct ocm__gpu *owner, void *buf)
{
	release(owner, NULL, buf);
}

int ocm__gpu_start(const char *fn, enum ocm__gpu_direction direction, void *to, const void *from,
		   size_t bytes)
{
	if (!bytes)
		return 0;
	if (direction == HOST_TO_GPU)
		return CUDA(fn, cuMemcpyHtoDAsync_v2, (uintptr_t)to, from, bytes, CU_STREAM_LEGACY);
	if (direction == GPU_TO_HOST)
		return CUDA(fn, cuMemcpyDtoHAsync_v2, to, (uintptr_t)from, bytes, CU_STREAM_LEGACY);
	/* This one tells the two devices from the addresses. */
	return CUDA(fn, cuMemcpyAsync, (uintptr_t)to, (uintptr_t)from, bytes, CU_STREAM_LEGACY);
}

int ocm__gpu_wait(const char *fn)
{
	return CUDA(fn, cuStreamSynchronize, CU_STREAM_LEGACY);
}

int ocm__gpu_sync(const char *fn, const struct ocm__gpu *gpu)
{
	return ocm__gpu_copy(fn, gpu, GPU_TO_GPU, NULL, NULL, 0);
}

int ocm__gpu_copy(const char *fn, const struct ocm__gpu *gpu, enum ocm__gpu_direction direction,
		  void *to, const void *from, size_t bytes)
{
	int ret;

	if (ocm__gpu_enter(fn, gpu))
		return -1;
	ret = ocm__gpu_start(fn, direction, to, from, bytes) ?: ocm__gpu_wait(fn);
	ocm__gpu_leave();
	return ret;
}
