// SPDX-License-Identifier: GPL-2.0-only
/* The module's ioctls and its netlink family, as released. See compat.h. */
#include <linux/oncilla.h>
#include <linux/oncilla_netlink.h>

#include "compat.h"

TEST(names)
{
	EXPECT_STREQ("/dev/oncilla", OCM_DEVICE_PATH);
	EXPECT_STREQ("oncilla", OCM_GENL_NAME);
	EXPECT_STREQ("nodes", OCM_GENL_GROUP_NODES);
	EXPECT_STREQ("regions", OCM_GENL_GROUP_REGIONS);
}

TEST(ioctl_numbers)
{
	static const struct released numbers[] = {
		VALUE(OCM_IOC_CREATE, 0xbb00),
		VALUE(OCM_IOC_QUERY, 0xbb01),
		VALUE(OCM_IOC_DISCARD, 0xbb02),
		VALUE(OCM_IOC_PREFETCH, 0xbb03),
		VALUE(OCM_IOC_EVICT, 0xbb04),
		VALUE(OCM_IOC_FLUSH, 0xbb05),
		VALUE(OCM_IOC_LOST, 0xbb06),
		VALUE(OCM_IOC_PIN, 0xbb07),
		VALUE(OCM_IOC_UNPIN, 0xbb08),
		VALUE(OCM_IOC_TRANSFER, 0xbb09),
		VALUE(OCM_IOC_SUBMIT, 0xbb0a),
		VALUE(OCM_IOC_REAP, 0xbb0b),
		VALUE(OCM_IOC_RESERVE, 0xbb0c),
		VALUE(OCM_IOC_UNRESERVE, 0xbb0d),
		VALUE(OCM_IOC_SNAPSHOT, 0xbb0e),
		VALUE(OCM_IOC_OPEN, 0xbb0f),
		VALUE(OCM_IOC_COMMIT, 0xbb10),
		VALUE(OCM_IOC_UNLINK, 0xbb11),
		VALUE(OCM_IOC_LIST, 0xbb12),
		VALUE(OCM_IOC_ACQUIRE, 0xbb13),
		VALUE(OCM_IOC_ATOMIC, 0xbb14),
		VALUE(OCM_IOC_WAIT, 0xbb15),
		VALUE(OCM_IOC_MEMBER, 0xbb16),
		VALUE(OCM_IOC_JOIN, 0xbb17),
	};

	EXPECT_RELEASED(numbers);
}

TEST(ioctl_flags_and_values)
{
	static const struct released numbers[] = {
		VALUE(OCM_CREATE_NODE, 0x1),
		VALUE(OCM_CREATE_THIN, 0x2),

		VALUE(OCM_OPEN_WRITE, 0x1),
		VALUE(OCM_OPEN_CREATE, 0x2),
		VALUE(OCM_OPEN_EXCL, 0x4),
		VALUE(OCM_OPEN_PERSISTENT, 0x8),
		VALUE(OCM_OPEN_DRAFT, 0x10),
		VALUE(OCM_OPEN_NODE, 0x20),

		VALUE(OCM_HEALTHY, 0),
		VALUE(OCM_DEGRADED, 1),
		VALUE(OCM_LOST, 2),

		VALUE(OCM_XFER_GET, 1),
		VALUE(OCM_XFER_PUT, 2),
		VALUE(OCM_XFER_COPY, 3),

		VALUE(OCM_ATOMIC_LOAD, 1),
		VALUE(OCM_ATOMIC_ADD, 2),
		VALUE(OCM_ATOMIC_CAS, 3),

		VALUE(OCM_THIN_UNIT, 0x400000),
		AT_LEAST(OCM_MAX_COPIES, 3),
		AT_LEAST(OCM_MAX_LENGTH, 0x400000000000),
		AT_LEAST(OCM_MAX_BATCH, 1024),
		AT_LEAST(OCM_MAX_PENDING, 4096),
		AT_LEAST(OCM_MAX_BUFFERS, 1024),
		AT_LEAST(OCM_MAX_REGION_NAME, 255),
	};

	EXPECT_RELEASED(numbers);
}

