#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# memplot, on logs whose figures are known.
# shellcheck source=selftests/host/lib_memlog.sh disable=SC2317,SC2016,SC1003
. "$(dirname "$0")/lib_memlog.sh"

# log RANK START LINE...: the header takes 9 lines. HOST, TEXT and RUN may be set.
log() {
	[[ -d .memlog ]] || mkdir .memlog
	printf '%s\n' '# ocmctl memlog 1' "# run: ${RUN-1}" "# job: ${TEXT-7}" "# rank: $1" \
		"# host: ${HOST-n$1}" "# command: ${TEXT-./a}" "# start: $((1700000000 + $2))" \
		'# interval: 10' '# columns: time VmSize VmRSS' "${@:3}" >".memlog/task$1.log"
}

# Task 1 starts late and samples out of step, and task 10 ends early.
three_tasks() {
	log 0 0 '0 100 1' '10.002 200 2' '# peak: 14 VmRSS 900' '20 300 3' '30 100 4' '# end: 31 exit 0'
	log 1 9 '0 500 5' '10 250 6' '20 400 7' '# end: 21 signal 9'
	log 10 0 '0 150 8' '10 50 9' '# end: 11 exit 0'
}

CSV='time_s,max_KiB,max_task,max_host,total_KiB,running,task0_KiB,task1_KiB,task10_KiB
0.000,150,10,"n10",250,2,100,,150
10.000,500,1,"n1",750,3,200,500,50
20.000,300,0,"n0",550,2,300,250,
30.000,400,1,"n1",500,2,100,400,'

test_csv() {
	three_tasks
	ends 0 ocmctl memplot -f csv
	same "$(<out)" "$CSV"
	has err '^Imbalance'
	ocmctl memplot -s max -o max.csv -o again.CSV
	same "$(<max.csv)" "$(cut -d , -f 1-4,7- <<<"$CSV")"
	cmp max.csv again.CSV
	ocmctl memplot -s total -o total.csv
	same "$(<total.csv)" "$(cut -d , -f 1,5- <<<"$CSV")"
}

test_summary() {
	three_tasks
	ends 0 ocmctl memplot -o x.csv
	has out '^Tasks: +3, on 3 hosts$'
	has out '^Time: +30s from 2023-11-14 22:13:20 UTC, sampled every 10s$'
	has out '^Highest peak: +500K \(500 KiB\) in task 1 on n1, at 9s$'
	has out '^Lowest peak: .*150 KiB\) in task 10 '
	has out '^Imbalance: +1.58 '
	has out '^Highest total: .*750 KiB.* at 10s$'
	has out '^Sum of peaks: .*950 KiB'
	has out '^ +1 +500K +9s +9s +29s +signal 9 +n1$'
	has out '^1 task failed, such as task 1 with signal 9'
	ends 0 ocmctl memplot -k vmrss -o x.csv
	has out '^Highest peak: .*900 KiB\) in task 0 on n0, by 14s, between samples$'
}

test_gaps() {
	log 0 0 '0 1 0' '30 2 0'
	log 1 50 '0 3 0'
	same "$(ocmctl memplot -f csv -s total | tail -n +2 | cut -d , -f 2 | xargs)" "1 1 1 2 0 3"

	# A clock that is decades off.
	log 2 -1600000000 '0 4 0'
	ends 0 ocmctl memplot -o x.csv
	has out 'and compared every'
	within "$(wc -l <x.csv)" 2 30000
}

test_each_format() {
	three_tasks
	ends 0 ocmctl memplot -k rss -o x.png -o x.svg -o x.pdf -o x.ps -o x.eps -o x.fig -o x.txt -o x.gp
	same "$(<err)" ""
	has out '^Highest peak'
	same "$(head -c 4 x.png | tail -c 3) $(head -c 4 x.pdf) $(head -c 4 x.ps) $(head -c 4 x.fig)" \
		"PNG %PDF %!PS #FIG"
	has x.eps EPSF
	for file in x.{svg,ps,eps,fig,txt}; do
		has "$file" 'VmRSS of each task'
		has "$file" 'task 10'
		has "$file" 'peak between samples'
		has "$file" 'holds it: peak 900K in task 0'
		has "$file" 'Total of 3 tasks: highest 16K at 10s'
	done
	same "$(gnuplot -d -e 'set terminal svg' x.gp | grep -c 'Total of 3 tasks')" 1
}

test_terminal_is_the_default() {
	three_tasks
	ends 0 ocmctl memplot
	same "$(grep -cE 'of each task|holds it|Total of|^Imbalance' out)" 4
	same "$(grep -cE '.{80}|[^ -~]' out)" 0
	ends 0 ocmctl memplot -s max
	same "$(grep -oE 'holds it|Total of' out)" 'holds it'
	ends 0 ocmctl memplot -s total
	same "$(grep -oE 'holds it|Total of' out)" 'Total of'
}

