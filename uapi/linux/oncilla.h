/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
#ifndef _UAPI_LINUX_ONCILLA_H
#define _UAPI_LINUX_ONCILLA_H

#include <linux/ioctl.h>
#include <linux/types.h>

/**
 * DOC: Conventions
 *
 * One open file of /dev/oncilla is one region. Every ioctl takes a structure
 * that starts with its own size, and is laid out alike for 32- and 64-bit
 * callers. Structures grow at the end: the module reads missing fields as zero
 * and accepts unknown ones that are zero. Outputs start with ``out_``.
 *
 * Any ioctl can fail with:
 *
 * - ENOTTY: no such ioctl.
 * - EFAULT: a bad pointer.
 * - EINVAL: @size is too small, or a field has a value that makes no sense.
 * - E2BIG: a field unknown to this module is not zero, or a count is past its
 *   limit.
 * - EOPNOTSUPP: an unknown flag or operation, or a reserved field is not zero.
 * - EOVERFLOW: a size, or an offset plus a length, does not fit in 63 bits.
 * - ERANGE: a range ends past the region. mmap() fails in the same way.
 * - ENODATA: the file has no region yet. mmap() fails in the same way.
 * - EBADF: it would change a named region that was opened without OCM_OPEN_WRITE.
 * - EIO: the range is lost, or its donors were silent for the node's timeout.
 * - EINTR: the caller was killed.
 *
 * The file can also be used with read(), write(), lseek() and their relatives, as
 * a file of fixed size: writing at the end fails with EFBIG. They use the same
 * local pages as mappings do.
 */

#define OCM_DEVICE_PATH		"/dev/oncilla"
#define OCM_SUPER_MAGIC		0x4f434d46	/* statfs() of a mount of type "oncilla" */

#define OCM_MAX_COPIES		3
#define OCM_MAX_LENGTH		(1ULL << 46)	/* bytes in a region */
#define OCM_THIN_UNIT		(4U << 20)
#define OCM_MAX_BATCH		1024		/* transfers in one call */
#define OCM_MAX_PENDING		4096		/* submitted and not yet reaped */
#define OCM_MAX_BUFFERS		1024		/* pinned for one open file */
#define OCM_MAX_REGION_NAME	255		/* bytes in a name */
#define OCM_MAX_NAME_DONORS	64		/* that LIST gives for one region */
#define OCM_MAX_EXPIRE_MS	(36500 * 86400000ULL)

#define OCM_IOC_TYPE		0xBB

enum {
	OCM_NR_CREATE,
	OCM_NR_QUERY,
	OCM_NR_DISCARD,
	OCM_NR_PREFETCH,
	OCM_NR_EVICT,
	OCM_NR_FLUSH,
	OCM_NR_LOST,
	OCM_NR_PIN,
	OCM_NR_UNPIN,
	OCM_NR_TRANSFER,
	OCM_NR_SUBMIT,
	OCM_NR_REAP,
	OCM_NR_RESERVE,
	OCM_NR_UNRESERVE,
	OCM_NR_SNAPSHOT,
	OCM_NR_OPEN,
	OCM_NR_COMMIT,
	OCM_NR_UNLINK,
	OCM_NR_LIST,
	OCM_NR_ACQUIRE,
	OCM_NR_ATOMIC,
	OCM_NR_WAIT,
	OCM_NR_MEMBER,
	OCM_NR_JOIN,
	OCM_NR_GROUP,
	OCM_NR_GROUP_QUERY,
	OCM_NR_REOPEN,
	OCM_NR_EXPIRE,
	OCM_NR_SILENT,
	OCM_NR_COUNT	/* grows with the interface */
};

#define OCM_CREATE_NODE		(1U << 0)
#define OCM_CREATE_THIN		(1U << 1)
#define OCM_CREATE_ENCRYPT	(1U << 2)

/**
 * struct ocm_ioc_create - ioctl(OCM_IOC_CREATE)
 * @size: sizeof(struct ocm_ioc_create)
 * @flags: OCM_CREATE_NODE puts the first copy of everything on @node.
 *	   OCM_CREATE_THIN reserves nothing; the two do not go together.
 *	   OCM_CREATE_ENCRYPT encrypts it, even if the site's default does not.
 * @length: bytes in the region; mappings round it up to whole pages
 * @copies: 1 to OCM_MAX_COPIES, or 0 for the site's default
 * @node: a rank with OCM_CREATE_NODE, else 0
 * @out_id: the region's number on this node
 *
 * Reserves all of the region on donors. It reads as zeros.
 *
 * A thin region takes memory from donors in aligned pieces of OCM_THIN_UNIT, as
 * it is stored to or reserved. When the donors have no more, a store raises
 * SIGBUS and a put fails with ENOSPC; the region's contents stay intact.
 *
 * The donors of an encrypted region, and of its snapshots, get only ciphertext. A page
 * that was changed there is read from another copy, or else is lost.
 *
 * Errors:
 *
 * - EINVAL: @length is 0, or @copies is too large.
 * - EFBIG: @length is over OCM_MAX_LENGTH.
 * - EEXIST: this file has a region already.
 * - EBADF: the file is not open for reading and writing.
 * - ENETDOWN: this node is not up.
 * - ENODEV: this node's RDMA device is gone.
 * - ENXIO: no node has the rank @node.
 * - EHOSTUNREACH: no donor can be reached, or none is listening.
 * - EKEYREJECTED: the donors that answer have another cluster key.
 * - EPROTONOSUPPORT: the donors that answer share no protocol version with us.
 * - ENOSPC: fewer donors, or failure domains, than @copies.
 * - ENOMEM: the donors have too little to lend.
 * - EDQUOT: a cap on the user, the cgroup or this node would be passed.
 * - ENOPKG: it must be encrypted, and the kernel has no gcm(aes).
 */
