#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Running a pool with ocmctl: what each command does, and what it says.
# shellcheck disable=SC2317
# shellcheck source=selftests/lib/sh/lib_ocmctl.sh
. "$(dirname "$0")/lib_ocmctl.sh"

rsh=${OCM_TEST_RSH:-ssh}

test_launch() {
	each_node node_unload
	ocmctl keygen "$tmp/key"
	printf '%s slots=2\n' "${NODES[@]}" >"$tmp/nodes"
	expect_eq "$(json '.launch | map(.result)' launch "$tmp/nodes" --ssh "$rsh" --send-key \
		--key "$tmp/key" --lend 32M --lease 77)" '["up","up","up"]'
	ocmctl wait --timeout "$PATIENCE"
	expect_eq "$(on "$third" ocmctl status -nbo rank,lend,lease_ms | xargs)" "2 $((32 * MiB)) 77000"

	# The key stays as it was, and one node's failure is only its own.
	on "$second" ocmctl down
	expect_match "$(! ocmctl launch "$tmp/nodes" --ssh "$rsh" 2>&1)" \
		"$second +failed +there is no key.*$third +up.*1 of 3 nodes did not come up"
}

test_up_keeps_what_it_is_not_told() {
	local settings='.status | [.lend, .timeout_ms, .lease_ms, .suspicion_ms, .copies, .tos, .port,
		.ack_timeout, .confirm_writes]'

	node_up "$here" --lend 1.5gib --timeout 2.5 --lease 1min --suspicion 0.25 --copies 2 \
		--tos 0x68 --ack-timeout 15 --confirm-writes 1 --port 4711 --no-probe
	expect_eq "$(json "$settings" status)" "[$((1536 * MiB)),2500,60000,250,2,104,4711,15,1]"
	expect_match "$(printf '%s\n' "$second" "$here" | ocmctl up - --lend 3Mb --no-probe)" \
		"$here is up as rank 1 of 2 nodes.* port 4711 on [a-z]+.*lending 3M"
	expect_eq "$(json "$settings" status)" "[$((3 * MiB)),2500,60000,250,2,104,4711,15,1]"
	expect_failure "cannot move to .* port 4712" ocmctl up "$POOL_NODEFILE" --port 4712

	ocmctl down
	expect_eq "$(json '.status | [.state, .rank, .lent]' status)" '["down",null,0]'
	printf '%s\n' "$here rdma_port=4712" "$second" >"$tmp/nodes"
	ocmctl up "$tmp/nodes" --key "$POOL_KEY" --no-probe --port 4711
	ocmctl up "$tmp/nodes" --no-probe
	expect_eq "$(ocmctl nodes --no-probe -no port | xargs)" "4712 4711"
	expect_eq "$(counter "$here" lend)" $(($(awk '/MemTotal/ { print $2 }' /proc/meminfo) >> 11 << 20))
}

test_up_refuses_and_changes_nothing() {
	# So little that what is free does not follow the machine's own use of memory.
	node_up "$here" --no-probe --lend 16M
	ocmctl status --json >"$tmp/before"
	expect_failure "standard input:2: unexpected 'b'" ocmctl up - --lend 1M <<<"$here"$'\na 2 b'
	expect_failure "is not in standard input" ocmctl up - --lend 1M <<<"$second"
	expect_failure "no interface of this machine" ocmctl up - <<<"$HOSTNAME addr=192.0.2.99"
	install -m 644 "$POOL_KEY" "$tmp/key"
	expect_failure "others can read" ocmctl up "$POOL_NODEFILE" --key "$tmp/key" --lend 1M
	expect_failure "as root" as_nobody ocmctl up "$POOL_NODEFILE" --lend 1M
	expect_failure "as root" as_nobody ocmctl lend 1M
	expect_failure "as root" as_nobody ocmctl down
	expect_eq "$(as_nobody ocmctl status --json)" "$(<"$tmp/before")"
}

