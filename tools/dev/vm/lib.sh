# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
# What the scripts that use the test cluster share: $top is the checkout, $here is
# this directory, and $build is the build directory.
set -euo pipefail
shopt -s inherit_errexit

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../..")
here=$top/tools/dev/vm
build=$(cd "$top" && realpath -m "${BUILD:-build}")
PATH=$PATH:/usr/sbin:/sbin

# Node N has the address N + 1 in each of these networks.
RDMA_NET=10.77.0
RDMA_NET6=fd77::
MGMT_NET=10.78.0

say() {
	echo "${0##*/}: $*" >&2
}

die() {
	say "$@"
	exit 1
}

# quote WORD...: for any POSIX shell
quote() {
	local word

	for word; do
		printf "'%s' " "${word//\'/\'\\\'\'}"
	done
}

# make_top ARG...: make in the checkout, on every CPU unless told otherwise
make_top() {
	[[ ${MAKEFLAGS-} == *-j* ]] || set -- -j"$(nproc)" "$@"
	make -s -C "$top" "$@"
}

# in_idle_time COMMAND...: run it on the CPU time that the guests leave. Each guest is
# a session of its own, and with autogroup scheduling nice alone does not yield to those.
in_idle_time() {
	# shellcheck disable=SC2016 # the inner shell expands it
	setsid -w sh -c '{ echo 19 >/proc/self/autogroup; } 2>/dev/null; exec nice -n 19 "$@"' sh "$@"
}

# Prints the host's Debian release, if it is one that has the packages that the tests use.
debian_release() {
	grep -qsx ID=debian /etc/os-release || return 0
	sed -En 's/^VERSION_CODENAME=(bookworm|trixie)$/\1/p' /etc/os-release
}

on_debian() {
	[[ $(debian_release) ]]
}

# Prints the host's Debian apt sources, and no third party's.
debian_sources() {
	# shellcheck disable=SC2016 # apt expands them
	apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' | sort -u
}

default_kernel() {
	if on_debian; then echo 6.12; else echo host; fi
}

have_kvm() {
	grep -qwE 'vmx|svm' /proc/cpuinfo && [[ -w /dev/kvm ]]
}
