#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Persistent regions over time: their health and loss, their expiry, and their owners' caps.
# shellcheck source=selftests/lib/sh/lib_ocmctl.sh disable=SC2317,SC2119
. "$(dirname "$0")/lib_ocmctl.sh"
require_power

SUSPICION=$(scaled 2 6)

# Only the second node lends at first.
setup_case() {
	pool_up --suspicion "$SUSPICION" --lease 600 --lend 0
	on "$second" ocmctl lend 32M >/dev/null
	head -c "$MiB" /dev/urandom >"$tmp/file"
}

# restart HOST: it forgets everything, and lends nothing
restart() {
	node_up "$1" --suspicion "$SUSPICION" --lease 600 --lend 0 2>/dev/null
}

# lists HOST COLUMNS WANTED
lists() {
	[[ $(on "$1" ocmctl ls -nbo "$2" 2>/dev/null | xargs) == "$3" ]]
}

set_lease() {
	on "$1" ocmctl up "$POOL_NODEFILE" --key "$POOL_KEY" --no-probe --lease "$2" >/dev/null
}

freeze() {
	power freeze "$1"
	defer power thaw "$1"
}

test_a_dead_donor_makes_regions_unreachable_and_then_lost() {
	local waiter

	echo small | ocmctl put - small
	on "$third" ocmctl lend 32M >/dev/null
	ocmctl put --copies 2 "$tmp/file" twice
	ocmctl put "$tmp/file" wide
	expect_eq "$(json '[.names[] | .health, .donors, .age_ms > 0, .expires_ms], .silent' ls | xargs)" \
		"[healthy,$second,true,null,healthy,$second,$third,true,null,healthy,$second,$third,true,null] []"

	freeze "$second"
	expect_failure "$second does not answer, and can be ignored in (5[0-9][0-9]s|10min).*--wait" \
		ocmctl put "$tmp/file" new
	! ocmctl ls --json >"$tmp/list" 2>"$tmp/said" || fail "ls succeeded"
	expect_match "$(<"$tmp/said")" "names may be missing: $second does not answer"
	expect_eq "$(jq -c '[.names[] | .health, .degraded, .unreachable, .lost], [.silent[].node]' \
		"$tmp/list" | xargs)" \
		"[unreachable,0,6,0,degraded,$MiB,0,0,unreachable,0,$((MiB / 2)),0] [$second]"

	ocmctl put --wait "$tmp/file" new 2>"$tmp/waits" &
	waiter=$!
	defer end_job "$waiter"
	eventually grep -q "waiting: $second does not answer" "$tmp/waits"
	set_lease "$here" $((2 * SUSPICION))
	wait "$waiter"

	# The third node's own lease has not ended, but the first tells it.
	eventually lists "$third" name,health,lost,donors \
		"new healthy 0 $third small lost 6 $second twice degraded 0 $third wide lost $((MiB / 2)) $second,$third"
	expect_failure "it is lost: 6B of 6B has no copy left \(its donors were $second\)" \
		ocmctl get small -
	expect_eq "$(ocmctl metrics --timeout 1 | grep -E '^oncilla_named_(lost|degraded|regions.*lost)' |
		xargs)" "oncilla_named_degraded_bytes $MiB oncilla_named_lost_bytes $((MiB / 2 + 6)) oncilla_named_regions{health=lost} 2"

	# What was removed in its donor's absence does not come back with it.
	ocmctl rm small wide new
	power thaw "$second"
	eventually lists "$here" name,health "twice healthy"
	eventually counter_is "$second" lent "$MiB"
	on "$second" ocmctl get twice - | cmp - "$tmp/file"
}

test_a_loss_is_remembered_until_the_region_is_removed() {
	ocmctl put "$tmp/file" gone
	restart "$here"
	restart "$second"
	lists "$here" name,health,lost,donors "gone lost $MiB $second"
	expect_match "$(ocmctl doctor --pool || true)" "of 1 named region: 1 lost"
	expect_failure "has that name already" ocmctl put "$tmp/file" gone

	# The third node misses the removal, and must not bring the name back.
	eventually lists "$second" name gone
	on "$second" ocmctl lend 32M >/dev/null
	ocmctl rm gone
	ocmctl put "$tmp/file" missed
	freeze "$third"
	ocmctl rm missed
	power thaw "$third"
	eventually on "$third" ocmctl ls >/dev/null
	lists "$third" name ""
	on "$third" ocmctl put /dev/null missed
}

