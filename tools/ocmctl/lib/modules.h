/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MODULES_H
#define OCMCTL_MODULES_H

#include <stdbool.h>

/* The file that modprobe would load @module from, to be freed; or NULL. */
char *module_path(const char *module);
/*
 * Compares the versions of the symbols that the module file @user takes from @provider.
 * Returns how many differ, or -1 if the files have no versions to compare.
 */
int module_mismatches(const char *user, const char *provider);
/* What modinfo says of the installed @module, to be freed. It is empty if there is no @field. */
char *module_info(const char *module, const char *field);
/* Whether the loaded @module was built from the same source as the installed one. */
bool module_is_installed_one(const char *module);
/* Why the kernel would not take @path in place of the module that is loaded, to be freed; or NULL. */
char *module_refusal(const char *path);

#endif
