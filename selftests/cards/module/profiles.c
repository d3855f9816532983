// SPDX-License-Identifier: GPL-2.0-only
/*
 * The cards. Paths are those of Linux 6.12, under drivers/infiniband/hw/. Where a driver
 * only passes on what the firmware says, the comment says "firmware", and the value is a guess.
 */
#include <linux/pci_ids.h>

#include "card.h"

/* cxgb4/provider.c: c4iw_query_device(). The limits are in cxgb4/t4.h. */
#define CXGB4_ATTRS(list_len) {							\
	.vendor_id = PCI_VENDOR_ID_CHELSIO,					\
	.atomic_cap = IB_ATOMIC_NONE,						\
	.page_size_cap = GENMASK_ULL(27, 12),	/* T4_PAGESIZE_MASK */		\
	.max_fast_reg_page_list_len = list_len,	/* t4_max_fr_depth() */		\
	.max_send_sge = 17,			/* T4_MAX_WRITE_SGE */		\
	.max_sge_rd = 1,							\
	.max_qp_rd_atom = 32,			/* cxgb4/cm.c: c4iw_max_read_depth */ \
	.max_qp_init_rd_atom = 32,						\
	.max_qp_wr = SZ_8K,			/* firmware */			\
	.max_mr = SZ_64K,			/* firmware */			\
}

static const struct card_profile profiles[] = {
	{
		.name = "mlx5",
		/* mlx5/main.c: mlx5_ib_query_device() */
		.attrs = {
			.vendor_id = 0x0002c9,			/* an OUI: mlx5_query_vendor_id() */
			.atomic_cap = IB_ATOMIC_HCA,		/* get_atomic_caps() */
			.page_size_cap = GENMASK_ULL(63, 12),
			.max_send_sge = 30,			/* in an entry of 512 bytes */
			.max_sge_rd = 30,			/* MLX5_MAX_SGE_RD */
			.max_sgl_rd = 3,			/* firmware, as are the rest */
			.max_fast_reg_page_list_len = SZ_64K,
			.max_qp_rd_atom = 16,
			.max_qp_init_rd_atom = 16,
			.max_qp_wr = SZ_8K,
			.max_mr = SZ_16M,
		},
		/* mlx5/wr.c: handle_qpt_rc() */
		.refuses_atomics = true,
	}, {
		.name = "irdma",
		/* irdma/verbs.c: irdma_query_device(), and irdma/icrdma_hw.c: icrdma_init_hw() */
		.attrs = {
			.vendor_id = PCI_VENDOR_ID_INTEL,
			.atomic_cap = IB_ATOMIC_NONE,
			.page_size_cap = SZ_4K | SZ_2M | SZ_1G,
			.max_fast_reg_page_list_len = SZ_256K,	/* IRDMA_MAX_PAGES_PER_FMR */
			.max_send_sge = 13,			/* IRDMA_MAX_WQ_FRAGMENT_COUNT */
			.max_sge_rd = 13,			/* IRDMA_MAX_SGE_RD */
			.max_qp_rd_atom = 127,			/* ICRDMA_MAX_IRD_SIZE */
			.max_qp_init_rd_atom = 255,		/* ICRDMA_MAX_ORD_SIZE */
			.max_qp_wr = 4063,			/* IRDMA_MAX_QP_WRS() */
			.max_mr = SZ_1M,			/* firmware */
		},
		/*
		 * irdma/pble.c: get_lvl1_lvl2_pble() may give a longer list two levels, and
		 * irdma/verbs.c: irdma_post_send() tells the card that it has one.
		 */
		.safe_list_len = 512,
		/* irdma/verbs.c: irdma_alloc_mr() */
		.keys_sized_by_page_size = true,
	}, {
		.name = "bnxt_re",
		/* bnxt_re/ib_verbs.c: bnxt_re_query_device() */
		.attrs = {
			.vendor_id = PCI_VENDOR_ID_BROADCOM,
			.atomic_cap = IB_ATOMIC_GLOB,
			.page_size_cap = GENMASK_ULL(30, 12),	/* BNXT_RE_PAGE_SIZE_SUPPORTED */
			.max_fast_reg_page_list_len = 512,	/* MAX_PBL_LVL_1_PGS */
			/* bnxt_re/qplib_sp.c: bnxt_qplib_get_dev_attr() */
			.max_send_sge = 6,
			.max_sge_rd = 6,
			.max_qp_rd_atom = 126,
			.max_qp_init_rd_atom = 126,
			.max_qp_wr = SZ_8K,			/* firmware */
			/* bnxt_re/main.c: bnxt_re_limit_pf_res() */
			.max_mr = SZ_256K,
		},
	}, {
		.name = "cxgb4",
		.attrs = CXGB4_ATTRS(128),
	}, {
		/* Without DSGL, a page list must fit in the work request. */
		.name = "cxgb4_no_dsgl",
		.attrs = CXGB4_ATTRS(32),
	},
};

const struct card_profile *card_profile_find(const char *name)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(profiles); i++) {
		if (sysfs_streq(name, profiles[i].name))
			return &profiles[i];
	}
	return NULL;
}
