#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The examples that ship with libocm give the right answers.
# shellcheck source=selftests/lib/sh/lib.sh disable=SC2317,SC2119
. "$(dirname "$0")/lib.sh"

size=$(scaled 16 3)
count=$((size << 17))
sum="$count numbers sum to $((count * (count - 1) / 2))"

test_array() {
	expect_eq "$("$TEST_DIR/example_array" "$size")" "$sum"
}

test_stream() {
	expect_eq "$("$TEST_DIR/example_stream" "$size")" "$sum"
}

test_original_as_c_cxx_and_static() {
	local build

	for build in original cxx static; do
		expect_eq "$("$TEST_DIR/example_$build")" "there and back again"
	done
}

test_original_on_a_cluster_of_one() {
	POOL_LINES=${NODES[0]} node_up "${NODES[0]}"
	expect_eq "$("$TEST_DIR/example_original")" "there and back again"
}

tests=(test_array test_stream test_original_as_c_cxx_and_static)
[[ ! ${OCM_TEST_DISTURB-} ]] || tests+=(test_original_on_a_cluster_of_one)
pool_up || exit 1
run_tests "${tests[@]}"
