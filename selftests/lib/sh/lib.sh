# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# Every shell test that runs on a cluster sources this file, and the C tests start
# the pool through it. It is installed in TEST_DIR, with the tests and helpers.
#
#   OCM_TEST_NODES    host names, this machine first
#   OCM_TEST_RSH      runs a command on a host, as ssh does (the default)
#   OCM_TEST_DISTURB  tests may reconfigure the pool and cut nodes off
#   OCM_TEST_IFACE    the RDMA Ethernet interface of every node
#   OCM_TEST_POWER    takes kill, boot, freeze or thaw, and a host
#   OCM_TEST_SMALL    the kernel is slow: use small sizes
#   OCM_TEST_ENCRYPT  the pool encrypts by default

TEST_DIR=$(cd "${BASH_SOURCE[0]%/*}" && pwd)
# shellcheck source=selftests/lib/sh/tap.sh
. "$TEST_DIR/tap.sh"
read -ra NODES <<<"${OCM_TEST_NODES:-$HOSTNAME}"
POOL_KEY=/run/oncilla-test.key
POOL_NODEFILE=/run/oncilla-test.nodes
POOL_DEFAULTS="--lend 256M --copies 1 --timeout 30 --lease 120 --suspicion 3"
PATIENCE=20
if [[ ${OCM_TEST_SMALL-} ]]; then
	POOL_DEFAULTS="--lend 128M --copies 1 --timeout 50 --lease 120 --suspicion 15"
	PATIENCE=60
fi
[[ ! ${OCM_TEST_ENCRYPT-} ]] || POOL_DEFAULTS+=" --encrypt 1"

# scaled NORMAL SMALL
scaled() {
	if [[ ${OCM_TEST_SMALL-} ]]; then echo "$2"; else echo "$1"; fi
}

# on HOST COMMAND...: the words are joined and run by a shell, as with ssh
on() {
	if [[ $1 == "${NODES[0]}" ]]; then
		sh -c "${*:2}"
	else
		${OCM_TEST_RSH:-ssh} "$@"
	fi
}

# each_node COMMAND...: COMMAND HOST for all nodes at once; fails if any does
each_node() {
	local host pid pids=() status=0

	for host in "${NODES[@]}"; do
		"$1" "$host" "${@:2}" </dev/null &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		wait "$pid" || status=1
	done
	return $status
}

# power kill|boot|freeze|thaw HOST
power() {
	# shellcheck disable=SC2086 # it may have arguments
	command $OCM_TEST_POWER "$@" </dev/null
}

# counter HOST COLUMN: a value from "ocmctl status"
counter() {
	on "$1" ocmctl status -nbo "$2" </dev/null
}

# counter_is HOST COLUMN VALUE
counter_is() {
	[[ $(counter "$1" "$2") -eq $3 ]]
}

# eventually COMMAND...: until it succeeds, for at most PATIENCE seconds
eventually() {
	local deadline=$((SECONDS + PATIENCE))

	until "$@"; do
		((SECONDS < deadline)) || fail "still not true after $PATIENCE s: $*"
		sleep 0.1
	done
}

make_key() {
	[[ -e $POOL_KEY ]] || ocmctl keygen "$POOL_KEY" >/dev/null
}

NODE_DOWN='if [ -d /sys/module/oncilla ]; then ocmctl down --force; else modprobe oncilla; fi'

# node_up HOST [OPTION...]: start it afresh, whatever it was doing. The nodefile
# is POOL_LINES, or else lists NODES.
node_up() {
	local lines=${POOL_LINES:-$(printf '%s\n' "${NODES[@]}")} key=

	make_key || return
	[[ $1 == "${NODES[0]}" ]] || key="(umask 77 && cat >$POOL_KEY) &&"
	on "$1" "$key printf '%s\n' '$lines' >$POOL_NODEFILE &&
		$NODE_DOWN &&
		ocmctl up $POOL_NODEFILE --key $POOL_KEY $POOL_DEFAULTS ${*:2}" <"$POOL_KEY" >/dev/null
}

# pool_up [OPTION...]: node_up everywhere. Without OCM_TEST_DISTURB, only check that
# the pool is up.
pool_up() {
	if [[ ${OCM_TEST_DISTURB-} ]]; then
		# All go down first, or one would tell the others of the regions that are lost.
		make_key && each_node on "$NODE_DOWN" >/dev/null &&
			NODE_DOWN=true each_node node_up --no-probe "$@"
	elif [[ $(ocmctl status -nbo rank) != *[0-9]* ]]; then
		echo "bring the pool up, or set OCM_TEST_DISTURB=1 to let the tests do so" >&2
		return 1
	fi
}

# node_unload HOST: this also forgets its caps, if those of users and groups were set with --runtime
node_unload() {
	on "$1" '[ ! -d /sys/module/oncilla ] || { ocmctl down --force && rmmod oncilla; }' \
		</dev/null >/dev/null
}

pool_unload() {
	each_node node_unload
}

# Makes "ssh" run OCM_TEST_RSH, without the options, which mean nothing to another remote shell.
provide_ssh() {
	# shellcheck disable=SC2016,SC2154 # the script expands them; tap.sh sets tmp
	printf '#!/bin/sh\nwhile [ "$1" = -o ]; do shift 2; done\nexec %s "$@"\n' \
		"$(command -v "${OCM_TEST_RSH:-ssh}")" >"$tmp/ssh"
	chmod +x "$tmp/ssh"
	PATH=$tmp:$PATH
}

fail() {
	echo "$*" >&2
	exit 1
}

# expect_eq SEEN WANTED
expect_eq() {
	[[ $1 == "$2" ]] || fail "line ${BASH_LINENO[0]}: got \"$1\", wanted \"$2\""
}

# expect_match TEXT REGEX
expect_match() {
	[[ $1 =~ $2 ]] || fail "line ${BASH_LINENO[0]}: \"$1\" does not match \"$2\""
}

# expect_failure REGEX COMMAND...: it must fail, and say that on stderr
expect_failure() {
	local said

	! said=$("${@:2}" 2>&1 >/dev/null) || fail "line ${BASH_LINENO[0]}: succeeded: ${*:2}"
	[[ $said =~ $1 ]] || fail "line ${BASH_LINENO[0]}: \"$said\" does not match \"$1\""
}

# defer COMMAND...: run when the test case ends, the latest first
defer() {
	deferred="$(printf '%q ' "$@"); ${deferred-}"
	trap 'set +e; trap - ERR; eval "$deferred"' EXIT
}

skip_all() {
	echo "1..0 # SKIP $*"
	exit 4
}

require_disturb() {
	[[ ${OCM_TEST_DISTURB-} ]] || skip_all "set OCM_TEST_DISTURB=1 to let this disturb nodes"
}

require_power() {
	require_disturb
	[[ ${OCM_TEST_POWER-} ]] || skip_all "OCM_TEST_POWER is not set"
}

# require_nodes COUNT
require_nodes() {
	((${#NODES[@]} >= $1)) || skip_all "OCM_TEST_NODES must name $1 nodes"
}
