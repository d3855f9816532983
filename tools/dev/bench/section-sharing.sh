# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Atomics and channels, from node0 to memory on node1. Sourced by "sections".

atomic_round() {
	"$PROGRAMS/sharing" atomic 1000 | sed 's/^/add /' | samples Oncilla
	[[ $RIVALS ]] || return 0
	perftest ib_atomic_lat 5 8 1000 | sed 's/^/add /' | samples ib_atomic_lat
}

# channel_rate BATCH COUNT: MiB/s
channel_rate() {
	local arguments=("bench-channel-$1" "$2" "$1") sender

	"$PROGRAMS/sharing" send "${arguments[@]}" &
	sender=$!
	on_donor "$(quote "$PROGRAMS/sharing" receive "${arguments[@]}")" </dev/null
	wait "$sender"
}

channel_round() {
	local batch count

	for batch in 16 1; do
		count=$((batch > 1 ? 512 : 128))
		channel_rate "$batch" "$count" | sed "s/^/$batch /" | samples Oncilla
		[[ $RIVALS ]] || continue
		verbs_rate write 65536 "$count" "$batch" | sed "s/^/$batch /" | samples ib_write_bw
	done
}

section_sharing() {
	record table "One atomic against ib_atomic_lat, $LINUX (microseconds)" time Oncilla ib_atomic_lat
	record row add fetch-add 0.8334 # 1.2 times the latency
	each_round atomics atomic_round

	record table "A channel of 64 KiB messages against ib_write_bw, $LINUX (MiB/s)" \
		rate Oncilla ib_write_bw
	record row 16 "16 at a time" 0.8
	record row 1 "1 at a time" 0.8
	record note "The channel's time includes the receiver's copy; ib_write_bw has no receiver."
	each_round channel channel_round
}
