# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# What Oncilla is measured against, between this node and $DONOR. Sourced by "sections".
# shellcheck disable=SC2154

NQN=oncilla-bench
NVMET=/sys/kernel/config/nvmet
NVME_PORT=14420
PERFTEST_PORT=18515

rivals_find() {
	local status

	read -r device device_port < <(ocmctl status -no device,device_port) ||
		die "this node is not up: see 'ocmctl launch'"
	status=$(on_donor ocmctl status -no addr,device,device_port </dev/null)
	read -r donor_address donor_device donor_port <<<"$status"
	[[ $donor_port ]] || die "$DONOR is not up: see 'ocmctl launch'"
}

# Swap over NVMe-oF/RDMA to a RAM disk on the donor.
swap_connect() {
	local family=ipv4 reply tries

	(($(wc -l </proc/swaps) == 1)) || die "this node has swap of its own: turn that off first"
	on_donor test ! -d /sys/module/brd </dev/null ||
		die "$DONOR has RAM disks of its own: unload brd first"
	[[ $donor_address != *:* ]] || family=ipv6
	swap_target=1
	on_donor sh -e <<-EOF
		modprobe brd rd_nr=1 rd_size=$((2048 * SIZE))
		modprobe nvmet-rdma
		mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
		cd $NVMET
		mkdir subsystems/$NQN subsystems/$NQN/namespaces/1 ports/$NVME_PORT
		echo 1 >subsystems/$NQN/attr_allow_any_host
		printf /dev/ram0 >subsystems/$NQN/namespaces/1/device_path
		echo 1 >subsystems/$NQN/namespaces/1/enable
		echo rdma >ports/$NVME_PORT/addr_trtype
		echo $family >ports/$NVME_PORT/addr_adrfam
		echo $donor_address >ports/$NVME_PORT/addr_traddr
		echo $NVME_PORT >ports/$NVME_PORT/addr_trsvcid
		ln -s $NVMET/subsystems/$NQN ports/$NVME_PORT/subsystems
	EOF
	modprobe nvme-rdma
	{
		echo "transport=rdma,traddr=$donor_address,trsvcid=$NVME_PORT,nqn=$NQN" >&3
		reply=$(head -n 1 <&3)
	} 3<>/dev/nvme-fabrics
	reply=${reply#instance=}
	swap_controller=/sys/class/nvme/nvme${reply%%,*}

	# Find the disk by its subsystem's name, never by number: other NVMe disks hold real data.
	for ((tries = 0; tries < 100; tries++)); do
		swap_disk=$(grep -lsx "$NQN" /sys/block/nvme*/device/subsysnqn |
			sed -n 's|^/sys/block/\(nvme[0-9]*n1\)/.*|/dev/\1|p') || true
		[[ ! -b $swap_disk ]] || break
		sleep 0.1
	done
	[[ -b $swap_disk ]] || die "the disk of $DONOR did not appear"
	mkswap -q "$swap_disk"
}

swap_disconnect() {
	[[ ! ${swap_disk-} ]] || swapoff "$swap_disk" 2>/dev/null || true
	[[ ! ${swap_controller-} ]] || echo 1 >"$swap_controller/delete_controller"
	[[ ! ${swap_target-} ]] || on_donor sh <<-EOF
		cd $NVMET
		rm ports/$NVME_PORT/subsystems/$NQN
		rmdir ports/$NVME_PORT subsystems/$NQN/namespaces/1 subsystems/$NQN
		rmmod brd
	EOF
	swap_disk='' swap_controller='' swap_target=''
}

# with_swap COMMAND...: swap is on only while it is the one being measured
with_swap() {
	local status=0

	swapon "$swap_disk" || return
	"$@" || status=$?
	swapoff "$swap_disk" && return "$status"
}

# survive COMMAND...: run it on swap. If it is OOM-killed, print nothing and go on.
survive() {
	if with_swap "$@" >"$WORK/figures" 2>"$WORK/errors"; then
		cat "$WORK/figures"
	elif (($? != 128 + 9)); then
		die "$(<"$WORK/errors")"
	fi
}

# perftest PROGRAM COLUMN SIZE COUNT [OPTION...]: one figure of its result
perftest() {
	local command=("$1" -F -p "$PERFTEST_PORT" -s "$3" -n "$(($4 < 5 ? 5 : $4))" "${@:5}") out
	local listeners="ss -ltn"

	# Only IPv6 and iWARP need rdma_cm. Avoid it elsewhere: with it the
	# client can outrun the server.
	if [[ $donor_address == *:* ]] || grep -q RNIC "/sys/class/infiniband/$device/node_type"; then
		command+=(-R) listeners="rdma resource show cm_id"
	fi
	on_donor sh <<-EOF || die "$1 does not start on $DONOR"
		timeout 300 ${command[*]} -d $(quote "$donor_device") -i $donor_port >/dev/null 2>&1 &
		until $listeners | grep -q 'LISTEN.*:$PERFTEST_PORT'; do
			kill -0 \$! || exit
			sleep 0.05
		done
	EOF
	out=$("${command[@]}" -d "$device" -i "$device_port" "$donor_address" 2>&1) ||
		die "$1 failed: $out"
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
