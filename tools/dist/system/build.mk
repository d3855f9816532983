# SPDX-License-Identifier: GPL-2.0-only
# Installs the systemd service and bash completion, and undoes an install.

UNITDIR ?= $(PREFIX)/lib/systemd/system

install-system:
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/libexec/oncilla" tools/dist/system/leave
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/oncilla/examples" tools/dist/system/options
	install -D -m 644 tools/dist/system/ocmctl.bash \
		"$(DESTDIR)$(PREFIX)/share/bash-completion/completions/ocmctl"
	install -d "$(DESTDIR)$(UNITDIR)"
	sed 's|@PREFIX@|$(PREFIX)|' tools/dist/system/oncilla.service.in \
		>"$(DESTDIR)$(UNITDIR)/oncilla.service"
	chmod 644 "$(DESTDIR)$(UNITDIR)/oncilla.service"

# Install into a temporary directory to learn which files to remove, so no list can go stale.
uninstall-user:
	@trial=$$(mktemp -d) && trap 'rm -rf "$$trial"' EXIT && \
		$(MAKE) -s install-user DESTDIR="$$trial" && \
		tools/dist/system/remove-like "$$trial" "$(DESTDIR)" "$(PREFIX)"
ifneq ($(filter /usr /usr/local,$(DESTDIR)$(PREFIX)),)
	rm -f /etc/systemd/system/multi-user.target.wants/oncilla.service
	if getent group oncilla >/dev/null; then groupdel oncilla; fi
	ldconfig
endif

.PHONY: install-system uninstall-user
INSTALL_TARGETS += install-system
