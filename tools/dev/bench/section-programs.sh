# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2317,SC2154
#
# Real programs with a part of their memory local: under "ocmctl run", on swap over
# NVMe-oF/RDMA, and on our swap device. Sourced by "sections".

read -ra REAL_PROGRAMS <<<"${OCM_BENCH_PROGRAMS:-sort xz numpy memcached}"
SHARES=(100 50 25)
RUN_LIMIT=${OCM_BENCH_LIMIT:-20}
INPUTS=$WORK/inputs
RUNS=$WORK/runs
JOB=$GROUP-program

# Each program_* takes the words to put before its command, and prints the output.

program_sort() {
	LC_ALL=C "$@" sort -S 32M "$INPUTS/records"
}

program_xz() {
	"$@" xz -dc "$INPUTS/text.xz"
}

program_numpy() {
	OPENBLAS_NUM_THREADS=1 "$@" /usr/bin/python3 "$INPUTS/arrays.py"
}

# Not over TCP, which the kernel throttles in a cgroup that is short of memory.
program_memcached() {
	local socket=$INPUTS/sockets/memcached server

	rm -f "$socket"
	"$@" memcached -u nobody -s "$socket" -t 1 -m 128 >/dev/null &
	server=$!
	timeout "$RUN_LIMIT" "$top/selftests/helpers/converse" "$socket" <"$INPUTS/requests" || true
	# memcached takes up to a second to exit, so do not wait for it.
	kill "$server" 2>/dev/null || true
}

# timed PROGRAM BYTES [WORD...]: in a new cgroup of that size. Sets $seconds, $peak
# and $outcome, and leaves the output in $WORK/output.
timed() {
	local start status=0

	mkdir "$JOB"
	echo "$2" >"$JOB/memory.max"
	start=${EPOCHREALTIME/./}
	# The reader stays outside, so that the output is not charged to the program.
	# shellcheck disable=SC2016 # the inner shell expands it
	"program_$1" timeout -k 1 "$RUN_LIMIT" sh -c 'echo 0 >"$0" && exec "$@"' \
		"$JOB/cgroup.procs" "${@:3}" 2>"$WORK/errors" | cat >"$WORK/output" || status=$?
	seconds=$(((${EPOCHREALTIME/./} - start) / 1000))e-3
	peak=$(<"$JOB/memory.peak")
	if ! grep -qx 'oom_kill 0' "$JOB/memory.events"; then
		outcome=killed
	elif ((${seconds%e*} >= RUN_LIMIT * 1000)); then
		outcome=stopped
	elif ((status)); then
		die "$1 failed with status $status: $(<"$WORK/errors")"
	else
		outcome=finished
	fi
	echo 1 >"$JOB/cgroup.kill"
	until rmdir "$JOB" 2>/dev/null; do
		sleep 0.1
	done
}

# contend PROGRAM SHARE CONTENDER [WORD...]: adds a line to $RUNS
contend() {
	local bytes=max

	[[ $2 == all ]] || bytes=$((${peaks[$1]} * $2 / 100))
	timed "$1" "$bytes" "${@:4}"
	[[ $outcome != finished ]] || cmp -s "$WORK/output" "$INPUTS/$1.out" ||
		die "$1 gave wrong output ($3, $2% local)"
	echo "$round|$1|$2|$3|$seconds|$outcome" >>"$RUNS"
	printf '  %s, %s, %s local: %.2f s, %s\n' "$1" "$3" "$2" "$seconds" "$outcome" >&2
}

# on_swap PROGRAM CONTENDER: without huge pages, since swap does best so
on_swap() {
	local share

	echo never >"$HUGE_PAGES"
	for share in "${SHARES[@]}"; do
		contend "$1" "$share" "$2"
	done
	echo "$HUGE_PAGES_WERE" >"$HUGE_PAGES"
}

