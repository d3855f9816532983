// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

typeof(generic_error_remove_folio) *probe;
