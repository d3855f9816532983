/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_MEMLOG_OUTPUT_H
#define OCMCTL_MEMLOG_OUTPUT_H

#include "history.h"

#define FORMAT_NAMES	"png, svg, pdf, ps, eps, fig, txt, csv or gp"

enum format {
	FORMAT_PNG,
	FORMAT_SVG,
	FORMAT_PDF,
	FORMAT_PS,
	FORMAT_EPS,
	FORMAT_FIG,
	FORMAT_TEXT,
	FORMAT_CSV,
	FORMAT_SCRIPT,
	FORMAT_NONE
};

enum format format_by_name(const char *name);

/* @path may be "-". Each returns 0, or an errno after a warning: ENOPKG without gnuplot. */
int output_file(const struct history *history, unsigned int show, enum format format,
		const char *path);
int output_window(const struct history *history, unsigned int show);

#endif
