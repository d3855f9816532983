/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef PRELOAD_FORK_H
#define PRELOAD_FORK_H

#include <stdbool.h>

bool fork_setup(void);

#endif
