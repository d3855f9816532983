/* SPDX-License-Identifier: GPL-2.0-only */
/* What the module's headers need of IP, RDMA and the block layer. */
#ifndef AGREEMENT_KERNEL_DEVICES_H
#define AGREEMENT_KERNEL_DEVICES_H

#include <linux/in.h>
#include <linux/in6.h>

#include "containers.h"

#define AF_INET			2
#define AF_INET6		10
#define IB_DEVICE_NAME_MAX	64
#define NUMA_NO_NODE		(-1)

/* libc's socket headers would take names that the module has for its static functions. */
struct sockaddr {
	u16 sa_family;
};

#define htons				htobe16
#define htonl				htobe32
#define ntohs				be16toh
#define ntohl				be32toh
#define ipv6_addr_equal(a, b)		(!memcmp(a, b, sizeof(struct in6_addr)))
#define ipv6_addr_v4mapped(ip)		((ip)->s6_addr32[2] == htonl(0xffff))
#define ipv6_addr_set_v4mapped(v4, ip) \
	(*(ip) = (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), v4 } })

enum dma_data_direction { DMA_TO_DEVICE, DMA_FROM_DEVICE };
enum ib_poll_context { IB_POLL_SOFTIRQ };

struct ib_qp_cap;
struct ib_wc;
struct page;
struct ib_cq;
struct ib_cqe {};
struct ib_device {};
struct ib_rdma_wr {};
struct ib_sge {};
struct rdma_rw_ctx {};
struct sg_table {};

/* One piece of local memory. */
struct scatterlist {
	void *buffer;
};

struct ib_mr {
	u32 rkey;
};

struct ib_pd {
	struct ib_device *device;
};

struct rdma_cm_id {
	struct ib_device *device;
	struct {
		struct {
			struct sockaddr_in6 src_addr, dst_addr;
		} addr;
	} route;
};

struct blk_plug_cb {
	struct list_head list;
	void *data;
};

struct blk_plug {
	struct list_head cb_list;
};

#define blk_check_plugged(unplug, data, size)	((void)(unplug), NULL)

#endif
