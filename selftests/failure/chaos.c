// SPDX-License-Identifier: GPL-2.0-only
/*
 * One fault after another, while two regions, of two and of three copies, are
 * used and checked against a model. No byte may be wrong, no access may fail, and
 * none may take MAX_STALL_MS. The variant "sweep" adds a large region, which a process
 * sweeps in a cgroup that is too small for it: that takes huge folios and drop-behind.
 *
 *   OCM_TEST_SEED     picks the faults, their victims and their lengths
 *   OCM_TEST_FAULTS   how many: by default one of each kind, which always come first
 *   OCM_TEST_KINDS    a regular expression: leaves out faults of other names
 *   OCM_TEST_SOAK     makes the default SOAK_FAULTS
 */
#include <regex.h>
#include <stdatomic.h>

#include "../lib/cgroup.h"
#include "../lib/donors.h"
#include "../lib/harness.h"
#include "../lib/huge.h"
#include "../lib/load.h"

#define DONORS		3
#define SIZE		(2 * MiB)
#define OFFER		(16 * MiB)
#define LEASE_S		10
/* Failing over takes 3 s. Beside other work, ask only that it not wait for the lease. */
#define MAX_STALL_MS	(soaking() ? 5000U : (LEASE_S - 2) * 1000U)
#define PACE_MS		50
#define SOAK_FAULTS	200
#define SWEEP_SIZE	(128 * MiB)
/* Less would keep read-ahead below the size of a huge folio. */
#define SWEEP_LIMIT	(96 * MiB)

/* Shared with the process that sweeps. */
static struct {
	_Atomic size_t done;		/* bytes, in all passes */
	_Atomic size_t huge;		/* the part of them that was mapped anew as huge folios */
	_Atomic uint64_t stall;		/* the longest that one huge folio's worth took, in ms */
	_Atomic bool stop;
} *sweep;

static struct region two, three, swept;
static struct load *loads[2];
static uint64_t rng;

static void await_health(const struct region *r)
{
	if (!eventually(region_health(r) == OCM_HEALTHY))
		die("the region of %u copies is not repaired", region_query(r->fd).out_copies);
}

static void await_silence(int node)
{
	must(eventually(node_number(node, OCM_A_STATE) != OCM_NODE_UP));
}

static int other_than(int node)
{
	return 1 + (node + random_below(&rng, DONORS - 1)) % DONORS;
}

/* Half of the outages end before the donor is suspected, or just as it is. */
static void outlast(int node)
{
	unsigned int ms = random_below(&rng, 3200);

	if (random_below(&rng, 2)) {
		sleep_ms(ms);
	} else {
		await_silence(node);
		sleep_ms(ms / 8);
	}
}

static void pace(unsigned int ms)
{
	load_pace(loads[0], ms);
	load_pace(loads[1], ms);
}

/* An emulated guest boots several times faster if it has a CPU to itself. */
static void boot(int node)
{
	pace(8 * PACE_MS);
	donor_boot(node);
	pace(PACE_MS);
}

static void kill_donor(int node)
{
	donor_kill(node);
	await_silence(node);
	await_health(&two);
	boot(node);
}

static void restart(int node)
{
	donor_restart(node, "");
}

static void freeze(int node)
{
	donor_freeze(node, true);
	outlast(node);
	donor_freeze(node, false);
}

static void cut(int node, enum direction direction)
{
	path_cut(node, direction);
	outlast(node);
	path_restore(node);
}

static void partition(int node)
{
	cut(node, BOTH_WAYS);
}

static void deafen(int node)
{
	cut(node, TO_DONOR);
}

static void mute(int node)
{
	cut(node, FROM_DONOR);
}

static void impair(int node, const char *format, unsigned int most)
{
	char options[64];

	snprintf(options, sizeof(options), format, 1 + (unsigned int)random_below(&rng, most));
	path_shape(node, TO_DONOR + random_below(&rng, BOTH_WAYS), options);
	sleep_ms(1000);
	path_restore(node);
}

static void lose(int node)
{
	impair(node, "loss %u%%", 20);
}

static void delay(int node)
{
	impair(node, "delay %ums", 300);
}

static void reorder(int node)
{
	impair(node, "delay 5ms reorder %u%%", 50);
}

static void unplug(int node)
{
	rdma_link(node, false);
	sleep_ms(random_below(&rng, 500));
	rdma_link(node, true);
}

static bool catch_repair(int target)
{
	path_restore(target);
	donor_restart(target, "--lend 0");
	must(eventually(region_query(three.fd).out_degraded == SIZE));
	await_health(&two);
	path_shape(target, TO_DONOR, SLOWLY);
	donor_lend(target, OFFER);
	must(eventually(region_query(three.fd).out_degraded < SIZE));
	return region_health(&three) == OCM_DEGRADED;
}

