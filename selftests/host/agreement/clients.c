// SPDX-License-Identifier: GPL-2.0-only
#include "clients.h"
#include "history.h"
#include "invariants.h"
#include "run.h"
#include "store.h"

#include "cluster/named/catalog.h"
#include "cluster/wire/geometry.h"
#include "named/named.h"

struct client {
	struct task *task;
	struct ocm_member *member;
	struct region *region;		/* of the member */
	bool writes;
	bool running;
};

static const char *const names[] = { "x", "y" };

static struct client clients[MAX_CLIENTS];
static u32 last_serial;

static struct {
	bool scripted;
	bool stopping;
	unsigned int nr_names;
	int writer;			/* the machine that writes most */
	unsigned int unlink_odds;
	unsigned int close_odds;	/* after each access */
	s64 pause;			/* between accesses, at most */
} mix;

static const char *error_name(int err)
{
	return err ? strerrorname_np(-err) : "ok";
}

static void client_pause(s64 at_most)
{
	wait_on(&mix, mix.stopping, random_between(1, at_most / MILLISECOND), true);
}

/*
 * A limit of the protocol: a move does not carry over which node writes. So a second node can
 * open a replicated region for writing, and each may block the other until it closes.
 */
static void client_note_second_writer(const struct client *client)
{
	for (int i = 0; i < MAX_CLIENTS; i++) {
		if (clients[i].member && clients[i].writes && clients[i].region == client->region &&
		    i / CLIENTS_PER_MACHINE != this_machine && !client->region->two_writers) {
			client->region->two_writers = true;
			trace("%c also has it open for writing", 'A' + i / CLIENTS_PER_MACHINE);
			count(SECOND_WRITERS);
		}
	}
}

static int client_open(struct client *client, const char *name, u32 flags, u32 copies)
{
	struct ocm_named_params params = {
		.name = name,
		.flags = flags,
		.size = (one_in(2) ? 1 : random_between(2, MAX_EXTENTS)) * OCM_STRIPE,
		.copies = copies,
		.node = OCM_ANY_NODE,
		.mode = 0600,
	};
	struct ocm_member *member;
	s64 began = sim_now;
	bool created;

	current->attempt = NULL;
	member = ocm_named_open(&params, &created);
	if (IS_ERR(member)) {
		trace("cannot open %s: %s", name, error_name(PTR_ERR(member)));
		return PTR_ERR(member);
	}
	client->member = member;
	client->region = history_region(&ocm_named_info(ocm_member_named(member))->uuid);
	client->writes = flags & OCM_NAMED_WRITE;
	trace("%s %s as member %u%s", created ? "has created" : "has opened", client->region->title,
	      ocm_member_id(member), client->writes ? ", to write" : "");
	if (client->writes && client->region->label.copies > 1)
		client_note_second_writer(client);
	check_open(client->region, ocm_member_id(member), began);
	return 0;
}

static void client_close(struct client *client)
{
	struct ocm_member *member = client->member;

	trace("closes member %u of %s", ocm_member_id(member), client->region->title);
	client->member = NULL;
	ocm_member_close(member);
}

static int client_unlink(const char *name)
{
	int err;

	current->attempt = NULL;
	err = ocm_named_unlink(name);
	trace("unlinks %s: %s", name, error_name(err));
	if (!err)
		history_unlinked(current->attempt);
	return err;
}

/* Tries until the timeout, as the store does. */
static int client_access(struct client *client, unsigned int index, bool write)
{
	struct ocm_named *named = ocm_member_named(client->member);
	unsigned int slot = write ? (u64)(client - clients) : random_below(CLIENTS_PER_MACHINE * nr_machines);
	s64 deadline = sim_now + TIMEOUT;
	struct access access;
	int err;

	for (;;) {
		access = (struct access){ client->region, ocm_member_id(client->member), index, slot, write };
		access.version.serial = ++last_serial;
		check_access_begins(&access);
		err = store_access(named, index, slot, write, &access.version, &access.epoch);
		if (err != -EAGAIN || sim_now > deadline || current->killed)
			break;
		schedule_timeout_killable(HZ / 5);
	}
	if (err)
		trace("cannot %s extent %u of %s: %s", write ? "write" : "read", index,
		      client->region->title, error_name(err));
	else
		check_access_succeeds(&access);
	return err;
}

static void client_ask_alive(struct client *client)
{
	const struct client *other = &clients[random_below(CLIENTS_PER_MACHINE * nr_machines)];
	u32 id = other->member && other->region == client->region ? ocm_member_id(other->member) : 0;

	if (id && !ocm_named_member_alive(ocm_member_named(client->member), id))
		history_member_dead(client->region, id);
}

/* With no faults left, an extent is either read or reported lost. */
static void client_read_all(struct client *client, bool may_be_lost)
{
	for (unsigned int index = 0; index < client->region->nr_extents; index++) {
		int err;

		do
			err = client_access(client, index, false);
		while (err == -EAGAIN);
		if (err && (err != -EIO || !may_be_lost))
			violation(PROGRESS, "reading %s fails with %s", client->region->title,
				  error_name(err));
	}
}

static void client_use(struct client *client)
{
	int err = 0;

	while (err != -EIO && !mix.stopping && !current->killed && !one_in(mix.close_odds)) {
		err = client_access(client, random_below(client->region->nr_extents),
				    client->writes && one_in(2));
		if (one_in(2))
			client_ask_alive(client);
		client_pause(mix.pause);
	}
	if (err == -EIO)
		count(EXPIRED_MEMBERS);
	if (mix.stopping && !current->killed && !(client->writes && client->region->two_writers))
		client_read_all(client, true);
}

