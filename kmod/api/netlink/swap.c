// SPDX-License-Identifier: GPL-2.0-only
/* The netlink commands that make, list and remove block devices. */
#include <linux/sched/signal.h>
#include <linux/xarray.h>

#include "api/netlink/netlink.h"
#include "api/swap/disk.h"

/* The kernel supports no more swap areas than this. */
#define MAX_DISKS	32

/* By id. A disk that is being made or destroyed has no entry, but its id is reserved. */
static DEFINE_XARRAY_ALLOC(disks);
/* Held to remove an entry from disks, and to use one. */
static DEFINE_MUTEX(disks_lock);

static bool nl_put_swap(struct sk_buff *skb, const void *item)
{
	const struct ocm_disk *disk = item;
	struct ocm_store_status status;

	ocm_store_status(disk->store, &status);
	return nl_put_u64(skb, OCM_A_ID, disk->id) ||
	       nla_put_string(skb, OCM_A_NAME, disk->gendisk->disk_name) ||
	       nl_put_u64(skb, OCM_A_LENGTH, disk->length) ||
	       nla_put_u32(skb, OCM_A_COPIES, status.copies) ||
	       nla_put_u32(skb, OCM_A_ENCRYPT, status.encrypted) ||
	       (disk->reserve && nla_put_flag(skb, OCM_A_RESERVE)) ||
	       nla_put_u32(skb, OCM_A_HEALTH, status.health) ||
	       nl_put_u64(skb, OCM_A_USED, status.placed) ||
	       nl_put_u64(skb, OCM_A_DEGRADED, min(status.degraded, disk->length)) ||
	       nl_put_u64(skb, OCM_A_LOST, min(status.lost, disk->length)) ||
	       nl_put_u64(skb, OCM_A_READ, atomic64_read(&disk->read)) ||
	       nl_put_u64(skb, OCM_A_WRITTEN, atomic64_read(&disk->written));
}

static int nl_swap_error(struct genl_info *info, int err)
{
	switch (err) {
	case -ENETDOWN:
		return refuse(info, err, "this node is not up");
	case -ENODEV:
		return refuse(info, err, "this node's RDMA device is gone");
	case -EHOSTUNREACH:
		return refuse(info, err, "no other node answers, and a node never swaps to itself");
	case -EKEYREJECTED:
		return refuse(info, err, "the nodes that answer have another cluster key");
	case -EPROTONOSUPPORT:
		return refuse(info, err, "the nodes that answer share no protocol version with this one");
	case -ENOSPC:
		return refuse(info, err, "there are fewer other nodes, or failure domains, than copies");
	case -ENOMEM:
		return refuse(info, err, "the other nodes have too little to lend");
	case -EDQUOT:
		return refuse(info, err, "a cap on the user, the cgroup or this node would be passed");
	case -ENOPKG:
		return refuse(info, err, "this kernel has no gcm(aes) to encrypt with");
	default:
		return err;
	}
}

/* Returns a device that is not in the table yet. */
static struct ocm_disk *nl_swap_create(struct genl_info *info, u32 id, u64 length)
{
	struct nlattr *copies = info->attrs[OCM_A_COPIES], *encrypt = info->attrs[OCM_A_ENCRYPT];
	struct ocm_disk *disk;

	disk = ocm_disk_create(id, PAGE_ALIGN(length), copies ? nla_get_u32(copies) : 0,
			       nla_get_flag(info->attrs[OCM_A_RESERVE]),
			       encrypt && nla_get_u32(encrypt));
	if (IS_ERR(disk))
		return ERR_PTR(nl_swap_error(info, PTR_ERR(disk)));

	/* A caller that is being killed would never learn of the new device. */
	if (fatal_signal_pending(current) && ocm_disk_retire(disk)) {
		ocm_disk_destroy(disk);
		return ERR_PTR(-EINTR);
	}
	return disk;
}

int ocm_nl_swap_add(struct sk_buff *skb, struct genl_info *info)
{
	u64 length = info->attrs[OCM_A_LENGTH] ? nla_get_u64(info->attrs[OCM_A_LENGTH]) : 0;
	int err = ocm_nl_require_admin(skb, info);
	struct sk_buff *reply;
	struct ocm_disk *disk;
	void *header;
	u32 id;

	if (err)
		return err;
	if (!length)
		return refuse(info, -EINVAL, "a device needs a length");
	if (length > OCM_MAX_LENGTH)
		return refuse(info, -EFBIG, "a device holds at most 64 TiB");

	err = xa_alloc(&disks, &id, NULL, XA_LIMIT(0, MAX_DISKS - 1), GFP_KERNEL);
	if (err == -EBUSY)
		return refuse(info, -EMFILE, "there are " __stringify(MAX_DISKS) " devices already");
	if (err)
		return err;

	/* Allocate the reply first: once the device can be opened, it may not be removable. */
	reply = genlmsg_new(GENLMSG_DEFAULT_SIZE, GFP_KERNEL);
	header = reply ? genlmsg_put_reply(reply, info, &ocm_family, 0, OCM_CMD_SWAP_ADD) : NULL;
	disk = header ? nl_swap_create(info, id, length) : ERR_PTR(-ENOMEM);
	if (IS_ERR(disk)) {
		nlmsg_free(reply);
		xa_release(&disks, id);
		return PTR_ERR(disk);
	}

	WARN_ON_ONCE(nl_put_swap(reply, disk));
	genlmsg_end(reply, header);
	/* The slot is reserved, so this cannot fail. */
	xa_store(&disks, id, disk, GFP_KERNEL);
	return genlmsg_reply(reply, info);
}

int ocm_nl_swap_del(struct sk_buff *skb, struct genl_info *info)
{
	int err = ocm_nl_require_admin(skb, info);
	struct ocm_disk *disk;
	unsigned long id;

	if (err)
		return err;
	if (!info->attrs[OCM_A_ID])
		return refuse(info, -EINVAL, "the device's id is missing");
	id = nla_get_u64(info->attrs[OCM_A_ID]);

	mutex_lock(&disks_lock);
	disk = xa_load(&disks, id);
	if (!disk)
		err = refuse(info, -ENOENT, "no device has that id");
	else if (!ocm_disk_retire(disk))
		err = refuse(info, -EBUSY, "the device is open, mounted or swapped to");
	else
		xa_store(&disks, id, NULL, GFP_KERNEL);
	mutex_unlock(&disks_lock);
	if (err)
		return err;

	ocm_disk_destroy(disk);
	xa_release(&disks, id);
	return 0;
}

int ocm_nl_dump_swaps(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct ocm_disk *disk;
	unsigned long id;

	mutex_lock(&disks_lock);
	xa_for_each_start(&disks, id, disk, cb->args[0]) {
		if (!ocm_nl_dump_one(skb, cb, OCM_CMD_SWAP_GET, nl_put_swap, disk))
			break;
		cb->args[0] = id + 1;
	}
	mutex_unlock(&disks_lock);
	return skb->len;
}

void ocm_swap_exit(void)
{
	struct ocm_disk *disk;
	unsigned long id;

	xa_for_each(&disks, id, disk)
		ocm_disk_destroy(disk);
	xa_destroy(&disks);
}
