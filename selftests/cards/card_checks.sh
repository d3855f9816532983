#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The fake card notices each mistake that its module/misuse.c makes, and no other.
# shellcheck source=selftests/lib/sh/lib.sh
. "${0%/*}/lib.sh"

PARAMETERS=/sys/module/fake_card/parameters
require_disturb
[[ -d $PARAMETERS ]] || skip_all 'this needs "cluster run --card"'

# set_card PARAMETER=VALUE...
set_card() {
	local word

	for word; do
		echo "${word#*=}" >"$PARAMETERS/${word%=*}"
	done
}

# insert PARAMETER=VALUE...: replace the device
insert() {
	set_card "$@"
	rdma link delete rxe0
	rdma link add rxe0 type rxe netdev "$OCM_TEST_IFACE"
}

# says MISTAKE WANTED: the card's first complaint about it must be that
says() {
	local said

	dmesg -C
	set_card misuse="$1"
	said=$(dmesg | sed -n 's/.*fake_card: misuse: //p' | sed -n 1p)
	expect_eq "$1: $said" "$1: $2"
}

setup_case() {
	node_unload "${NODES[0]}"
	defer set_card expect_misuse=0 bounce=0 fail_dereg_mr=0
	set_card expect_misuse=1 max_mr=0 page_size_cap=0
}

test_keys() {
	insert profile=irdma
	says none ""
	says long_page_list "a page list of 513 entries may be misread"
	says odd_page_size "pages of 8192 bytes are not in page_size_cap"
	says key_too_small "a key made for 1 pages spans 8192 bytes"
	says key_against_direction "a key's pages are not mapped for access 0x3"
	says unmap_under_key "a key's pages were unmapped while peers could use it"
	set_card fail_dereg_mr=-1
	says unmap_under_stuck_key "a stuck key's pages were given up while peers could use it"
	says free_under_stuck_key "a stuck key's pages were given up while peers could use it"
}

test_queues() {
	insert profile=cxgb4
	says send_queue_overrun "a send queue of 4 entries overruns"
	says receive_queue_overrun "a receive queue of 2 entries overruns"
	says completion_queue_overrun "a completion queue of 4 entries may overrun"
	says too_many_sges "a work request has 3 SGEs"
	says too_many_read_sges "a read has 2 SGEs"
}

test_mappings() {
	insert profile=mlx5
	says post_unmapped "8192 bytes are not mapped for the card to read"
	says post_against_direction "8192 bytes are not mapped for the card to write"
	says post_past_mapping "8193 bytes are not mapped for the card to read"
	says unmap_in_flight "memory was unmapped before its work request completed"
	says map_nothing "0 bytes cannot be mapped"
	says unmap_twice "an unmap of 8192 bytes, direction 1, matches no mapping"
	says unmap_against_direction "an unmap of 8192 bytes, direction 2, matches no mapping"
	says unmap_a_part "an unmap of 4096 bytes, direction 1, matches no mapping"

	says leak_mapping ""
	insert
	expect_match "$(dmesg)" "misuse: 1 DMA mappings outlive the device"
}

test_bounce_buffers() {
	insert profile=mlx5 bounce=1
	says none ""
	says sync_against_direction "a sync of 1 bytes, direction 2, matches no mapping"
	says sync_past_mapping "a sync of 8192 bytes, direction 1, matches no mapping"
	says store_without_sync ""
	expect_match "$(dmesg)" "the card sees 0 before the sync, and 1 after"
	insert bounce=0
}

run_tests
