// SPDX-License-Identifier: GPL-2.0-only
/*
 * Encrypted regions on real donors. protocol/peer_tampering.c has the dishonest ones, and the
 * plans run other tests again with OCM_TEST_ENCRYPT.
 */
#include <elf.h>
#include <net/ethernet.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <linux/if_packet.h>

#include <oncillamem.h>

#include "../lib/disk.h"
#include "../lib/donors.h"
#include "../lib/thin.h"
#include "../lib/transfer.h"

#define LENGTH		(256 * KiB)
#define RUN_LENGTH	(8 * MiB)
/* No other test uses these seeds, so they cannot be left over in a donor's free memory. */
#define FIRST_SEED	0x5ec700

/* Each way to ask has its own pattern. The first asks for nothing, and so must be found. */
enum way { PLAIN, ATTRIBUTE, ENVIRONMENT, SNAPSHOT, RUN, SWAP, SITE, WAYS };

/* Returns a bit for each way whose pattern has two consecutive words in @data. */
static unsigned int find_patterns(const char *data, size_t size)
{
	const char *at = data + 7, *end = data + size - 8;
	unsigned int found = 0;

	/* Look for the last byte of the first word. */
	for (; at < end && (at = memchr(at, 0x80 | FIRST_SEED >> 16, end - at)); at++) {
		uint64_t words[2];
		unsigned int way;

		memcpy(words, at - 7, sizeof(words));
		way = (words[0] >> 40 & 0x7fffff) - FIRST_SEED;
		if (way < WAYS && words[1] == words[0] + 8)
			found |= 1U << way;
	}
	return found;
}

/* All of this machine's RAM. */
static unsigned int scan_memory(void)
{
	int fd = open("/proc/kcore", O_RDONLY);
	char *chunk = buffer(MiB);
	unsigned int found = 0;
	Elf64_Ehdr header;
	Elf64_Phdr ram;

	must(fd >= 0 && read(fd, &header, sizeof(header)) == sizeof(header));
	for (int i = 0; i < header.e_phnum; i++) {
		must(pread(fd, &ram, sizeof(ram), header.e_phoff + i * sizeof(ram)) == sizeof(ram));
		for (size_t at = 0; ram.p_type == PT_LOAD && ram.p_paddr != ~0ULL && at < ram.p_filesz;
		     at += MiB) {
			ssize_t size = pread(fd, chunk, MiB, ram.p_offset + at);

			must(size > 0);
			found |= find_patterns(chunk, size);
		}
	}
	return found;
}

static int capture_start(void)
{
	int sock = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, htons(ETH_P_ALL));
	int room = 128 * MiB;

	must(sock >= 0 && !setsockopt(sock, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)));
	return sock;
}

static unsigned int capture_scan(int sock, size_t *bytes)
{
	char *packet = buffer(64 * KiB);
	struct tpacket_stats stats;
	socklen_t size = sizeof(stats);
	unsigned int found = 0;
	ssize_t length;

	while ((length = recv(sock, packet, 64 * KiB, 0)) > 0) {
		found |= find_patterns(packet, length);
		*bytes += length;
	}
	must(!getsockopt(sock, SOL_PACKET, PACKET_STATISTICS, &stats, &size) && !stats.tp_drops);
	close(sock);
	return found;
}

static struct region region_of(uint32_t flags, size_t length, unsigned int copies)
{
	struct ocm_attr attr = { .size = sizeof(attr), .flags = flags, .copies = copies };
	int fd = ocm_create(length, &attr);

	must(fd >= 0);
	return region_map(fd, length);
}

static struct region round_trip(struct region r, enum way way)
{
	pattern_fill(r.p, 0, r.length, FIRST_SEED + way);
	must(donors_hold(&r, 0, r.length, FIRST_SEED + way));
	return r;
}

static bool is_encrypted(const struct region *r)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", r->fd);
	return read_number(path, "ocm-encrypt:");
}

/* As a command under "ocmctl run". Its child has a snapshot of the heap. */
static int job(void)
{
	char *p = malloc(RUN_LENGTH);

	must(p);
	pattern_fill(p, 0, RUN_LENGTH, FIRST_SEED + RUN);
	must(!wait_child(spawn(must(pattern_ok(p, 0, MiB, FIRST_SEED + RUN)))));
	must(!node_run(0, "ocmctl regions -nbo written | grep -qE '[0-9]{7}'"));
	free(p);
	return 0;
}

