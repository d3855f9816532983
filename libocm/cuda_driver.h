/* SPDX-License-Identifier: MIT */
/* The part of the CUDA driver API that libocm calls, so that it builds without cuda.h. */
#ifndef OCM_CUDA_DRIVER_H
#define OCM_CUDA_DRIVER_H

#include "internal.h"

#define CUDA_ERROR_OUT_OF_MEMORY	2
#define CU_MEMHOSTREGISTER_PORTABLE	1
#define CU_STREAM_LEGACY		((struct CUstream_st *)1)

struct CUctx_st;
struct CUstream_st;

/*
 * Each has the name that libcuda.so.1 exports, and returns a CUresult, 0 for success. A
 * CUdevice is an int, and a CUdeviceptr is as wide as a pointer.
 */
#define CUDA_FUNCTIONS(F)								\
	F(cuInit, unsigned int flags)							\
	F(cuGetErrorName, unsigned int result, const char **name)			\
	F(cuDeviceGet, int *device, int ordinal)					\
	F(cuDevicePrimaryCtxRetain, struct CUctx_st **context, int device)		\
	F(cuDevicePrimaryCtxRelease_v2, int device)					\
	F(cuCtxGetCurrent, struct CUctx_st **context)					\
	F(cuCtxGetDevice, int *device)							\
	F(cuCtxPushCurrent_v2, struct CUctx_st *context)				\
	F(cuCtxPopCurrent_v2, struct CUctx_st **context)				\
	F(cuMemAlloc_v2, uintptr_t *address, size_t bytes)				\
	F(cuMemFree_v2, uintptr_t address)						\
	F(cuMemHostRegister_v2, void *buf, size_t bytes, unsigned int flags)		\
	F(cuMemHostUnregister, void *buf)						\
	F(cuMemsetD8Async, uintptr_t to, unsigned char value, size_t bytes,		\
	  struct CUstream_st *stream)							\
	F(cuMemcpyHtoDAsync_v2, uintptr_t to, const void *from, size_t bytes,		\
	  struct CUstream_st *stream)							\
	F(cuMemcpyDtoHAsync_v2, void *to, uintptr_t from, size_t bytes,			\
	  struct CUstream_st *stream)							\
	F(cuMemcpyAsync, uintptr_t to, uintptr_t from, size_t bytes,			\
	  struct CUstream_st *stream)							\
	F(cuStreamSynchronize, struct CUstream_st *stream)

struct ocm__cuda {
#define CUDA_POINTER(name, ...) unsigned int (*(name))(__VA_ARGS__);
	CUDA_FUNCTIONS(CUDA_POINTER)
};

/* Valid once ocm__cuda_load() has succeeded. */
extern struct ocm__cuda ocm__cuda;
/* Set in a child of the process that loaded the driver, where it must not be called. */
extern bool ocm__cuda_forked;

/* Fails with ENOTSUP if there is no driver, and with ENODEV if it has no GPU to offer. */
int ocm__cuda_load(const char *fn);
/* Fails with ENODEV in such a child. */
int ocm__cuda_check_fork(const char *fn);
const char *ocm__cuda_error_name(unsigned int result);

#endif /* OCM_CUDA_DRIVER_H */
