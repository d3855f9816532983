// SPDX-License-Identifier: GPL-2.0-only
#include "clients.h"
#include "faults.h"
#include "run.h"

static struct {
	bool active;
	enum profile profile;
	unsigned int slow_writers;	/* a bit for each machine */
	struct {
		enum ocm_part_op op;
		u32 flags;
		void (*fn)(void *data);
		void *data;
	} held;
	s64 interval;			/* between those at random times, on average */
	unsigned int message_odds;	/* for a write, or a message that changes a part */
	unsigned int packet_odds;	/* for any other packet */
	unsigned int partitions;	/* so far */
	s64 next_outage;		/* at the earliest */
} faults;

static int random_machine(void)
{
	return random_below(nr_machines);
}

/* Too short to notice, long enough for a recovery, or longer than a lease. */
static s64 random_duration(void)
{
	static const s64 limits[] = { SUSPICION, 5 * SUSPICION, 5 * SUSPICION, 2 * LEASE + SUSPICION };
	s64 limit = limits[random_below(ARRAY_SIZE(limits))];

	return random_between(limit / 3, limit);
}

static void partition_end(void *number)
{
	if ((uintptr_t)number != faults.partitions)
		return;
	machine_enter(NO_MACHINE);
	trace("the partition ends");
	memset(cut, 0, sizeof(cut));
}

/*
 * Replaces any partition with one that has @machine on one side. Some leave other machines
 * that reach both sides, and some let packets through in one direction.
 */
static void partition_start(int machine, s64 duration)
{
	unsigned int all = BIT(nr_machines) - 1;
	unsigned int side = BIT(machine) | (one_in(2) ? 0 : BIT(random_machine()));
	unsigned int other = all & ~side & (one_in(4) ? random_below(all) : all);
	bool outward = !one_in(8), inward = !outward || !one_in(8);
	char names[2][MAX_MACHINES + 1] = {};

	memset(cut, 0, sizeof(cut));
	for (int i = 0; i < nr_machines; i++) {
		if ((side | other) & BIT(i))
			*strchr(names[other >> i & 1], '\0') = 'A' + i;
		for (int j = 0; j < nr_machines; j++) {
			if (side & BIT(i) && other & BIT(j)) {
				cut[i][j] = outward;
				cut[j][i] = inward;
			}
		}
	}
	machine_enter(NO_MACHINE);
	trace("partition: %s %s %s", names[0], !outward ? "->" : !inward ? "<-" : "|", names[1]);
	count(SPLITS);
	timer_start(NO_MACHINE, duration, partition_end, (void *)(uintptr_t)++faults.partitions);
}

static void restart_advance(void *data)
{
	struct machine_state *state = data;

	if (state->power == OFF) {
		state->power = BOOTING;
		timer_start(NO_MACHINE, one_in(2) ? SECOND / 10 : random_duration() / 2, restart_advance, state);
	} else if (state->power == BOOTING) {
		machine_boot(state - machine_state);
	}
}

static void restart_start(int machine)
{
	count(CRASHES);
	machine_crash(machine);
	timer_start(NO_MACHINE, one_in(2) ? SECOND / 10 : random_duration(), restart_advance,
		    &machine_state[machine]);
}

static void drain_end(void *unused)
{
	machine_set_lending(this_machine, true);
}

static void drain_start(int machine)
{
	if (machine_state[machine].power != RUNNING)
		return;
	machine_set_lending(machine, false);
	trace("is told to drain");
	count(DRAINS);
	timer_start(machine, random_between(SECOND, 3 * SECOND), drain_end, NULL);
}

/* Returns false if it chose a fault that this run does not have. */
static bool machine_strike(int machine)
{
	bool both = faults.profile == PARTITIONS_AND_RESTARTS;
	s64 duration;

	if (machine_state[machine].power != RUNNING || one_in(4))
		return false;
	if (faults.profile == RESTARTS || (both && one_in(3))) {
		restart_start(machine);
	} else if (faults.profile == PARTITIONS || both) {
		partition_start(machine, random_duration());
	} else if (faults.profile == OUTAGES && sim_now > faults.next_outage) {
		duration = random_between(3 * SUSPICION, 2 * LEASE);
		faults.next_outage = sim_now + duration + 2 * SUSPICION;
		partition_start(machine, duration);
	} else {
		return false;
	}
	return true;
}

