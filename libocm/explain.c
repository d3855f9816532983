// SPDX-License-Identifier: MIT
/* What OCM_VERBOSE prints: the cause of each failure, and what to do about it. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "internal.h"

#define ANY_STEP	(~0U)
#define AT(step)	(1U << (step))
#define CREATING	(AT(STEP_CREATE) | AT(STEP_NAME))
#define NAMING		(AT(STEP_NAME) | AT(STEP_UNLINK) | AT(STEP_EXPIRE) | AT(STEP_LIST))
#define ON_WORD		(AT(STEP_ATOMIC) | AT(STEP_WAIT))
/* Discarding a lost range finds donors for it again. */
#define PLACING		(CREATING | AT(STEP_SNAPSHOT) | AT(STEP_DISCARD) | AT(STEP_RESERVE) | NAMING)

#define NO_MODULE	"the oncilla module is not loaded: run 'modprobe oncilla' as root"
#define NO_ACCESS	"no permission to open " OCM_DEVICE_PATH \
			": ask the administrator for read and write access to it"

/* The first match counts. */
static const struct reason {
	unsigned int steps;
	int err;
	const char *text;
} reasons[] = {
	{ AT(STEP_OPEN), ENOENT,
	  NO_MODULE "; in a container, also pass " OCM_DEVICE_PATH " in" },
	{ AT(STEP_OPEN), ENODEV, NO_MODULE },
	{ AT(STEP_OPEN), ENXIO, NO_MODULE },
	{ AT(STEP_OPEN), EACCES, NO_ACCESS },
	{ AT(STEP_OPEN), EPERM, NO_ACCESS },
	{ AT(STEP_OPEN), EMFILE,
	  "each open region takes a file descriptor: close some, or raise 'ulimit -n'" },

	{ NAMING, ENOENT, "no region has that name: 'ocmctl ls' lists them" },
	{ NAMING, EHOSTUNREACH,
	  "a node that could know the name does not answer: see 'ocmctl nodes'" },
	{ NAMING, ETIMEDOUT, "other nodes kept the name busy for the whole timeout: try again" },
	{ NAMING, ENOTUNIQ, "a long partition left two regions with that name: unlink it" },
	{ AT(STEP_NAME), EEXIST, "a region has that name already" },
	{ AT(STEP_NAME), EACCES, "the region's mode refuses this user: see 'ocmctl ls'" },
	{ AT(STEP_NAME) | AT(STEP_EXPIRE), EINPROGRESS,
	  "the region is a draft: its creator has not committed it yet" },
	{ AT(STEP_NAME), EBUSY,
	  "another node is writing to it: a region that several nodes write must have one copy" },
	{ AT(STEP_NAME), EINVAL, "a node needs the flag OCM_ATTR_NODE" },
	{ AT(STEP_NAME) | AT(STEP_MEMBER), ENFILE,
	  "a donor has too many names or members: unlink or close some" },
	{ AT(STEP_UNLINK), EACCES, "only its owner and root may unlink a region" },
	{ AT(STEP_EXPIRE), EACCES, "only its owner and root may change a region's expiry" },
	{ AT(STEP_EXPIRE), EINVAL, "only a persistent region can expire" },
	{ AT(STEP_NAME) | AT(STEP_EXPIRE) | AT(STEP_COMMIT), EOPNOTSUPP,
	  "the region's donors run a release that cannot keep an expiry: upgrade them" },
	{ AT(STEP_NAME) | AT(STEP_EXPIRE), EIO,
	  "all or part of the region is lost with its donors: see 'ocmctl ls', and unlink it" },
	{ AT(STEP_COMMIT), EINVAL, "the region is not a draft" },
	{ AT(STEP_MEMBER), EINVAL, "the region must come from ocm_open(), and a member from ocm_join()" },
	{ AT(STEP_MEMBER), EAGAIN, "the donors cannot tell yet: ask again" },
	{ AT(STEP_WAIT), ETIMEDOUT, "the word did not change in time" },
	{ AT(STEP_WAIT), EINTR, "a signal ended the wait: call it again" },
	{ ON_WORD, EINVAL,
	  "the region must come from ocm_open(), the offset be a multiple of 8, and a timeout at least -1" },
	{ ON_WORD, ECONNRESET, "the link failed on the way: the word may have changed or not" },
	{ ON_WORD, EOPNOTSUPP, "the donor's RDMA device does atomics, and this node's does not" },

	{ AT(STEP_CREATE), EINVAL,
	  "the size must not be 0, and a node needs the flag OCM_ATTR_NODE" },
	{ AT(STEP_CREATE), EOPNOTSUPP, "the loaded module is too old to encrypt: upgrade it" },
	{ AT(STEP_CREATE), ENOPKG, "this kernel has no gcm(aes) to encrypt with" },
	{ CREATING, EFBIG, "a region holds at most 64 TiB: use several" },
	{ CREATING, EOVERFLOW, "a region holds at most 64 TiB: is the size negative?" },
	{ CREATING, ENXIO, "no node has that rank: 'ocmctl nodes' lists them" },
	{ PLACING, ENETDOWN, "this node is not up: run 'ocmctl up NODEFILE' as root" },
	{ PLACING, ENODEV,
	  "this node has no RDMA device: check 'rdma link', then run 'ocmctl up' again" },
	{ PLACING, EHOSTUNREACH,
	  "nobody is listening on the donors: run 'ocmctl up' on them, and check 'ocmctl nodes'" },
	{ PLACING, EKEYREJECTED,
	  "the donors have another cluster key: copy one /etc/oncilla/key to every node" },
	{ PLACING, EPROTONOSUPPORT,
	  "the donors speak another protocol version: upgrade the older modules" },
	{ PLACING, ENOSPC,
	  "too few donors: each copy needs another node and failure domain; add some, or lower OCM_COPIES" },
	{ PLACING, ENOMEM,
	  "the donors have too little memory: see 'ocmctl nodes', and raise it with 'ocmctl lend'" },
	{ PLACING, EDQUOT,
	  "this would pass a cap on the user, group, cgroup or node: free a region, or have it raised" },
	{ AT(STEP_DISCARD), EINVAL,
	  "the range must start on a page, and end on one or with the region" },
	{ AT(STEP_UNRESERVE), EINVAL,
	  "the region must be thin, and the range start on a page and end on one or with the region" },
	{ AT(STEP_SNAPSHOT), EINVAL, "a named region has no snapshots: copy it with ocm_copy_range()" },

	{ AT(STEP_MAP), ENOMEM,
	  "no room in the address space: check 'ulimit -v' and vm.max_map_count" },
	{ AT(STEP_MAP), EINVAL, "an empty region cannot be mapped" },
	{ AT(STEP_MAP), EAGAIN,
	  "mlockall() would lock the whole region: drop MCL_FUTURE, or raise 'ulimit -l'" },

	{ AT(STEP_PIN), ENOMEM, "too much pinned memory: unpin some, or raise 'ulimit -l'" },
	{ AT(STEP_PIN), EMFILE, "the region has 1024 pinned buffers: unpin some" },
	{ AT(STEP_PIN), EFAULT,
	  "only writable memory can be pinned, and not a mapping of a region or a file" },
	{ AT(STEP_PIN), EINVAL, "an empty buffer cannot be pinned" },
	{ AT(STEP_PIN) | AT(STEP_TRANSFER), ENOENT,
	  "no such pinned buffer: use a handle that ocm_pin() gave this process for this region" },

	{ AT(STEP_TRANSFER), EFAULT,
	  "a buffer is not mapped, is read-only, or lies outside the pinned buffer that it names" },
	{ AT(STEP_TRANSFER), EINVAL, "source and destination must not overlap within one region" },
	{ AT(STEP_TRANSFER), EOPNOTSUPP, "op must be OCM_GET, OCM_PUT or OCM_COPY" },
	{ AT(STEP_TRANSFER), ENOSPC,
	  "the donors have no memory for a thin region or a snapshot to grow: see 'ocmctl nodes'" },
	{ AT(STEP_TRANSFER), EAGAIN, "4096 transfers are pending: call ocm_reap() first" },
	{ AT(STEP_REAP), EINVAL, "min must be at most max, and the timeout at least -1" },
	{ AT(STEP_REAP), EINTR, "a signal ended the wait: call it again" },

	{ ANY_STEP, EIO,
	  "the range is lost, or its donors do not answer: see 'ocmctl regions' and 'ocmctl nodes'" },
	{ ANY_STEP, ERANGE, "the range ends past the region" },
	{ ANY_STEP, EOVERFLOW, "an offset plus a length overflows: is one of them negative?" },
	{ ANY_STEP, EBADF, "the descriptor is not an open region, or is open for reading only" },
	{ ANY_STEP, ENOTTY, "the descriptor is not a region, or the module is older than libocm" },
	{ ANY_STEP, ENODATA, "the descriptor has no region yet: get one from ocm_create()" },
	{ ANY_STEP, EFAULT, "a pointer is bad" },
};

