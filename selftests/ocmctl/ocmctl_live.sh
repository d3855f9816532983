#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Watching a cluster: ps, jobs, release, queues, top and metrics.
# shellcheck disable=SC2317,SC2016 # the tests are called by name; jq has variables too
# shellcheck source=selftests/lib/sh/lib_live.sh
. "$(dirname "$0")/lib_live.sh"

require_power

test_ps_jobs_and_release() {
	local a b

	end_with 7
	end_with 8
	a=$(PMI_RANK=3 tenant "$here" 7 -c 1024)
	tenant "$second" 7 -r 2 512 >/dev/null
	b=$(tenant "$second" 8 -u 65534 256)
	eventually processes_are 4
	expect_eq "$(live ".processes | map(select(.pid == $a and .node == \"$here\") |
		[.user, .job, .mpi_rank, .executable, .remote, .resident, .written])" ps)" \
		"[[\"root\",\"7\",3,\"tenant\",$MiB,0,$MiB]]"
	# The child's mapping is its parent's region.
	expect_eq "$(on "$third" ocmctl jobs --timeout 30 -no job,user,nodes,processes,regions,remote |
		xargs)" "7 root 2 3 3 2M 8 nobody 1 1 1 256K"
	expect_eq "$(as_nobody ocmctl ps --timeout 30 -no node,pid | xargs)" "$second $b"
	expect_eq "$(ocmctl ps --local -no node | xargs)" "$here $here"
	expect_eq "$(ocmctl ps --node "${second^^},2" --job 8 --timeout 30 -no pid | xargs)" "$b"
	expect_failure "no node is called 'nowhere'" ocmctl ps --node nowhere

	expect_failure "as root" as_nobody ocmctl release 8
	expect_eq "$(ocmctl release 7 --timeout 30 --dry-run -no result | grep -c 'would kill')" 3
	expect_eq "$(live '.released | map([.node, .result])' release 7)" \
		"[[\"$here\",\"killed\"],[\"$here\",\"killed\"],[\"$second\",\"killed\"]]"
	expect_eq "$(ocmctl ps --timeout 30 -no pid | xargs)" "$b"
	eventually counter_is "$here" borrowed 0
}

test_named_regions() {
	local other

	end_with 7
	end_with 8
	tenant "$here" 7 -p -n table 1024 >/dev/null
	tenant "$second" 7 -n table 1024 >/dev/null
	other=$(tenant "$third" 8 -n table 1024)
	expect_eq "$(ocmctl jobs --timeout 30 -no job,processes,regions,remote | xargs)" \
		"7 2 1 1M 8 1 1 1M"
	expect_eq "$(ocmctl release 7 --timeout 30 -no kind,name,result | xargs)" \
		"process tenant killed process tenant killed region table kept"
	expect_eq "$(ocmctl release 7 --timeout 30 --persistent -no name,result | xargs)" "table removed"
	expect_eq "$(ocmctl ls -no name)" ""
	expect_eq "$(ocmctl ps --timeout 30 -no pid | xargs)" "$other"
}

test_text_stays_text() {
	local job=$'a"b\\c\nd\e[2J%s\xff\xc6\x92' program=$'long name of a\nprogram'

	end_with "$job"
	cp "$TEST_DIR/tenant" "$tmp/$program"
	FLUX_JOB_ID=$job "$tmp/$program" -d 64 >/dev/null
	expect_eq "$(live '.processes | map([.job, .executable])' ps --local)" \
		'[["a\"b\\c\nd\u001b[2J%s�ƒ","long name of a\nprogram"]]'
	expect_eq "$(ocmctl ps --local | tr -d '[:print:]' | tr -d '\200-\377' | wc -c)" 2

	ocmctl metrics --processes --timeout 30 >"$tmp/metrics"
	promtool check metrics <"$tmp/metrics"
	grep -Fx 'oncilla_job_remote_bytes{job_id="a\"b\\c?d?[2J%s?ƒ",uid="0",user="root"} 65536' \
		"$tmp/metrics" >/dev/null
	# Links come and go.
	expect_eq "$(live '.metrics[].name' metrics --processes | grep -v _link_)" \
		"$(grep -o '^[a-z_]\+' "$tmp/metrics" | grep -v _link_)"
}

test_top_measures_a_busy_program() {
	end_with 7
	tenant "$second" 7 -b 512 >/dev/null
	expect_eq "$(live ". as \$top | INDEX(.nodes[]; .node) |
		[(.[\"$second\"] | .read_rate > 0, .hit_pct > 0,
		.prefetch_pct > 0, .median_ns > 0, .p99_ns >= .median_ns,
		.read_rate == \$top.cluster.read_rate), (.[\"$here\"] | .read_rate, .median_ns),
		(\$top.processes[0], \$top.jobs[0] | .job, .read_rate > 0)]" top --delay 3)" \
		"[true,true,true,true,true,true,0,null,\"7\",true,\"7\",true]"
}

is_waited_for() {
	ocmctl queues --node "$here" -no node,donor,pid,wait | xargs | grep -q "$here $third $1 fault"
}

# While a failed link is being drained, its operations are in no queue.
queues_show() {
	[[ $(ocmctl queues) =~ $1 ]]
}

test_a_hung_cluster() {
	local pid

	end_with 7
	pid=$(tenant "$here" 7 -b -k 2 64)
	power freeze "$third"
	defer ocmctl wait --timeout "$PATIENCE"
	defer power thaw "$third"
	eventually is_waited_for "$pid"

	eventually queues_show \
		"$here +$third +(up|down) +(demand|read) .*$here +$third +$pid +root +fault .*silent: .*$third"
	expect_match "$(on "$second" ocmctl queues --node "$here" --timeout 30 -no pid,wait)" "$pid +fault"
	for command in ps jobs "top --delay 0.1" "release 9"; do
		# shellcheck disable=SC2086 # it has arguments
		expect_match "$(ocmctl $command --node "$third" --timeout 0.1)" "silent: $third \("
	done
	expect_eq "$(json '[.processes[].pid, .silent[].node]' ps --local --node "$third" --timeout 0.1)" \
		"[$pid,\"$third\"]"
	expect_failure "silent: $third" ocmctl release 9 --node "$third" --timeout 0.1 -no pid
	expect_match "$(ocmctl metrics --timeout 0.1)" "oncilla_node_up\{node=\"$third\"\} 0"
	expect_eq "$(ocmctl release 7 --local -no pid,result | xargs)" "$pid killed"
}

pool_up --lend 64M || fail "the pool does not come up"
run_tests test_ps_jobs_and_release test_named_regions test_text_stays_text \
	test_top_measures_a_busy_program test_a_hung_cluster
