/* SPDX-License-Identifier: GPL-2.0-only */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM oncilla

#if !defined(OCM_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define OCM_TRACE_H

#include <linux/in6.h>
#include <linux/oncilla_netlink.h>
#include <linux/tracepoint.h>

TRACE_DEFINE_ENUM(OCM_NODE_UNKNOWN);
TRACE_DEFINE_ENUM(OCM_NODE_CONNECTING);
TRACE_DEFINE_ENUM(OCM_NODE_UP);
TRACE_DEFINE_ENUM(OCM_NODE_IDLE);
TRACE_DEFINE_ENUM(OCM_NODE_DOWN);

/* The end of a page fault that fault-around could not resolve. */
TRACE_EVENT(ocm_fault,
	TP_PROTO(u64 region, u64 offset, bool store, u64 stall_ns, int error),
	TP_ARGS(region, offset, store, stall_ns, error),
	TP_STRUCT__entry(
		__field(u64, region)
		__field(u64, offset)
		__field(u64, stall_ns)
		__field(int, error)
		__field(bool, store)
	),
	TP_fast_assign(
		__entry->region = region;
		__entry->offset = offset;
		__entry->stall_ns = stall_ns;
		__entry->error = error;
		__entry->store = store;
	),
	TP_printk("region=%llu offset=%llu store=%d stall_ns=%llu error=%d", __entry->region,
		  __entry->offset, __entry->store, __entry->stall_ns, __entry->error)
);

/* The end of a read into the cache. */
TRACE_EVENT(ocm_fetch,
	TP_PROTO(u64 region, u64 offset, u32 length, bool ahead, int error),
	TP_ARGS(region, offset, length, ahead, error),
	TP_STRUCT__entry(
		__field(u64, region)
		__field(u64, offset)
		__field(u32, length)
		__field(int, error)
		__field(bool, ahead)
	),
	TP_fast_assign(
		__entry->region = region;
		__entry->offset = offset;
		__entry->length = length;
		__entry->error = error;
		__entry->ahead = ahead;
	),
	TP_printk("region=%llu offset=%llu length=%u ahead=%d error=%d", __entry->region,
		  __entry->offset, __entry->length, __entry->ahead, __entry->error)
);

/* The end of a write from the cache. */
TRACE_EVENT(ocm_writeback,
	TP_PROTO(u64 region, u64 offset, u32 length, int error),
	TP_ARGS(region, offset, length, error),
	TP_STRUCT__entry(
		__field(u64, region)
		__field(u64, offset)
		__field(u32, length)
		__field(int, error)
	),
	TP_fast_assign(
		__entry->region = region;
		__entry->offset = offset;
		__entry->length = length;
		__entry->error = error;
	),
	TP_printk("region=%llu offset=%llu length=%u error=%d", __entry->region, __entry->offset,
		  __entry->length, __entry->error)
);

TRACE_EVENT(ocm_link_state,
	TP_PROTO(u32 rank, const struct sockaddr_in6 *addr, u32 state, int error),
	TP_ARGS(rank, addr, state, error),
	TP_STRUCT__entry(
		__field(u32, rank)
		__field(u32, state)
		__field(int, error)
		__array(u8, addr, sizeof(struct sockaddr_in6))
	),
	TP_fast_assign(
		__entry->rank = rank;
		__entry->state = state;
		__entry->error = error;
		memcpy(__entry->addr, addr, sizeof(*addr));
	),
	TP_printk("rank=%d addr=%pISpc state=%s error=%d", __entry->rank, __entry->addr,
		  __print_symbolic(__entry->state, { OCM_NODE_UNKNOWN, "unknown" },
				   { OCM_NODE_CONNECTING, "connecting" }, { OCM_NODE_UP, "up" },
				   { OCM_NODE_IDLE, "idle" }, { OCM_NODE_DOWN, "down" }),
		  __entry->error)
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
