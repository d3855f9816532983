# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
#
# What the tests of real programs under "ocmctl run" share.

require_nodes 2

# Bytes that the other nodes have received on the RDMA interface.
donors_received() {
	local host sum=0

	for host in "${NODES[@]:1}"; do
		((sum += $(on "$host" cat "/sys/class/net/$OCM_TEST_IFACE/statistics/rx_bytes")))
	done
	echo "$sum"
}

# same_output LOCAL COMMAND...: runs it plainly, then with that much local memory,
# through the function DRIVER if that is set. The outputs are $tmp/{local,remote}.
same_output() {
	local before

	${DRIVER-} "${@:2}" >"$tmp/local"
	[[ -s $tmp/local ]]
	before=$(donors_received)
	# A file in tmpfs would count against the limit of whoever writes it.
	${DRIVER-} ocmctl run --local "$1" -- "${@:2}" 2>"$tmp/said" | cat >"$tmp/remote" ||
		fail "status $?: $(<"$tmp/said")"
	cat "$tmp/said"
	cmp "$tmp/local" "$tmp/remote"
	expect_match "$(<"$tmp/said")" "peak remote [0-9.]+M, written [0-9.]+M"
	(($(donors_received) - before >= 4 << 20)) || fail "under 4 MiB reached the donors"
}
