#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Which RDMA stack kmod/ofed.mk chooses. Runs on the host, from the top of the tree.
# shellcheck source=selftests/lib/sh/tap.sh disable=SC2317,SC2154 # run_tests calls them, with $tmp
. selftests/lib/sh/tap.sh
NEW=5.14.0-570.el9.x86_64
OLD=5.14.0-503.el9.x86_64
KERNELS_OWN="-Ikernel |"

# flags [VARIABLE=VALUE...]: "INCLUDE FLAGS |SYMBOL FILES" for the kernel $NEW, or the error
flags() {
	# shellcheck disable=SC2016 # make expands them
	env -i PATH="$PATH" LINUXINCLUDE=-Ikernel make -s -f Kbuild src=. OFA_ROOT="$tmp" \
		KERNELRELEASE=$NEW UTS_MACHINE=x86_64 "$@" \
		--eval 'show: ; @echo "$$LINUXINCLUDE |$(KBUILD_EXTRA_SYMBOLS)"' 2>&1
}

put() {
	local file

	for file; do
		install -D /dev/null "$tmp/$file"
	done
}

put_tree() {
	put "$1"/{Module.symvers,include/rdma/ib_verbs.h,include/linux/compat-2.6.h}
}

# uses TREE [VARIABLE=VALUE...]
uses() {
	local tree=$tmp/$1

	diff <(flags "${@:2}" | sed 's/ -DOCM_OFED_CHECKSUM=[0-9]\+//') - <<-EOF
		-I$tree/include -I$tree/include/uapi -Ikernel -include $tree/include/linux/compat-2.6.h |$tree/Module.symvers
	EOF
}

# stops PATTERN [VARIABLE=VALUE...]
stops() {
	if flags "${@:2}" >"$tmp/output" || ! grep -q "$1" "$tmp/output"; then
		cat "$tmp/output"
		return 1
	fi
}

# Each case starts with the vendor's stack for an older kernel, which "default" points to.
setup_case() {
	put lib/modules/{$NEW,$OLD}/kernel/drivers/infiniband/core/ib_core.ko.xz \
		lib/modules/$NEW/extra/{other.ko,ib_core.ko.disabled} \
		lib/modules/$OLD/extra/mlnx-ofa_kernel/core/ib_core.ko
	put_tree usr/src/ofa_kernel/x86_64/$OLD
	ln -s x86_64/$OLD "$tmp/usr/src/ofa_kernel/default"
}

test_a_stack_for_another_kernel_is_ignored() {
	[[ $(flags) == "$KERNELS_OWN" ]]
}

test_headers_without_their_modules_are_ignored() {
	put_tree usr/src/ofa_kernel/x86_64/$NEW
	[[ $(flags) == "$KERNELS_OWN" ]]
}

test_the_tree_for_this_kernel_and_architecture() {
	put lib/modules/$NEW/extra/mlnx-ofa_kernel/core/ib_core.ko
	put_tree usr/src/ofa_kernel/aarch64/$NEW
	put_tree usr/src/ofa_kernel/x86_64/$NEW
	uses usr/src/ofa_kernel/x86_64/$NEW
	uses usr/src/ofa_kernel/aarch64/$NEW UTS_MACHINE=aarch64
}

test_the_tree_that_dkms_made() {
	put lib/modules/$NEW/updates/dkms/ib_core.ko.zst
	put_tree usr/src/ofa_kernel-dkms/x86_64/$NEW
	uses usr/src/ofa_kernel-dkms/x86_64/$NEW
}

test_a_weak_update_takes_the_tree_that_it_was_built_in() {
	mkdir "$tmp/lib/modules/$NEW/weak-updates"
	ln -s ../../$OLD/extra/mlnx-ofa_kernel/core/ib_core.ko "$tmp/lib/modules/$NEW/weak-updates"
	uses usr/src/ofa_kernel/x86_64/$OLD

	put lib/modules/$NEW/extra/ib_core.ko
	put_tree usr/src/ofa_kernel/x86_64/$NEW
	uses usr/src/ofa_kernel/x86_64/$NEW
}

test_missing_headers_name_their_packages() {
	put lib/modules/$NEW/updates/ib_core.ko
	stops "x86_64/$NEW. Install mlnx-ofa_kernel-devel .* mlnx-ofed-kernel-dkms"
}

test_the_variable_names_a_tree_or_none() {
	put lib/modules/$NEW/updates/ib_core.ko
	put_tree opt/ofed
	uses opt/ofed OFA_DIR="$tmp/opt/ofed"
	[[ $(flags OFA_DIR=none) == "$KERNELS_OWN" ]]
	stops "absolute path" OFA_DIR=opt/ofed
}

test_half_a_tree_is_refused() {
	local file

	for file in Module.symvers include/rdma/ib_verbs.h include/linux/compat-2.6.h; do
		put_tree opt/ofed
		rm "$tmp/opt/ofed/$file"
		stops "no $file" OFA_DIR="$tmp/opt/ofed"
	done
}

test_an_upgrade_of_the_stack_changes_the_flags() {
	local before

	put_tree opt/ofed
	before=$(flags OFA_DIR="$tmp/opt/ofed")
	echo 0x12345678 ib_alloc_mr >"$tmp/opt/ofed/Module.symvers"
	uses opt/ofed OFA_DIR="$tmp/opt/ofed"
	[[ $(flags OFA_DIR="$tmp/opt/ofed") != "$before" ]]
}

run_tests
