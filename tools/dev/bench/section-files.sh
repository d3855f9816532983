# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2153,SC2154
# The mount, against bare verbs and NFS over RDMA from a tmpfs. Sourced by "sections".

# Only in guests, which are thrown away: the server is not stopped.
nfs_connect() {
	on_donor sh -e <<-EOF >&2
		modprobe -a nfsd rpcrdma
		mkdir /run/export
		mount -t tmpfs export /run/export
		mount -t nfsd nfsd /proc/fs/nfsd
		mkdir -p /run/rpcbind
		rpcbind
		exportfs -o rw,insecure,no_root_squash,no_subtree_check,fsid=1 '*:/run/export'
		rpc.mountd -N 4
		rpc.nfsd -N 4 --rdma=20049
	EOF
	modprobe -a nfsv3 rpcrdma
	mount -t nfs -o vers=3,proto=rdma,port=20049,nolock "$donor_address:/run/export" "$WORK/NFS"
	# As much as Oncilla reads ahead. The default is 128 KiB.
	echo 4096 >"/sys/class/bdi/$(mountpoint -d "$WORK/NFS")/read_ahead_kb"
}

# timed_cp KEY TO: MiB/s
timed_cp() {
	local start=$EPOCHREALTIME

	(echo "$BASHPID" >"$GROUP/cgroup.procs" && exec cp "$WORK/source" "$2") || die "cp to $2 failed"
	awk "BEGIN { print \"$1\", $SIZE / ($EPOCHREALTIME - $start) }"
}

# files_on Oncilla|NFS
files_on() {
	local file=$WORK/$1/file way

	echo max >"$GROUP/memory.max"
	timed_cp cp "$file" | samples "$1"
	limit_for "$SIZE"
	for way in read mmap random; do
		dd if="$file" iflag=nocache count=0 status=none
		"$PROGRAMS/file" "$way" "$file" "$SIZE" "$GROUP/cgroup.procs" | sed "s/^/$way /" | samples "$1"
	done
	rm "$file"
	# On NFS this cp is OOM-killed.
	[[ $1 == Oncilla ]] || return 0
	timed_cp tight "$file" | samples "$1"
	rm "$file"
}

files_verbs() {
	local put get

	put=$(verbs_rate write 65536 $((SIZE * 16)) 16)
	get=$(verbs_rate read 65536 $((SIZE * 16)) 16)
	printf '%s\n' "cp $put" "tight $put" "read $get" "mmap $get" | samples perftest
}

files_round() {
	if [[ $RIVALS ]]; then
		in_turn "files_on Oncilla" files_verbs "files_on NFS"
	else
		files_on Oncilla
	fi
}

section_files() {
	mkdir "$WORK"/{Oncilla,NFS}
	mount -t oncilla none "$WORK/Oncilla"
	[[ ! $RIVALS ]] || nfs_connect
	"$PROGRAMS/file" make "$WORK/source" "$SIZE"
	each_round files files_round >"$WORK/rounds"

	record table "Files of $SIZE MiB against bare verbs, $LINUX (MiB/s)" rate Oncilla perftest
	record row read "read()" 0.9
	record row mmap "mmap" 0.9
	record row cp "cp" 0.45
	record row tight "cp, a quarter local" 0.45
	cat "$WORK/rounds"

	record table "The same against NFS over RDMA, $LINUX (MiB/s)" rate Oncilla NFS
	record row read "read()" ""
	record row mmap "mmap" ""
	record row cp "cp" ""
	record row random "random 4 KiB reads" 1
	cat "$WORK/rounds"

	umount "$WORK/Oncilla"
	[[ ! $RIVALS ]] || umount "$WORK/NFS"
	rm "$WORK/source"
}
