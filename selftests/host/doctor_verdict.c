// SPDX-License-Identifier: GPL-2.0-only
/* What doctor finds in pools of every shape, and that it reckons as the module places. */
#include <stdio.h>
#include <string.h>

#include "../../kmod/store/placement.h"
#include "../../tools/ocmctl/command.h"
#include "../../tools/ocmctl/doctor/verdict.h"
#include "../../tools/ocmctl/lib/pool.h"

#undef ARRAY_SIZE
#undef __printf
#include <kselftest_harness.h>

#define MiB		(1ULL << 20)
#define MAX_NODES	7

void usage_error(const char *format, ...)
{
	errx(EXIT_USAGE, "%s", format);
}

bool table_is_plain(void)
{
	return false;
}

FIXTURE(pool) {
	struct records nodes, totals;
	char said[8192];
};

FIXTURE_SETUP(pool)
{
}

FIXTURE_TEARDOWN(pool)
{
	records_free(&self->nodes);
	records_free(&self->totals);
}

/* Nodes are called n0, n1 and so on, and doctor runs on the first. Sizes are in MiB. */
static struct record *add_node(struct records *nodes, const char *domain, uint64_t lend, uint64_t used)
{
	struct record *node = records_add(nodes);
	char name[32];

	snprintf(name, sizeof(name), "n%zu", nodes->count - 1);
	set_text(node, OCM_A_NAME, name);
	set_text(node, OCM_A_DOMAIN, domain);
	set_number(node, OCM_A_RANK, nodes->count - 1);
	set_number(node, OCM_A_STATE, OCM_NODE_UP);
	set_number(node, OCM_A_LEND, lend * MiB);
	set_number(node, OCM_A_USED, used * MiB);
	set_number(node, OCM_A_FREE, (lend - used) * MiB);
	node->has[OCM_A_SELF] = nodes->count == 1;
	return node;
}

/* Adds a node that answers, and returns its answer. With no @copies it runs release 1.0.0. */
static struct record *add(FIXTURE_DATA(pool) *self, const char *domain, uint64_t lend, uint64_t used,
			  unsigned int copies)
{
	struct record *node = add_node(&self->nodes, domain, lend, used);
	struct record *totals = records_add(&self->totals);

	set_text(totals, FIELD_NODE, text_of(node, OCM_A_NAME));
	copy_field(totals, node, OCM_A_RANK);
	copy_field(totals, node, OCM_A_SELF);
	if (copies) {
		set_number(totals, OCM_A_COPIES, copies);
		set_number(totals, OCM_A_LIST_HASH, 1);
		set_number(totals, OCM_A_LEASE_MS, 120000);
		set_text(totals, OCM_A_MODULE_VERSION, "2.0");
	}
	return totals;
}

static void add_alike(FIXTURE_DATA(pool) *self, int count, const char *domain, unsigned int copies)
{
	while (count--)
		add(self, domain, 100, 0, copies);
}

/* Returns "RESULT CHECK" for each finding, and leaves the full text in self->said. */
static const char *verdict(FIXTURE_DATA(pool) *self)
{
	static char brief[512];
	FILE *out = fmemopen(brief, sizeof(brief), "w");
	FILE *full = fmemopen(self->said, sizeof(self->said), "w");
	struct findings findings = {};

	check_agreement(&findings, &self->totals);
	check_capacity(&findings, &self->nodes, &self->totals);
	for_each_record(row, &findings.rows) {
		fprintf(out, "%s%s %s", row == findings.rows.at ? "" : ", ", text_of(row, FIELD_RESULT),
			text_of(row, FIELD_CHECK));
		fprintf(full, "%s: %s\n", text_of(row, FIELD_MESSAGE), text_of(row, FIELD_FIX));
	}
	fclose(out);
	fclose(full);
	records_free(&findings.rows);
	return brief;
}

#define EXPECT_SAID(text)	EXPECT_NE(NULL, strstr(self->said, text)) TH_LOG("%s", self->said)

