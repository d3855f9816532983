#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The installed alert rules and dashboard, with Debian's Prometheus on node0. It scrapes the
# cluster in both of the manual's ways at once, as two pools: "one" has node0 report for all, and
# "each" has every node report for itself. The cases build on each other.
# shellcheck disable=SC2317,SC2016 # the tests are called by name; jq and Grafana have variables too
if [[ ! ${OCM_TEST_PROMETHEUS-} ]]; then
	# shellcheck source=tools/dev/vm/lib.sh
	. "$(dirname "$(realpath "$0")")/../../tools/dev/vm/lib.sh"
	"$here/setup" scrape tools "$(default_kernel)" prometheus
	OCM_TEST_PROMETHEUS=$("$here/kernel" prometheus)
	export OCM_TEST_PROMETHEUS OCM_TEST_MANUAL=$top/Documentation/monitoring.rst
	export OCM_TEST_INSTALL=$build/prometheus-test OCM_TEST_LIB=$build/kselftest/oncilla/lib.sh
	make_top user "kmod-$(default_kernel)" selftests ONLY=random_calls
	make_top install-prometheus DESTDIR="$OCM_TEST_INSTALL" PREFIX=/usr
	exec "$here/cluster" run -n 3 -m 1024,512 -t 600 -- "$top/selftests/packaging/prometheus.sh"
fi

# shellcheck source=selftests/lib/sh/lib.sh
. "$OCM_TEST_LIB"
PATIENCE=90
MiB=$((1 << 20))
BIN=/host$OCM_TEST_PROMETHEUS/usr/bin
SHARE=$OCM_TEST_INSTALL/usr/share/oncilla
STATE=/run/prometheus-test
TEXTFILES=/var/lib/prometheus/node-exporter
CRON_JOB=$(sed -n 's/^ *\* \* \* \* \* root //p' "$OCM_TEST_MANUAL")

