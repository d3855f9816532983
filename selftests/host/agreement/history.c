// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>

#include "history.h"
#include "invariants.h"
#include "run.h"

#include "donor/donor.h"
#include "cluster/wire/geometry.h"

LIST_HEAD(all_regions);
LIST_HEAD(all_parts);
struct ocm_donor_ops observed_donor_ops;

static unsigned int nr_regions, nr_attempts;

/* By borrower and donor. */
static s64 last_heard[MAX_MACHINES][MAX_MACHINES];
static s64 absence_ended[MAX_MACHINES][MAX_MACHINES];

static const char *const op_names[OCM_PART_OPS] = {
	[OCM_PART_MARK] = "MARK", [OCM_PART_FREEZE] = "FREEZE", [OCM_PART_FORGET] = "FORGET",
	[OCM_PART_JOIN] = "JOIN", [OCM_PART_PAUSE] = "PAUSE", [OCM_PART_STAMP] = "STAMP",
	[OCM_PART_ADOPT] = "ADOPT", [OCM_PART_DROP] = "DROP", [OCM_PART_COMMIT] = "COMMIT",
	[OCM_PART_ENROL] = "ENROL",
};

/* A node counts a silence from the last heartbeat, which other answers can follow. */
static bool silent_for_lease(int borrower, int donor)
{
	return sim_now - last_heard[borrower][donor] >= LEASE - 3 * SUSPICION / 2;
}

void history_heard(int donor)
{
	if (silent_for_lease(this_machine, donor))
		absence_ended[this_machine][donor] = sim_now;
	last_heard[this_machine][donor] = sim_now;
}

bool absent_for_lease(const struct attempt *attempt, int donor)
{
	return silent_for_lease(attempt->machine, donor) ||
	       absence_ended[attempt->machine][donor] >= attempt->began;
}

struct attempt *history_attempt(enum ocm_part_op op)
{
	bool query = op == OCM_PART_FIND || op == OCM_PART_PEEK;

	if (!current->attempt || (query && current->attempt->acting)) {
		current->attempt = heap_alloc(NO_MACHINE, sizeof(*current->attempt));
		*current->attempt = (struct attempt){ ++nr_attempts, this_machine, sim_now };
	}
	if (op == OCM_PART_FREEZE || op == OCM_PART_MARK)
		current->attempt->acting = true;
	return current->attempt;
}

struct region *history_region(const uuid_t *uuid)
{
	struct region *region;

	list_for_each_entry(region, &all_regions, entry)
		if (uuid_equal(&region->uuid, uuid))
			return region;
	return NULL;
}

static struct region *region_create(const struct ocm_part *part)
{
	struct region *region = heap_alloc(NO_MACHINE, sizeof(*region));

	*region = (struct region){
		.uuid = part->uuid,
		.label = part->label,
		.nr_extents = part->label.size / OCM_STRIPE,
	};
	snprintf(region->title, sizeof(region->title), "%.1s%u", part->label.name, ++nr_regions);
	list_add(&region->entry, &all_regions);
	return region;
}

void history_unlinked(struct attempt *attempt)
{
	/* The region may have ended by itself before any MARK was sent. */
	if (!attempt->region || attempt->region->unlinker)
		return;
	count(UNLINKS);
	attempt->region->unlinker = attempt;
	attempt->region->unlinked_at = sim_now;
}

void history_member_dead(struct region *region, u32 id)
{
	if (test_bit(id, region->members))
		__set_bit(id, region->dead_members);
}

static struct part_record *part_at(const struct region *region, int machine)
{
	struct part_record *record;

	for_each_part_of(record, region)
		if (record->machine == machine)
			return record;
	return NULL;
}

bool part_is_current(const struct part_record *record)
{
	return record->part->state.nr_held && record->basis == record->region->established;
}

const struct page *part_page(const struct part_record *record, unsigned int index)
{
	const struct ocm_part_extent *extent = xa_load(&record->part->extents, index);

	return extent && extent->pages ? extent->pages[0] : NULL;
}

