// SPDX-License-Identifier: GPL-2.0-only
/* This node encrypts, and borrows from mock donors whose memory the tests read and change. */
#include <sys/utsname.h>

#include "../lib/disk.h"
#include "../lib/donors.h"
#include "../lib/peer/mock.h"
#include "../lib/survey.h"
#include "../lib/thin.h"
#include "../lib/transfer.h"

#define MOCKS		3
#define FIRST_PORT	(OCM_DEFAULT_PORT + 200)
#define SLOTS		4
#define SLOT_SHIFT	22
/* One extent, so that an offset is the same in the region and on the donor. */
#define LENGTH		(256 * KiB)

/* Shared between the donors' process and the test cases. */
static struct mock_donor {
	_Atomic bool listening;
	_Atomic bool draining;
	_Atomic bool out_of_memory;	/* for ALLOC and GRANT */
	_Atomic bool hanging_up;	/* at the next request; clear once the link is back */
	struct slot {
		char *bytes;
		_Atomic uint32_t length;	/* 0 if it is free */
		uint64_t id;
		struct ibv_mr *mr;
	} slot[SLOTS];
} *mocks;

static struct slot *slot_of(struct mock_donor *donor, uint64_t id)
{
	for (struct slot *slot = donor->slot; slot < donor->slot + SLOTS; slot++)
		if (slot->length && slot->id == id)
			return slot;
	return NULL;
}

static void slot_free(struct slot *slot)
{
	if (!slot || !slot->length)
		return;
	must(!ibv_dereg_mr(slot->mr));
	slot->length = 0;
}

static struct ocm_wire_msg grant(const struct ocm_wire_msg *request, const struct slot *slot)
{
	struct ocm_wire_msg msg = mock_answer(request, OCM_WIRE_REPLY, 1);

	msg.reply.nr_keys = htole16(1);
	msg.reply.key_shift = htole16(SLOT_SHIFT);
	msg.reply.key[0] = htole32(slot->mr->rkey);
	return msg;
}

/* Returns the reply to ALLOC, or with a @source to CLONE. */
static struct ocm_wire_msg lend(struct mock_donor *donor, struct peer *peer,
				const struct ocm_wire_msg *request, const struct slot *source)
{
	uint32_t length = source ? source->length : le32toh(request->alloc.length);
	struct slot *slot = donor->slot;

	while (slot->length)
		must(++slot < donor->slot + SLOTS);
	must(length <= 1 << SLOT_SHIFT);
	if (source)
		memcpy(slot->bytes, source->bytes, length);
	else
		memset(slot->bytes, 0, length);
	slot->mr = ibv_reg_mr_iova(peer->control->id->pd, slot->bytes, length, 0,
				   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
				   IBV_ACCESS_REMOTE_WRITE);
	must(slot->mr);
	slot->id = request->alloc.id;
	slot->length = length;
	return grant(request, slot);
}

static uint64_t lent_by(const struct mock_donor *donor)
{
	uint64_t sum = 0;

	for (int i = 0; i < SLOTS; i++)
		sum += donor->slot[i].length;
	return sum;
}

static void serve(struct mock_donor *donor, struct peer *peer)
{
	struct ocm_wire_msg request;
	int type;

	while ((type = wire_receive(peer->control, &request))) {
		struct ocm_wire_msg msg = mock_answer(&request, OCM_WIRE_REPLY, 0);
		size_t ids = (le16toh(request.header.length) - sizeof(request.header)) / 8;

		if (donor->hanging_up)
			return;
		if (donor->out_of_memory && (type == OCM_WIRE_ALLOC || type == OCM_WIRE_GRANT))
			msg.reply.status = htole32(OCM_WIRE_NO_MEMORY);
		else if (type == OCM_WIRE_ALLOC)
			msg = lend(donor, peer, &request, NULL);
		else if (type == OCM_WIRE_CLONE)
			msg = lend(donor, peer, &request, slot_of(donor, request.clone.source));
		else if (type == OCM_WIRE_GRANT)
			msg = grant(&request, slot_of(donor, request.grant.id));
		while (type == OCM_WIRE_FREE && ids--)
			slot_free(slot_of(donor, request.free.id[ids]));
		if (donor->draining)
			msg.reply.offer = (struct ocm_wire_offer){ .excess = htole64(lent_by(donor)) };
		wire_send(peer->control, &msg);
	}
}

