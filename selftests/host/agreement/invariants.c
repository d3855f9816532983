// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>

#include "invariants.h"
#include "run.h"

#define require(condition, region, invariant, format, ...)				\
	((condition) || (region)->forgotten ? (void)0 :					\
	 violation(invariant, "%s: " format, (region)->title, ##__VA_ARGS__))

void check_stamp(const struct attempt *attempt)
{
	for (const struct attempt *other = attempt->earlier; other; other = other->earlier)
		require(other->epoch != attempt->epoch, attempt->region, UNIQUE_EPOCH,
			"attempts %u and %u both use epoch %llu", other->number, attempt->number,
			attempt->epoch);
}

/*
 * A name is given again only by a majority, and only if its holders were silent for a lease, or
 * were down at some time since the creator began to look.
 */
static void check_name_reuse(const struct attempt *creation, const struct region *old)
{
	unsigned int absent = 0, down = 0;
	const struct part_record *record;
	bool live = false;

	/* Of two creations that overlap, the one that left nodes out may be the first to finish. */
	if (creation->began < old->created && !(creation->region->holders & ~old->ignored))
		return;
	for (int machine = 0; machine < nr_machines; machine++) {
		bool was_down = !(creation->frozen & BIT(machine)) &&
				machine_down_since(machine, creation->began);

		absent |= (was_down || absent_for_lease(creation, machine)) << machine;
		down += was_down;
	}
	for_each_part_of(record, old) {
		if (!part_is_current(record) || record->part->state.epoch < old->committed)
			continue;
		live = true;
		require(absent & BIT(record->machine) || record->holds_since > creation->began, old,
			UNIQUE_NAME, "%s takes its name, though %c was in reach",
			creation->region->title, 'A' + record->machine);
	}
	if (!live)
		return;
	count(NAMES_GIVEN_TWICE);
	require(absent & old->holders, old, UNIQUE_NAME, "%s takes its name, with no donor absent",
		creation->region->title);
	require(2U * __builtin_popcount(creation->frozen) > nr_machines - down, old, UNIQUE_NAME,
		"%s takes its name in a minority", creation->region->title);
}

/* Extents are given up only if their donors have restarted, or were silent for a lease. */
void check_first_commit(const struct attempt *attempt, unsigned int nr_lost)
{
	const struct region *region = attempt->region;
	const struct part_record *record;

	if (nr_lost <= region->nr_lost)
		return;
	count(EXTENTS_GIVEN_UP);
	for_each_part_of(record, region)
		require(!part_is_current(record) || record->part->state.epoch < region->committed ||
			attempt->frozen & BIT(record->machine) ||
			absent_for_lease(attempt, record->machine), region, NO_NEEDLESS_LOSS,
			"extents are given up, though %c was in reach", 'A' + record->machine);
}

static void check_replica(const struct part_record *record, unsigned int index)
{
	const struct page *page = part_page(record, index);
	const struct region *region = record->region;

	for (unsigned int slot = 0; slot < MAX_CLIENTS; slot++)
		require(page->slot[slot].serial >= region->acknowledged[index][slot], region,
			DURABILITY, "%c's replica of extent %u lacks write %u", 'A' + record->machine,
			index, region->acknowledged[index][slot]);
}

void check_established(const struct attempt *attempt, unsigned int nr_lost)
{
	const struct region *region = attempt->region, *other;
	const struct part_record *record;
	u64 last = region->established ? region->established->epoch : 0;
	unsigned int served = 0;

	require(attempt->epoch > last, region, LINEAGE, "epoch %llu follows epoch %llu",
		attempt->epoch, last);
	for_each_part_of(record, region) {
		if (!record->part->state.nr_held || record->part->state.committed != attempt->epoch)
			continue;
		require(part_is_current(record), region, LINEAGE,
			"epoch %llu has %c's part, which missed epoch %llu", attempt->epoch,
			'A' + record->machine, last);
		for (unsigned int index = 0; index < region->nr_extents; index++) {
			if (part_page(record, index)) {
				served |= BIT(index);
				check_replica(record, index);
			}
		}
	}
	require(__builtin_popcount(served) + nr_lost == region->nr_extents, region, DURABILITY,
		"epoch %llu has the extents %#x, and reports %u lost", attempt->epoch, served, nr_lost);

	list_for_each_entry(other, &all_regions, entry)
		if (attempt->epoch == 1 && other->established && !other->marked &&
		    !strcmp(other->label.name, region->label.name))
			check_name_reuse(attempt, other);
}

void check_write_arrives(const struct page *page, int from, const struct version *version)
{
	const struct part_record *record = page->part;

	if (!record)
		return;
	require(record->part->state.epoch == version->epoch, record->region, FENCING,
		"a write of epoch %u arrives in epoch %llu", version->epoch, record->part->state.epoch);
	if (part_is_current(record))
		record->region->last_write[from] = sim_now;
}

/* A drain frees a replica that it has copied, and cannot know that the copy's donor just crashed. */
void check_free(const struct page *page)
{
	const struct part_record *record = page->part;

	if (record && region_must_last(record->region) && part_is_current(record) &&
	    !(record->part->state.flags & OCM_PART_UNLINKED) &&
	    record->part->state.epoch >= record->region->committed)
		require(region_replicas(record->region, page->index) ||
			any_machine_down_since(record->region->stamped->began), record->region,
			NO_NEEDLESS_LOSS, "the last replica of extent %u is freed", page->index);
}

/* The witnesses of an unlinking are what keeps a part that missed it from being opened. */
void check_part_ends(const struct part_record *witness)
{
	const struct region *region = witness->region;
	const struct part_record *record;

	if (!region->unlinker || !(region->unlinker->witnesses & BIT(witness->machine)) ||
	    any_machine_down_since(region->unlinker->began))
		return;
	for_each_part_of(record, region)
		require(!part_is_current(record) || record->part->state.epoch < region->committed ||
			record->part->state.flags & OCM_PART_UNLINKED, region, UNLINK_IS_FINAL,
			"a witness ends, though %c has missed the unlinking", 'A' + record->machine);
}

/* An unlinking that reached none of the donors cannot stop the nodes that reach only those. */
void check_open(struct region *region, u32 member, s64 began)
{
	require(!region->unlinker || began < region->unlinked_at || !region->unlinker->marked_extents ||
		any_machine_down_since(region->unlinker->began), region, UNLINK_IS_FINAL,
		"it is opened after attempt %u unlinked it", region->unlinker->number);

	assert(member < MAX_MEMBER_IDS);
	require(!test_bit(member, region->members), region, MEMBERSHIP, "two members have id %u",
		member);
	__set_bit(member, region->members);
	region->opened = true;
}

void check_access_begins(struct access *access)
{
	const struct region *region = access->region;

	access->began = sim_now;
	access->established = region->established->epoch;
	access->acknowledged = region->acknowledged[access->index][access->slot];
	access->member_dead = test_bit(access->member, region->dead_members);
}

void check_access_succeeds(const struct access *access)
{
	struct region *region = access->region;

	count(access->write ? WRITES : READS);
	require(access->epoch >= access->established, region, FENCING,
		"a %s succeeds in epoch %llu, though epoch %llu was established before it began",
		access->write ? "write" : "read", access->epoch, access->established);
	require(access->version.serial >= access->acknowledged, region, DURABILITY,
		"extent %u is read without write %u", access->index, access->acknowledged);
	if (!access->write)
		return;
	require(!access->member_dead, region, MEMBERSHIP, "member %u writes after it was reported dead",
		access->member);
	for (int other = 0; other < nr_machines && region->label.copies > 1; other++)
		require(other == this_machine || region->last_write[other] < access->began ||
			access->epoch < region->established->epoch, region, ONE_WRITER,
			"%c writes at the same time", 'A' + other);
	region->acknowledged[access->index][access->slot] = access->version.serial;
}

static const char *describe(const struct part_record *record, const char *problem)
{
	static char text[100];

	snprintf(text, sizeof(text), "%c's part of %s %s", 'A' + record->machine,
		 record->region->title, problem);
	return text;
}

/* A region with all its extents is to have all its replicas, in one configuration, and no more. */
const char *regions_unrecovered(void)
{
	const struct part_record *record;

	list_for_each_entry(record, &all_parts, entry) {
		const struct ocm_part_state *state = &record->part->state;
		const struct region *region = record->region;

		if (!state->nr_held || !region_must_last(region) || region_nr_missing(region))
			continue;
		if (!part_is_current(record))
			return describe(record, "is stale, and not freed");
		if (state->epoch != region->established->epoch)
			return describe(record, "is not recovered");
		for (unsigned int index = 0; index < region->nr_extents; index++)
			if (region_replicas(region, index) != region->label.copies)
				return describe(record, "has too few or too many replicas");
	}
	return NULL;
}

const char *regions_remaining(void)
{
	const struct part_record *record;

	list_for_each_entry(record, &all_parts, entry)
		if (!record->region->forgotten)
			return describe(record, "outlives its region");
	for (int machine = 0; machine < nr_machines && list_empty(&all_parts); machine++)
		if (machine_lent(machine))
			return "memory stays lent";
	return NULL;
}
