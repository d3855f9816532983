#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Debian's programs give the same output under "ocmctl run" as without it, in
# less local memory than they use.
# shellcheck source=selftests/lib/sh/lib.sh disable=SC2317,SC2119
. "$(dirname "$0")/lib.sh"
# shellcheck source=selftests/lib/sh/lib_run.sh
. "$TEST_DIR/lib_run.sh"

# text MIB: lines of 4 KiB that start in no order
text() {
	awk -v lines=$(($1 * 256)) 'BEGIN {
		for (i = 0; i < 510; i++) filler = filler sprintf("%08x", i * 40503)
		for (i = 0; i < lines; i++) printf "%015d%s\n", i * 7919 % 10007, filler
	}'
}

test_sort() {
	text 12 >"$tmp/in"
	LC_ALL=C same_output 10M sort -S 20M "$tmp/in"
}

test_xz() {
	text 12 >"$tmp/in"
	xz --lzma2=preset=0,dict=16M,nice=273 <"$tmp/in" >"$tmp/in.xz"
	same_output 8M xz -dc "$tmp/in.xz"
	cmp "$tmp/in" "$tmp/remote"
}

test_numpy_with_multiprocessing() {
	cat >"$tmp/job.py" <<-EOF
		import multiprocessing, numpy

		def scale(factor):
		    part = data[::1 << 15]
		    part *= factor
		    return int(part.sum()), int(data[-1000:].sum())

		data = numpy.arange(6 << 20)
		with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
		    print(pool.map(scale, [2, 3], chunksize=1))
		data.resize(7 << 20, refcheck=False)
		print(data.sum(), numpy.zeros(1 << 20).any())
	EOF
	OPENBLAS_NUM_THREADS=1 same_output 48M /usr/bin/python3 "$tmp/job.py"
}

# serve [PREFIX...] memcached ARGUMENT...: prints its answers to $tmp/requests
serve() {
	local server

	rm -f "$tmp/sockets/memcached"
	"$@" -s "$tmp/sockets/memcached" &
	server=$!
	timeout $((PATIENCE * 6)) "$TEST_DIR/converse" "$tmp/sockets/memcached" <"$tmp/requests" ||
		echo "no complete answer" >&2
	kill "$server"
	wait "$server"
}

test_memcached() {
	text 16 | awk '{ value = value $0 "\n" }
		NR % 16 == 0 { printf "set k%d 0 0 65536 noreply\r\n%s\r\n", n++, value; value = "" }
		END { for (i = 0; i < n; i++) printf "get k%d\r\n", i * 77 % n; printf "quit\r\n" }' \
		>"$tmp/requests"
	chmod 755 "$tmp"
	mkdir -m 777 "$tmp/sockets"
	DRIVER=serve same_output 14M memcached -u nobody -t 2 -m 64
	expect_eq "$(grep -c ^VALUE "$tmp/remote")" 256
}

# One large fill, over and over. The kernel logs where a fatal signal struck.
test_perl_many_times() {
	local round said setting

	for setting in kernel.print-fatal-signals=1 kernel.randomize_va_space=2; do
		defer sysctl -q "${setting%=*}=$(sysctl -n "${setting%=*}")"
		sysctl -q "$setting"
	done
	for round in {1..20}; do
		# shellcheck disable=SC2016 # perl expands it
		said=$(ocmctl run --local 48M -- perl -e '$s = "ab"; $s x= 40e6;
			print length($s), " ", substr($s, 79999998), " ", index($s, "\0")' 2>"$tmp/said") ||
			fail "round $round, status $?: $(<"$tmp/said") $(dmesg | tail -n 40)"
		expect_eq "$said" "80000000 ab -1"
	done
}

pool_up || exit 1
run_tests test_sort test_xz test_numpy_with_multiprocessing test_memcached test_perl_many_times