test_a_lost_region_is_not_listed_beside_one_that_took_its_name() {
	ocmctl put "$tmp/file" twin
	freeze "$third"
	# Both forget at once, or one would remind the other.
	on "$second" "$NODE_DOWN"
	restart "$here"
	restart "$second"
	on "$second" ocmctl lend 32M >/dev/null
	set_lease "$here" $((2 * SUSPICION))
	echo new | ocmctl put --wait - twin
	power thaw "$third"
	eventually on "$third" ocmctl ls >/dev/null
	expect_eq "$(on "$third" ocmctl ls -nbo name,health | xargs)" "twin healthy"

	on "$third" ocmctl rm twin
	eventually lists "$third" name,health "twin lost"
	on "$third" ocmctl rm twin
	lists "$third" name ""
}

# left_is NAME LEAST MOST: in seconds
left_is() {
	local left=$(($(json ".names[] | select(.name == \"$1\").expires_ms" ls) / 1000))

	((left >= $2 && left <= $3)) || fail "$1 has $left s left"
}

test_an_expiry_outlasts_moves_restarts_and_wrong_clocks() {
	local reader

	head -c $((4 * MiB + 1)) /dev/urandom >"$tmp/file"
	expect_failure "nor a time in s, min" ocmctl put --expire 3m "$tmp/file" week
	ocmctl put --expire 1w "$tmp/file" week
	ocmctl put --expire 1h /dev/null kept
	ocmctl expire never kept
	expect_failure "'none': no region has that name" ocmctl expire 1d none

	defer on "$third" "date -s '-1 year' >/dev/null"
	on "$third" "date -s '+1 year' >/dev/null && ocmctl lend 32M" >/dev/null
	restart "$here"
	on "$second" ocmctl drain >/dev/null
	restart "$second"
	restart "$here"
	left_is week $((7 * 86400 - 600)) $((7 * 86400))
	lists "$here" name,donors "kept $third week $third"

	# The reader has the first 4 MiB, and asks for the rest only once it is read.
	mkfifo "$tmp/fifo"
	ocmctl get week "$tmp/fifo" &
	reader=$!
	defer end_job "$reader"
	exec 5<"$tmp/fifo"
	ocmctl expire 1s week
	eventually lists "$here" name,expires_ms "kept -"
	cmp "$tmp/file" - <&5
	wait "$reader"
	eventually counter_is "$third" lent 65536

	defer chmod "$(stat -c %a /dev/oncilla)" /dev/oncilla
	chmod 666 /dev/oncilla
	expect_failure "only its owner and root" as_nobody ocmctl expire 1s kept
}

# uses KIND BYTES: on the first node
uses() {
	expect_eq "$(ocmctl cap "--$1" 0 -nbo used)" "$2"
}

test_persistent_regions_count_against_their_owner_on_every_node() {
	defer ocmctl cap --runtime --user 0 none
	defer ocmctl cap --runtime --group 0 none
	ocmctl put "$tmp/file" here
	on "$third" ocmctl put - there <"$tmp/file"
	ocmctl cap --runtime --user 0 2560K
	ocmctl cap --runtime --group 0 1G
	uses user $((2 * MiB))
	uses group $((2 * MiB))

	node_unload "$here"
	restart "$here"
	restart "$third"
	ocmctl cap --runtime --user 0 2560K
	uses user $((2 * MiB))
	expect_failure "would pass a cap" ocmctl put "$tmp/file" more
	expect_failure "quota exceeded" timeout 20 "$TEST_DIR/hold" 1 1 1

	on "$third" ocmctl rm there
	eventually ocmctl put "$tmp/file" more
	uses user $((2 * MiB))
}

run_tests test_a_dead_donor_makes_regions_unreachable_and_then_lost \
	test_a_loss_is_remembered_until_the_region_is_removed \
	test_a_lost_region_is_not_listed_beside_one_that_took_its_name \
	test_an_expiry_outlasts_moves_restarts_and_wrong_clocks \
	test_persistent_regions_count_against_their_owner_on_every_node
