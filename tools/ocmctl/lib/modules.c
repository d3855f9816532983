// SPDX-License-Identifier: GPL-2.0-only
/* The modules that are installed for the running kernel. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modules.h"
#include "util.h"
#include "words.h"

char *module_path(const char *module)
{
	char *file_name = xasprintf("%s.ko", module), *list, *line = NULL, *path = NULL;
	struct utsname system;
	size_t size = 0;
	FILE *in;

	uname(&system);
	list = xasprintf("/lib/modules/%s/modules.dep", system.release);
	in = fopen(list, "re");
	while (in && !path && getline(&line, &size, in) > 0) {
		line[strcspn(line, ":")] = '\0';
		if (!strncmp(basename(line), file_name, strlen(file_name)))
			path = xasprintf("/lib/modules/%s/%s", system.release, line);
	}
	if (in)
		fclose(in);
	free(line);
	free(list);
	free(file_name);
	return path;
}

/* What a program writes to @stream, to be freed. Its other output is dropped. */
static char *output_of(const char *const *argv, int stream)
{
	posix_spawn_file_actions_t actions;
	char *text = NULL;
	int ends[2], error;
	size_t size = 0;
	FILE *in;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		die_errno("cannot make a pipe");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
	posix_spawn_file_actions_addopen(&actions, stream == STDOUT_FILENO ? STDERR_FILENO : STDOUT_FILENO,
					 "/dev/null", O_WRONLY, 0);
	error = posix_spawn(&pid, argv[0], &actions, NULL, (char **)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);

	in = must(fdopen(ends[0], "r"));
	if (getdelim(&text, &size, '\0', in) <= 0) {
		free(text);
		text = xstrdup("");
	}
	fclose(in);
	if (!error)
		waitpid(pid, NULL, 0);
	return text;
}

/* modprobe's lines of "0xVERSION\tsymbol", to be freed; none if it fails. */
static char *symbol_versions(const char *option, const char *path)
{
	return output_of(WORDS("/sbin/modprobe", option, path), STDOUT_FILENO);
}

int module_mismatches(const char *user, const char *provider)
{
	char *imports = symbol_versions("--dump-modversions", user), *rest = imports, *line;
	char *exports = symbol_versions("--show-exports", provider);
	int compared = 0, mismatches = 0;

	while ((line = strsep(&rest, "\n")) && strchr(line, '\t')) {
		char *symbol = xasprintf("%s\n", strchr(line, '\t')), *whole = xasprintf("%s\n", line);

		if (strstr(exports, symbol)) {
			compared++;
			mismatches += !strstr(exports, whole);
		}
		free(whole);
		free(symbol);
	}
	free(exports);
	free(imports);
	return compared ? mismatches : -1;
}

char *module_info(const char *module, const char *field)
{
	char *value = output_of(WORDS("/sbin/modinfo", "-F", field, module), STDOUT_FILENO);

	value[strcspn(value, "\n")] = '\0';
	return value;
}

bool module_is_installed_one(const char *module)
{
	char *installed = module_info(module, "srcversion");
	char loaded[64];
	bool same;

	same = read_text(loaded, sizeof(loaded), "/sys/module/%s/srcversion", module) &&
	       !strcmp(loaded, installed);
	free(installed);
	return same;
}

/* The kernel checks a file's signature, format and release before it finds the name taken. */
char *module_refusal(const char *path)
{
	char *said = output_of(WORDS("/sbin/insmod", path), STDERR_FILENO);

	said[strcspn(said, "\n")] = '\0';
	if (*said && !strstr(said, strerror(EEXIST)))
		return said;
	free(said);
	return NULL;
}
