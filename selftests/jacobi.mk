# SPDX-License-Identifier: GPL-2.0-only

$(OUTPUT)/example_jacobi: ../libocm/examples/jacobi.c $(HEADERS)
	$(Q)$(CC) $(EXAMPLE_FLAGS) $< -locm $$(pkg-config --cflags --libs ompi-c) -o $@

ifneq ($(if $(ONLY),$(filter jacobi,$(ONLY)),all),)
TEST_GEN_FILES += $(OUTPUT)/example_jacobi
all: $(OUTPUT)/example_jacobi
endif