struct ocm_ioc_create {
	__u32 size;
	__u32 flags;
	__aligned_u64 length;
	__u32 copies;
	__u32 node;
	__aligned_u64 out_id;
};

#define OCM_IOC_CREATE		_IO(OCM_IOC_TYPE, OCM_NR_CREATE)

/**
 * enum ocm_health - the state of a region's worst part
 * @OCM_HEALTHY: every byte has all its copies, on donors that answer
 * @OCM_DEGRADED: some copies are missing, silent or being rebuilt
 * @OCM_LOST: some ranges have no copy left
 * @OCM_UNREACHABLE: only from LIST: it cannot be opened until silent nodes are back, and is
 *		     not yet given up
 */
enum ocm_health {
	OCM_HEALTHY,
	OCM_DEGRADED,
	OCM_LOST,
	OCM_UNREACHABLE,
};

/**
 * struct ocm_ioc_query - ioctl(OCM_IOC_QUERY)
 * @size: sizeof(struct ocm_ioc_query)
 * @flags: must be 0
 * @out_id: the region's number on this node
 * @out_length: bytes in the region
 * @out_copies: copies that it should have
 * @out_health: an &enum ocm_health
 * @out_resident: bytes cached in local memory
 * @out_dirty: bytes of @out_resident that the donors do not have yet
 * @out_degraded: bytes short of a copy
 * @out_lost: bytes with no copy
 * @out_faults: faults that had to fetch their page from a donor
 * @out_read: bytes read from donors
 * @out_prefetched: bytes of @out_read that were read ahead of use
 * @out_written: bytes written to donors, counted once for all copies
 * @out_stall_ns: time that faults spent waiting
 * @out_placed: bytes that have memory on donors; less than @out_length only in a thin region
 */
struct ocm_ioc_query {
	__u32 size;
	__u32 flags;
	__aligned_u64 out_id;
	__aligned_u64 out_length;
	__u32 out_copies;
	__u32 out_health;
	__aligned_u64 out_resident;
	__aligned_u64 out_dirty;
	__aligned_u64 out_degraded;
	__aligned_u64 out_lost;
	__aligned_u64 out_faults;
	__aligned_u64 out_read;
	__aligned_u64 out_prefetched;
	__aligned_u64 out_written;
	__aligned_u64 out_stall_ns;
	__aligned_u64 out_placed;
};

#define OCM_IOC_QUERY		_IO(OCM_IOC_TYPE, OCM_NR_QUERY)

/**
 * struct ocm_ioc_range - ioctl(OCM_IOC_DISCARD, _PREFETCH, _EVICT, _FLUSH,
 *			  _RESERVE, _UNRESERVE, _ACQUIRE)
 * @size: sizeof(struct ocm_ioc_range)
 * @flags: must be 0
 * @offset: first byte
 * @length: bytes; 0 does nothing
 *
 * DISCARD makes the range read as zeros, and keeps its reservation. The range
 * must be whole pages, or end with the region (EINVAL). A lost range becomes
 * usable again, which can fail as CREATE does.
 *
 * UNRESERVE is for thin regions (else EINVAL). It is a DISCARD that also drops
 * the reservation, and a piece goes back to its donors when none of its pages is
 * reserved or stored to any more.
 *
 * RESERVE allocates now the donors' memory that stores to the range would allocate
 * later, in a thin region or after a SNAPSHOT. It fails as CREATE does, perhaps with
 * a part of the range reserved.
 *
 * All but DISCARD and UNRESERVE act on every page that the range touches. PREFETCH returns
 * once it has started reading as many of them as fit in local memory. FLUSH returns once
 * every live copy has the stores made so far. EVICT flushes, then frees the
 * local pages that are neither locked nor pinned; it may take the rest of an
 * aligned 2 MiB with them.
 *
 * In a named region FLUSH, like msync(), is a release. After ACQUIRE, loads from
 * the range see all that any node had released, put or changed atomically before
 * the call, except in bytes that this node has stored to and not yet released.
 * In other regions ACQUIRE does nothing.
 */
struct ocm_ioc_range {
	__u32 size;
	__u32 flags;
	__aligned_u64 offset;
	__aligned_u64 length;
};

