// SPDX-License-Identifier: MIT
/* Regions by name. Names are never printed, since they may hold any byte. */
#include <assert.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <time.h>

#include "internal.h"

#define OFLAGS		(O_ACCMODE | O_CREAT | O_EXCL | O_CLOEXEC)
#define NAME_SIZE_MIN	(offsetof(struct ocm_name, job) + sizeof(((struct ocm_name *)0)->job))
#define NAME_SIZE_MAX	4096
#define FIRST_GUESS	256	/* names */
#define MAX_NODES	4096	/* with which named regions work */
#define POLL_MS		500

static_assert(OCM_NAME_MAX == OCM_MAX_REGION_NAME, "the header states the module's limit");
static_assert(OCM_DONORS_MAX == OCM_MAX_NAME_DONORS, "likewise");
static_assert((int)OCM_STATE_UNREACHABLE == (int)OCM_UNREACHABLE, "states are passed on");
static_assert(sizeof(struct ocm_silent_node) == sizeof(struct ocm_ioc_silent_node),
	      "the module fills in the caller's array");

/* Returns the name's length, or -1. */
static int check_name(const char *fn, const char *name)
{
	size_t length;

	if (!name)
		return ocm__fail(fn, EFAULT, "name is NULL");
	length = strnlen(name, OCM_NAME_MAX + 1);
	if (!length || length > OCM_NAME_MAX)
		return ocm__fail(fn, length ? ENAMETOOLONG : EINVAL, "a name has 1 to %d bytes",
				 OCM_NAME_MAX);
	return (int)length;
}

/* For the ioctls that need no region. */
static int device_ioctl(const char *fn, unsigned long request, enum ocm__step step, void *args)
{
	int fd = ocm__open(fn);
	int ret;

	if (fd < 0)
		return -1;
	ret = ioctl(fd, request, args) ? ocm__explain(fn, step) : 0;
	ocm__close(fd);
	return ret;
}

static int check_expiry(const char *fn, uint64_t expire_ms)
{
	if (expire_ms > OCM_MAX_EXPIRE_MS)
		return ocm__fail(fn, EINVAL, "an expiry is at most 36500 days from now");
	return 0;
}

int ocm_silent_nodes(struct ocm_silent_node *nodes, unsigned int max)
{
	struct ocm_ioc_silent args = { .size = sizeof(args), .nodes = (uintptr_t)nodes, .max = max };

	return device_ioctl(__func__, OCM_IOC_SILENT, STEP_LIST, &args) ?: (int)args.out_count;
}

/* Returns how many nodes are silent, and in @last the one that has to be waited for longest. */
static int find_last_silent(struct ocm_silent_node *last)
{
	struct ocm_silent_node *nodes = calloc(MAX_NODES, sizeof(*nodes));
	int count = nodes ? ocm_silent_nodes(nodes, MAX_NODES) : -1;

	for (int i = 0; i < MIN(count, MAX_NODES); i++)
		if (!i || nodes[i].wait_ms > last->wait_ms)
			*last = nodes[i];
	free(nodes);
	return count;
}

/* Returns whether there were nodes to wait for, and they have answered or can now be ignored. */
static bool wait_for_silent_nodes(void)
{
	struct ocm_silent_node last;
	bool waited = false;
	int count;

	while ((count = find_last_silent(&last)) > 0 && last.wait_ms > 0) {
		nanosleep(&(struct timespec){ .tv_nsec = MIN(last.wait_ms, POLL_MS) * 1000000 }, NULL);
		waited = true;
	}
	return waited && (!count || (count > 0 && !last.wait_ms));
}

static int explain_open(const char *fn)
{
	struct ocm_silent_node last;
	int err = errno;

	if (err != EHOSTUNREACH || !ocm__verbose() || find_last_silent(&last) <= 0 || !last.wait_ms) {
		errno = err;
		return ocm__explain(fn, STEP_NAME);
	}
	if (last.wait_ms < 0)
		return ocm__fail(fn, err, "%.64s does not answer, and too few nodes do to go on without it",
				 last.name);
	return ocm__fail(fn, err,
			 "%.64s does not answer, and may know the name: it can be ignored in %" PRId64
			 " s, and OCM_ATTR_WAIT waits for that", last.name, (last.wait_ms + 999) / 1000);
}

