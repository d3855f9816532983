# SPDX-License-Identifier: GPL-2.0-only

MEMLOG_SOURCES := $(addprefix tools/ocmctl/,lib/units.c lib/util.c $(addprefix memlog/, \
	format.c reader.c text.c track.c plot/canvas.c plot/figure.c plot/history.c plot/report.c))

$(BUILD)/host/memlog_reader: selftests/host/memlog_reader.c $(MEMLOG_SOURCES) \
		$(OCMCTL_HEADERS) | $(KSFT_DIR)/lib.mk
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -O0 $(CPPFLAGS) -isystem $(KSFT_DIR) -fsanitize=address,undefined \
		-fno-sanitize-recover=all $(LDFLAGS) $(filter %.c,$^) -o $@

$(BUILD)/host/memlog_subject: selftests/host/memlog_subject.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) $(LDFLAGS) -pthread $< -o $@ -ldl

TEST_TARGETS += $(BUILD)/host/memlog_subject
HOST_TESTS += $(BUILD)/host/memlog_reader \
	$(addprefix selftests/host/,memlog_program.sh memlog_runs.sh memplot.sh)
