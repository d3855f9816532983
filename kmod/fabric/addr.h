/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_FABRIC_ADDR_H
#define OCM_FABRIC_ADDR_H

#include <net/ipv6.h>

/* Always built by ocm_addr_set(), so that equal addresses have equal bytes. */
union ocm_addr {
	struct sockaddr sa;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* @ip is IPv6, or IPv4-mapped. */
static inline void ocm_addr_set(union ocm_addr *addr, const struct in6_addr *ip, u16 port)
{
	memset(addr, 0, sizeof(*addr));
	if (ipv6_addr_v4mapped(ip)) {
		addr->v4.sin_family = AF_INET;
		addr->v4.sin_addr.s_addr = ip->s6_addr32[3];
		addr->v4.sin_port = htons(port);
	} else {
		addr->v6.sin6_family = AF_INET6;
		addr->v6.sin6_addr = *ip;
		addr->v6.sin6_port = htons(port);
	}
}

static inline struct in6_addr ocm_addr_ip(const union ocm_addr *addr)
{
	struct in6_addr ip;

	if (addr->sa.sa_family == AF_INET6)
		return addr->v6.sin6_addr;
	ipv6_addr_set_v4mapped(addr->v4.sin_addr.s_addr, &ip);
	return ip;
}

static inline u16 ocm_addr_port(const union ocm_addr *addr)
{
	return ntohs(addr->sa.sa_family == AF_INET6 ? addr->v6.sin6_port : addr->v4.sin_port);
}

static inline int ocm_addr_cmp(const union ocm_addr *a, const union ocm_addr *b)
{
	return memcmp(a, b, sizeof(*a));
}

#endif
