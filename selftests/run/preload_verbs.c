// SPDX-License-Identifier: GPL-2.0-only
/* Blocks that are registered with an RDMA card under "ocmctl run" carry the right bytes. */
#include <dlfcn.h>
#include <pthread.h>

#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "preload.h"

#define SIZE	MiB
#define WRITABLE	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

/* A queue pair that is connected to itself. */
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_qp *qp;

static void connect_to_self(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *card = devices && *devices ? ibv_open_device(*devices) : NULL;
	struct ibv_qp_init_attr init = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.path_mtu = IBV_MTU_1024,
		.qp_access_flags = WRITABLE,
		.ah_attr = { .grh = { .sgid_index = 1, .hop_limit = 1 }, .is_global = 1, .port_num = 1 },
		.port_num = 1,
		.timeout = 20,
		.retry_cnt = 7,
	};
	struct ibv_port_attr port;

	must(card && !ibv_query_port(card, 1, &port));
	attr.ah_attr.dlid = port.lid;
	attr.ah_attr.grh.sgid_index = port.link_layer == IBV_LINK_LAYER_ETHERNET;
	must(!ibv_query_gid(card, 1, attr.ah_attr.grh.sgid_index, &attr.ah_attr.grh.dgid));
	pd = ibv_alloc_pd(card);
	init.send_cq = init.recv_cq = cq = ibv_create_cq(card, 2, NULL, NULL, 0);
	must(pd && cq);
	qp = ibv_create_qp(pd, &init);
	must(qp);
	attr.dest_qp_num = qp->qp_num;
	must(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			    IBV_QP_ACCESS_FLAGS));
	attr.qp_state = IBV_QPS_RTR;
	must(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
	attr.qp_state = IBV_QPS_RTS;
	must(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
			    IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC));
}

static struct ibv_mr *registered(void *start, size_t length, unsigned int access)
{
	struct ibv_mr *mr;

	if (!qp)
		connect_to_self();
	mr = ibv_reg_mr_iova2(pd, start, length, (uintptr_t)start, access);
	must(mr);
	return mr;
}

static void card_copy(const struct ibv_mr *to, const struct ibv_mr *from)
{
	struct ibv_sge source = { (uintptr_t)from->addr, from->length, from->lkey };
	struct ibv_send_wr *bad, write = {
		.sg_list = &source,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { (uintptr_t)to->addr, to->rkey },
	};
	struct ibv_wc done;

	must(!ibv_post_send(qp, &write, &bad));
	must(eventually(ibv_poll_cq(cq, 1, &done) == 1));
	must(done.status == IBV_WC_SUCCESS);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): each case is a process, and its end frees all */
TEST(the_card_and_the_program_see_the_same_bytes)
{
	const size_t at = 64 * KiB + 8, length = SIZE / 2;
	char *from = filled(SIZE, 1), *to = filled(SIZE, 2);
	struct ibv_mr *source, *sink;

	push_out(from, SIZE);
	push_out(to, SIZE);
	source = registered(from + at, length, 0);
	sink = registered(to + at, length, WRITABLE);
	EXPECT_TRUE(is_remote(to) && !is_remote(to + at));
	card_copy(sink, source);
	push_out(to, 64 * KiB);
	EXPECT_TRUE(pattern_ok(to, 0, at, 2) && pattern_ok(to, at, length, 1) &&
		    pattern_ok(to, at + length, SIZE - at - length, 2));

	/* Neither a store nor a wider registration may part the pages from the card. */
	pattern_fill(from, 0, SIZE, 3);
	registered(to, SIZE, WRITABLE);
	card_copy(sink, source);
	ASSERT_EQ(0, ibv_dereg_mr(sink));
	EXPECT_TRUE(pattern_ok(to, 0, at, 2) && pattern_ok(to, at, length, 3));
}

TEST(a_symbol_from_dlsym_is_served_too)
{
	struct ibv_mr *(*reg)(struct ibv_pd *, void *, size_t, int) =
		dlvsym(dlopen("libibverbs.so.1", RTLD_NOW), "ibv_reg_mr", "IBVERBS_1.1");
	struct ibv_mr *source = registered(filled(SIZE, 1), SIZE, 0), *sink;
	char *to = malloc(SIZE);

	ASSERT_NE(NULL, reg);
	sink = reg(pd, to, SIZE, WRITABLE);
	ASSERT_NE(NULL, sink);
	card_copy(sink, source);
	EXPECT_TRUE(!is_remote(to) && pattern_ok(to, 0, SIZE, 1));
}

