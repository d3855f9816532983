// SPDX-License-Identifier: GPL-2.0-only
/* Records, and the name and format of each field. */
#include <inttypes.h>
#include <string.h>

#include <linux/oncilla.h>

#include "record.h"
#include "util.h"

static const char *const states[] = {
	[OCM_NODE_UNKNOWN] = "unknown",
	[OCM_NODE_CONNECTING] = "connecting",
	[OCM_NODE_UP] = "up",
	[OCM_NODE_IDLE] = "idle",
	[OCM_NODE_DOWN] = "down",
	NULL
};

static const char *const healths[] = {
	[OCM_HEALTHY] = "healthy",
	[OCM_DEGRADED] = "degraded",
	[OCM_LOST] = "lost",
	[OCM_UNREACHABLE] = "unreachable",
	NULL
};

static const char *const events[] = {
	[OCM_REGION_CREATED] = "created",
	[OCM_REGION_HEALTH] = "health",
	[OCM_REGION_DESTROYED] = "destroyed",
	NULL
};

static const char *const lanes[] = {
	[OCM_ROLE_DEMAND] = "demand",
	[OCM_ROLE_READ] = "read",
	[OCM_ROLE_WRITE] = "write",
	NULL
};

static const char *const waits[] = {
	[OCM_WAIT_FAULT] = "fault",
	[OCM_WAIT_TRANSFER] = "transfer",
	[OCM_WAIT_FLUSH] = "flush",
	NULL
};

