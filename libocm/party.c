// SPDX-License-Identifier: MIT
/* Handles: their membership, their threads, and their steps. See party.h. */
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "party.h"

#define NS_PER_MS	1000000ULL
#define NS_PER_S	1000000000ULL
#define FIRST_SLICE_MS	20
#define LAST_SLICE_MS	320

/* Held across fork(), and while a party's descriptor comes or goes: no child keeps one. */
static pthread_mutex_t parties_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, ocm__party) parties;
static int cancel_state;	/* of the thread that holds the lock */

static void lock_parties(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	pthread_mutex_lock(&parties_lock);
	cancel_state = state;
}

static void unlock_parties(void)
{
	int state = cancel_state;

	pthread_mutex_unlock(&parties_lock);
	pthread_setcancelstate(state, &state);
}

static void drop_descriptor(struct ocm__party *party)
{
	if (party->fd >= 0)
		ocm__close(party->fd);
	party->fd = -1;
}

static void disown_parties(void)
{
	struct ocm__party *party;

	LIST_FOREACH(party, &parties, entry) {
		party->inherited = true;
		drop_descriptor(party);
	}
	unlock_parties();
}

__attribute__((constructor)) static void guard_fork(void)
{
	pthread_atfork(lock_parties, unlock_parties, disown_parties);
}

static bool fits(uint64_t offset, uint64_t size, uint64_t length)
{
	return offset <= length && size <= length - offset;
}

int ocm__party_open(struct ocm__party *party, const char *fn, int region, uint64_t offset,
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
	*party = (struct ocm__party){
		.fn = fn,
		.base = offset,
		.data = data ? *data : (struct ocm_span){ 0, length },
	};

	pthread_mutexattr_init(&checked);
	pthread_mutexattr_settype(&checked, PTHREAD_MUTEX_ERRORCHECK);
	pthread_mutex_init(&party->turn, &checked);
	pthread_mutexattr_destroy(&checked);

	lock_parties();
	party->fd = ocm__open(fn);
	LIST_INSERT_HEAD(&parties, party, entry);
	unlock_parties();
	if (party->fd >= 0 && !ocm__join(fn, party->fd, region, &party->member)) {
		if (party->member != OCM_NO_MEMBER)
			return 0;
		ocm__fail(fn, ENFILE, "the region has run out of member numbers");
	}
	ocm__party_close(party);
	return -1;
}

int ocm__party_quit(struct ocm__party *party)
{
	lock_parties();
	drop_descriptor(party);
	unlock_parties();
	return -1;
}

