// SPDX-License-Identifier: GPL-2.0-only
/* A library that allocates as the driver of an RDMA card does. */
#include <stdlib.h>
#include <unistd.h>

void *mock_queue(size_t size)
{
	void *queue;

	return posix_memalign(&queue, getpagesize(), size) ? NULL : queue;
}
