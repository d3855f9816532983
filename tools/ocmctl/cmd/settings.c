// SPDX-License-Identifier: GPL-2.0-only
/* A node's settings, from the command line to the module. */
#include <linux/oncilla.h>

#include "../lib/units.h"
#include "settings.h"

void settings_set_option(struct settings *settings, int option, const char *value)
{
	struct record *numbers = &settings->numbers;

	switch (option) {
	case OPT_LEND:
		set_number(numbers, OCM_A_LEND, parse_offer("--lend", value));
		break;
	case OPT_KEY:
		settings->key_path = value;
		break;
	case OPT_KEY_GRACE:
		set_number(numbers, OCM_A_KEY_GRACE_MS,
			   parse_seconds("--key-grace", value, 0, 7 * MS_PER_DAY));
		break;
	case OPT_TIMEOUT:
		set_number(numbers, OCM_A_TIMEOUT_MS,
			   parse_seconds("--timeout", value, 1000, MS_PER_DAY));
		break;
	case OPT_LEASE:
		set_number(numbers, OCM_A_LEASE_MS, parse_seconds("--lease", value, 1000, MS_PER_DAY));
		break;
	case OPT_SUSPICION:
		set_number(numbers, OCM_A_SUSPICION_MS,
			   parse_seconds("--suspicion", value, 200, MS_PER_DAY));
		break;
	case OPT_COPIES:
		set_number(numbers, OCM_A_COPIES, parse_count("--copies", value, 1, OCM_MAX_COPIES));
		break;
	case OPT_PORT:
		set_number(numbers, OCM_A_PORT, parse_count("--port", value, 1, UINT16_MAX));
		break;
	case OPT_TOS:
		set_number(numbers, OCM_A_TOS, parse_count("--tos", value, 0, UINT8_MAX));
		break;
	case OPT_ACK_TIMEOUT:
		set_number(numbers, OCM_A_ACK_TIMEOUT, parse_count("--ack-timeout", value, 0, 31));
		break;
	case OPT_CONFIRM_WRITES:
		set_number(numbers, OCM_A_CONFIRM_WRITES, parse_count("--confirm-writes", value, 0, 1));
		break;
	case OPT_ENCRYPT:
		set_number(numbers, OCM_A_ENCRYPT, parse_count("--encrypt", value, 0, 1));
		break;
	case OPT_SOFT_ROCE:
		settings->soft_roce = true;
		break;
	default:
		naming_set_option(&settings->naming, option, value);
	}
}

void settings_put(struct nl_msg *request, const struct record *numbers, const struct key *key)
{
	static const int words[] = { OCM_A_KEY_GRACE_MS, OCM_A_TIMEOUT_MS, OCM_A_LEASE_MS,
				     OCM_A_SUSPICION_MS, OCM_A_COPIES, OCM_A_ACK_TIMEOUT,
				     OCM_A_CONFIRM_WRITES, OCM_A_ENCRYPT };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (numbers->has[words[i]])
			nla_put_u32(request, words[i], number_of(numbers, words[i]));
	if (numbers->has[OCM_A_LEND])
		nla_put_u64(request, OCM_A_LEND, number_of(numbers, OCM_A_LEND));
	if (numbers->has[OCM_A_TOS])
		nla_put_u8(request, OCM_A_TOS, number_of(numbers, OCM_A_TOS));
	if (key)
		nla_put(request, OCM_A_KEY, sizeof(key->bytes), key->bytes);
}
