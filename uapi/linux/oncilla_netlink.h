/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
#ifndef _UAPI_LINUX_ONCILLA_NETLINK_H
#define _UAPI_LINUX_ONCILLA_NETLINK_H

/**
 * DOC: The generic netlink family
 *
 * All commands share one set of attributes. Addresses are 4 or 16 bytes in
 * network order; numbers are in host order; sizes are in bytes. A refusal
 * carries an extended-ack message. Commands that change something need
 * CAP_SYS_ADMIN.
 *
 * Documentation/netlink/oncilla.yaml describes the same family for ynl.
 */

#define OCM_GENL_NAME		"oncilla"
#define OCM_GENL_VERSION	1
#define OCM_GENL_GROUP_NODES	"nodes"
#define OCM_GENL_GROUP_REGIONS	"regions"	/* needs CAP_NET_ADMIN */

#define OCM_DEFAULT_PORT	18600
#define OCM_KEY_SIZE		32
#define OCM_MAX_NODES		65536
#define OCM_MAX_NAME		255	/* bytes in a node's or a domain's name */
#define OCM_MAX_CAPS		4096
#define OCM_MAX_JOB		127	/* bytes in a job's id */
#define OCM_MAX_EXECUTABLE	127
#define OCM_MAX_MODULE_VERSION	31
#define OCM_MAX_SURVEY_MS	30000

/*
 * Bucket i counts the times below OCM_HISTOGRAM_END(i) nanoseconds that no earlier
 * bucket counts. The last bucket also counts all longer times.
 */
#define OCM_HISTOGRAM_BUCKETS	105
#define OCM_HISTOGRAM_END(i)	((1024ULL + 256 * ((i) % 4)) << (i) / 4)

/**
 * enum ocm_cmd - commands
 * @OCM_CMD_UNSPEC: unused
 * @OCM_CMD_UP: Join a cluster, or change the one joined. Takes one NODE for
 *	each rank in order, this node's RANK, KEY (optional once up), and what SET
 *	takes. Nodes are matched by ADDR and PORT; this node's own cannot change
 *	(EBUSY). ENODEV: no RDMA device has the address. EADDRINUSE: the port is
 *	taken. Replies as STATUS_GET.
 * @OCM_CMD_SET: Change any of LEND, TIMEOUT_MS, LEASE_MS, SUSPICION_MS, COPIES,
 *	TOS, ACK_TIMEOUT, CONFIRM_WRITES, ENCRYPT and KEY. The previous key stays valid
 *	for KEY_GRACE_MS (default one hour); KEY_GRACE_MS without KEY sets the time that key
 *	has left. When LEND falls below what is lent, borrowers move the excess away.
 *	ENETDOWN unless up.
 * @OCM_CMD_DOWN: Leave. EBUSY while anything is lent or borrowed, unless FORCE.
 *	Leaving twice is no error.
 * @OCM_CMD_STATUS_GET: Replies with VERSION_MIN and VERSION_MAX, and once up with
 *	RANK, NAME, ADDR, PORT, NODES, DEVICE, DEVICE_PORT, MTU and KEY_ROOM (these four
 *	only while listening), the settings, KEY_GRACE_MS (while an old key is valid),
 *	LENT, FREE, EXCESS, STUCK, BORROWED and REGIONS.
 * @OCM_CMD_NODE_GET: Dump of the nodes: RANK (absent for one that was removed but
 *	still holds our memory), NAME, ADDR, PORT, DOMAIN, STATE, ERROR, BORROWED, LENT,
 *	READ, WRITTEN and CONNECTS. A node that has ever answered also has the latest
 *	LEND, FREE, VERSION_MIN, VERSION_MAX, MTU, RTT_NS and SILENT_MS. This node has SELF.
 * @OCM_CMD_NODE_PROBE: Start connecting to the node RANK, or to all, unless
 *	connected. Their STATE is connecting until the attempt ends. Needs no privilege.
 * @OCM_CMD_NODE_NTF: A node's STATE changed; as NODE_GET.
 * @OCM_CMD_REGION_GET: Dump of the regions that the caller owns, or of all with
 *	CAP_SYS_ADMIN: ID, UID, PID, NAME (the creator's command), LENGTH, COPIES,
 *	ENCRYPT, HEALTH, REMOTE, RESIDENT, DIRTY, DEGRADED, LOST, FAULTS, READ, WRITTEN.
 * @OCM_CMD_REGION_NTF: EVENT, and as REGION_GET.
 * @OCM_CMD_BORROWER_GET: Dump of our borrowers: ADDR, PORT, LENT, EXCESS, STUCK,
 *	SILENT_MS, STATE (up, or down while its lease runs).
 * @OCM_CMD_CAP_SET: Set the LIMIT of one of UID, GID (what that group's members
 *	borrow together), CGROUP, ADDR (what that peer is lent) or ANY_PEER (each peer
 *	with no cap of its own). Without LIMIT, remove the cap. Caps count every copy,
 *	and last until the module is unloaded.
 * @OCM_CMD_CAP_GET: Dump of the caps, as for CAP_SET, with USED (not for ANY_PEER).
 * @OCM_CMD_SWAP_ADD: Make a block device of LENGTH bytes, with optional COPIES and
 *	ENCRYPT. With RESERVE it takes all its memory now, and has no discard. Fails as
 *	OCM_IOC_CREATE, or with EMFILE past 32 devices. Replies as SWAP_GET.
 * @OCM_CMD_SWAP_DEL: Remove the block device ID. EBUSY while it is open; ENOENT.
 * @OCM_CMD_SWAP_GET: Dump of the block devices: ID, NAME (under /dev), LENGTH, COPIES,
 *	ENCRYPT, RESERVE, HEALTH, USED (by each copy), DEGRADED, LOST, READ, WRITTEN.
 * @OCM_CMD_SURVEY_GET: Dump of what the node RANK (default: this one) knows on a
 *	TOPIC. Each read of the dump may wait for TIMEOUT_MS (up to OCM_MAX_SURVEY_MS;
 *	default 3 s). Needs no privilege. The dump can end in an error after some
 *	messages: ETIMEDOUT, ENOTCONN, or the ERROR of a node that is down; EOPNOTSUPP if
 *	the node does not know the topic. ENXIO: no node has the rank. A dump that can
 *	wait, as one of another node does, starts with an NLMSG_NOOP: sending never waits.
 * @OCM_CMD_RELEASE: Kill the processes of JOB that use regions on the node RANK,
 *	without waiting for them to end. Replies with how many PROCESSES there were.
 *	RANK, TIMEOUT_MS and errors are as for SURVEY_GET.
 * @OCM_CMD_KEY_CHECK: Compare KEY with this node's newest key, and change nothing.
 *	EKEYREJECTED if they differ; ENETDOWN unless up. Needs CAP_SYS_ADMIN.
 */
