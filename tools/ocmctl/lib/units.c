// SPDX-License-Identifier: GPL-2.0-only
/* Sizes and times, as people write and read them. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include <linux/oncilla.h>

#include "../command.h"
#include "units.h"
#include "util.h"

static const char size_units[] = "KMGTPE";

/* Returns the end of the decimal number at the start of @text, or NULL. */
static const char *skip_decimal(const char *text)
{
	size_t whole = strspn(text, DIGITS), fraction;

	if (text[whole] != '.')
		return whole ? text + whole : NULL;
	fraction = strspn(text + whole + 1, DIGITS);
	return whole || fraction ? text + whole + 1 + fraction : NULL;
}

/* The number at @text times @unit, rounded down exactly; UINT64_MAX past 63 bits. */
static uint64_t scale_decimal(const char *text, uint64_t unit)
{
	unsigned __int128 whole = 0, fraction = 0;

	for (; isdigit((unsigned char)*text); text++) {
		whole = whole * 10 + (*text - '0');
		if (whole > INT64_MAX)
			return UINT64_MAX;
	}
	if (*text == '.')
		for (size_t i = strspn(text + 1, DIGITS); i; i--)
			fraction = (fraction + (unsigned __int128)(text[i] - '0') * unit) / 10;
	whole = whole * unit + fraction;
	return whole > INT64_MAX ? UINT64_MAX : whole;
}

uint64_t parse_count(const char *what, const char *text, uint64_t min, uint64_t max)
{
	bool hex = !strncasecmp(text, "0x", 2);
	uint64_t value;
	char *end;

	value = strtoull(text, &end, hex ? 16 : 10);
	if (!isdigit((unsigned char)*text) || *end || value < min || value > max)
		usage_error("%s: '%s' is not a number from %" PRIu64 " to %" PRIu64,
			    what, text, min, max);
	return value;
}

const char *read_size(const char *text, uint64_t *size)
{
	const char *rest = skip_decimal(text), *unit;
	unsigned int shift = 0;

	if (rest) {
		rest += strspn(rest, " ");
		unit = *rest ? strchr(size_units, toupper((unsigned char)*rest)) : NULL;
		if (unit) {
			shift = 10 * (unit - size_units + 1);
			rest += rest[1] == 'i' || rest[1] == 'I' ? 2 : 1;
		}
	}
	if (!rest || (*rest && strcasecmp(rest, "B") != 0))
		return "is not a size such as 512M or 1.5GiB";
	if (!shift && scale_decimal(text, 1000) % 1000 && strchr(text, '.'))
		return "is a fraction of a byte; add K, M, G or T";
	*size = scale_decimal(text, 1ULL << shift);
	return *size == UINT64_MAX ? "is too large; sizes end below 8E" : NULL;
}

uint64_t parse_size(const char *what, const char *text)
{
	uint64_t size;
	const char *problem = read_size(text, &size);

	if (problem)
		usage_error("%s: '%s' %s", what, text, problem);
	return size;
}

uint32_t parse_seconds(const char *what, const char *text, uint32_t min_ms, uint32_t max_ms)
{
	static const struct {
		const char *suffix;
		uint32_t ms;
	} units[] = {
		{ "", 1000 }, { "s", 1000 }, { "ms", 1 }, { "m", 60000 }, { "min", 60000 },
		{ "h", 3600000 }, { "d", MS_PER_DAY },
	};
	const char *rest = skip_decimal(text);

	for (size_t i = 0; rest && i < ARRAY_SIZE(units); i++) {
		uint64_t ms = scale_decimal(text, units[i].ms);

		if (strcasecmp(rest, units[i].suffix) != 0)
			continue;
		if (ms < min_ms || ms > max_ms)
			usage_error("%s: '%s' is outside %s to %s", what, text,
				    ms_label(min_ms).text, ms_label(max_ms).text);
		return ms;
	}
	usage_error("%s: '%s' is not a number of seconds, such as 30 or 0.5", what, text);
}

/* A mistake loses data, so the unit is needed, and "m" could be months. */
uint64_t parse_expiry(const char *what, const char *text)
{
	static const struct {
		const char *suffix;
		uint32_t ms;
	} units[] = {
		{ "s", 1000 }, { "min", 60000 }, { "h", 3600000 }, { "d", MS_PER_DAY },
		{ "w", 7 * MS_PER_DAY },
	};
	const char *rest = skip_decimal(text);

	if (!strcasecmp(text, "never"))
		return 0;
	for (size_t i = 0; rest && i < ARRAY_SIZE(units); i++) {
		uint64_t ms = scale_decimal(text, units[i].ms);

		if (strcasecmp(rest, units[i].suffix) != 0)
			continue;
		if (ms < 1000 || ms > OCM_MAX_EXPIRE_MS)
			usage_error("%s: '%s' is outside 1s to %s", what, text,
				    ms_label(OCM_MAX_EXPIRE_MS).text);
		return ms;
	}
	usage_error("%s: '%s' is neither 'never' nor a time in s, min, h, d or w, such as 7d", what,
		    text);
}

uint64_t total_memory(void)
{
	return (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

uint64_t parse_offer(const char *what, const char *text)
{
	const char *rest = skip_decimal(text);
	uint64_t millionths;

	if (!strchr(text, '%'))
		return parse_size(what, text);
	millionths = scale_decimal(text, 10000);
	if (!rest || strcmp(rest + strspn(rest, " "), "%") != 0 || millionths > 1000000)
		usage_error("%s: '%s' is not a percentage from 0%% to 100%%", what, text);
	return (uint64_t)((unsigned __int128)total_memory() * millionths / 1000000) >> 20 << 20;
}

/* One decimal, left out when it is zero. */
static struct label decimal_label(double value, const char *unit)
{
	uint64_t tenths = (uint64_t)(value * 20 + 1) / 2;
	struct label label;

	if (tenths % 10)
		snprintf(label.text, sizeof(label.text), "%" PRIu64 ".%" PRIu64 "%s",
			 tenths / 10, tenths % 10, unit);
	else
		snprintf(label.text, sizeof(label.text), "%" PRIu64 "%s", tenths / 10, unit);
	return label;
}

struct label size_label(uint64_t bytes)
{
	double value = bytes;
	char unit[] = "B";

	for (const char *next = size_units; value >= 1023.95; next++) {
		value /= 1024;
		unit[0] = *next;
	}
	return decimal_label(value, unit);
}

struct label ns_label(uint64_t ns)
{
	if (ns < 1000000)
		return decimal_label(ns / 1e3, "us");
	if (ns < NS_PER_S)
		return decimal_label(ns / 1e6, "ms");
	return ms_label(ns / 1000000);
}

struct label ms_label(uint64_t ms)
{
	if (ms && ms < 1000)
		return decimal_label(ms, "ms");
	if (ms < 600000)
		return decimal_label(ms / 1e3, "s");
	if (ms < 3600000)
		return decimal_label(ms / 6e4, "min");
	if (ms < MS_PER_DAY)
		return decimal_label(ms / 3.6e6, "h");
	return decimal_label((double)ms / MS_PER_DAY, "d");
}
