#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# memlog with many ranks: launchers, and one run after or beside another.
# The real launchers run in a network namespace of their own.
# shellcheck source=selftests/host/lib_memlog.sh disable=SC2317,SC2016
. "$(dirname "$0")/lib_memlog.sh"

isolated() {
	TMPDIR=$PWD unshare -rn sh -c 'ip link set lo up && exec timeout -k 5 120 "$@"' - "$@"
}

# From 32 ranks on, Open MPI 4.1 starts them from threads, and can then miss a quick exit.
openmpi() {
	isolated mpiexec.openmpi --allow-run-as-root --oversubscribe --bind-to none \
		--mca pml ob1 --mca btl self,vader --mca odls_base_sigkill_timeout 0 \
		--mca odls_base_cutoff 1000 "$@"
}

mpich() {
	isolated mpiexec.mpich -launcher fork "$@"
}

# MPICH's mpiexec dies of SIGPIPE if it comes to pass on the end of its input only
# after the ranks have ended. So the input must not end, unless a rank waits for that.
keep_input_open() {
	mkfifo input
	exec <>input
}

# holds DIRECTORY COUNT REGEX: tasks 0 to COUNT - 1, of one run, with that command
holds() {
	same "$(cd "$1" && printf '%s\n' task*.log | sort -V | xargs)" \
		"$(seq -f task%g.log 0 $(($2 - 1)) | xargs)"
	same "$(grep -h '^# run:' "$1"/task*.log | sort -u | wc -l)" 1
	same "$(grep -l "^# command: $3" "$1"/task*.log | wc -l)" "$2"
}

# launched LAUNCHER LIBRARY
launched() {
	keep_input_open
	# As inside a Slurm job, where every rank inherits the batch script's number.
	SLURM_JOB_ID=77 SLURM_PROCID=0 "$1" -n 2 ocmctl memlog -d 0.1 -- memlog_subject mpi "$2" map 40
	holds .memlog 2 'memlog_subject mpi'
	same "$(field .memlog/task1.log job) $(field .memlog/task1.log ranks)" "77 2"
	within "$(figure 'Lowest peak' -k VmRSS)" $((40 << 10)) $((400 << 10))
	cat .memlog/task*.log >first

	# No file of this run is in the way of the next, and their sizes are alike.
	ends 0 "$1" -n 32 ocmctl memlog -r 8- true second
	has err 'moved 2 logs of an earlier run to .memlog/earlier-1$'
	ends 0 "$1" -n 32 ocmctl memlog -r 0-7 true third
	same "$(<err)" "ocmctl: memlog: moved 24 logs of an earlier run to .memlog/earlier-2"
	holds .memlog 8 'true third'
	cat .memlog/earlier-1/task*.log | cmp - first

	ends 5 "$1" -n 1 ocmctl memlog -a 'sh -c "cat; exit 5"' <<<input
	has out '^input$'
}

test_open_mpi() {
	launched openmpi libmpi.so.40
}

test_mpich() {
	launched mpich libmpich.so.12
}

test_mpich_ranks_of_several_proxies_are_one_run() {
	keep_input_open
	mpich -hosts 127.0.0.1,127.0.0.2 -n 4 sh -c 'echo $PPID; ocmctl memlog true; true' >parents
	same "$(sort -u parents | wc -l)" 2
	holds .memlog 4 true
}

test_rank_variables() {
	local name

	for name in OMPI_COMM_WORLD_RANK PMIX_RANK PMI_RANK MV2_COMM_WORLD_RANK FLUX_TASK_RANK \
		JSM_NAMESPACE_RANK SLURM_PROCID; do
		env SLURM_PROCID=9 "$name=12" ocmctl memlog -w "$name" true
		same "$(field "$name/task12.log" rank)" 12
	done
}