#define OCM_IOC_DISCARD		_IO(OCM_IOC_TYPE, OCM_NR_DISCARD)
#define OCM_IOC_PREFETCH	_IO(OCM_IOC_TYPE, OCM_NR_PREFETCH)
#define OCM_IOC_EVICT		_IO(OCM_IOC_TYPE, OCM_NR_EVICT)
#define OCM_IOC_FLUSH		_IO(OCM_IOC_TYPE, OCM_NR_FLUSH)
#define OCM_IOC_RESERVE		_IO(OCM_IOC_TYPE, OCM_NR_RESERVE)
#define OCM_IOC_UNRESERVE	_IO(OCM_IOC_TYPE, OCM_NR_UNRESERVE)
#define OCM_IOC_ACQUIRE		_IO(OCM_IOC_TYPE, OCM_NR_ACQUIRE)

/**
 * struct ocm_ioc_snapshot - ioctl(OCM_IOC_SNAPSHOT)
 * @size: sizeof(struct ocm_ioc_snapshot)
 * @flags: must be 0
 * @source: the descriptor of a region (else EBADF) that has no name (else EINVAL)
 * @reserved: must be 0
 * @out_id: the new region's number on this node
 *
 * Gives this file a copy of @source, with every store made to @source so far.
 * Stores made during the call may be in the copy or not. From then on neither
 * region sees the other's stores.
 *
 * Only dirty pages cross the network. The two regions share the donors' memory, and
 * a donor copies an extent when either region first stores to it. So in both regions
 * a store can fail for lack of memory, as in a thin region.
 */
struct ocm_ioc_snapshot {
	__u32 size;
	__u32 flags;
	__s32 source;
	__u32 reserved;
	__aligned_u64 out_id;
};

#define OCM_IOC_SNAPSHOT	_IO(OCM_IOC_TYPE, OCM_NR_SNAPSHOT)

/**
 * struct ocm_ioc_reopen - ioctl(OCM_IOC_REOPEN)
 * @size: sizeof(struct ocm_ioc_reopen)
 * @flags: must be 0
 * @out_fd: a new descriptor, with FD_CLOEXEC
 * @reserved: must be 0
 *
 * @out_fd is like a dup() of this file, except that it has its own file offset,
 * and that fstat() shows a regular file of the region's length.
 */
struct ocm_ioc_reopen {
	__u32 size;
	__u32 flags;
	__s32 out_fd;
	__u32 reserved;
};

#define OCM_IOC_REOPEN		_IO(OCM_IOC_TYPE, OCM_NR_REOPEN)

/**
 * struct ocm_ioc_span - a range of a region
 * @offset: first byte
 * @length: bytes
 */
struct ocm_ioc_span {
	__aligned_u64 offset;
	__aligned_u64 length;
};

/**
 * struct ocm_ioc_lost - ioctl(OCM_IOC_LOST)
 * @size: sizeof(struct ocm_ioc_lost)
 * @flags: must be 0
 * @offset: where to start looking
 * @spans: pointer to an array of &struct ocm_ioc_span
 * @max: its entries
 * @out_count: entries filled, in rising order; if @max, there may be more
 *
 * Lists the ranges that have no copy left. While there are any, poll() reports
 * POLLERR and POLLPRI.
 */
struct ocm_ioc_lost {
	__u32 size;
	__u32 flags;
	__aligned_u64 offset;
	__aligned_u64 spans;
	__u32 max;
	__u32 out_count;
};

#define OCM_IOC_LOST		_IO(OCM_IOC_TYPE, OCM_NR_LOST)

/**
 * struct ocm_ioc_pin - ioctl(OCM_IOC_PIN)
 * @size: sizeof(struct ocm_ioc_pin)
 * @flags: must be 0
 * @addr: start of a writable buffer
 * @length: its bytes, not 0
 * @out_buffer: its handle, never 0
 * @reserved: must be 0
 *
 * Pins a buffer for this region's transfers, until UNPIN or the last close.
 * Fails with ENOMEM past RLIMIT_MEMLOCK, EMFILE past OCM_MAX_BUFFERS, and
 * EFAULT for memory that cannot stay pinned, such as a region's mapping.
 */
struct ocm_ioc_pin {
	__u32 size;
	__u32 flags;
	__aligned_u64 addr;
	__aligned_u64 length;
	__u32 out_buffer;
	__u32 reserved;
};

#define OCM_IOC_PIN		_IO(OCM_IOC_TYPE, OCM_NR_PIN)

/**
 * struct ocm_ioc_unpin - ioctl(OCM_IOC_UNPIN)
 * @size: sizeof(struct ocm_ioc_unpin)
 * @buffer: a handle from PIN (else ENOENT)
 *
 * Transfers in flight keep the pages until they end.
 */
struct ocm_ioc_unpin {
	__u32 size;
	__u32 buffer;
};

#define OCM_IOC_UNPIN		_IO(OCM_IOC_TYPE, OCM_NR_UNPIN)

/**
 * enum ocm_xfer_op - the direction of a transfer
 * @OCM_XFER_GET: from the region to memory
 * @OCM_XFER_PUT: from memory to the region
 * @OCM_XFER_COPY: from another region, or elsewhere in this one, to the region
 */
