#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A job that swaps to the pool shows in reports, and is held to its cgroup's cap.
# shellcheck disable=SC2317,SC2154
# shellcheck source=selftests/lib/sh/lib.sh
. "$(dirname "$0")/lib.sh"

require_disturb
require_nodes 2
NODES=("${NODES[@]::2}")
here=${NODES[0]} donor=${NODES[1]} MiB=$((1 << 20)) group=/sys/fs/cgroup/oncilla-swap

setup_case() {
	defer ocmctl swapoff --force
	mkdir "$group"
	defer remove_group
}

remove_group() {
	echo 1 >"$group/cgroup.kill"
	ocmctl cap --cgroup "$group" none
	eventually rmdir "$group" 2>/dev/null
}

# start COMMAND...: in the group, until it prints its pid
start() {
	(echo 0 >"$group/cgroup.procs" && exec "$@") >"$tmp/out" &
	disown
	eventually test -s "$tmp/out"
	pid=$(<"$tmp/out")
}

has_swapped() {
	echo 32M >"$group/memory.reclaim" 2>/dev/null || :
	(($(<"$group/memory.swap.current") >= $1 * MiB))
}

# swap_out MIB. A small memory.max would kill the job whenever all its pages are being written.
swap_out() {
	eventually has_swapped "$1"
}

# from_donor FILTER COMMAND...: the other node's report on this one
from_donor() {
	on "$donor" ocmctl "${@:2}" --node "$here" --timeout 30 --json | jq -cr "$1"
}

writes_have_ended() {
	[[ $(xargs </sys/block/ocmswap0/inflight) == "0 0" ]]
}

job_is_known() {
	[[ $(ocmctl ps --local --job 41 -no pid) ]]
}

test_a_swapping_job_is_in_every_report() {
	local pid kib swapped used before

	before=$(from_donor '.metrics | INDEX(.name).oncilla_swap_written_bytes_total.value' metrics)
	ocmctl swapon 32M --priority 32767 >/dev/null
	start env JOB_ID=41 PMI_RANK=2 setpriv --reuid 65534 "$TEST_DIR/allocate_static" \
		4 fill wait check fill wait
	# Its environment goes to swap as well.
	swap_out 4
	eventually writes_have_ended
	eventually job_is_known
	kib=$(awk '$1 == "VmSwap:" { print $2 }' "/proc/$pid/status")

	expect_eq "$(from_donor '.processes | map([.pid, .user, .job, .mpi_rank, .executable, .remote])' ps)" \
		"[[$pid,\"nobody\",\"41\",2,\"allocate_static\",null]]"
	swapped=$(from_donor '.jobs[].swapped' jobs)
	# The kernel's counter lags by a few pages for each CPU.
	((swapped > (kib << 10) - MiB && swapped < (kib << 10) + MiB)) || fail "$swapped bytes, for $kib KiB"
	expect_match "$(ocmctl jobs --local)" "REMOTE SWAPPED .*41 +nobody +1 +1 +- +- +[0-9.]+M "
	expect_eq "$(setpriv --reuid 1 ocmctl ps --local -no pid)" ""

	used=$(ocmctl swapon -nbo used)
	expect_eq "$(from_donor '.metrics | INDEX(.name) | [.oncilla_job_swapped_bytes.value,
		.oncilla_swap_size_bytes.value, .oncilla_swap_used_bytes.value,
		.oncilla_swap_written_bytes_total.value]' metrics)" \
		"[$swapped,$((32 * MiB)),$used,$((before + $(ocmctl swapon -nbo written)))]"

	# It reads all back and writes it anew, while top watches.
	ocmctl top --local --json --delay 0.5 --count 0 >"$tmp/top" &
	defer kill $!
	eventually test -s "$tmp/top"
	kill -USR1 "$pid"
	eventually has_lines 2
	swap_out 4
	eventually top_saw '.nodes[0] | .swap_used > 0 and .write_rate > 0'
	eventually top_saw '.nodes[0].read_rate > 0'
	eventually top_saw '.nodes[0].fault_rate > 0 and any(.jobs[]; .job == "41" and .fault_rate > 0)'

	ocmctl swapoff
	expect_eq "$(ocmctl ps --local -no pid)" ""
}