TEST(ioctl_structures)
{
	static const struct released numbers[] = {
		AT_LEAST(sizeof(struct ocm_ioc_create), 32),
		FIELD(ocm_ioc_create, size, 0, 4),
		FIELD(ocm_ioc_create, flags, 4, 4),
		FIELD(ocm_ioc_create, length, 8, 8),
		FIELD(ocm_ioc_create, copies, 16, 4),
		FIELD(ocm_ioc_create, node, 20, 4),
		FIELD(ocm_ioc_create, out_id, 24, 8),

		AT_LEAST(sizeof(struct ocm_ioc_query), 112),
		FIELD(ocm_ioc_query, size, 0, 4),
		FIELD(ocm_ioc_query, flags, 4, 4),
		FIELD(ocm_ioc_query, out_id, 8, 8),
		FIELD(ocm_ioc_query, out_length, 16, 8),
		FIELD(ocm_ioc_query, out_copies, 24, 4),
		FIELD(ocm_ioc_query, out_health, 28, 4),
		FIELD(ocm_ioc_query, out_resident, 32, 8),
		FIELD(ocm_ioc_query, out_dirty, 40, 8),
		FIELD(ocm_ioc_query, out_degraded, 48, 8),
		FIELD(ocm_ioc_query, out_lost, 56, 8),
		FIELD(ocm_ioc_query, out_faults, 64, 8),
		FIELD(ocm_ioc_query, out_read, 72, 8),
		FIELD(ocm_ioc_query, out_prefetched, 80, 8),
		FIELD(ocm_ioc_query, out_written, 88, 8),
		FIELD(ocm_ioc_query, out_stall_ns, 96, 8),
		FIELD(ocm_ioc_query, out_placed, 104, 8),

		AT_LEAST(sizeof(struct ocm_ioc_range), 24),
		FIELD(ocm_ioc_range, size, 0, 4),
		FIELD(ocm_ioc_range, flags, 4, 4),
		FIELD(ocm_ioc_range, offset, 8, 8),
		FIELD(ocm_ioc_range, length, 16, 8),

		AT_LEAST(sizeof(struct ocm_ioc_snapshot), 24),
		FIELD(ocm_ioc_snapshot, size, 0, 4),
		FIELD(ocm_ioc_snapshot, flags, 4, 4),
		FIELD(ocm_ioc_snapshot, source, 8, 4),
		FIELD(ocm_ioc_snapshot, reserved, 12, 4),
		FIELD(ocm_ioc_snapshot, out_id, 16, 8),

		VALUE(sizeof(struct ocm_ioc_span), 16),
		FIELD(ocm_ioc_span, offset, 0, 8),
		FIELD(ocm_ioc_span, length, 8, 8),

		AT_LEAST(sizeof(struct ocm_ioc_lost), 32),
		FIELD(ocm_ioc_lost, size, 0, 4),
		FIELD(ocm_ioc_lost, flags, 4, 4),
		FIELD(ocm_ioc_lost, offset, 8, 8),
		FIELD(ocm_ioc_lost, spans, 16, 8),
		FIELD(ocm_ioc_lost, max, 24, 4),
		FIELD(ocm_ioc_lost, out_count, 28, 4),

		AT_LEAST(sizeof(struct ocm_ioc_pin), 32),
		FIELD(ocm_ioc_pin, size, 0, 4),
		FIELD(ocm_ioc_pin, flags, 4, 4),
		FIELD(ocm_ioc_pin, addr, 8, 8),
		FIELD(ocm_ioc_pin, length, 16, 8),
		FIELD(ocm_ioc_pin, out_buffer, 24, 4),
		FIELD(ocm_ioc_pin, reserved, 28, 4),

		AT_LEAST(sizeof(struct ocm_ioc_unpin), 8),
		FIELD(ocm_ioc_unpin, size, 0, 4),
		FIELD(ocm_ioc_unpin, buffer, 4, 4),

		AT_LEAST(sizeof(struct ocm_ioc_xfer), 40),
		FIELD(ocm_ioc_xfer, op, 0, 4),
		FIELD(ocm_ioc_xfer, handle, 4, 4),
		FIELD(ocm_ioc_xfer, offset, 8, 8),
		FIELD(ocm_ioc_xfer, addr, 16, 8),
		FIELD(ocm_ioc_xfer, length, 24, 8),
		FIELD(ocm_ioc_xfer, user_data, 32, 8),

		AT_LEAST(sizeof(struct ocm_ioc_batch), 32),
		FIELD(ocm_ioc_batch, size, 0, 4),
		FIELD(ocm_ioc_batch, flags, 4, 4),
		FIELD(ocm_ioc_batch, xfers, 8, 8),
		FIELD(ocm_ioc_batch, count, 16, 4),
		FIELD(ocm_ioc_batch, xfer_size, 20, 4),
		FIELD(ocm_ioc_batch, out_done, 24, 8),

		VALUE(sizeof(struct ocm_ioc_completion), 24),
		FIELD(ocm_ioc_completion, user_data, 0, 8),
		FIELD(ocm_ioc_completion, done, 8, 8),
		FIELD(ocm_ioc_completion, error, 16, 4),
		FIELD(ocm_ioc_completion, reserved, 20, 4),

		AT_LEAST(sizeof(struct ocm_ioc_reap), 32),
		FIELD(ocm_ioc_reap, size, 0, 4),
		FIELD(ocm_ioc_reap, flags, 4, 4),
		FIELD(ocm_ioc_reap, completions, 8, 8),
		FIELD(ocm_ioc_reap, max, 16, 4),
		FIELD(ocm_ioc_reap, min, 20, 4),
		FIELD(ocm_ioc_reap, timeout_ms, 24, 4),
		FIELD(ocm_ioc_reap, out_count, 28, 4),

		AT_LEAST(sizeof(struct ocm_ioc_open), 64),
		FIELD(ocm_ioc_open, size, 0, 4),
		FIELD(ocm_ioc_open, flags, 4, 4),
		FIELD(ocm_ioc_open, name, 8, 8),
		FIELD(ocm_ioc_open, name_length, 16, 4),
		FIELD(ocm_ioc_open, mode, 20, 4),
		FIELD(ocm_ioc_open, length, 24, 8),
		FIELD(ocm_ioc_open, copies, 32, 4),
		FIELD(ocm_ioc_open, node, 36, 4),
		FIELD(ocm_ioc_open, out_id, 40, 8),
		FIELD(ocm_ioc_open, out_length, 48, 8),
		FIELD(ocm_ioc_open, out_member, 56, 4),
		FIELD(ocm_ioc_open, out_created, 60, 4),

		AT_LEAST(sizeof(struct ocm_ioc_join), 16),
		FIELD(ocm_ioc_join, size, 0, 4),
		FIELD(ocm_ioc_join, flags, 4, 4),
		FIELD(ocm_ioc_join, source, 8, 4),
		FIELD(ocm_ioc_join, out_member, 12, 4),

		AT_LEAST(sizeof(struct ocm_ioc_commit), 8),
		FIELD(ocm_ioc_commit, size, 0, 4),
		FIELD(ocm_ioc_commit, flags, 4, 4),

		AT_LEAST(sizeof(struct ocm_ioc_unlink), 24),
		FIELD(ocm_ioc_unlink, size, 0, 4),
		FIELD(ocm_ioc_unlink, flags, 4, 4),
		FIELD(ocm_ioc_unlink, name, 8, 8),
		FIELD(ocm_ioc_unlink, name_length, 16, 4),
		FIELD(ocm_ioc_unlink, reserved, 20, 4),

		AT_LEAST(sizeof(struct ocm_ioc_name), 416),
		FIELD(ocm_ioc_name, length, 0, 8),
		FIELD(ocm_ioc_name, copies, 8, 4),
		FIELD(ocm_ioc_name, flags, 12, 4),
		FIELD(ocm_ioc_name, uid, 16, 4),
		FIELD(ocm_ioc_name, gid, 20, 4),
		FIELD(ocm_ioc_name, mode, 24, 4),
		FIELD(ocm_ioc_name, name_length, 28, 4),
		FIELD(ocm_ioc_name, name, 32, 256),
		FIELD(ocm_ioc_name, job, 288, 128),

		AT_LEAST(sizeof(struct ocm_ioc_list), 32),
		FIELD(ocm_ioc_list, size, 0, 4),
		FIELD(ocm_ioc_list, flags, 4, 4),
		FIELD(ocm_ioc_list, names, 8, 8),
		FIELD(ocm_ioc_list, max, 16, 4),
		FIELD(ocm_ioc_list, name_size, 20, 4),
		FIELD(ocm_ioc_list, out_count, 24, 4),
		FIELD(ocm_ioc_list, out_silent, 28, 4),

		AT_LEAST(sizeof(struct ocm_ioc_atomic), 40),
		FIELD(ocm_ioc_atomic, size, 0, 4),
		FIELD(ocm_ioc_atomic, op, 4, 4),
		FIELD(ocm_ioc_atomic, offset, 8, 8),
		FIELD(ocm_ioc_atomic, value, 16, 8),
		FIELD(ocm_ioc_atomic, expected, 24, 8),
		FIELD(ocm_ioc_atomic, out_old, 32, 8),

		AT_LEAST(sizeof(struct ocm_ioc_wait), 40),
		FIELD(ocm_ioc_wait, size, 0, 4),
		FIELD(ocm_ioc_wait, flags, 4, 4),
		FIELD(ocm_ioc_wait, offset, 8, 8),
		FIELD(ocm_ioc_wait, value, 16, 8),
		FIELD(ocm_ioc_wait, timeout_ms, 24, 4),
		FIELD(ocm_ioc_wait, reserved, 28, 4),
		FIELD(ocm_ioc_wait, out_value, 32, 8),

		AT_LEAST(sizeof(struct ocm_ioc_member), 16),
		FIELD(ocm_ioc_member, size, 0, 4),
		FIELD(ocm_ioc_member, flags, 4, 4),
		FIELD(ocm_ioc_member, member, 8, 4),
		FIELD(ocm_ioc_member, out_alive, 12, 4),
	};

	EXPECT_RELEASED(numbers);
}