static bool handshake(struct peer *peer, uint16_t port, bool resumed)
{
	struct ocm_wire_msg msg;

	if (wire_receive(peer->control, &msg) != OCM_WIRE_HELLO)
		return false;
	msg = mock_challenge(peer, &msg, good_greeting(port));
	if (!wire_send(peer->control, &msg) || wire_receive(peer->control, &msg) != OCM_WIRE_PROOF)
		return false;
	msg = mock_answer(&msg, OCM_WIRE_WELCOME, 0);
	msg.welcome.flags = htole32(resumed ? OCM_WIRE_RESUMED : 0);
	wire_mac(peer, OCM_WIRE_FOR_WELCOME, &msg.welcome, msg.welcome.mac);
	return wire_send(peer->control, &msg);
}

static _Noreturn void run_donor(struct mock_donor *donor, int rank)
{
	struct sockaddr_storage addr = node_address(rank);
	struct rdma_cm_id *listener = conn_listen((struct sockaddr *)&addr);

	donor->listening = true;
	for (;;) {
		struct peer peer = mock_accept(listener);

		if (handshake(&peer, FIRST_PORT + rank, lent_by(donor)) &&
		    mock_accept_lanes(&peer, listener)) {
			donor->hanging_up = false;
			serve(donor, &peer);
		}
		peer_close(&peer);
	}
}

/* The mocks take the place of all other nodes. */
static void start_mocks(void)
{
	struct genl_msg msg;

	/* Any node may pass on an earlier test's data sets, and no mock can answer for those. */
	require_disturb();
	pool_unload();
	require_donors(0);
	donors_up("--encrypt 1 --suspicion %zu", scaled(8, 15));
	genl_start(&msg, OCM_CMD_UP, 0);
	genl_put_u32(&msg, OCM_A_RANK, 0);
	put_node(&msg, 0, node_name(0), OCM_DEFAULT_PORT);
	for (int rank = 1; rank <= MOCKS; rank++)
		put_node(&msg, 0, (char[]){ (char)('a' + rank), 0 }, FIRST_PORT + rank);
	must(!genl_call(&msg)->error);

	mocks = shared_memory(MOCKS * sizeof(*mocks));
	for (int i = 0; i < MOCKS; i++) {
		for (int j = 0; j < SLOTS; j++)
			mocks[i].slot[j].bytes = shared_memory(1 << SLOT_SHIFT);
		spawn(run_donor(&mocks[i], i + 1));
		must(eventually(mocks[i].listening));
	}
}

/* The replicas that all mocks hold, and NULL. They last until the next call. */
static struct slot **replicas(void)
{
	static struct slot *found[MOCKS * SLOTS + 1];
	struct slot **next = found;

	for (int i = 0; i < MOCKS; i++)
		for (int j = 0; j < SLOTS; j++)
			if (mocks[i].slot[j].length)
				*next++ = &mocks[i].slot[j];
	*next = NULL;
	return found;
}

static struct mock_donor *donor_of(const struct slot *slot)
{
	return &mocks[((const char *)slot - (const char *)mocks) / sizeof(*mocks)];
}

static bool is_replaced(const struct slot *slot, uint64_t id)
{
	return !slot->length || slot->id != id;
}

enum attack { FLIP, SWAP, ROLL_BACK };

FIXTURE(tampered) {
	struct region r;
	struct slot *copy[2];
	char *old;		/* what the donors held before the last write */
};

FIXTURE_VARIANT(tampered) {
	enum attack attack;
};

FIXTURE_VARIANT_ADD(tampered, flip) { FLIP };
FIXTURE_VARIANT_ADD(tampered, swap) { SWAP };
FIXTURE_VARIANT_ADD(tampered, roll_back) { ROLL_BACK };

FIXTURE_SETUP(tampered)
{
	ASSERT_TRUE(eventually(!replicas()[0]));
}

FIXTURE_TEARDOWN(tampered)
{
	for (int i = 0; i < MOCKS; i++)
		mocks[i].draining = false;
	region_free(&self->r);
	EXPECT_TRUE(eventually(!replicas()[0]));
}

/* Writes the pattern 1 and then the pattern 2. */
static void create(FIXTURE_DATA(tampered) * self, unsigned int copies)
{
	self->r = region_filled(LENGTH, copies, -1, 1);
	memcpy(self->copy, replicas(), sizeof(self->copy));
	self->old = copy_of(self->copy[0]->bytes, LENGTH);
	pattern_fill(self->r.p, 0, LENGTH, 2);
	region_evict(&self->r);
}

