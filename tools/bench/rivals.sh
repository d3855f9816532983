# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# What Oncilla is measured against, between node0 and node1. Sourced by "sections".

# Swap over NVMe-oF/RDMA to a RAM disk on node1.
swap_connect() {
	local address tries

	read -r address _ < <(getent ahostsv4 node1)
	"$OCM_TEST_RSH" node1 sh -e <<-EOF
		[ ! -d /sys/kernel/config/nvmet/subsystems/swap ] || exit 0
		modprobe brd rd_nr=1 rd_size=262144
		modprobe nvmet-rdma
		mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
		cd /sys/kernel/config/nvmet
		mkdir subsystems/swap subsystems/swap/namespaces/1 ports/1
		echo 1 >subsystems/swap/attr_allow_any_host
		printf /dev/ram0 >subsystems/swap/namespaces/1/device_path
		echo 1 >subsystems/swap/namespaces/1/enable
		echo rdma >ports/1/addr_trtype
		echo ipv4 >ports/1/addr_adrfam
		echo $address >ports/1/addr_traddr
		echo 4420 >ports/1/addr_trsvcid
		ln -s "\$PWD/subsystems/swap" ports/1/subsystems
	EOF
	modprobe nvme-rdma
	echo "transport=rdma,traddr=$address,trsvcid=4420,nqn=swap" >/dev/nvme-fabrics
	for ((tries = 0; tries < 100; tries++)); do
		[[ ! -b /dev/nvme0n1 ]] || break
		sleep 0.1
	done
	mkswap -q /dev/nvme0n1
}

swap_disconnect() {
	echo 1 >/sys/class/nvme/nvme0/delete_controller
}

# with_swap COMMAND...: swap is on only while it is the one being measured
with_swap() {
	local status=0

	swapon /dev/nvme0n1 || return
	"$@" || status=$?
	swapoff /dev/nvme0n1 && return "$status"
}

# perftest PROGRAM COLUMN SIZE COUNT [OPTION...]: one figure of its result
perftest() {
	local port=18515 out
	local command=("$1" -F -d rxe0 -x 1 -p "$port" -s "$3" -n "$(($4 < 5 ? 5 : $4))" "${@:5}")

	"$OCM_TEST_RSH" node1 "${command[*]} >/tmp/perftest 2>&1 &
		until grep -q ':$(printf %04X $port) [0:]* 0A' /proc/net/tcp; do
			kill -0 \$! || exit; sleep 0.05
		done" </dev/null
	out=$("${command[@]}" node1 2>&1) || die "$1 failed: $out"
	awk -v size="$3" -v column="$2" '$1 == size && $column > 0 { print $column; found = 1 }
		END { exit !found }' <<<"$out" || die "$1 gave no result: $out"
}

# verbs_rate read|write SIZE COUNT DEPTH: MiB/s. For small sizes, the column of
# millions of messages a second is the one with enough digits.
verbs_rate() {
	if (($2 < 4096)); then
		perftest "ib_$1_bw" 5 "$2" "$3" -t "$4" -N | awk -v size="$2" '{ print $1 * 1e6 * size / 2^20 }'
	else
		perftest "ib_$1_bw" 4 "$2" "$3" -t "$4" -N
	fi
}

# verbs_latency SIZE COUNT: the median microseconds of a read
verbs_latency() {
	perftest ib_read_lat 5 "$1" "$2"
}
