#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# What memlog measures of one program, and that the program does not notice.
# shellcheck source=selftests/host/lib_memlog.sh disable=SC2317,SC2016
. "$(dirname "$0")/lib_memlog.sh"

LOG=.memlog/task0.log
MIB=1024
RT=$(kill -l RTMIN)
FENCE=$((RT + 1))

samples() {
	grep -c '^[0-9]' "$LOG"
}

has_samples() {
	(($(samples) >= $1))
}

# sampled COLUMN LEAST: the latest sample has at least that
sampled() {
	(($(grep '^[0-9]' "$LOG" | tail -n 1 | cut -d ' ' -f "$1") >= $2))
}

is_gone() {
	! grep -q '^State:.[^Z]' "/proc/$1/status"
}

has_state() {
	grep -q "^State:.$2" "/proc/$1/status"
}

test_header() {
	SLURM_JOB_ID=42 ocmctl memlog -- memlog_subject say "it's a"$'\n'pid
	same "$(head -n 1 "$LOG")" "# ocmctl memlog 1"
	same "$(field "$LOG" job) $(field "$LOG" host) $(field "$LOG" pid)" "42 $(uname -n) $(cat it*)"
	same "$(field "$LOG" command)" "memlog_subject say 'it'\\''s a\\x0apid'"
	same "$(field "$LOG" interval)" 10.000
	same "$(field "$LOG" columns)" "time VmSize VmData VmStk VmRSS OcmRemote OcmResident Pss"
	within "$(field "$LOG" start | cut -d . -f 1)" $((EPOCHSECONDS - 300)) "$EPOCHSECONDS"
	has "$LOG" '^# end: [0-9.]+ exit 0$'
	has_samples 1

	ocmctl memlog -w long -- true "$(printf '\1%.0s' {1..100000})"
	ends 0 ocmctl memplot -w long -o x.csv
}

test_samples_are_the_kernels_figures() {
	local wanted

	ocmctl memlog -d 0.02 -- memlog_subject map 32 say pid await go &
	eventually test -s pid
	eventually has_samples $(($(samples) + 5))
	wanted=$(awk '{ v[$1] = $2 } END { print v["VmSize:"], v["VmData:"], v["VmStk:"], v["VmRSS:"] }' \
		"/proc/$(<pid)/status")
	eventually grep -q "^[0-9.]* $wanted 0 0 [0-9]*$" "$LOG"
	touch go
	wait $!
	# No more than one for each interval, and a closing one.
	awk '/^[0-9]/ { n++; t = $1 } END { exit n > t / 0.02 + 2.01 }' "$LOG"
}

# wrapped COMMAND...: a child, a grandchild, an orphan and one whose first thread has ended
wrapped() {
	cat >wrapper <<-'END'
		memlog_subject map 16 await go &
		sh -c 'memlog_subject map 16 await go; true' &
		(setsid memlog_subject map 16 await go &)
		memlog_subject thread map 16 await go
		wait
	END
	"$@" ocmctl memlog -d 0.02 -- sh wrapper &
	eventually sampled 5 $((64 * MIB))
	touch go
	wait $!
	within "$(figure 'Highest peak' -k VmRSS)" $((64 * MIB)) $((79 * MIB))
}

test_children_are_counted() {
	wrapped env
}

# As on a kernel without CONFIG_PROC_CHILDREN.
test_children_are_found_without_the_kernels_list() {
	wrapped unshare -rm sh -c 'mount -t tmpfs none /proc/$$/task && exec "$@"' -
}

test_pss_counts_a_shared_page_once() {
	ocmctl memlog -d 0.02 -- memlog_subject map 32 fork fork await go &
	eventually sampled 5 $((128 * MIB))
	eventually sampled 8 $((31 * MIB))
	touch go
	wait $!
	within "$(figure 'Highest peak' -k VmRSS)" $((128 * MIB)) $((140 * MIB))
	within "$(figure 'Highest peak' -k pss)" $((31 * MIB)) $((36 * MIB))

	# As release 1.0.0 wrote it.
	sed -i -E '/^# peak: .* Pss /d; s/^(# columns:.*|[0-9].*) [^ ]+$/\1/' "$LOG"
	within "$(figure 'Highest peak' -k VmRSS)" $((128 * MIB)) $((140 * MIB))
	refuses 1 "there is no column Pss" memplot -k Pss
}

test_peak_just_before_the_end() {
	ocmctl memlog -d 1000 -- sh -c 'memlog_subject map 48 unmap; true'
	within "$(figure 'Highest peak' -k VmRSS)" $((47 * MIB)) $((58 * MIB))
	within "$(figure 'Highest peak')" $((47 * MIB)) $((58 * MIB))
	within "$(samples)" 1 2
}

