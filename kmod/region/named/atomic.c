// SPDX-License-Identifier: GPL-2.0-only
/*
 * Atomics, loads and waits on the 64-bit words of a named region. They work on the donors' memory
 * and bypass the cache. A wait polls its word, and is woken early by this node's own atomics.
 */

#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "region/core/range_lock.h"
#include "region/named/named_region.h"

#define MIN_PAUSE	(20 * NSEC_PER_USEC)
#define MAX_PAUSE	(16 * NSEC_PER_MSEC)
#define MAX_READS	8

struct ocm_word_read {
	struct ocm_io io;
	struct bio_vec vec;
	struct ocm_region *region;	/* held */
	struct ocm_io_group group;
	u64 word ____cacheline_aligned;
};

/* A caller of ocm_region_wait_word(). */
struct word_waiter {
	struct wait_queue_entry entry;	/* in region->word_wait */
	u64 offset;
	u64 value;			/* wait while the word holds this */
	ktime_t until;
	bool woken;			/* this node has changed the word */
};

int ocm_region_atomic(struct ocm_region *region, enum ocm_named_atomic op, u64 offset, u64 operand,
		      u64 compare, u64 *old)
{
	/* A killed task's put or discard may still be in flight, and must not overwrite this. */
	int err = ocm_wait_range_unlocked(region, offset, offset + sizeof(u64)) ?:
		  ocm_named_atomic(region->named, op, offset, operand, compare, old);

	if (!err && (op == OCM_NAMED_FETCH_ADD || *old == compare) &&
	    wq_has_sleeper(&region->word_wait))
		__wake_up(&region->word_wait, TASK_NORMAL, 0, &offset);
	return err;
}

static void word_read_release(struct ocm_io_group *group)
{
	struct ocm_word_read *read = container_of(group, struct ocm_word_read, group);

	ocm_region_unhold(read->region);
	kfree(read);
}

/* The store times the read out. A @waiter also has a limit of its own, and heeds any signal. */
static int word_read_wait(struct ocm_word_read *read, const struct word_waiter *waiter)
{
	long left;

	if (!waiter)
		return ocm_io_group_wait(&read->group, TASK_KILLABLE);

	while (!(left = ocm_io_group_wait_timeout(&read->group, TASK_INTERRUPTIBLE,
						  OCM_WAIT_SLICE)))
		if (ktime_after(ktime_get(), waiter->until) &&
		    ocm_store_is_silent(read->region->store, read->io.offset, sizeof(u64)))
			return -ETIME;
	return left < 0 ? left : read->group.error;
}

static int word_read(struct ocm_region *region, u64 offset, const struct word_waiter *waiter,
		     u64 *value)
{
	struct ocm_word_read *read = kzalloc(sizeof(*read), GFP_KERNEL_ACCOUNT);
	int err;

	if (!read)
		return -ENOMEM;
	read->vec = (struct bio_vec){
		.bv_page = virt_to_page(&read->word),
		.bv_offset = offset_in_page(&read->word),
		.bv_len = sizeof(read->word),
	};
	read->io = (struct ocm_io){
		.kind = OCM_IO_DEMAND,
		.offset = offset,
		.length = sizeof(read->word),
		.vec = &read->vec,
		.group = &read->group,
	};
	read->region = region;
	ocm_io_group_init(&read->group, word_read_release);

	ocm_region_hold(region);
	ocm_store_submit(region->store, &read->io);
	err = word_read_wait(read, waiter);
	if (!err)
		*value = read->word;
	ocm_io_group_put(&read->group, 0);
	return err;
}

/*
 * A software device may read a word bytewise, and so tear it: look for two reads that
 * agree. An atomic would not do, since some devices store the word again even if it
 * stays the same, over a put that came between.
 */
static int word_load(struct ocm_region *region, u64 offset, const struct word_waiter *waiter,
		     u64 *value)
{
	unsigned int i;
	u64 before;
	int err;

	err = word_read(region, offset, waiter, value);
	if (err || (waiter && *value == waiter->value))
		return err;
	for (i = 1; i < MAX_READS; i++) {
		before = *value;
		err = word_read(region, offset, waiter, value);
		if (err || *value == before)
			break;
	}
	return err;
}

int ocm_region_load_word(struct ocm_region *region, u64 offset, u64 *value)
{
	return word_load(region, offset, NULL, value);
}

static int word_waiter_wake(struct wait_queue_entry *entry, unsigned int mode, int flags,
			    void *offset)
{
	struct word_waiter *waiter = container_of(entry, struct word_waiter, entry);

	if (waiter->offset != *(u64 *)offset)
		return 0;
	WRITE_ONCE(waiter->woken, true);
	return wake_up_process(entry->private);
}

/* Sleeps for half of the time waited so far, which bounds both the delay and the traffic. */
static int word_waiter_pause(struct word_waiter *waiter, ktime_t start)
{
	ktime_t now = ktime_get(), wake;
	s64 pause = clamp_t(s64, ktime_sub(now, start) / 2, MIN_PAUSE, MAX_PAUSE);

	if (!ktime_before(now, waiter->until))
		return -ETIME;
	wake = min(ktime_add_ns(now, pause), waiter->until);

	set_current_state(TASK_INTERRUPTIBLE);
	if (!READ_ONCE(waiter->woken))
		schedule_hrtimeout_range(&wake, pause / 8, HRTIMER_MODE_ABS);
	__set_current_state(TASK_RUNNING);
	return signal_pending(current) ? -EINTR : 0;
}

int ocm_region_wait_word(struct ocm_region *region, u64 offset, u64 *value, ktime_t until)
{
	struct word_waiter waiter = { .offset = offset, .value = *value, .until = until };
	struct wait_queue_head *queue = &region->word_wait;
	ktime_t start = ktime_get();
	int err;

	init_waitqueue_func_entry(&waiter.entry, word_waiter_wake);
	waiter.entry.private = current;
	add_wait_queue(queue, &waiter.entry);
	do {
		/* Clear this before the load, so that a change which the load misses sets it. */
		smp_store_mb(waiter.woken, false);
		err = word_load(region, offset, &waiter, value);
		if (err || *value != waiter.value)
			break;
		err = word_waiter_pause(&waiter, start);
	} while (!err);
	remove_wait_queue(queue, &waiter.entry);
	return err;
}
