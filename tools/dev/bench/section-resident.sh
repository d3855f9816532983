# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
# A region that fits its cgroup, against local memory. Sourced by "sections".

resident_round() {
	echo 80M >"$GROUP/memory.max"
	"$PROGRAMS/resident" "$GROUP/cgroup.procs" 1 48 | samples Oncilla
	"$PROGRAMS/resident" "$GROUP/cgroup.procs" anon 48 | samples "local memory"
}

section_resident() {
	record table "48 MiB resident in a cgroup of 80 MiB, $LINUX (nanoseconds an access)" \
		time Oncilla "local memory"
	record row load "random read" 0.95
	record row update "random write" 0.9
	each_round resident resident_round
}