test_listings() {
	pool_up
	expect_eq "$(ocmctl regions)" ""
	hold 4 1 2
	expect_match "$(ocmctl)" "$here, up, rank 0 of 3.*Borrows +4M, regions 1"
	expect_eq "$(json '.regions | map([.pid, .user, .name, .length, .health, .written])' regions)" \
		"[[$holder,\"root\",\"hold\",$((4 * MiB)),\"healthy\",$((4 * MiB))]]"
	expect_eq "$(as_nobody ocmctl regions --json)" '{"regions": []}'
	expect_eq "$(json '.nodes | map([.rank, .name, .state, .borrowed])' nodes --timeout "$PATIENCE")" \
		"[[0,\"$here\",\"up\",0],[1,\"$second\",\"up\",0],[2,\"$third\",\"up\",$((4 * MiB))]]"
	expect_eq "$(on "$third" ocmctl borrowers -no rank,name,state,lent | grep -v ' 0B$' | xargs)" \
		"0 $here up 4M"
	expect_failure "borrows 4M for 1 region.*--force" ocmctl down
	expect_failure "lends 4M.*ocmctl drain" on "$third" ocmctl down
	release
}

test_lend_and_drain() {
	pool_up --lend 0
	on "$second" ocmctl lend 16M
	hold 8 1 -1
	expect_match "$(on "$second" ocmctl lend 6M)" "8M is lent, so borrowers will move 2M"
	expect_failure "$here holds 8M.*no room on other nodes.*nothing is lost.*lend 6M" \
		on "$second" ocmctl drain
	expect_failure "timed out.*nothing is lost" on "$second" ocmctl drain --timeout 0.3

	on "$third" ocmctl lend 16M
	expect_match "$(on "$second" ocmctl drain)" "$second is drained"
	expect_eq "$(counter "$third" lent)" $((8 * MiB))
	release
}

# With no room elsewhere, the donor's memory comes back only as each holder ends.
test_drain_goes_on_while_it_makes_progress() {
	local holders=() drain

	pool_up --lend 0
	on "$second" ocmctl lend 64M
	for _ in {1..5}; do
		hold 1 1 1
		holders+=("$holder")
	done
	expect_failure "nothing moves.*nothing is lost" on "$second" ocmctl drain --stall-timeout 0.3

	on "$second" ocmctl drain --stall-timeout 4 &
	drain=$!
	for holder in "${holders[@]}"; do
		sleep 1
		release
	done
	wait "$drain"
}

test_drain_names_a_silent_borrower() {
	local addr mend said

	pool_up --suspicion 1
	hold 2 1 1
	addr=$(on "$second" ocmctl status -no addr)
	# Not netem: changing the root qdisc under traffic can stop Soft-RoCE for good.
	ip neighbour replace "$addr" lladdr 02:00:00:00:00:01 dev "$OCM_TEST_IFACE"
	mend=(ip neighbour flush to "$addr" dev "$OCM_TEST_IFACE" nud permanent)
	defer "${mend[@]}"
	expect_failure "$here holds 2M but has been silent.*timed out" \
		on "$second" ocmctl drain --timeout 2

	# The memory moves as soon as the link is back, so the next drain has to be watching.
	said=$(on "$second" ocmctl drain --timeout "$PATIENCE" | { read -r && "${mend[@]}" && cat; })
	expect_match "$said" "100%  2M of 2M moved.*is drained"
	release
}

test_wait() {
	local waiter

	pool_up
	on "$third" ocmctl down
	ocmctl wait 2 --timeout "$PATIENCE"
	ocmctl wait 1 --down --timeout "$PATIENCE"
	expect_failure "$third .* is not listening.*2 of 3 nodes up" ocmctl wait --timeout 1
	expect_failure "$second is still up.*1 of 2 nodes down" ocmctl wait --down --timeout 4
	expect_failure "lists only 3" ocmctl wait 4

	node_unload "$here"
	ocmctl wait --timeout $((3 * PATIENCE)) &
	waiter=$!
	node_up "$here"
	kill -0 "$waiter"
	node_up "$third"
	wait "$waiter"
}

test_monitor() {
	local text json

	pool_up --no-probe
	ocmctl monitor &>"$tmp/text" &
	text=$!
	ocmctl monitor --json >"$tmp/json" 2>"$tmp/said" &
	json=$!
	defer end_job "$text"
	defer end_job "$json"
	eventually grep -q listening "$tmp/text"
	eventually grep -q listening "$tmp/said"

	hold 1 1 1
	release
	eventually grep -q destroyed "$tmp/json"
	eventually counter_is "$second" lent 0
	on "$second" ocmctl down
	eventually grep -q "Z node $second down: " "$tmp/text"
	expect_match "$(<"$tmp/text")" "node $second up.*region [0-9]+ created: 1M, copies 1, user root"
	expect_eq "$(jq -sc 'map(select(.kind == "region") | [.event, .pid])' "$tmp/json")" \
		"[[\"created\",$holder],[\"destroyed\",$holder]]"

	node_unload "$here"
	eventually grep -q "was unloaded" "$tmp/text"
}

