/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Where a byte of a store lives. Plain C, also built by the tests.
 *
 * A store is a sequence of bands. A band is OCM_BAND_EXTENTS extents of one size, striped round
 * robin in units of OCM_STRIPE, so that even a short sequential read draws on several donors. Only
 * the last band can be short. Larger stores have larger extents, which keeps registrations few.
 *
 * In a thin store a band is one small extent, so that memory comes and goes in pieces that are
 * contiguous to the user.
 *
 * A large private store has wide stripes, each of which holds a huge folio.
 *
 * Except for those two kinds, this is part of the wire protocol. A named region's layout is
 * never sent: each node works it out from the size. Nodes that differed in any constant here
 * would silently read each other's bytes from the wrong places.
 */
#ifndef OCM_CLUSTER_WIRE_GEOMETRY_H
#define OCM_CLUSTER_WIRE_GEOMETRY_H

#include <linux/types.h>

#define OCM_STRIPE_SHIFT	19
#define OCM_STRIPE		(1U << OCM_STRIPE_SHIFT)
#define OCM_WIDE_STRIPE_SHIFT	21
/* A private store this long has enough wide stripes to spread over its donors. */
#define OCM_WIDE_LENGTH		(16U << OCM_WIDE_STRIPE_SHIFT)
#define OCM_BAND_SHIFT		2
#define OCM_BAND_EXTENTS	(1U << OCM_BAND_SHIFT)
#define OCM_THIN_SHIFT		22
#define OCM_EXTENT_SHIFT_MAX	26
/* Extents grow once a store has more than this: few enough, yet easy to place. */
#define OCM_FEW_EXTENTS		64
/* The largest page size, so that all nodes give a named region the same length. */
#define OCM_NAMED_GRANULE	65536

struct ocm_geometry {
	__u64 length;
	__u32 stripe_shift;
	__u32 extent_shift;
	__u32 band_shift;	/* of the number of extents in a band */
	__u32 nr_extents;
};

/* The length of the store that holds a named region of @size bytes. */
static inline __u64 ocm_named_length(__u64 size)
{
	return size ? ((size - 1) | (OCM_NAMED_GRANULE - 1)) + 1 : OCM_NAMED_GRANULE;
}

static inline __u64 ocm_band_size(const struct ocm_geometry *geo)
{
	return 1ULL << (geo->band_shift + geo->extent_shift);
}

static inline void ocm_geometry_init_striped(struct ocm_geometry *geo, __u64 length,
					     __u32 stripe_shift)
{
	__u64 stripes;

	geo->length = length;
	geo->band_shift = OCM_BAND_SHIFT;
	geo->stripe_shift = stripe_shift;
	geo->extent_shift = stripe_shift;
	while (geo->extent_shift < OCM_EXTENT_SHIFT_MAX &&
	       length > (__u64)OCM_FEW_EXTENTS << geo->extent_shift)
		geo->extent_shift++;

	stripes = (length % ocm_band_size(geo) + (1U << stripe_shift) - 1) >> stripe_shift;
	geo->nr_extents = length / ocm_band_size(geo) * OCM_BAND_EXTENTS +
			  (stripes < OCM_BAND_EXTENTS ? stripes : OCM_BAND_EXTENTS);
}

static inline void ocm_geometry_init(struct ocm_geometry *geo, __u64 length)
{
	ocm_geometry_init_striped(geo, length, OCM_STRIPE_SHIFT);
}

static inline void ocm_geometry_init_private(struct ocm_geometry *geo, __u64 length)
{
	ocm_geometry_init_striped(geo, length, length < OCM_WIDE_LENGTH ? OCM_STRIPE_SHIFT :
									  OCM_WIDE_STRIPE_SHIFT);
}

static inline void ocm_geometry_init_thin(struct ocm_geometry *geo, __u64 length)
{
	geo->length = length;
	geo->band_shift = 0;
	geo->stripe_shift = OCM_THIN_SHIFT;
	geo->extent_shift = OCM_THIN_SHIFT;
	geo->nr_extents = (length + ocm_band_size(geo) - 1) >> OCM_THIN_SHIFT;
}

static inline __u32 ocm_geometry_extent_length(const struct ocm_geometry *geo, __u32 index)
{
	const __u64 stripe = 1U << geo->stripe_shift, round = stripe << geo->band_shift;
	__u64 band = geo->length - (index >> geo->band_shift) * ocm_band_size(geo);
	__u64 before = (__u64)(index & ((1U << geo->band_shift) - 1)) * stripe;
	__u64 rest = band % round > before ? band % round - before : 0;

	if (band >= ocm_band_size(geo))
		return 1U << geo->extent_shift;
	return band / round * stripe + (rest < stripe ? rest : stripe);
}

/* Returns the extent that holds @offset, and in @within the offset there. */
static inline __u32 ocm_geometry_find(const struct ocm_geometry *geo, __u64 offset, __u32 *within)
{
	__u32 band = offset >> (geo->extent_shift + geo->band_shift);
	__u32 stripe = (offset & (ocm_band_size(geo) - 1)) >> geo->stripe_shift;

	*within = (stripe >> geo->band_shift << geo->stripe_shift) +
		  (offset & ((1U << geo->stripe_shift) - 1));
	return (band << geo->band_shift) + (stripe & ((1U << geo->band_shift) - 1));
}

#endif
