/* SPDX-License-Identifier: MIT */
/*
 * libocm: memory that lives in other machines. See libocm(7).
 *
 * Every function fails with -1 or NULL and sets errno. With OCM_VERBOSE in the
 * environment it also says why on stderr.
 */
#ifndef ONCILLAMEM_H
#define ONCILLAMEM_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Regions and mappings */

#define OCM_ATTR_NODE	(1U << 0)	/* put the first copy on .node */
#define OCM_ATTR_THIN	(1U << 1)	/* take memory as it is stored to or reserved */
#define OCM_ATTR_PERSISTENT (1U << 2)	/* ocm_open(): stay until ocm_unlink() */
#define OCM_ATTR_DRAFT	(1U << 3)	/* ocm_open(): others cannot open it until ocm_commit() */
#define OCM_ATTR_ENCRYPT (1U << 4)	/* give the donors only ciphertext; not for ocm_open() */
#define OCM_ATTR_WAIT	(1U << 5)	/* ocm_open(): wait until silent nodes can be ignored */

struct ocm_attr {
	uint32_t size;		/* sizeof(struct ocm_attr) */
	uint32_t flags;
	uint32_t copies;	/* 1 to 3; 0 for OCM_COPIES, else the site's default */
	uint32_t node;		/* a rank with OCM_ATTR_NODE, else 0 */
	uint64_t expire_ms;	/* with OCM_ATTR_PERSISTENT, as for ocm_expire(); else 0 */
};

/* Creates a region and maps it, until ocm_munmap(). attr may be NULL. */
void *ocm_mmap(size_t size, const struct ocm_attr *attr);
int ocm_munmap(void *addr);

/*
 * A region is a file descriptor: poll() it, pass it on, close() it. Its memory
 * goes back to the donors with the last descriptor and the last mapping.
 */
int ocm_create(uint64_t size, const struct ocm_attr *attr);
void *ocm_map(int region);
/* A new region with the same bytes, which donors copy only as either is stored to. */
int ocm_snapshot(int region);

int ocm_prefetch(int region, uint64_t offset, uint64_t length);
int ocm_flush(int region, uint64_t offset, uint64_t length);
int ocm_evict(int region, uint64_t offset, uint64_t length);
int ocm_discard(int region, uint64_t offset, uint64_t length);
int ocm_reserve(int region, uint64_t offset, uint64_t length);
int ocm_unreserve(int region, uint64_t offset, uint64_t length);

enum ocm_state {
	OCM_STATE_HEALTHY,
	OCM_STATE_DEGRADED,
	OCM_STATE_LOST,
	OCM_STATE_UNREACHABLE	/* only from ocm_list() */
};

/* Amounts are in bytes. New fields go at the end. */
struct ocm_info {
	uint64_t id;
	uint64_t length;
	uint32_t copies;
	uint32_t state;		/* an enum ocm_state */
	uint64_t resident;	/* cached in local memory */
	uint64_t dirty;		/* of those, not yet with the donors */
	uint64_t degraded;	/* with fewer copies than asked for */
	uint64_t lost;		/* without any copy */
	uint64_t faults;	/* a count of faults that had to fetch their page */
	uint64_t read;		/* from donors */
	uint64_t prefetched;	/* of those, ahead of use */
	uint64_t written;	/* to donors, counted once for all copies */
	uint64_t stall_ns;	/* time that faults spent waiting */
};

struct ocm_span {
	uint64_t offset;
	uint64_t length;
};

int ocm_query(int region, struct ocm_info *info, size_t info_size);
/* Returns how many lost ranges it listed, from offset on. */
int ocm_lost(int region, uint64_t offset, struct ocm_span *spans, unsigned int max);

/*
 * Transfers. Unless done is NULL, *done gets the bytes that were moved, from
 * the start and without a gap, also after a failure.
 */

int ocm_put(int region, uint64_t offset, const void *buf, size_t length, uint64_t *done);
int ocm_get(int region, uint64_t offset, void *buf, size_t length, uint64_t *done);
int ocm_copy_range(int region, uint64_t offset, int src, uint64_t src_offset, uint64_t length,
		   uint64_t *done);

/* A stride runs from the start of one block to the start of the next. */
struct ocm_stride {
	size_t length;		/* of one block */
	size_t count;		/* of blocks */
	size_t buf_stride;
	uint64_t region_stride;
};

int ocm_put_strided(int region, uint64_t offset, const void *buf, const struct ocm_stride *shape,
		    uint64_t *done);
int ocm_get_strided(int region, uint64_t offset, void *buf, const struct ocm_stride *shape,
		    uint64_t *done);

#define OCM_BATCH_MAX	1024	/* transfers in one call */
#define OCM_PENDING_MAX	4096	/* submitted to one region and not yet reaped */

enum ocm_op {
	OCM_GET = 1,
	OCM_PUT,
	OCM_COPY
};

struct ocm_xfer {
	enum ocm_op op;
	uint64_t offset;	/* in the region */
	void *buf;		/* OCM_GET and OCM_PUT */
	uint64_t length;
	uint32_t pin;		/* the pinned buffer that holds buf, or 0 */
	int src;		/* OCM_COPY: the region to read */
	uint64_t src_offset;
	uint64_t user_data;	/* comes back in the completion */
};

struct ocm_completion {
	uint64_t user_data;
	uint64_t done;
	int error;		/* 0, or an errno */
	uint32_t reserved;
};

/* Scatter and gather: runs a batch, in no order, and waits for all of it. */
int ocm_transfer(int region, const struct ocm_xfer *xfers, unsigned int count, uint64_t *done);