# start_exporter HOST PORT DIRECTORY COMMAND: with the command run far more often than by cron
start_exporter() {
	on "$1" "mkdir -p $3 && cat >$3.sh && setsid -f sh $3.sh >/dev/console 2>&1 </dev/null" <<-END
		$BIN/prometheus-node-exporter --log.level=error --web.listen-address=:$2 \
			--web.disable-exporter-metrics --collector.disable-defaults \
			--collector.textfile --collector.textfile.directory=$3 &
		while :; do ${4//$TEXTFILES/$3}; sleep 2; done
	END
}

# api PATH CURL_OPTION...
api() {
	curl -sS --noproxy '*' --fail -G "http://127.0.0.1:9090/api/v1/$1" "${@:2}"
}

# values POOL QUERY: sorted, and separated by blanks
values() {
	api query --data-urlencode "query=${2//\$pool/$1}" 2>/dev/null |
		jq -r '[.data.result[].value[1]] | sort | join(" ")'
}

gives() {
	[[ $(values "$1" "$2") == "$3" ]]
}

# expect_panel TITLE VALUES [INDEX]: what that query of the panel gives, for both ways of scraping
expect_panel() {
	local pool query

	query=$(jq -er --arg title "$1" ".panels[] | select(.title == \$title and .targets) |
		.targets[${3-0}].expr" "$SHARE/dashboard.json")
	for pool in one each; do
		(eventually gives $pool "$query" "$2") || fail "$1, $pool: got $(values $pool "$query")"
	done
}

firing() {
	api alerts | jq -r '[.data.alerts[] | select(.state == "firing") | .labels |
		[.pool, (.alertname | ltrimstr("Oncilla")), .node, .donor | values] | join(":")] |
		sort | join(" ")'
}

firing_are() {
	local names

	names=$(firing) && [[ $names == "$*" ]]
}

# expect_alerts POOL:ALERT[:NODE]...: these fire, and no other
expect_alerts() {
	(eventually firing_are "$@") || fail "firing: $(firing)"
}

test_prometheus_starts() {
	local host

	pool_up --lend 64M --suspicion 5 --lease 30
	expect_match "$CRON_JOB" "$TEXTFILES.* --local"
	for host in "${NODES[@]}"; do
		start_exporter "$host" 9100 $TEXTFILES "$CRON_JOB"
	done
	start_exporter node0 9101 $STATE/one "${CRON_JOB/ --local* >/ >}"

	# Seconds for minutes. The host test "alerts.sh" has the real delays.
	sed -E 's/^( *for: [0-9]+)m$/\1s/' "$SHARE/alerts.yml" >$STATE/alerts.yml
	cat >$STATE/prometheus.yml <<-END
		global: { scrape_interval: 3s, evaluation_interval: 3s }
		rule_files: [alerts.yml]
		scrape_configs:
		  - job_name: node
		    static_configs:
		      - { targets: ["node0:9101"], labels: { pool: one } }
		      - { targets: ["node0:9100", "node1:9100", "node2:9100"], labels: { pool: each } }
	END
	setsid -f "$BIN/prometheus" --log.level=warn --config.file=$STATE/prometheus.yml \
		--storage.tsdb.path=$STATE/data --web.listen-address=127.0.0.1:9090 &>/dev/console
	expect_panel "Nodes up" 3
	expect_panel "Nodes silent" 0
	expect_panel Pool $((192 * MiB))
	eventually gives each 'sum(node_textfile_scrape_error)' 0
	eventually gives each 'count(node_textfile_mtime_seconds{file=~"(.*/)?oncilla\\.prom"})' 4
	expect_alerts
}

# tenant HOST JOB OPTION... KIB
tenant() {
	on "$1" "JOB_ID=$2 $TEST_DIR/tenant -d ${*:3}" >/dev/null
}

# Job 7 has a private region on each of two nodes, and one that both share. Job 9 swaps.
test_the_sums_are_right() {
	local group=/sys/fs/cgroup/swapper

	tenant node0 7 -k 2 4096
	tenant node1 7 -k 0 -b 512
	tenant node0 7 -n table 2048
	tenant node1 7 -n table 2048
	expect_panel "Private regions" $((4608 << 10))
	expect_panel "Named regions in use" $((2 * MiB))
	expect_panel Pool $((6656 << 10)) 1
	expect_panel "Pool free" $((192 * MiB - (6656 << 10)))

	on node1 sh -e <<-END >/dev/null
		echo +memory >${group%/*}/cgroup.subtree_control
		mkdir $group
		echo 4M >$group/memory.high
		ocmctl swapon 16M
		echo 0 >$group/cgroup.procs
		JOB_ID=9 setsid -f $TEST_DIR/allocate_static 8 fill check wait >/dev/null 2>&1 </dev/null
	END
	expect_panel "Swap devices" $((16 * MiB))
	eventually gives one 'oncilla_job_swapped_bytes{job_id="9"} > bool 3e6' "1 1"
	expect_alerts
}

has_numbers() {
	[[ $(values "$@") =~ ^[0-9][0-9.e\ +-]*$ ]]
}

test_every_query_has_data() {
	local query pool count=0

	while read -r query; do
		for pool in one each; do
			eventually has_numbers $pool "$query"
		done
		count=$((count + 1))
	done < <(jq -r '.panels[].targets[]?.expr' "$SHARE/dashboard.json")
	expect_eq "$count" "$(grep -c '"expr"' "$SHARE/dashboard.json")"
	expect_eq "$(api label/pool/values -d 'match[]=oncilla_node_up' | jq -c .data)" '["each","one"]'
	# What Grafana sends for "All".
	gives '.*' "$(jq -r '.panels[0].targets[0].expr' "$SHARE/dashboard.json")" 6

	on node1 "echo 1 >/sys/fs/cgroup/swapper/cgroup.kill && ocmctl swapoff --force"
	ocmctl release --timeout 30 --node node1 7 >/dev/null
}

lend_no_more() {
	on "$1" ocmctl lend "$(counter "$1" lent)" >/dev/null
}

lend_again() {
	on "$1" ocmctl lend 64M >/dev/null
}

test_a_full_pool_raises_an_alert() {
	each_node lend_no_more
	expect_panel "Pool used" 1
	expect_alerts each:PoolNearlyFull one:PoolNearlyFull
	each_node lend_again
	expect_alerts
}

has_fired() {
	gives "" "count(max_over_time(ALERTS{alertstate=\"firing\", $1}[10m]))" 2
}

# node2 has the only copy of one private region, and a copy of another, and of a named one. With
# node0 lending nothing, repair has no place for those.
test_a_donors_death_raises_alerts() {
	ocmctl release --timeout 30 7 >/dev/null
	ocmctl lend 0 >/dev/null
	tenant node0 7 -k 2 4096
	setsid -f "$TEST_DIR/hold" 2 2 -1 >"$tmp/held"
	eventually grep -q ready "$tmp/held"
	head -c 1M /dev/urandom | ocmctl put --copies 2 - kept >/dev/null

	power kill node2
	expect_panel "Nodes silent" 1
	expect_panel Lost $((4 * MiB))
	expect_panel Degraded $((3 * MiB))
	expect_alerts each:Data{Degraded,Lost}:node0 each:NamedRegionDegraded each:NodesMissing \
		one:Data{Degraded,Lost}:node0 one:NamedRegionDegraded one:NodeSilent:node2
	eventually has_fired 'alertname="OncillaDonorSilent", donor="node2"'

	# The loss is remembered after its region has gone.
	ocmctl release --local 7 >/dev/null
	expect_panel Lost 0
	expect_match "$(firing)" "each:DataLost:node0.*one:DataLost:node0"
}

run_tests test_prometheus_starts test_the_sums_are_right test_every_query_has_data \
	test_a_full_pool_raises_an_alert test_a_donors_death_raises_alerts
