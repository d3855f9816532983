# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
# A region that fits its cgroup, against local memory. Sourced by "sections".

resident_round() {
	local key ours theirs

	"$PROGRAMS/resident" "$GROUP/cgroup.procs" 48 | while read -r key ours theirs; do
		record sample "$key" Oncilla "$ours"
		record sample "$key" "local memory" "$theirs"
	done
}

resident_table() {
	record table "48 MiB resident in a cgroup of 80 MiB, $LINUX (nanoseconds an access)" \
		time Oncilla "local memory"
	record row load "random read" 0.95
	record row update "random write" 0.95
	cat "$WORK/resident"
}

section_resident() {
	echo 80M >"$GROUP/memory.max"
	: >"$WORK/resident"
	each_round resident resident_round resident_table >>"$WORK/resident"
	resident_table
}
