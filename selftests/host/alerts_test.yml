# SPDX-License-Identifier: GPL-2.0-only
# For "promtool test rules". Samples are a minute apart.
rule_files:
  - ../../tools/dist/prometheus/alerts.yml

tests:
  - name: data that stays lost
    interval: 1m
    input_series:
      - { series: 'oncilla_lost_bytes{node="a"}', values: 0 0 4096x30 0 }
    alert_rule_test:
      - { eval_time: 1m, alertname: OncillaDataLost, exp_alerts: [] }
      - eval_time: 30m
        alertname: OncillaDataLost
        exp_alerts:
          - exp_labels: { severity: critical, node: a }
            exp_annotations:
              summary: A region or swap device of a has lost data with its donor.
              description: Programs that touch it get SIGBUS. See "ocmctl ps -o +health" and "ocmctl swapon".
      - { eval_time: 33m, alertname: OncillaDataLost, exp_alerts: [] }

  - name: a loss between two scrapes, and then a reload of the module
    interval: 1m
    input_series:
      - { series: 'oncilla_lost_bytes{node="a"}', values: 0x30 }
      - { series: 'oncilla_losses_total{node="a"}', values: 3 3 4x20 0x5 }
    alert_rule_test:
      - { eval_time: 1m, alertname: OncillaDataLost, exp_alerts: [] }
      - eval_time: 2m
        alertname: OncillaDataLost
        exp_alerts:
          - exp_labels: { severity: critical, node: a }
            exp_annotations:
              summary: A region or swap device of a has lost data with its donor.
              description: Programs that touch it get SIGBUS. See "ocmctl ps -o +health" and "ocmctl swapon".
      - { eval_time: 25m, alertname: OncillaDataLost, exp_alerts: [] }

  - name: a repair that ends, and one that does not
    interval: 1m
    input_series:
      - { series: 'oncilla_degraded_bytes{node="a"}', values: 1048576x5 0x20 }
      - { series: 'oncilla_degraded_bytes{node="b"}', values: 2097152x25 }
    alert_rule_test:
      - { eval_time: 5m, alertname: OncillaDataDegraded, exp_alerts: [] }
      - eval_time: 11m
        alertname: OncillaDataDegraded
        exp_alerts:
          - exp_labels: { severity: warning, node: b }
            exp_annotations:
              summary: b has 2MiB with too few copies.
              description: Repair is slow, or finds no donor with room. See "ocmctl nodes".

  - name: named regions, as two nodes report them
    interval: 1m
    input_series:
      - { series: 'oncilla_named_lost_bytes{instance="a"}', values: 0 524288x20 }
      - { series: 'oncilla_named_lost_bytes{instance="b"}', values: 0 524288x20 }
      - { series: 'oncilla_named_unreachable_bytes{instance="a"}', values: 0 524288x20 }
      - { series: 'oncilla_named_unreachable_bytes{instance="b"}', values: 0 524288x20 }
      - { series: 'oncilla_named_degraded_bytes{instance="a"}', values: 0 3145728x20 }
      - { series: 'oncilla_named_degraded_bytes{instance="b"}', values: 0 3145728x20 }
    alert_rule_test:
      - { eval_time: 2m, alertname: OncillaNamedRegionLost, exp_alerts: [] }
      - eval_time: 3m
        alertname: OncillaNamedRegionLost
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: 1MiB of named regions have no copy within reach.
              description: See "ocmctl ls".
      - { eval_time: 10m, alertname: OncillaNamedRegionDegraded, exp_alerts: [] }
      - eval_time: 11m
        alertname: OncillaNamedRegionDegraded
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: 3MiB of named regions have too few copies.
              description: See "ocmctl ls".

  - name: a changed page
    interval: 1m
    input_series:
      - { series: 'oncilla_authentication_failures_total{node="a"}', values: 0 0 1x20 }
    alert_rule_test:
      - { eval_time: 1m, alertname: OncillaAuthenticationFailed, exp_alerts: [] }
      - eval_time: 2m
        alertname: OncillaAuthenticationFailed
        exp_alerts:
          - exp_labels: { severity: critical, node: a }
            exp_annotations:
              summary: Encrypted pages came back changed to a.
              description: A donor or the network is faulty or hostile. See that node's kernel log.
      - { eval_time: 20m, alertname: OncillaAuthenticationFailed, exp_alerts: [] }

  - name: a pool fills, with one node reported twice, beside an empty pool
    interval: 1m
    input_series:
      - { series: 'oncilla_lent_bytes{pool="p", node="a", instance="a"}', values: 100x20 }
      - { series: 'oncilla_free_bytes{pool="p", node="a", instance="a"}', values: 0x20 }
      - { series: 'oncilla_lent_bytes{pool="p", node="a", instance="b"}', values: 100x20 }
      - { series: 'oncilla_free_bytes{pool="p", node="a", instance="b"}', values: 0x20 }
      - { series: 'oncilla_lent_bytes{pool="p", node="b"}', values: 75x9 90x10 }
      - { series: 'oncilla_free_bytes{pool="p", node="b"}', values: 25x9 10x10 }
      - { series: 'oncilla_lent_bytes{pool="q", node="a"}', values: 0x20 }
      - { series: 'oncilla_free_bytes{pool="q", node="a"}', values: 1000x20 }
    alert_rule_test:
      - { eval_time: 9m, alertname: OncillaPoolNearlyFull, exp_alerts: [] }
      - eval_time: 15m
        alertname: OncillaPoolNearlyFull
        exp_alerts:
          - exp_labels: { severity: warning, pool: p }
            exp_annotations:
              summary: The pool is 95% full.
              description: New regions, writes to swap and repair may find no room. See "ocmctl jobs" and "ocmctl ls".

  - name: a pool in which nobody lends
    interval: 1m
    input_series:
      - { series: 'oncilla_lent_bytes{node="a"}', values: 0x10 }
      - { series: 'oncilla_free_bytes{node="a"}', values: 0x10 }
    alert_rule_test:
      - eval_time: 5m
        alertname: OncillaPoolNearlyFull
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The pool is 100% full.
              description: New regions, writes to swap and repair may find no room. See "ocmctl jobs" and "ocmctl ls".

  - name: one node asks for all, and another misses one answer and then dies
    interval: 1m
    input_series:
      - { series: 'oncilla_listed_nodes', values: 2x20 }
      - { series: 'oncilla_node_up{node="a"}', values: 1x20 }
      - { series: 'oncilla_node_up{node="b"}', values: 1 0 1 1 0x16 }
    alert_rule_test:
      - { eval_time: 1m, alertname: OncillaNodeSilent, exp_alerts: [] }
      - { eval_time: 3m, alertname: OncillaNodeSilent, exp_alerts: [] }
      - eval_time: 6m
        alertname: OncillaNodeSilent
        exp_alerts:
          - exp_labels: { severity: warning, node: b }
            exp_annotations:
              summary: b does not answer.
              description: See "ocmctl doctor".
      - { eval_time: 20m, alertname: OncillaNodesMissing, exp_alerts: [] }
      - { eval_time: 20m, alertname: OncillaMetricsAbsent, exp_alerts: [] }

  - name: each node reports for itself, and one dies
    interval: 1m
    input_series:
      - { series: 'oncilla_listed_nodes{instance="a"}', values: 2x20 }
      - { series: 'oncilla_listed_nodes{instance="b"}', values: 2x5 stale }
      - { series: 'oncilla_node_up{node="a", instance="a"}', values: 1x20 }
      - { series: 'oncilla_node_up{node="b", instance="b"}', values: 1x5 stale }
      - { series: 'oncilla_link_up{node="a", donor="b"}', values: 1x5 0 0 stale }
    alert_rule_test:
      - { eval_time: 5m, alertname: OncillaDonorSilent, exp_alerts: [] }
      - eval_time: 7m
        alertname: OncillaDonorSilent
        exp_alerts:
          - exp_labels: { severity: critical, donor: b }
            exp_annotations:
              summary: b is cut off from 1 of its borrowers.
              description: What it holds for them is given up when the lease ends. See "ocmctl queues".
      - { eval_time: 10m, alertname: OncillaNodesMissing, exp_alerts: [] }
      - eval_time: 11m
        alertname: OncillaNodesMissing
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: No metrics come from 1 of the listed nodes.
              description: '"ocmctl doctor" names those that are down. On others, check the exporter.'

  - name: the file is no longer written
    interval: 1m
    input_series:
      - { series: 'node_textfile_mtime_seconds{instance="a", file="/var/oncilla.prom"}', values: 0+60x5 300x10 }
      - { series: 'node_textfile_mtime_seconds{instance="a", file="/var/apt.prom"}', values: 0x15 }
    alert_rule_test:
      - { eval_time: 10m, alertname: OncillaMetricsStale, exp_alerts: [] }
      - eval_time: 11m
        alertname: OncillaMetricsStale
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, file: /var/oncilla.prom }
            exp_annotations:
              summary: The metrics on a are 6m 0s old.
              description: '"ocmctl metrics" no longer runs there, so the other alerts see the past.'

  - name: the only node that reports goes away
    interval: 1m
    input_series:
      - { series: 'oncilla_node_up{node="a"}', values: 1 1 stale }
    alert_rule_test:
      - { eval_time: 6m, alertname: OncillaMetricsAbsent, exp_alerts: [] }
      - eval_time: 7m
        alertname: OncillaMetricsAbsent
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Prometheus has no metrics of Oncilla.
              description: The node that runs "ocmctl metrics" is down, or is not scraped.
