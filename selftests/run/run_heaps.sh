#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Whatever kind of heap a job has, a plain user can run it in half of its peak with
# "ocmctl run --local". The jobs are the benchmark's, from tools/dev/bench/jobs/.
# shellcheck source=selftests/lib/sh/lib.sh disable=SC2317,SC2119
. "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/lib/sh/lib_run.sh
. "$TEST_DIR/lib_run.sh"
# shellcheck source=tools/dev/bench/jobs/lib_jobs.sh
. "$TEST_DIR/lib_jobs.sh"

JOB_MIB=48
WARM_UP_MIB=4

# The user may have no access to TEST_DIR.
setup_case() {
	JOBS_DIR=$tmp/jobs JOBS_SCRATCH=$tmp/scratch
	chmod 755 "$tmp"
	mkdir -m 777 "$JOBS_SCRATCH"
	install -D -m 755 -t "$JOBS_DIR" "$TEST_DIR"/{job_*,JobJava.class}
	cd "$tmp" || return
}

# runs_in_half JOB
runs_in_half() {
	# A small run reads the job's files, which are then charged to neither of its cgroups.
	"$1" "$WARM_UP_MIB" timeout -k 3 "$RUN_SECONDS" ocmctl run -- >/dev/null 2>"$tmp/said" ||
		fail "the small run, status $?: $(<"$tmp/said")"
	same_output_in_half "$1" "$JOB_MIB"
}

test_a_cxx_map() {
	runs_in_half job_map
}

test_a_python_dict() {
	runs_in_half job_dict
}

test_sqlite_in_memory() {
	runs_in_half job_sqlite
}

test_a_static_fortran_array() {
	runs_in_half job_fortran
}

test_a_jvm() {
	runs_in_half job_java
}

test_a_program_linked_with_jemalloc() {
	runs_in_half job_jemalloc
}

test_a_program_that_calls_mmap() {
	runs_in_half job_mmap
}

test_redis_with_stores_during_a_background_save() {
	runs_in_half job_redis
}

pool_up || exit 1
run_tests test_a_cxx_map test_a_python_dict test_sqlite_in_memory test_a_static_fortran_array \
	test_a_jvm test_a_program_linked_with_jemalloc test_a_program_that_calls_mmap \
	test_redis_with_stores_during_a_background_save
