# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2317,SC2153,SC2154
#
# Real programs under "ocmctl run": against local memory where they fit, and against swap
# over NVMe-oF/RDMA where they do not. Sourced by "sections".

read -ra REAL_PROGRAMS <<<"$WORKLOADS"
ARRAY_PROGRAMS="numpy jacobi kmeans"
INPUT=$WORK/input
RUNS=$WORK/runs
JOB=$GROUP-program
JOBS_DIR=$PROGRAMS/jobs
JOBS_SCRATCH=$WORK/sockets
# shellcheck source=tools/dev/bench/jobs/lib_jobs.sh
. "$top/tools/dev/bench/jobs/lib_jobs.sh"

# Each program_* takes the words to put before its command, and prints the output.

program_numpy() {
	OPENBLAS_NUM_THREADS=1 "$@" /usr/bin/python3 "$INPUT"
}

program_jacobi() {
	"$@" "$PROGRAMS/programs/jacobi" "$mib"
}

program_kmeans() {
	"$@" "$PROGRAMS/programs/kmeans" "$mib"
}

program_sort() {
	LC_ALL=C "$@" sort -S "${mib}M" "$INPUT"
}

program_xz() {
	"$@" xz -dc "$INPUT"
}

# Not over TCP, which the kernel throttles in a cgroup that is short of memory.
program_memcached() {
	local socket=$WORK/sockets/memcached server

	rm -f "$socket"
	"$@" memcached -u nobody -s "$socket" -t 1 -m $((64 + mib)) >/dev/null &
	server=$!
	timeout "${limit_ms}e-3" "$top/selftests/helpers/converse" "$socket" <"$INPUT" || true
	# memcached takes up to a second to exit, which is not to be timed.
	kill "$server" 2>/dev/null || true
}

# launch [WORD...]: $program, which is one of those above or a job of lib_jobs.sh
launch() {
	if declare -F "job_$program" >/dev/null; then
		"job_$program" $((mib / 4)) "$@"
	else
		"program_$program" "$@"
	fi
}

# timed BYTES [WORD...]: run $program in a new cgroup of that size, for at most $limit_ms.
# Sets $ms, $peak and $outcome, and leaves the output in $WORK/output.
timed() {
	local start status=0

	mkdir "$JOB"
	echo "$1" >"$JOB/memory.max"
	rm -f "$WORK/output"
	start=${EPOCHREALTIME/./}
	# The reader stays outside, so that the output is not charged to the program.
	# shellcheck disable=SC2016 # the inner shell expands it
	launch timeout -k 3 "${limit_ms}e-3" sh -c 'echo 0 >"$0" && exec "$@"' \
		"$JOB/cgroup.procs" "${@:2}" 2>"$WORK/errors" | cat >"$WORK/output" || status=$?
	ms=$(((${EPOCHREALTIME/./} - start) / 1000))
	peak=$(<"$JOB/memory.peak")
	if [[ $(<"$JOB/memory.events") != *"oom_kill 0"* ]]; then
		outcome=killed ms=$limit_ms
	elif ((ms >= limit_ms)); then
		outcome=stopped ms=$limit_ms
	elif ((status)); then
		die "$program failed with status $status: $(<"$WORK/errors")"
	else
		outcome=finished
	fi
	# This waits for the summary of "ocmctl run" too.
	until rmdir "$JOB" 2>/dev/null; do
		sleep 0.1
	done
}

# contend CONTENDER SHARE [WORD...]: adds a line to $RUNS. The first run of a program is in
# local memory, and gives the peak and the output that the others are held to.
contend() {
	local bytes=max summary='written ([^,]*), read ([^,]*),' traffic='|' progress=100
	local guess='would read about [^,]*, with [^ ]* about ([^,]*),' estimate=''

	[[ $2 == all ]] || bytes=$((local_peak * $2 / 100))
	timed "$bytes" "${@:3}"
	if [[ ! $local_peak ]]; then
		[[ $outcome == finished ]] || die "$program is too slow even in local memory"
		local_peak=$peak
		mv "$WORK/output" "$WORK/expected"
	elif [[ $outcome != finished ]]; then
		progress=$((100 * $(wc -c <"$WORK/output") / $(wc -c <"$WORK/expected")))
	elif ! cmp -s "$WORK/output" "$WORK/expected"; then
		die "$program gave wrong output ($1, $2% local)"
	fi
	[[ ! $(<"$WORK/errors") =~ $summary ]] || traffic="${BASH_REMATCH[2]}|${BASH_REMATCH[1]}"
	[[ $(<"$WORK/errors") != *"nothing went remote"* ]] || traffic='0B|0B'
	[[ ! $(<"$WORK/errors") =~ $guess ]] || estimate=${BASH_REMATCH[1]}
	record "$round" "$program" "$2" "$1" "$ms" "$outcome" "$progress" "$local_peak" "$traffic" \
		"$estimate" >>"$RUNS"
	echo "  $program, $1, $2 local: $ms ms, $outcome" >&2
}

