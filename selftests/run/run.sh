#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# ocmctl run: its limits, signals, summary and errors.
# shellcheck source=selftests/lib/sh/lib.sh disable=SC2317,SC2119,SC2016
. "$(dirname "$0")/lib.sh"

require_disturb
require_nodes 2
NODES=("${NODES[@]::2}")
allocate=$TEST_DIR/allocate

# run STATUS ARGUMENT...: leaves its output in $out and $said
run() {
	local status=0

	out=$(ocmctl run "${@:2}" 2>"$tmp/said") || status=$?
	said=$(<"$tmp/said")
	[[ $status == "$1" ]] || fail "line ${BASH_LINENO[0]}: status $status, not $1: $said"
}

# start ARGUMENT...: in the background as $job, until it prints its $pid
start() {
	: >"$tmp/pid"
	ocmctl run "$@" >"$tmp/pid" 2>"$tmp/said" &
	job=$!
	eventually test -s "$tmp/pid"
	pid=$(<"$tmp/pid")
}

# ends_with STATUS
ends_with() {
	local status=0

	wait "$job" 2>/dev/null || status=$?
	expect_eq "$status" "$1"
}

state_is() {
	grep -qs ") $2" "/proc/$1/stat"
}

is_gone() {
	! state_is "$1" '[^ZX]'
}

all_is_returned() {
	eventually counter_is "${NODES[1]}" lent 0
}

test_a_limit_sends_data_remote_and_leaves_nothing() {
	start --local 8M -- "$allocate" 16 fill check wait
	expect_eq "$(<"/sys/fs/cgroup/oncilla-run-$job/memory.max")" $((8 << 20))
	eventually counter_is "${NODES[1]}" lent $((16 << 20))
	expect_eq "$(ocmctl ps --json | jq -c '[.processes[] | [.pid, .remote]]')" "[[$pid,$((16 << 20))]]"
	kill -USR1 "$job"
	ends_with 0
	expect_match "$(head -n 1 "$tmp/said")" \
		"^ocmctl: peak remote 16M, written [0-9.]+M, read [0-9.]+M, stalled [^,]+$"
	[[ ! -e /sys/fs/cgroup/oncilla-run-$job ]]
	all_is_returned
}

test_the_summary_counts_children_and_the_killed() {
	run 0 --local 8M sh -c '"$0" 12 fill kill; "$0" 20 free; :' "$allocate"
	expect_match "$said" "peak remote 20M, written [0-9.]+M"
	run 0 --local 32M "$allocate" 8 fill fork check
	expect_match "$said" "peak remote 8M, written [0-9.]+M, read 8M"
	run 0 --quiet "$allocate" 8 fill
	expect_eq "$said" ""
}

test_it_warns_when_nothing_went_remote() {
	run 0 --threshold 3M "$allocate" 2 fill
	expect_match "$said" "^ocmctl: nothing went remote: the command made no allocation of 3"
	run 0 --threshold 1M "$allocate" 2 fill
	expect_eq "$said" "ocmctl: nothing went remote: all that it stored fitted in local memory"
}

test_small_processes_have_no_region() {
	run 0 bash -c 'for i in 1 2 3; do "$0" 2 fill free 2 fill fork check; done' "$allocate"
	expect_match "$said" "^ocmctl: nothing went remote: its processes stayed small"
}

test_what_cannot_be_served_is_named_before_it_starts() {
	run 0 --quiet "${allocate}_static" 2 fill check
	expect_match "$said" "^ocmctl: .*_static is statically linked, .* unless root runs 'ocmctl swapon'$"
	printf '#!%s 1\n' "$tmp/static" >"$tmp/script"
	install "${allocate}_static" "$tmp/static"
	chmod +x "$tmp/script"
	expect_match "$(PATH=$tmp:$PATH ocmctl run script 2>&1 || :)" "^ocmctl: script is statically linked"
	run 0 promtool --version
	expect_match "$said" "^ocmctl: promtool is a Go program"

	ocmctl swapon 20M >/dev/null
	defer ocmctl swapoff
	run 0 --local 8M "${allocate}_static" 12 fill check
	expect_match "$said" "it will use the node's swap device.ocmctl: swapped to the pool: written [0-9.]+M"
}

