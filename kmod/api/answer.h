/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OCM_API_ANSWER_H
#define OCM_API_ANSWER_H

#include "cluster/survey.h"

/* The answer takes the place of the question. */
union ocm_survey_text {
	struct ocm_survey_question question;
	struct ocm_survey_page page;
};

/* An ocm_answer_fn, for a union ocm_survey_text. This node's own questions come here too. */
int ocm_answer(void *text, unsigned int size);

#endif