static int open_name(int region, struct ocm_ioc_open *args, bool wait)
{
	/* The wait may have ended by itself since the first try began, so there is always a second. */
	for (bool first = true; ioctl(region, OCM_IOC_OPEN, args); first = false) {
		if (!wait || errno != EHOSTUNREACH)
			return -1;
		if (!wait_for_silent_nodes() && !first) {
			errno = EHOSTUNREACH;
			return -1;
		}
	}
	return 0;
}

static int describe_new(const char *fn, struct ocm_ioc_open *args, const struct ocm_attr *attr)
{
	const uint32_t sole_writer = OCM_OPEN_WRITE | OCM_OPEN_EXCL;
	struct ocm_attr wanted;

	if (args->mode & ~0777)
		return ocm__fail(fn, EINVAL, "the mode %#o has bits outside 0777", args->mode);
	if (ocm__read_attr(fn, attr, &wanted) || check_expiry(fn, wanted.expire_ms))
		return -1;
	if (wanted.flags & OCM_ATTR_THIN)
		return ocm__fail(fn, EINVAL, "a named region cannot be thin");
	if (wanted.flags & OCM_ATTR_ENCRYPT)
		return ocm__fail(fn, EINVAL, "a named region cannot be encrypted");
	if ((wanted.flags & OCM_ATTR_DRAFT) && (args->flags & sole_writer) != sole_writer)
		return ocm__fail(fn, EINVAL, "a draft needs O_RDWR and O_EXCL");

	args->flags |= (wanted.flags & OCM_ATTR_NODE ? OCM_OPEN_NODE : 0) |
		       (wanted.flags & OCM_ATTR_PERSISTENT ? OCM_OPEN_PERSISTENT : 0) |
		       (wanted.flags & OCM_ATTR_DRAFT ? OCM_OPEN_DRAFT : 0);
	args->copies = wanted.copies;
	args->node = wanted.node;
	args->expire_ms = wanted.expire_ms;
	return 0;
}

int ocm_open(const char *name, int oflag, unsigned int mode, uint64_t size,
	     const struct ocm_attr *attr)
{
	struct ocm_ioc_open args = { .size = sizeof(args), .name = (uintptr_t)name };
	int length = check_name(__func__, name);
	int access = oflag & O_ACCMODE;
	int region;

	if (length < 0)
		return -1;
	if ((oflag & ~OFLAGS) || (access != O_RDONLY && access != O_RDWR) ||
	    (oflag & (O_CREAT | O_EXCL)) == O_EXCL)
		return ocm__fail(__func__, EINVAL,
				 "oflag must be O_RDONLY or O_RDWR, with O_CREAT, or O_CREAT and O_EXCL");
	args.name_length = length;
	args.flags = access == O_RDWR ? OCM_OPEN_WRITE : 0;
	if (oflag & O_CREAT) {
		args.flags |= OCM_OPEN_CREATE | (oflag & O_EXCL ? OCM_OPEN_EXCL : 0);
		args.mode = mode;
		args.length = size;
		if (describe_new(__func__, &args, attr))
			return -1;
	}

	region = ocm__open(__func__);
	if (region < 0)
		return -1;
	if (open_name(region, &args, oflag & O_CREAT && attr && attr->flags & OCM_ATTR_WAIT)) {
		ocm__close(region);
		return explain_open(__func__);
	}
	ocm__log(__func__, "%s region %" PRIu64 " of %" PRIu64 " bytes",
		 args.out_created ? "created" : "opened", (uint64_t)args.out_id,
		 (uint64_t)args.out_length);
	return ocm__reopen(region);
}