enum ocm_xfer_op {
	OCM_XFER_GET = 1,
	OCM_XFER_PUT,
	OCM_XFER_COPY,
};

/**
 * struct ocm_ioc_xfer - one transfer
 * @op: an &enum ocm_xfer_op
 * @handle: GET, PUT: the pinned buffer that holds @addr (else ENOENT, or EFAULT
 *	    if it does not), or 0; COPY: the source's descriptor (else EBADF)
 * @offset: first byte in the region
 * @addr: GET, PUT: address in memory; COPY: first byte in the source
 * @length: bytes; any alignment, and 0 does nothing
 * @user_data: returned in the completion
 *
 * A COPY whose two ranges overlap in one region fails with EINVAL. So does a GET
 * or PUT whose memory maps a range of the region that overlaps the transfer's, at
 * another offset. A handle is valid only in the address space that pinned the buffer.
 */
struct ocm_ioc_xfer {
	__u32 op;
	__u32 handle;
	__aligned_u64 offset;
	__aligned_u64 addr;
	__aligned_u64 length;
	__aligned_u64 user_data;
};

/**
 * struct ocm_ioc_batch - ioctl(OCM_IOC_TRANSFER, OCM_IOC_SUBMIT)
 * @size: sizeof(struct ocm_ioc_batch)
 * @flags: must be 0
 * @xfers: pointer to an array of &struct ocm_ioc_xfer
 * @count: its entries, at most OCM_MAX_BATCH
 * @xfer_size: sizeof(struct ocm_ioc_xfer)
 * @out_done: TRANSFER: bytes done, from the start of the batch and without a
 *	      gap, also after an error; SUBMIT: transfers accepted
 *
 * The transfers of a batch run in no order. TRANSFER checks them all before it
 * starts any, waits for them, and fails with the error of the first that failed.
 * Past @out_done, the destination of a failed batch holds unspecified bytes.
 *
 * SUBMIT does not wait. Each transfer that it accepts, good or bad, yields one
 * completion. It accepts fewer than @count once OCM_MAX_PENDING are unreaped,
 * and fails with EAGAIN if that leaves none.
 */
struct ocm_ioc_batch {
	__u32 size;
	__u32 flags;
	__aligned_u64 xfers;
	__u32 count;
	__u32 xfer_size;
	__aligned_u64 out_done;
};

#define OCM_IOC_TRANSFER	_IO(OCM_IOC_TYPE, OCM_NR_TRANSFER)
#define OCM_IOC_SUBMIT		_IO(OCM_IOC_TYPE, OCM_NR_SUBMIT)

/**
 * struct ocm_ioc_completion - the end of a submitted transfer
 * @user_data: from the transfer
 * @done: bytes done, from its start and without a gap
 * @error: 0, or a positive errno
 * @reserved: 0
 */
struct ocm_ioc_completion {
	__aligned_u64 user_data;
	__aligned_u64 done;
	__u32 error;
	__u32 reserved;
};

/**
 * struct ocm_ioc_reap - ioctl(OCM_IOC_REAP)
 * @size: sizeof(struct ocm_ioc_reap)
 * @flags: must be 0
 * @completions: pointer to an array of &struct ocm_ioc_completion
 * @max: its entries
 * @min: how many to wait for, at most @max; no more than are pending
 * @timeout_ms: how long to wait at most, or -1 for as long as they take
 * @out_count: entries filled
 *
 * Running out of time is no error. Any signal ends the wait, with EINTR if
 * nothing was reaped. While completions wait, poll() reports POLLIN.
 */
struct ocm_ioc_reap {
	__u32 size;
	__u32 flags;
	__aligned_u64 completions;
	__u32 max;
	__u32 min;
	__s32 timeout_ms;
	__u32 out_count;
};

#define OCM_IOC_REAP		_IO(OCM_IOC_TYPE, OCM_NR_REAP)

#define OCM_OPEN_WRITE		(1U << 0)
#define OCM_OPEN_CREATE		(1U << 1)
#define OCM_OPEN_EXCL		(1U << 2)
#define OCM_OPEN_PERSISTENT	(1U << 3)
#define OCM_OPEN_DRAFT		(1U << 4)
#define OCM_OPEN_NODE		(1U << 5)

