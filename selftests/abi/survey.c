// SPDX-License-Identifier: GPL-2.0-only
/* What the module reports: surveys of this node and another, fdinfo and tracepoints. */
#include <fcntl.h>
#include <regex.h>
#include <sched.h>
#include <stdarg.h>
#include <linux/securebits.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "../lib/donors.h"
#include "../lib/harness.h"
#include "../lib/survey.h"

#define TRACING		"/sys/kernel/tracing"
#define INSTANCE	TRACING "/instances/oncilla-test"
#define USER		4711

static const char *text_of(const struct genl_msg *msg, int type)
{
	const struct nlattr *attr = genl_find(msg, type);

	return attr ? genl_data(attr) : "";
}

static unsigned int uses(int rank)
{
	const struct genl_reply *reply = survey(OCM_TOPIC_USES, rank);

	must(!reply->error);
	return reply->count;
}

static pid_t tenant(int node, const char *environment, const char *options)
{
	return strtol(node_output(node, "%s %s/tenant -d %s 4", environment, helper_dir(), options),
		      NULL, 10);
}

static int killed(const char *job, int rank)
{
	const struct genl_reply *reply = release(job, rank);

	must(!reply->error && reply->count == 1);
	return genl_number(&reply->msgs[0], OCM_A_PROCESSES);
}

FIXTURE(pool) {};

FIXTURE_SETUP(pool)
{
	ASSERT_TRUE(eventually(!uses(0) && !uses(1)));
}

FIXTURE_TEARDOWN_PARENT(pool)
{
	for (int rank = 0; rank < 2; rank++) {
		killed("a", rank);
		killed("b", rank);
	}
	EXPECT_TRUE(node_settles());
}

static uint64_t fdinfo(int fd, const char *key)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	return read_number(path, key);
}

TEST_F(pool, fdinfo_and_surveys_count_alike)
{
	static const struct {
		const char *key;
		int type;
	} counters[] = {
		{ "ocm-hits:", OCM_A_HITS }, { "ocm-waits:", OCM_A_WAITS },
		{ "ocm-faults:", OCM_A_FAULTS }, { "ocm-stall-ns:", OCM_A_STALL_NS },
		{ "ocm-read:", OCM_A_READ }, { "ocm-written:", OCM_A_WRITTEN },
		{ "ocm-prefetched:", OCM_A_PREFETCHED }, { "ocm-prefetch-used:", OCM_A_PREFETCH_USED },
	};
	struct genl_msg before = survey(OCM_TOPIC_TOTALS, 0)->msgs[0], after, use;
	uint64_t buckets[OCM_HISTOGRAM_BUCKETS], count = 0, least = 0, most = 0;
	struct region r = region_new_remote(MiB, 1);

	ASSERT_TRUE(pattern_ok(r.p, 0, r.length, 1));
	r.p[0]++;
	use = survey(OCM_TOPIC_USES, 0)->msgs[0];
	EXPECT_EQ(getpid(), genl_number(&use, OCM_A_PID));
	EXPECT_EQ(region_query(r.fd).out_id, fdinfo(r.fd, "ocm-id:"));
	EXPECT_EQ(MiB, fdinfo(r.fd, "ocm-remote:"));
	EXPECT_EQ(MiB, fdinfo(r.fd, "ocm-resident:"));
	EXPECT_EQ(PAGE, fdinfo(r.fd, "ocm-dirty:"));
	EXPECT_EQ(MiB, fdinfo(r.fd, "ocm-read:"));
	EXPECT_EQ(MiB, fdinfo(r.fd, "ocm-written:"));
	EXPECT_LE(fdinfo(r.fd, "ocm-prefetch-used:"), fdinfo(r.fd, "ocm-prefetched:"));
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		EXPECT_LT(0, fdinfo(r.fd, counters[i].key));
		EXPECT_EQ(fdinfo(r.fd, counters[i].key), genl_number(&use, counters[i].type));
	}

	/* The node's counters outlast the region. */
	region_free(&r);
	ASSERT_TRUE(node_settles());
	after = survey(OCM_TOPIC_TOTALS, 0)->msgs[0];
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		EXPECT_LE(genl_number(&before, counters[i].type) + genl_number(&use, counters[i].type),
			  genl_number(&after, counters[i].type));

	memcpy(buckets, genl_data(genl_find(&after, OCM_A_FAULT_TIMES)), sizeof(buckets));
	for (int i = 0; i < OCM_HISTOGRAM_BUCKETS; i++) {
		count += buckets[i];
		least += i ? buckets[i] * OCM_HISTOGRAM_END(i - 1) : 0;
		most += buckets[i] * OCM_HISTOGRAM_END(i);
	}
	EXPECT_EQ(count, genl_number(&after, OCM_A_WAITS));
	EXPECT_LE(least, genl_number(&after, OCM_A_STALL_NS));
	EXPECT_GT(most, genl_number(&after, OCM_A_STALL_NS));
}

