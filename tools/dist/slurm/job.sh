# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# What the prolog and the epilog share. Slurm gives them no PATH, and drops their output.
set -euo pipefail
PATH=${0%/*}/../../../bin:/usr/local/bin:/usr/bin:/bin

SETTINGS=/etc/oncilla/jobs.conf
: "${SLURM_CONF:=/etc/slurm/slurm.conf}"
declare -A settings=() slurm_conf=()

say() {
	printf '%s\n' "$*" >&2
	logger --tag "oncilla-${0##*/}" -- "job ${SLURM_JOB_ID-?}: $*" 2>/dev/null || true
}

# When a prolog or an epilog fails, Slurm drains the node.
die() {
	say "$@"
	exit 1
}

# logged COMMAND...
logged() {
	local said status=0

	said=$("$@" 2>&1) || status=$?
	[[ ! $said ]] || say "$said"
	return $status
}

read_settings() {
	local line number=0 blank='[[:space:]]*'
	local form="^$blank(CAP|CAP\\.[^=[:space:]]+|LICENSE|LICENSE_SIZE|PERSISTENT)$blank=$blank\"?([^\"[:space:]]+)\"?$blank\$"

	[[ -r $SETTINGS ]] || die "cannot read $SETTINGS"
	while IFS= read -r line || [[ $line ]]; do
		number=$((number + 1))
		line=${line#$'\xef\xbb\xbf'}
		line=${line%%#*}
		[[ $line == *[![:space:]]* ]] || continue
		[[ $line =~ $form ]] ||
			die "$SETTINGS:$number: expected CAP=SIZE, CAP.PARTITION=SIZE, LICENSE=NAME, LICENSE_SIZE=SIZE or PERSISTENT=keep|remove"
		settings[${BASH_REMATCH[1]}]=${BASH_REMATCH[2]}
	done <"$SETTINGS"
	[[ ${settings[CAP]-} ]] || die "$SETTINGS: CAP is not set"
	[[ ${settings[PERSISTENT]=keep} =~ ^(keep|remove)$ ]] ||
		die "$SETTINGS: PERSISTENT is keep or remove"
}

# read_slurm_conf FILE: adds what concerns cgroups to slurm_conf, with keys in lower case. These
# are the files that slurmd reads. "scontrol show config" would ask the controller for its own.
read_slurm_conf() {
	local words word key file

	[[ -f $1 && -r $1 ]] || die "cannot read $1, which says where Slurm puts a job's cgroup"
	((${#FUNCNAME[@]} < 16)) || die "$1: Include is nested too deeply"
	while read -ra words || ((${#words[@]})); do
		if [[ ${#words[@]} == 2 && ${words[0],,} == include ]]; then
			word=${words[1]//%c/${SLURM_CLUSTER_NAME-}}
			[[ $word == /* ]] || word=${1%/*}/$word
			for file in $word; do
				[[ $file == *'*'* ]] || read_slurm_conf "$file"
			done
			continue
		fi
		for word in "${words[@]}"; do
			key=${word%%=*}
			[[ ! $key =~ ^[[:alpha:]]+$ ]] || slurm_conf[${key,,}]=${word#*=}
		done
	done < <(LC_ALL=C sed -En 's/^\xef\xbb\xbf//; s/#.*//; s/["\r]//g; s/\s*=\s*/=/g
		/cgroup|proctrack|include/Ip' "$1")
}

# Sets scope to the cgroup above this node's jobs. Some builds of Slurm put the node's name in it.
find_scope() {
	local conf=${SLURM_CONF%/*}/cgroup.conf slice

	[[ ! -e $conf ]] || read_slurm_conf "$conf"
	slice=${slurm_conf[cgroupmountpoint]-/sys/fs/cgroup}/${slurm_conf[cgroupslice]-system.slice}
	for scope in "$slice"/{"${SLURMD_NODENAME-}_",}slurmstepd.scope; do
		[[ ! -d $scope ]] || return 0
	done
	die "there is no slurmstepd.scope in $slice: Slurm must use cgroup v2 and proctrack/cgroup"
}

# Prints the directory of the Slurm daemon that runs this script, or nothing. Slurm may be
# installed anywhere.
slurm_directory() {
	local pid=$$ program

	while pid=$(sed -n 's/^PPid:\s*//p' "/proc/$pid/status") && ((pid)); do
		program=$(readlink "/proc/$pid/exe") || continue
		[[ ${program##*/} =~ ^slurm(step)?d ]] || continue
		echo "${program%/*}"
		return 0
	done
}

# Prints that Slurm's release, as 2605 for 26.05, or nothing. During an upgrade the controller is
# newer than the nodes.
slurm_release() {
	local directory

	directory=$(slurm_directory)
	if [[ $directory && $("$directory/slurmd" -V) =~ \ ([0-9]+)\.([0-9][0-9]) ]]; then
		echo "${BASH_REMATCH[1]}${BASH_REMATCH[2]}"
	fi
}

# Prints "NODES LICENSES" for the job. Slurm 22.05 does not pass a prolog the licenses. The id of
# an array's task may also be the array's, for which squeue lists every task.
job_request() {
	local directory said try id request

	directory=$(slurm_directory)
	for try in 1 2 3; do
		if said=$(PATH=${directory:+$directory/../bin:}$PATH \
			squeue --noheader --jobs="$SLURM_JOB_ID" --format='%A %D %W' 2>&1); then
			while read -r id request; do
				[[ $id != "$SLURM_JOB_ID" ]] || { echo "$request"; return 0; }
			done <<<"$said"
		fi
		((try == 3)) || sleep 1
	done
	die "cannot learn the job's licenses from squeue: ${said:-it does not list the job}"
}

# count_licenses NAME LIST. A user wrote LIST, so no form of it may fail the prolog and drain the
# node. A choice, as in "a:1|b:1", counts for nothing: it does not say which the job was given.
count_licenses() {
	local items item count=0

	IFS=',;' read -ra items <<<"$2"
	for item in "${items[@]}"; do
		[[ $item != "$1" ]] || item+=:1
		if [[ $item =~ ^"$1"[:*]([0-9]{1,9})$ ]]; then
			count=$((count + 10#${BASH_REMATCH[1]}))
		fi
	done
	echo $count
}

# Prints what the job may borrow on this node: its share of its licenses, or else its partition's cap.
job_cap() {
	local size=${settings[LICENSE_SIZE]-1G} request count=0 bytes

	if [[ ${settings[LICENSE]-} ]]; then
		[[ ${size^^} =~ ^([0-9]+(\.[0-9]+)?[KMGT])(I?B)?$ ]] ||
			die "$SETTINGS: LICENSE_SIZE: '$size' is not a size such as 1G"
		bytes=$(LC_ALL=C numfmt --from=iec "${BASH_REMATCH[1]}")
		request=$(job_request) || exit
		count=$(count_licenses "${settings[LICENSE]}" "${request#* }")
	fi
	if ((count)); then
		echo $((count * bytes / ${request%% *}))
	else
		echo "${settings[CAP.${SLURM_JOB_PARTITION-}]-${settings[CAP]}}"
	fi
}

# Prints the name of the job's cgroup in the scope. From Slurm 26.05 that is the job's SLUID,
# unless CgroupJobIdPaths is set. Some earlier releases have SLUIDs too, but not in cgroups.
job_cgroup_name() {
	local by_id=${slurm_conf[cgroupjobidpaths]-no} release plugins

	# slurmd makes the scope even if no plugin puts jobs there.
	[[ ! -e $SLURM_CONF ]] || read_slurm_conf "$SLURM_CONF"
	plugins=${slurm_conf[proctracktype]-cgroup},${slurm_conf[taskplugin]-},${slurm_conf[jobacctgathertype]-}
	[[ ${plugins,,} == *cgroup* ]] || die "jobs have no cgroup to cap: set ProctrackType=proctrack/cgroup"

	release=$(slurm_release)
	if [[ ${by_id,,} =~ ^(yes|true|up|on|1)$ ]]; then
		echo "job_$SLURM_JOB_ID"
	elif [[ ! ${by_id,,} =~ ^(no|false|down|off|0)$ ]]; then
		die "cannot tell the job's cgroup: CgroupJobIdPaths is '$by_id', not yes or no"
	elif [[ ! $release && ${SLURM_JOB_SLUID-} ]]; then
		die "cannot tell the job's cgroup without Slurm's release: slurmd must run this script, and answer 'slurmd -V'"
	elif ((${release:-0} < 2605)); then
		echo "job_$SLURM_JOB_ID"
	elif [[ ${SLURM_JOB_SLUID-} ]]; then
		echo "$SLURM_JOB_SLUID"
	else
		die "cannot tell the job's cgroup: SLURM_JOB_SLUID is not set; pass it on, or set CgroupJobIdPaths=yes"
	fi
}

[[ ${SLURM_JOB_ID-} =~ ^[0-9]+$ ]] || die "SLURM_JOB_ID is not a number: slurmd runs this script"
[[ ${SLURM_JOB_SLUID-} =~ ^(s[0-9A-Z]+)?$ ]] || die "SLURM_JOB_SLUID is not a SLUID: slurmd runs this script"