programs_round() {
	local program share

	for program in "${REAL_PROGRAMS[@]}"; do
		contend "$program" all "local memory"
		for share in all "${SHARES[@]}"; do
			contend "$program" "$share" run ocmctl run --quiet --
		done
		[[ $RIVALS ]] || continue
		with_swap on_swap "$program" swap
		with_swapdev on_swap "$program" "swap device"
	done
}

# The first run reads the program's files, which are then charged to no contender.
programs_prepare() {
	local program

	cp -r "$PROGRAMS/inputs" "$INPUTS"
	mkdir -m 777 "$INPUTS/sockets"
	ocmctl run true 2>/dev/null
	for program in "${REAL_PROGRAMS[@]}"; do
		"program_$program" env >"$INPUTS/$program.out"
		timed "$program" max
		[[ $outcome == finished ]] || die "$program is too slow even in local memory"
		peaks[$program]=$peak
	done
}

# programs_table TITLE TARGET SHARES CONTENDER...
programs_table() {
	local program share label

	record table "$1, $LINUX (seconds)" time "${@:4}"
	for program in "${REAL_PROGRAMS[@]}"; do
		for share in $3; do
			label="$program $share%"
			record row "$program$share" "${label% all%}" "$2"
		done
	done
	# A run of ours that was killed counts as slow, but a rival's is left out. Two that
	# were both stopped say nothing of which is faster.
	awk -F '|' -v shares=" $3 " -v ours="$4" -v theirs="$5" -v limit="$RUN_LIMIT" '
		!index(shares, " " $3 " ") || ($4 != ours && $4 != theirs) { next }
		NR == FNR { unfinished[$1, $2, $3] += $6 != "finished"; next }
		$6 == "killed" { print "note|" $2 " " $3 "%, " $4 ": OOM-killed in round " $1 }
		$6 == "stopped" { print "note|" $2 " " $3 "%, " $4 ": stopped after " limit " s in round " $1 }
		unfinished[$1, $2, $3] < 2 && ($6 != "killed" || $4 == ours) {
			print "sample|" $2 $3 "|" $4 "|" ($6 == "finished" ? $5 + 0 : limit)
		}' "$RUNS" "$RUNS"
}

# For each round, the geometric mean of the time lost, over the runs below 100% in which
# swap was not killed and at least one contender finished.
lost_time_table() {
	record table "Time lost against local memory, $LINUX (seconds)" time run swap
	record row lost "geometric mean" 2
	awk -F '|' -v limit="$RUN_LIMIT" '
		function lost(round, program, share, who,   time) {
			time = took[round, program, share, who] - took[round, program, "all", "local memory"]
			return time > 0.01 ? time : 0.01
		}
		{ took[$1, $2, $3, $4] = $6 == "finished" ? $5 + 0 : limit }
		$4 == "swap" && $3 < 100 && $6 != "killed" &&
		($6 == "finished" || took[$1, $2, $3, "run"] < limit) {
			count[$1]++
			ours[$1] += log(lost($1, $2, $3, "run"))
			theirs[$1] += log(lost($1, $2, $3, "swap"))
		}
		END {
			for (round in count) {
				print "sample|lost|run|" exp(ours[round] / count[round])
				print "sample|lost|swap|" exp(theirs[round] / count[round])
			}
		}' "$RUNS"
}

section_programs() {
	local -A peaks
	local seconds peak outcome program sizes=

	: >"$RUNS"
	programs_prepare
	[[ ! $RIVALS ]] || swap_connect
	each_round programs programs_round
	[[ ! $RIVALS ]] || swap_disconnect

	programs_table "Programs with no limit" 0.9091 all run "local memory" # 1.1 times the time
	for program in "${REAL_PROGRAMS[@]}"; do
		sizes+="${sizes:+, }$program $((peaks[$program] / MIB)) MiB"
	done
	record note "Peak memory: $sizes"
	programs_table "Programs with a share of their peak memory" 1 "${SHARES[*]}" run swap
	[[ $RIVALS ]] || return 0
	lost_time_table
	programs_table "The same on our swap device" 1 "${SHARES[*]}" "swap device" swap
}
