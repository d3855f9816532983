// SPDX-License-Identifier: GPL-2.0-only
/* Starts and stops this layer, and defines the globals that its headers declare. */
#include "cluster/caps.h"
#include "cluster/cluster.h"
#include "cluster/discover.h"
#include "cluster/named/patch.h"
#include "fabric/lane.h"

const struct ocm_settings ocm_default_settings = {
	.timeout_ms = 30 * MSEC_PER_SEC,
	.lease_ms = 120 * MSEC_PER_SEC,
	.suspicion_ms = 3 * MSEC_PER_SEC,
	.copies = 1,
	/* 268 ms. The system's own value can be most of the suspicion time. */
	.ack_timeout = 16,
};

struct ocm_settings ocm_settings;
union ocm_addr ocm_self;
int ocm_card_node = NUMA_NO_NODE;
u32 ocm_card_op_bytes = OCM_RDMA_MAX_BYTES;
const struct ocm_donor_ops *ocm_donor;
struct workqueue_struct *ocm_cluster_wq;
struct workqueue_struct *ocm_patch_wq;

static struct ocm_listener *listener;

void ocm_settings_apply(const struct ocm_settings *settings)
{
	WRITE_ONCE(ocm_settings.timeout_ms, settings->timeout_ms);
	WRITE_ONCE(ocm_settings.lease_ms, settings->lease_ms);
	WRITE_ONCE(ocm_settings.suspicion_ms, settings->suspicion_ms);
	WRITE_ONCE(ocm_settings.copies, settings->copies);
	WRITE_ONCE(ocm_settings.tos, settings->tos);
	WRITE_ONCE(ocm_settings.ack_timeout, settings->ack_timeout);
	WRITE_ONCE(ocm_settings.confirm_writes, settings->confirm_writes);
	WRITE_ONCE(ocm_settings.encrypt, settings->encrypt);
}

static void cluster_stop_serving(void)
{
	ocm_listener_destroy(listener);
	listener = NULL;
	ocm_sessions_close();
}

int ocm_cluster_up(const struct ocm_node_spec *specs, unsigned int count, u32 self)
{
	struct ocm_port_info port;
	struct ocm_listener *new;
	int err;

	if (listener)
		return ocm_addr_cmp(&specs[self].addr, &ocm_self) ? -EBUSY :
		       ocm_node_list_set(specs, count, self);

	ocm_self = specs[self].addr;
	new = ocm_listener_create(&ocm_self, ocm_session_incoming);
	if (IS_ERR(new))
		return PTR_ERR(new);
	listener = new;
	if (ocm_listener_port(listener, &port))
		WRITE_ONCE(ocm_card_node, port.numa_node);

	err = ocm_node_list_set(specs, count, self);
	if (err)
		cluster_stop_serving();
	return err;
}

void ocm_cluster_down(void)
{
	if (!listener)
		return;
	ocm_node_list_set(NULL, 0, 0);
	cluster_stop_serving();
}

bool ocm_cluster_port(struct ocm_port_info *info)
{
	return listener && ocm_listener_port(listener, info);
}

int ocm_cluster_init(const struct ocm_donor_ops *donor)
{
	/* Its items wait for the network and for each other, so max_active must be high. */
	ocm_cluster_wq = alloc_workqueue("ocm_cluster", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (!ocm_cluster_wq)
		return -ENOMEM;
	ocm_patch_wq = alloc_workqueue("ocm_patch", WQ_UNBOUND | WQ_MEM_RECLAIM, WQ_MAX_ACTIVE);
	if (!ocm_patch_wq) {
		destroy_workqueue(ocm_cluster_wq);
		return -ENOMEM;
	}
	ocm_settings = ocm_default_settings;
	ocm_donor = donor;
	ocm_discover_init();
	return 0;
}

void ocm_cluster_exit(void)
{
	ocm_discover_exit();
	destroy_workqueue(ocm_cluster_wq);
	destroy_workqueue(ocm_patch_wq);
	ocm_caps_exit();
}
