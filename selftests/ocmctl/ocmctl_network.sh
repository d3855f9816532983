#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# From names to the RDMA network: sources of nodes, addresses, VLANs and bonds.
# shellcheck disable=SC2317
# shellcheck source=selftests/lib/sh/lib_ocmctl.sh
. "$(dirname "$0")/lib_ocmctl.sh"

iface=$OCM_TEST_IFACE
[[ $(rdma link show rxe0/1) == *"netdev $iface"* ]] || skip_all "this needs Soft-RoCE as rxe0"
NODES=("$here" "$second")

# private COMMAND...: with $tmp/hosts as the only source of names, and $tmp as /etc/oncilla
private() {
	echo 'hosts: files' >"$tmp/nsswitch"
	touch "$tmp/hosts"
	mkdir -p /etc/oncilla
	unshare -m sh -ec "mount --bind $tmp/hosts /etc/hosts; mount --bind $tmp /etc/oncilla
		mount --bind $tmp/nsswitch /etc/nsswitch.conf; exec \"\$@\"" sh "$@"
}

# both SCRIPT: on the two nodes, where $n is 1 and 2
both() {
	on "$here" "set -e; n=1; $1" </dev/null
	on "$second" "set -e; n=2; $1" </dev/null
}

data_crosses() {
	ocmctl wait --timeout "$PATIENCE"
	hold 2 1 1
	release
}

remove_rdma() {
	both 'ocmctl down --force; rdma link delete rxe0'
	defer both "ocmctl down --force; rdma link delete rxe0 2>/dev/null || :
		rdma link add rxe0 type rxe netdev $iface"
}

test_sources() {
	from() { private env -i "$@" "$(command -v ocmctl)" nodefile -no name | xargs; }

	printf 'b 2 all.q@b UNDEFINED\na 1 all.q@a UNDEFINED\n' >"$tmp/engine"
	printf '%s\n' b a b >"$tmp/repeats"
	expect_eq "$(from 'SLURM_JOB_NODELIST=n[09-10],a')" "n09 n10 a"
	expect_eq "$(from 'LSB_MCPU_HOSTS=b 4 a 2')" "b a"
	expect_eq "$(from 'LSB_HOSTS=b b a')" "b a"
	expect_eq "$(from "PBS_NODEFILE=$tmp/repeats")" "b a"
	expect_eq "$(from "LSB_DJOB_HOSTFILE=$tmp/repeats")" "b a"
	expect_eq "$(from SLURM_JOB_NODELIST= "PE_HOSTFILE=$tmp/engine")" "b a"
	expect_failure "SLURM_NODELIST:1: .*bad range" from 'SLURM_NODELIST=n[1'
	expect_failure "no nodes: name a node file" from
	echo site >"$tmp/nodes"
	expect_eq "$(from SLURM_JOB_NODELIST=a)" site
}

test_names_of_another_network() {
	addrs() { private ocmctl nodefile - -no addr "$@" | xargs; }

	ip link add ocm-mgmt type dummy
	defer ip link delete ocm-mgmt
	ip link add ocm-fast type dummy
	defer ip link delete ocm-fast
	ip address add 192.0.2.1/24 dev ocm-mgmt
	ip address add 198.51.100.1/24 dev ocm-fast
	cat >"$tmp/hosts" <<-END
		192.0.2.1 me
		192.0.2.2 Other other.example.org # a comment
		192.0.2.3 dual
		198.51.100.33 dual
		203.0.113.4 far
		198.51.100.1 me-ib
		198.51.100.22 other-ib.example.org
		127.0.1.1 $HOSTNAME
	END
	expect_eq "$(addrs --resolve <<<me,other,dual)" "192.0.2.1 192.0.2.2 192.0.2.3"
	expect_eq "$(addrs --interface ocm-fast <<<me,other,dual)" "198.51.100.1 198.51.100.2 198.51.100.33"
	expect_eq "$(addrs --suffix=-ib <<<other.example.org,me)" "198.51.100.22 198.51.100.1"
	expect_eq "$(addrs --resolve <<<"other,$HOSTNAME")" "192.0.2.2 192.0.2.1"
	expect_failure "input:1: far is 203.0.113.4, which is not on the network of ocm-fast" \
		addrs --interface ocm-fast <<<me,far
	expect_failure "no interface ocm-none" addrs --interface ocm-none <<<me
	expect_failure "input:2: cannot find the address of nowhere" addrs --resolve <<<$'me\nnowhere'
	expect_failure "me and me-ib are both this machine" addrs --resolve <<<me,me-ib
}

