# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
# What keys cost, on a borrower and three donors with fake cards. Sourced by "sections".

CARD_PARAMETERS=/sys/module/fake_card/parameters
# Far above a real card's. It must outweigh zeroing, for which the guests share the host's CPUs.
KEY_DELAY_MS=50
CARD_DONORS=(node1 node2 node3)

# card_set NODE PARAMETER VALUE
card_set() {
	"$OCM_TEST_RSH" "$1" "echo $3 >$CARD_PARAMETERS/$2"
}

# card_count NODE COUNTER
card_count() {
	"$OCM_TEST_RSH" "$1" "sed -n 's/^$2 //p' /sys/kernel/debug/fake_card/counters"
}

# lend SIZE...: for each of the donors, once they have got everything back
lend() {
	local node

	for node in "${CARD_DONORS[@]}"; do
		"$OCM_TEST_RSH" "$node" "until [ \$(ocmctl status -nbo lent) = 0 ]; do sleep 0.2; done &&
			ocmctl lend $1" >/dev/null
		shift
	done
	# Fetches the new offers.
	ocmctl nodes >/dev/null
}

create_round() {
	local kind

	for kind in private named thin; do
		lend 256M 256M 256M
		"$PROGRAMS/create" "$kind" 192 | samples "3 donors"
		lend 256M 0 0
		"$PROGRAMS/create" "$kind" 192 | samples "1 donor"
	done
}

connects() {
	ocmctl nodes -nbo name,connects | awk '$1 == "node1" { print $2 }'
}

reconnect_round() {
	local size before

	for size in 160 16 16 160; do
		lend 256M 0 0
		before=$(connects)
		"$PROGRAMS/reconnect" "$size" "$CARD_PARAMETERS/fail_read" | samples "$size MiB"
		(($(connects) > before)) || die "the link never broke"
	done
}

# keys_per_gib PAGE_SIZE_CAP: on a new device; 0 is the profile's own
keys_per_gib() {
	local size=2304 before

	lend 0 0 0
	card_set node1 page_size_cap "$1"
	"$OCM_TEST_RSH" node1 "ocmctl down && rdma link delete rxe0 &&
		rdma link add rxe0 type rxe netdev $OCM_TEST_IFACE" >/dev/null
	"$here/pool-up" "${size}M" node1 >/dev/null
	ocmctl wait >/dev/null
	before=$(card_count node1 keys_made)
	"$PROGRAMS/create" private "$size" >/dev/null
	echo "keys $((($(card_count node1 keys_made) - before) * 1024 / size))"
}

section_cards() {
	local node

	for node in "${CARD_DONORS[@]}"; do
		card_set "$node" key_delay_us $((KEY_DELAY_MS * 1000))
	done
	record table "Getting 192 MiB, $KEY_DELAY_MS ms a key, $LINUX (milliseconds)" \
		time "3 donors" "1 donor"
	record row private "private region" 2
	record row named "named region" 2
	record row thin "thin, reserved" 2
	each_round cards create_round

	record table "A reconnect and a read of every extent, $KEY_DELAY_MS ms a key, $LINUX (milliseconds)" \
		time "160 MiB" "16 MiB"
	record row extra "less the reads" 0.9 # equal, within the noise
	record row total "in all"
	each_round cards reconnect_round

	card_set node1 key_delay_us 0
	record table "Keys for a region of 2304 MiB on mlx5's profile, $LINUX (keys a GiB)" \
		time "2 MiB pages" "4 KiB pages"
	record row keys keys 8
	keys_per_gib 4096 | samples "4 KiB pages"
	keys_per_gib 0 | samples "2 MiB pages"
}
