#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The RPMs of "make rpm", as far as Debian can show: rpmlint, and then rpm installs, upgrades and
# removes them in a throwaway copy of a fresh Debian, whose DKMS builds the module. No systemd runs
# there, and nothing is loaded. Needs root.
# shellcheck disable=SC2317,SC2154 # run_tests calls the tests by name, with $tmp
# shellcheck source=tools/dev/vm/lib.sh
. "$(dirname "$(realpath "$0")")/../../tools/dev/vm/lib.sh"
# shellcheck source=selftests/lib/sh/tap.sh
. "$top/selftests/lib/sh/tap.sh"

dir=$build/rpm-test
root=$dir/root
OLD=0.0.1

if [[ ! ${OCM_TEST_DEBIAN-} ]]; then
	"$here/setup" rpm rpm-test 6.1 6.12
	OCM_TEST_DEBIAN=$("$here/debian-root")
	make_top rpm BUILD="$dir/old" VERSION=$OLD >/dev/null
	export OCM_TEST_DEBIAN
	exec unshare --mount --net --pid --fork --mount-proc "$0"
fi

version=$(make_top print-VERSION)
release=$(<"$("$here/kernel" 6.12)/release")
mkdir -p "$root" "$dir/scratch"
mount -t tmpfs scratch "$dir/scratch"
mkdir "$dir"/scratch/{upper,work}
mount -t overlay -o "lowerdir=$OCM_TEST_DEBIAN,upperdir=$dir/scratch/upper,workdir=$dir/scratch/work" \
	debian "$root"
mount -t proc proc "$root/proc"
# One kernel with headers is enough, and shows that one without is passed over.
rm "$root"/lib/modules/6.1.*/build

inside() {
	chroot "$root" env -i PATH=/usr/sbin:/usr/bin "$@"
}

# in_rpm ARGUMENT...: leaves the output in $tmp/log. Debian's packages are not in rpm's database.
in_rpm() {
	env -i rpm --root "$root" --dbpath /var/lib/rpm --nodeps "$@" &>"$tmp/log" ||
		{ cat "$tmp/log"; return 1; }
}

# logged PATTERN
logged() {
	grep -q "$1" "$tmp/log" || { cat "$tmp/log"; return 1; }
}

test_rpmlint_finds_nothing() {
	rpmlint --strict --rpmlintrc "$top/tools/dist/rpm/rpmlintrc" "$build"/rpm/{,source/}*.rpm \
		>"$tmp/log" || { cat "$tmp/log"; return 1; }
}

test_the_tools_provide_no_library() {
	rpm -qp --provides "$build"/rpm/oncilla-tools-*.rpm >"$tmp/log"
	diff /dev/null <(grep -v '^\(config(\)\?oncilla-tools' "$tmp/log")
}

test_a_vendors_stack_without_headers_fails_the_build_loudly() {
	install -D /dev/null "$root/lib/modules/$release/extra/mlnx-ofa_kernel/ib_core.ko"
	in_rpm -i "$dir"/old/rpm/*.rpm
	logged 'posttrans(oncilla-dkms.* scriptlet failed'
	grep -q 'Install mlnx-ofa_kernel-devel' "$root/var/lib/dkms/oncilla/$OLD/build/make.log"
}

test_the_group_the_service_and_the_tools_are_there() {
	inside getent group oncilla >/dev/null
	inside systemd-analyze verify --man=no oncilla.service
	inside systemctl enable --quiet oncilla
	[[ $(inside ocmctl --version) == *"$OLD"* ]]
	[[ -f $root/usr/lib64/oncilla/libocm-preload.so && -f $root/usr/lib/udev/rules.d/60-oncilla.rules ]]
}

test_an_example_builds() {
	# shellcheck disable=SC2016 # for the shell in there
	inside PKG_CONFIG_PATH=/usr/lib64/pkgconfig sh -c \
		'cc /usr/share/doc/oncilla/examples/array.c $(pkg-config --cflags --libs libocm) -o /tmp/array'
	readelf -d "$root/tmp/array" | grep -F '[libocm.so.1]' >/dev/null
}

test_an_upgrade_keeps_the_settings_and_replaces_the_source() {
	echo DRAIN_SECONDS=5 >>"$root/etc/oncilla/options"
	in_rpm -U "$build"/rpm/*.rpm
	diff <(inside dkms status) - <<<"oncilla/$version: added"
	[[ ! -e $root/usr/src/oncilla-$OLD ]]
	grep -qx DRAIN_SECONDS=5 "$root/etc/oncilla/options"
	inside systemctl is-enabled --quiet oncilla
}

# With the same version, the old package's scriptlet must not remove the new one's module.
test_dkms_takes_the_variable_and_a_reinstall_builds_the_module() {
	echo 'MAKE[0]+=" OFA_DIR=none"' >"$root/etc/dkms/oncilla.conf"
	in_rpm --reinstall "$build"/rpm/oncilla-dkms-*.rpm
	diff <(inside dkms status) - <<<"oncilla/$version, $release, x86_64: installed"
	[[ $(inside modinfo -k "$release" -F vermagic oncilla) == "$release "* ]]
	rm "$root/etc/dkms/oncilla.conf"
}

test_removing_leaves_only_the_changed_settings() {
	in_rpm -e oncilla-dkms oncilla-tools libocm1 libocm-devel
	diff <(cd "$dir/scratch/upper" && find . ! -type c \( -ipath '*oncilla*' -o -name '*ocm*' \)) - <<-EOF
		./etc/oncilla
		./etc/oncilla/options.rpmsave
	EOF
	diff /dev/null <(grep oncilla "$root/lib/modules/$release/modules.dep")
}

run_tests test_rpmlint_finds_nothing test_the_tools_provide_no_library \
	test_a_vendors_stack_without_headers_fails_the_build_loudly \
	test_the_group_the_service_and_the_tools_are_there test_an_example_builds \
	test_an_upgrade_keeps_the_settings_and_replaces_the_source \
	test_dkms_takes_the_variable_and_a_reinstall_builds_the_module \
	test_removing_leaves_only_the_changed_settings
