// SPDX-License-Identifier: GPL-2.0-only

#include <linux/cred.h>
#include <linux/sched/signal.h>

#include "region/core/closing.h"

/* An aborted store lets go of its I/O within seconds. Any longer, and a donor is silent. */
#define STALL_LIMIT	(10 * HZ)

/* Enough for the job before to go, and too little for one user to hold up another. */
#define OTHERS_LIMIT	(2 * HZ)

#define PREPARE_PAUSE	(HZ / 25)

static LIST_HEAD(closings);
static DEFINE_SPINLOCK(closings_lock);	/* guards the list, and changes to nr_ended */
static unsigned long nr_ended;
static DECLARE_WAIT_QUEUE_HEAD(closings_wait);

void ocm_closing_begin(struct ocm_closing *closing, struct ocm_region *region, kuid_t uid)
{
	closing->region = region;
	closing->uid = uid;
	closing->start = jiffies;
	spin_lock(&closings_lock);
	list_add_tail(&closing->link, &closings);
	spin_unlock(&closings_lock);
}

static void region_release(struct kref *users)
{
	struct ocm_region *region = container_of(users, struct ocm_region, users);

	ocm_closing_begin(&region->closing, region, region->uid);
	queue_work(ocm_teardown_wq, &region->free_work);
}

void ocm_region_put(struct ocm_region *region)
{
	kref_put(&region->users, region_release);
}

void ocm_closing_end(struct ocm_closing *closing)
{
	spin_lock(&closings_lock);
	list_del(&closing->link);
	smp_store_release(&nr_ended, nr_ended + 1);	/* after the memory was given back */
	spin_unlock(&closings_lock);
	wake_up_all(&closings_wait);
}

unsigned long ocm_closing_count(void)
{
	return smp_load_acquire(&nr_ended);	/* pairs with ocm_closing_end() */
}

static bool closing_is_awaited(const struct ocm_closing *closing, kuid_t uid, unsigned long start)
{
	if (uid_valid(uid) && !uid_eq(closing->uid, uid))
		return time_before(jiffies, start + OTHERS_LIMIT) &&
		       time_before(jiffies, closing->start + OTHERS_LIMIT);
	return time_before(jiffies, closing->start + STALL_LIMIT) ||
	       time_before(jiffies, READ_ONCE(closing->region->progress) + STALL_LIMIT);
}

static bool closings_are_awaited(kuid_t uid, unsigned long start)
{
	struct ocm_closing *closing;
	bool awaited = false;

	spin_lock(&closings_lock);
	list_for_each_entry(closing, &closings, link) {
		awaited = closing_is_awaited(closing, uid, start);
		if (awaited)
			break;
	}
	spin_unlock(&closings_lock);
	return awaited;
}

/* INVALID_UID stands for every user. */
static void closings_wait_for(kuid_t uid)
{
	unsigned long start = jiffies, until = start + ocm_store_timeout() + STALL_LIMIT;

	while (!wait_event_killable_timeout(closings_wait, !closings_are_awaited(uid, start),
					    OCM_WAIT_SLICE) && time_before(jiffies, until))
		;
}

bool ocm_closing_may_help(int err, unsigned long before)
{
	if (err != -ENOMEM && err != -EDQUOT)
		return false;
	closings_wait_for(current_euid());
	return ocm_closing_count() != before;
}

void ocm_region_wait_for_closing(void)
{
	closings_wait_for(INVALID_UID);
}

int ocm_region_reserve(struct ocm_region *region, u64 start, u64 end)
{
	struct ocm_deadline deadline = ocm_deadline();
	struct ocm_store *store = region->store;

	return ocm_region_retry(region, ocm_take_memory(ocm_store_reserve(store, start, end - start)),
				-ENOTCONN, &deadline, OCM_WAIT_SLICE);
}

int ocm_region_prepare(struct ocm_region *region, u64 offset, const struct ocm_deadline *deadline)
{
	struct ocm_store *store = region->store;

	return ocm_region_retry(region, ocm_take_memory(ocm_store_prepare(store, offset, true)),
				-ENOTCONN, deadline, PREPARE_PAUSE);
}
