// SPDX-License-Identifier: GPL-2.0-only
/* RDMA devices as sysfs shows them, and setting up Soft-RoCE. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <rdma/rdma_netlink.h>

#include "rdma.h"
#include "util.h"

#define NET_CLASS	"/sys/class/net"
#define MAX_STACKING	8	/* of interfaces, as in the kernel */
/* vm.min_free_kbytes: several times what a node has in flight, or 1/16 of a small machine. */
#define RESERVE_KIB	32768L
#define RESERVE_SHARE	16

/* The rest of the first path that starts with NET_CLASS/@interface/@prefix. */
static bool find_net_entry(const char *interface, const char *prefix, char *rest, size_t size)
{
	char *pattern = xasprintf(NET_CLASS "/%s/%s*", interface, prefix);
	bool found;
	glob_t paths;

	found = !glob(pattern, 0, NULL, &paths);
	if (found)
		snprintf(rest, size, "%s", paths.gl_pathv[0] + strlen(pattern) - 1);
	globfree(&paths);
	free(pattern);
	return found;
}

/* RoCE and iWARP ports have a GID for each interface that they serve, VLANs and bonds too. */
static bool find_by_gid(const char *interface, struct rdma_port *port)
{
	char name[IF_NAMESIZE + 1];
	bool found = false;
	glob_t paths;

	if (glob(RDMA_CLASS "/*/ports/*/gid_attrs/ndevs/*", 0, NULL, &paths))
		paths.gl_pathc = 0;
	for (size_t i = 0; !found && i < paths.gl_pathc; i++) {
		const char *device = paths.gl_pathv[i] + strlen(RDMA_CLASS "/");
		int len = strcspn(device, "/");

		found = read_text(name, sizeof(name), "%s", paths.gl_pathv[i]) &&
			!strcmp(name, interface);
		snprintf(port->device, sizeof(port->device), "%.*s", len, device);
		port->number = strtoul(device + len + strlen("/ports/"), NULL, 10);
	}
	globfree(&paths);
	return found;
}

/* An IPoIB interface shares its PCI device with the port, or sits on one that does. */
static bool find_by_ipoib(const char *interface, struct rdma_port *port)
{
	char name[IF_NAMESIZE], text[16];

	if (!read_text(text, sizeof(text), NET_CLASS "/%s/type", interface) ||
	    strcmp(text, "32") != 0)
		return false;
	snprintf(name, sizeof(name), "%s", interface);
	for (int depth = 0; depth < MAX_STACKING; depth++) {
		if (find_net_entry(name, "device/infiniband/", port->device, sizeof(port->device))) {
			read_text(text, sizeof(text), NET_CLASS "/%s/dev_port", name);
			port->number = strtoul(text, NULL, 10) + 1;
			return true;
		}
		if (!find_net_entry(name, "lower_", name, sizeof(name)))
			break;
	}
	return false;
}

bool rdma_find_port(const char *interface, struct rdma_port *port)
{
	return find_by_ipoib(interface, port) || find_by_gid(interface, port);
}

bool rdma_is_soft_roce(const struct rdma_port *port, char parent[IF_NAMESIZE])
{
	char text[IF_NAMESIZE + 1];

	if (!read_text(text, sizeof(text), RDMA_CLASS "/%s/node_desc", port->device) ||
	    strcmp(text, "rxe") != 0 ||
	    !read_text(text, sizeof(text), RDMA_CLASS "/%s/parent", port->device))
		return false;
	snprintf(parent, IF_NAMESIZE, "%.*s", IF_NAMESIZE - 1, text);
	return true;
}

/*
 * rxe refuses a VLAN, and serves it from the interface below. It takes packets
 * only from the interface that they arrive on, so a bond needs it on the bond
 * itself rather than on a member.
 */
void soft_roce_parent(const char *interface, char parent[IF_NAMESIZE])
{
	char uevent[256];

	snprintf(parent, IF_NAMESIZE, "%s", interface);
	while (read_text(uevent, sizeof(uevent), NET_CLASS "/%s/uevent", parent) &&
	       strstr(uevent, "DEVTYPE=vlan"))
		if (!find_net_entry(parent, "lower_", parent, IF_NAMESIZE))
			break;
}

/* As "rdma link add @device type rxe netdev @parent", which also loads the driver. */
static int add_rxe_link(const char *device, const char *parent)
{
	struct nl_sock *sock = must(nl_socket_alloc());
	struct nl_msg *request;
	int error;

	error = nl_connect(sock, NETLINK_RDMA);
	if (!error) {
		request = must(nlmsg_alloc_simple(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV,
								   RDMA_NLDEV_CMD_NEWLINK), 0));
		nla_put_string(request, RDMA_NLDEV_ATTR_DEV_NAME, device);
		nla_put_string(request, RDMA_NLDEV_ATTR_LINK_TYPE, "rxe");
		nla_put_string(request, RDMA_NLDEV_ATTR_NDEV_NAME, parent);
		error = nl_send_sync(sock, request);
	}
	nl_socket_free(sock);
	return error;
}

