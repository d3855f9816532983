# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
# Builds what a guest boots from. Sourced by "cluster" and by make-image.

# module_files KERNEL_DIR RELEASE KIND: the modules of that kind, in loading order
module_files() {
	sed -n "s/^$3 //p" "$here/modules" |
		{ xargs modprobe -qa -C /dev/null -d "$1" -S "$2" --show-depends || true; } |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }'
}

# plain_module FROM TO: decompress a module and drop its BTF, which saves an emulated
# guest seconds.
plain_module() {
	case $1 in
	*.xz) xz -dc "$1" ;;
	*.zst) zstd -dc "$1" ;;
	*.gz) gzip -dc "$1" ;;
	*) cat "$1" ;;
	esac >"$2"
	"${CROSS_COMPILE-}objcopy" -R .BTF "$2"
}

# plain_modules KERNEL_DIR RELEASE: print a directory that holds boot/ and all/
plain_modules() {
	local dir file name n=100

	dir=$1/guest-$(sha256sum <"$here/modules" | cut -c-12)
	[[ -d $dir ]] || (
		flock 9
		[[ ! -d $dir ]] || exit 0
		rm -rf "$dir.new"
		mkdir -p "$dir.new"/{boot,all}
		for file in $(module_files "$1" "$2" '[bl][a-z]*'); do
			name=${file##*/}
			plain_module "$file" "$dir.new/all/${name%.ko*}.ko"
		done
		for file in $(module_files "$1" "$2" boot); do
			name=${file##*/}
			ln "$dir.new/all/${name%.ko*}.ko" "$dir.new/boot/$((n++))-${name%.ko*}.ko"
		done
		mv "$dir.new" "$dir"
	) 9>"$dir.lock"
	echo "$dir"
}

find_busybox() {
	local path

	if on_debian; then
		path=$("$here/kernel" busybox)/bin/busybox
	elif ! path=$(command -v busybox) || ldd "$path" &>/dev/null; then
		die "install a statically linked busybox"
	fi
	echo "$path"
}

write_hosts() {
	local n

	echo "127.0.0.1 localhost"
	echo "::1 localhost"
	for ((n = 0; n < nodes; n++)); do
		echo "$RDMA_NET.$((n + 1)) node$n"
		echo "$RDMA_NET6$((n + 1)) node$n-v6"
	done
}

write_config() {
	local name

	for name in top build release module_dir RDMA_NET RDMA_NET6 MGMT_NET; do
		echo "$name=$(quote "${!name}")"
	done
	for name in "${!OCM_TEST_@}"; do
		echo "export $name=$(quote "${!name}")"
	done
	echo "export HOME=/root LD_LIBRARY_PATH=/usr/local/lib"
}

# make_image KERNEL: fill $run/image/KERNEL. Our own programs are copied, so a
# rebuild does not change them under a running cluster.
make_image() {
	local out=$run/image/$1 kernel_dir release plain module_dir root busybox file

	if [[ $1 == image ]]; then
		mkdir -p "$out"
		ln -s "${OCM_TEST_IMAGE:?}/initramfs" "$out"
		ln -s "$OCM_TEST_IMAGE/vmlinuz" "$out/vmlinux"
		return
	fi
	kernel_dir=$("$here/kernel" "$1")
	release=$(<"$kernel_dir/release")
	plain=$(plain_modules "$kernel_dir" "$release")

	module_dir=$out/lib/modules/$release
	mkdir -p "$module_dir"
	cp -r "$plain/all" "$module_dir/kernel"
	cp "$kernel_dir/lib/modules/$release"/modules.{order,builtin*} "$module_dir"
	cp "$build/kmod/$1/oncilla.ko" "$module_dir" 2>/dev/null ||
		say "no oncilla.ko for $1: \"make kmod-$1\" builds it"
	if [[ ${kernels_with_card-} == *" $1 "* ]]; then
		BUILD=$build MAKEFLAGS='' make_top "card-$1" </dev/null
		cp "$build/cards/$1.ko" "$module_dir/fake_card.ko"
	fi
	depmod -b "$out" "$release"

	root=$out/root
	mkdir -p "$root"/{bin,dev,proc,host,rw,new} \
		"$root"/layer/{host,etc/oncilla,usr/local/{bin,lib},"usr/lib/modules/$release"}
	busybox=$(find_busybox)
	cp "$busybox" "$root/bin/busybox"
	cp "$here/init" "$root"
	cp -r "$plain/boot" "$root/modules"
	write_config >"$root/config"
	write_hosts >"$root/layer/etc/hosts"
	: >"$root/layer/etc/resolv.conf"
	printf '%s: files\n' passwd group shadow hosts services protocols >"$root/layer/etc/nsswitch.conf"
	printf '#!/bin/sh\nexec rsh host "$@" </dev/null\n' >"$root/layer/usr/local/bin/power"
	chmod +x "$root/layer/usr/local/bin/power"
	for file in "$build"/cluster/rsh "$build"/bin/*; do
		[[ ! -e $file ]] || cp "$file" "$root/layer/usr/local/bin"
	done
	for file in "$build"/lib/{*.so*,oncilla}; do
		[[ ! -e $file ]] || cp -RP "$file" "$root/layer/usr/local/lib"
	done
	chmod -R a+rX "$root"
	(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$out/initramfs"
	ln -s "$kernel_dir/vmlinux" "$out"
}
