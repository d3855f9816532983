# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2153,SC2154
# Paging in five patterns, against swap and with two copies. Sourced by "sections".

wanted() {
	[[ " $PATTERNS " == *" $1 "* ]]
}

# The wanted patterns in a fixed order, after the fill that they all need.
patterns=(fill)
for pattern in seq stride random store; do
	! wanted "$pattern" || patterns+=("$pattern")
done

# pattern_rows TARGET...
pattern_rows() {
	record row fill "first fill" "$1"
	record row seq "sequential read" "$2"
	record row stride "every 16th page" "$3"
	record row random "random read" "$4"
	record row store "random write" "$5"
}

# paging anon|COPIES MAX_MS PATTERN...
paging() {
	limit_for "$SIZE" && "$PROGRAMS/paging" "$GROUP/cgroup.procs" "$1" "$SIZE" "${@:2}"
}

# Print PATTERN@PAGE_CLUSTER for the fastest setting in a short trial of each.
# The setting governs reads only, so the fill has no use for it.
tune_swap() {
	local setting pattern

	for setting in 0 1 2 3 4 5; do
		((${#patterns[@]} > 1)) || break
		echo "$LINUX, paging: trying swap at vm.page-cluster=$setting" >&2
		survive paging anon 1200 "${patterns[@]/%/@$setting}" | sed "s/\$/ $setting/"
	done >"$WORK/trials"
	echo fill
	for pattern in "${patterns[@]:1}"; do
		sort -gk 2 "$WORK/trials" | awk -v p="$pattern" '$1 == p && !n++ { print p "@" $3 }
			END { exit !n }' || die "swap survived no trial of $pattern"
	done
}

# paging_ours COPIES COLUMN...
paging_ours() {
	paging "$1" 0 "${patterns[@]}" | samples "${*:2}"
}

paging_swap() {
	[[ $RIVALS ]] || return 0
	survive paging anon 0 "${swap_patterns[@]}" >"$WORK/swap"
	samples swap <"$WORK/swap"
	[[ -s "$WORK/swap" ]] || record note "Swap was OOM-killed in a round."
}

paging_round() {
	in_turn "paging_ours 1 Oncilla" paging_swap
}

section_paging() {
	local swap_patterns

	record table "Paging $SETTING, $LINUX (microseconds a page)" time Oncilla swap
	pattern_rows 1 6 10 1.8 1.7
	if [[ $RIVALS ]]; then
		swap_connect
		tune_swap >"$WORK/best"
		mapfile -t swap_patterns <"$WORK/best"
		record note "Swap is over NVMe-oF/RDMA, at its best vm.page-cluster: ${swap_patterns[*]:1}"
	fi
	each_round paging paging_round
	[[ ! $RIVALS ]] || swap_disconnect
}

copies_round() {
	in_turn "paging_ours 2 2 copies" "paging_ours 1 1 copy"
}

section_copies() {
	record table "Paging with copies, $LINUX (microseconds a page)" \
		time "2 copies" "1 copy"
	pattern_rows 0.45 0.95 0.95 0.95 0.45
	each_round copies copies_round
}
