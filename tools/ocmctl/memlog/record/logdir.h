/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_LOGDIR_H
#define OCMCTL_MEMLOG_LOGDIR_H

#include "writer.h"

/*
 * Gives @writer a new file and writes the header, after moving the logs of any
 * other run aside. Returns 0 or an errno.
 */
int logdir_create_log(struct writer *writer, const struct log_request *request);

#endif
