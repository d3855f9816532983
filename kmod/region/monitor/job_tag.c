// SPDX-License-Identifier: GPL-2.0-only
/*
 * A process's environment is read while it calls us. A report cannot go and
 * look, since that takes a lock which a stuck fault may hold.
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

struct ocm_task_tag {
	struct list_head link;
	struct pid *pid;
	char comm[TASK_COMM_LEN];
	struct ocm_job_tag tag;
	kuid_t uid;
	bool other_jobs;	/* the creator's only: later users had other tags */
	bool other_ranks;
};

/* The first that is set wins. Under mpirun inside a Slurm job, SLURM_PROCID is wrong. */
static const char *const rank_names[] = {
	"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK",
	"FLUX_TASK_RANK", "JSM_NAMESPACE_RANK", "SLURM_PROCID", NULL
};

static const char *const job_names[] = { OCM_JOB_VARIABLES, NULL };

static const char *look_up(const char *env, size_t size, const char *const *names)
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

static void read_environment(struct mm_struct *mm, struct ocm_job_tag *tag)
{
	unsigned long start, size;
	char *env;

	spin_lock(&mm->arg_lock);
	start = mm->env_start;
	size = min_t(unsigned long, mm->env_end - start, MAX_ENVIRONMENT);
	spin_unlock(&mm->arg_lock);

	env = kvzalloc(size + 1, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (env && !copy_from_user(env, (const char __user *)start, size)) {
		strscpy(tag->job, look_up(env, size, job_names), sizeof(tag->job));
		if (kstrtos32(look_up(env, size, rank_names), 10, &tag->rank) || tag->rank < 0)
			tag->rank = -1;
	}
	kvfree(env);
}

/* Unlike the task's name, this is not cut at 15 bytes. */
static void read_executable(struct mm_struct *mm, struct ocm_job_tag *tag)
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
	__get_task_comm(tag->exe, TASK_COMM_LEN, current->group_leader);
	read_environment(current->mm, tag);
	read_executable(current->mm, tag);
}

static void origin_free(struct ocm_task_tag *origin)
{
	list_del(&origin->link);
	put_pid(origin->pid);
	kfree(origin);
}

/* The creator's stays first, for the children that it may have left behind. */
static void insert(struct ocm_region *region, struct ocm_task_tag *origin)
{
	struct ocm_task_tag *creator, *old, *next;

	lockdep_assert_held(&region->lock);

	list_for_each_entry_safe(old, next, &region->task_tags, link)
		if (!list_is_first(&old->link, &region->task_tags) &&
		    (old->pid == origin->pid || !pid_has_task(old->pid, PIDTYPE_TGID)))
			origin_free(old);
	list_add_tail(&origin->link, &region->task_tags);
	creator = list_first_entry(&region->task_tags, struct ocm_task_tag, link);
	creator->other_jobs |= !!strcmp(creator->tag.job, origin->tag.job);
	creator->other_ranks |= creator->tag.rank != origin->tag.rank;
}

void ocm_job_tag_add(struct ocm_region *region)
{
	struct ocm_task_tag *origin = kzalloc(sizeof(*origin), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);

	if (!origin)
		return;
	origin->pid = get_pid(task_tgid(current));
	origin->uid = current_euid();
	get_task_comm(origin->comm, current->group_leader);
	ocm_job_tag_read(&origin->tag);

	spin_lock(&region->lock);
	insert(region, origin);
	spin_unlock(&region->lock);
}

static struct ocm_task_tag *nearest(struct ocm_region *region, struct task_struct *task)
{
	struct ocm_task_tag *origin;
	unsigned int i;

	for (i = 0; task && i < MAX_ANCESTORS && pid_alive(task); i++) {
		list_for_each_entry_reverse(origin, &region->task_tags, link)
			if (origin->pid == task_tgid(task))
				return origin;
		task = rcu_dereference(task->real_parent);
	}
	return NULL;
}

static struct mem_cgroup *get_task_memcg(struct task_struct *task)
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

/* So that @task stays in its job when that ancestor is killed. */
static void inherit(struct ocm_region *region, const struct ocm_task_tag *ancestor,
		    struct task_struct *task)
{
	struct mem_cgroup *memcg = get_task_memcg(task), *old;
	struct ocm_task_tag *origin, *known;

	/* @task pays, not whoever asked for the report, which must not wait for I/O. */
	old = set_active_memcg(memcg);
	origin = kmemdup(ancestor, sizeof(*origin),
			 GFP_NOIO | __GFP_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
	set_active_memcg(old);
	mem_cgroup_put(memcg);
	if (!origin)
		return;
	origin->pid = get_task_pid(task, PIDTYPE_TGID);

	rcu_read_lock();
	spin_lock(&region->lock);
	/* Meanwhile it may have opened the region itself. */
	known = nearest(region, task);
	if (origin->pid && (!known || known->pid != origin->pid)) {
		insert(region, origin);
	} else {
		put_pid(origin->pid);
		kfree(origin);
	}
	spin_unlock(&region->lock);
	rcu_read_unlock();
}

/* A job's processes can be killed, so one that may belong to another gets none. */
static void guess(const struct ocm_task_tag *creator, struct task_struct *task,
		  struct ocm_job_tag *tag)
{
	bool stranger = creator->other_jobs || !uid_eq(creator->uid, task_euid(task));

	if (stranger)
		tag->job[0] = '\0';
	if (stranger || creator->other_ranks)
		tag->rank = -1;
}

void ocm_job_tag_find(struct ocm_region *region, struct task_struct *task, struct ocm_job_tag *tag)
{
	char comm[TASK_COMM_LEN] = "";
	struct ocm_task_tag *origin, *ancestor, copy;
	bool same_program, inherits;

	if (task)
		get_task_comm(comm, task);
	*tag = (struct ocm_job_tag){ .rank = -1 };

	rcu_read_lock();
	spin_lock(&region->lock);
	ancestor = nearest(region, task);
	origin = ancestor ?: list_first_entry_or_null(&region->task_tags, struct ocm_task_tag, link);
	if (origin)
		*tag = origin->tag;
	if (origin && task && !ancestor)
		guess(origin, task, tag);
	same_program = origin && (!task || !strcmp(comm, origin->comm));
	inherits = ancestor && ancestor->pid != task_tgid(task);
	if (inherits)
		copy = *ancestor;
	spin_unlock(&region->lock);
	rcu_read_unlock();

	if (inherits)
		inherit(region, &copy, task);
	if (!same_program)
		strscpy_pad(tag->exe, comm, sizeof(tag->exe));
}

void ocm_job_tag_destroy(struct ocm_region *region)
{
	while (!list_empty(&region->task_tags))
		origin_free(list_first_entry(&region->task_tags, struct ocm_task_tag, link));
}
