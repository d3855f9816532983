# SPDX-License-Identifier: GPL-2.0-only

# Static, because a guest starts it for every remote command.
$(BUILD)/cluster/rsh: tools/dev/vm/rsh.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) -O2 -Wall -Wextra -static -pthread -o $@.$$$$ $< && mv $@.$$$$ $@

$(BUILD)/cluster/tsc-khz: tools/dev/vm/tsc-khz.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) -O2 -Wall -Wextra -o $@.$$$$ $< && mv $@.$$$$ $@

TEST_TARGETS += $(BUILD)/cluster/rsh $(BUILD)/cluster/tsc-khz
HOST_TESTS += tools/dev/vm/test-verdicts

$(BUILD)/cluster/demo: tools/dev/vm/demo.c $(BUILD)/lib/libocm.a
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ -pthread

TEST_TARGETS += $(BUILD)/cluster/demo
