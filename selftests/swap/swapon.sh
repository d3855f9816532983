#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# ocmctl swapon and swapoff, and real programs on their device.
# shellcheck disable=SC2317,SC2154
# shellcheck source=selftests/lib/sh/lib.sh
. "$(dirname "$0")/lib.sh"

require_disturb
require_nodes 2
NODES=("${NODES[@]::2}")
donor=${NODES[1]} MiB=$((1 << 20)) group=/sys/fs/cgroup/oncilla-redis

# listed COLUMN: of the only device
listed() {
	local value

	value=$(ocmctl swapon -nbo "$1")
	echo "${value// /}"
}

nothing_is_left() {
	expect_eq "$(ocmctl swapon -no name)" ""
	expect_eq "$(grep -c ocmswap /proc/swaps)" 0
	eventually counter_is "$donor" lent 0
}

test_swapon_and_swapoff() {
	local size priority

	defer ocmctl swapoff --force
	expect_eq "$(ocmctl swapon 16m --priority 7)" \
		"Swapping to /dev/ocmswap0: 16M, 1 copy, priority 7."
	read -r _ _ size _ priority < <(grep ^/dev/ocmswap0 /proc/swaps)
	expect_eq "$size $priority" "$(((16 * MiB - $(getconf PAGESIZE)) / 1024)) 7"
	expect_eq "$(blkid -p -o value -s LABEL -s TYPE /dev/ocmswap0 | xargs)" "oncilla swap"
	expect_eq "$(ocmctl swapon 8M --device-only --reserve)" /dev/ocmswap1
	expect_eq "$(ocmctl swapon --json | jq -c '[.swaps[] | [.name, .swapped != null, .used, .reserve]]')" \
		"[[\"ocmswap0\",true,$((4 * MiB)),false],[\"ocmswap1\",false,$((8 * MiB)),true]]"

	expect_failure "/dev/ocmswap0 .*ocmctl swapoff" ocmctl down
	expect_failure "in use" rmmod oncilla
	expect_failure "'ocmswap7' is not one of" ocmctl swapoff ocmswap0 ocmswap7
	expect_failure "run it as root" setpriv --reuid 65534 ocmctl swapoff ocmswap0
	expect_eq "$(grep -c ocmswap /proc/swaps)" 1
	# One that is open does not keep the others.
	expect_failure "cannot remove /dev/ocmswap1: .*open" ocmctl swapoff 3</dev/ocmswap1
	expect_eq "$(listed name)" ocmswap1
	ocmctl swapoff /dev/ocmswap1
	ocmctl swapoff
	nothing_is_left
}

test_refusals_leave_nothing() {
	expect_failure "needs a size" ocmctl swapon --copies 2
	expect_failure "'lots' is not a size" ocmctl swapon lots
	expect_failure "'64' is less than 1M" ocmctl swapon 64
	expect_failure "'17T' is too large" ocmctl swapon 17T
	expect_failure "from 1 to 3" ocmctl swapon 8M --copies 4
	expect_failure "from 0 to 32767" ocmctl swapon 8M --priority -1
	expect_failure "too little to lend" ocmctl swapon 1T
	expect_failure "too few donors: 2 copies need 2 donors" ocmctl swapon 8M --copies 2
	expect_failure "run it as root" setpriv --reuid 65534 ocmctl swapon 8M

	# The device is made, but another file has its name.
	expect_failure "/dev/ocmswap0: that name is taken" unshare -m sh -c \
		"mount --bind $tmp /dev && echo precious >/dev/ocmswap0 && ocmctl swapon 8M --reserve"
	expect_eq "$(<"$tmp/ocmswap0")" precious
	nothing_is_left
}

test_fio_verifies() {
	local device

	defer ocmctl swapoff
	device=$(ocmctl swapon 16M --device-only)
	cd "$tmp"
	fio --filename="$device" --thread --verify=crc32c --verify_fatal=1 --direct=1 \
		--ioengine=libaio --iodepth=32 --size=4M --output-format=json --output=result \
		--name=small --rw=randwrite --bs=4k --size=2M \
		--name=mixed --offset=2M --rw=randrw --bsrange=4k-256k --size=6M \
		--name=large --offset=8M --rw=write --bs=1M \
		--name=cached --offset=12M --rw=randwrite --bs=16k --direct=0 --ioengine=psync \
		--iodepth=1 --end_fsync=1
	expect_eq "$(jq -c '[.jobs[] | select(.error == 0 and .write.io_bytes > 0 and
		.read.io_bytes >= .write.io_bytes) | .jobname]' result)" '["small","mixed","large","cached"]'
	# The device filled quickly, so it may hold spares for another second.
	eventually counter_is "$donor" lent $((16 * MiB))
	blkdiscard -f "$device" 2>/dev/null
	eventually counter_is "$donor" lent 0
}

redis() {
	redis-cli -s "$tmp/socket" "$@"
}

redis_says() {
	[[ $(redis "${@:2}" 2>&1) == *"$1"* ]]
}

start_redis() {
	redis-server --port 0 --unixsocket "$tmp/socket" --dir "$tmp" --save '' --logfile "$tmp/log" \
		--enable-debug-command local --rdbcompression no &
	server=$!
	eventually redis_says PONG ping
}

stop_redis() {
	redis shutdown nosave
	wait "$server"
}

clean_up_redis() {
	jobs -pr | xargs -r kill -KILL
	echo 1 >"$group/cgroup.kill"
	eventually rmdir "$group" 2>/dev/null
}

# put WORD STEP: sets every STEPth of 2,000 keys to 4,000 bytes that no other has
put() {
	redis eval "for i = 1, 2000, ARGV[2] do
		redis.call('set', 'key' .. i, string.rep(redis.sha1hex(ARGV[1] .. i), 100)) end" 0 "$@" >/dev/null
}

# The save must hold the data as it was at the fork, whatever is set meanwhile.
test_redis_saves_from_swap() {
	local server before after

	defer ocmctl swapoff --force
	mkdir "$group"
	defer clean_up_redis

	start_redis
	put old 1
	before=$(redis debug digest)
	put new 10
	after=$(redis debug digest)
	[[ $before =~ ^[0-9a-f]{40}$ && $before != "$after" ]] || fail "digests: $before, $after"
	stop_redis

	ocmctl swapon 128M --priority 32767 >/dev/null
	start_redis
	echo "$server" >"$group/cgroup.procs"
	echo 4M >"$group/memory.high"
	put old 1
	(($(listed written) >= 3 * MiB && $(counter "$donor" lent) >= 8 * MiB)) ||
		fail "little went remote: $(ocmctl swapon)"
	expect_match "$(redis bgsave)" started
	put new 10
	eventually test -e "$tmp/dump.rdb"
	eventually redis_says rdb_bgsave_in_progress:0 info persistence
	redis_says rdb_last_bgsave_status:ok info persistence || fail "$(<"$tmp/log")"
	(($(listed read) >= 2 * MiB)) || fail "little came back: $(ocmctl swapon)"

	# The rest comes back as the device goes.
	echo max >"$group/memory.high"
	ocmctl swapoff
	nothing_is_left
	expect_eq "$(redis debug digest)" "$after"
	expect_eq "$(redis debug reload nosave)" OK
	expect_eq "$(redis debug digest)" "$before"
	stop_redis
}

PATIENCE=120
pool_up --lend 256M || exit 1
run_tests test_swapon_and_swapoff test_refusals_leave_nothing test_fio_verifies \
	test_redis_saves_from_swap
