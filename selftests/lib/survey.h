/* SPDX-License-Identifier: GPL-2.0-only */
/* Sends surveys to the node with a given rank. A reply lasts until the next call. */
#ifndef SELFTESTS_SURVEY_H
#define SELFTESTS_SURVEY_H

#include "genl.h"

const struct genl_reply *survey_within(unsigned int topic, unsigned int rank, unsigned int ms);

static inline const struct genl_reply *survey(unsigned int topic, unsigned int rank)
{
	return survey_within(topic, rank, OCM_MAX_SURVEY_MS);
}

const struct genl_reply *release(const char *job, unsigned int rank);

#endif
