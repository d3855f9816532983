# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# TAP for the tests of the tools themselves.
count=0 failed=0
echo "TAP version 13"

# expect NAME WANTED GOT
expect() {
	count=$((count + 1))
	if [[ $2 == "$3" ]]; then
		echo "ok $count $1"
	else
		echo "not ok $count $1: wanted \"$2\", got \"$3\""
		failed=1
	fi
}

finish() {
	echo "1..$count"
	exit "$failed"
}
