// SPDX-License-Identifier: GPL-2.0-only
/* The cluster's figures in Prometheus's text format, or the same samples as JSON. */
#include <inttypes.h>
#include <string.h>

#include "../lib/units.h"
#include "sums.h"
#include "survey.h"

struct metric {
	const char *name;	/* a counter's ends in _total */
	int field;
	const char *help;
};

struct tag {
	const char *name;
	int field;
};

static const struct metric up_metrics[] = {
	{ "up", OCM_A_STATE, "1 if the node answered, 0 if it is silent." },
	{}
};

#define MEMORY_METRICS									\
	{ "regions", OCM_A_REGIONS, "Regions in use." },				\
	{ "resident_bytes", OCM_A_RESIDENT, "Bytes of regions in local memory." },	\
	{ "dirty_bytes", OCM_A_DIRTY, "Resident bytes that the donors have yet to get." }

static const struct metric node_metrics[] = {
	{ "offered_bytes", OCM_A_LEND, "Memory offered to other nodes." },
	{ "lent_bytes", OCM_A_LENT, "Memory held for other nodes." },
	{ "free_bytes", OCM_A_FREE, "Memory that could still be lent." },
	{ "borrowed_bytes", OCM_A_BORROWED, "Memory that donors hold for the node, in all copies." },
	MEMORY_METRICS,
	{ "faults_total", OCM_A_FAULTS, "Page faults that fetched their page from a donor." },
	{ "hits_total", OCM_A_HITS, "Page faults that did not have to wait." },
	{ "waits_total", OCM_A_WAITS, "Page faults that had to wait." },
	{ "prefetched_bytes_total", OCM_A_PREFETCHED, "Bytes read ahead." },
	{ "prefetch_used_bytes_total", OCM_A_PREFETCH_USED, "Bytes read ahead and then used." },
	{ "read_bytes_total", OCM_A_READ, "Bytes of regions read from donors." },
	{ "written_bytes_total", OCM_A_WRITTEN, "Bytes of regions written to donors." },
	{ "stall_seconds_total", OCM_A_STALL_NS, "Time that page faults have waited." },
	{}
};

static const struct metric link_metrics[] = {
	{ "up", OCM_A_STATE, "1 if the link to the donor is connected." },
	{ "borrowed_bytes", OCM_A_BORROWED, "Memory that the donor holds for the node." },
	{ "read_bytes_total", OCM_A_READ, "Bytes read from the donor." },
	{ "written_bytes_total", OCM_A_WRITTEN, "Bytes written to the donor." },
	{ "operations_in_flight", OCM_A_IN_FLIGHT, "Operations that the device has." },
	{ "operations_queued", OCM_A_QUEUED, "Operations that wait for room in the device." },
	{ "oldest_operation_seconds", OCM_A_AGE_NS, "Age of the oldest operation, or 0." },
	{}
};

#define USE_METRICS									\
	{ "remote_bytes", OCM_A_REMOTE, "Bytes of regions on donors, in one copy." },	\
	MEMORY_METRICS

static const struct metric job_metrics[] = {
	{ "nodes", OCM_A_NODES, "Nodes on which the job has regions." },
	{ "processes", OCM_A_PROCESSES, "Processes of the job that have regions." },
	USE_METRICS,
	{}
};

static const struct metric process_metrics[] = { USE_METRICS, {} };

/* Prometheus itself sets the label "job". */
#define JOB_TAGS	{ "job_id", OCM_A_JOB }, { "uid", OCM_A_UID }, { "user", FIELD_USER }

static const struct tag node_tags[] = { { "node", FIELD_NODE }, {} };
static const struct tag bucket_tags[] = { { "node", FIELD_NODE }, { "le", FIELD_TARGET }, {} };
static const struct tag link_tags[] = { { "node", FIELD_NODE }, { "donor", OCM_A_NAME }, {} };
static const struct tag job_tags[] = { JOB_TAGS, {} };
static const struct tag process_tags[] = {
	{ "node", FIELD_NODE }, { "pid", OCM_A_PID }, JOB_TAGS, { "mpi_rank", OCM_A_TASK_RANK },
	{ "executable", OCM_A_EXECUTABLE }, {}
};

static bool json;

/* Labels must be UTF-8. Clean them before summing, so that labels that become equal are merged. */
static void clean_text(const struct records *records)
{
	for_each_record(record, records)
		for (int field = 0; field < FIELD_COUNT; field++)
			if (record->has[field] && fields[field].kind == KIND_TEXT)
				make_printable(make_utf8(record->value[field].text));
}

static void print_tags(const struct record *row, const struct tag *tags)
{
	for (const struct tag *tag = tags; tag->name; tag++) {
		char *text = field_format(row, tag->field, true);

		if (tag != tags)
			fputs(json ? ", " : ",", stdout);
		printf(json ? "\"%s\": " : "%s=", tag->name);
		/* After clean_text(), JSON and Prometheus quote text in the same way. */
		json_print_string(text ?: "");
		free(text);
	}
}

static void print_sample(const char *name, const struct record *row, const struct tag *tags,
			 uint64_t value, bool is_ns)
{
	static bool first = true;

	if (json)
		printf("%s\n  {\"name\": \"%s\", \"labels\": {", first ? "" : ",", name);
	else
		printf("%s{", name);
	first = false;
	print_tags(row, tags);
	fputs(json ? "}, \"value\": " : "} ", stdout);
	if (is_ns)
		printf("%" PRIu64 ".%09" PRIu64, value / NS_PER_S, value % NS_PER_S);
	else
		printf("%" PRIu64, value);
	putchar(json ? '}' : '\n');
}