test_holders_are_named() {
	three_tasks
	same "$(ocmctl memplot -f gp | grep -o "label 'task [0-9]*' at [0-9]*" | tr -d "'" | xargs)" \
		"label task 10 at 0 label task 1 at 10 label task 0 at 20 label task 1 at 30"
}

# many COUNT LINE...
many() {
	local rank

	for ((rank = 0; rank < $1; rank++)); do
		log "$rank" 0 "${@:2}"
	done
}

test_many_tasks() {
	many 32 '0 10 0' '10 20 0'
	log 17 0 '0 10 0' '10 90 0'
	ends 0 ocmctl memplot -o x.svg -o x.txt
	has x.svg '>27 others<'
	has x.svg '>task 17<'
	has x.txt 'VmSize of 32 tasks'

	many 1024 '0 10 0' '10 20 0' '20 20 0'
	log 777 10 '0 10 0' '10 90 0' '20 5 0'
	ends 0 ocmctl memplot -o x.svg -o x.fig -o x.ps -o x.gp
	same "$(<err)" ""
	has x.svg 'a row shows the highest of 8'
	has x.svg '>task 777<'
	same "$(sed -n '/^$map/,/^END/p' x.gp | grep -n 90)" "$((777 / 8 + 2)):10 20 90 5 "
	within "$(wc -l <out)" 20 30
	# xfig refuses a colour that is defined late, and a line at a negative depth.
	awk '/^2 1 / { lines++ } /^0 [0-9]+ #/ && lines || /^2 1 / && $7 < 0 { bad = 1 }
		END { exit bad || lines < 1024 }' x.fig
}

test_a_spike_survives_thinning() {
	log 0 0 "$(seq 0 10 99990 | sed 's/$/ 5 0/; s/^54320 5/54320 987/')"
	ocmctl memplot -s all -o x.gp
	same "$(grep -c ' 987$' x.gp)" 5
	within "$(wc -l <x.gp)" 100 9000
}

test_single_samples_and_zeros() {
	local count

	for count in 1 9 65; do
		many "$count" '0 0 0'
		ends 0 ocmctl memplot -s all -o x.svg -o x.txt
		same "$(<err)" ""
	done
}

test_cut_off_logs() {
	three_tasks
	printf '40 99999 9' >>.memlog/task1.log
	printf '\0\0\0\0' >>.memlog/task0.log
	: >.memlog/task2.log
	printf '# ocmctl memlog 1\n# ru' >.memlog/task3.log
	ends 0 ocmctl memplot -o x.csv
	same "$(<x.csv)" "$CSV"
	has err 'task1.log:14: the last line is cut off'
	has err 'task2.log: the log ends before its first sample'
	has err 'task3.log: the log ends before its first sample'
}

test_logs_as_editors_save_them() {
	three_tasks
	sed -i 's/$/\r/; 1s/^/\xef\xbb\xbf/' .memlog/task0.log
	sed -i 's/ /\t/g; s/$/ \n/' .memlog/task1.log
	sed -i 's/^\([0-9]*\) /  \1 77 /; s/time/time New/; 2i# colour: blue' .memlog/task10.log
	truncate -s -1 .memlog/task10.log
	touch .memlog/{task1.log~,task01.log,task.log}
	ends 0 ocmctl memplot -o x.csv
	same "$(<err)$(<x.csv)" "$CSV"
}

# damaged SED REGEX: the other logs are still used
damaged() {
	log 2 0 '0 1 1' '10 2 2'
	sed -i "$1" .memlog/task2.log
	refuses 1 "^ocmctl: .memlog/task2.log:$2" memplot -o x.csv
	same "$(<x.csv)" "$CSV"
	has out '1 log left out'
}

test_damaged_logs_are_named_with_their_line() {
	three_tasks
	damaged '1s/1/2/' '1: the log is in format 2'
	damaged '1s/.*/VmSize 12/' '1: not a memory log'
	damaged '4s/2/3/' '4: this is the log of task 3'
	damaged '7d' "8: the header has no '# start:'"
	damaged '9d' "9: the header has no '# columns:'"
	damaged '9s/VmSize/X/' '9: there is no column VmSize'
	damaged '2a# unit: MB' "3: expected KiB, found 'MB'"
	damaged '10s/^0/0,5/' "10: expected a time in seconds, found '0,5'"
	damaged '10s/^0/20/' '11: the time runs backwards'
	damaged '11s/ 2$//' '11: expected a size.*found the end'
	damaged '11s/$/ 3/' "11: expected the end of the line, found '3'"
	damaged '11s/2$/-2/' "11: expected a size.*found '-2'"
	damaged '11s/2$/18446744073709551617/' '11: expected a size in KiB, of up to 13 digits'
	damaged '11s/2$/\x1b[2J/' "11: .*found '\?\[2J'"
	damaged '11s/ /\x00/' '11: the line holds a zero byte'
	damaged "11s/^/$(printf %70000s '')/" '11: the line is longer'
	damaged '$a# ocmctl memlog 1' '12: a second log begins here'
	rm .memlog/task2.log
	mkfifo .memlog/task2.log
	refuses 1 'task2.log: not a regular file' memplot -o x.csv
}

