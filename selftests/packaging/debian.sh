#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# "make test-install": the packages, and an install from source, on a fresh Debian.
# That runs under its own systemd on node0, which can so shut it down and watch.
# shellcheck disable=SC2317 # the tests are called by name
COMPILERS=/usr/lib/ccache:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
# shellcheck disable=SC2016 # for the shell in there
INSTALL_PACKAGES='apt-get -qq -o DPkg::Path=$PATH install -y --no-install-recommends /mnt/deb/*.deb
	for kernel in /lib/modules/*; do dkms autoinstall -k ${kernel##*/}; done'
# shellcheck disable=SC2016
BUILD_SOURCE='git clone -q file:///srv oncilla; cd oncilla; make -sj$(nproc)'

# An emulated guest would compile for half an hour. So the same builds first run here,
# in a throwaway copy of the root, and leave their objects in a compiler cache.
prime_compiler_cache() {
	local dir=$build/install-test

	rm -rf "$dir"
	mkdir -p "$dir"/{root,scratch} "$build/ccache"
	unshare --mount --net --pid --fork sh -ec "cd '$dir'; mount -t tmpfs scratch scratch
		mkdir scratch/upper scratch/work
		mount -t overlay -o 'lowerdir=$1,upperdir=scratch/upper,workdir=scratch/work' debian root
		cd root; mount -t proc proc proc; mount --bind -o ro '$top' srv; mount --bind '$build' mnt
		exec chroot . env -i HOME=/root PATH=$COMPILERS CCACHE_DIR=/mnt/ccache bash -ec \"\$0\"" \
		"cd; $INSTALL_PACKAGES; $BUILD_SOURCE KDIR=\$(echo /lib/modules/6.12*/build)" &>"$dir/log" ||
		die "building in the Debian root failed: see $dir/log"
}

if [[ ! ${OCM_TEST_DEBIAN-} ]]; then
	# shellcheck source=tools/dev/vm/lib.sh
	. "$(dirname "$(realpath "$0")")/../../tools/dev/vm/lib.sh"
	"$here/setup" test deb tools 6.1 6.12
	make_top user selftests kmod-6.1 kmod-6.12
	OCM_TEST_DEBIAN=$("$here/debian-root")
	have_kvm || prime_compiler_cache "$OCM_TEST_DEBIAN"
	export OCM_TEST_DEBIAN OCM_TEST_TOP=$top OCM_TEST_BUILD=$build
	exec "$here/cluster" run -k 6.12,6.1,6.12 -n 3 -c 2,1 -m 3072,512 -t 3600 -- "$top/selftests/packaging/debian.sh"
fi

# shellcheck source=selftests/lib/sh/lib.sh
. "$OCM_TEST_BUILD/kselftest/oncilla/lib.sh"
PATIENCE=120
ROOT=/tmp/debian/root
CHANGES=/tmp/debian/changes

inside() {
	nsenter -at "$(</tmp/debian/pid)" env -i HOME=/root DEBIAN_FRONTEND=noninteractive \
		CCACHE_DIR=/mnt/ccache CCACHE_READONLY=1 CCACHE_NOSTATS=1 CCACHE_TEMPDIR=/tmp \
		PATH=$COMPILERS bash -eo pipefail -c "cd; $*"
}

has_booted() {
	pgrep -P "$(</tmp/debian/parent)" -x systemd >/tmp/debian/pid &&
		[[ $(inside systemctl is-system-running 2>&1) =~ ^(running|degraded)$ ]]
}

boot() {
	local group

	group=$(mktemp -dp /sys/fs/cgroup)
	(
		echo "$BASHPID" >"$group/cgroup.procs"
		exec unshare --pid --mount --cgroup --uts --fork sh -ec "cd $ROOT
			mount -t proc proc proc; mount -t sysfs sys sys; mount --rbind /dev dev
			mount --bind '$OCM_TEST_TOP' srv; mount --bind '$OCM_TEST_BUILD' mnt
			pivot_root . .; umount -l .
			exec env -i container=other /lib/systemd/systemd --show-status=no"
	) &>/tmp/debian/boot.log &
	echo $! >/tmp/debian/parent
	(eventually has_booted) || fail "$(cat /tmp/debian/boot.log; inside systemctl list-jobs)"
}

shut_down() {
	inside systemctl poweroff || true
	eventually test ! -e "/proc/$(</tmp/debian/pid)"
}

# The others lend and borrow with the module and tools of the checkout.
pool_with_us() {
	node_up node1 --no-probe
	node_up node2 --no-probe
	mkdir -p $ROOT/etc/oncilla
	cp "$POOL_KEY" $ROOT/etc/oncilla/key
	printf '%s\n' "${NODES[@]}" >$ROOT/etc/oncilla/nodes
	inside systemctl start oncilla '&&' ocmctl wait
}

# The main job, built outside any checkout, by a user in the group.
run_example() {
	inside "rm -rf /tmp/user; install -do nobody /tmp/user; cd /tmp/user
		setpriv --reuid nobody --regid nogroup --groups oncilla sh -ec '
			cc $1/array.c \$(pkg-config --cflags --libs libocm) -o array
			./array 8 >sum; ocmctl run --quiet -- true'
		grep -x '1048576 numbers sum to 549755289600' sum"
	expect_failure "Permission denied" inside setpriv --reuid nobody --clear-groups /tmp/user/array
	inside "/mnt/kselftest/oncilla/hold 8 1 -1 >/tmp/held & until [ -s /tmp/held ]; do kill -0 \$!; sleep 1; done
		ocmctl nodes -nbo written | awk '{ n += \$1 } END { exit n < 8 * 2^20 }'
		kill \$!; wait \$!; rm -r /tmp/user /tmp/held"
}

