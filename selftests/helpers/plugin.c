// SPDX-License-Identifier: GPL-2.0-only
/* A library for dlopen(). Under a driver's name, it allocates as the driver of an RDMA card does. */
#include <stdlib.h>
#include <unistd.h>

char plugin_array[24 << 20];

__attribute__((constructor)) static void start(void)
{
	plugin_array[12 << 20] = 7;
}

void *plugin_queue(size_t size)
{
	void *queue;

	return posix_memalign(&queue, getpagesize(), size) ? NULL : queue;
}

void *plugin_realloc(void *block, size_t size)
{
	return realloc(block, size);
}

void plugin_free(void *block)
{
	free(block);
}
