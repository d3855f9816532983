// SPDX-License-Identifier: GPL-2.0-only
/* What each field is called, and how it reads. */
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
	NULL
};

static const char *const events[] = {
	[OCM_REGION_CREATED] = "created",
	[OCM_REGION_HEALTH] = "health",
	[OCM_REGION_DESTROYED] = "destroyed",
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

	[FIELD_BANDWIDTH]	= { "bandwidth", KIND_SIZE, NULL },
	[FIELD_CHECK]		= { "check", KIND_TEXT, NULL },
	[FIELD_FIX]		= { "fix", KIND_TEXT, NULL },
	[FIELD_KIND]		= { "kind", KIND_TEXT, NULL },
	[FIELD_LATENCY_NS]	= { "latency_ns", KIND_NS, NULL },
	[FIELD_MESSAGE]		= { "message", KIND_TEXT, NULL },
	[FIELD_PROGRESS]	= { "progress", KIND_PERCENT, NULL },
	[FIELD_REASON]		= { "reason", KIND_TEXT, NULL },
	[FIELD_RESULT]		= { "result", KIND_TEXT, NULL },
	[FIELD_SWAPPED]		= { "swapped", KIND_SIZE, NULL },
	[FIELD_TARGET]		= { "target", KIND_TEXT, NULL },
	[FIELD_TIME]		= { "time", KIND_TEXT, NULL },
	[FIELD_USER]		= { "user", KIND_TEXT, NULL },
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

void record_free(struct record *record)
{
	for (int field = 0; field < FIELD_COUNT; field++)
		if (record->has[field] && fields[field].kind == KIND_TEXT)
			free(record->value[field].text);
	memset(record, 0, sizeof(*record));
}

struct record *records_add(struct records *records)
{
	records->at = grow(records->at, records->count, sizeof(*records->at));
	return &records->at[records->count++];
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
