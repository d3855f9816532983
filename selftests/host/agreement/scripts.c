// SPDX-License-Identifier: GPL-2.0-only
#include "clients.h"
#include "faults.h"
#include "scripts.h"

/* Sets of machines. */
enum { A = 1, B = 2, C = 4, D = 8, E = 16 };

struct step {
	unsigned int earliest_ms;
	unsigned int latest_ms;
	void (*action)(unsigned int machines);
	unsigned int machines;
	enum ocm_part_op at_request;	/* if set, the step then waits for such a request */
	u32 request_flags;
};

static void set_cuts(unsigned int side, unsigned int other_side, bool value)
{
	machine_enter(NO_MACHINE);
	trace("%s links of the machines %#x", value ? "cuts" : "restores", side);
	for (int i = 0; i < nr_machines; i++)
		for (int j = 0; j < nr_machines; j++)
			if (i != j && side & BIT(i) && other_side & BIT(j))
				cut[i][j] = cut[j][i] = value;
}

static void step_isolate(unsigned int machines)
{
	set_cuts(machines, ~machines, true);
}

static void step_reconnect(unsigned int machines)
{
	set_cuts(machines, ~machines, false);
}

static void step_isolate_only(unsigned int machines)
{
	memset(cut, 0, sizeof(cut));
	step_isolate(machines);
}

static void step_cut_between(unsigned int machines)
{
	set_cuts(machines, machines, true);
}

static void step_lend_only(unsigned int machines)
{
	for (int machine = 0; machine < nr_machines; machine++)
		machine_set_lending(machine, machines & BIT(machine));
}

/* These are for one machine. */
static void step_restart(unsigned int machine)
{
	machine_crash(__builtin_ctz(machine));
	machine_boot(__builtin_ctz(machine));
}

static void step_open(unsigned int machine)
{
	clients_open_one(__builtin_ctz(machine));
}

static void step_unlink(unsigned int machine)
{
	clients_unlink_one(__builtin_ctz(machine));
}

static void step_delay_writes(unsigned int machine)
{
	faults_delay_writes(__builtin_ctz(machine));
}

/* B and C hold the region. C misses its unlinking, and opens its name as the partition ends. */
static const struct step open_in_minority[] = {
	{ 100, 100, step_open, A },
	{ 1000, 1000, step_isolate, C },
	{ 2000, 3000, step_unlink, A },
	{ 4000, 4000, step_open, C },
	{ 4000, 5500, step_reconnect, C },
	{}
};

/* B and C hold the region. B freezes both and waits for D to pause, and C restarts meanwhile. */
static const struct step restart_while_frozen[] = {
	{ 50, 50, step_lend_only, B | C },
	{ 100, 600, step_open, D },
	{ 1500, 2000, step_lend_only, A | C },
	{ 2000, 2000, step_isolate, D },
	{ 2100, 2700, step_restart, C },
	{}
};

/* B and C hold the region. A's write is on the wire when A is cut off, and B drains. */
static const struct step late_write[] = {
	{ 50, 50, step_lend_only, B | C },
	{ 100, 100, step_open, A },
	{ 2000, 2000, step_delay_writes, A },
	{ 2500, 3000, step_isolate, A },
	{ 3000, 3500, step_lend_only, C | D },
	{}
};

/*
 * B drains to A, which is cut off from B and C before it commits. A recovers with D and E, and
 * none of the three has ever committed. Then C tries to recover with D and E.
 */
static const struct step only_a_new_part_answers[] = {
	{ 50, 50, step_lend_only, B | C },
	{ 100, 100, step_open, D },
	{ 1000, 1500, step_lend_only, A | C },
	{ 1000, 1000, step_isolate, B | C, OCM_PART_COMMIT },
	{ 8000, 9000, step_isolate_only, A },
	{}
};

/*
 * E is replaced by C, with D as a witness. When E is back and D is about to forget, A unlinks
 * the region. A cannot reach C, so it makes D a witness of that too.
 */
static const struct step unlink_while_forgetting[] = {
	{ 50, 50, step_lend_only, B | E },
	{ 100, 100, step_open, C },
	{ 500, 500, step_cut_between, A | C },
	{ 1000, 1000, step_isolate, E },
	{ 1000, 1000, step_lend_only, B | C | E },
	{ 9000, 9000, step_unlink, A, OCM_PART_FORGET },
	{ 9000, 12000, step_reconnect, E },
	{}
};

/* The same, but A unlinks as E's stale part is about to be freed, and makes that a witness. */
static const struct step stale_witness[] = {
	{ 50, 50, step_lend_only, B | E },
	{ 100, 100, step_open, C },
	{ 500, 500, step_cut_between, A | C },
	{ 1000, 1000, step_isolate, E },
	{ 1000, 1000, step_lend_only, B | C | E },
	{ 9000, 9000, step_unlink, A, OCM_PART_FORGET, OCM_PART_STALE },
	{ 9000, 12000, step_reconnect, E },
	{}
};

static const struct {
	int nr_machines;
	const struct step *steps;
} scripts[] = {
	[OPEN_IN_MINORITY] = { 3, open_in_minority },
	[RESTART_WHILE_FROZEN] = { 4, restart_while_frozen },
	[LATE_WRITE] = { 4, late_write },
	[ONLY_A_NEW_PART_ANSWERS] = { 5, only_a_new_part_answers },
	[UNLINK_WHILE_FORGETTING] = { 5, unlink_while_forgetting },
	[STALE_WITNESS] = { 5, stale_witness },
};

static void step_act(void *data)
{
	const struct step *step = data;

	step->action(step->machines);
}

static void step_due(void *data)
{
	const struct step *step = data;

	if (step->at_request)
		faults_hold_request(step->at_request, step->request_flags, step_act, data);
	else
		step_act(data);
}

void script_start(enum profile profile)
{
	nr_machines = scripts[profile].nr_machines;
	clients_reset(true);
	for (int machine = 0; machine < nr_machines; machine++)
		machine_boot(machine);
	for (const struct step *step = scripts[profile].steps; step->action; step++)
		timer_start(NO_MACHINE, random_between(step->earliest_ms, step->latest_ms) * MILLISECOND,
			    step_due, (void *)step);
}