static void tamper(FIXTURE_DATA(tampered) * self, enum attack attack, int copy, size_t offset)
{
	char *page = self->copy[copy]->bytes + offset;

	if (attack == FLIP)
		page[PAGE - 1] ^= 1;
	else if (attack == SWAP)
		memcpy(page, page + (offset ? -(ssize_t)PAGE : (ssize_t)PAGE), PAGE);
	else
		memcpy(page, self->old + offset, PAGE);
}

static struct ocm_ioc_span only_loss(int fd)
{
	struct ocm_ioc_span spans[2];
	struct ocm_ioc_lost args = { .size = sizeof(args), .spans = (uintptr_t)spans, .max = 2 };

	must(!ioctl(fd, OCM_IOC_LOST, &args) && args.out_count == 1);
	return spans[0];
}

static uint64_t node_total(int attribute)
{
	return genl_number(survey(OCM_TOPIC_TOTALS, 0)->msgs, attribute);
}

TEST_F(tampered, the_only_copy_gives_sigbus_and_loses_only_that_page)
{
	uint64_t word, failures = node_total(OCM_A_AUTH_FAILURES);
	const size_t bad = 2 * PAGE;

	create(self, 1);
	tamper(self, variant->attack, 0, bad);
	ASSERT_EQ(SIGBUS, try_load(self->r.p + bad, &word));
	EXPECT_EQ(OCM_LOST, region_health(&self->r));
	EXPECT_GT(node_total(OCM_A_AUTH_FAILURES), failures);
	EXPECT_EQ(PAGE, node_total(OCM_A_LOST));
	EXPECT_EQ(bad, only_loss(self->r.fd).offset);
	EXPECT_EQ(PAGE, only_loss(self->r.fd).length);
	EXPECT_TRUE(pattern_ok(self->r.p, 0, bad, 2));
	EXPECT_TRUE(pattern_ok(self->r.p, bad + PAGE, LENGTH - bad - PAGE, 2));

	ASSERT_EQ(0, region_range(self->r.fd, OCM_IOC_DISCARD, bad, PAGE));
	pattern_fill(self->r.p, bad, PAGE, 2);
	EXPECT_TRUE(region_holds(&self->r, 2));
	EXPECT_EQ(OCM_HEALTHY, region_health(&self->r));
}

TEST_F(tampered, a_get_gives_nothing_of_the_page)
{
	char *seen = buffer(PAGE);

	create(self, 1);
	tamper(self, variant->attack, 0, PAGE);
	EXPECT_EQ(EIO, transfer(self->r.fd, GET(PAGE + 5, seen, PAGE - 5)));
	EXPECT_TRUE(same(seen, buffer(PAGE), PAGE));
}

/* Whichever copy a read starts with, it meets bad pages, and neither copy is whole. */
TEST_F(tampered, other_copies_are_used_and_the_bad_ones_replaced)
{
	uint64_t ids[2];

	create(self, 2);
	for (int copy = 0; copy < 2; copy++) {
		ids[copy] = self->copy[copy]->id;
		for (size_t at = copy * PAGE; at < LENGTH; at += 2 * PAGE)
			tamper(self, variant->attack, copy, at);
	}
	EXPECT_TRUE(region_holds(&self->r, 2));
	EXPECT_TRUE(eventually(is_replaced(self->copy[0], ids[0]) &&
			       is_replaced(self->copy[1], ids[1])));
	ASSERT_TRUE(eventually(!replicas()[2] && region_health(&self->r) == OCM_HEALTHY));
	EXPECT_TRUE(same(replicas()[0]->bytes, replicas()[1]->bytes, LENGTH));
	EXPECT_TRUE(region_holds(&self->r, 2));
}

/* Nobody has read the bad copy, so only the drain can notice. */
TEST_F(tampered, draining_the_good_copy_does_not_spread_the_bad_one)
{
	create(self, 2);
	for (size_t at = 0; at < LENGTH; at += PAGE)
		tamper(self, variant->attack, 0, at);
	donor_of(self->copy[1])->draining = true;
	ASSERT_TRUE(eventually(!self->copy[1]->length));
	EXPECT_TRUE(region_holds(&self->r, 2));
}

static void set_suspicion(uint32_t ms)
{
	struct genl_msg msg;

	genl_start(&msg, OCM_CMD_SET, 0);
	genl_put_u32(&msg, OCM_A_SUSPICION_MS, ms);
	must(!genl_call(&msg)->error);
}

FIXTURE(last_intact) {
	struct region r;
};