test_peak_of_two_processes_together() {
	ocmctl memlog -d 1000 -- sh -c 'memlog_subject await start
		memlog_subject map 32 await go & memlog_subject map 32 await go; wait' &
	eventually has_samples 1
	touch start
	eventually awk '/^# peak: .* VmData/ && $5 > 56000 { found = 1 } END { exit !found }' "$LOG"
	same "$(samples)" 1
	touch go
	wait $!
}

test_killed_job_leaves_its_log_and_peak() {
	setsid ocmctl memlog -d 1000 -- memlog_subject await start map 48 unmap await never &
	eventually has_samples 1
	touch start
	eventually awk '/^# peak: .* VmRSS/ && $5 > 42000 { found = 1 } END { exit !found }' "$LOG"
	kill -KILL -- -$!
	ends 137 wait $!
	ends 0 ocmctl memplot -k rss -o x.csv
	has out '^Highest peak: +4[1-9].*, between samples'
	has out 'No end is logged for 1 task'
}

test_sigkill_reaches_the_program() {
	ocmctl memlog -- memlog_subject say pid await never &
	eventually test -s pid
	kill -KILL $!
	eventually is_gone "$(<pid)"
}

test_program_outlives_its_logger() {
	ocmctl memlog -- memlog_subject signals seen &
	eventually has_samples 1
	eventually test -s seen
	kill -KILL "$(pgrep -P $! -x sampler)"
	kill -USR1 $!
	eventually grep -qx "$(kill -l USR1)" seen
	kill $!
	ends 143 wait $!
}

test_streams_and_status() {
	head -c 300000 /dev/urandom >data
	ends 7 ocmctl memlog -- sh -c 'cat; echo oops >&2; echo more >&5; exit 7' <data 5>five
	cmp data out
	same "$(<err) $(<five)" "oops more"
	has "$LOG" 'exit 7$'

	# Death by a signal is not an exit with 128 added.
	same "$(perl -e 'system @ARGV; print $?' ocmctl memlog -w b sh -c 'kill -USR2 $$')" \
		"$(kill -l USR2)"
	has b/task0.log "signal $(kill -l USR2)$"
}

test_program_inherits_what_we_did() {
	local show=(grep -hE '^Sig(Blk|Ign)' /proc/self/status)
	local odd=(env '--ignore-signal=CHLD,HUP' --block-signal=USR1)

	same "$("${odd[@]}" ocmctl memlog "${show[@]}")" "$("${odd[@]}" "${show[@]}")"
	same "$(ocmctl memlog -w a env | grep -v ^_=)" "$(env | grep -v ^_=)"
	same "$(ocmctl memlog -w b ls /proc/self/fd <&- 2>&-)" "$(ls /proc/self/fd <&- 2>&-)"
	# The warning about the earlier run has nowhere to go, least of all into the log.
	ocmctl memlog -w b true <&- >&- 2>&-
	ends 0 ocmctl memplot -w b -o x.csv
}

test_closed_output_is_seen_at_once() {
	ocmctl memlog -- sh -c 'exec >&-; exec memlog_subject await go' | { cat && touch go; }
}

# Real-time signals queue, so that a second copy cannot hide in the first.
test_each_signal_arrives_once() {
	local name wanted=ready

	setsid env --default-signal ocmctl memlog -- memlog_subject signals seen &
	eventually test -s seen
	for name in HUP INT QUIT USR1 USR2 PIPE WINCH RTMIN; do
		kill -"$name" $!
		eventually grep -qx "$(kill -l "$name")" seen
		wanted+=" $(kill -l "$name")"
	done
	kill -"$RT" -- -$!
	kill -"$RT" -- -$!
	kill -"$FENCE" $!
	eventually grep -qx "$FENCE" seen
	same "$(xargs <seen)" "$wanted $RT $RT $FENCE"
	kill $!
	ends 143 wait $!
	has "$LOG" 'signal 15$'
}

# As from pkill, which would find the logger too if it went by our name.
test_a_signal_for_every_ocmctl_reaches_the_program() {
	local job

	setsid ocmctl memlog -- memlog_subject signals seen &
	job=$!
	eventually test -s seen
	pkill -"$RT" -s "$job" -f 'ocmctl memlog'
	pkill -"$RT" -s "$job" ocmctl
	kill -"$FENCE" "$job"
	eventually grep -qx "$FENCE" seen
	same "$(xargs <seen)" "ready $RT $RT $FENCE"
	kill "$job"
	ends 143 wait "$job"
}

test_program_that_is_stopped_alone_goes_on() {
	ocmctl memlog -d 0.02 -- memlog_subject say pid await go &
	eventually test -s pid
	kill -STOP "$(<pid)"
	eventually has_state "$(<pid)" T
	eventually has_samples $(($(samples) + 3))
	touch go
	kill -CONT "$(<pid)"
	eventually is_gone $!
	wait $!
}

