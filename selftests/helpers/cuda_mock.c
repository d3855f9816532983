// SPDX-License-Identifier: GPL-2.0-only
/*
 * A strict stand-in for libcuda.so.1, with two devices. The CPU cannot dereference a device
 * pointer. Each context has one stream, whose work runs only when somebody waits for it. Every
 * call overwrites errno. What the real driver leaves undefined ends the process.
 */
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "../lib/cuda_mock.h"

#define DEVICES		2
#define DEVICE_BYTES	((size_t)16 << 30)
#define SLOTS		32
#define GARBAGE		0xdb

#define require(cond) do {							\
	if (!(cond)) {								\
		fprintf(stderr, "# cuda_mock: %s: not %s\n", __func__, #cond);	\
		_exit(1);							\
	}									\
} while (0)

struct work {
	char *to;
	const char *from;	/* or NULL, to fill with @value */
	char *from_was;		/* a copy of a host source, which must not change meanwhile */
	size_t bytes;
	unsigned char value;
};

struct context {
	int device;
	unsigned int refs, queued;
	struct work queue[SLOTS];
};

/* Device memory, or a pinned host buffer. */
struct range {
	uintptr_t start;
	size_t bytes;
	char *data;
	struct context *context;	/* NULL in a free slot */
	bool portable;
};

struct cuda_mock cuda_mock_state;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t initialised_by;
static struct context primary[DEVICES] = { { .device = 0 }, { .device = 1 } }, created;
static struct range allocations[SLOTS], pins[SLOTS];
static __thread struct context *stack[SLOTS];
static __thread unsigned int depth;

static struct context *current(void)
{
	require(depth);
	return stack[depth - 1];
}

enum { NEEDS_INIT = 1, NEEDS_CONTEXT = 2, RELEASES = 4 };

static unsigned int begin_call(unsigned int flags)
{
	pthread_mutex_lock(&lock);
	require(!initialised_by || initialised_by == getpid());
	if (!(flags & RELEASES) && cuda_mock_state.fail_nth && !--cuda_mock_state.fail_nth) {
		require(cuda_mock_state.failure);
		return cuda_mock_state.failure;
	}
	if (flags && !initialised_by)
		return CUDA_ERROR_NOT_INITIALIZED;
	return (flags & NEEDS_CONTEXT) && !(depth && current()->refs) ? CUDA_ERROR_INVALID_CONTEXT : 0;
}

static void end_call(const unsigned int *refusal)
{
	(void)refusal;
	pthread_mutex_unlock(&lock);
	errno = EDOM;
}

/* Opens an entry point, which holds the lock until it returns. */
#define ENTRY(flags)									\
	__attribute__((cleanup(end_call))) unsigned int refusal = begin_call(flags);	\
	if (refusal)									\
		return refusal

static struct range *find(struct range *table, uintptr_t start, size_t bytes)
{
	for (struct range *r = table; r < table + SLOTS; r++)
		if (r->context && start - r->start < r->bytes && bytes <= r->bytes - (start - r->start))
			return r;
	return NULL;
}

static void add(struct range *table, struct range range)
{
	int i = 0;

	while (i < SLOTS && table[i].context)
		i++;
	require(i < SLOTS);
	table[i] = range;
	cuda_mock_state.held++;
}

static char *device_data(uintptr_t address, size_t bytes)
{
	struct range *r = find(allocations, address, bytes);

	return r ? r->data + (address - r->start) : NULL;
}

static bool is_pinned(const void *buf, size_t bytes)
{
	struct range *r = find(pins, (uintptr_t)buf, bytes);

	return r && (r->portable || r->context == current());
}

