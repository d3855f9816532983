// SPDX-License-Identifier: GPL-2.0-only
/* The cluster's figures in Prometheus's text format, or the same samples as JSON. */
#include <inttypes.h>
#include <string.h>

#include "../lib/units.h"
#include "named_metrics.h"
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

/* An older module does not report these. */
static const struct metric health_metrics[] = {
	{ "degraded_bytes", OCM_A_DEGRADED,
	  "Bytes of private regions and swap devices with a copy that is missing or silent." },
	{ "lost_bytes", OCM_A_LOST, "Bytes of private regions and swap devices with no copy left." },
	{ "losses_total", OCM_A_LOSSES, "Private regions and swap devices that have lost data." },
	{ "authentication_failures_total", OCM_A_AUTH_FAILURES,
	  "Reads of an encrypted page that had been changed." },
	{}
};

static const struct metric swap_metrics[] = {
	{ "size_bytes", OCM_A_SWAP_LENGTH, "Size of the node's swap devices." },
	{ "used_bytes", OCM_A_SWAP_USED, "Memory that donors hold for them, in one copy." },
	{ "read_bytes_total", OCM_A_SWAP_READ, "Bytes that swap devices read from donors." },
	{ "written_bytes_total", OCM_A_SWAP_WRITTEN, "Bytes that swap devices wrote to donors." },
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
	{ "swapped_bytes", OCM_A_SWAPPED,						\
	  "Bytes in any swap area of the nodes that swap to the pool." },		\
	MEMORY_METRICS

static const struct metric job_metrics[] = {
	{ "nodes", OCM_A_NODES, "Nodes on which the job has regions, or is in swap." },
	{ "processes", OCM_A_PROCESSES, "Processes of the job that have regions, or are in swap." },
	USE_METRICS,
	{}
};

/* job_remote_bytes cannot be added up over nodes that share a named region. These can. */
static const struct metric private_metrics[] = {
	{ "private_bytes", OCM_A_REMOTE, "Of the job's remote bytes, those of private regions." },
	{}
};

static const struct metric named_use_metrics[] = {
	{ "named_bytes", OCM_A_REMOTE, "Of the job's remote bytes, those of one named region." },
	{}
};

static const struct metric process_metrics[] = { USE_METRICS, {} };

/* Prometheus itself sets the label "job". */
#define JOB_TAGS	{ "job_id", OCM_A_JOB }, { "uid", OCM_A_UID }, { "user", FIELD_USER }

static const struct tag node_tags[] = { { "node", FIELD_NODE }, {} };
static const struct tag bucket_tags[] = { { "node", FIELD_NODE }, { "le", FIELD_TARGET }, {} };
static const struct tag link_tags[] = { { "node", FIELD_NODE }, { "donor", OCM_A_NAME }, {} };
static const struct tag job_tags[] = { JOB_TAGS, {} };
static const struct tag named_use_tags[] = { JOB_TAGS, { "shared_id", OCM_A_SHARED_ID }, {} };
static const struct tag no_tags[] = { {} };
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
			 uint64_t value, bool in_billionths)
{
	static bool first = true;

	if (json)
		printf("%s\n  {\"name\": \"%s\", \"labels\": {", first ? "" : ",", name);
	else
		printf("%s%s", name, tags->name ? "{" : "");
	first = false;
	print_tags(row, tags);
	fputs(json ? "}, \"value\": " : tags->name ? "} " : " ", stdout);
	if (in_billionths)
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

/* Replaces @chosen with copies of those @rows that have @field, or of those that lack it. */
static void choose_rows(const struct records *rows, int field, bool has, struct records *chosen)
{
	records_free(chosen);
	for_each_record(row, rows) {
		struct record *copy = row->has[field] == has ? records_add(chosen) : NULL;

		for (int each = 0; copy && each < FIELD_COUNT; each++)
			copy_field(copy, row, each);
	}
}

static void print_gauge(const char *name, const char *help, uint64_t value, bool in_billionths)
{
	print_heading(name, "gauge", help);
	print_sample(name, NULL, no_tags, value, in_billionths);
}

static void print_pool(const struct survey *survey)
{
	uint64_t lent = 0, room = 0;

	print_gauge("oncilla_listed_nodes", "Nodes in the list of the node that asked.",
		    survey->listed, false);
	if (survey->asked < survey->listed)
		return;
	print_gauge("oncilla_silent_nodes", "Listed nodes that did not answer.",
		    survey->silent.count, false);
	for_each_record(node, &survey->found[OCM_TOPIC_TOTALS]) {
		lent += number_of(node, OCM_A_LENT);
		room += number_of(node, OCM_A_FREE);
	}
	print_gauge("oncilla_pool_used_ratio", "Lent memory, as a share of what is lent or free.",
		    room ? (uint64_t)((double)lent / (lent + room) * NS_PER_S) : NS_PER_S, true);
}

/* Counted from each node's own links, so it needs no answer from the donors. */
static void print_silent_donors(const struct records *nodes, const struct records *links)
{
	static const char name[] = "oncilla_silent_donors";
	const struct record *link = links->at;
	size_t left = links->count;

	if (nodes->count)
		print_heading(name, "gauge", "Disconnected donors that hold memory for the node.");
	for_each_record(node, nodes) {
		uint64_t silent = 0;

		for (; left && !compare_field(link, node, OCM_A_RANK); link++, left--)
			silent += !number_of(link, OCM_A_STATE);
		print_sample(name, node, node_tags, silent, false);
	}
}

static void print_metrics(const struct survey *survey, bool processes)
{
	const struct records *nodes = &survey->found[OCM_TOPIC_TOTALS];
	struct records rows = {}, some = {};

	print_pool(survey);
	add_up(&rows, nodes, true);
	add_up(&rows, &survey->silent, false);
	print_family("node_", up_metrics, node_tags, &rows);
	print_family("", node_metrics, node_tags, nodes);
	print_fault_times(nodes);

	records_free(&rows);
	merge_lanes(&survey->found[OCM_TOPIC_LINKS], &rows);
	print_family("link_", link_metrics, link_tags, &rows);
	print_silent_donors(nodes, &rows);

	choose_rows(nodes, OCM_A_LOSSES, true, &some);
	print_family("", health_metrics, node_tags, &some);
	print_family("swap_", swap_metrics, node_tags, &some);

	sum_uses(&survey->found[OCM_TOPIC_USES], BY_JOB, &rows);
	print_family("job_", job_metrics, job_tags, &rows);
	sum_uses(&survey->found[OCM_TOPIC_USES], BY_JOB_AND_NAMED_REGION, &rows);
	choose_rows(&rows, OCM_A_SHARED_ID, false, &some);
	print_family("job_", private_metrics, job_tags, &some);
	choose_rows(&rows, OCM_A_SHARED_ID, true, &some);
	print_family("job_", named_use_metrics, named_use_tags, &some);
	if (processes) {
		sum_uses(&survey->found[OCM_TOPIC_USES], BY_PROCESS, &rows);
		print_family("process_", process_metrics, process_tags, &rows);
	}
	records_free(&some);
	records_free(&rows);
}

static void print_named_regions(void)
{
	static const struct metric pool_metrics[] = {
		{ "degraded_bytes", OCM_A_DEGRADED, "Bytes of named regions that lack a copy." },
		{ "unreachable_bytes", FIELD_UNREACHABLE,
		  "Bytes of named regions that cannot be read until silent nodes are back." },
		{ "lost_bytes", OCM_A_LOST, "Bytes of named regions with no copy left." },
		{}
	};
	static const struct metric count[] = { { "regions", OCM_A_REGIONS, "Named regions." }, {} };
	static const struct metric owned[] = {
		{ "bytes", OCM_A_BORROWED, "Bytes of a user's named regions, in all copies." }, {}
	};
	static const struct tag health_tags[] = { { "health", OCM_A_HEALTH }, {} };
	static const struct tag owner_tags[] = { { "uid", OCM_A_UID }, { "user", FIELD_USER }, {} };
	struct named_sums sums;

	sum_named_regions(&sums);
	clean_text(&sums.by_user);
	print_family("named_", pool_metrics, no_tags, &sums.pool);
	print_family("named_", count, health_tags, &sums.by_health);
	print_family("named_", owned, owner_tags, &sums.by_user);
	named_sums_free(&sums);
}

static int run_metrics(int argc, char **argv)
{
	enum { OPT_PROCESSES = OPT_AFTER_SCOPE, OPT_NAMED };
	static const struct option options[] = {
		SCOPE_OPTIONS,
		{ "processes", no_argument, NULL, OPT_PROCESSES },
		{ "named", no_argument, NULL, OPT_NAMED },
		{ "json", no_argument, NULL, 'J' },
		{}
	};
	static struct scope scope = { .timeout_ms = SURVEY_TIMEOUT_MS };
	struct survey survey = {};
	bool processes = false, named = false;
	int option;

	while ((option = scope_next_option(&scope, argc, argv, options)) != -1) {
		json |= option == 'J';
		processes |= option == OPT_PROCESSES;
		named |= option == OPT_NAMED;
	}
	expect_no_arguments(argc, argv);

	survey_take(&survey, &scope, TOPIC(OCM_TOPIC_TOTALS) | TOPIC(OCM_TOPIC_LINKS) | ALL_USES);
	for (int topic = 0; topic < __OCM_TOPIC_COUNT; topic++)
		clean_text(&survey.found[topic]);
	clean_text(&survey.silent);
	if (json)
		fputs("{\"metrics\": [", stdout);
	print_metrics(&survey, processes);
	if (named || survey.asked == survey.listed)
		print_named_regions();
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
		"  --named              report the pool's named regions, also with --local\n"
		"  -J, --json           print the same samples as JSON\n"
		SCOPE_HELP("3"),
	.example = "ocmctl metrics --local >oncilla.new && mv oncilla.new oncilla.prom",
	.letters = "J",
	.run = run_metrics,
};
