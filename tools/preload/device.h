/* SPDX-License-Identifier: GPL-2.0-only */
/* The two calls that reach the module. The host tests link mocks in their place. */
#ifndef PRELOAD_DEVICE_H
#define PRELOAD_DEVICE_H

#include <linux/oncilla.h>

int device_open(void);
/* Returns 0 or an errno. */
int device_call(int fd, unsigned long request, void *args);

#endif
