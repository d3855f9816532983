# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
# Where the borrower's CPU time goes for each miss, and who waits for locks. Sourced by "sections".

SAMPLE_NS=1000000

# profile THREADS load|store PERF_OPTION...: leaves $WORK/perf.data, and prints the misses
profile() {
	limit_for "$SIZE"
	rm -f "$WORK/control"
	mkfifo "$WORK/control"
	perf record -qa -D -1 --control "fifo:$WORK/control" --no-buildid --no-bpf-event \
		--synth no -o "$WORK/perf.data" "${@:3}" -- \
		"$PROGRAMS/misses" "$GROUP/cgroup.procs" "$SIZE" "$1" "$2" "$WORK/control" \
		2>"$WORK/errors" || die "perf failed: $(<"$WORK/errors")"
}

# Prints "FUNCTION [MODULE]" for each kernel address. perf itself needs the modules' files.
owners() {
	{ awk '{ print $1, 0, $3, $4 }' /proc/kallsyms && awk '{ print $1, 1 }'; } | LC_ALL=C sort |
		awk '$2 { print owner; next } { owner = $3 " " $4 }'
}

# cpu_time load|store: by the code that was running, whoever called it
cpu_time() {
	local misses

	misses=$(profile 1 "$1" -e cpu-clock:k -c "$SAMPLE_NS")
	perf script -i "$WORK/perf.data" -F ip | owners | awk -v each="$((SAMPLE_NS / misses))" '
		$1 ~ /idle|halt/ { next }
		$2 == "[oncilla]" { ours++; next }
		$2 || /crc32/ { provider++; next }
		{ kernel++ }
		END {
			print "module", ours * each / 1000
			print "provider", provider * each / 1000
			print "kernel", kernel * each / 1000
			exit !ours
		}' | samples "random $1" || die "perf saw nothing of the module"
}

# contention load|store: by the first function on the stack that is not the lock's own.
# It is sampled, since the contention tracepoint fires neither in guests nor for the first waiter.
contention() {
	local misses

	misses=$(profile 8 "$1" -e cpu-clock:k -c "$SAMPLE_NS" -g)
	perf script -i "$WORK/perf.data" -F ip,sym | awk -v RS= -F '\n' '
		$1 ~ /slowpath|osq_lock|spin_on_owner/ {
			for (i = 1; i < NF && $i ~ /slowpath|osq_|spin_|mutex_|rwsem_|down_/; i++)
				continue
			print $i
		}
		END { exit !NR }' | owners | awk -v each="$((SAMPLE_NS / misses))" '
		$2 == "[oncilla]" { ours++ }
		END { print "ours", ours * each / 1000 "\nothers", (NR - ours) * each / 1000 }' |
		samples "random $1"
}

cpu_round() {
	cpu_time load
	cpu_time store
}

contention_round() {
	contention load
	contention store
}

section_profile() {
	record table "The borrower's CPU time, $LINUX (microseconds a miss)" \
		amount "random load" "random store"
	record row module "this module" ""
	record row provider "RDMA and drivers" ""
	record row kernel "rest of the kernel" ""
	each_round profile cpu_round
}

section_locks() {
	record table "Spinning for locks, 8 threads on $(nproc) CPUs, $LINUX (microseconds a miss)" \
		amount "random load" "random store"
	record row ours "in this module" ""
	record row others "all others" ""
	each_round locks contention_round
}
