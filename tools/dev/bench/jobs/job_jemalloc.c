// SPDX-License-Identifier: GPL-2.0-only
/*
 * job_jemalloc MIB
 *
 * Is linked with jemalloc. Makes a list of small messages that together take MIB, and reads
 * it twice. In between, every fourth message is replaced.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MESSAGES_PER_MIB	6000

struct message {
	struct message *next;
	size_t length;
	unsigned char text[];
};

static struct message *message_new(size_t id, struct message *next)
{
	size_t length = 16 + id * 7919 % 241;
	struct message *message = malloc(sizeof(*message) + length);

	if (!message)
		err(1, "malloc");
	message->next = next;
	message->length = length;
	memset(message->text, (int)(id % 251), length);
	return message;
}

static void print_checksum(const struct message *list)
{
	size_t sum = 0;

	for (; list; list = list->next)
		sum = sum * 31 + list->text[0] + list->text[list->length - 1];
	printf("%20zu\n", sum);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	size_t mib = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
	struct message *list = NULL;
	size_t id = 0;

	if (!mib)
		errx(2, "usage: job_jemalloc MIB");
	while (id < mib * MESSAGES_PER_MIB)
		list = message_new(id++, list);
	print_checksum(list);

	for (struct message **link = &list; *link; link = &(*link)->next) {
		struct message *old = *link;

		if (id++ % 4)
			continue;
		*link = message_new(id, old->next);
		free(old);
	}
	print_checksum(list);

	while (list) {
		struct message *next = list->next;

		free(list);
		list = next;
	}
	return 0;
}
