// SPDX-License-Identifier: GPL-2.0-only
/* Where the list of nodes comes from, and the command that shows it. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "../command.h"
#include "../lib/table.h"
#include "resolve.h"
#include "source.h"

static const struct scheduler {
	const char *variable;
	bool names_file;
} schedulers[] = {
	{ "SLURM_JOB_NODELIST", false },
	{ "SLURM_NODELIST", false },
	{ "PBS_NODEFILE", true },
	{ "LSB_MCPU_HOSTS", false },
	{ "LSB_DJOB_HOSTFILE", true },
	{ "LSB_HOSTS", false },
	{ "PE_HOSTFILE", true },
};

static const struct scheduler *running_scheduler(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(schedulers); i++) {
		const char *value = getenv(schedulers[i].variable);

		if (value && *value)
			return &schedulers[i];
	}
	return NULL;
}

static bool has_site_file(void)
{
	return !access(DEFAULT_NODES_PATH, F_OK) || errno != ENOENT;
}

bool source_has_default(void)
{
	return has_site_file() || running_scheduler();
}

static void load_text(struct nodefile *file, const char *source, const char *text, size_t len)
{
	if (!nodefile_parse(file, source, text, len))
		die("%s", file->error);
	for (size_t i = 0; i < file->nr_warnings; i++)
		warnx("%s:%u: %s", source, file->warnings[i].line, file->warnings[i].cause);
	if (file->more_warnings)
		warnx("%s: more is ignored after that", source);
}

static void load_file(struct nodefile *file, const char *path)
{
	bool is_stdin = !strcmp(path, "-");
	FILE *in = is_stdin ? stdin : fopen(path, "re");
	char *text;
	size_t len;

	if (!in)
		die_errno("cannot read the node file %s", path);
	/* One byte too many is enough for the parser to refuse. */
	text = must(malloc(NODEFILE_MAX_BYTES + 1));
	len = fread(text, 1, NODEFILE_MAX_BYTES + 1, in);
	if (ferror(in))
		die_errno("cannot read the node file %s", path);
	if (!is_stdin)
		fclose(in);
	load_text(file, is_stdin ? "standard input" : path, text, len);
	free(text);
}

void source_load(struct nodefile *file, const char *path)
{
	const struct scheduler *scheduler = running_scheduler();
	const char *value;

	if (path || has_site_file()) {
		load_file(file, path ?: DEFAULT_NODES_PATH);
		return;
	}
	if (!scheduler)
		die("no nodes: name a node file, or write one host a line to " DEFAULT_NODES_PATH "; to try one machine alone, run 'echo localhost | ocmctl up -'");
	value = getenv(scheduler->variable) ?: "";
	if (scheduler->names_file)
		load_file(file, value);
	else
		load_text(file, scheduler->variable, value, strlen(value));
}

void source_from_records(struct nodefile *file, const struct records *nodes)
{
	*file = (struct nodefile){ .nodes = xcalloc(nodes->count, sizeof(*file->nodes)) };
	for_each_record(node, nodes) {
		if (!node->has[OCM_A_RANK])
			continue;
		file->nodes[file->count++] = (struct node){
			.name = xstrdup(text_of(node, OCM_A_NAME)),
			.domain = field_format(node, OCM_A_DOMAIN, true),
			.port = number_of(node, OCM_A_PORT),
			.addr = node->addr,
		};
	}
}

static const struct table nodefile_table = {
	.name = "nodefile",
	.columns = (const int[]){ OCM_A_RANK, OCM_A_NAME, OCM_A_ADDR, OCM_A_PORT, OCM_A_DOMAIN,
				  FIELD_TARGET, 0 },
	.shown = 5,
};

static void print_as_table(const struct nodefile *file)
{
	struct records rows = {};

	for (size_t rank = 0; rank < file->count; rank++) {
		const struct node *node = &file->nodes[rank];
		struct record *row = records_add(&rows);
		struct addr addr;

		set_number(row, OCM_A_RANK, rank);
		set_text(row, OCM_A_NAME, node->name);
		set_text(row, OCM_A_DOMAIN, node->domain);
		set_text(row, FIELD_TARGET, node->address ?: node->name);
		if (addr_parse(&addr, node->address ?: node->name))
			set_addr(row, &addr);
		if (node->port)
			set_number(row, OCM_A_PORT, node->port);
	}
	table_print(&nodefile_table, &rows);
	records_free(&rows);
}

static int run_nodefile(int argc, char **argv)
{
	static const struct option options[] = {
		{ "resolve", no_argument, NULL, OPT_OWN }, NAMING_OPTIONS, {}
	};
	struct naming naming = {};
	struct nodefile file;
	bool resolve = false;
	int option;

	while ((option = next_option(argc, argv, options)) != -1) {
		naming_set_option(&naming, option, optarg);
		resolve = true;
	}
	source_load(&file, optional_argument_of(argc, argv));
	if (resolve)
		resolve_nodes(&file, &naming, false);
	for (size_t rank = 0; resolve && rank < file.count; rank++) {
		free(file.nodes[rank].address);
		file.nodes[rank].address = xstrdup(addr_label(&file.nodes[rank].addr).text);
	}
	if (table_format.json || table_format.columns[0])
		print_as_table(&file);
	else
		nodefile_print(&file, stdout);
	nodefile_free(&file);
	return EXIT_SUCCESS;
}

const struct command nodefile_command = {
	.name = "nodefile",
	.summary = "Show what a node file means",
	.arguments = "[NODEFILE] [OPTION...]",
	.help = "Prints 'RANK HOST' for each node, then any address, port and domain. The output\n"
		"is a node file too. The module is not needed.\n" SOURCE_HELP "\n"
		"  --resolve            look up each node's address as 'up' would\n" NAMING_HELP,
	.example = "echo 'rack[1-2]n[01-16]' | ocmctl nodefile -",
	.table = &nodefile_table,
	.run = run_nodefile,
};