enum ocm_cmd {
	OCM_CMD_UNSPEC,
	OCM_CMD_UP,
	OCM_CMD_SET,
	OCM_CMD_DOWN,
	OCM_CMD_STATUS_GET,
	OCM_CMD_NODE_GET,
	OCM_CMD_NODE_PROBE,
	OCM_CMD_NODE_NTF,
	OCM_CMD_REGION_GET,
	OCM_CMD_REGION_NTF,
	OCM_CMD_BORROWER_GET,
	OCM_CMD_CAP_SET,
	OCM_CMD_CAP_GET,
	OCM_CMD_SWAP_ADD,
	OCM_CMD_SWAP_DEL,
	OCM_CMD_SWAP_GET,
	OCM_CMD_SURVEY_GET,
	OCM_CMD_RELEASE,
	OCM_CMD_KEY_CHECK,
};

/* Each comment starts with the attribute's type, which the check of the YAML spec reads. */
enum ocm_nlattr {
	OCM_A_UNSPEC,
	OCM_A_PAD,		/* pad */
	OCM_A_NODE,		/* nest, repeated: NAME, ADDR, PORT, optional DOMAIN */
	OCM_A_RANK,		/* u32 */
	OCM_A_NAME,		/* string */
	OCM_A_ADDR,		/* binary */
	OCM_A_PORT,		/* u16, not 0 */
	OCM_A_DOMAIN,		/* string: failure domain, shared by nodes that fail together */
	OCM_A_KEY,		/* binary, OCM_KEY_SIZE; never sent back */
	OCM_A_KEY_GRACE_MS,	/* u32, up to 7 days */
	OCM_A_LEND,		/* u64: the most that a node lends; default 0 */
	OCM_A_TIMEOUT_MS,	/* u32, 1 s to 1 day; default 30 s */
	OCM_A_LEASE_MS,		/* u32, 1 s to 1 day; default 120 s */
	OCM_A_SUSPICION_MS,	/* u32, 200 ms to 1 day; default 3 s; at most half of TIMEOUT_MS
				 * and half of LEASE_MS takes effect
				 */
	OCM_A_COPIES,		/* u32; default 1 */
	OCM_A_TOS,		/* u8: RoCE traffic class of new connections; 0 is the system's */
	OCM_A_FORCE,		/* flag */
	OCM_A_NODES,		/* u32: how many are listed */
	OCM_A_DEVICE,		/* string */
	OCM_A_DEVICE_PORT,	/* u32 */
	OCM_A_MTU,		/* u32: RDMA payload of a packet */
	OCM_A_VERSION_MIN,	/* u32: of the wire protocol */
	OCM_A_VERSION_MAX,	/* u32 */
	OCM_A_LENT,		/* u64: by this node */
	OCM_A_FREE,		/* u64: could still be lent */
	OCM_A_EXCESS,		/* u64: lent, and wanted back */
	OCM_A_STUCK,		/* u64: of the excess, what borrowers have no room for */
	OCM_A_BORROWED,		/* u64: by this node */
	OCM_A_REGIONS,		/* u32 */
	OCM_A_STATE,		/* u32: enum ocm_node_state */
	OCM_A_ERROR,		/* u32: see enum ocm_node_state */
	OCM_A_READ,		/* u64 */
	OCM_A_WRITTEN,		/* u64 */
	OCM_A_CONNECTS,		/* u64: handshakes completed */
	OCM_A_RTT_NS,		/* u64: of the last heartbeat */
	OCM_A_SILENT_MS,	/* u64: since the last message */
	OCM_A_ID,		/* u64 */
	OCM_A_UID,		/* u32 */
	OCM_A_PID,		/* u32 */
	OCM_A_LENGTH,		/* u64 */
	OCM_A_HEALTH,		/* u32: enum ocm_health */
	OCM_A_RESIDENT,		/* u64 */
	OCM_A_DIRTY,		/* u64 */
	OCM_A_DEGRADED,		/* u64: of LENGTH, what is short of a copy */
	OCM_A_LOST,		/* u64 */
	OCM_A_FAULTS,		/* u64: page faults that fetched their page */
	OCM_A_EVENT,		/* u32: enum ocm_region_event */
	OCM_A_CGROUP,		/* u64: a cgroup v2 id, its directory's inode number */
	OCM_A_ANY_PEER,		/* flag */
	OCM_A_LIMIT,		/* u64 */
	OCM_A_USED,		/* u64 */
	OCM_A_RESERVE,		/* flag */
	OCM_A_SELF,		/* flag */
	OCM_A_TOPIC,		/* u32: enum ocm_topic */
	OCM_A_JOB,		/* string */
	OCM_A_TASK_RANK,	/* u32: as a launcher numbers its processes */
	OCM_A_EXECUTABLE,	/* string */
	OCM_A_TID,		/* u32 */
	OCM_A_PROCESSES,	/* u32 */
	OCM_A_SHARED_ID,	/* u64: the same on every node that has the region */
	OCM_A_REMOTE,		/* u64: of LENGTH, what has memory on donors */
	OCM_A_HITS,		/* u64: faults that did not have to wait */
	OCM_A_WAITS,		/* u64: faults that had to wait */
	OCM_A_PREFETCHED,	/* u64: of READ, what was read ahead */
	OCM_A_PREFETCH_USED,	/* u64: of PREFETCHED, what was then used */
	OCM_A_STALL_NS,		/* u64: the time of all WAITS */
	OCM_A_FAULT_TIMES,	/* binary: WAITS by their time, OCM_HISTOGRAM_BUCKETS u64s */
	OCM_A_LANE,		/* u32: enum ocm_lane_role */
	OCM_A_IN_FLIGHT,	/* u32: operations posted to the RDMA device */
	OCM_A_QUEUED,		/* u32: operations that wait to be posted */
	OCM_A_AGE_NS,		/* u64 */
	OCM_A_WAIT,		/* u32: enum ocm_wait_kind */
	OCM_A_OFFSET,		/* u64 */