/*
 * Returns with @target part of the way to holding the third copy again. On a busy
 * machine the repair can be over before we look, and then another is needed.
 */
static void begin_repair(int target)
{
	must(eventually(catch_repair(target)));
}

static void kill_repair_target(int node)
{
	begin_repair(node);
	donor_kill(node);
	path_restore(node);
	boot(node);
}

static void kill_repair_source(int node)
{
	int target = other_than(node);

	begin_repair(target);
	donor_kill(node);
	path_restore(target);
	boot(node);
}

static bool catch_drain(int source, int target)
{
	/* First move it all off the target. The other region has nowhere to go. */
	donor_lend(target, SIZE);
	must(eventually(borrowed(target) == SIZE && borrowed(source) == 2 * SIZE));
	donor_lend(target, OFFER);

	path_shape(target, TO_DONOR, SLOWLY);
	donor_lend(source, 0);
	must(eventually(borrowed(target) > SIZE));
	if (borrowed(source) > SIZE)
		return true;
	path_restore(target);
	donor_lend(source, OFFER);
	return false;
}

/* Likewise, with the two-copy region part of the way from @source to @target. */
static void begin_drain(int source, int target)
{
	must(eventually(catch_drain(source, target)));
}

static void kill_drain_source(int node)
{
	int target = other_than(node);

	begin_drain(node, target);
	donor_kill(node);
	path_restore(target);
	boot(node);
}

static void kill_drain_target(int node)
{
	int source = other_than(node);

	begin_drain(source, node);
	donor_kill(node);
	path_restore(node);
	donor_lend(source, OFFER);
	boot(node);
}

static const struct kind {
	const char *name;
	void (*inflict)(int node);
	unsigned int weight;		/* low for those that wait for a boot */
	bool exact;			/* it counts on the donors holding no other region */
} kinds[] = {
	{ "kill", kill_donor, 1, false },
	{ "reboot", boot, 1, false },
	{ "kill a repair's source", kill_repair_source, 1, true },
	{ "kill a repair's target", kill_repair_target, 1, true },
	{ "kill a drain's source", kill_drain_source, 1, true },
	{ "kill a drain's target", kill_drain_target, 1, true },
	{ "restart", restart, 12, false },
	{ "delete the device", unplug, 10, false },
	{ "freeze", freeze, 8, false },
	{ "partition", partition, 6, false },
	{ "partition, to the donor", deafen, 6, false },
	{ "partition, from the donor", mute, 6, false },
	{ "lose packets", lose, 10, false },
	{ "delay packets", delay, 10, false },
	{ "reorder packets", reorder, 10, false },
};

static const struct kind *choose(size_t fault)
{
	static bool used[ARRAY_SIZE(kinds)];

	for (;;) {
		size_t i = random_below(&rng, ARRAY_SIZE(kinds));

		if (fault < ARRAY_SIZE(kinds) ? !used[i] : random_below(&rng, 12) < kinds[i].weight) {
			used[i] = true;
			return &kinds[i];
		}
	}
}

static bool wanted_kind(const struct kind *kind)
{
	regex_t pattern;
	bool wanted;

	must(!regcomp(&pattern, getenv("OCM_TEST_KINDS") ?: ".", REG_EXTENDED | REG_NOSUB));
	wanted = !regexec(&pattern, kind->name, 0, NULL, 0);
	regfree(&pattern);
	return wanted && !(sweep && kind->exact);
}

/* Each pass checks what the last one wrote. The final pass only checks. */
static void sweep_region(void)
{
	bool last = false;

	for (unsigned int pass = 0; !last; pass++) {
		last = sweep->stop;
		for (size_t at = 0; at < SWEEP_SIZE; at += HUGE) {
			uint64_t start = now_ms(), took;
			size_t before = pmd_mapped();

			must(pattern_ok(swept.p, at, HUGE, pass));
			if (pass && pmd_mapped() > before)
				sweep->huge += HUGE;
			if (!last)
				pattern_fill(swept.p, at, HUGE, pass + 1);
			took = now_ms() - start;
			if (took > sweep->stall)
				sweep->stall = took;
			sweep->done += HUGE;
		}
	}
}

static pid_t start_sweep(const struct cgroup *cg)
{
	sweep = shared_memory(sizeof(*sweep));
	swept = region_with(SWEEP_SIZE, 2, -1);
	return spawn(cgroup_enter(cg); sweep_region());
}

/* Waits for a whole pass, which has to use the donors. Returns the longest stall since the last. */
static uint64_t advance_sweep(void)
{
	size_t goal = sweep->done + SWEEP_SIZE;

	while (sweep->done < goal) {
		size_t done = sweep->done;

		if (!eventually(sweep->done > done))
			die("the sweep makes no progress");
	}
	await_health(&swept);
	return atomic_exchange(&sweep->stall, 0);
}

