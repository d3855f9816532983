/* SPDX-License-Identifier: GPL-2.0-only */
/* For tests on fake cards. Node 0 borrows from node 1, and each test case brings its own cards. */
#ifndef SELFTESTS_CARDS_CARD_H
#define SELFTESTS_CARDS_CARD_H

#include "../lib/donors.h"
#include "../lib/harness.h"

#define CARD_PARAMETERS	"/sys/module/fake_card/parameters"
#define CARD_FILES	"/sys/kernel/debug/fake_card"

#define SET_EACH(words)	\
	"for word in " words "; do echo ${word#*=} >" CARD_PARAMETERS "/${word%%=*} || exit; done"

enum { BORROWER, DONOR };

static inline void require_cards(void)
{
	require_donors(1);
	if (access(CARD_PARAMETERS, F_OK))
		ksft_exit_skip("this needs \"cluster run --card\"\n");
}

/* @settings are words of the form PARAMETER=VALUE. */
static inline void card_set(int node, const char *settings)
{
	must(!node_run(node, SET_EACH("%s"), settings));
}

/* Replaces the device with a sound one, changed by @settings, and empties the kernel's log. */
static inline void card_insert(int node, const char *settings)
{
	must(!node_run(node, "[ ! -d /sys/module/oncilla ] || ocmctl down --force >/dev/null; "
		       "link=${OCM_TEST_PROVIDER}0; "
		       "[ ! -e /sys/class/infiniband/$link ] || rdma link delete $link; "
		       SET_EACH("profile=mlx5 max_mr=0 page_size_cap=0 bounce=0 completion_delay_ms=0 "
				"fail_alloc_mr=0 fail_dereg_mr=0 fail_create_qp=0 fail_modify_qp=0 "
				"fail_destroy_qp=0 moderate=0 %s")
		       " && dmesg -C && "
		       "exec rdma link add $link type $OCM_TEST_PROVIDER netdev $OCM_TEST_IFACE",
		       settings));
}

/* The donor lists only itself, so it has no link but the borrower's. */
static inline void donor_up(const char *settings, const char *options)
{
	card_insert(DONOR, settings);
	must(!setenv("POOL_LINES", node_name(DONOR), 1));
	node_up(DONOR, "--no-probe %s", options);
}

static inline void borrower_up(void)
{
	node_up(BORROWER, "--no-probe --lend 0");
}

/* Starts both nodes on new cards. @options are the donor's, for "ocmctl up". */
static inline void cards_up(const char *borrower, const char *donor, const char *options)
{
	pid_t child = spawn(donor_up(donor, options));

	card_insert(BORROWER, borrower);
	must(!wait_child(child));
	borrower_up();
}

static inline uint64_t card_number(int node, const char *file, const char *awk)
{
	const char *text = node_output(node, "exec awk '%s' " CARD_FILES "/%s", awk, file);
	char *end;
	uint64_t number = strtoull(text, &end, 10);

	if (end == text)
		die("%s gives no number for: %s", file, awk);
	return number;
}

static inline uint64_t card_count(int node, const char *counter)
{
	char awk[128];

	snprintf(awk, sizeof(awk), "$1 == \"%s\" { print $2 }", counter);
	return card_number(node, "counters", awk);
}

/* How many queue pairs meet @condition, an awk expression in the names of the table's columns. */
static inline uint64_t card_queue_pairs(int node, const char *condition)
{
	char awk[512];

	snprintf(awk, sizeof(awk), "NR > 1 { max_recv_wr = $2; sends = $3; reads = $4; writes = $5; "
		 "in_flight = $6; initiator_depth = $7; responder_depth = $8; n += (%s) } "
		 "END { print n + 0 }", condition);
	return card_number(node, "queue_pairs", awk);
}

/* Whether Oncilla has logged a line that matches @pattern since card_insert(). */
static inline bool logged(int node, const char *pattern)
{
	return !node_run(node, "dmesg | grep -q 'oncilla: .*%s'", pattern);
}

#endif
