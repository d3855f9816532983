// SPDX-License-Identifier: MIT
/* The original interface: copies. Each checks all its ranges before it moves a byte. */
#include <inttypes.h>
#include <string.h>

#include "original.h"

static bool on_gpu(const struct lib_alloc *alloc)
{
	return alloc->kind == OCM_LOCAL_GPU;
}

static int check_range(const char *fn, const char *what, uint64_t size, uint64_t offset,
		       uint64_t bytes)
{
	bool overflows = offset > INT64_MAX || bytes > INT64_MAX - offset;

	if (!overflows && offset + bytes <= size)
		return 0;
	return ocm__fail(fn, overflows ? EOVERFLOW : ERANGE,
			 "%" PRIu64 " bytes at %" PRIu64 " do not fit in the %s buffer of %" PRIu64,
			 bytes, offset, what, size);
}

static int check_local(const char *fn, const struct lib_alloc *alloc, uint64_t offset,
		       uint64_t bytes)
{
	const char *what = alloc->remote_bytes ? "staging" : on_gpu(alloc) ? "GPU" : "host";

	return check_range(fn, what, alloc->local_bytes, offset, bytes);
}

static int check_remote(const char *fn, const struct lib_alloc *alloc, uint64_t offset,
			uint64_t bytes)
{
	if (!alloc->remote_bytes)
		return ocm__fail(fn, EINVAL, "a local allocation has no remote buffer");
	if (alloc->region < 0)
		return ocm__fail(fn, EBADF, "ocm_tini() has given the remote buffer back");
	return check_range(fn, "remote", alloc->remote_bytes, offset, bytes);
}

static int move(const char *fn, const struct lib_alloc *alloc, enum ocm_op op, void *buf,
		uint64_t offset, uint64_t bytes)
{
	struct ocm_xfer xfer = { .op = op, .offset = offset, .buf = buf, .length = bytes };

	return ocm__transfer(fn, alloc->region, &xfer, 1, NULL);
}

static int onesided(const char *fn, const struct lib_alloc *alloc, enum ocm_op op,
		    const struct ocm_params *p)
{
	if (check_remote(fn, alloc, p->dest_offset, p->bytes) ||
	    check_local(fn, alloc, p->src_offset, p->bytes))
		return -1;
	return move(fn, alloc, op, alloc->local + p->src_offset, p->dest_offset, p->bytes);
}

int ocm_copy_onesided(ocm_alloc_t alloc, ocm_param_t params)
{
	int ret;

	if (!params)
		return ocm__fail(__func__, EINVAL, "params is NULL");
	if (ocm__alloc_ref(__func__, alloc))
		return -1;
	ret = onesided(__func__, alloc, params->op_flag ? OCM_PUT : OCM_GET, params);
	ocm__alloc_unref(alloc);
	return ret;
}

static int gpu_to_gpu(const char *fn, const struct lib_alloc *dst, const struct lib_alloc *src,
		      const struct ocm_params *p)
{
	if (dst == src && p->src_offset < p->dest_offset + p->bytes &&
	    p->dest_offset < p->src_offset + p->bytes)
		return ocm__fail(fn, EINVAL,
				 "source and destination must not overlap within one GPU buffer");
	/* The destination's stream does not wait for the kernels of another device. */
	if (src->gpu.context != dst->gpu.context && ocm__gpu_sync(fn, &src->gpu))
		return -1;
	return ocm__gpu_copy(fn, &dst->gpu, GPU_TO_GPU, dst->local + p->dest_offset,
			     src->local + p->src_offset, p->bytes);
}

/* Between the local buffers, be they host, staging or GPU buffers. */
static int copy_local(const char *fn, const struct lib_alloc *dst, const struct lib_alloc *src,
		      const struct ocm_params *p)
{
	char *to, *from;

	if (check_local(fn, src, p->src_offset, p->bytes) ||
	    check_local(fn, dst, p->dest_offset, p->bytes))
		return -1;
	if (on_gpu(src) && on_gpu(dst))
		return gpu_to_gpu(fn, dst, src, p);

	to = dst->local + p->dest_offset;
	from = src->local + p->src_offset;
	if (on_gpu(src))
		return ocm__gpu_copy(fn, &src->gpu, GPU_TO_HOST, to, from, p->bytes);
	if (on_gpu(dst))
		return ocm__gpu_copy(fn, &dst->gpu, HOST_TO_GPU, to, from, p->bytes);
	memmove(to, from, p->bytes);
	return 0;
}

static int host_to_remote(const char *fn, const struct lib_alloc *dst, const struct lib_alloc *src,
			  const struct ocm_params *p)
{
	if (check_remote(fn, dst, p->dest_offset_2, p->bytes) ||
	    check_local(fn, dst, p->src_offset_2, p->bytes) || copy_local(fn, dst, src, p))
		return -1;
	return move(fn, dst, OCM_PUT, dst->local + p->src_offset_2, p->dest_offset_2, p->bytes);
}