void ocm__party_close(struct ocm__party *party)
{
	lock_parties();
	drop_descriptor(party);
	LIST_REMOVE(party, entry);
	unlock_parties();
	if (!party->inherited)
		pthread_mutex_destroy(&party->turn);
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

static int take_turn(struct ocm__party *party, uint64_t deadline)
{
	struct timespec until = { (time_t)(deadline / NS_PER_S), (long)(deadline % NS_PER_S) };

	if (deadline == UINT64_MAX)
		return pthread_mutex_lock(&party->turn);
	return pthread_mutex_clocklock(&party->turn, CLOCK_MONOTONIC, &until);
}

int ocm__party_enter(struct ocm__party *party, const char *fn, struct ocm__timer *timer,
		     int timeout_ms)
{
	int err;

	*timer = (struct ocm__timer){
		.deadline = timeout_ms < 0 ? UINT64_MAX : now_ns() + timeout_ms * NS_PER_MS,
		.slice_ms = FIRST_SLICE_MS,
	};
	if (timeout_ms < -1)
		return ocm__fail(fn, EINVAL, "the timeout must be at least -1");
	if (party->inherited)
		return ocm__fail(fn, EBADF, "the handle is the parent's: open another after fork()");

	err = take_turn(party, timer->deadline);
	if (err)
		return ocm__fail(fn, err, err == EDEADLK ? "this thread holds it already" :
				 "another thread has the handle");
	if (party->fd < 0) {
		ocm__party_leave(party);
		return ocm__fail(fn, ENOTCONN, "an earlier failure has ended the handle: close it");
	}
	party->fn = fn;
	return 0;
}

void ocm__party_leave(struct ocm__party *party)
{
	pthread_mutex_unlock(&party->turn);
}

int ocm__party_check_idle(struct ocm__party *party, const char *fn)
{
	if (party->inherited)
		return 0;
	if (pthread_mutex_trylock(&party->turn))
		return ocm__fail(fn, EBUSY, "another thread is using the handle");
	party->fn = fn;
	ocm__party_leave(party);
	return 0;
}

int ocm__party_load(struct ocm__party *party, uint64_t at, uint64_t *value)
{
	return ocm__atomic(party->fn, party->fd, OCM_ATOMIC_LOAD, party->base + at, 0, 0, value);
}

int ocm__party_swap(struct ocm__party *party, uint64_t at, uint64_t *value, uint64_t desired)
{
	uint64_t expected = *value;

	if (ocm__atomic(party->fn, party->fd, OCM_ATOMIC_CAS, party->base + at, desired, expected,
			value))
		return ocm__party_quit(party);
	if (*value != expected)
		return 0;
	*value = desired;
	return 1;
}

int ocm__party_add(struct ocm__party *party, uint64_t at, uint64_t addend, uint64_t *value)
{
	if (ocm__atomic(party->fn, party->fd, OCM_ATOMIC_ADD, party->base + at, addend, 0, value))
		return ocm__party_quit(party);
	*value += addend;
	return 0;
}

static uint64_t ms_until(uint64_t time)
{
	uint64_t now = now_ns();

	return time > now ? (time - now - 1) / NS_PER_MS + 1 : 0;
}

int ocm__party_sleep(struct ocm__party *party, uint64_t at, uint64_t *value,
		     struct ocm__timer *timer)
{
	struct ocm_ioc_wait args = { .size = sizeof(args), .offset = party->base + at, .value = *value };
	uint64_t slice_end = now_ns() + timer->slice_ms * NS_PER_MS;
	int ret;

	/* Signals must neither end the slice nor prolong it. */
	slice_end = MIN(slice_end, timer->deadline);
	do {
		args.timeout_ms = (int)ms_until(slice_end);
		ret = ioctl(party->fd, OCM_IOC_WAIT, &args);
	} while (ret && errno == EINTR && args.timeout_ms);
	if (ret && errno != ETIMEDOUT && errno != EINTR)
		return ocm__explain(party->fn, STEP_WAIT);

	if (ret) {
		timer->slice_ms = MIN(2 * timer->slice_ms, LAST_SLICE_MS);
		return 0;
	}
	*value = args.out_value;
	return 1;
}

int ocm__party_is_dead(struct ocm__party *party, uint32_t member)
{
	struct ocm_ioc_member args = { .size = sizeof(args), .member = member };

	if (!ioctl(party->fd, OCM_IOC_MEMBER, &args))
		return !args.out_alive;
	if (errno == EINVAL)
		return ocm__fail(party->fn, EPROTO, "something else has written to its bytes");
	return errno == EAGAIN ? 0 : ocm__explain(party->fn, STEP_MEMBER);
}

static int act_on_data(struct ocm__party *party, unsigned long request)
{
	if (!party->data.length)
		return 0;
	return ocm__act(party->fn, request, STEP_OTHER, party->fd, party->data.offset,
			party->data.length);
}

int ocm__party_release(struct ocm__party *party)
{
	return act_on_data(party, OCM_IOC_FLUSH);
}

int ocm__party_acquire(struct ocm__party *party)
{
	return act_on_data(party, OCM_IOC_ACQUIRE);
}

int ocm__party_agree(struct ocm__party *party, uint64_t description)
{
	uint64_t word = 0;

	if (ocm__party_swap(party, 0, &word, description) < 0)
		return -1;
	if (word != description)
		return ocm__fail(party->fn, EINVAL,
				 "it was opened with other counts or sizes, or its bytes were not zeros");
	return 0;
}
