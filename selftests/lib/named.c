// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "named.h"
#include "pattern.h"

#define MAX_NAMES	1024

struct region agent_region;

struct ocm_ioc_open named_args(const char *name, uint32_t flags, uint64_t length)
{
	return (struct ocm_ioc_open){
		.size = sizeof(struct ocm_ioc_open),
		.flags = flags,
		.name = (uintptr_t)name,
		.name_length = strlen(name),
		.mode = flags & OCM_OPEN_CREATE ? 0600 : 0,
		.length = length,
		.copies = !!(flags & OCM_OPEN_CREATE),
	};
}

int named_try(int fd, struct ocm_ioc_open *args)
{
	return errno_of(ioctl(fd, OCM_IOC_OPEN, args));
}

static int on_new_file(unsigned long request, void *args)
{
	int fd = device_open(), err = errno_of(ioctl(fd, request, args));

	close(fd);
	return err;
}

int named_error(const char *name, uint32_t flags, uint64_t length)
{
	struct ocm_ioc_open args = named_args(name, flags, length);

	return on_new_file(OCM_IOC_OPEN, &args);
}

int named_unlink(const char *name)
{
	struct ocm_ioc_unlink args = {
		.size = sizeof(args), .name = (uintptr_t)name, .name_length = strlen(name),
	};

	return on_new_file(OCM_IOC_UNLINK, &args);
}

int named_commit(int fd)
{
	struct ocm_ioc_commit args = { .size = sizeof(args) };

	return errno_of(ioctl(fd, OCM_IOC_COMMIT, &args));
}

static struct region map_opened(int fd, const struct ocm_ioc_open *args)
{
	int prot = PROT_READ | (args->flags & OCM_OPEN_WRITE ? PROT_WRITE : 0);
	struct region r = { .fd = fd, .length = args->out_length };

	r.p = mmap(NULL, r.length, prot, MAP_SHARED, fd, 0);
	must(r.p != MAP_FAILED);
	return r;
}

struct region named_open_with(struct ocm_ioc_open *args)
{
	int fd = device_open();

	must(!named_try(fd, args));
	return map_opened(fd, args);
}

struct region named_open(const char *name, uint32_t flags, uint64_t length)
{
	struct ocm_ioc_open args = named_args(name, flags, length);

	return named_open_with(&args);
}

int named_join(int fd)
{
	struct ocm_ioc_join args = { .size = sizeof(args), .source = fd };
	int joined = device_open();

	must(!ioctl(joined, OCM_IOC_JOIN, &args));
	return joined;
}

bool named_find(const char *name, struct ocm_ioc_name *entry)
{
	struct ocm_ioc_name *names = calloc(MAX_NAMES, sizeof(*names));
	struct ocm_ioc_list args = {
		.size = sizeof(args),
		.names = (uintptr_t)names,
		.max = MAX_NAMES,
		.name_size = sizeof(*names),
	};
	unsigned int found = 0;

	must(names && !on_new_file(OCM_IOC_LIST, &args) && args.out_count <= MAX_NAMES);
	for (unsigned int i = 0; i < args.out_count; i++) {
		if (strcmp(names[i].name, name) != 0)
			continue;
		found++;
		if (entry)
			*entry = names[i];
	}
	free(names);
	must(found <= 1);
	return found;
}

void named_acquire(const struct region *r)
{
	must(!region_range(r->fd, OCM_IOC_ACQUIRE, 0, r->length));
}

void named_release(const struct region *r)
{
	must(!region_range(r->fd, OCM_IOC_FLUSH, 0, r->length));
}

int named_transfer(int fd, uint32_t op, uint64_t offset, void *memory, size_t length)
{
	struct ocm_ioc_xfer xfer = {
		.op = op, .offset = offset, .addr = (uintptr_t)memory, .length = length,
	};
	struct ocm_ioc_batch args = {
		.size = sizeof(args), .xfers = (uintptr_t)&xfer, .count = 1, .xfer_size = sizeof(xfer),
	};

	return errno_of(ioctl(fd, OCM_IOC_TRANSFER, &args));
}

int word_try(int fd, uint32_t op, uint64_t offset, uint64_t value, uint64_t expected, uint64_t *old)
{
	struct ocm_ioc_atomic args = {
		.size = sizeof(args), .op = op, .offset = offset, .value = value, .expected = expected,
	};
	int err = errno_of(ioctl(fd, OCM_IOC_ATOMIC, &args));

	if (old)
		*old = args.out_old;
	return err;
}

static uint64_t word_do(int fd, uint32_t op, uint64_t offset, uint64_t value, uint64_t expected)
{
	uint64_t old;

	must(!word_try(fd, op, offset, value, expected, &old));
	return old;
}

uint64_t word_load(int fd, uint64_t offset)
{
	return word_do(fd, OCM_ATOMIC_LOAD, offset, 0, 0);
}

uint64_t word_add(int fd, uint64_t offset, uint64_t value)
{
	return word_do(fd, OCM_ATOMIC_ADD, offset, value, 0);
}

uint64_t word_cas(int fd, uint64_t offset, uint64_t expected, uint64_t value)
{
	return word_do(fd, OCM_ATOMIC_CAS, offset, value, expected);
}

int word_wait(int fd, uint64_t offset, uint64_t value, int timeout_ms, uint64_t *now)
{
	struct ocm_ioc_wait args = {
		.size = sizeof(args), .offset = offset, .value = value, .timeout_ms = timeout_ms,
	};
	int err = errno_of(ioctl(fd, OCM_IOC_WAIT, &args));

	if (now)
		*now = args.out_value;
	return err;
}

bool member_alive(int fd, uint32_t member)
{
	struct ocm_ioc_member args = { .size = sizeof(args), .member = member };
	int err;

	must(eventually((err = errno_of(ioctl(fd, OCM_IOC_MEMBER, &args))) != EAGAIN) && !err);
	return args.out_alive;
}

int64_t do_open(const struct agent_args *args)
{
	struct ocm_ioc_open how = named_args(args->text, args->a, args->b);
	int fd = device_open(), err;

	how.copies = args->c ?: how.copies;
	err = named_try(fd, &how);
	if (err) {
		close(fd);
		return -err;
	}
	agent_region = map_opened(fd, &how);
	return how.out_member;
}

int64_t do_close(const struct agent_args *args)
{
	(void)args;
	region_free(&agent_region);
	return 0;
}

int64_t do_unlink(const struct agent_args *args)
{
	return named_unlink(args->text);
}

int64_t do_fill(const struct agent_args *args)
{
	pattern_fill(agent_region.p, args->a, args->b, args->c);
	named_release(&agent_region);
	return 0;
}

int64_t do_check(const struct agent_args *args)
{
	named_acquire(&agent_region);
	return pattern_ok(agent_region.p, args->a, args->b, args->c);
}

int64_t do_add(const struct agent_args *args)
{
	return word_add(agent_region.fd, args->a, args->b);
}
