#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The Python package. Python starts slowly in an emulated guest, so one interpreter on
# each of two nodes runs all the cases of python_cases.py.
# shellcheck source=selftests/lib/sh/lib.sh disable=SC2317,SC2119
. "$(dirname "$0")/lib.sh"

require_nodes 2

test_arrays_regions_atomics_and_the_mutex() {
	# The one that has the distribution's NumPy, whatever comes first in PATH.
	local cases=(/usr/bin/python3 -B -W error "$TEST_DIR/python/python_cases.py")

	# shellcheck disable=SC2086 # it may have arguments
	"${cases[@]}" ${OCM_TEST_RSH:-ssh} "${NODES[1]}" "${cases[@]}"
}

pool_up || exit 1
run_tests test_arrays_regions_atomics_and_the_mutex
