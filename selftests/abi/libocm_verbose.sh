#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# With OCM_VERBOSE, each way of not being ready has a message that says what to do.
# shellcheck source=selftests/lib/sh/lib.sh disable=SC2317
. "$(dirname "$0")/lib.sh"

here=${NODES[0]}
export OCM_VERBOSE=1

# refused REGEX [MiB]
refused() {
	expect_failure "libocm: ocm_mmap: $1" "$TEST_DIR/example_array" "${2:-1}"
}

test_no_module() {
	node_unload "$here"
	refused ".*modprobe oncilla.*No such file"
	expect_failure "libocm: ocm_init: .*modprobe oncilla" "$TEST_DIR/example_original"
}

test_not_up() {
	node_unload "$here"
	modprobe oncilla
	refused "this node is not up.*ocmctl up.*Network is down"
}

test_no_permission() {
	modprobe oncilla
	defer chmod "$(stat -c %a /dev/oncilla)" /dev/oncilla
	chmod 0 /dev/oncilla
	expect_failure "no permission to open /dev/oncilla.*Permission denied" \
		setpriv --bounding-set=-dac_override "$TEST_DIR/example_array" 1
}

test_nobody_listening() {
	pool_unload
	node_up "$here" --lend 0
	refused "nobody is listening.*ocmctl up.*No route to host"
}

test_wrong_key() {
	pool_unload
	ocmctl keygen "$tmp/key" >/dev/null
	node_up "${NODES[1]}"
	node_up "$here" --lend 0 --key "$tmp/key" 2>/dev/null
	refused ".*another cluster key.*Key was rejected"
}

test_pool_too_small() {
	POOL_LINES=$here node_up "$here" --lend 16M
	refused ".*too little memory.*ocmctl lend.*Cannot allocate memory" 64
	OCM_COPIES=2 refused "too few donors.*No space left"
	OCM_COPIES=two refused "OCM_COPIES is 'two'.*1 to 3.*Invalid argument"
}

test_device_gone() {
	local type=$OCM_TEST_PROVIDER

	POOL_LINES=$here node_up "$here"
	rdma link delete "${type}0"
	defer rdma link add "${type}0" type "$type" netdev "$OCM_TEST_IFACE"
	refused ".*no RDMA device.*rdma link.*No such device"
}

test_silent_unless_asked() {
	POOL_LINES=$here node_up "$here"
	expect_match "$("$TEST_DIR/example_array" 1 2>&1)" "created region [0-9]+ of 1048576 bytes"
	expect_match "$(OCM_VERBOSE='' "$TEST_DIR/example_array" 1 2>&1)" "created region"
	unset OCM_VERBOSE
	expect_eq "$("$TEST_DIR/example_array" 1 2>&1 >/dev/null)" ""
	expect_failure '^ocm_mmap [^:]*: Invalid argument$' "$TEST_DIR/example_array" 0
}

require_disturb
require_nodes 2
tests=(test_no_module test_not_up test_no_permission test_nobody_listening test_wrong_key
	test_pool_too_small test_silent_unless_asked)
# Only a software device can be taken away and put back.
[[ ! ${OCM_TEST_PROVIDER-} ]] || tests+=(test_device_gone)
run_tests "${tests[@]}"
