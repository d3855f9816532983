// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps dirty pages within their budgets. Writers start writeback themselves as
 * they near a limit. When the room shrinks under them instead, reclaim calls
 * the shrinker, which sets a cleaner to work and waits for it.
 */

#include <linux/swap.h>

#include "compat.h"
#include "region/writeback/memcg.h"
#include "region/writeback/select.h"
#include "region/writeback/throttle.h"
#include "region/writeback/writeback.h"

/* A region may always have this much, even if another's donor is silent. */
#define FLOOR_PAGES	((long)(2 * OCM_BLOCK_PAGES))

/* A writer that waited for this much goes on, so that others cannot starve it. */
#define FAIR_PAGES	256

#define RECLAIM_WAIT	(HZ / 10)
#define SILENT_PAUSE	(HZ / 25)
#define EXPIRE_AGE	(30 * HZ)
#define EXPIRE_PACE	SZ_1M

static struct workqueue_struct *clean_wq;
static struct shrinker *shrinker;

/* Returns the pages started, or -ENOENT if no account can write just now. */
static long clean_batch(struct ocm_budget *level)
{
	struct ocm_wb *wb = ocm_budget_pick(level);
	long pages;

	if (!wb)
		return -ENOENT;
	pages = ocm_writeback_oldest(wb, ocm_budget_window(level));
	ocm_budget_unpick(wb);
	return pages;
}

/* Starts writeback where it is due. Returns a level that is over its limit. */
static struct ocm_budget *clean_levels(struct ocm_budget *budget)
{
	struct ocm_budget *level, *over = NULL;

	ocm_for_each_level(level, budget) {
		enum ocm_pressure pressure = ocm_budget_pressure(level);

		if (pressure != OCM_PRESSURE_NONE)
			clean_batch(level);
		if (pressure == OCM_PRESSURE_WAIT && !over)
			over = level;
	}
	return over;
}

/* Waits only for the region's own writes: other regions have other donors. */
static int throttle_wait(struct ocm_wb *wb, struct ocm_budget *level,
			 struct ocm_deadline *deadline)
{
	unsigned long completions = READ_ONCE(wb->completions);
	struct ocm_region *region = wb->region;

	if (READ_ONCE(wb->moving))
		return ocm_region_wait(region, &region->wait,
				       READ_ONCE(wb->completions) != completions ||
				       !ocm_writeback_moving(wb), deadline);
	if (ocm_writeback_oldest(wb, ocm_budget_window(level)))
		return 0;
	if (READ_ONCE(wb->failing) || READ_ONCE(wb->moving))
		return ocm_deadline_pause(region, deadline, 2);
	return -EBUSY;
}

int ocm_throttle_writer(struct ocm_wb *wb, pgoff_t index, struct ocm_deadline *deadline)
{
	unsigned long cleaned = READ_ONCE(wb->cleaned);
	struct ocm_region *region = wb->region;
	struct ocm_budget *level;
	int err = 0;

	while (!err && (level = clean_levels(wb->budget))) {
		long held = READ_ONCE(wb->held);

		if (held + READ_ONCE(wb->writeback) <= FLOOR_PAGES)
			break;

		if (ocm_store_is_silent(region->store, (u64)index << PAGE_SHIFT, PAGE_SIZE)) {
			deadline->strict = true;
			err = ocm_deadline_pause(region, deadline, SILENT_PAUSE);
			continue;
		}
		if (held + ocm_writeback_moving(wb) <= FLOOR_PAGES ||
		    READ_ONCE(wb->cleaned) - cleaned >= FAIR_PAGES)
			break;
		err = throttle_wait(wb, level, deadline);
	}
	/* If it is all pinned, no wait will help. */
	return err == -EBUSY ? 0 : err;
}

int ocm_throttle_nomem(struct ocm_region *region, struct ocm_deadline *deadline)
{
	struct ocm_wb *wb = ocm_wb_of_current(region);

	if (wb)
		clean_batch(ocm_budget_tightest(wb->budget));
	ocm_wb_put(wb);
	return ocm_deadline_pause(region, deadline, 2);
}

void ocm_throttle_expire(struct ocm_region *region)
{
	struct ocm_wb *wb, *oldest = NULL;
	struct ocm_budget *level;

	if (this_cpu_read(*region->fetched_bytes) < EXPIRE_PACE)
		return;
	this_cpu_write(*region->fetched_bytes, 0);

	wb = ocm_wb_of_current(region);
	if (!wb)
		return;
	level = ocm_budget_tightest(wb->budget);
	if (atomic_long_read(&level->dirty) > READ_ONCE(level->headroom) / 8)
		oldest = ocm_budget_pick(level);
	if (oldest) {
		if (time_after(jiffies, READ_ONCE(oldest->oldest) + EXPIRE_AGE))
			ocm_writeback_oldest(oldest, ocm_budget_window(level));
		ocm_budget_unpick(oldest);
	}
	ocm_wb_put(wb);
}

