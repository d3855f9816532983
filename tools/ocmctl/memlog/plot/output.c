// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs gnuplot, and writes the output files. gnuplot is never given a file's name: it
 * might run the name as a command, and it would not notice a full disk.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "figure.h"
#include "output.h"
#include "report.h"

#define TEXT_ROWS	18
#define MIN_COLUMNS	50
#define MAX_COLUMNS	200
#define EXIT_NO_WINDOW	3

static const struct {
	const char *name;
	const char *terminal;
	bool in_pixels;
} formats[] = {
	[FORMAT_PNG] = { "png", "pngcairo font 'sans,10'", true },
	[FORMAT_SVG] = { "svg", "svg font 'sans-serif,12' background 'white'", true },
	[FORMAT_PDF] = { "pdf", "pdfcairo font 'sans,14'", false },
	[FORMAT_PS] = { "ps", "postscript landscape color font 'Helvetica,10'", false },
	[FORMAT_EPS] = { "eps", "postscript eps color font 'Helvetica,20'", false },
	[FORMAT_FIG] = { "fig", "fig color font 'Helvetica,10'", false },
	[FORMAT_TEXT] = { "txt", NULL, false },
	[FORMAT_CSV] = { "csv", NULL, false },
	[FORMAT_SCRIPT] = { "gp", NULL, false },
};

enum format format_by_name(const char *name)
{
	enum format format = 0;

	while (format < FORMAT_NONE && strcasecmp(name, formats[format].name) != 0)
		format++;
	return format;
}

static int text_columns(void)
{
	struct winsize window;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) || !window.ws_col)
		return 79;
	return window.ws_col < MIN_COLUMNS ? MIN_COLUMNS :
	       window.ws_col > MAX_COLUMNS ? MAX_COLUMNS : window.ws_col - 1;
}

static void set_terminal(FILE *script, enum format format, unsigned int show)
{
	/* A page of A4 or Letter has room for 10 by 7 inches. */
	double inch = format == FORMAT_PS ? 120 : 100;

	if (format == FORMAT_TEXT)
		fprintf(script, "set terminal dumb feed size %d,%d\n", text_columns(), TEXT_ROWS);
	else if (formats[format].in_pixels)
		fprintf(script, "set terminal %s size %d,%u\n", formats[format].terminal,
			FIGURE_WIDTH, figure_height(show));
	else
		fprintf(script, "set terminal %s size %.2fin,%.2fin\n", formats[format].terminal,
			FIGURE_WIDTH / inch, figure_height(show) / inch);
}

static void put_figure(FILE *script, const struct history *history, unsigned int show,
		       enum medium medium)
{
	fputs("set encoding utf8\nset termoption noenhanced\n", script);
	figure_write(script, history, show, medium);
}

/* A memfd, since /tmp may be full. */
static FILE *open_scratch(void)
{
	int fd = memfd_create("memplot", MFD_CLOEXEC);

	if (fd < 0)
		die_errno("cannot make a temporary file");
	return must(fdopen(fd, "w+"));
}

/* Closes @script. */
static int run_gnuplot(FILE *script, int output)
{
	char *argv[] = { "gnuplot", "--default-settings", "/dev/fd/9", NULL };
	posix_spawn_file_actions_t actions;
	int error, status;
	pid_t pid;

	if (fflush(script) || ferror(script))
		die_errno("cannot write gnuplot's commands");
	signal(SIGCHLD, SIG_DFL);
	/* gnuplot warns if its locale cannot represent the script's encoding. */
	setenv("LC_ALL", "C.UTF-8", 1);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, fileno(script), 9);
	error = posix_spawnp(&pid, argv[0], &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	fclose(script);
	if (error) {
		warnx("cannot run gnuplot: %s; install it, or use -o FILE.csv or -o FILE.gp",
		      strerror(error));
		return error == ENOENT ? ENOPKG : error;
	}
	if (waitpid(pid, &status, 0) < 0)
		die_errno("cannot wait for gnuplot");
	if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NO_WINDOW)
		warnx("this gnuplot cannot open a window: install gnuplot-qt or gnuplot-x11, or use -o FILE");
	else if (status)
		warnx("gnuplot failed");
	return status ? EIO : 0;
}

