# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2153,SC2154
# An encrypted region against a plain one. Sourced by "sections".

# encryption_run encrypted|plain
encryption_run() {
	local -x OCM_ENCRYPT=0

	[[ $1 == plain ]] || OCM_ENCRYPT=1
	access 1 "$SIZE" seq miss charged >"$WORK/access"
	only fill seq miss | samples "$1"
	only charged | samples "$1" >>"$WORK/metadata"
	"$PROGRAMS/transfer" "$MIB" 32 16 | awk '{ print $1, 1e6 / 256 / $2 }' | samples "$1"
	"$PROGRAMS/transfer" 64 1000 16 | awk '{ print $1, 1e6 / 16384 / $2 }' | samples "$1" 64
}

encryption_round() {
	in_turn "encryption_run encrypted" "encryption_run plain"
}

# The driver of the highest priority, once one has been loaded.
encryption_driver() {
	awk '$1 == "name" { name = $3 } $1 == "driver" { driver = $3 }
	     $1 == "priority" && name == "gcm(aes)" && $3 > best { best = $3; chosen = driver }
	     END { print chosen }' /proc/crypto
}

section_encryption() {
	[[ $(ocmctl status -no encrypt) == 0 ]] || die "encryption needs a node with --encrypt 0"
	record table "Encryption: $SETTING, $LINUX (microseconds a page or transfer)" \
		time encrypted plain
	record row fill "first fill"
	record row seq "forward read"
	record row miss "random miss, median"
	record row put "put 1M, a page"
	record row get "get 1M, a page"
	record row put64 "put 64"
	record row get64 "get 64"
	: >"$WORK/metadata"
	each_round encryption encryption_round
	record note "The cipher's driver is $(encryption_driver)."

	record table "Kernel memory charged to the job, $LINUX" amount encrypted plain
	record row charged "% of the region"
	cat "$WORK/metadata"
}
