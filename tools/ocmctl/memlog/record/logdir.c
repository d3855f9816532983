// SPDX-License-Identifier: GPL-2.0-only
/*
 * The log directory holds one run at a time. A rank that finds logs with another run's
 * id, or a log under its own name, locks DIR/.lock and moves the old logs to a new
 * DIR/earlier-N. A writer that is still running keeps writing to its moved file.
 * Nothing is ever overwritten, so where locks do not work, the worst case is that a
 * run's logs are spread over several such directories.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../reader.h"
#include "logdir.h"

#define LOCK_WAIT_MS	8000
#define TRIES		4

static int make_directories(const char *directory)
{
	char *path = xasprintf("%s/", directory);
	int error = 0;

	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		error = mkdir(path, 0777) && errno != EEXIST ? errno : 0;
		*slash = '/';
	}
	free(path);
	return access(directory, F_OK) ? error ?: errno : 0;
}

enum owner { OWNER_UNKNOWN, OWNER_THIS_RUN, OWNER_ANOTHER };

/* An empty file, which a full disk can leave, could belong to any run. */
static enum owner owner_of(const char *directory, uint32_t rank, const char *run)
{
	char *path = log_path(directory, rank);
	enum owner owner = OWNER_UNKNOWN;
	struct task task;
	struct stat file;

	if (!lstat(path, &file) && file.st_size) {
		owner = task_read_header(&task, path, rank) && !strcmp(task.run, run) ?
			OWNER_THIS_RUN : OWNER_ANOTHER;
		task_free(&task);
	}
	free(path);
	return owner;
}

static enum owner owner_of_directory(const char *directory, const char *run)
{
	enum owner owner = OWNER_UNKNOWN;
	struct ranks ranks;

	log_list(directory, &ranks);
	for (size_t i = 0; i < ranks.count && owner == OWNER_UNKNOWN; i++)
		owner = owner_of(directory, ranks.at[i], run);
	free(ranks.at);
	return owner;
}

/* A writer locks its log for as long as it lives. */
static bool is_being_written(const char *path)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	bool locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;

	if (fd >= 0)
		close(fd);
	return locked;
}

/* When the log of @rank was finished, or 0 if it is not. */
static uint64_t finish_time(const char *directory, uint32_t rank)
{
	char *path = log_path(directory, rank);
	struct stat file;
	bool finished = !stat(path, &file) && !is_being_written(path);

	free(path);
	return finished ? file.st_mtim.tv_sec * 1000ULL + file.st_mtim.tv_nsec / 1000000 : 0;
}

static bool is_running_since(const char *path, uint32_t rank, uint64_t ms)
{
	struct task task;
	bool since;

	if (!ms || !is_being_written(path))
		return false;
	since = task_read_header(&task, path, rank) && task.start_ms > ms;
	task_free(&task);
	return since;
}

static char *earlier_directory(const char *directory, unsigned int number)
{
	return xasprintf("%s/earlier-%u", directory, number);
}

/* Returns NULL and sets errno if it cannot. */
static char *make_earlier_directory(const char *directory)
{
	for (unsigned int number = 1;; number++) {
		char *path = earlier_directory(directory, number);
		int error = mkdir(path, 0777) ? errno : 0;

		if (!error)
			return path;
		free(path);
		errno = error;
		if (error != EEXIST)
			return NULL;
	}
}

/*
 * Moves the earlier run's logs away. With @same_id that run had our id, so ids cannot
 * tell the logs apart, and a rank of our run that the earlier run lacked may have
 * created its log already. Such a log stays: it is still being written, and started
 * after the earlier log of our rank was finished.
 */
