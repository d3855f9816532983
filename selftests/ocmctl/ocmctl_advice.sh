#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# ocmctl has its own advice for each way in which a pool can be unusable, and it helps.
# shellcheck disable=SC2317
# shellcheck source=selftests/lib/sh/lib.sh
. "$(dirname "$0")/lib.sh"

require_disturb
require_nodes 2
here=${NODES[0]} donor=${NODES[1]} provider=${OCM_TEST_PROVIDER:-rxe}
export POOL_LINES=$here$'\n'$donor

donor_is_up() {
	[[ $(ocmctl nodes -nbo state | tail -n 1) =~ up|idle ]]
}

# up_advises REGEX. "ocmctl up" waits only briefly for a handshake, which goes on without it.
up_advises() {
	[[ $(ocmctl up "$POOL_NODEFILE" 2>&1) =~ $1 ]]
}

test_missing_module() {
	node_unload "$here"
	expect_failure "module is not loaded: run 'ocmctl up'" ocmctl nodes
	make_key
	ocmctl up - --key "$POOL_KEY" <<<"$here" >/dev/null
	expect_eq "$(counter "$here" rank)" 0
}

test_nobody_listening() {
	node_unload "$donor"
	node_up "$here" --no-probe --suspicion "$PATIENCE"
	eventually up_advises "$donor.* is not listening: run 'ocmctl up' there"
	node_up "$donor" --no-probe --suspicion "$PATIENCE"
	eventually donor_is_up
}

test_wrong_key() {
	node_up "$donor" --no-probe --suspicion "$PATIENCE"
	ocmctl keygen "$tmp/key" >/dev/null
	node_up "$here" --no-probe --suspicion "$PATIENCE" --key "$tmp/key"
	eventually up_advises "$donor.* has a different cluster key: copy one key file"
	ocmctl up --key "$POOL_KEY" --no-probe >/dev/null
	eventually donor_is_up
}

test_no_rdma_device() {
	rdma link delete "${provider}0"
	defer rdma link add "${provider}0" type "$provider" netdev "$OCM_TEST_IFACE"
	expect_failure "no RDMA device has the address.*--soft-roce" node_up "$here"
}

run_tests test_missing_module test_nobody_listening test_wrong_key test_no_rdma_device
