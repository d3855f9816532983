# SPDX-License-Identifier: GPL-2.0-only
#
# The library that "ocmctl run" preloads.

PRELOAD_SO := $(BUILD)/lib/oncilla/libocm-preload.so
PRELOAD_OBJS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tools/preload/*.c))
# Without builtins, since the compiler would turn parts of malloc() into calls of it.
# dlopen() and syscall() must end in tail calls, whatever CFLAGS say.
PRELOAD_CFLAGS := -fPIC -pthread -fvisibility=hidden -ftls-model=initial-exec \
	-fno-builtin-malloc -fno-builtin-calloc -O2 -foptimize-sibling-calls
# So that the name malloc means ours here, also behind a tool that wraps it.
PRELOAD_LDFLAGS := -shared -pthread -Wl,-Bsymbolic-functions \
	-Wl,-z,defs,-z,now,-z,nodelete,-z,noseparate-code

$(PRELOAD_OBJS): $(BUILD)/%.o: %.c $(wildcard tools/preload/*.h) uapi/linux/oncilla.h
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(PRELOAD_CFLAGS) -c -o $@ $<

$(PRELOAD_SO): $(PRELOAD_OBJS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(PRELOAD_LDFLAGS) -o $@ $^

$(patsubst %.c,$(BUILD)/%.o,$(wildcard tools/ocmctl/run/*.c)): tools/preload/contract.h

# ocmctl finds the library from its own directory, so that an installed tree can move.
PRELOAD_PATH := $(shell realpath -ms --relative-to="$(PREFIX)/bin" "$(LIBDIR)")
$(BUILD)/tools/ocmctl/run/run.o: private override CPPFLAGS += -DBIN_TO_LIB='"$(PRELOAD_PATH)"'
$(BUILD)/tools/ocmctl/run/run.o: $(BUILD)/tools/preload/path
$(BUILD)/tools/preload/path: preload-always
	@mkdir -p $(@D)
	@echo '$(PRELOAD_PATH)' | cmp -s - $@ || echo '$(PRELOAD_PATH)' >$@

install-preload: $(PRELOAD_SO)
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)/oncilla" $<

.PHONY: install-preload preload-always
USER_TARGETS += $(PRELOAD_SO)
INSTALL_TARGETS += install-preload
