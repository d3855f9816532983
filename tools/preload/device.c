// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "device.h"

int device_open(void)
{
	return open(OCM_DEVICE_PATH, O_RDWR | O_CLOEXEC);
}

int device_call(int fd, unsigned long request, void *args)
{
	return syscall(SYS_ioctl, fd, request, args) ? errno : 0;
}