FIXTURE_VARIANT(last_intact) {
	unsigned int copies;
};

FIXTURE_VARIANT_ADD(last_intact, copy) { 2 };
FIXTURE_VARIANT_ADD(last_intact, two_copies) { 3 };

static void set_out_of_memory(bool out_of_memory)
{
	for (int i = 0; i < MOCKS; i++)
		mocks[i].out_of_memory = out_of_memory;
}

FIXTURE_SETUP(last_intact)
{
	/* It takes a heartbeat to tell that a mock has stopped draining. */
	ASSERT_TRUE(eventually(!create_error(LENGTH, MOCKS, -1)));
	ASSERT_TRUE(eventually(!replicas()[0]));
	self->r = region_filled(LENGTH, variant->copies, -1, 1);
}

FIXTURE_TEARDOWN(last_intact)
{
	region_free(&self->r);
	EXPECT_TRUE(eventually(!replicas()[0]));
}

/* Their links are up, but they give no key. Beside an intact copy they would be dropped. */
TEST_F(last_intact, a_write_waits_and_nothing_is_lost)
{
	const uint64_t failures = node_total(OCM_A_AUTH_FAILURES);
	const uint32_t suspicion = status_number(OCM_A_SUSPICION_MS), brief = 1000;
	char *data = buffer(LENGTH), *seen = buffer(LENGTH);
	struct ocm_ioc_completion ends[2] = {};
	int ended_early;

	pattern_fill(data, 0, LENGTH, 1);
	pattern_fill(data, PAGE, PAGE, 2);
	set_out_of_memory(true);
	replicas()[0]->bytes[0] ^= 1;
	for (unsigned int i = 1; i < variant->copies; i++) {
		donor_of(replicas()[i])->hanging_up = true;
		ASSERT_TRUE(eventually(!donor_of(replicas()[i])->hanging_up));
	}
	submit_all(self->r.fd, &GET(0, seen, PAGE), 1);
	ASSERT_TRUE(eventually(node_total(OCM_A_AUTH_FAILURES) > failures));

	set_suspicion(brief);
	submit_all(self->r.fd, &PUT(PAGE, data + PAGE, PAGE), 1);
	ended_early = reap(self->r.fd, ends, 1, 1, 2 * brief);
	set_suspicion(suspicion);
	set_out_of_memory(false);
	ASSERT_EQ(0, ended_early);
	ASSERT_EQ(2, reap(self->r.fd, ends, 2, 2, -1));
	EXPECT_EQ(0, ends[0].error | ends[1].error);
	EXPECT_EQ(0, transfer(self->r.fd, GET(0, seen, LENGTH)));
	EXPECT_TRUE(same(seen, data, LENGTH));
}

/* The source's newer page is authentic under the same key, but not for the snapshot. */
TEST(a_snapshot_refuses_the_pages_of_its_source)
{
	struct region r = region_filled(LENGTH, 1, -1, 1), snap = region_snapshot(&r);
	struct slot *shared = replicas()[0];
	uint64_t word;

	pattern_fill(r.p, 0, LENGTH, 2);
	region_evict(&r);
	memcpy(shared->bytes, replicas()[replicas()[0] == shared]->bytes, PAGE);
	EXPECT_EQ(SIGBUS, try_load(snap.p, &word));
	EXPECT_TRUE(pattern_ok(snap.p, PAGE, LENGTH - PAGE, 1));
	EXPECT_TRUE(region_holds(&r, 2));
	region_free(&snap);
	region_free(&r);
	EXPECT_TRUE(eventually(!replicas()[0]));
}

static int compare_blocks(const void *a, const void *b)
{
	return memcmp(a, b, 16);
}

/* Equal plaintext gives equal ciphertext exactly if the key and the nonce are the same. */
TEST(equal_pages_never_look_alike)
{
	const size_t rounds = 2, pages = LENGTH / PAGE;
	char (*blocks)[16] = calloc(3 * rounds * pages, sizeof(*blocks));
	struct region r[3];
	size_t count = 0;

	r[0] = region_filled(LENGTH, 1, -1, 1);
	r[1] = region_snapshot(&r[0]);
	r[2] = region_snapshot(&r[1]);
	for (size_t round = 0; round < rounds; round++) {
		for (int i = 0; i < 3; i++) {
			memset(r[i].p, 'x', LENGTH);
			region_evict(&r[i]);
		}
		for (struct slot **slot = replicas(); *slot; slot++)
			for (size_t at = 0; at < LENGTH; at += PAGE)
				memcpy(blocks[count++], (*slot)->bytes + at, sizeof(*blocks));
		ASSERT_EQ(3 * (round + 1) * pages, count);
	}
	qsort(blocks, count, sizeof(*blocks), compare_blocks);
	for (size_t i = 1; i < count; i++)
		ASSERT_NE(0, compare_blocks(blocks[i - 1], blocks[i]));
	free(blocks);
	for (int i = 0; i < 3; i++)
		region_free(&r[i]);
	EXPECT_TRUE(eventually(!replicas()[0]));
}

