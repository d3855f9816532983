# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# What the tests of memlog and memplot share.
# shellcheck source=selftests/lib/sh/host.sh
. selftests/lib/sh/host.sh

PATH=$build/bin:$build/host:$PATH:/usr/sbin:/sbin
export TZ=UTC
unset DISPLAY WAYLAND_DISPLAY JOB_ID "${!PBS_@}" "${!SLURM_@}" "${!PMI@}" "${!OMPI_@}" \
	"${!FLUX_@}" "${!LSB_@}" "${!JSM_@}" "${!MV2_@}"
PATIENCE=60

# has FILE REGEX
has() {
	grep -aqE -e "$2" "$1" || fail "no \"$2\" in $1: $(head -c 3000 "$1")"
}

# within NUMBER LEAST MOST
within() {
	(($1 >= $2 && $1 <= $3)) || fail "$1 is not from $2 to $3"
}

# ends STATUS COMMAND...: its output is left in ./out and ./err
ends() {
	local status=0

	"${@:2}" >out 2>err || status=$?
	((status == $1)) || fail "status $status, not $1, from ${*:2}: $(<err)"
}

# refuses STATUS REGEX ARGUMENT...
refuses() {
	ends "$1" ocmctl "${@:3}"
	has err "$2"
}

eventually() {
	local deadline=$((SECONDS + PATIENCE))

	until "$@" &>/dev/null; do
		((SECONDS < deadline)) || fail "still not true after $PATIENCE s: $*"
		sleep 0.02
	done
}

# field LOG NAME: from the header
field() {
	sed -n "s/^# $2: *//p" "$1"
}

# figure NAME [OPTION...]: in KiB, from memplot's summary
figure() {
	ocmctl memplot -o /dev/null -f csv "${@:2}" | sed -n "s/^$1: .*(\([0-9]*\) KiB).*/\1/p"
}
