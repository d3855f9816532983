# SPDX-License-Identifier: GPL-2.0-only
obj-m += kmod/
