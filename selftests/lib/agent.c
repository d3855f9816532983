// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent.h"
#include "pool.h"

struct request {
	int64_t fn;	/* offset from agent_main(), since load addresses differ */
	struct agent_args args;
};

static bool read_all(int fd, void *to, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, (char *)to + done, size - done));

		if (got <= 0)
			return false;
		done += got;
	}
	return true;
}

void agent_main(void)
{
	struct request request;
	int results;

	if (!getenv("OCM_TEST_AGENT"))
		return;

	/* Keep what the functions print out of the stream of results. */
	results = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	must(results >= 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0);
	while (read_all(STDIN_FILENO, &request, sizeof(request)) && request.fn) {
		agent_fn *fn = (agent_fn *)((char *)agent_main + request.fn);
		int64_t result = fn(&request.args);

		fflush(stdout);
		must(write(results, &result, sizeof(result)) == sizeof(result));
	}
	exit(0);
}

struct agent agent_start(int node)
{
	char self[PATH_MAX], command[PATH_MAX + 64];
	int to[2], from[2];
	pid_t pid;

	must(realpath("/proc/self/exe", self));
	snprintf(command, sizeof(command), "OCM_TEST_AGENT=1 OCM_TEST_SMALL=%s exec '%s'",
		 scaled(0, 1) ? "1" : "", self);
	must(!pipe2(to, O_CLOEXEC) && !pipe2(from, O_CLOEXEC));
	pid = fork_child();
	if (!pid) {
		dup2(to[0], STDIN_FILENO);
		dup2(from[1], STDOUT_FILENO);
		if (node)
			execlp("sh", "sh", "-c", "exec ${OCM_TEST_RSH:-ssh} \"$@\"", "sh",
			       node_name(node), command, NULL);
		else
			execlp("sh", "sh", "-c", command, NULL);
		die("sh: %m");
	}
	close(to[0]);
	close(from[1]);
	return (struct agent){ .pid = pid, .to = to[1], .from = from[0] };
}

static void send_request(const struct agent *agent, const struct request *request)
{
	must(write(agent->to, request, sizeof(*request)) == sizeof(*request));
}

void agent_send(const struct agent *agent, agent_fn *fn, const struct agent_args *args)
{
	send_request(agent, &(struct request){ (char *)fn - (char *)agent_main, *args });
}

int64_t agent_result(const struct agent *agent)
{
	int64_t result;

	if (!read_all(agent->from, &result, sizeof(result)))
		die("an agent has died");
	return result;
}

static int agent_wait(struct agent *agent)
{
	int status = wait_child(agent->pid);

	close(agent->to);
	close(agent->from);
	*agent = (struct agent){ .to = -1, .from = -1 };
	return status;
}

int agent_stop(struct agent *agent)
{
	/* Closing the pipe would not do: a child may hold it too. */
	send_request(agent, &(struct request){});
	return agent_wait(agent);
}

static int64_t kill_self(const struct agent_args *args)
{
	(void)args;
	return raise(SIGKILL);
}

void agent_kill(struct agent *agent)
{
	agent_begin(agent, kill_self);
	must(agent_wait(agent));
}