test_largest_cluster() {
	make_key
	node_unload "$here"
	defer ocmctl down
	{
		getent hosts "$here"
		awk 'BEGIN { for (i = 1; i < 65536; i++) printf "2001:db8::%x n%d\n", i, i }'
	} >"$tmp/hosts"
	private ocmctl up - --key "$POOL_KEY" --no-probe <<<"n[1-65535],$here"
	expect_eq "$(ocmctl status -no rank,nodes | xargs)" "65535 65536"
	expect_eq "$(ocmctl nodes --no-probe -no name,addr | sed -n '65535p' | xargs)" "n65535 2001:db8::ffff"
}

test_wait_reaches_past_dead_neighbours() {
	pool_up
	ip address add 198.51.100.254/24 dev "$iface"
	defer ip address delete 198.51.100.254/24 dev "$iface"
	POOL_LINES="$here,198.51.100.[1-100],$second,198.51.100.[101-200]" node_up "$here"
	defer ocmctl down
	ocmctl wait 2 --timeout $((2 * PATIENCE))
}

test_one_machine_alone() {
	make_key
	node_unload "$here"
	remove_rdma
	expect_failure "no RDMA device" ocmctl up - --key "$POOL_KEY" <<<"$here"
	expect_eq "$(rdma link)" ""
	expect_match "$(ocmctl up - --key "$POOL_KEY" --soft-roce <<<"$here")" \
		"Set up Soft-RoCE as rxe0 on $iface.*on rxe0"
	ocmctl down
	expect_match "$(ocmctl up - --key "$POOL_KEY" --soft-roce <<<localhost)" "^localhost is up .* on rxe0 .$iface"
	hold 2 1 -1
	release
}

# Whether Soft-RoCE outlives this depends on the kernel. The doctor's fixes must do on any.
test_doctor_cures_an_interface_that_was_down() {
	local fixes='.doctor[] | select(.result == "fail" and (.check | IN("port", "device"))) | .fix | split("\u0027")[1]'

	pool_up
	hold 2 1 1
	ip link set "$iface" down
	defer ip link set "$iface" up
	expect_eq "$(json "$fixes" doctor || :)" "ip link set $iface up"
	ip link set "$iface" up
	sh -ec "$(json "$fixes" doctor || :)"
	eventually ocmctl doctor >/dev/null
	release
}

test_ipv6() {
	both "ip address add 2001:db8:1::\$n/64 dev $iface nodad"
	defer both "ocmctl down --force; ip address delete 2001:db8:1::\$n/64 dev $iface"
	POOL_LINES=$'2001:db8:1::1\n2001:DB8:1:0::2' pool_up
	data_crosses
}

test_vlan() {
	remove_rdma
	both "ip link add link $iface name ocm-vlan up type vlan id 77
		ip address add 198.51.100.\$n/24 dev ocm-vlan"
	defer both 'ocmctl down --force; ip link delete ocm-vlan'
	POOL_LINES='198.51.100.[1-2]' pool_up --soft-roce
	expect_match "$(rdma link)" "rxe0/1 .* netdev $iface"
	data_crosses
	expect_match "$(ocmctl doctor)" "rxe0 serves ocm-vlan"
}

test_bond() {
	remove_rdma
	both "ip link add ocm-bond mtu \$(cat /sys/class/net/$iface/mtu) type bond mode active-backup
		ip link set $iface down
		ip link set $iface master ocm-bond
		ip link set ocm-bond up
		ip address add 198.51.100.\$n/24 dev ocm-bond"
	defer both "ocmctl down --force; rdma link delete rxe0 || :
		ip link delete ocm-bond; ip link set $iface up"
	export POOL_LINES='198.51.100.[1-2]'

	rdma link add rxe0 type rxe netdev "$iface"
	expect_failure "rxe0 is Soft-RoCE on $iface, where it misses" node_up "$here" --soft-roce
	rdma link delete rxe0

	pool_up --soft-roce
	expect_match "$(rdma link)" "rxe0/1 .* netdev ocm-bond"
	data_crosses
}

run_tests test_sources test_names_of_another_network test_largest_cluster \
	test_wait_reaches_past_dead_neighbours test_one_machine_alone \
	test_doctor_cures_an_interface_that_was_down test_ipv6 test_vlan test_bond
