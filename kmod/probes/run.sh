# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=sh
#
# run.sh PROBE.c "SYMVERS..." COMPILER ARG...: print what compat.h needs to know of one probe.
#
# NAME.c has an alternative for a kernel with OCM_HAVE_NAME, and one for a kernel without. Write
# them so that no kernel compiles both. If neither compiles, the probe is broken or the kernel has
# changed again, and that stops the build. required.c has no alternatives.
set -eu

probe=$1 symvers=$2
shift 2
set -- "$@" -w -fsyntax-only -include "$(dirname "$0")/probe.h" "$probe"
name=$(basename "$probe" .c)

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

# Prints a line in the compiler's form for each EXPORTS() that this module may not use.
unexported() {
	# shellcheck disable=SC2086 # a list of files
	awk -v probe="$probe" '
	FILENAME != probe { if ($5 !~ /^module:/) exported[$2] = 1; next }
	/^#line/ { split($0, part, "\""); feature = part[2] }
	/^EXPORTS\(/ {
		split($0, part, /[()]/)
		if (!(part[2] in exported))
			print feature ": error: " part[2] " is not exported"
	}' $symvers "$probe"
}

if [ "$name" = required ]; then
	if errors=$("$@" 2>&1); then
		errors=$(unexported)
		[ "$errors" ] || exit 0
	fi
	missing=$(printf '%s\n' "$errors" | sed -n 's/^needs \([^:]*\):.*/  - \1/p' | uniq)
	[ "$missing" ] || fail "$errors" "Oncilla cannot compile against this kernel's headers."
	fail "$errors" "Oncilla cannot be built for this kernel, which lacks:" "$missing"
fi

macro=OCM_HAVE_$(echo "$name" | LC_ALL=C tr '[:lower:]' '[:upper:]')
if with=$("$@" "-D$macro" 2>&1); then
	echo "#define $macro 1"
elif ! without=$("$@" 2>&1); then
	fail "With $macro:" "$with" "Without it:" "$without" \
		"Oncilla does not know this kernel's interface: neither form of probes/$name.c compiles."
fi