TEST_F(pool, the_environment_names_job_and_rank)
{
	static const struct {
		const char *environment, *job;
		int rank;
	} cases[] = {
		{ "SLURM_PROCID=0 PMIX_NAMESPACE=b OMPI_COMM_WORLD_RANK=5 SLURM_JOB_ID=a", "a", 5 },
		{ "SLURM_JOB_ID= MY_JOB_ID=x PMIX_NAMESPACE=b SLURM_PROCID=1 PMI_RANK=0", "b", 0 },
		{ "PBS_JOBID=a PMI_RANK=first", "a", -1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		pid_t pid = tenant(0, cases[i].environment, "");
		const struct genl_msg *use = &survey(OCM_TOPIC_USES, 0)->msgs[0];

		EXPECT_EQ(pid, genl_number(use, OCM_A_PID));
		EXPECT_STREQ("tenant", text_of(use, OCM_A_EXECUTABLE));
		EXPECT_STREQ(cases[i].job, text_of(use, OCM_A_JOB));
		EXPECT_EQ(cases[i].rank, genl_find(use, OCM_A_TASK_RANK) ?
					 (int)genl_number(use, OCM_A_TASK_RANK) : -1);
		EXPECT_EQ(1, killed(cases[i].job, 0));
		ASSERT_TRUE(eventually(!uses(0)));
	}
}

TEST_F(pool, the_innermost_scheduler_names_the_job_in_the_memory_log_too)
{
	static const char *const nested[] = {
		"SLURM_JOB_ID=b LSB_JOBID=b FLUX_JOB_ID=a",
		"SLURM_JOB_ID=b PBS_JOBID=a",
	};

	for (size_t i = 0; i < ARRAY_SIZE(nested); i++) {
		tenant(0, nested[i], "");
		EXPECT_STREQ("a", text_of(&survey(OCM_TOPIC_USES, 0)->msgs[0], OCM_A_JOB));
		EXPECT_EQ(0, node_run(0, "dir=$(mktemp -d); trap 'rm -r $dir' EXIT; "
				      "%s ocmctl memlog -w $dir true && grep -qx '# job: a' $dir/task0.log",
				      nested[i]));
		ASSERT_EQ(1, killed("a", 0));
		ASSERT_TRUE(eventually(!uses(0)));
	}
}

static bool sees_only(pid_t pid, uid_t uid, int rank)
{
	const struct genl_reply *reply = survey(OCM_TOPIC_USES, rank);

	return reply->count == 1 && genl_number(&reply->msgs[0], OCM_A_PID) == (uint64_t)pid &&
	       genl_number(&reply->msgs[0], OCM_A_UID) == uid;
}

TEST_F(pool, another_node_answers_in_pages_and_by_user)
{
	pid_t own;

	tenant(1, "JOB_ID=a", "-r 40");
	own = tenant(1, "JOB_ID=b", "-u 4711");
	EXPECT_EQ(41, uses(1));
	EXPECT_EQ(41, genl_number(&survey(OCM_TOPIC_TOTALS, 1)->msgs[0], OCM_A_REGIONS));

	EXPECT_EQ(0, wait_child(spawn(become_user(NOBODY); must(!uses(1)))));
	EXPECT_EQ(0, wait_child(spawn(become_user(USER); must(sees_only(own, USER, 1));
				      must(release("b", 1)->error == EPERM))));

	EXPECT_EQ(0, killed("a", 0));
	EXPECT_EQ(1, killed("a", 1));
	EXPECT_TRUE(eventually(sees_only(own, USER, 1)));
}

TEST_F(pool, the_root_of_a_user_namespace_is_a_user)
{
	pid_t own = tenant(0, "JOB_ID=a", "-u 4711");
	struct genl_msg msg;
	int outside;

	tenant(0, "JOB_ID=b", "");
	/* With root's capabilities, since a site may refuse users a namespace. */
	ASSERT_EQ(0, prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP));
	ASSERT_EQ(0, setresuid(USER, USER, USER));
	ASSERT_EQ(0, prctl(PR_SET_DUMPABLE, 1));
	outside = genl_open();
	ASSERT_EQ(0, unshare(CLONE_NEWUSER));
	ASSERT_EQ(0, write_file("/proc/self/uid_map", "0 %d 1", USER));
	EXPECT_TRUE(sees_only(own, 0, 0));

	/* A socket keeps the namespace of its opener. */
	genl_start(&msg, OCM_CMD_SURVEY_GET, NLM_F_DUMP);
	genl_put_u32(&msg, OCM_A_TOPIC, OCM_TOPIC_USES);
	EXPECT_EQ(USER, genl_number(&genl_call_on(outside, &msg)->msgs[0], OCM_A_UID));
}