/**
 * struct ocm_ioc_open - ioctl(OCM_IOC_OPEN)
 * @size: sizeof(struct ocm_ioc_open)
 * @flags: OCM_OPEN_WRITE asks to write as well as read. OCM_OPEN_CREATE creates
 *	   the region if the name is free, and with OCM_OPEN_EXCL fails if it is
 *	   not. OCM_OPEN_PERSISTENT makes a new region outlive its members.
 *	   OCM_OPEN_DRAFT, which needs WRITE and EXCL, lets nobody else open the
 *	   region until OCM_IOC_COMMIT. OCM_OPEN_NODE is like OCM_CREATE_NODE. The last
 *	   four need OCM_OPEN_CREATE.
 * @name: pointer to the name: any bytes but NUL, and no terminator
 * @name_length: its bytes, 1 to OCM_MAX_REGION_NAME
 * @mode: permissions of a new region, at most 0777, less the caller's umask
 * @length: bytes in a new region, which may be 0
 * @copies: of a new region, as for CREATE
 * @node: a rank with OCM_OPEN_NODE, else 0
 * @out_id: the region's number on this node
 * @out_length: bytes in the region; may differ from @length if the region existed
 * @out_member: this open file's number: never 0, and unique among the region's
 *		members on all nodes
 * @out_created: 1 if this call created the region, else 0
 * @expire_ms: with OCM_OPEN_PERSISTENT, as for EXPIRE, counted from when a new region is
 *	       created or a draft is committed; else 0
 *
 * Gives this file the region called @name. Every node sees the same names.
 * The file is a *member* of the region until it is closed and all that was mapped
 * through it is unmapped. Opening is an acquire of the whole region, and the end of a
 * writable member is a release of the whole region.
 * A region is destroyed with its last member, unless it is persistent and not unlinked.
 *
 * The owner and group are the creator's. Without OCM_OPEN_WRITE, a shared
 * mapping cannot be or become writable (EACCES).
 *
 * It fails as CREATE does, and with:
 *
 * - EINVAL: the name is empty or holds a NUL, or @mode has other bits.
 * - ENAMETOOLONG: @name_length is over OCM_MAX_REGION_NAME.
 * - ENOENT: no region has the name.
 * - EEXIST: with OCM_OPEN_EXCL, a region has the name.
 * - EISCONN: this file has a region already.
 * - EACCES: the region's mode refuses the caller.
 * - EINPROGRESS: the region is a draft.
 * - EBUSY: the region has several copies, and another node is writing to it.
 * - EHOSTUNREACH: a node that could know the name does not answer. SILENT tells which.
 * - EIO: all or part of the region is gone with its donors. It keeps its name until it is
 *   unlinked.
 * - EOPNOTSUPP: as for EXPIRE.
 * - ENOTUNIQ: a long partition left two regions of that name. UNLINK removes one.
 * - ETIMEDOUT: other nodes kept the name locked for the whole timeout.
 * - ENFILE: a donor has too many names or members.
 */
struct ocm_ioc_open {
	__u32 size;
	__u32 flags;
	__aligned_u64 name;
	__u32 name_length;
	__u32 mode;
	__aligned_u64 length;
	__u32 copies;
	__u32 node;
	__aligned_u64 out_id;
	__aligned_u64 out_length;
	__u32 out_member;
	__u32 out_created;
	__aligned_u64 expire_ms;
};

#define OCM_IOC_OPEN		_IO(OCM_IOC_TYPE, OCM_NR_OPEN)

/**
 * struct ocm_ioc_join - ioctl(OCM_IOC_JOIN)
 * @size: sizeof(struct ocm_ioc_join)
 * @flags: must be 0
 * @source: the descriptor of a region (else EBADF) from OPEN or JOIN (else EINVAL)
 * @out_member: as for OPEN
 *
 * Makes this file another member of @source's region, with the same access, even
 * if the name is gone. It fails as OPEN does.
 */
struct ocm_ioc_join {
	__u32 size;
	__u32 flags;
	__s32 source;
	__u32 out_member;
};

#define OCM_IOC_JOIN		_IO(OCM_IOC_TYPE, OCM_NR_JOIN)

/**
 * struct ocm_ioc_commit - ioctl(OCM_IOC_COMMIT)
 * @size: sizeof(struct ocm_ioc_commit)
 * @flags: must be 0
 *
 * The region must be a draft (else EINVAL). Releases all of this node's stores to it,
 * then lets others open it. Only now does OCM_OPEN_PERSISTENT take effect, so a draft
 * whose creator dies leaves nothing.
 */
struct ocm_ioc_commit {
	__u32 size;
	__u32 flags;
};

#define OCM_IOC_COMMIT		_IO(OCM_IOC_TYPE, OCM_NR_COMMIT)

/**
 * struct ocm_ioc_unlink - ioctl(OCM_IOC_UNLINK)
 * @size: sizeof(struct ocm_ioc_unlink)
 * @flags: must be 0
 * @name: as for OPEN
 * @name_length: as for OPEN
 * @reserved: must be 0
 *
 * Frees a name. Its region lives until the last member has gone. The file needs
 * no region. Only the owner and root may do this (else EACCES); other errors are
 * those of OPEN.
 */
struct ocm_ioc_unlink {
	__u32 size;
	__u32 flags;
	__aligned_u64 name;
	__u32 name_length;
	__u32 reserved;
};

#define OCM_IOC_UNLINK		_IO(OCM_IOC_TYPE, OCM_NR_UNLINK)

/**
 * struct ocm_ioc_expire - ioctl(OCM_IOC_EXPIRE)
 * @size: sizeof(struct ocm_ioc_expire)
 * @flags: must be 0
 * @name: as for OPEN
 * @name_length: as for OPEN
 * @reserved: must be 0
 * @expire_ms: the time from now, up to OCM_MAX_EXPIRE_MS (else EINVAL), or 0 for never
 *
 * Sets when a persistent region (else EINVAL) is unlinked by itself. The file needs no region.
 * Only the owner and root may do this (else EACCES), and only while more than half of the
 * nodes answer (else EHOSTUNREACH). EOPNOTSUPP also means that all of the region's donors run
 * release 1.0.0. Other errors are those of OPEN. After ETIMEDOUT or EINTR, the region may have
 * either expiry.
 */
