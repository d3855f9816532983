// SPDX-License-Identifier: GPL-2.0-only
/* A mock of the module, for the tests of libocm that run on the host. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "device_mock.h"

uint64_t mock_cache[MOCK_WORDS];
int (*mock_on_transfer)(const struct ocm_ioc_xfer *xfer);
static uint64_t twin[MOCK_WORDS];

static struct {
	uint64_t words[MOCK_SIZE / sizeof(uint64_t)];
	uint32_t members;
} *donor;

/* A member is a lock on one byte of this, which lasts as long as the member's open file. */
static int roster = -1;
static __thread uint64_t dice;
static unsigned int peril;

int __real_open(const char *path, int flags, ...);
int __wrap_open(const char *path, int flags, ...);
int __wrap_ioctl(int fd, unsigned long request, void *args);

int mock_region(void)
{
	if (donor)
		must(!munmap(donor, sizeof(*donor)) && !close(roster));
	donor = shared_memory(sizeof(*donor));
	roster = memfd_create("roster", MFD_CLOEXEC);
	must(roster >= 0);
	return roster;
}

void mock_peril(uint64_t seed, unsigned int odds)
{
	dice = seed;
	peril = odds;
}

/* Whether the step fails here. Others often get to run first. */
static bool hazard(void)
{
	if (!random_below(&dice, 4))
		sched_yield();
	if (!peril || random_below(&dice, peril))
		return false;
	if (random_below(&dice, 2))
		raise(SIGKILL);
	return true;
}

int __wrap_open(const char *path, int flags, ...)
{
	char again[32];

	snprintf(again, sizeof(again), "/proc/self/fd/%d", roster);
	return __real_open(strcmp(path, OCM_DEVICE_PATH) != 0 ? path : again, flags, 0600);
}

static uint64_t *word_at(uint64_t offset)
{
	must(offset % sizeof(uint64_t) == 0 && offset < MOCK_SIZE);
	return &donor->words[offset / sizeof(uint64_t)];
}

static int do_join(int fd, struct ocm_ioc_join *args)
{
	struct flock lock = { .l_type = F_WRLCK, .l_len = 1 };

	args->out_member = __atomic_add_fetch(&donor->members, 1, __ATOMIC_SEQ_CST);
	lock.l_start = args->out_member;
	must(!fcntl(fd, F_OFD_SETLK, &lock));
	return 0;
}

static int do_member(struct ocm_ioc_member *args)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = args->member, .l_len = 1 };

	must(!fcntl(roster, F_OFD_GETLK, &lock));
	args->out_alive = lock.l_type != F_UNLCK;
	return 0;
}

static int do_atomic(struct ocm_ioc_atomic *args)
{
	uint64_t *word = word_at(args->offset), old = args->expected;

	if (hazard())
		return ECONNRESET;
	if (args->op == OCM_ATOMIC_CAS)
		__atomic_compare_exchange_n(word, &old, args->value, false, __ATOMIC_SEQ_CST,
					    __ATOMIC_SEQ_CST);
	else
		old = __atomic_fetch_add(word, args->value, __ATOMIC_SEQ_CST);
	if (hazard())
		return ECONNRESET;
	args->out_old = old;
	return 0;
}

static int do_wait(struct ocm_ioc_wait *args)
{
	uint64_t deadline = now_ms() + args->timeout_ms;

	must(args->timeout_ms >= 0);
	for (;;) {
		args->out_value = __atomic_load_n(word_at(args->offset), __ATOMIC_SEQ_CST);
		if (args->out_value != args->value)
			return 0;
		if (now_ms() >= deadline)
			return ETIMEDOUT;
		if (!random_below(&dice, 16))
			return EINTR;
		usleep(50);
	}
}

static int do_range(const struct ocm_ioc_range *args, bool acquire)
{
	for (size_t i = args->offset / 8; i < MOCK_WORDS && i * 8 < args->offset + args->length; i++) {
		if (mock_cache[i] == twin[i]) {
			if (acquire)
				mock_cache[i] = twin[i] = donor->words[i];
		} else if (!acquire) {
			if (hazard())
				return EIO;
			donor->words[i] = twin[i] = mock_cache[i];
		}
	}
	return 0;
}

/* Backwards and in halves, since a batch runs in no order. */
static int do_transfer(const struct ocm_ioc_batch *args)
{
	const struct ocm_ioc_xfer *xfers = (void *)(uintptr_t)args->xfers;

	for (size_t i = args->count; i--;) {
		char *remote = (char *)donor->words + xfers[i].offset;
		char *local = (char *)(uintptr_t)xfers[i].addr;
		char *to = xfers[i].op == OCM_XFER_PUT ? remote : local;
		char *from = xfers[i].op == OCM_XFER_PUT ? local : remote;
		size_t half = xfers[i].length / 2;

		must(xfers[i].offset + xfers[i].length <= MOCK_SIZE);
		if (!xfers[i].length)
			continue;
		if (!local)
			return EFAULT;
		memcpy(to + half, from + half, xfers[i].length - half);
		if (hazard())
			return EIO;
		memcpy(to, from, half);
	}
	return 0;
}

/* A private region is a sparse file of its size, whereas the roster is empty. */
static int do_create(int fd, const struct ocm_ioc_create *args)
{
	int file = memfd_create("region", MFD_CLOEXEC);

	must(args->length && file >= 0 && !ftruncate(file, args->length));
	must(dup3(file, fd, O_CLOEXEC) == fd && !close(file));
	return 0;
}

static int do_private_transfer(int fd, uint64_t size, const struct ocm_ioc_batch *args)
{
	const struct ocm_ioc_xfer *xfer = (void *)(uintptr_t)args->xfers;
	char *local = (char *)(uintptr_t)xfer->addr;
	int err = mock_on_transfer ? mock_on_transfer(xfer) : 0;

	must(args->count == 1 && xfer->op != OCM_XFER_COPY && xfer->offset + xfer->length <= size);
	for (uint64_t done = 0; !err && done < xfer->length;) {
		size_t left = xfer->length - done;
		ssize_t moved = xfer->op == OCM_XFER_PUT ?
				pwrite(fd, local + done, left, xfer->offset + done) :
				pread(fd, local + done, left, xfer->offset + done);

		err = errno_of(moved);
		done += moved;
	}
	return err;
}

static int dispatch(int fd, unsigned long request, void *args)
{
	struct stat file;

	if (fstat(fd, &file))
		return EBADF;
	switch (request) {
	case OCM_IOC_CREATE:
		return do_create(fd, args);
	case OCM_IOC_QUERY:
		((struct ocm_ioc_query *)args)->out_length = MOCK_SIZE;
		return 0;
	case OCM_IOC_JOIN:
		return do_join(fd, args);
	case OCM_IOC_MEMBER:
		return do_member(args);
	case OCM_IOC_ATOMIC:
		return do_atomic(args);
	case OCM_IOC_WAIT:
		return do_wait(args);
	case OCM_IOC_FLUSH:
	case OCM_IOC_ACQUIRE:
		return do_range(args, request == OCM_IOC_ACQUIRE);
	case OCM_IOC_TRANSFER:
		return file.st_size ? do_private_transfer(fd, file.st_size, args) : do_transfer(args);
	default:
		return ENOTTY;
	}
}

int __wrap_ioctl(int fd, unsigned long request, void *args)
{
	int err = dispatch(fd, request, args);

	if (err)
		errno = err;
	return err ? -1 : 0;
}
