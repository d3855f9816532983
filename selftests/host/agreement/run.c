// SPDX-License-Identifier: GPL-2.0-only
/* A run: clients work amid faults; the faults stop; the regions must recover, and then go. */
#include <sanitizer/common_interface_defs.h>
#include <stdarg.h>
#include <stdio.h>

#include "clients.h"
#include "faults.h"
#include "history.h"
#include "invariants.h"
#include "run.h"
#include "scripts.h"

#define FAULTY_TIME	(30 * SECOND)
/* For each step afterwards. A donor looks at its parts at least every 20 s. */
#define RECOVERY_TIME	(90 * SECOND)

const char *const profile_names[NR_PROFILES] = {
	[MESSAGES] = "messages",
	[PARTITIONS] = "partitions",
	[OUTAGES] = "outages",
	[RESTARTS] = "restarts",
	[PARTITIONS_AND_RESTARTS] = "partitions_and_restarts",
	[OPEN_IN_MINORITY] = "open_in_minority",
	[RESTART_WHILE_FROZEN] = "restart_while_frozen",
	[LATE_WRITE] = "late_write",
	[ONLY_A_NEW_PART_ANSWERS] = "only_a_new_part_answers",
	[UNLINK_WHILE_FORGETTING] = "unlink_while_forgetting",
	[STALE_WITNESS] = "stale_witness",
};

const char *const invariant_names[NR_INVARIANTS] = {
	[UNIQUE_EPOCH] = "unique epochs",
	[LINEAGE] = "lineage",
	[UNIQUE_NAME] = "unique names",
	[UNLINK_IS_FINAL] = "final unlinking",
	[FENCING] = "fencing",
	[ONE_WRITER] = "one writer",
	[DURABILITY] = "durability",
	[NO_NEEDLESS_LOSS] = "no needless loss",
	[MEMBERSHIP] = "membership",
	[REMEMBERED_LOSS] = "remembered loss",
	[PROGRESS] = "progress",
};

const char *const counter_names[NR_COUNTERS] = {
	[CREATIONS] = "regions created",
	[MOVES] = "drains and repairs",
	[RECOVERIES] = "recoveries",
	[COMMITS] = "COMMITs",
	[CONTENDED_FREEZES] = "FREEZEs refused for another coordinator",
	[CONTENDED_NAMES] = "FREEZEs refused for another creator",
	[REFUSED_JOINS] = "JOINs refused",
	[REFUSED_ACCESSES] = "accesses with revoked keys",
	[STALE_PARTS_FREED] = "stale parts freed",
	[UNLINKS] = "regions unlinked",
	[READS] = "reads",
	[WRITES] = "acknowledged writes",
	[LOST_REQUESTS] = "lost requests",
	[LOST_REPLIES] = "lost replies",
	[DELAYS] = "delayed packets",
	[DRAINS] = "donors told to drain",
	[KILLS] = "killed tasks",
	[SPLITS] = "partitions",
	[WITNESSES] = "COMMITs at witnesses",
	[EXTENTS_GIVEN_UP] = "extents given up",
	[EXPIRED_MEMBERS] = "members that lost their region",
	[NAMES_GIVEN_TWICE] = "names given to a second region",
	[CRASHES] = "restarts",
	[REFUSED_CONNECTIONS] = "refused connections",
	[SECOND_WRITERS] = "regions open for writing on two nodes",
	[REGIONS_FORGOTTEN] = "regions whose majority forgot",
};

struct simulation *simulation;

void violation(enum invariant invariant, const char *format, ...)
{
	va_list args;

	if (simulation->violated || (simulation->only && simulation->only != invariant))
		return;
	simulation->violated = invariant;
	va_start(args, format);
	vsnprintf(simulation->violation, sizeof(simulation->violation), format, args);
	va_end(args);
	trace("violates %s: %s", invariant_names[invariant], simulation->violation);
}

static bool run_for(s64 time)
{
	s64 deadline = sim_now + time;

	while (!simulation->violated && scheduler_step(deadline))
		;
	return !simulation->violated;
}

/* @unfinished returns what is still to happen, or NULL. */
static bool run_until(const char *(*unfinished)(void))
{
	s64 deadline = sim_now + RECOVERY_TIME;
	const char *what;

	while ((what = unfinished())) {
		if (sim_now > deadline) {
			violation(PROGRESS, "%s", what);
			return false;
		}
		if (!run_for(SECOND / 4))
			return false;
	}
	return true;
}

static void run_start_random(void)
{
	nr_machines = random_between(3, MAX_MACHINES);
	clients_reset(false);
	for (int machine = 0; machine < nr_machines; machine++)
		machine_boot(machine);
	faults_start(simulation->profile);
}

static void run_to_end(void)
{
	faults_stop();
	if (!run_until(regions_unrecovered))
		return;
	clients_stop();
	if (!run_until(clients_unfinished))
		return;
	clients_clean_up();
	if (run_until(clients_unfinished))
		run_until(regions_remaining);
}

static void report_crash(void)
{
	fflush(stdout);
	fprintf(stderr, "# crashed; replay with OCM_SIM_REPLAY=%s:%lu\n",
		profile_names[simulation->profile], simulation->seed);
}

/* Undefined behaviour traps, and a failed assertion aborts. Both should show their stack. */
const char *__asan_default_options(void)
{
	return "handle_sigill=1:handle_sigtrap=1:handle_abort=1:detect_stack_use_after_return=0:"
	       "malloc_context_size=4:quarantine_size_mb=2:replace_intrin=0";
}

bool simulate(struct simulation *new, unsigned long seed, bool print_trace)
{
	simulation = new;
	simulation->seed = seed;
	simulation->violated = ANY_INVARIANT;
	tracing = print_trace;
	__sanitizer_set_death_callback(report_crash);

	scheduler_reset(seed << 8 | simulation->profile);
	network_reset();
	history_reset();
	faults_reset();
	memset(machine_state, 0, sizeof(machine_state));
	if (simulation->profile < FIRST_SCRIPT)
		run_start_random();
	else
		script_start(simulation->profile);
	if (run_for(FAULTY_TIME))
		run_to_end();
	fflush(stdout);
	return !simulation->violated;
}
