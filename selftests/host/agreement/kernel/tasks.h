/* SPDX-License-Identifier: GPL-2.0-only */
/* Time, sleeping, locks, work items and notifiers, on top of the scheduler. */
#ifndef AGREEMENT_KERNEL_TASKS_H
#define AGREEMENT_KERNEL_TASKS_H

#include "../scheduler.h"

s64 machine_booted(void);

#define HZ			1000
#define MSEC_PER_SEC		1000
#define MAX_SCHEDULE_TIMEOUT	(1L << 40)
#define ERESTARTSYS		512

#define jiffies			((unsigned long)(sim_now / MILLISECOND + (1ULL << 32)))
#define ktime_get_ns()		(sim_now * 1000)
#define ktime_get_seconds()	(sim_now / SECOND)
/* Each machine's clock starts when it boots. */
#define ktime_get_boottime()	(sim_now - machine_booted())
#define ktime_to_ms(time)	((time) / MILLISECOND)
#define jiffies_to_msecs(time)	((unsigned int)(time))
#define msecs_to_jiffies(ms)	((unsigned long)(ms))
#define time_after(a, b)	((long)((b) - (a)) < 0)
#define time_after_eq(a, b)	((long)((b) - (a)) <= 0)
#define time_before(a, b)	time_after(b, a)

#define num_online_cpus()		1
#define raw_smp_processor_id()		0
#define fatal_signal_pending(task)	((task)->killed)
#define might_sleep()			assert(current)
#define cond_resched			task_maybe_yield

/* A task sleeps on an address, so a wait queue is only something that has one. */
typedef struct { char unused; } wait_queue_head_t;

/* Returns what the kernel's wait_event_killable_timeout() does. */
#define wait_on(address, condition, timeout, killable) ({				\
	unsigned long end_ = jiffies + (timeout);					\
	long left_;									\
											\
	for (;;) {									\
		left_ = end_ - jiffies;							\
		if (condition) {							\
			left_ = left_ > 0 ? left_ : 1;					\
			break;								\
		}									\
		if (left_ <= 0 || ((killable) && current->killed)) {			\
			left_ = left_ <= 0 ? 0 : -ERESTARTSYS;				\
			break;								\
		}									\
		task_sleep(address, left_ * MILLISECOND);				\
	}										\
	left_;										\
})

#define DECLARE_WAIT_QUEUE_HEAD(name)	wait_queue_head_t name
#define init_waitqueue_head(queue)	((void)(queue))
#define wake_up_all			tasks_wake
#define wake_up_var			tasks_wake
#define wait_var_event(var, condition)	((void)wait_on(var, condition, MAX_SCHEDULE_TIMEOUT, false))
#define wait_event(queue, condition)	wait_var_event(&(queue), condition)
#define wait_event_idle			wait_event
#define msleep(ms)			((void)wait_on(NULL, false, ms, false))
#define schedule_timeout_killable(time)	wait_on(NULL, false, time, true)

#define wait_var_event_killable(var, condition) \
	(wait_on(var, condition, MAX_SCHEDULE_TIMEOUT, true) < 0 ? -ERESTARTSYS : 0)
#define wait_event_killable_timeout(queue, condition, timeout) \
	wait_on(&(queue), condition, timeout, true)

struct semaphore {
	int count;
};

#define sema_init(sem, value)	((sem)->count = (value))
#define down_interruptible(sem)	(wait_var_event(sem, (sem)->count), (sem)->count--, 0)
#define up(sem)			((sem)->count++, tasks_wake(sem))

struct completion {
	bool done;
};

#define init_completion(x)	((x)->done = false)
#define complete(x)		((x)->done = true, tasks_wake(x))
#define complete_all		complete
#define wait_for_completion(x)	wait_var_event(x, (x)->done)

#define wait_for_completion_killable(x)	wait_var_event_killable(x, (x)->done)

/* Only sleeping lets another task run, so a spinlock has nothing to do. */
typedef struct { char unused; } spinlock_t;

#define DEFINE_SPINLOCK(name)	spinlock_t name
#define spin_lock_init(lock)	((void)(lock))
#define spin_lock		spin_lock_init
#define spin_unlock		spin_lock_init
#define spin_lock_bh		spin_lock_init
#define spin_unlock_bh		spin_lock_init
#define lockdep_assert_held	spin_lock_init

struct mutex {
	bool locked;
	unsigned int waiters;
};

int mutex_acquire(struct mutex *mutex, bool killable);
void mutex_unlock(struct mutex *mutex);

#define DEFINE_MUTEX(name)		struct mutex name
#define mutex_init(lock)		(*(lock) = (struct mutex){})
#define mutex_destroy(lock)		assert(!(lock)->locked)
#define mutex_lock(lock)		mutex_acquire(lock, false)
#define mutex_lock_killable(lock)	mutex_acquire(lock, true)

struct percpu_ref {
	long count;
	bool dying;
	void (*release)(struct percpu_ref *ref);
};

#define percpu_ref_init(ref, fn, flags, gfp)	(*(ref) = (struct percpu_ref){ 1, false, fn }, (void)(gfp), 0)
#define percpu_ref_exit(ref)			assert(!(ref)->count)
#define percpu_ref_get(ref)			((ref)->count++)
#define percpu_ref_tryget_live_rcu(ref)		(!(ref)->dying && percpu_ref_get(ref))
#define percpu_ref_put(ref)			(--(ref)->count ? (void)0 : (ref)->release(ref))
#define percpu_ref_kill(ref)			((ref)->dying = true, percpu_ref_put(ref))

/* Each run of a work item is a task, so all workqueues are alike. */
struct workqueue_struct {
	char unused;
};

struct work_struct {
	void (*func)(struct work_struct *work);
	struct timer *timer;		/* until it is due */
	bool pending;
	bool running;
};

struct delayed_work {
	struct work_struct work;
};

void work_queue(struct work_struct *work, unsigned long delay);
void work_cancel(struct work_struct *work);
void cancel_work_sync(struct work_struct *work);

#define DECLARE_WORK(name, fn)			struct work_struct name = { .func = (fn) }
#define DECLARE_DELAYED_WORK(name, fn)		struct delayed_work name = { .work.func = (fn) }
#define INIT_WORK(item, fn)			(*(item) = (struct work_struct){ .func = (fn) })
#define INIT_DELAYED_WORK(item, fn)		INIT_WORK(&(item)->work, fn)
#define alloc_workqueue(...)			kzalloc(sizeof(struct workqueue_struct), GFP_KERNEL)
#define destroy_workqueue			kfree
#define queue_work(queue, item)			work_queue(item, 0)
#define queue_delayed_work(queue, item, delay)	work_queue(&(item)->work, delay)
#define delayed_work_pending(item)		((item)->work.pending)
#define cancel_delayed_work_sync(item)		cancel_work_sync(&(item)->work)

#define mod_delayed_work(queue, item, delay) \
	(work_cancel(&(item)->work), work_queue(&(item)->work, delay))

struct notifier_block {
	int (*notifier_call)(struct notifier_block *block, unsigned long event, void *data);
	struct notifier_block *next;
};

struct blocking_notifier_head {
	struct notifier_block *first;
};

void blocking_notifier_chain_register(struct blocking_notifier_head *head,
				      struct notifier_block *block);
void blocking_notifier_chain_unregister(struct blocking_notifier_head *head,
					struct notifier_block *block);
void blocking_notifier_call_chain(struct blocking_notifier_head *head, unsigned long event,
				  void *data);

#define BLOCKING_NOTIFIER_HEAD(name)	struct blocking_notifier_head name
#define NOTIFY_DONE			0

#endif