const struct field fields[FIELD_COUNT] = {
	[OCM_A_RANK]		= { "rank", KIND_NUMBER, NULL },
	[OCM_A_NAME]		= { "name", KIND_TEXT, NULL },
	[OCM_A_ADDR]		= { "addr", KIND_ADDR, NULL },
	[OCM_A_PORT]		= { "port", KIND_NUMBER, NULL },
	[OCM_A_DOMAIN]		= { "domain", KIND_TEXT, NULL },
	[OCM_A_KEY_GRACE_MS]	= { "key_grace_ms", KIND_MS, NULL },
	[OCM_A_LEND]		= { "lend", KIND_SIZE, NULL },
	[OCM_A_TIMEOUT_MS]	= { "timeout_ms", KIND_MS, NULL },
	[OCM_A_LEASE_MS]	= { "lease_ms", KIND_MS, NULL },
	[OCM_A_SUSPICION_MS]	= { "suspicion_ms", KIND_MS, NULL },
	[OCM_A_COPIES]		= { "copies", KIND_NUMBER, NULL },
	[OCM_A_TOS]		= { "tos", KIND_NUMBER, NULL },
	[OCM_A_NODES]		= { "nodes", KIND_NUMBER, NULL },
	[OCM_A_DEVICE]		= { "device", KIND_TEXT, NULL },
	[OCM_A_DEVICE_PORT]	= { "device_port", KIND_NUMBER, NULL },
	[OCM_A_MTU]		= { "mtu", KIND_NUMBER, NULL },
	[OCM_A_VERSION_MIN]	= { "version_min", KIND_NUMBER, NULL },
	[OCM_A_VERSION_MAX]	= { "version_max", KIND_NUMBER, NULL },
	[OCM_A_LENT]		= { "lent", KIND_SIZE, NULL },
	[OCM_A_FREE]		= { "free", KIND_SIZE, NULL },
	[OCM_A_EXCESS]		= { "excess", KIND_SIZE, NULL },
	[OCM_A_STUCK]		= { "stuck", KIND_SIZE, NULL },
	[OCM_A_BORROWED]	= { "borrowed", KIND_SIZE, NULL },
	[OCM_A_REGIONS]		= { "regions", KIND_NUMBER, NULL },
	[OCM_A_STATE]		= { "state", KIND_WORD, states },
	[OCM_A_ERROR]		= { "error", KIND_ERRNO, NULL },
	[OCM_A_READ]		= { "read", KIND_SIZE, NULL },
	[OCM_A_WRITTEN]		= { "written", KIND_SIZE, NULL },
	[OCM_A_CONNECTS]	= { "connects", KIND_NUMBER, NULL },
	[OCM_A_RTT_NS]		= { "rtt_ns", KIND_NS, NULL },
	[OCM_A_SILENT_MS]	= { "silent_ms", KIND_MS, NULL },
	[OCM_A_ID]		= { "id", KIND_NUMBER, NULL },
	[OCM_A_UID]		= { "uid", KIND_NUMBER, NULL },
	[OCM_A_PID]		= { "pid", KIND_NUMBER, NULL },
	[OCM_A_LENGTH]		= { "length", KIND_SIZE, NULL },
	[OCM_A_HEALTH]		= { "health", KIND_WORD, healths },
	[OCM_A_RESIDENT]	= { "resident", KIND_SIZE, NULL },
	[OCM_A_DIRTY]		= { "dirty", KIND_SIZE, NULL },
	[OCM_A_DEGRADED]	= { "degraded", KIND_SIZE, NULL },
	[OCM_A_LOST]		= { "lost", KIND_SIZE, NULL },
	[OCM_A_FAULTS]		= { "faults", KIND_NUMBER, NULL },
	[OCM_A_EVENT]		= { "event", KIND_WORD, events },
	[OCM_A_CGROUP]		= { "cgroup", KIND_NUMBER, NULL },
	[OCM_A_ANY_PEER]	= { "any_peer", KIND_FLAG, NULL },
	[OCM_A_LIMIT]		= { "limit", KIND_SIZE, NULL },
	[OCM_A_USED]		= { "used", KIND_SIZE, NULL },
	[OCM_A_RESERVE]		= { "reserve", KIND_FLAG, NULL },
	[OCM_A_SELF]		= { "self", KIND_FLAG, NULL },
	[OCM_A_JOB]		= { "job", KIND_TEXT, NULL },
	[OCM_A_TASK_RANK]	= { "mpi_rank", KIND_NUMBER, NULL },
	[OCM_A_EXECUTABLE]	= { "executable", KIND_TEXT, NULL },
	[OCM_A_TID]		= { "tid", KIND_NUMBER, NULL },
	[OCM_A_PROCESSES]	= { "processes", KIND_NUMBER, NULL },
	[OCM_A_SHARED_ID]	= { "shared_id", KIND_NUMBER, NULL },
	[OCM_A_REMOTE]		= { "remote", KIND_SIZE, NULL },
	[OCM_A_HITS]		= { "hits", KIND_NUMBER, NULL },
	[OCM_A_WAITS]		= { "waits", KIND_NUMBER, NULL },
	[OCM_A_PREFETCHED]	= { "prefetched", KIND_SIZE, NULL },
	[OCM_A_PREFETCH_USED]	= { "prefetch_used", KIND_SIZE, NULL },
	[OCM_A_STALL_NS]	= { "stall_ns", KIND_NS, NULL },
	[OCM_A_FAULT_TIMES]	= { "fault_times", KIND_HISTOGRAM, NULL },
	[OCM_A_LANE]		= { "lane", KIND_WORD, lanes },
	[OCM_A_IN_FLIGHT]	= { "in_flight", KIND_NUMBER, NULL },
	[OCM_A_QUEUED]		= { "queued", KIND_NUMBER, NULL },
	[OCM_A_AGE_NS]		= { "age_ns", KIND_NS, NULL },
	[OCM_A_WAIT]		= { "wait", KIND_WORD, waits },
	[OCM_A_OFFSET]		= { "offset", KIND_NUMBER, NULL },
	[OCM_A_ACK_TIMEOUT]	= { "ack_timeout", KIND_NUMBER, NULL },
	[OCM_A_CONFIRM_WRITES]	= { "confirm_writes", KIND_NUMBER, NULL },
	[OCM_A_KEY_ROOM]	= { "key_room", KIND_SIZE, NULL },
	[OCM_A_MODULE_VERSION]	= { "module_version", KIND_TEXT, NULL },
	[OCM_A_LIST_HASH]	= { "list_hash", KIND_NUMBER, NULL },
	[OCM_A_ENCRYPT]		= { "encrypt", KIND_NUMBER, NULL },
	[OCM_A_GID]		= { "gid", KIND_NUMBER, NULL },
	[OCM_A_SWAPPED]		= { "swapped", KIND_SIZE, NULL },
	[OCM_A_SWAP_LENGTH]	= { "swap_length", KIND_SIZE, NULL },
	[OCM_A_SWAP_USED]	= { "swap_used", KIND_SIZE, NULL },
	[OCM_A_SWAP_READ]	= { "swap_read", KIND_SIZE, NULL },
	[OCM_A_SWAP_WRITTEN]	= { "swap_written", KIND_SIZE, NULL },
	[OCM_A_LOSSES]		= { "losses", KIND_NUMBER, NULL },
	[OCM_A_AUTH_FAILURES]	= { "auth_failures", KIND_NUMBER, NULL },

	[FIELD_AGE_MS]		= { "age_ms", KIND_MS, NULL },
	[FIELD_BANDWIDTH]	= { "bandwidth", KIND_SIZE, NULL },
	[FIELD_CHECK]		= { "check", KIND_TEXT, NULL },
	[FIELD_DONOR]		= { "donor", KIND_TEXT, NULL },
	[FIELD_DONOR_NAMES]	= { "donors", KIND_TEXT, NULL },
	[FIELD_DRAFT]		= { "draft", KIND_FLAG, NULL },
	[FIELD_EXPIRES_MS]	= { "expires_ms", KIND_MS, NULL },
	[FIELD_FAULT_RATE]	= { "fault_rate", KIND_NUMBER, NULL },
	[FIELD_FIX]		= { "fix", KIND_TEXT, NULL },
	[FIELD_GROUP]		= { "group", KIND_TEXT, NULL },
	[FIELD_HIT_PCT]		= { "hit_pct", KIND_PERCENT, NULL },
	[FIELD_KIND]		= { "kind", KIND_TEXT, NULL },
	[FIELD_LATENCY_NS]	= { "latency_ns", KIND_NS, NULL },
	[FIELD_LENDING]		= { "lending", KIND_TEXT, NULL },
	[FIELD_MEAN_NS]		= { "mean_ns", KIND_NS, NULL },
	[FIELD_MEDIAN_NS]	= { "median_ns", KIND_NS, NULL },
	[FIELD_MESSAGE]		= { "message", KIND_TEXT, NULL },
	[FIELD_MODE]		= { "mode", KIND_TEXT, NULL },
	[FIELD_NODE]		= { "node", KIND_TEXT, NULL },
	[FIELD_OFFERED]		= { "offered", KIND_SIZE, NULL },
	[FIELD_P99_NS]		= { "p99_ns", KIND_NS, NULL },
	[FIELD_PERSISTENT]	= { "persistent", KIND_FLAG, NULL },
	[FIELD_PREFETCH_PCT]	= { "prefetch_pct", KIND_PERCENT, NULL },
	[FIELD_PROGRESS]	= { "progress", KIND_PERCENT, NULL },
	[FIELD_READ_RATE]	= { "read_rate", KIND_SIZE, NULL },
	[FIELD_REASON]		= { "reason", KIND_TEXT, NULL },
	[FIELD_REGION]		= { "region", KIND_NUMBER, NULL },
	[FIELD_RESULT]		= { "result", KIND_TEXT, NULL },
	[FIELD_STALL_PCT]	= { "stall_pct", KIND_PERCENT, NULL },
	[FIELD_STALL_RATE]	= { "stall_rate", KIND_NUMBER, NULL },
	[FIELD_SWAP_LIMIT]	= { "swap_limit", KIND_SIZE, NULL },
	[FIELD_TAKEN_NS]	= { "taken_ns", KIND_NS, NULL },
	[FIELD_TARGET]		= { "target", KIND_TEXT, NULL },
	[FIELD_TIME]		= { "time", KIND_TEXT, NULL },
	[FIELD_USED_BY_US]	= { "used_by_us", KIND_SIZE, NULL },
	[FIELD_UNREACHABLE]	= { "unreachable", KIND_SIZE, NULL },
	[FIELD_USER]		= { "user", KIND_TEXT, NULL },
	[FIELD_WAIT_MS]		= { "wait_ms", KIND_MS, NULL },
	[FIELD_WRITE_RATE]	= { "write_rate", KIND_SIZE, NULL },
};