TEST(netlink_commands)
{
	static const struct released numbers[] = {
		VALUE(OCM_CMD_UNSPEC, 0),
		VALUE(OCM_CMD_UP, 1),
		VALUE(OCM_CMD_SET, 2),
		VALUE(OCM_CMD_DOWN, 3),
		VALUE(OCM_CMD_STATUS_GET, 4),
		VALUE(OCM_CMD_NODE_GET, 5),
		VALUE(OCM_CMD_NODE_PROBE, 6),
		VALUE(OCM_CMD_NODE_NTF, 7),
		VALUE(OCM_CMD_REGION_GET, 8),
		VALUE(OCM_CMD_REGION_NTF, 9),
		VALUE(OCM_CMD_BORROWER_GET, 10),
		VALUE(OCM_CMD_CAP_SET, 11),
		VALUE(OCM_CMD_CAP_GET, 12),
		VALUE(OCM_CMD_SWAP_ADD, 13),
		VALUE(OCM_CMD_SWAP_DEL, 14),
		VALUE(OCM_CMD_SWAP_GET, 15),
		VALUE(OCM_CMD_SURVEY_GET, 16),
		VALUE(OCM_CMD_RELEASE, 17),
	};

	EXPECT_RELEASED(numbers);
}

/* Nodes also send each other these numbers, in surveys. */
TEST(netlink_attributes)
{
	static const struct released numbers[] = {
		VALUE(OCM_A_UNSPEC, 0),
		VALUE(OCM_A_PAD, 1),
		VALUE(OCM_A_NODE, 2),
		VALUE(OCM_A_RANK, 3),
		VALUE(OCM_A_NAME, 4),
		VALUE(OCM_A_ADDR, 5),
		VALUE(OCM_A_PORT, 6),
		VALUE(OCM_A_DOMAIN, 7),
		VALUE(OCM_A_KEY, 8),
		VALUE(OCM_A_KEY_GRACE_MS, 9),
		VALUE(OCM_A_LEND, 10),
		VALUE(OCM_A_TIMEOUT_MS, 11),
		VALUE(OCM_A_LEASE_MS, 12),
		VALUE(OCM_A_SUSPICION_MS, 13),
		VALUE(OCM_A_COPIES, 14),
		VALUE(OCM_A_TOS, 15),
		VALUE(OCM_A_FORCE, 16),
		VALUE(OCM_A_NODES, 17),
		VALUE(OCM_A_DEVICE, 18),
		VALUE(OCM_A_DEVICE_PORT, 19),
		VALUE(OCM_A_MTU, 20),
		VALUE(OCM_A_VERSION_MIN, 21),
		VALUE(OCM_A_VERSION_MAX, 22),
		VALUE(OCM_A_LENT, 23),
		VALUE(OCM_A_FREE, 24),
		VALUE(OCM_A_EXCESS, 25),
		VALUE(OCM_A_STUCK, 26),
		VALUE(OCM_A_BORROWED, 27),
		VALUE(OCM_A_REGIONS, 28),
		VALUE(OCM_A_STATE, 29),
		VALUE(OCM_A_ERROR, 30),
		VALUE(OCM_A_READ, 31),
		VALUE(OCM_A_WRITTEN, 32),
		VALUE(OCM_A_CONNECTS, 33),
		VALUE(OCM_A_RTT_NS, 34),
		VALUE(OCM_A_SILENT_MS, 35),
		VALUE(OCM_A_ID, 36),
		VALUE(OCM_A_UID, 37),
		VALUE(OCM_A_PID, 38),
		VALUE(OCM_A_LENGTH, 39),
		VALUE(OCM_A_HEALTH, 40),
		VALUE(OCM_A_RESIDENT, 41),
		VALUE(OCM_A_DIRTY, 42),
		VALUE(OCM_A_DEGRADED, 43),
		VALUE(OCM_A_LOST, 44),
		VALUE(OCM_A_FAULTS, 45),
		VALUE(OCM_A_EVENT, 46),
		VALUE(OCM_A_CGROUP, 47),
		VALUE(OCM_A_ANY_PEER, 48),
		VALUE(OCM_A_LIMIT, 49),
		VALUE(OCM_A_USED, 50),
		VALUE(OCM_A_RESERVE, 51),
		VALUE(OCM_A_SELF, 52),
		VALUE(OCM_A_TOPIC, 53),
		VALUE(OCM_A_JOB, 54),
		VALUE(OCM_A_TASK_RANK, 55),
		VALUE(OCM_A_EXECUTABLE, 56),
		VALUE(OCM_A_TID, 57),
		VALUE(OCM_A_PROCESSES, 58),
		VALUE(OCM_A_SHARED_ID, 59),
		VALUE(OCM_A_REMOTE, 60),
		VALUE(OCM_A_HITS, 61),
		VALUE(OCM_A_WAITS, 62),
		VALUE(OCM_A_PREFETCHED, 63),
		VALUE(OCM_A_PREFETCH_USED, 64),
		VALUE(OCM_A_STALL_NS, 65),
		VALUE(OCM_A_FAULT_TIMES, 66),
		VALUE(OCM_A_LANE, 67),
		VALUE(OCM_A_IN_FLIGHT, 68),
		VALUE(OCM_A_QUEUED, 69),
		VALUE(OCM_A_AGE_NS, 70),
		VALUE(OCM_A_WAIT, 71),
		VALUE(OCM_A_OFFSET, 72),
	};

	EXPECT_RELEASED(numbers);
}

