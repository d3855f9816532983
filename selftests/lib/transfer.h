/* SPDX-License-Identifier: GPL-2.0-only */
/* The transfer ioctls, and data that shows a single misplaced byte. */
#ifndef SELFTESTS_TRANSFER_H
#define SELFTESTS_TRANSFER_H

#include <dirent.h>
#include <poll.h>
#include <sys/resource.h>

#include "harness.h"

#define XFER(op_, handle_, offset_, addr_, length_)				\
	((struct ocm_ioc_xfer){ .op = (op_), .handle = (handle_), .offset = (offset_),	\
				.addr = (addr_), .length = (length_) })
#define GET(offset, buf, length)	XFER(OCM_XFER_GET, 0, offset, (uintptr_t)(buf), length)
#define PUT(offset, buf, length)	XFER(OCM_XFER_PUT, 0, offset, (uintptr_t)(buf), length)
#define COPY(offset, src, from, length)	XFER(OCM_XFER_COPY, src, offset, from, length)

/* The wrappers of ioctls return 0 or an errno. */
static inline int batch(int fd, unsigned long cmd, const struct ocm_ioc_xfer *xfers,
			unsigned int count, uint64_t *done)
{
	struct ocm_ioc_batch args = {
		.size = sizeof(args),
		.xfers = (uintptr_t)xfers,
		.count = count,
		.xfer_size = sizeof(*xfers),
	};
	int err = errno_of(ioctl(fd, cmd, &args));

	*done = args.out_done;
	return err;
}

static inline int transfer(int fd, struct ocm_ioc_xfer xfer)
{
	uint64_t done;
	int err = batch(fd, OCM_IOC_TRANSFER, &xfer, 1, &done);

	must(err ? done < xfer.length || !done : done == xfer.length);
	return err;
}

static inline void submit_all(int fd, const struct ocm_ioc_xfer *xfers, unsigned int count)
{
	uint64_t accepted;

	must(!batch(fd, OCM_IOC_SUBMIT, xfers, count, &accepted));
	must(accepted == count);
}

/* Returns the count, or minus an errno. */
static inline int reap(int fd, struct ocm_ioc_completion *ends, unsigned int max, unsigned int min,
		       int timeout_ms)
{
	struct ocm_ioc_reap args = {
		.size = sizeof(args),
		.completions = (uintptr_t)ends,
		.max = max,
		.min = min,
		.timeout_ms = timeout_ms,
	};

	return ioctl(fd, OCM_IOC_REAP, &args) ? -errno : (int)args.out_count;
}

/* As transfer(), by SUBMIT and REAP. */
static inline int transfer_async(int fd, struct ocm_ioc_xfer xfer)
{
	struct ocm_ioc_completion end = {};

	submit_all(fd, &xfer, 1);
	must(reap(fd, &end, 1, 1, -1) == 1);
	must(end.error ? end.done < xfer.length || !end.done : end.done == xfer.length);
	return end.error;
}

static inline int pin(int fd, void *buf, uint64_t length, uint32_t *handle)
{
	struct ocm_ioc_pin args = { .size = sizeof(args), .addr = (uintptr_t)buf, .length = length };
	int err = errno_of(ioctl(fd, OCM_IOC_PIN, &args));

	*handle = args.out_buffer;
	return err;
}

static inline int unpin(int fd, uint32_t handle)
{
	struct ocm_ioc_unpin args = { .size = sizeof(args), .buffer = handle };

	return errno_of(ioctl(fd, OCM_IOC_UNPIN, &args));
}

static inline struct ocm_ioc_xfer pinned(struct ocm_ioc_xfer xfer, uint32_t handle)
{
	xfer.handle = handle;
	return xfer;
}

static inline int poll_events(int fd, int timeout_ms)
{
	struct pollfd p = { .fd = fd, .events = POLLIN };

	must(poll(&p, 1, timeout_ms) >= 0);
	return p.revents;
}

/* Zeroed, page-aligned, and left for the test's exit to free. */
static inline char *buffer(size_t size)
{
	char *p = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(p != MAP_FAILED);
	return p;
}

/* A buffer of random bytes, other ones at each call. */
static inline char *noise(size_t size)
{
	static uint64_t calls;
	uint64_t state = __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED) << 32;
	uint64_t *words = (uint64_t *)buffer(size);

	for (size_t i = 0; i < (size + 7) / 8; i++)
		words[i] = random_next(&state);
	return (char *)words;
}

static inline char *copy_of(const void *data, size_t size)
{
	return memcpy(buffer(size), data, size);
}

/* Prints the first difference. */
static inline bool same(const void *seen, const void *wanted, size_t size)
{
	const unsigned char *s = seen, *w = wanted;
	size_t at = 0;

	if (!memcmp(s, w, size))
		return true;
	while (at < size - 1 && s[at] == w[at])
		at++;
	fprintf(stderr, "# byte %#zx of %#zx is %#x, not %#x\n", at, size, s[at], w[at]);
	return false;
}

/* Whether a get of the range gives @wanted. */
static inline bool holds(int fd, uint64_t offset, const void *wanted, size_t size)
{
	char *seen = memset(buffer(size), 0xa5, size);
	bool ok;

	must(!transfer(fd, GET(offset, seen, size)));
	ok = same(seen, wanted, size);
	munmap(seen, size);
	return ok;
}

/* Pages pinned for DMA, in the whole system. Exact unless that changes meanwhile. */
static inline int64_t pages_pinned(void)
{
	int64_t acquired;

	/* Each CPU holds back some of both counts, so the difference can even be negative. */
	must(!write_file("/proc/sys/vm/stat_refresh", "1"));
	acquired = read_number("/proc/vmstat", "nr_foll_pin_acquired");
	return acquired - read_number("/proc/vmstat", "nr_foll_pin_released");
}

static inline bool pins_fall_to(int64_t baseline)
{
	if (eventually(pages_pinned() <= baseline))
		return true;
	fprintf(stderr, "# %jd pages are pinned, and %jd were\n", (intmax_t)pages_pinned(),
		(intmax_t)baseline);
	return false;
}

static inline void limit_memlock(size_t bytes)
{
	struct rlimit limit = { bytes, bytes };

	must(!setrlimit(RLIMIT_MEMLOCK, &limit));
}

static inline int count_descriptors(void)
{
	DIR *dir = opendir("/proc/self/fd");
	int count = 0;

	must(dir);
	while (readdir(dir))
		count++;
	closedir(dir);
	return count;
}

static inline bool nothing_borrowed(void)
{
	return eventually(!status_number(OCM_A_BORROWED));
}

#endif
