#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Random calls on memory and descriptors must come out under ocmctl run as they do without
# it. OCM_TEST_SEED picks the first sequence, and OCM_TEST_STEPS the length of each.
# shellcheck source=selftests/lib/sh/lib.sh disable=SC2317,SC2119,SC2016
. "$(dirname "$0")/lib.sh"

require_disturb
require_nodes 2
NODES=("${NODES[@]::2}")
first_seed=${OCM_TEST_SEED:-1}
steps=${OCM_TEST_STEPS:-400}
seeds=$(scaled 2 1)
[[ ! ${OCM_TEST_SOAK-} ]] || seeds=$(scaled 12 3)

# Both runs start under $site and end with $extra.
setup_case() {
	site=() extra=()
	cp "$TEST_DIR/memory_calls" "$tmp"
	chmod 755 "$tmp"
}

# compare OFFSET OPTION...: OFFSET gives each case seeds of its own, to cover more
compare() {
	local start=$((first_seed + $1)) seed calls status

	shift
	for ((seed = start; seed < start + seeds; seed++)); do
		calls=("$tmp/memory_calls" "$seed" "$steps" "${extra[@]}") status=0
		"${site[@]}" "${calls[@]}" >"$tmp/plain"
		"${site[@]}" ocmctl run "$@" -- "${calls[@]}" >"$tmp/run" 2>"$tmp/said" ||
			status=$?
		if ! diff "$tmp/plain" "$tmp/run" >"$tmp/diff" || ((status)); then
			head -n 20 "$tmp/diff" "$tmp/said"
			fail "OCM_TEST_SEED=$first_seed: status $status from ocmctl run $* -- ${calls[*]}"
		fi
		if [[ ${1-} == --quiet ]]; then
			expect_eq "$(<"$tmp/said")" ""
		else
			expect_match "$(<"$tmp/said")" "peak remote [0-9.]+M, written [0-9.]+M"
		fi
	done
	eventually counter_is "${NODES[1]}" lent 0
}

# With no limit little is written. So the same calls run again, to show that they can go remote.
test_the_defaults() {
	compare 0 --quiet
	seeds=1 compare 0 --local 20M
}

# A plain user cannot make a cgroup, so the module applies the limit.
test_a_plain_user_with_little_local_memory() {
	site=(setpriv --reuid 65534 --regid "$(stat -c %g /dev/oncilla)" --clear-groups)
	compare 100 --local 16M
}

test_thin() {
	compare 200 --thin --local 20M
}

test_a_threshold() {
	compare 300 --threshold 128K --local 20M
}

# The terabyte that the helper reserves is over the limit in both runs.
test_a_strict_site() {
	site=(unshare -m bash -ec 'mount -o remount,bind,noexec /dev
		ulimit -n 16 -v $((16 << 20)); exec "$@"' -)
	extra=(drop)
	compare 400 --local 20M
}

pool_up --lend 320M || exit 1
echo "# OCM_TEST_SEED=$first_seed"
run_tests test_the_defaults test_a_plain_user_with_little_local_memory test_thin \
	test_a_threshold test_a_strict_site