test_monitor_follows_health() {
	pool_up --no-probe
	ocmctl monitor --json >"$tmp/json" 2>"$tmp/said" &
	defer end_job $!
	eventually grep -q listening "$tmp/said"

	hold 1 1 1
	on "$second" ocmctl down --force
	eventually grep -q '"degraded"[,}]' "$tmp/json"
	node_up "$second"
	eventually grep -q '"lost"[,}]' "$tmp/json"
	expect_eq "$(jq -sc 'map(select(.event == "health") | .health) | unique' "$tmp/json")" \
		'["degraded","lost"]'
}

test_cap() {
	local group=/sys/fs/cgroup/ocmctl-test id

	pool_up
	defer node_unload "$here"
	mkdir $group
	defer rm -df $group
	ocmctl cap --runtime --user root 3M
	ocmctl cap --cgroup /ocmctl-test 1.5G
	ocmctl cap --peer "$second" 1M
	ocmctl cap --peer all 2M
	hold 2 1 1
	expect_eq "$(ocmctl cap -n | sort | xargs)" \
		"cgroup $group 1.5G 0B peer all 2M - peer $second 1M 0B user root 3M 2M"
	expect_failure "quota exceeded" "$TEST_DIR/hold" 2 1 1
	expect_match "$(ocmctl cap --runtime --user 0 1M 2>&1)" "already holds 2M"
	expect_eq "$(json '.cap | map([.uid, .limit])' cap --user root)" "[[0,$MiB]]"
	expect_failure "not a cgroup" ocmctl cap --cgroup /tmp 1M
	expect_failure "no user" ocmctl cap --runtime --user no-such-user 1M
	release

	id=$(stat -c %i $group)
	rmdir $group
	expect_eq "$(ocmctl cap --cgroup "$id" -no target)" "$id"
	ocmctl cap --cgroup "$id" none
	ocmctl cap --runtime --user root none
	ocmctl cap --peer "$second" none
	expect_eq "$(ocmctl cap -no target)" all
}

test_doctor() {
	local failed='[.doctor[] | select(.result == "fail") | .check]' before

	pool_up
	before=$(json '.nodes[1].read' nodes --no-probe)
	ocmctl doctor --key "$POOL_KEY" --json >"$tmp/out"
	expect_eq "$(jq -c '[.doctor[] | select(.latency_ns > 0 and .bandwidth > 0) | .rank]' "$tmp/out")" \
		'[1,2]'
	expect_eq "$(jq '[.doctor[] | select(.check == "keys")] | length' "$tmp/out")" 0
	(($(json '.nodes[1].read' nodes --no-probe) >= before + 4 * MiB))
	eventually counter_is "$second" lent 0
	eventually counter_is "$third" lent 0

	node_up "$second" --lend 0
	on "$third" ocmctl down
	install -m 644 "$POOL_KEY" "$tmp/key"
	expect_match "$(! ocmctl doctor --key "$tmp/key")" \
		"fix: run 'chmod 600.*$second answers; it lends nothing.*$third .*fix: run 'ocmctl up' there.*fail +borrow .*4 problems"

	node_unload "$here"
	expect_eq "$(json "$failed" doctor --key "$POOL_KEY")" '["module","node"]'
}

# doctor_with STAND-IN DIRECTORY
doctor_with() {
	# shellcheck disable=SC2016 # the inner shell expands them
	unshare -m sh -ec 'mount --bind "$0" "$1"; ocmctl doctor 0 || :' "$@"
}

