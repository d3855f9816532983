# SPDX-License-Identifier: GPL-2.0-only
#
# Makes probed.h for compat.h, by compiling probes/*.c as if they were the module's sources.
# See probes/run.sh. Include this after the last addition to oncilla-y.

ocm-probes := $(patsubst %.c,probes/%.out,$(notdir $(sort $(wildcard $(src)/probes/*.c))))
ocm-results := $(addprefix $(obj)/,$(ocm-probes))

quiet_cmd_ocm_probe = PROBE   $@
      cmd_ocm_probe = $(CONFIG_SHELL) $(src)/probes/run.sh $< \
		"$(objtree)/Module.symvers $(KBUILD_EXTRA_SYMBOLS)" $(CC) $(c_flags) >$@

$(ocm-results): part-of-module := y
$(ocm-results): $(obj)/%.out: $(src)/%.c FORCE
	$(call if_changed_dep,ocm_probe)

# First, so that a kernel that is too old is told so, and nothing else.
$(filter-out %/required.out,$(ocm-results)): | $(obj)/probes/required.out

filechk_ocm_probed = cat $(ocm-results)
$(obj)/probed.h: $(ocm-results) FORCE
	$(call filechk,ocm_probed)

$(addprefix $(obj)/,$(oncilla-y)): | $(obj)/probed.h

ccflags-y += -I$(obj)
targets += probed.h $(ocm-probes)
