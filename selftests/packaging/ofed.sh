#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# "make test-ofed": the module on a stand-in for MLNX_OFED. That is the RDMA core and Soft-RoCE
# of Debian's 6.12, built out of tree with another struct ib_device, and laid out as NVIDIA's
# packages are.
# shellcheck disable=SC2317 # the tests are called by name

# In loading order.
STACK=(ib_core ib_uverbs ib_cm iw_cm rdma_cm rdma_rxe)

# unpack_stand_in DIRECTORY
unpack_stand_in() {
	rm -rf "$1.new"
	mkdir -p "$1.new/include/linux"
	tar -C "$1.new" -I 'xz -T0' -xf "$("$here/kernel" source)" --strip-components=1 --wildcards \
		--no-wildcards-match-slash '*/drivers/infiniband/'{core,sw/rxe} '*/include/'{,uapi/}rdma
	# As in the real stack, the layout is right only after compat-2.6.h.
	echo '#define HAVE_VENDOR_FIELDS' >"$1.new/include/linux/compat-2.6.h"
	sed -i '/^struct ib_device {$/a #ifdef HAVE_VENDOR_FIELDS\n\tu64 vendor[9];\n#endif' \
		"$1.new/include/rdma/ib_verbs.h"
	cat >"$1.new/Kbuild" <<-EOF
		LINUXINCLUDE := -I$1/include -I$1/include/uapi \$(LINUXINCLUDE) \\
			-include $1/include/linux/compat-2.6.h
		obj-m := drivers/infiniband/core/ drivers/infiniband/sw/rxe/
	EOF
	mv "$1.new" "$1"
}

# install_stand_in KERNEL_DIR ROOT
install_stand_in() {
	local source=$build/ofed/${1##*/} release tree modules

	release=$(<"$1/release")
	tree=$2/usr/src/ofa_kernel/x86_64/$release
	modules=$2/lib/modules/$release/updates/dkms
	[[ -d $source ]] || unpack_stand_in "$source"
	make_top -C "$1/build" M="$source" KCFLAGS=-g0 CONFIG_DEBUG_INFO_BTF_MODULES= modules
	rm -rf "$2"
	mkdir -p "$tree" "$modules"
	cp -a "$source"/{include,Module.symvers} "$tree"
	find "$source" -name '*.ko' -exec cp -t "$modules" {} +
}

if [[ ! ${OCM_TEST_OFED-} ]]; then
	# shellcheck source=tools/dev/vm/lib.sh
	. "$(dirname "$(realpath "$0")")/../../tools/dev/vm/lib.sh"
	"$here/setup" 6.12 source
	kernel=$("$here/kernel" 6.12)
	export OCM_TEST_OFED=$build/ofed OCM_TEST_TOP=$top
	install_stand_in "$kernel" "$OCM_TEST_OFED/root"
	make_top user kmod-6.12
	"$top/tools/build-kmod" --strict "$kernel/build" "$OCM_TEST_OFED/kmod" OFA_ROOT="$OCM_TEST_OFED/root"
	exec "$here/cluster" run -k 6.12 -n 1 -c 2 --provider none -- "$top/selftests/packaging/ofed.sh"
fi

# shellcheck source=selftests/lib/sh/tap.sh
. "$OCM_TEST_TOP/selftests/lib/sh/tap.sh"

# is_refused MODULE_FILE
is_refused() {
	dmesg --clear
	if insmod "$1"; then
		echo "$1 was loaded"
		return 1
	fi
	dmesg | grep -m 1 'oncilla: disagrees about version of symbol'
}

test_the_kernels_stack_refuses_the_module_for_the_vendors() {
	modprobe rdma_cm
	is_refused "$OCM_TEST_OFED/kmod/oncilla.ko"
}

test_the_vendors_stack_loads() {
	local name

	rmmod rdma_ucm rdma_rxe rdma_cm iw_cm ib_cm ib_uverbs ib_core
	for name in "${STACK[@]}"; do
		insmod "$OCM_TEST_OFED/root/lib/modules/$(uname -r)/updates/dkms/$name.ko"
	done
	rdma link add rxe0 type rxe netdev "$OCM_TEST_IFACE"
}

test_it_refuses_the_module_for_the_kernels_stack() {
	is_refused "$(modinfo -n oncilla)"
}

test_the_module_for_it_lends_to_itself() {
	insmod "$OCM_TEST_OFED/kmod/oncilla.ko"
	ocmctl selftest --interface "$OCM_TEST_IFACE"
	rmmod oncilla
}

run_tests test_the_kernels_stack_refuses_the_module_for_the_vendors test_the_vendors_stack_loads \
	test_it_refuses_the_module_for_the_kernels_stack test_the_module_for_it_lends_to_itself
