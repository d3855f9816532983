// SPDX-License-Identifier: GPL-2.0-only
/*
 * Completion queues, which can be late. A late one looks empty to the poll that follows an
 * interrupt, and interrupts again after the delay. It can then be polled until it is empty.
 */
#include <linux/module.h>

#include "card.h"

static unsigned int completion_delay_ms;
module_param(completion_delay_ms, uint, 0644);
MODULE_PARM_DESC(completion_delay_ms, "How late completions are");

static bool moderate;
module_param(moderate, bool, 0644);
MODULE_PARM_DESC(moderate, "Only interrupts are late: a task that polls finds completions at once");

static void cq_release_work(struct work_struct *work)
{
	struct card_cq *cq = container_of(work, struct card_cq, release.work);
	unsigned long due = cq->held_since + msecs_to_jiffies(READ_ONCE(completion_delay_ms));

	spin_lock_bh(&card_queue_lock);
	if (cq->may_delay && time_before(jiffies, due)) {
		/* The delay may be shortened meanwhile. */
		queue_delayed_work(system_highpri_wq, &cq->release, min(due - jiffies, HZ / 10UL));
	} else {
		cq->held = false;
		cq->released = true;
		cq->ib->comp_handler(cq->ib, cq->ib->cq_context);
	}
	spin_unlock_bh(&card_queue_lock);
}

#ifdef CREATE_CQ_TAKES_UDATA
static int card_create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
			  struct ib_udata *user)
#else
static int card_create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
			  struct uverbs_attr_bundle *user)
#endif
{
	struct card_cq *cq = card_cq_of(ib);

	cq->ib = ib;
	cq->size = attr->cqe;
	INIT_DELAYED_WORK(&cq->release, cq_release_work);
	return card.real->create_cq(ib, attr, user);
}

static int card_poll_cq(struct ib_cq *ib, int room, struct ib_wc *wc)
{
	struct card_cq *cq = card_cq_of(ib);
	bool by_task = ib->poll_ctx == IB_POLL_SOFTIRQ && !in_serving_softirq();
	bool prompt = by_task && READ_ONCE(moderate);
	int count = 0;

	spin_lock_bh(&card_queue_lock);
	if (!prompt && READ_ONCE(completion_delay_ms) && cq->may_delay && !cq->held &&
	    !cq->released) {
		cq->held = true;
		cq->held_since = jiffies;
		queue_delayed_work(system_highpri_wq, &cq->release, 1);
	}
	while ((prompt || !cq->held) && count < room && card.real->poll_cq(ib, 1, &wc[count]) > 0)
		count += card_qp_complete(&wc[count]);
	if (by_task)
		atomic_long_add(count, &card.count.polled_completions);
	if (cq->released)
		atomic_long_add(count, &card.count.late_completions);
	if (count < room)
		cq->released = false;
	spin_unlock_bh(&card_queue_lock);
	return count;
}

static int card_req_notify_cq(struct ib_cq *ib, enum ib_cq_notify_flags flags)
{
	struct card_cq *cq = card_cq_of(ib);

	if (READ_ONCE(cq->held))
		return 0;
	/* A release during a poll finds it still scheduled, so ask for another. */
	return card.real->req_notify_cq(ib, flags) ?:
	       (flags & IB_CQ_REPORT_MISSED_EVENTS) && READ_ONCE(cq->released);
}

/* Delivers what is held, at the last moment that a card may: as the queue pair is destroyed. */
void card_cq_stop_delaying(struct ib_cq *ib)
{
	struct card_cq *cq = card_cq_of(ib);

	spin_lock_bh(&card_queue_lock);
	cq->may_delay = false;
	spin_unlock_bh(&card_queue_lock);
	flush_delayed_work(&cq->release);
}

void card_cq_wrap(struct ib_device *ib)
{
	ib->ops.size_ib_cq = ALIGN(ib->ops.size_ib_cq, sizeof(u64)) + sizeof(struct card_cq);
	ib->ops.create_cq = card_create_cq;
	ib->ops.poll_cq = card_poll_cq;
	ib->ops.req_notify_cq = card_req_notify_cq;
}
