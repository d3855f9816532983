// SPDX-License-Identifier: GPL-2.0-only
/*
 * The program that the tests of memlog run. It does what its arguments say, in order:
 *
 *   map MIB       fills that much new memory
 *   unmap         frees the latest
 *   say FILE      writes its pid there
 *   await FILE    waits until that exists
 *   thread        goes on in a second thread, and ends the first
 *   fork          goes on in a child as well
 *   mpi LIBRARY   joins the job's other ranks and leaves them again
 *   signals FILE  writes "ready", then each signal's number, until SIGTERM
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LIFE_SECONDS	120

static int create(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0666);

	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

static void use_mpi(const char *name)
{
	void *library = dlopen(name, RTLD_NOW | RTLD_GLOBAL);
	int (*init)(int *, char ***), (*finalize)(void);

	if (!library)
		errx(1, "%s", dlerror());
	init = dlsym(library, "MPI_Init");
	finalize = dlsym(library, "MPI_Finalize");
	if (!init || !finalize || init(NULL, NULL) || finalize())
		errx(1, "MPI failed");
}

static void record_signals(int fd)
{
	sigset_t set;
	int number;

	sigfillset(&set);
	sigdelset(&set, SIGALRM);
	sigdelset(&set, SIGTERM);
	sigdelset(&set, SIGTSTP);
	sigdelset(&set, SIGCONT);
	sigprocmask(SIG_BLOCK, &set, NULL);
	dprintf(fd, "ready\n");
	while (!sigwait(&set, &number))
		dprintf(fd, "%d\n", number);
}

static void *obey(void *words)
{
	void *memory = NULL;
	pthread_t thread;
	size_t size = 0;

	for (char **word = words; *word; word++) {
		if (!strcmp(*word, "unmap")) {
			munmap(memory, size);
		} else if (!strcmp(*word, "thread")) {
			if (pthread_create(&thread, NULL, obey, word + 1))
				errx(1, "no thread");
			pthread_exit(NULL);
		} else if (!strcmp(*word, "fork")) {
			if (fork() < 0)
				err(1, "fork");
			alarm(LIFE_SECONDS);
		} else if (!word[1]) {
			errx(2, "%s what?", *word);
		} else if (!strcmp(*word, "map")) {
			size = strtoul(*++word, NULL, 10) << 20;
			memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
			if (memory == MAP_FAILED)
				err(1, "mmap");
		} else if (!strcmp(*word, "say")) {
			dprintf(create(*++word), "%d\n", getpid());
		} else if (!strcmp(*word, "await")) {
			for (word++; access(*word, F_OK);)
				usleep(10000);
		} else if (!strcmp(*word, "mpi")) {
			use_mpi(*++word);
		} else if (!strcmp(*word, "signals")) {
			record_signals(create(*++word));
		} else {
			errx(2, "what is %s?", *word);
		}
	}
	exit(0);
}

int main(int argc, char **argv)
{
	/* A test that fails leaves nothing behind for long. */
	alarm(LIFE_SECONDS);
	obey(argv + !!argc);
}
