# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
# The paging patterns on "ocmctl swapon", against swap over NVMe-oF/RDMA. Sourced by "sections".

# Both get the read-ahead that suits a pattern: the most for a sweep, and none for scattered pages.
declare -A SWAPDEV_PAGE_CLUSTER=([seq]=5 [stride]=0 [random]=0 [store]=0)
SWAPDEV_MS=1500

swapdev_off() {
	[[ ! ${swapdev-} ]] || ocmctl swapoff "$swapdev" >/dev/null || return
	swapdev=
}

# with_swapdev COMMAND...
with_swapdev() {
	local status=0

	swapdev=$(ocmctl swapon "$((2 * SIZE))M" -no name) || return
	"$@" || status=$?
	swapdev_off && return "$status"
}

swapdev_ours() {
	with_swapdev paging anon "$SWAPDEV_MS" "${specs[@]}" >"$WORK/swap"
	samples "ocmctl swapon" <"$WORK/swap"
}

swapdev_rival() {
	[[ $RIVALS ]] || return 0
	survive paging anon "$SWAPDEV_MS" "${specs[@]}" >"$WORK/swap"
	samples NVMe-oF <"$WORK/swap"
	[[ -s "$WORK/swap" ]] || record note "Swap over NVMe-oF was OOM-killed in a round."
}

swapdev_round() {
	local specs=(fill) pattern

	for pattern in "${patterns[@]:1}"; do
		specs+=("$pattern@${SWAPDEV_PAGE_CLUSTER[$pattern]}")
	done
	in_turn swapdev_ours swapdev_rival
}

section_swapdev() {
	record table "Swapping $SETTING, $LINUX (microseconds a page)" \
		time "ocmctl swapon" NVMe-oF
	pattern_rows 1 1 1 1 1
	record note "Both have vm.page-cluster=5 for the sequential read, and 0 for the others."
	[[ ! $RIVALS ]] || swap_connect
	each_round swapdev swapdev_round
	[[ ! $RIVALS ]] || swap_disconnect
}