has_lines() {
	(($(wc -l <"$tmp/out") == $1))
}

# top_saw CONDITION: in any interval
top_saw() {
	jq -se "any($1)" "$tmp/top" &>/dev/null
}

# With a threshold above its allocation, only swap takes its memory.
test_run_tells_of_swap() {
	local pid

	ocmctl swapon 32M --priority 32767 >/dev/null
	expect_match "$(ocmctl run true 2>&1)" "nothing went remote"
	start ocmctl run --threshold 1G "$TEST_DIR/allocate" 4 fill wait check 2>"$tmp/said"
	swap_out 4
	eventually writes_have_ended
	kill -USR1 "$pid"
	eventually test -s "$tmp/said"
	eventually grep -q "populated 0" "$group/cgroup.events"
	expect_match "$(<"$tmp/said")" "^ocmctl: swapped to the pool: written [45](\.[0-9])?M, read [^:]*$"
}

swap_max() {
	cat "$group/memory.swap.max"
}

test_a_cgroups_cap_holds_its_swap() {
	local pid

	ocmctl cap --cgroup "$group" 8M
	expect_eq "$(swap_max)" max
	ocmctl swapon 64M --priority 32767 >/dev/null
	start "$TEST_DIR/allocate_static" 16 fill wait
	swap_out 7
	! has_swapped 9 || fail "it has $(<"$group/memory.swap.current") bytes in swap"
	expect_eq "$(ocmctl cap --json | jq -c ".cap | map([.used, .swapped >= 7 * $MiB, .swap_limit])")" \
		"[[0,true,$((8 * MiB))]]"
}

test_a_cgroup_gets_its_own_swap_limit_back() {
	ocmctl swapon 16M >/dev/null
	echo 12M >"$group/memory.swap.max"
	ocmctl cap --cgroup "$group" 4M
	expect_eq "$(swap_max)" $((4 * MiB))
	ocmctl cap --cgroup "$group" 1G
	expect_eq "$(swap_max)" $((12 * MiB))
	ocmctl cap --cgroup "$group" 8M
	ocmctl cap --cgroup "$group" none
	expect_eq "$(swap_max)" $((12 * MiB))

	ocmctl cap --cgroup "$group" 8M
	echo max >"$group/memory.swap.max"
	expect_match "$(ocmctl cap 2>&1 >/dev/null)" "$group may swap past its cap"
	ocmctl cap --cgroup "$group" 8M
	expect_eq "$(ocmctl cap 2>&1 -nbo swap_limit)" $((8 * MiB))
	ocmctl swapoff
	expect_eq "$(swap_max)" max
}

test_what_a_cap_cannot_cover_is_said() {
	defer ocmctl cap --runtime --user nobody none
	expect_eq "$(ocmctl cap --runtime --user nobody 1M 2>&1)" ""
	expect_match "$(ocmctl swapon 16M 2>&1)" "only a cap on a cgroup covers swap"
	expect_match "$(ocmctl cap 2>&1)" "only a cap on a cgroup covers swap"

	mkdir "$group/bare"
	defer rmdir "$group/bare"
	defer ocmctl cap --cgroup "$group/bare" none
	expect_match "$(ocmctl cap --cgroup "$group/bare" 1M 2>&1)" "bare may swap .* no memory controller"

	modprobe brd rd_nr=1 rd_size=1024
	defer rmmod brd
	mkswap -q /dev/ram0
	swapon /dev/ram0
	defer swapoff /dev/ram0
	expect_match "$(ocmctl cap --cgroup "$group" 1M 2>&1)" "include this node's other swap areas"
	expect_match "$(ocmctl swapon 8M 2>&1)" "'ocmctl ps' and the like count those too"
}

pool_up --lend 128M || exit 1
run_tests
