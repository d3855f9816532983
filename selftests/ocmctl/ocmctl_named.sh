#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# ocmctl put, get, ls and rm.
# shellcheck source=selftests/lib/sh/lib_ocmctl.sh disable=SC2317,SC2119
. "$(dirname "$0")/lib_ocmctl.sh"

# More than ocmctl holds at once, and no whole number of pages.
large=$((4 * MiB + 4099))
sample=$(mktemp)
head -c "$large" /dev/urandom >"$sample"

nothing_is_listed() {
	[[ ! $(ocmctl ls) ]]
}

test_every_size_comes_back_exactly_on_another_node() {
	local size sizes=(0 1 4097 $((4 * MiB)))

	defer ocmctl rm -f "${sizes[@]}"
	for size in "${sizes[@]}"; do
		head -c "$size" "$sample" >"$tmp/$size"
		ocmctl put "$tmp/$size" "$size"
		on "$third" ocmctl get "$size" - | cmp - "$tmp/$size"
	done
	expect_eq "$(json '.names | map([.length, .persistent, .draft])' ls)" \
		"[[0,true,false],[1,true,false],[4097,true,false],[$((4 * MiB)),true,false]]"
	ocmctl get 0 "$tmp/1"
	cmp /dev/null "$tmp/1"
}

test_pipes_and_files_that_misstate_their_size() {
	defer ocmctl rm -f pipe proc rest
	# shellcheck disable=SC2002 # it must be a pipe
	expect_match "$(cat "$sample" | ocmctl put --progress --copies 2 - pipe 2>&1)" \
		'\[#{30}\] 100%  4M of 4M copied'
	expect_eq "$(ocmctl get pipe "$tmp/pipe" 2>&1)" ""
	cmp "$sample" "$tmp/pipe"
	expect_eq "$(ocmctl ls -no copies)" 2

	ocmctl put /proc/version proc
	echo before >"$tmp/log"
	ocmctl get proc /dev/stdout >>"$tmp/log"
	expect_eq "$(<"$tmp/log")" "before"$'\n'"$(</proc/version)"

	{ head -c 2 >/dev/null && ocmctl put - rest; } <"$sample"
	ocmctl get rest >(cmp - "$sample" 0 2)
	wait $!
}

test_a_failed_put_leaves_things_as_they_were() {
	defer ocmctl rm -f kept
	echo old | ocmctl put - kept
	expect_failure "as 'kept': a region has that name already" ocmctl put "$sample" kept
	expect_eq "$({ ! ocmctl put - kept 2>/dev/null && cat; } < <(echo unread))" unread
	expect_eq "$(ocmctl get kept -)" old
	ocmctl rm kept

	expect_failure "No such file" ocmctl put "$tmp/none" new
	expect_failure "Is a directory" ocmctl put "$tmp" new
	expect_failure "set TMPDIR" env TMPDIR="$tmp/none" ocmctl put <(cat "$sample") new
	truncate -s 1T "$tmp/huge"
	expect_failure "too little memory" ocmctl put "$tmp/huge" new
	nothing_is_listed
}

# Its first line of progress goes to a full pipe, so it waits until descriptor 5 is read.
stalled_put() {
	mkfifo "$tmp/fifo"
	exec 5<>"$tmp/fifo"
	dd if=/dev/zero of="$tmp/fifo" bs=4096 oflag=nonblock 2>/dev/null || true
	ocmctl put --progress "$1" "$2" 2>&5 &
	putter=$!
	defer end_job "$putter"
	eventually grep -q pipe_write "/proc/$putter/wchan"
}

test_a_killed_put_leaves_nothing() {
	stalled_put "$sample" half
	expect_eq "$(ocmctl ls -no draft,name | xargs)" "true half"
	expect_failure "still being written" on "$second" ocmctl get half -
	kill -KILL "$putter"
	eventually nothing_is_listed
}

test_a_file_that_changes_is_refused() {
	cp "$sample" "$tmp/file"
	stalled_put "$tmp/file" changing
	truncate -s -1 "$tmp/file"
	expect_match "$(grep -am1 -o 'cannot put.*' <&5)" "it changed while it was being read"
	! wait "$putter" || fail "it succeeded"
	eventually nothing_is_listed
}

test_get_replaces_a_file_whole_or_not_at_all() {
	defer ocmctl rm -f small large
	echo new | ocmctl put - small
	head -c 100000 "$sample" | ocmctl put - large
	mkdir "$tmp/disk"
	mount -t tmpfs -o size=64k none "$tmp/disk"
	defer umount "$tmp/disk"
	echo old >"$tmp/disk/file"
	chmod 640 "$tmp/disk/file"
	chown 65534 "$tmp/disk/file"

	expect_failure "no region has that name" ocmctl get none "$tmp/disk/file"
	expect_failure "No space left" ocmctl get large "$tmp/disk/file"
	expect_failure "No space left" ocmctl get large "$tmp/disk/other"
	expect_failure "No space left" ocmctl get small /dev/full
	expect_failure "Is a directory" ocmctl get small "$tmp/disk"
	expect_eq "$(ls -A "$tmp/disk") $(<"$tmp/disk/file")" "file old"

	ln -s disk/file "$tmp/link"
	ocmctl get small "$tmp/link"
	expect_eq "$(stat -c '%a %u' "$tmp/disk/file") $(<"$tmp/disk/file")" "640 65534 new"
}

test_names_are_only_text() {
	# shellcheck disable=SC2016 # nothing may expand it
	local name=$'-\e[2J\n"%s\\/../$(x)\xc2\x9b' longest said

	printf -v longest '%0255d' 0
	defer ocmctl rm -f -- "$name" "$longest"
	echo odd | ocmctl put -- - "$name"
	expect_eq "$(json '.names[0].name' ls)" "$name"
	said=$(LC_ALL=C.UTF-8 ocmctl ls -n && ! LC_ALL=C.UTF-8 ocmctl put -- /dev/null "$name" 2>&1)
	[[ $said == *'\x1b[2J'*$'\n'*'\x1b[2J'* && $said != *$'\n'*$'\n'* &&
		$said != *$'\e'* && $said != *$'\xc2\x9b'* ]] || fail "it printed ${said@Q}"
	expect_eq "$(ocmctl get -- "$name" -)" odd

	ocmctl put /dev/null "$longest"
	expect_failure "1 to 255 bytes, not 256" ocmctl put /dev/null "${longest}0"
	expect_failure "'none': no region has that name" ocmctl rm -- none "$name" "$longest"
	nothing_is_listed
}

test_modes_keep_others_out() {
	defer chmod "$(stat -c %a /dev/oncilla)" /dev/oncilla
	chmod 666 /dev/oncilla
	defer ocmctl rm -f private public
	echo secret >"$tmp/file"
	chmod 400 "$tmp/file"
	ocmctl put "$tmp/file" private
	ocmctl put --mode 646 "$tmp/file" public
	expect_eq "$(ocmctl ls -no mode,user,name | xargs)" "0400 root private 0646 root public"
	expect_failure "permission denied" as_nobody ocmctl get private -
	expect_eq "$(as_nobody ocmctl get public -)" secret
	expect_failure "only its owner and root" as_nobody ocmctl rm public
}

trap 'rm -f "$sample"' EXIT
pool_up || exit 1
run_tests test_every_size_comes_back_exactly_on_another_node \
	test_pipes_and_files_that_misstate_their_size test_a_failed_put_leaves_things_as_they_were \
	test_a_killed_put_leaves_nothing test_a_file_that_changes_is_refused \
	test_get_replaces_a_file_whole_or_not_at_all test_names_are_only_text test_modes_keep_others_out