/*
 * The UVERBS_METHOD_REG_MR of ibv_reg_mr_ex(), by its numbers: Debian 12's libibverbs
 * lacks it. The pages move before the kernel is asked, so no device is needed.
 */
static void send_reg_mr_method(void *start, size_t length, uint32_t access)
{
	const size_t size = sizeof(struct ib_uverbs_ioctl_hdr) + 3 * sizeof(struct ib_uverbs_attr);
	struct ib_uverbs_ioctl_hdr *call = calloc(1, size);

	must(call);
	call->length = size;
	call->object_id = UVERBS_OBJECT_MR;
	call->method_id = 5;
	call->num_attrs = 3;
	call->attrs[0] = (struct ib_uverbs_attr){ .attr_id = 4, .len = 8, .data = (uintptr_t)start };
	call->attrs[1] = (struct ib_uverbs_attr){ .attr_id = 5, .len = 8, .data = length };
	call->attrs[2] = (struct ib_uverbs_attr){ .attr_id = 6, .len = sizeof(access) };
	memcpy(&call->attrs[2].data, &access, sizeof(access));
	must(ioctl(-1, RDMA_VERBS_IOCTL, call) == -1 && errno == EBADF);
	free(call);
}

TEST(the_extended_registration_is_served_too)
{
	char *block = filled(SIZE, 1);

	send_reg_mr_method(block, SIZE, WRITABLE | IBV_ACCESS_ON_DEMAND);
	EXPECT_TRUE(is_remote(block));
	send_reg_mr_method(block, SIZE / 2, WRITABLE);
	EXPECT_TRUE(!is_remote(block) && is_remote(block + SIZE / 2));
	EXPECT_TRUE(pattern_ok(block, 0, SIZE, 1));
}

TEST(the_card_stays_with_the_parent)
{
	char *from = filled(SIZE, 1), *to = filled(SIZE, 2);
	struct ibv_mr *source = registered(from, SIZE, 0), *sink = registered(to, SIZE, WRITABLE);
	volatile bool *copied = shared_memory(sizeof(*copied));
	pid_t child = spawn(must(eventually(*copied));
			    must(pattern_ok(from, 0, SIZE, 1) && pattern_ok(to, 0, SIZE, 2)));

	pattern_fill(from, 0, SIZE, 3);
	card_copy(sink, source);
	*copied = true;
	EXPECT_TRUE(pattern_ok(to, 0, SIZE, 3));
	EXPECT_EQ(0, wait_child(child));
}

TEST(a_stale_registration_cannot_reach_the_next_block)
{
	struct ibv_mr *source = registered(filled(SIZE, 1), SIZE, 0), *sink;
	char *to = filled(SIZE, 2), *after = filled(SIZE, 3);

	sink = registered(to, SIZE, WRITABLE);
	free(to);
	ASSERT_EQ(to, calloc(1, SIZE));
	card_copy(sink, source);
	EXPECT_TRUE(is_remote(to) && pattern_ok(to, 0, SIZE, 0) && pattern_ok(after, 0, SIZE, 3));
}

static uint64_t passes;
static bool stop;

static void *count_in_each_page(void *block)
{
	while (!__atomic_load_n(&stop, __ATOMIC_ACQUIRE)) {
		for (size_t at = 0; at < SIZE; at += PAGE)
			++*(volatile uint64_t *)((char *)block + at);
		__atomic_add_fetch(&passes, 1, __ATOMIC_RELEASE);
	}
	return NULL;
}

TEST(no_store_of_another_thread_is_lost)
{
	char *block = calloc(1, SIZE);
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, count_in_each_page, block));
	ASSERT_TRUE(eventually(__atomic_load_n(&passes, __ATOMIC_ACQUIRE)));
	for (size_t at = 0; at < SIZE; at += 64 * KiB)
		registered(block + at, 64 * KiB, WRITABLE);
	__atomic_store_n(&stop, true, __ATOMIC_RELEASE);
	ASSERT_EQ(0, pthread_join(thread, NULL));
	for (size_t at = 0; at < SIZE; at += PAGE)
		ASSERT_EQ(passes, *(uint64_t *)(block + at));
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

TEST_MAIN(preload(argv, THRESHOLD_OPTION, NULL))
