// SPDX-License-Identifier: GPL-2.0-only
/*
 * A region keeps a list with the job tag of each process that opened it, the creator's first. The
 * tag is read during that open. A report could not read it later: that takes the process's
 * mmap_lock, which a blocked fault may hold.
 */
#include <linux/auxvec.h>
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "region/core/region.h"
#include "region/monitor/job_tag.h"
#include "region/monitor/job_variables.h"

#define MAX_ENVIRONMENT	SZ_1M
#define MAX_ANCESTORS	16

struct ocm_tag_entry {
	struct list_head link;
	struct pid *pid;
	char comm[TASK_COMM_LEN];
	struct ocm_job_tag tag;
	kuid_t uid;
	bool other_jobs;	/* in the creator's entry: later ones differed */
	bool other_ranks;
};

/* The first that is set wins. Under mpirun inside a Slurm job, SLURM_PROCID is wrong. */
static const char *const rank_names[] = {
	"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK",
	"FLUX_TASK_RANK", "JSM_NAMESPACE_RANK", "SLURM_PROCID", NULL
};

static const char *const job_names[] = { OCM_JOB_VARIABLES, NULL };

static const char *job_tag_getenv(const char *env, size_t size, const char *const *names)
{
	const char *entry;
	size_t length;

	for (; *names; names++) {
		for (entry = env; entry < env + size; entry += strlen(entry) + 1) {
			length = str_has_prefix(entry, *names);
			if (length && entry[length] == '=' && entry[length + 1])
				return entry + length + 1;
		}
	}
	return "";
}

unsigned long ocm_job_tag_environment(struct mm_struct *mm, unsigned long *start)
{
	unsigned long size;

	spin_lock(&mm->arg_lock);
	*start = mm->env_start;
	size = mm->env_end > *start ? mm->env_end - *start : 0;
	spin_unlock(&mm->arg_lock);
	return min_t(unsigned long, size, MAX_ENVIRONMENT);
}

void ocm_job_tag_parse(const char *env, size_t size, struct ocm_job_tag *tag)
{
	strscpy(tag->job, job_tag_getenv(env, size, job_names), sizeof(tag->job));
	if (kstrtos32(job_tag_getenv(env, size, rank_names), 10, &tag->rank) || tag->rank < 0)
		tag->rank = -1;
}

static void job_tag_read_environment(struct mm_struct *mm, struct ocm_job_tag *tag)
{
	unsigned long start, size = ocm_job_tag_environment(mm, &start);
	char *env = kvzalloc(size + 1, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);

	if (env && !copy_from_user(env, (const char __user *)start, size))
		ocm_job_tag_parse(env, size, tag);
	kvfree(env);
}

/* Unlike the task's name, this is not cut at 15 bytes. */
static void job_tag_read_executable(struct mm_struct *mm, struct ocm_job_tag *tag)
{
	unsigned int i;
	char *path;

	for (i = 0; i + 1 < AT_VECTOR_SIZE && mm->saved_auxv[i]; i += 2) {
		if (mm->saved_auxv[i] != AT_EXECFN)
			continue;
		path = strndup_user((const char __user *)mm->saved_auxv[i + 1], PATH_MAX);
		if (IS_ERR(path))
			break;
		strscpy(tag->exe, kbasename(path), sizeof(tag->exe));
		kfree(path);
	}
}

void ocm_job_tag_read(struct ocm_job_tag *tag)
{
	*tag = (struct ocm_job_tag){ .rank = -1 };
	strscpy(tag->exe, current->group_leader->comm, TASK_COMM_LEN);
	/* A work item, such as the one that commits a file, has no address space. */
	if (!current->mm)
		return;
	job_tag_read_environment(current->mm, tag);
	job_tag_read_executable(current->mm, tag);
}

static void job_tag_free(struct ocm_tag_entry *entry)
{
	list_del(&entry->link);
	put_pid(entry->pid);
	kfree(entry);
}

/* Prunes dead processes, but never the creator, whose tag serves the children that it left. */
static void job_tag_insert(struct ocm_region *region, struct ocm_tag_entry *entry)
{
	struct ocm_tag_entry *creator, *old, *next;

	lockdep_assert_held(&region->lock);

	list_for_each_entry_safe(old, next, &region->task_tags, link)
		if (!list_is_first(&old->link, &region->task_tags) &&
		    (old->pid == entry->pid || !pid_has_task(old->pid, PIDTYPE_TGID)))
			job_tag_free(old);
	list_add_tail(&entry->link, &region->task_tags);
	creator = list_first_entry(&region->task_tags, struct ocm_tag_entry, link);
	creator->other_jobs |= !!strcmp(creator->tag.job, entry->tag.job);
	creator->other_ranks |= creator->tag.rank != entry->tag.rank;
}

