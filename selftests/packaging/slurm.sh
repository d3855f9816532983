#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# slurm.sh [SUITE]: installs the recipe, and tries it on node0 with the Slurm of the host's
# Debian, or of SUITE. node1 only lends. Slurm's logs go to node0's console.
# shellcheck disable=SC2317 # the tests are called by name
if [[ ! ${OCM_TEST_RECIPE-} ]]; then
	# shellcheck source=tools/dev/vm/lib.sh
	. "$(dirname "$(realpath "$0")")/../../tools/dev/vm/lib.sh"
	"$here/setup" tools "$(default_kernel)"
	OCM_TEST_SLURM=$("$here/kernel" slurm "$@")
	export OCM_TEST_SLURM
	export OCM_TEST_RECIPE=$build/slurm-test OCM_TEST_LIB=$build/kselftest/oncilla/lib.sh
	make_top user "kmod-$(default_kernel)" selftests ONLY=random_calls
	make_top install-slurm DESTDIR="$OCM_TEST_RECIPE" PREFIX=/usr/local
	exec "$here/cluster" run -t 600 -- "$top/selftests/packaging/slurm.sh"
fi

# shellcheck source=selftests/lib/sh/lib.sh
. "$OCM_TEST_LIB"
PATIENCE=30
EXAMPLES=/usr/local/share/doc/oncilla/examples/slurm
HOOKS=/usr/local/libexec/oncilla/slurm
STATE=/run/slurm-test
SCOPE=/sys/fs/cgroup/system.slice/node0_slurmstepd.scope
RUN="ocmctl run -- $TEST_DIR/allocate"
export SLURM_CONF=$STATE/slurm.conf

