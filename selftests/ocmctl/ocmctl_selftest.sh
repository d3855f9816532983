#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# "ocmctl selftest" passes, fails when data is wrong, and leaves the machine as it found it.
# shellcheck disable=SC2317,SC2119
# shellcheck source=selftests/lib/sh/lib.sh
. "$(dirname "$0")/lib.sh"

require_disturb
require_nodes 2
here=${NODES[0]} donor=${NODES[1]} iface=$OCM_TEST_IFACE
[[ $(rdma link show rxe0/1) == *"netdev $iface"* ]] || skip_all "this needs Soft-RoCE as rxe0"

machine_state() {
	cut -d ' ' -f 1 /proc/modules | grep -vE '^(hmac|sha256)' | sort
	rdma link
	ls /sys/fs/cgroup /etc/oncilla
	cat /proc/sys/vm/min_free_kbytes /sys/fs/cgroup/cgroup.subtree_control
	ocmctl status -nbo state,name,nodes,lend,regions 2>&1 || :
}

remove_rdma() {
	node_unload "$here"
	rdma link delete rxe0
	defer rdma link add rxe0 type rxe netdev "$iface"
	rmmod rdma_rxe
}

test_it_passes_from_nothing_and_leaves_nothing() {
	local before said

	remove_rdma
	before=$(machine_state)
	expect_failure "$iface has no RDMA device.*--soft-roce" ocmctl selftest --interface "$iface"
	expect_failure "only root" setpriv --reuid 65534 --regid 65534 --clear-groups ocmctl selftest
	said=$(ocmctl selftest --soft-roce --interface "$iface") || fail "$said"
	echo "$said"
	expect_match "$said" "kernel +$(uname -r | cut -d + -f 1).*card +rxe0 port 1.*driver +rxe.*PASSED: all 12 checks"
	expect_eq "$(machine_state)" "$before"
}

test_an_interrupt_leaves_nothing() {
	local before job status=0

	remove_rdma
	before=$(machine_state)
	# As at a terminal: a process group of its own, which does not ignore SIGINT.
	set -m
	LOSSY_HANGS=1 LD_PRELOAD=$TEST_DIR/lossy ocmctl selftest --soft-roce --interface "$iface" &>"$tmp/said" &
	job=$!
	set +m
	eventually grep -q hangs "$tmp/said"
	expect_failure "'ocmctl selftest' is using this node" ocmctl up
	expect_failure "'ocmctl selftest' is using this node" ocmctl selftest
	kill -INT -- "-$job"
	wait "$job" || status=$?
	expect_eq "$status" 130
	expect_eq "$(machine_state)" "$before"
}

test_it_uses_a_running_pool_as_it_is() {
	local before

	pool_up
	before=$(machine_state)
	expect_failure "this node is up" ocmctl selftest --port 4711
	ocmctl selftest --json >"$tmp/said" || fail "$(<"$tmp/said")"
	expect_eq "$(jq '[.selftest[] | select(.result == "ok")] | length' "$tmp/said")" 12
	(($(ocmctl nodes --no-probe -nbo read | sed -n 2p) > 8 << 20))
	eventually counter_is "$donor" lent 0
	expect_eq "$(machine_state)" "$before"
}

test_every_check_can_fail() {
	local before said status=0

	node_up "$here" --no-probe
	ocmctl down
	before=$(machine_state)
	said=$(LD_PRELOAD=$TEST_DIR/lossy ocmctl selftest --interface "$iface" --confirm-writes 1) || status=$?
	expect_match "$said" "confirming writes.*FAILED: 12 checks"
	expect_eq "$status" 1
	expect_eq "$(grep -cE '^fail +[a-z-]+ +wrong data' <<<"$said")" 10
	expect_match "$said" "cgroup +ended by SIGBUS.*atomics +wrong data after additions"
	expect_match "$said" "write-read +wrong data just after.*write-twice +wrong data just after"
	expect_match "$said" "log +the kernel logged 1 warning, first: oncilla: a test's own"
	expect_eq "$(machine_state)" "$before"
}

run_tests test_it_passes_from_nothing_and_leaves_nothing test_an_interrupt_leaves_nothing \
	test_it_uses_a_running_pool_as_it_is test_every_check_can_fail