test_job_variables() {
	local name

	for name in FLUX_JOB_ID LSB_JOBID PBS_JOBID PBS_ID JOB_ID SLURM_JOB_ID PMIX_NAMESPACE; do
		env PMIX_NAMESPACE=launch "$name=ƒ4.a" ocmctl memlog -w "$name" true
		same "$(field "$name/task0.log" job)" ƒ4.a
	done
}

test_directories() {
	mkdir home
	PBS_O_WORKDIR=$PWD/home ocmctl memlog true
	PBS_O_WORKDIR=$PWD/home ends 0 ocmctl memplot -o x.csv
	ends 0 ocmctl memplot -w home -o x.csv
	PBS_O_WORKDIR=$PWD/home ocmctl memlog -w 'a/b c/' true
	same "$(find . -name 'task*' | sort)" "./a/b c/task0.log
./home/.memlog/task0.log"
}

test_some_ranks_only() {
	local rank

	for rank in {0..12}; do
		PMI_RANK=$rank ocmctl memlog --ranks '0, 2-3,5-9:4,12-' echo ran
	done >said
	same "$(wc -l <said)" 13
	same "$(cd .memlog && echo task*)" "$(echo task{0,12,2,3,5,9}.log)"
}

# run COUNT COMMAND...: that many ranks at once, the highest first. memlog waits only
# so long for its logger, but the pipe stays open until the last logger has ended.
run() {
	local rank

	for ((rank = $1 - 1; rank >= 0; rank--)); do
		PMIX_RANK=$rank ocmctl memlog -- "${@:2}" &
	done 2>&1 | cat >>said
}

test_second_run_races() {
	PMIX_NAMESPACE=a run 24 true first
	cat .memlog/task*.log >first
	PMIX_NAMESPACE=b run 48 true second
	holds .memlog 48 'true second'
	cat .memlog/earlier-1/task*.log | cmp - first
	PMIX_NAMESPACE=c run 3 true third
	holds .memlog 3 'true third'
	holds .memlog/earlier-2 48 'true second'
	same "$(wc -l <said)" 2
}

test_second_run_that_looks_the_same_races() {
	run 32 true first
	run 32 true second
	run 5 true third
	holds .memlog/earlier-1 32 'true first'
	holds .memlog/earlier-2 32 'true second'
	holds .memlog 5 'true third'
}

test_new_rank_of_a_run_that_looks_the_same_comes_first() {
	PMI_RANK=0 ocmctl memlog true first
	touch -d '1 second ago' .memlog/task0.log
	PMI_RANK=1 ocmctl memlog memlog_subject await go &
	eventually test -s .memlog/task1.log
	PMI_RANK=0 ocmctl memlog memlog_subject
	touch go
	wait
	holds .memlog 2 memlog_subject
	holds .memlog/earlier-1 1 'true first'
}

test_two_runs_at_once() {
	local rank name

	for rank in {0..15}; do
		for name in a b; do
			PMIX_NAMESPACE=$name PMIX_RANK=$rank ocmctl memlog true "$name" &
		done
	done 2>&1 | cat >said
	holds .memlog 16 "$(field .memlog/task0.log command)"
	holds .memlog/earlier-1 16 "$(field .memlog/earlier-1/task0.log command)"
	has said 'moved .* to .memlog/earlier-1'
}

test_running_log_follows_its_file() {
	ocmctl memlog memlog_subject await go &
	eventually test -s .memlog/task0.log
	ocmctl memlog true
	touch go
	wait $!
	has .memlog/earlier-1/task0.log '^# end:'
	holds .memlog 1 true
}

test_other_files_are_kept() {
	mkdir .memlog
	echo precious | tee target .memlog/task3.log .memlog/notes >/dev/null
	ln -s ../target .memlog/task0.log
	mkfifo .memlog/task1.log
	refuses 0 'moved 3 logs' memlog true
	same "$(cat target .memlog/earlier-1/task3.log .memlog/notes | uniq -c | xargs)" "3 precious"
	holds .memlog 1 true
}

run_tests
