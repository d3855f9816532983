// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "control.h"

#define SIGNAL_BIT(number)	((uint64_t)1 << ((number) - 1))
#define ATTACH_WAIT_MS		1000

/* The control page. A child's is zeros, which is also an unlocked mutex. */
struct control {
	struct ocm_heap_call call;
	char room_to_grow[512];
	pthread_mutex_t lock;
};

static struct control *control;
bool heap_used;

static __thread unsigned int depth;
static __thread uint64_t own_signals;

/* No descriptor stays open, so the program finds only its own. */
static long map_control_page(void)
{
	long fd = RAW(openat, AT_FDCWD, OCM_DEVICE_PATH, O_RDWR | O_CLOEXEC), result;

	if (fd < 0)
		return fd;
	result = RAW(ioctl, fd, (long)OCM_IOC_GROUP, &settings.group) ?:
		 RAW(mmap, NULL, settings.page, (long)(PROT_READ | PROT_WRITE), (long)MAP_SHARED, fd, 0L);
	RAW(close, fd);
	return result;
}

bool heap_attach(void)
{
	static bool complained;
	long page;

	if (READ_ONCE(control))
		return true;
	page = map_control_page();
	if (page >= 0) {
		WRITE_ONCE(control, (struct control *)page);
	} else if (page == -EEXIST) {
		/* Another thread was first, and is about to say where its page is. */
		for (int ms = 0; ms < ATTACH_WAIT_MS && !READ_ONCE(control); ms++)
			RAW(nanosleep, &(struct timespec){ .tv_nsec = 1000000 }, NULL);
		/* Or it was our parent's, and did not get that far before the fork. */
		if (!READ_ONCE(control))
			process_give_up("cannot find the heap", EEXIST);
	} else if (page != -EMFILE && page != -ENFILE && page != -ENOMEM) {
		process_give_up("cannot use " OCM_DEVICE_PATH, (int)-page);
	} else if (!EXCHANGE(complained, true)) {
		complain("cannot use " OCM_DEVICE_PATH " (%s), so new memory is local for now",
			 strerrordesc_np((int)-page));
	}
	return READ_ONCE(control);
}

static void set_signals(uint64_t blocked, uint64_t *old)
{
	RAW(rt_sigprocmask, SIG_SETMASK, &blocked, old, sizeof(blocked));
}

/* A garbage collector stops threads with a signal, and then maps memory itself. */
void heap_lock(void)
{
	uint64_t old;

	if (!depth) {
		set_signals(UINT64_MAX, &old);
		own_signals = old;
		pthread_mutex_lock(&control->lock);
	}
	depth++;
}

void heap_unlock(void)
{
	if (--depth)
		return;
	pthread_mutex_unlock(&control->lock);
	set_signals(own_signals, NULL);
}

int heap_call(enum ocm_heap_op op, unsigned int flags, const void *address, size_t length)
{
	const uint64_t ending = SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM);
	long result;

	heap_lock();
	control->call.op = op;
	control->call.flags = flags;
	control->call.addr = (uintptr_t)address;
	control->call.length = length;
	/* This one can wait for silent donors. At worst a handler's call leaves it undone. */
	if (op == OCM_HEAP_RESERVE)
		set_signals(own_signals | ~ending, NULL);
	result = RAW(msync, control, settings.page, MS_SYNC);
	if (op == OCM_HEAP_RESERVE)
		set_signals(UINT64_MAX, NULL);
	heap_unlock();
	return (int)-result;
}

bool heap_map(void *address, size_t length, int prot, unsigned int flags)
{
	int error;

	if (!is_page_range(address, length) || !heap_attach())
		return false;
	WRITE_ONCE(heap_used, true);
	heap_lock();
	control->call.prot = prot;
	error = heap_call(OCM_HEAP_MAP, flags, address, length);
	heap_unlock();
	if (error == ENETDOWN)
		process_give_up("this node is not up", error);
	return !error;
}

void heap_release(void *address, size_t length)
{
	if (heap_is_used() && is_page_range(address, length))
		heap_call(OCM_HEAP_RELEASE, 0, address, round_up(length, settings.page));
}

bool heap_find(const char *start, const char *end, struct vma *vma)
{
	const struct ocm_heap_call *call = &control->call;
	bool found;

	if (start >= end)
		return false;
	heap_lock();
	found = !heap_call(OCM_HEAP_FIND, 0, start, 0) && call->out_start < (uintptr_t)end;
	if (found)
		*vma = (struct vma){
			.start = (char *)max_size(call->out_start, (uintptr_t)start),
			.end = (char *)min_size(call->out_end, (uintptr_t)end),
			.prot = (int)call->out_prot,
			.flags = call->out_flags,
		};
	heap_unlock();
	return found;
}

int heap_freeze(const void *address, size_t length, bool *zero)
{
	int error = heap_call(OCM_HEAP_FREEZE, 0, address, length);

	*zero = control->call.out_flags & OCM_HEAP_IS_ZERO;
	return error;
}

long heap_mremap(void *old, size_t old_length, size_t length, int flags, void *to)
{
	long result;

	heap_lock();
	control->call.moving = 1;
	result = RAW(mremap, old, old_length, length, (long)flags, to);
	control->call.moving = 0;
	heap_unlock();
	return result;
}

int heap_fork_error(void)
{
	pid_t thread = READ_ONCE(control->call.out_fork_thread);

	if (!thread || thread != gettid())
		return 0;
	WRITE_ONCE(control->call.out_fork_thread, 0);
	return (int)control->call.out_fork_error;
}
