// SPDX-License-Identifier: MIT
/* Creating regions, asking about them, and acting on their ranges. */
#include <assert.h>
#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "internal.h"

#define ATTR_SIZE_MIN	(offsetof(struct ocm_attr, node) + sizeof(uint32_t))
#define ATTR_SIZE_MAX	4096
#define ATTR_FLAGS	(OCM_ATTR_NODE | OCM_ATTR_THIN | OCM_ATTR_PERSISTENT | OCM_ATTR_DRAFT | \
			 OCM_ATTR_ENCRYPT | OCM_ATTR_WAIT)
#define INFO_SIZE_MIN	(offsetof(struct ocm_info, stall_ns) + sizeof(uint64_t))

static_assert(sizeof(struct ocm_span) == sizeof(struct ocm_ioc_span) &&
	      offsetof(struct ocm_span, length) == offsetof(struct ocm_ioc_span, length),
	      "the module fills spans in place");
static_assert((int)OCM_STATE_HEALTHY == OCM_HEALTHY && (int)OCM_STATE_DEGRADED == OCM_DEGRADED &&
	      (int)OCM_STATE_LOST == OCM_LOST, "states pass through");

int ocm__open(const char *fn)
{
	int fd = open(OCM_DEVICE_PATH, O_RDWR | O_CLOEXEC);

	return fd < 0 ? ocm__explain(fn, STEP_OPEN) : fd;
}

int ocm__reopen(int region)
{
	struct ocm_ioc_reopen args = { .size = sizeof(args) };

	/* With an older module, or no descriptor to spare, the device's file does all else. */
	if (!ioctl(region, OCM_IOC_REOPEN, &args)) {
		dup3(args.out_fd, region, O_CLOEXEC);
		close(args.out_fd);
	}
	return region;
}

/* Preserves errno, for error paths. */
void ocm__close(int fd)
{
	int saved = errno;

	close(fd);
	errno = saved;
}

static int check_attr(const char *fn, const struct ocm_attr *attr)
{
	const unsigned char *bytes = (const unsigned char *)attr;

	if (attr->size < ATTR_SIZE_MIN || attr->size > ATTR_SIZE_MAX)
		return ocm__fail(fn, attr->size < ATTR_SIZE_MIN ? EINVAL : E2BIG,
				 "attr.size is %u: set it to sizeof(struct ocm_attr)", attr->size);
	for (size_t i = sizeof(*attr); i < attr->size; i++)
		if (bytes[i])
			return ocm__fail(fn, E2BIG, "attr sets a field that needs a newer libocm");
	if (attr->flags & ~ATTR_FLAGS)
		return ocm__fail(fn, EOPNOTSUPP, "attr.flags has unknown bits: %#x",
				 attr->flags & ~ATTR_FLAGS);
	if ((attr->flags & OCM_ATTR_NODE) && (attr->flags & OCM_ATTR_THIN))
		return ocm__fail(fn, EINVAL, "OCM_ATTR_NODE and OCM_ATTR_THIN do not go together");
	if (attr->copies > OCM_MAX_COPIES)
		return ocm__fail(fn, EINVAL, "attr.copies is %u: use 1 to %d, or 0 for the default",
				 attr->copies, OCM_MAX_COPIES);
	return 0;
}

static const char *skip_blanks(const char *s)
{
	while (isspace((unsigned char)*s))
		s++;
	return s;
}

/* A variable of one digit. If it is unset or empty, *number stays as it is. */
static int read_environment(const char *fn, const char *name, int min, int max, uint32_t *number)
{
	const char *value = secure_getenv(name);
	const char *digit = skip_blanks(value ? value : "");

	if (!*digit)
		return 0;
	if (*digit < '0' + min || *digit > '0' + max || *skip_blanks(digit + 1))
		return ocm__fail(fn, EINVAL,
				 "%s is '%.32s': set it to a number from %d to %d, or unset it",
				 name, value, min, max);
	*number = *digit - '0';
	return 0;
}

int ocm__read_attr(const char *fn, const struct ocm_attr *attr, struct ocm_attr *wanted)
{
	*wanted = (struct ocm_attr){ .size = sizeof(*wanted) };
	if (attr) {
		if (check_attr(fn, attr))
			return -1;
		memcpy(wanted, attr, MIN(attr->size, sizeof(*wanted)));
	}
	if (wanted->expire_ms && !(wanted->flags & OCM_ATTR_PERSISTENT))
		return ocm__fail(fn, EINVAL, "attr.expire_ms needs the flag OCM_ATTR_PERSISTENT");
	if (wanted->copies)
		return 0;
	return read_environment(fn, "OCM_COPIES", 1, OCM_MAX_COPIES, &wanted->copies);
}

int ocm__create(const char *fn, uint64_t size, const struct ocm_attr *attr)
{
	struct ocm_ioc_create args = { .size = sizeof(args), .length = size };
	struct ocm_attr wanted;
	uint32_t encrypt = 0;
	int region;

	if (ocm__read_attr(fn, attr, &wanted) || read_environment(fn, "OCM_ENCRYPT", 0, 1, &encrypt))
		return -1;
	if (wanted.flags & (OCM_ATTR_PERSISTENT | OCM_ATTR_DRAFT))
		return ocm__fail(fn, EINVAL,
				 "a persistent region or a draft needs a name: use ocm_open()");
	if (wanted.flags & OCM_ATTR_WAIT)
		return ocm__fail(fn, EINVAL, "only ocm_open() waits for silent nodes");
	args.flags = (wanted.flags & OCM_ATTR_NODE ? OCM_CREATE_NODE : 0) |
		     (wanted.flags & OCM_ATTR_THIN ? OCM_CREATE_THIN : 0) |
		     (encrypt || wanted.flags & OCM_ATTR_ENCRYPT ? OCM_CREATE_ENCRYPT : 0);
	args.copies = wanted.copies;
	args.node = wanted.node;

	region = ocm__open(fn);
	if (region < 0)
		return -1;
	if (ioctl(region, OCM_IOC_CREATE, &args)) {
		ocm__close(region);
		return ocm__explain(fn, STEP_CREATE);
	}
	ocm__log(fn, "created region %" PRIu64 " of %" PRIu64 " bytes",
		 (uint64_t)args.out_id, size);
	return region;
}