unsigned int region_replicas(const struct region *region, unsigned int index)
{
	const struct part_record *record;
	unsigned int replicas = 0;

	for_each_part_of(record, region)
		replicas += part_is_current(record) && part_page(record, index) &&
			    record->part->state.epoch >= region->committed;
	return replicas;
}

unsigned int region_nr_missing(const struct region *region)
{
	unsigned int missing = 0;

	for (unsigned int index = 0; index < region->nr_extents; index++)
		missing += !region_replicas(region, index);
	return missing;
}

bool region_must_last(const struct region *region)
{
	return region->label.persistent && region->opened && !region->marked && !region->forgotten;
}

struct region *history_intact_region(const char *name)
{
	struct region *region;

	list_for_each_entry(region, &all_regions, entry)
		if (!strcmp(region->label.name, name) && region_must_last(region) &&
		    !region_nr_missing(region))
			return region;
	return NULL;
}

/* The linker sends the donor's calls here first. */
int __real_ocm_part_insert(struct ocm_part *part);
void __real_ocm_part_remove(struct ocm_part *part);

int __wrap_ocm_part_insert(struct ocm_part *part)
{
	int err = __real_ocm_part_insert(part);
	struct part_record *record;

	if (err)
		return err;
	record = heap_alloc(NO_MACHINE, sizeof(*record));
	*record = (struct part_record){
		.part = part,
		.machine = this_machine,
		.region = history_region(&part->uuid) ?: region_create(part),
	};
	list_add_tail(&record->entry, &all_parts);
	return 0;
}

void __wrap_ocm_part_remove(struct ocm_part *part)
{
	struct part_record *record = part_at(history_region(&part->uuid), this_machine);

	trace("%s: the part goes", record->region->title);
	check_part_ends(record);
	list_del(&record->entry);
	__real_ocm_part_remove(part);
}

/*
 * Majorities overlap only in nodes that remember. If an attempt is ignorant of an earlier one,
 * and some node has restarted since the earlier one began, the protocol promises nothing more.
 */
static void region_note_amnesia(struct region *region, const struct attempt *earlier)
{
	if (region->forgotten || !any_machine_down_since(earlier->began))
		return;
	trace("%s: attempt %u is forgotten", region->title, earlier->number);
	count(REGIONS_FORGOTTEN);
	region->forgotten = true;
}

static void record_stamp(struct part_record *record, struct attempt *attempt, u64 epoch)
{
	struct region *region = record->region;

	if (record->part->state.nr_held && !part_is_current(record))
		region_note_amnesia(region, region->established);
	if (attempt->epoch)
		return;
	for (const struct attempt *earlier = region->stamped; earlier; earlier = earlier->earlier)
		if (earlier->epoch >= epoch)
			region_note_amnesia(region, earlier);
	attempt->epoch = epoch;
	attempt->earlier = region->stamped;
	region->stamped = attempt;
	check_stamp(attempt);
}

/* A new replica comes from the coordinator's own part, which a crash may have taken since. */
static void record_adopt(struct part_record *record, struct attempt *attempt, unsigned int index)
{
	struct page *page = (struct page *)part_page(record, index);
	struct part_record *source = part_at(record->region, attempt->machine);

	if (record->part->state.nr_held == 1) {
		record->holds_since = sim_now;
		record->basis = source && source->basis ? source->basis : record->region->established;
	}
	record->region->holders |= BIT(this_machine);
	attempt->moved = true;
	page->part = record;
	page->index = index;
}

