# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
# Explicit transfers, against perftest. Sourced by "sections".

SIZES=(64 4096 65536 "$MIB" $((64 * MIB)))

bandwidth_round() {
	local size count depth

	for size in "${SIZES[@]}"; do
		count=$((size <= 4096 ? 2000 : 64 * MIB / size))
		depth=$((size <= MIB ? 16 : 1))
		"$PROGRAMS/transfer" "$size" "$count" "$depth" | samples Oncilla "$size"
		[[ $RIVALS ]] || continue
		verbs_rate write "$size" "$count" "$depth" | sed 's/^/put /' | samples perftest "$size"
		verbs_rate read "$size" "$count" "$depth" | sed 's/^/get /' | samples perftest "$size"
	done
}

latency_round() {
	local size

	for size in 64 4096; do
		"$PROGRAMS/transfer" "$size" 1000 0 | samples Oncilla "$size"
		[[ $RIVALS ]] || continue
		verbs_latency "$size" 1000 | sed 's/^/latency /' | samples perftest "$size"
	done
}

section_transfer() {
	local op size target

	record table "Transfers against ib_read_bw and ib_write_bw, $LINUX (MiB/s)" rate Oncilla perftest
	for op in get put; do
		for size in "${SIZES[@]}"; do
			target=
			((size < 65536)) || target=0.95
			record row "$op$size" "$op $(numfmt --to=iec "$size")" "$target"
		done
	done
	each_round bandwidth bandwidth_round

	record table "One get against ib_read_lat, $LINUX (microseconds)" time Oncilla perftest
	record row latency64 "get 64" ""
	record row latency4096 "get 4.0K" 0.8696 # 1.15 times the latency
	each_round latency latency_round
}
