#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# libocm as "make install" leaves it. Runs on the host, from the top of the tree.
# shellcheck source=selftests/lib/sh/tap.sh disable=SC2317 # the tests are called by name
. selftests/lib/sh/tap.sh
export LC_ALL=C
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
usr=$root/usr
strict=(-Wall -Wextra -pedantic -Werror -I"$usr/include" -L"$usr/lib")

functions() {
	cc -E -P -I"$usr/include" "$usr/include/oncillasync.h" | grep -oE '\bocm_[a-z_]+\(' | tr -d '(' | sort
}

test_install() {
	MAKEFLAGS='' make -s install-libocm DESTDIR="$root" PREFIX=/usr
	functions | grep -qx ocm_mmap
	[[ $(PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$usr/lib/pkgconfig \
		pkg-config --libs libocm) == *-locm* ]]
}

test_exports_are_the_header_and_versioned() {
	diff <(functions) <(nm -D --defined-only "$usr/lib/libocm.so" |
		awk '$2 != "A" { print sub(/@@LIBOCM_.*/, "", $3) ? $3 : "unversioned " $3 }' | sort)
}

test_static_library_keeps_to_its_prefix() {
	nm -g --defined-only "$usr/lib/libocm.a" | awk 'NF == 3 && $3 !~ /^ocm_/ { print; exit 1 }'
}

test_man_finds_every_function() {
	local name

	for name in $(functions); do
		man -M "$usr/share/man" -w 3 "$name" >"$root/page"
		grep -qE "^\.BI? \".*[ *]$name\(" "$(<"$root/page")" ||
			{ echo "no synopsis for $name"; false; }
	done
	man -M "$usr/share/man" -w 7 libocm oncillasync
}

test_pages_format_without_warnings() {
	local page

	for page in libocm/man/*; do
		groff -man -Tutf8 -ww -z "$page" 2>&1 | diff /dev/null -
	done
}

# Old programs count on it for these headers, and on these values.
test_header_stands_alone_in_c_and_cxx() {
	local std

	cat >"$root/alone.c" <<-'EOF'
		#include <oncillamem.h>
		typedef char first[OCM_LOCAL_HOST == 1 && OCM_REMOTE_RMA == 3 ? 1 : -1];
		typedef char last[OCM_REMOTE_RDMA == 5 && OCM_REMOTE_GPU == 7 ? 1 : -1];
		bool f(struct lib_alloc *a, uint8_t *p) { free(p); return ocm_is_remote(a); }
	EOF
	for std in c89 c11 c++98 c++20; do
		cc "${strict[@]}" -x "${std%%[0-9]*}" -std="$std" -fsyntax-only "$root/alone.c"
		cc "${strict[@]}" -x "${std%%[0-9]*}" -std="$std" -fsyntax-only "$usr/include/oncillasync.h"
	done
	cc "${strict[@]}" -include linux/oncilla.h -include oncillasync.h -fsyntax-only "$root/alone.c"
}

test_links_by_both_names_shared_and_static() {
	local source=$usr/share/doc/oncilla/examples/original.c compiler name

	for compiler in cc c++; do
		for name in ocm oncillamem; do
			$compiler "${strict[@]}" "$source" -l"$name" -o "$root/shared"
			[[ $(readelf -d "$root/shared") == *"[libocm.so.1]"* ]]
			$compiler "${strict[@]}" -static "$source" -l"$name" -o "$root/static"
		done
	done
}

run_tests test_install test_exports_are_the_header_and_versioned \
	test_static_library_keeps_to_its_prefix test_man_finds_every_function \
	test_pages_format_without_warnings test_header_stands_alone_in_c_and_cxx \
	test_links_by_both_names_shared_and_static