nothing_is_left() {
	expect_eq "$(find $CHANGES -path "$CHANGES/root/oncilla" -prune -o ! -type c \
		\( -iname '*oncilla*' -o -name '*ocm*' \) -print)" ""
	expect_eq "$(grep -rl oncilla $CHANGES/etc/group $CHANGES/usr/lib/modules || true)" ""
}

# node1 keeps a region on us, and checks it at the end.
lend_to_node1() {
	on node1 "$TEST_DIR/hold 8 1 0 >/tmp/held 2>&1 & echo \$! >/tmp/holder; wait \$!
		echo \$? >/tmp/verdict" &>/dev/null &
	eventually on node1 grep -qs ready /tmp/held
}

verdict_of_node1() {
	# shellcheck disable=SC2016 # node1 expands it
	on node1 'kill $(cat /tmp/holder)'
	eventually on node1 test -s /tmp/verdict
	on node1 'cat /tmp/verdict; rm /tmp/verdict /tmp/held'
}

test_debian_boots() {
	mkdir -p $ROOT $CHANGES /tmp/debian/work
	mount -t overlay -o "lowerdir=/host$OCM_TEST_DEBIAN,upperdir=$CHANGES,workdir=/tmp/debian/work" \
		debian $ROOT
	cp /etc/hosts $ROOT/etc
	hostname >$ROOT/etc/hostname
	# The interfaces and the console stay node0's.
	ln -s /dev/null $ROOT/etc/systemd/network/99-default.link
	ln -s /dev/null $ROOT/etc/systemd/system/getty.target
	boot
}

test_packages_install_and_dkms_builds_for_both_kernels() {
	inside "$INSTALL_PACKAGES" >"$tmp/log" 2>&1 ||
		fail "$(tail -n 30 "$tmp/log")"
	expect_match "$(inside dkms status oncilla)" '6\.1\.[^:]*: installed.*6\.12\.[^:]*: installed'
	inside modprobe oncilla '&&' udevadm settle
	expect_eq "$(inside stat -c %G:%a /dev/oncilla)" oncilla:660
	expect_match "$(inside modinfo -n oncilla)" /updates/dkms/
	on node1 'cat >/tmp/dkms.ko && insmod /tmp/dkms.ko && rmmod oncilla' \
		<"$(echo $ROOT/usr/lib/modules/6.1.*/updates/dkms/oncilla.ko)"
}

test_the_service_joins_and_an_example_maps_remote_memory() {
	pool_with_us
	run_example /usr/share/doc/libocm-dev/examples
}

test_python_maps_remote_memory() {
	expect_eq "$(inside python3 - <<-'END'
		import oncilla
		array = oncilla.empty(1 << 20, "u4")
		array[:] = 3
		print(oncilla.__file__, array.sum())
	END
	)" "/usr/lib/python3/dist-packages/oncilla/__init__.py $((3 << 20))"
}

test_a_shutdown_drains_and_a_boot_joins() {
	lend_to_node1
	shut_down
	expect_eq "$(counter node2 lent)" $((8 << 20))
	expect_eq "$(verdict_of_node1)" 0
	rmmod oncilla
	boot
	inside ocmctl wait
}

test_the_service_joins_when_the_device_comes_late() {
	inside systemctl stop oncilla
	rdma link delete rxe0
	expect_failure "oncilla.service failed" inside systemctl start oncilla
	rdma link add rxe0 type rxe netdev "$OCM_TEST_IFACE"
	inside ocmctl wait
}

test_with_no_room_a_stop_loses_nothing_and_a_shutdown_logs_the_loss() {
	on node2 ocmctl lend 0 >/dev/null
	lend_to_node1
	inside systemctl stop oncilla
	expect_eq "$(inside ocmctl status -nbo lent)" $((8 << 20))
	inside systemctl start oncilla
	shut_down
	boot
	expect_match "$(inside journalctl -u oncilla -o cat)" \
		"Could not move.*node1.*Could not move.*node1.*Leaving anyway"
	expect_match "$(verdict_of_node1)" '^[1-9]'
}

test_purging_leaves_nothing() {
	inside apt-get -qq purge -y oncilla-dkms oncilla-tools libocm1 libocm-dev python3-oncilla \
		>"$tmp/log" 2>&1 || fail "$(tail -n 30 "$tmp/log")"
	[[ ! -d /sys/module/oncilla ]]
	nothing_is_left
}

test_from_source() {
	inside "$BUILD_SOURCE; make -s install" >"$tmp/log" 2>&1 || fail "$(tail -n 30 "$tmp/log")"
	inside systemctl daemon-reload
	pool_with_us
	run_example /usr/local/share/doc/oncilla/examples
	inside 'systemctl stop oncilla; rmmod oncilla; rm -r /etc/oncilla; make -sC oncilla uninstall'
	nothing_is_left
	shut_down
}

run_tests test_debian_boots test_packages_install_and_dkms_builds_for_both_kernels \
	test_the_service_joins_and_an_example_maps_remote_memory test_python_maps_remote_memory \
	test_a_shutdown_drains_and_a_boot_joins test_the_service_joins_when_the_device_comes_late \
	test_with_no_room_a_stop_loses_nothing_and_a_shutdown_logs_the_loss test_purging_leaves_nothing \
	test_from_source
