#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# An Open MPI job under "ocmctl run", over verbs.
# shellcheck source=selftests/lib/sh/lib.sh disable=SC2317,SC2119
. "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/lib/sh/lib_run.sh
. "$TEST_DIR/lib_run.sh"

mpirun=(timeout -k 2 $((PATIENCE * 6)) mpirun --allow-run-as-root --oversubscribe --bind-to none
	-np 2 --mca plm isolated --mca osc '^ucx,pt2pt,rdma' --mca coll 'basic,libnbc'
	--mca mpi_yield_when_idle 1)

# Only the card may carry messages, and large ones from the program's own buffers.
# Soft-RoCE cannot make queues of the default lengths.
verbs=(--mca pml cm --mca btl self --mca mtl ofi --mca mtl_ofi_provider_include 'verbs;ofi_rxm'
	-x 'FI_PROVIDER=verbs,ofi_rxm' -x "FI_VERBS_IFACE=$OCM_TEST_IFACE" -x FI_UNIVERSE_SIZE=4
	-x FI_OFI_RXM_BUFFER_SIZE=4096 -x FI_OFI_RXM_SAR_LIMIT=65536
	-x FI_OFI_RXM_MSG_RX_SIZE=32 -x FI_OFI_RXM_MSG_TX_SIZE=32)

# UCX reads a datagram's IP version from the completion's service level, as Mellanox's cards
# report it. Soft-RoCE leaves that 0, so UCX's check of the address drops every IPv4 datagram.
ucx=(--mca pml ucx --mca btl self --mca pml_ucx_tls any --mca pml_ucx_devices any
	-x 'UCX_TLS=rc_verbs,ud_verbs' -x UCX_UD_VERBS_ETH_DGID_CHECK=n)

# check_ring MPIRUN_OPTION...
check_ring() {
	local before

	"${mpirun[@]}" --mca pml ob1 --mca btl vader,self --mca mtl '^ofi,psm,psm2' \
		"$TEST_DIR/mpi_ring" >"$tmp/local" 2>/dev/null
	expect_eq "$(grep -c ^round "$tmp/local")" 3
	before=$(donors_received)
	"${mpirun[@]}" "$@" ocmctl run --local 96M "$TEST_DIR/mpi_ring" \
		>"$tmp/remote" 2>"$tmp/said" || fail "status $?: $(cat "$tmp/remote" "$tmp/said")"
	cat "$tmp/said"
	diff "$tmp/local" "$tmp/remote"
	# A buffer that was registered has become anonymous memory.
	expect_eq "$(grep -c '^received into .* rw-p 00000000 00:00 0 *$' "$tmp/said")" 6
	expect_eq "$(grep -cE 'written [0-9.]+M, read [0-9.]+M' "$tmp/said")" 2
	(($(donors_received) - before >= 8 << 20)) || fail "under 8 MiB reached the donors"
}

test_a_ring_over_verbs() {
	check_ring "${verbs[@]}"
}

test_a_ring_over_ucx() {
	check_ring "${ucx[@]}"
}

pool_up || exit 1
run_tests test_a_ring_over_verbs test_a_ring_over_ucx
