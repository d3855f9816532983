// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include <kselftest.h>

#include "genl.h"
#include "pool.h"

#define MAX_NODES	64
#define MAX_COMMAND	4096

#define format(buf, fmt) do {						\
	va_list args_;							\
	int len_;							\
									\
	va_start(args_, fmt);						\
	len_ = vsnprintf(buf, sizeof(buf), fmt, args_);			\
	va_end(args_);							\
	must(len_ < (int)sizeof(buf));					\
} while (0)

static char *names[MAX_NODES];
static int count;
/* The first so many form the pool. The others may not have the module loaded. */
static int members;

/* The counters at pool_up(). A pool that the tests did not start may have other users. */
static struct {
	uint64_t regions;
	uint64_t borrowed;
	uint64_t lent;
} baseline;

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value;
}

static __attribute__((constructor)) void read_nodes(void)
{
	static char list[MAX_NODES * 256];
	char *rest = list;

	if (is_set("OCM_TEST_NODES"))
		snprintf(list, sizeof(list), "%s", getenv("OCM_TEST_NODES"));
	else
		gethostname(list, sizeof(list));
	while (count < MAX_NODES && (names[count] = strtok_r(rest, " \t\n", &rest)))
		count++;
	members = count;
}

int node_count(void)
{
	return count;
}

const char *node_name(int node)
{
	must(node >= 0 && node < count);
	return names[node];
}

bool may_disturb(void)
{
	return is_set("OCM_TEST_DISTURB");
}

static pid_t start(int node, const char *command, int out)
{
	pid_t pid = fork_child();

	if (pid)
		return pid;
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(out, STDOUT_FILENO);
	if (node)
		execlp("sh", "sh", "-c", "exec ${OCM_TEST_RSH:-ssh} \"$@\"", "sh",
		       node_name(node), command, NULL);
	else
		execlp("sh", "sh", "-c", command, NULL);
	die("sh: %m");
}

int node_run(int node, const char *fmt, ...)
{
	char command[MAX_COMMAND];

	format(command, fmt);
	return wait_child(start(node, command, STDOUT_FILENO));
}

const char *node_output(int node, const char *fmt, ...)
{
	static __thread char output[65536];
	char command[MAX_COMMAND];
	size_t len = 0;
	ssize_t got;
	int ends[2];
	pid_t pid;

	format(command, fmt);
	must(!pipe2(ends, O_CLOEXEC));
	pid = start(node, command, ends[1]);
	close(ends[1]);
	while ((got = TEMP_FAILURE_RETRY(read(ends[0], output + len, sizeof(output) - 1 - len))) > 0)
		len += got;
	close(ends[0]);
	output[len] = '\0';
	if (wait_child(pid))
		die("failed on %s: %s", node_name(node), command);
	return output;
}

uint64_t node_counter(int node, const char *column)
{
	const char *text = node_output(node, "exec ocmctl status -nbo %s", column);
	char *end;
	uint64_t value = strtoull(text, &end, 10);

	if (end == text)
		die("%s shows no %s", node_name(node), column);
	return value;
}

void node_power(int node, const char *action)
{
	must(may_disturb() && is_set("OCM_TEST_POWER"));
	must(!node_run(0, "exec $OCM_TEST_POWER %s %s", action, node_name(node)));
}

static void call_lib(const char *function, const char *host, const char *options)
{
	char self[PATH_MAX], command[MAX_COMMAND + 512];

	must(realpath("/proc/self/exe", self));
	snprintf(command, sizeof(command), ". \"$0/lib.sh\" && %s %s %s", function, host, options);
	if (wait_child(spawn(execlp("bash", "bash", "-c", command, dirname(self), NULL);
			     die("bash: %m"))))
		die("failed: %s %s %s", function, host, options);
}

void pool_up(const char *options, ...)
{
	char text[MAX_COMMAND];

	format(text, options);
	call_lib("pool_up", "", text);
	if (may_disturb())
		return;
	baseline.regions = status_number(OCM_A_REGIONS);
	baseline.borrowed = status_number(OCM_A_BORROWED);
	baseline.lent = pool_lent();
}

void node_up(int node, const char *options, ...)
{
	char text[MAX_COMMAND];

	must(may_disturb());
	format(text, options);
	call_lib("node_up", node_name(node), text);
}

void pool_unload(void)
{
	must(may_disturb());
	call_lib("pool_unload", "", "");
}

int module_remove(void)
{
	must(may_disturb());
	return errno_of(syscall(SYS_delete_module, "oncilla", O_NONBLOCK));
}

uint64_t pool_lent(void)
{
	uint64_t lent = status_number(OCM_A_LENT);

	for (int node = 1; node < members; node++)
		lent += node_counter(node, "lent");
	return lent;
}

bool node_settles(void)
{
	return eventually(status_number(OCM_A_REGIONS) == baseline.regions &&
			  status_number(OCM_A_BORROWED) == baseline.borrowed);
}

bool pool_settles(void)
{
	return node_settles() && eventually(pool_lent() == baseline.lent);
}

void require_nodes(int wanted)
{
	if (count < wanted)
		ksft_exit_skip("OCM_TEST_NODES must name %d nodes\n", wanted);
}

void use_nodes(int wanted)
{
	char list[MAX_NODES * 256];
	size_t len = 0;

	require_nodes(wanted);
	members = wanted;
	for (int node = 0; node < members; node++)
		len += snprintf(list + len, sizeof(list) - len, "%.255s ", names[node]);
	must(!setenv("OCM_TEST_NODES", list, 1));
}

void require_disturb(void)
{
	if (!may_disturb())
		ksft_exit_skip("set OCM_TEST_DISTURB=1 to let this disturb nodes\n");
}

void require_power(void)
{
	require_disturb();
	if (!is_set("OCM_TEST_POWER"))
		ksft_exit_skip("OCM_TEST_POWER is not set\n");
}
