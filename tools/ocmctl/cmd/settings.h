/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCMCTL_SETTINGS_H
#define OCMCTL_SETTINGS_H

#include "../lib/kernel.h"
#include "../nodefile/resolve.h"
#include "key.h"

/* The options of "up", which "launch" checks and passes on. */
struct settings {
	struct record numbers;	/* the numeric options that were given, by attribute */
	struct naming naming;
	const char *key_path;
	bool soft_roce;
};

enum {
	OPT_LEND = OPT_SETTINGS,
	OPT_KEY,
	OPT_KEY_GRACE,
	OPT_TIMEOUT,
	OPT_LEASE,
	OPT_SUSPICION,
	OPT_COPIES,
	OPT_PORT,
	OPT_TOS,
	OPT_ACK_TIMEOUT,
	OPT_CONFIRM_WRITES,
	OPT_ENCRYPT,
	OPT_SOFT_ROCE,
};

#define SETTINGS_OPTIONS \
	{ "lend", required_argument, NULL, OPT_LEND }, \
	{ "key", required_argument, NULL, OPT_KEY }, \
	{ "key-grace", required_argument, NULL, OPT_KEY_GRACE }, \
	{ "timeout", required_argument, NULL, OPT_TIMEOUT }, \
	{ "lease", required_argument, NULL, OPT_LEASE }, \
	{ "suspicion", required_argument, NULL, OPT_SUSPICION }, \
	{ "copies", required_argument, NULL, OPT_COPIES }, \
	{ "port", required_argument, NULL, OPT_PORT }, \
	{ "tos", required_argument, NULL, OPT_TOS }, \
	{ "ack-timeout", required_argument, NULL, OPT_ACK_TIMEOUT }, \
	{ "confirm-writes", required_argument, NULL, OPT_CONFIRM_WRITES }, \
	{ "encrypt", required_argument, NULL, OPT_ENCRYPT }, \
	{ "soft-roce", no_argument, NULL, OPT_SOFT_ROCE }, \
	NAMING_OPTIONS

void settings_set_option(struct settings *settings, int option, const char *value);
/* @key may be NULL. */
void settings_put(struct nl_msg *request, const struct record *numbers, const struct key *key);

#endif
