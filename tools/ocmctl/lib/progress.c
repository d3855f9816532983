// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <unistd.h>

#include "progress.h"
#include "units.h"
#include "util.h"

#define REDRAW_MS	100
#define LOG_MS		5000
#define BAR_WIDTH	30

struct progress progress_start(FILE *out, const char *verb)
{
	return (struct progress){
		.out = out,
		.verb = verb,
		.start = now_ms(),
		.terminal = out && isatty(fileno(out)),
	};
}

static void draw_bar(FILE *out, uint64_t done, uint64_t total)
{
	double share = total ? (double)done / total : 1;
	char bar[BAR_WIDTH + 1] = "";

	for (int i = 0; i < BAR_WIDTH; i++)
		bar[i] = i < (int)(share * BAR_WIDTH) ? '#' : '.';
	fprintf(out, "[%s] %3d%%  %s of %s", bar, (int)(100 * share), size_label(done).text,
		size_label(total).text);
}

void progress_show(struct progress *progress, uint64_t done, uint64_t total)
{
	uint64_t now = now_ms(), elapsed = now - progress->start;
	FILE *out = progress->out;

	if (!out || (done < total && now - progress->shown_at < (progress->terminal ? REDRAW_MS : LOG_MS)))
		return;
	progress->shown_at = now;
	if (progress->terminal)
		fputc('\r', out);
	if (total == TOTAL_UNKNOWN)
		fputs(size_label(done).text, out);
	else
		draw_bar(out, done, total);
	fprintf(out, " %s", progress->verb);
	if (done && elapsed)
		fprintf(out, ", %s/s", size_label(done * 1000.0 / elapsed).text);
	fputs(progress->terminal ? "\033[K" : "\n", out);
	fflush(out);
	progress->line_open = progress->terminal;
}

void progress_end(struct progress *progress)
{
	int saved = errno;

	if (progress->line_open)
		fputc('\n', progress->out);
	progress->line_open = false;
	errno = saved;
}
