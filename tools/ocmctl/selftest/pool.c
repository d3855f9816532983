// SPDX-License-Identifier: GPL-2.0-only
/* A pool of this node alone, and putting the machine back as it was. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../cmd/up.h"
#include "../lib/rdma.h"
#include "selftest.h"

#define OFFER		"128M"
#define UNLOAD_MS	10000

/* What there is to undo. */
static struct {
	char *modules;		/* those that were loaded before, as list_modules() gives them */
	char soft_roce[RDMA_NAME_SIZE];
	bool joined;
} undo;

/*
 * /proc/modules after a newline, to be freed. A line is "name size count user,user, ...",
 * and users come before the modules that they use.
 */
static char *list_modules(void)
{
	FILE *in = fopen("/proc/modules", "re");
	char *text = NULL, *list;
	size_t size = 0;

	list = xasprintf("\n%s", in && getdelim(&text, &size, '\0', in) > 0 ? text : "");
	if (in)
		fclose(in);
	free(text);
	return list;
}

static bool is_listed(const char *list, const char *module)
{
	char *start = xasprintf("\n%s ", module);
	bool listed = strstr(list, start);

	free(start);
	return listed;
}

/* Whether we loaded @module, given its @users. Others may have loaded modules meanwhile. */
static bool is_ours(const char *module, char *users, const char *unloaded)
{
	const char *user;

	if (is_listed(undo.modules, module))
		return false;
	if (!strcmp(module, "oncilla") || !strcmp(module, "rdma_rxe"))
		return true;
	while ((user = strsep(&users, ",")))
		if (*user && is_listed(unloaded, user))
			return true;
	return false;
}

static int unload_module(const char *module, uint64_t patience_ms)
{
	uint64_t deadline = now_ms() + patience_ms;

	while (syscall(SYS_delete_module, module, O_NONBLOCK)) {
		if (errno != EWOULDBLOCK || now_ms() >= deadline)
			return errno;
		sleep_ms(20);
	}
	return 0;
}

/* Unlike "modprobe -r", this keeps the unused modules that were there before. */
static void unload_modules(struct findings *findings)
{
	char *list = list_modules(), *rest = list, *line, *unloaded = xstrdup(""), *longer;
	char module[64], users[4096];

	while ((line = strsep(&rest, "\n"))) {
		bool oncilla;
		int error;

		if (sscanf(line, "%63s %*s %*s %4095s", module, users) != 2 ||
		    !is_ours(module, users, unloaded))
			continue;
		/* Its regions end in the background. The others may have found new users, and stay. */
		oncilla = !strcmp(module, "oncilla");
		error = unload_module(module, oncilla ? UNLOAD_MS : 0);
		if (error && oncilla)
			note(findings, FAIL, "cleanup", "run 'rmmod oncilla'",
			     "cannot unload the module: %s", strerror(error));
		longer = xasprintf("%s\n%s ", unloaded, module);
		free(unloaded);
		unloaded = longer;
	}
	free(unloaded);
	free(list);
}

static void leave_pool(struct findings *findings)
{
	struct nl_msg *request = request_new(OCM_CMD_DOWN, 0);
	int error;

	nla_put_flag(request, OCM_A_FORCE);
	error = request_send(request);
	if (error)
		note(findings, FAIL, "cleanup", "run 'ocmctl down --force'",
		     "cannot leave the pool: %s", kernel_error(error));
}

/* Whether another command has brought this node up since we looked. */
static bool is_taken(void)
{
	struct record status = {};
	bool taken;

	if (module_is_loaded())
		kernel_status(&status);
	taken = is_up(&status);
	record_free(&status);
	return taken;
}

void own_pool_down(struct findings *findings)
{
	static bool done;
	const char *problem;

	if (done || !undo.modules)
		return;
	done = true;
	if (undo.joined && module_is_loaded())
		leave_pool(findings);
	else if (is_taken())
		return;
	kernel_close();
	problem = *undo.soft_roce ? soft_roce_delete(undo.soft_roce) : NULL;
	if (problem)
		note(findings, FAIL, "cleanup", "see 'rdma link'", "cannot delete %s: %s",
		     undo.soft_roce, problem);
	unload_modules(findings);
}

static void undo_at_exit(void)
{
	struct findings findings = {};

	own_pool_down(&findings);
	records_free(&findings.rows);
}

void own_pool_up(struct settings *settings)
{
	static const char nodes[] = "localhost";
	struct nodefile file = {};
	struct record status = {};
	const char *interface;
	struct rdma_port port;
	struct key key;

	if (geteuid())
		die("this node is not up, and only root can bring it up for the test");
	if (!nodefile_parse(&file, "selftest", nodes, strlen(nodes)))
		die("%s", file.error);
	resolve_nodes(&file, &settings->naming, true);
	free(file.nodes->name);
	file.nodes->name = xstrdup(SELFTEST_NODE);
	interface = local_addr_find(&file.nodes->addr)->interface;
	if (!settings->soft_roce && !rdma_find_port(interface, &port))
		die("%s has no RDMA device: name the card's interface with --interface, or add --soft-roce to run RDMA in software",
		    interface);
	if (getrandom(key.bytes, sizeof(key.bytes), 0) != sizeof(key.bytes))
		die_errno("cannot get random bytes");
	settings_set_option(settings, OPT_LEND, OFFER);

	undo.modules = list_modules();
	atexit(undo_at_exit);
	module_load();
	if (settings->soft_roce)
		soft_roce_add(interface, undo.soft_roce);
	settings->soft_roce = false;
	/* On a node that is up, joining would replace its nodes and its key. */
	if (is_taken())
		die("another command has just brought this node up: try again");
	up_join(&file, 0, settings, &status, &key);
	undo.joined = true;
	explicit_bzero(&key, sizeof(key));
	nodefile_free(&file);
}