TEST_F(pool, one_node_adds_no_memory)
{
	add_alike(self, 1, NULL, 1);
	EXPECT_STREQ("ok pool, warn redundancy", verdict(self));
	set_number(self->totals.at, OCM_A_COPIES, 2);
	EXPECT_STREQ("fail pool", verdict(self));
	EXPECT_SAID("there is 1 (it is the only node): list more nodes, or use --copies 1");
}

TEST_F(pool, two_copies_take_three_nodes_and_their_repair_four)
{
	add_alike(self, 2, NULL, 2);
	EXPECT_STREQ("ok settings, fail pool", verdict(self));
	EXPECT_SAID("on n0 and n1, 2 copies need 2 donors, but there is 1");
	add_alike(self, 1, NULL, 2);
	EXPECT_STREQ("ok settings, ok pool, warn repair", verdict(self));
	EXPECT_SAID("a region of 100M");
	add_alike(self, 1, NULL, 2);
	EXPECT_STREQ("ok settings, ok pool, ok redundancy", verdict(self));
	EXPECT_SAID("a region of 150M");
}

TEST_F(pool, one_copy_is_a_warning_with_advice_that_fits)
{
	add_alike(self, 2, NULL, 1);
	EXPECT_STREQ("ok settings, ok pool, warn redundancy", verdict(self));
	EXPECT_SAID("have three nodes or more");
	add_alike(self, 1000, NULL, 1);
	EXPECT_STREQ("ok settings, ok pool, warn redundancy", verdict(self));
	EXPECT_SAID("on n0, n1, n2, n3 and 998 more, regions have one copy");
	EXPECT_SAID("to outlive that, use --copies 2");
}

TEST_F(pool, copies_need_failure_domains)
{
	add_alike(self, 3, "a", 2);
	EXPECT_STREQ("ok settings, fail pool", verdict(self));
	add_alike(self, 1, "b", 2);
	EXPECT_STREQ("ok settings, fail pool, warn repair", verdict(self));
	EXPECT_SAID("on n3, 2 copies need 2 failure domains with donors, but there is 1");
	add_alike(self, 2, "b", 2);
	EXPECT_STREQ("ok settings, ok pool, ok redundancy", verdict(self));
}

TEST_F(pool, a_donor_must_answer_lend_and_have_room)
{
	struct record *node;

	add_alike(self, 2, NULL, 2);
	node = add_node(&self->nodes, NULL, 100, 100);
	EXPECT_STREQ("ok settings, fail pool", verdict(self));
	EXPECT_SAID("(n2 is full)");
	set_number(node, OCM_A_LEND, 0);
	EXPECT_STREQ("ok settings, fail pool", verdict(self));
	EXPECT_SAID("(n2 lends nothing)");
	set_number(node, OCM_A_STATE, OCM_NODE_DOWN);
	EXPECT_STREQ("ok settings, fail pool", verdict(self));
	EXPECT_SAID("(n2 does not answer)");
}

TEST_F(pool, a_memory_node_need_not_borrow_unless_it_is_asked)
{
	add(self, NULL, 0, 0, 1);
	add(self, NULL, 100, 0, 1);
	EXPECT_STREQ("ok settings, warn pool, ok pool, warn redundancy", verdict(self));
	self->nodes.at[1].has[OCM_A_SELF] = true;
	EXPECT_STREQ("ok settings, fail pool, warn redundancy", verdict(self));
}

TEST_F(pool, repair_takes_room)
{
	for (int i = 0; i < 4; i++)
		add(self, NULL, 100, 40, 2);
	EXPECT_STREQ("ok settings, ok pool, ok redundancy", verdict(self));
	set_number(&self->nodes.at[3], OCM_A_USED, 61 * MiB);
	EXPECT_STREQ("ok settings, ok pool, warn repair", verdict(self));
	EXPECT_SAID("the loss of n3, but there may be no room to replace the 61M");
}

