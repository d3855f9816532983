/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_API_MONITOR_SERVE_H
#define OCM_API_MONITOR_SERVE_H

#include "cluster/wire/survey.h"

/* The answer takes the place of the question. */
union ocm_survey_text {
	struct ocm_survey_question question;
	struct ocm_survey_page page;
};

/* An ocm_answer_fn, for a union ocm_survey_text. This node's own questions come here too. */
int ocm_survey_serve(void *text, unsigned int size);

#endif