/* Returns how many it accepted. The region polls readable while completions wait. */
int ocm_submit(int region, const struct ocm_xfer *xfers, unsigned int count);
/* Returns up to max completions, after waiting for min. A timeout of -1 is none. */
int ocm_reap(int region, struct ocm_completion *completions, unsigned int max, unsigned int min,
	     int timeout_ms);

int ocm_pin(int region, void *buf, size_t length, uint32_t *pin);
int ocm_unpin(int region, uint32_t pin);

/* Named regions, which any node can open. oncillasync.h has locks and channels for them. */

#define OCM_NAME_MAX	255	/* bytes */
#define OCM_DONORS_MAX	64	/* that ocm_list() gives for one region */

/* oflag is O_RDONLY or O_RDWR, with O_CREAT and O_EXCL. The rest describe a new region. */
int ocm_open(const char *name, int oflag, unsigned int mode, uint64_t size,
	     const struct ocm_attr *attr);
int ocm_commit(int region);
int ocm_unlink(const char *name);
/* Has a persistent region unlinked expire_ms from now, or with 0 never. */
int ocm_expire(const char *name, uint64_t expire_ms);

/* New fields go at the end. */
struct ocm_name {
	uint64_t length;
	uint32_t copies;
	uint32_t flags;		/* OCM_ATTR_PERSISTENT and OCM_ATTR_DRAFT */
	uint32_t uid;
	uint32_t gid;
	uint32_t mode;
	uint32_t reserved;
	char name[OCM_NAME_MAX + 1];
	char job[128];		/* the creator's job id, or empty */
	uint32_t state;		/* an enum ocm_state */
	uint32_t nr_donors;
	uint64_t degraded;	/* bytes with fewer copies than asked for */
	uint64_t unreachable;	/* bytes that cannot be read for now */
	uint64_t lost;		/* bytes without any copy */
	uint64_t age_ms;	/* 0 if not known */
	uint64_t expire_ms;	/* the time left, or 0 if it does not expire */
	uint32_t donors[OCM_DONORS_MAX];	/* ranks */
};

/*
 * Returns the number of named regions, and in *names an array to free(). Unless silent
 * is NULL, *silent becomes nonzero if some nodes did not answer.
 */
int ocm_list(struct ocm_name **names, size_t name_size, unsigned int *silent);

struct ocm_silent_node {
	uint64_t silent_ms;
	int64_t wait_ms;	/* until names can be created without it; -1 if too few answer */
	uint32_t rank;
	uint32_t reserved;
	char name[256];
};

/* Returns the number of nodes that do not answer, and describes the first max of them. */
int ocm_silent_nodes(struct ocm_silent_node *nodes, unsigned int max);

/* Another node sees stores after the writer's release and its own acquire. */
int ocm_release(int region, uint64_t offset, uint64_t length);
int ocm_acquire(int region, uint64_t offset, uint64_t length);

/* These act on the 64-bit word at the donor, not on a cached page. old and now may be NULL. */
int ocm_atomic_load(int region, uint64_t offset, uint64_t *value);
int ocm_fetch_add(int region, uint64_t offset, uint64_t addend, uint64_t *old);
/* Returns 1 if it stored desired, and 0 if the word held something else. */
int ocm_compare_swap(int region, uint64_t offset, uint64_t expected, uint64_t desired,
		     uint64_t *old);
/* Sleeps while the word holds value. A timeout of -1 is none. */
int ocm_wait(int region, uint64_t offset, uint64_t value, int timeout_ms, uint64_t *now);

/* Opens the region again. With *member, any node can ask whether that file is still open. */
int ocm_join(int region, uint32_t *member);
/* Returns 1 if the member's file is still open, else 0. */
int ocm_alive(int region, uint32_t member);

/* The original Oncilla's interface. See ocm_alloc(3) and ocm_copy(3). */

typedef struct lib_alloc *ocm_alloc_t;

enum ocm_kind {
	OCM_LOCAL_HOST = 1,
	OCM_LOCAL_RMA,
	OCM_REMOTE_RMA,
	OCM_LOCAL_RDMA,
	OCM_REMOTE_RDMA,
	OCM_LOCAL_GPU,
	OCM_REMOTE_GPU
};

struct ocm_alloc_params {
	uint64_t local_alloc_bytes;
	uint64_t rem_alloc_bytes;
	enum ocm_kind kind;
};

struct ocm_params {
	uint64_t src_offset;
	uint64_t dest_offset;
	uint64_t src_offset_2;
	uint64_t dest_offset_2;
	uint64_t bytes;
	int op_flag;		/* 0 reads, 1 writes */
};

typedef struct ocm_alloc_params *ocm_alloc_param_t;
typedef struct ocm_params *ocm_param_t;

int ocm_init(void);
int ocm_tini(void);
ocm_alloc_t ocm_alloc(ocm_alloc_param_t params);
int ocm_free(ocm_alloc_t alloc);
int ocm_localbuf(ocm_alloc_t alloc, void **buf, size_t *len);
bool ocm_is_remote(ocm_alloc_t alloc);
enum ocm_kind ocm_alloc_kind(ocm_alloc_t alloc);
int ocm_remote_sz(ocm_alloc_t alloc, size_t *len);
int ocm_copy_onesided(ocm_alloc_t alloc, ocm_param_t params);
int ocm_copy(ocm_alloc_t dst, ocm_alloc_t src, ocm_param_t params);
int ocm_copy_in(ocm_alloc_t dst, void *src);
int ocm_copy_out(void *dst, ocm_alloc_t src);

#ifdef __cplusplus
}
#endif

#endif /* ONCILLAMEM_H */
