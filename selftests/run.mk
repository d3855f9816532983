# SPDX-License-Identifier: GPL-2.0-only
#
# What the tests of "ocmctl run" start.

$(OUTPUT)/allocate: private CFLAGS += -fno-builtin
$(OUTPUT)/mpi_ring: private CPPFLAGS += $(shell pkg-config --cflags ompi-c)
$(OUTPUT)/mpi_ring: private LDLIBS += $(shell pkg-config --libs ompi-c)

$(OUTPUT)/allocate_static: helpers/allocate.c $(OUTPUT)/common.a $(HEADERS)
	$(Q)$(LINK.c) -fno-builtin -static $(filter %.c %.a,$^) -o $@

TEST_GEN_FILES += $(OUTPUT)/allocate_static
all: $(OUTPUT)/allocate_static
