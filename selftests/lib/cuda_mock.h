/* SPDX-License-Identifier: GPL-2.0-only */
/* What helpers/cuda_mock.c, the stand-in for the CUDA driver, exports as "cuda_mock_state". */
#ifndef SELFTESTS_CUDA_MOCK_H
#define SELFTESTS_CUDA_MOCK_H

#include <stddef.h>

enum {
	CUDA_ERROR_INVALID_VALUE = 1,
	CUDA_ERROR_OUT_OF_MEMORY = 2,
	CUDA_ERROR_NOT_INITIALIZED = 3,
	CUDA_ERROR_NO_DEVICE = 100,
	CUDA_ERROR_INVALID_DEVICE = 101,
	CUDA_ERROR_INVALID_CONTEXT = 201,
	CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED = 712,
	CUDA_ERROR_LAUNCH_FAILED = 719,
};

struct cuda_mock {
	long held;		/* allocations, pinned buffers, retains, and pushed contexts */
	size_t pinned;		/* bytes */
	size_t queued;		/* bytes of work that nobody has waited for */
	/* Counts down with each call that does not release something. At 0 that call fails. */
	unsigned int fail_nth;
	unsigned int failure;
};

#endif
