# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2153,SC2154
# Page faults against bare verbs, and needless transfers. Sourced by "sections".

# access anon|COPIES MIB TRIAL...
access() {
	limit_for "$2" && "$PROGRAMS/access" "$GROUP/cgroup.procs" "$1" "$2" fill "${@:3}"
}

# only KEY[=NEW_KEY]...: print these figures from $WORK/access
only() {
	local key

	for key; do
		sed -n "s/^${key%=*} /${key#*=} /p" "$WORK/access"
	done
}

# per_page KEY...: MiB/s to microseconds a page
per_page() {
	awk -v keys="$*" '{ for (i = split(keys, key, " "); i; i--) print key[i], 1e6 / 256 / $1 }'
}

wire_ours() {
	access 1 "$SIZE" seq back miss | samples Oncilla
}

wire_verbs() {
	[[ $RIVALS ]] || return 0
	{
		verbs_rate write 65536 $((SIZE * 16)) 16 | per_page fill
		verbs_rate read 65536 $((SIZE * 16)) 16 | per_page seq back
		verbs_latency 4096 2048 | sed 's/^/miss /'
	} | samples perftest
}

wire_round() {
	in_turn wire_ours wire_verbs
}

section_wire() {
	record table "Faults against bare verbs: $SETTING, $LINUX (microseconds a page)" \
		time Oncilla perftest
	record row fill "first fill" 0.95
	record row seq "forward read" 0.95
	record row back "backward read" 0.95
	record row miss "random miss, median" 0.8696 # 1.15 times the latency
	each_round wire wire_round
}

streams_round() {
	access 1 "$SIZE" streams seq triad thread threads >"$WORK/access"
	only streams triad threads | samples several
	only seq=streams seq=triad thread=threads | samples one
}

section_streams() {
	record table "Several streams or threads against one, $LINUX (microseconds a page)" \
		time several one
	record row streams "4 streams" 0.85
	record row triad "a[i] = b[i] + c[i]" 0.85
	record row threads "8 threads, random" 2.5
	each_round streams streams_round
}

tail_ours() {
	access 1 "$SIZE" tail | samples Oncilla
}

tail_swap() {
	[[ $RIVALS ]] || return 0
	echo 0 >/proc/sys/vm/page-cluster
	survive access anon "$SIZE" tail >"$WORK/swap"
	samples swap <"$WORK/swap"
	[[ -s $WORK/swap ]] || record note "Swap was OOM-killed in a round."
}

tail_round() {
	in_turn tail_ours tail_swap
}

section_tail() {
	record table "A random miss beside a streaming writer, $LINUX (microseconds)" time Oncilla swap
	record row tail "99th percentile" 1
	[[ ! $RIVALS ]] || swap_connect
	each_round tail tail_round
	[[ ! $RIVALS ]] || swap_disconnect
}

# These are counts, so one round is enough.
section_waste() {
	record table "Bytes moved in vain, $LINUX" amount Oncilla
	record row uniform "unused %, random" 5
	record row zipf "unused %, Zipf" 5
	record row scattered "written / stored to" 2
	record row synced "the same with msync" 2
	echo "$LINUX, waste" >&2
	access 1 "$SIZE" uniform zipf scattered | samples Oncilla
	echo $((2 * SIZE))M >"$GROUP/memory.max"
	"$PROGRAMS/access" "$GROUP/cgroup.procs" 1 "$SIZE" fill synced | samples Oncilla
}

# One round: 8 GiB takes minutes. The usual size comes before, between and after.
section_scale() {
	local size trial metadata=()

	record table "Large regions against $SIZE MiB, a quarter local, $LINUX (microseconds a page)" \
		time large "$SIZE MiB"
	for size in "$SIZE" 1280 "$SIZE" 8192 "$SIZE"; do
		echo "$LINUX, scale: $size MiB" >&2
		access 1 "$size" seq miss metadata >"$WORK/access"
		for trial in fill seq miss; do
			if ((size == SIZE)); then
				only "$trial=$trial"{1280,8192} | samples "$SIZE MiB"
			else
				record row "$trial$size" "$trial, $size MiB" 0.8334 # 1.2 times the time
				only "$trial=$trial$size" | samples large
			fi
		done
		((size == SIZE)) || metadata+=("$(only "metadata=$size")")
	done

	record table "What size costs the borrower, $LINUX" amount Oncilla
	record row 1280 "memory %, 1280 MiB" 0.1
	record row 8192 "memory %, 8192 MiB" 0.1
	record row thin "thin 1 TiB, seconds" 1
	{ printf '%s\n' "${metadata[@]}" && "$PROGRAMS/thin"; } | samples Oncilla
}
