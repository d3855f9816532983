#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The compile probes stop the build, and say why, whenever they cannot give an answer.
# shellcheck source=tools/dev/vm/lib.sh
. "$(dirname "$(realpath "$0")")/../../tools/dev/vm/lib.sh"
# shellcheck source=selftests/lib/sh/tap.sh
. "$top/selftests/lib/sh/tap.sh"

kdir=$("$here/kernel" "$(default_kernel)")/build

# A module with one empty source and one of the probes. $tmp/front comes before the kernel's
# headers, as a vendor's RDMA stack does.
setup_case() {
	mkdir -p "$tmp"/{probes,front/{linux,rdma}}
	cp "$top/kmod/compat.mk" "$tmp"
	cp "$top"/kmod/probes/{run.sh,probe.h,required.c,wq_percpu.c} "$tmp/probes"
	: >"$tmp/empty.c"
	cat >"$tmp/Kbuild" <<-EOF
		obj-m += oncilla.o
		oncilla-y := empty.o
		LINUXINCLUDE := -I$tmp/front \$(LINUXINCLUDE)
		include \$(src)/compat.mk
	EOF
}

# For the cases that are not about it: it takes most of the time.
require_nothing() {
	: >"$tmp/probes/required.c"
}

build() {
	env -i PATH="$PATH" make -s -C "$kdir" M="$tmp" empty.o 2>&1
}

# stops_with TEXT...: the build fails with each TEXT in its output, and with no answer
stops_with() {
	local text

	if build >"$tmp/out"; then
		echo "the build went on"
		return 1
	fi
	for text; do
		grep -qF -- "$text" "$tmp/out" || { cat "$tmp/out" && false; }
	done
	[[ ! -e $tmp/probed.h && ! -e $tmp/empty.o ]]
}

test_the_answer_follows_the_headers_that_the_module_uses() {
	require_nothing
	echo 'enum { WQ_PERCPU };' >"$tmp/front/linux/workqueue.h"
	build
	[[ $(<"$tmp/probed.h") == "#define OCM_HAVE_WQ_PERCPU 1" ]]
	echo 'enum { WQ_UNBOUND };' >"$tmp/front/linux/workqueue.h"
	build
	[[ -e $tmp/probed.h && ! -s $tmp/probed.h ]]
}

test_a_renamed_header_does_not_select_the_old_form() {
	require_nothing
	sed -i 's|linux/workqueue.h|linux/renamed.h|' "$tmp/probes/wq_percpu.c"
	stops_with "linux/renamed.h: No such file" "neither form of probes/wq_percpu.c compiles"
}

test_a_mistake_in_the_new_form_does_not_select_the_old() {
	require_nothing
	echo 'enum { WQ_PERCPU };' >"$tmp/front/linux/workqueue.h"
	sed -i 's/^HAS(WQ_PERCPU)/HAS(WQ_PRECPU)/' "$tmp/probes/wq_percpu.c"
	stops_with "'WQ_PRECPU' undeclared" "neither form of probes/wq_percpu.c compiles"
}

test_a_broken_flag_is_not_taken_for_a_missing_feature() {
	echo 'ccflags-y += -fno-such-flag' >>"$tmp/Kbuild"
	stops_with -fno-such-flag "Oncilla cannot compile against this kernel's headers."
}

test_a_missing_feature_is_named() {
	: >"$tmp/front/rdma/rdma_cm.h"
	stops_with "'rdma_lock_handler' undeclared" "which lacks:"
	[[ $(grep '^  - ' "$tmp/out") == \
		"  - the RDMA connection manager (CONFIG_INFINIBAND_ADDR_TRANS)" ]]
}

test_a_function_that_is_not_exported_is_named() {
	printf '%s\n' '#line 1 "needs a way to start"' 'void start_kernel(void), dump_stack(void);' \
		'EXPORTS(dump_stack);' 'EXPORTS(start_kernel);' >"$tmp/probes/required.c"
	stops_with "  - a way to start"
	[[ $(grep -o '[a-z_]* is not exported' "$tmp/out") == "start_kernel is not exported" ]]
}

run_tests
