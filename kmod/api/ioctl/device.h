/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_API_IOCTL_DEVICE_H
#define OCM_API_IOCTL_DEVICE_H

int ocm_device_init(void);
void ocm_device_exit(void);

#endif