TEST_F(pool, a_pid_namespace_has_its_own_pids)
{
	tenant(0, "JOB_ID=a", "");
	EXPECT_EQ(0, wait_child(spawn({
		pid_t init;

		must(!unshare(CLONE_NEWPID));
		init = fork();
		if (!init)
			region_new(PAGE);
		_exit(init ? wait_child(init) : !sees_only(1, 0, 0));
	})));
}

/* A survey makes the module remember the job of each process in each region that it inherited. */
TEST_F(pool, the_surveyed_pay_for_what_is_remembered_of_them)
{
	const unsigned int regions = 40, children = 40, least = 256;
	struct cgroup cg = cgroup_new(NULL, 0);
	unsigned int *forked = shared_memory(sizeof(*forked));
	uint64_t before;
	pid_t parent;

	parent = spawn({
		cgroup_enter(&cg);
		for (unsigned int i = 0; i < regions; i++)
			must(!region_create(device_open(), PAGE, 0, -1));
		for (unsigned int i = 0; i < children; i++)
			spawn(__atomic_add_fetch(forked, 1, __ATOMIC_RELAXED); pause());
		pause();
	});
	EXPECT_TRUE(eventually(__atomic_load_n(forked, __ATOMIC_RELAXED) == children));
	before = cgroup_get(&cg, "memory.stat", "slab_unreclaimable");
	EXPECT_EQ((children + 1) * regions, uses(0));
	EXPECT_TRUE(eventually(cgroup_get(&cg, "memory.stat", "slab_unreclaimable") >=
			       before + (uint64_t)children * regions * least));
	kill(parent, SIGKILL);
	wait_child(parent);
	cgroup_remove(&cg);
}

static bool link_is_stuck(void)
{
	const struct genl_reply *reply = survey(OCM_TOPIC_LINKS, 0);
	const struct genl_msg *link = &reply->msgs[0];

	/* An idle link of this node to itself may come first. */
	if (reply->count == 2 && !genl_find(link, OCM_A_LANE))
		link++;
	return reply->count == link - reply->msgs + 1 && genl_find(link, OCM_A_LANE) &&
	       genl_number(link, OCM_A_LANE) == OCM_ROLE_DEMAND &&
	       genl_number(link, OCM_A_IN_FLIGHT) + genl_number(link, OCM_A_QUEUED) == 1 &&
	       genl_number(link, OCM_A_AGE_NS) > 0;
}

/* Waiting any sooner would hold up all of generic netlink. */
static bool dump_starts_without_the_node(int rank)
{
	const struct genl_reply *reply;
	struct genl_msg msg;

	genl_start(&msg, OCM_CMD_SURVEY_GET, NLM_F_DUMP);
	genl_put_u32(&msg, OCM_A_TOPIC, OCM_TOPIC_TOTALS);
	genl_put_u32(&msg, OCM_A_RANK, rank);
	genl_put_u32(&msg, OCM_A_TIMEOUT_MS, 100);
	reply = genl_call(&msg);
	return reply->error && reply->count == 1 && reply->msgs[0].nl.nlmsg_type == NLMSG_NOOP;
}

