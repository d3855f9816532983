#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# arm64.sh 4|16: cross-compiles everything, and boots an arm64 memory node with pages of
# so many KiB as node1, beside an x86-64 node0. Each borrows from the other.
# shellcheck disable=SC2317 # the tests are called by name
SELFTESTS=(random_calls range_ioctls mapping)

if [[ ! ${OCM_TEST_IMAGE-} ]]; then
	# shellcheck source=tools/dev/vm/lib.sh
	. "$(dirname "$(realpath "$0")")/../../tools/dev/vm/lib.sh"
	[[ $(debian_release) == bookworm ]] || die "this needs Debian 12"
	case ${1-} in
	4) kernel=arm64 ;;
	16) kernel=arm64-16k ;;
	*) die "usage: arm64.sh 4|16" ;;
	esac
	"$here/setup" cross image tools 6.12
	sysroot=$("$here/kernel" "$kernel")
	cross=$build/aarch64-linux-gnu
	dir=$cross/image-test
	overlay=$dir/overlay

	make_top user kmod-6.12 selftests ONLY="${SELFTESTS[0]}"
	PATH=$sysroot/cross:$PATH
	make_top ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- KDIR="$sysroot/build" BUILD="$cross" \
		all selftests ONLY="${SELFTESTS[*]}" "$cross/cluster/rsh"

	rm -rf "$dir"
	mkdir -p "$overlay"/{bin,lib,tests,etc/start.d}
	cp "$sysroot/bin/bash-static" "$overlay/bin/bash"
	cp "$cross/cluster/rsh" "$overlay/bin"
	cp -r "$cross/lib/oncilla" "$overlay/lib"
	for file in lib.sh tap.sh allocate borrow hold interleave "${SELFTESTS[@]}"; do
		cp "$cross/kselftest/oncilla/$file" "$overlay/tests"
	done
	printf '%s\n' "$RDMA_NET".{"1 node0","2 node1"} >"$overlay/etc/hosts"
	cat >"$overlay/etc/start.d/rsh" <<-EOF
		#!/bin/sh
		mount -t cgroup2 cgroup2 /sys/fs/cgroup
		echo +memory >/sys/fs/cgroup/cgroup.subtree_control
		ip link set eth0 name mgmt
		ip link set mgmt up
		ip addr add $MGMT_NET.2/24 dev mgmt
		setsid rsh --serve /bin/sh -c &
	EOF
	chmod +x "$overlay/etc/start.d/rsh"
	"$build/bin/ocmctl" keygen "$dir/key" >/dev/null
	dropbearkey -t ed25519 -f "$dir/ssh" 2>/dev/null | grep ^ssh- >"$dir/ssh.pub"
	CROSS_COMPILE=aarch64-linux-gnu- KERNEL_DIR=$sysroot SYSROOT=$sysroot BUSYBOX=$sysroot/bin/busybox \
		MODULE=$cross/kmod/kdir/oncilla.ko OCMCTL=$cross/bin/ocmctl OUT=$dir KEY=$dir/key \
		SSH_KEY=$dir/ssh.pub OVERLAY=$overlay "$top/tools/dist/image/make-image" >&2

	export OCM_TEST_PAGE_KIB=$1 OCM_TEST_IMAGE=$dir OCM_TEST_LIB=$build/kselftest/oncilla/lib.sh
	export OCM_CLUSTER_APPEND="ocm.interface=eth1 ocm.soft-roce=1 ocm.ip=$RDMA_NET.2/24 ocm.mtu=9000"
	OCM_CLUSTER_APPEND+=" ocm.name=node1 ocm.nodes=node[0-1] ocm.lend=256M"
	exec "$here/cluster" run -k 6.12,image -m 512 -t 600 -- "$top/selftests/packaging/arm64.sh"
fi

# shellcheck source=selftests/lib/sh/lib.sh
. "$OCM_TEST_LIB"
PATIENCE=60
HELPERS=("$TEST_DIR" /tests)
# Whole pages on neither node, and rounded up differently if their pages differ.
ODD_SIZES=(1 5000 $((2 * 1024 * 1024 + 4097)))