test_doctor_checks_the_mtu_and_iommu() {
	local mtu='.doctor[] | select(.check == "mtu") | .result' card said

	node_up "$here" --no-probe
	card=$tmp/class/$(counter "$here" device | xargs)
	defer ip link set "$OCM_TEST_IFACE" mtu "$(<"/sys/class/net/$OCM_TEST_IFACE/mtu")"
	ip link set "$OCM_TEST_IFACE" mtu 9000
	expect_eq "$(json "$mtu" doctor 0 || :)" ok
	ip link set "$OCM_TEST_IFACE" mtu 1500
	expect_match "$(ocmctl doctor 0 || :)" "warn +mtu .*ip link set $OCM_TEST_IFACE mtu 9000"

	# A stand-in for the sysfs directory of an InfiniBand card.
	mkdir -p "$card"/{ports/1,device/iommu_group}
	echo InfiniBand >"$card/ports/1/link_layer"
	echo DMA-FQ >"$card/device/iommu_group/type"
	said=$(doctor_with "$tmp/class" /sys/class/infiniband)
	expect_match "$said" "warn +iommu .*iommu=pt.*warn +mtu .*subnet manager"
	[[ $said != *"mtu 9000"* ]]
	echo identity >"$card/device/iommu_group/type"
	[[ $(doctor_with "$tmp/class" /sys/class/infiniband) != *iommu* ]]
}

test_doctor_checks_the_stack() {
	local modules proof=

	modules=/lib/modules/$(uname -r)
	# Only symbol versions can tell, and Debian's newest kernels have none.
	[[ $(modinfo -F vermagic oncilla) != *modversions* ]] || proof=", which the module was built against"
	node_up "$here" --no-probe
	expect_match "$(ocmctl doctor 0 || :)" "ok +stack +the kernel's own RDMA stack$proof"$'\n'

	mkdir -p "$tmp/modules/updates"
	cp "$(modinfo -n ib_core)" "$(modinfo -n oncilla)" "$tmp/modules/updates"
	(cd "$tmp/modules" && printf '%s:\n' updates/* >modules.dep)
	expect_match "$(doctor_with "$tmp/modules" "$modules")" "warn +stack +the loaded RDMA stack is not the installed one"
	[[ $proof ]] || return 0

	# As if built with another Module.symvers: an import's version is the word before its name.
	perl -0777 -pi -e 's/.{4}(\0{4}ib_register_client\0{8})/ocm!$1/s' "$tmp/modules/updates/oncilla.ko"
	expect_match "$(doctor_with "$tmp/modules" "$modules")" \
		"warn +stack .*built against another RDMA stack than .*updates/ib_core.*rebuild the module"
	node_unload "$here"
	expect_match "$(doctor_with "$tmp/modules" "$modules")" "fail +stack .*built against another"
}

# In a mount namespace, with stand-ins for the group file and the device.
test_doctor_checks_permissions() {
	local said

	node_up "$here" --no-probe
	echo 'oncilla:x:4711:' >"$tmp/group"
	cp -a /dev/oncilla "$tmp/device"
	chgrp 4711 "$tmp/device"
	chmod 660 "$tmp/device"
	said=$(unshare -m sh -ec "mount --bind $tmp/group /etc/group; mount --bind $tmp/device /dev/oncilla
		setpriv --reuid 65534 --regid 65534 --clear-groups ocmctl doctor 0 || :
		chmod 666 /dev/oncilla; ocmctl doctor 0 || :")
	expect_match "$said" "fail +permissions +nobody is not in the group oncilla.*usermod"
	expect_match "$said" "warn +permissions +every user can borrow"
}

test_key_rotation() {
	pool_up
	ocmctl keygen "$tmp/key"
	expect_eq "$(ocmctl launch "$POOL_NODEFILE" --ssh "$rsh" --send-key --key "$tmp/key" \
		--key-grace 9000 | grep -c 'The key before stays valid for 2.5h')" 3
	on "$third" ocmctl up --key-grace 0
	node_up "$second" --no-probe
	expect_match "$(on "$second" ocmctl nodes --timeout "$PATIENCE" -no state,error | xargs)" \
		"^up - up - down EKEYREJECTED$"
	expect_match "$(on "$second" ocmctl up 2>&1)" "$third .* has a different cluster key"
}

run_tests test_launch test_up_keeps_what_it_is_not_told test_up_refuses_and_changes_nothing \
	test_listings test_lend_and_drain test_drain_goes_on_while_it_makes_progress \
	test_drain_names_a_silent_borrower test_wait test_monitor \
	test_monitor_follows_health test_cap test_doctor test_doctor_checks_the_mtu_and_iommu \
	test_doctor_checks_the_stack test_doctor_checks_permissions test_key_rotation
