// SPDX-License-Identifier: GPL-2.0-only
/* Converts CATALOG messages to and from the wire, for the node that asks and the one that answers. */
#include "cluster/config.h"
#include "cluster/link.h"
#include "cluster/named/catalog.h"
#include "cluster/node_list.h"

static __le64 catalog_encode_ms(bool valid, s64 ms)
{
	return cpu_to_le64(valid ? clamp_t(s64, ms, 0, OCM_WIRE_MAX_MS) : 0);
}

static void catalog_encode(struct ocm_wire_catalog *out, enum ocm_catalog_op op,
			   const struct ocm_catalog_msg *msg, int err)
{
	const struct ocm_catalog_entry *entry = &msg->entry;
	s64 now = ocm_catalog_now();
	unsigned int i;

	memset(out, 0, sizeof(*out));
	out->op = cpu_to_le16(op);
	out->status = cpu_to_le16(ocm_part_status_of(err));
	out->flags = cpu_to_le16(entry->flags);
	out->nr_donors = cpu_to_le16(entry->nr_donors);
	export_uuid(out->uuid, &entry->uuid);
	out->cursor = cpu_to_le64(msg->cursor);
	out->epoch = cpu_to_le64(entry->epoch);
	out->age_ms = catalog_encode_ms(entry->flags & OCM_CATALOG_HAS_AGE, now - entry->created);
	out->version = cpu_to_le64(entry->version);
	out->left_ms = catalog_encode_ms(entry->flags & OCM_CATALOG_EXPIRES, entry->expires - now);
	out->dead = cpu_to_le32(msg->dead);
	ocm_label_encode(&out->label, &entry->label);
	for (i = 0; i < entry->nr_donors; i++) {
		struct in6_addr ip = ocm_addr_ip(&entry->donor[i]);

		memcpy(out->donor[i].ip, &ip, sizeof(ip));
		out->donor[i].port = cpu_to_le16(ocm_addr_port(&entry->donor[i]));
	}
}

/* @in has passed ocm_wire_check(). */
static void catalog_decode(struct ocm_catalog_msg *msg, const struct ocm_wire_catalog *in)
{
	struct ocm_catalog_entry *entry = &msg->entry;
	s64 now = ocm_catalog_now();
	struct in6_addr ip;
	unsigned int i;

	memset(msg, 0, sizeof(*msg));
	entry->flags = le16_to_cpu(in->flags);
	entry->nr_donors = le16_to_cpu(in->nr_donors);
	import_uuid(&entry->uuid, in->uuid);
	msg->cursor = le64_to_cpu(in->cursor);
	entry->epoch = le64_to_cpu(in->epoch);
	entry->created = now - le64_to_cpu(in->age_ms);
	entry->version = le64_to_cpu(in->version);
	entry->expires = now + le64_to_cpu(in->left_ms);
	msg->dead = le32_to_cpu(in->dead);
	ocm_label_decode(&entry->label, &in->label);
	for (i = 0; i < entry->nr_donors; i++) {
		memcpy(&ip, in->donor[i].ip, sizeof(ip));
		ocm_addr_set(&entry->donor[i], &ip, le16_to_cpu(in->donor[i].port));
	}
}

static bool link_has_catalog(const struct ocm_link *link)
{
	return ocm_wire_agreed(&link->handshake.transcript, OCM_WIRE_CATALOGS);
}

bool ocm_node_has_catalog(struct ocm_node *node)
{
	struct ocm_link *link = ocm_node_link(node);
	bool has = !link || link_has_catalog(link);

	if (link)
		ocm_link_put(link);
	return has;
}

static int catalog_exchange(struct ocm_link *link, enum ocm_catalog_op op,
			    struct ocm_catalog_msg *msg)
{
	struct ocm_wire_msg wire;
	int type, err;

	ocm_wire_init(&wire, OCM_WIRE_CATALOG, 0);
	catalog_encode(&wire.catalog, op, msg, 0);
	type = ocm_link_call(link, &wire, ocm_request_timeout());
	if (type < 0)
		return type;
	if (type != OCM_WIRE_CATALOG_ANSWER || le16_to_cpu(wire.catalog.op) != op) {
		ocm_link_fail(link, -EPROTO);
		return -ENOTCONN;
	}
	err = ocm_part_errno(le16_to_cpu(wire.catalog.status));
	if (!err)
		catalog_decode(msg, &wire.catalog);
	return err;
}

int ocm_catalog_call(struct ocm_node *node, enum ocm_catalog_op op, struct ocm_catalog_msg *msg)
{
	struct ocm_link *link = ocm_node_use_link(node);
	int err;

	if (!link)
		return -ENOTCONN;
	err = link_has_catalog(link) ? catalog_exchange(link, op, msg) : -EOPNOTSUPP;
	ocm_link_put(link);
	return err;
}

static bool donor_is_dead(const union ocm_addr *addr)
{
	struct ocm_node *node = ocm_node_list_find(addr);
	bool dead = node && ocm_node_down_for(node, ocm_lease());

	if (node)
		ocm_node_put(node);
	return dead;
}

void ocm_catalog_serve(struct ocm_wire_msg *wire)
{
	enum ocm_catalog_op op = le16_to_cpu(wire->catalog.op);
	__le64 tag = wire->header.tag;
	struct ocm_catalog_msg msg;
	unsigned int i;
	int err;

	catalog_decode(&msg, &wire->catalog);
	err = ocm_catalog_apply(op, &msg);
	msg.dead = 0;
	for (i = 0; op == OCM_CATALOG_GET && i < msg.entry.nr_donors; i++)
		msg.dead |= (u32)donor_is_dead(&msg.entry.donor[i]) << i;
	catalog_encode(&wire->catalog, op, &msg, err);
	ocm_wire_init(wire, OCM_WIRE_CATALOG_ANSWER, 0);
	wire->header.tag = tag;
}
