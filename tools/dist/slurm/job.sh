# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# What the prolog and the epilog share. Slurm gives them no PATH, and drops their output.
set -euo pipefail
PATH=${0%/*}/../../../bin:/usr/local/bin:/usr/bin:/bin

SETTINGS=/etc/oncilla/jobs.conf
declare -A settings=()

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
	local form="^$blank(CAP|CAP\\.[^=[:space:]]+|PERSISTENT)$blank=$blank\"?([^\"[:space:]]+)\"?$blank\$"

	[[ -r $SETTINGS ]] || die "cannot read $SETTINGS"
	while IFS= read -r line || [[ $line ]]; do
		number=$((number + 1))
		line=${line#$'\xef\xbb\xbf'}
		line=${line%%#*}
		[[ $line == *[![:space:]]* ]] || continue
		[[ $line =~ $form ]] ||
			die "$SETTINGS:$number: expected CAP=SIZE, CAP.PARTITION=SIZE or PERSISTENT=keep|remove"
		settings[${BASH_REMATCH[1]}]=${BASH_REMATCH[2]}
	done <"$SETTINGS"
	[[ ${settings[CAP]-} ]] || die "$SETTINGS: CAP is not set"
	[[ ${settings[PERSISTENT]=keep} =~ ^(keep|remove)$ ]] ||
		die "$SETTINGS: PERSISTENT is keep or remove"
}

# Prints the job's cgroup. Some builds of Slurm put the node's name in the scope's name.
job_cgroup() {
	local scope

	for scope in /sys/fs/cgroup/system.slice/{"${SLURMD_NODENAME-}_",}slurmstepd.scope; do
		if [[ -d $scope ]]; then
			echo "$scope/job_$SLURM_JOB_ID"
			return
		fi
	done
	die "there is no slurmstepd.scope: Slurm must use cgroup v2 and proctrack/cgroup"
}

[[ ${SLURM_JOB_ID-} =~ ^[0-9]+$ ]] || die "SLURM_JOB_ID is not a number: slurmd runs this script"
