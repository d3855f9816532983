#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The Jacobi example under Open MPI, with a rank on each of three nodes.
# shellcheck source=selftests/lib/sh/lib.sh disable=SC2317,SC2119
. "$(dirname "$0")/lib.sh"

require_nodes 3

# Each plugin that is left out saves an emulated guest the time to load it.
export HWLOC_PLUGINS_PATH=/nonexistent
options=(--allow-run-as-root --bind-to none --stdin none --leave-session-attached
	--mca plm rsh --mca plm_rsh_agent "${OCM_TEST_RSH:-ssh}" --mca plm_rsh_no_tree_spawn 1
	--launch-agent "env HWLOC_PLUGINS_PATH=$HWLOC_PLUGINS_PATH orted"
	--mca pml ob1 --mca btl 'self,tcp' --mca osc sm --mca coll 'basic,libnbc' --mca op ^avx
	--mca mtl '^ofi,psm,psm2' -x OCM_VERBOSE=1)
[[ ! ${OCM_TEST_IFACE-} ]] ||
	options+=(--mca btl_tcp_if_include "$OCM_TEST_IFACE" --mca oob_tcp_if_include "$OCM_TEST_IFACE")

# Rows of 808 bytes, so that neighbours store to the same pages.
test_result_equals_the_serial_one() {
	expect_match "$(IFS=, && mpirun.openmpi "${options[@]}" --host "${NODES[*]::3}" -n 3 \
		"$TEST_DIR/example_jacobi" 101 40)" \
		"^3 ranks, 40 steps: mean [0-9.]+, and 0 of 10201 cells differ"
}

pool_up || exit 1
run_tests test_result_equals_the_serial_one
