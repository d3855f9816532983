# SPDX-License-Identifier: GPL-2.0-only
#
# The tests that run on a cluster. build.mk runs this file, and sets KSFT_DIR,
# LIBOCM_DIR and OUTPUT.
#
#   DIR/NAME.c, DIR/NAME.sh   a test, for each DIR in TEST_DIRS
#   helpers/                  programs that tests run
#   lib/, lib/sh/             what C tests and shell tests share
#
# Tests, helpers and shell libraries are all installed in one directory, so no two
# may have the same name.

TEST_DIRS := abi mm xfer pool failure named fs protocol swap run ocmctl cards

TEST_GEN_PROGS := $(basename $(notdir $(wildcard $(TEST_DIRS:=/*.c))))
TEST_GEN_FILES := $(basename $(notdir $(wildcard helpers/*.c))) allocate_static
# The plugin under the names of drivers. One that programs may link with has a name of its own.
MOCK_DRIVERS := libmock-rdmav34.so libionic.so.1
TEST_GEN_FILES += $(MOCK_DRIVERS) allocate_address allocate_thread
TEST_PROGS := $(wildcard $(TEST_DIRS:=/*.sh))
TEST_FILES := $(wildcard lib/sh/lib*.sh) lib/sh/tap.sh helpers/converse \
	../README.md ../Documentation/tutorial.rst ../libocm/include/oncillamem.h

NAMES := $(TEST_GEN_PROGS) $(TEST_GEN_FILES) $(notdir $(TEST_PROGS) $(TEST_FILES))
CLASHES := $(strip $(foreach name,$(sort $(NAMES)),$(word 2,$(filter $(name),$(NAMES)))))
ifneq ($(CLASHES),)
$(error more than one file is named $(CLASHES))
endif

ifneq ($(filter x86_64-%,$(shell $(CC) -dumpmachine)),)
TEST_GEN_PROGS += ioctl_32
endif

# The installed MPI and sanitizers are for the machine that builds.
ifneq ($(CROSS_COMPILE),)
TEST_GEN_FILES := $(filter-out mpi_ring allocate_address allocate_thread,$(TEST_GEN_FILES))
endif

# make selftests ONLY="NAME..." compiles no other tests.
selected = $(if $(ONLY),$(filter $(ONLY),$1),$1)
TEST_GEN_PROGS := $(call selected,$(TEST_GEN_PROGS))
TEST_GEN_FILES += $(if $(call selected,examples),$(addprefix example_,array stream original cxx static))
TEST_GEN_FILES += $(if $(call selected,jacobi),example_jacobi)

# run_heaps.sh runs the benchmark's jobs, whose compilers are for the machine that builds.
JOBS_OUT := $(OUTPUT)
include ../tools/dev/bench/jobs/rules.mk
TEST_GEN_FILES += $(if $(CROSS_COMPILE),,$(if $(call selected,run_heaps.sh),$(JOBS_FILES)))
.DEFAULT_GOAL := all

# A test takes longer to compile than to run. Only lib/ has loops worth optimising.
$(OUTPUT)/lib/%.o: CFLAGS += -O2
CFLAGS += -O1 -g -std=gnu11 -Wall -Wextra -pthread -D_FILE_OFFSET_BITS=64
CPPFLAGS += -I../uapi -I../libocm/include -isystem $(KSFT_DIR)
LDFLAGS += -L$(LIBOCM_DIR) -Wl,--as-needed
LIBOCM := $(if $(wildcard $(LIBOCM_DIR)/libocm.so),-locm)

OVERRIDE_TARGETS := 1
include $(KSFT_DIR)/lib.mk

vpath %.c $(TEST_DIRS) helpers

LIB_SOURCES := $(wildcard lib/*.c)
HEADERS := $(wildcard $(TEST_DIRS:=/*.h) lib/*.h lib/*/*.h ../uapi/linux/*.h ../libocm/include/*.h)
EXTRA_CLEAN := $(OUTPUT)/lib $(OUTPUT)/lib.a

$(OUTPUT)/lib/%.o: lib/%.c $(HEADERS)
	@mkdir -p $(@D)
	$(Q)$(COMPILE.c) $< -o $@

$(OUTPUT)/lib.a: $(LIB_SOURCES:%.c=$(OUTPUT)/%.o)
	$(Q)$(RM) $@ && $(AR) rcs $@ $^

$(OUTPUT)/%: %.c $(OUTPUT)/lib.a $(HEADERS)
	$(call msg,CC,,$@)
	$(Q)$(LINK.c) $(filter %.c,$^) $(filter %.a,$^) $(LIBOCM) $(LDLIBS) -o $@

$(OUTPUT)/%_32: %.c $(LIB_SOURCES) $(HEADERS)
	$(call msg,CC,32,$@)
	$(Q)$(LINK.c) -m32 -static -Wno-psabi $(filter %.c,$^) -o $@

# protocol/ speaks the wire protocol from user space.

PEER_TESTS := $(patsubst protocol/%.c,$(OUTPUT)/%,$(wildcard protocol/*.c)) $(OUTPUT)/card_keys

$(PEER_TESTS): $(wildcard lib/peer/*.c) ../kmod/cluster/wire/wire.c $(wildcard ../kmod/cluster/wire/wire*.h)
$(PEER_TESTS): LDLIBS += -lrdmacm -libverbs -lcrypto

# run/ tests malloc(), so the compiler must not optimise calls of it away.

PRELOAD_TESTS := $(patsubst run/%.c,$(OUTPUT)/%,$(wildcard run/preload_*.c))

$(PRELOAD_TESTS): private CFLAGS += -fno-builtin -Wno-use-after-free
$(OUTPUT)/preload_heap: private LDFLAGS += -Wl,--enable-new-dtags,-rpath,'$$ORIGIN'
$(OUTPUT)/preload_verbs: private LDLIBS += -libverbs
$(OUTPUT)/preload_malloc: private LDLIBS += -lstdc++
$(OUTPUT)/allocate $(OUTPUT)/memory_calls: private CFLAGS += -fno-builtin
$(OUTPUT)/mpi_ring: private CPPFLAGS += $(shell pkg-config --cflags ompi-c)
$(OUTPUT)/mpi_ring: private LDLIBS += $(shell pkg-config --libs ompi-c)

$(OUTPUT)/allocate_static: helpers/allocate.c $(OUTPUT)/lib.a $(HEADERS)
	$(Q)$(LINK.c) -fno-builtin -static $(filter %.c %.a,$^) -o $@

$(OUTPUT)/allocate_address $(OUTPUT)/allocate_thread: $(OUTPUT)/allocate_%: helpers/allocate.c $(OUTPUT)/lib.a $(HEADERS)
	$(Q)$(LINK.c) -fno-builtin -fsanitize=$* $(filter %.c %.a,$^) -o $@

$(OUTPUT)/lossy $(OUTPUT)/plugin $(OUTPUT)/cuda_mock: private CFLAGS += -fPIC -shared
$(OUTPUT)/cuda_mock: private LDFLAGS += -Wl,-soname,libcuda.so.1

$(addprefix $(OUTPUT)/,$(MOCK_DRIVERS)): $(OUTPUT)/plugin
	$(Q)cp $< $@

# libocm's examples. original.c is also built as C++, static, and with -loncillamem.

EXAMPLE_FLAGS := -O2 -Wall -Wextra -I../libocm/include -L$(LIBOCM_DIR)

$(OUTPUT)/example_%: ../libocm/examples/%.c $(HEADERS)
	$(Q)$(CC) $(EXAMPLE_FLAGS) $< -locm $(EXAMPLE_LIBS) -o $@

$(OUTPUT)/example_jacobi: EXAMPLE_LIBS = $(shell pkg-config --cflags --libs ompi-c)

$(OUTPUT)/example_cxx: ../libocm/examples/original.c $(HEADERS)
	$(Q)$(CXX) $(EXAMPLE_FLAGS) -Wl,--as-needed -x c++ $< -loncillamem -o $@

$(OUTPUT)/example_static: ../libocm/examples/original.c $(LIBOCM_DIR)/libocm.a $(HEADERS)
	$(Q)$(CC) $(EXAMPLE_FLAGS) -static -Wl,--fatal-warnings $< -loncillamem -o $@
