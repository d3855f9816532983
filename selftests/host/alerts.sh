#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The alert rules, on made-up series. "make test-alerts" tries them on a cluster.
# shellcheck source=selftests/lib/sh/host.sh disable=SC2317 # the tests are called by name
. selftests/lib/sh/host.sh

RULES=$top/tools/dist/prometheus/alerts.yml
CASES=$top/selftests/host/alerts_test.yml

test_the_rules_are_valid() {
	promtool check rules --lint-fatal "$RULES" >log 2>&1 || fail "$(<log)"
}

test_the_rules_pass_their_cases() {
	promtool test rules "$CASES" >log 2>&1 || fail "$(<log)"
}

test_each_alert_is_seen_firing_and_quiet() {
	local name

	while read -r name; do
		grep -q "alertname: $name, exp_alerts: \[\]" "$CASES" || fail "$name is never quiet"
		grep -q "^ *alertname: $name$" "$CASES" || fail "$name never fires"
	done < <(sed -n 's/.*- alert: //p' "$RULES")
}

run_tests
