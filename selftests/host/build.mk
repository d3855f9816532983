# SPDX-License-Identifier: GPL-2.0-only

include $(filter-out %/build.mk,$(wildcard selftests/host/*.mk))
