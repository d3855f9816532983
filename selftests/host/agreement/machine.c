// SPDX-License-Identifier: GPL-2.0-only
/* Starts and stops the module, and stands in for its memory allocator, caps and quotas. */
#include "clients.h"
#include "history.h"
#include "invariants.h"
#include "network.h"

#include "cluster/cluster.h"
#include "cluster/discover.h"
#include "donor/donor.h"
#include "donor/memory.h"
#include "named/named.h"
#include "store/quota.h"

#define LENT_AT_MOST	(256ULL * SZ_1M)
#define PORT		1

struct extent_memory {
	struct page *pages[1];
	struct page page;
};

int nr_machines;
struct machine_state machine_state[MAX_MACHINES];

void machine_addr(int machine, union ocm_addr *addr)
{
	struct in6_addr ip;

	ipv6_addr_set_v4mapped(htonl(machine + 1), &ip);
	ocm_addr_set(addr, &ip, PORT);
}

int machine_at(const union ocm_addr *addr)
{
	return ntohl(addr->v4.sin_addr.s_addr) - 1;
}

static void machine_start_module(void *unused)
{
	static const char *const names[MAX_MACHINES] = { "A", "B", "C", "D", "E" };
	struct ocm_node_spec specs[MAX_MACHINES];
	int err;

	ocm_settings = (struct ocm_settings){
		.timeout_ms = TIMEOUT / MILLISECOND,
		.lease_ms = LEASE / MILLISECOND,
		.suspicion_ms = SUSPICION / MILLISECOND,
	};
	machine_addr(this_machine, &ocm_self);
	ocm_donor = &observed_donor_ops;
	ocm_donor_set_lend(LENT_AT_MOST);
	ocm_discover_init();

	/* Without a name, a failure domain would be an address, which differs from run to run. */
	for (int i = 0; i < nr_machines; i++) {
		specs[i] = (struct ocm_node_spec){ .name = names[i], .domain = names[i] };
		machine_addr(i, &specs[i].addr);
	}
	err = ocm_named_init() ?: ocm_node_list_set(specs, nr_machines, this_machine);
	assert(!err);
	clients_start();
}

void machine_boot(int machine)
{
	machine_enter(machine);
	trace("boots");
	machine_state[machine].power = RUNNING;
	machine_state[machine].booted = sim_now;
	history_boot();
	sessions_reset();
	task_run(machine_start_module, NULL);
}

s64 machine_booted(void)
{
	return machine_state[this_machine].booted;
}

void machine_crash(int machine)
{
	machine_enter(machine);
	trace("crashes");
	machine_state[machine].power = OFF;
	machine_state[machine].crashes++;
	history_crash();
	clients_forget();
	machine_erase(machine);
}

bool any_machine_down_since(s64 time)
{
	for (int machine = 0; machine < nr_machines; machine++)
		if (machine_down_since(machine, time))
			return true;
	return false;
}

void machine_set_lending(int machine, bool lends)
{
	machine_enter(machine);
	ocm_donor_set_lend(lends ? LENT_AT_MOST : 0);
}

u64 machine_lent(int machine)
{
	struct ocm_donor_status status;

	machine_enter(machine);
	ocm_donor_status(&status);
	return status.lent;
}

struct page **ocm_memory_alloc(unsigned int nr_pages)
{
	struct extent_memory *memory = kzalloc(sizeof(*memory), GFP_KERNEL);

	memory->pages[0] = &memory->page;
	return memory->pages;
}

void ocm_memory_free(struct page **pages, unsigned int nr_pages)
{
	check_free(pages[0]);
	kfree(pages);
}

void ocm_memory_balance(u64 *spare, u64 *needed)
{
	*spare = LENT_AT_MOST;
	*needed = 0;
}

u64 ocm_cap_limit(const struct ocm_cap_key *key)
{
	return OCM_NO_CAP;
}

struct ocm_charge *ocm_quota_charge(const struct ocm_charge *payer, u64 bytes)
{
	return NULL;
}

bool ocm_quota_owner_is_capped(const struct ocm_charge *payer)
{
	return false;
}

void ocm_quota_uncharge(struct ocm_charge *charge)
{
}

/* The build points the functions that no run should call here. */
void not_simulated(void)
{
	abort();
}