void set_number(struct record *record, int field, uint64_t number)
{
	record->has[field] = true;
	record->value[field].number = number;
}

void set_text(struct record *record, int field, const char *text)
{
	char *copy = text ? xstrdup(text) : NULL;

	free(record->value[field].text);
	record->has[field] = copy;
	record->value[field].text = copy;
}

void set_addr(struct record *record, const struct addr *addr)
{
	record->has[OCM_A_ADDR] = addr->len;
	record->addr = *addr;
}

uint64_t *buckets_of(struct record *record, int field)
{
	if (!record->has[field])
		record->value[field].buckets = xcalloc(OCM_HISTOGRAM_BUCKETS, sizeof(uint64_t));
	record->has[field] = true;
	return record->value[field].buckets;
}

static void clear_field(struct record *record, int field)
{
	if (fields[field].kind == KIND_TEXT)
		free(record->value[field].text);
	else if (fields[field].kind == KIND_HISTOGRAM)
		free(record->value[field].buckets);
	record->has[field] = false;
	record->value[field].number = 0;
}

void copy_field(struct record *to, const struct record *from, int field)
{
	if (!from->has[field])
		clear_field(to, field);
	else if (fields[field].kind == KIND_TEXT)
		set_text(to, field, text_of(from, field));
	else if (fields[field].kind == KIND_ADDR)
		set_addr(to, &from->addr);
	else if (fields[field].kind == KIND_HISTOGRAM)
		memcpy(buckets_of(to, field), from->value[field].buckets,
		       OCM_HISTOGRAM_BUCKETS * sizeof(uint64_t));
	else
		set_number(to, field, number_of(from, field));
}

