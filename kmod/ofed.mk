# SPDX-License-Identifier: GPL-2.0-only
#
# MLNX_OFED and DOCA-OFED replace the kernel's RDMA modules with their own, whose structures
# differ. Where they do, build with their headers and symbol versions. Both must come from one
# tree: with the right versions and the wrong headers, the module would load and crash.
#
#   OFA_DIR    that tree, or "none" for the kernel's own stack; by default it is looked for
#   OFA_ROOT   for tests: where to look, instead of /

ifeq ($(OFA_DIR),)
# In the order of depmod's search.
ocm-ofa-places := $(wildcard \
	$(addprefix $(OFA_ROOT)/lib/modules/$(KERNELRELEASE)/,updates extra weak-updates))
ocm-ofa-core := $(firstword $(realpath $(filter %.ko %.ko.gz %.ko.xz %.ko.zst, \
	$(if $(ocm-ofa-places),$(shell find $(ocm-ofa-places) -name 'ib_core.ko*')))))

ifneq ($(ocm-ofa-core),)
# weak-updates has links to modules that were built for another, compatible release.
ocm-ofa-release := $(shell echo '$(ocm-ofa-core)' | sed 's|.*/lib/modules/\([^/]*\)/.*|\1|')
# Not ofa_kernel/default, which can be for any of the installed kernels.
ocm-ofa-trees := $(foreach dir,ofa_kernel-dkms ofa_kernel, \
	$(OFA_ROOT)/usr/src/$(dir)/$(UTS_MACHINE)/$(ocm-ofa-release))
ocm-ofa := $(patsubst %/Module.symvers,%,$(firstword $(wildcard $(ocm-ofa-trees:=/Module.symvers))))

ifeq ($(ocm-ofa),)
$(error $(ocm-ofa-core) replaces the kernel's RDMA stack, but its headers are not in \
	$(lastword $(ocm-ofa-trees)). Install mlnx-ofa_kernel-devel (RPM) or mlnx-ofed-kernel-dkms \
	(Debian, Ubuntu), or set OFA_DIR to their directory)
endif
endif
else ifneq ($(OFA_DIR),none)
# Kbuild runs in another directory than its caller.
ocm-ofa := $(or $(filter /%,$(OFA_DIR)),$(error OFA_DIR must be an absolute path, or "none"))
endif

ifneq ($(ocm-ofa),)
$(foreach file,Module.symvers include/rdma/ib_verbs.h include/linux/compat-2.6.h, \
	$(if $(wildcard $(ocm-ofa)/$(file)),,$(error $(ocm-ofa) is not a built OFED tree: no $(file))))

export KBUILD_EXTRA_SYMBOLS += $(ocm-ofa)/Module.symvers

# The stack's headers need compat-2.6.h before them. A package's files keep their old dates, so
# the checksum is what rebuilds every object after an upgrade of the stack.
export LINUXINCLUDE := -I$(ocm-ofa)/include -I$(ocm-ofa)/include/uapi $(LINUXINCLUDE) \
	-include $(ocm-ofa)/include/linux/compat-2.6.h \
	-DOCM_OFED_CHECKSUM=$(firstword $(shell cksum $(ocm-ofa)/Module.symvers))
endif
