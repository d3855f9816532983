#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# memlog with real regions. The rest of it is tested on the host.
# shellcheck source=selftests/lib/sh/lib.sh disable=SC2317,SC2119
. "$(dirname "$0")/lib.sh"

# samples_are FILE REMOTE RESIDENT: in the last three samples, in KiB. Pss follows them.
samples_are() {
	[[ $(grep -s '^[0-9]' "$1" | tail -n 3 | grep -c " $2 $3 [0-9]*$") == 3 ]]
}

# Two loggers: each must count its own regions once, and not the other's.
test_each_region_counts_once() {
	local here apart

	mkfifo "$tmp/input"
	ocmctl memlog -d 0.3 -w "$tmp/here" -- "$TEST_DIR/three_regions" <"$tmp/input" >/dev/null &
	here=$!
	unshare -n ocmctl memlog -d 0.3 -w "$tmp/apart" -- "$TEST_DIR/three_regions" \
		<"$tmp/input" >/dev/null 2>"$tmp/said" &
	apart=$!
	exec 3>"$tmp/input"

	eventually samples_are "$tmp/here/task0.log" $((14 << 10)) $((6 << 10))
	# Netlink does not reach the module from there, but fdinfo does.
	eventually samples_are "$tmp/apart/task0.log" $((10 << 10)) $((2 << 10))
	exec 3>&-
	wait $here
	wait $apart
	expect_match "$(<"$tmp/said")" "^[^:]*: memlog: regions that are mapped but not open are left out"
	expect_match "$(ocmctl memplot -w "$tmp/here" -k OcmRemote -o "$tmp/plot.csv")" "Highest peak: +14M "
}

pool_up || exit
run_tests test_each_region_counts_once
