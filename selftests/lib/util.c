// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "util.h"

void die(const char *fmt, ...)
{
	char text[1024];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	fflush(stdout);
	fprintf(stderr, "# %s\n", text);
	_exit(1);
}

size_t scaled(size_t normal, size_t small)
{
	const char *value = getenv("OCM_TEST_SMALL");

	return value && *value ? small : normal;
}

bool soaking(void)
{
	const char *value = getenv("OCM_TEST_SOAK");

	return value && *value;
}

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

void sleep_ms(unsigned int ms)
{
	struct timespec left = { ms / 1000, ms % 1000 * 1000000L };

	while (nanosleep(&left, &left) && errno == EINTR)
		;
}

uint64_t test_seed(void)
{
	const char *value = getenv("OCM_TEST_SEED");
	uint64_t seed = value ? strtoull(value, NULL, 0) : 1;

	printf("# OCM_TEST_SEED=%" PRIu64 "\n", seed);
	fflush(stdout);
	return seed;
}

/* SplitMix64 */
uint64_t random_next(uint64_t *state)
{
	uint64_t z = *state += 0x9e3779b97f4a7c15ULL;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
	z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
	return z ^ z >> 31;
}

uint64_t random_below(uint64_t *state, uint64_t end)
{
	return random_next(state) % end;
}

int write_file(const char *path, const char *fmt, ...)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	char text[256];
	va_list args;
	int err;

	if (fd < 0)
		return errno;
	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	err = errno_of(write(fd, text, strlen(text)));
	close(fd);
	return err;
}

uint64_t read_number(const char *path, const char *key)
{
	FILE *file = fopen(path, "re");
	size_t len = strlen(key);
	char line[256];

	if (!file)
		die("%s: %m", path);
	while (fgets(line, sizeof(line), file)) {
		if (strncmp(line, key, len) != 0 || (len && !strchr(": \t", line[len])))
			continue;
		fclose(file);
		return strtoull(line + len + !!len, NULL, 10);
	}
	die("%s has no \"%s\"", path, key);
}

pid_t fork_child(void)
{
	pid_t pid;

	fflush(NULL);
	pid = fork();
	must(pid >= 0);
	if (!pid)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

int wait_child(pid_t pid)
{
	int status;

	must(TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void become_user(uid_t uid)
{
	must(!setgroups(0, NULL));
	must(!setresgid(uid, uid, uid));
	must(!setresuid(uid, uid, uid));
	/* Changing ids clears both of these. */
	must(!prctl(PR_SET_DUMPABLE, 1));
	must(!prctl(PR_SET_PDEATHSIG, SIGKILL));
}

int mmap_errno(int fd, size_t length, int prot, int flags, off_t offset)
{
	void *p = mmap(NULL, length, prot, flags, fd, offset);

	if (p == MAP_FAILED)
		return errno;
	munmap(p, length);
	return 0;
}

void *shared_memory(size_t size)
{
	void *p = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	must(p != MAP_FAILED);
	return p;
}

static __thread sigjmp_buf *landing;

static void on_fault(int sig)
{
	if (landing)
		siglongjmp(*landing, sig);
	/* An unexpected fault: the access is repeated, and then kills the process. */
	signal(sig, SIG_DFL);
}

static int try_access(volatile uint64_t *addr, uint64_t *value, bool store)
{
	struct sigaction action = { .sa_handler = on_fault, .sa_flags = SA_NODEFER };
	sigjmp_buf here;
	int sig;

	sigaction(SIGBUS, &action, NULL);
	sigaction(SIGSEGV, &action, NULL);
	sig = sigsetjmp(here, 0);
	if (!sig) {
		landing = &here;
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		if (store)
			*addr = *value;
		else
			*value = *addr;
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
	}
	landing = NULL;
	return sig;
}

int try_load(const void *addr, uint64_t *value)
{
	uint64_t unused;

	return try_access((uint64_t *)addr, value ?: &unused, false);
}

int try_store(void *addr, uint64_t value)
{
	return try_access(addr, &value, true);
}
