// SPDX-License-Identifier: GPL-2.0-only
/* Start-up, settings and the lock. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backing.h"
#include "contract.h"
#include "fork.h"
#include "next.h"
#include "report.h"

struct settings settings = { .threshold = RUN_MIN_THRESHOLD };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread bool holding;
static int held_errno, held_cancel_state;
/* Our pid, in a MADV_WIPEONFORK page: it reads as 0 in a child that ran no fork handler. */
static pid_t *owner;

/* Avoids stdio streams, since the caller of malloc() may be stdio itself. */
void complain(const char *format, ...)
{
	char text[256], line[384];
	int saved = errno;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	syscall(SYS_write, STDERR_FILENO, line,
		snprintf(line, sizeof(line), "ocmctl: %.64s: %s\n", program_invocation_short_name,
			 text));
	errno = saved;
}

void process_give_up(const char *why, int error)
{
	if (settings.threshold != SIZE_MAX)
		complain("%s (%s), so new memory is local", why, strerrordesc_np(error));
	WRITE_ONCE(settings.threshold, SIZE_MAX);
}

static size_t number_from(const char *name, size_t otherwise)
{
	const char *text = secure_getenv(name);

	return (text ? strtoull(text, NULL, 10) : 0) ?: otherwise;
}

/* Another allocator has entry points of its own, which would be handed our blocks. */
static bool allocator_is_glibc(void)
{
	Dl_info allocator, libc;

	return dladdr(NEXT(malloc), &allocator) && dladdr(NEXT(__register_atfork), &libc) &&
	       allocator.dli_fbase == libc.dli_fbase;
}

static void setup(void)
{
	size_t threshold = number_from(RUN_ENV_THRESHOLD, RUN_DEFAULT_THRESHOLD);
	void *page;

	/* Allocations during setup must go to the C library, or they would recurse. */
	WRITE_ONCE(settings.threshold, SIZE_MAX);
	settings.page = getpagesize();
	settings.thin = number_from(RUN_ENV_THIN, 0);
	settings.copies = number_from(RUN_ENV_COPIES, 0);
	if (!allocator_is_glibc())
		return;

	page = mmap(NULL, settings.page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (page == MAP_FAILED || syscall(SYS_madvise, page, settings.page, MADV_WIPEONFORK) ||
	    !fork_setup())
		return;
	owner = page;
	process_set_owner();
	report_setup();
	backing_setup();
	WRITE_ONCE(settings.threshold, threshold < RUN_MIN_THRESHOLD ? RUN_MIN_THRESHOLD : threshold);
}

__attribute__((constructor)) void process_setup(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved = errno;

	/* A program's preinit functions run before there is an environment. */
	if (environ)
		pthread_once(&once, setup);
	errno = saved;
}

bool process_lock(void)
{
	int saved = errno, state;

	if (!owner || holding)
		return false;
	if (!*owner) {
		WRITE_ONCE(settings.threshold, SIZE_MAX);
		return false;
	}
	/* malloc() is no cancellation point, but some of our system calls are. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	holding = true;
	pthread_mutex_lock(&lock);
	held_errno = saved;
	held_cancel_state = state;
	return true;
}

void process_unlock(void)
{
	int saved = held_errno, state = held_cancel_state;

	pthread_mutex_unlock(&lock);
	holding = false;
	pthread_setcancelstate(state, NULL);
	errno = saved;
}

void process_set_owner(void)
{
	*owner = getpid();
}

bool process_is_owner(void)
{
	return owner && *owner == getpid();
}
