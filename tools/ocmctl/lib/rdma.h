/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_RDMA_H
#define OCMCTL_RDMA_H

#include <stdbool.h>
#include <net/if.h>

#define RDMA_CLASS	"/sys/class/infiniband"
#define MIN_FREE_PATH	"/proc/sys/vm/min_free_kbytes"
#define RDMA_NAME_SIZE	64

struct rdma_port {
	char device[RDMA_NAME_SIZE];
	unsigned int number;
};

/* Finds the RDMA port that serves a network interface. */
bool rdma_find_port(const char *interface, struct rdma_port *port);
/* Whether @port is Soft-RoCE, and if so on which interface it was set up. */
bool rdma_is_soft_roce(const struct rdma_port *port, char parent[IF_NAMESIZE]);
/* The interface that Soft-RoCE must be set up on to serve @interface. */
void soft_roce_parent(const char *interface, char parent[IF_NAMESIZE]);
/* Sets Soft-RoCE up for @interface, unless it has an RDMA device. @added is its name, or empty. */
void soft_roce_add(const char *interface, char added[RDMA_NAME_SIZE]);
/* As soft_roce_add(), and says what it did. */
void soft_roce_ensure(const char *interface);
/* Returns NULL, or why it failed. */
const char *soft_roce_delete(const char *device);
/* Raises vm.min_free_kbytes if @device is Soft-RoCE, and says so unless @quiet. */
void soft_roce_reserve(const char *device, bool quiet);
/* Whether the loaded ib_core is from outside the kernel's tree, as MLNX_OFED's is. */
bool rdma_stack_is_vendors(void);
/* What to do about an interface that has no RDMA device, to be freed. */
char *rdma_missing_advice(const char *interface);

#endif
