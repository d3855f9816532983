// SPDX-License-Identifier: GPL-2.0-only
/* Nothing records which processes use a region, so each search walks tasks, files and VMAs. */
#include <linux/cred.h>
#include <linux/fdtable.h>
#include <linux/pid_namespace.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "api/fs/fs.h"
#include "api/ioctl/ioctl.h"
#include "api/monitor/monitor.h"

#define NO_REGION	U64_MAX

/* For finding the lowest region id, at or above @from, in a file table. */
struct file_search {
	u64 from;
	u64 *lowest;
};

static int task_check_file(const void *data, struct file *file, unsigned int fd)
{
	const struct file_search *search = data;
	struct ocm_region *region = ocm_file_region(file) ?: ocm_fs_file_region(file);

	if (region && region->id >= search->from)
		*search->lowest = min(*search->lowest, region->id);
	return 0;
}

/* Walks the region's i_mmap, since a fault may hold mmap_lock while it waits for a donor. */
static bool task_maps_region(struct ocm_region *region, const struct mm_struct *mm)
{
	struct address_space *mapping = region->mapping;
	struct vm_area_struct *vma, *next;
	bool mapped = false;

	if (!mapping_mapped(mapping))
		return false;
	i_mmap_lock_read(mapping);
	rbtree_postorder_for_each_entry_safe(vma, next, &mapping->i_mmap.rb_root, shared.rb)
		mapped |= vma->vm_mm == mm;
	i_mmap_unlock_read(mapping);
	return mapped;
}

static u64 task_first_region(struct task_struct *process, u64 from)
{
	u64 lowest = NO_REGION;
	struct file_search search = { from, &lowest };
	struct task_struct *thread;
	struct mm_struct *mm = NULL;
	struct ocm_region *region;

	/* The group leader may have exited, so use any thread that has an mm. */
	rcu_read_lock();
	for_each_thread(process, thread) {
		task_lock(thread);
		mm = thread->flags & PF_KTHREAD ? NULL : thread->mm;
		if (mm) {
			mmgrab(mm);
			iterate_fd(thread->files, 0, task_check_file, &search);
		}
		task_unlock(thread);
		if (mm)
			break;
	}
	rcu_read_unlock();
	if (!mm)
		return NO_REGION;

	while (from < lowest && (region = ocm_region_hold_next(from))) {
		from = region->id + 1;
		if (region->id < lowest && task_maps_region(region, mm))
			lowest = region->id;
		ocm_region_unhold(region);
		cond_resched();
	}
	mmdrop(mm);
	return lowest;
}

static bool task_describe_use(struct task_struct *process, u64 from, struct ocm_task_info *info)
{
	struct ocm_region *region;
	bool found = false;
	u64 id;

	for (; !found && (id = task_first_region(process, from)) != NO_REGION; from = id + 1) {
		region = ocm_region_hold_next(id);
		if (!region)
			break;
		found = region->id == id;
		if (found) {
			info->region = id;
			ocm_job_tag_find(region, process, &info->tag);
		}
		ocm_region_unhold(region);
	}
	return found;
}

u64 ocm_task_swapped(struct task_struct *process)
{
	struct task_struct *thread;
	bool found = false;
	u64 pages = 0;

	rcu_read_lock();
	for_each_thread(process, thread) {
		task_lock(thread);
		found = thread->mm && !(thread->flags & PF_KTHREAD);
		if (found)
			pages = get_mm_counter(thread->mm, MM_SWAPENTS);
		task_unlock(thread);
		if (found)
			break;
	}
	rcu_read_unlock();
	return pages << PAGE_SHIFT;
}

static u64 task_major_faults(struct task_struct *process)
{
	u64 faults = READ_ONCE(process->signal->maj_flt);
	struct task_struct *thread;

	rcu_read_lock();
	for_each_thread(process, thread)
		faults += READ_ONCE(thread->maj_flt);
	rcu_read_unlock();
	return faults;
}

static bool task_describe_swap(struct task_struct *process, struct ocm_task_info *info)
{
	info->swapped = ocm_task_swapped(process);
	if (!info->swapped)
		return false;
	info->region = 0;
	info->faults = task_first_region(process, 0) == NO_REGION ? task_major_faults(process) : 0;
	info->tag_pending = !ocm_swapper_tag(process, &info->tag);
	return true;
}

struct task_struct *ocm_task_next_process(pid_t nr)
{
	struct task_struct *process = NULL;
	struct pid *pid;

	rcu_read_lock();
	while (!process && (pid = find_ge_pid(nr, &init_pid_ns))) {
		process = get_pid_task(pid, PIDTYPE_TGID);
		nr = pid_nr(pid) + 1;
	}
	rcu_read_unlock();
	return process;
}

bool ocm_task_seek(struct ocm_task_search *search, struct ocm_task_info *info)
{
	struct task_struct *process;
	bool found;

	while ((process = ocm_task_next_process(search->pid))) {
		if (process->tgid != search->pid)
			search->region = 0;
		search->pid = process->tgid;
		info->pid = process->tgid;
		info->uid = task_cred_xxx(process, euid);
		info->start_time = process->start_time;
		found = (!uid_valid(search->uid) || uid_eq(search->uid, info->uid)) &&
			(search->swap ? task_describe_swap(process, info) :
					task_describe_use(process, search->region, info));
		put_task_struct(process);
		if (found) {
			search->region = info->region;
			return true;
		}
		search->pid++;
		search->region = 0;
		if (time_after(jiffies, search->deadline))
			return false;
		cond_resched();
	}
	search->ended = true;
	return false;
}

void ocm_task_kill(const struct ocm_task_info *info)
{
	struct task_struct *process = ocm_task_next_process(info->pid);

	if (!process)
		return;
	if (process->tgid == info->pid && process->start_time == info->start_time)
		send_sig(SIGKILL, process, 1);
	put_task_struct(process);
}
