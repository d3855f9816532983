#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Builds a memory node, and boots it as node2: with DHCP, then with a command line.
# shellcheck disable=SC2317,SC2153 # the tests are called by name
if [[ ! ${OCM_TEST_IMAGE-} ]]; then
	# shellcheck source=tools/dev/vm/lib.sh
	. "$(dirname "$(realpath "$0")")/../../tools/dev/vm/lib.sh"
	dir=$build/image-test
	rm -rf "$dir"
	mkdir -p "$dir"/overlay/etc/{start,stop}.d
	"$here/setup" image
	"$build/bin/ocmctl" keygen "$dir/key" >/dev/null
	dropbearkey -t ed25519 -f "$dir/ssh" 2>/dev/null | grep ^ssh- >"$dir/ssh.pub"
	printf '%s\n' "$RDMA_NET".{"1 node0","2 node1","3 node2"} >"$dir/overlay/etc/hosts"
	printf '#!/bin/sh\necho started >/run/mine\n' >"$dir/overlay/etc/start.d/mine"
	printf '#!/bin/sh\necho stopped | nc node0 7000\nexec sleep 600\n' >"$dir/overlay/etc/stop.d/mine"
	chmod +x "$dir"/overlay/etc/*.d/mine
	OUT=$dir KEY=$dir/key SSH_KEY=$dir/ssh.pub OVERLAY=$dir/overlay DRIVERS=mlx5_ib,igb \
		"$top/tools/dist/image/make-image" >&2

	export OCM_TEST_IMAGE=$dir OCM_TEST_LIB=$build/kselftest/oncilla/lib.sh
	OCM_TEST_BUSYBOX=$("$here/kernel" busybox)/bin/busybox
	export OCM_TEST_BUSYBOX
	settings="ocm.interface=eth1 ocm.soft-roce=1 ocm.log=6"
	[[ ${1-} != static ]] ||
		settings+=" ocm.ip=$RDMA_NET.3/24 ocm.mtu=9000 ocm.name=node2 ocm.nodes=node[0-2]"
	OCM_CLUSTER_APPEND=$settings OCM_TEST_ADDRESS=$RDMA_NET.3 OCM_TEST_WAY=${1-dhcp} \
		exec "$here/cluster" run -k "$(default_kernel),$(default_kernel),image" -n 3 \
		-m 512,512,2048 -t 300 -- "$top/selftests/packaging/image.sh"
fi

# shellcheck source=selftests/lib/sh/lib.sh
. "$OCM_TEST_LIB"
PATIENCE=60
busybox=/host$OCM_TEST_BUSYBOX

on_image() {
	dbclient -y -y -i "$OCM_TEST_IMAGE/ssh" root@node2 "$@" 2>/dev/null
}

test_the_initramfs_is_small_and_private() {
	echo "$(stat -c %s "$OCM_TEST_IMAGE/initramfs") bytes"
	(($(stat -c %s "$OCM_TEST_IMAGE/initramfs") < 16 << 20))
	expect_eq "$(stat -c %a "$OCM_TEST_IMAGE/initramfs")" 600
}

test_it_boots_and_wait_sees_it() {
	touch "$tmp/leases"
	cat >"$tmp/dhcp" <<-END
		interface $OCM_TEST_IFACE
		start $OCM_TEST_ADDRESS
		end $OCM_TEST_ADDRESS
		lease_file $tmp/leases
		option subnet 255.255.255.0
		option mtu 9000
		option hostname node2
		option 224 $(printf 'ocm.nodes=node[0-2] ocm.lend=99%% ocm.log=2' | od -An -v -tx1 | tr -d ' \n')
	END
	if [[ $OCM_TEST_WAY == dhcp ]]; then
		"$busybox" udhcpd -f "$tmp/dhcp" &>/dev/null &
		defer kill $!
	fi
	cp "$OCM_TEST_IMAGE/key" "$POOL_KEY"
	node_up node0 --no-probe
	node_up node1 --no-probe
	ocmctl wait --timeout 100
}

test_ssh_and_the_users_additions() {
	expect_eq "$(on_image cat /run/mine)" started
	expect_match "$(on_image cat /proc/modules)" "igb.*mlx5_ib"
	expect_eq "$(on_image cut -f 1 /proc/sys/kernel/printk)" 6
	dropbearkey -t ed25519 -f "$tmp/other" &>/dev/null
	expect_failure "No auth methods" dbclient -y -y -i "$tmp/other" root@node2 true
}

test_it_lends_over_85_percent() {
	local mib=$((2048 * 85 / 100 + 1))

	echo "$(($(on_image ocmctl status -nbo free) >> 20)) of 2048 MiB are on offer"
	"$TEST_DIR/reserve" "$mib" 2
}

test_it_serves_a_region_and_drains_it_at_shutdown() {
	local holder

	"$TEST_DIR/hold" 8 1 2 >"$tmp/held" &
	holder=$!
	eventually grep -qs ready "$tmp/held"
	(($(on_image ocmctl status -nbo lent) >= 8 << 20))
	timeout 100 "$busybox" nc -l -p 7000 >"$tmp/heard" &
	on_image poweroff || true
	eventually grep -q stopped "$tmp/heard"
	power kill node2
	expect_eq "$(counter node1 lent)" $((8 << 20))
	kill "$holder"
	wait "$holder"
}

run_tests test_the_initramfs_is_small_and_private test_it_boots_and_wait_sees_it \
	test_ssh_and_the_users_additions test_it_lends_over_85_percent \
	test_it_serves_a_region_and_drains_it_at_shutdown