# whole_mib TEXT: the number in a size such as 12.5M, at its end
whole_mib() {
	[[ $1 =~ ([0-9]+)(\.[0-9]+)?M$ ]] && echo "${BASH_REMATCH[1]}"
}

test_the_estimate_for_more_room_is_near_a_real_run() {
	local sweeps=("$allocate" 20 fill check check check check) estimate real

	run 0 --local 10M "${sweeps[@]}"
	estimate=$(whole_mib "$(grep -o 'with 12.5M local it would read about [0-9.]*M' <<<"$said")")
	run 0 --local 12.5M "${sweeps[@]}"
	real=$(whole_mib "$(grep -o ', read [0-9.]*M' <<<"$said")")
	echo "estimated ${estimate}M, and read ${real}M"
	((4 * estimate >= 3 * real && 4 * estimate <= 5 * real))
}

test_sanitizers_run() {
	ASAN_OPTIONS=detect_leaks=0 run 0 --quiet "${allocate}_address" 20 fill fork check free
	# ThreadSanitizer cannot cope with every layout, with or without ocmctl.
	setarch -R ocmctl run --quiet "${allocate}_thread" 2 fill fork check free
}

test_a_kill_is_explained() {
	run 137 --local 8M "${allocate}_static" 16 fill
	expect_match "$said" "the kernel killed .* limit of 8M was filled by its own memory, since it is static"
	run 137 --local 8M --threshold 64M "$allocate" 16 fill
	expect_match "$said" "the kernel killed .* filled by memory other than allocations of 64M or more"
	run 137 --local 8M dd if=/dev/zero of="$tmp/large" bs=64K count=256
	expect_match "$said" "the kernel killed .* filled by [0-9.]+M of files in tmpfs"
	rm "$tmp/large"
	run 137 --local 8M "$allocate" kill
	expect_match "$said" "it was killed, but not for lack of memory"
}

test_status_streams_and_arguments_pass_through() {
	run 42 sh -c 'cat; printf "%s|" "$@"; exit 42' - --thin '' '$HOME é' <<<input
	expect_eq "$out" $'input\n--thin||$HOME é|'
	run 127 "$tmp/missing"
	expect_match "$said" "^ocmctl: cannot run '.*': No such file or directory$"
	run 126 "$tmp"
	expect_eq "$(perl -e 'system @ARGV; print $?' ocmctl run --quiet "$allocate" 1 kill)" 9
	expect_eq "$(trap '' HUP && ocmctl run grep '^Sig[BI]' /proc/self/status 2>/dev/null)" \
		"$(trap '' HUP && grep '^Sig[BI]' /proc/self/status)"
}

test_signals_pass_through() {
	set -m
	start "$allocate" 1 wait
	kill -TSTP "$job"
	eventually state_is "$pid" T
	eventually state_is "$job" T
	kill -CONT "$job"
	eventually state_is "$pid" S
	set +m
	kill -TERM "$job"
	eventually is_gone "$job"
	is_gone "$pid"

	start "$allocate" 1 wait
	kill -KILL "$job"
	ends_with 137
	eventually is_gone "$pid"
	all_is_returned
}

# start_counting OPTION...: in a process group of its own
start_counting() {
	set -m
	start "$@" "$allocate" count
	set +m
	eventually pgrep -P "$job" -x witness >/dev/null
}

# Real-time signals queue, so that a second copy cannot hide in the first.
test_each_signal_arrives_once() {
	local group=/sys/fs/cgroup/oncilla-apart-$$ option

	for option in --quiet --local=8M; do
		start_counting "$option"
		kill -RTMIN -- "-$job"
		kill -RTMIN "$job"
		pkill -RTMIN -g "$job" -f 'ocmctl run'
		kill -RTMAX "$job"
		ends_with 13
	done

	# A service manager signals one cgroup, and the command may be in another.
	mkdir "$group"
	defer rmdir "$group"
	start_counting
	echo "$pid" >"$group/cgroup.procs"
	kill -RTMIN "$(pgrep -P "$job" -x witness)" "$job"
	kill -RTMAX "$job"
	ends_with 11
}

