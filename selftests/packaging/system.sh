#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Installing and uninstalling, and completion. Runs on the host, from the top of the tree.
# shellcheck source=selftests/lib/sh/tap.sh
. selftests/lib/sh/tap.sh
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
ocmctl=$root/usr/local/bin/ocmctl

# completions WORD...: for the last of them
completions() {
	COMP_WORDS=("$ocmctl" "$@") COMP_CWORD=$#
	_ocmctl "$ocmctl"
	echo "${COMPREPLY[*]}"
}

mkdir -p "$root"/usr/local/{bin,include,lib,libexec,share/man}
touch "$root/usr/local/bin/theirs"
before=$(find "$root" | sort)
MAKEFLAGS='' make -s install-user DESTDIR="$root" PREFIX=/usr/local
expect "make install succeeds" 0 $?

# shellcheck source=tools/dist/system/ocmctl.bash
. "$root/usr/local/share/bash-completion/completions/ocmctl"
expect "commands complete" "drain" "$(completions dra)"
expect "the selftest's options complete" "--soft-roce" "$(completions selftest --so)"
expect "options complete" "--key --key-grace" "$(completions up hosts --ke)"
expect "a wrapped program's options are its own" "" "$(completions run -- sort --)"

expect "help has an example" 1 "$("$ocmctl" help | grep -c '^Example')"

MAKEFLAGS='' make -s uninstall-user DESTDIR="$root" PREFIX=/usr/local
expect "make uninstall undoes it" "$before" "$(find "$root" | sort)"
finish
