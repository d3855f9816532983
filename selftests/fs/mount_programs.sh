#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Programs that know nothing of Oncilla, on the mount and in a container.
# shellcheck source=selftests/lib/sh/lib_ocmctl.sh disable=SC2317,SC2119
. "$(dirname "$0")/lib_ocmctl.sh"

pool=/run/oncilla-test.pool

mount_pool() {
	on "$1" "mkdir -p $pool && mount -t oncilla none $pool"
}

umount_pool() {
	on "$1" umount "$pool"
}

setup_case() {
	defer sh -c "rm -f $pool/*"
	cd "$tmp"
	head -c $((MiB + 4099)) /dev/urandom >sample
}

test_coreutils() {
	cp --preserve=all sample "$pool/a"
	on "$third" cat "$pool/a" | cmp - sample
	expect_eq "$(on "$third" stat -c %s:%a:%U:%Y "$pool/a")" "$(stat -c %s:%a:%U:%Y sample)"
	ocmctl get a - | cmp - sample
	ocmctl put sample x/y
	mv "$pool/x%2Fy" "$pool/b"
	{ echo 3 && seq 2; } >"$pool/c"
	sort -o "$pool/c" "$pool/c"
	expect_eq "$(on "$second" "cd $pool && ls && cat c && cmp a b" | xargs)" "a b c 1 2 3"
	expect_eq "$(df --output=fstype,size "$pool" | tail -n 1 | xargs)" "oncilla $((512 * 1024))"
	expect_failure "File too large" tee -a "$pool/c" <<<4
	expect_failure "No space left" truncate -s 1G "$pool/d"
	rm "$pool"/[abc]
	expect_eq "$(ocmctl ls)" ""
}

test_tar() {
	echo text >'odd name%'
	chown 1000:1001 sample
	chmod 640 sample
	touch -d @1234567890 sample 'odd name%'
	tar -cf "$pool/all.tar" sample 'odd name%'
	on "$third" tar -C "$pool" -xf "$pool/all.tar"
	tar -C "$pool" --compare -f "$pool/all.tar"
}

test_numpy() {
	python3 -c "
import numpy
numpy.save('$pool/saved.npy', numpy.arange(300000))
mapped = numpy.memmap('$pool/mapped', 'i8', 'w+', shape=300000)
mapped[:] = 2"
	expect_eq "$(on "$third" python3 - <<<"
import numpy
print(numpy.load('$pool/saved.npy', mmap_mode='r').sum(), numpy.fromfile('$pool/mapped', 'i8').sum())")" \
		"44999850000 600000"
}

test_sqlite() {
	sqlite3 db "create table t as select value n, hex(zeroblob(50)) from generate_series(1, 5000)"
	cp db "$pool"
	expect_eq "$(on "$third" sqlite3 -readonly "$pool/db" <<<"
		pragma integrity_check; select sum(n) from t;
		pragma mmap_size = 10000000; select max(n) from t;" | xargs)" "ok 12502500 10000000 5000"
}

test_minimap2_on_a_shared_index() {
	local host

	{ echo '>genome' && head -c 100000 sample | tr '\0-\377' '[A*64][C*64][G*64][T*64]'; } >genome.fa
	{ echo '>read' && tail -n 1 genome.fa | cut -c 40001-42000; } >"$pool/read.fa"
	minimap2 -d "$pool/genome.mmi" genome.fa 2>/dev/null
	for host in "$second" "$third"; do
		expect_eq "$(on "$host" minimap2 -c "$pool/genome.mmi" "$pool/read.fa" | cut -f 6,8,9 | xargs)" \
			"genome 40000 42000"
	done 2>/dev/null
}

test_fio_with_verification() {
	local job="--filename=$pool/fio --size=2M --bsrange=1k-64k --verify=crc32c --verify_state_save=0"

	job+=" --thread --rw=randwrite"
	# shellcheck disable=SC2086 # several options
	fio $job --name=new --fsync=16 --name=mapped --stonewall --ioengine=mmap \
		--name=in-place --stonewall --overwrite=1 >/dev/null
	on "$third" fio "$job" --name=in-place --verify_only >/dev/null
}

# The files that it reads and the memory that it borrows are charged to its cgroup.
test_container() {
	local cgroup=/sys/fs/cgroup/container-$$ said

	defer chmod "$(stat -c %a /dev/oncilla)" /dev/oncilla
	chmod 666 /dev/oncilla
	mkdir "$cgroup"
	defer rmdir "$cgroup"
	echo 32M >"$cgroup/memory.max"
	ocmctl cap --cgroup "$cgroup" 24M
	defer ocmctl cap --cgroup "$cgroup" none
	head -c 8M /dev/zero >"$pool/public"
	(umask 077 && echo secret >"$pool/secret")

	said=$(
		echo "$BASHPID" >"$cgroup/cgroup.procs"
		as_nobody bwrap --unshare-all --unshare-user --uid 0 --gid 0 --ro-bind /usr /usr \
			--symlink usr/lib /lib --symlink usr/lib64 /lib64 --ro-bind /sys /sys \
			--proc /proc --dev /dev --dev-bind /dev/oncilla /dev/oncilla --bind "$pool" /pool \
			/usr/bin/sh -c "
			echo \$\$
			echo inside >/pool/file && stat -c %u /pool/file
			echo device | ocmctl put - region && ocmctl get region -
			cat /pool/secret
			truncate -s 30M /pool/large
			exec </pool/public && wc -l
			read -r charged <$cgroup/memory.current && echo \$((charged > 8 << 20))" 2>&1
	)
	expect_match "${said//$'\n'/ }" '^2 0 device .*Permission denied .*Disk quota exceeded 0 1$'
	expect_eq "$(on "$third" "cd $pool && stat -c %u file region && cat file" | xargs)" \
		"65534 65534 inside"
}

pool_up && each_node mount_pool || exit 1
run_tests
status=$?
each_node umount_pool && exit "$status"