static int draw(FILE *picture, const struct history *history, unsigned int show,
		enum format format)
{
	FILE *script = open_scratch();

	set_terminal(script, format, show);
	/* With a palette on a page of several plots, gnuplot writes what xfig cannot read. */
	put_figure(script, history, show, format == FORMAT_TEXT ? MEDIUM_TEXT :
					  format == FORMAT_FIG ? MEDIUM_LINES : MEDIUM_PICTURE);
	return run_gnuplot(script, fileno(picture));
}

static void copy(FILE *out, FILE *in)
{
	char block[BUFSIZ];
	size_t len;

	rewind(in);
	while ((len = fread(block, 1, sizeof(block), in)))
		fwrite(block, 1, len, out);
}

/* Drops form feeds, and trailing blanks, which would wrap in a narrower window. */
static void copy_text(FILE *out, FILE *in)
{
	bool was_blank = true;
	char *line = NULL;
	size_t size = 0;
	ssize_t len;

	rewind(in);
	while ((len = getline(&line, &size, in)) > 0) {
		char *start = line + (*line == '\f'), *end = line + len;

		while (end > start && strchr(" \n", end[-1]))
			end--;
		if (end > start || !was_blank)
			fprintf(out, "%.*s\n", (int)(end - start), start);
		was_blank = end == start;
	}
	free(line);
}

/* @picture is gnuplot's output, or NULL for the formats that need no gnuplot. */
static int write_file(const char *path, FILE *picture, const struct history *history,
		      unsigned int show, enum format format)
{
	FILE *out = strcmp(path, "-") ? fopen(path, "we") : stdout;
	bool failed = !out;

	if (out) {
		if (format == FORMAT_TEXT)
			copy_text(out, picture);
		else if (picture)
			copy(out, picture);
		else if (format == FORMAT_CSV)
			report_csv(out, history, show);
		else
			put_figure(out, history, show, MEDIUM_PICTURE);
	}
	/* main() checks standard output for errors. */
	if (out && out != stdout) {
		failed = ferror(out);
		failed |= !!fclose(out);
	}
	if (failed)
		warn("cannot write %s", path);
	return failed ? EIO : 0;
}

int output_file(const struct history *history, unsigned int show, enum format format,
		const char *path)
{
	FILE *picture;
	int error;

	if (format == FORMAT_CSV || format == FORMAT_SCRIPT)
		return write_file(path, NULL, history, show, format);
	picture = open_scratch();
	error = draw(picture, history, show, format) ?:
		write_file(path, picture, history, show, format);
	fclose(picture);
	return error;
}

int output_window(const struct history *history, unsigned int show)
{
	FILE *script;

	if (!*(getenv("DISPLAY") ?: "") && !*(getenv("WAYLAND_DISPLAY") ?: "")) {
		warnx("-i needs a display, and DISPLAY is not set: log in with 'ssh -X', or use -o FILE");
		return ENXIO;
	}
	script = open_scratch();
	fprintf(script,
		"window = ''\n"
		"do for [name in 'x11 wxt qt'] {\n"
		"  if (strstrt(' '.GPVAL_TERMINALS.' ', ' '.name.' ') && window ne GPVAL_TERM) { window = name }\n"
		"}\n"
		"if (window eq '') { exit status %d }\n"
		"eval 'set terminal '.window.' size %d,%u title \"ocmctl memplot\"'\n",
		EXIT_NO_WINDOW, FIGURE_WIDTH, figure_height(show));
	put_figure(script, history, show, MEDIUM_PICTURE);
	fputs("pause mouse close\n", script);
	return run_gnuplot(script, STDOUT_FILENO);
}