int ocm_create(uint64_t size, const struct ocm_attr *attr)
{
	int region = ocm__create(__func__, size, attr);

	return region < 0 ? -1 : ocm__reopen(region);
}

int ocm_snapshot(int region)
{
	struct ocm_ioc_snapshot args = { .size = sizeof(args), .source = region };
	int snapshot = ocm__open(__func__);

	if (snapshot < 0)
		return -1;
	if (ioctl(snapshot, OCM_IOC_SNAPSHOT, &args)) {
		/* If @region was not open, ocm__open() may have reused its number. */
		if (snapshot == region)
			errno = EBADF;
		ocm__close(snapshot);
		return ocm__explain(__func__, STEP_SNAPSHOT);
	}
	ocm__log(__func__, "created region %" PRIu64 " as a snapshot", (uint64_t)args.out_id);
	return ocm__reopen(snapshot);
}

static int query(const char *fn, int region, struct ocm_info *info)
{
	struct ocm_ioc_query args = { .size = sizeof(args) };
	int ret = ioctl(region, OCM_IOC_QUERY, &args);

	*info = (struct ocm_info){
		.id = args.out_id,
		.length = args.out_length,
		.copies = args.out_copies,
		.state = args.out_health,
		.resident = args.out_resident,
		.dirty = args.out_dirty,
		.degraded = args.out_degraded,
		.lost = args.out_lost,
		.faults = args.out_faults,
		.read = args.out_read,
		.prefetched = args.out_prefetched,
		.written = args.out_written,
		.stall_ns = args.out_stall_ns,
	};
	return ret ? ocm__explain(fn, STEP_OTHER) : 0;
}

int ocm__length(const char *fn, int region, uint64_t *length)
{
	struct ocm_info info;
	int ret = query(fn, region, &info);

	*length = info.length;
	return ret;
}

int ocm_query(int region, struct ocm_info *info, size_t info_size)
{
	struct ocm_info known;

	if (!info)
		return ocm__fail(__func__, EFAULT, "info is NULL");
	if (info_size < INFO_SIZE_MIN)
		return ocm__fail(__func__, EINVAL, "info_size must be sizeof(struct ocm_info)");
	if (query(__func__, region, &known))
		return -1;

	memset(info, 0, info_size);
	memcpy(info, &known, info_size < sizeof(known) ? info_size : sizeof(known));
	return 0;
}

int ocm_lost(int region, uint64_t offset, struct ocm_span *spans, unsigned int max)
{
	struct ocm_ioc_lost args = {
		.size = sizeof(args),
		.offset = offset,
		.spans = (uintptr_t)spans,
		.max = max,
	};

	if (ioctl(region, OCM_IOC_LOST, &args))
		return ocm__explain(__func__, STEP_OTHER);
	return (int)args.out_count;
}

int ocm__range_ioctl(const char *fn, unsigned long request, enum ocm__step step, int region,
		     uint64_t offset, uint64_t length)
{
	struct ocm_ioc_range args = { .size = sizeof(args), .offset = offset, .length = length };

	return ioctl(region, request, &args) ? ocm__explain(fn, step) : 0;
}

int ocm_prefetch(int region, uint64_t offset, uint64_t length)
{
	return ocm__range_ioctl(__func__, OCM_IOC_PREFETCH, STEP_OTHER, region, offset, length);
}

int ocm_flush(int region, uint64_t offset, uint64_t length)
{
	return ocm__range_ioctl(__func__, OCM_IOC_FLUSH, STEP_OTHER, region, offset, length);
}

int ocm_evict(int region, uint64_t offset, uint64_t length)
{
	return ocm__range_ioctl(__func__, OCM_IOC_EVICT, STEP_OTHER, region, offset, length);
}

int ocm_discard(int region, uint64_t offset, uint64_t length)
{
	return ocm__range_ioctl(__func__, OCM_IOC_DISCARD, STEP_DISCARD, region, offset, length);
}

int ocm_reserve(int region, uint64_t offset, uint64_t length)
{
	return ocm__range_ioctl(__func__, OCM_IOC_RESERVE, STEP_RESERVE, region, offset, length);
}

int ocm_unreserve(int region, uint64_t offset, uint64_t length)
{
	return ocm__range_ioctl(__func__, OCM_IOC_UNRESERVE, STEP_UNRESERVE, region, offset, length);
}

int ocm_release(int region, uint64_t offset, uint64_t length)
{
	return ocm__range_ioctl(__func__, OCM_IOC_FLUSH, STEP_OTHER, region, offset, length);
}

int ocm_acquire(int region, uint64_t offset, uint64_t length)
{
	return ocm__range_ioctl(__func__, OCM_IOC_ACQUIRE, STEP_OTHER, region, offset, length);
}
