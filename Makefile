# SPDX-License-Identifier: GPL-2.0-only
#
#   make            the module for KDIR, the library and the tools
#   make user       the library and the tools
#   make install    honours DESTDIR and PREFIX, as does uninstall
#   make doc        the manual
#   make deb, rpm   packages
#   make image      a diskless memory node
#   make demo, test, test-install, test-upgrade, test-arm64, test-slurm, test-ofed,
#   test-cards, test-alerts, bench, soak, lint: see Documentation/testing.rst
#
# Each component has a build.mk, which adds to the four lists below.

VERSION := $(shell sed -n 's/^MODULE_VERSION("\(.*\)");/\1/p' kmod/main.c)

# ARCH and CROSS_COMPILE are as for the kernel, and reach Kbuild by themselves.
ifneq ($(CROSS_COMPILE),)
ifeq ($(origin CC),default)
CC := $(CROSS_COMPILE)gcc
endif
ifeq ($(origin AR),default)
AR := $(CROSS_COMPILE)ar
endif
PKG_CONFIG ?= $(if $(shell command -v $(CROSS_COMPILE)pkg-config),$(CROSS_COMPILE))pkg-config
BUILD ?= build/$(patsubst %-,%,$(notdir $(CROSS_COMPILE)))
KDIR ?= $(error set KDIR to the headers of the kernel that the module is for)
endif

PKG_CONFIG ?= pkg-config
BUILD ?= build
KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local
export BUILD

CFLAGS ?= -O2 -g
override CFLAGS += -std=gnu11 -Wall -Wextra
override CPPFLAGS += -Iuapi -Ilibocm/include -D_GNU_SOURCE

USER_TARGETS :=
TEST_TARGETS :=
HOST_TESTS :=
INSTALL_TARGETS :=

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory

# The kselftest framework and checkpatch come from the kernel's source package.
KTOOLS := $(BUILD)/ktools
KSFT_DIR := $(KTOOLS)/tools/testing/selftests
$(KSFT_DIR) $(addprefix $(KSFT_DIR)/,lib.mk kselftest.h kselftest_harness.h) &:
	@mkdir -p $(BUILD)
	dir=$$(tools/dev/vm/kernel tools) && ln -sfn "$$dir" $(KTOOLS)

include libocm/build.mk
include tools/ocmctl/build.mk
include tools/preload/build.mk
include tools/dist/build.mk
include tools/dist/system/build.mk
include tools/dist/slurm/build.mk
include tools/dist/prometheus/build.mk
include tools/dev/vm/build.mk
include tools/dev/bench/build.mk
include tools/dev/replay/build.mk
include selftests/build.mk
include selftests/cards/build.mk

all: kmod user
user: $(USER_TARGETS)
test-programs: user $(TEST_TARGETS) $(HOST_TESTS)

kmod:
	+@tools/build-kmod "$(KDIR)" $(BUILD)/kmod/kdir

TEST_KMODS := kmod-6.1 kmod-6.12 kmod-latest kmod-debug kmod-host
# Guests have their kernel's own RDMA stack, whatever the host has for the same release.
$(filter-out kmod-host,$(TEST_KMODS)): export OFA_DIR := none
$(TEST_KMODS): kmod-%:
	+@dir=$$(tools/dev/vm/kernel $*) && \
		tools/build-kmod --strict "$$dir/build" $(BUILD)/kmod/$* $(KMOD_FLAGS)

# Kbuild skips depmod where the headers have no System.map, as Debian's do not.
KERNEL_RELEASE = $(shell cut -d '"' -f 2 "$(KDIR)/include/generated/utsrelease.h")
DEPMOD = $(if $(DESTDIR),,PATH=$$PATH:/usr/sbin:/sbin depmod $(KERNEL_RELEASE))

install: install-kmod install-user
install-user: $(INSTALL_TARGETS)
install-kmod: kmod
	$(MAKE) -C "$(KDIR)" M="$(abspath $(BUILD))/kmod/kdir/src" \
		INSTALL_MOD_PATH="$(abspath $(DESTDIR))" INSTALL_MOD_DIR=updates/oncilla modules_install
	$(DEPMOD)

uninstall: uninstall-kmod uninstall-user
uninstall-kmod:
	rm -rf "$(DESTDIR)/lib/modules/$(KERNEL_RELEASE)/updates/oncilla"
	$(DEPMOD)

# These install what they need before they build anything.
doc:
	+@tools/dev/build-doc
deb:
	+@tools/dist/debian/make-deb $(VERSION)
rpm:
	+@tools/dist/rpm/make-rpm $(VERSION)
image:
	+@tools/dist/image/make-image
test-install: deb rpm
	+@selftests/packaging/rpm.sh
	+@selftests/packaging/debian.sh
	+@selftests/packaging/image.sh static
test-upgrade:
	+@selftests/upgrade/test
test-arm64:
	+@selftests/packaging/arm64.sh 4
	+@selftests/packaging/arm64.sh 16
test-ofed:
	+@selftests/packaging/ofed.sh
test-cards:
	+@tools/dev/vm/suite -k "$(KERNELS)" -g selftests/cards-plan $(TESTS)
test-slurm:
	+@selftests/packaging/slurm.sh
	+@selftests/packaging/slurm.sh sid
test-alerts:
	+@selftests/packaging/prometheus.sh
demo:
	+@tools/dev/vm/demo
test:
	+@tools/dev/vm/suite -k "$(KERNELS)" selftests/plan $(TESTS)
soak:
	+@tools/dev/vm/suite -k "$(KERNELS)" -g selftests/soak-plan $(TESTS)
ifeq ($(TESTS),)
	+@$(MAKE) -s test-cards KERNELS=
	+@$(MAKE) -s test-alerts
	+@$(MAKE) -s $(BUILD)/host/agreement_holds $(BUILD)/host/gpu
	OCM_TEST_SOAK=1 $(BUILD)/host/agreement_holds
	OCM_TEST_SOAK=1 $(BUILD)/host/gpu -t past_4_gib
endif
bench:
	+@tools/dev/bench/bench $(BENCH)
lint:
	+@tools/dev/lint

# A build.mk may add to these the flags that its sources need.
TIDY_FLAGS += $(CPPFLAGS) -isystem $(KSFT_DIR) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags libnl-genl-3.0 smartcols))

# The generated headers that clang-tidy reads. A build.mk may add more.
tidy-inputs: $(KSFT_DIR)

print-%:
	@echo $($*)

clean:
	rm -rf $(BUILD)

.PHONY: all user test-programs kmod $(TEST_KMODS) install install-user install-kmod \
	uninstall uninstall-kmod doc deb image test-install test-upgrade test-arm64 \
	test-slurm demo test soak bench lint tidy-inputs clean
.PHONY: rpm test-ofed test-cards test-alerts
