#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The Jacobi example under Open MPI, with a rank on each of three nodes.
# shellcheck source=selftests/lib.sh disable=SC2317,SC2119
. "$(dirname "$0")/lib.sh"

require_nodes 3

# Rows of 808 bytes, so that neighbours store to the same pages.
test_result_equals_the_serial_one() {
	local hosts

	printf -v hosts '%s,' "${NODES[@]::3}"
	expect_match "$(mpirun.openmpi --allow-run-as-root --host "${hosts%,}" -n 3 --bind-to none \
		--mca plm rsh --mca plm_rsh_agent "${OCM_TEST_RSH:-ssh}" --mca plm_rsh_no_tree_spawn 1 \
		--mca pml ob1 --mca btl self,tcp --mca osc pt2pt --mca coll basic,libnbc \
		${OCM_TEST_IFACE:+--mca btl_tcp_if_include $OCM_TEST_IFACE} \
		${OCM_TEST_IFACE:+--mca oob_tcp_if_include $OCM_TEST_IFACE} \
		-x OCM_VERBOSE=1 ${LD_LIBRARY_PATH:+-x LD_LIBRARY_PATH} \
		"$TEST_DIR/example_jacobi" 101 40)" \
		"^3 ranks, 40 steps: mean [0-9.]+, and 0 of 10201 cells differ"
}

pool_up || exit 1
run_tests test_result_equals_the_serial_one
