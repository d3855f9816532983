// SPDX-License-Identifier: MIT
/* Mappings. A mapping keeps its region alive, so the library records only its length. */
#include <search.h>
#include <sys/mman.h>

#include "internal.h"

struct mapping {
	void *addr;
	size_t length;
};

static void *mappings;	/* a tsearch() tree, under ocm__lock() */

static int compare(const void *a, const void *b)
{
	uintptr_t x = (uintptr_t)((const struct mapping *)a)->addr;
	uintptr_t y = (uintptr_t)((const struct mapping *)b)->addr;

	return (x > y) - (x < y);
}

static bool remember(void *addr, size_t length)
{
	struct mapping *new = malloc(sizeof(*new));
	struct mapping *stale = NULL;
	struct mapping **slot;

	if (!new)
		return false;
	*new = (struct mapping){ addr, length };

	ocm__lock();
	slot = tsearch(new, &mappings, compare);
	if (slot && *slot != new) {
		/* The program unmapped this address with munmap(), not ocm_munmap(). */
		stale = *slot;
		*slot = new;
	}
	ocm__unlock();

	free(slot ? stale : new);
	return slot;
}

static struct mapping *forget(void *addr)
{
	struct mapping key = { .addr = addr };
	struct mapping *found = NULL;
	struct mapping **slot;

	ocm__lock();
	slot = tfind(&key, &mappings, compare);
	if (slot) {
		found = *slot;
		tdelete(&key, &mappings, compare);
	}
	ocm__unlock();
	return found;
}

static void *map(const char *fn, int region, uint64_t length)
{
	void *addr;

	if (length != (size_t)length) {
		ocm__fail(fn, ENOMEM, "the region is too large for a 32-bit program to map whole");
		return NULL;
	}
	addr = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, region, 0);
	/* A named region may be open for reading only. */
	if (addr == MAP_FAILED && errno == EACCES)
		addr = mmap(NULL, length, PROT_READ, MAP_SHARED, region, 0);
	if (addr == MAP_FAILED) {
		ocm__explain(fn, STEP_MAP);
		return NULL;
	}
	if (!remember(addr, length)) {
		munmap(addr, length);
		ocm__fail(fn, ENOMEM, "out of local memory");
		return NULL;
	}
	return addr;
}

void *ocm_map(int region)
{
	uint64_t length;

	if (ocm__length(__func__, region, &length))
		return NULL;
	return map(__func__, region, length);
}

void *ocm_mmap(size_t size, const struct ocm_attr *attr)
{
	int region = ocm__create(__func__, size, attr);
	void *addr;

	if (region < 0)
		return NULL;
	addr = map(__func__, region, size);
	ocm__close(region);
	return addr;
}

int ocm_munmap(void *addr)
{
	/* Remove the record first: after munmap(), another thread may be given the address. */
	struct mapping *mapping = forget(addr);
	size_t length;

	if (!mapping)
		return ocm__fail(__func__, EINVAL,
				 "%p is not a live mapping from ocm_mmap() or ocm_map()", addr);
	length = mapping->length;
	free(mapping);
	return munmap(addr, length) ? ocm__explain(__func__, STEP_MAP) : 0;
}
