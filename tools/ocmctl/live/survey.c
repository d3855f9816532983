// SPDX-License-Identifier: GPL-2.0-only
/* Surveys many nodes at once. A request to the module asks one node, so threads share the nodes. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <strings.h>

#include "../lib/kernel.h"
#include "../lib/peers.h"
#include "survey.h"

/*
 * A limit, since each thread has a socket and each dead node holds a neighbour entry
 * for a while.
 */
#define MAX_THREADS	256
#define STACK_SIZE	(512 << 10)

struct answer {
	const struct record *node;
	struct records found[__OCM_TOPIC_COUNT];
	uint64_t taken_ns;
	int error;
};

struct round {
	const struct scope *scope;
	unsigned int topics;
	const char *release;
	struct answer *answers;
	size_t count;
	atomic_size_t next;
};

static void add_names(struct scope *scope, char *list)
{
	while (list) {
		scope->names = grow(scope->names, scope->count, sizeof(*scope->names));
		scope->names[scope->count++] = strsep(&list, ",");
	}
}

int scope_next_option(struct scope *scope, int argc, char **argv, const struct option *options)
{
	for (;;) {
		int option = next_option(argc, argv, options);

		if (option == OPT_NODE)
			add_names(scope, optarg);
		else if (option == OPT_LOCAL)
			scope->local = true;
		else if (option == OPT_TIMEOUT)
			scope->timeout_ms = parse_seconds("--timeout", optarg, 1, OCM_MAX_SURVEY_MS);
		else
			return option;
	}
}

static struct nl_msg *node_request_new(const struct round *round, const struct answer *answer,
				       enum ocm_cmd cmd)
{
	struct nl_msg *request = request_new(cmd, 0);

	nla_put_u32(request, OCM_A_RANK, number_of(answer->node, OCM_A_RANK));
	nla_put_u32(request, OCM_A_TIMEOUT_MS, round->scope->timeout_ms);
	return request;
}

static int ask_topic(const struct round *round, struct answer *answer, enum ocm_topic topic)
{
	struct nl_msg *request = node_request_new(round, answer, OCM_CMD_SURVEY_GET);
	int error;

	nla_put_u32(request, OCM_A_TOPIC, topic);
	nlmsg_hdr(request)->nlmsg_flags |= NLM_F_DUMP;
	if (topic != OCM_TOPIC_SWAPPERS)
		return request_ask(request, &answer->found[topic]);
	error = request_ask(request, &answer->found[OCM_TOPIC_USES]);
	/* That node's module, or this one's, is older than the topic. */
	return error == EOPNOTSUPP || error == ERANGE ? 0 : error;
}

static void ask(const struct round *round, struct answer *answer)
{
	struct nl_msg *request;

	if (round->release) {
		request = node_request_new(round, answer, OCM_CMD_RELEASE);
		nla_put_string(request, OCM_A_JOB, round->release);
		answer->error = request_ask(request, &answer->found[OCM_TOPIC_TOTALS]);
	}
	for (int topic = 0; topic < __OCM_TOPIC_COUNT && !answer->error; topic++)
		if (round->topics & TOPIC(topic))
			answer->error = ask_topic(round, answer, topic);
	answer->taken_ns = now_ns();
}

static void *ask_worker(void *context)
{
	struct round *round = context;
	size_t i;

	while ((i = atomic_fetch_add(&round->next, 1)) < round->count)
		ask(round, &round->answers[i]);
	kernel_close();
	return NULL;
}

static void ask_all(struct round *round)
{
	pthread_t threads[MAX_THREADS - 1];
	pthread_attr_t small;
	size_t started = 0;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_SIZE);
	/* If a thread cannot be started, the survey only takes longer. */
	while (started < ARRAY_SIZE(threads) && started + 1 < round->count &&
	       !pthread_create(&threads[started], &small, ask_worker, round))
		started++;
	pthread_attr_destroy(&small);
	ask_worker(round);
	while (started)
		pthread_join(threads[--started], NULL);
}

static const struct record *find_node(const struct records *nodes, const char *name)
{
	for_each_record(node, nodes)
		if (node->has[OCM_A_RANK] && !strcasecmp(text_of(node, OCM_A_NAME), name))
			return node;
	for_each_record(node, nodes)
		if (is_number(name) && has_rank(node, strtoull(name, NULL, 10)))
			return node;
	die("no node is called '%s': see 'ocmctl nodes'", make_printable(xstrdup(name)));
}

static void choose_nodes(struct round *round, const struct records *nodes)
{
	const struct scope *scope = round->scope;
	bool *named = xcalloc(nodes->count, sizeof(*named));

	for (size_t i = 0; i < scope->count; i++)
		named[find_node(nodes, scope->names[i]) - nodes->at] = true;
	round->answers = xcalloc(nodes->count, sizeof(*round->answers));
	for_each_record(node, nodes)
		if (named[node - nodes->at] ||
		    (scope->local ? node->has[OCM_A_SELF] : !scope->count && node->has[OCM_A_RANK]))
			round->answers[round->count++].node = node;
	free(named);
}

static char *reason_for(int error, uint32_t timeout_ms)
{
	struct record node = {};

	if (error == ETIMEDOUT)
		return xasprintf("does not answer within %s", ms_label(timeout_ms).text);
	if (error == EOPNOTSUPP)
		return xstrdup("runs a module that cannot answer this");
	if (error == ENOTCONN)
		error = ECONNRESET;
	set_number(&node, OCM_A_STATE, OCM_NODE_DOWN);
	set_number(&node, OCM_A_ERROR, error);
	return xstrdup(peer_reason(&node));
}

