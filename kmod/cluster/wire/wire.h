/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The messages between a borrower, which asks, and a donor, which lends it memory.
 * Documentation/protocol.rst has the exchanges. Numbers are little-endian, and reserved fields are
 * zero. This folder also builds in user space, for the tests.
 *
 * Released numbers and layouts never change. A node ends the link over a type, status or flag
 * that it does not know, so a new one needs a bit in OCM_WIRE_FEATURES.
 */
#ifndef OCM_CLUSTER_WIRE_WIRE_H
#define OCM_CLUSTER_WIRE_WIRE_H

#include <linux/types.h>

#include "wire_catalog.h"
#include "wire_part.h"

#define OCM_WIRE_MAGIC		0x4c434e4f	/* "ONCL" */
#define OCM_WIRE_VERSION_MIN	1
#define OCM_WIRE_VERSION_MAX	1

/* Lanes may join at any time after WELCOME, and there may be OCM_WIRE_MAX_LATE_LANES. */
#define OCM_WIRE_LATE_LANES	1ULL
/* WELCOME has a key_serial. Without this, the first GRANT of an extent on a link makes new keys. */
#define OCM_WIRE_KEPT_KEYS	2ULL
/* The donor has a catalog, and takes CATALOG. */
#define OCM_WIRE_CATALOGS	4ULL
#define OCM_WIRE_FEATURES	(OCM_WIRE_LATE_LANES | OCM_WIRE_KEPT_KEYS | OCM_WIRE_CATALOGS)

#define OCM_WIRE_MSG_SIZE	1024
#define OCM_WIRE_REQUESTS	8	/* unanswered, besides one heartbeat */
#define OCM_WIRE_LANES		3	/* queue pairs for RDMA in a link, at least */
#define OCM_WIRE_MAX_LANES	10
#define OCM_WIRE_MAX_LATE_LANES	16

#define OCM_WIRE_NONCE_SIZE	32
#define OCM_WIRE_MAC_SIZE	32
#define OCM_WIRE_TOKEN_SIZE	16
#define OCM_WIRE_ACCOUNT_SIZE	16
#define OCM_WIRE_PROOFS		2

#define OCM_WIRE_BLOCK		4096
#define OCM_WIRE_EXTENT_SHIFT	26	/* the longest extent */
#define OCM_WIRE_KEY_SHIFT	19	/* the least that one key covers */
#define OCM_WIRE_MAX_KEYS	(1 << (OCM_WIRE_EXTENT_SHIFT - OCM_WIRE_KEY_SHIFT))
#define OCM_WIRE_MAX_FREE	64
#define OCM_WIRE_MAX_TEXT	896

/* The stage is a buffer on the donor. Each of its slots holds the data and bitmap of one PATCH. */
#define OCM_WIRE_MAX_PATCH	65536
#define OCM_WIRE_STAGE_SLOTS	4
#define OCM_WIRE_SLOT_SIZE	(OCM_WIRE_MAX_PATCH + OCM_WIRE_MAX_PATCH / 8)

/* The private data of a connect request. */
struct ocm_wire_connect {
	__le32 magic;
	__u8 lane;			/* 0: control; else a lane, from 1 */
	__u8 extra_lanes;		/* of the link, beyond OCM_WIRE_LANES; lanes only */
	__u8 reserved[2];
	__u8 token[OCM_WIRE_TOKEN_SIZE];	/* lanes only */
};

/* With the sender, and the member of &struct ocm_wire_msg that is the body. */
enum ocm_wire_type {
	OCM_WIRE_HELLO = 1,		/* borrower: hello */
	OCM_WIRE_CHALLENGE = 2,		/* donor: challenge */
	OCM_WIRE_PROOF = 3,		/* borrower: proof */
	OCM_WIRE_WELCOME = 4,		/* donor: welcome */
	OCM_WIRE_REFUSED = 5,		/* donor: nothing; the key is wrong */
	OCM_WIRE_PING = 6,		/* borrower: ping */
	OCM_WIRE_ALLOC = 7,		/* borrower: alloc */
	OCM_WIRE_GRANT = 8,		/* borrower: grant */
	OCM_WIRE_FREE = 9,		/* borrower: free */
	OCM_WIRE_BYE = 10,		/* borrower: nothing; frees everything */
	OCM_WIRE_REPLY = 11,		/* donor: reply */
	OCM_WIRE_CLONE = 12,		/* borrower: clone */
	OCM_WIRE_ASK = 13,		/* borrower: text */
	OCM_WIRE_ANSWER = 14,		/* donor: text */
	OCM_WIRE_PART = 15,		/* borrower: part */
	OCM_WIRE_PART_ANSWER = 16,	/* donor: part */
	OCM_WIRE_STAGE = 17,		/* borrower: nothing; the reply has one key */
	OCM_WIRE_PATCH = 18,		/* borrower: patch */
	OCM_WIRE_CATALOG = 19,		/* borrower: catalog */
	OCM_WIRE_CATALOG_ANSWER = 20,	/* donor: catalog */
	OCM_WIRE_TYPES
};

enum ocm_wire_status {
	OCM_WIRE_OK = 0,
	OCM_WIRE_NO_MEMORY = 1,
	OCM_WIRE_OVER_CAP = 2,
	OCM_WIRE_NO_EXTENT = 3,
	OCM_WIRE_EXISTS = 4,
	OCM_WIRE_STATUSES
};

struct ocm_wire_header {
	__le32 magic;
	__le16 type;
	__le16 length;			/* of the whole message */
	__le64 tag;			/* a reply repeats its request's */
};