# helper NODE COMMAND...: by the node's number
helper() {
	on "node$1" "OCM_TEST_SMALL=1 exec ${HELPERS[$1]}/${*:2}"
}

test_the_nodes_differ_and_meet() {
	local probe='uname -m; grep -m1 KernelPageSize /proc/self/smaps'

	cp "$OCM_TEST_IMAGE/key" "$POOL_KEY"
	node_up node0 --no-probe
	ocmctl wait --timeout 200
	expect_match "$(on node0 "$probe")" "x86_64.* 4 kB"
	expect_match "$(dbclient -y -y -i "$OCM_TEST_IMAGE/ssh" root@node1 "$probe" 2>/dev/null)" \
		"aarch64.* $OCM_TEST_PAGE_KIB kB"
}

test_each_holds_the_others_bytes_at_once() {
	local node pids=()

	for node in 0 1; do
		on "node$node" "echo \$\$; exec ${HELPERS[node]}/hold 16 1 $((1 - node))" >"$tmp/$node" &
		pids+=($!)
	done
	for node in 0 1; do
		eventually grep -qs ready "$tmp/$node"
		expect_eq "$(counter "node$((1 - node))" lent)" $((16 << 20))
	done
	for node in 0 1; do
		on "node$node" kill "$(head -n 1 "$tmp/$node")"
		wait "${pids[node]}"
	done
}

test_regions_of_odd_sizes() {
	local node

	for node in 0 1; do
		helper "$node" borrow 5000 $((1 - node))
		helper "$node" borrow $((2 * 1024 * 1024 + 4104)) $((1 - node))
	done
}

test_one_puts_a_file_and_the_other_gets_it() {
	local node size

	for size in "${ODD_SIZES[@]}"; do
		head -c "$size" /dev/urandom >"$tmp/file"
		for node in 0 1; do
			on "node$node" ocmctl put - "file-$size-$node" <"$tmp/file"
			on "node$((1 - node))" "ocmctl get file-$size-$node - && ocmctl rm file-$size-$node" |
				cmp - "$tmp/file"
		done
	done
}

# Each lends its own region, so the other must live with how its length was rounded.
test_both_write_to_the_same_pages() {
	local node

	for node in 0 1; do
		helper "$node" interleave "mixed-$node" 140000 "$node" &
		helper $((1 - node)) interleave "mixed-$node" 140000
		wait $!
	done
}

test_a_program_on_arm64_runs_beyond_its_memory_and_forks() {
	local said

	said=$(on node1 ocmctl run --local 8M -- /tests/allocate 12 fill fork check fill check 2>&1) ||
		fail "$said"
	echo "$said"
	expect_match "$said" "written [1-9][0-9.]* ?M"
}

# selftest NAME: on node1, with node0 as its donor
selftest() {
	on node1 "OCM_TEST_NODES='node1 node0' OCM_TEST_RSH=rsh OCM_TEST_SMALL=1 /tests/$1" &>"$tmp/log" ||
		fail "$(<"$tmp/log")"
	grep 'Totals:.* skip:0' "$tmp/log" || fail "$(<"$tmp/log")"
}

test_model_on_arm64() {
	selftest random_calls
}

test_ranges_on_arm64() {
	selftest range_ioctls
}

test_mapping_on_arm64() {
	selftest mapping
}

test_nothing_stays_lent() {
	eventually counter_is node0 lent 0
	eventually counter_is node1 lent 0
}

run_tests test_the_nodes_differ_and_meet test_each_holds_the_others_bytes_at_once \
	test_regions_of_odd_sizes test_one_puts_a_file_and_the_other_gets_it \
	test_both_write_to_the_same_pages test_a_program_on_arm64_runs_beyond_its_memory_and_forks \
	test_model_on_arm64 test_ranges_on_arm64 test_mapping_on_arm64 test_nothing_stays_lent
