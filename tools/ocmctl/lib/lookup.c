// SPDX-License-Identifier: GPL-2.0-only
/*
 * Resolves many names at once. The C library reads all of /etc/hosts for each name and
 * waits for DNS one name at a time, which takes minutes for a large cluster. So this
 * file reads /etc/hosts once, and threads resolve the remaining names.
 */
#include <netdb.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "lookup.h"
#include "util.h"

#define MAX_THREADS	32
#define BLANKS		" \t\r\n"

struct batch {
	struct lookup *lookups;
	size_t count;
	atomic_size_t next;
	atomic_bool failed;
};

bool same_host(const char *a, const char *b)
{
	size_t len = strcspn(a, ".");

	if (strchr(a, '.') && strchr(b, '.'))
		return !strcasecmp(a, b);
	return len == strcspn(b, ".") && !strncasecmp(a, b, len);
}

static void add_addr(struct lookup *lookup, const struct addr *addr)
{
	for (size_t i = 0; i < lookup->count; i++)
		if (!addr_compare(&lookup->addrs[i], addr))
			return;
	if (lookup->count < LOOKUP_MAX_ADDRS)
		lookup->addrs[lookup->count++] = *addr;
}

static int compare_names(const void *a, const void *b)
{
	return strcasecmp(((const struct lookup *)a)->name, ((const struct lookup *)b)->name);
}

static void read_hosts_file(void *const *by_name)
{
	FILE *hosts = fopen(_PATH_HOSTS, "re");
	char *line = NULL, *word, *rest;
	struct lookup key, **found;
	struct addr addr;
	size_t size = 0;

	if (!hosts)
		return;
	while (getline(&line, &size, hosts) > 0) {
		line[strcspn(line, "#")] = '\0';
		word = strtok_r(line, BLANKS, &rest);
		if (!word || !addr_parse(&addr, word))
			continue;
		while ((key.name = strtok_r(NULL, BLANKS, &rest))) {
			found = tfind(&key, by_name, compare_names);
			if (found)
				add_addr(*found, &addr);
		}
	}
	free(line);
	fclose(hosts);
}

static void *ask_resolver(void *data)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct batch *batch = data;
	struct addrinfo *all;
	struct addr addr;
	size_t i;

	while (!batch->failed && (i = batch->next++) < batch->count) {
		struct lookup *lookup = &batch->lookups[i];

		if (lookup->count)
			continue;
		lookup->error = getaddrinfo(lookup->name, NULL, &hints, &all);
		if (lookup->error) {
			batch->failed = true;
			break;
		}
		for (const struct addrinfo *one = all; one; one = one->ai_next)
			if (addr_from_socket(&addr, one->ai_addr))
				add_addr(lookup, &addr);
		freeaddrinfo(all);
	}
	return NULL;
}

const struct lookup *lookup_all(struct lookup *lookups, size_t count)
{
	struct batch batch = { .lookups = lookups, .count = count };
	size_t unknown = 0, started = 0;
	pthread_t threads[MAX_THREADS];
	void *by_name = NULL;

	for (size_t i = 0; i < count; i++) {
		if (addr_parse(&lookups[i].addrs[0], lookups[i].name))
			lookups[i].count = 1;
		else
			must(tsearch(&lookups[i], &by_name, compare_names));
	}
	if (by_name)
		read_hosts_file(&by_name);
	tdestroy(by_name, free_nothing);

	for (size_t i = 0; i < count; i++)
		unknown += !lookups[i].count;
	while (started + 1 < unknown && started < MAX_THREADS &&
	       !pthread_create(&threads[started], NULL, ask_resolver, &batch))
		started++;
	ask_resolver(&batch);
	while (started)
		pthread_join(threads[--started], NULL);

	for (size_t i = 0; i < count; i++)
		if (lookups[i].error)
			return &lookups[i];
	return NULL;
}
