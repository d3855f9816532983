// SPDX-License-Identifier: GPL-2.0-only
#include "tasks.h"

int mutex_acquire(struct mutex *mutex, bool killable)
{
	long left;

	task_maybe_yield();
	mutex->waiters++;
	left = wait_on(mutex, !mutex->locked, MAX_SCHEDULE_TIMEOUT, killable);
	mutex->waiters--;
	if (left < 0)
		return -EINTR;
	mutex->locked = true;
	return 0;
}

void mutex_unlock(struct mutex *mutex)
{
	assert(mutex->locked);
	mutex->locked = false;
	if (mutex->waiters)
		tasks_wake(mutex);
}

static void work_run(void *data)
{
	struct work_struct *work = data;

	current->work = work;
	while (work->pending && !work->timer) {
		work->pending = false;
		work->func(work);
		if (!current->work)
			return;
	}
	work->running = false;
	tasks_wake(work);
}

static void work_due(void *data)
{
	struct work_struct *work = data;

	work->timer = NULL;
	if (!work->running) {
		work->running = true;
		task_run(work_run, work);
	}
}

void work_queue(struct work_struct *work, unsigned long delay)
{
	if (work->pending)
		return;
	work->pending = true;
	work->timer = timer_start(this_machine, delay * MILLISECOND + wakeup_latency(), work_due, work);
}

void work_cancel(struct work_struct *work)
{
	if (work->timer)
		timer_cancel(work->timer);
	work->timer = NULL;
	work->pending = false;
}

void cancel_work_sync(struct work_struct *work)
{
	work_cancel(work);
	while (work->running) {
		task_sleep(work, FOREVER);
		work_cancel(work);
	}
}

void blocking_notifier_chain_register(struct blocking_notifier_head *head,
				      struct notifier_block *block)
{
	block->next = head->first;
	head->first = block;
}

void blocking_notifier_call_chain(struct blocking_notifier_head *head, unsigned long event,
				  void *data)
{
	for (struct notifier_block *block = head->first; block; block = block->next)
		block->notifier_call(block, event, data);
}