int ocm_commit(int region)
{
	struct ocm_ioc_commit args = { .size = sizeof(args) };

	return ioctl(region, OCM_IOC_COMMIT, &args) ? ocm__explain(__func__, STEP_COMMIT) : 0;
}

int ocm_unlink(const char *name)
{
	struct ocm_ioc_unlink args = { .size = sizeof(args), .name = (uintptr_t)name };
	int length = check_name(__func__, name);

	if (length < 0)
		return -1;
	args.name_length = length;
	return device_ioctl(__func__, OCM_IOC_UNLINK, STEP_UNLINK, &args);
}

int ocm_expire(const char *name, uint64_t expire_ms)
{
	struct ocm_ioc_expire args = {
		.size = sizeof(args),
		.name = (uintptr_t)name,
		.expire_ms = expire_ms,
	};
	int length = check_name(__func__, name);

	if (length < 0 || check_expiry(__func__, expire_ms))
		return -1;
	args.name_length = length;
	return device_ioctl(__func__, OCM_IOC_EXPIRE, STEP_EXPIRE, &args);
}

static struct ocm_ioc_name *fetch_names(const char *fn, struct ocm_ioc_list *args)
{
	*args = (struct ocm_ioc_list){
		.size = sizeof(*args),
		.max = FIRST_GUESS,
		.name_size = sizeof(struct ocm_ioc_name),
	};
	for (;;) {
		struct ocm_ioc_name *found = calloc(args->max, sizeof(*found));

		if (!found) {
			ocm__fail(fn, ENOMEM, "out of local memory");
			return NULL;
		}
		args->names = (uintptr_t)found;
		if (device_ioctl(fn, OCM_IOC_LIST, STEP_LIST, args)) {
			free(found);
			return NULL;
		}
		if (args->out_count <= args->max)
			return found;
		free(found);
		args->max = 2 * args->out_count;
	}
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct ocm_ioc_name *)a)->name, ((const struct ocm_ioc_name *)b)->name);
}

static void export_name(void *to, size_t size, const struct ocm_ioc_name *from)
{
	struct ocm_name name = {
		.length = from->length,
		.copies = from->copies,
		.flags = (from->flags & OCM_OPEN_PERSISTENT ? OCM_ATTR_PERSISTENT : 0) |
			 (from->flags & OCM_OPEN_DRAFT ? OCM_ATTR_DRAFT : 0),
		.uid = from->uid,
		.gid = from->gid,
		.mode = from->mode,
		.state = from->health,
		.nr_donors = from->nr_donors,
		.degraded = from->degraded,
		.unreachable = from->unreachable,
		.lost = from->lost,
		.age_ms = from->age_ms,
		.expire_ms = from->expire_ms,
	};

	memcpy(name.donors, from->donors, sizeof(name.donors));
	memcpy(name.name, from->name, sizeof(name.name) - 1);
	memcpy(name.job, from->job, sizeof(name.job) - 1);
	memcpy(to, &name, MIN(size, sizeof(name)));
}

int ocm_list(struct ocm_name **names, size_t name_size, unsigned int *silent)
{
	struct ocm_ioc_name *found;
	struct ocm_ioc_list args;
	char *list;

	if (!names)
		return ocm__fail(__func__, EFAULT, "names is NULL");
	if (name_size < NAME_SIZE_MIN || name_size > NAME_SIZE_MAX)
		return ocm__fail(__func__, EINVAL, "name_size must be sizeof(struct ocm_name)");
	found = fetch_names(__func__, &args);
	if (!found)
		return -1;

	qsort(found, args.out_count, sizeof(*found), compare_names);
	list = calloc(MAX(args.out_count, 1), name_size);
	for (size_t i = 0; list && i < args.out_count; i++)
		export_name(list + i * name_size, name_size, &found[i]);
	free(found);
	if (!list)
		return ocm__fail(__func__, ENOMEM, "out of local memory");
	*names = (struct ocm_name *)list;
	if (silent)
		*silent = args.out_silent;
	return (int)args.out_count;
}
