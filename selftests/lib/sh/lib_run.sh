# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
#
# What the tests of real programs under "ocmctl run" share.

require_nodes 2
RUN_SECONDS=$((PATIENCE * 9))

# Bytes that the other nodes have received on the RDMA interface.
donors_received() {
	local host sum=0

	for host in "${NODES[@]:1}"; do
		((sum += $(on "$host" cat "/sys/class/net/$OCM_TEST_IFACE/statistics/rx_bytes")))
	done
	echo "$sum"
}

# repeats_remotely BYTES COMMAND...: it prints what is in $tmp/local, and sends the donors
# at least so much. Its output is $tmp/remote.
repeats_remotely() {
	local before received

	[[ -s $tmp/local ]]
	before=$(donors_received)
	# A file in tmpfs would count against the limit of whoever writes it.
	"${@:2}" 2>"$tmp/said" | cat >"$tmp/remote" || fail "status $?: $(<"$tmp/said")"
	cat "$tmp/said"
	cmp "$tmp/local" "$tmp/remote"
	received=$(($(donors_received) - before))
	((received >= $1)) || fail "$((received >> 10)) KiB reached the donors, under $(($1 >> 10))"
}

# same_output LOCAL COMMAND...: runs it plainly, then with that much local memory,
# through the function DRIVER if that is set. The outputs are $tmp/{local,remote}.
same_output() {
	${DRIVER-} "${@:2}" >"$tmp/local"
	repeats_remotely $((4 << 20)) ${DRIVER:+"$DRIVER"} ocmctl run --local "$1" -- "${@:2}"
	expect_match "$(<"$tmp/said")" "peak remote [0-9.]+M, written [0-9.]+M"
}

# remove_cgroup DIRECTORY: and whatever still runs in it
remove_cgroup() {
	echo 1 >"$1/cgroup.kill"
	eventually grep -qx "populated 0" "$1/cgroup.events"
	rmdir "$1"
}

# same_output_in_half FUNCTION ARGUMENT...: FUNCTION takes, after these, the words to put
# before its command. Runs that plainly, then with half of its peak as local memory. It runs
# as a user who cannot make cgroups, and in one whose limit is too high to be of help.
same_output_in_half() {
	local group=/sys/fs/cgroup/oncilla-half-$BASHPID run peak half used
	# shellcheck disable=SC2016 # the inner shell expands it
	local enter=(timeout -k 3 "$RUN_SECONDS" sh -c 'echo 0 >"$0/cgroup.procs" && exec "$@"')
	local user=(setpriv --reuid 65534 --regid "$(stat -c %g /dev/oncilla)" --clear-groups)

	for run in local remote; do
		mkdir "$group-$run"
		defer remove_cgroup "$group-$run"
	done
	"$@" "${enter[@]}" "$group-local" "${user[@]}" 2>"$tmp/said" | cat >"$tmp/local" ||
		fail "the local run, status $?: $(<"$tmp/said")"
	peak=$(<"$group-local/memory.peak")
	half=$((peak >> 21))

	echo $((peak * 4)) >"$group-remote/memory.max"
	repeats_remotely $((peak / 4)) \
		"$@" "${enter[@]}" "$group-remote" "${user[@]}" ocmctl run --local "${half}M" --
	used=$(<"$group-remote/memory.peak")
	echo "peak $((peak >> 10)) KiB, and $((used >> 10)) KiB with --local ${half}M"
	((used <= (half << 20) * 5 / 4 + (4 << 20))) || fail "that is over 1.25 times --local and 4 MiB"
}