struct ocm_ioc_expire {
	__u32 size;
	__u32 flags;
	__aligned_u64 name;
	__u32 name_length;
	__u32 reserved;
	__aligned_u64 expire_ms;
};

#define OCM_IOC_EXPIRE		_IO(OCM_IOC_TYPE, OCM_NR_EXPIRE)

/**
 * struct ocm_ioc_name - a named region
 * @length: bytes in it
 * @copies: copies that it should have
 * @flags: OCM_OPEN_PERSISTENT and OCM_OPEN_DRAFT
 * @uid: its owner
 * @gid: its group
 * @mode: its permissions
 * @name_length: bytes in @name
 * @name: padded with at least one NUL
 * @job: the creator's batch job, if any; padded likewise
 * @health: an &enum ocm_health
 * @nr_donors: entries in @donors
 * @degraded: bytes that have a copy in reach, but fewer than they should
 * @unreachable: bytes that cannot be read for now
 * @lost: bytes without any copy
 * @age_ms: the time since it was created, or 0 if that is not known
 * @expire_ms: the time until it expires, at least 1; or 0 for never
 * @donors: ranks, in order. If it is unreachable or lost, also those that it last had.
 */
struct ocm_ioc_name {
	__aligned_u64 length;
	__u32 copies;
	__u32 flags;
	__u32 uid;
	__u32 gid;
	__u32 mode;
	__u32 name_length;
	char name[OCM_MAX_REGION_NAME + 1];
	char job[128];
	__u32 health;
	__u32 nr_donors;
	__aligned_u64 degraded;
	__aligned_u64 unreachable;
	__aligned_u64 lost;
	__aligned_u64 age_ms;
	__aligned_u64 expire_ms;
	__u32 donors[OCM_MAX_NAME_DONORS];
};

/**
 * struct ocm_ioc_list - ioctl(OCM_IOC_LIST)
 * @size: sizeof(struct ocm_ioc_list)
 * @flags: must be 0
 * @names: pointer to an array of &struct ocm_ioc_name
 * @max: its entries
 * @name_size: sizeof(struct ocm_ioc_name)
 * @out_count: names found, in order; only the first @max are filled in
 * @out_silent: nodes that did not answer, and whose names may be missing
 *
 * Lists the cluster's named regions, also persistent ones that are lost. It waits only some
 * seconds for a silent node. The file needs no region.
 */
struct ocm_ioc_list {
	__u32 size;
	__u32 flags;
	__aligned_u64 names;
	__u32 max;
	__u32 name_size;
	__u32 out_count;
	__u32 out_silent;
};

#define OCM_IOC_LIST		_IO(OCM_IOC_TYPE, OCM_NR_LIST)

/**
 * struct ocm_ioc_silent_node - a node that does not answer
 * @silent_ms: for how long this node has found it so
 * @wait_ms: the time until names can be created without it; or -1 if too few nodes answer
 * @rank: its rank, or 2^32 - 1 if it has left the node list and still holds loans
 * @reserved: 0
 * @name: padded with at least one NUL
 */
struct ocm_ioc_silent_node {
	__aligned_u64 silent_ms;
	__s64 wait_ms;
	__u32 rank;
	__u32 reserved;
	char name[256];
};

/**
 * struct ocm_ioc_silent - ioctl(OCM_IOC_SILENT)
 * @size: sizeof(struct ocm_ioc_silent)
 * @flags: must be 0
 * @nodes: pointer to an array of &struct ocm_ioc_silent_node
 * @max: its entries
 * @out_count: silent nodes, in order of rank; only the first @max are filled in
 *
 * Asks every node, as LIST does, and tells which do not answer. One that refuses connections
 * holds nothing, and does not count. The file needs no region.
 */
struct ocm_ioc_silent {
	__u32 size;
	__u32 flags;
	__aligned_u64 nodes;
	__u32 max;
	__u32 out_count;
};

#define OCM_IOC_SILENT		_IO(OCM_IOC_TYPE, OCM_NR_SILENT)

/**
 * enum ocm_atomic_op - what to do to a word
 * @OCM_ATOMIC_LOAD: nothing; a read-only member may do this
 * @OCM_ATOMIC_ADD: add to it, modulo 2^64
 * @OCM_ATOMIC_CAS: replace it if it has the expected value
 */
enum ocm_atomic_op {
	OCM_ATOMIC_LOAD = 1,
	OCM_ATOMIC_ADD,
	OCM_ATOMIC_CAS,
};

