#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Which cgroup the Slurm prolog caps, and at what size. Runs on the host, with stand-ins for
# Slurm's programs and the cgroup tree. "make test-slurm" has the real ones.
# shellcheck source=selftests/lib/sh/host.sh disable=SC2317,SC2016 # called by name; shell code is test data
. selftests/lib/sh/host.sh

SLUID=sEKNKTV3WPV500
SCOPE=cgroup/system.slice/slurmstepd.scope

setup_case() {
	cd "$tmp" || exit
	mkdir -p bin sbin etc libexec/oncilla/slurm $SCOPE
	cp "$top/tools/dist/slurm/job.sh" libexec/oncilla/slurm
	cat >libexec/oncilla/slurm/prolog <<-'END'
		#!/bin/bash
		. "${0%/*}/job.sh"
		find_scope
		cgroup=$scope/$(job_cgroup_name)
		echo "$cgroup"
	END
	printf '#!/bin/sh\n' >bin/logger
	printf '#!/bin/sh\necho "$RELEASE"\n' >sbin/slurmd
	cp /bin/sh sbin/slurmstepd
	chmod +x bin/logger sbin/slurmd libexec/oncilla/slurm/prolog
	configure
}

# configure LINE...
configure() {
	printf '%s\n' CgroupMountpoint=cgroup "$@" >etc/cgroup.conf
}

# cgroup_of RELEASE [SLUID]: RELEASE is what "slurmd -V" prints
cgroup_of() {
	env -i RELEASE="$1" ${2:+SLURM_JOB_SLUID="$2"} SLURM_JOB_ID=7 SLURMD_NODENAME=lx1 \
		SLURM_CONF="$PWD/etc/slurm.conf" sbin/slurmstepd -c 'libexec/oncilla/slurm/prolog; exit $?'
}

# refuses REGEX ARGUMENT...
refuses() {
	local said

	! said=$(cgroup_of "${@:2}" 2>&1) || fail "it chose $said"
	[[ $said =~ $1 ]] || fail "it said: $said"
}

test_the_release_decides_the_name() {
	same "$(cgroup_of 'slurm-wlm 22.05.8')" $SCOPE/job_7
	same "$(cgroup_of 'slurm 25.11.2' $SLUID)" $SCOPE/job_7
	same "$(cgroup_of 'slurm-wlm 26.05.5' $SLUID)" $SCOPE/$SLUID
	same "$(cgroup_of 'slurm 27.05.0-0rc1' $SLUID)" $SCOPE/$SLUID
	same "$(cgroup_of '')" $SCOPE/job_7
}

test_job_id_paths() {
	local line

	for line in CgroupJobIdPaths=yes $'cgroupjobidpaths  = "YES"\r' 'ConstrainCores=no CgroupJobIdPaths=1 # old'; do
		configure "$line"
		same "$(cgroup_of 'slurm 26.05.5' $SLUID)" $SCOPE/job_7
	done
	for line in CgroupJobIdPaths=no '#CgroupJobIdPaths=yes' '=cgroup *'; do
		configure "$line"
		same "$(cgroup_of 'slurm 26.05.5' $SLUID)" $SCOPE/$SLUID
	done
}

test_another_slice_in_an_included_file() {
	configure 'Include site.conf'
	printf CgroupSlice=hpc.slice >etc/site.conf
	refuses "no slurmstepd.scope in cgroup/hpc.slice" 'slurm 26.05.5' $SLUID
	mkdir -p cgroup/hpc.slice/lx1_slurmstepd.scope
	same "$(cgroup_of 'slurm 26.05.5' $SLUID)" cgroup/hpc.slice/lx1_slurmstepd.scope/$SLUID
}

test_jobs_must_have_cgroups() {
	mkdir etc/conf.d
	printf '%s\n' 'Include conf.d/*.conf' ProctrackType=proctrack/linuxproc >etc/slurm.conf
	refuses "jobs have no cgroup" 'slurm 26.05.5' $SLUID
	echo TaskPlugin=task/affinity,task/cgroup >etc/conf.d/tasks.conf
	same "$(cgroup_of 'slurm 26.05.5' $SLUID)" $SCOPE/$SLUID
}

test_it_says_when_it_cannot_tell() {
	refuses "SLURM_JOB_SLUID is not set" 'slurm 26.05.5'
	refuses "without Slurm's release" '' $SLUID
	refuses "not a SLUID" 'slurm 26.05.5' ../system
	configure CgroupJobIdPaths=perhaps
	refuses "CgroupJobIdPaths is 'perhaps'" 'slurm 26.05.5' $SLUID
	configure 'include none.conf'
	refuses "cannot read .*/etc/none.conf" 'slurm 26.05.5' $SLUID
	configure 'include cgroup.conf'
	refuses "nested too deeply" 'slurm 26.05.5' $SLUID
}

# cap_of LINE...: squeue lists these jobs. The settings are in jobs.conf.
cap_of() {
	printf '%s\n' "$@" >queue
	printf '#!/bin/sh\ncat queue\n' >bin/squeue
	printf '#!/bin/bash\n. "${0%%/*}/job.sh"\nSETTINGS=jobs.conf\nread_settings\ncap=$(job_cap)\necho "$cap"\n' \
		>libexec/oncilla/slurm/prolog
	chmod +x bin/squeue
	cgroup_of ''
}

test_licenses_are_divided_among_the_nodes() {
	local G=$((1 << 30)) list

	printf 'CAP=5M\nLICENSE=oncilla\n' >jobs.conf
	same "$(cap_of '7 1 oncilla:64')" $((64 * G))
	same "$(cap_of '7 4 matlab:2,oncilla:010')" $((10 * G / 4))
	same "$(cap_of '7 1 oncilla;oncilla*2')" $((3 * G))
	same "$(cap_of '70 1 oncilla:9' '7 2 oncilla:4' '8 1 oncilla:1')" $((2 * G))
	for list in '(null)' oncilla:0 oncilla2:4 x.oncilla:4 oncilla:4294967297 'oncilla:4|other:1' \
		'oncilla:a[$(touch ran)]' '*'; do
		same "$(cap_of "7 1 $list")" 5M
	done
	test ! -e ran

	printf 'CAP=0\r\nLICENSE = "pool@db"\r\nLICENSE_SIZE=1.5mib' >jobs.conf
	same "$(cap_of '7 1 oncilla:9,pool@db:2')" $((3 << 20))
}

test_licenses_that_cannot_be_told() {
	printf 'CAP=5M\nLICENSE=oncilla\n' >jobs.conf
	[[ $(! cap_of '8 1 oncilla:1' 2>&1) == "cannot learn the job's licenses"* ]]
	echo LICENSE_SIZE=1 >>jobs.conf
	[[ $(! cap_of '7 1 oncilla:1' 2>&1) == *"'1' is not a size"* ]]
	echo CAP=5M >jobs.conf
	same "$(cap_of)" 5M
}

run_tests
