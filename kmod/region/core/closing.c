// SPDX-License-Identifier: GPL-2.0-only

#include <linux/cred.h>

#include "region/core/closing.h"

/* An aborted store's I/O ends within seconds. If it takes longer, a donor is silent. */
#define STALL_LIMIT	(10 * HZ)

/* The wait for other users' regions: enough for the previous job's, too short to stall this one. */
#define OTHERS_LIMIT	(2 * HZ)

#define PREPARE_PAUSE	(HZ / 25)

static LIST_HEAD(closings);
static DEFINE_SPINLOCK(closings_lock);	/* guards the list, and changes to closing_seq */
static unsigned long closing_seq;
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
	smp_store_release(&closing_seq, closing_seq + 1);	/* after the memory is free */
	spin_unlock(&closings_lock);
	wake_up_all(&closings_wait);
}

unsigned long ocm_closing_seq(void)
{
	/* Pairs with ocm_closing_end(). */
	return smp_load_acquire(&closing_seq) + ocm_store_spares_seq();
}

static bool closing_is_worth_waiting(const struct ocm_closing *closing, kuid_t uid,
				     unsigned long start)
{
	if (closing->recurs && time_after(closing->start, start))
		return false;
	if (uid_valid(uid) && !uid_eq(closing->uid, uid))
		return time_before(jiffies, start + OTHERS_LIMIT) &&
		       time_before(jiffies, closing->start + OTHERS_LIMIT);
	return time_before(jiffies, closing->start + STALL_LIMIT) ||
	       time_before(jiffies, READ_ONCE(closing->region->last_progress) + STALL_LIMIT);
}

static bool closing_any_worth_waiting(kuid_t uid, unsigned long start)
{
	struct ocm_closing *closing;
	bool awaited = false;

	spin_lock(&closings_lock);
	list_for_each_entry(closing, &closings, link) {
		awaited = closing_is_worth_waiting(closing, uid, start);
		if (awaited)
			break;
	}
	spin_unlock(&closings_lock);
	return awaited;
}

/* Waits in full for what @uid opened, or with INVALID_UID for what any user did. */
static void closing_wait_all(kuid_t uid)
{
	unsigned long start = jiffies, until = start + ocm_store_timeout() + STALL_LIMIT;

	while (!wait_event_killable_timeout(closings_wait, !closing_any_worth_waiting(uid, start),
					    OCM_WAIT_SLICE) && time_before(jiffies, until))
		;
}

bool ocm_closing_should_retry(int err, unsigned long seq)
{
	if (err != -ENOMEM && err != -EDQUOT)
		return false;
	ocm_store_return_spares();
	closing_wait_all(current_euid());
	return ocm_closing_seq() != seq;
}

void ocm_region_wait_for_closing(void)
{
	closing_wait_all(INVALID_UID);
}

int ocm_region_reserve(struct ocm_region *region, u64 start, u64 end)
{
	struct ocm_deadline deadline = ocm_deadline();
	struct ocm_store *store = region->store;
	u64 length = end - start;

	return ocm_region_retry(region,
				ocm_retry_after_closing(ocm_store_reserve(store, start, length)),
				-ENOTCONN, &deadline, OCM_WAIT_SLICE);
}

int ocm_region_prepare(struct ocm_region *region, u64 offset, const struct ocm_deadline *deadline)
{
	struct ocm_store *store = region->store;

	return ocm_region_retry(region,
				ocm_retry_after_closing(ocm_store_prepare(store, offset, true)),
				-ENOTCONN, deadline, PREPARE_PAUSE);
}