test_a_daemon_outlives_the_command() {
	start --local 8M "$allocate" 4 fill daemon wait check 4 fill fork check wait
	ends_with 0
	kill -USR1 "$pid"
	eventually awk 'END { exit NR < 2 }' "$tmp/pid"
	kill -USR1 "$(tail -n 1 "$tmp/pid")"
	eventually is_gone "$pid"
	run 0 --local 8M true
	[[ ! -e /sys/fs/cgroup/oncilla-run-$job ]]
	all_is_returned
}

test_a_daemon_may_drop_root_before_it_allocates() {
	run 0 --local 8M "$allocate" drop 4 fill fork check
	expect_match "$said" "peak remote 4"
}

test_an_installed_tree_can_move() {
	local prefix="$tmp/my tools"

	mkdir -p "$prefix/bin" "$prefix/lib"
	cp "$(command -v ocmctl)" "$prefix/bin"
	expect_failure "cannot read .*libocm-preload.so" "$prefix/bin/ocmctl" run true
	# The test runner preloads a library of its own.
	ln -s "$(ocmctl run printenv LD_PRELOAD 2>/dev/null | tr ': ' '\n' |
		sed -n 's|/libocm-preload\.so$||p')" "$prefix/lib/oncilla"
	expect_match "$("$prefix/bin/ocmctl" run --local 8M "$allocate" 12 fill 2>&1)" "^ocmctl: peak remote 12M"
}

test_a_full_pool() {
	run 3 "$allocate" 20 fill 20
	expect_match "$said" "1 allocation failed: the pool is full"
	run 0 --quiet sh -c '"$0" 24 && "$0" 24 && "$0" 24' "$allocate"
	run 0 --thin --quiet "$allocate" 100000 4 fill check
	run 135 --thin --local 8M "$allocate" 40 fill
	expect_match "$said" "the pool filled under --thin"
	# The child's stores need copies, and the parent finds its own data whole.
	run 135 --local 12M "$allocate" 20 fill fork fill
	all_is_returned
}

test_a_schedulers_cgroup_needs_no_root_and_is_never_left() {
	local group=/sys/fs/cgroup/oncilla-job-$$
	local job=(sh -c 'echo 0 >"$0/cgroup.procs" && exec "$@"' "$group")
	local user=(setpriv --reuid 65534 --regid "$(stat -c %g /dev/oncilla)" --clear-groups)

	mkdir "$group"
	defer rmdir "$group"
	echo 10M >"$group/memory.max"
	cp "$allocate" "$tmp"
	chmod 755 "$tmp"
	expect_match "$("${job[@]}" "${user[@]}" ocmctl run --local 1G "$tmp/allocate" 16 fill check 2>&1)" \
		"^ocmctl: peak remote 16.*read [0-9.]+M"
	echo 100M >"$group/memory.max"
	expect_match "$("${job[@]}" "${user[@]}" ocmctl run --local 8M sh -c \
		'cat /proc/self/cgroup; "$0" 16 fill check' "$tmp/allocate" 2>&1)" \
		"^0::/${group##*/}"$'\n'"ocmctl: peak remote 16.*read [0-9.]+M"
	expect_match "$("${job[@]}" "${user[@]}" ocmctl run --quiet --local 8M ocmctl run \
		"$tmp/allocate" 16 fill 2>&1)" "^ocmctl: peak remote 16"
	expect_failure "no permission to open" \
		setpriv --reuid 65534 --regid 65534 --clear-groups ocmctl run true
}