void ocm_job_tag_add(struct ocm_region *region)
{
	struct ocm_tag_entry *entry = kzalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);

	if (!entry)
		return;
	entry->pid = get_pid(task_tgid(current));
	entry->uid = current_euid();
	get_task_comm(entry->comm, current->group_leader);
	ocm_job_tag_read(&entry->tag);

	spin_lock(&region->lock);
	job_tag_insert(region, entry);
	spin_unlock(&region->lock);
}

static struct ocm_tag_entry *job_tag_nearest(struct ocm_region *region, struct task_struct *task)
{
	struct ocm_tag_entry *entry;
	unsigned int i;

	for (i = 0; task && i < MAX_ANCESTORS && pid_alive(task); i++) {
		list_for_each_entry_reverse(entry, &region->task_tags, link)
			if (entry->pid == task_tgid(task))
				return entry;
		task = rcu_dereference(task->real_parent);
	}
	return NULL;
}

static struct mem_cgroup *job_tag_get_memcg(struct task_struct *task)
{
	struct mem_cgroup *memcg = NULL;

#ifdef CONFIG_MEMCG
	rcu_read_lock();
	do {
		memcg = mem_cgroup_from_task(task);
	} while (memcg && !css_tryget(&memcg->css));
	rcu_read_unlock();
#endif
	return memcg;
}

/* Gives @task a copy of its ancestor's entry, so that it stays in its job if the ancestor dies. */
static void job_tag_inherit(struct ocm_region *region, const struct ocm_tag_entry *ancestor,
			    struct task_struct *task)
{
	struct mem_cgroup *memcg = job_tag_get_memcg(task), *old;
	struct ocm_tag_entry *entry, *known;

	/* Charge @task and not the reader of the report, who also must not wait for I/O. */
	old = set_active_memcg(memcg);
	entry = kmemdup(ancestor, sizeof(*entry),
			GFP_NOIO | __GFP_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
	set_active_memcg(old);
	mem_cgroup_put(memcg);
	if (!entry)
		return;
	entry->pid = get_task_pid(task, PIDTYPE_TGID);

	rcu_read_lock();
	spin_lock(&region->lock);
	/* Meanwhile @task may have opened the region itself. */
	known = job_tag_nearest(region, task);
	if (entry->pid && (!known || known->pid != entry->pid)) {
		job_tag_insert(region, entry);
	} else {
		put_pid(entry->pid);
		kfree(entry);
	}
	spin_unlock(&region->lock);
	rcu_read_unlock();
}

/* Processes can be killed by job, so name no job for a task that may belong to another. */
static void job_tag_guess(const struct ocm_tag_entry *creator, struct task_struct *task,
			  struct ocm_job_tag *tag)
{
	bool other_job = creator->other_jobs || !uid_eq(creator->uid, task_cred_xxx(task, euid));

	if (other_job)
		tag->job[0] = '\0';
	if (other_job || creator->other_ranks)
		tag->rank = -1;
}

void ocm_job_tag_find(struct ocm_region *region, struct task_struct *task, struct ocm_job_tag *tag)
{
	char comm[TASK_COMM_LEN] = "";
	struct ocm_tag_entry *entry, *ancestor, copy;
	bool same_program, inherits;

	if (task)
		get_task_comm(comm, task);
	*tag = (struct ocm_job_tag){ .rank = -1 };

	rcu_read_lock();
	spin_lock(&region->lock);
	ancestor = job_tag_nearest(region, task);
	entry = ancestor ?:
		list_first_entry_or_null(&region->task_tags, struct ocm_tag_entry, link);
	if (entry)
		*tag = entry->tag;
	if (entry && task && !ancestor)
		job_tag_guess(entry, task, tag);
	same_program = entry && (!task || !strcmp(comm, entry->comm));
	inherits = ancestor && ancestor->pid != task_tgid(task);
	if (inherits)
		copy = *ancestor;
	spin_unlock(&region->lock);
	rcu_read_unlock();

	if (inherits)
		job_tag_inherit(region, &copy, task);
	if (!same_program)
		strscpy_pad(tag->exe, comm, sizeof(tag->exe));
}

void ocm_job_tag_destroy(struct ocm_region *region)
{
	while (!list_empty(&region->task_tags))
		job_tag_free(list_first_entry(&region->task_tags, struct ocm_tag_entry, link));
}