TEST(neither_the_wire_nor_the_donor_has_plaintext)
{
	int capture = capture_start();
	struct region r[WAYS];
	size_t captured = 0;
	struct disk d;
	char *anon;

	r[PLAIN] = round_trip(region_of(0, LENGTH, 1), PLAIN);
	r[ATTRIBUTE] = round_trip(region_of(OCM_ATTR_ENCRYPT, LENGTH, 1), ATTRIBUTE);
	r[SNAPSHOT] = round_trip(region_snapshot(&r[ATTRIBUTE]), SNAPSHOT);
	setenv("OCM_ENCRYPT", "1", 1);
	r[ENVIRONMENT] = round_trip(region_of(0, LENGTH, 1), ENVIRONMENT);
	unsetenv("OCM_ENCRYPT");
	ASSERT_EQ(0, node_run(0, "ocmctl run --quiet --encrypt --local 6M %s/encryption --job",
			      helper_dir()));

	ASSERT_EQ(0, node_run(0, "ocmctl swapon 16M --encrypt --priority 32767 | grep -q encrypted"));
	anon = anon_filled(LENGTH, FIRST_SEED + SWAP);
	ASSERT_TRUE(anon_swap_out(anon, LENGTH));
	d.id = genl_number(genl_ask(OCM_CMD_SWAP_GET, NLM_F_DUMP)->msgs, OCM_A_ID);
	EXPECT_TRUE(eventually(disk_number(&d, OCM_A_WRITTEN) > LENGTH));

	ASSERT_EQ(0, node_run(0, "ocmctl up %s --key %s --encrypt 1 >/dev/null", POOL_NODEFILE,
			      POOL_KEY));
	r[SITE] = round_trip(region_of(0, LENGTH, 1), SITE);
	EXPECT_TRUE(is_encrypted(&r[SITE]));
	EXPECT_FALSE(is_encrypted(&r[PLAIN]));
	node_run(0, "ocmctl up %s --key %s --encrypt 0 >/dev/null", POOL_NODEFILE, POOL_KEY);

	EXPECT_EQ(1U << PLAIN, capture_scan(capture, &captured));
	EXPECT_GT(captured, RUN_LENGTH / 2);
	EXPECT_EQ(1U << PLAIN, strtoul(node_output(1, "%s/encryption --scan", helper_dir()), NULL, 10));
	EXPECT_TRUE(pattern_ok(anon, 0, LENGTH, FIRST_SEED + SWAP));
	disks_remove();
}

TEST(what_cannot_be_encrypted_is_refused)
{
	struct ocm_attr attr = { .size = sizeof(attr), .flags = OCM_ATTR_ENCRYPT };

	EXPECT_EQ(EINVAL, errno_of(ocm_open("secret", O_RDWR | O_CREAT, 0600, PAGE, &attr)));
	setenv("OCM_ENCRYPT", "yes", 1);
	EXPECT_EQ(EINVAL, errno_of(ocm_create(PAGE, NULL)));
	EXPECT_EQ(2, node_run(0, "ocmctl run true 2>/dev/null"));
}

TEST(run_warns_of_swap_in_the_clear)
{
	const char *run = "ocmctl run --quiet --encrypt true 2>&1 | grep -q 'not encrypted'";

	EXPECT_EQ(1, node_run(0, "%s", run));
	disk_swapped_to(PIECE, 1);
	EXPECT_EQ(0, node_run(0, "%s", run));
	disks_remove();
}

/* They share one page, which is encrypted as a whole. */
TEST(puts_beside_each_other_all_stay)
{
	struct region r = region_of(OCM_ATTR_ENCRYPT, PAGE, 1);
	const size_t piece = 100, writers = 4, each = 10;
	char *data = noise(PAGE);
	pid_t pids[writers];

	for (size_t i = 0; i < writers; i++)
		pids[i] = spawn(for (size_t at = i * piece; at < writers * each * piece;
				     at += writers * piece)
					must(!transfer(r.fd, PUT(at, data + at, piece))));
	for (size_t i = 0; i < writers; i++)
		EXPECT_EQ(0, wait_child(pids[i]));
	region_evict(&r);
	EXPECT_TRUE(holds(r.fd, 0, data, writers * each * piece));
}