static void client_main(void *data)
{
	struct client *client = data;

	client->task = current;
	while (!mix.stopping) {
		const char *name = names[random_below(mix.nr_names)];
		bool writes = one_in(this_machine == mix.writer ? 1 : 8);
		u32 flags = (one_in(4) ? 0 : OCM_NAMED_CREATE) | (writes ? OCM_NAMED_WRITE : 0) |
			    (one_in(4) ? 0 : OCM_NAMED_PERSISTENT);
		u32 copies = one_in(2) ? 2 : random_between(1, min(OCM_MAX_COPIES, nr_machines - 1));
		int err = one_in(mix.unlink_odds) ? -EIO : client_open(client, name, flags, copies);

		if (!err) {
			client_use(client);
			client_close(client);
		} else if (err == -EIO || err == -ENOTUNIQ) {
			client_unlink(name);
		}
		current->killed = false;
		client_pause(8 * mix.pause);
		current->killed = false;
	}
	*client = (struct client){};
}

/* A link may have yet to fail, or a lease to end. The run's deadline bounds this. */
static bool client_should_retry(int err)
{
	if (err != -EHOSTUNREACH && err != -ETIMEDOUT)
		return false;
	msleep(MSEC_PER_SEC);
	return true;
}

/* Does this machine's catalog give @name to a region that nobody has unlinked? */
static bool client_remembers(const char *name)
{
	struct ocm_catalog_msg msg = {};

	strscpy(msg.entry.label.name, name, sizeof(msg.entry.label.name));
	return !ocm_catalog_apply(OCM_CATALOG_FIND, &msg) &&
	       region_must_last(history_region(&msg.entry.uuid));
}

static void client_clean_up_name(struct client *client, const char *name)
{
	const u32 flags = OCM_NAMED_CREATE | OCM_NAMED_EXCL | OCM_NAMED_WRITE;
	struct region *intact = history_intact_region(name);
	bool remembered = client_remembers(name);
	int err;

	do
		err = client_open(client, name, 0, 0);
	while (client_should_retry(err));
	if (err == -ENOENT && remembered)
		violation(REMEMBERED_LOSS, "the name %s is free", name);
	if (!err) {
		client_read_all(client, client->region != intact);
		client_close(client);
	} else if (err != -ENOTUNIQ && (intact || (err != -ENOENT && err != -EIO))) {
		violation(PROGRESS, "opening %s fails with %s", name, error_name(err));
	}

	do
		err = client_unlink(name);
	while (!err || client_should_retry(err));
	if (err == -ENOENT) {
		do
			err = client_open(client, name, flags, 2);
		while (client_should_retry(err));
	}
	if (err) {
		violation(PROGRESS, "using the name %s again fails with %s", name, error_name(err));
		return;
	}
	client_read_all(client, false);
	client_close(client);
}

static void client_clean_up(void *data)
{
	struct client *client = data;

	for (unsigned int i = 0; i < min(mix.nr_names, ARRAY_SIZE(names)); i++)
		client_clean_up_name(client, names[i]);
	*client = (struct client){};
}

static void client_open_and_use(void *data)
{
	struct client *client = data;
	u32 flags = list_empty(&all_regions) ? OCM_NAMED_CREATE | OCM_NAMED_WRITE : 0;

	if (!client_open(client, names[0], flags | OCM_NAMED_PERSISTENT, 2)) {
		client_use(client);
		client_close(client);
	}
	*client = (struct client){};
}

static void client_start_first(int machine, void (*fn)(void *client))
{
	machine_enter(machine);
	clients[CLIENTS_PER_MACHINE * machine].running = true;
	task_run(fn, &clients[CLIENTS_PER_MACHINE * machine]);
}

void clients_open_one(int machine)
{
	client_start_first(machine, client_open_and_use);
}

static void client_unlink_first_name(void *unused)
{
	client_unlink(names[0]);
}

void clients_unlink_one(int machine)
{
	machine_enter(machine);
	task_run(client_unlink_first_name, NULL);
}

void clients_reset(bool scripted)
{
	memset(clients, 0, sizeof(clients));
	last_serial = 0;
	mix.scripted = scripted;
	mix.stopping = false;
	mix.nr_names = one_in(3) ? 2 : 1;
	mix.writer = random_below(nr_machines);
	mix.unlink_odds = one_in(2) ? 0 : 4 << random_below(3);
	mix.close_odds = scripted ? 0 : 4 << random_below(5);
	mix.pause = 100 * MILLISECOND << (scripted ? 0 : random_below(4));
}

static void client_launch(void *client)
{
	task_run(client_main, client);
}

void clients_start(void)
{
	for (int i = mix.scripted ? 0 : random_between(1, CLIENTS_PER_MACHINE); i--;) {
		struct client *client = &clients[CLIENTS_PER_MACHINE * this_machine + i];

		client->running = true;
		timer_start(this_machine, wakeup_latency(), client_launch, client);
	}
}

void clients_forget(void)
{
	memset(&clients[CLIENTS_PER_MACHINE * this_machine], 0, CLIENTS_PER_MACHINE * sizeof(*clients));
}

void clients_kill_one(int machine)
{
	struct task *task = clients[CLIENTS_PER_MACHINE * machine].task;

	if (!task)
		return;
	machine_enter(machine);
	trace("a client is killed");
	count(KILLS);
	task_kill(task);
}

void clients_stop(void)
{
	mix.stopping = true;
	for (int machine = 0; machine < nr_machines; machine++) {
		machine_enter(machine);
		wake_up_var(&mix);
	}
}

void clients_clean_up(void)
{
	client_start_first(random_below(nr_machines), client_clean_up);
}

const char *clients_unfinished(void)
{
	for (int i = 0; i < MAX_CLIENTS; i++)
		if (clients[i].running)
			return "a client is stuck";
	return NULL;
}