static void record_commit(struct attempt *attempt, const struct ocm_part_state *state)
{
	struct region *region = attempt->region;
	struct part_record *record;
	unsigned int nr_parts = 0;

	count(COMMITS);
	if (!state->nr_held && state->flags & OCM_PART_WITNESS)
		count(WITNESSES);
	if (!attempt->committing && attempt->epoch > region->committed) {
		check_first_commit(attempt, state->nr_lost);
		region->committed = attempt->epoch;
		region->nr_lost = state->nr_lost;
	}
	attempt->committing = true;

	for_each_part_of(record, region)
		nr_parts += record->part->state.nr_held && record->part->state.epoch == attempt->epoch &&
			    record->part->state.committed == attempt->epoch;
	if (nr_parts != state->nr_parts || !state->nr_held || region->established == attempt)
		return;

	trace("%s: epoch %llu is established", region->title, attempt->epoch);
	count(!region->established ? CREATIONS : attempt->moved ? MOVES : RECOVERIES);
	check_established(attempt, state->nr_lost);
	if (attempt->epoch == 1) {
		region->created = sim_now;
		region->ignored = ~attempt->frozen;
	}
	region->established = attempt;
	for_each_part_of(record, region)
		if (record->part->state.committed == attempt->epoch)
			record->basis = attempt;
}

static void record_refusal(enum ocm_part_op op, int err)
{
	if (op == OCM_PART_FREEZE)
		count(err == -EEXIST ? CONTENDED_NAMES : CONTENDED_FREEZES);
	else if (op == OCM_PART_JOIN)
		count(REFUSED_JOINS);
}

static int observe_part_request(struct ocm_account *account, struct ocm_part_msg *msg)
{
	struct attempt *attempt = current->attempt;
	u32 flags = msg->state.flags;
	int err = ocm_donor_ops.part(account, msg);
	struct region *region = history_region(&msg->uuid);
	struct part_record *record = part_at(region, this_machine);

	if (!op_names[msg->op] || !region)
		return err;
	trace("%s: %s%s from %c, attempt %u: %s; epoch %llu/%llu, %u of %u extents, flags %#x",
	      region->title, op_names[msg->op], flags & OCM_PART_STALE ? " stale" : "",
	      'A' + attempt->machine, attempt->number, err ? strerrorname_np(-err) : "ok",
	      msg->state.epoch, msg->state.committed, msg->state.nr_held, region->nr_extents,
	      msg->state.flags);
	if (err) {
		record_refusal(msg->op, err);
	} else if (msg->op == OCM_PART_FREEZE) {
		attempt->region = region;
		attempt->frozen |= BIT(this_machine);
	} else if (msg->op == OCM_PART_MARK && !(flags & OCM_PART_PUBLISH)) {
		attempt->region = region;
		region->marked = true;
		attempt->marked_extents |= !!msg->state.nr_held;
		if (flags & OCM_PART_WITNESS && record && !part_is_current(record))
			attempt->witnesses |= BIT(this_machine);
	} else if (msg->op == OCM_PART_FORGET && flags & OCM_PART_STALE) {
		count(STALE_PARTS_FREED);
	} else if (msg->op == OCM_PART_STAMP && record) {
		record_stamp(record, attempt, msg->state.epoch);
	} else if (msg->op == OCM_PART_ADOPT && record && part_page(record, msg->index)) {
		record_adopt(record, attempt, msg->index);
	} else if (msg->op == OCM_PART_COMMIT) {
		record_commit(attempt, &msg->state);
	}
	return err;
}

void history_boot(void)
{
	for (int donor = 0; donor < MAX_MACHINES; donor++) {
		last_heard[this_machine][donor] = sim_now;
		absence_ended[this_machine][donor] = -1;
	}
}

void history_crash(void)
{
	struct part_record *record, *next;

	list_for_each_entry_safe(record, next, &all_parts, entry)
		if (record->machine == this_machine)
			list_del(&record->entry);
}

void history_reset(void)
{
	INIT_LIST_HEAD(&all_regions);
	INIT_LIST_HEAD(&all_parts);
	nr_regions = 0;
	nr_attempts = 0;
	observed_donor_ops = ocm_donor_ops;
	observed_donor_ops.part = observe_part_request;
}
