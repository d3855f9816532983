// SPDX-License-Identifier: GPL-2.0-only
/*
 * sharing atomic COUNT: the median microseconds of a fetch-add on node 1.
 * sharing send|receive NAME COUNT BATCH: one end of a channel of 64 KiB messages on
 * node 1, BATCH in each call.
 *
 * The receiver prints MiB/s, from its go-ahead to the last message, and then checks
 * every byte. Both buffers are touched beforehand, as perftest's are.
 */
#include <fcntl.h>
#include <oncillasync.h>
#include <sys/param.h>
#include <unistd.h>

#include "common.h"

#define MESSAGE		(64UL << 10)
#define TIMEOUT_MS	60000
#define AT_READY	0
#define AT_GO		8
#define AT_CHANNEL	PAGE

static const struct ocm_channel_shape shape = { .slots = 128, .message_size = MESSAGE };

static int open_on_node_1(const char *name, uint64_t size)
{
	struct ocm_attr attr = { .size = sizeof(attr), .flags = OCM_ATTR_NODE, .copies = 1, .node = 1 };
	int region = ocm_open(name, O_RDWR | O_CREAT, 0600, size, &attr);

	if (region < 0)
		err(1, "ocm_open");
	return region;
}

static void atomics(size_t count)
{
	double *times = map_local(count * sizeof(*times));
	int region = open_on_node_1("bench-atomic", PAGE);

	if (ocm_unlink("bench-atomic"))
		err(1, "ocm_unlink");
	for (size_t n = 0; n < count; n++) {
		double start = now();
		uint64_t old;

		if (ocm_fetch_add(region, 0, 1, &old))
			err(1, "ocm_fetch_add");
		times[n] = now() - start;
		check(0, old, n);
	}
	printf("%.2f\n", quantile(times, count, 50) * 1e6);
}

static void stream(enum ocm_end end, const char *name, size_t count, size_t batch)
{
	struct ocm_message *messages = map_local(count * sizeof(*messages));
	int region = open_on_node_1(name, AT_CHANNEL + ocm_channel_size(&shape));
	struct ocm_channel *channel = ocm_channel_open(region, AT_CHANNEL, &shape, end);
	size_t words = count * MESSAGE / sizeof(uint64_t);
	char *buffer = map_local(count * MESSAGE);
	bool sender = end == OCM_SENDER;
	double start;

	if (!channel)
		err(1, "ocm_channel_open");
	for (size_t n = 0; n < count; n++)
		messages[n] = (struct ocm_message){ buffer + n * MESSAGE, MESSAGE, MESSAGE };
	if (sender)
		fill_words((uint64_t *)buffer, words);
	else
		memset(buffer, 0, count * MESSAGE);

	if ((sender && ocm_fetch_add(region, AT_READY, 1, NULL)) ||
	    ocm_wait(region, sender ? AT_GO : AT_READY, 0, TIMEOUT_MS, NULL))
		err(1, "the other end did not come");
	start = now();
	if (!sender && ocm_fetch_add(region, AT_GO, 1, NULL))
		err(1, "ocm_fetch_add");
	for (size_t done = 0; done < count;) {
		unsigned int most = MIN(batch, count - done);
		int moved = sender ? ocm_channel_send_many(channel, messages + done, most, TIMEOUT_MS) :
				     ocm_channel_receive_many(channel, messages + done, most, TIMEOUT_MS);

		if (moved < 0)
			err(1, "the channel failed after %zu messages", done);
		done += moved;
	}
	if (!sender) {
		double rate = (double)(count * MESSAGE) / MIB / (now() - start);

		check_words((uint64_t *)buffer, words);
		printf("%.4f\n", rate);
	}
	if (ocm_channel_close(channel) || (!sender && ocm_unlink(name)))
		err(1, "cannot close the channel");
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "atomic"))
		atomics(MAX(number(argv[2]), 1));
	else if (argc == 5 && (!strcmp(argv[1], "send") || !strcmp(argv[1], "receive")))
		stream(argv[1][0] == 's' ? OCM_SENDER : OCM_RECEIVER, argv[2], number(argv[3]),
		       MAX(number(argv[4]), 1));
	else
		errx(2, "usage: sharing atomic COUNT | sharing send|receive NAME COUNT BATCH");
	return 0;
}
