// SPDX-License-Identifier: MIT
/* Opening and locking handles, and their operations on shared words. See handle.h. */
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "handle.h"

#define NS_PER_MS	1000000ULL
#define NS_PER_S	1000000000ULL
#define FIRST_SLICE_MS	20
#define LAST_SLICE_MS	320

/*
 * Held across fork(), and while a handle's descriptor is opened or closed, so that a
 * child finds and closes every such descriptor.
 */
static pthread_mutex_t handles_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, ocm__handle) handles;
static int cancel_state;	/* of the thread that holds the lock */

static void lock_handles(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	pthread_mutex_lock(&handles_lock);
	cancel_state = state;
}

static void unlock_handles(void)
{
	int state = cancel_state;

	pthread_mutex_unlock(&handles_lock);
	pthread_setcancelstate(state, &state);
}

static void drop_descriptor(struct ocm__handle *handle)
{
	if (handle->fd >= 0)
		ocm__close(handle->fd);
	handle->fd = -1;
}

static void mark_inherited(void)
{
	struct ocm__handle *handle;

	LIST_FOREACH(handle, &handles, entry) {
		handle->inherited = true;
		drop_descriptor(handle);
	}
	unlock_handles();
}

__attribute__((constructor)) static void guard_fork(void)
{
	pthread_atfork(lock_handles, unlock_handles, mark_inherited);
}

static bool fits(uint64_t offset, uint64_t size, uint64_t length)
{
	return offset <= length && size <= length - offset;
}

int ocm__handle_open(struct ocm__handle *handle, const char *fn, int region, uint64_t offset,
		     uint64_t size, const struct ocm_span *data)
{
	pthread_mutexattr_t checked;
	uint64_t length;

	if (offset % OCM_WORD)
		return ocm__fail(fn, EINVAL, "the offset must be a multiple of 8");
	if (ocm__length(fn, region, &length))
		return -1;
	if (!fits(offset, size, length))
		return ocm__fail(fn, ERANGE,
				 "it takes %" PRIu64 " bytes at %" PRIu64 ", and the region has %" PRIu64,
				 size, offset, length);
	if (data && !fits(data->offset, data->length, length))
		return ocm__fail(fn, ERANGE, "the span ends past the region");
	*handle = (struct ocm__handle){
		.fn = fn,
		.base = offset,
		.data = data ? *data : (struct ocm_span){ 0, length },
	};

	pthread_mutexattr_init(&checked);
	pthread_mutexattr_settype(&checked, PTHREAD_MUTEX_ERRORCHECK);
	pthread_mutex_init(&handle->lock, &checked);
	pthread_mutexattr_destroy(&checked);

	lock_handles();
	handle->fd = ocm__open(fn);
	LIST_INSERT_HEAD(&handles, handle, entry);
	unlock_handles();
	if (handle->fd >= 0 && !ocm__join(fn, handle->fd, region, &handle->member)) {
		if (handle->member != OCM_NO_MEMBER)
			return 0;
		ocm__fail(fn, ENFILE, "the region has run out of member numbers");
	}
	ocm__handle_close(handle);
	return -1;
}

int ocm__handle_abort(struct ocm__handle *handle)
{
	lock_handles();
	drop_descriptor(handle);
	unlock_handles();
	return -1;
}

