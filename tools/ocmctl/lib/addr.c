// SPDX-License-Identifier: GPL-2.0-only
/* IPv4 and IPv6 addresses, and which of them are this machine's. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <string.h>

#include "addr.h"
#include "util.h"

static void addr_set(struct addr *addr, const void *bytes, size_t len)
{
	*addr = (struct addr){ .len = len };
	memcpy(addr->bytes, bytes, len);
}

bool addr_parse(struct addr *addr, const char *text)
{
	struct in6_addr in6;
	struct in_addr in;

	if (inet_pton(AF_INET, text, &in) == 1)
		addr_set(addr, &in, 4);
	else if (inet_pton(AF_INET6, text, &in6) != 1)
		return false;
	else if (IN6_IS_ADDR_V4MAPPED(&in6))
		addr_set(addr, in6.s6_addr + 12, 4);
	else
		addr_set(addr, &in6, 16);
	return true;
}

bool addr_from_socket(struct addr *addr, const struct sockaddr *socket)
{
	if (socket && socket->sa_family == AF_INET)
		addr_set(addr, &((const struct sockaddr_in *)socket)->sin_addr, 4);
	else if (socket && socket->sa_family == AF_INET6)
		addr_set(addr, &((const struct sockaddr_in6 *)socket)->sin6_addr, 16);
	else
		return false;
	return true;
}

struct label addr_label(const struct addr *addr)
{
	struct label label = {};

	if (addr->len)
		inet_ntop(addr->len == 4 ? AF_INET : AF_INET6, addr->bytes, label.text,
			  sizeof(label.text));
	return label;
}

int addr_compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct addr));
}

bool addr_is_loopback(const struct addr *addr)
{
	if (addr->len == 4)
		return addr->bytes[0] == IN_LOOPBACKNET;
	return !memcmp(addr->bytes, in6addr_loopback.s6_addr, 16);
}

bool addr_is_routable(const struct addr *addr)
{
	struct in6_addr in6;

	if (!addr->len || addr_is_loopback(addr))
		return false;
	if (addr->len == 4)
		return addr->bytes[0] && (addr->bytes[0] & 0xf0) != 0xe0 && addr->bytes[0] != 0xff;
	memcpy(&in6, addr->bytes, sizeof(in6));
	return !IN6_IS_ADDR_UNSPECIFIED(&in6) && !IN6_IS_ADDR_LINKLOCAL(&in6) &&
	       !IN6_IS_ADDR_MULTICAST(&in6);
}

bool addr_in_subnet(const struct addr *addr, const struct local_addr *subnet)
{
	for (size_t i = 0; i < addr->len; i++)
		if ((addr->bytes[i] ^ subnet->addr.bytes[i]) & subnet->mask.bytes[i])
			return false;
	return addr->len == subnet->addr.len;
}

const struct local_addr *local_addrs(void)
{
	static struct local_addr *list;
	struct ifaddrs *all;
	size_t count = 0;

	if (list)
		return list;
	if (getifaddrs(&all))
		die_errno("cannot list this machine's addresses");
	for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
		struct local_addr local = { .running = one->ifa_flags & IFF_RUNNING };

		if (!addr_from_socket(&local.addr, one->ifa_addr) ||
		    !addr_from_socket(&local.mask, one->ifa_netmask) ||
		    !addr_is_routable(&local.addr))
			continue;
		/* "eth0:1" is a label on eth0. */
		snprintf(local.interface, sizeof(local.interface), "%.*s",
			 (int)strcspn(one->ifa_name, ":"), one->ifa_name);
		list = grow(list, count, sizeof(*list));
		list[count++] = local;
	}
	freeifaddrs(all);
	list = grow(list, count, sizeof(*list));
	return list;
}

const struct local_addr *local_addr_find(const struct addr *addr)
{
	for (const struct local_addr *local = local_addrs(); local->addr.len; local++)
		if (!addr_compare(&local->addr, addr))
			return local;
	return NULL;
}
