# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
# Repair and drain, in the test cluster only. Sourced by "sections".

rebuild_round() {
	local rate

	"$PROGRAMS/rebuild" drain 128 1 "$OCM_TEST_RSH" node1 "ocmctl drain >/dev/null" | samples Oncilla
	"$OCM_TEST_RSH" node1 ocmctl lend 512M >/dev/null
	"$PROGRAMS/rebuild" repair 128 1 "$OCM_TEST_POWER" kill node1 | samples Oncilla
	"$OCM_TEST_POWER" boot node1
	"$here/pool-up" 512M node1 >/dev/null
	ocmctl wait >/dev/null
	[[ $RIVALS ]] || return 0
	rate=$(verbs_rate write "$MIB" 128 16)
	printf '%s\n' "drain $rate" "repair $rate" | samples ib_write_bw
}

section_rebuild() {
	record table "Moving 128 MiB to another donor, $LINUX (MiB/s)" rate Oncilla ib_write_bw
	record row repair repair 0.5
	record row drain drain 0.5
	each_round rebuild rebuild_round
}
