#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What doctor, launch and the commands that borrow say of a whole pool, and that their fixes help.
# shellcheck disable=SC2317
# shellcheck source=selftests/lib/sh/lib_ocmctl.sh
. "$(dirname "$0")/lib_ocmctl.sh"

# launch OPTION...: reads the nodes from standard input
launch() {
	ocmctl launch - --ssh "${OCM_TEST_RSH:-ssh}" "$@" 2>&1
}

is_degraded() {
	[[ $(ocmctl regions -no health) == degraded ]]
}

test_too_few_donors() {
	local why="2 copies need 2 donors, but there is 1 \($third lends nothing\)"
	local columns=name,lending,offered,used,used_by_us,lent

	pool_up --copies 2 --lend 32M
	hold 4 2 -1
	expect_eq "$(on "$second" ocmctl nodes --timeout "$PATIENCE" -no $columns | xargs)" \
		"$here yes 32M 0B 0B 4M $second yes 32M 4M 0B 0B $third yes 32M 4M 0B 0B"
	on "$third" ocmctl lend 0
	expect_eq "$(on "$second" ocmctl nodes -no lending | xargs)" "yes yes draining"
	release
	eventually counter_is "$third" lent 0
	expect_match "$(ocmctl nodes)" "OFFERED +USED +FREE +USED_BY_US.*$third .* up +drained +0B"

	expect_match "$(! ocmctl doctor --pool)" \
		"fail +pool +on $here and $second, $why.*ocmctl lend SIZE.*--copies 1.*fail +borrow "
	expect_match "$(! on "$third" ocmctl doctor --pool)" "fail +pool .*$why.*ok +borrow +$third"
	expect_failure "too few donors: $why" ocmctl put /etc/passwd name
	expect_failure "too few donors: $why" ocmctl swapon 8M --reserve
	expect_match "$(ocmctl up 2>&1)" "cannot borrow with the defaults: $why"

	on "$third" ocmctl lend 32M
	expect_match "$(ocmctl doctor --pool)" \
		"ok +settings +the 3 nodes.*ok +pool .* region of 32M.*warn +repair .*ok +borrow .*2 copies"
	eventually counter_is "$second" lent 0

	hold 1 2 -1
	on "$third" ocmctl down --force
	eventually is_degraded
	expect_match "$(! on "$second" ocmctl doctor --pool)" \
		"fail +peer +$third .*$third does not answer.*warn +health +on $here, .* short of a copy"
	release
}

test_nodes_that_disagree() {
	local said

	pool_up
	on "$second" ocmctl up --no-probe --lease 77 --copies 3 --encrypt 1
	on "$third" ocmctl up - --no-probe <<<"$here,$second,$third domain=rack"
	said=$(! ocmctl doctor --pool)
	expect_match "$said" "warn +lists .*3 nodes with hash [0-9a-f]+ on $here and $second; .* on $third"
	expect_match "$said" "--copies differs: 1 on $here and $third; 3 on $second"
	expect_match "$said" "--encrypt differs: 0 on $here and $third; 1 on $second"
	expect_match "$said" "--lease differs: 120s on $here and $third; 77s on $second"
	expect_match "$said" "fail +pool +on $second, 3 copies need 3 donors, but there are 2.*ok +borrow"

	expect_match "$(launch --copies 1 --lease 120 --encrypt 1 <"$POOL_NODEFILE")" \
		"ok +settings .*release $(modinfo -F version oncilla).*warn +redundancy .*one copy.*Every node has borrowed"
}

test_launch_from_outside_the_pool() {
	node_unload "$here"
	make_key
	expect_match "$(! launch --send-key --key "$POOL_KEY" --copies 2 <<<"$second,$third")" \
		"fail +pool +on $second and $third, 2 copies need 2 donors.*--copies 1.*fails its check"
	expect_failure "too few donors: 2 copies need" on "$second" ocmctl run true

	# Only the node itself can find this out.
	defer node_unload "$third"
	on "$third" ocmctl cap --runtime --user root 0
	expect_match "$(! launch --copies 1 <<<"$second,$third")" "ok +borrow +$second.*fail +borrow +$third .*a cap"
	[[ ! -d /sys/module/oncilla ]]
}

run_tests test_too_few_donors test_nodes_that_disagree test_launch_from_outside_the_pool
