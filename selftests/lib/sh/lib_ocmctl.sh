# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154
#
# What the tests of ocmctl share.
# shellcheck source=selftests/lib/sh/lib.sh
. "$(dirname "$0")/lib.sh"

require_disturb
require_nodes 3
NODES=("${NODES[@]::3}")
here=${NODES[0]} second=${NODES[1]} third=${NODES[2]}
MiB=$((1 << 20))

# hold MIB COPIES RANK: start a local program that keeps such a region until release()
hold() {
	: >"$tmp/held"
	"$TEST_DIR/hold" "$@" >"$tmp/held" &
	holder=$!
	defer end_job "$holder"
	eventually grep -q ready "$tmp/held"
}

# Fails unless the data was intact.
release() {
	kill "$holder"
	wait "$holder"
}

# end_job PID: kill it, unless it has been waited for
end_job() {
	if [[ " $(jobs -pr | xargs) " == *" $1 "* ]]; then
		kill -KILL "$1"
		wait "$1" 2>/dev/null
	fi
}

# json FILTER ARGUMENT...: ocmctl's JSON through jq
json() {
	ocmctl "${@:2}" --json | jq -cr "$1"
}

as_nobody() {
	setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}
