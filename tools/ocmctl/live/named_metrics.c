// SPDX-License-Identifier: GPL-2.0-only
/* Adds up what "ocmctl ls" shows, for "ocmctl metrics". */
#include <errno.h>

#include "../cmd/named.h"
#include "../lib/util.h"
#include "named_metrics.h"

static void add_number(struct record *record, int field, uint64_t number)
{
	set_number(record, field, number_of(record, field) + number);
}

static struct record *user_record(struct records *users, uint32_t uid)
{
	struct record *added;

	for_each_record(user, users)
		if (number_of(user, OCM_A_UID) == uid)
			return user;
	added = records_add(users);
	set_number(added, OCM_A_UID, uid);
	set_text(added, FIELD_USER, user_name(uid));
	return added;
}

void sum_named_regions(struct named_sums *sums)
{
	struct ocm_name *names;
	int count = ocm_list(&names, sizeof(*names), NULL);
	struct record *pool;

	*sums = (struct named_sums){};
	if (count < 0) {
		warnx("cannot list the named regions: %s",
		      errno == ENOENT || errno == EACCES ? "no access to /dev/oncilla" :
							   named_error(errno));
		return;
	}
	pool = records_add(&sums->pool);
	for (int health = 0; health <= OCM_STATE_UNREACHABLE; health++)
		set_number(records_add(&sums->by_health), OCM_A_HEALTH, health);

	for (const struct ocm_name *name = names; name < names + count; name++) {
		add_number(pool, OCM_A_DEGRADED, name->degraded);
		add_number(pool, FIELD_UNREACHABLE, name->unreachable);
		add_number(pool, OCM_A_LOST, name->lost);
		if (name->state < sums->by_health.count)
			add_number(&sums->by_health.at[name->state], OCM_A_REGIONS, 1);
		add_number(user_record(&sums->by_user, name->uid), OCM_A_BORROWED,
			   (name->length - name->lost) * name->copies);
	}
	free(names);
}

void named_sums_free(struct named_sums *sums)
{
	records_free(&sums->pool);
	records_free(&sums->by_health);
	records_free(&sums->by_user);
}