static void *map(size_t bytes, int prot)
{
	void *p = mmap(NULL, bytes, prot, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	require(p != MAP_FAILED);
	return p;
}

/* Whole pages of zeros take no memory, so that an allocation can be large. */
static void fill(char *to, unsigned char value, size_t bytes)
{
	size_t page = getpagesize(), whole = value || (uintptr_t)to % page ? 0 : bytes / page * page;

	require(!whole || !madvise(to, whole, MADV_DONTNEED));
	memset(to + whole, value, bytes - whole);
}

static void run_queue(struct context *context)
{
	for (struct work *w = context->queue; w < context->queue + context->queued; w++) {
		require(!w->from_was || !memcmp(w->from, w->from_was, w->bytes));
		free(w->from_was);
		if (w->from)
			memcpy(w->to, w->from, w->bytes);
		else
			fill(w->to, w->value, w->bytes);
		cuda_mock_state.queued -= w->bytes;
	}
	context->queued = 0;
}

static unsigned int enqueue(struct work work, void *stream)
{
	/* The default stream, by either of its names. */
	require((uintptr_t)stream <= 1 && current()->queued < SLOTS);
	current()->queue[current()->queued++] = work;
	cuda_mock_state.queued += work.bytes;
	return 0;
}

unsigned int cuInit(unsigned int flags)
{
	ENTRY(0);
	require(!flags);
	initialised_by = getpid();
	return 0;
}

unsigned int cuGetErrorName(unsigned int result, const char **name)
{
	*name = result == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : NULL;
	return *name ? 0 : CUDA_ERROR_INVALID_VALUE;
}

unsigned int cuDeviceGetCount(int *count)
{
	ENTRY(NEEDS_INIT);
	*count = DEVICES;
	return 0;
}

unsigned int cuDeviceGet(int *device, int ordinal)
{
	ENTRY(NEEDS_INIT);
	*device = ordinal;
	return ordinal >= 0 && ordinal < DEVICES ? 0 : CUDA_ERROR_INVALID_DEVICE;
}

unsigned int cuDevicePrimaryCtxRetain(struct context **context, int device)
{
	ENTRY(NEEDS_INIT);
	require(device >= 0 && device < DEVICES);
	*context = &primary[device];
	primary[device].refs++;
	cuda_mock_state.held++;
	return 0;
}

/* The last release destroys the context, with its memory and its pins. */
unsigned int cuDevicePrimaryCtxRelease_v2(int device)
{
	ENTRY(RELEASES);
	require(device >= 0 && device < DEVICES && primary[device].refs);
	cuda_mock_state.held--;
	if (!--primary[device].refs)
		for (int i = 0; i < SLOTS; i++)
			require(allocations[i].context != &primary[device] &&
				pins[i].context != &primary[device]);
	return 0;
}

static unsigned int push(struct context *context)
{
	require(context && context->refs && depth < SLOTS);
	stack[depth++] = context;
	cuda_mock_state.held++;
	return 0;
}

unsigned int cuCtxCreate_v2(struct context **context, unsigned int flags, int device)
{
	ENTRY(NEEDS_INIT);
	require(!flags && !created.refs);
	created = (struct context){ .device = device, .refs = 1 };
	*context = &created;
	return push(&created);
}

unsigned int cuCtxPushCurrent_v2(struct context *context)
{
	ENTRY(NEEDS_INIT);
	return push(context);
}

unsigned int cuCtxPopCurrent_v2(struct context **context)
{
	ENTRY(RELEASES);
	require(depth);
	*context = stack[--depth];
	cuda_mock_state.held--;
	return 0;
}

unsigned int cuCtxGetCurrent(struct context **context)
{
	ENTRY(NEEDS_INIT);
	*context = depth ? current() : NULL;
	return 0;
}

unsigned int cuCtxGetDevice(int *device)
{
	ENTRY(NEEDS_CONTEXT);
	*device = current()->device;
	return 0;
}

unsigned int cuMemAlloc_v2(uintptr_t *address, size_t bytes)
{
	char *data;

	ENTRY(NEEDS_CONTEXT);
	if (!bytes || bytes > DEVICE_BYTES)
		return bytes ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
	data = map(bytes, PROT_READ | PROT_WRITE);
	data[0] = data[bytes / 2] = data[bytes - 1] = (char)GARBAGE;
	*address = (uintptr_t)map(bytes, PROT_NONE);
	add(allocations, (struct range){ *address, bytes, data, current(), false });
	return 0;
}

unsigned int cuMemFree_v2(uintptr_t address)
{
	struct range *r;

	ENTRY(NEEDS_CONTEXT | RELEASES);
	r = find(allocations, address, 0);
	require(r && r->start == address && r->context == current());
	run_queue(current());
	require(!munmap(r->data, r->bytes) && !munmap((void *)address, r->bytes));
	r->context = NULL;
	cuda_mock_state.held--;
	return 0;
}

/* Only CU_POINTER_ATTRIBUTE_CONTEXT. */
unsigned int cuPointerGetAttribute(struct context **context, int attribute, uintptr_t address)
{
	struct range *r;

	ENTRY(NEEDS_INIT);
	r = find(allocations, address, 0);
	if (attribute != 1 || !r)
		return CUDA_ERROR_INVALID_VALUE;
	*context = r->context;
	return 0;
}

unsigned int cuMemHostRegister_v2(void *buf, size_t bytes, unsigned int flags)
{
	ENTRY(NEEDS_CONTEXT);
	if (!bytes || flags > 1)
		return CUDA_ERROR_INVALID_VALUE;
	if (find(pins, (uintptr_t)buf, 0))
		return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
	add(pins, (struct range){ (uintptr_t)buf, bytes, buf, current(), flags });
	cuda_mock_state.pinned += bytes;
	return 0;
}

unsigned int cuMemHostUnregister(void *buf)
{
	struct range *r;

	ENTRY(NEEDS_CONTEXT | RELEASES);
	r = find(pins, (uintptr_t)buf, 0);
	require(r && r->data == buf && r->context == current());
	/* It must still be mapped. */
	require(!msync(buf, r->bytes, MS_ASYNC));
	r->context = NULL;
	cuda_mock_state.pinned -= r->bytes;
	cuda_mock_state.held--;
	return 0;
}

unsigned int cuMemsetD8Async(uintptr_t to, unsigned char value, size_t bytes, void *stream)
{
	struct work work = { .bytes = bytes, .value = value };

	ENTRY(NEEDS_CONTEXT);
	work.to = device_data(to, bytes);
	return work.to ? enqueue(work, stream) : CUDA_ERROR_INVALID_VALUE;
}

/* As on a real device, a copy to or from memory that is not pinned makes the caller wait. */
static unsigned int copy_with_host(struct work work, const void *host, void *stream)
{
	bool pinned;

	if (!work.to || !work.from)
		return CUDA_ERROR_INVALID_VALUE;
	pinned = is_pinned(host, work.bytes);
	/* A device may start at once, unless it has earlier work. */
	if (pinned && !current()->queued && host == work.to) {
		memset(work.to, GARBAGE, work.bytes);
	} else if (pinned && !current()->queued) {
		work.from_was = malloc(work.bytes);
		require(work.from_was);
		memcpy(work.from_was, work.from, work.bytes);
	}
	enqueue(work, stream);
	if (!pinned)
		run_queue(current());
	return 0;
}

unsigned int cuMemcpyHtoDAsync_v2(uintptr_t to, const void *from, size_t bytes, void *stream)
{
	ENTRY(NEEDS_CONTEXT);
	return copy_with_host((struct work){ device_data(to, bytes), from, NULL, bytes, 0 }, from, stream);
}

unsigned int cuMemcpyDtoHAsync_v2(void *to, uintptr_t from, size_t bytes, void *stream)
{
	ENTRY(NEEDS_CONTEXT);
	return copy_with_host((struct work){ to, device_data(from, bytes), NULL, bytes, 0 }, to, stream);
}

/* Only between device pointers. */
unsigned int cuMemcpyAsync(uintptr_t to, uintptr_t from, size_t bytes, void *stream)
{
	struct work work = { .bytes = bytes };

	ENTRY(NEEDS_CONTEXT);
	work.to = device_data(to, bytes);
	work.from = device_data(from, bytes);
	require(work.to && work.from && MAX(to, from) - MIN(to, from) >= bytes);
	return enqueue(work, stream);
}

/* The work is over when this returns, even with an error. */
unsigned int cuStreamSynchronize(void *stream)
{
	__attribute__((cleanup(end_call))) unsigned int result = begin_call(NEEDS_CONTEXT);

	require((uintptr_t)stream <= 1);
	if (depth)
		run_queue(current());
	return result;
}