void record_free(struct record *record)
{
	for (int field = 0; field < FIELD_COUNT; field++)
		if (record->has[field])
			clear_field(record, field);
	memset(record, 0, sizeof(*record));
}

struct record *records_add(struct records *records)
{
	records->at = grow(records->at, records->count, sizeof(*records->at));
	return &records->at[records->count++];
}

struct record *records_move(struct records *records, struct record *record)
{
	struct record *moved = records_add(records);

	*moved = *record;
	memset(record, 0, sizeof(*record));
	return moved;
}

void records_free(struct records *records)
{
	for_each_record(record, records)
		record_free(record);
	free(records->at);
	*records = (struct records){};
}

char *field_format(const struct record *record, int field, bool raw)
{
	uint64_t number = number_of(record, field);

	if (!record->has[field])
		return NULL;
	switch (fields[field].kind) {
	case KIND_TEXT:
		return xstrdup(text_of(record, field));
	case KIND_ADDR:
		return xstrdup(addr_label(&record->addr).text);
	case KIND_FLAG:
		return xstrdup(number ? "true" : "false");
	case KIND_ERRNO:
		if (!number)
			return NULL;
		if (strerrorname_np(number))
			return xstrdup(strerrorname_np(number));
		break;
	case KIND_WORD:
		for (size_t i = 0; fields[field].words[i]; i++)
			if (i == number)
				return xstrdup(fields[field].words[i]);
		break;
	case KIND_SIZE:
		if (!raw)
			return xstrdup(size_label(number).text);
		break;
	case KIND_MS:
		if (!raw)
			return xstrdup(ms_label(number).text);
		break;
	case KIND_NS:
		if (!raw)
			return xstrdup(ns_label(number).text);
		break;
	case KIND_PERCENT:
		if (!raw)
			return xasprintf("%" PRIu64 "%%", number);
		break;
	default:
		break;
	}
	return xasprintf("%" PRIu64, number);
}
