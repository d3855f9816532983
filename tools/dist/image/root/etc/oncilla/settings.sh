# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash
export PATH=/bin:/sbin

# setting NAME [DEFAULT]: the last ocm.NAME=VALUE, so the command line wins over DHCP.
# A value is never evaluated as shell code.
setting() {
	local value

	value=$(cat /run/dhcp-settings /proc/cmdline 2>/dev/null | tr -s ' \t' '\n' |
		sed -n "s/^ocm\.$1=//p" | tail -n 1)
	printf '%s\n' "${value:-${2-}}"
}

say() {
	printf 'oncilla: %s\n' "$*"
}

# run_scripts DIRECTORY: in order of name
run_scripts() {
	local script

	for script in "$1"/*; do
		if [ -x "$script" ]; then
			"$script" || say "$script failed with status $?"
		elif [ -e "$script" ]; then
			say "$script is not executable, so it is skipped"
		fi
	done
}