static void start(size_t offer)
{
	rng = test_seed();
	donors_up("--lend %zu --lease %d", offer, LEASE_S);
	two = region_filled(SIZE, 2, -1, 1);
	three = region_filled(SIZE, 3, -1, 1 << 22);
	loads[0] = load_start(&two, 1, random_next(&rng));
	loads[1] = load_start(&three, 1 << 22, random_next(&rng));
	pace(PACE_MS);
}

/* Waits until the next fault would be the only one, and returns the longest stall. */
static uint64_t settle(int node)
{
	uint64_t longest = 0;

	/* Writes go to every donor, so these make sure that the fault was noticed. */
	load_advance(loads[1]);
	must(eventually(node_number(node, OCM_A_STATE) == OCM_NODE_UP));
	await_health(&two);
	await_health(&three);
	if (sweep)
		longest = advance_sweep();
	for (int i = 0; i < 2; i++) {
		uint64_t stall;

		load_verify(loads[i]);
		stall = load_stall(loads[i]);
		longest = stall > longest ? stall : longest;
	}
	return longest;
}

/* Nothing may stay behind on a donor, from a copy that was given up or half built. */
static uint64_t finish(void)
{
	uint64_t operations = load_stop(loads[0]) + load_stop(loads[1]);

	region_free(&two);
	region_free(&three);
	for (int node = 1; node <= DONORS; node++)
		must(eventually(!node_counter(node, "lent")));
	return operations;
}

FIXTURE(chaos) {
	struct cgroup cg;
};

FIXTURE_VARIANT(chaos) {
	bool sweep;
};

FIXTURE_VARIANT_ADD(chaos, scattered) {};
FIXTURE_VARIANT_ADD(chaos, sweep) { .sweep = true };

FIXTURE_SETUP(chaos)
{
	self->cg = cgroup_new(NULL, SWEEP_LIMIT);
}

FIXTURE_TEARDOWN_PARENT(chaos)
{
	cgroup_remove(&self->cg);
}

TEST_F_TIMEOUT(chaos, faults, 24 * 3600)
{
	const char *wanted = getenv("OCM_TEST_FAULTS");
	size_t faults = wanted ? strtoul(wanted, NULL, 10) :
			soaking() ? SOAK_FAULTS : ARRAY_SIZE(kinds);
	uint64_t longest = 0;
	pid_t sweeper = 0;
	size_t done = 0;

	if (variant->sweep && !has_huge_pmd())
		SKIP(return, NO_HUGE_PMD);
	setvbuf(stdout, NULL, _IOLBF, 0);
	start(variant->sweep ? OFFER + SWEEP_SIZE : OFFER);
	if (variant->sweep)
		sweeper = start_sweep(&self->cg);
	for (size_t fault = 0; fault < faults; fault++) {
		const struct kind *kind = choose(fault);
		int node = 1 + random_below(&rng, DONORS);
		uint64_t began = now_ms(), stall;

		if (!wanted_kind(kind))
			continue;
		printf("# fault %zu: %s, %s\n", ++done, node_name(node), kind->name);
		kind->inflict(node);
		stall = settle(node);
		printf("#   over after %ju ms, longest stall %ju ms\n", now_ms() - began, stall);
		EXPECT_LT(stall, MAX_STALL_MS);
		longest = stall > longest ? stall : longest;
	}
	ASSERT_NE(0, done);
	if (sweeper) {
		sweep->stop = true;
		EXPECT_EQ(0, wait_child(sweeper));
		printf("# swept %zu MiB, and mapped %zu MiB of that as huge folios\n",
		       sweep->done / MiB, sweep->huge / MiB);
		EXPECT_TRUE(sweep->huge > 0);
		region_free(&swept);
	}
	printf("# %zu faults, %ju operations checked, longest stall %ju ms\n", done, finish(),
	       longest);
}

TEST(rolling_reboot)
{
	struct region one;

	/* Draining first is what keeps a single copy. */
	donors_up("--lend %zu", OFFER);
	one = region_filled(SIZE, 1, -1, 1);
	two = region_filled(SIZE, 2, -1, 1 << 22);
	loads[1] = load_start(&one, 1, 1);
	loads[0] = load_start(&two, 1 << 22, 2);
	for (int node = 1; node <= DONORS; node++) {
		ASSERT_NE(0, borrowed(node));
		ASSERT_EQ(0, node_run(node, "exec ocmctl drain >/dev/null"));
		boot(node);
		ASSERT_EQ(OCM_HEALTHY, region_health(&one));
		ASSERT_EQ(OCM_HEALTHY, region_health(&two));
	}
	EXPECT_LT(load_stall(loads[1]), MAX_STALL_MS);
	EXPECT_LT(load_stall(loads[0]), MAX_STALL_MS);
	load_stop(loads[1]);
	load_stop(loads[0]);
}

TEST_MAIN(require_power(); require_donors(DONORS); require_shaping())