void soft_roce_add(const char *interface, char added[RDMA_NAME_SIZE])
{
	char parent[IF_NAMESIZE], actual[IF_NAMESIZE], device[16], text[16];
	struct rdma_port port;
	unsigned int n = 0;
	int error;

	added[0] = '\0';
	soft_roce_parent(interface, parent);
	if (rdma_find_port(interface, &port) || rdma_find_port(parent, &port)) {
		if (!rdma_is_soft_roce(&port, actual))
			warnx("%s has the RDMA device %s, so Soft-RoCE is not set up", interface,
			      port.device);
		else if (strcmp(actual, parent) != 0)
			die("%s is Soft-RoCE on %s, where it misses the packets of %s: run 'rdma link delete %s' and try again",
			    port.device, actual, interface, port.device);
		return;
	}
	do
		snprintf(device, sizeof(device), "rxe%u", n++);
	while (read_text(text, sizeof(text), RDMA_CLASS "/%s/node_type", device));

	error = add_rxe_link(device, parent);
	if (error)
		die("cannot set up Soft-RoCE on %s: %s; check that 'modprobe rdma_rxe' works, and see dmesg",
		    parent, nl_geterror(error));
	snprintf(added, RDMA_NAME_SIZE, "%s", device);
}

void soft_roce_ensure(const char *interface)
{
	char parent[IF_NAMESIZE], added[RDMA_NAME_SIZE];

	soft_roce_parent(interface, parent);
	soft_roce_add(interface, added);
	if (*added)
		printf("Set up Soft-RoCE as %s on %s.\n", added, parent);
}

struct device_search {
	const char *name;
	long index;	/* -1 until it is found */
};

static int match_device(struct nl_msg *reply, void *context)
{
	struct nlattr *name = nlmsg_find_attr(nlmsg_hdr(reply), 0, RDMA_NLDEV_ATTR_DEV_NAME);
	struct nlattr *index = nlmsg_find_attr(nlmsg_hdr(reply), 0, RDMA_NLDEV_ATTR_DEV_INDEX);
	struct device_search *search = context;

	if (name && index && !nla_strcmp(name, search->name))
		search->index = nla_get_u32(index);
	return NL_OK;
}

/* As "rdma link delete @device". The kernel takes only the index, which sysfs does not show. */
const char *soft_roce_delete(const char *device)
{
	struct device_search search = { .name = device, .index = -1 };
	struct nl_sock *sock = must(nl_socket_alloc());
	struct nl_msg *request;
	int error;

	nl_socket_modify_cb(sock, NL_CB_VALID, NL_CB_CUSTOM, match_device, &search);
	error = nl_connect(sock, NETLINK_RDMA);
	if (!error)
		error = nl_send_simple(sock, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET),
				       NLM_F_DUMP, NULL, 0);
	if (error >= 0)
		error = nl_recvmsgs_default(sock);
	if (!error && search.index >= 0) {
		request = must(nlmsg_alloc_simple(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV,
								   RDMA_NLDEV_CMD_DELLINK), 0));
		nla_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, search.index);
		error = nl_send_sync(sock, request);
	}
	nl_socket_free(sock);
	return error ? nl_geterror(error) : NULL;
}

/*
 * Soft-RoCE allocates each packet with GFP_ATOMIC, and drops the link if that fails.
 * Once a region's cache has filled the machine, only the kernel's reserve is left for
 * packets.
 */
void soft_roce_reserve(const char *device, bool quiet)
{
	long wanted = sysconf(_SC_PHYS_PAGES) / RESERVE_SHARE * (getpagesize() / 1024);
	char parent[IF_NAMESIZE], text[32];
	struct rdma_port port = {};
	int fd;

	if (wanted > RESERVE_KIB)
		wanted = RESERVE_KIB;
	snprintf(port.device, sizeof(port.device), "%s", device);
	if (!rdma_is_soft_roce(&port, parent) || !read_text(text, sizeof(text), MIN_FREE_PATH) ||
	    strtol(text, NULL, 10) >= wanted)
		return;

	fd = open(MIN_FREE_PATH, O_WRONLY | O_CLOEXEC);
	if (fd < 0 || dprintf(fd, "%ld", wanted) < 0)
		warn("Soft-RoCE can drop links when memory is full: cannot raise vm.min_free_kbytes from %s to %ld",
		     text, wanted);
	else if (!quiet)
		printf("Raised vm.min_free_kbytes from %s to %ld, for Soft-RoCE's packets.\n", text,
		       wanted);
	if (fd >= 0)
		close(fd);
}

bool rdma_stack_is_vendors(void)
{
	char taint[16];

	read_text(taint, sizeof(taint), "/sys/module/ib_core/taint");
	return strchr(taint, 'O');
}

char *rdma_missing_advice(const char *interface)
{
	struct rdma_port port;
	char *advice = NULL;
	struct if_nameindex *all = if_nameindex();

	for (const struct if_nameindex *one = all; !advice && one && one->if_name; one++)
		if (strcmp(one->if_name, interface) != 0 && rdma_find_port(one->if_name, &port))
			advice = xasprintf("%s has one (%s), so try 'ocmctl up --interface %s'; or add --soft-roce to run RDMA in software on %s",
					   one->if_name, port.device, one->if_name, interface);
	if (all)
		if_freenameindex(all);
	return advice ?: xstrdup("load the card's driver and check 'rdma link', or add --soft-roce to 'ocmctl up' to run RDMA in software");
}
