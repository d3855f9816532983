/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_ADDR_H
#define OCMCTL_ADDR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <net/if.h>
#include <sys/socket.h>

#include "units.h"

/* Unused bytes are zero, so that addresses compare as memory. */
struct addr {
	uint8_t len;	/* 4, 16, or 0 for none */
	uint8_t bytes[16];
};

/* An address of this machine. */
struct local_addr {
	struct addr addr;
	struct addr mask;
	char interface[IF_NAMESIZE];
	bool running;
};

bool addr_parse(struct addr *addr, const char *text);
bool addr_from_socket(struct addr *addr, const struct sockaddr *socket);
struct label addr_label(const struct addr *addr);
int addr_compare(const void *a, const void *b);
bool addr_is_loopback(const struct addr *addr);
/* False for an address by which other machines cannot reach this one, such as link-local IPv6. */
bool addr_is_routable(const struct addr *addr);
bool addr_in_subnet(const struct addr *addr, const struct local_addr *subnet);

/* The routable addresses of this machine; the list ends with an empty one. */
const struct local_addr *local_addrs(void);
const struct local_addr *local_addr_find(const struct addr *addr);

#endif
