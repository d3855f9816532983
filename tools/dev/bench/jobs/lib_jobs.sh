# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2317
#
# Ordinary jobs, each with another kind of heap, for the benchmark and for run_heaps.sh.
#
# job_NAME MIB [WORD...] runs one with the WORDs before its command, and prints its output.
# Its peak is about MIB. The caller sets these:
#
#   JOBS_DIR      holds the files that rules.mk lists
#   JOBS_SCRATCH  a directory in which the job's user may write

job_map() {
	"${@:2}" "$JOBS_DIR/job_map" "$1"
}

job_dict() {
	"${@:2}" /usr/bin/python3 -I "$JOBS_DIR/job_dict.py" "$1"
}

job_sqlite() {
	"${@:2}" sqlite3 -bail -init /dev/null -cmd ".parameter set @mib $1" :memory: \
		<"$JOBS_DIR/job_sqlite.sql"
}

job_fortran() {
	"${@:2}" "$JOBS_DIR/job_fortran" "$1"
}

# Its peak is twice MIB, so that the JVM's fixed overhead fits in half of it.
job_java() {
	local heap=$((2 * $1))

	"${@:2}" java "-Xms${heap}m" "-Xmx${heap}m" -XX:+UseSerialGC -XX:CICompilerCount=2 \
		-XX:-UsePerfData -cp "$JOBS_DIR" JobJava "$heap"
}

job_jemalloc() {
	"${@:2}" "$JOBS_DIR/job_jemalloc" "$1"
}

job_mmap() {
	"${@:2}" "$JOBS_DIR/job_mmap" "$1"
}

# The WORDs apply to the server alone.
job_redis() {
	local socket=$JOBS_SCRATCH/redis log=$JOBS_SCRATCH/redis.log server status=0

	rm -f "$socket" "$log" "$JOBS_SCRATCH"/*.rdb
	"${@:2}" redis-server --port 0 --unixsocket "$socket" --dir "$JOBS_SCRATCH" --save '' \
		--enable-debug-command local --loglevel warning >"$log" &
	server=$!
	/usr/bin/python3 -IS "$JOBS_DIR/job_redis.py" "$1" "$socket" "$server" || status=$?
	((status == 0)) || kill "$server" 2>/dev/null || true
	wait "$server" || status=$?
	((status == 0)) || cat "$log" >&2
	return "$status"
}
