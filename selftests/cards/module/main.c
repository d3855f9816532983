// SPDX-License-Identifier: GPL-2.0-only
/*
 * Takes over the next software device that is added, and another once that one is gone.
 *
 * An ib_client would be too late: the MAD layer, which is the first client, has by then made
 * a queue pair and mapped its buffers. A class interface hears of the device before any client,
 * and of its removal after the last.
 */
#include <linux/debugfs.h>
#include <linux/module.h>

#include "card.h"

struct card card;

bool card_expect_misuse;
module_param_named(expect_misuse, card_expect_misuse, bool, 0644);
MODULE_PARM_DESC(expect_misuse, "Log misuse without a warning");

static unsigned int max_mr;
module_param(max_mr, uint, 0644);
MODULE_PARM_DESC(max_mr, "If not 0, overrides the profile for the next device");

static unsigned long page_size_cap;
module_param(page_size_cap, ulong, 0644);
MODULE_PARM_DESC(page_size_cap, "If not 0, overrides the profile for the next device");

static const struct card_profile *next_profile;

static int profile_set(const char *name, const struct kernel_param *param)
{
	const struct card_profile *profile = card_profile_find(name);

	if (!profile) {
		pr_err("there is no profile \"%.*s\"\n", (int)strcspn(name, "\n"), name);
		return -EINVAL;
	}
	WRITE_ONCE(next_profile, profile);
	return 0;
}

static int profile_get(char *buffer, const struct kernel_param *param)
{
	return sysfs_emit(buffer, "%s\n", next_profile ? next_profile->name : "");
}

static const struct kernel_param_ops profile_ops = { .set = profile_set, .get = profile_get };
module_param_cb(profile, &profile_ops, NULL, 0644);
MODULE_PARM_DESC(profile, "The card that the next device imitates");

/* The software driver still has its own limits, so most can only be lowered. */
static void card_set_attrs(struct ib_device_attr *attrs, const struct ib_device_attr *wanted)
{
	attrs->vendor_id = wanted->vendor_id;
	attrs->atomic_cap = wanted->atomic_cap;
	attrs->page_size_cap = page_size_cap ?: wanted->page_size_cap;
	attrs->max_mr = max_mr ?: wanted->max_mr;
	attrs->max_fast_reg_page_list_len = wanted->max_fast_reg_page_list_len;
	attrs->max_sgl_rd = wanted->max_sgl_rd;
	attrs->max_send_sge = min(attrs->max_send_sge, wanted->max_send_sge);
	attrs->max_sge_rd = min(attrs->max_sge_rd, wanted->max_sge_rd);
	attrs->max_qp_wr = min(attrs->max_qp_wr, wanted->max_qp_wr);
	attrs->max_qp_rd_atom = min(attrs->max_qp_rd_atom, wanted->max_qp_rd_atom);
	attrs->max_qp_init_rd_atom = min(attrs->max_qp_init_rd_atom, wanted->max_qp_init_rd_atom);
}

/* Keeps misuse.c and the device's removal apart. */
static DEFINE_MUTEX(card_lock);

#ifdef ADD_DEV_TAKES_INTERFACE
static int card_add(struct device *dev, struct class_interface *interface)
#else
static int card_add(struct device *dev)
#endif
{
	struct ib_device *ib = rdma_device_to_ibdev(dev);
	int err;

	/* Each network namespace has an alias of the device. */
	if (dev != &ib->dev || !ib_uses_virt_dma(ib) || card.ib)
		return 0;
	if (refcount_read(&ib->refcount)) {
		pr_err("%s is already in use: delete it and add it again\n", dev_name(dev));
		return 0;
	}

	memset(&card.count, 0, sizeof(card.count));
	card.real = kmemdup(&ib->ops, sizeof(ib->ops), GFP_KERNEL);
	err = card.real ? card_dma_attach(ib) : -ENOMEM;
	/* The caller ignores errors, and tests must not pass on the bare device. */
	if (WARN(err, pr_fmt("cannot take over %s: error %d\n"), dev_name(dev), err)) {
		kfree(card.real);
		return err;
	}

	__module_get(THIS_MODULE);
	card.profile = READ_ONCE(next_profile);
	card_set_attrs(&ib->attrs, &card.profile->attrs);
	card_mr_wrap(ib);
	card_qp_wrap(ib);
	card_cq_wrap(ib);
	mutex_lock(&card_lock);
	card.ib = ib;
	mutex_unlock(&card_lock);
	pr_info("%s imitates %s\n", dev_name(dev), card.profile->name);
	return 0;
}