TEST(netlink_values)
{
	static const struct released numbers[] = {
		VALUE(OCM_NODE_UNKNOWN, 0),
		VALUE(OCM_NODE_CONNECTING, 1),
		VALUE(OCM_NODE_UP, 2),
		VALUE(OCM_NODE_IDLE, 3),
		VALUE(OCM_NODE_DOWN, 4),

		VALUE(OCM_REGION_CREATED, 0),
		VALUE(OCM_REGION_HEALTH, 1),
		VALUE(OCM_REGION_DESTROYED, 2),

		VALUE(OCM_TOPIC_TOTALS, 0),
		VALUE(OCM_TOPIC_USES, 1),
		VALUE(OCM_TOPIC_LINKS, 2),
		VALUE(OCM_TOPIC_WAITERS, 3),

		VALUE(OCM_ROLE_DEMAND, 0),
		VALUE(OCM_ROLE_READ, 1),
		VALUE(OCM_ROLE_WRITE, 2),

		VALUE(OCM_WAIT_FAULT, 0),
		VALUE(OCM_WAIT_TRANSFER, 1),
		VALUE(OCM_WAIT_FLUSH, 2),

		VALUE(OCM_GENL_VERSION, 1),
		VALUE(OCM_DEFAULT_PORT, 18600),
		VALUE(OCM_KEY_SIZE, 32),
		VALUE(OCM_MAX_NAME, 255),
		VALUE(OCM_MAX_JOB, 127),
		VALUE(OCM_MAX_EXECUTABLE, 127),
		VALUE(OCM_HISTOGRAM_BUCKETS, 105),
		VALUE(OCM_HISTOGRAM_END(0), 1024),
		VALUE(OCM_HISTOGRAM_END(1), 1280),
		VALUE(OCM_HISTOGRAM_END(4), 2048),
		VALUE(OCM_HISTOGRAM_END(103), 60129542144),
		AT_LEAST(OCM_MAX_NODES, 65536),
		AT_LEAST(OCM_MAX_CAPS, 4096),
		AT_LEAST(OCM_MAX_SURVEY_MS, 30000),
	};

	EXPECT_RELEASED(numbers);
}

TEST_HARNESS_MAIN
