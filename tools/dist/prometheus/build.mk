# SPDX-License-Identifier: GPL-2.0-only
# Alert rules and a Grafana dashboard: see Documentation/monitoring.rst.

install-prometheus:
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/oncilla" \
		tools/dist/prometheus/alerts.yml tools/dist/prometheus/dashboard.json

.PHONY: install-prometheus
INSTALL_TARGETS += install-prometheus