/* Opens HELLO and CHALLENGE. The same in every version, so any two nodes can compare versions. */
struct ocm_wire_greeting {
	__le16 version_min;
	__le16 version_max;
	__le16 port;			/* where the sender listens */
	__le16 mtu;			/* the sender's RDMA MTU, in bytes */
	__le64 features;		/* those that both sides set apply */
	__u8 nonce[OCM_WIRE_NONCE_SIZE];
};

struct ocm_wire_hello {
	struct ocm_wire_greeting greeting;
	__u8 account[OCM_WIRE_ACCOUNT_SIZE];	/* secret name of what the borrower holds there */
};

/* One MAC for each key that the borrower holds, the newest first. */
struct ocm_wire_proof {
	__u8 mac[OCM_WIRE_PROOFS][OCM_WIRE_MAC_SIZE];
};

/* What the donor has for this borrower, in bytes. In WELCOME and in every REPLY. */
struct ocm_wire_offer {
	__le64 lend;			/* the most that it lends to all borrowers */
	__le64 free;			/* what it could lend now */
	__le64 allowance;		/* what this borrower's cap has left */
	__le64 excess;			/* what this borrower should give back */
	__le64 notices;			/* counts times that a part it uses was frozen or freed */
};

#define OCM_WIRE_RESUMED	1U	/* the donor still has the account's extents */

struct ocm_wire_welcome {
	struct ocm_wire_offer offer;
	__le32 flags;
	__le32 key_serial;		/* while it stays the same, so do the extents' keys; or 0 */
	__u8 mac[OCM_WIRE_MAC_SIZE];
};

#define OCM_WIRE_STUCK		1U	/* no room elsewhere for the excess */

struct ocm_wire_ping {
	__le32 flags;
	__le32 reserved;
};

struct ocm_wire_alloc {
	__le64 id;			/* chosen by the borrower */
	__le32 length;			/* whole blocks */
	__le32 reserved;
};

/* As ALLOC, but the new extent is a copy of @source. */
struct ocm_wire_clone {
	__le64 id;
	__le64 source;
};

/* As many bytes as the message's length says. survey.h has their format. */
struct ocm_wire_text {
	__u8 byte[OCM_WIRE_MAX_TEXT];
};

/* The slot holds @length bytes and then a bit for each. Those whose bits are set are stored. */
struct ocm_wire_patch {
	__le64 id;			/* of a view */
	__le32 offset;			/* both are whole blocks */
	__le32 length;
	__le32 slot;
	__le32 reserved;
};

struct ocm_wire_grant {
	__le64 id;
};

/* As many ids as the message's length says. */
struct ocm_wire_free {
	__le64 id[OCM_WIRE_MAX_FREE];
};

/*
 * A successful reply to ALLOC, CLONE or GRANT has keys. Byte n of the extent is at address n
 * under key[n >> key_shift]. The message ends with its last key.
 */
struct ocm_wire_reply {
	struct ocm_wire_offer offer;
	__le32 status;
	__le16 key_shift;
	__le16 nr_keys;
	__le32 key[OCM_WIRE_MAX_KEYS];
};

struct ocm_wire_msg {
	struct ocm_wire_header header;
	union {
		struct ocm_wire_hello hello;
		struct ocm_wire_greeting challenge;
		struct ocm_wire_proof proof;
		struct ocm_wire_welcome welcome;
		struct ocm_wire_ping ping;
		struct ocm_wire_alloc alloc;
		struct ocm_wire_clone clone;
		struct ocm_wire_text text;
		struct ocm_wire_grant grant;
		struct ocm_wire_free free;
		struct ocm_wire_reply reply;
		struct ocm_wire_part part;
		struct ocm_wire_patch patch;
		struct ocm_wire_catalog catalog;
	};
};

/* What a MAC is for: its first input byte. A lane's token adds the lane. */
#define OCM_WIRE_FOR_PROOF	0x01
#define OCM_WIRE_FOR_WELCOME	0x02
#define OCM_WIRE_FOR_LANE	0x10

/*
 * Never sent. Every MAC is the HMAC-SHA256 of its purpose byte and this structure; WELCOME's also
 * covers the fields before the MAC. Each side fills in the addresses as it sees them, so a
 * handshake relayed through a third machine fails.
 */
struct ocm_wire_transcript {
	struct ocm_wire_hello hello;
	struct ocm_wire_greeting challenge;
	__u8 borrower[16];		/* IPv6, or IPv4-mapped */
	__u8 donor[16];
};

/* Whether both sides have set @feature. */
int ocm_wire_agreed(const struct ocm_wire_transcript *transcript, __u64 feature);

/* Fills in a header. @count is the number of ids, keys or bytes of text, else 0. */
void ocm_wire_init(struct ocm_wire_msg *msg, enum ocm_wire_type type, unsigned int count);

/* Returns the type of the @size bytes at @msg if they are well formed, else -EPROTO. */
int ocm_wire_check(const struct ocm_wire_msg *msg, unsigned long size);

/* Returns the lane that a connect request asks for, or -EPROTO. */
int ocm_wire_check_connect(const struct ocm_wire_connect *request, unsigned long size);

/* The ids in a FREE that passed ocm_wire_check(). */
unsigned int ocm_wire_free_count(const struct ocm_wire_msg *msg);

/* Likewise, the bytes of text in an ASK or an ANSWER. */
unsigned int ocm_wire_text_size(const struct ocm_wire_msg *msg);

/* The version to speak with the sender of @greeting, or -EPROTONOSUPPORT. */
int ocm_wire_version(const struct ocm_wire_greeting *greeting);

#endif
