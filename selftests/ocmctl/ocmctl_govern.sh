#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Governing a pool from one node: lend, drain, down, cap and upgrade on the others, and the caps file.
# shellcheck disable=SC2317
# shellcheck source=selftests/lib/sh/lib_ocmctl.sh
. "$(dirname "$0")/lib_ocmctl.sh"

CAPS=/etc/oncilla/caps

# govern STATUS RESULTS COMMAND...: leaves all that it printed in $said
govern() {
	local status=0

	ocmctl "${@:3}" --ssh "${OCM_TEST_RSH:-ssh}" -no result,message >"$tmp/out" 2>"$tmp/err" || status=$?
	said=$(cat "$tmp/out" "$tmp/err")
	[[ "$status $(cut -d ' ' -f 1 "$tmp/out" | xargs)" == "$1 $2" ]] ||
		fail "line ${BASH_LINENO[0]}: wanted $1 and \"$2\", got $status and: $said"
}

# upgrade STATUS RESULTS [OPTION...]: the nodes run the installed module already
upgrade() {
	govern "$1" "$2" upgrade --always --send-key --key "$POOL_KEY" "${@:3}"
}

test_lend_drain_and_down() {
	pool_up --lend 0
	govern 0 "set set" lend 16M --nodes "$second,$third"
	hold 4 2 -1
	govern 1 "failed failed" drain --nodes "$second,$third" --timeout 0.3
	expect_match "$said" "$here (still )?holds 4M.*nothing is lost.*lend 16M.*until 'ocmctl lend'"
	release

	govern 0 "set set set" lend 16M --all
	hold 4 1 1
	govern 1 "failed failed skipped" down --all
	expect_match "$said" "borrows 4M.*lends 4M.*no node was taken down"
	govern 0 "drained drained" drain --nodes "$here,$second" --parallel 1
	expect_eq "$(counter "$third" lent)" $((4 * MiB))
	release

	govern 0 "down down down" down --all
	expect_eq "$(on "$third" ocmctl status -no state)" down
}

