# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# For shell tests that run on the host. They start at the top of the tree, and each
# case runs in an empty directory.
# shellcheck source=selftests/lib/sh/tap.sh
. selftests/lib/sh/tap.sh

top=$PWD
build=$(realpath "${BUILD:-build}")
export LC_ALL=C

setup_case() {
	cd "$tmp" || exit
}

# Names the line of the test case. The last three frames are the case's call, run_tests and main.
fail() {
	echo "line ${BASH_LINENO[-4]}: $*" | head -n 40
	exit 1
}

# same SEEN WANTED
same() {
	[[ $1 == "$2" ]] || fail "got \"$1\", wanted \"$2\""
}
