#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The README's quick start works as it is printed, on two nodes and on three. A command runs on the
# first node, unless its comment says where. One that is marked for three nodes must fail on two.
# shellcheck source=selftests/lib/sh/lib.sh disable=SC2317
. "$(dirname "$0")/lib.sh"

require_disturb
require_nodes 3
[[ ! -e /etc/oncilla/key && ! -e /mnt/pool ]] || skip_all "this would replace /etc/oncilla/key or /mnt/pool"

commands() {
	# shellcheck disable=SC2016 # those are Markdown's fences
	sed -n '/^## Quick start/,/^## /p' "$TEST_DIR/README.md" | sed -n '/^```sh/,/^```$/{/^```/!p}'
}

unmount() {
	on "$1" '[ ! -d /mnt/pool ] || { umount /mnt/pool; rmdir /mnt/pool; }'
}

# follow COUNT
follow() {
	local line said for_three=() all=

	NODES=("${NODES[@]::$1}")
	pool_unload
	defer rm -f /etc/oncilla/key
	defer pool_unload
	defer ocmctl swapoff
	defer each_node unmount
	cd "$tmp"
	provide_ssh
	printf '%s\n' "${NODES[@]}" >hosts.txt

	while IFS= read -ru 3 line; do
		if [[ $line == *"# on each node"* ]]; then
			said=$(each_node on "$line")
		elif [[ $line == *"# on any other"* ]]; then
			said=$(on "${NODES[-1]}" "$line")
		elif [[ $line == *"# three nodes or more"* && $1 == 2 ]]; then
			for_three+=("$line")
			continue
		else
			said=$(sh -c "$line" 2>&1)
		fi || fail "failed: $line"$'\n'"$said"
		all+=$said$'\n'
	done 3< <(commands)

	expect_match "$all" "0 problems.*written [1-9][0-9.]*[KM].*ocmswap0.*"$'\n200000\n$'
	expect_eq "$(counter "${NODES[-1]}" copies)" $(($1 - 1))
	expect_eq ${#for_three[@]} $((3 - $1))
	for line in "${for_three[@]}"; do
		expect_match "$(! sh -c "$line" 2>&1)" "fail +pool .*2 copies need 2 donors.*--copies 1"
	done
}

test_two_nodes() {
	follow 2
}

test_three_nodes() {
	follow 3
}

run_tests test_two_nodes test_three_nodes
