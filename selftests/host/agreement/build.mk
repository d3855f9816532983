# SPDX-License-Identifier: GPL-2.0-only
#
# The module's code for named regions, in a simulated cluster.

AGREEMENT := selftests/host/agreement
AGREEMENT_OUT := $(BUILD)/host/agreement.d
AGREEMENT_TESTS := $(BUILD)/host/agreement_holds $(BUILD)/host/agreement_planted

AGREEMENT_KMOD := $(addprefix kmod/, \
	$(addprefix named/,query.c reconfig.c repair.c lookup.c open.c attach.c quiesce.c member.c \
		named.c quota.c catalog.c upkeep.c) \
	$(addprefix donor/named/,part.c table.c serve.c grant.c freeze.c members.c) \
	donor/donor.c donor/accounting.c store/pool.c store/placement.c \
	$(addprefix cluster/,cluster.c node_list.c discover.c node.c liveness.c link.c loan.c \
		access.c serve.c named/part.c named/catalog_call.c named/catalog_table.c \
		wire/wire.c))
AGREEMENT_SIM := $(filter-out %/holds.c %/planted.c %/plant.c,$(wildcard $(AGREEMENT)/*.c $(AGREEMENT)/kernel/*.c))
AGREEMENT_OBJS := $(patsubst %.c,$(AGREEMENT_OUT)/%.o,$(AGREEMENT_KMOD) $(AGREEMENT_SIM))

# Those files refer to these functions, but no run calls them.
AGREEMENT_UNUSED := ocm_ask_serve ocm_stage_open ocm_stage_apply ocm_parts_patch \
	ocm_patch_queue_submit ocm_lane_queue ocm_lane_kick ocm_memory_copy ocm_named_list \
	ocm_charge_applies ocm_quota_set_owned ocm_quota_capped_may_grow ocm_caps_any

AGREEMENT_INCLUDES := -Ikmod -idirafter $(AGREEMENT_OUT)/include
# Redzones around globals, and UBSan's messages, would be swapped with the module's variables.
AGREEMENT_CFLAGS = $(CFLAGS) -Og -g1 -Wno-unused-parameter -Wno-missing-field-initializers \
	-fsanitize=address,undefined -fsanitize-undefined-trap-on-error --param=asan-globals=0 \
	-fno-sanitize=object-size,alignment,null,pointer-overflow -fno-strict-aliasing -ffunction-sections
AGREEMENT_CC = $(CC) $(AGREEMENT_CFLAGS) $(CPPFLAGS) $(AGREEMENT_INCLUDES) -MMD -MP
AGREEMENT_LDFLAGS = $(LDFLAGS) -Wl,--gc-sections,-T,$(AGREEMENT)/globals.ld \
	-Wl,--wrap=ocm_part_insert,--wrap=ocm_part_remove \
	$(AGREEMENT_UNUSED:%=-Wl,--defsym=%=not_simulated)

# An empty file for each header of the kernel's that the module names.
$(AGREEMENT_OUT)/include: $(AGREEMENT_KMOD)
	@mkdir -p $@
	@grep -rhoP '^#include <\K[^>]+' kmod | sort -u | sed 's|^|$@/|' >$@.list
	@xargs dirname <$@.list | xargs mkdir -p && xargs touch $@ <$@.list

$(AGREEMENT_OUT)/kmod/%.o: kmod/%.c | $(AGREEMENT_OUT)/include
	@mkdir -p $(@D)
	$(AGREEMENT_CC) -Wno-sign-compare -include $(AGREEMENT)/kernel/kernel.h -c $< -o $@

$(AGREEMENT_OUT)/$(AGREEMENT)/%.o: $(AGREEMENT)/%.c | $(AGREEMENT_OUT)/include $(KSFT_DIR)/lib.mk
	@mkdir -p $(@D)
	$(AGREEMENT_CC) -isystem $(KSFT_DIR) -c $< -o $@

AGREEMENT_BUGGY := $(sort $(shell grep -o 'kmod/[a-z_/]*\.c' $(AGREEMENT)/bugs.h))
AGREEMENT_PLANTED_OBJS := $(AGREEMENT_BUGGY:%.c=$(AGREEMENT_OUT)/planted/%.o) \
	$(filter-out $(AGREEMENT_BUGGY:%.c=$(AGREEMENT_OUT)/%.o),$(AGREEMENT_OBJS))

$(AGREEMENT_OUT)/plant: $(AGREEMENT)/plant.c $(AGREEMENT)/bugs.h
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) $(LDFLAGS) $< -o $@

$(AGREEMENT_OUT)/planted/%.o: %.c $(AGREEMENT_OUT)/plant | $(AGREEMENT_OUT)/include
	@mkdir -p $(@D)
	$(AGREEMENT_OUT)/plant $< >$(@:.o=.c)
	$(AGREEMENT_CC) -Wno-sign-compare -include $(AGREEMENT)/kernel/kernel.h -iquote $(<D) -c $(@:.o=.c) -o $@

$(BUILD)/host/agreement_holds: $(AGREEMENT_OBJS)
$(BUILD)/host/agreement_planted: $(AGREEMENT_PLANTED_OBJS)
$(AGREEMENT_TESTS): $(BUILD)/host/agreement_%: $(AGREEMENT_OUT)/$(AGREEMENT)/%.o $(AGREEMENT)/globals.ld
	$(CC) $(AGREEMENT_CFLAGS) $(filter %.o,$^) $(AGREEMENT_LDFLAGS) -o $@

HOST_TESTS += $(AGREEMENT_TESTS)
TIDY_FLAGS += -idirafter kmod -idirafter $(AGREEMENT_OUT)/include
tidy-inputs: $(AGREEMENT_OUT)/include

-include $(AGREEMENT_TESTS:$(BUILD)/host/agreement_%=$(AGREEMENT_OUT)/$(AGREEMENT)/%.d)
-include $(AGREEMENT_PLANTED_OBJS:.o=.d) $(AGREEMENT_OBJS:.o=.d)
