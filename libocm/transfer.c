// SPDX-License-Identifier: MIT
/* Explicit transfers, waited for or not, and pinned buffers. */
#include <assert.h>
#include <stddef.h>
#include <sys/ioctl.h>

#include "internal.h"

#define ON_STACK	32	/* transfers; a larger batch is worth a malloc() */

#define IN_PLACE(field) \
	(offsetof(struct ocm_completion, field) == offsetof(struct ocm_ioc_completion, field))

static_assert(sizeof(struct ocm_completion) == sizeof(struct ocm_ioc_completion) &&
	      IN_PLACE(user_data) && IN_PLACE(done) && IN_PLACE(error),
	      "the module fills completions in place");
static_assert((int)OCM_GET == OCM_XFER_GET && (int)OCM_PUT == OCM_XFER_PUT &&
	      (int)OCM_COPY == OCM_XFER_COPY, "operations pass through");
static_assert(OCM_BATCH_MAX == OCM_MAX_BATCH && OCM_PENDING_MAX == OCM_MAX_PENDING,
	      "the header states the module's limits");

static struct ocm_ioc_xfer to_ioc(const struct ocm_xfer *xfer)
{
	bool copy = xfer->op == OCM_COPY;

	return (struct ocm_ioc_xfer){
		.op = xfer->op,
		.handle = copy ? (uint32_t)xfer->src : xfer->pin,
		.offset = xfer->offset,
		.addr = copy ? xfer->src_offset : (uintptr_t)xfer->buf,
		.length = xfer->length,
		.user_data = xfer->user_data,
	};
}

static int run_batch(const char *fn, unsigned long request, int region,
		     const struct ocm_xfer *xfers, unsigned int count, uint64_t *done)
{
	struct ocm_ioc_xfer small[ON_STACK], *list = small;
	struct ocm_ioc_batch args = {
		.size = sizeof(args),
		.count = count,
		.xfer_size = sizeof(*list),
	};
	int ret;

	*done = 0;
	if (count > OCM_BATCH_MAX)
		return ocm__fail(fn, E2BIG, "a batch takes at most %d transfers, not %u: split it",
				 OCM_BATCH_MAX, count);
	if (count && !xfers)
		return ocm__fail(fn, EFAULT, "xfers is NULL");
	if (count > ON_STACK) {
		list = malloc(count * sizeof(*list));
		if (!list)
			return ocm__fail(fn, ENOMEM, "out of local memory");
	}
	for (unsigned int i = 0; i < count; i++)
		list[i] = to_ioc(&xfers[i]);

	args.xfers = (uintptr_t)list;
	ret = ioctl(region, request, &args) ? ocm__explain(fn, STEP_TRANSFER) : 0;
	*done = args.out_done;
	if (list != small)
		free(list);
	return ret;
}

int ocm__transfer(const char *fn, int region, const struct ocm_xfer *xfers, unsigned int count,
		  uint64_t *done)
{
	uint64_t unwanted;

	return run_batch(fn, OCM_IOC_TRANSFER, region, xfers, count, done ? done : &unwanted);
}

int ocm_transfer(int region, const struct ocm_xfer *xfers, unsigned int count, uint64_t *done)
{
	return ocm__transfer(__func__, region, xfers, count, done);
}

int ocm_put(int region, uint64_t offset, const void *buf, size_t length, uint64_t *done)
{
	struct ocm_xfer xfer = {
		.op = OCM_PUT,
		.offset = offset,
		.buf = (void *)buf,
		.length = length,
	};

	return ocm__transfer(__func__, region, &xfer, 1, done);
}

int ocm_get(int region, uint64_t offset, void *buf, size_t length, uint64_t *done)
{
	struct ocm_xfer xfer = { .op = OCM_GET, .offset = offset, .buf = buf, .length = length };

	return ocm__transfer(__func__, region, &xfer, 1, done);
}

int ocm_copy_range(int region, uint64_t offset, int src, uint64_t src_offset, uint64_t length,
		   uint64_t *done)
{
	struct ocm_xfer xfer = {
		.op = OCM_COPY,
		.offset = offset,
		.length = length,
		.src = src,
		.src_offset = src_offset,
	};

	return ocm__transfer(__func__, region, &xfer, 1, done);
}

int ocm_submit(int region, const struct ocm_xfer *xfers, unsigned int count)
{
	uint64_t accepted;

	if (run_batch(__func__, OCM_IOC_SUBMIT, region, xfers, count, &accepted))
		return -1;
	return (int)accepted;
}

int ocm_reap(int region, struct ocm_completion *completions, unsigned int max, unsigned int min,
	     int timeout_ms)
{
	struct ocm_ioc_reap args = {
		.size = sizeof(args),
		.completions = (uintptr_t)completions,
		.max = max,
		.min = min,
		.timeout_ms = timeout_ms,
	};

	if (ioctl(region, OCM_IOC_REAP, &args))
		return ocm__explain(__func__, STEP_REAP);
	return (int)args.out_count;
}

int ocm_pin(int region, void *buf, size_t length, uint32_t *pin)
{
	struct ocm_ioc_pin args = {
		.size = sizeof(args),
		.addr = (uintptr_t)buf,
		.length = length,
	};

	if (!pin)
		return ocm__fail(__func__, EFAULT, "pin is NULL");
	if (ioctl(region, OCM_IOC_PIN, &args))
		return ocm__explain(__func__, STEP_PIN);
	*pin = args.out_buffer;
	return 0;
}

int ocm_unpin(int region, uint32_t pin)
{
	struct ocm_ioc_unpin args = { .size = sizeof(args), .buffer = pin };

	return ioctl(region, OCM_IOC_UNPIN, &args) ? ocm__explain(__func__, STEP_PIN) : 0;
}