bool ocm__verbose(void)
{
	return secure_getenv("OCM_VERBOSE");
}

/* One call prints the whole line, so that the lines of threads do not mix. */
static void print(const char *fn, int err, const char *fmt, va_list args)
{
	char text[256], name[64];
	int cancel;

	/* fprintf() is a cancellation point, and the caller may hold a lock. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	vsnprintf(text, sizeof(text), fmt, args);
	if (err)
		fprintf(stderr, "libocm: %s: %s (%s)\n", fn, text,
			strerror_r(err, name, sizeof(name)));
	else
		fprintf(stderr, "libocm: %s: %s\n", fn, text);
	pthread_setcancelstate(cancel, &cancel);
}

void ocm__log(const char *fn, const char *fmt, ...)
{
	int saved = errno;
	va_list args;

	if (!ocm__verbose())
		return;
	va_start(args, fmt);
	print(fn, 0, fmt, args);
	va_end(args);
	errno = saved;
}

int ocm__fail(const char *fn, int err, const char *fmt, ...)
{
	va_list args;

	if (ocm__verbose()) {
		va_start(args, fmt);
		print(fn, err, fmt, args);
		va_end(args);
	}
	errno = err;
	return -1;
}

/* Explains errno, as a system call has just left it. */
int ocm__explain(const char *fn, enum ocm__step step)
{
	int err = errno;

	for (size_t i = 0; i < sizeof(reasons) / sizeof(*reasons); i++)
		if (reasons[i].err == err && (reasons[i].steps & AT(step)))
			return ocm__fail(fn, err, "%s", reasons[i].text);
	return ocm__fail(fn, err, "failed");
}
