# SPDX-License-Identifier: GPL-2.0-only
#
# Built through build.mk, which sets KSFT_DIR, LIBOCM_DIR and OUTPUT.
#
#   NAME.c, NAME.sh   a test
#   helpers/NAME.c    a program that tests run, installed beside them
#   data/             files that tests read
#   NAME.mk           extra flags or rules for a test

TEST_GEN_PROGS := $(basename $(wildcard *.c))
TEST_GEN_FILES := $(basename $(notdir $(wildcard helpers/*.c)))
TEST_PROGS := $(filter-out lib.sh lib_%.sh,$(wildcard *.sh))
TEST_FILES := lib.sh $(wildcard lib_*.sh data)

ifneq ($(filter x86_64-%,$(shell $(CC) -dumpmachine)),)
TEST_GEN_PROGS += $(patsubst %.c,%_32,$(wildcard ioctl.c))
endif

# The installed MPI is for the machine that builds.
ifneq ($(CROSS_COMPILE),)
TEST_GEN_FILES := $(filter-out mpi_ring,$(TEST_GEN_FILES))
endif

# make selftests ONLY="NAME..." compiles no other tests.
ifneq ($(ONLY),)
TEST_GEN_PROGS := $(filter $(ONLY),$(TEST_GEN_PROGS))
endif

# The tests' own code is long to compile and brief to run; the loops are in common/.
$(OUTPUT)/common/%.o: CFLAGS += -O2
CFLAGS += -O1 -g -std=gnu11 -Wall -Wextra -pthread -D_FILE_OFFSET_BITS=64
CPPFLAGS += -I. -I../uapi -I../libocm/include -isystem $(KSFT_DIR)
LDFLAGS += -L$(LIBOCM_DIR) -Wl,--as-needed
LIBOCM := $(if $(wildcard $(LIBOCM_DIR)/libocm.so),-locm)

OVERRIDE_TARGETS := 1
include $(KSFT_DIR)/lib.mk

COMMON := $(wildcard common/*.c)
HEADERS := $(wildcard *.h */*.h ../uapi/linux/*.h ../libocm/include/*.h)
EXTRA_CLEAN := $(OUTPUT)/common $(OUTPUT)/common.a

$(OUTPUT)/common/%.o: common/%.c $(HEADERS)
	@mkdir -p $(@D)
	$(Q)$(COMPILE.c) $< -o $@

$(OUTPUT)/common.a: $(COMMON:%.c=$(OUTPUT)/%.o)
	$(Q)$(RM) $@ && $(AR) rcs $@ $^

define LINK_TEST
	$(call msg,CC,,$@)
	$(Q)$(LINK.c) $(filter %.c %.o,$^) $(filter %.a,$^) $(LIBOCM) $(LDLIBS) -o $@
endef

$(OUTPUT)/%: %.c $(OUTPUT)/common.a $(HEADERS)
	$(LINK_TEST)

$(OUTPUT)/%: helpers/%.c $(OUTPUT)/common.a $(HEADERS)
	$(LINK_TEST)

$(OUTPUT)/%_32: %.c $(COMMON) $(HEADERS)
	$(call msg,CC,32,$@)
	$(Q)$(LINK.c) -m32 -static -Wno-psabi $(filter %.c,$^) -o $@

include $(filter-out build.mk,$(wildcard *.mk))