/* A get can meet ciphertext that is newer than its tag. That is nobody's fault. */
TEST(gets_that_race_with_puts_lose_nothing)
{
	const size_t size = 4 * PAGE;
	struct region r = region_of(OCM_ATTR_ENCRYPT, size, 1);
	char *seen = buffer(size), *data = buffer(size);
	pid_t writer;
	int status;

	writer = spawn(for (int round = 1; round <= 100; round++)
				must(!transfer(r.fd, PUT(0, memset(data, round, size), size))));
	while (waitpid(writer, &status, WNOHANG) != writer) {
		ASSERT_EQ(0, transfer(r.fd, GET(0, seen, size)));
		for (size_t at = 0; at < size; at += PAGE)
			ASSERT_TRUE(same(seen + at, seen + at + 1, PAGE - 1));
	}
	EXPECT_EQ(0, status);
	EXPECT_EQ(OCM_HEALTHY, region_health(&r));
}

/* The donor gets the writes, and this node no answer. */
TEST(failed_puts_lose_nothing_outside_their_range)
{
	struct region r = region_of(OCM_ATTR_ENCRYPT, LENGTH, 1);
	char *data = noise(PAGE);
	const struct ocm_ioc_xfer puts[] = { PUT(PAGE, data, PAGE), PUT(8, data, 8) };
	struct ocm_ioc_completion ends[2];
	uint64_t word;

	round_trip(r, ATTRIBUTE);
	ASSERT_EQ(0, region_range(r.fd, OCM_IOC_EVICT, PAGE, LENGTH - PAGE));
	path_cut(1, FROM_DONOR);
	set_timeout(1000);
	submit_all(r.fd, puts, 2);
	ASSERT_EQ(2, reap(r.fd, ends, 2, 2, -1));
	/* Longer than the test may take: no access below may wait for it. */
	set_timeout(600000);
	path_restore(1);
	EXPECT_EQ(EIO, ends[0].error);
	EXPECT_EQ(EIO, ends[1].error);

	ASSERT_TRUE(eventually(region_health(&r) == OCM_HEALTHY));
	/* Not zeros, which a snapshot would take for what was stored. */
	EXPECT_EQ(EIO, transfer(r.fd, GET(PAGE, buffer(PAGE), PAGE)));
	EXPECT_EQ(SIGBUS, try_load(r.p + PAGE, &word));
	EXPECT_EQ(SIGBUS, try_store(r.p + PAGE, 1));
	EXPECT_EQ(EIO, errno_of(pread(r.fd, &word, sizeof(word), PAGE)));
	EXPECT_TRUE(pattern_ok(r.p, 2 * PAGE, PAGE, FIRST_SEED + ATTRIBUTE));
	set_timeout(30000);
	ASSERT_EQ(0, transfer(r.fd, puts[0]));
	region_evict(&r);
	EXPECT_TRUE(pattern_ok(r.p, 0, 8, FIRST_SEED + ATTRIBUTE));
	EXPECT_TRUE(pattern_ok(r.p, 16, PAGE - 16, FIRST_SEED + ATTRIBUTE));
	EXPECT_TRUE(pattern_ok(r.p, 2 * PAGE, LENGTH - 2 * PAGE, FIRST_SEED + ATTRIBUTE));
	EXPECT_TRUE(same(r.p + PAGE, data, PAGE));
	EXPECT_EQ(OCM_HEALTHY, region_health(&r));
}

TEST(tags_are_charged_to_the_cgroup_as_pages_are_written)
{
	struct cgroup cg = cgroup_new(NULL, 0);
	const size_t tables = 64;

	EXPECT_EQ(0, wait_child(spawn(
		struct region r;
		uint64_t before;

		cgroup_enter(&cg);
		r = region_of(OCM_ATTR_ENCRYPT, tables * MiB, 1);
		before = cgroup_get(&cg, "memory.stat", "slab");
		for (size_t i = 0; i < tables; i++)
			must(!transfer(r.fd, PUT(i * MiB, noise(PAGE), PAGE)));
		must(eventually(cgroup_get(&cg, "memory.stat", "slab") > before + tables * KiB)))));
	cgroup_remove(&cg);
}

TEST_MAIN(if (argc == 2 && !strcmp(argv[1], "--job"))
		return job();
	  if (argc == 2 && !strcmp(argv[1], "--scan"))
		return printf("%u\n", scan_memory()) < 0;
	  require_donors(1);
	  require_shaping();
	  donors_up("--encrypt 0"))
