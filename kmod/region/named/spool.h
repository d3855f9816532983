/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A named region's size decides its layout, so it must be known first. A file's is not known until
 * it is closed. Until then its bytes are in a spool: a private thin region, which only this node
 * can find by the name. When the last writer has gone, the spool is *committed*: copied into a
 * draft, which is then published. If a writer was killed or a write failed, it is dropped instead.
 * A work item does either, so that no signal stops it between unlinking a name and reusing it.
 *
 * An open of a spool is an inner file (handle.h), which mappings keep too. Everything here may
 * sleep, and is killable. A full pool is -ENOSPC. A spool that has ended is -ESTALE.
 */
#ifndef OCM_REGION_NAMED_SPOOL_H
#define OCM_REGION_NAMED_SPOOL_H

#include <linux/completion.h>
#include <linux/cred.h>

#include "named/named.h"
#include "region/core/region.h"

/* If the name is taken at the commit, then without the first two only an empty spool succeeds. */
enum ocm_spool_flags {
	OCM_SPOOL_EXCL = BIT(0),	/* not even that */
	OCM_SPOOL_TRUNC = BIT(1),	/* it replaces the region that has the name by then */
	OCM_SPOOL_REPLACES = BIT(2),	/* a region had the name at the start */
	OCM_SPOOL_UNLINKED = BIT(3),	/* it will never be committed, and that is no error */
};

struct ocm_spool {
	struct kref ref;
	struct mutex lock;		/* held to write, resize or commit; guards the next three */
	struct ocm_region *region;	/* NULL once the spool has ended */
	u32 flags;
	u64 checked;			/* the pool has had room for about this size */
	int error;			/* the first reason not to commit; then the outcome */
	atomic_t nr_writers;		/* inner files that can write; it never rises from 0 */
	struct work_struct end_work;	/* queued when @nr_writers becomes 0 */
	struct completion ended;
	struct cred *cred;		/* of its creator, for the commit alone */
	struct mem_cgroup *memcg;	/* likewise */

	/* Under spools_lock. */
	struct list_head link;		/* while it can be found by name */
	struct ocm_named_info info;
};

/*
 * Starts an empty spool with @info's name, owner, mode and copies, and with its UUID until the
 * commit. Returns its first writer, or -EEXIST if this node has a spool of that name.
 */
struct file *ocm_spool_create(const struct ocm_named_info *info, u32 flags);
struct file *ocm_spool_open(struct ocm_spool *spool, bool write);
struct ocm_spool *ocm_spool_of(struct file *file);

/* Returns a reference, or NULL. */
struct ocm_spool *ocm_spool_find(const char *name);
/* Fills in @infos with up to @max spools, and returns how many there are. */
unsigned int ocm_spool_list(struct ocm_named_info *infos, unsigned int max);

/* These two take NULL. */
struct ocm_spool *ocm_spool_get(struct ocm_spool *spool);
void ocm_spool_put(struct ocm_spool *spool);

/* Does not sleep. Returns false if the region that it was to replace is what counts again. */
bool ocm_spool_describe(struct ocm_spool *spool, struct ocm_named_info *info);

ssize_t ocm_spool_write(struct ocm_spool *spool, struct kiocb *iocb, struct iov_iter *from);
/* Takes the size, owner, mode and time of change. */
int ocm_spool_setattr(struct ocm_spool *spool, const struct iattr *attr);
/* Checks that the pool has room for @size, and with @grow makes the spool at least that long. */
int ocm_spool_allocate(struct ocm_spool *spool, u64 size, bool grow);
/* The caller is about to change the spool through @file. Its being killed prevents the commit. */
void ocm_spool_note_writer(struct file *file);
/* Also unlinks the region that it replaces. */
int ocm_spool_unlink(struct ocm_spool *spool);

/*
 * For close(), since the release of a file cannot report an error. Commits now if the caller is
 * about to drop the @last reference to the only writer. Else returns any error so far.
 */
int ocm_spool_close(struct file *file, bool last);

/* The rest is only for spool*.c. */

/* spool.c. Takes the spool's lock, unless it has ended. */
int ocm_spool_lock(struct ocm_spool *spool);
void ocm_spool_unlist(struct ocm_spool *spool);

/* Returns @err. */
static inline int ocm_spool_fail(struct ocm_spool *spool, int err)
{
	cmpxchg(&spool->error, 0, err);
	return err;
}

/* spool_file.c. For a writer, the caller has counted it. Needs the spool's lock. */
struct file *ocm_spool_open_file(struct ocm_spool *spool, bool write);
/* Undoes that count. If that ends the spool, waits for it. Returns any error so far. */
int ocm_spool_put_writer(struct ocm_spool *spool);

/* spool_commit.c. The first needs the spool's lock. */
int ocm_spool_check_room(struct ocm_spool *spool, u64 size);
void ocm_spool_end_work(struct work_struct *work);

#endif