terminal() {
	tmux -S "$PWD/tmux" -f /dev/null "$@"
}

shows() {
	terminal capture-pane -p | grep -q "$1"
}

test_terminal() {
	local parent

	terminal new-session -d -x 150 'exec env HISTFILE= bash --norc'
	trap 'terminal kill-server' EXIT
	terminal send-keys "ocmctl memlog -- sh -c 'read a; test -t 1 && echo \$a\$a &&" \
		" exec memlog_subject say pid signals seen'" Enter
	eventually has_samples 1
	terminal send-keys typed Enter
	eventually shows typedtyped
	eventually test -s seen
	parent=$(awk '/^PPid/ { print $2 }' "/proc/$(<pid)/status")

	terminal send-keys C-z
	eventually shows Stopped
	has_state "$(<pid)" T
	terminal send-keys 'fg; echo status $?' Enter
	eventually has_state "$(<pid)" S
	terminal send-keys C-c
	eventually grep -qx 2 seen
	kill -"$FENCE" "$parent"
	eventually grep -qx "$FENCE" seen
	same "$(xargs <seen)" "ready 2 $FENCE"
	kill "$parent"
	eventually shows 'status 143'
}

test_disk_fills_and_empties() {
	local disk

	mkdir disk
	unshare -rm sh -c 'mount -t tmpfs -o size=8k none disk && echo >disk/filler &&
		exec ocmctl memlog -w disk -d 0.001 -- memlog_subject await go' 2>said &
	disk=/proc/$!/cwd/disk
	eventually grep -q 'samples are lost.*No space left' said
	ends 0 ocmctl memplot -w "$disk" -o x.csv
	rm "$disk/filler"
	eventually eval '(($(stat -c %s "$disk/task0.log") > 4200))'
	ends 0 ocmctl memplot -w "$disk" -o x.csv
	touch go
	wait $!
	same "$(wc -l <said)" 1
}

test_no_log_is_no_reason_to_fail() {
	mkdir disk
	ends 3 unshare -rm sh -c 'mount -t tmpfs -o size=4k none disk && echo >disk/filler &&
		exec ocmctl memlog -w disk -a "exit 3"'
	has err 'No space left'
	same "$( (ulimit -f 0 && ocmctl memlog -w limit echo ran || echo failed) 2>&1 | sort | xargs)" \
		"ocmctl: memlog: the program goes on, but samples are lost: cannot write limit/task0.log: File too large ran"
	ends 0 ocmctl memlog -w /dev/full/logs echo ran
	has err 'cannot create task0.log in /dev/full/logs: Not a directory'
	same "$(<out)" ran
	ocmctl memlog -w /dev/full/logs true 2>/dev/full
	PMI_RANK=-1 refuses 0 'PMI_RANK is not a rank' memlog true
}

# With O_DIRECT, a pipe gives each read what one write put in.
test_a_warning_is_written_whole() {
	{ dd oflag=direct count=0 status=none && ocmctl memlog -w /dev/full/logs true 2>&1; } |
		{ dd bs=4096 count=1 status=none >first && cat >/dev/null; }
	has first '^ocmctl: .*Not a directory; the program runs without a log$'
}

test_command_as_one_word() {
	same "$(A=b ocmctl memlog -w 1 -a "printf '%s,' 'x y' \"\$A\" z")" "x y,b,z,"
	same "$(ocmctl memlog -w 2 -a 'echo one | tr o 0')" 0ne
	same "$(ocmctl memlog -w 3 -a 'A=c printenv A')" c
	ocmctl memlog -a 'memlog_subject say pid'
	same "$(field "$LOG" pid) $(field "$LOG" command)" "$(<pid) memlog_subject say pid"
}

test_mistakes() {
	local list

	refuses 127 'cannot run ./none: No such file' memlog ./none
	refuses 126 'cannot run /: Permission denied' memlog /
	refuses 2 'no program to run' memlog -d 1
	refuses 2 "unexpected argument 'b'.*quotes" memlog -a a b
	refuses 2 'the command is empty' memlog -a ' '
	refuses 2 "-d: '0' is outside" memlog -d 0 true
	refuses 2 "-d: '0,5' is not a number" memlog -d 0,5 true
	refuses 2 'name is empty' memlog -w '' true
	for list in '' x '1,' 3-1 0-8:0 1:2 -1 1048576; do
		refuses 2 "--ranks: '$list' is not a list" memlog -r "$list" true
	done
	[[ ! -e .memlog ]]
	ends 0 ocmctl memlog -u
	has out '^Usage: ocmctl memlog'
}

run_tests