	OCM_A_ACK_TIMEOUT,	/* u32: new connections resend after 4.096 us << this; 0 is the system's */
	OCM_A_CONFIRM_WRITES,	/* u32: 1 if new links follow writes with a read, on any transport */
	OCM_A_KEY_ROOM,		/* u64: the most that the device's remote keys could still lend */
	OCM_A_MODULE_VERSION,	/* string: the release, as modinfo shows it */
	OCM_A_LIST_HASH,	/* u32: of the listed addresses, ports and domains, in order */
	OCM_A_ENCRYPT,		/* u32: 1 if encrypted; as a setting, all new private regions and devices */
	OCM_A_GID,		/* u32 */
	OCM_A_SWAPPED,		/* u64: of a process's private memory, what is in any swap area */
	OCM_A_SWAP_LENGTH,	/* u64: the LENGTH of all block devices */
	OCM_A_SWAP_USED,	/* u64: of SWAP_LENGTH, what has memory on donors */
	OCM_A_SWAP_READ,	/* u64: by block devices */
	OCM_A_SWAP_WRITTEN,	/* u64 */
	OCM_A_LOSSES,		/* u64: how often a private region or a block device became lost */
	OCM_A_AUTH_FAILURES,	/* u64: reads of an encrypted page that had been changed */

