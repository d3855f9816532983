# SPDX-License-Identifier: GPL-2.0-only
#
# If probes/NAME.c compiles against this kernel, compat.h sees OCM_HAVE_NAME.
# Include this after the last addition to oncilla-y.

ocm-probes := blk_features blk_mode error_remove_folio folio_batch_release large_mapcount \
	      mnt_idmap queue_limits_set reclaimed_slab release_fault_lock shrinker_alloc \
	      vm_flags_set

quiet_cmd_ocm_probe = PROBE   $@
      cmd_ocm_probe = for probe in $(ocm-probes); do \
		if $(CC) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) $(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS) \
			-include $(srctree)/include/linux/compiler_types.h -DMODULE \
			-DKBUILD_MODNAME='"oncilla"' -w -fsyntax-only \
			$(src)/probes/$$probe.c 2>/dev/null; then \
			echo "$(pound)define OCM_HAVE_$$(echo $$probe | tr a-z A-Z)"; \
		fi; \
	done >$@

$(obj)/probed.h: $(ocm-probes:%=$(src)/probes/%.c) FORCE
	$(call if_changed,ocm_probe)

$(addprefix $(obj)/,$(oncilla-y)): | $(obj)/probed.h

ccflags-y += -I$(obj)
targets += probed.h
