# SPDX-License-Identifier: GPL-2.0-only

OCMCTL_PACKAGES := libnl-genl-3.0 smartcols
OCMCTL_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tools/ocmctl/*.c))

USER_TARGETS += $(BUILD)/bin/ocmctl

$(BUILD)/tools/ocmctl/%.o: tools/ocmctl/%.c $(wildcard tools/ocmctl/*.h uapi/linux/*.h)
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $$(pkg-config --cflags $(OCMCTL_PACKAGES)) -pthread -c -o $@ $<

$(BUILD)/bin/ocmctl: $(OCMCTL_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ $$(pkg-config --libs $(OCMCTL_PACKAGES))