TEST_F(pool, a_degraded_region_would_not_outlive_another_loss)
{
	add_alike(self, 4, NULL, 2);
	set_number(&self->totals.at[2], OCM_A_DEGRADED, MiB);
	EXPECT_STREQ("ok settings, ok pool, warn health", verdict(self));
	EXPECT_SAID("on n2, private regions or swap are short of a copy");
}

TEST_F(pool, an_older_node_does_not_count_as_agreeing)
{
	add_alike(self, 3, NULL, 2);
	add_alike(self, 1, NULL, 0);
	EXPECT_STREQ("warn versions, ok pool, ok redundancy", verdict(self));
	EXPECT_SAID("on n3, the module is older");
	EXPECT_SAID("every node that could be judged");
}

TEST_F(pool, each_difference_is_named)
{
	struct record *other;

	add_alike(self, 3, NULL, 2);
	other = add(self, NULL, 100, 0, 2);
	set_text(other, OCM_A_MODULE_VERSION, "2.1");
	set_number(other, OCM_A_LEASE_MS, 120500);
	EXPECT_STREQ("warn versions, warn settings, ok pool, ok redundancy", verdict(self));
	EXPECT_SAID("release differs: 2.0 on n0, n1 and n2; 2.1 on n3");
	EXPECT_SAID("--lease differs: 120s on n0, n1 and n2; 120.5s on n3");

	set_number(other, OCM_A_LIST_HASH, 2);
	set_number(other, OCM_A_NODES, 2);
	EXPECT_STREQ("warn versions, warn lists, warn settings, fail pool", verdict(self));
	EXPECT_SAID("on n3, 2 copies need 2 donors, but the node list there has 2 nodes");
}

/* The module's answer for @borrower, without the donor @lost. */
static int place(const struct pool *pool, const struct member *borrower, const struct member *lost,
		 uint64_t length, unsigned int copies)
{
	struct ocm_candidate donors[MAX_NODES];
	unsigned int count = 0;

	for (size_t domain = 0; domain < pool->count; domain++)
		for_each_member(member, pool)
			if (member->domain == &pool->all_domains[domain] && member != lost &&
			    (member != borrower || pool->count == 1))
				donors[count++] = (struct ocm_candidate){
					.domain = domain + 1,
					.free = number_of(member->node, OCM_A_FREE),
					.allowance = UINT64_MAX,
				};
	return ocm_placement_check(donors, count, length, copies);
}

static void compare(struct __test_metadata *_metadata, const struct pool *pool,
		    const struct member *borrower, unsigned int copies)
{
	uint64_t largest = pool_largest_region(pool, borrower, copies);
	struct shortage shortage;
	bool outlives = true;

	ASSERT_EQ(!!place(pool, borrower, NULL, 1, copies), pool_falls_short(pool, borrower, copies, &shortage));
	ASSERT_EQ(!largest, !!place(pool, borrower, NULL, largest ?: 1, copies));
	ASSERT_NE(0, place(pool, borrower, NULL, largest + 1, copies));
	if (pool->count == 1 || !largest)
		return;
	for_each_member(lost, pool)
		outlives &= !place(pool, borrower, lost, 1, copies);
	ASSERT_EQ(outlives, pool_copies_after_loss(pool, borrower) >= copies);
}

TEST_F(pool, reckons_as_the_module_places)
{
	static const char *const domains[] = { NULL, NULL, "a", "b", "c" };
	struct pool pool;

	for (int round = 0; round < 3000; round++) {
		records_free(&self->nodes);
		for (int left = 1 + round % MAX_NODES; left; left--)
			add_node(&self->nodes, domains[random() % 5], random() % 4 ? 1 + random() % 99 : 0, 0);
		pool_init(&pool, &self->nodes);
		for_each_member(borrower, &pool)
			for (unsigned int copies = 1; copies <= 3; copies++)
				compare(_metadata, &pool, borrower, copies);
		pool_free(&pool);
	}
}

TEST_HARNESS_MAIN
