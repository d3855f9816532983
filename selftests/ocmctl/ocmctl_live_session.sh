#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# As a user meets it: ranks that real MPI launchers start, and top in a terminal.
# shellcheck disable=SC2317 # the tests are called by name
# shellcheck source=selftests/lib/sh/lib_live.sh
. "$(dirname "$0")/lib_live.sh"

rsh=$(command -v "${OCM_TEST_RSH:-ssh}")
PATIENCE=$((3 * PATIENCE))

# launch COMMAND...: until its two ranks have their regions
launch() {
	: >"$tmp/pids"
	"$@" "$TEST_DIR/tenant" 64 >"$tmp/pids" &
	launcher=$!
	defer end_job "$launcher"
	eventually awk 'END { exit NR < 2 }' "$tmp/pids"
}

test_open_mpi() {
	local job

	launch mpiexec.openmpi --allow-run-as-root --bind-to none --mca plm_rsh_agent "$rsh" \
		--host "$here,$second" -n 2
	expect_eq "$(ocmctl ps --timeout 30 -no node,mpi_rank,executable | xargs)" \
		"$here 0 tenant $second 1 tenant"
	job=$(live '.jobs | map(select(.processes == 2).job)[0] // ""' jobs)
	expect_match "$job" .
	ocmctl release --timeout 30 -- "$job" >/dev/null
	processes_are 0
}

# MPICH names no job, so that is left to the scheduler. Its rank wins over Slurm's.
test_mpich() {
	end_with 42
	launch mpiexec.mpich -launcher rsh -launcher-exec "$rsh" -hosts "$here,$second" \
		-genv SLURM_JOB_ID 42 -genv SLURM_PROCID 9 -n 2
	expect_eq "$(ocmctl ps --timeout 30 -no node,job,mpi_rank | xargs)" "$here 42 0 $second 42 1"
}

terminal() {
	LC_ALL=C.UTF-8 tmux -S "$tmp/tmux" -f /dev/null "$@"
}

# shows REGEX
shows() {
	[[ $(terminal capture-pane -p | tee "$tmp/screen") =~ $1 ]]
}

test_top_in_a_terminal() {
	local job=$'\e[2Jƒ%n'

	end_with "$job"
	FLUX_JOB_ID=$job "$TEST_DIR/tenant" -d -b 256 >/dev/null
	terminal new-session -d -x 132 -y 24 "ocmctl top -d 1 --timeout 30; echo status \$?; sleep 600"
	defer terminal kill-server
	defer cat "$tmp/screen"
	eventually shows "3 nodes, 0 silent, 1 process.*DIRTY.*P99.*\(all\).* \?\[2Jƒ%n .*[0-9]% .*tenant"
	terminal resize-window -x 40 -y 12
	eventually shows $'\nNODE +PID [A-Z/s ]*FAULT/s[A-Z ]*\n.*q quit'
	terminal send-keys j
	eventually shows $'\nJOB .*\n\\?\\[2J'
	terminal send-keys q
	eventually shows "^status 0"
	: >"$tmp/screen"
}

pool_up --lend 64M || fail "the pool does not come up"
run_tests test_open_mpi test_mpich test_top_in_a_terminal
