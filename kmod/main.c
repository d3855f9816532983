// SPDX-License-Identifier: GPL-2.0-only
/* Starts the layers from the bottom up, and stops them from the top down. */
#include <linux/module.h>

#include "api/fs/fs.h"
#include "api/ioctl/ioctl.h"
#include "api/monitor/monitor.h"
#include "api/netlink/netlink.h"
#include "cluster/cluster.h"
#include "donor/donor.h"
#include "named/named.h"

/* Offsets and the peers' ids are used as unsigned longs. */
static_assert(BITS_PER_LONG == 64, "Oncilla needs a 64-bit kernel");

static int __init ocm_init(void)
{
	int err;

	err = ocm_fabric_init();
	if (err)
		return err;
	err = ocm_cluster_init(&ocm_donor_ops);
	if (err)
		goto exit_fabric;
	err = ocm_store_init();
	if (err)
		goto exit_cluster;
	err = ocm_named_init();
	if (err)
		goto exit_store;
	err = ocm_region_init(ocm_netlink_region_event);
	if (err)
		goto exit_named;
	err = ocm_netlink_init();
	if (err)
		goto exit_region;
	err = ocm_chardev_init();
	if (err)
		goto exit_netlink;
	err = ocm_fs_init();
	if (err)
		goto exit_chardev;
	return 0;

exit_chardev:
	ocm_chardev_exit();
	ocm_region_wait_for_all();
exit_netlink:
	ocm_netlink_exit();
	ocm_swap_exit();
	ocm_admin_leave();
	ocm_swapper_tags_exit();
exit_region:
	ocm_region_exit();
exit_named:
	ocm_named_exit();
exit_store:
	ocm_store_exit();
exit_cluster:
	ocm_cluster_exit();
exit_fabric:
	ocm_fabric_exit();
	return err;
}

static void __exit ocm_exit(void)
{
	ocm_fs_exit();
	ocm_chardev_exit();
	/* Destroying a region sends a netlink event, so wait before unregistering the family. */
	ocm_region_wait_for_all();
	ocm_netlink_exit();
	ocm_swap_exit();
	ocm_admin_leave();
	ocm_swapper_tags_exit();
	ocm_region_exit();
	ocm_named_exit();
	ocm_store_exit();
	ocm_cluster_exit();
	ocm_fabric_exit();
}

module_init(ocm_init);
module_exit(ocm_exit);
MODULE_DESCRIPTION("Map the memory of other machines over RDMA");
MODULE_LICENSE("GPL");
MODULE_VERSION("1.1.0");
MODULE_SOFTDEP("pre: hmac sha256");