static void clean_work(struct work_struct *work)
{
	struct ocm_budget *level = container_of(work, struct ocm_budget, cleaner);
	long fruitless = 0;

	while (ocm_budget_pressure(level) != OCM_PRESSURE_NONE || ocm_budget_starves(level)) {
		long pages = clean_batch(level);
		long busy = atomic_long_read(&level->writing) + atomic_long_read(&level->reading);

		if (pages > 0) {
			fruitless = 0;
			WRITE_ONCE(level->hopeful, jiffies + HZ);
		} else if (!pages) {
			/* Give up after one round of the queues: the rest is pinned. */
			if (++fruitless > atomic_long_read(&level->dirty) / 64)
				break;
		} else if (busy) {
			wait_event_idle_timeout(level->wait, atomic_long_read(&level->writing) +
						atomic_long_read(&level->reading) != busy,
						RECLAIM_WAIT);
		} else {
			break;
		}
		cond_resched();
	}

	atomic_set(&level->cleaning, 0);
	wake_up_all(&level->wait);
	ocm_budget_put(level);
}

static struct ocm_budget *clean_starving_level(struct ocm_budget *budget)
{
	struct ocm_budget *level;

	ocm_for_each_level(level, budget)
		if (ocm_budget_starves(level))
			break;
	return level;
}

static unsigned long clean_count(struct shrinker *unused, struct shrink_control *sc)
{
	struct ocm_budget *budget = ocm_budget_find(ocm_memcg_level(sc->memcg));
	bool starves = clean_starving_level(budget);

	ocm_budget_put(budget);
	/* Enough to be called at any priority. One call does all that we can. */
	return starves ? SWAP_CLUSTER_MAX : 0;
}

static bool clean_should_wait(struct ocm_budget *level, struct shrink_control *sc)
{
	if (!(sc->gfp_mask & __GFP_FS) || current_is_kswapd())
		return false;
	/* Only the cgroup's own tasks have to sit out its silent donors. */
	return time_before(jiffies, READ_ONCE(level->hopeful)) || ocm_memcg_has_current(level->memcg);
}

/*
 * Whether the caller would be OOM-killed for pages that can yet be written. The machine
 * as a whole does not wait that long, since reconnecting takes memory too.
 */
static bool clean_should_persist(struct ocm_budget *level, struct shrink_control *sc)
{
	if (sc->gfp_mask & (__GFP_NORETRY | __GFP_RETRY_MAYFAIL))
		return false;
	if (!level->memcg || !ocm_memcg_has_current(level->memcg))
		return false;
	if (current->flags & PF_EXITING || ocm_fatal_signal_pending())
		return false;
	return ocm_budget_starves(level) && ocm_budget_is_exhausted(level) &&
	       ocm_budget_expects_writes(level);
}

/* Returns whether reclaim should neither give up nor try again yet. */
static bool clean_for_reclaim(struct ocm_budget *level, struct shrink_control *sc)
{
	if (!atomic_xchg(&level->cleaning, 1)) {
		refcount_inc(&level->refs);
		WRITE_ONCE(level->hopeful, jiffies + HZ);
		queue_work(clean_wq, &level->cleaner);
	}
	if (!clean_should_wait(level, sc))
		return false;

	/* Reclaim would run through its retries in no time, and then kill. */
	wait_event_killable_timeout(level->wait, !atomic_read(&level->cleaning) ||
				    !ocm_budget_starves(level), RECLAIM_WAIT);
	if (!clean_should_persist(level, sc))
		return false;

	/* The cleaner ends at once while failed writes back off. */
	schedule_timeout_killable(SILENT_PAUSE);
	return !ocm_shrinker_must_yield();
}

static unsigned long clean_scan(struct shrinker *unused, struct shrink_control *sc)
{
	struct ocm_budget *budget = ocm_budget_find(ocm_memcg_level(sc->memcg));
	struct ocm_budget *level = clean_starving_level(budget);

	while (level && clean_for_reclaim(level, sc))
		;
	ocm_budget_put(budget);
	return SHRINK_STOP;
}

int ocm_throttle_init(void)
{
	int err = -ENOMEM;

	clean_wq = alloc_workqueue("ocm_clean", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!clean_wq)
		return -ENOMEM;

	shrinker = ocm_shrinker_alloc(SHRINKER_MEMCG_AWARE | SHRINKER_NONSLAB);
	if (!shrinker)
		goto err_wq;

	shrinker->count_objects = clean_count;
	shrinker->scan_objects = clean_scan;
	shrinker->seeks = 0;
	shrinker->batch = 1;
	err = ocm_shrinker_start(shrinker);
	if (err)
		goto err_wq;

	ocm_budget_init(shrinker, clean_work);
	return 0;

err_wq:
	destroy_workqueue(clean_wq);
	return err;
}

void ocm_throttle_exit(void)
{
	ocm_shrinker_free(shrinker);
	destroy_workqueue(clean_wq);
	ocm_budget_exit();
}