static int remote_to_host(const char *fn, const struct lib_alloc *dst, const struct lib_alloc *src,
			  const struct ocm_params *p)
{
	if (check_local(fn, dst, p->dest_offset, p->bytes) || onesided(fn, src, OCM_GET, p))
		return -1;
	return copy_local(fn, dst, src, p);
}

static int remote_to_remote(const char *fn, const struct lib_alloc *dst,
			    const struct lib_alloc *src, const struct ocm_params *p)
{
	struct ocm_xfer xfer = {
		.op = OCM_COPY,
		.offset = p->dest_offset,
		.length = p->bytes,
		.src = src->region,
		.src_offset = p->src_offset,
	};

	if (check_remote(fn, src, p->src_offset, p->bytes) ||
	    check_remote(fn, dst, p->dest_offset, p->bytes))
		return -1;
	return ocm__transfer(fn, dst->region, &xfer, 1, NULL);
}

static int gpu_to_remote(const char *fn, struct lib_alloc *dst, const struct lib_alloc *src,
			 const struct ocm_params *p)
{
	struct ocm__leg fill = { p->src_offset, p->dest_offset, p->bytes };
	struct ocm__leg drain = { p->src_offset_2, p->dest_offset_2, p->bytes };

	if (check_remote(fn, dst, drain.to, p->bytes) || check_local(fn, dst, drain.from, p->bytes) ||
	    check_local(fn, src, fill.from, p->bytes) || check_local(fn, dst, fill.to, p->bytes))
		return -1;
	return ocm__pipeline(fn, dst, src, OCM_PUT, fill, drain);
}

static int remote_to_gpu(const char *fn, const struct lib_alloc *dst, struct lib_alloc *src,
			 const struct ocm_params *p)
{
	/* dest_offset is the remote one, as in ocm_copy_onesided(). */
	struct ocm__leg fill = { p->dest_offset, p->src_offset, p->bytes };
	struct ocm__leg drain = { p->src_offset_2, p->dest_offset_2, p->bytes };

	if (check_remote(fn, src, fill.from, p->bytes) || check_local(fn, src, fill.to, p->bytes) ||
	    check_local(fn, src, drain.from, p->bytes) || check_local(fn, dst, drain.to, p->bytes))
		return -1;
	return ocm__pipeline(fn, src, dst, OCM_GET, fill, drain);
}

static int copy(const char *fn, struct lib_alloc *dst, struct lib_alloc *src,
		const struct ocm_params *p)
{
	if (on_gpu(src) && dst->remote_bytes)
		return gpu_to_remote(fn, dst, src, p);
	if (src->remote_bytes && on_gpu(dst))
		return remote_to_gpu(fn, dst, src, p);
	if (src->remote_bytes)
		return dst->remote_bytes ? remote_to_remote(fn, dst, src, p) :
					   remote_to_host(fn, dst, src, p);
	return dst->remote_bytes ? host_to_remote(fn, dst, src, p) : copy_local(fn, dst, src, p);
}

int ocm_copy(ocm_alloc_t dst, ocm_alloc_t src, ocm_param_t params)
{
	int ret = -1;

	if (!params)
		return ocm__fail(__func__, EINVAL, "params is NULL");
	if (ocm__alloc_ref(__func__, dst))
		return -1;
	if (!ocm__alloc_ref(__func__, src)) {
		/* An op_flag of 0 reverses the direction. */
		ocm_alloc_t to = params->op_flag ? dst : src;
		ocm_alloc_t from = params->op_flag ? src : dst;

		ret = copy(__func__, to, from, params);
		ocm__alloc_unref(src);
	}
	ocm__alloc_unref(dst);
	return ret;
}

static int copy_whole(const char *fn, struct lib_alloc *alloc, enum ocm_op op, void *buf)
{
	void *to, *from;
	int ret = 0;

	if (!buf)
		return ocm__fail(fn, EFAULT, "the buffer is NULL");
	if (ocm__alloc_ref(fn, alloc))
		return -1;

	to = op == OCM_PUT ? alloc->local : buf;
	from = op == OCM_PUT ? buf : alloc->local;
	if (on_gpu(alloc))
		ret = ocm__gpu_copy(fn, &alloc->gpu, op == OCM_PUT ? HOST_TO_GPU : GPU_TO_HOST, to,
				    from, alloc->local_bytes);
	else if (!alloc->remote_bytes)
		memmove(to, from, alloc->local_bytes);
	else if (check_remote(fn, alloc, 0, alloc->remote_bytes))
		ret = -1;
	else
		ret = move(fn, alloc, op, buf, 0, alloc->remote_bytes);
	ocm__alloc_unref(alloc);
	return ret;
}

int ocm_copy_in(ocm_alloc_t dst, void *src)
{
	return copy_whole(__func__, dst, OCM_PUT, src);
}

int ocm_copy_out(void *dst, ocm_alloc_t src)
{
	return copy_whole(__func__, src, OCM_GET, dst);
}