# Root could leave such a job, by itself or through systemd.
test_a_job_with_no_memory_limit_is_never_left() {
	local scope=/sys/fs/cgroup/oncilla-$$_slurmstepd.scope other=/sys/fs/cgroup/oncilla-pbs-$$
	local step=$scope/sEKNKTV3WPV500/step_0 session=/sys/fs/cgroup/session-oncilla$$.scope
	local inside=(unshare -m sh -ec 'mount -t tmpfs run /run; mkdir -p /run/systemd/system
		echo 0 >"$0/cgroup.procs"; exec "$@"')
	local where=(ocmctl run --quiet --local 8M cat /proc/self/cgroup)

	mkdir -p "$step/user/task_0" "$other" "$session"
	defer find "$scope" "$other" "$session" -depth -type d -delete
	tee "$scope"/{,sEKNKTV3WPV500/{,step_0/}}cgroup.subtree_control <<<+memory >/dev/null
	expect_match "$("${inside[@]}" "$step/user/task_0" "${where[@]}")" "/step_0/user/task_0$"
	expect_match "$(PBS_JOBID=7.head "${inside[@]}" "$other" "${where[@]}")" "/oncilla-pbs-$$$"

	printf '#!/bin/sh\necho systemd\n' >"$tmp/systemd-run"
	chmod +x "$tmp/systemd-run"
	expect_eq "$(PATH=$tmp:$PATH PMIX_NAMESPACE=1 "${inside[@]}" "$other" "${where[@]}")" systemd
	expect_eq "$(PATH=$tmp:$PATH SLURM_JOB_ID=7 "${inside[@]}" "$session" "${where[@]}")" systemd
}

# The guests have no systemd: this stands in for systemd-run, and does what it is asked.
test_systemd_makes_the_cgroup_where_it_runs() {
	local group=/sys/fs/cgroup/oncilla-$$.scope
	local systemd=(unshare -m sh -ec 'mount -t tmpfs run /run; mkdir -p /run/systemd/system
		PATH=$0:$PATH exec "$@"' "$tmp")

	mkdir "$group"
	defer rmdir "$group"
	cat >"$tmp/systemd-run" <<-EOF
		#!/bin/sh -e
		case " \$* " in *" --scope "*) ;; *) exit 1 ;; esac
		while [ "\$1" != -- ]; do
			case \$1 in --property=MemoryMax=*) echo "\${IGNORE:-\${1##*=}}" >$group/memory.max ;; esac
			shift
		done
		echo 0 >$group/cgroup.procs
		shift
		exec "\$@"
	EOF
	chmod +x "$tmp/systemd-run"
	expect_eq "$("${systemd[@]}" ocmctl run --local 8M sh -c \
		'cat /proc/self/cgroup "$0/memory.max"; echo "$1|$2|${OCM_RUN_SCOPE_WORD_0-}"' \
		"$group" '' '${HOME}' 2>/dev/null)" "0::/${group##*/}"$'\n8388608\n|${HOME}|'
	# Where systemd cannot apply the limit, the module does.
	expect_match "$(IGNORE=max "${systemd[@]}" ocmctl run --local 8M "$allocate" 16 fill 2>&1)" \
		"written [0-9.]+M"
}

test_mistakes_are_named() {
	run 2
	expect_match "$said" "name a command"
	run 2 --local 12 true
	expect_match "$said" "--local: '12' is under the least"
	run 2 --threshold lots true
	run 2 --copies 4 true
	OCM_COPIES=two run 2 true
	run 125 --copies 2 touch "$tmp/ran"
	expect_match "$said" "too few donors: 2 copies need 2 donors, but there is 1 .*--copies 1"
	ocmctl down >/dev/null
	run 125 touch "$tmp/ran"
	expect_match "$said" "this node is not up"
	[[ ! -e $tmp/ran ]]
}

pool_up --lend 24M || exit 1
run_tests test_a_limit_sends_data_remote_and_leaves_nothing \
	test_the_summary_counts_children_and_the_killed test_it_warns_when_nothing_went_remote \
	test_small_processes_have_no_region test_what_cannot_be_served_is_named_before_it_starts \
	test_the_estimate_for_more_room_is_near_a_real_run test_sanitizers_run test_a_kill_is_explained \
	test_status_streams_and_arguments_pass_through test_signals_pass_through \
	test_each_signal_arrives_once test_a_daemon_outlives_the_command \
	test_a_daemon_may_drop_root_before_it_allocates \
	test_an_installed_tree_can_move test_a_full_pool \
	test_a_schedulers_cgroup_needs_no_root_and_is_never_left \
	test_a_job_with_no_memory_limit_is_never_left \
	test_systemd_makes_the_cgroup_where_it_runs test_mistakes_are_named
