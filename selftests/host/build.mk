# SPDX-License-Identifier: GPL-2.0-only
#
# Tests that need no module and no guest. A C test is selftests/host/NAME.c, a name in
# one of these lists, and a rule below that gives the other files that it is built from.

HOST_DIR := $(BUILD)/host

SANITIZED_TESTS := $(addprefix $(HOST_DIR)/,wire geometry placement stride drop_policy survey escape \
	sync_locks sync_channel nodefile_forms nodefile_random rates memlog_reader doctor_verdict)
COMPAT_TESTS := $(addprefix $(HOST_DIR)/compat_,wire striping uapi libocm sync)

HOST_PROGRAMS := $(SANITIZED_TESTS) $(COMPAT_TESTS) $(HOST_DIR)/gpu
HOST_TESTS += $(HOST_PROGRAMS) \
	$(addprefix selftests/host/,probes.sh ocmctl.sh slurm_cgroup.sh memlog_program.sh \
	memlog_runs.sh memplot.sh alerts.sh)

$(SANITIZED_TESTS) $(COMPAT_TESTS) $(HOST_DIR)/gpu: $(HOST_DIR)/%: selftests/host/%.c

$(HOST_PROGRAMS): $(wildcard selftests/host/*.h selftests/lib/*.h uapi/linux/*.h) | $(KSFT_DIR)/lib.mk
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -isystem $(KSFT_DIR) $(HOST_CFLAGS) $(LDFLAGS) \
		$(filter %.c,$^) $(HOST_LIBS) -o $@

$(SANITIZED_TESTS): private HOST_CFLAGS += -fsanitize=address,undefined -fno-sanitize-recover=all
$(COMPAT_TESTS) $(HOST_DIR)/memlog_reader $(HOST_DIR)/gpu: private HOST_CFLAGS += -O0

TEST_UTIL := selftests/lib/util.c

# The parts of the module that are plain C

$(HOST_DIR)/wire: $(TEST_UTIL) kmod/cluster/wire/wire.c kmod/cluster/wire/wire.h
$(HOST_DIR)/survey: $(TEST_UTIL) kmod/cluster/wire/survey.c kmod/cluster/wire/survey.h
$(HOST_DIR)/escape: kmod/api/fs/escape.c kmod/api/fs/escape.h
$(HOST_DIR)/geometry: $(TEST_UTIL) kmod/cluster/wire/geometry.h
$(HOST_DIR)/placement: $(TEST_UTIL) kmod/store/placement.c kmod/store/placement.h
$(HOST_DIR)/stride $(HOST_DIR)/drop_policy: $(CACHE_MODEL)
$(HOST_DIR)/compat_striping: kmod/cluster/wire/geometry.h
$(HOST_DIR)/compat_wire: $(TEST_UTIL) kmod/cluster/wire/wire.c kmod/cluster/wire/wire.h \
	kmod/cluster/wire/wire_part.h kmod/cluster/wire/survey.c kmod/cluster/wire/survey.h

# libocm

DEVICE_MOCK_TESTS := $(addprefix $(HOST_DIR)/,sync_locks sync_channel compat_sync gpu)

$(DEVICE_MOCK_TESTS): $(TEST_UTIL) selftests/host/device_mock.c
$(DEVICE_MOCK_TESTS): private HOST_CFLAGS += -pthread -Wl,--wrap=open,--wrap=ioctl
$(HOST_DIR)/sync_locks $(HOST_DIR)/sync_channel: $(wildcard libocm/*.c) $(LIBOCM_HEADERS)
$(HOST_DIR)/compat_sync $(HOST_DIR)/gpu: $(LIBOCM_A)
$(HOST_DIR)/compat_sync $(HOST_DIR)/gpu: private HOST_LIBS := $(LIBOCM_A)
$(HOST_DIR)/compat_libocm: $(LIBOCM_SO)
$(HOST_DIR)/compat_libocm: private HOST_LIBS := -Wl,-rpath,'$$ORIGIN/../lib' -ldl
$(HOST_DIR)/gpu: $(HOST_DIR)/cuda_mock

$(HOST_DIR)/cuda_mock: selftests/helpers/cuda_mock.c selftests/lib/cuda_mock.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -O0 $(LDFLAGS) -pthread -fPIC -shared -Wl,-soname,libcuda.so.1 $< -o $@

# ocmctl

$(HOST_DIR)/nodefile_forms $(HOST_DIR)/nodefile_random: $(OCMCTL_HEADERS) \
	$(addprefix tools/ocmctl/,nodefile/nodefile.c lib/addr.c lib/util.c)
$(HOST_DIR)/rates: $(OCMCTL_HEADERS) \
	$(addprefix tools/ocmctl/,live/rates.c live/sums.c lib/record.c lib/units.c lib/addr.c lib/util.c)
$(HOST_DIR)/doctor_verdict: $(OCMCTL_HEADERS) kmod/store/placement.c \
	$(addprefix tools/ocmctl/doctor/,agreement.c capacity.c groups.c) \
	$(addprefix tools/ocmctl/lib/,pool.c findings.c words.c record.c units.c addr.c util.c)
$(HOST_DIR)/memlog_reader: $(OCMCTL_HEADERS) $(addprefix tools/ocmctl/lib/,units.c util.c) \
	$(wildcard tools/ocmctl/memlog/*.c) \
	$(addprefix tools/ocmctl/memlog/plot/,canvas.c figure.c history.c report.c)

$(HOST_DIR)/memlog_subject: selftests/host/memlog_subject.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) $(LDFLAGS) -pthread $< -o $@ -ldl

TEST_TARGETS += $(HOST_DIR)/memlog_subject

include selftests/host/agreement/build.mk
