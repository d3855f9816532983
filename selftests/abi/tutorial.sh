#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The tutorial's commands work as they are printed, and print what it shows.
# shellcheck source=selftests/lib/sh/lib.sh disable=SC2317
. "$(dirname "$0")/lib.sh"

require_disturb
require_nodes 2
[[ ! -e /etc/oncilla/key && ! -e /etc/oncilla/nodes ]] || skip_all "this would replace /etc/oncilla"

tutorial() {
	sed "s/alpha/${NODES[0]}/g; s/beta/${NODES[1]}/g" "$TEST_DIR/tutorial.rst"
}

test_every_command() {
	local line said='' commands=0 lines=0 in_block=''

	pool_unload
	defer rm -f /etc/oncilla/{key,nodes}
	cd "$tmp"
	provide_ssh
	export CPATH=$TEST_DIR
	tutorial | sed -n '/^  #include </,/^  }/s/^  //p' >first.c

	while IFS= read -ru 3 line; do
		if [[ $line =~ ^\ \ ([^ ]+)#\ (.*) ]]; then
			said=$(on "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}" | tr -s ' ') || fail "failed: $line"
			in_block=1 commands=$((commands + 1))
		elif [[ $in_block && $line ]]; then
			grep -qxF -- "${line#  }" <<<"$said" || fail "\"$line\" is not in: $said"
			lines=$((lines + 1))
		else
			in_block=
		fi
		[[ $line != *name,read,written ]] ||
			(($(ocmctl nodes -nbo written | sort -n | tail -n 1) > 16 << 20))
	done 3< <(tutorial)
	((commands > 10 && lines > 3))
}

run_tests test_every_command