	__OCM_A_MAX,
	OCM_A_MAX = __OCM_A_MAX - 1
};

/**
 * enum ocm_node_state - what this node knows of another, as a donor
 * @OCM_NODE_UNKNOWN: not tried, since links are made on demand
 * @OCM_NODE_CONNECTING: being tried
 * @OCM_NODE_UP: connected
 * @OCM_NODE_IDLE: was connected, and was disconnected for lack of use
 * @OCM_NODE_DOWN: failed; retried automatically only while it holds our memory
 *
 * ERROR is why the last attempt or connection failed: EHOSTUNREACH (no route or
 * no answer), ECONNREFUSED (nobody listens), ENODEV (no RDMA device here),
 * EKEYREJECTED, EPROTONOSUPPORT (see VERSION_MIN and VERSION_MAX), ETIMEDOUT
 * (went silent), ECONNRESET (disconnected), EPROTO (sent a malformed message), or
 * another errno.
 */
enum ocm_node_state {
	OCM_NODE_UNKNOWN,
	OCM_NODE_CONNECTING,
	OCM_NODE_UP,
	OCM_NODE_IDLE,
	OCM_NODE_DOWN,
};

enum ocm_region_event {
	OCM_REGION_CREATED,
	OCM_REGION_HEALTH,
	OCM_REGION_DESTROYED,
};

/**
 * enum ocm_topic - what a survey lists
 * @OCM_TOPIC_TOTALS: One message for the node: LEND, LENT, FREE, BORROWED, REGIONS,
 *	RESIDENT, DIRTY; DEGRADED and LOST, of its private regions and block devices;
 *	SWAP_LENGTH and SWAP_USED, if it has such a device; and since the module was
 *	loaded, FAULT_TIMES, the counters of regions, SWAP_READ, SWAP_WRITTEN, LOSSES and
 *	AUTH_FAILURES.
 *	Modules after release 1.0.0 add what nodes should agree in: MODULE_VERSION,
 *	VERSION_MAX, NODES, LIST_HASH, COPIES, ENCRYPT, SUSPICION_MS, TIMEOUT_MS and LEASE_MS.
 * @OCM_TOPIC_USES: One for each process and each region that it has open or
 *	mapped: PID, UID, EXECUTABLE, any JOB and TASK_RANK; and the region's ID, SHARED_ID
 *	(if it has a name), LENGTH, REMOTE, COPIES, HEALTH, RESIDENT, DIRTY and counters.
 * @OCM_TOPIC_LINKS: For each donor that is connected or holds memory: NAME, STATE,
 *	SILENT_MS, BORROWED, READ, WRITTEN, IN_FLIGHT and QUEUED. A busy link has a
 *	message for each busy LANE, with the AGE_NS of its oldest operation.
 * @OCM_TOPIC_WAITERS: One for each thread that waits for a donor: PID, TID, UID,
 *	EXECUTABLE (the thread's name), WAIT, AGE_NS, the region's ID, OFFSET, and the
 *	donor's NAME if that is known.
 * @OCM_TOPIC_SWAPPERS: While the node swaps to a block device of the module's, one for
 *	each process with pages in swap: PID, UID, EXECUTABLE, any JOB and TASK_RANK,
 *	SWAPPED, and its major FAULTS (0 if it also uses regions).
 * @__OCM_TOPIC_COUNT: how many there are
 *
 * The counters are FAULTS, HITS, WAITS, PREFETCHED, PREFETCH_USED, READ, WRITTEN
 * and STALL_NS. Without CAP_SYS_ADMIN, USES, WAITERS and SWAPPERS have only the
 * caller's UID. Uids are in the caller's user namespace. This node's pids are in
 * the caller's pid namespace, and processes outside it are left out; other nodes'
 * pids are in their initial namespaces.
 */
enum ocm_topic {
	OCM_TOPIC_TOTALS,
	OCM_TOPIC_USES,
	OCM_TOPIC_LINKS,
	OCM_TOPIC_WAITERS,
	OCM_TOPIC_SWAPPERS,
	__OCM_TOPIC_COUNT
};

enum ocm_lane_role {
	OCM_ROLE_DEMAND,	/* the reads that faults wait for */
	OCM_ROLE_READ,
	OCM_ROLE_WRITE,
};

enum ocm_wait_kind {
	OCM_WAIT_FAULT,		/* listed only once it has waited for 40 ms */
	OCM_WAIT_TRANSFER,
	OCM_WAIT_FLUSH,
};

#endif /* _UAPI_LINUX_ONCILLA_NETLINK_H */
