# SPDX-License-Identifier: GPL-2.0-only

OCMCTL_PACKAGES := libnl-genl-3.0 smartcols ncursesw
OCMCTL_DIRS := tools/ocmctl tools/ocmctl/* tools/ocmctl/*/*
OCMCTL_HEADERS := $(wildcard $(OCMCTL_DIRS:=/*.h))
OCMCTL_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(OCMCTL_DIRS:=/*.c)))

USER_TARGETS += $(BUILD)/bin/ocmctl

RELEASE_FLAG := -DOCM_RELEASE='"$(VERSION)"'
RELEASE_OBJECTS := $(addprefix $(BUILD)/tools/ocmctl/,main.o selftest/selftest.o upgrade/checks.o)
$(RELEASE_OBJECTS): kmod/main.c
$(RELEASE_OBJECTS): private override CPPFLAGS += $(RELEASE_FLAG)
TIDY_FLAGS += $(RELEASE_FLAG)

$(BUILD)/tools/ocmctl/%.o: tools/ocmctl/%.c $(OCMCTL_HEADERS) \
		$(wildcard uapi/linux/*.h libocm/include/*.h)
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $$($(PKG_CONFIG) --cflags $(OCMCTL_PACKAGES)) -pthread -c -o $@ $<

$(BUILD)/bin/ocmctl: $(OCMCTL_OBJECTS) $(LIBOCM_A)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ -lm $$($(PKG_CONFIG) --libs $(OCMCTL_PACKAGES))

MANDIR ?= $(PREFIX)/share/man
UDEVDIR ?= $(PREFIX)/lib/udev/rules.d
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d

# The udev rule needs the group oncilla. A package leaves creating it to systemd-sysusers.
install-ocmctl: $(BUILD)/bin/ocmctl
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/bin" $<
	install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man8" tools/ocmctl/man/*.8
	install -D -m 644 -t "$(DESTDIR)$(UDEVDIR)" tools/dist/system/60-oncilla.rules
	install -D -m 644 tools/dist/system/oncilla.sysusers "$(DESTDIR)$(SYSUSERSDIR)/oncilla.conf"
ifneq ($(filter /usr /usr/local,$(DESTDIR)$(PREFIX)),)
	groupadd --system --force oncilla
	if [ -S /run/udev/control ]; then udevadm control --reload; fi
endif

.PHONY: install-ocmctl
INSTALL_TARGETS += install-ocmctl
