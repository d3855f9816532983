// SPDX-License-Identifier: MIT
/*
 * The original interface: copies between a GPU and a remote buffer. One leg fills a range of
 * the staging buffer, and the other drains a range, which need not be the same. They run at
 * once, a chunk at a time, yet the result is as if the fill had ended before the drain began.
 */
#include <sys/param.h>

#include "original.h"

/* Large, because the network idles for a round trip after each. */
#define CHUNK	((uint64_t)4 << 20)

static int run_legs(const char *fn, const struct lib_alloc *remote, const struct lib_alloc *gpu,
		    enum ocm_op op, struct ocm__leg fill, struct ocm__leg drain)
{
	char *in = remote->local + fill.to, *out = remote->local + drain.from;
	struct ocm_xfer xfer = {
		.op = op,
		.offset = op == OCM_PUT ? drain.to : fill.from,
		.buf = op == OCM_PUT ? out : in,
		.length = op == OCM_PUT ? drain.bytes : fill.bytes,
	};
	int err = 0;

	if (op == OCM_PUT ? ocm__gpu_start(fn, GPU_TO_HOST, in, gpu->local + fill.from, fill.bytes) :
			    ocm__gpu_start(fn, HOST_TO_GPU, gpu->local + drain.to, out, drain.bytes))
		return -1;
	if (xfer.length && ocm__transfer(fn, remote->region, &xfer, 1, NULL))
		err = errno;
	/* Also after a failure, so that the GPU is done with the buffers. */
	if (ocm__gpu_wait(fn) && !err)
		return -1;
	if (err)
		errno = err;
	return err ? -1 : 0;
}

/* How far @drain can go before it meets a byte that @fill has yet to write. */
static uint64_t drainable(struct ocm__leg fill, struct ocm__leg drain)
{
	if (!fill.bytes || drain.from >= fill.to + fill.bytes)
		return drain.bytes;
	return drain.from < fill.to ? MIN(drain.bytes, fill.to - drain.from) : 0;
}

/* Takes up to @limit bytes, and at most a chunk, off the front of @leg. */
static struct ocm__leg take_chunk(struct ocm__leg *leg, uint64_t limit)
{
	struct ocm__leg chunk = { leg->from, leg->to, MIN(limit, CHUNK) };

	leg->from += chunk.bytes;
	leg->to += chunk.bytes;
	leg->bytes -= chunk.bytes;
	return chunk;
}

int ocm__pipeline(const char *fn, struct lib_alloc *remote, const struct lib_alloc *gpu,
		  enum ocm_op op, struct ocm__leg fill, struct ocm__leg drain)
{
	int ret;

	if (ocm__gpu_enter(fn, &gpu->gpu))
		return -1;
	/*
	 * The driver copies in the background only if the memory is pinned. The module pins the
	 * pages of each transfer by itself, and ocm_pin() would count against RLIMIT_MEMLOCK.
	 */
	if (fill.bytes && !__atomic_exchange_n(&remote->pin_tried, true, __ATOMIC_RELAXED))
		ocm__gpu_pin(fn, &remote->gpu, remote->local, remote->local_bytes);

	/* The program's earlier work on the GPU may still be using the staging buffer. */
	ret = ocm__gpu_wait(fn);
	while (!ret && (fill.bytes || drain.bytes)) {
		struct ocm__leg out = take_chunk(&drain, drainable(fill, drain));
		struct ocm__leg in = take_chunk(&fill, fill.bytes);

		ret = run_legs(fn, remote, gpu, op, in, out);
	}
	ocm__gpu_leave();
	return ret;
}
