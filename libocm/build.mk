# SPDX-License-Identifier: MIT

LIBDIR ?= $(PREFIX)/lib
MANDIR ?= $(PREFIX)/share/man

LIBOCM_VERSION := 1.2.0
LIBOCM_SONAME := libocm.so.$(firstword $(subst ., ,$(LIBOCM_VERSION)))
LIBOCM_SO := $(BUILD)/lib/libocm.so
LIBOCM_A := $(BUILD)/lib/libocm.a
LIBOCM_OBJS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard libocm/*.c))
LIBOCM_HEADERS := $(wildcard libocm/*.h libocm/include/*.h) uapi/linux/oncilla.h
# The original's README calls the library liboncillamem.
LIBOCM_ALIASES := $(BUILD)/lib/liboncillamem.so $(BUILD)/lib/liboncillamem.a

$(LIBOCM_OBJS): $(BUILD)/%.o: %.c $(LIBOCM_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -fPIC -pthread -c -o $@ $<

# nodelete: a thread's destructor (mutex.c) may call into the library after dlclose().
$(BUILD)/lib/$(LIBOCM_SONAME): $(LIBOCM_OBJS) libocm/libocm.map
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -Wl,-soname,$(LIBOCM_SONAME) -Wl,-z,defs \
		-Wl,-z,nodelete -Wl,--version-script=libocm/libocm.map -o $@ $(LIBOCM_OBJS)

$(LIBOCM_A): $(LIBOCM_OBJS)
	@mkdir -p $(@D)
	rm -f $@
	$(AR) rcs $@ $^

$(LIBOCM_SO) $(BUILD)/lib/liboncillamem.so: $(BUILD)/lib/$(LIBOCM_SONAME)
	ln -sf $(<F) $@
$(BUILD)/lib/liboncillamem.a: $(LIBOCM_A)
	ln -sf $(<F) $@

# Each name in a page's NAME section becomes a link to it.
install-libocm: $(LIBOCM_SO) $(LIBOCM_A) $(LIBOCM_ALIASES)
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include" libocm/include/*.h
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include/linux" uapi/linux/*.h
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/lib/$(LIBOCM_SONAME) $(LIBOCM_A)
	cp -Pf $(LIBOCM_SO) $(LIBOCM_ALIASES) "$(DESTDIR)$(LIBDIR)"
	install -d "$(DESTDIR)$(LIBDIR)/pkgconfig"
	sed -e '/^#/d' -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(LIBDIR)|' \
		-e 's|@VERSION@|$(LIBOCM_VERSION)|' libocm/libocm.pc.in \
		>"$(DESTDIR)$(LIBDIR)/pkgconfig/libocm.pc"
	chmod 644 "$(DESTDIR)$(LIBDIR)/pkgconfig/libocm.pc"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/oncilla/examples" libocm/examples/*.c
	install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man7" libocm/man/*.7
	install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man3" libocm/man/*.3
	set -e; for page in $(notdir $(wildcard libocm/man/*.3)); do \
		for name in $$(sed -n '/^\.SH NAME/{n;s/ \\-.*//;s/,//g;p}' libocm/man/$$page); do \
			[ $$name.3 = $$page ] || ln -sf $$page "$(DESTDIR)$(MANDIR)/man3/$$name.3"; \
		done; \
	done
	if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then ldconfig; fi

.PHONY: install-libocm
USER_TARGETS += $(LIBOCM_SO) $(LIBOCM_A) $(LIBOCM_ALIASES)
INSTALL_TARGETS += install-libocm
TIDY_FLAGS += $(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags ompi-c))
