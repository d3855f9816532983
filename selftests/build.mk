# SPDX-License-Identifier: GPL-2.0-only
#
# Leaves in $(BUILD)/kselftest what the kernel's "make install" of its selftests
# would: copy that directory anywhere and run its run_kselftest.sh.

KSFT_INSTALL := $(abspath $(BUILD))/kselftest
KSFT_MAKE = $(MAKE) -C selftests KSFT_DIR=$(abspath $(KSFT_DIR)) ONLY='$(ONLY)' \
	LIBOCM_DIR=$(abspath $(BUILD))/lib OUTPUT=$(abspath $(BUILD))/selftests

# The framework's makefiles add to CFLAGS, which a command line would override.
selftests: MAKEOVERRIDES =
selftests: $(filter $(BUILD)/lib/%,$(USER_TARGETS)) | $(KSFT_DIR)/lib.mk
	@mkdir -p $(BUILD)/selftests $(KSFT_INSTALL)
	+@$(KSFT_MAKE) -s all
	@rm -rf $(KSFT_INSTALL)/oncilla
	+@$(KSFT_MAKE) -s install INSTALL_PATH=$(KSFT_INSTALL)/oncilla
	@install -D -m 644 -t $(KSFT_INSTALL)/oncilla/python/oncilla libocm/python/oncilla/*.py
	@install -m 644 -t $(KSFT_INSTALL)/oncilla/python selftests/named/python_cases.py
	@cp -RL $(KSFT_DIR)/kselftest $(KSFT_DIR)/run_kselftest.sh $(KSFT_INSTALL)
	+@$(KSFT_MAKE) -s emit_tests COLLECTION=oncilla >$(KSFT_INSTALL)/kselftest-list.txt

.PHONY: selftests
TEST_TARGETS += selftests
HOST_TESTS += $(addprefix selftests/packaging/,libocm.sh system.sh ofed_search.sh pip.sh)

include selftests/host/build.mk
