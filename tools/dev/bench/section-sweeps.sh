# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2153,SC2154
# What sweeps of three arrays read, and how often they block. These are counts, so one
# round is enough. Sourced by "sections".

SWEEP_PASSES=4
SWEEP_THREADS=128

# sweep MIB PERCENT_LOCAL THREADS PASSES warm|cold: sets $pages, $faults and $waits
sweep() {
	local counts

	echo "$LINUX, sweeping 3 arrays of $1 MiB, $2% local, threads: $3" >&2
	echo $((3 * $1 * MIB * $2 / 100)) >"$GROUP/memory.max"
	counts=$("$PROGRAMS/sweep" "$GROUP/cgroup.procs" "$1" "${@:3}")
	read -r pages faults waits <<<"$counts"
}

# Belady's optimum fills the whole limit with pages that it keeps, and reads the others
# once in each pass.
section_sweeps() {
	local array=$((SIZE * 3 / 4)) share least pages faults waits

	record table "$SWEEP_PASSES sweeps of 3 arrays of $array MiB, $LINUX (bytes read / Belady's optimum)" \
		amount Oncilla
	for share in 75 50; do
		sweep "$array" "$share" 1 "$SWEEP_PASSES" warm
		least=$((SWEEP_PASSES * 3 * array * 256 * (100 - share) / 100))
		record row "$share" "$share% local" 1.5
		record sample "$share" Oncilla "$((pages * 10000 / least))e-4"
		record note "At $share% it read $((pages / 256)) MiB, and the optimum $((least / 256)) MiB."
	done
}

section_threads() {
	local stream=$((SIZE / 64)) pages faults waits

	sweep $((SWEEP_THREADS * stream)) 50 "$SWEEP_THREADS" 1 cold
	record table "$SWEEP_THREADS threads on 3 arrays of $stream MiB each, half local, $LINUX (% of pages read)" \
		amount Oncilla
	record row faults "blocking misses" 2
	record row waits "all waits" ""
	record sample faults Oncilla "$((faults * 1000000 / pages))e-4"
	record sample waits Oncilla "$((waits * 1000000 / pages))e-4"
}