static void faults_tick(void *unused)
{
	int machine = random_machine();

	if (!faults.active)
		return;
	if (machine_state[machine].power == RUNNING && (one_in(2) || !machine_strike(machine))) {
		if (one_in(5))
			clients_kill_one(machine);
		else
			drain_start(machine);
	}
	timer_start(NO_MACHINE, random_between(1, 2 * faults.interval), faults_tick, NULL);
}

/* The ends either hear of it, or have to wait for their heartbeats to fail. */
static void connection_break(struct connection *connection, enum end to)
{
	machine_enter(NO_MACHINE);
	trace("a %s is lost on %c's link to %c", to == DONOR ? "request" : "reply",
	      'A' + connection->machine[BORROWER], 'A' + connection->machine[DONOR]);
	count(to == DONOR ? LOST_REQUESTS : LOST_REPLIES);
	connection->broken = true;
	for (enum end end = BORROWER; end <= DONOR; end++)
		if (one_in(2))
			packet_send(connection, end, CONTROL, DISCONNECT);
}

static bool changes_part(const struct packet *packet)
{
	unsigned int type, op;

	if (packet->kind != MESSAGE)
		return false;
	type = le16_to_cpu(packet->msg.header.type);
	if (type != OCM_WIRE_PART && type != OCM_WIRE_PART_ANSWER)
		return false;
	op = le16_to_cpu(packet->msg.part.op);
	return op == OCM_PART_FREEZE || op == OCM_PART_MARK || op == OCM_PART_FORGET ||
	       op == OCM_PART_JOIN || op >= OCM_PART_STAMP;
}

static s64 scripted_delay(const struct connection *connection, const struct packet *packet)
{
	if (packet->kind == RDMA_WRITE && faults.slow_writers & BIT(connection->machine[BORROWER]))
		return LEASE - SUSPICION;
	if (!packet->attempt || le16_to_cpu(packet->msg.part.op) != faults.held.op ||
	    le32_to_cpu(packet->msg.part.flags) != faults.held.flags)
		return 0;
	if (faults.held.fn)
		faults.held.fn(faults.held.data);
	faults.held.fn = NULL;
	return 50 * MILLISECOND;
}

s64 faults_strike(struct connection *connection, enum end to, const struct packet *packet)
{
	bool targeted = changes_part(packet) || packet->kind == RDMA_WRITE;
	s64 delay;

	if (connection->broken || cut[connection->machine[!to]][connection->machine[to]])
		return 0;
	if (!faults.active)
		return scripted_delay(connection, packet);
	if (!one_in(targeted ? faults.message_odds : faults.packet_odds))
		return 0;

	if (packet->kind == RDMA_WRITE && one_in(2)) {
		/* A write that arrives after its sender was cut off and its region was moved. */
		if (machine_strike(connection->machine[BORROWER]))
			drain_start(random_machine());
		delay = random_between(SUSPICION, 5 * SUSPICION);
	} else if (targeted && !one_in(3) && machine_strike(connection->machine[random_below(2)])) {
		return 0;
	} else if (one_in(2)) {
		connection_break(connection, to);
		return 0;
	} else {
		delay = random_between(1, one_in(2) ? 3 * SUSPICION / 2 : SUSPICION / 10);
	}
	machine_enter(NO_MACHINE);
	trace("a packet from %c to %c is delayed by %lld ms", 'A' + connection->machine[!to],
	      'A' + connection->machine[to], delay / MILLISECOND);
	count(DELAYS);
	return delay;
}

void faults_reset(void)
{
	memset(&faults, 0, sizeof(faults));
}

void faults_delay_writes(int machine)
{
	faults.slow_writers |= BIT(machine);
}

void faults_hold_request(enum ocm_part_op op, u32 flags, void (*fn)(void *data), void *data)
{
	faults.held = (typeof(faults.held)){ op, flags, fn, data };
}

void faults_start(enum profile profile)
{
	faults.active = true;
	faults.profile = profile;
	faults.next_outage = SECOND;
	faults.interval = random_between(SECOND / 2, 3 * SECOND);
	faults.message_odds = 10 << random_below(4);
	faults.packet_odds = 200 << random_below(5);
	timer_start(NO_MACHINE, faults.interval, faults_tick, NULL);
}

void faults_stop(void)
{
	machine_enter(NO_MACHINE);
	trace("the faults stop");
	faults_reset();
	memset(cut, 0, sizeof(cut));
	for (int machine = 0; machine < nr_machines; machine++) {
		if (machine_state[machine].power == RUNNING)
			machine_set_lending(machine, true);
		else
			machine_boot(machine);
	}
}
