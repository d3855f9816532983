// SPDX-License-Identifier: GPL-2.0-only
#include "clients.h"
#include "faults.h"
#include "scripts.h"

enum { A, B, C, D };

struct step {
	unsigned int earliest_ms;
	unsigned int latest_ms;
	void (*action)(int machine);
	int machine;
};

static void step_isolate(int machine)
{
	trace("partition: %c from the rest", 'A' + machine);
	for (int other = 0; other < nr_machines; other++)
		cut[machine][other] = cut[other][machine] = other != machine;
}

static void step_reconnect(int machine)
{
	trace("the partition ends");
	memset(cut, 0, sizeof(cut));
}

static void step_drain(int machine)
{
	machine_set_lending(machine, false);
}

static void step_lend(int machine)
{
	machine_set_lending(machine, true);
}

static void step_restart(int machine)
{
	machine_crash(machine);
	machine_boot(machine);
}

/* B and C hold the region. C misses its unlinking, and opens its name as the partition ends. */
static const struct step open_in_minority[] = {
	{ 0, 0, clients_open_one, A },
	{ 1000, 1000, step_isolate, C },
	{ 2000, 3000, clients_unlink_one, A },
	{ 4000, 4000, clients_open_one, C },
	{ 4000, 5500, step_reconnect, C },
	{}
};

/* B and C hold the region. B freezes both and waits for D to pause, and C restarts meanwhile. */
static const struct step restart_while_frozen[] = {
	{ 0, 0, step_drain, A },
	{ 100, 600, clients_open_one, D },
	{ 1000, 1000, step_lend, A },
	{ 2000, 2000, step_isolate, D },
	{ 1500, 2000, step_drain, B },
	{ 2100, 2700, step_restart, C },
	{}
};

/* B and C hold the region. A's write is on the wire when A is cut off, and B drains. */
static const struct step late_write[] = {
	{ 0, 0, step_drain, D },
	{ 100, 100, clients_open_one, A },
	{ 1000, 1000, step_lend, D },
	{ 2000, 2000, faults_delay_writes, A },
	{ 2500, 3000, step_isolate, A },
	{ 3000, 3500, step_drain, B },
	{}
};

static const struct {
	int nr_machines;
	const struct step *steps;
} scripts[] = {
	[OPEN_IN_MINORITY] = { 3, open_in_minority },
	[RESTART_WHILE_FROZEN] = { 4, restart_while_frozen },
	[LATE_WRITE] = { 4, late_write },
};

static void step_run(void *data)
{
	const struct step *step = data;

	step->action(step->machine);
}

void script_start(enum profile profile)
{
	nr_machines = scripts[profile].nr_machines;
	clients_reset(true);
	for (int machine = 0; machine < nr_machines; machine++)
		machine_boot(machine);
	for (const struct step *step = scripts[profile].steps; step->action; step++)
		timer_start(NO_MACHINE, random_between(step->earliest_ms, step->latest_ms) * MILLISECOND +
			    50 * MILLISECOND, step_run, (void *)step);
}
