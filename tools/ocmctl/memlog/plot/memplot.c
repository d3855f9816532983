// SPDX-License-Identifier: GPL-2.0-only
/* ocmctl memplot: the command line. */
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "../../command.h"
#include "output.h"
#include "report.h"

#define MAX_OUTPUTS	16

struct request {
	const char *directory;
	enum key key;
	unsigned int show;	/* 0 without -s */
	bool window;
	struct {
		const char *path;
		enum format format;
	} outputs[MAX_OUTPUTS];
	size_t count;
};

static enum key parse_key(const char *name)
{
	if (!strcasecmp(name, "help")) {
		for (int key = 0; key < KEY_COUNT; key++)
			printf("%-12s %s\n", keys[key].name, keys[key].meaning);
		exit(EXIT_SUCCESS);
	}
	for (int key = 0; key < KEY_COUNT; key++)
		if (!strcasecmp(name, keys[key].name) || !strcasecmp(name, keys[key].alias))
			return key;
	usage_error("-k: there is no key '%s'; '-k help' lists them", name);
}

static unsigned int parse_show(const char *name)
{
	if (!strcasecmp(name, "max"))
		return SHOW_MAX;
	if (!strcasecmp(name, "total"))
		return SHOW_TOTAL;
	if (strcasecmp(name, "all") != 0)
		usage_error("-s: '%s' is not max, total or all", name);
	return SHOW_MAX | SHOW_TOTAL;
}

static enum format choose_format(const char *path, const char *name)
{
	const char *dot = strrchr(path, '.');
	enum format format = format_by_name(name ?: !strcmp(path, "-") ? "txt" : dot ? dot + 1 : "");

	if (format == FORMAT_NONE && name)
		usage_error("--format: '%s' is not " FORMAT_NAMES, name);
	if (format == FORMAT_NONE)
		usage_error("-o: '%s' does not end in " FORMAT_NAMES "; rename it, or add --format",
			    path);
	return format;
}

static void parse_options(struct request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "format", required_argument, NULL, 'f' },
		{ "interactive", no_argument, NULL, 'i' },
		{ "key", required_argument, NULL, 'k' },
		{ "output", required_argument, NULL, 'o' },
		{ "statistics", required_argument, NULL, 's' },
		{ "usage", no_argument, NULL, 'u' },
		{ "workdir", required_argument, NULL, 'w' },
		{}
	};
	const char *format = NULL;
	int option;

	while ((option = next_option(argc, argv, options)) != -1) {
		char *value = optarg ?: "";

		if (option == 'f')
			format = value;
		else if (option == 'i')
			request->window = true;
		else if (option == 'k')
			request->key = parse_key(value);
		else if (option == 'o' && request->count == MAX_OUTPUTS)
			usage_error("-o: at most %d files", MAX_OUTPUTS);
		else if (option == 'o')
			request->outputs[request->count++].path = value;
		else if (option == 's')
			request->show = parse_show(value);
		else if (option == 'w')
			request->directory = value;
		else
			print_usage();
	}
	expect_no_arguments(argc, argv);
	if (format && !request->count)
		request->outputs[request->count++].path = "-";
	for (size_t i = 0; i < request->count; i++)
		request->outputs[i].format = choose_format(request->outputs[i].path, format);
}

/* -w may also name the directory that the job ran in. */
static char *find_logs(const char *option)
{
	char *directory = log_directory(option), *below = xasprintf("%s/.memlog", directory);
	struct ranks ranks;
	bool is_below = !log_list(directory, &ranks) && !ranks.count && !access(below, F_OK);

	free(ranks.at);
	free(is_below ? directory : below);
	return is_below ? below : directory;
}

static int run_memplot(int argc, char **argv)
{
	struct request request = { .key = KEY_SIZE };
	unsigned int all = SHOW_MAX | SHOW_TOTAL, panels;
	FILE *summary = stdout;
	struct history history;
	char *directory;
	bool failed;

	parse_options(&request, argc, argv);
	directory = find_logs(request.directory);
	history_load(&history, directory, request.key);
	failed = history.left_out;
	/* One task is its own maximum and total. */
	panels = request.show ?: history.count > 1 ? all : 0;

	/* The default plot is optional: without gnuplot, the summary alone is no failure. */
	if (!request.count && !request.window) {
		int error = output_file(&history, panels, FORMAT_TEXT, "-");

		failed |= error && error != ENOPKG;
	}
	for (size_t i = 0; i < request.count; i++) {
		enum format format = request.outputs[i].format;

		failed |= !!output_file(&history, format == FORMAT_CSV ? request.show ?: all : panels,
					format, request.outputs[i].path);
		if (!strcmp(request.outputs[i].path, "-") && format != FORMAT_TEXT)
			summary = stderr;
	}
	report_summary(summary, &history);
	if (request.window)
		failed |= !!output_window(&history, panels);
	history_free(&history);
	free(directory);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command memplot_command = {
	.name = "memplot",
	.summary = "Plot and summarise the logs of memlog",
	.arguments = "[OPTION...]",
	.help = "Draws one key over time for each task, the maximum with the task that holds it,\n"
		"and the total; in the terminal unless -o or -i is given. Always prints a\n"
		"summary with peaks and imbalance. Plots need gnuplot; the module is not needed.\n\n"
		"  -k, --key KEY        default VmSize; 'help' lists the keys\n"
		"  -s, --statistics max|total|all\n"
		"                       what to show beside the tasks; default all\n"
		"  -o, --output FILE    write " FORMAT_NAMES ",\n"
		"                       by FILE's ending; may be repeated; - is standard output\n"
		"  -f, --format NAME    one of those, whatever the ending\n"
		"  -i, --interactive    show the plot in a window\n"
		DIRECTORY_HELP
		"  -u, --usage          print this text\n",
	.example = "ocmctl memplot -k VmRSS -o memory.png",
	.letters = "f:ik:o:s:uw:",
	.run = run_memplot,
};
