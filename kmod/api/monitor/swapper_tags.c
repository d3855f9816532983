// SPDX-License-Identifier: GPL-2.0-only
/*
 * The job tags of processes that have pages in swap. Such a process never calls the module, and
 * its environment may itself be in swap, for which a survey must not wait. So a work item reads
 * the tags, and keeps them for later surveys.
 */
#include <linux/highmem.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/xarray.h>

#include "api/monitor/monitor.h"
#include "compat.h"

struct swapper {
	u64 start_time;
	u64 exec_id;
	struct ocm_job_tag tag;
};

/* By pid. Only the work item changes it; others read an entry under its xa_lock. */
static DEFINE_XARRAY(swappers);

static bool swapper_matches(const struct swapper *swapper, const struct task_struct *process)
{
	return swapper && swapper->start_time == process->start_time &&
	       swapper->exec_id == READ_ONCE(process->self_exec_id);
}

/* Stops at a page that cannot be read. FOLL_ANON keeps a user's file system from stalling us. */
static void swapper_copy(struct mm_struct *mm, char *to, unsigned long from, unsigned long size)
{
	unsigned long end = from + size, length;
	struct page *page;

	for (; from < end; from += length, to += length) {
		length = min(end - from, PAGE_SIZE - offset_in_page(from));
		if (ocm_get_user_page_remote(mm, from, FOLL_ANON, &page) != 1)
			return;
		memcpy_from_page(to, page, offset_in_page(from), length);
		put_page(page);
	}
}

static bool swapper_read_tag(struct mm_struct *mm, struct ocm_job_tag *tag)
{
	unsigned long start, size = ocm_job_tag_environment(mm, &start);
	char *env = kvzalloc(size + 1, GFP_KERNEL | __GFP_NOWARN);
	/* A process can keep this locked for ever, and unloading the module waits for us. */
	bool locked = env && mmap_read_trylock(mm);

	if (locked) {
		swapper_copy(mm, env, start, size);
		mmap_read_unlock(mm);
		ocm_job_tag_parse(env, size, tag);
	}
	kvfree(env);
	return locked;
}

static struct mm_struct *swapper_get_mm(struct task_struct *process)
{
	struct task_struct *thread;
	struct mm_struct *mm = NULL;

	rcu_read_lock();
	for_each_thread(process, thread) {
		mm = get_task_mm(thread);
		if (mm)
			break;
	}
	rcu_read_unlock();
	return mm;
}

static void swapper_add(struct task_struct *process)
{
	struct swapper *swapper = kzalloc(sizeof(*swapper), GFP_KERNEL | __GFP_NOWARN);
	struct mm_struct *mm;

	if (!swapper)
		return;
	swapper->start_time = process->start_time;
	swapper->exec_id = READ_ONCE(process->self_exec_id);
	mm = swapper_get_mm(process);
	if (!mm || !swapper_read_tag(mm, &swapper->tag) ||
	    xa_insert(&swappers, process->tgid, swapper, GFP_KERNEL | __GFP_NOWARN))
		kfree(swapper);
	if (mm)
		mmput(mm);
}

static void swappers_prune(void)
{
	struct task_struct *process;
	struct swapper *swapper;
	unsigned long pid;

	xa_for_each(&swappers, pid, swapper) {
		process = ocm_task_next_process(pid);
		if (!process || process->tgid != pid || !swapper_matches(swapper, process))
			kfree(xa_erase(&swappers, pid));
		if (process)
			put_task_struct(process);
		cond_resched();
	}
}

static void swappers_update(struct work_struct *work)
{
	struct task_struct *process;
	pid_t pid = 0;

	swappers_prune();
	while ((process = ocm_task_next_process(pid))) {
		pid = process->tgid;
		if (!xa_load(&swappers, pid) && ocm_task_swapped(process))
			swapper_add(process);
		put_task_struct(process);
		pid++;
		cond_resched();
	}
}

static DECLARE_WORK(swappers_work, swappers_update);

bool ocm_swapper_tag(struct task_struct *process, struct ocm_job_tag *tag)
{
	struct swapper *swapper;
	bool known;

	xa_lock(&swappers);
	swapper = xa_load(&swappers, process->tgid);
	known = swapper_matches(swapper, process);
	*tag = known ? swapper->tag : (struct ocm_job_tag){ .rank = -1 };
	xa_unlock(&swappers);

	strscpy(tag->exe, process->comm, TASK_COMM_LEN);
	if (!known)
		queue_work(ocm_system_unbound_wq, &swappers_work);
	return known;
}

void ocm_swapper_tags_exit(void)
{
	struct swapper *swapper;
	unsigned long pid;

	cancel_work_sync(&swappers_work);
	xa_for_each(&swappers, pid, swapper)
		kfree(swapper);
	xa_destroy(&swappers);
}