test_runs_are_not_mixed() {
	three_tasks
	RUN=2 log 5 -100 '0 9999 0'
	refuses 1 'task5.log: left out, as it is from an earlier run' memplot -o x.csv
	same "$(<x.csv)" "$CSV"
}

test_text_stays_text() {
	local text

	for text in "';system('touch a');'" "''\`touch b\`\"\`touch c\`" '@x a_b^{c} <b>&amp; #%s%n \n)(\' \
		"ƒ é'\\"; do
		TEXT=$text log 0 0 '0 1 1'
		ends 0 ocmctl memplot -o x.svg -o x.ps -o x.fig
		same "$(<err)" ""
		same "$(/usr/bin/python3 -c 'import xml.etree.ElementTree as tree
print(*("".join(e.itertext()).strip() for e in tree.parse("x.svg").iterfind(".//{*}text")), sep="\n")' |
			grep ^Job)" "Job $text: $text"
		grep -qF "Command:       $text" out
	done
	ends 0 ocmctl memplot -o '|touch d;.svg' -o '`touch e`.svg'
	[[ -s '|touch d;.svg' && $(echo [a-e]) == '[a-e]' ]]

	TEXT=$'a\e]0;b\a\rc\xc2\x9b2J\xff\xe2\x80\xaed' HOST='=1+2,"x"' log 0 0 '0 1 1'
	ends 0 ocmctl memplot -o x.csv -o -
	has out '^Command: +a\?]0;b\?\?c\?2J\?\?d$'
	same "$(tail -n 1 x.csv)" "0.000,1,0,\"'=1+2,\"\"x\"\"\",1,1,1"
}

test_summary_is_printed_whatever_fails() {
	three_tasks
	refuses 1 'cannot write /dev/full: No space left' memplot -f svg -o /dev/full
	has out '^Imbalance'
	refuses 1 'cannot write none/x.csv: No such file' memplot -o none/x.csv
	refuses 1 'needs a display' memplot -i
	has out '^Imbalance'

	echo old >x.png
	ends 1 env PATH=/none "$build/bin/ocmctl" memplot -o x.png
	has err 'cannot run gnuplot.*install it'
	same "$(<x.png)" old
	ends 0 env PATH=/none "$build/bin/ocmctl" memplot
	has out '^Imbalance'
}

# The real gnuplot, told that it has no window, or that its window is an SVG file.
test_window() {
	three_tasks
	mkdir bin
	printf '%s\n' '#!/bin/bash' "exec $(type -p gnuplot) -d <(sed \"\$EDIT\" \"\$2\")" >bin/gnuplot
	chmod +x bin/gnuplot
	export PATH=$PWD/bin:$PATH DISPLAY=none
	EDIT='s/x11 wxt qt/absent/' refuses 1 'cannot open a window: install' memplot -i
	EDIT='s/x11 wxt qt/absent svg/; s/ title "ocmctl memplot"//; s/^pause mouse close/print "waits"/' \
		refuses 0 '^waits$' memplot -i
	has out '>Total of 3 tasks'
}

test_usage() {
	ends 0 ocmctl memplot -k help
	same "$(cut -d ' ' -f 1 out | xargs)" "VmSize VmData VmStk VmRSS OcmRemote OcmResident Pss"
	ends 0 ocmctl memplot -u
	has out '^Usage: ocmctl memplot'
	refuses 2 "no key 'heap'" memplot -k heap
	refuses 2 "'min' is not max, total or all" memplot -s min
	refuses 2 "'x.jpg' does not end in png" memplot -o x.jpg
	refuses 2 "'jpg' is not png" memplot -f jpg
	refuses 1 'cannot read the logs in .memlog: No such' memplot
	refuses 1 'holds no task<rank>.log' memplot -w .
	log 0 0
	refuses 1 'no log in .memlog has a sample' memplot
}

test_documented_log_is_read() {
	mkdir .memlog
	sed -n '/^  # ocmctl memlog 1/,/^$/p' "$top/Documentation/memlog.rst" >.memlog/task0.log
	ends 0 ocmctl memplot -k Pss -o x.csv
	has out '^Highest peak: .*225714 KiB'
	sed -i '/# peak:/q' .memlog/task0.log
	ends 0 ocmctl memplot -k VmRSS -o x.csv
	has out '^Highest peak: .*70572 KiB.*between samples'
}

run_tests
