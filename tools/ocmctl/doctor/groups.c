// SPDX-License-Identifier: GPL-2.0-only
/* Gathers the nodes that share a finding, so that a large pool gets one line for each. */
#include <string.h>

#include "verdict.h"

void groups_add(struct node_groups *groups, const char *name, const char *text, const char *fix)
{
	size_t i = 0;

	while (i < groups->count &&
	       (strcmp(groups->at[i].text, text) != 0 || strcmp(groups->at[i].fix, fix) != 0))
		i++;
	if (i == groups->count) {
		groups->at = grow(groups->at, groups->count++, sizeof(*groups->at));
		groups->at[i] = (struct node_group){ .text = xstrdup(text), .fix = xstrdup(fix) };
	}
	words_add(&groups->at[i].names, name);
}

size_t groups_note(struct node_groups *groups, struct findings *findings, enum severity severity,
		   const char *check)
{
	size_t count = groups->count;

	for_each_group(group, groups) {
		char *names = words_brief(&group->names);

		note(findings, severity, check, group->fix, "on %s, %s", names, group->text);
		free(names);
	}
	groups_free(groups);
	return count;
}

void groups_free(struct node_groups *groups)
{
	for_each_group(group, groups) {
		free(group->text);
		free(group->fix);
		words_free(&group->names);
	}
	free(groups->at);
	*groups = (struct node_groups){};
}