TEST_F(pool, a_stuck_fault_is_listed_with_its_donor)
{
	struct region r = region_filled(16 * PAGE, 1, 1, 1);
	const struct genl_msg *waiter;
	pid_t reader;

	EXPECT_EQ(0, survey(OCM_TOPIC_WAITERS, 0)->count);
	donor_freeze(1, true);
	reader = spawn(must(pattern_ok(r.p, 3 * PAGE, 8, 1)));
	EXPECT_TRUE(eventually(survey(OCM_TOPIC_WAITERS, 0)->count == 1));
	EXPECT_TRUE(eventually(link_is_stuck()));
	EXPECT_EQ(2, uses(0));
	EXPECT_TRUE(dump_starts_without_the_node(1));
	EXPECT_EQ(0, wait_child(spawn(become_user(NOBODY);
				      must(!survey(OCM_TOPIC_WAITERS, 0)->count))));
	waiter = &survey(OCM_TOPIC_WAITERS, 0)->msgs[0];
	EXPECT_EQ(reader, genl_number(waiter, OCM_A_PID));
	EXPECT_EQ(OCM_WAIT_FAULT, genl_number(waiter, OCM_A_WAIT));
	EXPECT_EQ(3 * PAGE, genl_number(waiter, OCM_A_OFFSET));
	EXPECT_STREQ(node_name(1), text_of(waiter, OCM_A_NAME));

	donor_freeze(1, false);
	EXPECT_EQ(0, wait_child(reader));
	EXPECT_EQ(0, survey(OCM_TOPIC_WAITERS, 0)->count);
	EXPECT_TRUE(eventually(!survey(OCM_TOPIC_TOTALS, 1)->error));
}

static PRINTF(1) bool traced(const char *format, ...)
{
	FILE *trace = fopen(INSTANCE "/trace", "r");
	char pattern[256], line[512];
	bool found = false;
	regex_t regex;
	va_list args;

	va_start(args, format);
	vsnprintf(pattern, sizeof(pattern), format, args);
	va_end(args);
	must(trace && !regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE));
	while (!found && fgets(line, sizeof(line), trace))
		found = !regexec(&regex, line, 0, NULL, 0);
	regfree(&regex);
	fclose(trace);
	return found;
}

TEST_F(pool, every_tracepoint_fires)
{
	unsigned long long id;
	struct region r;

	if (access(TRACING "/instances", F_OK))
		ASSERT_EQ(0, mount("tracefs", TRACING, "tracefs", 0, NULL));
	ASSERT_EQ(0, mkdir(INSTANCE, 0700));
	EXPECT_EQ(0, write_file(INSTANCE "/events/oncilla/enable", "1"));

	r = region_new_remote(4 * PAGE, 1);
	id = region_query(r.fd).out_id;
	EXPECT_EQ(0, try_load(r.p + 2 * PAGE, NULL));
	region_free(&r);
	EXPECT_TRUE(node_settles());
	EXPECT_EQ(0, node_run(1, "ocmctl down --force"));

	EXPECT_TRUE(traced("ocm_writeback: region=%llu offset=0 length=[1-9][0-9]* error=0$", id));
	EXPECT_TRUE(traced("ocm_fetch: region=%llu offset=%zu length=%zu ahead=0 error=0$", id,
			   2 * PAGE, PAGE));
	EXPECT_TRUE(traced("ocm_fault: region=%llu offset=%zu store=0 stall_ns=[1-9][0-9]* error=0$",
			   id, 2 * PAGE));
	EXPECT_TRUE(eventually(traced("ocm_link_state: rank=1 addr=.*:%d state=down error=-",
				      OCM_DEFAULT_PORT)));
	EXPECT_EQ(0, rmdir(INSTANCE));
	donor_restart(1, "");
	EXPECT_TRUE(eventually(!survey(OCM_TOPIC_TOTALS, 1)->error));
}

static void prepare(void)
{
	require_donors(1);
	require_power();
	donors_up("--lend 64M");
	/* So that node 1 can have regions too. */
	donor_lend(0, 16 * MiB);
}

TEST_MAIN(prepare())
