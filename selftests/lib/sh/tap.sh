# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# TAP output for shell tests. A test either defines a function for each case and
# ends with run_tests, or calls expect for each case and ends with finish.
tap_count=0 tap_failed=0

# tap_result STATUS NAME
tap_result() {
	tap_count=$((tap_count + 1))
	if (($1)); then
		echo "not ok $tap_count $2"
		tap_failed=1
	else
		echo "ok $tap_count $2"
	fi
}

# expect NAME WANTED GOT
expect() {
	((tap_count)) || echo "TAP version 13"
	if [[ $2 == "$3" ]]; then
		tap_result 0 "$1"
	else
		tap_result 1 "$1: wanted \"$2\", got \"$3\""
	fi
}

finish() {
	echo "1..$tap_count"
	exit "$tap_failed"
}

# Runs before each case of run_tests. A test may define its own.
setup_case() {
	:
}

# run_tests [FUNCTION...]: run these, or every function test_*. Call it last. Each
# runs in a subshell under "set -e", with an empty directory in $tmp.
# OCM_TEST_ONLY, a regular expression, selects among them.
run_tests() {
	local name names=() tmp status start

	# shellcheck disable=SC2046 # names of functions
	(($#)) || set -- $(compgen -A function test_)
	for name; do
		[[ ! $name =~ ${OCM_TEST_ONLY:-.} ]] || names+=("$name")
	done
	set +eu
	echo "TAP version 13"
	echo "1..${#names[@]}"
	for name in "${names[@]}"; do
		tmp=$(mktemp -d) start=$SECONDS
		(
			set -eEu -o pipefail
			trap '((BASH_SUBSHELL > 1)) || echo "line $LINENO failed: $BASH_COMMAND"' ERR
			setup_case
			"$name"
		) </dev/null &>"$tmp.log"
		status=$?
		# shellcheck disable=SC1003 # "$a\" ends an unfinished last line
		[[ ! -s $tmp.log ]] || sed -e 's/^/# /' -e '$a\' "$tmp.log"
		((SECONDS - start < 3)) || echo "# $((SECONDS - start)) s"
		rm -rf "$tmp" "$tmp.log"
		tap_result "$status" "${name#test_}"
	done
	return "$tap_failed"
}
