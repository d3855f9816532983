# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
# The paging patterns on "ocmctl swapon", against swap over NVMe-oF/RDMA. Sourced by "sections".

# Both get the read-ahead that suits a pattern: the most for a sweep, and none for scattered pages.
declare -A SWAPDEV_PAGE_CLUSTER=([seq]=5 [stride]=0 [random]=0 [store]=0)
SWAPDEV_MS=1500

with_swapdev() {
	local device status=0

	device=$(ocmctl swapon 256M -no name) || return
	"$@" || status=$?
	ocmctl swapoff "$device" && return "$status"
}

swapdev_round() {
	local specs=(fill) pattern

	for pattern in "${patterns[@]:1}"; do
		specs+=("$pattern@${SWAPDEV_PAGE_CLUSTER[$pattern]}")
	done
	with_swapdev paging anon "$SWAPDEV_MS" "${specs[@]}" | samples "ocmctl swapon"
	[[ $RIVALS ]] || return 0
	swap_paging "$SWAPDEV_MS" "${specs[@]}" >/tmp/swap
	samples NVMe-oF </tmp/swap
	[[ -s /tmp/swap ]] || record note "Swap over NVMe-oF was OOM-killed in a round."
}

section_swapdev() {
	record table "Swapping 128 MiB in a cgroup of 32 MiB, $LINUX (microseconds a page)" \
		time "ocmctl swapon" NVMe-oF
	pattern_rows 1 1 1 1 1
	record note "Both have vm.page-cluster=5 for the sequential read, and 0 for the others."
	[[ ! $RIVALS ]] || swap_connect
	each_round swapdev swapdev_round
	[[ ! $RIVALS ]] || swap_disconnect
}