#ifdef ADD_DEV_TAKES_INTERFACE
static void card_remove(struct device *dev, struct class_interface *interface)
#else
static void card_remove(struct device *dev)
#endif
{
	long keys;

	if (!card.ib || dev != &card.ib->dev)
		return;
	card_mr_free_stuck();
	keys = atomic_long_read(&card.count.keys);
	card_check(!keys, "%ld keys outlive the device", keys);
	card_dma_detach();
	kfree(card.real);
	mutex_lock(&card_lock);
	card.ib = NULL;
	mutex_unlock(&card_lock);
	module_put(THIS_MODULE);
}

static struct class_interface card_interface = { .add_dev = card_add, .remove_dev = card_remove };

#define SHOW(file, name) seq_printf(file, #name " %ld\n", atomic_long_read(&card.count.name))

static int counters_show(struct seq_file *file, void *unused)
{
	unsigned int shift;

	SHOW(file, keys);
	SHOW(file, keys_made);
	SHOW(file, key_commands);
	SHOW(file, longest_page_list);
	SHOW(file, registrations);
	SHOW(file, atomic_registrations);
	SHOW(file, atomics);
	SHOW(file, queue_pairs);
	SHOW(file, queue_pairs_made);
	SHOW(file, dma_mappings);
	SHOW(file, largest_dma_list);
	SHOW(file, bounced_bytes);
	SHOW(file, failed_commands);
	SHOW(file, late_completions);
	SHOW(file, polled_completions);
	SHOW(file, misuses);
	for (shift = ilog2(SZ_4K); shift < ARRAY_SIZE(card.count.registrations_by_shift); shift++)
		seq_printf(file, "registrations_%uk %ld\n", 1U << (shift - 10),
			   atomic_long_read(&card.count.registrations_by_shift[shift]));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(counters);
DEFINE_SHOW_ATTRIBUTE(card_qp);

static int misuse_set(const char *name, const struct kernel_param *param)
{
	bool held;
	int err;

	mutex_lock(&card_lock);
	held = card.ib && ib_device_try_get(card.ib);
	mutex_unlock(&card_lock);
	if (!held)
		return -ENODEV;
	err = card_misuse(name);
	ib_device_put(card.ib);
	return err;
}

static const struct kernel_param_ops misuse_ops = { .set = misuse_set };
module_param_cb(misuse, &misuse_ops, NULL, 0200);
MODULE_PARM_DESC(misuse, "Makes the named mistake, to test the checks");

static struct dentry *card_dir;

static int __init card_init(void)
{
	struct dummy { struct ib_device ib; } *dummy;
	int err;

	if (!next_profile) {
		pr_err("the parameter \"profile\" is needed\n");
		return -EINVAL;
	}

	/* The class is not exported, but every device points to it. */
	dummy = ib_alloc_device(dummy, ib);
	if (!dummy)
		return -ENOMEM;
	card_interface.class = dummy->ib.dev.class;
	ib_dealloc_device(&dummy->ib);
	err = class_interface_register(&card_interface);
	if (err)
		return err;

	card_dir = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("counters", 0444, card_dir, NULL, &counters_fops);
	debugfs_create_file("queue_pairs", 0444, card_dir, NULL, &card_qp_fops);
	return 0;
}
module_init(card_init);

static void __exit card_exit(void)
{
	debugfs_remove(card_dir);
	class_interface_unregister(&card_interface);
}
module_exit(card_exit);

MODULE_DESCRIPTION("Makes a software RDMA device behave like a card, for tests");
MODULE_LICENSE("GPL");
