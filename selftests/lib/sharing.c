// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "donors.h"
#include "pattern.h"
#include "sharing.h"

struct region shared_create(const char *name, uint32_t flags, size_t length, unsigned int copies,
			    int node, unsigned int seed)
{
	struct ocm_ioc_open args = named_args(name, flags, length);
	struct region r;

	args.copies = copies;
	if (node >= 0) {
		args.flags |= OCM_OPEN_NODE;
		args.node = node_number(node, OCM_A_RANK);
	}
	r = named_open_with(&args);
	if (seed)
		shared_put(&r, seed);
	return r;
}

void shared_put(const struct region *r, unsigned int seed)
{
	char *data = malloc(r->length);

	must(data);
	pattern_fill(data, 0, r->length, seed);
	must(!named_transfer(r->fd, OCM_XFER_PUT, 0, data, r->length));
	free(data);
}

bool shared_holds(const struct region *r, unsigned int seed)
{
	char *data = malloc(r->length);
	bool same;

	must(data && !named_transfer(r->fd, OCM_XFER_GET, 0, data, r->length));
	same = pattern_ok(data, 0, r->length, seed);
	free(data);
	return same;
}

bool name_holds(const char *name, unsigned int seed)
{
	struct region r = named_open(name, 0, 0);
	bool same = shared_holds(&r, seed);

	region_free(&r);
	return same;
}

int64_t do_put(const struct agent_args *args)
{
	shared_put(&agent_region, args->a);
	return 0;
}

int64_t do_holds(const struct agent_args *args)
{
	return shared_holds(&agent_region, args->a);
}

int64_t do_name_holds(const struct agent_args *args)
{
	return name_holds(args->text, args->a);
}

int64_t do_error(const struct agent_args *args)
{
	return named_error(args->text, args->a, args->b);
}
