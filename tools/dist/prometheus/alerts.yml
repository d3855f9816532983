# SPDX-License-Identifier: GPL-2.0-only
#
# Prometheus alert rules for "ocmctl metrics", whether one node runs it for all or each runs it
# with --local. "max by" keeps a figure that several nodes report from counting twice. If one
# Prometheus scrapes several pools, give each pool's targets a label "pool".
groups:
  - name: oncilla-data
    rules:
      # A region goes with the program that its loss kills, often before the next scrape.
      - alert: OncillaDataLost
        expr: >-
          max by (pool, node) (oncilla_lost_bytes) > 0
          or max by (pool, node) (increase(oncilla_losses_total[15m])) > 0
        labels:
          severity: critical
        annotations:
          summary: A region or swap device of {{ $labels.node }} has lost data with its donor.
          description: Programs that touch it get SIGBUS. See "ocmctl ps -o +health" and "ocmctl swapon".

      - alert: OncillaDataDegraded
        expr: max by (pool, node) (oncilla_degraded_bytes) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} has {{ $value | humanize1024 }}B with too few copies."
          description: Repair is slow, or finds no donor with room. See "ocmctl nodes".

      - alert: OncillaNamedRegionLost
        expr: max by (pool) (oncilla_named_lost_bytes + oncilla_named_unreachable_bytes) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanize1024 }}B of named regions have no copy within reach."
          description: See "ocmctl ls".

      - alert: OncillaNamedRegionDegraded
        expr: max by (pool) (oncilla_named_degraded_bytes) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanize1024 }}B of named regions have too few copies."
          description: See "ocmctl ls".

      - alert: OncillaAuthenticationFailed
        expr: max by (pool, node) (increase(oncilla_authentication_failures_total[15m])) > 0
        labels:
          severity: critical
        annotations:
          summary: Encrypted pages came back changed to {{ $labels.node }}.
          description: A donor or the network is faulty or hostile. See that node's kernel log.

  - name: oncilla-pool
    rules:
      - alert: OncillaPoolNearlyFull
        expr: >-
          1 - sum by (pool) (max by (pool, node) (oncilla_free_bytes))
          / clamp_min(sum by (pool) (max by (pool, node) (oncilla_lent_bytes + oncilla_free_bytes)), 1)
          > 0.9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The pool is {{ $value | humanizePercentage }} full.
          description: New regions, writes to swap and repair may find no room. See "ocmctl jobs" and "ocmctl ls".

      - alert: OncillaNodeSilent
        expr: max by (pool, node) (oncilla_node_up) == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} does not answer."
          description: See "ocmctl doctor".

      - alert: OncillaDonorSilent
        expr: count by (pool, donor) (max by (pool, node, donor) (oncilla_link_up) == 0)
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.donor }} is cut off from {{ $value }} of its borrowers."
          description: What it holds for them is given up when the lease ends. See "ocmctl queues".

  - name: oncilla-reporting
    rules:
      # With --local, a node that is dead or down has no series at all.
      - alert: OncillaNodesMissing
        expr: >-
          max by (pool) (oncilla_listed_nodes)
          - count by (pool) (count by (pool, node) (oncilla_node_up)) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No metrics come from {{ $value }} of the listed nodes.
          description: '"ocmctl doctor" names those that are down. On others, check the exporter.'

      - alert: OncillaMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?oncilla\\.prom"} > 300
        labels:
          severity: warning
        annotations:
          summary: The metrics on {{ $labels.instance }} are {{ $value | humanizeDuration }} old.
          description: '"ocmctl metrics" no longer runs there, so the other alerts see the past.'

      - alert: OncillaMetricsAbsent
        expr: absent(oncilla_node_up)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Prometheus has no metrics of Oncilla.
          description: The node that runs "ocmctl metrics" is down, or is not scraped.
