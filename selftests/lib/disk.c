// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/swap.h>

#include <linux/fs.h>

#include "disk.h"
#include "pattern.h"
#include "pool.h"

const struct genl_reply *disk_add(uint64_t length, unsigned int copies, bool reserve)
{
	struct genl_msg msg;

	genl_start(&msg, OCM_CMD_SWAP_ADD, 0);
	genl_put_u64(&msg, OCM_A_LENGTH, length);
	if (copies)
		genl_put_u32(&msg, OCM_A_COPIES, copies);
	if (reserve)
		genl_put(&msg, OCM_A_RESERVE, "", 0);
	return genl_call(&msg);
}

const struct genl_reply *disk_del(uint64_t id)
{
	struct genl_msg msg;

	genl_start(&msg, OCM_CMD_SWAP_DEL, 0);
	genl_put_u64(&msg, OCM_A_ID, id);
	return genl_call(&msg);
}

static struct disk describe(const struct genl_msg *msg)
{
	struct disk d = {
		.id = genl_number(msg, OCM_A_ID),
		.length = genl_number(msg, OCM_A_LENGTH),
		.fd = -1,
	};

	snprintf(d.path, sizeof(d.path), "/dev/%s",
		 (const char *)genl_data(genl_find(msg, OCM_A_NAME)));
	return d;
}

static const struct genl_msg *find(uint64_t id)
{
	const struct genl_reply *reply = genl_ask(OCM_CMD_SWAP_GET, NLM_F_DUMP);

	for (size_t i = 0; i < reply->count && i < sizeof(reply->msgs) / sizeof(*reply->msgs); i++)
		if (genl_number(&reply->msgs[i], OCM_A_ID) == id)
			return &reply->msgs[i];
	die("device %ju is not listed", (uintmax_t)id);
}

struct disk disk_new(size_t length, unsigned int copies, bool reserve)
{
	const struct genl_reply *reply = disk_add(length, copies, reserve);
	struct disk d;

	if (reply->error)
		die("cannot make a device: %s (%s)", strerror(reply->error), reply->text);
	d = describe(&reply->msgs[0]);
	d.fd = open(d.path, O_RDWR | O_DIRECT | O_CLOEXEC);
	must(d.fd >= 0);
	return d;
}

struct disk disk_swapped_to(size_t length, unsigned int copies)
{
	const char *id = node_output(0, "exec ocmctl swapon %zu --copies %u --priority 32767 -no id",
				     length, copies);

	return describe(find(strtoull(id, NULL, 10)));
}

void disks_remove(void)
{
	const struct genl_reply *reply;

	while ((reply = genl_ask(OCM_CMD_SWAP_GET, NLM_F_DUMP))->count) {
		struct disk d = describe(&reply->msgs[0]);

		must(!swapoff(d.path) || errno == EINVAL);
		must(eventually(!disk_del(d.id)->error));
	}
}

uint64_t disk_number(const struct disk *d, int type)
{
	return genl_number(find(d->id), type);
}

static char *buffer(size_t length)
{
	return aligned_alloc(PAGE, length) ?: (die("out of memory"), NULL);
}

/* A direct I/O that partly fails returns a short count and no errno. */
static int outcome(ssize_t result, size_t length)
{
	return result < 0 ? errno : (size_t)result == length ? 0 : EMSGSIZE;
}

int disk_write(const struct disk *d, size_t offset, size_t length, unsigned int seed)
{
	char *data = buffer(length);
	int err;

	pattern_fill(data - offset, offset, length, seed);
	err = outcome(pwrite(d->fd, data, length, (off_t)offset), length);
	free(data);
	return err;
}

int disk_check(const struct disk *d, size_t offset, size_t length, unsigned int seed)
{
	char *data = buffer(length);
	int err;

	memset(data, 0x5a, length);
	err = outcome(pread(d->fd, data, length, (off_t)offset), length);
	if (!err && !pattern_ok(data - offset, offset, length, seed))
		err = EILSEQ;
	free(data);
	return err;
}

int disk_discard(const struct disk *d, size_t offset, size_t length)
{
	uint64_t range[] = { offset, length };

	return errno_of(ioctl(d->fd, BLKDISCARD, range));
}

char *anon_filled(size_t length, unsigned int seed)
{
	char *p = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(p != MAP_FAILED);
	madvise(p, length, MADV_NOHUGEPAGE);
	pattern_fill(p, 0, length, seed);
	return p;
}

/* A page in a CPU's LRU batch cannot be reclaimed, and madvise() drains only its own CPU's. */
static void advise_on_each_cpu(char *p, size_t length)
{
	cpu_set_t all, one;

	must(!sched_getaffinity(0, sizeof(all), &all));
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &all))
			continue;
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		must(!sched_setaffinity(0, sizeof(one), &one) && !madvise(p, length, MADV_PAGEOUT));
	}
	must(!sched_setaffinity(0, sizeof(all), &all));
}

/*
 * A page that has been written out stays in the swap cache until reclaim meets it
 * again, and MADV_PAGEOUT sees only mapped ones. So map those, and ask once more.
 */
static bool page_out(char *p, size_t length)
{
	unsigned char *resident = malloc(length / PAGE);
	bool gone = true;

	must(resident && !mincore(p, length, resident));
	for (size_t i = 0; i < length / PAGE; i++) {
		if (resident[i] & 1) {
			must(!try_load(p + i * PAGE, NULL));
			gone = false;
		}
	}
	free(resident);
	advise_on_each_cpu(p, length);
	return gone;
}

bool anon_swap_out(char *p, size_t length)
{
	return eventually(page_out(p, length));
}
