// SPDX-License-Identifier: MIT
/* Strided transfers, as batches of plain ones. */
#include "internal.h"

/* Finds where the last block ends. Fails if that is past @limit. */
static bool find_end(uint64_t start, uint64_t stride, const struct ocm_stride *shape,
		     uint64_t limit, uint64_t *end)
{
	return !__builtin_mul_overflow(stride, shape->count - 1, end) &&
	       !__builtin_add_overflow(*end, start, end) &&
	       !__builtin_add_overflow(*end, shape->length, end) && *end <= limit;
}

static int check_shape(const char *fn, int region, const struct ocm_xfer *first,
		       const struct ocm_stride *shape)
{
	uint64_t dst_stride = first->op == OCM_PUT ? shape->region_stride : shape->buf_stride;
	uint64_t end, length;

	if (shape->count > 1 && dst_stride < shape->length)
		return ocm__fail(fn, EINVAL,
				 "the destination's stride is less than the length of a block");
	if (!find_end((uintptr_t)first->buf, shape->buf_stride, shape, UINTPTR_MAX, &end) ||
	    !find_end(first->offset, shape->region_stride, shape, INT64_MAX, &end))
		return ocm__fail(fn, EOVERFLOW, "the last block's position overflows");

	/*
	 * The module checks one batch at a time. With several batches, check the whole
	 * range here, so that a bad range moves nothing.
	 */
	if (shape->count <= OCM_BATCH_MAX)
		return 0;
	if (ocm__length(fn, region, &length))
		return -1;
	if (end > length)
		return ocm__fail(fn, ERANGE, "the last block ends past the region");
	return 0;
}

static int run_blocks(const char *fn, int region, struct ocm_xfer next,
		      const struct ocm_stride *shape, uint64_t *done)
{
	size_t room = shape->count < OCM_BATCH_MAX ? shape->count : OCM_BATCH_MAX;
	struct ocm_xfer *batch = malloc(room * sizeof(*batch));
	size_t left = shape->count;
	int ret = 0;

	if (!batch)
		return ocm__fail(fn, ENOMEM, "out of local memory");

	next.length = shape->length;
	while (left && !ret) {
		unsigned int count;
		uint64_t moved;

		for (count = 0; count < room && left; count++, left--) {
			batch[count] = next;
			next.offset += shape->region_stride;
			next.buf = (char *)next.buf + shape->buf_stride;
		}
		ret = ocm__transfer(fn, region, batch, count, &moved);
		*done += moved;
	}
	free(batch);
	return ret;
}

static int strided(const char *fn, int region, struct ocm_xfer first,
		   const struct ocm_stride *shape, uint64_t *done)
{
	uint64_t unwanted;

	if (!done)
		done = &unwanted;
	*done = 0;
	if (!shape)
		return ocm__fail(fn, EFAULT, "shape is NULL");
	if (!shape->count || !shape->length)
		return ocm__transfer(fn, region, &first, 1, done);
	if (check_shape(fn, region, &first, shape))
		return -1;

	/* Blocks that are contiguous in both the buffer and the region need one transfer. */
	if (shape->buf_stride == shape->length && shape->region_stride == shape->length) {
		first.length = (uint64_t)shape->length * shape->count;
		return ocm__transfer(fn, region, &first, 1, done);
	}
	return run_blocks(fn, region, first, shape, done);
}

int ocm_put_strided(int region, uint64_t offset, const void *buf, const struct ocm_stride *shape,
		    uint64_t *done)
{
	struct ocm_xfer first = { .op = OCM_PUT, .offset = offset, .buf = (void *)buf };

	return strided(__func__, region, first, shape, done);
}

int ocm_get_strided(int region, uint64_t offset, void *buf, const struct ocm_stride *shape,
		    uint64_t *done)
{
	struct ocm_xfer first = { .op = OCM_GET, .offset = offset, .buf = buf };

	return strided(__func__, region, first, shape, done);
}
