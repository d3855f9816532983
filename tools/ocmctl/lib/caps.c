// SPDX-License-Identifier: GPL-2.0-only
/* Comparing, naming and setting caps. */
#include <errno.h>
#include <grp.h>
#include <pwd.h>

#include "caps.h"
#include "kernel.h"
#include "util.h"

bool cap_same_subject(const struct record *a, const struct record *b)
{
	static const int numbers[] = { OCM_A_UID, OCM_A_GID, OCM_A_CGROUP, OCM_A_ANY_PEER };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (a->has[numbers[i]] != b->has[numbers[i]] ||
		    number_of(a, numbers[i]) != number_of(b, numbers[i]))
			return false;
	return !addr_compare(&a->addr, &b->addr);
}

bool cap_is_for_account(const struct record *cap)
{
	return cap->has[OCM_A_UID] || cap->has[OCM_A_GID];
}

bool cap_find_account(struct record *cap, int field, const char *name)
{
	uint64_t id = UINT32_MAX;

	if (is_number(name)) {
		id = strtoull(name, NULL, 10);
	} else if (field == OCM_A_UID) {
		const struct passwd *user = getpwnam(name);

		id = user ? user->pw_uid : id;
	} else {
		const struct group *group = getgrnam(name);

		id = group ? group->gr_gid : id;
	}
	if (id < UINT32_MAX)
		set_number(cap, field, id);
	return id < UINT32_MAX;
}

void cap_name_account(struct record *cap)
{
	const struct group *group;
	char *gid;

	if (cap->has[OCM_A_UID]) {
		set_text(cap, FIELD_KIND, "user");
		set_text(cap, FIELD_TARGET, user_name(number_of(cap, OCM_A_UID)));
		return;
	}
	group = getgrgid(number_of(cap, OCM_A_GID));
	gid = field_format(cap, OCM_A_GID, true);
	set_text(cap, FIELD_KIND, "group");
	set_text(cap, FIELD_TARGET, group ? group->gr_name : gid);
	free(gid);
}

const char *cap_set(const struct record *cap)
{
	struct nl_msg *request = request_new(OCM_CMD_CAP_SET, 0);
	int error;

	if (cap->has[OCM_A_UID])
		nla_put_u32(request, OCM_A_UID, number_of(cap, OCM_A_UID));
	else if (cap->has[OCM_A_GID])
		nla_put_u32(request, OCM_A_GID, number_of(cap, OCM_A_GID));
	else if (cap->has[OCM_A_CGROUP])
		nla_put_u64(request, OCM_A_CGROUP, number_of(cap, OCM_A_CGROUP));
	else if (cap->has[OCM_A_ADDR])
		nla_put(request, OCM_A_ADDR, cap->addr.len, cap->addr.bytes);
	else
		nla_put_flag(request, OCM_A_ANY_PEER);
	if (cap->has[OCM_A_LIMIT])
		nla_put_u64(request, OCM_A_LIMIT, number_of(cap, OCM_A_LIMIT));
	error = request_send(request);
	if (error == EINVAL && cap->has[OCM_A_GID])
		return "the loaded module has no caps for groups; 'ocmctl upgrade' loads the installed one";
	return error ? kernel_error(error) : NULL;
}
