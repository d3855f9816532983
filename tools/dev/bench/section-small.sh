# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154,SC2317
# What "ocmctl run" costs commands that keep little memory. Sourced by "sections".

# small_sample KEY COLUMN COMMAND...
small_sample() {
	local start=${EPOCHREALTIME/./}

	"${@:3}" >/dev/null
	record sample "$1" "$2" $(((${EPOCHREALTIME/./} - start) / 1000))
}

small_commands() {
	local column=run before=(ocmctl run --quiet --)

	[[ $1 == run ]] || column=plain before=()
	small_sample script "$column" "${before[@]}" bash "$WORK/small/script"
	small_sample make "$column" "${before[@]}" make -Br -C "$WORK/small"
}

small_reuse() {
	local column=reserved options=()

	[[ $1 == reserved ]] || column=thin options=(--thin)
	ocmctl run --quiet "${options[@]}" -- "$PROGRAMS/programs/reuse" 320 10 | samples "$column"
}

small_round() {
	in_turn "small_commands run" "small_commands plain"
}

reuse_round() {
	in_turn "small_reuse reserved" "small_reuse thin"
}

section_small() {
	mkdir "$WORK/small"
	cat >"$WORK/small/script" <<-'EOF'
		for i in {1..50}; do
			name=$(basename "/data/$i.txt" .txt)
			seq "$name" | sort -r | sed 's/1/one/' | grep -c .
		done
	EOF
	cat >"$WORK/small/main.c" <<-'EOF'
		#include <stdio.h>
		int main(void) { return puts("hello") < 0; }
	EOF
	printf '%s\n' 'all: a.o b.o c.o d.o' $'%.o: main.c\n\tcc -O2 -c $< -o $@ && cp $@ $@.old' \
		>"$WORK/small/Makefile"
	small_commands run >/dev/null

	record table "Commands that stay small, $LINUX (milliseconds)" time run plain
	record row script "shell script" 0.9091
	record row make make 0.9091
	each_round small small_round

	record table "malloc() and free() of 320 MiB, $LINUX (milliseconds)" time reserved thin
	record row first "the first"
	record row later "each of nine more"
	each_round reuse reuse_round
}