in_local_memory() {
	contend "local memory" all
	local_ms=$ms
}

under_run() {
	contend run "$1" ocmctl run --
	((ms - local_ms < ${most_lost[$1]-0})) || most_lost[$1]=$((ms - local_ms))
}

# on_swap CONTENDER SHARE: without huge pages, since swap does best so
on_swap() {
	echo never >"$HUGE_PAGES"
	contend "$@"
	echo "$HUGE_PAGES_WERE" >"$HUGE_PAGES"
}

# Swap is stopped once it has lost an eighth more time than the program's target asks for,
# unless the swap device is to be set against it too.
on_rival() {
	local limit_ms=$limit_ms target=2 enough

	[[ $RIVALS ]] || return 0
	[[ " $ARRAY_PROGRAMS " != *" $program "* ]] || target=4
	enough=$((local_ms + 1000 + ${most_lost[$1]-0} * target * 9 / 8))
	[[ $FINISH$DEVICE ]] || ((enough > limit_ms)) || limit_ms=$enough
	swapon "$swap_disk"
	on_swap swap "$1"
	swapoff "$swap_disk"
}

on_device() {
	[[ ! $DEVICE ]] || SIZE=$mib with_swapdev on_swap "swap device" "$1"
}

fit_round() {
	in_turn in_local_memory "under_run all" "under_run 110"
}

paged_round() {
	local share

	in_local_memory
	for share in 75 50; do
		in_turn "under_run $share" "on_rival $share" "on_device $share"
	done
}

# program_tables fit|paged [FILE]
program_tables() {
	"$top/tools/dev/bench/program-tables" "$1" "$mib MiB, $LINUX" "$ARRAY_PROGRAMS" "${@:2}"
}

fit_verdicts() {
	grep "^[0-9]*|$program|" "$RUNS" | program_tables fit
}

# In tmpfs, and charged to no contender.
take_input() {
	[[ ! -e $PROGRAMS/inputs/$1/$program ]] || cp "$PROGRAMS/inputs/$1/$program" "$INPUT"
}

# each_program fit|paged [VERDICTS]: the rounds of each program at the size $mib, then the tables
each_program() {
	local limit_ms=$(((${OCM_BENCH_LIMIT:-30 + mib}) * 1000))
	local program ms peak outcome local_ms local_peak
	local -A most_lost

	: >"$RUNS"
	install -d -m 777 "$WORK/sockets"
	for program in "${REAL_PROGRAMS[@]}"; do
		# A small run reads the program's files, which are then charged to no contender.
		take_input fit-8
		mib=8 launch ocmctl run -- >/dev/null 2>"$WORK/warm-up" ||
			die "$program failed: $(<"$WORK/warm-up")"
		take_input "$1-$mib"
		local_peak='' most_lost=()
		each_round "$1, $program" "$1_round" "${@:2}" >/dev/null
	done
	rm -f "$INPUT" "$WORK"/{output,expected}
	program_tables "$1" "$RUNS"
}

section_fit() {
	local mib=$FIT_SIZE start

	each_program fit fit_verdicts
	start=${EPOCHREALTIME/./}
	ocmctl run true 2>/dev/null
	record note "Times include the start of \"ocmctl run\": $(((${EPOCHREALTIME/./} - start) / 1000)) ms for \"true\"."
}

section_paged() {
	local mib=$PAGED_SIZE

	[[ ! $RIVALS ]] || SIZE=$((32 + mib)) swap_connect
	each_program paged
	[[ ! $RIVALS ]] || swap_disconnect
}
