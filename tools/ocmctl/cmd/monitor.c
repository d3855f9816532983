// SPDX-License-Identifier: GPL-2.0-only
/* Printing the module's events as they happen. */
#include <errno.h>
#include <string.h>
#include <time.h>

#include "../command.h"
#include "../lib/kernel.h"
#include "../lib/peers.h"
#include "show.h"

static struct label timestamp(void)
{
	struct label label = {};
	struct timespec now;
	struct tm utc;
	size_t len;

	clock_gettime(CLOCK_REALTIME, &now);
	len = strftime(label.text, sizeof(label.text), "%FT%T", gmtime_r(&now.tv_sec, &utc));
	snprintf(label.text + len, sizeof(label.text) - len, ".%03ldZ", now.tv_nsec / 1000000);
	return label;
}

/* The event's own fields, then those of @table. */
static void print_json(const struct record *event, const struct table *table)
{
	int columns[FIELD_COUNT + 1] = { FIELD_TIME, FIELD_KIND };
	size_t count = 2;

	if (event->has[OCM_A_EVENT])
		columns[count++] = OCM_A_EVENT;
	for (size_t i = 0; table && table->columns[i]; i++)
		columns[count++] = table->columns[i];
	json_print_record(event, columns);
	putchar('\n');
}

static void print_field(const struct record *event, const char *phrase, int field)
{
	char *text = field_format(event, field, false);

	if (text)
		printf("%s%s", phrase, make_printable(text));
	free(text);
}

static void print_text(const struct record *event)
{
	printf("%s %s", text_of(event, FIELD_TIME), text_of(event, FIELD_KIND));
	if (event->has[OCM_A_EVENT]) {
		print_field(event, " ", OCM_A_ID);
		print_field(event, " ", number_of(event, OCM_A_EVENT) == OCM_REGION_HEALTH ?
			    OCM_A_HEALTH : OCM_A_EVENT);
		print_field(event, ": ", OCM_A_LENGTH);
		print_field(event, ", copies ", OCM_A_COPIES);
		if (number_of(event, OCM_A_LOST))
			print_field(event, ", lost ", OCM_A_LOST);
		print_field(event, ", user ", FIELD_USER);
		print_field(event, ", pid ", OCM_A_PID);
		print_field(event, ", command ", OCM_A_NAME);
	} else {
		print_field(event, " ", OCM_A_NAME);
		print_field(event, " ", OCM_A_STATE);
		if (in_state(event, OCM_NODE_DOWN))
			print_field(event, ": ", FIELD_REASON);
	}
	putchar('\n');
}

static void print_event(struct record *event, bool json)
{
	bool region = event->has[OCM_A_EVENT];

	set_text(event, FIELD_TIME, timestamp().text);
	set_text(event, FIELD_KIND, region ? "region" : "node");
	if (region)
		complete_region(event);
	else if (in_state(event, OCM_NODE_DOWN))
		complete_node(event);
	if (json)
		print_json(event, region ? &regions_table : &nodes_table);
	else
		print_text(event);
}

static void report_overflow(bool json)
{
	struct record event = {};

	warnx("events came faster than they were read, and some are missing");
	set_text(&event, FIELD_TIME, timestamp().text);
	set_text(&event, FIELD_KIND, "overflow");
	if (json)
		print_json(&event, NULL);
	record_free(&event);
}

static int run_monitor(int argc, char **argv)
{
	static const struct option options[] = { { "json", no_argument, NULL, OPT_OWN }, {} };
	struct records events = {};
	bool json = false;
	int error;

	while (next_option(argc, argv, options) != -1)
		json = true;
	expect_no_arguments(argc, argv);

	error = kernel_subscribe(OCM_GENL_GROUP_NODES);
	if (error)
		die("cannot listen for events: %s", strerror(error));
	error = kernel_subscribe(OCM_GENL_GROUP_REGIONS);
	if (error)
		warnx("listening for node events only: region events take root");
	else
		warnx("listening for node and region events");

	while (!ferror(stdout)) {
		error = kernel_next_events(&events);
		if (error == ENOBUFS)
			report_overflow(json);
		else if (error)
			die("the oncilla module was unloaded");
		for_each_record(event, &events)
			print_event(event, json);
		records_free(&events);
	}
	return EXIT_FAILURE;
}

const struct command monitor_command = {
	.name = "monitor",
	.summary = "Print node and region events as they happen",
	.arguments = "[--json]",
	.help = "Runs until it is interrupted or the module is unloaded. Region events take root.\n\n"
		"  --json               print one JSON object a line\n",
	.example = "ocmctl monitor --json | jq 'select(.health == \"lost\")'",
	.run = run_monitor,
};
