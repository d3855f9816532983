// SPDX-License-Identifier: GPL-2.0-only
/* Start-up and settings. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "contract.h"
#include "control.h"
#include "objects.h"

struct settings settings = { .threshold = SIZE_MAX };

/* Every sanitizer's runtime has this. */
void __sanitizer_print_stack_trace(void) __attribute__((weak, visibility("default")));

/* Avoids stdio streams, since the caller of malloc() may be stdio itself. */
void complain(const char *format, ...)
{
	char text[256], line[384];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	RAW(write, STDERR_FILENO, line,
	    snprintf(line, sizeof(line), "ocmctl: %.64s: %s\n", program_invocation_short_name, text));
}

void process_give_up(const char *why, int error)
{
	bool served = EXCHANGE(settings.mappings, false);

	WRITE_ONCE(settings.arenas, false);
	if (EXCHANGE(settings.threshold, SIZE_MAX) != SIZE_MAX || served)
		complain("%s (%s), so new memory is local", why, strerrordesc_np(error));
}

static uint64_t number_from(const char *name)
{
	const char *text = secure_getenv(name);

	return text ? strtoull(text, NULL, 10) : 0;
}

static void setup(void)
{
	size_t threshold = number_from(RUN_ENV_THRESHOLD);

	settings.page = getpagesize();
	settings.thin = number_from(RUN_ENV_THIN);
	settings.group = (struct ocm_ioc_group){
		.size = sizeof(settings.group),
		.flags = number_from(RUN_ENV_ENCRYPT) ? OCM_GROUP_ENCRYPT : 0,
		.key = number_from(RUN_ENV_KEY),
		.limit = number_from(RUN_ENV_LIMIT),
		.copies = number_from(RUN_ENV_COPIES),
	};
	/* A sanitizer lays out the address space itself, and is at work in its own static data. */
	if (!settings.group.key || __sanitizer_print_stack_trace)
		return;

	settings.allowance = threshold ? 0 : number_from(RUN_ENV_ALLOWANCE);
	settings.first_break = (uintptr_t)NEXT(sbrk)(0);
	WRITE_ONCE(settings.mappings, !threshold);
	/* Another allocator has entry points of its own, and gets its memory by mmap(). */
	if (objects_is_libc(NEXT(malloc))) {
		WRITE_ONCE(settings.arenas, !threshold);
		WRITE_ONCE(settings.threshold,
			   max_size(threshold ?: RUN_DEFAULT_THRESHOLD, RUN_MIN_THRESHOLD));
	}
	objects_add_program();
}

__attribute__((constructor)) void process_setup(void)
{
	static bool done;
	int saved = errno;

	/* A library that does not need the C library can start before there is an environment. */
	if (environ && !EXCHANGE(done, true))
		setup();
	errno = saved;
}
