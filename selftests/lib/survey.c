// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "survey.h"

const struct genl_reply *survey_within(unsigned int topic, unsigned int rank, unsigned int ms)
{
	static struct genl_reply reply;
	struct genl_msg msg;

	genl_start(&msg, OCM_CMD_SURVEY_GET, NLM_F_DUMP);
	genl_put_u32(&msg, OCM_A_TOPIC, topic);
	genl_put_u32(&msg, OCM_A_RANK, rank);
	genl_put_u32(&msg, OCM_A_TIMEOUT_MS, ms);
	reply = *genl_call(&msg);
	if (reply.count && reply.msgs[0].nl.nlmsg_type == NLMSG_NOOP) {
		memmove(reply.msgs, reply.msgs + 1, sizeof(reply.msgs) - sizeof(reply.msgs[0]));
		reply.count--;
	}
	return &reply;
}

const struct genl_reply *release(const char *job, unsigned int rank)
{
	struct genl_msg msg;

	genl_start(&msg, OCM_CMD_RELEASE, 0);
	genl_put(&msg, OCM_A_JOB, job, strlen(job) + 1);
	genl_put_u32(&msg, OCM_A_RANK, rank);
	genl_put_u32(&msg, OCM_A_TIMEOUT_MS, OCM_MAX_SURVEY_MS);
	return genl_call(&msg);
}