static void print_heading(const char *name, const char *type, const char *help)
{
	if (!json)
		printf("# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void print_family(const char *subject, const struct metric *metric, const struct tag *tags,
			 const struct records *rows)
{
	for (; rows->count && metric->name; metric++) {
		char *name = xasprintf("oncilla_%s%s", subject, metric->name);

		print_heading(name, strstr(name, "_total") ? "counter" : "gauge", metric->help);
		for_each_record(row, rows)
			print_sample(name, row, tags, number_of(row, metric->field),
				     fields[metric->field].kind == KIND_NS);
		free(name);
	}
}

#define TIMES	"oncilla_fault_duration_seconds"

/* Only the bounds that are powers of two, to keep the series few. */
static void print_fault_times(const struct records *nodes)
{
	if (nodes->count)
		print_heading(TIMES, "histogram", "Times of the page faults that had to wait.");
	for_each_record(node, nodes) {
		const uint64_t *buckets = buckets_of(node, OCM_A_FAULT_TIMES);
		uint64_t count = 0;

		for (int i = 0; i < OCM_HISTOGRAM_BUCKETS; i++) {
			bool last = i == OCM_HISTOGRAM_BUCKETS - 1;
			uint64_t end = OCM_HISTOGRAM_END(i);
			char bound[32];

			count += buckets[i];
			if (!last && end & (end - 1))
				continue;
			snprintf(bound, sizeof(bound), "%.12g", (double)end / NS_PER_S);
			set_text(node, FIELD_TARGET, last ? "+Inf" : bound);
			print_sample(TIMES "_bucket", node, bucket_tags, count, false);
		}
		print_sample(TIMES "_sum", node, node_tags, number_of(node, OCM_A_STALL_NS), true);
		print_sample(TIMES "_count", node, node_tags, count, false);
	}
}

static void add_up(struct records *rows, const struct records *nodes, bool up)
{
	for_each_record(node, nodes) {
		struct record *row = records_add(rows);

		copy_field(row, node, FIELD_NODE);
		set_number(row, OCM_A_STATE, up);
	}
}

/* Makes one record for each link. The records of a link's lanes are consecutive. */
static void merge_lanes(const struct records *lanes, struct records *links)
{
	struct record *link = NULL;

	for_each_record(lane, lanes) {
		if (!link || compare_field(link, lane, OCM_A_RANK) ||
		    compare_field(link, lane, OCM_A_NAME)) {
			link = records_move(links, lane);
			set_number(link, OCM_A_STATE, number_of(link, OCM_A_STATE) == OCM_NODE_UP);
			continue;
		}
		add_fields(link, lane, (const int[]){ OCM_A_IN_FLIGHT, OCM_A_QUEUED, 0 });
		if (number_of(lane, OCM_A_AGE_NS) > number_of(link, OCM_A_AGE_NS))
			copy_field(link, lane, OCM_A_AGE_NS);
	}
}

static void print_metrics(const struct survey *survey, bool processes)
{
	const struct records *nodes = &survey->found[OCM_TOPIC_TOTALS];
	struct records rows = {};

	add_up(&rows, nodes, true);
	add_up(&rows, &survey->silent, false);
	print_family("node_", up_metrics, node_tags, &rows);
	print_family("", node_metrics, node_tags, nodes);
	print_fault_times(nodes);

	records_free(&rows);
	merge_lanes(&survey->found[OCM_TOPIC_LINKS], &rows);
	print_family("link_", link_metrics, link_tags, &rows);

	sum_uses(&survey->found[OCM_TOPIC_USES], BY_JOB, &rows);
	print_family("job_", job_metrics, job_tags, &rows);
	if (processes) {
		sum_uses(&survey->found[OCM_TOPIC_USES], BY_PROCESS, &rows);
		print_family("process_", process_metrics, process_tags, &rows);
	}
	records_free(&rows);
}

static int run_metrics(int argc, char **argv)
{
	static const struct option options[] = {
		SCOPE_OPTIONS,
		{ "processes", no_argument, NULL, OPT_AFTER_SCOPE },
		{ "json", no_argument, NULL, 'J' },
		{}
	};
	static struct scope scope = { .timeout_ms = SURVEY_TIMEOUT_MS };
	struct survey survey = {};
	bool processes = false;
	int option;

	while ((option = scope_next_option(&scope, argc, argv, options)) != -1) {
		json |= option == 'J';
		processes |= option != 'J';
	}
	expect_no_arguments(argc, argv);

	survey_take(&survey, &scope,
		    TOPIC(OCM_TOPIC_TOTALS) | TOPIC(OCM_TOPIC_USES) | TOPIC(OCM_TOPIC_LINKS));
	for (int topic = 0; topic < __OCM_TOPIC_COUNT; topic++)
		clean_text(&survey.found[topic]);
	clean_text(&survey.silent);
	if (json)
		fputs("{\"metrics\": [", stdout);
	print_metrics(&survey, processes);
	if (json)
		puts("\n]}");
	survey_free(&survey);
	return EXIT_SUCCESS;
}

const struct command metrics_command = {
	.name = "metrics",
	.summary = "Print the cluster's figures for Prometheus",
	.arguments = "[OPTION...]",
	.help = "For nodes, links and jobs. A silent node has oncilla_node_up 0, and nothing else.\n"
		"Root sees all jobs, and others their own.\n\n"
		"  --processes          add series for each process\n"
		"  -J, --json           print the same samples as JSON\n"
		SCOPE_HELP("3"),
	.example = "ocmctl metrics --local >oncilla.new && mv oncilla.new oncilla.prom",
	.letters = "J",
	.run = run_metrics,
};