void ocm__handle_close(struct ocm__handle *handle)
{
	lock_handles();
	drop_descriptor(handle);
	LIST_REMOVE(handle, entry);
	unlock_handles();
	if (!handle->inherited)
		pthread_mutex_destroy(&handle->lock);
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

bool ocm__timer_expired(const struct ocm__timer *timer)
{
	return now_ns() >= timer->deadline;
}

static int lock_until(struct ocm__handle *handle, uint64_t deadline)
{
	struct timespec until = { (time_t)(deadline / NS_PER_S), (long)(deadline % NS_PER_S) };

	if (deadline == UINT64_MAX)
		return pthread_mutex_lock(&handle->lock);
	return pthread_mutex_clocklock(&handle->lock, CLOCK_MONOTONIC, &until);
}

int ocm__handle_enter(struct ocm__handle *handle, const char *fn, struct ocm__timer *timer,
		      int timeout_ms)
{
	int err;

	*timer = (struct ocm__timer){
		.deadline = timeout_ms < 0 ? UINT64_MAX : now_ns() + timeout_ms * NS_PER_MS,
		.slice_ms = FIRST_SLICE_MS,
	};
	if (timeout_ms < -1)
		return ocm__fail(fn, EINVAL, "the timeout must be at least -1");
	if (handle->inherited)
		return ocm__fail(fn, EBADF, "the handle is the parent's: open another after fork()");

	err = lock_until(handle, timer->deadline);
	if (err)
		return ocm__fail(fn, err, err == EDEADLK ? "this thread holds it already" :
				 "another thread has the handle");
	if (handle->fd < 0) {
		ocm__handle_leave(handle);
		return ocm__fail(fn, ENOTCONN, "an earlier failure has ended the handle: close it");
	}
	handle->fn = fn;
	return 0;
}

void ocm__handle_leave(struct ocm__handle *handle)
{
	pthread_mutex_unlock(&handle->lock);
}

int ocm__handle_check_idle(struct ocm__handle *handle, const char *fn)
{
	if (handle->inherited)
		return 0;
	if (pthread_mutex_trylock(&handle->lock))
		return ocm__fail(fn, EBUSY, "another thread is using the handle");
	handle->fn = fn;
	ocm__handle_leave(handle);
	return 0;
}

int ocm__handle_load(struct ocm__handle *handle, uint64_t at, uint64_t *value)
{
	return ocm__atomic(handle->fn, handle->fd, OCM_ATOMIC_LOAD, handle->base + at, 0, 0, value);
}

int ocm__handle_cas(struct ocm__handle *handle, uint64_t at, uint64_t *value, uint64_t desired)
{
	uint64_t expected = *value;

	if (ocm__atomic(handle->fn, handle->fd, OCM_ATOMIC_CAS, handle->base + at, desired, expected,
			value))
		return ocm__handle_abort(handle);
	if (*value != expected)
		return 0;
	*value = desired;
	return 1;
}

int ocm__handle_add(struct ocm__handle *handle, uint64_t at, uint64_t addend, uint64_t *value)
{
	if (ocm__atomic(handle->fn, handle->fd, OCM_ATOMIC_ADD, handle->base + at, addend, 0, value))
		return ocm__handle_abort(handle);
	*value += addend;
	return 0;
}

static uint64_t ms_until(uint64_t time)
{
	uint64_t now = now_ns();

	return time > now ? (time - now - 1) / NS_PER_MS + 1 : 0;
}

int ocm__handle_sleep(struct ocm__handle *handle, uint64_t at, uint64_t *value,
		      struct ocm__timer *timer)
{
	struct ocm_ioc_wait args = {
		.size = sizeof(args),
		.offset = handle->base + at,
		.value = *value,
	};
	uint64_t slice_end = now_ns() + timer->slice_ms * NS_PER_MS;
	int ret;

	/* Signals must neither end the slice nor prolong it. */
	slice_end = MIN(slice_end, timer->deadline);
	do {
		args.timeout_ms = (int)ms_until(slice_end);
		ret = ioctl(handle->fd, OCM_IOC_WAIT, &args);
	} while (ret && errno == EINTR && args.timeout_ms);
	if (ret && errno != ETIMEDOUT && errno != EINTR)
		return ocm__explain(handle->fn, STEP_WAIT);

	if (ret) {
		timer->slice_ms = MIN(2 * timer->slice_ms, LAST_SLICE_MS);
		return 0;
	}
	*value = args.out_value;
	return 1;
}

int ocm__member_is_dead(struct ocm__handle *handle, uint32_t member)
{
	struct ocm_ioc_member args = { .size = sizeof(args), .member = member };

	if (!ioctl(handle->fd, OCM_IOC_MEMBER, &args))
		return !args.out_alive;
	if (errno == EINVAL)
		return ocm__fail(handle->fn, EPROTO, "something else has written to its bytes");
	return errno == EAGAIN ? 0 : ocm__explain(handle->fn, STEP_MEMBER);
}

static int range_ioctl_on_data(struct ocm__handle *handle, unsigned long request)
{
	if (!handle->data.length)
		return 0;
	return ocm__range_ioctl(handle->fn, request, STEP_OTHER, handle->fd, handle->data.offset,
				handle->data.length);
}

int ocm__handle_release(struct ocm__handle *handle)
{
	return range_ioctl_on_data(handle, OCM_IOC_FLUSH);
}

int ocm__handle_acquire(struct ocm__handle *handle)
{
	return range_ioctl_on_data(handle, OCM_IOC_ACQUIRE);
}

int ocm__handle_check_header(struct ocm__handle *handle, uint64_t header)
{
	uint64_t word = 0;

	if (ocm__handle_cas(handle, 0, &word, header) < 0)
		return -1;
	if (word != header)
		return ocm__fail(handle->fn, EINVAL,
				 "it was opened with other counts or sizes, or its bytes were not zeros");
	return 0;
}