# A job waits for ever once the node is drained.
as_user() {
	[[ -e /tmp/started ]] || fail "Slurm did not start"
	timeout 60 setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

# The suite's libraries go over the host's. Its C library also serves the host's older programs.
install_slurm() {
	local libs=/usr/lib/x86_64-linux-gnu root=/host$OCM_TEST_SLURM program name

	mount -t overlay -o "lowerdir=$root$libs:/host$libs" slurm $libs
	mount --bind "$root$libs/slurm-wlm" $libs/slurm-wlm
	for program in "$root"/usr/sbin/{munged,slurm*} "$root"/usr/bin/s{alloc,batch,cancel,control,info,queue,run}; do
		name=${program#"$root"}
		cp --remove-destination "$program" "${name%-wlm}"
	done
	slurmd -V
}

write_configuration() {
	cat "$EXAMPLES/cgroup.conf" - >"$STATE/cgroup.conf" <<<IgnoreSystemd=yes
	cat "$EXAMPLES/slurm.conf" - >"$SLURM_CONF" <<-END
		ClusterName=test
		SlurmctldHost=node0
		AuthInfo=socket=$STATE/munge
		StateSaveLocation=$STATE/state
		SlurmdSpoolDir=$STATE/spool
		SlurmctldLogFile=/dev/console
		SlurmdLogFile=/dev/console
		MailProg=/bin/true
		MessageTimeout=60
		SchedulerParameters=batch_sched_delay=0,sched_interval=1
		SlurmdParameters=config_overrides
		DefMemPerNode=64
		Licenses=oncilla:200,other:1
		NodeName=node0 CPUs=4 RealMemory=900 MemSpecLimit=320
		PartitionName=small Nodes=node0 Default=YES
		PartitionName=big Nodes=node0
	END
	# As an editor on Windows would save it.
	{ printf '\xef\xbb\xbf' && sed 's/^CAP=.*/CAP=48M/; s/^#CAP.bigmem=.*/CAP.big = 96M/; s/$/\r/' \
		"$EXAMPLES/jobs.conf"; } >/etc/oncilla/jobs.conf
}

is_idle() {
	[[ $(sinfo -h -p small -o %T) == idle ]]
}

# After every test: the jobs left nothing, and no script failed, which would drain the node.
expect_clean() {
	eventually is_idle
	expect_eq "$(ocmctl cap -n)" ""
	expect_eq "$(find "$SCOPE" -name 'job_*' -o -name 's[0-9A-Z]*' 2>&1)" ""
	eventually counter_is node1 lent 0
}

test_slurm_starts() {
	install_slurm
	mkdir -p "$STATE"/{state,spool} "${SCOPE%/*}"
	# As systemd would. Slurm 22.05 overlooks the last controller in a list, so pids must follow.
	tee /sys/fs/cgroup/{,system.slice/}cgroup.subtree_control <<<"+cpuset +cpu +memory +pids" >/dev/null
	cp -r "$OCM_TEST_RECIPE/usr/local" /usr
	write_configuration
	(umask 077 && head -c 128 /dev/urandom >"$STATE/key")
	munged --force --key-file "$STATE/key" --socket "$STATE/munge" --pid-file "$STATE/munge.pid" \
		--log-file "$STATE/munge.log" --seed-file "$STATE/seed"
	slurmctld
	slurmd
	pool_up --lend 256M
	chmod 666 /dev/oncilla
	eventually is_idle
	timeout 60 srun touch /tmp/started
	[[ -e /tmp/started ]] || fail "Slurm starts no job: see node0's console log"
}

test_lent_memory_is_kept_from_jobs() {
	as_user srun --test-only --mem=580 true
	expect_failure "configuration is not available" as_user srun --mem=581 true
}

test_a_job_within_its_cap_runs_beyond_its_memory() {
	local said

	# shellcheck disable=SC2086 # a command
	said=$(as_user srun --mem=30 $RUN 44 fill check 2>&1) || fail "$said"
	echo "$said"
	expect_match "$said" "written [1-9][0-9][0-9.]* ?M.*read [1-9][0-9][0-9.]* ?M"
	expect_clean
}

test_a_job_past_its_cap_is_refused_in_every_step() {
	local step="srun $RUN 56; echo status \$?" said

	said=$(as_user salloc sh -c "$step; $step" 2>&1)
	expect_match "$said" "cap.*status 3.*cap.*status 3"
	expect_clean
}

test_each_job_of_a_user_has_its_partitions_cap() {
	as_user sbatch -Q -o /dev/null --wrap "$RUN 40 wait"
	as_user sbatch -Q -o /dev/null --wrap "$RUN 80 wait" -p big
	eventually has_lent 120
	expect_eq "$(ocmctl cap -nbo limit | sort -n | xargs)" "$((48 << 20)) $((96 << 20))"
	scancel -p small
	eventually has_caps 1
	expect_eq "$(ocmctl cap -nbo limit | xargs)" $((96 << 20))
	has_lent 80
	scancel -p big
	expect_clean
}

is_queued_for_licenses() {
	[[ $(squeue -h -n "$1" -o '%T %r') == "PENDING Licenses" ]]
}

test_a_job_waits_for_the_memory_that_it_asks_for() {
	cp /etc/oncilla/jobs.conf "$STATE"
	defer cp "$STATE/jobs.conf" /etc/oncilla
	defer scancel -p small
	printf '%s\n' CAP=0 LICENSE=oncilla LICENSE_SIZE=1M >/etc/oncilla/jobs.conf

	as_user sbatch -Q -o /dev/null -J first -L other,oncilla:120 --wrap "$RUN 100 wait"
	eventually has_lent 100
	as_user sbatch -Q -o /tmp/second -J second -L oncilla:110 --wrap \
		"$RUN 100 && echo within; $RUN 112; echo status \$?"
	eventually is_queued_for_licenses second
	expect_eq "$(ocmctl cap -nbo limit | xargs)" $((120 << 20))
	expect_match "$(as_user srun sh -c "$RUN 40; echo status \$?" 2>&1)" "cap.*status 3"
	is_queued_for_licenses second

	scancel -n first
	eventually grep -qs status /tmp/second
	expect_match "$(</tmp/second)" "within.*cap.*status 3"
	expect_failure "Invalid license" as_user srun -L oncilla:201 true
	expect_clean
}

test_a_job_cannot_swap_to_the_pool() {
	local job="$TEST_DIR/allocate 60 fill check" group=/sys/fs/cgroup/no-job said

	ocmctl swapon 96M
	defer ocmctl swapoff
	said=$(as_user srun --mem=30 sh -c "$job; echo status \$?" 2>&1) || true
	expect_match "$said" "status 137|[Oo]ut [Oo]f [Mm]emory"
	[[ $said != *"status 0"* ]]

	# The same limit on memory alone would have let it.
	mkdir $group
	defer rmdir $group
	echo 30M >$group/memory.max
	sh -c "echo 0 >$group/cgroup.procs && exec $job"
}

test_ocmctl_reaches_a_node_through_srun() {
	expect_eq "$(timeout 60 ocmctl lend 200M --nodes node0 --srun -no result)" set
	counter_is node0 lend $((200 << 20))
	expect_clean
}

has_lent() {
	(($(counter node1 lent) >= $1 << 20))
}

has_caps() {
	(($(ocmctl cap -n | wc -l) == $1))
}

# A process that is started through a remote shell is outside Slurm's reach.
test_leftovers_go_after_the_job() {
	as_user srun sh -ec "echo kept | ocmctl put - kept
		rsh node0 SLURM_JOB_ID=\$SLURM_JOB_ID $TEST_DIR/borrow 1048576 1 hold
		pgrep -x borrow"
	eventually is_idle
	eventually counter_is node0 regions 0

	echo PERSISTENT=remove >>/etc/oncilla/jobs.conf
	as_user srun sh -c "echo removed | ocmctl put - removed"
	eventually is_idle
	expect_eq "$(ocmctl ls -no name | xargs)" kept
	ocmctl rm kept
	expect_clean
}

# Only Slurm 26.05 and later know the setting, and need it for such names.
test_cgroups_that_are_named_by_job_id() {
	if grep -qa CgroupJobIdPaths /usr/lib/x86_64-linux-gnu/slurm-wlm/libslurmfull.so; then
		expect_match "$(as_user srun cat /proc/self/cgroup)" "scope/s[0-9A-Z]+/"
		echo CgroupJobIdPaths=yes >>"$STATE/cgroup.conf"
		scontrol reconfigure
		eventually is_idle
	fi
	expect_match "$(as_user srun sh -c "cat /proc/self/cgroup; $RUN 56; echo status \$?" 2>&1)" \
		"scope/job_[0-9]+/.*cap.*status 3"
	expect_clean
}

test_bad_settings_are_named() {
	export SLURM_JOB_ID=999 SLURMD_NODENAME=node0
	echo CAP=lots >/etc/oncilla/jobs.conf
	expect_failure "'lots' is not a size" "$HOOKS/prolog"
	"$HOOKS/epilog"
	printf '\nLIMIT=1G\n' >/etc/oncilla/jobs.conf
	expect_failure "jobs.conf:2: expected CAP=" "$HOOKS/prolog"
	expect_clean
}

test_a_node_outside_the_pool_still_runs_jobs() {
	export SLURM_JOB_ID=999 SLURMD_NODENAME=node0
	echo CAP=1G >/etc/oncilla/jobs.conf
	ocmctl down
	"$HOOKS/prolog"
	has_caps 1
	"$HOOKS/epilog"
	has_caps 0
	rmmod oncilla
	"$HOOKS/prolog"
	"$HOOKS/epilog"
}

cd /tmp || exit
run_tests test_slurm_starts test_lent_memory_is_kept_from_jobs \
	test_a_job_within_its_cap_runs_beyond_its_memory test_a_job_past_its_cap_is_refused_in_every_step \
	test_each_job_of_a_user_has_its_partitions_cap test_a_job_waits_for_the_memory_that_it_asks_for \
	test_a_job_cannot_swap_to_the_pool test_ocmctl_reaches_a_node_through_srun \
	test_leftovers_go_after_the_job \
	test_cgroups_that_are_named_by_job_id test_bad_settings_are_named \
	test_a_node_outside_the_pool_still_runs_jobs