static struct record *add_node_fields(struct record *record, const struct answer *answer)
{
	set_text(record, FIELD_NODE, text_of(answer->node, OCM_A_NAME));
	set_number(record, OCM_A_RANK, number_of(answer->node, OCM_A_RANK));
	set_number(record, FIELD_TAKEN_NS, answer->taken_ns);
	return record;
}

static void collect(struct survey *survey, struct answer *answer, uint32_t timeout_ms)
{
	if (answer->error) {
		struct record *node = add_node_fields(records_add(&survey->silent), answer);
		char *reason = reason_for(answer->error, timeout_ms);

		set_number(node, OCM_A_ERROR, answer->error);
		set_text(node, FIELD_REASON, reason);
		free(reason);
	}
	for (int topic = 0; topic < __OCM_TOPIC_COUNT; topic++) {
		for_each_record(record, &answer->found[topic]) {
			if (answer->error)
				break;
			if (record->has[OCM_A_UID])
				set_text(record, FIELD_USER, user_name(number_of(record, OCM_A_UID)));
			records_move(&survey->found[topic], add_node_fields(record, answer));
		}
		records_free(&answer->found[topic]);
	}
}

static void finish(struct survey *survey, struct round *round)
{
	ask_all(round);
	survey_free(survey);
	survey->asked = round->count;
	for (size_t i = 0; i < round->count; i++)
		collect(survey, &round->answers[i], round->scope->timeout_ms);
	free(round->answers);
}

static void run(struct survey *survey, struct round *round)
{
	struct records nodes = {};

	/* Avoid OCM_CMD_STATUS_GET, which blocks while the configuration is being changed. */
	kernel_dump(OCM_CMD_NODE_GET, &nodes);
	if (!nodes.count)
		die(NOT_UP_MESSAGE);
	choose_nodes(round, &nodes);
	finish(survey, round);
	survey->listed = 0;
	for_each_record(node, &nodes)
		survey->listed += node->has[OCM_A_RANK];
	records_free(&nodes);
}

void survey_take(struct survey *survey, const struct scope *scope, unsigned int topics)
{
	run(survey, &(struct round){ .scope = scope, .topics = topics });
}

void survey_nodes(struct survey *survey, struct records *nodes, uint32_t timeout_ms)
{
	struct round round = {
		.scope = &(struct scope){ .timeout_ms = timeout_ms },
		.topics = TOPIC(OCM_TOPIC_TOTALS),
		.answers = xcalloc(nodes->count, sizeof(*round.answers)),
	};

	for_each_record(node, nodes)
		if (has_rank(node, node - nodes->at) &&
		    (node->has[OCM_A_SELF] || is_up(node) || in_state(node, OCM_NODE_IDLE)))
			round.answers[round.count++].node = node;
	finish(survey, &round);
	for_each_record(totals, &survey->found[OCM_TOPIC_TOTALS]) {
		struct record *node = &nodes->at[number_of(totals, OCM_A_RANK)];

		copy_field(totals, node, OCM_A_SELF);
		copy_field(node, totals, OCM_A_LEND);
		copy_field(node, totals, OCM_A_FREE);
		set_number(node, OCM_A_USED, number_of(totals, OCM_A_LENT));
	}
}

void survey_release(struct survey *survey, const struct scope *scope, const char *job)
{
	run(survey, &(struct round){ .scope = scope, .release = job });
}

void survey_require_admin(void)
{
	/*
	 * A release without a job does nothing, but the module checks the caller's
	 * privilege first.
	 */
	if (request_send(request_new(OCM_CMD_RELEASE, 0)) == EPERM)
		die("%s", kernel_error(EPERM));
}

void survey_free(struct survey *survey)
{
	for (int topic = 0; topic < __OCM_TOPIC_COUNT; topic++)
		records_free(&survey->found[topic]);
	records_free(&survey->silent);
}

/* One line for each reason. */
static void survey_print_silent(const struct survey *survey, FILE *stream)
{
	const struct records *silent = &survey->silent;
	bool *named = xcalloc(silent->count, sizeof(*named));

	for_each_record(first, silent) {
		if (named[first - silent->at])
			continue;
		for_each_record(node, silent) {
			char *name;

			if (number_of(node, OCM_A_ERROR) != number_of(first, OCM_A_ERROR))
				continue;
			name = make_printable(xstrdup(text_of(node, FIELD_NODE)));
			fprintf(stream, "%s%s", node == first ? "silent: " : ", ", name);
			named[node - silent->at] = true;
			free(name);
		}
		fprintf(stream, " (%s)\n", text_of(first, FIELD_REASON));
	}
	free(named);
}

static const struct table silent_table = {
	.name = "silent",
	.columns = (const int[]){ FIELD_NODE, OCM_A_RANK, OCM_A_ERROR, FIELD_REASON, 0 },
	.fixed = true,
};

void survey_print(const struct survey *survey, const struct listing *listings, size_t count)
{
	struct listing *all = xcalloc(count + 1, sizeof(*all));

	memcpy(all, listings, count * sizeof(*all));
	all[count] = (struct listing){ &silent_table, &survey->silent };
	table_print_several(all, count + table_format.json);
	/* A script that chose the columns expects no other lines. */
	if (!table_format.json)
		survey_print_silent(survey, table_is_plain() ? stdout : stderr);
	free(all);
}
