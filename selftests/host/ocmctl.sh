#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# What ocmctl does without the module. Runs on the host, from the top of the tree.
# Commands for other nodes meet only stand-ins for ssh, srun and ocmctl, and no host is looked up.
# shellcheck source=selftests/lib/sh/host.sh disable=SC2317,SC2016 # called by name; shell code is test data
. selftests/lib/sh/host.sh
ocmctl=$build/bin/ocmctl

# refuses STATUS REGEX ARGUMENT...
refuses() {
	local said status=0

	said=$("$ocmctl" "${@:3}" 2>&1 >out) || status=$?
	[[ $status == "$1" && $said =~ $2 ]] || { echo "${*:3}: status $status: $said"; exit 1; }
}

commands() {
	"$ocmctl" --help | sed -n 's/^  \([a-z]*\)  *[A-Z].*/\1/p'
}

# The stand-in for ssh joins its words for a shell, as the real one does. That for
# ocmctl leaves its arguments in HOST.args, one a line, and its input in HOST.input.
# That for sudo has a secure_path that lacks ocmctl.
mocks() {
	mkdir bin
	cat >bin/ssh <<-'END'
		#!/bin/sh
		while [ "$1" = -o ]; do shift 2; done
		export HOST="$1"
		shift
		exec sh -c "exec $*"
	END
	cat >bin/srun <<-'END'
		#!/bin/sh
		while [ "$1" != --nodelist ]; do shift; done
		export HOST="$2"
		shift 2
		exec "$@"
	END
	cat >bin/sudo <<-'END'
		#!/bin/sh
		printf '%s' "$1" >"$HOST.sudo"
		shift
		PATH=/nonexistent command -v "$1" >/dev/null && exec "$@"
	END
	cat >bin/ocmctl <<-'END'
		#!/bin/sh
		if [ "$1" = doctor ]; then
			echo "$HOST $2"
			case $HOST in
			*.230) echo "ocmctl: unknown option '$2'" >&2; exit 2 ;;
			*.231) exit 1 ;;
			*.232) exit 255 ;;
			esac
			exit 0
		fi
		printf '%s\n' "$@" >"$HOST.args"
		cat >"$HOST.input"
		case $HOST in
		*.198) echo "Nothing to upgrade: it is new."; exit ;;
		*.199) printf '%s\n' 'Welcome to 199' 'group 7 3 domain users' 'peer  9 - all'; exit ;;
		*.201) printf 'ocmctl: no "card"\033[2J \377\n' >&2; exit 1 ;;
		*.202) exec sleep 600 ;;
		*.203) exit 3 ;;
		*.21?) until [ -e 192.0.2.210.args ] && [ -e 192.0.2.219.args ]; do sleep 0.05; done ;;
		esac
		echo "$HOST is up."
	END
	chmod +x bin/*
	PATH=$PWD/bin:$PATH
	printf '%s\n' '192.0.2.1 slots=2 domain=a' '2001:db8::2 rdma_port=7' >hosts
}

test_every_command_has_help_and_a_manual() {
	local command word page

	same "$(commands | wc -l)" "$(grep -r '^const struct command ' "$top/tools/ocmctl" | wc -l)"
	sed 's/\\-/-/g' "$top"/tools/ocmctl/man/*.8 >manual
	for command in $(commands); do
		"$ocmctl" "$command" --help >help
		grep -A3 '^Example:' help | grep -q "ocmctl $command"
		grep -qE "^(\.SS \"?|ocmctl-|\.(B|SY) \"?ocmctl )$command\b" manual
		while read -r word; do
			grep -qe "$word\b" manual || same "$word" "an option in the manual"
		done < <(grep -oe '--[a-z-]*' help)
	done
	for page in "$top"/tools/ocmctl/man/*.8; do
		! grep -q '^\.so ' "$page" || continue
		same "$(man --warnings -l "$page" 2>&1 >/dev/null)" ""
	done
}

test_mistakes_in_usage() {
	refuses 2 "unknown command 'frob'" frob
	refuses 2 "unknown option '--frob'" nodes --frob
	refuses 2 "unknown option '-x'" nodes -nx
	refuses 2 "--timeout needs a value" wait --timeout
	refuses 2 "unexpected argument 'x'" regions x
	refuses 2 "no column 'frob'" status -o lent,frob
	refuses 2 "say whom to cap" cap 1G
	refuses 2 "one user, group, cgroup or peer" cap --user 0 --peer all 1G
	refuses 2 "not a number from 1 to 65536" wait 0
}

test_install() {
	MAKEFLAGS='' make -s -C "$top" install-ocmctl DESTDIR="$PWD" PREFIX=/usr
	[[ $(usr/bin/ocmctl --version) == "ocmctl $(MAKEFLAGS='' make -s -C "$top" print-VERSION),"* ]]
	test -s usr/share/man/man8/ocmctl.8
	grep -q 'KERNEL=="oncilla", GROUP="oncilla", MODE="0660"' usr/lib/udev/rules.d/*.rules
	grep -qx 'g oncilla -' usr/lib/sysusers.d/oncilla.conf
}

test_keygen() {
	umask 0
	"$ocmctl" keygen new/key >said
	same "$(stat -c %a new/key)" 600
	grep -qxE '[0-9a-f]{64}' new/key
	same "$(grep -cFf new/key said)" 0
	cp new/key first
	refuses 1 "exists.*--force" keygen new/key
	cmp new/key first
	"$ocmctl" keygen new/key --force
	same "$(sort -u first new/key | wc -l)" 2
	same "$(ls new)" key
	ln -s first link
	refuses 1 "not a regular file" keygen link --force
}

test_nodefile_output() {
	printf 'b[1-2] domain=r1\n192.0.2.1 rdma_port=7\n' >hosts
	same "$("$ocmctl" nodefile hosts | cut -d' ' -f1,2 | xargs)" "0 b1 1 b2 2 192.0.2.1"
	same "$("$ocmctl" nodefile - --json <hosts | jq -c '.nodefile[1:] | map([.rank, .addr, .port, .domain])')" \
		'[[1,null,null,"r1"],[2,"192.0.2.1",7,null]]'
	same "$("$ocmctl" nodefile hosts -no port)" $'-\n-\n7'
	same "$("$ocmctl" nodefile hosts -o NAME,rank | head -n 2 | xargs)" "NAME RANK b1 0"
	same "$(echo 'n[1-65536]' | "$ocmctl" nodefile - | tail -n 1)" "65535 n65536"
}

test_nodefile_errors() {
	printf 'alpha\nbeta 2 gamma\n' >hosts
	refuses 1 "hosts:2: unexpected 'gamma'" nodefile hosts
	same "$(<out)" ""
	refuses 0 "input:1: a= is ignored.*input:1: h= is ignored.*more is ignored" nodefile - <<<"x $(echo {a..i}=1)"
	same "$(<out)" "0 x"
	refuses 1 "cannot read the node file none: No such file" nodefile none
	refuses 1 "Is a directory" nodefile .
	refuses 1 "larger than 16 MiB" nodefile /dev/zero
	echo alpha >hosts
	same "$("$ocmctl" nodefile hosts 2>&1 >/dev/full)" "ocmctl: cannot write the output"
}

test_one_address_is_one_node() {
	printf '%s\n' 'a addr=192.0.2.1' 'b addr=192.0.2.1' 'c addr=2001:db8::3' >hosts
	same "$("$ocmctl" nodefile --resolve hosts 2>said)" $'0 a 192.0.2.1\n1 c 2001:db8::3'
	grep -q 'hosts:2: b has the address of a' said
}

test_launch_passes_nodes_and_options() {
	local how

	mocks
	for how in --parallel=1 --srun --ssh="ssh -o 'A B'"; do
		rm -f ./*.args ./*.input
		"$ocmctl" launch hosts "$how" --lend 25% --soft-roce --timeout 1.5 -no name,result >out
		same "$(xargs <out)" "192.0.2.1 up 2001:db8::2 up"
		same "$(xargs <2001:db8::2.args)" "up - --quiet --lend=25% --soft-roce --timeout=1.5"
		same "$(<192.0.2.1.input)" $'0 192.0.2.1 domain=a\n1 2001:db8::2 rdma_port=7'
	done
	same "$(echo ./*.sudo)" './*.sudo'
	for how in --ssh=ssh --srun; do
		rm -f ./*.args ./*.sudo
		"$ocmctl" launch hosts "$how" --sudo --lend 25%
		same "$(<192.0.2.1.sudo)" -n
		same "$(xargs <192.0.2.1.args)" "up - --quiet --lend=25%"
	done
}

test_launch_keeps_text_as_text() {
	local text='a b'\''; touch ran; "$(touch ran)" `touch ran` \ ! * ~' how

	mocks
	for how in --ssh=ssh --srun; do
		"$ocmctl" launch hosts "$how" --key "$text" --interface "-$text"
		same "$(tail -n 3 192.0.2.1.args)" "--interface=-$text"$'\n--key\n'"$text"
	done
	rm ./*.args ./*.input
	for text in '-oProxyCommand' '192.0.2.2;touch' '$(touch)' 'me@-x' '[-1]'; do
		printf '192.0.2.1\n%s\n' "$text" >hosts
		refuses 1 "hosts:2: " launch hosts
	done
	refuses 2 "not a plain command" launch hosts --ssh 'ssh $(touch ran)'
	same "$(echo *)" "bin hosts out"
}

test_launch_has_a_result_for_each() {
	mocks
	echo '192.0.2.[200-203]' >hosts
	refuses 1 "3 of 4 nodes did not come up" launch hosts --deadline 5 --json
	same "$(jq -ac '.launch[] | [.result, .message]' out)" '["up","192.0.2.200 is up."]
["failed","no \"card\"?[2J \ufffd"]
["timeout","no result after 5s"]
["failed","exit status 3"]'
	iconv -f UTF-8 -t UTF-8 out
	refuses 1 "4 of 4" launch hosts --ssh ./none
	grep -q 'cannot run ./none' out
}

test_launch_has_the_pool_judged() {
	mocks
	"$ocmctl" launch hosts >out
	same "$(tail -n 2 out)" $'192.0.2.1 --pool\nEvery node has borrowed with its defaults.'
	refuses 1 "^192.0.2.1 --pool.192.0.2.231 --borrow.*fails its check" launch - --json <<<'192.0.2.[1,2,231]'
	same "$(jq -c '.launch | map(.result)' out)" '["up","up","up"]'
	refuses 1 "cannot check 192.0.2.232" launch - <<<'192.0.2.[1,232]'
	refuses 0 "^192.0.2.1 --pool.*not checked on 192.0.2.230, where ocmctl is older" launch - -n <<<'192.0.2.[230,1]'
	refuses 0 '^$' launch - --no-check <<<192.0.2.231
}

# The first node does not finish before the last has started.
test_launch_is_parallel() {
	mocks
	echo '192.0.2.[210-219]' | "$ocmctl" launch - --deadline 30
}

test_launch_sends_the_key_only_as_input() {
	mocks
	"$ocmctl" keygen key
	"$ocmctl" launch hosts --send-key --key key >said
	same "$(head -n 1 192.0.2.1.input)" "$(<key)"
	same "$(xargs <192.0.2.1.args)" "up - --quiet --key -"
	same "$(grep -cFf key said)" 0

	(umask 77 && printf '\xef\xbb\xbf%s \r\n\r\n' "$(tr a-f A-F <key)" >saved)
	"$ocmctl" launch hosts --send-key --key saved
	same "$(head -n 1 192.0.2.1.input)" "$(<key)"
	head -c 63 key >saved
	refuses 1 "saved does not hold a key" launch hosts --send-key --key saved
	chmod g+r key
	refuses 1 "others can read.*chmod 600 key" launch hosts --send-key --key key
	refuses 1 "no key in none.*keygen" launch hosts --send-key --key none
}

test_launch_checks_options_first() {
	local option

	mocks
	for option in --lend={,1X,-1G,1.5,1GG,1e3,1\,5G,8E,101%,%,5%%} --copies={0,4,1x} \
		--port={0,65536} --tos={256,-1} --ack-timeout=32 --confirm-writes=2 \
		--timeout={0.9,86401,x,nan} --suspicion=0.1; do
		refuses 2 "${option%%=*}: '" launch hosts "$option"
	done
	same "$(echo *)" "bin hosts out"
}

test_commands_reach_the_nodes_with_their_options() {
	local how

	mocks
	for how in --nodefile=hosts --nodes='192.0.2.[1-2],^192.0.2.2,2001:db8::2'; do
		rm -f ./*.args
		same "$("$ocmctl" lend 25% "$how" -no name,result | xargs)" "192.0.2.1 set 2001:db8::2 set"
		same "$(cat ./*.args | xargs)" "lend 25% lend 25%"
	done
	"$ocmctl" drain --nodes 192.0.2.1 --nodes 192.0.2.5 --srun --timeout 1m --stall-timeout 2
	same "$(xargs <192.0.2.5.args)" "drain --quiet --timeout=1m --stall-timeout=2"
	"$ocmctl" down --nodefile hosts --force --sudo
	same "$(xargs <192.0.2.1.args) $(<192.0.2.1.sudo)" "down --force -n"
	refuses 1 "lend failed on 1 of 2 nodes" lend 1G --nodes '192.0.2.[200-201]' --json
	same "$(jq -c '.lend | map(.result)' out)" '["set","failed"]'
}

test_commands_keep_text_as_text() {
	local text='-a b'\''; touch ran; "$(touch ran)" `touch ran` \ ! * ~' how

	mocks
	for how in --ssh=ssh --srun; do
		"$ocmctl" cap --group "$text" '1.5 G' --runtime --nodes 192.0.2.1 "$how"
		same "$(<192.0.2.1.args)" $'cap\n'"--group=$text"$'\n--runtime\n1.5 G'
	done
	test ! -e ran
}

test_a_mistake_reaches_no_node() {
	mocks
	refuses 2 "no nodes are listed" down --nodes ''
	refuses 2 "not a host name" drain --nodes=-oProxyCommand
	refuses 2 "named with --nodes" down 192.0.2.1
	refuses 2 "choose the nodes" down --all --nodes ^192.0.2.1
	refuses 2 "say which nodes" down --sudo
	refuses 2 "only with --nodes" drain --json
	refuses 2 "not a size" lend 1X --nodefile hosts
	refuses 2 "not a size" cap --user a 1X --nodefile hosts
	refuses 2 "reaches no other node" upgrade --local --all
	refuses 1 "no key in none" upgrade --nodefile hosts --send-key --key none
	same "$(echo *)" "bin hosts out"
}

# The stand-in's status on .203 says "in use", and on .201 any other failure.
test_down_takes_all_nodes_or_none() {
	mocks
	refuses 1 "no node was taken down.* 1 of 2" down --nodes 192.0.2.200,192.0.2.203 -no result
	same "$(xargs <out) $(xargs <192.0.2.200.args)" "skipped failed down --dry-run"
	refuses 1 "failed on 1 of 2" down --nodes 192.0.2.200,192.0.2.201 -no result
	same "$(xargs <out) $(xargs <192.0.2.200.args)" "down failed down"
}

test_caps_of_several_nodes_are_one_table() {
	mocks
	refuses 1 "192.0.2.203: exit status 3" cap --nodes 192.0.2.199,192.0.2.203 --json
	same "$(jq -c '[(.cap[] | [.node, .kind, .target, .limit, .used]), .failed[].name]' out)" \
		'[["192.0.2.199","group","domain users",7,3],["192.0.2.199","peer","all",9,null],"192.0.2.203"]'
}

test_upgrade_stops_at_the_first_failure() {
	mocks
	"$ocmctl" keygen key
	refuses 1 "stopped at 192.0.2.201" upgrade --nodes '192.0.2.[198,200,201,5]' --send-key \
		--key key --timeout 9 -no result
	same "$(xargs <out)" "current upgraded failed skipped"
	same "$(xargs <192.0.2.200.args) $(<192.0.2.200.input)" "upgrade --local --timeout=9 --key=- $(<key)"
	test ! -e 192.0.2.5.args
	refuses 1 "would stop at 1 of 2" upgrade --nodes '192.0.2.[201,5]' --dry-run -no result
	same "$(xargs <out)" "failed ready"
}

test_caps_file_as_people_save_it() {
	local wanted='[["user",0,null,1610612736],["group",null,0,2048],["user",4711,null,0]]' file

	printf '%s\n' '# Caps' 'user root 1.5G' '' 'group root 2K # why' 'user 4711 0' 'group 5 none' >plain
	printf '\xef\xbb\xbfUSER\troot\t1.5 GiB \r\n\r\n  Group\xc2\xa0root 2kb# why\r\n#user 7 1G\r\nuser 4711 0' >windows
	tr '\n' '\r' <plain >mac
	for file in plain windows mac; do
		same "$("$ocmctl" cap --check $file --json | jq -c '.cap | map([.kind, .uid, .gid, .limit])')" "$wanted"
	done
}

test_caps_file_mistakes() {
	local line

	for line in 'root 1G' 'user root' 'user 1G' 'peer all 1G' 'users root 1G' user; do
		printf '\n%s\n' "$line" >caps
		refuses 1 "caps:2: expected 'user NAME SIZE'" cap --check caps
	done
	echo 'user root 1,5G' >caps
	refuses 1 "caps:1: '1,5G' is not a size" cap --check caps
	printf 'user root 1G\ngroup root 1G\nuser 0 2G\n' >caps
	refuses 1 "caps:3: user 0 already has a cap on line 1" cap --check caps
	printf 'group no such one 1G\nuser 4294967295 1G\nuser 0 1G\n' >caps
	refuses 1 "caps:1: there is no group 'no such one'.*caps:2: there is no user" cap --check caps -no target
	same "$(<out)" 0
	echo 'user 0 1G' | iconv -t UTF-16 >caps
	refuses 1 "save it as UTF-8" cap --check caps
	seq -f 'user %g 1G' 4097 >caps
	refuses 1 "caps:4097: more than 4096 caps" cap --check caps
	refuses 1 "larger than 1 MiB" cap --check /dev/zero
	refuses 1 "cannot read none" cap --check none
}

run_tests
