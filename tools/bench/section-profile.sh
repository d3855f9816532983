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

# cpu_time load|store: by the code that was running, whoever called it
cpu_time() {
	local misses

	misses=$(profile 1 "$1" -e cpu-clock:k -c "$SAMPLE_NS")
	perf script -i "$WORK/perf.data" -F ip,sym,dso | awk -v each="$((SAMPLE_NS / misses))" '
		$2 ~ /idle|halt/ { next }
		/oncilla/ { ours++; next }
		/rxe|siw|mlx|ib_core|crc32|virtio|tunnel/ { provider++; next }
		{ kernel++ }
		END {
			print "module", ours * each / 1000
			print "provider", provider * each / 1000
			print "kernel", kernel * each / 1000
		}' | samples "random $1"
}

# contention load|store: by the first function on the stack that is not the lock's own
contention() {
	local misses

	misses=$(profile 8 "$1" -e lock:contention_begin -g)
	perf script -i "$WORK/perf.data" -F ip,sym,dso | awk -v RS= -F '\n' -v misses="$misses" '
		{
			for (i = 1; i < NF && $i ~ /contention|slowpath|spin_|mutex_|rwsem_|down_/; i++)
				continue
			if ($i ~ /oncilla/)
				ours++
			else
				others++
		}
		END { print "ours", 1000 * ours / misses "\nothers", 1000 * others / misses }' |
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
	record row provider "RDMA and net drivers" ""
	record row kernel "rest of the kernel" ""
	each_round profile cpu_round
}

section_locks() {
	record table "Waits for a lock with 8 threads on $(nproc) CPUs, $LINUX (for 1,000 misses)" \
		amount "random load" "random store"
	record row ours "taken by this module" ""
	record row others "all others" ""
	each_round locks contention_round
}
