# SPDX-License-Identifier: GPL-2.0-only
#
# The examples, and the original one also as C++, static, and by the library's other name.

EXAMPLES := $(addprefix $(OUTPUT)/example_,array stream original cxx static)
EXAMPLE_FLAGS := -O2 -Wall -Wextra -I../libocm/include -L$(LIBOCM_DIR)

$(OUTPUT)/example_%: ../libocm/examples/%.c $(HEADERS)
	$(Q)$(CC) $(EXAMPLE_FLAGS) $< -locm -o $@

$(OUTPUT)/example_cxx: ../libocm/examples/original.c $(HEADERS)
	$(Q)$(CXX) $(EXAMPLE_FLAGS) -Wl,--as-needed -x c++ $< -loncillamem -o $@

$(OUTPUT)/example_static: ../libocm/examples/original.c $(LIBOCM_DIR)/libocm.a $(HEADERS)
	$(Q)$(CC) $(EXAMPLE_FLAGS) -static $< -loncillamem -o $@

ifneq ($(if $(ONLY),$(filter examples,$(ONLY)),all),)
TEST_GEN_FILES += $(EXAMPLES)
all: $(EXAMPLES)
endif
