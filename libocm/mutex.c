// SPDX-License-Identifier: MIT
/*
 * The mutex. A word lock excludes other handles, and handle->lock excludes other
 * threads that share this handle.
 */
#include "handle.h"

struct ocm_mutex {
	struct ocm__handle handle;
	struct ocm_mutex *next_held;
};

static __thread struct ocm_mutex *held;	/* by this thread, the latest first */
static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static int key_error;

/* Removes @mutex from this thread's list, and returns whether it was there. */
static bool remove_held(struct ocm_mutex *mutex)
{
	for (struct ocm_mutex **link = &held; *link; link = &(*link)->next_held) {
		if (*link == mutex) {
			*link = mutex->next_held;
			return true;
		}
	}
	return false;
}

static int unlock(const char *fn, struct ocm_mutex *mutex, bool abandoned)
{
	struct ocm__handle *handle = &mutex->handle;
	int ret;

	if (handle->inherited)
		return ocm__fail(fn, EBADF, "the handle is the parent's: open another after fork()");
	handle->fn = fn;
	/* If the release fails, abort, so that the next holder gets EOWNERDEAD. */
	ret = ocm__handle_release(handle) ? ocm__handle_abort(handle) :
					    ocm__word_unlock(handle, 0, abandoned);
	ocm__handle_leave(handle);
	return ret;
}

/*
 * Abandons the mutexes of a thread that exits. Their members stay alive with the
 * process, so waiters would not otherwise notice.
 */
static void thread_ended(void *unused __attribute__((unused)))
{
	while (held) {
		struct ocm_mutex *mutex = held;

		held = mutex->next_held;
		unlock("pthread_exit", mutex, true);
	}
}

static void create_key(void)
{
	key_error = pthread_key_create(&exit_key, thread_ended);
}

struct ocm_mutex *ocm_mutex_open(int region, uint64_t offset, const struct ocm_span *guarded)
{
	struct ocm_mutex *mutex = calloc(1, sizeof(*mutex));

	pthread_once(&key_once, create_key);
	if (!mutex || key_error)
		ocm__fail(__func__, ENOMEM, "out of local memory or of thread keys");
	else if (!ocm__handle_open(&mutex->handle, __func__, region, offset, OCM_MUTEX_SIZE, guarded))
		return mutex;
	free(mutex);
	return NULL;
}

int ocm_mutex_lock(struct ocm_mutex *mutex, int timeout_ms)
{
	struct ocm__timer timer;
	int ret;

	if (!mutex)
		return ocm__fail(__func__, EFAULT, "mutex is NULL");
	if (pthread_setspecific(exit_key, &exit_key))
		return ocm__fail(__func__, ENOMEM, "out of local memory");
	if (ocm__handle_enter(&mutex->handle, __func__, &timer, timeout_ms))
		return -1;

	ret = ocm__word_lock(&mutex->handle, 0, &timer);
	if (ret >= 0 && ocm__handle_acquire(&mutex->handle))
		ret = ocm__handle_abort(&mutex->handle);
	if (ret < 0) {
		ocm__handle_leave(&mutex->handle);
		return -1;
	}
	mutex->next_held = held;
	held = mutex;
	if (ret)
		return ocm__fail(__func__, EOWNERDEAD,
				 "its holder died: repair what it guards, then unlock it");
	return 0;
}

int ocm_mutex_unlock(struct ocm_mutex *mutex)
{
	if (!mutex)
		return ocm__fail(__func__, EFAULT, "mutex is NULL");
	if (!remove_held(mutex))
		return ocm__fail(__func__, EPERM, "this thread does not hold the mutex");
	return unlock(__func__, mutex, false);
}

int ocm_mutex_close(struct ocm_mutex *mutex)
{
	if (!mutex)
		return 0;
	if (remove_held(mutex) && !mutex->handle.inherited)
		unlock(__func__, mutex, true);
	if (ocm__handle_check_idle(&mutex->handle, __func__))
		return -1;
	ocm__handle_close(&mutex->handle);
	free(mutex);
	return 0;
}