/*
 * A get reads the donor even if the page is cached, and the loss then drops all of its folio.
 * A store to that folio before the get has begun mends the page, so each try stores later.
 */
TEST(a_store_beside_a_lost_page_never_reverts)
{
	struct region r = region_filled(LENGTH, 1, -1, 1);
	const struct ocm_ioc_xfer get = GET(0, buffer(PAGE), PAGE);
	struct ocm_ioc_completion end = {};
	uint64_t word, stored = 0;
	int signal = 0;

	while (!end.error) {
		region_evict(&r);
		ASSERT_EQ(0, region_range(r.fd, OCM_IOC_PREFETCH, 0, LENGTH));
		ASSERT_EQ(0, try_load(r.p + PAGE, &word));
		replicas()[0]->bytes[0] ^= 1;
		submit_all(r.fd, &get, 1);
		usleep(stored++ * 200);
		signal = try_store(r.p + PAGE, stored);
		ASSERT_EQ(1, reap(r.fd, &end, 1, 1, -1));
	}
	ASSERT_EQ(EIO, end.error);
	ASSERT_TRUE(eventually(try_load(r.p, &word) == SIGBUS));
	if (!signal && !try_load(r.p + PAGE, &word))
		EXPECT_EQ(stored, word);
	region_free(&r);
	EXPECT_TRUE(eventually(!replicas()[0]));
}

TEST(the_swap_device_fails_the_read_until_the_page_is_written_again)
{
	struct disk d = disk_new(PIECE, 1, false);

	ASSERT_EQ(0, disk_write(&d, 0, 4 * PAGE, 1));
	replicas()[0]->bytes[PAGE] ^= 1;
	EXPECT_EQ(EIO, disk_check(&d, PAGE, PAGE, 1));
	EXPECT_EQ(0, disk_check(&d, 2 * PAGE, 2 * PAGE, 1));
	EXPECT_EQ(PAGE, disk_number(&d, OCM_A_LOST));
	ASSERT_EQ(0, disk_write(&d, PAGE, PAGE, 1));
	EXPECT_EQ(0, disk_check(&d, 0, 4 * PAGE, 1));
	EXPECT_EQ(OCM_HEALTHY, disk_number(&d, OCM_A_HEALTH));
	close(d.fd);
	disks_remove();
	EXPECT_TRUE(eventually(!replicas()[0]));
}

/* A bio has one status. Up to 6.12 each page has its own; 7.3 reads up to 8 with one. */
static unsigned int pages_in_a_swap_read(void)
{
	struct utsname kernel;

	must(!uname(&kernel));
	return strverscmp(kernel.release, "6.13") < 0 ? 1 : 8;
}

TEST(swap_reads_ahead_across_a_changed_page)
{
	const char *zeros = buffer(PAGE);
	char *anon = anon_filled(LENGTH, 1), *page;
	struct disk d = disk_swapped_to(PIECE, 1);
	uint64_t written = disk_number(&d, OCM_A_WRITTEN), word;
	unsigned int failures = 0;

	ASSERT_TRUE(anon_swap_out(anon, LENGTH));
	ASSERT_TRUE(eventually(disk_number(&d, OCM_A_WRITTEN) >= written + LENGTH));
	/* Past the header, the first page that is in use. */
	for (page = replicas()[0]->bytes + PAGE; !memcmp(page, zeros, PAGE); page += PAGE)
		;
	page[LENGTH / 2] ^= 1;
	for (size_t at = 0; at < LENGTH; at += PAGE) {
		if (try_load(anon + at, &word))
			failures++;
		else
			EXPECT_EQ(pattern_word(at, 1), word);
	}
	EXPECT_GE(failures, 1);
	EXPECT_LE(failures, pages_in_a_swap_read());
	munmap(anon, LENGTH);
	disks_remove();
	EXPECT_TRUE(eventually(!replicas()[0]));
}

TEST_MAIN(start_mocks())
