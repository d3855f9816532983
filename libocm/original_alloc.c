// SPDX-License-Identifier: MIT
/* The original interface: the life of an allocation. */
#include <inttypes.h>
#include <search.h>
#include <sys/mman.h>

#include "original.h"

/* Under ocm__lock(): */
static void *allocs;		/* a tsearch() tree of the live handles */
static unsigned long inits;	/* calls of ocm_init() that await ocm_tini() */

/* Compares addresses only: a handle may be stale, and must not be dereferenced. */
static int compare(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static int bad_handle(const char *fn, const struct lib_alloc *alloc)
{
	return ocm__fail(fn, EINVAL, "%p is not a live allocation from ocm_alloc()",
			 (const void *)alloc);
}

/* An empty buffer still has an address of its own. */
static size_t local_span(const struct lib_alloc *alloc)
{
	return alloc->local_bytes ? alloc->local_bytes : 1;
}

static void close_region(struct lib_alloc *alloc)
{
	if (alloc->region >= 0)
		ocm__close(alloc->region);
	alloc->region = -1;
}

static void no_memory(const char *fn, uint64_t bytes)
{
	ocm__fail(fn, ENOMEM, "no local memory for a buffer of %" PRIu64 " bytes", bytes);
}

static char *alloc_local(const char *fn, struct lib_alloc *alloc)
{
	char *local;

	if (alloc->kind == OCM_LOCAL_GPU)
		return ocm__gpu_alloc(fn, &alloc->gpu, local_span(alloc));

	/*
	 * The buffer is not pinned, so it needs no RLIMIT_MEMLOCK, costs only the pages
	 * that are touched, and is copied on write after fork().
	 */
	local = mmap(NULL, local_span(alloc), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		     -1, 0);
	if (local != MAP_FAILED)
		return local;
	no_memory(fn, alloc->local_bytes);
	return NULL;
}

static void free_local(struct lib_alloc *alloc)
{
	if (alloc->kind == OCM_LOCAL_GPU) {
		ocm__gpu_free(&alloc->gpu, alloc->local);
		return;
	}
	if (alloc->gpu.context)
		ocm__gpu_unpin(&alloc->gpu, alloc->local);
	munmap(alloc->local, local_span(alloc));
}

static void destroy(struct lib_alloc *alloc)
{
	close_region(alloc);
	free_local(alloc);
	free(alloc);
}

int ocm__alloc_ref(const char *fn, struct lib_alloc *alloc)
{
	bool live;

	ocm__lock();
	live = tfind(alloc, &allocs, compare);
	if (live)
		alloc->refs++;
	ocm__unlock();
	return live ? 0 : bad_handle(fn, alloc);
}

void ocm__alloc_unref(struct lib_alloc *alloc)
{
	bool last;

	ocm__lock();
	last = !--alloc->refs && alloc->freed;
	if (!alloc->refs && alloc->finished)
		close_region(alloc);
	ocm__unlock();
	if (last)
		destroy(alloc);
}

int ocm_init(void)
{
	/* Programs expect ocm_init() to fail if the module is missing. */
	int fd = ocm__open(__func__);

	if (fd < 0)
		return -1;
	ocm__close(fd);

	ocm__lock();
	inits++;
	ocm__unlock();
	return 0;
}

static void finish(const void *node, VISIT visit, int depth)
{
	struct lib_alloc *alloc = *(struct lib_alloc *const *)node;

	(void)depth;
	if (visit != postorder && visit != leaf)
		return;
	alloc->finished = true;
	if (!alloc->refs)
		close_region(alloc);
}

/* Handles and local buffers stay, since the original let programs use them afterwards. */
int ocm_tini(void)
{
	ocm__lock();
	if (inits)
		inits--;
	if (!inits)
		twalk(allocs, finish);
	ocm__unlock();
	return 0;
}

static bool kind_is_remote(enum ocm_kind kind)
{
	return kind == OCM_REMOTE_RMA || kind == OCM_REMOTE_RDMA;
}

static int check_params(const char *fn, const struct ocm_alloc_params *params)
{
	if (!params)
		return ocm__fail(fn, EINVAL, "params is NULL");
	if (params->kind == OCM_REMOTE_GPU)
		return ocm__fail(fn, ENOTSUP,
				 "donors do not lend GPU memory: use OCM_LOCAL_GPU or OCM_REMOTE_RDMA");
	if (params->kind < OCM_LOCAL_HOST || params->kind > OCM_REMOTE_GPU)
		return ocm__fail(fn, EINVAL, "%d is not an enum ocm_kind", (int)params->kind);
	if (params->local_alloc_bytes != (size_t)params->local_alloc_bytes)
		return ocm__fail(fn, ENOMEM, "the local buffer is too large for a 32-bit program");
	return 0;
}

ocm_alloc_t ocm_alloc(ocm_alloc_param_t params)
{
	struct lib_alloc *alloc;
	bool listed;

	if (check_params(__func__, params))
		return NULL;
	alloc = calloc(1, sizeof(*alloc));
	if (!alloc)
		goto err_memory;
	alloc->kind = params->kind;
	alloc->local_bytes = params->local_alloc_bytes;
	alloc->region = -1;

	alloc->local = alloc_local(__func__, alloc);
	if (!alloc->local) {
		free(alloc);
		return NULL;
	}

	if (kind_is_remote(alloc->kind)) {
		alloc->remote_bytes = params->rem_alloc_bytes;
		alloc->region = ocm__create(__func__, alloc->remote_bytes, NULL);
		if (alloc->region < 0) {
			destroy(alloc);
			return NULL;
		}
	}

	ocm__lock();
	listed = tsearch(alloc, &allocs, compare);
	ocm__unlock();
	if (listed)
		return alloc;

	destroy(alloc);
err_memory:
	no_memory(__func__, params->local_alloc_bytes);
	return NULL;
}

int ocm_free(ocm_alloc_t alloc)
{
	bool live;

	ocm__lock();
	live = tdelete(alloc, &allocs, compare);
	if (live) {
		alloc->freed = true;
		alloc->refs++;
	}
	ocm__unlock();
	if (!live)
		return bad_handle(__func__, alloc);
	ocm__alloc_unref(alloc);
	return 0;
}

int ocm_localbuf(ocm_alloc_t alloc, void **buf, size_t *len)
{
	if (!buf || !len)
		return ocm__fail(__func__, EINVAL, "buf or len is NULL");
	if (ocm__alloc_ref(__func__, alloc))
		return -1;
	*buf = alloc->local;
	*len = alloc->local_bytes;
	ocm__alloc_unref(alloc);
	return 0;
}

static enum ocm_kind kind_of(const char *fn, struct lib_alloc *alloc)
{
	enum ocm_kind kind;

	if (ocm__alloc_ref(fn, alloc))
		return 0;
	kind = alloc->kind;
	ocm__alloc_unref(alloc);
	return kind;
}

bool ocm_is_remote(ocm_alloc_t alloc)
{
	return kind_is_remote(kind_of(__func__, alloc));
}

enum ocm_kind ocm_alloc_kind(ocm_alloc_t alloc)
{
	return kind_of(__func__, alloc);
}

int ocm_remote_sz(ocm_alloc_t alloc, size_t *len)
{
	uint64_t bytes;

	if (!len)
		return ocm__fail(__func__, EINVAL, "len is NULL");
	if (ocm__alloc_ref(__func__, alloc))
		return -1;
	bytes = alloc->remote_bytes;
	ocm__alloc_unref(alloc);

	if (!bytes)
		return ocm__fail(__func__, EINVAL, "a local allocation has no remote buffer");
	if (bytes != (size_t)bytes)
		return ocm__fail(__func__, EOVERFLOW, "the size does not fit in a size_t");
	*len = bytes;
	return 0;
}
