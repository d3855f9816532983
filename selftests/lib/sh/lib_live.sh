# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154
#
# What the tests of ps, jobs, release, queues, top and metrics share.
# shellcheck source=selftests/lib/sh/lib_ocmctl.sh
. "$(dirname "$0")/lib_ocmctl.sh"

# live FILTER COMMAND [ARGUMENT...]: as json(), with a timeout long enough for slow nodes
live() {
	json "$1" "$2" --timeout 30 "${@:3}"
}

# tenant HOST JOB OPTION... KIB: starts helpers/tenant, and prints its pid
tenant() {
	on "$1" "JOB_ID=$2 $TEST_DIR/tenant -d ${*:3}"
}

# end_with JOB: releases it when the test case ends
end_with() {
	defer end_now "$1"
}

end_now() {
	ocmctl release --timeout 30 --persistent -- "$1" >/dev/null
}

# processes_are COUNT
processes_are() {
	[[ $(ocmctl ps --timeout 30 -no pid | wc -l) -eq $1 ]]
}