/**
 * struct ocm_ioc_atomic - ioctl(OCM_IOC_ATOMIC)
 * @size: sizeof(struct ocm_ioc_atomic)
 * @op: an &enum ocm_atomic_op
 * @offset: of a 64-bit word in a named region, a multiple of 8 (else EINVAL)
 * @value: ADD: what to add; CAS: the new value; LOAD: must be 0
 * @expected: CAS: the value to replace; else must be 0
 * @out_old: what the word held before
 *
 * Atomic among all nodes. It acts on the donor's word, not on the local page:
 * it sees a store once that is released, and a mapping sees its result after an
 * acquire. It is itself neither a release nor an acquire.
 *
 * The module never retries it: after ECONNRESET (the link failed on the way) or EINTR the
 * word may have been changed or not. EOPNOTSUPP also means that the donor runs
 * release 1.0.0 and wants RDMA atomics, which our device does not take.
 */
struct ocm_ioc_atomic {
	__u32 size;
	__u32 op;
	__aligned_u64 offset;
	__aligned_u64 value;
	__aligned_u64 expected;
	__aligned_u64 out_old;
};

#define OCM_IOC_ATOMIC		_IO(OCM_IOC_TYPE, OCM_NR_ATOMIC)

/**
 * struct ocm_ioc_wait - ioctl(OCM_IOC_WAIT)
 * @size: sizeof(struct ocm_ioc_wait)
 * @flags: must be 0
 * @offset: as for ATOMIC
 * @value: sleep while the word has this value
 * @timeout_ms: how long to wait at most, or -1 for no limit
 * @reserved: must be 0
 * @out_value: the word's value, once it differs from @value
 *
 * Loads the word until it differs, sleeping longer each time, up to 16 ms. An
 * atomic on this node ends the sleep at once. A value that lasts only between two
 * loads is missed. Fails with ETIMEDOUT, after at least one load unless the donor is
 * silent, and with EINTR on any signal.
 */
struct ocm_ioc_wait {
	__u32 size;
	__u32 flags;
	__aligned_u64 offset;
	__aligned_u64 value;
	__s32 timeout_ms;
	__u32 reserved;
	__aligned_u64 out_value;
};

#define OCM_IOC_WAIT		_IO(OCM_IOC_TYPE, OCM_NR_WAIT)

/**
 * struct ocm_ioc_member - ioctl(OCM_IOC_MEMBER)
 * @size: sizeof(struct ocm_ioc_member)
 * @flags: must be 0
 * @member: a number from OPEN of this named region (else EINVAL), on any node
 * @out_alive: 1 if it is still a member, else 0
 *
 * A member on a silent node is alive until the lease ends. A member that is
 * reported gone stays gone, and will release no more stores. Fails with EAGAIN
 * while the donors cannot tell, and with EIO once the region is lost.
 */
struct ocm_ioc_member {
	__u32 size;
	__u32 flags;
	__u32 member;
	__u32 out_alive;
};

#define OCM_IOC_MEMBER		_IO(OCM_IOC_TYPE, OCM_NR_MEMBER)

#define OCM_GROUP_ENCRYPT	(1U << 0)

/**
 * struct ocm_ioc_group - ioctl(OCM_IOC_GROUP)
 * @size: sizeof(struct ocm_ioc_group)
 * @flags: OCM_GROUP_ENCRYPT encrypts the heaps that programs get in the group from now on
 * @key: names the group on this node. Whoever knows it can join, so choose it at random.
 * @limit: bytes of local memory for a new group, or 0 for no limit of its own
 * @copies: for the regions of a new group, as for CREATE
 * @reserved: must be 0
 *
 * Puts this file in the group of heaps that has @key, and creates the group if there is
 * none. A group lasts while a file or a heap is in it. Mapping the file then gives the
 * process a heap in the group: see &struct ocm_heap_call.
 *
 * The module evicts the heaps' pages to keep them within @limit, together with the
 * anonymous memory and page tables of their processes. It leaves the heaps at least an
 * eighth of @limit, and never kills a process for it. Cgroups apply as well.
 *
 * Fails with EEXIST if this file has a region or a group already, and with EBADF if it
 * is not open for reading and writing.
 */
struct ocm_ioc_group {
	__u32 size;
	__u32 flags;
	__aligned_u64 key;
	__aligned_u64 limit;
	__u32 copies;
	__u32 reserved;
};

#define OCM_IOC_GROUP		_IO(OCM_IOC_TYPE, OCM_NR_GROUP)

/**
 * struct ocm_ioc_group_query - ioctl(OCM_IOC_GROUP_QUERY)
 * @size: sizeof(struct ocm_ioc_group_query)
 * @flags: must be 0
 * @more: bytes of local memory, for @out_would_read
 * @out_regions: regions that the group has had
 * @out_running: processes that have one now
 * @out_peak_placed: the most bytes that they have had on donors at once
 * @out_peak_local: the most local memory that their processes have had, counted as for the limit
 * @out_read: bytes read from donors
 * @out_written: bytes written to donors, counted once for all copies
 * @out_stall_ns: time that faults spent waiting
 * @out_would_read: an estimate of @out_read, had there been @more local memory
 * @out_refusals: calls of OCM_HEAP_RESERVE that failed
 * @out_refusal: the errno of the last of those
 *
 * Sums up the heaps of this file's group (else ENODATA), also those that have ended.
 */
