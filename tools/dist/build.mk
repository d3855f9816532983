# SPDX-License-Identifier: GPL-2.0-only
# What the Debian and the RPM packages share. Both targets need a DESTDIR.

PACKAGE_ROOT = $(or $(DESTDIR),$(error set DESTDIR))
DKMS_SOURCE = $(PACKAGE_ROOT)/usr/src/oncilla-$(VERSION)

copy-source:
	mkdir -p "$(PACKAGE_ROOT)"
	cp -r COPYING Documentation Kbuild Makefile README.md kmod libocm selftests tools uapi \
		"$(PACKAGE_ROOT)"

install-for-packages: install-user
	install -d "$(PACKAGE_ROOT)/etc/oncilla" "$(DKMS_SOURCE)"
	mv "$(PACKAGE_ROOT)$(PREFIX)/share/doc/oncilla/examples/options" "$(PACKAGE_ROOT)/etc/oncilla"
	cp -r Kbuild kmod uapi "$(DKMS_SOURCE)"
	sed 's/@VERSION@/$(VERSION)/' tools/dist/dkms.conf.in >"$(DKMS_SOURCE)/dkms.conf"
	chmod -R u=rwX,go=rX "$(DKMS_SOURCE)"

.PHONY: copy-source install-for-packages