test_caps_survive_a_reboot() {
	local listing="-no kind,target,limit"

	each_node on test ! -e $CAPS || fail "this would replace $CAPS"
	pool_unload
	pool_up
	defer pool_unload
	defer each_node on rm -f $CAPS
	mkdir -p ${CAPS%/*}
	printf '# Ours\r\nuser\troot   9M # for now\r\nuser 4711 1M\r\nuser 4712 1M # left' >$CAPS
	chmod 640 $CAPS
	govern 0 "set set set" cap --all --group root 2M
	ocmctl cap --user 0 3M
	ocmctl cap --user 4711 none
	ocmctl cap --user 4712 none
	expect_eq "$(stat -c %a $CAPS && cat $CAPS)" \
		$'640\n# Ours\r\nuser\troot   3M # for now\r\nuser 4712 none # left\r\ngroup root 2M\r'
	expect_eq "$(json '.cap | map([.node, .limit])' cap --group 0 --all --ssh "${OCM_TEST_RSH:-ssh}")" \
		"[[\"$here\",$((2 * MiB))],[\"$second\",$((2 * MiB))],[\"$third\",$((2 * MiB))]]"
	expect_eq "$(ocmctl cap 2>&1 >/dev/null)" ""

	ocmctl cap --runtime --user 4713 1M
	expect_match "$(ocmctl cap 2>&1)" "after a reboot"
	expect_match "$(ocmctl up --no-probe 2>&1)" "removed the cap of user 4713"

	node_unload "$here"
	echo 'user 4714 lots' >>$CAPS
	expect_failure "caps:5: 'lots' is not a size" ocmctl up "$POOL_NODEFILE" --key "$POOL_KEY"
	test ! -d /sys/module/oncilla
	sed -i '$s/.*/user no-such-user 1M/' $CAPS
	expect_match "$(node_up "$here" --no-probe 2>&1)" "caps:5: there is no user 'no-such-user'"
	# shellcheck disable=SC2086 # options
	expect_eq "$(ocmctl cap $listing | sort | xargs)" "group root 2M user root 3M"
	expect_failure "quota exceeded" "$TEST_DIR/hold" 3 1 1
}

test_upgrade_refuses_before_it_drains() {
	local module

	pool_up --lend 0
	on "$second" ocmctl lend 16M
	hold 4 1 1
	upgrade 1 "failed failed ready" --dry-run
	expect_match "$said" "borrows 4M for 1 region.*lends 4M, and the others have room for only 0B"

	ocmctl lend 16M
	ocmctl keygen "$tmp/key"
	upgrade 1 "failed skipped" --nodes "$second,$third" --key "$tmp/key"
	expect_match "$said" "not the one that this node uses.*not drained.*stopped at $second"

	# As for another kernel release.
	module=$(on "$second" modinfo -n oncilla)
	defer on "$second" umount "$module"
	on "$second" "sed 's/vermagic=\(.*\)SMP/vermagic=\1XMP/' $module >/run/other.ko &&
		mount --bind /run/other.ko $module && rm /run/other.ko"
	upgrade 1 failed --nodes "$second"
	expect_match "$said" "will not load the installed module.*not drained"
	expect_eq "$(on "$second" ocmctl status -nbo lend,lent,key_grace_ms | xargs)" "$((16 * MiB)) $((4 * MiB)) -"
	release
}

test_upgrade_stops_at_a_mount_and_at_swap() {
	pool_up
	mkdir "$tmp/pool"
	mount -t oncilla pool "$tmp/pool"
	defer umount "$tmp/pool"
	on "$second" ocmctl swapon 4M
	defer on "$second" ocmctl swapoff
	upgrade 1 "failed failed ready" --dry-run
	expect_match "$said" "mounted on $tmp/pool: unmount it.*ocmswap0 keeps its data"
}

# The copies need two donors, so the room that there is does not help.
test_upgrade_undoes_a_drain_that_fails() {
	pool_up --lend 16M
	ocmctl lend 0
	hold 2 2 -1
	upgrade 1 failed --nodes "$second" --stall-timeout 0.5
	expect_match "$said" "nothing moves.*left as it was"
	expect_eq "$(counter "$second" lend)" $((16 * MiB))
	release
}

test_upgrade_waits_for_a_healthy_pool() {
	pool_up --lend 16M
	ocmctl lend 0
	echo data | ocmctl put --copies 2 - kept
	hold 2 2 -1
	on "$third" ocmctl down --force
	eventually is_degraded
	upgrade 1 failed --nodes "$second" --timeout 0
	expect_match "$said" "not healthy: a region of hold on $here is short of a copy.*not drained"
	release
	eventually counter_is "$here" regions 0
	upgrade 1 failed --nodes "$second" --timeout 0
	expect_match "$said" "not healthy: the data set 'kept' is short of a copy"
}

is_degraded() {
	[[ $(ocmctl regions -no health) == degraded ]]
}

test_upgrade_resumes_on_a_node_that_it_left_down() {
	local block=/run/modprobe.d/oncilla-test.conf

	pool_up --lend 16M --lease 77
	defer pool_unload
	ocmctl cap --peer "$third" 9M
	head -c 3000000 /dev/urandom >"$tmp/data"
	ocmctl put --copies 2 --expire 1h "$tmp/data" kept
	mkdir -p ${block%/*}
	echo 'options oncilla poll_us=wrong' >$block
	defer rm -f $block /run/oncilla/upgrade
	upgrade 1 "failed skipped skipped"
	expect_match "$said" "cannot load the oncilla module.*left down"
	rm $block

	ocmctl keygen "$tmp/key"
	upgrade 1 "failed skipped skipped" --key "$tmp/key"
	expect_match "$said" "other nodes have another key.*left down"
	govern 0 "upgraded current current" upgrade --send-key --key "$POOL_KEY"
	expect_eq "$(ocmctl status -nbo rank,nodes,lend,lease_ms | xargs)" "0 3 $((16 * MiB)) 77000"
	expect_eq "$(ocmctl cap --peer "$third" -no limit)" 9M

	# Each drain has only the node that has just come back to move to.
	upgrade 0 "upgraded upgraded" --nodes "$second,$third"
	ocmctl get kept - | cmp - "$tmp/data"
	expect_eq "$(json '.names | map([.health, .expires_ms > 3000000])' ls)" '[["healthy",true]]'
}

test_upgrade_does_not_undo_a_down() {
	local block=/run/modprobe.d/oncilla-test.conf

	pool_up
	mkdir -p ${block%/*}
	echo 'options oncilla poll_us=wrong' >$block
	defer rm -f $block /run/oncilla/upgrade
	expect_failure "left down" ocmctl upgrade --local --always --key "$POOL_KEY"
	rm $block
	ocmctl down
	expect_match "$(ocmctl upgrade --local --always --key "$POOL_KEY")" "^Nothing to upgrade"
}

run_tests test_lend_drain_and_down test_caps_survive_a_reboot test_upgrade_refuses_before_it_drains \
	test_upgrade_stops_at_a_mount_and_at_swap test_upgrade_undoes_a_drain_that_fails \
	test_upgrade_waits_for_a_healthy_pool test_upgrade_does_not_undo_a_down \
	test_upgrade_resumes_on_a_node_that_it_left_down
