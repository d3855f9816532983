# SPDX-License-Identifier: GPL-2.0-only
obj-m += kmod/

# Here, because modpost does not read kmod/Kbuild.
include $(src)/kmod/ofed.mk
