# SPDX-License-Identifier: GPL-2.0-only
# The Slurm recipe: see Documentation/slurm.rst.

install-slurm:
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/libexec/oncilla/slurm" tools/dist/slurm/prolog tools/dist/slurm/epilog
	install -m 644 -t "$(DESTDIR)$(PREFIX)/libexec/oncilla/slurm" tools/dist/slurm/job.sh
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/oncilla/examples/slurm" \
		tools/dist/slurm/cgroup.conf tools/dist/slurm/jobs.conf
	sed 's|@PREFIX@|$(PREFIX)|' tools/dist/slurm/slurm.conf.in \
		>"$(DESTDIR)$(PREFIX)/share/doc/oncilla/examples/slurm/slurm.conf"
	chmod 644 "$(DESTDIR)$(PREFIX)/share/doc/oncilla/examples/slurm/slurm.conf"

.PHONY: install-slurm
INSTALL_TARGETS += install-slurm