static int move_aside(const char *directory, const struct identity *identity, bool same_id)
{
	uint64_t finished = same_id ? finish_time(directory, identity->rank) : 0;
	char *earlier = make_earlier_directory(directory);
	struct ranks ranks;
	size_t moved = 0;
	int error;

	if (!earlier)
		return errno;
	error = log_list(directory, &ranks);
	for (size_t i = 0; i < ranks.count && !error; i++) {
		uint32_t rank = ranks.at[i];
		char *from = log_path(directory, rank), *to = log_path(earlier, rank);
		bool stays = same_id ? is_running_since(from, rank, finished) :
				       owner_of(directory, rank, identity->run) == OWNER_THIS_RUN;

		if (!stays && !rename(from, to))
			moved++;
		else if (!stays && errno != ENOENT)
			error = errno;
		free(from);
		free(to);
	}
	if (moved)
		warnx("memlog: moved %zu log%s of an earlier run to %s", moved, plural(moved),
		      earlier);
	else
		rmdir(earlier);
	free(ranks.at);
	free(earlier);
	return error;
}

static int create(struct writer *writer, const char *directory, uint32_t rank)
{
	free(writer->path);
	writer->path = log_path(directory, rank);
	writer->fd = open(writer->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (writer->fd < 0)
		return errno;
	flock(writer->fd, LOCK_EX | LOCK_NB);
	writer_put_header(writer);
	return 0;
}

/*
 * If another run has moved our run's logs, writes beside those. Two runs that start
 * together would otherwise keep moving each other's logs.
 */
static bool create_in_earlier(struct writer *writer, const char *directory,
			      const struct identity *identity)
{
	bool exists = true, found = false;

	for (unsigned int number = 1; exists && !found; number++) {
		char *earlier = earlier_directory(directory, number);

		exists = !access(earlier, F_OK);
		found = owner_of_directory(earlier, identity->run) == OWNER_THIS_RUN &&
			!create(writer, earlier, identity->rank);
		free(earlier);
	}
	if (found)
		warnx("memlog: another run has taken %s, so this rank writes %s", directory,
		      writer->path);
	return found;
}

static int rotate_and_create(struct writer *writer, const char *directory,
			     const struct identity *identity)
{
	int error;

	if (owner_of_directory(directory, identity->run) == OWNER_ANOTHER) {
		if (identity->run_is_unique && create_in_earlier(writer, directory, identity))
			return 0;
		error = move_aside(directory, identity, false);
		if (error)
			return error;
	}
	error = create(writer, directory, identity->rank);
	for (int try = 0; error == EEXIST && try < TRIES; try++) {
		bool same_id = owner_of(directory, identity->rank, identity->run) == OWNER_THIS_RUN;

		error = move_aside(directory, identity, same_id) ?:
			create(writer, directory, identity->rank);
	}
	return error;
}

/* True also where there are no locks. */
static bool try_lock(int fd, int kind)
{
	return !flock(fd, kind | LOCK_NB) || errno != EWOULDBLOCK;
}

/* The fast path: most ranks find their own run's logs there, and need only a shared lock. */
static bool create_in_own_run(struct writer *writer, const struct log_request *request, int lock)
{
	bool joined = try_lock(lock, LOCK_SH) &&
		      owner_of_directory(request->directory, request->identity.run) == OWNER_THIS_RUN &&
		      !create(writer, request->directory, request->identity.rank);

	flock(lock, LOCK_UN);
	return joined;
}

int logdir_create_log(struct writer *writer, const struct log_request *request)
{
	uint64_t deadline = now_ms() + LOCK_WAIT_MS;
	int error = make_directories(request->directory);
	char *path;
	int lock;

	if (error)
		return error;
	path = xasprintf("%s/.lock", request->directory);
	lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
	free(path);
	while (!create_in_own_run(writer, request, lock)) {
		if (try_lock(lock, LOCK_EX) || now_ms() > deadline) {
			error = rotate_and_create(writer, request->directory, &request->identity);
			break;
		}
		sleep_ms(1 + now_ns() / 1000 % 32);
	}
	if (lock >= 0)
		close(lock);
	return error;
}