struct ocm_ioc_group_query {
	__u32 size;
	__u32 flags;
	__aligned_u64 more;
	__aligned_u64 out_regions;
	__aligned_u64 out_running;
	__aligned_u64 out_peak_placed;
	__aligned_u64 out_peak_local;
	__aligned_u64 out_read;
	__aligned_u64 out_written;
	__aligned_u64 out_stall_ns;
	__aligned_u64 out_would_read;
	__u32 out_refusals;
	__u32 out_refusal;
};

#define OCM_IOC_GROUP_QUERY	_IO(OCM_IOC_TYPE, OCM_NR_GROUP_QUERY)

/**
 * enum ocm_heap_op - what to do to a range of addresses
 * @OCM_HEAP_NONE: nothing
 * @OCM_HEAP_FIND: describe the first mapping that ends above @addr (else ENOENT)
 * @OCM_HEAP_MAP: replace the range with heap memory that reads as zeros. It fails as
 *		  mmap() does, and with ENETDOWN.
 * @OCM_HEAP_RESERVE: as OCM_IOC_RESERVE, for the heap memory in the range
 * @OCM_HEAP_DISCARD: make the heap memory in the range read as zeros. Memory that is
 *		      OCM_HEAP_THIN goes back to the donors.
 * @OCM_HEAP_RELEASE: the range was unmapped or replaced. Its pages are dropped, and its
 *		      memory goes back to the donors after a second, unless it is mapped
 *		      again. Without this call that takes up to ten seconds.
 * @OCM_HEAP_FREEZE: make stores to the range wait until the next call, so that it can be
 *		     copied. It is at most OCM_HEAP_MAX_FREEZE bytes of one mapping of heap
 *		     memory (else EINVAL). Stores within 2 MiB of it may wait too.
 */
enum ocm_heap_op {
	OCM_HEAP_NONE,
	OCM_HEAP_FIND,
	OCM_HEAP_MAP,
	OCM_HEAP_RESERVE,
	OCM_HEAP_DISCARD,
	OCM_HEAP_RELEASE,
	OCM_HEAP_FREEZE,
};

#define OCM_HEAP_MAX_FREEZE	(32U << 20)

#define OCM_HEAP_THIN		(1U << 0)	/* MAP: the range will not be reserved */
#define OCM_HEAP_OPTIONAL	(1U << 1)	/* RESERVE: a failure is no refusal */

#define OCM_HEAP_IS_HEAP	(1U << 0)	/* FIND: heap memory */
#define OCM_HEAP_IS_ANONYMOUS	(1U << 1)	/* FIND: private anonymous memory, and no stack */
#define OCM_HEAP_IS_LOCKED	(1U << 2)	/* FIND: by mlock() */
#define OCM_HEAP_IS_DONTFORK	(1U << 3)	/* FIND: by madvise() */
#define OCM_HEAP_IS_WIPEONFORK	(1U << 4)	/* FIND: likewise */
#define OCM_HEAP_IS_ZERO	(1U << 5)	/* FREEZE: the range certainly reads as zeros */
#define OCM_HEAP_IS_PAGING	(1U << 6)	/* FIND: the heap's last I/O was within a second */

/**
 * struct ocm_heap_call - the start of a heap's control page
 * @op: an &enum ocm_heap_op, which the module sets back to OCM_HEAP_NONE
 * @flags: for @op, as above
 * @addr: the start of the range, on a page boundary (else EINVAL)
 * @length: its bytes, in whole pages
 * @prot: MAP: as for mmap()
 * @moving: while this is 0, mremap() fails with EINVAL to move heap memory
 * @out_start: FIND: where the mapping starts
 * @out_end: FIND: where it ends
 * @out_prot: FIND: its protection
 * @out_flags: FIND, FREEZE: OCM_HEAP_IS_* flags
 * @out_fork_thread: the last thread whose fork() made a child without a snapshot
 * @out_fork_error: the errno of that
 *
 * A heap is a thin region that stands in for a 64-bit process's anonymous memory. A shared
 * mapping of one page, at offset 0 of a file that is in a group, creates the process's
 * heap (else EEXIST). The page is its control page. To make a call, fill in this structure
 * and msync() the page with MS_SYNC, which returns the result. So a heap needs no
 * descriptor, and outlasts changes of user, root directory and limits. The rest of the
 * page is the process's own, and is zeros in a child.
 *
 * Unless it is reserved, heap memory takes nothing from donors before the heap's first I/O.
 * Any kind of fork() gives the child a snapshot of the heap. If there can be none, the
 * child's calls fail, and it gets SIGBUS from heap memory.
 *
 * The kernel takes heap memory for a shared mapping of a file. So MADV_DONTNEED does not
 * zero it, and mremap() must not grow it.
 */
struct ocm_heap_call {
	__u32 op;
	__u32 flags;
	__aligned_u64 addr;
	__aligned_u64 length;
	__u32 prot;
	__u32 moving;
	__aligned_u64 out_start;
	__aligned_u64 out_end;
	__u32 out_prot;
	__u32 out_flags;
	__s32 out_fork_thread;
	__u32 out_fork_error;
};

#endif /* _UAPI_LINUX_ONCILLA_H */
